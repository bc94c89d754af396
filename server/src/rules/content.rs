//! What is in the messages: emptiness, seals and cache marks.

use super::catalog::{
    ADVISOR_BLOB, CACHE_MARKS, CONTENT_EMPTY, MESSAGES_EMPTY, TEXT_EMPTY, THINKING_EDITED,
    THINKING_SIGNATURE,
};
use super::{Review, Setting};
use crate::json::Json;
use crate::request::history::{Block, Kind};
use crate::request::{Request, prompt};

const MAX_CACHE_MARKS: usize = 4;

pub(super) fn check(request: &Request, setting: Setting, review: &mut Review) {
    emptiness(request, review);
    cache_marks(request, review);
    let history = &request.history;
    let latest_reply = history.messages.iter().rfind(|message| !message.from_user);
    for (index, block) in history.blocks.iter().enumerate() {
        if matches!(block.kind, Kind::Thinking | Kind::ServerResult) {
            seal(
                block,
                latest_reply.is_some_and(|reply| reply.blocks.contains(&index)),
                setting,
                review,
            );
        }
    }
}

fn emptiness(request: &Request, review: &mut Review) {
    let Some(Json::List(messages)) = request.body.get("messages") else {
        return;
    };
    if messages.is_empty() {
        review.refuse_at(
            &MESSAGES_EMPTY,
            "messages",
            "at least one message is required",
        );
    }
    for (index, message) in messages.iter().enumerate() {
        let is_empty = match message.get("content") {
            Some(Json::Text(text)) => text.is_empty(),
            Some(Json::List(blocks)) => blocks.is_empty(),
            _ => false,
        };
        let may_be_empty = || match message.text("role") {
            Some("assistant") => index + 1 == messages.len(),
            role => role == Some("system"),
        };
        if is_empty && !may_be_empty() {
            let problem = "all messages must have non-empty content except for the optional final assistant message";
            review.refuse_at(&CONTENT_EMPTY, format_args!("messages.{index}"), problem);
        }
    }
    // An empty prefill is allowed, and one empty block may be how a client spells it.
    let history = &request.history;
    let is_lone_prefill = history.ends_with_assistant
        && history
            .messages
            .last()
            .is_some_and(|last| last.blocks.len() == 1);
    for block in &history.blocks[..history.blocks.len() - usize::from(is_lone_prefill)] {
        if block.kind == Kind::Text && block.json.text("text") == Some("") {
            review.refuse(
                &TEXT_EMPTY,
                block.path(),
                "messages: text content blocks must be non-empty",
            );
        }
    }
}

fn cache_marks(request: &Request, review: &mut Review) {
    // The top-level mark lands on the last block, so it adds nothing if that block has its own.
    let last_is_marked = request
        .history
        .blocks
        .last()
        .is_some_and(|block| block.json.get("cache_control").is_some());
    let automatic = request.body.get("cache_control").is_some() && !last_is_marked;
    let found = prompt::cache_marks(request) + usize::from(automatic);
    if found > MAX_CACHE_MARKS {
        let message = format_args!(
            "A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {found}."
        );
        review.refuse(&CACHE_MARKS, "messages", message);
    }
}

fn seal(block: &Block, in_latest_reply: bool, setting: Setting, review: &mut Review) {
    let Some(seal) = block.seal() else { return };
    if setting.fake.accept_foreign_blobs || setting.script.0.raw_seals.contains(seal) {
        return;
    }
    // Hidden thinking is sealed as the empty text, and then the API ignores what the block says.
    let edited = |signed: &str| !signed.is_empty() && block.json.text("thinking") != Some(signed);
    match (block.type_name, block.opened.as_deref()) {
        ("advisor_tool_result", None) => {
            let path = format_args!("{}.content.encrypted_content", block.path());
            review.refuse(
                &ADVISOR_BLOB,
                path,
                "Advisor tool result content could not be processed.",
            );
        }
        ("redacted_thinking", None) => {
            review.refuse_at(
                &THINKING_SIGNATURE,
                block.path(),
                "Invalid `data` in `redacted_thinking` block",
            );
        }
        ("thinking", Some(signed)) if edited(signed) && in_latest_reply => {
            let problem = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be \
                           modified. These blocks must remain as they were in the original response.";
            review.refuse_at(&THINKING_EDITED, block.path(), problem);
        }
        ("thinking", Some(signed)) if edited(signed) => {
            review.note(format!(
                "The thinking at {} is not the text that was signed.",
                block.path()
            ));
        }
        ("thinking", None) => {
            review.refuse_at(
                &THINKING_SIGNATURE,
                block.path(),
                "Invalid `signature` in `thinking` block",
            );
        }
        _ => {}
    }
}
