//! What a `system` message may change in the middle of a conversation: the effort, the tools, or one turn alone.

use std::collections::{HashMap, HashSet};

use mockvisor_script::models::ThinkingBinding;
use mockvisor_script::rule_catalog::RuleId;

use super::{Review, Violation};
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::history::Block;

pub(super) fn check(request: &Request, review: &mut Review) {
    let sent = request.body.list("messages").iter().enumerate();
    let mut in_effect = request
        .body
        .get("output_config")
        .and_then(|config| config.text("effort"));
    for (index, message) in sent.filter(|(_, message)| message.text("role") == Some("system")) {
        if message.text("clear_at") == Some("next_user_message") {
            turn_scoped(index, message, review);
        }
        if let Some(effort) = message
            .get("output_config")
            .and_then(|config| config.text("effort"))
        {
            effort_change(request, index, effort, in_effect.replace(effort), review);
        }
    }
    tool_changes(request, review);
}

fn turn_scoped(index: usize, message: &Json, review: &mut Review) {
    const SCOPE: &str = "(clear_at: 'next_user_message')";
    const NOT_PERMITTED: &str = "is not permitted on a turn-scoped system message";
    let blocks = message.list("content");
    let (rule, path) = (RuleId::TurnScopedMessage, format_args!("messages.{index}"));
    if blocks
        .iter()
        .any(|block| block.text("type") != Some("text"))
    {
        review.refuse_at(
            rule,
            path,
            format_args!("a turn-scoped system message supports text blocks only {SCOPE}"),
        );
    } else if message.get("output_config").is_some() {
        review.refuse_at(
            rule,
            path,
            format_args!("output_config {NOT_PERMITTED} {SCOPE}"),
        );
    } else if let Some(marked) = blocks
        .iter()
        .position(|block| block.get("cache_control").is_some())
    {
        let problem = format_args!("cache_control {NOT_PERMITTED} {SCOPE}");
        review.refuse_at(rule, format_args!("{path}.content.{marked}"), problem);
    }
}

fn effort_change(
    request: &Request,
    index: usize,
    effort: &str,
    before: Option<&str>,
    review: &mut Review,
) {
    let Some(model) = request.model else { return };
    let path = format_args!("messages.{index}");
    if !model.per_turn_effort {
        let message = "output_config.effort requires a model that supports per-turn effort; this model does not";
        return review.refuse(
            RuleId::EffortChange,
            format_args!("{path}.output_config.effort"),
            message,
        );
    }
    // The vendor states this of the 5.5 models, and gives the default level only for `between_tools`.
    let fixed = match request.thinking_type() {
        Some("between_tools") => before.or(Some("high")),
        Some("disabled") if model.thinking_binding != ThinkingBinding::None => before,
        _ => None,
    };
    if let Some(fixed) = fixed.filter(|fixed| *fixed != effort) {
        let problem = format_args!(
            "output_config.effort '{effort}' differs from the '{fixed}' in effect before it; effort cannot change \
             when thinking is disabled on this model. Use effort '{fixed}', or enable thinking."
        );
        review.refuse_at(RuleId::EffortChange, path, problem);
    }
}

/// A change names a tool or an MCP server that is defined by then, or defines a tool under a name that is free for it.
fn tool_changes(request: &Request, review: &mut Review) {
    let is_change = |block: &&Block| {
        block.aside && matches!(block.kind, BlockKind::ToolAddition | BlockKind::ToolRemoval)
    };
    let mut changes = request.history.blocks.iter().filter(is_change).peekable();
    // A summary records the tools that the messages in its place defined.
    if changes.peek().is_none() || request.history.summary_index().is_some() {
        return;
    }
    let declared = request.body.list("tools");
    let mut families: HashMap<&str, &str> = declared
        .iter()
        .filter_map(|tool| Some((tool.text("name")?, family(tool))))
        .collect();
    let has_toolset = declared
        .iter()
        .any(|tool| tool.get("name").is_none() && family(tool) != "mcp_toolset");
    let servers = request.body.list("mcp_servers").iter();
    let servers: HashSet<&str> = servers.filter_map(|server| server.text("name")).collect();
    for block in changes {
        let Some(tool) = block.json.get("tool") else {
            continue;
        };
        let unknown = |what: &str, name: &str| {
            let problem = format!("tool_addition/tool_removal references unknown {what} '{name}'");
            ("tool_reference_unresolved", problem)
        };
        let (code, problem) = if let Some(server) = tool.text("server_name") {
            if servers.contains(server) {
                continue;
            }
            unknown("MCP server", server)
        } else if let Some(name) = tool.text("name") {
            if has_toolset || families.contains_key(name) {
                continue;
            }
            unknown("tool", name)
        } else if let Some(definition) = tool.get("definition")
            && let Some(name) = definition.text("name")
            && families
                .insert(name, family(definition))
                .is_some_and(|earlier| earlier != family(definition))
        {
            (
                "tool_name_conflict",
                format!("the name '{name}' already belongs to a tool of a different type"),
            )
        } else {
            continue;
        };
        let path = block.path();
        review.add(
            Violation::new(RuleId::ToolChange, &path, format_args!("{path}: {problem}"))
                .with_code(code),
        );
    }
}

/// A tool's type without its date.
fn family<'a>(tool: &'a Json) -> &'a str {
    let kind = tool.text("type").unwrap_or("custom");
    kind.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_')
}
