//! Bodies, from the bytes that a recorder kept to JSON or events.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use mockvisor_server::internal::traffic::{bedrock_stream_as_sse, is_bedrock_stream};
use serde_json::Value;

use super::scanner::{has_too_many_values, parse_json, too_many_values};
use super::{Headers, MAX_ENTRY_BYTES, over_the_limit, stream};

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Real traffic packs to no less than about a fiftieth of its size.
const MAX_PACKING_RATIO: usize = 200;
const NOT_SAVED: &str = "it was not saved";

pub(crate) enum Body {
    Json(Value),
    Events(Vec<Value>),
    /// With the reason.
    Unreadable(String),
}

impl Body {
    pub fn missing() -> Self {
        Body::Unreadable(NOT_SAVED.into())
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Body::Unreadable(why) if why == NOT_SAVED)
    }

    /// Null unless it is JSON.
    pub fn json(&self) -> &Value {
        match self {
            Body::Json(json) => json,
            _ => &Value::Null,
        }
    }

    /// Only a text that is over a limit is an error.
    pub fn read(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if has_too_many_values(text.as_bytes()) {
            return Err(format!("a body {}", too_many_values()));
        }
        Ok(if text.is_empty() {
            Body::missing()
        } else if stream::is_event_stream(text) {
            stream::events(text).map_or_else(Body::Unreadable, Body::Events)
        } else {
            match parse_json(text.as_bytes()).or_else(|error| json_lines(text).ok_or(error)) {
                Ok(json) => Body::of(json),
                Err(error) => {
                    Body::Unreadable(format!("it is not JSON or an event stream: {error}"))
                }
            }
        })
    }

    /// Some recorders keep a stream as a list of its events.
    pub fn of(json: Value) -> Self {
        let is_start = |event: &Value| event["type"] == "message_start";
        match json {
            Value::Array(events) if events.iter().any(is_start) => Body::Events(events),
            json if is_start(&json) => Body::Events(vec![json]),
            json => Body::Json(json),
        }
    }
}

fn json_lines(text: &str) -> Option<Value> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    values
        .map(|value| value.ok().filter(Value::is_object))
        .collect()
}

/// Unpacks the bodies of one file, and keeps many small ones from adding up to a huge amount.
pub(crate) struct Unpacker {
    allowance: usize,
}

impl Default for Unpacker {
    fn default() -> Self {
        Self {
            allowance: MAX_ENTRY_BYTES,
        }
    }
}

impl Unpacker {
    /// A request's body as a transcript would have it: its JSON, or else the start of its text as a string.
    pub(super) fn request_body(&mut self, text: &str, headers: &Headers) -> Result<Value, String> {
        const KEPT_BYTES: usize = 1 << 20;
        Ok(match self.body(text, headers)? {
            Body::Json(json) if !json.is_string() => json,
            _ if text.is_empty() => Value::Null,
            _ => text[..text.floor_char_boundary(KEPT_BYTES)].into(),
        })
    }

    /// Reads a body that was saved as text, in the clear or in base64.
    pub(super) fn body(&mut self, text: &str, headers: &Headers) -> Result<Body, String> {
        // Base64 has no braces or colons, so a body in the clear is never mistaken for it.
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/= \r\n".contains(&byte);
        let decode = |text: &str| {
            STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .ok()
        };
        let bytes = if text.bytes().all(is_base64) {
            decode(text)
        } else {
            // Polly.js keeps a packed body as a JSON list of the pieces in which it came.
            let pieces = serde_json::from_str::<Vec<&str>>(text)
                .ok()
                .filter(|pieces| !pieces.is_empty());
            let pieces: Option<Vec<Vec<u8>>> =
                pieces.and_then(|pieces| pieces.into_iter().map(decode).collect());
            pieces.map(|pieces| pieces.concat())
        };
        let Some(bytes) = bytes else {
            return Body::read(text);
        };
        let coding = headers.get("content-encoding").map_or("", String::as_str);
        let mut bytes = self.unpack(bytes, coding)?;
        if is_bedrock_stream(&bytes) {
            bytes = bedrock_stream_as_sse(&bytes);
        }
        match String::from_utf8(bytes) {
            Ok(text) => Body::read(&text),
            Err(_) => Ok(Body::Unreadable(
                "it is neither UTF-8 text, nor packed with gzip, deflate or brotli".into(),
            )),
        }
    }

    /// Undoes a `content-encoding`. Recorders unpack a body and keep that header, or drop the header and keep the
    /// body packed, so the bytes have the last word. Bytes that do not unpack are returned as they are.
    pub fn unpack(&mut self, mut bytes: Vec<u8>, coding: &str) -> Result<Vec<u8>, String> {
        self.allowance += bytes.len() * MAX_PACKING_RATIO;
        for coding in coding.to_lowercase().rsplit(',').take(3).map(str::trim) {
            let is_clear = std::str::from_utf8(&bytes).is_ok_and(|text| {
                text.trim_start().starts_with(['{', '[']) || stream::is_event_stream(text)
            });
            if is_clear || is_bedrock_stream(&bytes) {
                break;
            }
            let decoder: Box<dyn Read> = match (&bytes[..], coding) {
                (packed, _) if packed.starts_with(&GZIP_MAGIC) => {
                    Box::new(MultiGzDecoder::new(packed))
                }
                (packed, "deflate" | "") if has_zlib_header(packed) => {
                    Box::new(ZlibDecoder::new(packed))
                }
                (packed, "deflate") => Box::new(DeflateDecoder::new(packed)),
                // As brotli, this first byte asks for a window of up to a gigabyte, which HTTP does not allow.
                ([0x11, ..], _) => break,
                #[cfg(feature = "command")]
                (packed, "br" | "") => {
                    Box::new(brotli_decompressor::Decompressor::new(packed, 4096))
                }
                _ => break,
            };
            if let Some(unpacked) = self.drain(decoder)? {
                bytes = unpacked;
            }
        }
        Ok(bytes)
    }

    /// A body that was cut off gives what it has so far.
    fn drain(&mut self, decoder: impl Read) -> Result<Option<Vec<u8>>, String> {
        let limit = self.allowance.min(MAX_ENTRY_BYTES);
        let mut unpacked = Vec::new();
        _ = decoder.take(limit as u64 + 1).read_to_end(&mut unpacked);
        if unpacked.len() > MAX_ENTRY_BYTES {
            return Err(format!("a body unpacks to {}", over_the_limit()));
        }
        if unpacked.len() > limit {
            return Err(format!(
                "the bodies unpack to over the limit of {MAX_PACKING_RATIO} times their size"
            ));
        }
        self.allowance -= unpacked.len();
        Ok((!unpacked.is_empty()).then_some(unpacked))
    }
}

fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(bytes, [first, second, ..] if first & 0x0f == 8 && u16::from_be_bytes([*first, *second]) % 31 == 0)
}
