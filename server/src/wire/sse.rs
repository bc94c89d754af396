//! Frames a message as server-sent events, as the API does, down to the padding.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Frame, Mark};
use crate::ids::Digest;
use crate::json;
use crate::message::{Block, Content, Message, Stage};
use crate::script::settings::Wire;
use crate::script::step::{Break, Spot};

const PING_INTERVAL_MS: u64 = 30_000;
const DEFAULT_DELTA_CHARS: usize = 20;

/// How many pings fall in a wait: one at each multiple of the interval before its end.
pub(crate) fn pings_during(wait_ms: u64) -> u64 {
    wait_ms.saturating_sub(1) / PING_INTERVAL_MS
}

/// How long a model at the script's pace takes over so many bytes.
pub(crate) fn pace_ms(wire: Wire, bytes: usize) -> u64 {
    wire.tokens_per_second
        .map_or(0, |rate| bytes as u64 * 250 / rate)
}

/// `error` is the data of the event that follows the cut, if one does.
pub(crate) fn frames(
    message: &Message,
    wire: Wire,
    cut: Option<(Break, Mark)>,
    error: Option<String>,
    pings: &[Mark],
) -> Vec<Frame> {
    let mut stream = Stream::new(wire, Digest::default().with(&message.id));
    (stream.cut, stream.pings) = (cut, pings);
    if stream.message(message).is_break()
        && let Some(error) = error
    {
        stream.line("error", error.as_bytes());
    }
    stream.flush();
    stream.frames
}

/// Frames events that are already JSON, each under its name.
pub(crate) fn lines<'e>(
    wire: Wire,
    events: impl IntoIterator<Item = (&'e str, &'e str)>,
) -> Vec<u8> {
    let mut stream = Stream::new(wire, Digest::default());
    events
        .into_iter()
        .for_each(|(name, data)| stream.line(name, data.as_bytes()));
    stream.buffer
}

struct Stream<'a> {
    wire: Wire,
    cut: Option<(Break, Mark)>,
    pings: &'a [Mark],
    frames: Vec<Frame>,
    /// Events with no wait between them share a frame, and so a socket write.
    buffer: Vec<u8>,
    wait_ms: u64,
    /// Where the data of the buffer's last event starts.
    last_data: usize,
    padding: u64,
}

/// One `content_block_delta`: its type, its one other key, and that key's value.
struct Delta<'a>(&'static str, &'static str, Piece<'a>);

