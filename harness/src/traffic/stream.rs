//! Reads the events of a saved stream.

use mockvisor_server::internal::traffic::event_data;
use serde_json::Value;

use super::scanner::{has_too_many_values, parse_json, too_many_values};

/// A shorter silence is the network's or the machine's, and is not kept as a wait.
pub(crate) const MIN_WAIT_MS: u64 = 100;

pub(crate) fn is_event_stream(text: &str) -> bool {
    ["event:", "data:", ":"]
        .iter()
        .any(|start| text.trim_start().starts_with(start))
}

/// The data of each event, with its line's number.
fn data_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.lines());
    lines.flat_map(|(number, line)| event_data(line).map(move |data| (number, data)))
}

/// A last line that is cut short is left out.
pub(crate) fn events(text: &str) -> Result<Vec<Value>, String> {
    if has_too_many_values(text.as_bytes()) {
        return Err(format!("the stream {}", too_many_values()));
    }
    let last_line = text.trim_end().lines().count();
    let mut events = Vec::new();
    for (line, data) in data_lines(text) {
        let problem = match parse_json(data.as_bytes()) {
            Ok(event) if event.is_object() => {
                events.push(event);
                continue;
            }
            Ok(_) => "it is no object".into(),
            Err(error) => error.to_string(),
        };
        if line < last_line {
            return Err(format!("line {line} of the stream is not JSON: {problem}"));
        }
    }
    Ok(events)
}

/// For each event but pings, its line and the block that it belongs to.
/// What follows the last block counts as a further one.
pub(super) fn blocks_by_line(text: &str, events: &[Value]) -> Vec<(usize, usize)> {
    let mut finished = 0;
    let mut blocks = Vec::new();
    for ((line, _), event) in data_lines(text).zip(events) {
        if event["type"] != "ping" {
            blocks.push((line, finished));
        }
        finished += usize::from(event["type"] == "content_block_stop");
    }
    blocks
}
