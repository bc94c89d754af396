//! Server-sent events, framed as the API frames them, down to the padding.

use mockvisor_script::settings::Wire;

use super::head::Media;
use super::stream::{Encoder, Framing};
use crate::protocol::event::Data;
use crate::protocol::ids::Digest;

pub(crate) const SSE: Framing = Framing {
    media: Media::EventStream,
    encoder: |wire, identity| Box::new(Sse::new(wire, identity)),
};

/// Frames events that are already JSON, each under its name.
pub(crate) fn lines<'e>(
    wire: Wire,
    events: impl IntoIterator<Item = (&'e str, &'e str)>,
) -> Vec<u8> {
    let sse = Sse::new(wire, Digest::default());
    let mut out = Vec::new();
    for (name, data) in events {
        sse.open(name, &mut out);
        out.extend(data.as_bytes());
        sse.close(&mut out);
    }
    out
}

struct Sse {
    wire: Wire,
    /// The state of the generator that picks each event's padding.
    padding: u64,
}

impl Encoder for Sse {
    fn encode(&mut self, data: &Data, out: &mut Vec<u8>) -> usize {
        self.open(data.name(), out);
        let start = out.len();
        data.write_json(out);
        if !matches!(data, Data::Ping | Data::Error { .. }) {
            // Up to 15 spaces go before the last brace.
            self.padding = self
                .padding
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            out.pop();
            out.extend(&b"               }"[(self.padding >> 60) as usize..]);
        }
        self.close(out);
        start
    }
}

impl Sse {
    fn new(wire: Wire, identity: Digest) -> Self {
        Self {
            wire,
            padding: identity.0 as u64,
        }
    }

    fn open(&self, name: &str, out: &mut Vec<u8>) {
        if self.wire.comments {
            // One comment stands alone as an event with no data, and one is part of the next event.
            for line in [": keep-alive", "", ":"] {
                out.extend_from_slice(line.as_bytes());
                self.end_line(out);
            }
        }
        out.extend_from_slice(b"event:");
        self.space(out);
        out.extend_from_slice(name.as_bytes());
        self.end_line(out);
        out.extend_from_slice(b"data:");
        self.space(out);
    }

    fn close(&self, out: &mut Vec<u8>) {
        self.end_line(out);
        self.end_line(out);
    }

    fn space(&self, out: &mut Vec<u8>) {
        if !self.wire.no_space {
            out.push(b' ');
        }
    }

    fn end_line(&self, out: &mut Vec<u8>) {
        if self.wire.crlf {
            out.push(b'\r');
        }
        out.push(b'\n');
    }
}