#[derive(Serialize)]
#[serde(untagged)]
enum Piece<'a> {
    Text(Cow<'a, str>),
    Json(&'a Value),
}

impl Stream<'_> {
    fn new(wire: Wire, identity: Digest) -> Self {
        let buffer = Vec::with_capacity(4096);
        Self {
            wire,
            cut: None,
            pings: &[],
            frames: Vec::new(),
            buffer,
            wait_ms: 0,
            last_data: 0,
            padding: identity.0 as u64,
        }
    }

    fn message(&mut self, message: &Message) -> ControlFlow<()> {
        self.reach(None, Spot::FirstEvent)?;
        self.event("message_start", |data| {
            field(data, "message", &message.opening())
        });
        self.reach(None, Spot::MidEvent)?;
        self.reach(None, Spot::End)?;
        for (index, block) in message.blocks.iter().enumerate() {
            self.block(index, block)?;
        }
        self.silence(message.final_wait_ms);
        self.event("message_delta", |data| {
            data.extend(br#","delta":{"stop_reason":"#);
            json::write(data, &message.stop_reason);
            field(data, "stop_sequence", &message.stop_sequence);
            field(data, "stop_details", message.extra("stop_details"));
            field(data, "container", message.extra("container"));
            data.push(b'}');
            field(data, "usage", &message.usage.view(Stage::Delta));
            if let Some(edits) = message.extra.get("context_management") {
                field(data, "context_management", edits);
            }
        });
        self.reach(None, Spot::AfterDelta)?;
        self.event("message_stop", |_| {});
        ControlFlow::Continue(())
    }

    fn block(&mut self, index: usize, block: &Block) -> ControlFlow<()> {
        let at = Some(index);
        self.reach(at, Spot::Wait)?;
        self.silence(block.wait_ms);
        let (opening, deltas) = take_apart(block, self.wire);
        self.event("content_block_start", |data| {
            field(data, "index", &index);
            match &opening {
                Some(opening) => field(data, "content_block", opening),
                None => data.extend(br#","content_block":{"type":"text","text":""}"#),
            }
        });
        if deltas.is_empty() {
            self.reach(at, Spot::MidEvent)?;
        }
        if index == 0 && self.pings.is_empty() {
            self.ping();
        }
        self.reach(at, Spot::Start)?;

        let middle = deltas.len().div_ceil(2);
        let change = deltas
            .iter()
            .position(|delta| delta.0 != deltas[0].0)
            .unwrap_or(middle);
        let mut pings = self.pings_among(index, &deltas).into_iter().peekable();
        for sent in 0..=deltas.len() {
            while pings.next_if_eq(&sent).is_some() {
                self.ping();
            }
            if sent == middle && sent > 0 {
                self.reach(at, Spot::MidEvent)?;
            }
            if sent == middle {
                self.reach(at, Spot::Middle)?;
            }
            if sent == change {
                self.reach(at, Spot::DeltaChange)?;
            }
            if let Some(delta) = deltas.get(sent) {
                self.delta(index, delta);
            }
        }
        self.reach(at, Spot::BeforeStop)?;
        self.event("content_block_stop", |data| field(data, "index", &index));
        if self.wire.unknown_events {
            self.event("future_event", |data| {
                field(data, "detail", &json!({ "text": "Ignore this." }))
            });
        }
        self.reach(at, Spot::End)
    }

    /// How many deltas come before each of a block's `middle` pings, which are spread over its text.
    fn pings_among(&self, index: usize, deltas: &[Delta]) -> Vec<usize> {
        let middle = Mark {
            block: Some(index),
            spot: Spot::Middle,
        };
        let pings = self.pings.iter().filter(|mark| **mark == middle).count();
        let position = |ping: usize| {
            let with_key = |key: &str| deltas.iter().filter(|delta| delta.1 == key).count();
            let texts = deltas.len() - with_key("citation") - with_key("signature");
            with_key("citation") + (texts * ping).div_ceil(pings + 1)
        };
        (1..=pings).map(position).collect()
    }

    fn delta(&mut self, index: usize, Delta(kind, key, piece): &Delta) {
        if let Piece::Text(text) = piece
            && *key != "signature"
        {
            self.wait(pace_ms(self.wire, text.len()));
        }
        self.event("content_block_delta", |data| {
            field(data, "index", &index);
            for part in [r#","delta":{"type":""#, kind, "\""] {
                data.extend(part.as_bytes());
            }
            field(data, key, piece);
            data.push(b'}');
        });
    }

    /// Breaks if the cut is here, and otherwise sends the pings that the script puts here.
    fn reach(&mut self, block: Option<usize>, spot: Spot) -> ControlFlow<()> {
        let here = Mark { block, spot };
        if let Some((how, _)) = self.cut.filter(|(_, mark)| *mark == here) {
            // The server that sends an error event is still alive, and finishes its line first.
            if spot == Spot::MidEvent && how != Break::Error {
                self.buffer
                    .truncate(self.last_data.midpoint(self.buffer.len()));
            }
            return ControlFlow::Break(());
        }
        for _ in self
            .pings
            .iter()
            .filter(|mark| **mark == here && spot != Spot::Middle)
        {
            self.ping();
        }
        ControlFlow::Continue(())
    }

    fn silence(&mut self, ms: u64) {
        let times = pings_during(ms);
        if times > 0 {
            self.flush();
            self.ping();
            let bytes = self.take_buffer();
            self.frames.push(Frame {
                wait_ms: PING_INTERVAL_MS,
                bytes,
                times,
            });
        }
        self.wait(ms - times * PING_INTERVAL_MS);
    }

    fn wait(&mut self, ms: u64) {
        if ms > 0 {
            self.flush();
            self.wait_ms += ms;
        }
    }

    fn flush(&mut self) {
        if !self.buffer.is_empty() {
            let frame = Frame {
                wait_ms: std::mem::take(&mut self.wait_ms),
                bytes: self.take_buffer(),
                times: 1,
            };
            self.frames.push(frame);
        }
    }

    /// Frames live on in the transcript, so they keep no spare capacity.
    fn take_buffer(&mut self) -> bytes::Bytes {
        let bytes = bytes::Bytes::copy_from_slice(&self.buffer);
        self.buffer.clear();
        bytes
    }

    fn ping(&mut self) {
        self.line("ping", br#"{"type": "ping"}"#);
    }

    fn line(&mut self, name: &str, data: &[u8]) {
        self.open(name);
        self.buffer.extend(data);
        self.close();
    }

    /// `fields` writes the keys after `type`. Up to 15 spaces go before the last brace.
    fn event(&mut self, name: &str, fields: impl FnOnce(&mut Vec<u8>)) {
        self.open(name);
        for part in [r#"{"type":""#, name, "\""] {
            self.buffer.extend(part.as_bytes());
        }
        fields(&mut self.buffer);
        self.padding = self
            .padding
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        self.buffer
            .extend(&b"               }"[(self.padding >> 60) as usize..]);
        self.close();
    }

    fn open(&mut self, name: &str) {
        let space = if self.wire.no_space { "" } else { " " };
        let newline = self.newline();
        if self.wire.comments {
            // One comment stands alone as an event with no data, and one is part of the next event.
            self.buffer.extend(
                [": keep-alive", newline, newline, ":", newline]
                    .concat()
                    .as_bytes(),
            );
        }
        for part in ["event:", space, name, newline, "data:", space] {
            self.buffer.extend(part.as_bytes());
        }
        self.last_data = self.buffer.len();
    }

    fn close(&mut self) {
        for _ in 0..2 {
            self.buffer.extend(self.newline().as_bytes());
        }
    }

    fn newline(&self) -> &'static str {
        if self.wire.crlf { "\r\n" } else { "\n" }
    }
}

fn field(data: &mut Vec<u8>, key: &str, value: &impl Serialize) {
    for part in [",\"", key, "\":"] {
        data.extend(part.as_bytes());
    }
    json::write(data, value);
}

/// A block as its start holds it (`None` for plain text), and the deltas that complete it.
fn take_apart(block: &Block, wire: Wire) -> (Option<Value>, Vec<Delta<'_>>) {
    let size = wire.delta_chars.map_or(DEFAULT_DELTA_CHARS, usize::from);
    let borrowed = |kind, key, text| Delta(kind, key, Piece::Text(Cow::Borrowed(text)));
    let text_deltas =
        |text| pieces(text, size).map(move |piece| borrowed("text_delta", "text", piece));
    let whole = match &block.content {
        Content::Text(text) => {
            let unknown = wire
                .unknown_deltas
                .then(|| borrowed("future_delta", "detail", "Ignore this."));
            return (None, text_deltas(text).chain(unknown).collect());
        }
        Content::Other(whole) => whole,
    };
    let mut opening = whole.clone();
    let mut deltas = Vec::new();
    let mut empty = |key: &str, nothing: Value| opening.get_mut(key).map(|value| *value = nothing);
    let text_of = |key: &str| whole[key].as_str().unwrap_or_default();
    // A call made by running code is not written by the model, and so comes whole.
    let written_by_model = whole["caller"]["type"]
        .as_str()
        .is_none_or(|caller| caller == "direct");
    match block.content.kind() {
        "text" => {
            if let Some(citations) = whole["citations"].as_array() {
                empty("citations", json!([]));
                deltas.extend(
                    citations
                        .iter()
                        .map(|one| Delta("citations_delta", "citation", Piece::Json(one))),
                );
            }
            empty("text", json!(""));
            deltas.extend(text_deltas(text_of("text")));
        }
        "thinking" => {
            let thinking = text_of("thinking");
            let hidden = (thinking.is_empty() && !wire.bare_signatures).then_some("");
            empty("thinking", json!(""));
            deltas.extend(
                pieces(thinking, size)
                    .chain(hidden)
                    .map(|text| borrowed("thinking_delta", "thinking", text)),
            );
            if empty("signature", json!("")).is_some() {
                deltas.push(borrowed(
                    "signature_delta",
                    "signature",
                    text_of("signature"),
                ));
            }
        }
        "tool_use" | "server_tool_use" | "mcp_tool_use" if written_by_model => {
            empty("input", json!({}));
            let input = whole["input"].as_object().filter(|input| !input.is_empty());
            let input = block
                .partial_input
                .clone()
                .or(input.map(|_| whole["input"].to_string()))
                .unwrap_or_default();
            let parts = [""].into_iter().chain(pieces(&input, size));
            deltas.extend(parts.map(|part| {
                Delta(
                    "input_json_delta",
                    "partial_json",
                    Piece::Text(part.to_owned().into()),
                )
            }));
        }
        "compaction" if whole["content"].is_string() => {
            empty("content", Value::Null);
            deltas.push(borrowed("compaction_delta", "content", text_of("content")));
        }
        _ => {}
    }
    (Some(opening), deltas)
}

fn pieces(mut text: &str, characters: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text
            .char_indices()
            .nth(characters)
            .map_or(text.len(), |(end, _)| end);
        let (piece, rest) = text.split_at(end);
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}
