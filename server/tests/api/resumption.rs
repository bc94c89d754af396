//! Responses with `resumption` enabled, and the streams that go on from them.

use serde_json::{Value, json};

use crate::support::*;

async fn playing(steps: &str) -> Api {
    Api::playing(&format!("otherwise: {steps}"))
        .await
        .with_betas("resumption-2026-10-08")
}

fn resumable(keys: Value) -> Value {
    greeting_with(json!({ "resumption": { "type": "enabled" }, "tools": [tool("look")] }))
        .with(keys)
}

/// What the deltas hold under this key, of those that are replayed or of the others.
fn shown(stream: &Answer, key: &str, is_replayed: bool) -> String {
    let events = stream.events();
    let chosen = events
        .iter()
        .filter(|event| (event["replayed"] == true) == is_replayed);
    chosen
        .filter_map(|event| event["delta"][key].as_str())
        .collect()
}

fn going_on(stream: &Answer) -> Value {
    let ending = stream
        .events()
        .into_iter()
        .find(|event| event["type"] == "message_delta")
        .unwrap();
    json!({ "type": "enabled", "token": ending["delta"]["stop_details"]["resumption"]["token"] })
}

#[tokio::test]
async fn a_stop_that_needs_no_token_has_only_its_type_as_details() {
    for (steps, reason) in [
        ("[say: Done.]", "end_turn"),
        ("[tool: {name: look}]", "tool_use"),
        ("[say: Done. END More.]", "stop_sequence"),
        (
            "[say: Much., stop: model_context_window_exceeded]",
            "model_context_window_exceeded",
        ),
    ] {
        let api = playing(steps).await;
        let reply = api
            .message(&resumable(json!({ "stop_sequences": ["END"] })))
            .await;
        assert_eq!(reply["stop_details"], json!({ "type": reason }));
        let plain = api.message(&resumable(json!({ "resumption": null }))).await;
        assert_eq!(plain["stop_details"], Value::Null);
    }
}

#[tokio::test]
async fn a_resumed_stream_marks_exactly_what_was_shown_before() {
    let words = "Größer als der Nil ist kein Fluß. ".repeat(8);
    for (steps, key, whole) in [
        (format!("[say: '{words}']"), "text", words.clone()),
        (format!("[think: '{words}']"), "thinking", words.clone()),
        (
            format!("[tool: {{name: look, input: {{q: '{words}'}}}}]"),
            "partial_json",
            format!("{{\"q\": \"{words}\"}}"),
        ),
    ] {
        let api = playing(&steps).await;
        let request =
            resumable(json!({ "thinking": { "type": "adaptive", "display": "summarized" } }));
        let cut = api
            .stream(&request.clone().with(json!({ "max_tokens": 31 })))
            .await;
        let before = shown(&cut, key, false);
        assert!(
            !before.is_empty() && !cut.text.contains("replayed"),
            "{}",
            cut.text
        );

        let resumed = api
            .stream(&request.with(json!({ "resumption": going_on(&cut) })))
            .await;
        assert_eq!(shown(&resumed, key, true), before);
        assert_eq!(before + &shown(&resumed, key, false), whole);
    }
}

#[tokio::test]
async fn text_that_is_cut_again_and_again_is_new_only_once() {
    let words = "One more word. ".repeat(20);
    let api = playing(&format!("[say: '{words}', say: Done.]")).await;
    let (mut resumption, mut seen) = (json!({ "type": "enabled" }), String::new());
    for max_tokens in [20, 10, 40, 4096] {
        let stream = api
            .stream(&resumable(
                json!({ "max_tokens": max_tokens, "resumption": resumption }),
            ))
            .await;
        seen += &shown(&stream, "text", false);
        resumption = going_on(&stream);
    }
    assert_eq!(seen, words + "Done.");
}
