//! Which thinking blocks of a history the model may still read.
//!
//! The newest models bind a block to everything before it. Nothing is hashed unless the history has
//! such a block, or the response is to have one.

use std::collections::HashMap;

use mockvisor_script::models::{Model, ThinkingBinding};

use crate::protocol::block::{BlockKind, Family};
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::history::Block;
use crate::request::summary::SummarySeal;
use crate::request::thought::Binding;
use crate::request::{Request, digest};

pub(crate) const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

/// A thinking block that fails a check.
#[derive(Clone, Copy)]
pub(crate) struct Mismatch {
    /// Its index among the history's blocks.
    pub block: usize,
    pub cause: Cause,
    pub is_dropped: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// Another model's, which this one cannot read.
    Model,
    System,
    Tools,
    Messages,
    /// The thinking before it has a gap.
    Thinking,
}

/// A running hash of a conversation, as a signature records it.
#[derive(Clone)]
pub(crate) struct PrefixHash {
    system: Digest,
    tools: Digest,
    /// A deferred tool counts only from the block that refers to it.
    deferred: HashMap<String, Digest>,
    pub messages: Digest,
    previous: u64,
}

impl PrefixHash {
    fn before_messages(request: &Request) -> Self {
        let mut tools = Digest::default();
        let mut deferred = HashMap::new();
        for tool in request.body.list("tools") {
            if tool.is_true("defer_loading") {
                let name = tool.text("name").unwrap_or_default();
                deferred.insert(name.to_owned(), digest::with_json(Digest::default(), tool));
            } else {
                tools = digest::with_json(tools, tool);
            }
        }
        Self {
            system: request
                .system()
                .iter()
                .fold(Digest::default(), digest::with_content),
            tools,
            deferred,
            messages: Digest::default(),
            previous: 0,
        }
    }

    /// The whole request's, and each bound block that does not fit its place in it.
    pub fn of(request: &Request) -> (Self, Vec<(usize, Cause)>) {
        let history = &request.history;
        let start = history.summary_index().unwrap_or(0);
        let mut hash = Self::before_messages(request);
        let mut misfits = Vec::new();
        for message in &history.messages {
            for index in message.blocks.start.max(start)..message.blocks.end {
                if let Some(cause) = hash.add(&history.blocks[index], message.from_user.into()) {
                    misfits.push((index, cause));
                }
            }
        }
        (hash, misfits)
    }

    /// Adds a block of the response.
    pub fn add_output(&mut self, block: &Block) {
        self.add(block, 0);
    }

    /// If it is thinking that is bound to another prefix, says what differs.
    fn add(&mut self, block: &Block, role: u8) -> Option<Cause> {
        if block.family == Family::Thinking {
            let cause = self.difference(block.thought()?.binding?);
            if cause.is_none() {
                self.previous = digest::with_block(Digest::default(), block).0 as u64;
            }
            return cause;
        }
        if block.kind == BlockKind::Compaction
            && let Some(summary) = block.summary()
        {
            // Inferred: turns that are kept after a summary on demand go on from what it replaces.
            let seal = SummarySeal::of(block).filter(|_| block.json.get("signature").is_some());
            self.messages = seal.map_or(Digest::default().with(summary), |seal| {
                Digest(seal.messages)
            });
            self.previous = 0;
            return None;
        }
        let extended = digest::with_block(self.messages, block);
        if extended != self.messages {
            self.messages = extended.with([role]);
        }
        if !self.deferred.is_empty() {
            self.add_referenced_tools(block.json);
        }
        None
    }

    fn add_referenced_tools(&mut self, json: &Json) {
        if json.text("type") == Some("tool_reference") {
            let name = json
                .text("tool_name")
                .or(json.text("name"))
                .unwrap_or_default();
            if let Some(tool) = self.deferred.get(name) {
                self.messages = self.messages.with_number(tool.0);
            }
        }
        let nested = ["content", "tool_references", "tool"]
            .iter()
            .filter_map(|key| json.get(key));
        for part in json.items().iter().chain(nested) {
            self.add_referenced_tools(part);
        }
    }

    /// What a thinking block that came next would be bound to.
    pub fn binding(&self) -> Binding {
        Binding {
            system: self.system.0 as u64,
            tools: self.tools.0 as u64,
            messages: self.messages.0 as u64,
            previous: self.previous,
        }
    }

    fn difference(&self, signed: Binding) -> Option<Cause> {
        let here = self.binding();
        if signed.system != here.system {
            Some(Cause::System)
        } else if signed.tools != here.tools {
            Some(Cause::Tools)
        } else if signed.messages != here.messages {
            Some(Cause::Messages)
        } else if here.previous != 0 && signed.previous != here.previous {
            // With no thinking before it, the oldest was left out, which is allowed.
            Some(Cause::Thinking)
        } else {
            None
        }
    }
}

/// The request's `thinking.block_binding.prefix_mismatch_behavior`.
pub(crate) fn asked_behavior<'a>(request: &Request<'a>) -> Option<&'a str> {
    request
        .body
        .get("thinking")?
        .get("block_binding")?
        .text("prefix_mismatch_behavior")
}

/// In the order of the history. `start` is the first block that the model reads.
pub(super) fn mismatches(request: &Request, model: &Model, start: usize) -> Vec<Mismatch> {
    let mut found = Vec::new();
    let mut has_bound_block = false;
    for (index, block) in request.history.blocks.iter().enumerate().skip(start) {
        let Some(thought) = block.thought() else {
            continue;
        };
        if thought.private_to.is_empty() || thought.private_to == model.id {
            has_bound_block |= thought.binding.is_some();
        } else {
            found.push(Mismatch {
                block: index,
                cause: Cause::Model,
                is_dropped: true,
            });
        }
    }
    if has_bound_block && model.thinking_binding != ThinkingBinding::None {
        let is_dropped = asked_behavior(request) == Some("drop_block");
        let (_, misfits) = PrefixHash::of(request);
        found.extend(misfits.into_iter().map(|(block, cause)| Mismatch {
            block,
            cause,
            is_dropped,
        }));
        // A block that fails both checks is reported once, for the model.
        found.sort_by_key(|mismatch| mismatch.block);
        found.dedup_by_key(|mismatch| mismatch.block);
    }
    found
}
