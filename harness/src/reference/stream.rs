//! Adds a stream's events up to its message.

use serde_json::{Map, Value, json};

use super::failure::Failure;

type Object = Map<String, Value>;

pub(crate) fn message(stream: &str) -> Result<Value, Failure> {
    let mut message = Object::new();
    // Each block, with the JSON text of its input so far.
    let mut blocks: Vec<(Object, String)> = Vec::new();
    for data in events(stream) {
        let event: Value = serde_json::from_str(&data).map_err(Failure::plain)?;
        let index = event["index"]
            .as_u64()
            .and_then(|index| usize::try_from(index).ok());
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => message = object(&event["message"]),
            "content_block_start" => blocks.push((object(&event["content_block"]), String::new())),
            "content_block_delta" => {
                let open = index.and_then(|index| blocks.get_mut(index));
                let (block, input) =
                    open.ok_or_else(|| Failure::plain("a delta came for no block"))?;
                apply(&event["delta"], block, input);
            }
            "message_delta" => {
                message.extend(object(&event["delta"]));
                let mut usage = message.get("usage").map(object).unwrap_or_default();
                usage.extend(
                    object(&event["usage"])
                        .into_iter()
                        .filter(|(_, figure)| !figure.is_null()),
                );
                message.insert("usage".into(), usage.into());
            }
            "message_stop" => {
                let is_cut_short = matches!(
                    message.get("stop_reason").and_then(Value::as_str),
                    Some("max_tokens" | "model_context_window_exceeded" | "refusal")
                );
                let content = blocks
                    .into_iter()
                    .map(|(block, input)| finish(block, &input, is_cut_short));
                message.insert("content".into(), content.collect::<Result<Value, _>>()?);
                return Ok(message.into());
            }
            "error" => return Err(Failure::from_envelope(&event)),
            _ => {}
        }
    }
    Err(Failure::plain("the stream ended before `message_stop`"))
}

/// The data of each event that a blank line has ended.
fn events(stream: &str) -> impl Iterator<Item = String> {
    let mut data: Vec<&str> = Vec::new();
    stream.lines().filter_map(move |line| {
        data.extend(line.strip_prefix("data:"));
        (line.is_empty() && !data.is_empty()).then(|| std::mem::take(&mut data).join("\n"))
    })
}

fn apply(delta: &Value, block: &mut Object, input: &mut String) {
    let mut append = |key: &str| match (block.entry(key).or_insert(Value::Null), &delta[key]) {
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (empty, first) => *empty = first.clone(),
    };
    match delta["type"].as_str().unwrap_or_default() {
        "text_delta" => append("text"),
        "thinking_delta" => append("thinking"),
        "signature_delta" => append("signature"),
        "compaction_delta" => {
            block.extend(object(delta).into_iter().filter(|(key, _)| key != "type"))
        }
        "input_json_delta" => input.push_str(delta["partial_json"].as_str().unwrap_or_default()),
        "citations_delta" => match block.entry("citations").or_insert(Value::Null) {
            Value::Array(citations) => citations.push(delta["citation"].clone()),
            none => *none = json!([delta["citation"]]),
        },
        _ => {}
    }
}

fn finish(mut block: Object, input: &str, is_cut_short: bool) -> Result<Value, Failure> {
    match serde_json::from_str(input) {
        Ok(input) => _ = block.insert("input".into(), input),
        Err(_) if input.is_empty() || is_cut_short => {}
        Err(error) => return Err(Failure::plain(error)),
    }
    Ok(block.into())
}

fn object(value: &Value) -> Object {
    value.as_object().cloned().unwrap_or_default()
}
