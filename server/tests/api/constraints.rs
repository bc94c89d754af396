//! Where request and script disagree, the request wins.

use serde_json::{Value, json};

use crate::support::*;

fn choosing(choice: Value) -> Value {
    equipped().with(json!({ "tool_choice": choice }))
}

#[tokio::test]
async fn a_forced_call_is_added_ahead_of_steps_that_then_still_play() {
    let api = Api::playing("otherwise: [say: Looking., tool: {name: look}]").await;
    let mut request = choosing(json!({ "type": "tool", "name": "run" }));
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "run() | tool_use");
    assert!(api.notes().contains("added a call of `run`"));
    request.add(results(&reply));
    assert_eq!(
        api.outline(&request.with(json!({ "tool_choice": { "type": "auto" } })))
            .await,
        "Looking. | look() | tool_use"
    );
}

#[tokio::test]
async fn a_forced_call_that_is_next_plays_with_its_input_and_no_text_before() {
    let api =
        Api::playing("otherwise: [say: Running., tool: {name: run, input: {fast: true}}]").await;
    for choice in [
        json!({ "type": "any" }),
        json!({ "type": "tool", "name": "run" }),
    ] {
        let reply = api.message(&choosing(choice)).await;
        assert_eq!(outline(&reply), "run() | tool_use");
        assert_eq!(reply["content"][0]["input"], json!({ "fast": true }));
    }
}

#[tokio::test]
async fn a_forced_call_among_parallel_ones_is_not_added_again() {
    let api = Api::playing(
        "otherwise: [together: [tool: {name: look}, tool: {name: run, input: {fast: true}}]]",
    )
    .await;
    let reply = api
        .message(&choosing(json!({ "type": "tool", "name": "run" })))
        .await;
    assert_eq!(outline(&reply), "look() | run() | tool_use");
}

#[tokio::test]
async fn steps_that_the_request_rules_out_are_skipped_with_a_note() {
    let api = Api::playing(
        "otherwise: [think: Hm., advisor: {advice: Go.}, tool: {name: look}, say: Done.]",
    )
    .await;
    let older = json!({ "model": "claude-haiku-4-5" });
    for (request, expected, note) in [
        (
            choosing(json!({ "type": "none" })),
            "thinking | Done. | end_turn",
            "`tool_choice` is `none`",
        ),
        (
            greeting_with(json!({ "tools": [tool("look")] })),
            "thinking | look() | tool_use",
            "does not offer",
        ),
        (
            equipped().with(older),
            "advisor() | advisor_result | look() | tool_use",
            "thinking is off",
        ),
        (
            equipped().with(json!({ "thinking": { "type": "disabled" } })),
            "advisor() | advisor_result | look() | tool_use",
            "thinking is off",
        ),
    ] {
        assert_eq!(api.outline(&request).await, expected);
        assert!(api.notes().contains(note), "{}", api.notes());
    }
}

#[tokio::test]
async fn with_parallel_use_off_the_calls_come_one_by_one() {
    let api =
        Api::playing("otherwise: [together: [tool: {name: look}, tool: {name: run}], say: Done.]")
            .await;
    let mut request = choosing(json!({ "type": "auto", "disable_parallel_tool_use": true }));
    for expected in ["look() | tool_use", "run() | tool_use", "Done. | end_turn"] {
        let reply = api.converse(&mut request).await;
        assert_eq!(outline(&reply), expected);
        request.add(results(&reply));
    }
}

#[tokio::test]
async fn max_tokens_cuts_the_output_and_zero_gives_none() {
    let api = Api::playing("otherwise: [say: ééééééééé, tool: {name: look}]").await;
    for (max_tokens, expected) in [
        (0, "max_tokens"),
        (2, "ééé | max_tokens"),
        (8, "ééééééééé | look() | max_tokens"),
    ] {
        let reply = api
            .message(&equipped().with(json!({ "max_tokens": max_tokens })))
            .await;
        assert_eq!(
            (outline(&reply).as_str(), &reply["usage"]["output_tokens"]),
            (expected, &json!(max_tokens))
        );
    }
}

#[tokio::test]
async fn the_earliest_stop_sequence_cuts_the_text() {
    let api = Api::playing("otherwise: [say: one two three, say: four]").await;
    let reply = api
        .message(&greeting_with(
            json!({ "stop_sequences": ["three", "two"] }),
        ))
        .await;
    assert_eq!(
        (outline(&reply).as_str(), &reply["stop_sequence"]),
        ("one  | stop_sequence", &json!("two"))
    );
    assert_eq!(
        api.outline(&greeting_with(json!({ "stop_sequences": ["one"] })))
            .await,
        "stop_sequence"
    );
}

#[tokio::test]
async fn a_script_that_ends_on_a_call_answers_its_result_with_nothing() {
    let (api, mut request) = (
        Api::playing("otherwise: [tool: {name: look}]").await,
        equipped(),
    );
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    assert_eq!(
        api.stream(&request).await.order(),
        "message_start message_delta message_stop"
    );
    assert_eq!(api.outline(&request).await, "end_turn");
    assert!(api.notes().contains("no steps left"));
}

#[tokio::test]
async fn a_prefill_is_continued_and_not_repeated() {
    let request =
        asking([user("Hello"), assistant("Well,")]).with(json!({ "model": "claude-haiku-4-5" }));
    assert_eq!(
        Api::playing("otherwise: [say: 'Well, hi.']")
            .await
            .outline(&request)
            .await,
        " hi. | end_turn"
    );
}

#[tokio::test]
async fn stock_answers_fit_the_schema_of_a_forced_tool_or_of_the_output() {
    let place = json!({ "type": "object", "additionalProperties": false, "properties": { "zip": { "type": "string", "pattern": "^[0-9]{5}$" } } });
    let schema = json!({
        "type": "object", "additionalProperties": false, "$defs": { "Place": place },
        "properties": {
            "unit": { "enum": ["c", "f"] },
            "days": { "type": "integer", "exclusiveMinimum": 3, "multipleOf": 2 },
            "date": { "anyOf": [{ "type": "null" }, { "type": "string", "format": "date" }] },
            "places": { "type": "array", "minItems": 1, "items": { "$ref": "#/$defs/Place" } },
        },
    });
    let expected =
        json!({ "unit": "c", "days": 4, "date": "2026-12-01", "places": [{ "zip": "11111" }] });
    let api = Api::unscripted().await;
    let forced = json!({ "tools": [{ "name": "forecast", "input_schema": schema }], "tool_choice": { "type": "any" } });
    assert_eq!(
        api.message(&greeting_with(forced)).await["content"][0]["input"],
        expected
    );
    // An output schema cannot bound a number.
    let mut schema = schema;
    schema["properties"]["days"] = json!({ "const": 4 });
    let format = json!({ "type": "json_schema", "schema": schema });
    for keys in [
        json!({ "output_config": { "format": format } }),
        json!({ "output_format": format }),
    ] {
        assert_eq!(
            api.message(&greeting_with(keys)).await["content"][0]["text"],
            expected.to_string()
        );
    }
}
