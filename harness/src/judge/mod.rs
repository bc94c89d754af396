//! The one judge. It is pure, and learns neither which client it judges nor who served the exchanges.
//!
//! [`judge`] asks two things of each exchange. Was the request right ([`request`])? It is compared with what was
//! said before ([`ledger`], [`history`]), with the API's rules ([`refusal`]) and with the task ([`settings`], [`schema`]).
//! And was what came after the response right ([`follow_up`])? That is judged in [`after_whole`], [`after_error`]
//! and [`retry`], and for an app in [`unfinished`].
//!
//! With a task the exchanges are one conversation, which [`division`] splits into [`turn`]s. The client's [`report`] and
//! [`claims`] are judged too, in the light of its [`habits`].
//! Without one, [`lineage`] works out which request goes on from which response. [`catalog`] names the checks,
//! [`judgement`] keeps one finding for each cause, and [`marks`] tells what a recorder masked.

mod after_error;
mod after_whole;
pub(crate) mod blocks;
mod calls;
pub mod catalog;
mod changes;
mod claims;
mod continuation;
pub(crate) mod difference;
mod division;
mod finding;
mod follow_up;
mod habits;
mod history;
mod judgement;
mod ledger;
mod lineage;
pub(crate) mod marks;
mod refusal;
pub(crate) mod reply;
mod report;
mod request;
mod retry;
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod texts;
mod turn;
mod unfinished;
mod usage;
mod user_side;

use std::collections::HashSet;
use std::time::Instant;

use mockvisor_server::{Exchange, Transcript};

pub(crate) use self::after_whole::NEVER_RESUMED;
use self::catalog::{Check, Level};
pub use self::finding::Finding;
pub(crate) use self::habits::Habits;
pub(crate) use self::judgement::Judgement;
use self::judgement::Symptom;
use self::ledger::Ledger;
pub(crate) use self::reply::error_type;
use self::turn::Turn;
use crate::case::Run;
use crate::protocol::{Features, NoReport, Task, TurnReport};

/// What a client was asked to do, and what it says that it did.
#[derive(Clone, Copy)]
pub(crate) struct Assignment<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub features: &'a Features,
    pub reports: Result<&'a [TurnReport], &'a NoReport>,
    pub habits: Habits,
    /// When the client was done.
    pub ended: Instant,
}

/// Judges exchanges from any source.
///
/// With no assignment they are an app's, and may hold many conversations. An app may shorten its history and ask
/// the same thing twice, so only a refusal or a sure loss is a `must` then.
pub(crate) fn judge(transcript: &Transcript, assignment: Option<Assignment>) -> Judgement {
    let mut judge = Judge::default();
    match assignment {
        Some(assignment) => judge.turns(transcript, assignment),
        None => judge.conversations(&transcript.exchanges),
    }
    judge.judgement
}

/// What the judge remembers from one exchange to the next.
#[derive(Default)]
struct Judge<'a> {
    judgement: Judgement,
    /// What the next request should hold.
    ledger: Ledger<'a>,
    /// The task's turn that is being played, if there is a task.
    turn: Option<Turn<'a>>,
    /// The redacted advice that was served.
    served_blobs: HashSet<&'a str>,
    /// The redacted advice in requests that were refused for it.
    refused_blobs: HashSet<&'a str>,
    /// The numbers of the requests that send the whole history, because their thread was refused.
    new_threads: HashSet<u64>,
    /// The last response that the client took in the turn before, and what it reported of that turn.
    turn_before: Option<(&'a Exchange, &'a TurnReport)>,
    /// The conversation has gone a way that the script does not cover.
    is_off_script: bool,
    /// A fault that is already reported may have left a history that the API refuses.
    is_history_spoiled: bool,
}

impl<'a> Judge<'a> {
    fn add(&mut self, symptom: impl Into<Symptom>) {
        let mut symptom = symptom.into();
        if self.turn.is_none() && symptom.finding.rule.is_none() && !symptom.is_sure_loss {
            symptom.finding.level = Level::Should;
        }
        self.judgement.add(symptom);
    }

    fn exercise(&mut self, check: &'static Check) {
        self.judgement.exercise(check);
    }

    /// Judges an exchange's request, and what came after its response. `next` is the request that came after it.
    fn exchange(
        &mut self,
        exchange: &'a Exchange,
        sent: &[blocks::Sent<'a>],
        next: Option<&'a Exchange>,
    ) {
        self.request(exchange, sent, next);
        self.served_blobs
            .extend(reply::blocks(exchange).iter().filter_map(blocks::blob));
        self.follow_up(exchange, next);
    }
}
