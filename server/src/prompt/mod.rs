//! What the model would see, worked out once.
//!
//! A continuation of a [`thread`] is first expanded to the request that it stands for. A [`Prompt`] then
//! holds the blocks of that request which reach the model. Token counts ([`tokens`]), the context window,
//! the executor's and the advisor's [`cache_keys`] and the advisor's view are all read from it.

pub(crate) mod cache_keys;
pub(crate) mod thread;
pub(crate) mod tokens;

use crate::models::Model;
use crate::protocol::block::{BlockKind, Family};
use crate::request::Request;
use crate::request::history::Block;

pub(crate) struct Prompt<'a> {
    pub request: &'a Request<'a>,
    pub model: &'a Model,
    /// What the API writes ahead of the tools, in tokens.
    pub preamble_tokens: u64,
    /// The blocks of the messages that the model reads, in order.
    pub parts: Vec<Part<'a>>,
    /// The estimated size of it all, which is what `count_tokens` answers.
    pub tokens: u64,
}

pub(crate) struct Part<'a> {
    pub block: &'a Block<'a>,
    pub tokens: u64,
}

impl<'a> Prompt<'a> {
    pub fn of(request: &'a Request<'a>, model: &'a Model) -> Self {
        let blocks = &request.history.blocks;
        // A compaction block stands in for everything before it.
        let start = blocks
            .iter()
            .rposition(|block| block.kind == BlockKind::Compaction)
            .unwrap_or(0);
        let thinking_start = first_kept_thinking(request, model);
        let mut parts = Vec::with_capacity(blocks.len() - start);
        for (index, block) in blocks.iter().enumerate().skip(start) {
            if block.family != Family::Thinking || index >= thinking_start {
                parts.push(Part {
                    block,
                    tokens: tokens::of_block(model, block),
                });
            }
        }

        let preamble_tokens = tokens::of_preamble(request, model);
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
        let messages: u64 = parts.iter().map(|part| part.tokens).sum();
        let framing = tokens::REQUEST + tokens::MESSAGE * request.history.messages.len() as u64;
        let tokens = preamble_tokens + tools + system + messages + framing;
        Self {
            request,
            model,
            preamble_tokens,
            parts,
            tokens,
        }
    }
}

/// The index of the first block whose thinking still reaches the model.
fn first_kept_thinking(request: &Request, model: &Model) -> usize {
    let turns = match request
        .context_edit("clear_thinking")
        .map(|edit| edit.get("keep"))
    {
        Some(Some(keep)) => keep.count("value"),
        Some(None) => Some(1),
        None => (!model.keeps_thinking).then_some(1),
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
