//! Client tool definitions, and `tool_choice`.

use std::collections::HashSet;

use mockvisor_script::rule_catalog::RuleId;

use super::{Review, json_schema};
use crate::protocol::json::Json;
use crate::request::{Choice, Request};
use crate::schema::check::Checker;

pub(super) fn definitions(request: &Request, review: &mut Review) {
    let declared = &request.tools[..request.body.list("tools").len()];
    for (index, tool) in declared
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_custom())
    {
        if let Some((key, problem)) = tool.json.get("input_schema").and_then(schema_fault) {
            let message = format_args!("tools.{index}.custom.{key}: {problem}");
            review.refuse(
                RuleId::ToolSchema,
                format_args!("tools.{index}.{key}"),
                message,
            );
        } else if let Some(problem) = example_fault(tool.json) {
            let message = format_args!("tools.{index}.custom: {problem}");
            review.refuse(
                RuleId::ToolExamples,
                format_args!("tools.{index}.input_examples"),
                message,
            );
        }
    }
    // Under that beta a message may bring the first tool that is loaded.
    if !declared.is_empty()
        && !request.has_beta("inline-tools")
        && declared
            .iter()
            .all(|tool| tool.json.is_true("defer_loading"))
    {
        let message =
            "At least one tool must have defer_loading=false. All tools cannot be deferred.";
        review.refuse(RuleId::ToolsAllDeferred, "tools", message);
    }
    let mut names = HashSet::new();
    if declared.len() > 1
        && let Some(index) = declared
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

/// The key at fault, and the API's words. Any other root than an object is a fault of the shape.
fn schema_fault(schema: &Json) -> Option<(&'static str, &'static str)> {
    let is_key = |key: &str| {
        (1..=64).contains(&key.len())
            && key
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let properties = schema.get("properties").map_or(&[][..], Json::entries);
    if schema.text("type") != Some("object") {
        None
    } else if !properties.iter().all(|(key, _)| is_key(key)) {
        Some((
            "input_schema.properties",
            "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
        ))
    } else if ["oneOf", "allOf", "anyOf"]
        .iter()
        .any(|key| schema.get(key).is_some())
    {
        Some((
            "input_schema",
            "input_schema does not support oneOf, allOf, or anyOf at the top level",
        ))
    } else if !json_schema::is_valid(schema) {
        Some((
            "input_schema",
            "JSON schema is invalid. It must match JSON Schema draft 2020-12 (https://json-schema.org/draft/2020-12).",
        ))
    } else {
        None
    }
}

fn example_fault(tool: &Json) -> Option<String> {
    let examples = tool.get("input_examples")?.items();
    let schema = serde_json::to_value(tool.get("input_schema")?).ok()?;
    let mut checker = Checker::new(&schema);
    checker.checks_formats = false;
    examples.iter().enumerate().find_map(|(index, example)| {
        let mismatch = checker.check(&schema, &serde_json::to_value(example).ok()?).err()?;
        Some(format!("Example at index {index} is invalid: {mismatch}. Each example must match the tool's input_schema."))
    })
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
    match choice {
        Choice::Any if request.tools.is_empty() && request.body.get("mcp_servers").is_none() => {
            review.refuse(
                RuleId::ForcedToolUnknown,
                "tool_choice",
                "tool_choice.any may only be specified while providing tools",
            );
        }
        Choice::Tool(name) if !name.is_empty() && !request.may_have_tool(name) => {
            review.refuse(
                RuleId::ForcedToolUnknown,
                "tool_choice.name",
                format_args!("Tool '{name}' not found in provided tools"),
            );
        }
        _ => {}
    }
}
