//! A final assistant message, which the model is to go on from.

use mockvisor_script::rule_catalog::RuleId;

use super::{Context, Purpose, Review};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;

pub(super) const UNSUPPORTED: &str = "This model does not support assistant message prefill. The conversation must end with a user message.";

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let Some(model) = request.model else { return };
    if context.paused || context.purpose == Purpose::TokenCount || !is_prefill(request) {
        return;
    }
    let path = format_args!("messages.{}", request.body.list("messages").len() - 1);
    let last_text = request.history.blocks.last().and_then(|block| block.text());
    let history = &request.history;
    let mut prefill = history
        .messages
        .last()
        .into_iter()
        .flat_map(|message| history.blocks_of(message));
    let thought = prefill.find(|block| block.kind == BlockKind::Thinking);
    if !model.prefill {
        review.refuse(RuleId::Prefill, path, UNSUPPORTED);
    } else if request.output_schema().is_some() {
        let message = "Your API request included an `assistant` message in the final position, which would pre-fill \
                       the `assistant` response. When using output format, pre-filling the `assistant` response is \
                       not supported.";
        review.refuse(RuleId::PrefillSetting, path, message);
    } else if let Some(thought) = thought.filter(|_| !request.thinks()) {
        let problem = "When thinking is disabled, an `assistant` message in the final position cannot contain \
                       `thinking`. To use thinking blocks, enable `thinking` in your request.";
        review.refuse_at(RuleId::PrefillSetting, thought.path(), problem);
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
