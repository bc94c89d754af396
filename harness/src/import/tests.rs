use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use insta::assert_snapshot;
use mockvisor_script::step::Step;
use mockvisor_server::Script;
use serde_json::{Value, json};

use super::{Imported, Order, import};
use crate::loopback::{Loopback, usual_headers};
use crate::traffic::request;
use crate::traffic::samples::{asking, call, error, message, recording, stream, text, user};

fn try_import(bytes: impl AsRef<[u8]>) -> Result<Imported, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    import(file.path(), Order::ByHistory).map_err(|error| {
        error
            .to_string()
            .replace(file.path().to_str().unwrap(), "FILE")
    })
}

fn yaml(bytes: impl AsRef<[u8]>) -> String {
    try_import(bytes).unwrap().script.to_yaml()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn cassette(interactions: &[Value]) -> String {
    json!({ "interactions": interactions }).to_string()
}

fn greeting() -> Value {
    asking(&[user("Hi")])
}

async fn play(yaml: &str, body: Value) -> Value {
    let request = request::post("/v1/messages", usual_headers(), body);
    let response = Loopback::start()
        .await
        .unwrap()
        .send(Script::parse(yaml).unwrap(), &request)
        .await
        .unwrap();
    response.body.json().clone()
}

#[test]
fn every_format_gives_the_same_script() {
    let (asked, answer) = (
        greeting().to_string(),
        message(&[text("Héllo")], "end_turn").to_string(),
    );
    let packed = STANDARD.encode(gzip(&answer));
    let (start, rest) = packed.split_at(40);
    let target = "https://api.example.com/v1/messages";
    let vcrpy = |response: &str| {
        format!(
            "interactions:\n- request: {{ method: POST, uri: '{target}', body: '{asked}' }}\n  response:\n{response}"
        )
    };
    let ruby = |body: &str| {
        format!(
            "---\nhttp_interactions:\n- request: {{ method: post, uri: '{target}', body: {{ string: '{asked}' }} }}\n  \
             response:\n    status: {{ code: 200 }}\n    body:\n      {body}\n"
        )
    };
    let events = stream("[ ping Hé llo ] end");
    let lines: Vec<&str> = events
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .collect();
    let files: Vec<Vec<u8>> = vec![
        answer.clone().into(),
        format!("\u{feff}\r\n{answer}\r\n").into(),
        events.clone().into(),
        events.replace('\n', "\r\n").replace("data: ", "data:").into(),
        lines.join("\n").into(),
        format!("[{}]", lines.join(",")).into(),
        recording(greeting(), 200, events.as_str().into()).to_string().into(),
        vcrpy(&format!("    status: {{ code: 200 }}\n    body: {{ string: '{answer}' }}")).into(),
        vcrpy(&format!("    status: {{ code: 200 }}\n    body:\n      string: !!binary |\n        {start}\n        {rest}\n")).into(),
        vcrpy(&format!("    status: {{ code: 200 }}\n    parsed_body: {answer}")).into(),
        vcrpy(&format!("    status_code: 200\n    content: '{answer}'")).into(),
        gzip(&vcrpy(&format!("    code: 200\n    status: 200 OK\n    body: '{answer}'"))),
        ruby(&format!("string: !binary |-\n        {start}\n        {rest}")).into(),
        ruby(&format!("base64_string: {}", STANDARD.encode(&answer))).into(),
        format!("requests: [{{ uri: '{target}' }}]\nresponses: [{{ status: {{ code: 200 }}, body: {{ string: !!binary {packed} }} }}]").into(),
    ];
    for file in files {
        let script = Script::parse(&yaml(&file)).unwrap();
        let mut steps = script.file().otherwise.clone().unwrap();
        // Only a file that has the request keeps the message's id.
        steps.retain(|step| !matches!(step, Step::Extra(_)));
        let expected =
            json!([{ "say": "Héllo" }, { "usage": { "input_tokens": 8, "output_tokens": 5 } }]);
        assert_eq!(json!(steps), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn text_that_yaml_could_misread_survives() {
    for said in [
        "no",
        "null",
        "012",
        "1e3",
        "a: b # c",
        " lead\r\n\ttrail \n",
        "\u{1b}[2J\u{85}\u{2028}",
        "",
    ] {
        let script = Script::parse(&yaml(message(&[text(said)], "end_turn").to_string())).unwrap();
        assert_eq!(json!(script.file().otherwise)[0], json!({ "say": said }));
    }
}

#[test]
fn an_error_event_keeps_its_type() {
    let imported =
        try_import(stream("[ One error").replace("overloaded_error", "api_error")).unwrap();
    assert!(imported.script.to_yaml().contains("status: 500"));
    assert!(imported.warnings.concat().contains("message of a 500"));
}

#[test]
fn an_api_key_in_a_response_stays_out_of_the_script() {
    assert!(
        !yaml(message(&[text("Use sk-ant-abc123.")], "end_turn").to_string()).contains("abc123")
    );
}

#[tokio::test]
async fn a_conversation_becomes_turns_that_play_in_order() {
    let calls = [
        text("Looking."),
        call("toolu_a"),
        call("toolu_b"),
        text("Both at once."),
    ];
    let results =
        ["toolu_a", "toolu_b"].map(|id| json!({ "type": "tool_result", "tool_use_id": id }));
    let assistant = |content: &[Value]| json!({ "role": "assistant", "content": content });
    let history = [
        user("Hi"),
        assistant(&calls),
        user(results.to_vec()),
        assistant(&[text("Seen.")]),
        user("More"),
    ];
    let answers = [
        message(&calls, "tool_use"),
        message(&[text("Seen.")], "end_turn"),
        message(&[text("N")], "max_tokens"),
    ];
    let requests = [1, 3, 5].map(|length| asking(&history[..length]));
    let saved: Vec<Value> = requests
        .iter()
        .zip(&answers)
        .map(|(asked, answer)| recording(asked.clone(), 200, answer.clone()))
        .collect();

    let script = yaml(cassette(&saved));
    assert_snapshot!(script);
    for (asked, answer) in requests.into_iter().zip(answers) {
        let served = play(&script, asked).await;
        assert_eq!(
            [&served["content"], &served["stop_reason"]],
            [&answer["content"], &answer["stop_reason"]]
        );
    }
}

#[tokio::test]
async fn separate_conversations_are_told_apart_by_what_the_user_says() {
    let exchange = |asked: &str| {
        recording(
            asking(&[user(asked)]),
            200,
            message(&[text(asked)], "end_turn"),
        )
    };
    let script = yaml(cassette(&[exchange("Hi"), exchange("Hi there")]));
    for asked in ["Hi there", "Hi"] {
        assert_eq!(
            play(&script, asking(&[user(asked)])).await["content"][0]["text"],
            asked
        );
    }
}

#[tokio::test]
async fn an_empty_response_after_a_tool_call_leaves_the_call_whole() {
    let result = json!([{ "type": "tool_result", "tool_use_id": "toolu_a" }]);
    let resumed = asking(&[
        user("Hi"),
        json!({ "role": "assistant", "content": [call("toolu_a")] }),
        user(result),
    ]);
    let script = yaml(cassette(&[
        recording(greeting(), 200, message(&[call("toolu_a")], "tool_use")),
        recording(resumed.clone(), 200, message(&[], "max_tokens")),
    ]));
    assert_eq!(
        play(&script, greeting()).await["content"],
        json!([call("toolu_a")])
    );
    assert_eq!(play(&script, resumed).await["stop_reason"], "max_tokens");
}

#[test]
fn errors_and_a_broken_attempt_come_before_the_retry_that_worked() {
    let mut limited = recording(greeting(), 429, error("rate_limit_error", "Slow down"));
    limited["response"]["headers"] = json!({ "Retry-After": ["2"], "X-Should-Retry": ["true"] });
    let broken = recording(greeting(), 200, stream("[ ping Hel error").into());
    let whole = recording(greeting(), 200, stream("[ ping Hello ] end").into());
    assert_snapshot!(yaml(cassette(&[limited.clone(), limited, broken, whole])));
}

#[tokio::test]
async fn a_request_that_names_a_file_of_the_recorded_account_gets_its_answer() {
    let source = json!({ "type": "file", "file_id": "file_011CNha8iCJcU1wXNR6q4V8w" });
    let content = [json!({ "type": "document", "source": source }), text("Hi")];
    let asked = asking(&[json!({ "role": "user", "content": content })]);
    let answer = message(&[text("A report.")], "end_turn");

    let script = yaml(recording(asked.clone(), 200, answer).to_string());

    assert_eq!(
        play(&script, asked).await["content"][0]["text"],
        "A report."
    );
}

#[test]
fn a_saved_error_gets_the_status_of_its_type() {
    assert_snapshot!(yaml(error("overloaded_error", "Overloaded").to_string()));
}

#[test]
fn a_stream_that_stops_inside_a_line_becomes_a_cut() {
    let events = stream("[ ping One ] [ Two Three");
    let imported = try_import(&events[..events.len() - 20]).unwrap();
    assert_snapshot!(imported.script.to_yaml());
    assert_eq!(
        imported.warnings,
        ["the stream ends before `message_stop`, so the script cuts it there"]
    );
}

#[test]
fn what_a_script_cannot_hold_is_left_out_with_a_warning() {
    let exchange = recording(greeting(), 200, message(&[text("Hello")], "end_turn"));
    let mut other = recording(greeting(), 200, json!({ "input_tokens": 8 }));
    other["request"]["path"] = "/v1/messages/count_tokens".into();
    let resumed = message(
        &[json!({ "type": "advisor_tool_result", "tool_use_id": "srvtoolu_1" })],
        "end_turn",
    );
    assert!(
        try_import(resumed.to_string()).unwrap().warnings[0].contains("an earlier response's call")
    );
    let imported = try_import(cassette(&[other, exchange.clone(), exchange])).unwrap();
    assert_eq!(
        imported.script.to_yaml(),
        yaml(recording(greeting(), 200, message(&[text("Hello")], "end_turn")).to_string())
    );
    assert_snapshot!(imported.warnings.join("\n"));
}

#[test]
fn a_file_that_cannot_be_imported_gets_an_error_that_says_why() {
    let files: [Vec<u8>; 11] = [
        "HTTP/2 200\r\ncontent-type: application/json\r\n\r\n{}".into(),
        "".into(),
        "{\"content\": [".into(),
        "{\"choices\": []}".into(),
        vec![0xff, 0xfe, b'{', 0],
        "interactions: []".into(),
        "interactions:\n- request: {}\n  response: {}".into(),
        cassette(&[recording(greeting(), 200, json!({ "id": 1 }))]).into(),
        stream("[ One ] end").replace("\"One\"", "One").into(),
        stream("[ One [ Two ] end").into(),
        "data: {\"object\": \"chat.completion.chunk\"}\n\n".into(),
    ];
    assert_snapshot!(files.map(|file| try_import(file).err().unwrap()).join("\n"));
}

#[tokio::test]
async fn a_key_is_removed_and_the_script_still_plays() {
    let key = format!("sk-ant-api03-{}", "a1".repeat(20));
    let asked = asking(&[user(format!("Is {key} a key of ours?"))]);
    let told = message(&[text(&format!("{key} is one."))], "end_turn");
    let other = recording(greeting(), 200, message(&[text("Hello")], "end_turn"));

    let script = yaml(cassette(&[recording(asked.clone(), 200, told), other]));

    assert!(!script.contains("a1a1"), "{script}");
    assert_eq!(
        play(&script, asked).await["content"][0]["text"],
        "[API key removed] is one."
    );
}

#[tokio::test]
async fn a_response_plays_as_it_was_recorded_whatever_the_fake_would_do() {
    let mut asked = greeting();
    asked["output_config"] =
        json!({ "format": { "type": "json_schema", "schema": { "type": "integer" } } });
    let mut told = message(&[text("No number.")], "end_turn");
    told["usage"] = json!({ "input_tokens": 3, "output_tokens": 2, "service_tier": "priority", "inference_geo": "us" });

    let played = play(
        &yaml(recording(asked.clone(), 200, told).to_string()),
        asked,
    )
    .await;

    assert_eq!(played["content"][0]["text"], "No number.");
    assert_eq!(played["usage"]["service_tier"], "priority");
    assert_eq!(played["usage"]["inference_geo"], "us");
}

#[test]
fn an_empty_body_is_a_cut_and_one_that_was_not_saved_is_left_out() {
    let entry = |content: Value| {
        let request = json!({ "url": "https://api.example.com/v1/messages", "postData": { "text": greeting().to_string() } });
        json!({ "request": request, "response": { "status": 200, "content": content } })
    };
    let whole = json!({ "text": message(&[text("Hello")], "end_turn").to_string() });
    let entries = [
        json!({ "size": 0, "text": "" }),
        json!({ "size": 0 }),
        whole,
    ]
    .map(entry);

    let imported = try_import(json!({ "log": { "entries": entries } }).to_string()).unwrap();

    assert!(
        imported.script.to_yaml().contains("first_event"),
        "{}",
        imported.script.to_yaml()
    );
    assert_eq!(
        imported.warnings,
        ["entry 2: left out, since the response's body was not saved"]
    );
}

#[test]
fn the_time_that_go_vcr_keeps_becomes_a_wait() {
    let mut interaction = recording(greeting(), 200, message(&[text("Hello")], "end_turn"));
    interaction["response"]["duration"] = "1.234567s".into();
    assert!(yaml(cassette(&[interaction])).contains("wait: 1234"));
}

#[test]
fn a_subagent_gets_its_answer_before_its_parent_goes_on() {
    let line = |id: &str, parent: Option<&str>, block: Value| {
        let message = json!({ "id": id, "role": "assistant", "model": "claude-sonnet-5", "content": [block] });
        json!({ "type": "assistant", "parent_tool_use_id": parent, "message": message }).to_string()
    };
    let lines = [
        line("a", None, text("First")),
        line("b", Some("toolu_1"), text("Second")),
        line("c", None, text("Third")),
    ];

    let script = yaml(lines.join("\n"));

    assert!(
        script.find("Second").unwrap() < script.find("Third").unwrap(),
        "{script}"
    );
}
