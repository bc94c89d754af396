//! Empty messages and blank text. Neighbouring messages of one role are merged first.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use crate::protocol::block::BlockKind;
use crate::protocol::json::{Json, Text};
use crate::request::Request;
use crate::request::history::Block;

const EMPTY: &str = "text content blocks must be non-empty";
const BLANK: &str = "text content blocks must contain non-whitespace text";

pub(super) fn check(request: &Request, review: &mut Review) {
    system_prompt(request, review);
    let Some(Json::List(sent)) = request.body.get("messages") else {
        return;
    };
    if sent.is_empty() {
        review.refuse_at(
            RuleId::MessagesEmpty,
            "messages",
            "at least one message is required",
        );
    }
    let history = &request.history;
    for message in &history.messages {
        let blocks = history.blocks_of(message);
        let has_content = |index: usize| {
            matches!(
                sent[index].get("content"),
                Some(Json::Text(_) | Json::List(_))
            )
        };
        if message.from_user && blocks.clone().next().is_none() && has_content(message.sent_at) {
            let path = format_args!("messages.{}", message.sent_at);
            review.refuse_at(
                RuleId::ContentEmpty,
                path,
                "user messages must have non-empty content",
            );
        }
        blank_blocks(blocks, review);
    }
    for block in &history.blocks {
        if block.aside {
            blank_blocks([block].into_iter(), review);
        } else if block.kind == BlockKind::ToolResult {
            let mut parts = block.json.list("content").iter();
            if let Some(index) = parts.position(is_empty_text) {
                // No probe shows this refused, and widely used clients send it for a tool that returns nothing.
                review.note(format!(
                    "`{}.content.{index}` is an empty text block in a tool result. It passed unchecked.",
                    block.path()
                ));
            }
        }
    }
}

/// An empty block is refused wherever it is, and whitespace only where its message has nothing else.
fn blank_blocks<'b>(blocks: impl Iterator<Item = &'b Block<'b>> + Clone, review: &mut Review) {
    let is_blank = |block: &Block| {
        block.kind == BlockKind::Text && block.json.block_text_as_sent().is_some_and(Text::is_blank)
    };
    for block in blocks.clone().filter(|block| is_blank(block)) {
        if is_empty_and_unmarked(block.json) {
            review.refuse(
                RuleId::TextEmpty,
                block.path(),
                format_args!("messages: {EMPTY}"),
            );
        }
    }
    if let Some(first) = blocks
        .clone()
        .next()
        .filter(|first| !is_empty_text(first.json))
        && blocks.clone().all(is_blank)
    {
        review.refuse(
            RuleId::TextBlank,
            first.path(),
            format_args!("messages: {BLANK}"),
        );
    }
}

fn is_empty_text(block: &Json) -> bool {
    block.get("text").is_some_and(Json::is_empty_text)
}

/// A cache mark on empty text has words of its own.
fn is_empty_and_unmarked(block: &Json) -> bool {
    is_empty_text(block) && block.get("cache_control").is_none()
}

/// `""` and `[]` both mean that there is none.
fn system_prompt(request: &Request, review: &mut Review) {
    let blocks = request.system();
    for (index, block) in blocks.iter().enumerate() {
        if is_empty_and_unmarked(block) {
            review.refuse(
                RuleId::TextEmpty,
                format_args!("system.{index}"),
                format_args!("system: {EMPTY}"),
            );
        }
    }
    let is_whitespace = |block: &Json| {
        block
            .block_text_as_sent()
            .is_some_and(|text| text.is_blank() && !text.is_empty())
    };
    if !blocks.is_empty() && blocks.iter().all(is_whitespace) {
        review.refuse_at(RuleId::TextBlank, "system", BLANK);
    }
}
