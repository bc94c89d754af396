//! Tools that the model's code may call: what a request cannot combine them with, and the container that code runs in.

use std::collections::{HashMap, HashSet};

use mockvisor_script::rule_catalog::RuleId;

use super::headers::SKILLS_BETA;
use super::{Context, Purpose, Review, strict};
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::container::{self, LIFETIME_MS};
use crate::protocol::json::Json;
use crate::request::history::Block;
use crate::request::{Choice, Request, Tool};

/// The caller of the web tools that filter their results by code.
const DEFAULT_CALLER: &str = "code_execution_20260120";

/// The id of the code execution call that a block comes from, if the model did not make its call directly.
pub(super) fn source<'a>(block: &Block<'a>) -> Option<&'a str> {
    block.json.get("caller")?.text("tool_id")
}

fn callers<'a>(tool: &Tool<'a>) -> Vec<&'a str> {
    match tool.json.get("allowed_callers") {
        Some(callers) => callers.items().iter().filter_map(Json::as_text).collect(),
        None if tool.is_called_by_code() => vec![DEFAULT_CALLER],
        None => vec!["direct"],
    }
}

pub(super) fn tools(request: &Request, review: &mut Review) {
    let called_by_code = request
        .tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_called_by_code());
    if called_by_code.clone().next().is_none() {
        return;
    }
    for (index, tool) in called_by_code.clone().filter(|(_, tool)| tool.is_custom()) {
        let problem = if tool.json.is_true("strict") {
            "Tools with strict=true are not supported with programmatic tool calling."
        } else if tool
            .json
            .get("input_schema")
            .is_some_and(strict::is_recursive)
        {
            "Circular $ref detected. A tool that code may call cannot have a recursive input_schema."
        } else {
            continue;
        };
        let message = format_args!("tools.{index}.custom: {problem}");
        review.refuse(
            RuleId::ProgrammaticCalling,
            format_args!("tools.{index}"),
            message,
        );
    }

    // The API adds the code execution tool that a web tool needs, unless the request has that version or a later one.
    let needs_newer = called_by_code.clone().any(|(_, tool)| {
        tool.kind.starts_with("web_")
            && callers(tool)
                .iter()
                .all(|caller| *caller == "direct" || *caller >= DEFAULT_CALLER)
    });
    let is_in_the_way = |tool: &Tool| {
        tool.name == "code_execution" && (tool.is_custom() || tool.kind < DEFAULT_CALLER)
    };
    if needs_newer && let Some(index) = request.tools.iter().position(is_in_the_way) {
        let message = "Auto-injecting tools would conflict with existing tool names: ['code_execution']. Each tool name must be unique.";
        review.refuse(
            RuleId::ProgrammaticCalling,
            format_args!("tools.{index}"),
            message,
        );
    }

    if request
        .body
        .get("tool_choice")
        .is_some_and(|choice| choice.is_true("disable_parallel_tool_use"))
    {
        let problem = "true cannot be used with programmatic tool calling.";
        review.refuse_at(
            RuleId::ProgrammaticCalling,
            "tool_choice.disable_parallel_tool_use",
            problem,
        );
    }
    if let Choice::Tool(name) = request.tool_choice()
        && let Some((_, tool)) = called_by_code.clone().find(|(_, tool)| tool.name == name)
        && !callers(tool).contains(&"direct")
    {
        let message = format_args!(
            "tool_choice.name '{name}' cannot be used because this tool only allows calls from ['{}']. Tools \
             specified in tool_choice must allow 'direct' calls from the model.",
            callers(tool).join("', '")
        );
        review.refuse(RuleId::ProgrammaticCalling, "tool_choice.name", message);
    }
}

/// Containers, skills and uploads all need code to run. A tool that code may call implies the code execution tool.
pub(super) fn needs_code(request: &Request, context: Context, review: &mut Review) {
    let runs_code =
        |tool: &Tool| tool.kind.starts_with("code_execution") || tool.is_called_by_code();
    // A token count cannot have the tool.
    if context.purpose == Purpose::TokenCount || request.tools.iter().any(runs_code) {
        return;
    }
    let rule = RuleId::ContainerWithoutTool;
    let mut blocks = request.history.blocks.iter();
    if let Some(container) = request.body.get("container") {
        let problem = if container.list("skills").is_empty() {
            "Container identifier can only be provided when using the code execution tool"
        } else {
            "skills can only be used when a code execution tool is enabled"
        };
        review.refuse_at(rule, "container", problem);
    } else if request.has_beta(SKILLS_BETA) {
        let message = "Skills beta requires the code_execution tool to be included in the request.";
        review.refuse(RuleId::BetaWithoutTool, "", message);
    } else if let Some(upload) = blocks.find(|block| block.kind == BlockKind::ContainerUpload) {
        review.refuse_at(
            rule,
            upload.path(),
            "`container_upload` blocks require the code execution tool.",
        );
    }
}

pub(super) fn container(request: &Request, context: Context, review: &mut Review) {
    // This was refused while skills needed their beta, which brought the object form. Nothing newer is known.
    if let Some(container) = request.body.get("container")
        && container.get("id").is_some()
        && container.get("skills").is_none()
    {
        review.note("`container` is an object with only an `id`. It passed, but the API may want the id as a string.".into());
    }
    if let Some(id) = request.container_id()
        && let Some(created_ms) = container::created_ms(id)
        && context
            .now_ms
            .is_some_and(|now_ms| now_ms >= created_ms + LIFETIME_MS)
    {
        let problem = format_args!("`{id}` has expired. Leave `container` out to get a new one.");
        review.refuse_at(RuleId::ContainerExpired, "container", problem);
    }
}

/// The calls that code made: each needs its source, and one that the code still waits for needs the container.
pub(super) fn history(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    if !history.blocks.iter().any(|block| source(block).is_some()) {
        return;
    }
    let last_user_message = history.messages.last().filter(|message| message.from_user);
    let answered_now = last_user_message.map_or(usize::MAX, |message| message.blocks.start);
    let is_summarized = history.summary_index().is_some();
    let mut sources = HashSet::new();
    // By id, each with its place in the history.
    let mut awaited: HashMap<&str, usize> = HashMap::new();
    for (index, block) in history.blocks.iter().enumerate() {
        if block.family == Family::ServerCall {
            sources.insert(block.id);
        }
        match (block.family, source(block)) {
            (Family::ClientCall | Family::ServerCall, Some(source)) if sources.contains(source) => {
                awaited.insert(block.id, index);
            }
            // A summary may stand in for the source.
            (Family::ClientCall | Family::ServerCall, Some(source)) if !is_summarized => {
                let message = format_args!(
                    "source tool `{source}` not found for tool use block `{}`",
                    block.id
                );
                review.refuse(RuleId::CallerMissing, block.path(), message);
            }
            (Family::ClientResult, _) if index >= answered_now => {}
            (Family::ClientResult | Family::ServerResult, _) => _ = awaited.remove(block.id),
            _ => {}
        }
    }
    if let Some(first) = awaited.into_values().min()
        && request.body.get("container").is_none()
        && context.purpose != Purpose::TokenCount
        && history
            .current_turn()
            .first()
            .is_some_and(|start| first >= start.blocks.start)
    {
        let message = "container_id is required when there are pending tool uses generated by code execution with tools.";
        review.refuse(
            RuleId::ContainerMissing,
            history.blocks[first].path(),
            message,
        );
    }
}
