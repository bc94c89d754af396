//! Thinking signatures, redacted advice and search results, which must open again, and thinking that must stay as it came.

use std::collections::HashSet;

use mockvisor_script::rule_catalog::RuleId;

use super::{Context, Review};
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::request::history::Block;
use crate::request::thought::Neighbours;
use crate::seal::{self, Purpose};

const MODIFIED: &str = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be \
                        modified. These blocks must remain as they were in the original response.";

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
                if block.kind == BlockKind::WebSearchToolResult {
                    pages_must_open(block, context, review);
                }
                thinking_blocks += usize::from(block.family == Family::Thinking);
            }
        }
        if thinking_blocks > 1 {
            must_belong_together(blocks, context, review);
        }
    }
    let is_reported = review.violations.iter().any(|violation| {
        matches!(
            violation.rule,
            RuleId::ThinkingEdited | RuleId::ThinkingSignature
        )
    });
    if let Some(latest) = history.messages.iter().rfind(|message| !message.from_user)
        && latest.blocks.end > start
        && !is_reported
        && let Some(block) =
            first_out_of_its_run(&history.blocks[latest.blocks.start.max(start)..latest.blocks.end])
    {
        review.refuse_at(RuleId::ThinkingEdited, block.path(), MODIFIED);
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
    let (path, thought) = (block.path(), block.json.text("thinking"));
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
        _ if block.seal() == Some("") && thought.is_some_and(|text| text.trim().is_empty()) => {
            let lacking = if thought == Some("") {
                "thinking"
            } else {
                "non-whitespace thinking"
            };
            let message =
                format_args!("{path}.thinking: each thinking block must contain {lacking}");
            review.refuse(RuleId::ThinkingSignature, &path, message);
        }
        _ => review.refuse_at(
            RuleId::ThinkingSignature,
            path,
            "Invalid `signature` in `thinking` block",
        ),
    }
}

/// Only the API can tell whether it sealed a page, so one passes that looks as if it had. A recorder may have masked one.
fn pages_must_open(result: &Block, context: Context, review: &mut Review) {
    let passes = |blob: &str| {
        context.now_ms.is_none() && !blob.is_empty()
            || is_trusted(blob, context)
            || seal::is_foreign(blob)
            || context.fake.sealer.open(Purpose::Opaque, blob).is_some()
    };
    let pages = result.json.list("content").iter();
    if !pages
        .filter_map(|page| page.text("encrypted_content"))
        .all(passes)
    {
        let problem = "Invalid `encrypted_content` in `search_result` block";
        review.refuse_at(RuleId::SearchBlob, result.path(), problem);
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
            return review.refuse_at(RuleId::ThinkingEdited, block.path(), MODIFIED);
        }
    }
}

/// The first thought that stands beside other thinking than it was served with. A whole run may be left out.
fn first_out_of_its_run<'b, 'a>(blocks: &'b [Block<'a>]) -> Option<&'b Block<'a>> {
    let is_thinking = |block: &&Block| block.family == Family::Thinking;
    let mut blocks = blocks
        .iter()
        .filter(|block| !block.is_blank_text())
        .peekable();
    let mut before: Option<&Block> = None;
    while let Some(block) = blocks.next() {
        if let Some(served) = block.thought().and_then(|thought| thought.neighbours) {
            // Two whole responses may follow each other, each in a message of its own.
            let starts_response = served.before == 0
                && before.is_some_and(|before| {
                    before.sent_at.0 != block.sent_at.0
                        && before.thought().map(|thought| thought.origin)
                            != block.thought().map(|thought| thought.origin)
                });
            let follows_other = served.before != Neighbours::hash(before.and_then(Block::seal));
            let ends_early = served.has_one_after && !blocks.peek().is_some_and(is_thinking);
            if (follows_other && !starts_response) || ends_early {
                return Some(block);
            }
        }
        before = Some(block).filter(is_thinking);
    }
    None
}
