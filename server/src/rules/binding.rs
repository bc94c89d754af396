//! Thinking whose prefix has changed: refused or let through, by model, request and account.

use mockvisor_script::models::ThinkingBinding;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::settings::PrefixMismatch;

use super::{Context, Purpose, Review};
use crate::prompt::Prompt;
use crate::prompt::binding::{self, BINDING_BETA, Cause};

pub(super) fn check(prompt: &Prompt, context: Context, review: &mut Review) {
    let Prompt { request, model, .. } = *prompt;
    let history = &request.history;
    let Some(first) = prompt
        .mismatches
        .iter()
        .find(|mismatch| mismatch.cause != Cause::Model)
    else {
        return;
    };
    let path = history.blocks[first.block].path();
    let difference = match first.cause {
        Cause::System => "The `system` prompt differs from the one that it was created with.",
        Cause::Tools => "The `tools` list differs from the one that it was created with.",
        Cause::Thinking => "A thinking block before it is missing or out of place.",
        Cause::Messages | Cause::Model => {
            "The messages before it differ from those that it was created after."
        }
    };
    if first.is_dropped {
        return review.note(format!("The thinking at {path} was dropped. {difference}"));
    }
    let account_refuses = context.script.file().prefix_mismatch == PrefixMismatch::Error;
    let refuses_by_default = model.thinking_binding == ThinkingBinding::Always || account_refuses;
    let is_refused = binding::asked_behavior(request) == Some("error")
        || (refuses_by_default && context.purpose != Purpose::BatchItem);
    if !is_refused {
        return review.note(format!(
            "The thinking at {path} is bound to a different conversation. {difference} It passed, but {} refuses \
             this for some accounts, as a script with `prefix_mismatch: error` does.",
            model.id
        ));
    }

    // This error numbers the messages after merging system messages too.
    let number = history
        .messages
        .partition_point(|message| message.blocks.end <= first.block);
    let position = first.block - history.messages[number].blocks.start;
    let needs_beta = if request.has_beta(BINDING_BETA) {
        String::new()
    } else {
        format!(" That setting requires the `{BINDING_BETA}` value in the `anthropic-beta` header.")
    };
    let message = format_args!(
        "messages.{number}.content.{position}: Invalid `signature` in `thinking` block. The block is bound to a \
         different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \
         \"drop_block\".{needs_beta} {difference}"
    );
    review.refuse(RuleId::ThinkingPrefix, path, message);
}
