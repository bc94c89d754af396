//! Compaction on demand: the request for a summary, and the signed block that comes back.

use mockvisor_script::rule_catalog::RuleId;

use super::seals::is_trusted;
use super::{Context, Purpose, Review, Violation};
use crate::protocol::block::{BlockKind, Family};
use crate::request::history::Block;
use crate::request::summary::SummarySeal;
use crate::request::{Choice, Request};

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    blocks(request, context, review);
    // A token count ignores the parameter.
    if request.body.get("compaction").is_some() && context.purpose != Purpose::TokenCount {
        parameters(request, review);
        conversation(request, review);
    }
}

/// What shapes only a reply has no place in a request that gets none.
fn parameters(request: &Request, review: &mut Review) {
    let body = request.body;
    let budget = body
        .get("output_config")
        .and_then(|config| config.get("task_budget"));
    let conflicts = [
        (
            "context_management",
            body.get("context_management").is_some(),
        ),
        ("stop_sequences", !body.list("stop_sequences").is_empty()),
        ("output_config.format", request.output_schema().is_some()),
        (
            "tool_choice",
            matches!(request.tool_choice(), Choice::Any | Choice::Tool(_)),
        ),
        (
            "output_config.task_budget.remaining",
            budget.is_some_and(|budget| budget.get("remaining").is_some()),
        ),
    ];
    for (field, _) in conflicts.iter().filter(|(_, is_set)| *is_set) {
        review.refuse(
            RuleId::CompactionRequest,
            field,
            format_args!("compaction: cannot be combined with this request's `{field}`."),
        );
    }
}

fn conversation(request: &Request, review: &mut Review) {
    let history = &request.history;
    let last_reply = history.messages.last().filter(|message| !message.from_user);
    let awaits_client = last_reply.is_some_and(|reply| {
        history
            .blocks_of(reply)
            .any(|block| block.family == Family::ClientCall)
    });
    let (code, problem) = if history
        .blocks
        .iter()
        .all(|block| block.kind == BlockKind::Compaction)
    {
        (
            "compaction_nothing_to_summarize",
            "`messages` holds nothing to summarize.",
        )
    } else if awaits_client || !history.pending().is_empty() {
        (
            "compaction_incomplete_turn",
            "the last turn has a tool call without a result. Send the result first.",
        )
    } else {
        return;
    };
    review.add(
        Violation::new(
            RuleId::CompactionRequest,
            "messages",
            format_args!("compaction: {problem}"),
        )
        .with_code(code),
    );
}

fn blocks(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    let compactions = || {
        history
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.kind == BlockKind::Compaction)
    };
    let mut signed = None;
    for (index, block) in compactions() {
        if block.summary() == Some("") {
            let path = block.path();
            let message = format_args!("{path}.compaction.content: content cannot be empty");
            review.refuse(RuleId::CompactionBlock, &path, message);
        } else if block.json.get("signature").is_some() {
            signed = Some((index, block));
        }
    }
    let Some((index, block)) = signed else { return };
    let fault = if compactions()
        .filter(|(_, block)| block.summary().is_some())
        .count()
        > 1
    {
        Some((
            "compaction_block_ambiguous",
            "`messages` holds more than one `compaction` block. Send only the latest.",
        ))
    } else if index > 0 || block.aside {
        Some((
            "compaction_block_misplaced",
            "a signed `compaction` block must be the first block of `messages`, in place of those that it summarizes.",
        ))
    } else {
        signature_fault(block, context)
    };
    let path = block.path();
    if let Some((code, problem)) = fault {
        review.add(
            Violation::new(
                RuleId::CompactionBlock,
                &path,
                format_args!("{path}: {problem}"),
            )
            .with_code(code),
        );
    } else if request.context_edit("compact").is_some() {
        review.refuse_at(
            RuleId::CompactionBlock,
            path,
            "a signed `compaction` block cannot be combined with a `compact_20260112` edit.",
        );
    }
}

fn signature_fault(block: &Block, context: Context) -> Option<(&'static str, &'static str)> {
    match SummarySeal::of(block) {
        Some(seal) if Some(seal.content) == block.summary().map(SummarySeal::hash) => None,
        Some(_) => Some((
            "compaction_content_mismatch",
            "the `content` of the `compaction` block differs from what was signed.",
        )),
        None if block
            .seal()
            .is_none_or(|signature| is_trusted(signature, context)) =>
        {
            None
        }
        None => Some((
            "compaction_signature_invalid",
            "Invalid `signature` in `compaction` block",
        )),
    }
}

/// How many messages come before the last summary of a threshold compaction. A signed one must come first.
pub(super) fn ignored_messages(request: &Request) -> usize {
    let history = &request.history;
    let summary = history.summary_index().map(|index| &history.blocks[index]);
    let is_signed = |block: &Block| {
        block.kind == BlockKind::Compaction && block.json.get("signature").is_some()
    };
    match summary {
        Some(summary) if !history.blocks.iter().any(is_signed) => summary.sent_at.0,
        _ => 0,
    }
}
