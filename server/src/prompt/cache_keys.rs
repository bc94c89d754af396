//! The prefixes of a prompt, which are what the cache stores.
//! A prompt is a sequence: the tools, then the system prompt, then the blocks of the messages.

use super::{Prompt, tokens};
use crate::models::Model;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::digest::with_json;
use crate::request::history::Block;
use crate::state::cache::{Prefix, Ttl};

/// The executor's prompt up to each of its parts. Empty if nothing is marked for caching.
pub(crate) fn executor_prefixes(prompt: &Prompt) -> Vec<Prefix> {
    let Prompt { request, model, .. } = *prompt;
    let automatic = request.body.get("cache_control").map(Ttl::of);
    if automatic.is_none() && request.cache_marks() == 0 {
        return Vec::new();
    }
    let mut tip = Prefix {
        digest: Digest::default().with(&model.id),
        tokens: prompt.preamble_tokens,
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
    for part in &prompt.parts {
        let digest = with_block(tip.digest, part.block);
        extend(&mut tip, digest, part.tokens, part.block.json);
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
    prompt: &Prompt,
    output: &[Block],
    advisor: &Model,
) -> AdvisorPrefixes {
    let request = prompt.request;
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
    for block in prompt.parts.iter().map(|part| part.block).chain(output) {
        if block.advice().is_some() {
            prefixes.previous = Some(prefixes.current);
        }
        prefixes.current = with_block(prefixes.current, block);
    }
    prefixes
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
