//! Tells what a recorder has replaced or shortened, so that no client is blamed for it.

use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::internal::review::Violation;
use serde_json::Value;

use super::Saved;
use crate::judge::marks::is_placeholder;

/// A mask under one of these keys explains no broken rule. They hold prose, signatures or the client's own data, which
/// recorders leave alone or no rule reads.
const UNMASKED_KEYS: [&str; 9] = [
    "text",
    "content",
    "thinking",
    "description",
    "input",
    "system",
    "signature",
    "input_schema",
    "schema",
];

/// Whether a rule is broken only by what the recorder did.
pub(crate) fn explains(violation: &Violation, saved: &Saved) -> bool {
    if !saved.provenance().is_recorded
        || saved.error_message() == violation.message
        || saved.rule() == Some(violation.rule.as_str())
    {
        return false;
    }
    let pointer = format!("/{}", violation.path.replace('.', "/"));
    let is_about_ids = is_about_pairing(violation.rule);
    let is_in_schema = violation.path.split('.').any(|key| key.ends_with("schema"));
    if !is_in_schema
        && saved
            .asked()
            .pointer(&pointer)
            .is_some_and(holds_placeholder)
    {
        return true;
    }
    if is_about_ids
        && (saved.provenance().has_scrubbed_ids || has_replaced_id(&saved.asked()["messages"]))
    {
        return true;
    }
    // What the API took cannot have lacked a required key, or have had an image that does not decode.
    let is_stripped = violation.rule == RuleId::FieldMissing && !violation.path.contains('.');
    let is_media = violation.path.split('.').any(|key| key == "source");
    saved.is_success() && (is_stripped || is_media)
}

/// Whether a rule is about how calls and their results pair.
pub(crate) fn is_about_pairing(rule: RuleId) -> bool {
    let families = ["tool-result-", "tool-id-", "server-result-", "server-id-"];
    families
        .iter()
        .any(|family| rule.as_str().starts_with(family))
}

fn holds_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => is_placeholder(text),
        Value::Array(items) => items.iter().any(holds_placeholder),
        Value::Object(entries) => entries.iter().any(|(key, value)| {
            (value.is_array() || !UNMASKED_KEYS.contains(&key.as_str())) && holds_placeholder(value)
        }),
        _ => false,
    }
}

fn has_replaced_id(messages: &Value) -> bool {
    let messages = messages.as_array().into_iter().flatten();
    let mut blocks = messages
        .filter_map(|message| message["content"].as_array())
        .flatten();
    blocks.any(|block| {
        ["id", "tool_use_id"]
            .iter()
            .filter_map(|key| block[key].as_str())
            .any(is_placeholder)
    })
}
