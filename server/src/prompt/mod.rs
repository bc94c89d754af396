//! What the model would see, worked out once.
//!
//! A continuation of a [`thread`] is first expanded to the request that it stands for. A [`Prompt`] then
//! holds the blocks of that request which reach the model: those from the last summary on, less the
//! thinking that fails its [`binding`], and after the request's [`edits`]. Token counts ([`tokens`]), the
//! context window, the executor's and the advisor's [`cache_keys`] and the advisor's view are all read
//! from it. [`diagnostics`] compares it with an earlier one.

pub(crate) mod binding;
pub(crate) mod cache_keys;
pub(crate) mod diagnostics;
pub(crate) mod edits;
pub(crate) mod fallbacks;
pub(crate) mod sources;
pub(crate) mod thread;
pub(crate) mod tokens;

use mockvisor_script::models::Model;

use self::binding::Mismatch;
use self::edits::AppliedEdit;
use crate::protocol::block::Family;
use crate::request::Request;
use crate::request::history::Block;

const DEFAULT_COMPACTION_TRIGGER: u64 = 150_000;

pub(crate) struct Prompt<'a> {
    pub request: &'a Request<'a>,
    pub model: &'a Model,
    /// What the API writes ahead of the tools, in tokens.
    pub preamble_tokens: u64,
    /// All but the messages, in tokens.
    pub fixed_tokens: u64,
    /// The blocks of the messages that the model reads, in order.
    pub parts: Vec<Part<'a>>,
    /// The estimated size of it all, which is what `count_tokens` answers.
    pub tokens: u64,
    pub mismatches: Vec<Mismatch>,
    pub applied_edits: Vec<AppliedEdit<'a>>,
    /// The first block whose thinking is kept if this response thinks too. Its turn then takes one of the places
    /// that `clear_thinking` keeps.
    pub thinking_start_after_a_thought: usize,
}

pub(crate) struct Part<'a> {
    pub block: &'a Block<'a>,
    /// Its index among the history's blocks.
    pub index: usize,
    pub tokens: u64,
    /// An edit has put a placeholder where its result or its input was.
    pub is_cleared: bool,
}

impl<'a> Prompt<'a> {
    pub fn of(request: &'a Request<'a>, model: &'a Model) -> Self {
        let history = &request.history;
        let start = history.summary_index().unwrap_or(0);
        let mismatches = binding::mismatches(request, model, start);
        let thinking_start = first_kept_thinking(request, model);
        let is_dropped = |index: usize| {
            let found = mismatches.binary_search_by_key(&index, |mismatch| mismatch.block);
            index < thinking_start || found.is_ok_and(|found| mismatches[found].is_dropped)
        };
        let mut parts = Vec::with_capacity(history.blocks.len() - start);
        for (index, block) in history.blocks.iter().enumerate().skip(start) {
            if block.family != Family::Thinking || !is_dropped(index) {
                parts.push(Part {
                    block,
                    index,
                    tokens: tokens::of_block(model, block),
                    is_cleared: false,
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
        let fixed_tokens = preamble_tokens + tools + system + tokens::REQUEST;
        let content: u64 = parts.iter().map(|part| part.tokens).sum();
        let messages = history
            .messages
            .iter()
            .filter(|message| message.blocks.end > start);
        let mut prompt = Self {
            request,
            model,
            preamble_tokens,
            fixed_tokens,
            parts,
            tokens: fixed_tokens + content + tokens::MESSAGE * messages.count() as u64,
            mismatches,
            applied_edits: Vec::new(),
            thinking_start_after_a_thought: 0,
        };
        edits::apply(&mut prompt);
        prompt
    }

    /// Its size before the request's edits.
    pub fn original_tokens(&self) -> u64 {
        self.tokens
            + self
                .applied_edits
                .iter()
                .map(|edit| edit.tokens)
                .sum::<u64>()
    }

    /// The size above which the server compacts, if the request lets it.
    pub fn compaction_trigger(&self) -> Option<u64> {
        let trigger = self.request.context_edit("compact")?.get("trigger");
        Some(
            trigger
                .and_then(|trigger| trigger.count("value"))
                .unwrap_or(DEFAULT_COMPACTION_TRIGGER),
        )
    }
}

/// The index of the first block whose thinking reaches the model, unless an edit decides that.
fn first_kept_thinking(request: &Request, model: &Model) -> usize {
    if model.keeps_thinking || request.context_edit("clear_thinking").is_some() {
        return 0;
    }
    request
        .history
        .current_turn()
        .first()
        .map_or(0, |message| message.blocks.start)
}
