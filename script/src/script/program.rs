//! A turn's steps, checked and flattened so that a place in them is one number.

use std::ops::Range;

use serde_json::{Map, Value};

use super::branch::Test;
use super::step::{Advisor, Cite, CutOptions, Fail, Refusal, SearchResult, Spot, Tool, Usage};
use crate::api::block::{BlockKind, Family, kind_of};
use crate::api::stop_reason::StopReason;
use crate::api::{ADVISOR, WEB_SEARCH};

/// The steps of one entry. An `if` becomes a [`Op::Branch`], the ops of `then`, a [`Op::Jump`], and
/// the ops of `else`. A `while` becomes a branch, its ops, and a jump back to the branch.
#[derive(Debug, Default)]
pub struct Program {
    /// The steps, with nested ones in line.
    pub ops: Vec<Op>,
    /// For each op, the index after the last op that is parallel with it.
    pub group_ends: Vec<usize>,
    /// For each op, where the script has it, such as `turns.0.steps.2`.
    pub paths: Vec<String>,
    /// For each op, whether the last step before it that makes a block is a server call.
    pub follows_server_call: Vec<bool>,
    /// The ops of each `then`, `else` and `do`.
    pub arms: Vec<Range<usize>>,
    /// Whether it has a `while`, so that a later call may be an earlier step.
    pub loops: bool,
    /// Whether a `raw` step holds a compaction block, as an imported script's may.
    pub has_raw_compaction: bool,
    /// Whether it stands in for a script that the user did not give.
    pub unscripted: bool,
}

/// A step, checked and ready to play.
#[derive(Clone, Debug)]
pub enum Op {
    /// Goes on if the test holds, and otherwise at the op with this index.
    Branch {
        test: Test,
        otherwise: usize,
        is_loop: bool,
    },
    /// Goes on at the op with this index.
    Jump(usize),
    Usage {
        counts: Box<Usage>,
        trails_a_call: bool,
    },
    Say(String),
    /// A stock answer that fits the request.
    Answer,
    Think(String),
    Cite(Cite),
    /// Holds the summary.
    Compact(String),
    Refusal(Refusal),
    Server(ServerCall),
    Client(Tool),
    Raw(Value),
    Fail(Fail),
    Cut(CutOptions),
    Stop(StopReason),
    Wait(u64),
    Ping(Spot),
    Extra(Map<String, Value>),
}

/// The advisor and every other server tool share this, and so share pausing and deferral.
#[derive(Clone, Debug)]
pub struct ServerCall {
    pub name: String,
    pub input: Map<String, Value>,
    pub outcome: CallResult,
    pub takes_ms: u64,
    pub pause: bool,
}

/// What a server call gives.
#[derive(Clone, Debug)]
pub enum CallResult {
    Advice(Advisor),
    Pages(Vec<SearchResult>),
    Content(Value),
    Error(String),
}

impl ServerCall {
    /// What plays for a call that the script does not describe.
    pub fn stock(name: &str) -> Self {
        let advice =
            "Start with the simplest design that could work, and test its edge cases first.";
        let outcome = match name {
            ADVISOR => CallResult::Advice(Advisor {
                advice: Some(advice.into()),
                ..Advisor::default()
            }),
            WEB_SEARCH => CallResult::Pages(Vec::new()),
            _ => CallResult::Error("unavailable".into()),
        };
        Self {
            name: name.into(),
            input: Map::new(),
            outcome,
            takes_ms: 0,
            pause: false,
        }
    }
}

impl Op {
    /// The key of its step.
    pub fn name(&self) -> &str {
        match self {
            Op::Say(_) | Op::Answer => "say",
            Op::Think(_) => "think",
            Op::Cite(_) => "cite",
            Op::Compact(_) => "compact",
            Op::Refusal(_) => "refusal",
            Op::Server(call) => &call.name,
            Op::Client(_) => "tool",
            Op::Raw(_) => "raw",
            Op::Fail(_) => "fail",
            Op::Cut(_) => "cut",
            Op::Stop(_) => "stop",
            Op::Wait(_) => "wait",
            Op::Ping(_) => "ping",
            Op::Extra(_) => "extra",
            Op::Usage { .. } => "usage",
            Op::Branch { is_loop: true, .. } => "while",
            Op::Branch { .. } | Op::Jump(_) => "if",
        }
    }

    /// Whether it calls a tool that the client runs.
    pub fn is_client_call(&self) -> bool {
        match self {
            Op::Client(_) => true,
            Op::Raw(block) => kind_of(block) == BlockKind::ToolUse,
            _ => false,
        }
    }

