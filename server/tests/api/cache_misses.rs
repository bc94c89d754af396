//! Which changes to a request miss the prompt cache, and what `diagnostics` says of them.

use serde_json::{Value, json};

use crate::support::*;

/// A tool, the system prompt and a conversation, each long enough to be cached and marked.
fn marked() -> Value {
    let call =
        json!({ "type": "tool_use", "id": "toolu_a", "name": "look", "input": { "a": 1, "b": 2 } });
    let messages = [
        user([text(&long_text()).with(mark("5m"))]),
        assistant([call]),
        user([result("toolu_a").with(mark("5m"))]),
    ];
    asking(messages).with(json!({
        "model": "claude-opus-5",
        "tools": [tool("look").with(json!({ "description": long_text() })).with(mark("5m"))],
        "system": [text(&long_text()).with(mark("5m"))],
    }))
}

fn changed(change: impl FnOnce(&mut Value)) -> Value {
    let mut request = marked();
    change(&mut request);
    request
}

fn with_tool(tool: Value) -> Value {
    changed(|request| request["tools"].as_array_mut().unwrap().insert(0, tool))
}

async fn fake() -> Api {
    Api::unscripted().await.with_betas("fast-mode-2026-02-01")
}

#[tokio::test]
async fn each_change_misses_from_its_own_level_on() {
    let document = json!({ "type": "document", "citations": { "enabled": true },
        "source": { "type": "text", "media_type": "text/plain", "data": "Rivers flow." } });
    let format = json!({ "type": "json_schema", "schema": { "type": "string" } });
    let with = |keys: Value| marked().with(keys);
    let after_last_mark = |block: Value| changed(|request| request.add(user([block])));
    let cases = [
        (with_tool(tool("run")), "nothing"),
        (
            changed(|request| request["system"][0]["text"] = (long_text() + "!").into()),
            "tools",
        ),
        (with(json!({ "speed": "fast" })), "tools"),
        (with_tool(web_search()), "tools"),
        (
            with_tool(json!({ "type": "web_fetch_20250910", "name": "web_fetch" })),
            "tools",
        ),
        (after_last_mark(document), "tools"),
        (after_last_mark(picture()), "system"),
        (
            with(json!({ "output_config": { "effort": "low" } })),
            "system",
        ),
        (
            with(json!({ "output_config": { "format": format } })),
            "system",
        ),
        (
            with(json!({ "thinking": { "type": "disabled" } })),
            "system",
        ),
        (with(json!({ "tool_choice": { "type": "none" } })), "system"),
        (
            changed(|request| {
                request["messages"][1]["content"][0]["input"] = json!({ "b": 2, "a": 1 })
            }),
            "first message",
        ),
        (after_last_mark(text("More.")), "all"),
        (with(json!({ "thinking": { "type": "adaptive" } })), "all"),
        (
            with(json!({ "output_config": { "effort": "high" } })),
            "all",
        ),
        (
            with(json!({ "tool_choice": { "type": "auto" }, "speed": "standard" })),
            "all",
        ),
    ];
    for (index, (request, expected)) in cases.into_iter().enumerate() {
        let api = fake().await;
        let all = count(&api.message(&marked()).await["usage"]["cache_creation_input_tokens"]);
        let read = count(&api.message(&request).await["usage"]["cache_read_input_tokens"]);
        // Each of the three long texts is about a third of the prompt.
        let thirds = ["nothing", "tools", "system", "first message"];
        let hit = if read == all {
            "all"
        } else {
            thirds[((3 * read + all / 2) / all) as usize]
        };
        assert_eq!(hit, expected, "case {index}");
    }
}

#[tokio::test]
async fn another_thinking_budget_misses_the_messages() {
    let api = fake().await;
    let mut reads = Vec::new();
    for budget in [1024, 1024, 2048] {
        let thinking = json!({ "type": "enabled", "budget_tokens": budget });
        let request = marked().with(json!({ "model": "claude-sonnet-4-6", "thinking": thinking }));
        reads.push(count(
            &api.message(&request).await["usage"]["cache_read_input_tokens"],
        ));
    }
    assert!(0 < reads[2] && reads[2] < reads[1], "{reads:?}");
}

fn after(request: Value, previous: &Value) -> Value {
    request.with(json!({ "diagnostics": { "previous_message_id": previous } }))
}

#[tokio::test]
async fn diagnostics_name_the_first_difference() {
    let api = fake().await;
    let first = api.message(&after(marked(), &Value::Null)).await;
    assert_eq!(first["diagnostics"], Value::Null);
    let system = json!({ "system": "It is noon." });
    for (request, expected) in [
        (marked(), None),
        (changed(|request| request.add(user("More."))), None),
        (
            marked().with(json!({ "max_tokens": 99, "thinking": { "type": "adaptive" } })),
            None,
        ),
        (
            marked()
                .with(json!({ "model": EXECUTOR }))
                .with(system.clone()),
            Some("model_changed"),
        ),
        (
            changed(|request| request["tools"][0]["description"] = "Looks.".into()),
            Some("tools_changed"),
        ),
        (
            with_tool(tool("run")).with(system.clone()),
            Some("tools_changed"),
        ),
        (marked().with(system), Some("system_changed")),
        (
            changed(|request| request["messages"][0] = user("Other.")),
            Some("messages_changed"),
        ),
        (
            changed(|request| request["messages"].as_array_mut().unwrap().truncate(1)),
            Some("messages_changed"),
        ),
        (
            marked().with(json!({ "tool_choice": { "type": "none" } })),
            Some("unavailable"),
        ),
    ] {
        let reply = api.message(&after(request, &first["id"])).await;
        let reason = &reply["diagnostics"]["cache_miss_reason"];
        assert_eq!(reason["type"].as_str(), expected);
        assert_eq!(reply["diagnostics"].is_null(), expected.is_none());
        let has_count = reason["cache_missed_input_tokens"]
            .as_u64()
            .is_some_and(|tokens| tokens > 0);
        assert_eq!(
            has_count,
            expected.is_some_and(|kind| kind.ends_with("_changed")),
            "{reason}"
        );
    }

    let api = api.without("anthropic-beta");
    let start = api
        .stream(&after(marked(), &first["id"]))
        .await
        .events()
        .remove(0);
    assert_eq!(
        start["message"]["diagnostics"],
        json!({ "cache_miss_reason": { "type": "unavailable" } })
    );
}

#[tokio::test]
async fn only_a_request_that_opted_in_is_found_again() {
    let api = fake().await;
    let first = api.message(&greeting()).await;
    let reply = api.message(&after(greeting(), &first["id"])).await;
    assert_eq!(
        reply["diagnostics"],
        json!({ "cache_miss_reason": { "type": "previous_message_not_found" } })
    );
}
