//! Client tool definitions, and `tool_choice`.

use std::collections::HashSet;

use super::Review;
use super::catalog::RuleId;
use super::fields::{Fields, Type, is_identifier};
use super::shape::is_object;
use crate::protocol::json::Json;
use crate::request::{Choice, Request};

pub(super) fn definitions(request: &Request, review: &mut Review) {
    let declared = &request.tools[..request.body.list("tools").len()];
    for (index, tool) in declared.iter().enumerate() {
        if !is_object(tool.json, &format_args!("tools.{index}"), review) || !tool.is_custom() {
            continue;
        }
        let path = format_args!("tools.{index}.");
        let mut fields = Fields::of(tool.json, &path, "custom", review);
        fields.matching("name", "^[a-zA-Z0-9_-]{1,128}$", |name| {
            is_identifier(name) && name.len() <= 128
        });
        fields.optional("description", Type::Text);
        fields.cache_setting("cache_control");
        match fields.required("input_schema", Type::Any) {
            Some(schema @ Json::Object(_)) => match schema.get("type") {
                None => fields.refuse(RuleId::ToolSchema, "input_schema.type", "Field required"),
                Some(kind) if kind.as_text() == Some("object") => {}
                Some(_) => fields.refuse(
                    RuleId::ToolSchema,
                    "input_schema.type",
                    "Input should be 'object'",
                ),
            },
            Some(_) => fields.refuse(
                RuleId::ToolSchema,
                "input_schema",
                "Input does not match the expected shape.",
            ),
            None => {}
        }
    }
    if !declared.is_empty()
        && declared
            .iter()
            .all(|tool| tool.json.is_true("defer_loading") && tool.is_custom())
    {
        let message =
            "At least one tool must have defer_loading=false. All tools cannot be deferred.";
        review.refuse(RuleId::ToolsAllDeferred, "tools", message);
    }
    let mut names = HashSet::new();
    if let Some(index) = declared
        .iter()
        .position(|tool| !tool.name.is_empty() && !names.insert(tool.name))
    {
        review.refuse(
            RuleId::ToolNames,
            format_args!("tools.{index}.name"),
            "tools: Tool names must be unique.",
        );
    }
}

pub(super) fn choice(request: &Request, review: &mut Review) {
    let choice = request.tool_choice();
    if matches!(choice, Choice::Auto | Choice::None) {
        return;
    }
    if request.model.is_some_and(|model| !model.forced_tool_choice) {
        let problem = r#"type "tool" and "any" are not supported for this model."#;
        review.refuse_at(RuleId::ForcedToolModel, "tool_choice", problem);
    }
    if request.thinking_type() == Some("enabled") {
        let message = "Thinking may not be enabled when tool_choice forces tool use.";
        review.refuse(RuleId::ThinkingForcedTool, "tool_choice", message);
    }
    // A toolset or an MCP server may hold the tool under a name that we cannot see.
    let has_unseen_tools = request.body.get("mcp_servers").is_some();
    if let Choice::Tool(name) = choice
        && !name.is_empty()
        && !has_unseen_tools
        && request.server_tool(name).is_none()
        && request
            .tools
            .iter()
            .all(|tool| tool.name != name && !tool.name.is_empty())
    {
        let message = format_args!("Tool '{name}' not found in provided tools");
        review.refuse(RuleId::ForcedToolUnknown, "tool_choice.name", message);
    }
}
