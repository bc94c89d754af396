//! `in_order: true`: each request gets the script's next response, whatever its history.

use super::entry;
use super::place::Place;
use crate::models::Models;
use crate::request::Request;
use crate::script::Script;
use crate::state::Change;
use crate::state::arrivals::Arrivals;

/// The progress through this script. A script that has been edited starts again.
pub(super) fn progress(script: &Script, held: &Arrivals) -> Arrivals {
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
pub(super) fn locate(
    script: &Script,
    request: &Request,
    models: &Models,
    held: &Arrivals,
    turn: usize,
) -> Place {
    let arrivals = progress(script, held);
    let matched = script.0.conditional.iter().copied().find(|index| {
        !is_used_up(script, &arrivals, *index) && entry::matches(script, *index, request, models)
    });
    let program = matched
        .or_else(|| first_open(script, &arrivals))
        .or(entry::otherwise(script));
    let next = program.and_then(|index| arrivals.next.get(&index));
    Place {
        turn,
        program,
        next: next.copied().unwrap_or(0),
        paused: arrivals.paused && request.history.ends_with_assistant,
    }
}

/// What a request has used of an entry.
pub(super) struct Advance {
    pub entry: usize,
    /// The first op that is left for later requests.
    pub next: usize,
    pub paused: bool,
}

/// The change by which the next request gets the next response.
pub(super) fn advance(script: &Script, held: &Arrivals, used: Advance) -> Change {
    let mut after = progress(script, held);
    after.served += 1;
    after.paused = used.paused;
    // `otherwise` is never used up.
    if Some(used.entry) == entry::otherwise(script)
        && script.0.programs[used.entry].ends_at(used.next)
    {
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
