//! Prompt caching, for the executor and for the advisor, on the virtual clock.

use serde_json::{Value, json};

use crate::support::*;

fn marked_system(ttl: &str) -> Value {
    greeting_with(json!({ "system": [text(&long_text()).with(mark(ttl))] }))
}

fn activity(usage: &Value) -> &'static str {
    match (
        usage["cache_read_input_tokens"] != 0,
        usage["cache_creation_input_tokens"] != 0,
    ) {
        (false, false) => "none",
        (false, true) => "write",
        (true, false) => "read",
        (true, true) => "read and write",
    }
}

async fn executor(api: &Api, request: &Value) -> &'static str {
    activity(&api.message(request).await["usage"])
}

/// Plays one more turn, and tells what its advisor call did.
async fn consulting(api: &Api, request: &mut Value) -> &'static str {
    let reply = api.converse(request).await;
    request.add(user("Go on"));
    activity(&reply["usage"]["iterations"][1])
}

fn caching_advisor() -> Value {
    advised(json!({ "caching": { "type": "ephemeral" } }))
}

#[tokio::test]
async fn a_marked_prefix_is_written_then_read_and_the_parts_add_up_to_the_count() {
    let (api, request) = (Api::unscripted().await, marked_system("1h"));
    let first = api.message(&request).await["usage"].take();
    let second = api.message(&request).await["usage"].take();
    assert_eq!([activity(&first), activity(&second)], ["write", "read"]);
    let cached = &first["cache_creation_input_tokens"];
    assert_eq!(
        [
            &first["cache_creation"]["ephemeral_1h_input_tokens"],
            &second["cache_read_input_tokens"]
        ],
        [cached; 2]
    );
    let total = cached.as_u64().unwrap() + first["input_tokens"].as_u64().unwrap();
    assert_eq!(
        api.count_tokens(&request).await.success()["input_tokens"],
        total
    );
}

#[tokio::test]
async fn only_a_change_before_the_mark_misses() {
    let api = Api::unscripted().await;
    api.message(&marked_system("5m")).await;
    for (change, expected) in [
        (json!({ "messages": [user("Something else")] }), "read"),
        (json!({ "tools": [tool("look")] }), "write"),
        (json!({ "model": "claude-opus-5" }), "write"),
        (
            json!({ "system": [text("Be brief.").with(mark("5m"))] }),
            "none",
        ),
        (json!({ "model": "claude-haiku-4-5" }), "none"),
    ] {
        assert_eq!(
            executor(&api, &marked_system("5m").with(change.clone())).await,
            expected,
            "{change}"
        );
    }
}

#[tokio::test]
async fn an_entry_lasts_for_its_ttl_from_its_last_use() {
    for (ttl, seconds) in [("5m", 300), ("1h", 3600)] {
        let api = Api::unscripted().await;
        for (wait, expected) in [
            (0, "write"),
            (seconds - 1, "read"),
            (seconds - 1, "read"),
            (seconds, "write"),
        ] {
            api.advance_seconds(wait).await;
            assert_eq!(executor(&api, &marked_system(ttl)).await, expected, "{ttl}");
        }
    }
}

#[tokio::test]
async fn a_scripted_wait_moves_the_clock() {
    let api = Api::playing("otherwise: [wait: 300000, say: Hi.]").await;
    api.message(&marked_system("5m")).await;
    assert_eq!(executor(&api, &marked_system("5m")).await, "write");
}

#[tokio::test]
async fn the_top_level_mark_follows_the_conversation_within_the_lookback() {
    for (added, expected) in [(18, "read and write"), (19, "write")] {
        let (api, mut request) = (
            Api::unscripted().await,
            asking([user(long_text())]).with(mark("5m")),
        );
        api.converse(&mut request).await;
        request.add(user(vec![text("More."); added]));
        assert_eq!(executor(&api, &request).await, expected);
    }
}

#[tokio::test]
async fn a_failed_request_writes_nothing() {
    let api = Api::playing("otherwise: [fail: {status: 500}, say: Hi.]").await;
    api.post(&marked_system("5m")).await;
    assert_eq!(executor(&api, &marked_system("5m")).await, "write");
}

