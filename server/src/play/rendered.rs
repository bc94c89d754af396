//! Fills a script's templates in with what the request holds.

use std::collections::{BTreeMap, HashMap};

use minijinja::Value;

use super::branches::{Branches, read_result};
use super::constraints::is_skipped;
use super::place::{Place, after_calls};
use crate::protocol::block::Family;
use crate::protocol::ids::Stamp;
use crate::request::Request;
use crate::request::history::{Block, History};
use crate::rule_catalog::RuleId;
use crate::rules::Violation;
use crate::script::Script;
use crate::script::pattern::Pattern;
use crate::script::program::{Op, Program, ServerCall};

/// The ops that a response may play, rendered, by entry and index. Empty for a script without templates.
#[derive(Default)]
pub(crate) struct Rendered(HashMap<(usize, usize), Op>);

impl Rendered {
    /// Renders the pending server calls, and the ops from the place on as far as the next client call.
    pub fn of(script: &Script, request: &Request, place: Place) -> Result<Self, Violation> {
        let mut rendered = Self::default();
        let Some((templates, entry)) = script.0.templates.as_ref().zip(place.program) else {
            return Ok(rendered);
        };
        let program = &script.0.programs[entry];
        let mut variables = Variables::of(request);
        if let Some(Some(pattern)) = script.0.patterns.get(entry) {
            variables.capture(pattern, request.history.user_text());
        }
        if !script.file().in_order {
            variables.replay(program, request, place);
        }

        let mut renderer = templates.renderer();
        let mut render = |entry: usize, step: usize, op: &Op, values: &Value| {
            let op = renderer.render(op, values).map_err(|problem| {
                let path = &script.0.programs[entry].paths[step];
                Violation::new(
                    RuleId::ScriptTemplate,
                    "",
                    format!("mockvisor: in {path} of the script, {problem}."),
                )
            })?;
            rendered.0.insert((entry, step), op);
            Ok::<_, Violation>(())
        };
        let mut values = variables.values();
        for stamp in request
            .history
            .pending()
            .iter()
            .filter_map(|call| Stamp::read(call.id))
        {
            let op = script
                .0
                .programs
                .get(stamp.program)
                .and_then(|program| program.ops.get(stamp.step));
            if let Some(Op::Server(call)) = op {
                // Its input has been sent already.
                let call = ServerCall {
                    input: Default::default(),
                    ..call.clone()
                };
                render(stamp.program, stamp.step, &Op::Server(call), &values)?;
            }
        }
        let branches = Branches::new(program, request);
        let mut awaits_client = false;
        for (step, op) in branches.path(place.next) {
            if variables.pass(branches, op) {
                values = variables.values();
            }
            if is_skipped(op, script, request).is_none() {
                render(entry, step, op, &values)?;
                awaits_client |= op.is_client_call();
            }
            if awaits_client && program.group_ends[step] == step + 1 {
                break;
            }
        }
        Ok(rendered)
    }

    /// What plays for this op of this entry.
    pub fn get<'a>(&'a self, entry: usize, step: usize, written: &'a Op) -> &'a Op {
        self.0.get(&(entry, step)).unwrap_or(written)
    }
}

/// What templates can use.
struct Variables {
    by_name: BTreeMap<String, Value>,
}

impl Variables {
    fn of(request: &Request) -> Self {
        let history = &request.history;
        let system: Vec<&str> = request
            .system()
            .iter()
            .filter_map(|block| block.block_text())
            .collect();
        let text_of = |result: &Block| Value::from(read_result(result).text);
        let latest = history
            .blocks
            .iter()
            .rfind(|block| block.family == Family::ClientResult);
        let results = latest_by_tool(history)
            .into_iter()
            .map(|(tool, result)| (tool, text_of(result)));
        let by_name = [
            ("user", history.user_text().into()),
            ("system", system.join("\n").into()),
            (
                "model",
                request.body.text("model").unwrap_or_default().into(),
            ),
            ("result", latest.map_or("".into(), text_of)),
            ("results", Value::from_pairs(results)),
            ("captures", Value::from(Vec::<Value>::new())),
        ];
        Self {
            by_name: by_name
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    }

    fn values(&self) -> Value {
        Value::from_pairs(
            self.by_name
                .iter()
                .map(|(name, value)| (name.as_str(), value.clone())),
        )
    }

    /// Named groups become variables, and `captures` holds every group by number and by name.
    fn capture(&mut self, pattern: &Pattern, text: &str) {
        let mut captures: Vec<(Value, Value)> = Vec::new();
        for (number, (name, text)) in pattern
            .captures(text)
            .unwrap_or_default()
            .into_iter()
            .enumerate()
        {
            let text = Value::from(text);
            captures.push((number.into(), text.clone()));
            if let Some(name) = name {
                captures.push((name.into(), text.clone()));
                self.by_name.insert(name.to_owned(), text);
            }
        }
        self.by_name
            .insert("captures".into(), Value::from_pairs(captures));
    }

    /// Takes the captures of a branch whose expression matches, and says whether there were any.
    fn pass(&mut self, branches: Branches, op: &Op) -> bool {
        if let Op::Branch { test, .. } = op
            && let Some(pattern) = &test.pattern
            && let Some(result) = branches.accepted(test)
        {
            self.capture(pattern, &result.text);
            return true;
        }
        false
    }

    /// Goes through the turn's earlier responses again, since captures outlast the result that gave them.
    fn replay(&mut self, program: &Program, request: &Request, place: Place) {
        let history = &request.history;
        let turn_start = history.messages.len() - history.current_turn().len();
        let branches = Branches::new(program, request);
        let mut next = 0;
        let last = history.messages.len().saturating_sub(1);
        for (index, message) in history.messages[..last].iter().enumerate().skip(turn_start) {
            let calls = history
                .blocks_of(message)
                .filter(|block| block.family.is_call());
            let stamps = calls.filter_map(|call| Stamp::read(call.id));
            if let Some(after) = after_calls(
                program,
                stamps.filter(|stamp| Some(stamp.program) == place.program),
            ) {
                self.pass_until(branches.before_message(index), next, None);
                next = after;
            }
        }
        self.pass_until(branches, next, Some(place.next));
    }

    /// Passes the branches from `start` to `end`, or to a client call.
    fn pass_until(&mut self, branches: Branches, start: usize, end: Option<usize>) {
        for (step, op) in branches.path(start) {
            if Some(step) == end || op.is_client_call() {
                break;
            }
            self.pass(branches, op);
        }
    }
}

fn latest_by_tool<'a>(history: &'a History<'a>) -> BTreeMap<&'a str, &'a Block<'a>> {
    let mut names = HashMap::new();
    let mut latest = BTreeMap::new();
    for block in &history.blocks {
        if block.family == Family::ClientCall {
            names.insert(block.id, block.name());
        } else if block.family == Family::ClientResult
            && let Some(name) = names.get(block.id)
        {
            latest.insert(*name, block);
        }
    }
    latest
}
