use serde_json::{Value, json};

use crate::support::{Finished, Folder, asking, following};

fn check(body: &Value, options: &str) -> Finished {
    let text = format!("\u{feff}{body:#}").replace('\n', "\r\n");
    Folder::new()
        .with("body.json", text)
        .run(&format!("check body.json {options}"))
}

fn consultation(blob: &str) -> Value {
    let content = json!({ "type": "advisor_redacted_result", "encrypted_content": blob });
    json!([
        { "type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {} },
        { "type": "advisor_tool_result", "tool_use_id": "srvtoolu_1", "content": content },
    ])
}

#[test]
fn every_broken_rule_is_listed_with_its_place_and_fix() {
    let orphan = &consultation(&"RWxzZXdoZXJl".repeat(20))[1];
    let mut body = following(
        &json!([orphan, { "type": "text", "text": "" }]),
        Some("Go on."),
    );
    body["model"] = json!("claude-fable-5-1");
    insta::assert_snapshot!(check(&body, "").expect(1, &[]).text);
}

#[test]
fn a_sound_request_passes_unless_its_header_is_wrong() {
    check(&asking("Hello"), "").expect(0, &["breaks no rule"]);
    check(&asking("Hello"), "--betas ''").expect(1, &["advisor-beta"]);
}

#[test]
fn a_blob_from_the_real_api_passes_and_a_changed_one_of_ours_does_not() {
    check(
        &following(&consultation(&"RWxzZXdoZXJl".repeat(20)), Some("Go on.")),
        "",
    )
    .expect(0, &["sealed elsewhere"]);
    let folder = Folder::new();
    let reply = folder.serve("--seed 5").post("", &asking("Hello")).json();
    let body = following(&reply["content"], Some("Go on."));
    check(&body, "--seed 5").expect(0, &[]);
    check(&body, "").expect(
        1,
        &["advisor-blob at messages.1.content.1.content.encrypted_content"],
    );
}

#[test]
fn a_file_that_is_no_request_is_explained() {
    Folder::new()
        .with("body.json", "{\n\"model\": ,}")
        .run("check body.json")
        .expect(1, &["json-syntax", "line 2"]);
    Folder::new()
        .run("check body.json")
        .expect(2, &["cannot read body.json"]);
}
