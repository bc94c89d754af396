//! Small exchanges written for these tests, in the shapes that the API and recorders give them.

use serde_json::{Value, json};

pub(crate) fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub(crate) fn call(id: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "look", "input": { "at": id } })
}

pub(crate) fn message(content: &[Value], stop_reason: &str) -> Value {
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5", "content": content,
        "stop_reason": stop_reason, "stop_sequence": null, "usage": { "input_tokens": 8, "output_tokens": 5 },
    })
}

pub(crate) fn user(content: impl Into<Value>) -> Value {
    json!({ "role": "user", "content": content.into() })
}

pub(crate) fn asking(messages: &[Value]) -> Value {
    json!({ "model": "claude-sonnet-5", "max_tokens": 1024, "messages": messages })
}

pub(crate) fn error(kind: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": kind, "message": message } })
}

pub(crate) fn recording(request: Value, status: u16, body: Value) -> Value {
    let key = if body.is_string() { "sse" } else { "body" };
    json!({
        "notes": ["request-headers-stripped"],
        "request": { "method": "POST", "path": "/v1/messages?beta=true", "headers": {}, "body": request },
        "response": { "status": status, "headers": {}, key: body },
    })
}

/// A stream from a shorthand: `[` starts a text block and `]` ends it, `ping`, `error` and `end` are
/// those events, and any other word is a delta.
pub(crate) fn stream(shorthand: &str) -> String {
    let mut events = vec![json!({ "type": "message_start", "message": message(&[], "") })];
    events[0]["message"]["stop_reason"] = Value::Null;
    let mut index = 0;
    for word in shorthand.split_whitespace() {
        events.push(match word {
            "[" => json!({ "type": "content_block_start", "index": index, "content_block": text("") }),
            "]" => json!({ "type": "content_block_stop", "index": index }),
            "ping" => json!({ "type": "ping" }),
            "error" => error("overloaded_error", "Overloaded"),
            "end" => json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
            _ => json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": word } }),
        });
        index += usize::from(word == "]");
        events.extend((word == "end").then(|| json!({ "type": "message_stop" })));
    }
    events
        .iter()
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
        })
        .collect()
}
