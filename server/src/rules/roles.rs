//! Where `system` messages may stand, and which blocks each role may hold.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use super::headers::Declared;
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::history::Block;

/// Placement comes before the model's support for the role.
pub(super) fn system_messages(request: &Request, review: &mut Review) {
    let sent = request.body.list("messages");
    let Some(first) = sent.iter().position(is_system) else {
        return;
    };
    // One that only sets `output_config` may stand anywhere.
    let placed: Vec<(usize, &Json)> = sent
        .iter()
        .enumerate()
        .filter(|(_, message)| !is_directive(message))
        .collect();
    let runs: Vec<_> = placed
        .chunk_by(|left, right| is_system(left.1) && is_system(right.1))
        .collect();
    for (number, run) in runs
        .iter()
        .enumerate()
        .filter(|(_, run)| is_system(run[0].1))
    {
        let before = number.checked_sub(1).map(|before| runs[before][0].1);
        let after = runs.get(number + 1).map(|after| after[0].1);
        place_run(run, before, after, review);
    }
    if request.model.is_some_and(|model| !model.system_role) {
        let path = format_args!("messages.{first}.role");
        review.refuse(
            RuleId::SystemRole,
            path,
            "role 'system' is not supported on this model",
        );
    }
}

fn place_run(
    run: &[(usize, &Json)],
    before: Option<&Json>,
    after: Option<&Json>,
    review: &mut Review,
) {
    const EXCEPTION: &str =
        "the directive-only form (content: [] with output_config) is accepted at any position";
    if let Some((index, _)) = run.iter().find(|(_, message)| has_no_content(message)) {
        let path = format_args!("messages.{index}");
        return review.refuse_at(
            RuleId::ContentEmpty,
            path,
            "system content must contain at least one block",
        );
    }
    let (first, last) = (run[0].0, run[run.len() - 1].0);
    let (index, problem) = match (before, after) {
        (None, _) => (
            first,
            "use the top-level 'system' parameter for the initial system prompt",
        ),
        (Some(before), _)
            if before.text("role") == Some("assistant") && !ends_in_server_result(before) =>
        {
            (
                first,
                "role 'system' must follow a 'user' message or an 'assistant' message ending in a server tool result",
            )
        }
        (_, Some(after)) if after.text("role") == Some("user") => (
            last,
            "role 'system' must precede an 'assistant' message or end the array",
        ),
        _ => return,
    };
    review.refuse_at(
        RuleId::SystemPlacement,
        format_args!("messages.{index}"),
        format_args!("{problem}; {EXCEPTION}"),
    );
}

fn is_system(message: &Json) -> bool {
    message.text("role") == Some("system")
}

fn has_no_content(message: &Json) -> bool {
    message
        .get("content")
        .is_none_or(|content| content.blocks().is_empty() || content.is_empty_text())
}

fn is_directive(message: &Json) -> bool {
    is_system(message) && has_no_content(message) && message.get("output_config").is_some()
}

fn ends_in_server_result(message: &Json) -> bool {
    let last = message
        .list("content")
        .last()
        .and_then(|block| block.text("type"));
    last.is_some_and(|name| BlockKind::of(name).family() == Family::ServerResult)
}

pub(super) fn blocks(request: &Request, declared: &Declared, review: &mut Review) {
    let history = &request.history;
    for block in history.blocks.iter().filter(|block| block.aside) {
        if !matches!(
            block.kind,
            BlockKind::Text | BlockKind::ToolAddition | BlockKind::ToolRemoval | BlockKind::Unknown
        ) {
            misplaced(
                block,
                "role 'system' supports text, tool_addition, and tool_removal blocks only",
                review,
            );
        }
    }
    for message in &history.messages {
        for block in history.blocks_of(message) {
            if message.from_user {
                user_block(block, review);
            } else {
                assistant_block(block, declared, review);
            }
        }
    }
}

fn user_block(block: &Block, review: &mut Review) {
    let name = block.type_name;
    match block.family {
        Family::Thinking => misplaced(
            block,
            "thinking blocks may only be in `assistant` messages",
            review,
        ),
        Family::ClientCall | Family::ServerCall | Family::ServerResult => {
            misplaced(
                block,
                format_args!("`{name}` blocks can only be in `assistant` messages"),
                review,
            );
        }
        _ => tool_change(block, review),
    }
}

fn assistant_block(block: &Block, declared: &Declared, review: &mut Review) {
    let name = block.type_name;
    let is_input_only = matches!(block.kind, BlockKind::Image | BlockKind::SearchResult)
        || block.kind == BlockKind::Document && declared.is_new_version();
    if is_input_only {
        misplaced(
            block,
            format_args!("'{name}' blocks are not permitted within assistant turns."),
            review,
        );
    } else if block.kind == BlockKind::ToolResult {
        misplaced(
            block,
            "`tool_result` blocks can only be in `user` messages",
            review,
        );
    } else {
        tool_change(block, review);
    }
}

fn tool_change(block: &Block, review: &mut Review) {
    if matches!(block.kind, BlockKind::ToolAddition | BlockKind::ToolRemoval) {
        misplaced(
            block,
            format_args!(
                "'{}' blocks are only permitted within `role: \"system\"` messages",
                block.type_name
            ),
            review,
        );
    }
}

fn misplaced(block: &Block, problem: impl std::fmt::Display, review: &mut Review) {
    // Of a call or a result, the API names only the message.
    let key = match block.family {
        Family::ClientCall | Family::ClientResult | Family::ServerCall | Family::ServerResult => "",
        _ => ".content",
    };
    review.refuse(
        RuleId::BlockRole,
        block.path(),
        format_args!("messages.{}{key}: {problem}", block.sent_at.0),
    );
}
