//! Assigns each request of a task to a turn, by what the request holds.
//!
//! A request belongs to the latest turn whose user text is new in it. Where the text stands does not matter, and a
//! turn may have no request at all.

use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{self, Kind, Sent, holds, id};
use super::reply::{self, Next, Reply};
use super::retry;
use super::user_side::says;
use crate::protocol::{Outcome, TaskTurn, TurnReport};

/// How many later requests are searched for a turn's exact text. If none has it, the client is taken to have changed it.
const LOOKAHEAD: usize = 8;

/// The requests of each turn that has a report.
pub(super) fn by_turn<'a>(
    exchanges: &[&'a Exchange],
    asked: &[TaskTurn],
    reports: &[TurnReport],
) -> Vec<Vec<&'a Exchange>> {
    let turns: Vec<ReportedTurn> = asked
        .iter()
        .zip(reports)
        .map(|(asked, report)| ReportedTurn {
            user: &asked.user,
            report,
        })
        .collect();
    let mut requests = vec![Vec::new(); turns.len()];
    if turns.is_empty() {
        return requests;
    }
    let mut current = 0;
    for (index, request) in exchanges.iter().enumerate() {
        current += match index.checked_sub(1) {
            None => turn_of_new_text(&turns, &[], request).unwrap_or(0),
            Some(before) => turns_passed(&turns[current..], exchanges[before], &exchanges[index..]),
        };
        requests[current].push(*request);
    }
    requests
}

struct ReportedTurn<'a> {
    user: &'a str,
    report: &'a TurnReport,
}

impl ReportedTurn<'_> {
    fn has_failed(&self) -> bool {
        self.report.outcome == Outcome::Error
    }

    fn mentions(&self, history: &[Sent]) -> usize {
        history.iter().filter(|sent| says(sent, self.user)).count()
    }

    fn has_run(&self, call: &Value) -> bool {
        self.report
            .tool_calls
            .iter()
            .any(|ran| ran["name"] == call["name"])
    }
}

/// The index in `turns` of the turn that `rest[0]` belongs to. `previous` is the request before it, and is in `turns[0]`.
fn turns_passed(turns: &[ReportedTurn], previous: &Exchange, rest: &[&Exchange]) -> usize {
    let [current, next, ..] = turns else {
        return 0;
    };
    if let Some(later) = turn_of_new_text(&turns[1..], &blocks::history(previous), rest[0]) {
        return later + 1;
    }
    let sent = blocks::history(rest[0]);
    // Some clients open a turn by running what the last one left unanswered.
    let is_run_late = |call: &Value| {
        next.has_run(call) && !current.has_run(call) && holds(&sent, (Kind::ClientResult, id(call)))
    };
    let is_over = match Reply::of(previous) {
        Reply::Whole => !matches!(Next::after(previous), Next::Resume | Next::RunTools),
        _ => false,
    };
    let opens_next = reply::cut_off_calls(previous).any(is_run_late)
        || is_over
            && !retry::is_repeat(previous, rest[0])
            && stands_for_text_of(next, &sent, &rest[1..]);
    usize::from(opens_next)
}

/// The index of the turn whose text `request` adds to the history `before`.
fn turn_of_new_text(turns: &[ReportedTurn], before: &[Sent], request: &Exchange) -> Option<usize> {
    let before = if reply::lacks_history(request) {
        &[]
    } else {
        before
    };
    let after = blocks::history(request);
    let mut found: Option<usize> = None;
    for (index, turn) in turns.iter().enumerate() {
        let is_part_of_found =
            found.is_some_and(|found| turns[found].user.contains(turn.user.trim()));
        if turn.mentions(&after) > turn.mentions(before) && !is_part_of_found {
            found = Some(index);
        }
        // A turn that failed before it sent anything may have left its text in the history, so the search goes on.
        let may_be_passed = turn.has_failed() || index == 0 && found.is_none();
        if !may_be_passed {
            break;
        }
    }
    found
}

/// Whether the user text that ends the history is this turn's question, perhaps changed by the client. It is not if a
/// later request brings the question: then it is the client's own text, such as a nudge to go on.
fn stands_for_text_of(turn: &ReportedTurn, sent: &[Sent], later: &[&Exchange]) -> bool {
    let Some(last) = sent.last().filter(|last| last.user_text().is_some()) else {
        return false;
    };
    let brings_text =
        |request: &&Exchange| turn.mentions(&blocks::history(request)) > turn.mentions(sent);
    says(last, turn.user) || !later.iter().take(LOOKAHEAD).any(brings_text)
}
