//! Finds the place in the script from the request's own history.

use std::collections::HashSet;

use super::bookmark::Bookmark;
use super::branches::Branches;
use super::constraints::{call_name, is_skipped};
use super::entry::{self, Begun};
use super::in_order;
use super::rendered::Rendered;
use crate::state::arrivals::Arrivals;

use crate::models::Models;
use crate::protocol::block::Family;
use crate::protocol::block::{BlockKind, kind_of};
use crate::protocol::ids::Stamp;
use crate::protocol::stop_reason::StopReason;
use crate::request::Request;
use crate::request::history::{Block, History, Message};
use crate::request::token::TokenPlace;
use crate::script::Script;
use crate::script::program::{Op, Program};

/// Where in the script a response starts.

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

/// Only a script with `in_order` looks at `arrivals`.
pub(crate) fn locate(
    script: &Script,
    request: &Request,
    models: &Models,
    arrivals: &Arrivals,
) -> Place {
    let history = &request.history;
    let programs = &script.0.programs;
    if let Some(place) = from_token(script, request) {
        return place;
    }
    let bookmark = Bookmark::find(script, history, |messages| turn_number(history, messages));
    let (turn, latest) = match &bookmark {
        Some(bookmark) => turn_after_summary(script, history, bookmark),
        None => turn_number(history, &history.messages),
    };
    let bookmark = bookmark.filter(|bookmark| bookmark.stamp.turn == turn);
    if script.file().in_order {
        return in_order::locate(script, request, models, arrivals, turn);
    }
    let start_of = |program: Option<usize>| {
        let mut place = Place {
            turn,
            program,
            next: 0,
            paused: false,
        };
        if let Some(index) = program {
            pass_calls(&mut place, &programs[index], history);
            // A call after the summary may be an earlier step, but only in a loop.
            if let Some(Bookmark { stamp, .. }) = bookmark
                && stamp.program == index
                && (latest == Some(stamp) || !programs[index].loops)
            {
                place.next = if latest == Some(stamp) {
                    stamp.step
                } else {
                    place.next.max(stamp.step)
                };
            }
        }
        place
    };
    let mut place;
    let mut was_handed_over = false;
    match latest.filter(|stamp| stamp.turn == turn && stamp.program < programs.len()) {
        Some(stamp) => {
            place = start_of(Some(stamp.program));
            let begun = Begun {
                entry: stamp.program,
                is_finished: programs[stamp.program].ends_at(place.next),
            };
            if let Some(successor) = entry::after_handoff(script, request, models, turn, begun) {
                place = start_of(Some(successor));
                was_handed_over = true;
            }
        }
        None => place = start_of(entry::choose(script, request, models, turn)),
    }
    if let Some(index) = place.program
        && history.ends_with_assistant
    {
        let program = &programs[index];
        let mut stamps = history
            .turn_output()
            .filter_map(|block| Stamp::read(block.id));
        let is_straight = program.arms.is_empty()
            && script.0.templates.is_none()
            && !was_handed_over
            && stamps.all(|stamp| stamp.program == index);
        let output = if is_straight && bookmark.is_none() {
            Output::after_steps(history, &program.ops[..place.next])
        } else {
            Output::after_last_call(history)
        };
        pass_stops(&mut place, program, output, script, request);
    }
    place
}

/// A resumption or credit token says where the response that it came with stopped.
fn from_token(script: &Script, request: &Request) -> Option<Place> {
    let TokenPlace {
        turn,
        program,
        next,
        ..
    } = request.token.as_ref()?.place;
    let fits_script = next <= script.0.programs.get(program)?.ops.len();
    fits_script.then_some(Place {
        turn,
        program: Some(program),
        next,
        paused: request.history.ends_with_assistant,
    })
}

/// Counts from our latest id after the summary, or else from its bookmark.
fn turn_after_summary(
    script: &Script,
    history: &History,
    bookmark: &Bookmark,
) -> (usize, Option<Stamp>) {
    let later = &history.blocks[bookmark.block..];
    if later.iter().any(|block| Stamp::read(block.id).is_some()) {
        return turn_number(history, &history.messages);
    }
    // If the turn had not begun, what the user has said since may choose another entry.
    let may_choose_again = bookmark.stamp.step == 0
        && history
            .messages
            .last()
            .is_some_and(|last| last.from_user && last.blocks.end > bookmark.block + 1);
    (
        bookmark.stamp.turn + bookmark.later_turns(script, history),
        Some(bookmark.stamp).filter(|_| !may_choose_again),
    )
}