#[tokio::test]
async fn the_executor_caches_plain_and_redacted_advice_alike() {
    let mut usages = Vec::new();
    for model in [PLAIN_ADVISOR, REDACTING_ADVISOR] {
        let (api, mut request) = (
            Api::playing(CONSULT).await,
            advised(json!({ "model": model })).with(mark("5m")),
        );
        api.converse(&mut request).await;
        request.add(user("Go on"));
        usages.push(api.message(&request).await["usage"]["iterations"][0].take());
    }
    assert_eq!(activity(&usages[0]), "read and write");
    assert_eq!(usages[0], usages[1]);
}

#[tokio::test]
async fn the_advisor_reads_what_its_call_before_wrote_until_that_expires() {
    for model in [PLAIN_ADVISOR, REDACTING_ADVISOR] {
        let (api, mut request) = (Api::playing(CONSULT).await, caching_advisor());
        request["tools"][0]["model"] = model.into();
        for (wait, expected) in [
            (0, "write"),
            (0, "read and write"),
            (299, "read and write"),
            (300, "write"),
        ] {
            api.advance_seconds(wait).await;
            assert_eq!(consulting(&api, &mut request).await, expected, "{model}");
        }
    }
}

#[tokio::test]
async fn the_advisors_second_call_in_one_response_reads_too() {
    let api =
        Api::playing("otherwise: [advisor: {advice: A}, say: Hm., advisor: {advice: B}]").await;
    let usage = api.message(&caching_advisor()).await["usage"].take();
    let (first, second) = (&usage["iterations"][1], &usage["iterations"][3]);
    assert_eq!(
        [activity(first), activity(second), activity(&usage)],
        ["write", "read and write", "none"]
    );
    assert_eq!(
        second["cache_read_input_tokens"],
        first["cache_creation_input_tokens"]
    );
}

#[tokio::test]
async fn toggling_the_advisors_caching_misses() {
    let (api, mut request) = (Api::playing(CONSULT).await, equipped());
    let on = json!({ "type": "ephemeral" });
    for (caching, expected) in [(&on, "write"), (&Value::Null, "none"), (&on, "write")] {
        request["tools"][0]["caching"] = caching.clone();
        assert_eq!(consulting(&api, &mut request).await, expected);
    }
}

#[tokio::test]
async fn clearing_thinking_shifts_the_advisors_transcript() {
    let keeping = |keep: Value| json!({ "context_management": { "edits": [{ "type": "clear_thinking_20251015", "keep": keep }] } });
    let older = json!({ "model": "claude-haiku-4-5", "thinking": { "type": "enabled", "budget_tokens": 1024 } });
    for (keys, expected) in [
        (json!({}), "read and write"),
        (keeping(json!("all")), "read and write"),
        (
            keeping(json!({ "type": "thinking_turns", "value": 1 })),
            "write",
        ),
        (older, "write"),
    ] {
        let api = Api::playing("otherwise: [think: Hm., advisor: {advice: Go.}, say: Done.]").await;
        let mut request = caching_advisor().with(keys.clone());
        consulting(&api, &mut request).await;
        assert_eq!(consulting(&api, &mut request).await, expected, "{keys}");
    }
}

#[tokio::test]
async fn the_server_caches_advice_for_five_minutes_if_the_request_has_any_mark() {
    let api = Api::playing(CONSULT).await;
    let mut request = equipped().with(json!({ "system": [text(&long_text()).with(mark("1h"))] }));
    let calls = api.converse(&mut request).await["usage"]["iterations"].take();
    let (before, after) = (&calls[0], &calls[2]);
    assert_eq!(
        after["cache_read_input_tokens"],
        before["cache_creation_input_tokens"]
    );
    assert_eq!(
        [
            &after["input_tokens"],
            &after["cache_creation"]["ephemeral_1h_input_tokens"]
        ],
        [1, 0]
    );
    let written = count(&after["cache_creation"]["ephemeral_5m_input_tokens"]);
    assert!(written > count(&before["input_tokens"]) + count(&before["output_tokens"]));

    request.add(user([text("Go on").with(mark("5m"))]));
    let next = api.message(&request).await["usage"]["iterations"][0].take();
    assert_eq!(
        next["cache_read_input_tokens"],
        count(&after["cache_read_input_tokens"]) + written
    );

    let unmarked = equipped().with(json!({ "system": long_text() }));
    assert_eq!(executor(&api, &unmarked).await, "none");
}
