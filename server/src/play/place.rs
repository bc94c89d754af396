//! Finds the place in the script from the request's own history.

use std::collections::HashSet;

use super::constraints::{call_name, is_skipped};
use crate::models::Models;
use crate::protocol::block::Family;
use crate::protocol::block::{BlockKind, kind_of};
use crate::protocol::ids::Stamp;
use crate::protocol::stop_reason::StopReason;
use crate::request::Request;
use crate::request::history::{Block, History};
use crate::script::program::{Op, Program};
use crate::script::{Script, When};
use crate::text::excerpt;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// Counted from 0.
    pub turn: usize,
    /// `None` if the script has no answer for this turn.
    pub program: Option<usize>,
    /// The first op that has not played.
    pub next: usize,
    /// The history ends with a response that the script paused.
    pub paused: bool,
}

pub(crate) fn locate(script: &Script, request: &Request, models: &Models) -> Place {
    let (turn, latest) = turn_number(&request.history);
    let begun =
        latest.filter(|stamp| stamp.turn == turn && stamp.program < script.0.programs.len());
    let program = begun
        .map(|stamp| stamp.program)
        .or_else(|| choose(script, request, models, turn));
    let mut place = Place {
        turn,
        program,
        next: 0,
        paused: false,
    };
    if let Some(program) = program.map(|index| &script.0.programs[index]) {
        pass_calls(&mut place, program, &request.history);
        if request.history.ends_with_assistant {
            pass_stops(&mut place, program, script, request);
        }
    }
    place
}

/// Counts from our latest id, so that a history whose start was cut away keeps its numbering.
fn turn_number(history: &History) -> (usize, Option<Stamp>) {
    let mut starts = 0;
    for message in history.messages.iter().rev() {
        if let Some(stamp) = history
            .blocks_of(message)
            .rev()
            .find_map(|block| Stamp::read(block.id))
        {
            return (stamp.turn + starts, Some(stamp));
        }
        starts += usize::from(history.starts_turn(message));
    }
    (starts.saturating_sub(1), None)
}

fn choose(script: &Script, request: &Request, models: &Models, turn: usize) -> Option<usize> {
    let turns = &script.file().turns;
    let matched = turns.iter().enumerate().position(|(index, entry)| {
        let pattern = &script.0.patterns[index];
        entry
            .when
            .as_ref()
            .is_some_and(|when| holds(when, request, models))
            && pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(request.history.user_text()))
    });
    let numbered = turns
        .get(turn)
        .is_some_and(|entry| entry.when.is_none())
        .then_some(turn);
    let otherwise = (script.0.programs.len() > turns.len()).then_some(turns.len());
    matched.or(numbered).or(otherwise)
}

fn holds(when: &When, request: &Request, models: &Models) -> bool {
    let in_system = |part: &str| {
        request
            .system()
            .iter()
            .filter_map(|block| block.block_text())
            .any(|text| text.contains(part))
    };
    // One model's id can be a part of another's, as Sonnet 5's is of Sonnet 5.5's.
    let in_model = |part: &str| {
        request.model.is_some_and(|model| match models.get(part) {
            Some(named) => named.id == model.id,
            None => model
                .aliases
                .iter()
                .chain([&model.id])
                .any(|name| name.contains(part)),
        })
    };
    when.user_says
        .as_deref()
        .is_none_or(|part| request.history.user_text().contains(part))
        && when.system_says.as_deref().is_none_or(in_system)
        && when.model.as_deref().is_none_or(in_model)
}

/// Moves past the furthest step whose id is in the turn.
fn pass_calls(place: &mut Place, program: &Program, history: &History) {
    let blocks = history
        .current_turn()
        .iter()
        .flat_map(|message| history.blocks_of(message));
    let stamps = blocks.clone().filter_map(|block| Stamp::read(block.id));
    let ours =
        stamps.filter(|stamp| stamp.turn == place.turn && Some(stamp.program) == place.program);
    let after_ours = ours
        .map(|stamp| stamp.step + usize::from(!stamp.forced))
        .max();

    let mut sent: Option<HashSet<(BlockKind, &str)>> = None;
    let last_raw = program.ops.iter().rposition(|op| {
        raw_identity(op).is_some_and(|identity| {
            sent.get_or_insert_with(|| blocks.clone().map(|block| (block.kind, block.id)).collect())
                .contains(&identity)
        })
    });
    place.next = after_ours
        .max(last_raw.map(|index| index + 1))
        .unwrap_or(0)
        .min(program.ops.len());

    // What trails a client call was part of that call's response.
    if place.next > 0 && program.group(place.next - 1).iter().any(Op::is_client_call) {
        // So was what a group has after its last call, such as raw text.
        let rest = &program.ops[place.next..program.group_ends[place.next - 1]];
        place.next += rest.iter().take_while(|op| call_name(op).is_none()).count();
        place.next += program.ops[place.next..]
            .iter()
            .take_while(|op| op.trails_a_call())
            .count();
    }
}

