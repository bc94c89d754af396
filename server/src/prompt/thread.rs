//! Expands a thread's continuation to the whole request, so that no rule or script has to know of threads.

use serde_json::json;

use crate::protocol::json::{self, Json};
use crate::protocol::message::{Block, Content, Message};
use crate::state::threads::Thread;

/// Set when a thread is created, and left out of its continuations.
pub(crate) const KEPT_FIELDS: [&str; 2] = ["system", "tools"];

/// The whole request that `continuation` stands for.
pub(crate) fn expand(held: &Thread, continuation: &Json) -> Vec<u8> {
    let mut full = [b"{", &held.fields[..]].concat();
    for (key, value) in continuation.entries() {
        if key != "messages" && !KEPT_FIELDS.contains(&key.as_ref()) {
            write_field(&mut full, key, value);
        }
    }
    let mut messages = held.messages.clone();
    write_items(&mut messages, continuation.list("messages"));
    [
        &full[..],
        b"\"messages\":[",
        messages.get(1..).unwrap_or_default(),
        b"]}",
    ]
    .concat()
}

/// The thread as it is once `reply` has answered the whole request `body`.
pub(crate) fn after(body: &Json, reply: &Message) -> Thread {
    let mut thread = Thread {
        fields: Vec::new(),
        messages: Vec::new(),
    };
    for key in KEPT_FIELDS {
        if let Some(value) = body.get(key) {
            write_field(&mut thread.fields, key, value);
        }
    }
    write_items(&mut thread.messages, body.list("messages"));
    // The server would not refuse its own history, so what it could not take back is left out.
    let is_blank_text =
        |block: &&Block| matches!(&block.content, Content::Text(text) if text.trim().is_empty());
    let content: Vec<&Block> = reply
        .blocks
        .iter()
        .filter(|block| !is_blank_text(block))
        .collect();
    if !content.is_empty() {
        write_items(
            &mut thread.messages,
            &[json!({ "role": "assistant", "content": content })],
        );
    }
    thread
}

fn write_field(text: &mut Vec<u8>, key: &str, value: &Json) {
    json::write(text, &key);
    text.push(b':');
    json::write(text, value);
    text.push(b',');
}

fn write_items(text: &mut Vec<u8>, items: &[impl serde::Serialize]) {
    for item in items {
        text.push(b',');
        json::write(text, item);
    }
}
