//! What thinking blocks show, and how they must come back.

use serde_json::{Value, json};

use crate::support::*;

fn thinking_on(model: &str) -> Value {
    greeting_with(json!({ "model": model, "thinking": { "type": "adaptive" } }))
}

#[tokio::test]
async fn the_text_of_a_thought_is_left_out_from_opus_4_7_on() {
    let api = Api::playing("otherwise: [think: Hm., say: Hi.]").await;
    for (model, shown) in [
        ("claude-opus-4-6", "Hm."),
        ("claude-sonnet-4-6", "Hm."),
        ("claude-opus-4-7", ""),
        ("claude-opus-4-8", ""),
        ("claude-mythos-preview", ""),
        ("claude-sonnet-5", ""),
    ] {
        assert_eq!(
            api.message(&thinking_on(model)).await["content"][0]["thinking"],
            shown,
            "{model}"
        );
    }
}

#[tokio::test]
async fn with_its_beta_each_thinking_delta_estimates_what_is_hidden() {
    async fn estimates(api: &Api, model: &str) -> Vec<Option<Value>> {
        let events = api.stream(&thinking_on(model)).await.events();
        let deltas = events
            .iter()
            .map(|event| &event["delta"])
            .filter(|delta| delta["type"] == "thinking_delta");
        deltas
            .map(|delta| delta.get("estimated_tokens").cloned())
            .collect()
    }
    let api = Api::playing(&format!("otherwise: [think: {}]", "m".repeat(40))).await;
    assert_eq!(estimates(&api, EXECUTOR).await, [None]);
    let api = api.with_betas("thinking-token-count-2026-05-13");
    assert_eq!(estimates(&api, EXECUTOR).await, [Some(json!(10))]);
    assert_eq!(
        estimates(&api, "claude-opus-4-6").await,
        [Some(Value::Null), Some(Value::Null)]
    );
}

#[tokio::test]
async fn each_run_of_thinking_in_the_latest_message_comes_back_whole_and_in_order() {
    let script = "otherwise: [think: A, think: B, web_search: {query: q}, think: C, tool: {name: look}, say: Done.]";
    let api = Api::playing(script).await;
    let request = greeting_with(json!({ "tools": [web_search(), tool("look")] }));
    let reply = api.message(&request).await;
    for (what, kept, passes) in [
        ("as served", &[0, 1, 2, 3, 4, 5][..], true),
        ("no thinking", &[2, 3, 5], true),
        ("a whole run dropped", &[2, 3, 4, 5], true),
        ("the search dropped", &[0, 1, 4, 5], false),
        ("thoughts moved to the front", &[0, 1, 4, 2, 3, 5], false),
        ("a run reordered", &[1, 0, 2, 3, 4, 5], false),
        ("a run's start dropped", &[1, 2, 3, 4, 5], false),
        ("a run's end dropped", &[0, 2, 3, 4, 5], false),
    ] {
        let mut next = echoing(request.clone(), &reply, kept);
        let answer = api.post(&next).await;
        assert_eq!(answer.status == 200, passes, "{what}: {}", answer.text);
        assert_eq!(
            answer.text.contains("cannot be modified"),
            !passes,
            "{what}"
        );
        next.add(assistant("Done."));
        next.add(user("Go on"));
        assert_eq!(
            api.post(&next).await.status,
            200,
            "{what}, in an earlier message"
        );
    }
}

#[tokio::test]
async fn text_may_follow_a_call_only_in_a_message_without_thinking() {
    let api =
        Api::playing("otherwise: [think: A, say: Looking., tool: {name: look}, say: Done.]").await;
    let request = greeting_with(json!({ "tools": [tool("look")] }));
    let reply = api.message(&request).await;

    api.message(&echoing(request.clone(), &reply, &[2, 1]))
        .await;
    assert!(api.notes().contains("is text after a tool call"));

    let mut next = echoing(request, &reply, &[0, 2, 1]);
    let answer = api.post(&next).await;
    assert_eq!(answer.header("x-mockvisor-rule"), "tool-result-missing");
    assert!(answer.text.contains("assistant message prefill"));

    next.add(assistant("Done."));
    next.add(user("Go on"));
    assert!(api.post(&next).await.text.contains("immediately after"));
}

#[tokio::test]
async fn a_run_goes_on_over_a_pause_and_over_blank_text_and_holds_redacted_thinking() {
    let script = "otherwise: [say: Well., think: A, stop: pause_turn, think: B, say: '', think: C, \
                  raw: {type: redacted_thinking, data: c2VhbGVk}, tool: {name: look}, say: Done.]";
    let (api, mut request) = (Api::playing(script).await, equipped());
    api.converse(&mut request).await;
    let reply = api.message(&request).await;
    assert_eq!(
        outline(&reply),
        "thinking |  | thinking | redacted_thinking | look() | tool_use"
    );
    api.message(&echoing(request.clone(), &reply, &[0, 2, 3, 4]))
        .await;
    assert_eq!(
        api.post(&echoing(request, &reply, &[0, 2, 4])).await.rule(),
        "thinking-edited"
    );
}
