//! One spelling for JSON that means the same to the API, so that a harmless rewrite shows as no change.

use serde_json::{Value, json};

/// The keys whose value is the caller's own data, in which every detail counts.
const OPAQUE: [&str; 4] = ["input", "input_schema", "input_examples", "schema"];

/// A request with its text as blocks, neighbouring messages of one role joined, and no default spelled out.
pub(super) fn request(mut body: Value) -> Value {
    simplify(&mut body);
    if let Some(Value::Array(messages)) = body.get_mut("messages") {
        messages.dedup_by(|later, earlier| {
            let is_same_role = later["role"] == earlier["role"];
            match (earlier.get_mut("content"), later.get_mut("content")) {
                (Some(Value::Array(first)), Some(Value::Array(rest))) if is_same_role => {
                    first.append(rest);
                    true
                }
                _ => false,
            }
        });
    }
    body
}

/// A message or an error with no default spelled out.
pub(super) fn response(mut body: Value) -> Value {
    simplify(&mut body);
    body
}

fn simplify(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                simplify(item);
            }
        }
        Value::Object(entries) => entries.retain(|key, value| {
            if let ("content" | "system", Value::String(text)) = (key.as_str(), &*value) {
                let blocks = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
                *value = Value::Array(Vec::from_iter(blocks));
            }
            if !OPAQUE.contains(&key.as_str()) {
                simplify(value);
            }
            !is_default(key, value)
        }),
        _ => {}
    }
}

fn is_default(key: &str, value: &Value) -> bool {
    match (key, value) {
        (_, Value::Null) => true,
        ("input", _) => false,
        (_, Value::Array(items)) => items.is_empty(),
        ("metadata", Value::Object(entries)) => entries.is_empty(),
        ("stream" | "is_error" | "disable_parallel_tool_use", _) => value == false,
        ("type", _) => value == "custom",
        ("ttl", _) => value == "5m",
        ("caller", _) => *value == json!({ "type": "direct" }),
        ("tool_choice", _) => *value == json!({ "type": "auto" }),
        _ => false,
    }
}
