//! Where request and script disagree, the request wins. This decides which steps it rules out or adds.

use mockvisor_script::Script;
use mockvisor_script::program::{Op, Program, ServerCall};
use mockvisor_script::step::{Refusal, Tool};
use serde_json::{Map, Value};

use super::branches::Branches;
use super::stock_value;
use crate::protocol::block::{Family, kind_of};
use crate::request::{self, Choice, Request};

/// Why the request rules this step out, if it does.
pub(super) fn is_skipped(op: &Op, script: &Script, request: &Request) -> Option<&'static str> {
    match op {
        Op::Think(_) if !request.thinks() => Some("thinking is off"),
        Op::Think(_) => why_not_thinking(request),
        Op::Compact(_)
            if request.context_edit("compact").is_none()
                && request.body.get("compaction").is_none() =>
        {
            Some("the request does not ask for compaction")
        }
        Op::Refusal(Refusal {
            model: Some(name), ..
        }) if !request.model.is_some_and(|model| model.is_called(name)) => {
            Some("it is for another model")
        }
        Op::Server(call)
            if request.server_tool(&call.name).is_none() && !script.assumes(&call.name) =>
        {
            Some("the request does not offer that tool")
        }
        Op::Server(_) | Op::Client(_) if request.tool_choice() == Choice::None => {
            Some("`tool_choice` is `none`")
        }
        _ => None,
    }
}

/// Where the API skips thinking without a word, although it is on.
fn why_not_thinking(request: &Request) -> Option<&'static str> {
    if matches!(request.tool_choice(), Choice::Any | Choice::Tool(_)) {
        return Some("a forced call comes first");
    }
    let has_budget =
        request.thinking_type() == Some("enabled") && !request.has_beta("interleaved-thinking");
    let mut output = request.history.turn_output().peekable();
    let lacks_thinking = has_budget
        && output.peek().is_some()
        && output.all(|block| block.family != Family::Thinking);
    lacks_thinking.then_some("the turn has begun without a thinking block")
}

pub(super) fn call_name(op: &Op) -> Option<&str> {
    match op {
        Op::Server(call) => Some(&call.name),
        Op::Client(call) => Some(&call.name),
        Op::Raw(block) if kind_of(block).family().is_call() => block["name"].as_str(),
        _ => None,
    }
}

pub(super) enum Forced {
    /// The script's next call is the one that is forced, or is parallel with it.
    Next,
    /// The script has no such call next, so this one is added.
    Added(Op),
}

/// What a forcing `tool_choice` does to the ops from `next` on. `rendered` gives the op that plays at an index.
pub(super) fn forced<'o>(
    program: &Program,
    next: usize,
    script: &Script,
    request: &Request,
    rendered: impl Fn(usize) -> &'o Op,
) -> Option<Forced> {
    let wanted = match request.tool_choice() {
        Choice::Auto | Choice::None => return None,
        Choice::Any => None,
        Choice::Tool(name) => Some(name),
    };
    let response = Branches::new(program, request)
        .path(next)
        .take_while(|(_, op)| !matches!(op, Op::Stop(_)));
    let mut calls = response.filter(|(_, op)| is_skipped(op, script, request).is_none());
    if let Some((index, _)) = calls.find(|(_, op)| call_name(op).is_some())
        && (wanted.is_none()
            || (index..program.group_ends[index]).any(|step| call_name(rendered(step)) == wanted))
    {
        return Some(Forced::Next);
    }
    let mut named = request.tools.iter().filter(|tool| !tool.name.is_empty());
    let tool = match wanted {
        Some(name) => named.find(|tool| tool.name == name),
        None => named.min_by_key(|tool| (!tool.runs_on_client(), tool.name)),
    }?;
    Some(Forced::Added(stock_call(tool)))
}

/// A call of the tool that no script describes, with input made from its schema.
pub(super) fn stock_call(tool: &request::Tool) -> Op {
    if !tool.runs_on_client() {
        return Op::Server(ServerCall::stock(tool.name));
    }
    let input = match tool.json.get("input_schema").map(stock_value::of) {
        Some(Value::Object(input)) => input,
        _ => Map::new(),
    };
    Op::Client(Tool {
        name: tool.name.into(),
        input,
    })
}
