//! The prompt as a sequence: tools, then the system prompt, then the blocks of the messages.
//! Its size is what `count_tokens` answers, and its prefixes are what the cache stores.

use super::digest::with_json;
use super::history::{Block, Kind};
use super::{Choice, Request, tokens};
use crate::ids::Digest;
use crate::json::Json;
use crate::models::Model;
use crate::state::cache::{Prefix, Ttl};

pub(crate) fn size(request: &Request, model: &Model) -> u64 {
    let tools: u64 = request
        .tools
        .iter()
        .map(|tool| tokens::of_tool(model, tool))
        .sum();
    let system: u64 = request
        .system()
        .iter()
        .map(|block| tokens::of_content(model, block))
        .sum();
    let blocks: u64 = visible_blocks(request)
        .iter()
        .map(|block| tokens::of_block(model, block))
        .sum();
    let framing = tokens::REQUEST + tokens::MESSAGE * request.history.messages.len() as u64;
    preamble(request, model) + tools + system + blocks + framing
}

/// What the API writes ahead of the tools.
fn preamble(request: &Request, model: &Model) -> u64 {
    let forced = matches!(request.tool_choice(), Choice::Any | Choice::Tool(_));
    let schema = request
        .output_schema()
        .map(|(_, schema)| tokens::OUTPUT_SCHEMA + tokens::of_json(model, schema));
    let thinking = match request.thinking_type() {
        Some("enabled") => tokens::THINKING_PROMPT,
        Some("adaptive") if model.refuses_thinking.is_empty() => tokens::ADAPTIVE_PROMPT,
        _ => 0,
    };
    let mut callers = request
        .tools
        .iter()
        .flat_map(|tool| tool.json.list("allowed_callers"));
    let programmatic = callers.any(|caller| caller.as_text() != Some("direct"));
    u64::from(!request.tools.is_empty()) * model.tool_prompt_tokens
        + u64::from(forced) * tokens::FORCED_CHOICE
        + u64::from(programmatic) * tokens::PROGRAMMATIC_PROMPT
        + thinking
        + schema.unwrap_or(0)
}

/// A compaction block stands in for everything before it.
fn visible_blocks<'r, 'a>(request: &'r Request<'a>) -> &'r [Block<'a>] {
    let blocks = &request.history.blocks;
    let summary = blocks
        .iter()
        .rposition(|block| block.kind == Kind::Other && block.type_name == "compaction");
    &blocks[summary.unwrap_or(0)..]
}

/// Every `cache_control` in the request, apart from the top-level one.
pub(crate) fn cache_marks(request: &Request) -> usize {
    let marked = |json: &&Json| json.get("cache_control").is_some();
    let blocks = request.history.blocks.iter().map(|block| block.json);
    let results = request
        .history
        .blocks
        .iter()
        .filter(|block| block.kind == Kind::ClientResult);
    let nested = results.flat_map(|block| block.json.list("content"));
    request
        .body
        .list("tools")
        .iter()
        .chain(request.system())
        .chain(blocks)
        .chain(nested)
        .filter(marked)
        .count()
}

/// The executor's prompt up to each of its parts. Empty if nothing is marked for caching.
pub(crate) fn executor_prefixes(request: &Request, model: &Model) -> Vec<Prefix> {
    let automatic = request.body.get("cache_control").map(Ttl::of);
    if automatic.is_none() && cache_marks(request) == 0 {
        return Vec::new();
    }
    let mut tip = Prefix {
        digest: Digest::default().with(&model.id),
        tokens: preamble(request, model),
        mark: None,
    };
    let mut prefixes = Vec::new();
    let mut extend = |tip: &mut Prefix, digest, tokens, json: &Json| {
        let mut marks = json
            .list("content")
            .iter()
            .chain([json])
            .filter_map(|part| part.get("cache_control"));
        *tip = Prefix {
            digest,
            tokens: tip.tokens + tokens,
            mark: marks.next_back().map(Ttl::of),
        };
        prefixes.push(*tip);
    };
    for tool in &request.tools {
        let digest = with_json(tip.digest, tool.json);
        extend(&mut tip, digest, tokens::of_tool(model, tool), tool.json);
    }
    for block in request.system() {
        let digest = tip.digest.with(block.block_text().unwrap_or_default());
        extend(&mut tip, digest, tokens::of_content(model, block), block);
    }
    // These two change how the messages are laid out, and leave the tools and system prompt alone.
    for setting in ["tool_choice", "thinking"]
        .iter()
        .filter_map(|key| request.body.get(key))
    {
        tip.digest = with_json(tip.digest, setting);
    }
    for block in visible_blocks(request) {
        let digest = with_block(tip.digest, block);
        extend(&mut tip, digest, tokens::of_block(model, block), block.json);
    }
    if let Some(last) = prefixes.last_mut() {
        last.mark = last.mark.or(automatic);
    }
    prefixes
}

/// What the advisor reads on one call, and what it read on its call before.
pub(crate) struct AdvisorPrefixes {
    pub previous: Option<Digest>,
    pub current: Digest,
}

/// `output` is the response so far.
pub(crate) fn advisor_prefixes(
    request: &Request,
    output: &[Block],
    advisor: &Model,
) -> AdvisorPrefixes {
    let tools = request
        .tools
        .iter()
        .filter(|tool| !tool.is_advisor())
        .map(|tool| tool.json);
    let start = tools.fold(
        Digest::default().with("advisor").with(&advisor.id),
        with_json,
    );
    let system = request.system().iter().filter_map(Json::block_text);
    let mut prefixes = AdvisorPrefixes {
        previous: None,
        current: system.fold(start, Digest::with),
    };
    let cleared_before = thinking_kept_from(request);
    for (index, block) in request.history.blocks.iter().chain(output).enumerate() {
        if block.advice().is_some() {
            prefixes.previous = Some(prefixes.current);
        }
        if block.kind != Kind::Thinking || index >= cleared_before {
            prefixes.current = with_block(prefixes.current, block);
        }
    }
    prefixes
}

/// The first block whose thinking is still in the transcript.
fn thinking_kept_from(request: &Request) -> usize {
    let turns = match request
        .context_edit("clear_thinking")
        .map(|edit| edit.get("keep"))
    {
        Some(Some(keep)) => keep.count("value"),
        Some(None) => Some(1),
        None => request
            .model
            .is_some_and(|model| !model.keeps_thinking)
            .then_some(1),
    };
    let history = &request.history;
    let mut starts = history
        .messages
        .iter()
        .rev()
        .filter(|message| history.starts_turn(message));
    let oldest_kept = turns.and_then(|turns| starts.nth(turns.saturating_sub(1) as usize));
    oldest_kept.map_or(0, |message| message.blocks.start)
}

fn with_block(digest: Digest, block: &Block) -> Digest {
    match (block.text(), block.advice()) {
        (Some(text), _) if text.trim_start().is_empty() => digest,
        (Some(text), _) => digest.with(text),
        // The model reads advice in the clear, however the client held it.
        (_, Some(advice)) => digest.with(block.id).with(advice),
        _ => with_json(digest, block.json),
    }
}
