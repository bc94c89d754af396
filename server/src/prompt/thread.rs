//! Expands a thread's continuation to the whole request, so that no other stage has to know of threads.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::protocol::ids::Digest;
use crate::protocol::json::{self, Json};
use crate::protocol::message::{Block, Message};
use crate::protocol::stop_reason::StopReason;
use crate::request::{Request, digest};
use crate::state::threads::{Conversation, FixedFields};

/// Set when a thread is created, and left out of its continuations.
pub(crate) const KEPT_FIELDS: [&str; 2] = ["system", "tools"];

/// What every request of a thread must repeat.
pub(crate) fn fixed_fields(request: &Request) -> FixedFields {
    const COMPARED: [&str; 7] = [
        "model",
        "tool_choice",
        "thinking",
        "mcp_servers",
        "context_management",
        "output_config",
        "cache_control",
    ];
    let betas: BTreeSet<&str> = request.beta_names().collect();
    let mut fields = Vec::from(COMPARED.map(|field| (field, digest::of_field(request, field))));
    fields.extend([
        ("container.skills", digest::of_field(request, "container")),
        (
            "anthropic-beta",
            Some(betas.iter().fold(Digest::default(), Digest::with)),
        ),
        (
            "fallbacks",
            request.body.get("fallbacks").map(|_| Digest::default()),
        ),
    ]);
    fields
}

/// The whole request that `continuation` stands for.
pub(crate) fn expand(held: &Conversation, continuation: &Json) -> Vec<u8> {
    let mut full = [b"{", &held.fields[..]].concat();
    for (key, value) in continuation.entries() {
        if key != "messages" && !KEPT_FIELDS.contains(&key.as_ref()) {
            write_field(&mut full, key, value);
        }
    }
    full.extend(b"\"messages\":[");
    full.extend(held.messages.get(1..).unwrap_or_default());
    write_items(&mut full, continuation.list("messages"));
    full.extend(b"]}");
    full
}

/// The conversation as it is once `reply` has answered the whole request `body`.
pub(crate) fn after(body: &Json, reply: &Message) -> Conversation {
    let mut fields = Vec::new();
    for key in KEPT_FIELDS {
        if let Some(value) = body.get(key) {
            write_field(&mut fields, key, value);
        }
    }
    let mut messages = Vec::new();
    write_items(
        &mut messages,
        body.list("messages").iter().map(WithoutCacheMarks),
    );
    // The server would not refuse its own history, so what it could not take back is left out.
    let content: Vec<&Block> = reply
        .whole_blocks()
        .iter()
        .filter(|block| !block.content.is_blank_text())
        .collect();
    if !content.is_empty() {
        write_items(
            &mut messages,
            [json!({ "role": "assistant", "content": content })],
        );
    }
    messages.shrink_to_fit();
    Conversation {
        fields,
        messages,
        is_paused: reply.stop_reason == StopReason::PauseTurn,
    }
}

/// A message or a block as a thread stores it, where its marks no longer count.
struct WithoutCacheMarks<'a>(&'a Json<'a>);

impl Serialize for WithoutCacheMarks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;

        let entries = match self.0 {
            Json::List(items) => {
                return serializer.collect_seq(items.iter().map(WithoutCacheMarks));
            }
            Json::Object(entries) => entries,
            other => return other.serialize(serializer),
        };
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in entries {
            match key.as_ref() {
                "cache_control" => {}
                "content" | "source" => map.serialize_entry(key, &WithoutCacheMarks(value))?,
                _ => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}

fn write_field(text: &mut Vec<u8>, key: &str, value: &Json) {
    json::write(text, &key);
    text.push(b':');
    json::write(text, value);
    text.push(b',');
}

fn write_items(text: &mut Vec<u8>, items: impl IntoIterator<Item = impl Serialize>) {
    for item in items {
        text.push(b',');
        json::write(text, &item);
    }
}
