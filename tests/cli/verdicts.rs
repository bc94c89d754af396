//! Properties of the verdict, over generated programs: every view shows the same one, whichever way the traffic came.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::exec::exec;
use crate::support::{API_HEADERS, ASK, Folder, HELLO, IDLE, Running, adapter, asking, request};

const SCRIPT: &str = "
turns:
  - when: { user_says: pause }
    steps: [advisor: { advice: Wait..., pause: true }, say: Resumed.]
  - when: { user_says: busy }
    steps: [fail: { status: 403, times: 99 }]
  - when: { user_says: refuse }
    steps: [tool: { name: look }, stop: refusal]
otherwise: [say: Checking..., advisor: { advice: Go. }, tool: { name: look }, say: Done.]";

/// What a generated program does with a response before it sends it back.
const HABITS: [fn(&mut Vec<Value>); 6] = [
    |_| {},
    |blocks| blocks.retain(|block| block["type"] != "advisor_tool_result"),
    |blocks| blocks.retain(|block| block["type"] == "tool_use" || block["type"] == "text"),
    |blocks| blocks.retain(|block| block["type"] != "text"),
    |blocks| blocks.insert(0, json!({ "type": "text", "text": "" })),
    |blocks| blocks.reverse(),
];

/// An opening, and the habit with which the program goes on, if it does.
type Conversation = (&'static str, Option<usize>);

fn conversations() -> impl Strategy<Value = Vec<Conversation>> {
    let opening = prop::sample::select(vec!["work", "work", "pause", "busy", "refuse", "unfaked"]);
    prop::collection::vec(
        (opening, prop::option::weighted(0.8, 0..HABITS.len())),
        1..4,
    )
}

fn converse(fake: &Running, sandbox: &str, conversations: &[Conversation]) {
    for (opening, habit) in conversations {
        if *opening == "unfaked" {
            fake.send(&format!("GET {sandbox}/v1/unfaked"), API_HEADERS, "");
            continue;
        }
        let post = |messages: &[Value]| {
            let mut body = request(json!(messages));
            body["tools"]
                .as_array_mut()
                .unwrap()
                .push(json!({ "name": "look", "input_schema": { "type": "object" } }));
            fake.post(sandbox, &body).json()
        };
        let mut messages = vec![json!({ "role": "user", "content": opening })];
        let reply = post(&messages);
        let Some(habit) = habit else { continue };
        if let Some(mut blocks) = reply["content"].as_array().cloned() {
            let call = blocks
                .iter()
                .find(|block| block["type"] == "tool_use")
                .cloned();
            HABITS[*habit](&mut blocks);
            messages.push(json!({ "role": "assistant", "content": blocks }));
            let result = |call: Value| json!([{ "type": "tool_result", "tool_use_id": call["id"], "content": "ok" }]);
            messages.extend(call.map(|call| json!({ "role": "user", "content": result(call) })));
        }
        post(&messages);
    }
}

/// Each finding without its words, in which `check` names the place in the file.
fn keys(findings: &Value) -> Vec<Value> {
    let key = |finding: &Value| {
        ["check", "cause", "level", "request", "path", "known"]
            .map(|key| finding[key].clone())
            .into()
    };
    findings.as_array().unwrap().iter().map(key).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(16) })]

    #[test]
    fn every_view_of_a_run_agrees_with_its_exit_code(
        conversations in conversations(),
        program_code in prop::sample::select(vec![0, 0, 0, 3]),
        allow in prop::sample::select(vec!["text-kept", "server-blocks-kept", "script-answers", "pause-resumed:never"]),
    ) {
        let folder = Folder::new().with("s.yaml", SCRIPT);
        let options = format!("s.yaml --allow {allow} --json r.json --junit r.xml");
        let outcome = exec(&folder, &options, program_code, |fake| converse(fake, "", &conversations));
        let has_failed = outcome.code != 0;
        let is_failure = |text: &str, words: [&str; 2]| words.iter().any(|word| text.contains(word));
        let statuses = [r#""verdict":"fail""#, r#""verdict":"error""#];
        folder.run("report r.json -o r.html").expect(0, &[]);
        prop_assert_eq!(is_failure(&outcome.text, ["\nfail  ", "\nerror "]), has_failed);
        prop_assert_eq!(is_failure(&folder.json("r.json").to_string(), statuses), has_failed);
        prop_assert_eq!(is_failure(&folder.read("r.html"), statuses), has_failed);
        prop_assert_eq!(is_failure(&folder.read("r.xml"), ["<failure", "<error"]), has_failed);
        prop_assert_eq!(folder.run("report r.json --markdown").text.contains(" fail** |"), has_failed);
    }

    #[test]
    fn check_of_a_transcript_and_the_fixtures_route_find_what_exec_found(conversations in conversations()) {
        let folder = Folder::new().with("s.yaml", SCRIPT);
        let live = exec(&folder, "s.yaml --json live.json", 0, |fake| {
            converse(fake, "", &conversations);
            folder.write("transcript.json", fake.transcript("s").to_string());
        });
        let found = keys(&folder.json("live.json")["cases"][0]["findings"]);
        folder.run("check transcript.json --json saved.json").expect(live.code, &[]);
        prop_assert_eq!(&keys(&folder.json("saved.json")["cases"][0]["findings"]), &found);

        let fake = folder.serve("s.yaml");
        converse(&fake, "", &conversations);
        let verdict = verdict(&fake, "/s/s", "allow=script-played");
        prop_assert_eq!(&keys(&verdict["findings"]), &found);
        prop_assert_eq!(&verdict["passed"], live.code == 0);
    }
}

