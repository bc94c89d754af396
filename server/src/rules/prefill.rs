//! A final assistant message, which the model is to go on from.

use super::{Context, Purpose, Review};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::rule_catalog::RuleId;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let Some(model) = request.model else { return };
    if context.paused || context.purpose == Purpose::TokenCount || !is_prefill(request) {
        return;
    }
    let path = format_args!("messages.{}", request.body.list("messages").len() - 1);
    let last_text = request.history.blocks.last().and_then(|block| block.text());
    if !model.prefill {
        let message = "This model does not support assistant message prefill. The conversation must end with a user message.";
        review.refuse(RuleId::Prefill, path, message);
    } else if last_text.is_some_and(|text| text.ends_with(char::is_whitespace)) {
        review.refuse(
            RuleId::PrefillWhitespace,
            path,
            "messages: final assistant content cannot end with trailing whitespace",
        );
    }
}

/// A turn that stops on a server call, on its result or on a summary was paused, whoever served it.
fn is_prefill(request: &Request) -> bool {
    let history = &request.history;
    let stopped_midway = history.blocks.last().is_some_and(|block| {
        block.family == Family::ServerResult || block.kind == BlockKind::Compaction
    });

    history.ends_with_assistant
        && !stopped_midway
        && !request.enables_resumption()
        && history.pending().is_empty()
        && ["compaction", "fallback_credit_token"]
            .iter()
            .all(|key| request.body.get(key).is_none())
}