/// Counts from our latest id, so that a history whose start was cut away keeps its numbering.
fn turn_number(history: &History, messages: &[Message]) -> (usize, Option<Stamp>) {
    let mut starts = 0;
    for message in messages.iter().rev() {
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

/// Moves past the furthest step whose id is in the turn or, where steps repeat, past the latest.
fn pass_calls(place: &mut Place, program: &Program, history: &History) {
    let blocks = history
        .current_turn()
        .iter()
        .flat_map(|message| history.blocks_of(message));
    let calls = blocks
        .clone()
        .filter(|block| !program.loops || block.family.is_call());
    let stamps = calls.filter_map(|block| Stamp::read(block.id));
    let ours =
        stamps.filter(|stamp| stamp.turn == place.turn && Some(stamp.program) == place.program);
    let after_ours = after_calls(program, ours);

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
        while let Some(trailing) = program.trailing_op(place.next) {
            place.next = trailing + 1;
        }
    }
}

/// The first op that has not played, after these calls in the order of the history.
pub(super) fn after_calls(program: &Program, calls: impl Iterator<Item = Stamp>) -> Option<usize> {
    let after = |call: Stamp| call.step + usize::from(!call.forced);
    let group_of = |call: Stamp| program.group_ends.get(call.step);
    let furthest = calls.reduce(|furthest, call| {
        // A client may reorder parallel calls. Any other step back is a new round of a loop.
        let is_new_round = program.loops && group_of(call) != group_of(furthest);
        if is_new_round || after(call) > after(furthest) {
            call
        } else {
            furthest
        }
    });
    furthest.map(after)
}

/// The type and id by which a `raw` call or result is known.
fn raw_identity(op: &Op) -> Option<(BlockKind, &str)> {
    let Op::Raw(block) = op else { return None };
    let id = block.get("tool_use_id").or(block.get("id"))?.as_str()?;
    let kind = kind_of(block);
    (kind.family().is_call() || kind.family() == Family::ServerResult).then_some((kind, id))
}

/// Moves past each `stop` whose response is in the history. Text has no id, so it is found as text.
fn pass_stops(
    place: &mut Place,
    program: &Program,
    mut output: Output,
    script: &Script,
    request: &Request,
) {
    // A server call is the proof that its response was served, unless its result is still to come.
    let mut served = match place.next.checked_sub(1).map(|last| &program.ops[last]) {
        Some(Op::Server(_)) => request.history.pending().is_empty(),
        Some(op) => raw_identity(op).is_some(),
        None => false,
    };
    let mut has_blocks = served;
    // A template that cannot be rendered is reported when the response is played.
    let rendered = Rendered::of(script, request, *place).unwrap_or_default();
    let entry = place.program.unwrap_or_default();
    for (index, written) in Branches::new(program, request).path(place.next) {
        let op = rendered.get(entry, index, written);
        let was_handed_over = output.other_types.contains(&"fallback");
        match op {
            Op::Refusal(_) | Op::Stop(StopReason::Refusal) if was_handed_over => {
                output.take_type("fallback");
                served = true;
                has_blocks = true;
            }
            Op::Stop(reason) if served => {
                place.next = index + 1;
                place.paused = *reason == StopReason::PauseTurn;
                served = false;
                has_blocks = false;
            }
            // The player skips a pause with nothing before it, so the response went on.
            Op::Stop(reason) if !has_blocks && *reason == StopReason::PauseTurn => {}
            Op::Stop(_) => break,
            _ if !op.leaves_a_trace() || is_skipped(op, script, request).is_some() => {}
            _ if output.take(op, Search::Anywhere) => {
                served = true;
                has_blocks = true;
            }
            // A client may drop these and still be resuming, so the text beside them decides.
            Op::Think(_) | Op::Raw(_) if raw_identity(op).is_none() => has_blocks = true,
            // A handover may have discarded it.
            _ if was_handed_over => {}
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

/// Where a step's text is looked for in what is left of the output.
#[derive(Clone, Copy)]
enum Search {
    AtStart,
    Anywhere,
}

impl<'a> Output<'a> {
    /// The turn's output, less that of these steps.
    fn after_steps(history: &'a History<'a>, played: &[Op]) -> Self {
        let mut output = Self::of(history.turn_output());
        for op in played {
            output.take(op, Search::AtStart);
        }
        output
    }

    /// For a turn whose earlier steps the place does not tell.
    fn after_last_call(history: &'a History<'a>) -> Self {
        let blocks: Vec<&Block> = history.turn_output().collect();
        let last_call = blocks
            .iter()
            .rposition(|block| block.family.is_call() || block.summary().is_some());
        Self::of(blocks[last_call.unwrap_or(0)..].iter().copied())
    }

    fn of(blocks: impl Iterator<Item = &'a Block<'a>> + Clone) -> Self {
        let text = blocks
            .clone()
            .filter_map(Block::text)
            .map(squeeze)
            .collect();
        let others =
            blocks.filter(|block| matches!(block.family, Family::Thinking | Family::Other));
        Self {
            text,
            matched: 0,
            other_types: others.map(|block| block.type_name).collect(),
        }
    }

    fn take(&mut self, op: &Op, search: Search) -> bool {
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
                let found = match search {
                    Search::AtStart => rest.starts_with(&text).then_some(0),
                    Search::Anywhere => rest.find(&text),
                };
                found
                    .inspect(|start| self.matched += start + text.len())
                    .is_some()
            }
            None => self.take_type(kind),
        }
    }

    fn take_type(&mut self, type_name: &str) -> bool {
        let found = self
            .other_types
            .iter()
            .position(|other| *other == type_name);
        found
            .map(|index| self.other_types.swap_remove(index))
            .is_some()
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
