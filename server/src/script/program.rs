//! A turn's steps, checked and flattened so that a place in them is one number.

use serde_json::{Map, Value};

use super::Mistake;
use super::step::{
    ADVISOR_ERRORS, Advisor, Break, Cut, CutOptions, Fail, SearchResult, Spot, Step, Tool,
};
use crate::limits::{MAX_SCRIPT_ITEMS, MAX_WAIT_MS};
use crate::protocol::block::{BlockKind, kind_of};
use crate::protocol::stop_reason::StopReason;
use crate::protocol::{ADVISOR, WEB_SEARCH};
use crate::text::did_you_mean;

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    /// For each op, the index after the last op that is parallel with it.
    pub group_ends: Vec<usize>,
    /// For each op, where the script has it, such as `turns.0.steps.2`.
    pub paths: Vec<String>,
    pub unscripted: bool,
}

#[derive(Debug)]
pub(crate) enum Op {
    Say(String),
    /// A stock answer that fits the request.
    Answer,
    Think(String),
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
#[derive(Debug)]
pub(crate) struct ServerCall {
    pub name: String,
    pub input: Map<String, Value>,
    pub outcome: Outcome,
    pub takes_ms: u64,
    pub pause: bool,
}

#[derive(Debug)]
pub(crate) enum Outcome {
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
            ADVISOR => Outcome::Advice(Advisor {
                advice: Some(advice.into()),
                ..Advisor::default()
            }),
            WEB_SEARCH => Outcome::Pages(Vec::new()),
            _ => Outcome::Error("unavailable".into()),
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
            Op::Server(call) => &call.name,
            Op::Client(_) => "tool",
            Op::Raw(_) => "raw",
            Op::Fail(_) => "fail",
            Op::Cut(_) => "cut",
            Op::Stop(_) => "stop",
            Op::Wait(_) => "wait",
            Op::Ping(_) => "ping",
            Op::Extra(_) => "extra",
        }
    }

    pub fn is_client_call(&self) -> bool {
        match self {
            Op::Client(_) => true,
            Op::Raw(block) => kind_of(block) == BlockKind::ToolUse,
            _ => false,
        }
    }

    /// Whether it belongs to the same response when it comes straight after a client call.
    pub fn trails_a_call(&self) -> bool {
        matches!(self, Op::Stop(_) | Op::Cut(_) | Op::Ping(_) | Op::Extra(_))
    }

    /// Whether a client's history would show that it played.
    pub fn leaves_a_trace(&self) -> bool {
        match self {
            Op::Say(text) => !text.trim().is_empty(),
            Op::Answer | Op::Think(_) | Op::Server(_) | Op::Client(_) | Op::Raw(_) => true,
            _ => false,
        }
    }
}

impl Program {
    pub fn unscripted() -> Self {
        let ops = vec![Op::Server(ServerCall::stock(ADVISOR)), Op::Answer];
        Self {
            ops,
            group_ends: vec![1, 2],
            paths: Vec::new(),
            unscripted: true,
        }
    }

    pub fn compile(steps: &[Step], path: &str) -> Result<Self, Mistake> {
        let mut program = Self::default();
        for (index, step) in steps.iter().enumerate() {
            let path = format!("{path}.{index}");
            program
                .add(step)
                .map_err(|problem| Mistake::new(&path, problem))?;
            program.paths.resize(program.ops.len(), path);
        }
        Ok(program)
    }

    fn add(&mut self, step: &Step) -> Result<(), String> {
        match step {
            Step::Stop(reason) if StopReason::of(reason) == StopReason::PauseTurn => {
                self.check_pause()?
            }
            Step::Together(calls) if calls.is_empty() => {
                return Err("`together` needs at least one call.".into());
            }
            _ => {}
        }
        if let Step::Together(calls) = step {
            for call in calls {
                match compile(call)? {
                    op @ (Op::Server(_) | Op::Client(_) | Op::Raw(_) | Op::Ping(_)) => {
                        self.ops.push(op)
                    }
                    _ => {
                        return Err(
                            "`together` holds only calls. Move the other steps before it.".into(),
                        );
                    }
                }
            }
        } else {
            self.ops.push(compile(step)?);
        }
        if self.ops.len() > MAX_SCRIPT_ITEMS {
            return Err(format!("a turn has at most {MAX_SCRIPT_ITEMS} steps."));
        }
        self.group_ends.resize(self.ops.len(), self.ops.len());
        Ok(())
    }

    /// The place in the script comes from the history, so a pause must add something to it.
    fn check_pause(&self) -> Result<(), String> {
        let mut response = self
            .ops
            .iter()
            .rev()
            .take_while(|op| !matches!(op, Op::Stop(_)));
        match response.find(|op| op.leaves_a_trace()) {
            Some(op) if !op.is_client_call() => Ok(()),
            _ => Err("this pause adds no block to the history, so its resume could not be told from the \
                      request before. Put a `say` or a server call before it."
                .into()),
        }
    }

    /// The ops that are parallel with this one, itself included.
    pub fn group(&self, index: usize) -> &[Op] {
        let end = self.group_ends[index];
        &self.ops[self.group_ends.partition_point(|other| *other < end)..end]
    }

