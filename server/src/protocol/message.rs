//! The one message that a request is answered with. Its JSON and its stream are both made from it.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::block::{BlockKind, Family, kind_of};
use super::stop_reason::StopReason;
use super::usage::{Usage, UsagePlace};

#[derive(Debug)]
pub(crate) struct Message {
    pub model: String,
    pub id: String,
    pub blocks: Vec<Block>,
    pub stop_reason: StopReason,
    pub stop_sequence: Option<String>,
    pub usage: Usage,
    /// Further top-level keys, and values for those that are otherwise null.
    pub extra: Map<String, Value>,
    /// Script time that passes after the last block.
    pub final_wait_ms: u64,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub content: Content,
    /// Script time that passes before the block starts.
    pub wait_ms: u64,
    /// The input of a call that `max_tokens` cut off, as far as it got.
    pub partial_input: Option<String>,
    /// On an advisor result: what the advisor said, redacted or not.
    pub advice: Option<Advice>,
}

#[derive(Debug)]
pub(crate) struct Advice {
    pub text: String,
    pub late: bool,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// The commonest block gets a variant of its own, which spares it a map.
    Text(String),
    Other(Value),
}

impl Content {
    pub fn kind(&self) -> BlockKind {
        match self {
            Content::Text(_) => BlockKind::Text,
            Content::Other(block) => kind_of(block),
        }
    }

    /// Null for a key that the block lacks, and for any key of plain text.
    pub fn field(&self, key: &str) -> &Value {
        match self {
            Content::Text(_) => &Value::Null,
            Content::Other(block) => &block[key],
        }
    }

    pub fn is_server_result(&self) -> bool {
        self.kind().family() == Family::ServerResult
    }
}

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Text(text) => serializer.collect_map([("type", "text"), ("text", text)]),
            Content::Other(block) => block.serialize(serializer),
        }
    }
}

impl Message {
    pub fn total_wait_ms(&self) -> u64 {
        self.blocks.iter().map(|block| block.wait_ms).sum::<u64>() + self.final_wait_ms
    }

    /// The message as `message_start` holds it.
    pub fn opening(&self) -> impl Serialize {
        View {
            message: self,
            opening: true,
        }
    }

    pub fn extra(&self, key: &str) -> &Value {
        self.extra.get(key).unwrap_or(&Value::Null)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        View {
            message: self,
            opening: false,
        }
        .serialize(serializer)
    }
}

struct View<'a> {
    message: &'a Message,
    opening: bool,
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const PLACED: [&str; 3] = ["container", "stop_details", "diagnostics"];
        let Self { message, opening } = *self;
        let finished = (!opening).then_some(message);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("model", &message.model)?;
        map.serialize_entry("id", &message.id)?;
        map.serialize_entry("type", "message")?;
        map.serialize_entry("role", "assistant")?;
        map.serialize_entry(
            "content",
            finished.map_or(&[][..], |message| &message.blocks),
        )?;
        map.serialize_entry("container", message.extra("container"))?;
        map.serialize_entry("stop_reason", &finished.map(|message| &message.stop_reason))?;
        map.serialize_entry(
            "stop_sequence",
            &finished.map(|message| &message.stop_sequence),
        )?;
        map.serialize_entry(
            "stop_details",
            &finished.map(|message| message.extra("stop_details")),
        )?;
        map.serialize_entry(
            "usage",
            &message.usage.view(if opening {
                UsagePlace::Start
            } else {
                UsagePlace::Whole
            }),
        )?;
        for (key, value) in message
            .extra
            .iter()
            .filter(|(key, _)| !PLACED.contains(&key.as_str()))
        {
            let comes_last = opening && key == "context_management";
            map.serialize_entry(key, if comes_last { &Value::Null } else { value })?;
        }
        map.serialize_entry("diagnostics", message.extra("diagnostics"))?;
        map.end()
    }
}
