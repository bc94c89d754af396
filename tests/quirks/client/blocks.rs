//! Reading and editing messages as untyped JSON.

use serde_json::{Value, json};

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn list_mut(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().expect("a list")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn remove(value: &mut Value, key: &str) {
    if let Some(object) = value.as_object_mut() {
        object.shift_remove(key);
    }
}

pub fn rewrite(value: &mut Value, edit: impl Fn(&str) -> String) {
    if let Some(old) = value.as_str() {
        *value = edit(old).into();
    }
}

pub fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn message(role: &str, content: Vec<Value>) -> Value {
    json!({"role": role, "content": content})
}

pub fn content(message: &Value) -> &[Value] {
    list(&message["content"])
}

pub fn blocks(messages: &[Value]) -> impl Iterator<Item = &Value> {
    messages.iter().flat_map(content)
}

pub fn of_type<'a>(messages: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks(messages).filter(move |block| block["type"] == kind)
}

pub fn joined_text(messages: &[Value]) -> String {
    of_type(messages, "text")
        .map(|block| text(&block["text"]))
        .collect()
}

pub fn is_advice(block: &Value) -> bool {
    block["type"] == "advisor_tool_result"
}

pub fn is_failed_advice(block: &Value) -> bool {
    block["content"]["type"] == "advisor_tool_result_error"
}

pub fn is_redacted_advice(block: &Value) -> bool {
    block["content"]["type"] == "advisor_redacted_result"
}

pub fn is_advisor_call(block: &Value) -> bool {
    block["type"] == "server_tool_use" && block["name"] == "advisor"
}

pub fn is_advisor_block(block: &Value) -> bool {
    is_advisor_call(block) || is_advice(block)
}

pub fn starts_turn(message: &Value) -> bool {
    message["role"] == "user"
        && content(message)
            .iter()
            .all(|block| block["type"] != "tool_result")
}

/// The ids of the calls that have no result.
pub fn unanswered(messages: &[Value], kind: &str) -> Vec<Value> {
    let answered = |id: &Value| blocks(messages).any(|block| block["tool_use_id"] == *id);
    of_type(messages, kind)
        .map(|call| call["id"].clone())
        .filter(|id| !answered(id))
        .collect()
}

pub fn pending_calls(messages: &[Value]) -> Vec<Value> {
    unanswered(messages, "server_tool_use")
}

/// Drops the matching blocks, and any message that this leaves empty.
pub fn drop_blocks(messages: &mut Vec<Value>, unwanted: impl Fn(&Value) -> bool) {
    messages.retain_mut(|message| {
        let Some(content) = message["content"]
            .as_array_mut()
            .filter(|content| !content.is_empty())
        else {
            return true;
        };
        content.retain(|block| !unwanted(block));
        !content.is_empty()
    });
}

/// Drops the matching results together with their calls.
pub fn drop_pairs(messages: &mut Vec<Value>, unwanted: impl Fn(&Value) -> bool) {
    let ids: Vec<_> = blocks(messages)
        .filter(|b| unwanted(b))
        .map(|b| b["tool_use_id"].clone())
        .collect();
    drop_blocks(messages, |block| {
        ids.contains(&block["id"]) || ids.contains(&block["tool_use_id"])
    });
}

/// Whether a client written today would have a type for this block.
pub fn is_known(block: &Value) -> bool {
    ["text", "thinking", "tool_use", "tool_result"]
        .iter()
        .any(|known| text(&block["type"]).ends_with(known))
}
