//! Hashes of a request that are blind to the harmless differences between clients.

use std::borrow::Cow;

use super::Request;
use super::history::{Block, History, Message};
use crate::protocol::block::{BlockKind, Family};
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
            Family::Thinking => digest.with(block.seal().unwrap_or_default()),
            _ => with_content(digest, block.json),
        });
        if message.from_user {
            asked = whole;
        }
    }
    Conversation { whole, asked }
}

/// What the user says in a message: the calls that it answers, or else its last block that is not blank.
/// An app that shortens its history tends to leave that alone.
pub(crate) fn words(history: &History, message: &Message) -> Digest {
    let start = Digest::default().with("words");
    let mut results = history.blocks_of(message).filter(is_result).peekable();
    if results.peek().is_some() {
        return start.with_set(results.map(|result| start.with(result.id)));
    }
    let blocks = history.blocks_of(message).rev();
    let mut digests = blocks.map(|block| with_content(start, block.json));
    digests.find(|digest| *digest != start).unwrap_or(start)
}

/// The [`words`] of the last user message.
pub(crate) fn last_words(history: &History) -> Digest {
    let last = history.messages.iter().rfind(|message| message.from_user);
    last.map_or(Digest::default(), |last| words(history, last))
}

fn is_result(block: &&Block) -> bool {
    block.family == Family::ClientResult
}

/// Adds what the model reads of a block, however the client spells it.
pub(crate) fn with_block(digest: Digest, block: &Block) -> Digest {
    let field = |key: &str| block.json.get(key).unwrap_or(&Json::Null);
    match block.family {
        Family::Text => with_content(digest, block.json),
        Family::Thinking => digest.with(block.seal().unwrap_or_default()),
        Family::ClientCall | Family::ServerCall => {
            with_json(digest.with(block.id).with(block.name()), field("input"))
        }
        Family::ClientResult => {
            let start = digest
                .with(block.id)
                .with([u8::from(block.json.is_true("is_error"))]);
            field("content").blocks().iter().fold(start, with_content)
        }
        // The model reads advice in the clear, however the client held it.
        Family::ServerResult => match block.advice() {
            Some(advice) => digest.with(block.id).with(advice),
            None => with_json(digest.with(block.id), field("content")),
        },
        Family::Other => match block.kind {
            BlockKind::Fallback => digest,
            BlockKind::Compaction => block
                .summary()
                .map_or(digest, |summary| digest.with(summary)),
            _ => with_json(digest, block.json),
        },
    }
}

/// A top-level field, less the parts that may change in a thread or a resumed turn. `None` if it is absent.
pub(crate) fn of_field(request: &Request, field: &str) -> Option<Digest> {
    let start = Digest::default();
    let without = |digest: Digest, object: &Json, free: &str| {
        with_entries(
            digest,
            object.entries().iter().filter(|(key, _)| key != free),
        )
    };
    let value = request.body.get(field)?;
    Some(match field {
        "model" => start.with(&request.model?.id),
        "system" => value.blocks().iter().fold(start, with_content),
        "thinking" => without(start, value, "block_binding"),
        "container" => with_json(start, value.get("skills")?),
        "mcp_servers" => value.items().iter().fold(start, |digest, server| {
            without(digest, server, "authorization_token")
        }),
        _ => with_json(start, value),
    })
}

pub(crate) fn with_content(digest: Digest, block: &Json) -> Digest {
    match block.block_text_as_sent() {
        Some(text) if text.is_blank() => digest,
        Some(text) => text.add_to(digest),
        None => with_json(digest, block),
    }
}

/// Adds the tools on offer. Only a client tool's name counts, except in a thread. A thread stores the definitions
/// under the message's id, so there they must change that id.
pub(crate) fn with_tools(digest: Digest, request: &Request) -> Digest {
    let is_threaded = request.body.get("thread").is_some();
    digest.with_set(request.tools.iter().map(|tool| {
        if tool.is_custom() && !is_threaded {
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
        Json::Object(entries) => with_entries(digest, entries.iter()),
    }
}

fn with_entries<'a>(
    digest: Digest,
    entries: impl Iterator<Item = &'a (Cow<'a, str>, Json<'a>)>,
) -> Digest {
    let meant = entries.filter(|(key, value)| !means_nothing(key, value));
    digest.with_set(
        meant.map(|(key, value)| with_json(Digest::default().with(key.as_bytes()), value)),
    )
}

pub(crate) fn means_nothing(key: &str, value: &Json) -> bool {
    match (key, value) {
        (_, Json::Null) | ("cache_control", _) | ("is_error", Json::Bool(false)) => true,
        ("caller", _) => value.text("type") == Some("direct"),
        ("type", _) => value.as_text() == Some("custom"),
        _ => false,
    }
}
