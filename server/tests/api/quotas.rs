//! Rate limits and Priority Tier, which hold for each model on its own.

use serde_json::json;

use crate::support::*;

async fn limited(limits: &str) -> Api {
    Api::playing(&format!("rate_limits: {{{limits}}}\n{CONSULT}")).await
}

#[tokio::test]
async fn the_executors_limit_gives_429_until_the_wait_that_it_asks_for_has_passed() {
    let api = limited("claude-sonnet-5: {requests: 2}").await;
    let mut seen = Vec::new();
    for _ in 0..4 {
        let answer = api.post(&greeting()).await;
        let [remaining, reset] = ["remaining", "reset"]
            .map(|part| answer.header(&format!("anthropic-ratelimit-requests-{part}")));
        assert_eq!(answer.header("anthropic-ratelimit-requests-limit"), "2");
        seen.push(format!(
            "{} {remaining} {reset} {}",
            answer.status,
            answer.header("retry-after")
        ));
    }
    let expected = [
        "200 1 2026-12-01T00:00:30Z ",
        "200 0 2026-12-01T00:01:00Z ",
        "429 0 2026-12-01T00:01:00Z 30",
        "200 0 2026-12-01T00:01:30Z ",
    ];
    assert_eq!(seen, expected);
    assert_eq!(
        api.post(&greeting_with(json!({ "model": "claude-opus-5" })))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn the_token_gauges_fall_by_what_was_used() {
    let api = limited("claude-sonnet-5: {input_tokens: 5000, output_tokens: 1000}").await;
    let request = asking([user(long_text())]);
    let answer = api.post(&request).await;
    for (unit, limit) in [("input", 5000), ("output", 1000)] {
        let used = answer.success()["usage"][format!("{unit}_tokens")]
            .as_u64()
            .unwrap();
        assert_eq!(
            answer.header(&format!("anthropic-ratelimit-{unit}-tokens-remaining")),
            (limit - used).to_string()
        );
    }
    assert!(
        api.post(&request)
            .await
            .text
            .contains("rate limit of 5,000 input tokens per minute")
    );
}

#[tokio::test]
async fn the_advisors_limit_fails_the_call_and_not_the_request() {
    let api = limited("claude-opus-4-8: {requests: 1}").await;
    for (wait, expected) in [
        (0, "advisor_result"),
        (59, "too_many_requests"),
        (1, "advisor_result"),
    ] {
        api.advance_seconds(wait).await;
        assert_eq!(
            api.outline(&equipped()).await,
            format!("advisor() | {expected} | Done. | end_turn")
        );
    }
    let direct = api
        .post(&greeting_with(json!({ "model": PLAIN_ADVISOR })))
        .await;
    assert_eq!(
        direct.status, 429,
        "direct calls share the advisor's bucket"
    );
}

#[tokio::test]
async fn priority_is_the_executors_and_a_request_can_decline_it() {
    for (model, asked, expected) in [
        (EXECUTOR, "auto", "priority"),
        (EXECUTOR, "standard_only", "standard"),
        (PLAIN_ADVISOR, "auto", "standard"),
    ] {
        let api = Api::playing(&format!("priority: [{model}]\n{CONSULT}")).await;
        let reply = api
            .message(&equipped().with(json!({ "service_tier": asked })))
            .await;
        assert_eq!(reply["usage"]["service_tier"], expected);
    }
}

#[tokio::test]
async fn a_limit_on_a_misspelt_model_gets_a_note() {
    let api = limited("claude-sonet-5: {requests: 1}").await;
    api.message(&greeting()).await;
    assert!(api.notes().contains("Did you mean `claude-sonnet-5`?"));
}
