//! `in_order: true`: each request gets the script's next response, whatever its history.

use mockvisor_script::Script;
use mockvisor_script::program::{Op, Program};

use super::entry::Entries;
use super::place::{FoundBy, Place};
use crate::protocol::message::Message;
use crate::protocol::stop_reason::StopReason;
use crate::state::Change;
use crate::state::arrivals::Arrivals;
use crate::state::captures::Captures;

/// The progress through this script. A script that has been edited starts again.
fn progress(script: &Script, held: &Arrivals) -> Arrivals {
    if held.script == script.0.digest {
        return held.clone();
    }
    Arrivals {
        script: script.0.digest,
        served: held.served,
        ..Arrivals::default()
    }
}

/// The first entry that is not used up and whose `when` matches, else the first that has no `when`,
/// else `otherwise`.
pub(super) fn locate(entries: Entries, held: &Arrivals, turn: usize) -> Place {
    let (script, history) = (entries.script, &entries.request.history);
    let user_text = history.user_text();
    let arrivals = progress(script, held);
    let matched =
        script.0.conditional.iter().copied().find(|index| {
            !is_used_up(script, &arrivals, *index) && entries.matches(*index, user_text)
        });
    let program = matched
        .or_else(|| first_open(script, &arrivals))
        .or(script.otherwise());
    let next = program.and_then(|index| arrivals.next.get(&index));
    Place {
        next: next.copied().unwrap_or(0),
        paused: arrivals.paused && history.ends_with_assistant,
        ..Place::start(turn, program, FoundBy::Arrival)
    }
}

/// What the entry's earlier responses have captured. The history need not hold their results.
pub(super) fn captures<'a>(
    script: &Script,
    held: &'a Arrivals,
    entry: usize,
) -> Option<&'a Captures> {
    held.captures
        .get(&entry)
        .filter(|_| held.script == script.0.digest)
}

/// The op at which the next request starts. Steps that this request cut short, as by `max_tokens`, are dropped,
/// since the next request is unrelated to it.
pub(super) fn next_after(program: &Program, next: usize, message: &Message) -> usize {
    let was_cut_short = matches!(
        message.stop_reason,
        StopReason::MaxTokens | StopReason::StopSequence
    );
    let ends_response = |op: &Op| matches!(op, Op::Stop(_)) || op.is_client_call();
    if was_cut_short && !program.ops[..next].last().is_some_and(ends_response) {
        return program.ops.len();
    }
    next
}

/// What a request has used of an entry.
pub(super) struct Advance {
    pub entry: usize,
    /// The first op that is left for later requests.
    pub next: usize,
    pub paused: bool,
    pub captures: Option<Captures>,
}

/// The change by which the next request gets the next response.
pub(super) fn advance(script: &Script, held: &Arrivals, used: Advance) -> Change {
    let mut after = progress(script, held);
    after.served += 1;
    after.paused = used.paused;
    let has_ended = script.0.programs[used.entry].ends_at(used.next);
    match used.captures.filter(|_| !has_ended) {
        Some(captures) => after.captures.insert_mut(used.entry, captures),
        None => _ = after.captures.remove_mut(&used.entry),
    }
    // `otherwise` is never used up.
    if has_ended && Some(used.entry) == script.otherwise() {
        after.next.remove_mut(&used.entry);
    } else {
        after.next.insert_mut(used.entry, used.next);
    }
    after.first_open = first_open(script, &after).unwrap_or(script.file().turns.len());
    Change::Arrive {
        served_before: held.served,
        after,
    }
}

fn first_open(script: &Script, arrivals: &Arrivals) -> Option<usize> {
    let turns = &script.file().turns;
    (arrivals.first_open..turns.len())
        .find(|index| turns[*index].when.is_none() && !is_used_up(script, arrivals, *index))
}

fn is_used_up(script: &Script, arrivals: &Arrivals, entry: usize) -> bool {
    let next = arrivals.next.get(&entry);
    next.is_some_and(|next| script.0.programs[entry].ends_at(*next))
}
