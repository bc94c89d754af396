//! Finds the place in the script from the request's own history: the turn, then the entry, then the step.

use std::collections::HashSet;

use mockvisor_script::Script;
use mockvisor_script::models::Models;
use mockvisor_script::program::{Op, Program};

use super::constraints::call_name;
use super::entry::{Begun, Entries};
use super::place::{Doubt, FoundBy, Place, after_calls};
use super::stops::{UnmatchedOutput, pass_stops};
use super::turn::{self, Turn};
use super::{in_order, interruption, recognition};
use crate::protocol::block::BlockKind;
use crate::protocol::ids::Stamp;
use crate::request::Request;
use crate::request::history::History;
use crate::request::token::TokenPlace;
use crate::state::State;

pub(crate) fn locate(script: &Script, request: &Request, models: &Models, state: &State) -> Place {
    let history = &request.history;
    let entries = Entries {
        script,
        request,
        models,
    };
    if let Some(place) = from_token(entries) {
        return place;
    }
    let turn = turn::find(entries, state);
    if script.file().in_order {
        return in_order::locate(entries, &state.arrivals, turn.number);
    }
    let (mut place, was_handed_over) = choose_entry(entries, &turn);
    if let Some(index) = place.program
        && history.ends_with_assistant
    {
        let program = &script.0.programs[index];
        let mut stamps = history
            .turn_output()
            .filter_map(|block| Stamp::read(block.id));
        let is_straight = program.arms.is_empty()
            && script.0.templates.is_none()
            && !was_handed_over
            && stamps.all(|stamp| stamp.program == index);
        let output = if is_straight && turn.bookmark.is_none() {
            UnmatchedOutput::after_steps(history, &program.ops[..place.next])
        } else {
            UnmatchedOutput::after_last_call(history)
        };
        pass_stops(&mut place, program, output, script, request);
        recognition::resume_pause(&mut place, script, history, &state.served);
    }
    place
}

/// A resumption or credit token says where the response that it came with stopped.
fn from_token(entries: Entries) -> Option<Place> {
    let TokenPlace {
        turn,
        program,
        next,
        ..
    } = entries.request.token.as_ref()?.place;
    let fits_script = next <= entries.script.0.programs.get(program)?.ops.len();
    fits_script.then(|| Place {
        next,
        paused: entries.request.history.ends_with_assistant,
        interruption: interruption::latest(entries).map(|found| found.message),
        ..Place::start(turn, Some(program), FoundBy::Token)
    })
}

/// The place after the calls that the history shows, and whether another agent has just taken the turn over.
fn choose_entry(entries: Entries, turn: &Turn) -> (Place, bool) {
    let history = &entries.request.history;
    let programs = &entries.script.0.programs;
    let begun = turn
        .latest_id
        .filter(|stamp| stamp.turn == turn.number && stamp.program < programs.len());
    let interrupted = interruption::latest(entries);
    let start = Place {
        interruption: interrupted.map(|found| found.message),
        doubt: turn.doubt,
        ..Place::start(turn.number, None, turn.found_by)
    };
    let user_text = start.user_text(history);
    let in_entry = |program: Option<usize>| after_played(entries, turn, Place { program, ..start });

    if let Some(found) = interrupted.filter(|found| !found.has_called) {
        return (in_entry(Some(found.entry)), false);
    }
    let Some(stamp) = begun else {
        let mut place = in_entry(entries.choose(user_text, turn.number));
        // A request that a `when` matches, such as one for a title, often holds a summary or a quote. That is no
        // reason for doubt.
        if place
            .program
            .is_some_and(|index| entries.when(index).is_some())
        {
            place
                .doubt
                .take_if(|doubt| matches!(doubt, Doubt::MayBeSummary | Doubt::Quotes(_)));
        }
        return (place, false);
    };
    let mut place = in_entry(Some(stamp.program));
    if interruption::matches_own_entry(entries, stamp.program, user_text) {
        place.doubt = Some(Doubt::MatchesOwnEntry);
    }
    let begun = Begun {
        entry: stamp.program,
        is_finished: programs[stamp.program].ends_at(place.next),
        has_interrupted: interrupted.is_some_and(|found| found.entry == stamp.program),
    };
    match entries.after_handoff(user_text, turn.number, begun) {
        Some(successor) => (in_entry(Some(successor)), true),
        None => (place, false),
    }
}

/// Moves past the steps of the place's entry that its calls, or a summary's bookmark, show to have played.
fn after_played(entries: Entries, turn: &Turn, mut place: Place) -> Place {
    let Some(index) = place.program else {
        return place;
    };
    let program = &entries.script.0.programs[index];
    pass_calls(&mut place, program, &entries.request.history);
    if let Some(bookmark) = turn.bookmark.filter(|stamp| stamp.program == index) {
        // In a loop a later call may be an earlier step, so there the latest id wins, and not the furthest.
        if !program.loops {
            place.next = place.next.max(bookmark.step);
        } else if turn.latest_id == Some(bookmark) {
            place.next = bookmark.step;
        }
    }
    place
}

/// Moves past the furthest step whose id is in the turn or, where steps repeat, past the latest.
fn pass_calls(place: &mut Place, program: &Program, history: &History) {
    let blocks = place
        .messages(history)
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
        op.raw_identity().is_some_and(|identity| {
            sent.get_or_insert_with(|| blocks.clone().map(|block| (block.kind, block.id)).collect())
                .contains(&identity)
        })
    });
    place.next = after_ours
        .max(last_raw.map(|index| index + 1))
        .unwrap_or(0)
        .min(program.ops.len());

    // The steps that follow a client call, such as a `cut`, played in the same response as that call.
    if place.next > 0 && program.group(place.next - 1).iter().any(Op::is_client_call) {
        // So did the steps after the last call of its parallel group, such as raw text.
        let rest = &program.ops[place.next..program.group_ends[place.next - 1]];
        place.next += rest.iter().take_while(|op| call_name(op).is_none()).count();
        while let Some(trailing) = program.trailing_op(place.next) {
            place.next = trailing + 1;
        }
    }
}
