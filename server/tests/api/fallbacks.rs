//! What follows a refusal when the request has `fallbacks`.

use serde_json::{Value, json};

use crate::support::*;

const FIRST: &str = "claude-fable-5";
const SECOND: &str = "claude-opus-4-8";
const REFUSES: &str = "otherwise: [say: To get in, refusal: {category: cyber}, say: Reset it.]";

async fn playing(script: &str) -> Api {
    Api::playing(script)
        .await
        .with_betas("server-side-fallback-2026-07-01")
}

fn asking_model(model: &str) -> Value {
    greeting_with(json!({ "model": model, "tools": [tool("look")] }))
}

fn with_fallback() -> Value {
    asking_model(FIRST).with(json!({ "fallbacks": [{ "model": SECOND }] }))
}

#[tokio::test]
async fn each_attempt_is_charged_to_its_own_model() {
    let script = format!(
        "rate_limits: {{{FIRST}: {{requests: 5, output_tokens: 9000}}, {SECOND}: {{requests: 5, output_tokens: 9000}}}}\n\
         turns: [{{steps: [refusal: {{model: {FIRST}}}, say: '{}']}}]",
        long_text()
    );
    let api = playing(&script).await;
    assert_eq!(api.message(&with_fallback()).await["model"], SECOND);
    for (model, output_left) in [(FIRST, "9000"), (SECOND, "6000")] {
        let answer = api
            .post(&asking_model(model).with(json!({ "max_tokens": 2 })))
            .await;
        assert_eq!(answer.header("anthropic-ratelimit-requests-remaining"), "3");
        assert_eq!(
            answer.header("anthropic-ratelimit-output-tokens-remaining"),
            output_left
        );
    }
}

#[tokio::test]
async fn a_fallback_that_is_over_its_limit_is_recommended_and_not_tried() {
    let api = playing(&format!(
        "rate_limits: {{{SECOND}: {{requests: 1}}}}\n{REFUSES}"
    ))
    .await;
    let alone = api.message(&asking_model(FIRST)).await;
    assert_eq!(
        alone["stop_details"].get("recommended_model"),
        Some(&Value::Null)
    );
    assert_eq!(
        api.outline(&with_fallback()).await,
        "fallback | Reset it. | end_turn"
    );
    let reply = api.message(&with_fallback()).await;
    assert_eq!(outline(&reply), "To get in | refusal");
    assert_eq!(
        [&reply["model"], &reply["stop_details"]["recommended_model"]],
        [FIRST, SECOND]
    );
}

#[tokio::test]
async fn a_refusal_in_a_batch_has_no_credit_token() {
    let api = playing(REFUSES).await;
    assert!(
        api.post(&asking_model(FIRST))
            .await
            .text
            .contains("fallback_credit_token")
    );
    let items = json!([{ "custom_id": "a", "params": asking_model(FIRST) }]);
    let id = api.submit_batch(items).await.success()["id"].take();
    api.advance_seconds(60).await;
    let results = api
        .get(&format!(
            "/v1/messages/batches/{}/results",
            id.as_str().unwrap()
        ))
        .await;
    assert_eq!(
        results.success()["result"]["message"]["stop_reason"],
        "refusal"
    );
    assert!(!results.text.contains("fallback_credit_token"));
}

#[tokio::test]
async fn a_refusal_inside_a_call_falls_back_only_if_it_is_not_streamed() {
    let api = playing("otherwise: [tool: {name: look}, stop: refusal, say: Reset it.]").await;
    let stream = api.stream(&with_fallback()).await;
    assert!(
        stream.text.contains(r#""stop_reason":"refusal""#) && !stream.order().contains("fallback")
    );
    assert_eq!(
        api.outline(&with_fallback()).await,
        "fallback | Reset it. | end_turn"
    );
}

#[tokio::test]
async fn later_turns_go_straight_to_the_fallback_for_an_hour() {
    let (api, mut request) = (playing(REFUSES).await, with_fallback());
    api.converse(&mut request).await;
    request.add(user("Go on"));
    let reply = api.message(&request).await;
    assert_eq!(outline(&reply), "Reset it. | end_turn");
    assert_eq!(
        (reply["model"].as_str(), iteration_types(&reply)),
        (Some(SECOND), vec!["fallback_message"])
    );
    assert_eq!(
        api.stream(&request).await.events()[0]["message"]["model"],
        SECOND
    );

    let without = request.clone().with(json!({ "fallbacks": null }));
    assert_eq!(api.message(&without).await["model"], FIRST);
    let mut other = request.clone();
    other["messages"][0] = user("Another conversation");
    assert_eq!(
        iteration_types(&api.message(&other).await),
        ["message", "fallback_message"]
    );
    api.advance_seconds(3600).await;
    assert_eq!(
        api.outline(&request).await,
        "fallback | Reset it. | end_turn"
    );
}

#[tokio::test]
async fn thinking_before_a_fallback_may_be_dropped_but_the_fallback_stays_between_thoughts() {
    let api = playing(
        "otherwise: [think: A, think: B, refusal: {}, think: C, tool: {name: look}, say: Done.]",
    )
    .await;
    let request = with_fallback().with(json!({ "thinking": { "type": "adaptive" } }));
    api.stream(&request).await;
    let reply = api.exchanges().remove(0).response.body;
    assert_eq!(
        outline(&reply),
        "thinking | thinking | fallback | thinking | look() | tool_use"
    );
    for (kept, rule) in [
        (&[2, 3, 4][..], ""),
        (&[0, 1, 2, 3, 4], ""),
        (&[0, 1, 3, 4], "thinking-edited"),
        (&[0, 2, 1, 3, 4], "thinking-edited"),
    ] {
        let answer = api.post(&echoing(request.clone(), &reply, kept)).await;
        assert_eq!(answer.rule(), rule, "{kept:?}");
    }
}
