//! The prefixes of a prompt, which are what the cache stores.
//! A prompt is a sequence: the tools, then the system prompt, then the blocks of the messages.

use super::{Part, Prompt, tokens};
use crate::models::Model;
use crate::protocol::block::Family;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::digest::{of_field, with_block, with_json};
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
    // A tool that is deferred, or that a system message defines, reaches the model among the messages.
    let listed = request.body.list("tools").len();
    for (index, tool) in request.tools.iter().enumerate() {
        let is_loaded_later = index >= listed || tool.json.is_true("defer_loading");
        let digest = if is_loaded_later {
            tip.digest
        } else {
            with_json(tip.digest, tool.json)
        };
        extend(&mut tip, digest, tokens::of_tool(model, tool), tool.json);
    }
    for block in request.system() {
        let digest = tip.digest.with(block.block_text().unwrap_or_default());
        extend(&mut tip, digest, tokens::of_content(model, block), block);
    }
    // These two change how the messages are laid out, and leave the tools and system prompt alone.
    for setting in ["tool_choice", "thinking"]
        .iter()
        .filter_map(|key| of_field(request, key))
    {
        tip.digest = tip.digest.with_number(setting.0);
    }
    let start = prompt.parts.first().map_or(0, |part| part.index);
    let messages = request.history.messages.iter();
    let mut messages = messages
        .filter(|message| message.blocks.end > start)
        .peekable();
    for part in &prompt.parts {
        while messages
            .next_if(|message| message.blocks.start <= part.index)
            .is_some()
        {
            tip.tokens += tokens::MESSAGE;
        }
        let digest = with_part(tip.digest, part);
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
    let start = system.fold(start, Digest::with);
    let mut prefixes = AdvisorPrefixes {
        previous: None,
        current: start,
    };
    let is_thinking = |block: &Block| block.family == Family::Thinking;
    let thinking_start = if output.iter().any(is_thinking) {
        prompt.thinking_start_after_a_thought
    } else {
        0
    };
    for part in prompt
        .parts
        .iter()
        .filter(|part| part.index >= thinking_start || !is_thinking(part.block))
    {
        if part.block.advice().is_some() {
            prefixes.previous = Some(prefixes.current);
        }
        prefixes.current = with_part(prefixes.current, part);
    }
    for block in output {
        if block.summary().is_some() {
            prefixes = AdvisorPrefixes {
                previous: None,
                current: start,
            };
        } else if block.advice().is_some() {
            prefixes.previous = Some(prefixes.current);
        }
        prefixes.current = with_block(prefixes.current, block);
    }
    prefixes
}

fn with_part(digest: Digest, part: &Part) -> Digest {
    if part.is_cleared {
        digest.with("cleared").with(part.block.id)
    } else {
        with_block(digest, part.block)
    }
}
