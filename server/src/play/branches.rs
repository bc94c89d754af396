//! Follows a program's branches, by the tool results in the history.

use std::collections::HashSet;

use mockvisor_script::branch::{Test, ToolResult};
use mockvisor_script::pattern::SearchMemory;
use mockvisor_script::program::{Op, Program};

use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::request::history::{Block, History};
use crate::request::{Choice, Request};

/// The way through a program at one point of a conversation.
#[derive(Clone, Copy)]
pub(super) struct Branches<'a> {
    program: &'a Program,
    history: &'a History<'a>,
    /// A loop that cannot call a tool would never end.
    may_call_tools: bool,
}

impl<'a> Branches<'a> {
    /// The way that the response to this request takes.
    pub fn new(program: &'a Program, request: &'a Request<'a>) -> Self {
        Self {
            program,
            history: &request.history,
            may_call_tools: request.tool_choice() != Choice::None,
        }
    }

    /// The index of the op that plays after this one.
    pub fn after(self, index: usize) -> usize {
        self.program.after(index, |test, is_loop| {
            (self.may_call_tools || !is_loop) && self.accepted(test).is_some()
        })
    }

    /// The ops from `start` on, in the order in which they play. What comes after a client call is not
    /// known yet, so a caller stops there. No op comes twice before one, which bounds a loop.
    pub fn path(self, start: usize) -> impl Iterator<Item = (usize, &'a Op)> {
        let mut last = None;
        std::iter::from_fn(move || {
            let index = last.map_or(start, |last| self.after(last));
            let op = self.program.ops.get(index)?;
            last = Some(index);
            Some((index, op))
        })
        .take(self.program.ops.len())
    }

    /// The last of the latest results that meets the test.
    pub fn accepted(self, test: &Test) -> Option<ToolResult> {
        let results = self.latest_results(test.tool.as_deref());
        let mut memory = SearchMemory::default();
        results
            .into_iter()
            .rev()
            .map(read_result)
            .find(|result| test.accepts(result, &mut memory))
    }

    /// Whether the history has no result for the test to look at.
    pub fn lacks_result(self, test: &Test) -> bool {
        self.latest_results(test.tool.as_deref()).is_empty()
    }

    /// The results in the last message that has any, or that has any of the named tool.
    fn latest_results(self, tool: Option<&str>) -> Vec<&'a Block<'a>> {
        let history = self.history;
        for pair in history.messages.windows(2).rev() {
            let mut results: Vec<&Block> = history
                .blocks_of(&pair[1])
                .filter(|block| block.family == Family::ClientResult)
                .collect();
            if let Some(name) = tool {
                let calls = history
                    .blocks_of(&pair[0])
                    .filter(|block| block.family == Family::ClientCall && block.name() == name);
                let ids: HashSet<&str> = calls.map(|call| call.id).collect();
                results.retain(|result| ids.contains(result.id));
            }
            if !results.is_empty() {
                return results;
            }
        }
        Vec::new()
    }
}

/// What a `tool_result` block says.
pub(super) fn read_result(block: &Block) -> ToolResult {
    ToolResult {
        text: texts_in(block.json).join("\n"),
        is_error: block.json.is_true("is_error"),
    }
}

/// The texts of a block, and of the search results and documents inside it.
fn texts_in<'a>(block: &'a Json<'a>) -> Vec<&'a str> {
    let holder = block
        .get("source")
        .filter(|source| source.as_text().is_none())
        .unwrap_or(block);
    let plain_document = holder
        .text("data")
        .filter(|_| holder.text("type") == Some("text"));
    if let Some(text) = block.block_text().or(plain_document) {
        return vec![text];
    }
    let parts = holder.get("content").map_or(&[][..], Json::blocks);
    parts.iter().flat_map(texts_in).collect()
}
