//! Token estimates. The real tokenizer is not public, so these go by length, with fixed costs
//! fitted to recorded traffic.

use mockvisor_script::models::Model;

use super::sources;
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::json::Json;
use crate::request::digest::means_nothing;
use crate::request::history::Block;
use crate::request::{Choice, Request, Tool};

/// What the advisor's own system prompt adds to the transcript that it reads.
pub(crate) const ADVISOR_PROMPT: u64 = 1250;
pub(crate) const REQUEST: u64 = 3;
pub(crate) const MESSAGE: u64 = 3;
/// What `tool_choice` of `any` or `tool` adds to the prompt.
pub(crate) const FORCED_CHOICE: u64 = 95;
pub(crate) const THINKING_PROMPT: u64 = 29;
/// Only on the models that take a thinking budget too.
pub(crate) const ADAPTIVE_PROMPT: u64 = 19;
/// What explains calling tools from code.
pub(crate) const PROGRAMMATIC_PROMPT: u64 = 1000;
pub(crate) const OUTPUT_SCHEMA: u64 = 120;
pub(crate) const CALL: u64 = 26;
const RESULT: u64 = 22;
/// A result whose content an edit has replaced by a placeholder.
pub(super) const CLEARED_RESULT: u64 = RESULT + 4;
/// What explains how to cite.
const CITATIONS_PROMPT: u64 = 775;
const TOOL_DEFINITION: u64 = 20;
const IMAGE: u64 = 1500;

/// What the API writes ahead of the tools.
pub(super) fn of_preamble(request: &Request, model: &Model) -> u64 {
    let forced = matches!(request.tool_choice(), Choice::Any | Choice::Tool(_));
    let schema = request
        .output_schema()
        .map(|(_, schema)| OUTPUT_SCHEMA + of_json(model, schema));
    let thinking = match request.thinking_type() {
        Some("enabled") => THINKING_PROMPT,
        Some("adaptive") if !model.refuses_thinking.iter().any(|kind| kind == "enabled") => {
            ADAPTIVE_PROMPT
        }
        _ => 0,
    };
    let mut callers = request
        .tools
        .iter()
        .flat_map(|tool| tool.json.list("allowed_callers"));
    let programmatic = callers.any(|caller| caller.as_text() != Some("direct"));
    u64::from(!request.tools.is_empty()) * model.tool_prompt_tokens
        + u64::from(forced) * FORCED_CHOICE
        + u64::from(programmatic) * PROGRAMMATIC_PROMPT
        + u64::from(sources::any_is_citable(request)) * CITATIONS_PROMPT
        + thinking
        + schema.unwrap_or(0)
}

pub(crate) fn of_bytes(model: &Model, bytes: usize) -> u64 {
    (bytes as f64 / model.bytes_per_token).ceil() as u64
}

/// The longest start of the text that fits in so many tokens.
pub(crate) fn fit<'a>(model: &Model, text: &'a str, tokens: u64) -> &'a str {
    &text[..text.floor_char_boundary((tokens as f64 * model.bytes_per_token) as usize)]
}

pub(crate) fn of_json(model: &Model, json: &Json) -> u64 {
    of_bytes(model, weight(json))
}

/// Bytes of text, with punctuation counted as the whole tokens that it costs.
fn weight(json: &Json) -> usize {
    match json {
        Json::Text(text) => text.len() + 3,
        Json::List(items) => items.iter().map(weight).sum::<usize>() + 2,
        Json::Object(entries) => {
            let meant = entries
                .iter()
                .filter(|(key, value)| !means_nothing(key, value));
            meant
                .map(|(key, value)| key.len() + 5 + weight(value))
                .sum::<usize>()
                + 2
        }
        _ => 6,
    }
}

pub(crate) fn of_tool(model: &Model, tool: &Tool) -> u64 {
    // The vendor's tools bring descriptions of their own, given here in bytes.
    const BUILT_IN: [(&str, usize); 10] = [
        ("advisor", 2370),
        ("web_search", 7300),
        ("web_fetch", 2400),
        ("code_execution_20250522", 1900),
        ("code_execution", 7550),
        ("tool_search", 850),
        ("memory", 4600),
        ("text_editor", 3000),
        ("computer", 3150),
        ("bash", 1050),
    ];
    if tool.json.is_true("defer_loading") {
        return 0;
    }
    match BUILT_IN
        .iter()
        .find(|(family, _)| tool.kind.starts_with(family))
    {
        Some((_, bytes)) => of_bytes(model, *bytes),
        None => TOOL_DEFINITION + of_json(model, tool.json),
    }
}

pub(crate) fn of_block(model: &Model, block: &Block) -> u64 {
    let content = block.json.get("content");
    match block.family {
        Family::Other if block.kind == BlockKind::Fallback => 0,
        Family::Other if block.kind == BlockKind::Compaction => {
            of_bytes(model, block.summary().map_or(0, str::len))
        }
        Family::Text | Family::Other => of_content(model, block.json),
        // The signature carries the thought. Only for one sealed elsewhere does the shown text stand in.
        Family::Thinking => {
            let thought = block.thought().map(|thought| thought.text);
            of_bytes(
                model,
                thought.or(block.json.text("thinking")).map_or(0, str::len),
            )
        }
        Family::ClientCall | Family::ServerCall => {
            CALL + block
                .json
                .get("input")
                .map_or(0, |input| of_json(model, input))
        }
        Family::ClientResult => {
            RESULT
                + content
                    .map_or(&[][..], Json::blocks)
                    .iter()
                    .map(|part| of_content(model, part))
                    .sum::<u64>()
        }
        Family::ServerResult => match block.advice() {
            Some(advice) => of_result(model, advice.len()),
            None => RESULT + content.map_or(0, |content| of_server_content(model, content)),
        },
    }
}

pub(crate) fn of_result(model: &Model, bytes: usize) -> u64 {
    RESULT + of_bytes(model, bytes)
}

/// A fetched PDF sits inside its result, and must not be counted as base64 text.
fn of_server_content(model: &Model, content: &Json) -> u64 {
    match content.get("content") {
        Some(document) if document.get("source").is_some() => of_content(model, document),
        // Search results hold their pages encrypted, which is denser than text.
        _ if matches!(content, Json::List(_)) => of_json(model, content) * 4 / 3,
        _ => of_json(model, content),
    }
}

pub(crate) fn of_content(model: &Model, block: &Json) -> u64 {
    if let Some(text) = block.block_text_as_sent() {
        return of_bytes(model, text.len());
    }
    match block
        .get("source")
        .filter(|source| source.text("type").is_some())
    {
        Some(source) if source.text("type") == Some("text") => of_json(model, source),
        Some(source) if source.text("type") == Some("content") => source
            .get("content")
            .map_or(&[][..], Json::blocks)
            .iter()
            .map(|part| of_content(model, part))
            .sum(),
        // An image or a PDF, whose cost has little to do with its bytes.
        Some(_) => IMAGE,
        None => of_json(model, block),
    }
}