    /// The type and id by which a `raw` call or result is known.
    pub fn raw_identity(&self) -> Option<(BlockKind, &str)> {
        let Op::Raw(block) = self else { return None };
        let id = block.get("tool_use_id").or(block.get("id"))?.as_str()?;
        let kind = kind_of(block);
        (kind.family().is_call() || kind.family() == Family::ServerResult).then_some((kind, id))
    }

    pub fn is_raw_compaction(&self) -> bool {
        matches!(self, Op::Raw(block) if kind_of(block) == BlockKind::Compaction)
    }

    /// The summary, if it plays a compaction block.
    pub fn summary(&self) -> Option<&str> {
        match self {
            Op::Compact(summary) => Some(summary),
            Op::Raw(block) if self.is_raw_compaction() => block["content"].as_str(),
            _ => None,
        }
    }

    /// Whether it belongs to the same response when it comes straight after a client call.
    pub fn trails_a_call(&self) -> bool {
        matches!(
            self,
            Op::Stop(_)
                | Op::Cut(_)
                | Op::Ping(_)
                | Op::Extra(_)
                | Op::Usage {
                    trails_a_call: true,
                    ..
                }
        )
    }

    /// Whether a client's history would show that it played.
    pub fn leaves_a_trace(&self) -> bool {
        match self {
            Op::Say(text) => !text.trim().is_empty(),
            Op::Answer
            | Op::Think(_)
            | Op::Compact(_)
            | Op::Server(_)
            | Op::Client(_)
            | Op::Raw(_) => true,
            _ => false,
        }
    }
}

impl Program {
    /// Consults the advisor if it is offered, and gives a stock answer.
    pub fn unscripted() -> Self {
        Self {
            ops: vec![Op::Server(ServerCall::stock(ADVISOR)), Op::Answer],
            group_ends: vec![1, 2],
            follows_server_call: vec![false, true],
            unscripted: true,
            ..Self::default()
        }
    }

    /// The index of the op that plays after this one. `holds` decides a branch, given whether it is a loop's.
    pub fn after(&self, index: usize, holds: impl FnOnce(&Test, bool) -> bool) -> usize {
        match &self.ops[index] {
            Op::Jump(target) => *target,
            Op::Branch {
                test,
                otherwise,
                is_loop,
            } => {
                if holds(test, *is_loop) {
                    index + 1
                } else {
                    *otherwise
                }
            }
            _ => index + 1,
        }
    }

    /// The first op from `index` on that is not the end of a `then`.
    pub fn past_arm_ends(&self, mut index: usize) -> usize {
        while let Some(&Op::Jump(target)) = self.ops.get(index)
            && target > index
        {
            index = target;
        }
        index
    }

    /// The op at `index`, if it belongs to the response of a client call just before it.
    pub fn trailing_op(&self, index: usize) -> Option<usize> {
        let index = self.past_arm_ends(index);
        self.ops.get(index)?.trails_a_call().then_some(index)
    }

    /// Whether nothing is left to play from `index` on.
    pub fn ends_at(&self, index: usize) -> bool {
        self.past_arm_ends(index) >= self.ops.len()
    }

    /// The ops that are parallel with this one, itself included.
    pub fn group(&self, index: usize) -> &[Op] {
        let end = self.group_ends[index];
        &self.ops[self.group_ends.partition_point(|other| *other < end)..end]
    }

    /// The signatures and blobs in its `raw` blocks and search results, and the tokens in its `extra` steps.
    pub fn raw_seals(&self) -> impl Iterator<Item = &str> {
        let blocks = self.ops.iter().filter_map(|op| match op {
            Op::Raw(block) => Some([
                &block["signature"],
                &block["data"],
                &block["content"]["encrypted_content"],
            ]),
            Op::Extra(keys) => {
                let details = keys.get("stop_details")?;
                Some([
                    &details["fallback_credit_token"],
                    &details["resumption"]["token"],
                    &Value::Null,
                ])
            }
            _ => None,
        });
        let contents = self.ops.iter().filter_map(|op| match op {
            Op::Raw(block) => block["content"].as_array(),
            Op::Server(ServerCall {
                outcome: CallResult::Content(content),
                ..
            }) => content.as_array(),
            _ => None,
        });
        let pages = contents.flatten().map(|page| &page["encrypted_content"]);
        blocks.flatten().chain(pages).filter_map(Value::as_str)
    }
}
