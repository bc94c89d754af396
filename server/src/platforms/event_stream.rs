//! AWS's binary event stream, in which Bedrock streams a message.
//!
//! A frame is its length, the length of its headers, a checksum of those two, the headers, the
//! payload, and a checksum of all that. The payload holds the event's JSON in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::bedrock;
use crate::framing::head::Media;
use crate::framing::stream::{Encoder, Framing};
use crate::protocol::error::usual;
use crate::protocol::event::Data;
use crate::protocol::json;
use crate::protocol::message::Message;

pub(super) const EVENT_STREAM: Framing = Framing {
    media: Media::AwsEventStream,
    encoder: |_, _| Box::new(EventStream::default()),
};

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;
/// The type of a header whose value is a string.
const STRING: u8 = 7;

#[derive(Default)]
struct EventStream {
    /// What Bedrock adds to `message_stop`.
    metrics: Value,
}

impl Encoder for EventStream {
    fn encode(&mut self, data: &Data, out: &mut Vec<u8>) -> usize {
        let mut event = Vec::new();
        data.write_json(&mut event);
        match *data {
            Data::Error { status } => {
                // In a stream the name starts in lower case.
                let (initial, rest) = bedrock::exception(status).0.split_at(1);
                let name = initial.to_lowercase() + rest;
                let headers = [
                    (":exception-type", &name[..]),
                    (":message-type", "exception"),
                ];
                return frame(headers, &json!({ "message": usual(status).1 }), out);
            }
            Data::MessageDelta(message) => self.metrics = metrics(message),
            Data::MessageStop => {
                event = json::to_vec(
                    &json!({ "type": data.name(), "amazon-bedrock-invocationMetrics": self.metrics }),
                );
            }
            _ => {}
        }
        let headers = [(":event-type", "chunk"), (":message-type", "event")];
        frame(headers, &json!({ "bytes": STANDARD.encode(event) }), out)
    }
}

/// The latencies are the script's waits, in milliseconds.
fn metrics(message: &Message) -> Value {
    let tokens = message.usage.total();
    let first_wait_ms = message.blocks.first().map_or(0, |block| block.wait_ms);
    let mut metrics = json!({
        "inputTokenCount": tokens.input,
        "outputTokenCount": tokens.output,
        "invocationLatency": message.total_wait_ms().max(1),
        "firstByteLatency": first_wait_ms.max(1),
    });
    if tokens.cache_read + tokens.cache_written() > 0 {
        metrics["cacheReadInputTokenCount"] = tokens.cache_read.into();
        metrics["cacheWriteInputTokenCount"] = tokens.cache_written().into();
    }
    metrics
}

/// Appends one frame, and returns where its payload starts.
fn frame([kind, message_type]: [(&str, &str); 2], payload: &Value, out: &mut Vec<u8>) -> usize {
    let mut headers = Vec::new();
    for (name, value) in [kind, (":content-type", "application/json"), message_type] {
        headers.push(name.len() as u8);
        headers.extend(name.as_bytes());
        headers.push(STRING);
        headers.extend((value.len() as u16).to_be_bytes());
        headers.extend(value.as_bytes());
    }
    let payload = json::to_vec(payload);
    let length = PRELUDE_BYTES + headers.len() + payload.len() + CHECKSUM_BYTES;

    let start = out.len();
    out.extend((length as u32).to_be_bytes());
    out.extend((headers.len() as u32).to_be_bytes());
    out.extend(crc32fast::hash(&out[start..]).to_be_bytes());
    out.extend(headers);
    let payload_start = out.len();
    out.extend(payload);
    out.extend(crc32fast::hash(&out[start..]).to_be_bytes());
    payload_start
}

/// Whether the bytes start with a frame, as its first checksum shows.
pub fn is_bedrock_stream(bytes: &[u8]) -> bool {
    bytes.first_chunk::<PRELUDE_BYTES>().is_some_and(|prelude| {
        let (lengths, checksum) = prelude.split_at(PRELUDE_BYTES - CHECKSUM_BYTES);
        crc32fast::hash(lengths).to_be_bytes() == checksum
    })
}

/// The same events as server-sent ones. A frame that was cut short is left out.
pub fn to_sse(mut stream: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some([headers, payload, rest]) = split_frame(stream) {
        let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
        let event = match payload["bytes"].as_str() {
            Some(encoded) => STANDARD.decode(encoded).unwrap_or_default(),
            None => json::to_vec(&error_event(headers, &payload["message"])),
        };
        let parsed: Value = serde_json::from_slice(&event).unwrap_or_default();
        let name = parsed["type"].as_str().unwrap_or_default();
        for part in [b"event: ", name.as_bytes(), b"\ndata: ", &event, b"\n\n"] {
            text.extend(part);
        }
        // An error ends a stream.
        stream = if payload["bytes"].is_string() {
            rest
        } else {
            &[]
        };
    }
    text
}

/// The Claude API's event for an exception. Several types of error share one of AWS's names, so the
/// usual words of a type come first.
fn error_event(headers: &[u8], message: &Value) -> Value {
    let headers = String::from_utf8_lossy(headers).to_lowercase();
    let by_words = (400..600).find(|status| message == usual(*status).1);
    let by_name = || {
        (400..600).find(|status| headers.contains(&bedrock::exception(*status).0.to_lowercase()))
    };
    let status = by_words.or_else(by_name).unwrap_or(500);
    json!({ "type": "error", "error": { "type": usual(status).0, "message": message } })
}

/// The first frame's headers and payload, and the frames after it.
fn split_frame(stream: &[u8]) -> Option<[&[u8]; 3]> {
    let number_at =
        |offset: usize| Some(u32::from_be_bytes(*stream.get(offset..)?.first_chunk()?) as usize);
    let (frame, rest) = stream.split_at_checked(number_at(0)?)?;
    let inside = frame.get(PRELUDE_BYTES..frame.len().checked_sub(CHECKSUM_BYTES)?)?;
    let (headers, payload) = inside.split_at_checked(number_at(4)?)?;
    Some([headers, payload, rest])
}
