use serde_json::{Value, json};

use super::{cassette, interaction, message, saying, text};
use crate::support::{Folder, Running, asking, following};

fn served(folder: &Folder, interactions: &[Value]) -> Running {
    folder.write("c.yaml", cassette(interactions));
    folder.run("import c.yaml -o s.yaml").expect(0, &[]);
    folder.serve("s.yaml")
}

#[test]
fn identical_calls_get_their_own_answers_in_order() {
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let roll = |status, answer: &Value| interaction(&asking("Roll"), status, answer);
    let folder = Folder::new();
    let fake = served(
        &folder,
        &[
            roll(200, &saying("3")),
            roll(529, &overloaded),
            roll(200, &saying("5")),
        ],
    );
    let answers = [(); 3]
        .map(|()| fake.post("", &asking("Roll")))
        .map(|answer| (answer.status, answer.text()));
    assert_eq!(
        answers,
        [(200, "3".into()), (529, String::new()), (200, "5".into())]
    );
}

#[test]
fn agents_that_are_asked_the_same_get_their_own_answers_in_any_order() {
    let as_agent = |role: &str| {
        let mut body = asking("Review this");
        body["system"] = format!("Be brief.\nYou are the {role}.").into();
        body
    };
    let folder = Folder::new();
    let fake = served(
        &folder,
        &["critic", "fan"].map(|role| interaction(&as_agent(role), 200, &saying(role))),
    );
    for role in ["fan", "critic", "fan"] {
        assert_eq!(fake.post("", &as_agent(role)).text(), role);
    }
}

#[test]
fn the_id_the_model_and_the_usage_are_kept() {
    let mut answer = saying("Hi.");
    answer["model"] = "claude-sonnet-5-20990101".into();
    answer["usage"]["cache_read_input_tokens"] = 7.into();
    answer["usage"]["iterations"] = json!([
        { "type": "message", "input_tokens": 300, "output_tokens": 5, "cache_read_input_tokens": 7 },
        { "type": "advisor_message", "model": "claude-opus-5", "input_tokens": 900, "output_tokens": 80 },
        { "type": "message", "input_tokens": 21, "output_tokens": 40 },
    ]);
    let folder = Folder::new();
    let ours = served(&folder, &[interaction(&asking("Hello"), 200, &answer)])
        .post("", &asking("Hello"))
        .json();
    for place in [
        "/id",
        "/model",
        "/usage/input_tokens",
        "/usage/output_tokens",
        "/usage/cache_read_input_tokens",
        "/usage/iterations/1/model",
        "/usage/iterations/1/output_tokens",
        "/usage/iterations/2/input_tokens",
    ] {
        assert_eq!(ours.pointer(place), answer.pointer(place), "{place}");
    }
}

#[test]
fn a_request_that_would_be_refused_today_still_gets_its_answer() {
    let thinking =
        json!({ "type": "thinking", "thinking": "Hm.", "signature": "RWxzZXdoZXJl".repeat(20) });
    let mut old = following(&json!([thinking, text("Hi.")]), Some("More."));
    old["model"] = "claude-3-7-sonnet-20250219".into();
    old["tools"] = json!([]);
    let folder = Folder::new();
    let fake = served(
        &folder,
        &[interaction(
            &old,
            200,
            &message(json!([text("Still.")]), "end_turn"),
        )],
    );
    assert_eq!(fake.post("", &old).text(), "Still.");
    assert!(folder.read("s.yaml").contains("model-retired"));
}

#[test]
fn a_folder_gives_a_script_for_each_cassette() {
    let one = |said| cassette(&[interaction(&asking("Hello"), 200, &saying(said))]);
    let folder = Folder::new()
        .with("in/a/test.yaml", one("A"))
        .with("in/b/test.yml", one("B"))
        .with("in/notes.txt", "Notes.");
    folder.run("import in").expect(2, &["-o"]);
    folder
        .run("import in -o out")
        .expect(0, &["written to out: 2", "response: 1"]);
    let fake = folder.serve("out");
    assert_eq!(fake.post("/s/test", &asking("Hello")).text(), "A");
    assert_eq!(fake.post("/s/test-2", &asking("Hello")).text(), "B");
    folder.run("import in -o in").expect(2, &["already exists"]);
    assert_eq!(folder.read("in/a/test.yaml"), one("A"));
}

#[test]
fn the_suggested_command_can_be_pasted() {
    Folder::new()
        .with("reply.json", super::saying("Hi.").to_string())
        .run("import reply.json -o 'my tests/a;b.yaml'")
        .expect(0, &["mockvisor serve 'my tests/a;b.yaml'"]);
}

#[test]
fn parallel_threads_keep_their_own_answers_in_any_order() {
    let request = |words: &str, thread: Value| {
        let messages = json!([{ "role": "user", "content": words }]);
        json!({ "model": "claude-sonnet-5", "max_tokens": 1024, "messages": messages, "thread": thread })
    };
    let create = |name: &str| request(name, json!({ "type": "create" }));
    let go_on = |name: &str| {
        let id = format!("msg_{name}_first");
        request(
            "Go on",
            json!({ "type": "continue", "previous_message_id": id }),
        )
    };
    let recorded = |request: Value, words: String| {
        let mut answer = saying(&words);
        answer["id"] = format!("msg_{words}").into();
        interaction(&request, 200, &answer)
    };
    let names = ["cats", "dogs"];
    let firsts = names.map(|name| recorded(create(name), format!("{name}_first")));
    let seconds = names.map(|name| recorded(go_on(name), format!("{name}_second")));
    let folder = Folder::new();
    folder.write("c.yaml", cassette(&[firsts, seconds].concat()));
    folder.run("import c.yaml -o s.yaml").expect(0, &[]);
    // The test's client sends no beta.
    let fake = folder.serve("s.yaml --allow-rule beta-missing");
    for name in ["dogs", "cats"] {
        assert_eq!(fake.post("", &create(name)).text(), format!("{name}_first"));
        assert_eq!(fake.post("", &go_on(name)).text(), format!("{name}_second"));
    }
}
