//! What is in the messages: emptiness, seals and cache marks.

use super::Review;
use super::catalog::RuleId;
use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::request::Request;

const MAX_CACHE_MARKS: usize = 4;

pub(super) fn check(request: &Request, review: &mut Review) {
    emptiness(request, review);
    cache_marks(request, review);
}

fn emptiness(request: &Request, review: &mut Review) {
    let Some(Json::List(messages)) = request.body.get("messages") else {
        return;
    };
    if messages.is_empty() {
        review.refuse_at(
            RuleId::MessagesEmpty,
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
            review.refuse_at(
                RuleId::ContentEmpty,
                format_args!("messages.{index}"),
                problem,
            );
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
        if block.family == Family::Text && block.json.text("text") == Some("") {
            review.refuse(
                RuleId::TextEmpty,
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
    let found = request.cache_marks() + usize::from(automatic);
    if found > MAX_CACHE_MARKS {
        let message = format_args!(
            "A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {found}."
        );
        review.refuse(RuleId::CacheMarks, "messages", message);
    }
}
