//! An example for each rule that needs an earlier response, each beside a near miss that is served.
//! `tests/sdk` drives these features in depth.

use serde_json::{Value, json};

use crate::support::*;

type Examples = Vec<(&'static str, Answer)>;

pub async fn refusals() -> Examples {
    let mut examples = thinking().await;
    examples.extend(threads().await);
    examples.extend(compaction().await);
    examples.extend(resumption().await);
    examples.extend(fallbacks().await);
    examples.extend(container().await);
    examples
}

/// Sends the near miss, and then the same with these keys.
async fn spoiled(api: &Api, near_miss: &Value, keys: Value) -> Answer {
    let answer = api.post(&near_miss.clone().with(keys)).await;
    api.message(near_miss).await;
    answer
}

async fn thinking() -> Examples {
    let api = Api::playing("otherwise: [think: Hm., say: Yes.]").await;
    let mut request = greeting_with(json!({ "model": "claude-opus-5-6" }));
    let reply = api.converse(&mut request).await;
    request.add(user("Go on"));
    let thought = &reply["content"][0];
    let twice = [
        user("Hello"),
        assistant(json!([thought, thought, text("Yes.")])),
        user("Go on"),
    ];
    vec![
        (
            "thinking-edited",
            spoiled(&api, &request, json!({ "messages": twice })).await,
        ),
        (
            "thinking-prefix",
            spoiled(&api, &request, json!({ "system": "Be brief." })).await,
        ),
    ]
}

async fn threads() -> Examples {
    let api = Api::unscripted()
        .await
        .with_betas("message-threads-2026-08-12,context-management-2025-06-27");
    let create = greeting_with(json!({ "thread": { "type": "create" } }));
    let after = |id: &Value| json!({ "thread": { "type": "continue", "previous_message_id": id } });
    let next = async || greeting_with(after(&api.message(&create).await["id"]));
    let clearing =
        json!({ "context_management": { "edits": [{ "type": "clear_tool_uses_20250919" }] } });
    let used = next().await;
    api.message(&used).await;
    vec![
        (
            "thread-not-found",
            spoiled(&api, &next().await, after(&json!("msg_lost"))).await,
        ),
        ("thread-continued", api.post(&used).await),
        (
            "thread-field-changed",
            spoiled(&api, &next().await, json!({ "model": "claude-opus-5" })).await,
        ),
        (
            "thread-request",
            spoiled(&api, &next().await, json!({ "system": "Be brief." })).await,
        ),
        ("thread-unsupported", spoiled(&api, &create, clearing).await),
    ]
}

async fn compaction() -> Examples {
    let api = Api::unscripted().await.with_betas("compact-2026-09-04");
    let request = greeting_with(json!({ "compaction": { "type": "summarize" } }));
    let summary = api.message(&request).await["content"].take();
    let compacted = asking([assistant(summary.clone()), user("Go on")]);
    let misplaced = [user("Hello"), assistant(summary), user("Go on")];
    vec![
        (
            "compaction-request",
            spoiled(&api, &request, json!({ "stop_sequences": ["END"] })).await,
        ),
        (
            "compaction-block",
            spoiled(&api, &compacted, json!({ "messages": misplaced })).await,
        ),
    ]
}

async fn resumption() -> Examples {
    let api = Api::playing("otherwise: [say: One., stop: pause_turn, say: Two.]")
        .await
        .with_betas("resumption-2026-10-08");
    let first = greeting_with(json!({ "resumption": { "type": "enabled" } }));
    let mut resumed = first.clone();
    let paused = api.converse(&mut resumed).await;
    resumed["resumption"]["token"] = paused["stop_details"]["resumption"]["token"].clone();
    vec![
        (
            "resumption-model",
            spoiled(&api, &first, json!({ "model": "claude-opus-4-7" })).await,
        ),
        (
            "resumption-token",
            spoiled(&api, &resumed, json!({ "system": "Be brief." })).await,
        ),
    ]
}

async fn fallbacks() -> Examples {
    let api = Api::playing("otherwise: [refusal: {}, say: Done.]")
        .await
        .with_betas("server-side-fallback-2026-07-01");
    let request = greeting_with(json!({ "model": "claude-fable-5-2" }));
    let to = |model: &str| json!({ "fallbacks": [{ "model": model }] });
    let token = api.message(&request).await["stop_details"]["fallback_credit_token"].take();
    let retry = greeting_with(json!({ "model": "claude-opus-5", "fallback_credit_token": token }));
    vec![
        (
            "fallbacks",
            spoiled(
                &api,
                &request.with(to("claude-opus-5")),
                to("claude-sonnet-5"),
            )
            .await,
        ),
        (
            "fallback-credit",
            spoiled(&api, &retry, json!({ "system": "Be brief." })).await,
        ),
    ]
}

async fn container() -> Examples {
    const DAY_SECONDS: u64 = 86_400;
    let api =
        Api::playing("otherwise: [server_tool: {name: bash_code_execution, error: unavailable}]")
            .await;
    let mut request = greeting_with(
        json!({ "tools": [{ "type": "code_execution_20250825", "name": "code_execution" }] }),
    );
    request["container"] = api.message(&request).await["container"]["id"].take();
    api.advance_seconds(30 * DAY_SECONDS - 1).await;
    api.message(&request).await;
    api.advance_seconds(1).await;
    vec![("container-expired", api.post(&request).await)]
}

#[tokio::test]
async fn a_signature_from_the_first_release_opens_after_any_prefix() {
    let signature = "EpwBCioIFRgCIiQwMDAwMDAwMC0wMDAwLTQwMDAtODAwMC0wMDAwMDAwMDAwMDASDBklGfi8lVLaS7Pl3BoM2wwP48xBRPEoG1u1IjCmFhVcvR+6FIk2NbCKPQ2B5nY1p8Sdyo9TixmkFWCR7oaXlVYqHMDNFX7ZKZlSdGcqIAJyj6wcrMNgixXCDZ1m0asxPTjs/Y+vaevscFt00+ROGAk=";
    let thought =
        json!({ "type": "thinking", "thinking": "An old thought.", "signature": signature });
    let request = asking([
        user("Other words"),
        assistant([thought, text("Yes.")]),
        user("Go on"),
    ]);
    let api = Api::unscripted().await;
    api.message(&request.with(json!({ "model": "claude-opus-5-6" })))
        .await;
    assert_eq!(api.notes(), "");
}

#[tokio::test]
async fn waits_that_reach_the_servers_timeout_end_the_response() {
    let api = Api::playing("otherwise: [say: One., wait: 900000, say: Two.]")
        .await
        .with_betas("resumption-2026-10-08");
    let hurried = greeting_with(json!({ "server_timeout_minutes": 15 }));
    assert_eq!(api.post(&hurried).await.status, 504);
    assert_eq!(api.outline(&greeting()).await, "One. | Two. | end_turn");

    let mut request = hurried.with(json!({ "resumption": { "type": "enabled" } }));
    let stopped = api.converse(&mut request).await;
    assert_eq!(outline(&stopped), "One. | server_timeout");
    request["resumption"]["token"] = stopped["stop_details"]["resumption"]["token"].clone();
    assert_eq!(api.outline(&request).await, "Two. | end_turn");
}

#[tokio::test]
async fn a_history_may_start_with_the_response_that_compacted_after_a_result() {
    let api = Api::playing(
        "otherwise: [advisor: {advice: Go., pause: true}, compact: {summary: Short.}, say: Done.]",
    )
    .await
    .with_betas("advisor-tool-2026-03-01,compact-2026-01-12");
    let mut request = equipped()
        .with(json!({ "context_management": { "edits": [{ "type": "compact_20260112" }] } }));
    api.converse(&mut request).await;
    let reply = api.message(&request).await;
    assert_eq!(
        outline(&reply),
        "advisor_result | compaction | Done. | end_turn"
    );
    request["messages"] = json!([assistant(reply["content"].clone()), user("Go on")]);
    assert_eq!(api.outline(&request).await, "advisor() | pause_turn");
}
