//! Fills a script's templates in with what the request holds.

use std::collections::{BTreeMap, HashMap};

use mockvisor_script::Script;
use mockvisor_script::program::{Op, ServerCall};
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::template::Variable as Value;

use super::branches::{Branches, read_result};
use super::captures;
use super::constraints::is_skipped;
use super::place::Place;
use crate::protocol::block::Family;
use crate::protocol::ids::Stamp;
use crate::request::Request;
use crate::request::history::{Block, History};
use crate::rules::Violation;
use crate::state::captures::Captures;

/// The ops that a response may play, with their templates filled in. Empty for a script without templates.
#[derive(Default)]
pub(crate) struct Rendered {
    /// By entry and index.
    ops: HashMap<(usize, usize), Op>,
    /// What has been captured by the end of the response.
    pub captures: Option<Captures>,
}

impl Rendered {
    /// Renders the pending server calls, and the ops from the place on as far as the next client call.
    /// With `in_order`, the captures of earlier responses are `kept`. Otherwise they are read from the history.
    pub fn of(
        script: &Script,
        request: &Request,
        place: Place,
        kept: Option<&Captures>,
    ) -> Result<Self, Violation> {
        let Some((templates, entry)) = script.0.templates.as_ref().zip(place.program) else {
            return Ok(Self::default());
        };
        let program = &script.0.programs[entry];
        let variables = variables(request, place);
        let mut captured = match kept {
            Some(kept) => kept.clone(),
            None => captures::before(script, request, place, entry),
        };

        let mut ops = HashMap::new();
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
            ops.insert((entry, step), op);
            Ok::<_, Violation>(())
        };
        let mut values = with_captures(&variables, &captured);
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
        let mut at_first_stop = None;
        for (step, op) in branches.path(place.next) {
            if captures::pass(&mut captured, branches, op) {
                values = with_captures(&variables, &captured);
            }
            if matches!(op, Op::Stop(_) | Op::Server(ServerCall { pause: true, .. })) {
                at_first_stop.get_or_insert_with(|| captured.clone());
            }
            if is_skipped(op, script, request).is_none() {
                render(entry, step, op, &values)?;
                awaits_client |= op.is_client_call();
            }
            if awaits_client && program.group_ends[step] == step + 1 {
                break;
            }
        }
        Ok(Self {
            ops,
            captures: at_first_stop.or(Some(captured)),
        })
    }

    /// What plays for this op of this entry.
    pub fn get<'a>(&'a self, entry: usize, step: usize, written: &'a Op) -> &'a Op {
        self.ops.get(&(entry, step)).unwrap_or(written)
    }
}

/// What templates can use, apart from captures.
fn variables(request: &Request, place: Place) -> [(&'static str, Value); 5] {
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
    [
        ("user", place.user_text(history).into()),
        ("system", system.join("\n").into()),
        (
            "model",
            request.body.text("model").unwrap_or_default().into(),
        ),
        ("result", latest.map_or("".into(), text_of)),
        ("results", Value::from_pairs(results)),
    ]
}

/// Named groups become variables, and `captures` holds the last match's groups by number and by name.
fn with_captures(variables: &[(&str, Value)], captures: &Captures) -> Value {
    let mut all: BTreeMap<&str, Value> = variables.iter().cloned().collect();
    for (name, text) in &captures.named {
        all.insert(name, text.clone().into());
    }
    let mut groups: Vec<(Value, Value)> = Vec::new();
    for (number, (name, text)) in captures.last_match.iter().enumerate() {
        groups.push((number.into(), text.clone().into()));
        groups.extend(
            name.as_deref()
                .map(|name| (name.into(), text.clone().into())),
        );
    }
    all.insert("captures", Value::from_pairs(groups));
    Value::from_pairs(all)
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