    pub fn raw_seals(&self) -> impl Iterator<Item = &str> {
        let blocks = self.ops.iter().filter_map(|op| match op {
            Op::Raw(block) => Some([
                &block["signature"],
                &block["data"],
                &block["content"]["encrypted_content"],
            ]),
            _ => None,
        });
        blocks.flatten().filter_map(Value::as_str)
    }
}

fn compile(step: &Step) -> Result<Op, String> {
    let server = |name: &str, input, outcome, takes_ms, pause| {
        let takes_ms = wait(takes_ms)?;
        Ok::<_, String>(Op::Server(ServerCall {
            name: name.into(),
            input,
            outcome,
            takes_ms,
            pause,
        }))
    };
    Ok(match step {
        Step::Say(text) => Op::Say(text.clone()),
        Step::Think(text) => Op::Think(text.clone()),
        Step::Advisor(call) => server(
            ADVISOR,
            Map::new(),
            advisor_outcome(call)?,
            call.takes_ms,
            call.pause,
        )?,
        Step::WebSearch(call) => {
            let outcome = match &call.error {
                Some(_) if !call.results.is_empty() => return Err(one_of("results")),
                Some(code) => Outcome::Error(code.clone()),
                None => Outcome::Pages(call.results.clone()),
            };
            let input = Map::from_iter([("query".to_owned(), call.query.as_str().into())]);
            server(WEB_SEARCH, input, outcome, call.takes_ms, call.pause)?
        }
        Step::ServerTool(call) => {
            let outcome = match (&call.result, &call.error) {
                (Some(content), None) => Outcome::Content(content.clone()),
                (None, Some(code)) => Outcome::Error(code.clone()),
                _ => return Err(one_of("result")),
            };
            server(
                &call.name,
                call.input.clone(),
                outcome,
                call.takes_ms,
                call.pause,
            )?
        }
        Step::Tool(call) => Op::Client(call.clone()),
        Step::Together(_) => {
            return Err("`together` cannot be nested. List all the calls in one.".into());
        }
        Step::Fail(Fail { status, .. })
        | Step::Cut(Cut(CutOptions {
            status: Some(status),
            ..
        })) if !(400..600).contains(status) => {
            return Err(format!(
                "{status} is not an error status. Use one from 400 to 599."
            ));
        }
        Step::Fail(fail) => {
            wait(fail.retry_after_ms.unwrap_or(0)).map(|_| Op::Fail(fail.clone()))?
        }
        Step::Cut(cut) if cut.0.at == Spot::Never => {
            return Err("`never` is for pings. Remove the cut.".into());
        }
        Step::Cut(cut) if cut.0.at == Spot::Headers && cut.0.how != Break::Hang => {
            return Err("Only a `hang` can come before the headers. Use `at: first_event`.".into());
        }
        Step::Ping(Spot::Headers) => {
            return Err("No ping can come before the headers. Use `first_event`.".into());
        }
        Step::Cut(cut) if cut.0.status.is_some() && cut.0.how != Break::Error => {
            return Err("Only an `error` has a status. Remove it, or set `how: error`.".into());
        }
        Step::Cut(cut) => Op::Cut(cut.0),
        Step::Stop(reason) => Op::Stop(stop_reason(reason)?),
        Step::Raw(block) if !block.get("type").is_some_and(Value::is_string) => {
            return Err("a `raw` block needs a `type`.".into());
        }
        Step::Raw(block) => Op::Raw(Value::Object(block.clone())),
        Step::Wait(ms) => Op::Wait(wait(*ms)?),
        Step::Ping(spot) => Op::Ping(*spot),
        Step::Extra(keys) => Op::Extra(keys.clone()),
    })
}

fn one_of(success: &str) -> String {
    format!("give either `{success}` or `error`.")
}

fn wait(ms: u64) -> Result<u64, String> {
    if ms > MAX_WAIT_MS {
        Err(format!(
            "a wait is at most {MAX_WAIT_MS} ms, which is a day."
        ))
    } else {
        Ok(ms)
    }
}

fn advisor_outcome(call: &Advisor) -> Result<Outcome, String> {
    match (&call.advice, &call.error) {
        (Some(_), None) => Ok(Outcome::Advice(call.clone())),
        (None, Some(code)) if ADVISOR_ERRORS.contains(&code.as_str()) => {
            Ok(Outcome::Error(code.clone()))
        }
        (None, Some(code)) => Err(format!(
            "unknown advisor error `{code}`.{} The codes are {}.",
            did_you_mean(code, ADVISOR_ERRORS),
            ADVISOR_ERRORS.join(", ")
        )),
        _ => Err(one_of("advice")),
    }
}

/// The API gains stop reasons, so a new one passes. One that is nearly a known one is a slip.
fn stop_reason(reason: &str) -> Result<StopReason, String> {
    let meant = match reason {
        "pause" => StopReason::PauseTurn.as_str(),
        "length" => StopReason::MaxTokens.as_str(),
        other => other,
    };
    let hint = did_you_mean(meant, StopReason::NAMES.iter().copied());
    if StopReason::NAMES.contains(&reason) || hint.is_empty() {
        Ok(StopReason::of(reason))
    } else {
        Err(format!("unknown stop reason `{reason}`.{hint}"))
    }
}
