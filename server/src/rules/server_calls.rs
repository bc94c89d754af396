//! Server calls and their results. They pair by id, in one message or across the client's results in between.
//!
//! The API numbers messages and blocks in these errors after merging messages of one role.

use std::collections::{HashMap, HashSet};

use mockvisor_script::rule_catalog::RuleId;

use super::{Context, Review, callers};
use crate::protocol::block::{Family, result_type};
use crate::request::Request;
use crate::request::history::{Block, History};

const MCP_CALL: &str = "mcp_tool_use";
const CODE: &str = "code_execution";
const ONLY_RESULTS: &str =
    "When responding to programmatic tool calling, only tool_result blocks are allowed.";

/// A server call that has no result yet.
#[derive(Clone, Copy)]
struct OpenCall<'r, 'a> {
    /// The number of its message.
    index: usize,
    block: &'r Block<'a>,
}

/// The calls of one turn that have no result yet, by id.
#[derive(Default)]
struct OpenCalls<'r, 'a>(HashMap<&'a str, OpenCall<'r, 'a>>);

impl<'r, 'a> OpenCalls<'r, 'a> {
    /// Takes out those that pass the test, in the order of the history.
    fn take(&mut self, test: impl Fn(&OpenCall) -> bool) -> Vec<OpenCall<'r, 'a>> {
        let mut taken: Vec<_> = self
            .0
            .extract_if(|_, call| test(call))
            .map(|(_, call)| call)
            .collect();
        self.0.shrink_to_fit();
        taken.sort_by_key(|call| call.block.sent_at);
        taken
    }

    /// The one that is code, and has called a tool.
    fn waiting_code(&self, history: &History) -> Option<&'r Block<'a>> {
        let mut sources = history.blocks.iter().filter_map(callers::source);
        sources.find_map(|id| Some(self.0.get(id)?.block))
    }
}

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    let summary_at = history
        .summary_index()
        .map(|index| history.blocks[index].sent_at);
    let mut called: HashSet<&str> = HashSet::new();
    let mut called_in_turn: HashSet<&str> = HashSet::new();
    let mut open = OpenCalls::default();
    // The latest call of the code that can call other tools.
    let mut code: Option<&Block> = None;
    for message in &history.messages {
        let index = message.index;
        let mut waits_for_code = false;
        for (position, block) in history.blocks_of(message).enumerate() {
            waits_for_code |= callers::source(block).is_some();
            match block.family {
                Family::ServerCall if !block.id.is_empty() => {
                    if !called_in_turn.insert(block.id) {
                        let message = format_args!(
                            "messages.{index}.content.{position}: `{}` ids must be unique per assistant turn",
                            block.type_name
                        );
                        review.refuse(RuleId::ToolIdRepeated, block.path(), message);
                    }
                    called.insert(block.id);
                    open.0.insert(block.id, OpenCall { index, block });
                    code = Some(block).filter(|call| call.name() == CODE).or(code);
                }
                Family::ServerResult if called.contains(block.id) => {
                    // While code runs, only the calls that it makes get results. They are known by their `caller`.
                    if let Some(call) = open.0.remove(block.id).map(|call| call.block)
                        && call.name().starts_with("web_")
                        && callers::source(call).is_none()
                        && let Some(code) = code.filter(|code| code.sent_at < call.sent_at)
                        && let Some(interrupted) = open.0.remove(code.id)
                    {
                        abandoned(interrupted, review);
                    }
                }
                // A response may compact after a result whose call the client then drops with the rest.
                Family::ServerResult
                    if summary_at.is_some_and(|summary| block.sent_at < summary) => {}
                Family::ServerResult if !block.id.is_empty() => {
                    orphan(index, position, block, review)
                }
                Family::ClientResult => {}
                _ if message.from_user && !called_in_turn.is_empty() => {
                    called_in_turn = HashSet::new();
                    let is_last = message.blocks.end == history.blocks.len();
                    let waiting = is_last.then(|| open.waiting_code(history)).flatten();
                    let left = open.take(|_| true);
                    match waiting {
                        Some(code) => {
                            review.refuse(RuleId::ServerResultMissing, code.path(), ONLY_RESULTS)
                        }
                        None => left.into_iter().for_each(|call| abandoned(call, review)),
                    }
                }
                _ => {}
            }
        }
        // A call that waited for the client's results runs first in the next response.
        if !message.from_user && !waits_for_code && !review.is_full() {
            let overdue = open.take(|call| call.index < index);
            overdue.into_iter().for_each(|call| abandoned(call, review));
        }
    }
    for call in open.take(|_| true) {
        must_have_tool(call, request, context, review);
    }
}

fn must_have_tool(
    OpenCall { index, block }: OpenCall,
    request: &Request,
    context: Context,
    review: &mut Review,
) {
    let name = block.name();
    let (is_declared, ending) = if block.type_name == MCP_CALL {
        (
            request.body.get("mcp_servers").is_some(),
            "its MCP server is not available after the last message".into(),
        )
    } else {
        // A tool that code may call implies the code execution tool.
        let is_implied =
            name.ends_with(CODE) && request.tools.iter().any(|tool| tool.is_called_by_code());
        (
            is_implied || request.server_tool(name).is_some(),
            format!("no `{name}` tool was provided"),
        )
    };
    if !is_declared && !context.script.assumes(name) {
        let message = format_args!(
            "messages.{index}: `{name}` tool use with id `{}` was found, but {ending}",
            block.id
        );
        review.refuse(RuleId::ServerToolRemoved, block.path(), message);
    }
}

fn orphan(index: usize, position: usize, result: &Block, review: &mut Review) {
    let (kind, id) = (result.type_name, result.id);
    let call = if kind == "mcp_tool_result" {
        MCP_CALL
    } else {
        "server_tool_use"
    };
    let message = format_args!(
        "messages.{index}.content.{position}: unexpected `tool_use_id` found in `{kind}` blocks: {id}. Each `{kind}` \
         block must have a corresponding `{call}` block before it."
    );
    review.refuse(RuleId::ServerResultOrphan, result.path(), message);
}

fn abandoned(OpenCall { index, block }: OpenCall, review: &mut Review) {
    let (call, result) = if block.type_name == MCP_CALL {
        (format!("`{MCP_CALL}`"), result_type("mcp"))
    } else {
        (
            format!("`{}` tool use", block.name()),
            result_type(block.name()),
        )
    };
    let message = format_args!(
        "messages.{index}: {call} with id `{}` was found without a corresponding `{result}` block",
        block.id
    );
    review.refuse(RuleId::ServerResultMissing, block.path(), message);
}
