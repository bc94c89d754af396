//! Saved traffic: checking, importing and recording it.

mod check;
mod formats;
mod import;
#[cfg(target_os = "linux")]
mod limits;
mod record;

use serde_json::{Value, json};

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn message(content: Value, stop_reason: &str) -> Value {
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5", "content": content,
        "stop_reason": stop_reason, "usage": { "input_tokens": 321, "output_tokens": 45 },
    })
}

fn saying(said: &str) -> Value {
    message(json!([text(said)]), "end_turn")
}

/// As vcrpy keeps it when it is told to drop the request's headers.
fn interaction(request: &Value, status: u16, response: &Value) -> Value {
    json!({
        "request": { "method": "POST", "uri": "https://api.example.com/v1/messages", "body": request.to_string() },
        "response": { "status": { "code": status }, "body": { "string": response.to_string() } },
    })
}

/// As YAML.
fn cassette(interactions: &[Value]) -> String {
    let items: String = interactions
        .iter()
        .map(|item| format!("- {item}\n"))
        .collect();
    format!("interactions:\n{items}version: 1\n")
}
