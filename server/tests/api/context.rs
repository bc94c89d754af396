//! Context edits and compaction: what the model reads of a long conversation.

use serde_json::{Value, json};

use crate::support::*;

fn editing(edit: Value) -> Value {
    json!({ "context_management": { "edits": [edit] } })
}

/// A conversation with four long tool results.
fn after_four_calls() -> Value {
    let mut request = equipped();
    for (id, name) in [
        ("toolu_a", "look"),
        ("toolu_b", "run"),
        ("toolu_c", "look"),
        ("toolu_d", "look"),
    ] {
        request.add(assistant([
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
        ]));
        request.add(user([result(id).with(json!({ "content": long_text() }))]));
    }
    request
}

#[tokio::test]
async fn old_tool_results_are_cleared_past_the_trigger() {
    let api = Api::playing("otherwise: [say: Hi.]").await;
    let whole = count(&api.message(&after_four_calls()).await["usage"]["input_tokens"]);
    let uses = |value: u64| json!({ "type": "tool_uses", "value": value });
    for (options, cleared) in [
        (json!({ "trigger": uses(4) }), None),
        (json!({}), Some(1)),
        (json!({ "keep": uses(1) }), Some(3)),
        (
            json!({ "keep": uses(1), "exclude_tools": ["run"] }),
            Some(2),
        ),
        (
            json!({ "clear_at_least": { "type": "input_tokens", "value": 9000 } }),
            None,
        ),
    ] {
        let edit = json!({ "type": "clear_tool_uses_20250919", "trigger": uses(3) }).with(options);
        let request = after_four_calls().with(editing(edit));
        let reply = api.message(&request).await;
        let applied = &reply["context_management"]["applied_edits"][0];
        assert_eq!(applied["cleared_tool_uses"].as_u64(), cleared);
        let saved = applied["cleared_input_tokens"].as_u64().unwrap_or(0);
        assert_eq!(saved / 3000, cleared.unwrap_or(0));
        assert_eq!(reply["usage"]["input_tokens"], whole - saved);
        let counted = api.count_tokens(&request).await.success();
        assert_eq!(
            counted,
            json!({ "input_tokens": whole - saved, "context_management": { "original_input_tokens": whole } })
        );
    }
}

#[tokio::test]
async fn clearing_thinking_without_keep_keeps_what_the_model_keeps_by_default() {
    let one_turn = json!({ "keep": { "type": "thinking_turns", "value": 1 } });
    for (model, options, cleared) in [
        ("claude-haiku-4-5", json!({}), Some(2)),
        ("claude-sonnet-4-5", json!({}), Some(2)),
        ("claude-opus-4-5", json!({}), None),
        ("claude-sonnet-4-6", json!({}), None),
        ("claude-sonnet-4-6", one_turn, Some(2)),
    ] {
        let api = Api::playing("otherwise: [think: Hm., say: Hi.]").await;
        let mut request = greeting_with(
            json!({ "model": model, "thinking": { "type": "enabled", "budget_tokens": 1024 } }),
        );
        for _ in 0..3 {
            api.converse(&mut request).await;
            request.add(user("Go on"));
        }
        let edit = json!({ "type": "clear_thinking_20251015" }).with(options);
        let reply = api.message(&request.with(editing(edit))).await;
        assert_eq!(
            reply["context_management"]["applied_edits"][0]["cleared_thinking_turns"].as_u64(),
            cleared,
            "{model}"
        );
    }
}

fn over_the_trigger(options: Value) -> Value {
    let edit = json!({ "type": "compact_20260112", "trigger": { "type": "input_tokens", "value": 50_000 } });
    asking([user(long_text().repeat(16))]).with(editing(edit.with(options)))
}

#[tokio::test]
async fn a_prompt_over_the_trigger_is_summarized_and_the_script_goes_on() {
    let api = Api::playing("turns: [{steps: [say: One.]}, {steps: [say: Two.]}]").await;
    let mut request = over_the_trigger(json!({}));
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "compaction | One. | end_turn");
    assert_eq!(iteration_types(&reply), ["compaction", "message"]);
    assert!(count(&reply["usage"]["iterations"][0]["input_tokens"]) > 50_000);
    request.add(user("Go on"));
    let next = api.message(&request).await;
    assert_eq!(outline(&next), "Two. | end_turn");
    assert!(
        [reply, next]
            .iter()
            .all(|reply| count(&reply["usage"]["input_tokens"]) < 200)
    );
}

#[tokio::test]
async fn a_compaction_can_pause_and_streams_as_one_delta() {
    let api = Api::playing("otherwise: [say: Hi.]").await;
    let mut request = over_the_trigger(json!({ "pause_after_compaction": true }));
    assert_eq!(
        api.stream(&request).await.order(),
        "message_start [compaction ping compaction_delta ] message_delta message_stop"
    );
    let reply = api.converse(&mut request).await;
    assert_eq!(
        (
            outline(&reply).as_str(),
            count(&reply["usage"]["input_tokens"])
        ),
        ("compaction | compaction", 0)
    );
    assert_eq!(api.outline(&request).await, "Hi. | end_turn");
}

#[tokio::test]
async fn a_marked_system_prompt_is_still_read_from_the_cache_after_a_compaction() {
    let api = Api::playing("otherwise: [say: Hi.]").await;
    let mut request = over_the_trigger(json!({}))
        .with(json!({ "system": [text(&long_text()).with(mark("5m"))] }));
    let calls = api.converse(&mut request).await["usage"]["iterations"].take();
    let system = &calls[0]["cache_creation_input_tokens"];
    assert!(count(system) > 3000);
    assert_eq!(&calls[1]["cache_read_input_tokens"], system);
    request.add(user("Go on"));
    assert_eq!(
        &api.message(&request).await["usage"]["cache_read_input_tokens"],
        system
    );
}

#[tokio::test]
async fn a_summary_on_demand_is_signed_and_stands_in_for_the_conversation() {
    let script = "summary: They met.\nturns: [{steps: [say: One.]}, {steps: [say: Two.]}]";
    let (api, mut request) = (
        Api::playing(script).await.with_betas("compact-2026-09-04"),
        greeting(),
    );
    api.converse(&mut request).await;
    let reply = api
        .message(&request.with(json!({ "compaction": { "type": "summarize" } })))
        .await;
    assert_eq!(outline(&reply), "compaction | compaction");
    let summary = reply["content"][0].clone();
    assert_eq!(summary["content"], "They met.");
    let going_on = |summary: Value| asking([assistant([summary]), user("Go on")]);
    assert_eq!(
        api.outline(&going_on(summary.clone())).await,
        "Two. | end_turn"
    );
    let edited = api
        .post(&going_on(
            summary.with(json!({ "content": "They parted." })),
        ))
        .await;
    assert_eq!(
        edited.json()["error"]["details"]["error_code"],
        "compaction_content_mismatch"
    );
}
