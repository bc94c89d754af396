//! Takes a block apart into its opening and the deltas that complete it, as the API streams it.

use std::borrow::Cow;

use mockvisor_script::settings::Wire;
use serde_json::{Value, json};

use crate::protocol::block::BlockKind;
use crate::protocol::event::{Delta, Piece};
use crate::protocol::fields::Fields;
use crate::protocol::message::{Block, Content};

const DEFAULT_DELTA_CHARS: usize = 20;
/// `estimated_tokens` is a multiple of this. The API's own step is not published.
const ESTIMATE_STEP: u64 = 10;

/// The opening is `None` for plain text.
pub(super) fn take_apart(
    block: &Block,
    wire: Wire,
    estimates_thinking: bool,
) -> (Option<Cow<'_, Fields>>, Vec<Delta<'_>>) {
    let size = wire.delta_chars.map_or(DEFAULT_DELTA_CHARS, usize::from);
    let is_replayed = block.replayed_bytes > 0;
    let pieces = |text| pieces(text, size, block.replayed_bytes);
    let text_deltas = |text| {
        pieces(text).map(|(piece, is_replayed)| Delta {
            is_replayed,
            ..delta("text_delta", "text", piece)
        })
    };
    let whole = match &block.content {
        Content::Text(text) => {
            let unknown = wire
                .unknown_deltas
                .then(|| delta("future_delta", "detail", "Ignore this."));
            let text = block.partial.as_ref().unwrap_or(text);
            let mut deltas = Vec::with_capacity(text.len() / size + 2);
            deltas.extend(text_deltas(text).chain(unknown));
            return (None, deltas);
        }
        Content::Other(whole) => whole,
    };

    let mut opening = Cow::Borrowed(whole);
    let mut deltas = Vec::new();
    let mut empty = |key: &str, nothing: Value| {
        if let Some(value) = opening.to_mut().get_mut(key) {
            *value = nothing;
        }
    };
    let text_of = |key: &str| whole[key].as_str().unwrap_or_default();
    // A call made by running code is not written by the model, and so comes whole.
    let written_by_model = whole["caller"]["type"]
        .as_str()
        .is_none_or(|caller| caller == "direct");
    match block.content.kind() {
        BlockKind::Text => {
            if let Some(citations) = whole["citations"].as_array() {
                empty("citations", json!([]));
                for citation in citations {
                    deltas.push(Delta {
                        kind: "citations_delta",
                        key: "citation",
                        piece: Piece::Json(citation),
                        is_replayed: false,
                    });
                }
            }
            empty("text", json!(""));
            deltas.extend(text_deltas(text_of("text")));
        }
        BlockKind::Thinking => {
            let thinking = text_of("thinking");
            let hidden = (thinking.is_empty() && !wire.bare_signatures).then_some(("", false));
            empty("thinking", json!(""));
            let tokens = block
                .hidden_tokens
                .map(|tokens| tokens - tokens % ESTIMATE_STEP);
            for (text, is_replayed) in pieces(thinking).chain(hidden) {
                let mut delta = Delta {
                    is_replayed,
                    ..delta("thinking_delta", "thinking", text)
                };
                if estimates_thinking {
                    delta.piece = Piece::Estimated {
                        text: text.into(),
                        tokens,
                    };
                }
                deltas.push(delta);
            }
            if !text_of("signature").is_empty() {
                empty("signature", json!(""));
                deltas.push(delta("signature_delta", "signature", text_of("signature")));
            }
        }
        kind if kind.family().is_call() && written_by_model => {
            empty("input", json!({}));
            let has_input = whole["input"]
                .as_object()
                .is_some_and(|input| !input.is_empty());
            let input = match &block.partial {
                Some(partial) => partial.clone(),
                None if has_input && is_replayed => as_when_cut(&whole["input"]),
                None if has_input => whole["input"].to_string(),
                None => String::new(),
            };
            let pieces = self::pieces(&input, size, block.replayed_bytes);
            for (piece, is_replayed) in [("", is_replayed)].into_iter().chain(pieces) {
                deltas.push(Delta {
                    is_replayed,
                    ..delta("input_json_delta", "partial_json", piece.to_owned())
                });
            }
        }
        // A signed summary is whole in its opening.
        BlockKind::Compaction if whole["content"].is_string() && whole["signature"].is_null() => {
            empty("content", Value::Null);
            empty("encrypted_content", Value::Null);
            deltas.push(Delta {
                kind: "compaction_delta",
                key: "content",
                piece: Piece::Summary(whole),
                is_replayed: false,
            });
        }
        _ => {}
    }
    (Some(opening), deltas)
}

fn delta<'m>(kind: &'static str, key: &'static str, text: impl Into<Cow<'m, str>>) -> Delta<'m> {
    Delta {
        kind,
        key,
        piece: Piece::Text(text.into()),
        is_replayed: false,
    }
}

/// A call that is cut has a space after its first key, and its replay must start with the same bytes.
fn as_when_cut(input: &Value) -> String {
    let mut text = input.to_string();
    if let Some(key) = input.as_object().and_then(|input| input.keys().next()) {
        text.insert("{:".len() + json!(key).to_string().len(), ' ');
    }
    text
}

/// Splits a text into pieces, each with whether it is replayed. No piece holds both replayed and new text.
fn pieces(
    text: &str,
    characters: usize,
    replayed_bytes: usize,
) -> impl Iterator<Item = (&str, bool)> {
    let (mut replayed, mut new) = text.split_at(text.floor_char_boundary(replayed_bytes));
    std::iter::from_fn(move || {
        let is_replayed = !replayed.is_empty();
        let text = if is_replayed { &mut replayed } else { &mut new };
        let end = length_of_first(characters, text);
        let (piece, rest) = text.split_at(end);
        *text = rest;
        (!piece.is_empty()).then_some((piece, is_replayed))
    })
}

/// How many bytes the first characters of a text take.
fn length_of_first(characters: usize, text: &str) -> usize {
    match text.get(..characters) {
        Some(start) if start.is_ascii() => characters,
        _ => text
            .char_indices()
            .nth(characters)
            .map_or(text.len(), |(end, _)| end),
    }
}
