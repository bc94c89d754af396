use std::process::Command;

use serde_json::{Value, json};

use super::{cassette, interaction, message, saying, text};
use crate::support::{Finished, Folder, asking, finish, following, request};

fn check(interactions: &[Value], options: &str) -> Finished {
    Folder::new()
        .with("c.yaml", cassette(interactions))
        .run(&format!("check c.yaml {options}"))
}

fn consultation() -> [Value; 2] {
    let advice = json!({ "type": "advisor_result", "text": "Go." });
    [
        json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {} }),
        json!({ "type": "advisor_tool_result", "tool_use_id": "srvtoolu_1", "content": advice }),
    ]
}

fn refused(words: &str) -> Value {
    json!({ "type": "error", "error": { "type": "invalid_request_error", "message": words } })
}

fn orphaning() -> [Value; 2] {
    let [call, result] = consultation();
    let reply = message(json!([call, result, text("Done.")]), "end_turn");
    let second = following(&json!([result, text("Done.")]), Some("More."));
    [
        interaction(&asking("Hello"), 200, &reply),
        interaction(&second, 400, &refused("No.")),
    ]
}

#[test]
fn a_fault_and_its_refusal_are_one_finding_with_its_file_and_place() {
    let folder = Folder::new().with("tests/c.yaml", cassette(&orphaning()));
    let told = [
        "tests/c.yaml",
        "interaction 2",
        "server-result-orphan",
        "messages.1.content.0",
        "recorded answer disagrees",
    ];
    folder
        .run("check tests --json r.json --junit r.xml --html r.html")
        .expect(1, &told);
    let findings = &folder.json("r.json")["cases"][0]["findings"];
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings}");
    assert_eq!(findings[0]["check"], "server-blocks-kept");
    assert!(
        folder.read("r.xml").contains("<failure") && folder.read("r.html").contains("srvtoolu_1")
    );
    folder.run("report r.json -o again.html").expect(0, &[]);
    folder
        .run("check tests --allow server-blocks-kept")
        .expect(0, &[]);
    folder
        .run("check tests --json tests/c.yaml")
        .expect(2, &["holds traffic"]);
}

#[test]
fn the_judge_follows_each_conversation() {
    let [call, _] = consultation();
    let paused = interaction(&asking("Hello"), 200, &message(json!([call]), "pause_turn"));
    let resumed = interaction(&following(&json!([call]), None), 200, &saying("Done."));
    let other = interaction(&asking("Another"), 200, &saying("Yes."));
    check(&[paused.clone(), other.clone()], "").expect(1, &["pause-resumed (must): interaction 1"]);
    check(&[paused, other, resumed], "").expect(0, &["Checked 3 requests in 1 file: 1 pass."]);
}

#[test]
fn a_stale_recording_fails_check_and_not_verify() {
    let old = json!({ "model": "claude-3-opus-20240229", "max_tokens": 99, "messages": [{ "role": "user", "content": "Hi" }] });
    let folder = Folder::new().with(
        "c.yaml",
        cassette(&[interaction(&old, 200, &saying("Hi."))]),
    );
    folder
        .run("check c.yaml")
        .expect(1, &["stale", "model-retired"]);
    folder
        .run("check c.yaml --allow-rule model-retired")
        .expect(0, &["note (1 request)"]);
    let verified = folder.run("verify c.yaml").text;
    assert!(
        verified.contains("accepts: 1 of 1") && verified.contains("replay alike: 1 of 1"),
        "{verified}"
    );
}

#[test]
fn a_refusal_that_the_fake_would_not_give_warns() {
    check(
        &[interaction(
            &asking("Hello"),
            400,
            &refused("Out of credit."),
        )],
        "",
    )
    .expect(0, &["disagree", "400: Out of credit."]);
}

#[test]
fn betas_come_from_the_headers_unless_those_were_stripped() {
    let with = |headers: Value, options: &str| {
        let mut saved = interaction(&asking("Hello"), 200, &saying("Hi."));
        saved["request"]["headers"] = headers;
        check(&[saved], options)
    };
    with(json!({ "Anthropic-Version": ["2023-06-01"] }), "").expect(1, &["advisor-beta"]);
    with(
        json!({ "anthropic-version": "2023-06-01", "anthropic-beta": "advisor-tool-2026-03-01" }),
        "--betas ''",
    )
    .expect(0, &[]);
    with(
        json!({ "anthropic-version": "2023-06-01", "anthropic-beta": "<FILTERED>" }),
        "",
    )
    .expect(0, &[]);
    with(json!({ "content-type": "application/json" }), "").expect(0, &[]);
    with(json!({}), "--betas ''").expect(1, &["advisor-beta"]);
}

