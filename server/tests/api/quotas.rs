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
async fn the_token_gauges_fall_by_what_was_used_to_the_nearest_thousand() {
    let api = limited("claude-sonnet-5: {input_tokens: 5000, output_tokens: 1000}").await;
    let request = asking([user(long_text())]);
    let answer = api.post(&request).await;
    assert!((2501..3500).contains(&count(&answer.success()["usage"]["input_tokens"])));
    let remaining = ["input-tokens", "output-tokens", "tokens"]
        .map(|unit| answer.header(&format!("anthropic-ratelimit-{unit}-remaining")));
    assert_eq!(remaining, ["2000", "1000", "3000"]);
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

/// How many of the six headers of a tier it has.
fn tier_headers(answer: &Answer, tier: &str) -> usize {
    let names = ["input", "output"].into_iter().flat_map(|unit| {
        ["limit", "remaining", "reset"].map(|part| format!("anthropic-{tier}-{unit}-tokens-{part}"))
    });
    names
        .filter(|name| answer.headers.contains_key(name))
        .count()
}

#[tokio::test]
async fn priority_is_the_executors_if_it_has_that_tier_and_the_request_does_not_decline_it() {
    for (committed, model, asked, expected) in [
        ("claude-sonnet-4-6", "claude-sonnet-4-6", "auto", "priority"),
        (
            "claude-sonnet-4-6",
            "claude-sonnet-4-6",
            "standard_only",
            "standard",
        ),
        (PLAIN_ADVISOR, "claude-sonnet-4-6", "auto", "standard"),
        (EXECUTOR, EXECUTOR, "auto", "standard"),
    ] {
        let api = Api::playing(&format!("priority: [{committed}]\n{CONSULT}")).await;
        let answer = api
            .post(&equipped().with(json!({ "model": model, "service_tier": asked })))
            .await;
        assert_eq!(answer.success()["usage"]["service_tier"], expected);
        assert_eq!(
            tier_headers(&answer, "priority"),
            if expected == "priority" { 6 } else { 0 }
        );
        assert_eq!(
            api.notes().contains("has no Priority Tier"),
            model == EXECUTOR
        );
    }
}

#[tokio::test]
async fn fast_mode_is_served_ignored_or_refused_by_the_model() {
    let api = Api::unscripted().await.with_betas("fast-mode-2026-02-01");
    let fast = |model: &str| greeting_with(json!({ "model": model, "speed": "fast" }));
    for (model, speed, headers) in [
        ("claude-opus-4-6", "standard", 0),
        ("claude-opus-4-8", "fast", 6),
        ("claude-opus-5-5", "fast", 6),
    ] {
        let answer = api.post(&fast(model)).await;
        assert_eq!(answer.success()["usage"]["speed"], speed);
        assert_eq!(tier_headers(&answer, "fast"), headers);
    }
    for model in ["claude-opus-4-7", "claude-sonnet-5", "claude-fable-5"] {
        let message = format!("'{model}' does not support the `speed` parameter.");
        assert!(
            api.post(&fast(model)).await.text.contains(&message),
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_limit_on_a_misspelt_model_gets_a_note() {
    let api = limited("claude-sonet-5: {requests: 1}").await;
    api.message(&greeting()).await;
    assert!(api.notes().contains("Did you mean `claude-sonnet-5`?"));
}
