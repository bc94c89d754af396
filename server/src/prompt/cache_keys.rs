//! The prefixes of a prompt, which are what the cache stores.
//! A prompt is a sequence: the tools, then the system prompt, then the blocks of the messages.

use mockvisor_script::models::Model;

use super::{Part, Prompt, sources, tokens};
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::digest::{with_block, with_json};
use crate::request::history::Block;
use crate::request::{Choice, Tool};
use crate::state::cache::{Prefix, Ttl};

/// The executor's prompt up to each of its parts. Empty if nothing is marked for caching.
pub(crate) fn executor_prefixes(prompt: &Prompt) -> Vec<Prefix> {
    let Prompt { request, model, .. } = *prompt;
    let automatic = request.body.get("cache_control").map(Ttl::of);
    if automatic.is_none() && request.cache_marks() == 0 {
        return Vec::new();
    }
    let mut chain = Chain {
        digest: Digest::default().with(&model.id),
        tokens: prompt.preamble_tokens,
        prefixes: Vec::new(),
    };
    let listed = request.body.list("tools").len();
    let add_tool = |chain: &mut Chain, (index, tool): (usize, &Tool)| {
        // A tool that is deferred, or that a system message defines, reaches the model among the messages.
        if index < listed && !tool.json.is_true("defer_loading") {
            chain.digest = with_tool(chain.digest, tool.json);
        }
        chain.end_part(tokens::of_tool(model, tool), tool.json);
    };
    let tools = request.tools.iter().enumerate();
    let (web_tools, other_tools): (Vec<_>, Vec<_>) =
        tools.partition(|(_, tool)| tool.kind.starts_with("web_"));
    for tool in other_tools {
        add_tool(&mut chain, tool);
    }

    // The speed, citations and the web tools are written into the system prompt.
    chain.digest = chain
        .digest
        .with([request.runs_fast(), sources::any_is_citable(request)].map(u8::from));
    for tool in web_tools {
        add_tool(&mut chain, tool);
    }
    for block in request.system() {
        chain.digest = chain.digest.with(block.block_text().unwrap_or_default());
        chain.end_part(tokens::of_content(model, block), block);
    }

    let has_images = prompt
        .parts
        .iter()
        .any(|part| !part.is_cleared && holds_image(part.block.json));
    chain.digest = with_settings(chain.digest, prompt).with([u8::from(has_images)]);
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
            chain.tokens += tokens::MESSAGE;
        }
        chain.digest = if part.is_cleared {
            with_part(chain.digest, part)
        } else {
            with_block_as_written(chain.digest, part.block)
        };
        chain.end_part(part.tokens, part.block.json);
    }
    if let Some(last) = chain.prefixes.last_mut() {
        last.mark = last.mark.or(automatic);
    }
    chain.prefixes
}

/// The prefixes so far, and the hash and size of the one that is being added to.
struct Chain {
    digest: Digest,
    tokens: u64,
    prefixes: Vec<Prefix>,
}

impl Chain {
    fn end_part(&mut self, tokens: u64, json: &Json) {
        let holders = json.list("content").iter().chain([json]);
        let mark = holders.rev().find_map(|holder| holder.get("cache_control"));
        self.tokens += tokens;
        self.prefixes.push(Prefix {
            digest: self.digest,
            tokens: self.tokens,
            mark: mark.map(Ttl::of),
        });
    }
}

/// Adds the settings that are written ahead of the messages. One that spells out its default changes nothing.
pub(super) fn with_settings(digest: Digest, prompt: &Prompt) -> Digest {
    let Prompt { request, model, .. } = *prompt;
    let setting =
        |field: &str, key: &str| request.body.get(field).and_then(|setting| setting.get(key));
    let choice = match request.tool_choice() {
        Choice::Auto => digest.with("auto"),
        Choice::None => digest.with("none"),
        Choice::Any => digest.with("any"),
        Choice::Tool(name) => digest.with("tool").with(name),
    };
    let is_serial = matches!(
        setting("tool_choice", "disable_parallel_tool_use"),
        Some(Json::Bool(true))
    );
    let usual_thinking = if model.thinks_by_default {
        "adaptive"
    } else {
        "disabled"
    };
    let effort = setting("output_config", "effort").and_then(Json::as_text);
    let digest = choice
        .with([u8::from(is_serial)])
        .with(request.thinking_type().unwrap_or(usual_thinking))
        .with(effort.unwrap_or(&model.default_effort));
    let schema = request.output_schema().map(|(_, schema)| schema);
    [setting("thinking", "budget_tokens"), schema]
        .into_iter()
        .fold(digest, |digest, value| {
            with_json(digest, value.unwrap_or(&Json::Null))
        })
}

/// The model reads a tool's schema as text, so the order of its keys counts.
pub(super) fn with_tool(digest: Digest, tool: &Json) -> Digest {
    tool.get("input_schema")
        .into_iter()
        .fold(with_json(digest, tool), with_key_order)
}

/// The model reads a call's input as text, so the order of its keys counts.
pub(crate) fn with_block_as_written(digest: Digest, block: &Block) -> Digest {
    let input = block.json.get("input").filter(|_| block.family.is_call());
    input
        .into_iter()
        .fold(with_block(digest, block), with_key_order)
}

fn with_key_order(digest: Digest, json: &Json) -> Digest {
    let digest = json.items().iter().fold(digest, with_key_order);
    json.entries().iter().fold(digest, |digest, (key, value)| {
        with_key_order(digest.with(key.as_bytes()), value)
    })
}

/// Whether a block is an image, or is a result or a document with one in it.
fn holds_image(block: &Json) -> bool {
    let holder = block.get("source").unwrap_or(block);
    BlockKind::of(block.text("type").unwrap_or_default()) == BlockKind::Image
        || holder.list("content").iter().any(holds_image)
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
