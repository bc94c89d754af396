//! Edits the text of a stream's blocks, wherever the deltas happen to split it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::traffic::stream::is_event_stream;

/// No real event with a delta comes near this, and parsing one takes many times its size.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct DeltaEvent {
    index: u64,
    delta: Delta,
}

#[derive(Deserialize)]
struct Delta {
    #[serde(alias = "thinking", alias = "partial_json")]
    text: String,
}

/// If `edit` changes a block's text, its first delta gets all of the new text and the others none.
/// Every line keeps its number.
pub(super) fn rewrite(stream: &str, edit: impl Fn(&str) -> String) -> Cow<'_, str> {
    if !is_event_stream(stream) {
        return stream.into();
    }
    let mut blocks: BTreeMap<u64, String> = BTreeMap::new();
    for event in stream.lines().filter_map(delta_event) {
        blocks
            .entry(event.index)
            .or_default()
            .push_str(&event.delta.text);
    }
    blocks.retain(|_, text| {
        let edited = edit(text);
        std::mem::replace(text, edited) != *text
    });
    if blocks.is_empty() {
        return stream.into();
    }
    let mut rewritten = String::new();
    for line in stream.split_inclusive('\n') {
        let text = delta_event(line).and_then(|event| blocks.get_mut(&event.index));
        match text.and_then(|text| with_text(line, std::mem::take(text))) {
            Some(event) => rewritten += &format!("data: {event}\n"),
            None => rewritten += line,
        }
    }
    rewritten.into()
}

fn data(line: &str) -> Option<&str> {
    line.strip_prefix("data:")
        .filter(|data| data.len() <= MAX_LINE_BYTES)
}

fn delta_event(line: &str) -> Option<DeltaEvent> {
    serde_json::from_str(data(line)?).ok()
}

fn with_text(line: &str, text: String) -> Option<Value> {
    let mut event: Value = serde_json::from_str(data(line)?).ok()?;
    let delta = event.get_mut("delta")?;
    let key = ["text", "thinking", "partial_json"]
        .into_iter()
        .find(|key| delta.get(key).is_some())?;
    delta[key] = text.into();
    Some(event)
}
