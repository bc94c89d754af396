//! The vendor's own tools: which models and routes take them, and the MCP servers behind toolsets.

use std::collections::HashSet;

use mockvisor_script::models::Model;
use mockvisor_script::rule_catalog::RuleId;

use super::headers::Declared;
use super::media::is_https;
use super::{Review, shape};
use crate::request::{Request, Tool};

pub(super) fn check(request: &Request, declared: &Declared, review: &mut Review) {
    if let Some(model) = request.model {
        model_support(request, model, declared, review);
    }
    if request.body.get("mcp_servers").is_some() || request.tools.iter().any(Tool::is_mcp_toolset) {
        mcp(request, declared, review);
    }
}

/// Of the server tools, a token count takes the advisor, and since 2026-09 web search.
pub(super) fn in_token_count(request: &Request, review: &mut Review) {
    let is_refused = |tool: &&Tool| {
        !tool.runs_on_client()
            && !tool.is_advisor()
            && !tool.is_mcp_toolset()
            && !tool.kind.starts_with("web_search")
    };
    let refused: Vec<&str> = request
        .tools
        .iter()
        .filter(is_refused)
        .map(|tool| tool.kind)
        .collect();
    if !refused.is_empty() {
        let message = format_args!(
            "Server tools are not supported in the count_tokens endpoint: {}. Use the /v1/messages endpoint instead.",
            refused.join(", ")
        );
        review.refuse(RuleId::CountTokensServerTool, "tools", message);
    }
}

fn model_support(request: &Request, model: &Model, declared: &Declared, review: &mut Review) {
    let refused = request
        .tools
        .iter()
        .map(|tool| tool.kind)
        .filter(|kind| model.refuses_tools.iter().any(|refused| refused == kind));
    let refused: Vec<&str> = refused.collect();
    if !refused.is_empty() {
        let is_supported = |kind: &&str| model.refuses_tools.iter().all(|refused| refused != kind);
        let supported: Vec<&str> = shape::vendor_tools(declared).filter(is_supported).collect();
        let message = format_args!(
            "'{}' does not support tool types: {}. Did you mean one of {}?",
            model.id,
            refused.join(", "),
            supported.join(", ")
        );
        review.refuse(RuleId::ToolModel, "tools", message);
    }
    if model.programmatic_tool_calling {
        return;
    }
    let called_by_code: Vec<&str> = request
        .tools
        .iter()
        .filter(|tool| tool.is_called_by_code())
        .map(|tool| tool.name)
        .collect();
    if !called_by_code.is_empty() {
        let message = format_args!(
            "'{}' does not support programmatic tool calling. The following tools have `allowed_callers` that \
             require it: {}. Explicitly set `allowed_callers=[\"direct\"]` on these tools, or use a model that \
             supports programmatic tool calling.",
            model.id,
            called_by_code.join(", ")
        );
        review.refuse(RuleId::ToolModel, "tools", message);
    }
}

fn mcp(request: &Request, declared: &Declared, review: &mut Review) {
    let servers = request.body.list("mcp_servers");
    let mut names = HashSet::new();
    for (index, server) in servers.iter().enumerate() {
        if server.text("name").is_some_and(|name| !names.insert(name)) {
            review.refuse_at(
                RuleId::McpServers,
                format_args!("mcp_servers.{index}.name"),
                "MCP server names must be unique.",
            );
        }
        if server.text("url").is_some_and(|url| !is_https(url)) {
            review.refuse_at(
                RuleId::McpServers,
                format_args!("mcp_servers.{index}.url"),
                "An MCP server's URL must start with https://.",
            );
        }
    }

    let mut referenced = HashSet::new();
    for (index, toolset) in request
        .tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_mcp_toolset())
    {
        let Some(name) = toolset.json.text("mcp_server_name") else {
            continue;
        };
        let path = format_args!("tools.{index}.mcp_server_name");
        if !names.contains(name) {
            review.refuse_at(
                RuleId::McpServers,
                path,
                format_args!("MCP server '{name}' is not defined in `mcp_servers`."),
            );
        } else if !referenced.insert(name) && index < request.body.list("tools").len() {
            review.refuse_at(
                RuleId::McpServers,
                path,
                format_args!("MCP server '{name}' is referenced by more than one `mcp_toolset`."),
            );
        }
    }

    // The first beta had no toolsets.
    if !declared.surely_has_other("mcp-client-", "mcp-client-2025-04-04") {
        return;
    }
    for (index, server) in servers.iter().enumerate() {
        if let Some(name) = server
            .text("name")
            .filter(|name| !referenced.contains(name))
        {
            let message = format_args!(
                "MCP server '{name}' is defined but not referenced by any `mcp_toolset` in `tools`."
            );
            review.refuse(
                RuleId::McpServers,
                format_args!("mcp_servers.{index}"),
                message,
            );
        }
    }
}
