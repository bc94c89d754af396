//! Client calls and their results, which open the next message.
//!
//! The API numbers messages and blocks in these errors after merging messages of one role.

use std::collections::{HashMap, HashSet};

use mockvisor_script::rule_catalog::RuleId;

use super::{Review, callers, prefill};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::request::history::{Block, Message};
use crate::request::token::Token;

struct Call {
    /// The number of the message that made it.
    message: usize,
    is_client_call: bool,
    is_answered: bool,
}

pub(super) fn client_calls(request: &Request, review: &mut Review) {
    let history = &request.history;
    let mut calls: HashMap<&str, Call> = HashMap::with_capacity(history.blocks.len() / 2);
    // A result with the status `running` keeps its call open for more, in any later message.
    let mut running: HashSet<&str> = HashSet::new();
    for (number, message) in history.messages.iter().enumerate() {
        let index = message.index;
        for (position, block) in history.blocks_of(message).enumerate() {
            let id = block.id;
            match block.family {
                Family::ClientCall | Family::ServerCall if !id.is_empty() => {
                    // An id may come again in a later message, but not in the same one.
                    let is_client_call = block.family == Family::ClientCall;
                    let earlier = calls.insert(
                        id,
                        Call {
                            message: number,
                            is_client_call,
                            is_answered: false,
                        },
                    );
                    if earlier.is_some_and(|earlier| {
                        earlier.message == number && (is_client_call || earlier.is_client_call)
                    }) {
                        let message = format_args!(
                            "messages.{index}.content.{position}: `tool_use` ids must be unique"
                        );
                        review.refuse(RuleId::ToolIdRepeated, block.path(), message);
                    }
                }
                Family::ClientResult if running.remove(id) => {}
                Family::ClientResult if !id.is_empty() => match calls.get_mut(id) {
                    Some(call) if call.is_client_call && call.message + 1 == number => {
                        if std::mem::replace(&mut call.is_answered, true) {
                            let message = format_args!(
                                "messages.{index}.content.{position}: each tool_use must have a single result. \
                                 Found multiple `tool_result` blocks with id: {id}"
                            );
                            review.refuse(RuleId::ToolResultRepeated, block.path(), message);
                        }
                    }
                    _ => {
                        let message = format_args!(
                            "messages.{index}.content.{position}: unexpected `tool_use_id` found in `tool_result` \
                             blocks: {id}. Each `tool_result` block must have a corresponding `tool_use` block in \
                             the previous message."
                        );
                        review.refuse(RuleId::ToolResultOrphan, block.path(), message);
                    }
                },

                _ => {}
            }
            if block.family == Family::ClientResult && block.json.text("status") == Some("running")
            {
                running.insert(id);
            }
        }
        if message.from_user && number > 0 {
            unanswered(
                request,
                &history.messages[number - 1],
                Some(message),
                review,
            );
        }
    }
    // A resumed response is still to end, and so its calls are not due yet.
    let is_resumed = request.enables_resumption() && Token::sent(request.body).is_some();
    if let Some(last) = history
        .messages
        .last()
        .filter(|last| !last.from_user && !is_resumed)
    {
        unanswered(request, last, None, review);
    }
}

fn unanswered(request: &Request, asking: &Message, next: Option<&Message>, review: &mut Review) {
    let history = &request.history;
    let calls = history
        .blocks_of(asking)
        .filter(|block| block.family == Family::ClientCall && !block.id.is_empty());
    let results = next.into_iter().flat_map(|next| history.blocks_of(next));
    let results = results
        .take_while(|block| block.family == Family::ClientResult)
        .map(|block| block.id);
    let end = end_of_part(request, asking, review);
    let is_cut_off = |call: &Block| {
        end.is_some_and(|end| call.sent_at < end.sent_at) && callers::source(call).is_none()
    };
    if end.is_none() && calls.clone().map(|call| call.id).eq(results.clone()) {
        return;
    }
    let answered: HashSet<&str> = results.collect();
    let missing: Vec<&Block> = calls
        .filter(|call| !answered.contains(call.id) || is_cut_off(call))
        .collect();
    if let Some(first) = missing.first() {
        // At the end of the history, the API reads text that follows an answered call as a prefill.
        if end.is_some_and(|end| end.kind == BlockKind::Text)
            && next.is_some_and(|next| next.blocks.end == history.blocks.len())
            && missing.iter().all(|call| answered.contains(call.id))
            && request.model.is_some_and(|model| !model.prefill)
        {
            return review.refuse(
                RuleId::ToolResultMissing,
                first.path(),
                prefill::UNSUPPORTED,
            );
        }
        let mut ids: Vec<&str> = missing.iter().map(|call| call.id).collect();
        ids.sort_unstable();
        let ids = ids.join(", ");
        let message = format_args!(
            "messages.{}: `tool_use` ids were found without `tool_result` blocks immediately after: {ids}. Each \
             `tool_use` block must have a corresponding `tool_result` block in the next message.",
            next.unwrap_or(asking).index
        );
        review.refuse(RuleId::ToolResultMissing, first.path(), message);
    }
}

/// The last block after a call at which the API ends the assistant's part. A result comes too late for a call before it.
fn end_of_part<'r, 'a>(
    request: &'r Request<'a>,
    asking: &Message,
    review: &mut Review,
) -> Option<&'r Block<'a>> {
    let blocks = &request.history.blocks[asking.blocks.clone()];
    let first_call = blocks
        .iter()
        .position(|block| block.family == Family::ClientCall && callers::source(block).is_none())?;
    let mut later = blocks[first_call + 1..].iter().filter(|block| !block.aside);
    let has_thinking = || blocks.iter().any(|block| block.family == Family::Thinking);
    later.rfind(|block| match block.kind {
        BlockKind::Fallback => true,
        BlockKind::Text if block.is_blank_text() => false,
        BlockKind::Text if has_thinking() => true,
        // Refused in a probe of 2026-05, and accepted in one of 2026-09.
        BlockKind::Text => {
            review.note(format!(
                "`{}` is text after a tool call. It passed, but the API may refuse that.",
                block.path()
            ));
            false
        }
        _ => block.family == Family::ServerResult && callers::source(block).is_none(),
    })
}
