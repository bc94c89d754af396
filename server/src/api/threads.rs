//! Server-held threads: the fake keeps a conversation under its last response's id.

use std::sync::Arc;

use serde_json::json;

use super::error::ApiError;
use crate::engine::Engine;
use crate::fake::lock;
use crate::json::{self, Json};
use crate::message::{Block, Content, Message};
use crate::rules::catalog::{FIELD_INVALID, FIELD_MISSING, THREAD_NOT_FOUND};

/// Set when a thread is created, and left out of its continuations.
const KEPT_FIELDS: [&str; 2] = ["system", "tools"];

/// Pieces of JSON text, ready to be spliced into a continuation.
pub(crate) struct Thread {
    /// The kept fields, each followed by a comma.
    fields: Vec<u8>,
    /// The messages, each after a comma.
    messages: Vec<u8>,
}

/// The whole request that a continuation stands for, or `None` for any other request.
pub(super) fn expand(
    engine: Engine,
    body: &Json,
    notes: &mut Vec<String>,
) -> Result<Option<Vec<u8>>, ApiError> {
    let Some(thread) = body.get("thread") else {
        return Ok(None);
    };
    match thread.text("type") {
        Some("create") => return Ok(None),
        Some("continue") => {}
        _ => {
            return Err(ApiError::at(
                &FIELD_INVALID,
                "thread.type",
                "Input should be 'create' or 'continue'",
            ));
        }
    }
    let missing = || {
        ApiError::at(
            &FIELD_MISSING,
            "thread.continue.previous_message_id",
            "Field required",
        )
    };
    let id = thread.text("previous_message_id").ok_or_else(missing)?;
    let unknown = || {
        ApiError::at(
            &THREAD_NOT_FOUND,
            "thread.previous_message_id",
            format!("no thread found for {id}"),
        )
    };
    let held = lock(engine.state)
        .threads
        .get(id)
        .cloned()
        .ok_or_else(unknown)?;

    let mut full = [b"{", &held.fields[..]].concat();
    for (key, value) in body.entries().iter().filter(|(key, _)| key != "messages") {
        if !KEPT_FIELDS.contains(&key.as_ref()) {
            write_field(&mut full, key, value);
        } else if body.get(key).is_some() {
            notes.push(format!(
                "A thread keeps the `{key}` it was created with. The real API may refuse a repeat."
            ));
        }
    }
    let mut messages = held.messages.clone();
    write_items(&mut messages, body.list("messages"));
    Ok(Some(
        [
            &full[..],
            b"\"messages\":[",
            messages.get(1..).unwrap_or_default(),
            b"]}",
        ]
        .concat(),
    ))
}

pub(super) fn keep(engine: Engine, body: &Json, reply: &Message) {
    if body.get("thread").is_none() {
        return;
    }
    let mut thread = Thread {
        fields: Vec::new(),
        messages: Vec::new(),
    };
    for (key, value) in KEPT_FIELDS
        .iter()
        .filter_map(|key| Some((key, body.get(key)?)))
    {
        write_field(&mut thread.fields, key, value);
    }
    write_items(&mut thread.messages, body.list("messages"));
    // The server would not refuse its own history, so what it could not take back is left out.
    let is_empty_text =
        |block: &&Block| matches!(&block.content, Content::Text(text) if text.is_empty());
    let content: Vec<&Block> = reply
        .blocks
        .iter()
        .filter(|block| !is_empty_text(block))
        .collect();
    if !content.is_empty() {
        write_items(
            &mut thread.messages,
            &[json!({ "role": "assistant", "content": content })],
        );
    }
    let weight = thread.fields.capacity() + thread.messages.capacity() + 256;
    lock(engine.state)
        .threads
        .insert(reply.id.clone(), Arc::new(thread), weight);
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