/// The type and id by which a `raw` call or result is known.
fn raw_identity(op: &Op) -> Option<(BlockKind, &str)> {
    let Op::Raw(block) = op else { return None };
    let id = block.get("tool_use_id").or(block.get("id"))?.as_str()?;
    let kind = kind_of(block);
    (kind.family().is_call() || kind.family() == Family::ServerResult).then_some((kind, id))
}

/// Moves past each `stop` whose response is in the history. Text has no id, so it is found as text.
fn pass_stops(place: &mut Place, program: &Program, script: &Script, request: &Request) {
    let mut output = Output::of(&request.history);
    for op in &program.ops[..place.next] {
        output.take(op, false);
    }
    // A server call is the proof that its response was served, unless its result is still to come.
    let mut served = match place.next.checked_sub(1).map(|last| &program.ops[last]) {
        Some(Op::Server(_)) => request.history.pending().is_empty(),
        Some(op) => raw_identity(op).is_some(),
        None => false,
    };
    let mut has_blocks = served;
    for (index, op) in program.ops.iter().enumerate().skip(place.next) {
        match op {
            Op::Stop(reason) if served => {
                (place.next, place.paused) = (index + 1, *reason == StopReason::PauseTurn);
                (served, has_blocks) = (false, false);
            }
            // The player skips a pause with nothing before it, so the response went on.
            Op::Stop(reason) if !has_blocks && *reason == StopReason::PauseTurn => {}
            Op::Stop(_) => break,
            _ if !op.leaves_a_trace() || is_skipped(op, script, request).is_some() => {}
            _ if output.take(op, true) => (served, has_blocks) = (true, true),
            // A client may drop these and still be resuming, so the text beside them decides.
            Op::Think(_) | Op::Raw(_) if raw_identity(op).is_none() => has_blocks = true,
            _ => break,
        }
    }
}

/// What the assistant has produced in this turn, less what has been matched to steps.
struct Output<'a> {
    /// Without whitespace, since clients merge text blocks with various joints.
    text: String,
    matched: usize,
    other_types: Vec<&'a str>,
}

impl<'a> Output<'a> {
    fn of(history: &History<'a>) -> Self {
        let text = history
            .turn_output()
            .filter_map(Block::text)
            .map(squeeze)
            .collect();
        let others = history
            .turn_output()
            .filter(|block| matches!(block.family, Family::Thinking | Family::Other));
        Self {
            text,
            matched: 0,
            other_types: others.map(|block| block.type_name).collect(),
        }
    }

    fn take(&mut self, op: &Op, may_skip_ahead: bool) -> bool {
        let (text, kind) = match op {
            Op::Say(text) => (Some(text.as_str()), "text"),
            Op::Think(_) => (None, "thinking"),
            Op::Raw(block) => (
                block["text"].as_str(),
                block["type"].as_str().unwrap_or_default(),
            ),
            _ => return false,
        };
        match text.filter(|_| kind == "text").map(squeeze) {
            Some(text) => {
                let rest = &self.text[self.matched..];
                let found = if may_skip_ahead {
                    rest.find(&text)
                } else {
                    rest.starts_with(&text).then_some(0)
                };
                found
                    .inspect(|start| self.matched += start + text.len())
                    .is_some()
            }
            None => {
                let found = self.other_types.iter().position(|other| *other == kind);
                found
                    .map(|index| self.other_types.swap_remove(index))
                    .is_some()
            }
        }
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Says what the script would have answered, for a turn that it does not.
pub(crate) fn no_answer(script: &Script, request: &Request, turn: usize) -> String {
    const MOST_SHOWN: usize = 20;
    let entries = script.file().turns.iter().enumerate().take(MOST_SHOWN);
    let expected: Vec<String> = entries
        .map(|(index, entry)| match &entry.when {
            Some(when) => format!(
                "any turn with {}",
                serde_json::to_string(when).unwrap_or_default()
            ),
            None => format!("turn {}", index + 1),
        })
        .collect();
    format!(
        "mockvisor: the script has no answer for turn {}, in which the user says {:?}. It expected: {}. \
         Add an entry to `turns`, or `otherwise` steps.",
        turn + 1,
        excerpt(request.history.user_text(), 200),
        expected.join("; ")
    )
}
