//! Takes a block apart into its opening and the deltas that complete it, as the API streams it.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::protocol::block::BlockKind;
use crate::protocol::event::{Delta, Piece};
use crate::protocol::message::{Block, Content};
use crate::script::settings::Wire;

const DEFAULT_DELTA_CHARS: usize = 20;

/// The opening is `None` for plain text.
pub(super) fn take_apart(block: &Block, wire: Wire) -> (Option<Cow<'_, Value>>, Vec<Delta<'_>>) {
    let size = wire.delta_chars.map_or(DEFAULT_DELTA_CHARS, usize::from);
    let text_deltas = |text| pieces(text, size).map(|piece| delta("text_delta", "text", piece));
    let whole = match &block.content {
        Content::Text(text) => {
            let unknown = wire
                .unknown_deltas
                .then(|| delta("future_delta", "detail", "Ignore this."));
            let text = block.partial.as_ref().unwrap_or(text);
            return (None, text_deltas(text).chain(unknown).collect());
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
                    });
                }
            }
            empty("text", json!(""));
            deltas.extend(text_deltas(text_of("text")));
        }
        BlockKind::Thinking => {
            let thinking = text_of("thinking");
            let hidden = (thinking.is_empty() && !wire.bare_signatures).then_some("");
            empty("thinking", json!(""));
            for piece in pieces(thinking, size).chain(hidden) {
                deltas.push(delta("thinking_delta", "thinking", piece));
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
                None if has_input => whole["input"].to_string(),
                None => String::new(),
            };
            for piece in [""].into_iter().chain(pieces(&input, size)) {
                deltas.push(delta("input_json_delta", "partial_json", piece.to_owned()));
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
    }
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
