//! The context window.

use mockvisor_script::rule_catalog::RuleId;

use super::{Context, Purpose, Review};
use crate::prompt::Prompt;

pub(super) fn check(prompt: &Prompt, context: Context, review: &mut Review) {
    // Counting is how a client finds out, and the server may compact the prompt before the model reads it.
    let may_compact = prompt
        .compaction_trigger()
        .is_some_and(|trigger| prompt.tokens > trigger);
    if context.purpose == Purpose::TokenCount || may_compact {
        return;
    }
    let mut window = prompt.model.context;
    if prompt.request.has_beta("context-1m") {
        window = window.max(1_000_000);
    }
    if prompt.tokens > window {
        let message = format_args!(
            "prompt is too long: {} tokens > {window} maximum",
            prompt.tokens
        );
        review.refuse(RuleId::ContextWindow, "messages", message);
    }
}
