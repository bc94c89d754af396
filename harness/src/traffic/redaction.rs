//! Tells what a recorder has replaced or shortened, so that no client is blamed for it.

use std::sync::LazyLock;

use mockvisor_server::internal::regex::Regex;
use mockvisor_server::internal::{RuleId, Violation};
use serde_json::Value;

use super::Saved;

/// No rule depends on what these say.
const PROSE_KEYS: [&str; 6] = [
    "text",
    "content",
    "thinking",
    "description",
    "input",
    "system",
];

/// Whether a text is, holds or ends in the mark that a recorder leaves.
pub(crate) fn is_placeholder(text: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let words = "redacted|scrubbed|filtered|truncated|shortened|omitted|elided|removed|masked|placeholder|\
                     sanitized|stripped|censored|snip";
        let marks = [
            words.to_uppercase(),
            format!(r"(?i)[<\[({{*][^<\[({{\n]{{0,40}}\b({words})\b[^\n]{{0,40}}[>\])}}*]"),
            format!(r"(?i)^([a-z]+[_-])?({words})([_-]?\d+)?$"),
            r"^(<[\w -]+>|\{\{[\w .-]+\}\}|\*{3,}|[xX]{4,})$".into(),
            r"^\S*(\.\.\.|…)\S*$".into(),
        ];
        let marks: Vec<String> = marks.iter().map(|mark| format!("(?:{mark})")).collect();
        Regex::new(&marks.join("|")).expect("the pattern is valid")
    });
    MARK.is_match(text)
}

/// Whether a rule is broken only by what the recorder did.
pub(crate) fn explains(violation: &Violation, saved: &Saved) -> bool {
    if saved.response.error_message() == violation.message
        || saved.response.rule() == Some(violation.rule.as_str())
    {
        return false;
    }
    let pointer = format!("/{}", violation.path.replace('.', "/"));
    let is_about_ids = is_about_pairing(violation.rule);
    if saved
        .asked()
        .pointer(&pointer)
        .is_some_and(holds_placeholder)
    {
        return true;
    }
    if is_about_ids
        && (saved.has_note("ids-and-signatures-scrubbed")
            || has_replaced_id(&saved.asked()["messages"]))
    {
        return true;
    }
    // What the API took cannot have lacked a required key, or have had an image that does not decode.
    let is_stripped = violation.rule == RuleId::FieldMissing && !violation.path.contains('.');
    let is_media = violation.path.split('.').any(|key| key == "source");
    saved.response.is_success() && (is_stripped || is_media)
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
            let is_prose = PROSE_KEYS.contains(&key.as_str()) && !value.is_array();
            // Recorders often replace a signature and nothing else, and those are not checked.
            !is_prose && key != "signature" && holds_placeholder(value)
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

/// Whether a recorder has left its mark anywhere in a value.
pub(crate) fn has_touched(value: &Value) -> bool {
    match value {
        Value::String(text) => is_placeholder(text),
        Value::Array(items) => items.iter().any(has_touched),
        Value::Object(entries) => entries.values().any(has_touched),
        _ => false,
    }
}

/// The same for JSON as a finding shows it, which may be only a part.
pub(crate) fn is_shown_with_mark(shown: &str) -> bool {
    // The finding has its own ellipses, where it leaves out the start or the end.
    shown.trim_matches('…').split('"').any(is_placeholder)
}
