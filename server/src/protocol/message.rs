//! The one message that a request is answered with. Its JSON and its stream are both made from it.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::block::{BlockKind, Family};
use super::fields::Fields;
use super::json::{ObjectWriter, WriteJson};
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
    /// The container that its code ran in. A `container` among the extra keys wins.
    pub container: Value,
    /// Set when resumption is enabled.
    pub last_block: Option<Completeness>,
    /// Set when a fallback model took over from one that had begun to stream.
    pub first_attempt: Option<FirstAttempt>,
    /// Whether each `thinking_delta` has `estimated_tokens`.
    pub estimates_thinking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Completeness {
    Whole,
    /// It is streamed, but goes in `incomplete_content` and not in `content`.
    Cut,
}

/// What `message_start` says, where that differs from the finished message.
#[derive(Debug)]
pub(crate) struct FirstAttempt {
    pub model: String,
    pub input_transformations: Value,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub content: Content,
    /// Script time that passes before the block starts.
    pub wait_ms: u64,
    /// As much of its text or input as is streamed, if it is cut off.
    pub partial: Option<String>,
    /// On an advisor result: what the advisor said, redacted or not.
    pub advice: Option<Advice>,
    /// How much of its start was already shown by the response that this one resumes.
    pub replayed_bytes: usize,
    /// The size of a thought whose text is left out.
    pub hidden_tokens: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct Advice {
    pub text: String,
    pub late: bool,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// The commonest block gets a variant of its own, which spares it a list of keys.
    Text(String),
    Other(Fields),
}

impl Content {
    pub fn kind(&self) -> BlockKind {
        match self {
            Content::Text(_) => BlockKind::Text,
            Content::Other(block) => block.kind(),
        }
    }

    /// Null for a key that the block lacks, and for any key of plain text.
    pub fn field(&self, key: &str) -> &Value {
        match self {
            Content::Text(_) => &Value::Null,
            Content::Other(block) => &block[key],
        }
    }

    /// Text that a client must leave out of its history, since the API refuses it there.
    pub fn is_blank_text(&self) -> bool {
        matches!(self, Content::Text(text) if text.trim().is_empty())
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

impl WriteJson for Block {
    fn write_json(&self, out: &mut Vec<u8>) {
        match &self.content {
            Content::Text(text) => {
                let mut object = ObjectWriter::open(out);
                object.field("type", "text");
                object.field("text", text);
                object.close();
            }
            Content::Other(block) => block.write_json(out),
        }
    }
}

impl Block {
    pub fn new(content: Content, wait_ms: u64) -> Self {
        Self {
            content,
            wait_ms,
            partial: None,
            advice: None,
            replayed_bytes: 0,
            hidden_tokens: None,
        }
    }

    /// How much a stream shows of a block that `max_tokens` has cut.
    pub fn shown_bytes(&self) -> usize {
        let shown = match &self.content {
            Content::Text(text) => Some(text.as_str()),
            Content::Other(block) => self.partial.as_deref().or(block["thinking"].as_str()),
        };
        shown.map_or(0, str::len)
    }

    /// As `incomplete_content` lists it.
    fn as_incomplete(&self) -> Value {
        let block = json!(self);
        let kind = format!("incomplete_{}", block["type"].as_str().unwrap_or_default());
        match self.content.kind().family() {
            Family::Text => {
                json!({ "type": kind, "text": block["text"], "citations": block["citations"] })
            }
            Family::Thinking => json!({ "type": kind, "thinking": block["thinking"] }),
            _ => {
                let partial_json = self.partial.as_deref().unwrap_or_default();
                let mut call = json!({ "type": kind, "tool_use_id": block["id"], "name": block["name"], "partial_json": partial_json });
                for key in ["caller", "server_name", "toolset_name"] {
                    if let Some(value) = block.get(key) {
                        call[key] = value.clone();
                    }
                }
                call
            }
        }
    }
}

impl Message {
    /// Its `content`.
    pub fn whole_blocks(&self) -> &[Block] {
        let is_cut = self.last_block == Some(Completeness::Cut);
        &self.blocks[..self.blocks.len() - usize::from(is_cut)]
    }

    /// What the `content_block_stop` of this block says as `incomplete`.
    pub fn is_incomplete(&self, index: usize) -> Option<bool> {
        self.last_block.map(|_| index >= self.whole_blocks().len())
    }

    pub fn final_container(&self) -> &Value {
        self.extra.get("container").unwrap_or(&self.container)
    }

    pub fn total_wait_ms(&self) -> u64 {
        self.blocks.iter().map(|block| block.wait_ms).sum::<u64>() + self.final_wait_ms
    }

    /// The message as `message_start` holds it.
    pub fn opening(&self) -> impl WriteJson {
        View {
            message: self,
            opening: true,
        }
    }

    pub fn extra(&self, key: &str) -> &Value {
        self.extra.get(key).unwrap_or(&Value::Null)
    }
}

impl WriteJson for Message {
    fn write_json(&self, out: &mut Vec<u8>) {
        View {
            message: self,
            opening: false,
        }
        .write_json(out)
    }
}

struct View<'a> {
    message: &'a Message,
    opening: bool,
}

impl WriteJson for View<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        const PLACED: [&str; 4] = [
            "container",
            "stop_details",
            "diagnostics",
            "context_management",
        ];
        let Self { message, opening } = *self;
        let finished = (!opening).then_some(message);
        let mut object = ObjectWriter::open(out);
        let first_attempt = message.first_attempt.as_ref().filter(|_| opening);
        object.field(
            "model",
            first_attempt.map_or(&message.model, |attempt| &attempt.model),
        );
        object.field("id", &message.id);
        object.field("type", "message");
        object.field("role", "assistant");
        object.field("content", finished.map_or(&[][..], Message::whole_blocks));
        object.field(
            "container",
            finished.map_or(message.extra("container"), Message::final_container),
        );
        object.field(
            "stop_reason",
            &finished.map(|message| message.stop_reason.as_str()),
        );
        object.field(
            "stop_sequence",
            &finished.map(|message| &message.stop_sequence),
        );
        object.field(
            "stop_details",
            &finished.map(|message| message.extra("stop_details")),
        );
        object.field(
            "usage",
            &message.usage.view(if opening {
                UsagePlace::Start
            } else {
                UsagePlace::Whole
            }),
        );
        for (key, value) in message
            .extra
            .iter()
            .filter(|(key, _)| !PLACED.contains(&key.as_str()))
        {
            match first_attempt.filter(|_| key == "input_transformations") {
                Some(attempt) => object.entry(key, &attempt.input_transformations),
                None => object.entry(key, value),
            }
        }
        if message.last_block.is_some() {
            let cut = finished.map_or(&[][..], |message| {
                &message.blocks[message.whole_blocks().len()..]
            });
            object.field(
                "incomplete_content",
                &Vec::from_iter(cut.iter().map(Block::as_incomplete)),
            );
        }
        object.field("diagnostics", message.extra("diagnostics"));
        if let Some(edits) = message.extra.get("context_management") {
            object.field("context_management", &finished.map(|_| edits));
        }
        object.close();
    }
}
