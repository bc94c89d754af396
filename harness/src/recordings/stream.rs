//! Puts a saved stream back together, and keeps what the message alone would not tell.

use mockvisor_server::internal::step::{Break, Spot};
use serde_json::{Map, Value, json};

use super::saved::{Body, status_of};

/// A response as its message, and how that travelled.
#[derive(Default)]
pub(super) struct Assembled {
    /// Its top-level keys, less `content`.
    pub head: Map<String, Value>,
    pub blocks: Vec<Map<String, Value>>,
    /// `None` if it was not streamed.
    pub pings: Option<Vec<Place>>,
    pub broken: Option<Broken>,
    /// Some hidden thinking came as a signature alone.
    pub bare_signatures: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    /// `None` before the first block.
    pub block: Option<usize>,
    pub spot: Spot,
}

#[derive(Clone)]
pub(super) struct Broken {
    pub how: Break,
    pub place: Place,
    /// The `error` of the event that ended it, or null.
    pub error: Value,
}

impl Broken {
    /// The `status` of its cut. An overload is the default, and so has none.
    pub fn status(&self) -> Option<u16> {
        let kind = &self.error["type"];
        (!self.error.is_null() && kind != "overloaded_error").then(|| status_of(kind))
    }
}

pub(super) fn is_event_stream(text: &str) -> bool {
    ["event:", "data:", ":"]
        .iter()
        .any(|start| text.trim_start().starts_with(start))
}

/// The data of each event. The API puts each on one line, and a last line that is cut short is left out.
pub(super) fn events(text: &str) -> Result<Vec<Value>, String> {
    let lines: Vec<&str> = text
        .trim_end()
        .lines()
        .flat_map(|line| line.split('\r'))
        .collect();
    let mut events = Vec::new();
    for (number, line) in (1..).zip(&lines) {
        match line
            .trim_start()
            .strip_prefix("data:")
            .map(serde_json::from_str::<Value>)
        {
            Some(Ok(event)) => events.push(event),
            Some(Err(error)) if number < lines.len() => {
                return Err(format!("line {number} of the stream is not JSON: {error}"));
            }
            _ => {}
        }
    }
    Ok(events)
}

pub(super) fn assemble(body: &Body) -> Result<Assembled, String> {
    match body {
        Body::Json(message) => Assembled::of(message),
        Body::Events(events) => from_events(events),
        Body::Unreadable(why) => Err(format!("the response's body cannot be read: {why}")),
    }
}

impl Assembled {
    fn of(message: &Value) -> Result<Self, String> {
        let mut head = message.as_object().cloned().unwrap_or_default();
        let Some(Value::Array(content)) = head.shift_remove("content") else {
            return Err("the response is not a message: it has no `content` list".into());
        };
        let blocks = content.iter().map(block).collect::<Result<_, _>>()?;
        Ok(Self {
            head,
            blocks,
            ..Self::default()
        })
    }

    pub fn stop_reason(&self) -> &str {
        self.head
            .get("stop_reason")
            .and_then(Value::as_str)
            .unwrap_or("end_turn")
    }
}

fn block(json: &Value) -> Result<Map<String, Value>, String> {
    let block = json.as_object().filter(|_| json["type"].is_string());
    block
        .cloned()
        .ok_or_else(|| "a content block has no `type`".into())
}

fn from_events(events: &[Value]) -> Result<Assembled, String> {
    let mut message = Assembled::default();
    let mut pings = Vec::new();
    let mut place = Place {
        block: None,
        spot: Spot::FirstEvent,
    };
    let (mut input, mut last_delta) = (String::new(), "");
    let mut broken = Some((Break::Close, Value::Null));
    for (index, event) in events.iter().enumerate() {
        let kind = event["type"].as_str().unwrap_or_default();
        let in_block = matches!(place.spot, Spot::Start | Spot::BeforeStop);
        let names_open_block =
            in_block && event["index"].as_u64() == place.block.map(|block| block as u64);
        match (kind, place.spot) {
            ("ping", Spot::BeforeStop) => {
                let next = events[index..].iter().find(|later| later["type"] != "ping");
                let spot = match next.and_then(|next| next["delta"]["type"].as_str()) {
                    Some(next_delta) if next_delta == last_delta => Spot::Middle,
                    Some(_) => Spot::DeltaChange,
                    None => Spot::BeforeStop,
                };
                pings.push(Place { spot, ..place });
            }
            ("ping", _) => pings.push(place),
            ("error", _) => {
                broken = Some((Break::Error, event["error"].clone()));
                break;
            }
            ("message_start", Spot::FirstEvent) => {
                message = Assembled::of(&event["message"])?;
                place = Place {
                    block: message.blocks.len().checked_sub(1),
                    spot: Spot::End,
                };
            }
            ("content_block_start", Spot::End) => {
                place = Place {
                    block: Some(message.blocks.len()),
                    spot: Spot::Start,
                };
                message.blocks.push(block(&event["content_block"])?);
                (input, last_delta) = (String::new(), "");
            }
            ("content_block_delta", _) if names_open_block => {
                let delta = &event["delta"];
                let delta_kind = delta["type"].as_str().unwrap_or_default();
                message.bare_signatures |= delta_kind == "signature_delta" && last_delta.is_empty();
                input.push_str(delta["partial_json"].as_str().unwrap_or_default());
                message
                    .blocks
                    .last_mut()
                    .into_iter()
                    .for_each(|block| apply(block, delta));
                (place.spot, last_delta) = (Spot::BeforeStop, delta_kind);
            }
            ("content_block_stop", _) if names_open_block => {
                // Input that `max_tokens` cut off is no JSON, and stays empty.
                if let (Some(block), Ok(input)) =
                    (message.blocks.last_mut(), serde_json::from_str(&input))
                {
                    block.insert("input".into(), input);
                }
                place.spot = Spot::End;
            }
            ("message_delta", spot) if spot != Spot::FirstEvent => {
                let changes = [event, &event["delta"]]
                    .into_iter()
                    .filter_map(Value::as_object)
                    .flatten();
                let changes = changes
                    .filter(|(key, value)| *key != "type" && *key != "delta" && !value.is_null());
                message
                    .head
                    .extend(changes.map(|(key, value)| (key.clone(), value.clone())));
                place.spot = Spot::AfterDelta;
            }
            ("message_stop", spot) if spot != Spot::FirstEvent => broken = None,
            _ if kind.starts_with("message_") || kind.starts_with("content_block_") => {
                return Err(format!(
                    "event {}, `{kind}`, is out of order. Save one response in a file, from its `message_start` on",
                    index + 1
                ));
            }
            _ => {}
        }
    }
    if place.spot == Spot::FirstEvent && !matches!(broken, Some((Break::Error, _))) {
        return Err("the stream has no `message_start`, so it is not from the Messages API".into());
    }
    let broken = broken.map(|(how, error)| Broken { how, place, error });
    Ok(Assembled {
        pings: Some(pings),
        broken,
        ..message
    })
}

fn apply(block: &mut Map<String, Value>, delta: &Value) {
    for (key, piece) in delta.as_object().into_iter().flatten() {
        match (key.as_str(), piece) {
            ("type" | "partial_json", _) => {}
            ("citation", _) => match block.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(piece.clone()),
                none => *none = json!([piece]),
            },
            (_, Value::String(more)) => match block.entry(key).or_insert(Value::Null) {
                Value::String(text) => text.push_str(more),
                none => *none = piece.clone(),
            },
            _ => {}
        }
    }
}
