//! Hashes of a request that are blind to the harmless differences between clients.

use super::Request;
use super::history::Block;
use crate::protocol::block::Family;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;

pub(crate) struct Conversation {
    /// Everything so far. Ids derive from it.
    pub whole: Digest,
    /// Up to the last user message, so that it stays the same when a retry keeps partial output.
    pub asked: Digest,
}

pub(crate) fn conversation(request: &Request, seed: Digest) -> Conversation {
    let history = &request.history;
    let mut whole = request.system().iter().fold(seed, with_content);
    let mut asked = whole;
    for message in &history.messages {
        let blocks = history.blocks[message.blocks.clone()].iter();
        let (results, others) = (
            blocks.clone().filter(is_result),
            blocks.filter(|block| !is_result(block)),
        );
        // Parallel tools may finish in any order.
        whole = whole
            .with([u8::from(message.from_user)])
            .with_set(results.map(|result| {
                let content = result.json.get("content").map_or(&[][..], Json::blocks);
                content
                    .iter()
                    .fold(Digest::default().with(result.id), with_content)
            }));
        whole = others.fold(whole, |digest, block| match block.family {
            Family::ClientCall | Family::ServerCall | Family::ServerResult => digest.with(block.id),
            _ => with_content(digest, block.json),
        });
        if message.from_user {
            asked = whole;
        }
    }
    Conversation { whole, asked }
}

fn is_result(block: &&Block) -> bool {
    block.family == Family::ClientResult
}

fn with_content(digest: Digest, block: &Json) -> Digest {
    match block.block_text_as_sent() {
        Some(text) if text.is_blank() => digest,
        Some(text) => text.add_to(digest),
        None => with_json(digest, block),
    }
}

/// The tools on offer. A thread keeps its tools under a message's id, so they must change that id.
pub(crate) fn with_tools(digest: Digest, request: &Request) -> Digest {
    digest.with_set(request.tools.iter().map(|tool| {
        if tool.is_custom() {
            Digest::default().with(tool.name)
        } else {
            with_json(Digest::default(), tool.json)
        }
    }))
}

/// Leaves out key order, nulls, cache marks, and keys that only spell out their default.
pub(crate) fn with_json(digest: Digest, json: &Json) -> Digest {
    match json {
        Json::Null => digest.with("null"),
        Json::Bool(value) => digest.with([u8::from(*value)]),
        Json::Number(_) => digest.with_number(json.as_number().unwrap_or_default().to_bits()),
        Json::Text(text) => text.add_to(digest),
        Json::List(items) => items.iter().fold(digest.with("["), with_json),
        Json::Object(entries) => {
            let meant = entries
                .iter()
                .filter(|(key, value)| !means_nothing(key, value));
            digest.with_set(
                meant.map(|(key, value)| with_json(Digest::default().with(key.as_bytes()), value)),
            )
        }
    }
}

pub(crate) fn means_nothing(key: &str, value: &Json) -> bool {
    match (key, value) {
        (_, Json::Null) | ("cache_control", _) | ("is_error", Json::Bool(false)) => true,
        ("caller", _) => value.text("type") == Some("direct"),
        ("type", _) => value.as_text() == Some("custom"),
        _ => false,
    }
}
