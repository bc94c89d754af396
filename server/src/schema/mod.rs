//! Whether a value fits a JSON Schema.
//!
//! The schemas come from clients, so nothing here fetches anything, and all work is paid for from a
//! [`budget`]. What cannot be checked within it passes.

pub(crate) mod budget;
pub(crate) mod check;
pub(crate) mod pattern;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The schema that a `$ref` points at, if that is inside `root`.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?)
        .decode_utf8()
        .ok()?;
    root.pointer(&pointer)
}

/// The items of a keyword's list, or none.
pub(crate) fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// The names in `type`, which is one name or a list.
pub(crate) fn types(schema: &Value) -> impl Iterator<Item = &str> + Clone {
    let listed = list(schema, "type").iter().filter_map(Value::as_str);
    schema["type"].as_str().into_iter().chain(listed)
}

/// The value of a keyword such as `minItems`, which some clients write as `2.0`.
pub(crate) fn count(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_f64().map(|number| number as usize)
}

/// Roughly the bytes of a value as JSON.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => 2 + text.len(),
        Value::Array(items) => 2 + items.iter().map(size).sum::<usize>(),
        Value::Object(entries) => {
            2 + entries
                .iter()
                .map(|(key, value)| key.len() + size(value))
                .sum::<usize>()
        }
        _ => 2,
    }
}
