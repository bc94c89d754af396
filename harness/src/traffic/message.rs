//! Puts a saved response together as its message, and keeps where it was pinged and where it broke off.

use mockvisor_script::step::{Break, Spot};
use mockvisor_server::internal::traffic::{CutAt, error_type};
use serde_json::{Map, Value, json};

use super::Body;

/// A response as its message, and how that travelled.
#[derive(Default)]
pub(crate) struct Assembled {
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
pub(crate) struct Place {
    /// `None` before the first block.
    pub block: Option<usize>,
    pub spot: Spot,
}

#[derive(Clone)]
pub(crate) struct Broken {
    pub how: Break,
    pub place: Place,
    /// The `error` of the event that ended it, or null.
    pub error: Value,
}

impl Broken {
    pub fn cut(&self) -> CutAt {
        CutAt {
            how: self.how,
            at: self.place.spot,
            block: self.place.block,
        }
    }

    /// The `status` of its cut. An overload is the default, and so has none.
    pub fn status(&self) -> Option<u16> {
        let kind = &self.error["type"];
        (!self.error.is_null() && kind != "overloaded_error").then(|| status_of(kind))
    }
}

/// The status that goes with a type of error.
pub(super) fn status_of(kind: &Value) -> u16 {
    let mut statuses = [400, 401, 402, 403, 404, 409, 413, 429, 504, 529].into_iter();
    statuses
        .find(|status| kind == error_type(*status))
        .unwrap_or(500)
}

/// `cut` is how the connection ended, if the recorder saw it break.
pub(super) fn assemble(body: &Body, cut: Option<CutAt>) -> Result<Assembled, String> {
    let assembled = match body {
        Body::Json(message) => Assembled::of(message),
        Body::Events(events) => from_events(events),
        Body::Unreadable(why) => Err(format!("the response's body cannot be read: {why}")),
    };
    let Some(cut) = cut else {
        return assembled;
    };
    // A response that was cut before it made sense is an empty one.
    let mut message = assembled.unwrap_or_default();
    match &mut message.broken {
        Some(broken) if broken.error.is_null() => broken.how = cut.how,
        Some(_) => {}
        // A client may hang up as soon as it has read `message_stop`.
        None if message.pings.is_some() => {}
        None => {
            message.broken = Some(Broken {
                how: cut.how,
                place: Place {
                    block: cut.block,
                    spot: cut.at,
                },
                error: Value::Null,
            });
        }
    }
    Ok(message)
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

    /// A log may lack it, and then it follows from the blocks.
    pub fn stop_reason(&self) -> &str {
        let stated = self.head.get("stop_reason").and_then(Value::as_str);
        stated.unwrap_or_else(|| self.usual_stop_reason())
    }

    pub fn usual_stop_reason(&self) -> &'static str {
        if self.blocks.iter().any(|block| block["type"] == "tool_use") {
            "tool_use"
        } else {
            "end_turn"
        }
    }

    pub fn into_json(mut self) -> Value {
        let content = self.blocks.into_iter().map(Value::Object).collect();
        self.head.insert("content".into(), content);
        Value::Object(self.head)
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
    let mut input = String::new();
    let mut last_delta = "";
    let mut after_pings = 0;
    let mut broken = Some((Break::Close, Value::Null));
    for (index, event) in events.iter().enumerate() {
        let kind = event["type"].as_str().unwrap_or_default();
        let in_block = matches!(place.spot, Spot::Start | Spot::BeforeStop);
        let names_open_block =
            in_block && event["index"].as_u64() == place.block.map(|block| block as u64);
        match (kind, place.spot) {
            ("ping", Spot::BeforeStop) => {
                after_pings = after_pings.max(index);
                while events
                    .get(after_pings)
                    .is_some_and(|later| later["type"] == "ping")
                {
                    after_pings += 1;
                }
                let next = events.get(after_pings);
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
                input.clear();
                last_delta = "";
            }
            ("content_block_delta", _) if names_open_block => {
                let delta = &event["delta"];
                let delta_kind = delta["type"].as_str().unwrap_or_default();
                message.bare_signatures |= delta_kind == "signature_delta" && last_delta.is_empty();
                input.push_str(delta["partial_json"].as_str().unwrap_or_default());
                if let Some(block) = message.blocks.last_mut() {
                    apply(block, delta);
                }
                place.spot = Spot::BeforeStop;
                last_delta = delta_kind;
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
                update(&mut message.head, event);
                update(&mut message.head, &event["delta"]);
                place.spot = Spot::AfterDelta;
            }
            ("message_stop", spot) if spot != Spot::FirstEvent => broken = None,
            _ if kind.starts_with("message_") || kind.starts_with("content_block_") => {
                return Err(format!("event {}, `{kind}`, is out of order", index + 1));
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

/// The last usage of a stream may hold only the counts that changed.
fn update(head: &mut Map<String, Value>, changes: &Value) {
    for (key, value) in changes.as_object().into_iter().flatten() {
        match (key.as_str(), head.get_mut(key)) {
            ("type" | "delta", _) => {}
            _ if value.is_null() => {}
            ("usage", Some(Value::Object(usage))) => update(usage, value),
            _ => _ = head.insert(key.clone(), value.clone()),
        }
    }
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
