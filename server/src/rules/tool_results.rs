//! What a tool result may hold, and what it must repeat of its call.

use std::collections::HashMap;

use mockvisor_script::rule_catalog::RuleId;

use super::{Review, callers, toolsets};
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::history::Block;

pub(super) fn check(request: &Request, review: &mut Review) {
    // Few calls have a toolset or come from code, so only those are kept.
    let mut special_calls: HashMap<&str, &Block> = HashMap::new();
    for block in &request.history.blocks {
        match block.kind {
            BlockKind::ToolUse
                if block.json.get("toolset_name").is_some() || callers::source(block).is_some() =>
            {
                special_calls.insert(block.id, block);
            }
            BlockKind::ToolUse if !special_calls.is_empty() => _ = special_calls.remove(block.id),
            BlockKind::ToolResult => {
                let call = special_calls.get(block.id).copied();
                if block.json.text("toolset_name")
                    != call.and_then(|call| call.json.text("toolset_name"))
                {
                    let problem = "a tool_result must carry the paired tool_use's toolset_name, and none if that has none.";
                    review.refuse_at(RuleId::ToolsetName, block.path(), problem);
                } else if let Some((rule, problem)) = content_fault(block.json, call) {
                    let path = block.path();
                    review.refuse(rule, &path, format_args!("{path}.tool_result: {problem}"));
                }
                status(request, block, call.is_some(), review);
                references(request, block, block.json.list("content"), review);
            }
            BlockKind::OtherServerResult => {
                let found = block
                    .json
                    .get("content")
                    .map(|content| content.list("tool_references"));
                references(request, block, found.unwrap_or_default(), review);
            }
            _ => {}
        }
    }
}

/// `call` is given if it is to a toolset's member, or comes from code.
fn content_fault(result: &Json, call: Option<&Block>) -> Option<(RuleId, String)> {
    let parts = result.get("content").map_or(&[][..], Json::blocks);
    let types = || parts.iter().map(|part| part.text("type").unwrap_or("text"));
    let holds_only = |allowed: &[&str]| types().all(|name| allowed.contains(&name));
    let toolset = call.and_then(|call| call.json.text("toolset_name"));
    let member = call.filter(|_| toolset == Some("browser")).map(Block::name);

    if let Some(problem) = toolsets::browser_state_fault(result, member) {
        return Some((RuleId::BrowserState, problem.into()));
    }
    if result.is_true("is_error") && parts.iter().all(Json::is_empty_text) {
        return Some((
            RuleId::ToolErrorContent,
            "content cannot be empty if `is_error` is true".into(),
        ));
    }
    if result.is_true("is_error") && !holds_only(&["text"]) {
        return Some((
            RuleId::ToolErrorContent,
            "all content must be type `text` if `is_error` is true".into(),
        ));
    }
    let problem = if let Some(kind) = toolset.and_then(toolsets::kind_of) {
        let allowed = if member.is_some() {
            "image, text, or browser_state"
        } else {
            "image or text"
        };
        (!holds_only(&["image", "text", "browser_state"]))
            .then(|| format!("{kind} member tool_result content must be {allowed} blocks only"))?
    } else if call.and_then(callers::source).is_some() && !holds_only(&["text"]) {
        "the result of a programmatic tool call must be a string or `text` blocks".into()
    } else if types().any(|name| name == "search_result") && !holds_only(&["search_result"]) {
        "if any blocks in a tool result are of type `search_result`, all blocks must be of that type".into()
    } else {
        return None;
    };
    Some((RuleId::ToolResultContent, problem))
}

fn status(request: &Request, result: &Block, is_special_call: bool, review: &mut Review) {
    let can_wait = || {
        request
            .tools
            .iter()
            .any(|tool| tool.kind.starts_with("wait_"))
    };
    let problem = match result.json.text("status") {
        Some(_) if result.json.get("is_error").is_some() => {
            "`status` and `is_error` cannot be sent together."
        }
        Some("running") if !can_wait() => "a `status` of `running` needs the `wait_20261101` tool.",
        Some("running") if is_special_call => {
            "a `status` of `running` is only for a direct call to a custom tool."
        }
        _ => return,
    };
    review.refuse_at(RuleId::ToolResultStatus, result.path(), problem);
}

fn references(request: &Request, result: &Block, parts: &[Json], review: &mut Review) {
    let mut names = parts.iter().filter_map(|part| part.text("tool_name"));
    if (1..parts.len()).contains(&names.clone().count()) {
        let message = "Tool definitions/code execution functions cannot be mixed with other content in a tool_result.";
        review.refuse(RuleId::ToolReference, result.path(), message);
    }
    if let Some(name) = names.find(|name| !request.may_have_tool(name)) {
        let message = format_args!("Tool reference '{name}' not found in available tools");
        review.refuse(RuleId::ToolReference, result.path(), message);
    }
}
