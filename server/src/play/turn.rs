//! Numbers the turn that a request is in, also where the app has removed or replaced earlier messages.
//!
//! Turns are counted from the latest id or bookmark of the fake's, or else from the start. What the fake
//! recognises in the messages after that point can then correct the count.

use mockvisor_script::Script;

use super::bookmark::Bookmark;
use super::entry::Entries;
use super::place::{Doubt, FoundBy};
use super::{interruption, recognition};
use crate::protocol::ids::Stamp;
use crate::request::digest;
use crate::request::history::{History, Message};
use crate::state::State;

pub(super) struct Turn {
    /// Counted from 0.
    pub number: usize,
    /// The latest call's id, or the bookmark if no call follows that.
    pub latest_id: Option<Stamp>,
    /// Where a summary of this turn says to go on.
    pub bookmark: Option<Stamp>,
    pub found_by: FoundBy,
    pub doubt: Option<Doubt>,
}

pub(super) fn find(entries: Entries, state: &State) -> Turn {
    let Entries {
        script, request, ..
    } = entries;
    let history = &request.history;
    let (mut turn, counted_from) = count(entries);
    if script.counts_turns() {
        let reading = recognition::read(script, history, state, counted_from, turn.number);
        if let Some(reading) = reading {
            turn.number = reading.turn;
            turn.found_by = FoundBy::Answer;
            turn.doubt = reading.rival.map(Doubt::AlsoFits);
        }
        let has_begun = turn.latest_id.is_some_and(|id| id.turn == turn.number);
        if turn.found_by == FoundBy::Counting {
            weigh_unknown_history(&mut turn, script, history, state);
        }
        if !has_begun
            && turn.bookmark.is_none()
            && let Some(next) = recognition::turn_after_quote(request, &state.served, turn.number)
        {
            turn.doubt = Some(Doubt::Quotes(next));
            if script.is_numbered(next) {
                turn.number = next;
                turn.found_by = FoundBy::Quote;
            }
        }
    }
    turn.bookmark.take_if(|stamp| stamp.turn != turn.number);
    turn
}

/// Counts the turns since the latest id or bookmark. Also returns the index of the first message after that, or 0.
fn count(entries: Entries) -> (Turn, usize) {
    let (script, history) = (entries.script, &entries.request.history);
    let bookmark = Bookmark::find(script, history, |messages| {
        let (number, latest) = count_from_latest_id(history, messages);
        (number, latest.map(|(_, stamp)| stamp))
    });
    let (number, latest) = count_from_latest_id(history, &history.messages);
    let mut turn = Turn {
        number,
        latest_id: latest.map(|(_, stamp)| stamp),
        bookmark: bookmark.as_ref().map(|bookmark| bookmark.stamp),
        found_by: FoundBy::Counting,
        doubt: None,
    };
    let is_latest = |bookmark: &Bookmark| {
        let later = &history.blocks[bookmark.block..];
        later.iter().all(|block| Stamp::read(block.id).is_none())
    };
    if let Some(bookmark) = bookmark.filter(is_latest) {
        // If the turn had not begun, what the user has said since may choose another entry.
        let user_spoke_since =
            |last: &Message| last.from_user && last.blocks.end > bookmark.block + 1;
        let may_choose_again =
            bookmark.stamp.step == 0 && history.messages.last().is_some_and(user_spoke_since);
        turn.number = bookmark.stamp.turn + bookmark.later_turns(script, history);
        turn.latest_id = Some(bookmark.stamp).filter(|_| !may_choose_again);
        turn.found_by = FoundBy::Bookmark;
        return (turn, bookmark.message + 1);
    }
    let Some((message, stamp)) = latest else {
        return (turn, 0);
    };
    turn.found_by = FoundBy::CallId;
    // Words that interrupt a turn count as the next turn only if that turn's entry has a `when`. Otherwise its
    // entry would never play.
    let takes_a_number = entries.when(stamp.turn + 1).is_some() && !script.file().in_order;
    if takes_a_number && interruption::is_at(entries, message) {
        turn.number += 1;
    }
    (turn, message + 1)
}

/// The number of the turn in which these messages end, and their latest id with the index of its message.
fn count_from_latest_id(
    history: &History,
    messages: &[Message],
) -> (usize, Option<(usize, Stamp)>) {
    let mut starts = 0;
    for (index, message) in messages.iter().enumerate().rev() {
        if let Some(stamp) = interruption::last_id(history, message) {
            return (stamp.turn + starts, Some((index, stamp)));
        }
        starts += usize::from(history.starts_turn(message));
    }
    (starts.saturating_sub(1), None)
}

/// Decides the turn of a history in which the fake recognises nothing. It is a new conversation, unless it is a
/// shorter retry of a failed request. If it may be a summary, that is noted as a doubt.
fn weigh_unknown_history(turn: &mut Turn, script: &Script, history: &History, state: &State) {
    let words = digest::last_words(history);
    let is_known_here = state.served.turns(words).contains(&turn.number);
    let failed = state.faults.awaiting_retry(words);
    let failed =
        failed.filter(|failed| failed.turn > turn.number && failed.blocks > history.blocks.len());
    match (failed, state.served.furthest_turn) {
        (Some(failed), _) if is_known_here => turn.doubt = Some(Doubt::AlsoFits(failed.turn)),
        (Some(failed), _) => {
            turn.number = failed.turn;
            turn.found_by = FoundBy::FailedRequest;
        }
        (None, Some(_)) if turn.number > 0 => turn.doubt = Some(Doubt::ForeignAnswers),
        (None, Some(furthest))
            if (furthest > 0 || script.is_numbered(1))
                && !recognition::has_opened_before(history, &state.served) =>
        {
            turn.doubt = Some(Doubt::MayBeSummary);
        }
        _ => {}
    }
}