#[test]
fn nobody_is_accused_of_what_a_recorder_did() {
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "iVBORw" });
    let image =
        request(json!([{ "role": "user", "content": [{ "type": "image", "source": source }] }]));
    let [call, mut result] = consultation();
    result["tool_use_id"] = "srvtoolu_REDACTED".into();
    let scrubbed = following(&json!([call, result]), Some("More."));
    let mut shortened = interaction(&asking("Long"), 200, &saying("Hi."));
    shortened["request"]["body"] = "{\"model\": \"claude-son".into();
    let saved = [
        interaction(&image, 200, &saying("A cat.")),
        interaction(&scrubbed, 200, &saying("Hi.")),
        shortened,
    ];
    check(&saved, "").expect(
        0,
        &[
            "Set aside",
            "Skipped 1 request that the recorder left out or cut short",
        ],
    );
}

#[test]
fn the_same_call_made_twice_is_no_retry() {
    let mut saved = interaction(&asking("Hello"), 403, &refused("Not for you."));
    check(&[saved.clone(), saved.clone()], "").expect(0, &["permanent-not-retried"]);
    saved["request"]["headers"] = json!({ "x-stainless-retry-count": "0" });
    check(&[saved.clone(), saved], "").expect(0, &["1 pass"]);
}

#[test]
fn a_folder_may_hold_other_files_and_a_named_file_may_not_be_one() {
    let mut other = interaction(
        &json!({ "model": "gpt-5", "messages": [] }),
        200,
        &json!({}),
    );
    other["request"]["uri"] = "https://example.com/v1/chat/completions".into();
    let folder = Folder::new()
        .with(
            "t/c.yaml",
            cassette(&[other, interaction(&asking("Hello"), 200, &saying("Hi."))]),
        )
        .with("t/body.json", asking("Hello").to_string())
        .with("t/table.csv", "a,b\n1,2\n")
        .with("t/empty.json", "")
        .with("t/response.json", saying("Hi.").to_string())
        .with("none/settings.json", "{\"model\": \"opus\"}");
    folder.run("check t").expect(
        0,
        &[
            "2 requests in 2 files",
            "Skipped 3 files",
            "Skipped 1 exchange",
        ],
    );
    for name in ["t/table.csv", "t/empty.json", "t/response.json", "none"] {
        let outcome = folder
            .run(&format!("check {name}"))
            .expect(2, &["no request"]);
        assert!(!outcome.text.contains("would refuse"));
    }
    folder.write("t/broken.yaml", "interactions:\n- request: {\n");
    folder
        .run("check t")
        .expect(2, &["t/broken.yaml", "2 requests in 2 files"]);
}

#[test]
fn the_fakes_own_transcript_is_traffic() {
    let folder = Folder::new();
    let fake = folder.serve("advisor-redacted --seed 7");
    let mut reply = fake.post("", &asking("Hello")).json()["content"].take();
    fake.post("", &following(&reply, Some("More.")));
    folder.write("t.json", fake.transcript("default").to_string());
    folder.run("check t.json").expect(0, &["2 requests"]);
    reply[2]["content"]["encrypted_content"] = "RWxzZXdoZXJl".repeat(20).into();
    fake.post("", &following(&reply, Some("More.")));
    folder.write("t.json", fake.transcript("default").to_string());
    folder
        .run("check t.json")
        .expect(1, &["server-blocks-unchanged (must): exchange 3"]);
}

fn log(lines: &[(&str, &Value)]) -> Finished {
    let line = |(index, (role, block)): (usize, &(&str, &Value))| {
        let message =
            json!({ "id": "msg_1", "role": role, "model": "claude-sonnet-5", "content": [block] });
        let line = json!({ "type": role, "uuid": (index + 1).to_string(), "parentUuid": index.to_string(), "message": message });
        format!("{line}\r\n")
    };
    Folder::new()
        .with(
            "s.jsonl",
            lines.iter().enumerate().map(line).collect::<String>(),
        )
        .run("check s.jsonl")
}

