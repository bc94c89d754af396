//! A response as it unfolds. Every framing, the plain JSON body included, is an encoder of these.

use std::borrow::Cow;

use serde_json::Value;

use super::cut::Cut;
use super::fields::Fields;
use super::json::WriteJson;
use super::message::Message;
use super::usage::UsagePlace;

/// The API sends a ping after each such stretch of silence.
pub(crate) const PING_INTERVAL_MS: u64 = 30_000;

/// How many pings fall in a wait: one at each multiple of the interval before its end.
pub(crate) fn pings_during(wait_ms: u64) -> u64 {
    wait_ms.saturating_sub(1) / PING_INTERVAL_MS
}

pub(crate) enum Event<'m> {
    /// Something for the client.
    Data(Data<'m>),
    /// Script time in which the model writes what comes next.
    Writing { ms: u64 },
    /// Script time in which nothing is produced, so that a stream has only pings.
    Silence { ms: u64 },
    /// The response breaks off. No event follows.
    Cut(Cut),
}

impl Event<'_> {
    /// In script time.
    pub fn duration_ms(&self) -> u64 {
        match self {
            Self::Writing { ms } | Self::Silence { ms } => *ms,
            Self::Data(_) | Self::Cut(_) => 0,
        }
    }
}

/// One event of the streaming protocol.
pub(crate) enum Data<'m> {
    MessageStart(&'m Message),
    /// `opening` is the block without what its deltas add, or `None` for plain text.
    BlockStart {
        index: usize,
        opening: Option<Cow<'m, Fields>>,
    },
    BlockDelta {
        index: usize,
        delta: Delta<'m>,
    },
    /// `incomplete` is sent only when resumption is enabled.
    BlockStop {
        index: usize,
        incomplete: Option<bool>,
    },
    MessageDelta(&'m Message),
    MessageStop,
    Ping,
    Error {
        status: u16,
    },
    /// Of a type that no client knows, to show that it is ignored.
    Unknown,
}

/// The `delta` of a `content_block_delta`: its type, its one other key, and that key's value.
pub(crate) struct Delta<'m> {
    pub kind: &'static str,
    pub key: &'static str,
    pub piece: Piece<'m>,
    /// The response that this one resumes has already shown it.
    pub is_replayed: bool,
}

pub(crate) enum Piece<'m> {
    Text(Cow<'m, str>),
    /// Thinking, for a request that asks for `estimated_tokens`.
    Estimated {
        text: Cow<'m, str>,
        tokens: Option<u64>,
    },
    Json(&'m Value),
    /// A summary comes whole, and its `encrypted_content` with it.
    Summary(&'m Fields),
}

impl Data<'_> {
    /// Its `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::MessageStart(_) => "message_start",
            Self::BlockStart { .. } => "content_block_start",
            Self::BlockDelta { .. } => "content_block_delta",
            Self::BlockStop { .. } => "content_block_stop",
            Self::MessageDelta(_) => "message_delta",
            Self::MessageStop => "message_stop",
            Self::Ping => "ping",
            Self::Error { .. } => "error",
            Self::Unknown => "future_event",
        }
    }

    /// Appends its JSON, spaced as the API spaces it: compact but for pings and errors.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let is_spaced = matches!(self, Self::Ping | Self::Error { .. });
        let opening = if is_spaced {
            r#"{"type": ""#
        } else {
            r#"{"type":""#
        };
        for part in [opening, self.name(), "\""] {
            out.extend(part.as_bytes());
        }
        match self {
            Self::MessageStart(message) => field(out, "message", &message.opening()),
            Self::BlockStart { index, opening } => {
                field(out, "index", &(*index as u64));
                match opening {
                    Some(opening) => field(out, "content_block", &**opening),
                    None => out.extend(br#","content_block":{"type":"text","text":""}"#),
                }
            }
            Self::BlockDelta { index, delta } => {
                field(out, "index", &(*index as u64));
                for part in [r#","delta":{"type":""#, delta.kind, "\""] {
                    out.extend(part.as_bytes());
                }
                match &delta.piece {
                    Piece::Text(text) => field(out, delta.key, &text.as_ref()),
                    Piece::Estimated { text, tokens } => {
                        field(out, delta.key, &text.as_ref());
                        field(out, "estimated_tokens", tokens);
                    }
                    Piece::Json(value) => field(out, delta.key, value),
                    Piece::Summary(block) => {
                        field(out, delta.key, &block[delta.key]);
                        if let Some(blob) = block.get("encrypted_content") {
                            field(out, "encrypted_content", blob);
                        }
                    }
                }
                out.push(b'}');
                if delta.is_replayed {
                    out.extend(br#","replayed":true"#);
                }
            }
            Self::BlockStop { index, incomplete } => {
                field(out, "index", &(*index as u64));
                if let Some(incomplete) = incomplete {
                    field(out, "incomplete", &Value::Bool(*incomplete));
                }
            }
            Self::MessageDelta(message) => write_ending(out, message),
            Self::MessageStop | Self::Ping => {}
            Self::Error { status } => {
                let (kind, message) = super::error::usual(*status);
                out.extend(
                    format!(r#", "error": {{"type": "{kind}", "message": "{message}"}}"#)
                        .as_bytes(),
                );
            }
            Self::Unknown => out.extend(br#","detail":{"text":"Ignore this."}"#),
        }
        out.push(b'}');
    }
}

fn write_ending(out: &mut Vec<u8>, message: &Message) {
    out.extend(br#","delta":{"stop_reason":"#);
    message.stop_reason.as_str().write_json(out);
    field(out, "stop_sequence", &message.stop_sequence);
    field(out, "stop_details", message.extra("stop_details"));
    field(out, "container", message.final_container());
    out.push(b'}');
    field(out, "usage", &message.usage.view(UsagePlace::Delta));
    if let Some(edits) = message.extra.get("context_management") {
        field(out, "context_management", edits);
    }
    if let Some(transformations) = message.extra.get("input_transformations")
        && message.first_attempt.is_some()
    {
        field(out, "input_transformations", transformations);
    }
}

#[inline]
fn field(out: &mut Vec<u8>, key: &str, value: &impl WriteJson) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
    value.write_json(out);
}
