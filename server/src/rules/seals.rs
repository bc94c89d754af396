//! Thinking signatures and redacted advice, which must open again.

use super::catalog::RuleId;
use super::{Context, Review};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::request::history::Block;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    let latest_reply = history.messages.iter().rfind(|message| !message.from_user);
    for (index, block) in history.blocks.iter().enumerate() {
        if matches!(block.family, Family::Thinking | Family::ServerResult) {
            seal(
                block,
                latest_reply.is_some_and(|reply| reply.blocks.contains(&index)),
                context,
                review,
            );
        }
    }
}

fn seal(block: &Block, in_latest_reply: bool, context: Context, review: &mut Review) {
    let Some(seal) = block.seal() else { return };
    if context.fake.accept_foreign_blobs || context.script.0.raw_seals.contains(seal) {
        return;
    }
    // Hidden thinking is sealed as the empty text, and then the API ignores what the block says.
    let edited = |signed: &str| !signed.is_empty() && block.json.text("thinking") != Some(signed);
    match (block.kind, block.opened.as_deref()) {
        (BlockKind::AdvisorToolResult, None) => {
            let path = format_args!("{}.content.encrypted_content", block.path());
            review.refuse(
                RuleId::AdvisorBlob,
                path,
                "Advisor tool result content could not be processed.",
            );
        }
        (BlockKind::RedactedThinking, None) => {
            review.refuse_at(
                RuleId::ThinkingSignature,
                block.path(),
                "Invalid `data` in `redacted_thinking` block",
            );
        }
        (BlockKind::Thinking, Some(signed)) if edited(signed) && in_latest_reply => {
            let problem = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be \
                           modified. These blocks must remain as they were in the original response.";
            review.refuse_at(RuleId::ThinkingEdited, block.path(), problem);
        }
        (BlockKind::Thinking, Some(signed)) if edited(signed) => {
            review.note(format!(
                "The thinking at {} is not the text that was signed.",
                block.path()
            ));
        }
        (BlockKind::Thinking, None) => {
            review.refuse_at(
                RuleId::ThinkingSignature,
                block.path(),
                "Invalid `signature` in `thinking` block",
            );
        }
        _ => {}
    }
}