#[test]
fn a_log_fails_where_a_result_has_lost_its_call() {
    let [call, result] = consultation();
    let hi = ("user", &text("Hi"));
    let running = json!({ "type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {} });
    log(&[
        hi,
        ("assistant", &call),
        ("assistant", &result),
        ("assistant", &running),
    ])
    .expect(0, &["1 logged conversation"]);
    log(&[hi, ("assistant", &call)]).expect(0, &[]);
    let unsigned = json!({ "type": "thinking", "a_newer_key": 1 });
    let mut long = [hi, ("assistant", &unsigned)].repeat(300);
    long.push(("assistant", &result));
    log(&long).expect(1, &["line 601", "server-result-orphan"]);
    log(&[hi, ("assistant", &text("Hm.")), ("assistant", &result), hi])
        .expect(1, &["line 3", "server-result-orphan"]);
    log(&[hi, ("assistant", &call), hi, ("assistant", &result)])
        .expect(1, &["s.jsonl", "srvtoolu_1", "server-result-"]);
    log(&[hi, ("assistant", &running), hi, ("assistant", &text("Hm."))])
        .expect(1, &["tool-result-missing"]);
}

#[test]
fn a_report_never_takes_the_place_of_traffic() {
    let traffic = cassette(&orphaning());
    let folder = Folder::new()
        .with("a.yaml", &traffic)
        .with("b.yaml", &traffic);
    folder
        .run("check --json a.yaml b.yaml")
        .expect(2, &["holds traffic"]);
    assert_eq!(folder.read("a.yaml"), traffic);
    for _ in 0..2 {
        folder
            .run("check b.yaml --json r.json --junit r.xml --html r.html")
            .expect(1, &[]);
    }
}

#[test]
fn files_that_only_share_a_key_with_a_request_are_no_traffic() {
    for other in [
        json!({ "messages": { "hello": "Hallo" } }),
        json!({ "model": "opus", "permissions": {} }),
    ] {
        let folder = Folder::new().with("other.json", other.to_string());
        folder.run("check other.json").expect(2, &["no request"]);
    }
    let chat = json!({ "id": 1, "title": "Hi", "model": "claude-sonnet-5", "messages": [] });
    let text_message = interaction(&json!({ "to": "555", "text": "Hi" }), 200, &json!({}));
    Folder::new()
        .with("all/chat.json", chat.to_string())
        .with("all/sms.yaml", cassette(&[text_message]))
        .with("all/request.json", asking("Hello").to_string())
        .run("check all")
        .expect(0, &["Checked 1 request", "Skipped 2 files"]);
}

fn har(request: &Value, response_text: &str) -> String {
    let request = json!({ "method": "POST", "url": "https://api.example.com/v1/messages", "postData": { "text": request.to_string() } });
    let headers = json!([{ "name": "content-encoding", "value": "gzip" }]);
    let response =
        json!({ "status": 200, "headers": headers, "content": { "text": response_text } });
    json!({ "log": { "entries": [{ "request": request, "response": response }] } }).to_string()
}

#[test]
fn a_response_is_read_from_packed_pieces_or_said_to_be_unjudged() {
    let [call, _] = consultation();
    let folder = Folder::new().with("paused", message(json!([call]), "pause_turn").to_string());
    let packing = "gzip paused && split -b 50 paused.gz piece && for piece in piece*; do openssl base64 -A -in $piece; echo; done";
    let pieces = finish(
        Command::new("sh")
            .args(["-c", packing])
            .current_dir(folder.path("")),
    )
    .text;
    let pieces = json!(Vec::from_iter(pieces.split_whitespace()));
    folder.write("polly.har", har(&asking("Hello"), &pieces.to_string()));
    folder
        .run("check polly.har")
        .expect(1, &["pause-resumed (must)"]);
    folder.write("odd.har", har(&asking("Hello"), "<not a message>"));
    folder
        .run("check odd.har")
        .expect(0, &["traffic-read (should): entry 1", "1 warn"]);
}

#[test]
fn a_file_that_cannot_be_read_is_named_in_every_view() {
    let sound = har(&asking("Hello"), &saying("Hi.").to_string());
    let utf16: Vec<u8> = format!("\u{feff}{sound}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [&utf16, &sound.as_bytes()[..sound.len() - 40]] {
        let folder = Folder::new()
            .with("t/sound.har", &sound)
            .with("t/bad.har", bytes);
        folder
            .run("check t --json r.json --junit r.xml --html r.html")
            .expect(2, &["t/bad.har"]);
        assert_eq!(folder.json("r.json")["cases"][0]["verdict"], "error");
        assert!(folder.read("r.xml").contains("errors=\"1\""));
        assert!(
            folder
                .read("r.html")
                .contains(r#""id":"t/bad.har","verdict":"error""#)
        );
    }
}

#[test]
fn a_placeholder_in_a_schema_is_no_recorders_mark() {
    let mut body = asking("Hello");
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string", "default": "<name>" } } });
    body["tools"] = json!([{ "name": "greet", "strict": true, "input_schema": schema }]);
    check(&[interaction(&body, 200, &saying("Hi."))], "").expect(1, &["additionalProperties"]);
}

#[test]
fn blank_text_in_a_log_is_what_was_served_and_no_fault() {
    let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2VhbA==" });
    let (hi, blank) = (("user", &text("Hi")), ("assistant", &text("\n\n")));
    log(&[
        hi,
        blank,
        ("assistant", &thought),
        ("assistant", &text("Yes.")),
        hi,
    ])
    .expect(0, &["1 pass"]);
}
