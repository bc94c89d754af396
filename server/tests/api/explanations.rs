//! Each exchange says which part of the script played, and what the model read.

use serde_json::{Value, json};

use crate::support::*;

async fn explanation(api: &Api, request: &Value) -> Value {
    api.post(request).await;
    let mut transcript = api.get("/_mock/sandboxes/test/transcript").await.json();
    let last = transcript["exchanges"].as_array_mut().unwrap().pop();
    last.unwrap()["explanation"].take()
}

const CHOOSY: &str = "
turns:
  - {when: {user_says: refund}, steps: [say: No.]}
  - {when: {user_says: Hello, tools: [look, pay]}, steps: [say: No.]}
  - {when: {opening_says: Hello}, steps: [advisor: {advice: Go.}, say: Hi.]}
  - {when: {user_matches: ^H}, steps: [say: No.]}";

#[tokio::test]
async fn an_exchange_names_its_entry_its_steps_and_why_no_other_entry_played() {
    let request = greeting_with(json!({ "tools": [tool("look")] }));
    let expected = json!({
        "turn": 1,
        "found_by": "The turns were counted from the start of the history.",
        "entry": "turns.2",
        "steps": [
            { "path": "turns.2.steps.0", "step": "advisor", "skipped": true },
            { "path": "turns.2.steps.1", "step": "say: \"Hi.\"" },
        ],
        "passed_over": [
            { "entry": "turns.0", "reason": "`user_says`: the user's text does not contain \"refund\"." },
            { "entry": "turns.1", "reason": "`tools`: the request does not offer \"pay\"." },
            { "entry": "turns.3", "reason": "It matches, but so did an earlier entry." },
        ],
    });
    assert_eq!(
        explanation(&Api::playing(CHOOSY).await, &request).await,
        expected
    );
}

#[tokio::test]
async fn a_request_with_no_answer_is_explained_and_an_invalid_one_is_not() {
    let api = Api::playing(CHOOSY).await;
    let unanswered = explanation(&api, &asking([user("Bye")])).await;
    assert!(unanswered["entry"].is_null());
    assert_eq!(unanswered["passed_over"].as_array().unwrap().len(), 4);
    assert!(explanation(&api, &asking([])).await.is_null());
}

#[tokio::test]
async fn what_a_compaction_or_an_edit_kept_from_the_model_is_listed() {
    let api = Api::playing(
        "otherwise: [tool: {name: run}, compact: {summary: Short.}, tool: {name: run}, tool: {name: run}, say: Done.]",
    )
    .await;
    let one_use = json!({ "type": "tool_uses", "value": 1 });
    let clearing =
        json!({ "type": "clear_tool_uses_20250919", "trigger": one_use, "keep": one_use });
    let edits = json!([clearing, { "type": "compact_20260112" }]);
    let mut request = equipped().with(json!({ "context_management": { "edits": edits } }));
    assert!(explanation(&api, &request).await["model_saw"].is_null());
    for _ in 0..3 {
        let reply = api.converse(&mut request).await;
        request.add(results(&reply));
    }
    let saw = &explanation(&api, &request).await["model_saw"];
    assert_eq!(*saw, json!({ "from": [3, 0], "cleared": [[4, 0]] }));
}
