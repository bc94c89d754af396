//! Thinking signatures and redacted advice, which must open again, and thinking that must stay as it came.

use std::collections::HashSet;

use super::{Context, Review};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::request::history::Block;
use crate::rule_catalog::RuleId;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    // Whatever comes before the last summary is ignored.
    let start = history.summary_index().unwrap_or(0);
    for message in history
        .messages
        .iter()
        .filter(|message| message.blocks.end > start)
    {
        let blocks = &history.blocks[message.blocks.start.max(start)..message.blocks.end];
        let mut thinking_blocks = 0;
        for block in blocks {
            if matches!(block.family, Family::Thinking | Family::ServerResult) {
                must_open(block, context, review);
                thinking_blocks += usize::from(block.family == Family::Thinking);
            }
        }
        if thinking_blocks > 1 {
            must_belong_together(blocks, context, review);
        }
    }
}

/// Whether a blob that does not open passes all the same.
pub(super) fn is_trusted(blob: &str, context: Context) -> bool {
    (context.fake.accept_foreign_blobs && !blob.is_empty())
        || context.script.0.raw_seals.contains(blob)
}

/// The signature carries the thought, so the text that a thinking block shows is not compared with it.
fn must_open(block: &Block, context: Context, review: &mut Review) {
    if block.opened.is_some() || block.seal().is_none_or(|blob| is_trusted(blob, context)) {
        return;
    }
    let path = block.path();
    match block.kind {
        BlockKind::AdvisorToolResult => review.refuse(
            RuleId::AdvisorBlob,
            format_args!("{path}.content.encrypted_content"),
            "Advisor tool result content could not be processed.",
        ),
        BlockKind::RedactedThinking => review.refuse_at(
            RuleId::ThinkingSignature,
            path,
            "Invalid `data` in `redacted_thinking` block",
        ),
        _ => review.refuse_at(
            RuleId::ThinkingSignature,
            path,
            "Invalid `signature` in `thinking` block",
        ),
    }
}

/// One message holds no thinking block twice, and none from the answer to another request.
fn must_belong_together(blocks: &[Block], context: Context, review: &mut Review) {
    let mut seen = HashSet::new();
    // The message as it was sent, and the origin of its thinking so far.
    let mut earlier: Option<(usize, u64)> = None;
    for block in blocks {
        if block.kind == BlockKind::Fallback {
            earlier = None;
        }
        let Some(signature) = block.seal().filter(|_| block.family == Family::Thinking) else {
            continue;
        };
        let is_repeated =
            !seen.insert(signature) && !context.script.0.raw_seals.contains(signature);
        let own = block
            .thought()
            .and_then(|thought| Some((block.sent_at.0, thought.origin?)));
        let is_stray = earlier
            .zip(own)
            .is_some_and(|(earlier, own)| earlier.0 == own.0 && earlier.1 != own.1);
        earlier = own.or(earlier);
        if is_repeated || is_stray {
            let problem = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be \
                           modified. These blocks must remain as they were in the original response.";
            return review.refuse_at(RuleId::ThinkingEdited, block.path(), problem);
        }
    }
}