fn verdict(fake: &Running, sandbox: &str, query: &str) -> Value {
    fake.send(
        &format!("GET /_mock/sandboxes/{}/verdict?{query}", &sandbox[3..]),
        "",
        "",
    )
    .json()
}

#[test]
fn a_program_that_fails_is_a_failure_in_junit() {
    let folder = Folder::new();
    exec(&folder, "--junit r.xml", 3, |fake| {
        drop(fake.post("", &asking("Hello")))
    })
    .expect(3, &[]);
    assert!(
        folder
            .read("r.xml")
            .contains(r#"<failure message="The program exited with 3.""#)
    );
}

#[test]
fn a_request_that_names_no_sandbox_fails_the_run() {
    Folder::new()
        .with("ask.sh", ASK)
        .run("exec -- sh -c 'sh ask.sh; sh ask.sh mock-api-key'")
        .expect(2, &["script-answers", "no sandbox or script `api-key`"]);
}

#[test]
fn the_route_takes_the_same_excuses_as_exec() {
    let folder = Folder::new();
    let fake = folder.serve("");
    let sandbox = fake.sandbox(HELLO);
    converse(&fake, &sandbox, &[("unfaked", None)]);
    for (query, passed) in [
        ("", false),
        ("allow=request-valid", false),
        ("allow=script-answers:script-no-answer", false),
        ("allow=script-answers:not-found", true),
        ("allow=script-answers", true),
        ("check_script=false", true),
    ] {
        assert_eq!(
            verdict(&fake, &sandbox, &format!("allow=script-played&{query}"))["passed"],
            passed,
            "{query}"
        );
    }
}

#[test]
fn the_route_fails_a_sandbox_without_requests_and_passes_warnings_on() {
    let folder = Folder::new();
    let fake = folder.serve("");
    let idle = fake.sandbox(HELLO);
    assert_eq!(verdict(&fake, &idle, "check_script=false")["passed"], false);
    assert_eq!(
        verdict(&fake, &idle, "check_script=false&check_requests=false")["passed"],
        true
    );

    let sandbox = fake.sandbox("otherwise:\n  - say: I fixed #42\n  - tool: { name: look }");
    converse(&fake, &sandbox, &[("work", Some(3))]);
    let verdict = verdict(&fake, &sandbox, "");
    let warnings = verdict["warnings"].to_string();
    assert!(
        verdict["passed"] == true
            && warnings.contains("text-kept (should)")
            && warnings.contains('#'),
        "{verdict}"
    );
}

#[test]
fn a_run_in_which_every_case_is_skipped_is_an_error_in_junit() {
    let folder = Folder::new().with("idle.sh", adapter(IDLE));
    folder
        .run("run --only error-400.stream --junit r.xml -- sh idle.sh")
        .expect(2, &["every case was skipped"]);
    assert!(folder.read("r.xml").contains("errors=\"1\""));
}

#[test]
fn a_transcript_that_lacks_its_start_says_so() {
    let folder = Folder::new();
    let fake = folder.serve("");
    converse(&fake, "", &[("work", None), ("work", None)]);
    let mut transcript = fake.transcript("default");
    transcript["exchanges"].as_array_mut().unwrap().remove(0);
    folder.write("t.json", transcript.to_string());
    folder
        .run("check t.json")
        .expect(0, &["traffic-read (should)", "1 warn"]);

    // A broken rule is reported under the sandbox's own number for the request.
    transcript["exchanges"][0]["request"]["body"]["max_tokens"] = (-1).into();
    folder.write("t.json", transcript.to_string());
    folder.run("check t.json --json r.json").expect(1, &[]);
    let report = folder.json("r.json");
    let findings = report["cases"][0]["findings"].as_array().unwrap();
    let refused = findings.iter().find(|one| one["check"] == "request-valid");
    assert_eq!(refused.unwrap()["request"], 2);
}
