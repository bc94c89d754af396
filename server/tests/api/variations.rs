//! `vary` and `call_tools`: responses that differ from the script's steps.

use serde_json::{Value, json};

use crate::support::*;

const STEPS: &str =
    "otherwise: [tool: {name: look, input: {path: /tmp/a, deep: true}}, say: It is a small file.]";

async fn varying(variations: &str) -> Api {
    Api::playing(&format!("{STEPS}\nvary: {variations}")).await
}

/// Plays the turn to its end, and gives each response in outline.
async fn turn(api: &Api, mut request: Value) -> Vec<String> {
    let mut outlines = Vec::new();
    loop {
        let reply = api.converse(&mut request).await;
        outlines.push(outline(&reply));
        match reply["stop_reason"].as_str().unwrap() {
            "tool_use" => request.add(results(&reply)),
            "pause_turn" => {}
            _ => return outlines,
        }
    }
}

#[tokio::test]
async fn added_steps_come_before_the_answer_and_the_script_keeps_its_place() {
    let api = varying(
        "[{response: 1, first: [say: Wait., advisor: {error: overloaded}], pending: [advisor: {advice: A}]},
          {response: 2, first: [advisor: {advice: B, pause: true}]}]",
    )
    .await;
    assert_eq!(
        turn(&api, equipped()).await,
        [
            "Wait. | advisor() | overloaded | advisor() | look() | tool_use",
            "advisor_result | advisor() | pause_turn",
            "advisor_result | It is a small file. | end_turn",
        ]
    );
}

#[tokio::test]
async fn nothing_is_added_that_the_request_rules_out() {
    let thinking = |kind: &str| json!({ "thinking": { "type": kind } });
    let forced = json!({ "tool_choice": { "type": "any" } });
    for (added, keys, expected) in [
        ("think: Hm.", thinking("adaptive"), "thinking | look()"),
        ("think: Hm.", thinking("disabled"), "look()"),
        ("web_search: {query: a}", json!({}), "look()"),
        ("advisor: {advice: A}", forced, "look()"),
        ("say: Wait.", json!({ "stop_sequences": ["."] }), "look()"),
    ] {
        let api = varying(&format!("[first: [{added}]]")).await;
        let outline = api.outline(&equipped().with(keys)).await;
        assert_eq!(outline, format!("{expected} | tool_use"), "{added}");
    }
}

#[tokio::test]
async fn a_fault_spoils_the_attempts_at_one_response_and_no_other_request() {
    let api = varying("[{response: 2, fail: 529, times: 2}]").await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    let other = equipped().with(json!({ "messages": [user("Another")] }));
    let mut statuses = Vec::new();
    for request in [&request, &other, &request, &request, &request] {
        statuses.push(api.post(request).await.status);
    }
    assert_eq!(statuses, [529, 200, 529, 200, 200]);
}

#[tokio::test]
async fn input_is_cut_between_values_and_text_between_words() {
    let streamed = |answer: Answer, key: &str| -> String {
        let events = answer.events();
        let pieces = events
            .iter()
            .filter_map(|event| event["delta"][key].as_str());
        pieces.collect()
    };
    for (fault, expected) in [
        ("cut: close, at: call", r#"{"path":"/tmp/a","#),
        ("stop: max_tokens, at: call", r#"{"path":"/tmp/a","#),
        (
            "stop: max_tokens, at: call_end",
            r#"{"path":"/tmp/a","deep":true"#,
        ),
    ] {
        let api = varying(&format!("[{{{fault}}}]")).await;
        assert_eq!(
            streamed(api.stream(&equipped()).await, "partial_json"),
            expected
        );
    }
    let api = varying("[{stop: max_tokens, at: call}]").await;
    let reply = api.message(&equipped()).await;
    assert_eq!(reply["content"][0]["input"], json!({ "path": "/tmp/a" }));
    assert_eq!(reply["usage"]["output_tokens"], 4096);

    let api = Api::playing(
        "{otherwise: [say: Bring an umbrella today.], vary: [{cut: error, at: text}]}",
    )
    .await;
    assert_eq!(streamed(api.stream(&greeting()).await, "text"), "Bring an");
}

#[tokio::test]
async fn call_tools_opens_each_turn_with_the_calls_that_it_allows() {
    let api = Api::playing("{otherwise: [say: Done.], call_tools: [run, absent]}").await;
    assert_eq!(
        turn(&api, equipped()).await,
        ["run() | tool_use", "Done. | end_turn"]
    );
    assert_eq!(turn(&api, greeting()).await, ["Done. | end_turn"]);
}

#[test]
fn a_variation_that_cannot_play_is_a_mistake_with_its_place() {
    for (variation, words) in [
        ("{fail: 200}", "400 to 599"),
        ("{fail: 500, cut: close}", "only one of"),
        ("{fail: 500, times: 3}", "Add `response`"),
        ("{first: [tool: {name: run}]}", "cannot add `tool`"),
    ] {
        let script = format!("{STEPS}\nvary: [{variation}]");
        let error = mockvisor_server::Script::parse(&script)
            .unwrap_err()
            .to_string();
        assert!(error.contains(words) && error.contains(":2:"), "{error}");
    }
}
