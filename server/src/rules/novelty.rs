//! Notes on what we don't know or can only doubt. The API grows monthly, so none of it is refused.

use super::{Context, Review};
use crate::protocol::ADVISOR_TYPE;
use crate::protocol::block::Family;
use crate::request::Request;
use crate::text::excerpt;

const FIELDS: &[&str] = &[
    "model",
    "messages",
    "max_tokens",
    "stream",
    "tools",
    "system",
    "thinking",
    "tool_choice",
    "metadata",
    "temperature",
    "top_k",
    "top_p",
    "stop_sequences",
    "billing_policy",
    "cache_control",
    "compaction",
    "container",
    "context_management",
    "diagnostics",
    "fallback_credit_token",
    "fallbacks",
    "inference_geo",
    "mcp_servers",
    "output_config",
    "output_format",
    "resumption",
    "server_timeout_minutes",
    "service_tier",
    "speed",
    "thread",
];
const BLOCKS: &[&str] = &[
    "image",
    "document",
    "search_result",
    "container_upload",
    "compaction",
    "tool_addition",
    "tool_removal",
    "fallback",
    "mcp_tool_listing",
];
/// Matched at the start, so that a new date on a known name is not remarked on.
const TOOLS: &[&str] = &[
    "custom",
    "bash_",
    "browser_",
    "code_execution_",
    "computer_",
    "mcp_toolset",
    "memory_",
    "text_editor_",
    "tool_search_tool_",
    "wait_",
    "web_fetch_",
    "web_search_",
];
const BETAS: &[&str] = &[
    "advisor-tool-2026-03-01",
    "message-threads-",
    "code-execution-",
    "compact-",
    "computer-use-",
    "context-1m-",
    "context-management-",
    "extended-cache-ttl-",
    "fallback-credit-",
    "fast-mode-",
    "files-api-",
    "fine-grained-tool-streaming-",
    "inline-tools-",
    "interleaved-thinking-",
    "mcp-client-",
    "message-batches-",
    "mid-conversation-",
    "model-context-window-",
    "output-128k-",
    "output-300k-",
    "pdfs-",
    "prompt-caching-",
    "resumption-",
    "server-side-fallback-",
    "skills-",
    "structured-outputs-",
    "task-budgets-",
    "thinking-",
    "token-counting-",
    "token-efficient-tools-",
    "advanced-tool-use-",
    "effort-",
    "user-profiles-",
    "web-fetch-",
];

pub(super) fn note(request: &Request, context: Context, review: &mut Review) {
    let mut unknown = |what: &str, name: &str| {
        let name = excerpt(name, 80);
        review.note(format!(
            "The {what} `{name}` is unknown to Mockvisor. It passed unchecked."
        ));
    };
    let in_family = |list: &[&str], name: &str| list.iter().any(|family| name.starts_with(family));

    for (key, _) in request
        .body
        .entries()
        .iter()
        .filter(|(key, _)| !FIELDS.contains(&key.as_ref()))
    {
        unknown("field", key);
    }
    for block in &request.history.blocks {
        if block.family == Family::Other
            && !block.type_name.is_empty()
            && !BLOCKS.contains(&block.type_name)
        {
            unknown("block type", block.type_name);
        }
    }
    for tool in request
        .tools
        .iter()
        .filter(|tool| tool.kind != ADVISOR_TYPE && !in_family(TOOLS, tool.kind))
    {
        unknown("tool type", tool.kind);
    }
    for beta in request.beta_names().filter(|beta| !in_family(BETAS, beta)) {
        unknown("beta", beta);
    }

    let has_advice = || {
        request
            .history
            .blocks
            .iter()
            .any(|block| block.type_name == "advisor_tool_result")
    };
    if request.context_edit("clear_tool_uses").is_some()
        && (request.advisor().is_some() || has_advice())
    {
        review.note(
            "`clear_tool_uses` is not fully compatible with advisor blocks, says the vendor."
                .into(),
        );
    }
    let (script, models) = (context.script.file(), &context.fake.models);
    for name in script
        .rate_limits
        .keys()
        .chain(&script.priority)
        .filter(|name| models.get(name).is_none())
    {
        review.note(format!(
            "The script names `{name}`, which is no model.{}",
            models.suggest(name)
        ));
    }
}
