//! Divides the exchanges of a task into its turns, and has each judged with its report.

use mockvisor_server::{Exchange, Transcript};

use super::catalog::{ADAPTER_ANSWERS, CASE_VALID, Level, REQUEST_SENT, SILENCE_TIMES_OUT};
use super::finding::Finding;
use super::refusal::Refusal;
use super::reply::{self, Next, Reply};
use super::report::Reported;
use super::retry::{self, Attempts};
use super::user_side::says;
use super::{Assignment, Judge, blocks};
use crate::protocol::{Cause, NoReport, TaskTurn, TurnReport};

/// One turn of a task, as far as it has been followed.
pub(super) struct Turn<'a> {
    pub assignment: Assignment<'a>,
    pub asked: &'a TaskTurn,
    pub reported: Reported<'a>,
    pub attempts: Attempts,
    /// The client went its own way in this turn, so what it is served now is no fair test.
    pub is_off_script: bool,
    /// On that way it met a 400, as where the script has no answer for it.
    pub was_refused_off_script: bool,
}

impl Turn<'_> {
    /// `None` for a client whose retries cannot be set.
    pub fn retry_limit(&self) -> Option<u32> {
        let Assignment { features, task, .. } = self.assignment;
        features.has("retries").then_some(task.max_retries)
    }
}

impl<'a> Judge<'a> {
    pub(super) fn turns(&mut self, transcript: &'a Transcript, assignment: Assignment<'a>) {
        let mut exchanges: Vec<&Exchange> = Vec::new();
        for exchange in transcript
            .exchanges
            .iter()
            .filter(|one| reply::is_message_request(one))
        {
            // To try a thread, and send the whole history if that is refused, is one request.
            let is_replaced = |last: &mut &Exchange| {
                reply::lacks_history(last)
                    && Refusal::of(last).is_some_and(|refusal| refusal.is_mended_by(Some(exchange)))
            };
            if exchanges.pop_if(is_replaced).is_some() {
                self.new_threads.insert(exchange.number);
            }
            exchanges.push(exchange);
        }
        self.exercise(&ADAPTER_ANSWERS);
        match assignment.reports {
            Err(why) => self.judgement.add(unreported(why, &exchanges, assignment)),
            Ok(_) if transcript.dropped > 0 => {
                let message = format!(
                    "The client sent more than a transcript holds, so {} requests were lost. There is no verdict.",
                    transcript.dropped
                );
                self.judgement
                    .add(Finding::new(&ADAPTER_ANSWERS, "too-many-requests", message));
            }
            Ok(reports) => self.reported_turns(&exchanges, reports, assignment),
        }
        if assignment.run.is_hypothetical() {
            for finding in &mut self.judgement.findings {
                if !finding.is(&ADAPTER_ANSWERS) && !finding.is(&CASE_VALID) {
                    finding.level = Level::Should;
                    finding.message += " This only warns, since the case plays what the real API is not known to send.";
                }
            }
        }
    }

    fn reported_turns(
        &mut self,
        exchanges: &[&'a Exchange],
        reports: &'a [TurnReport],
        assignment: Assignment<'a>,
    ) {
        let task = assignment.task;
        let mut rest = exchanges;
        for (index, asked) in task.turns.iter().enumerate() {
            let Some(report) = reports.get(index) else {
                let message = format!(
                    "The report has {} turns, and the case has {}.",
                    reports.len(),
                    task.turns.len()
                );
                return self.judgement.add(Finding::new(
                    &ADAPTER_ANSWERS,
                    "too-few-turns",
                    message,
                ));
            };
            let following = task
                .turns
                .get(index + 1)
                .filter(|_| reports.len() > index + 1);
            let opens_next = |pair: &[&Exchange]| {
                following.is_some_and(|next| opens_turn(pair[0], pair[1], &next.user))
            };
            let length = rest
                .windows(2)
                .position(opens_next)
                .map_or(rest.len(), |last| last + 1);
            let own = &rest[..length];
            rest = &rest[length..];

            let reported = Reported::new(index, report, asked.prefill.as_deref());
            let ended_in_error = reported.ended_in_error();
            self.turn(
                own,
                Turn {
                    assignment,
                    asked,
                    reported,
                    attempts: Attempts::default(),
                    was_refused_off_script: false,
                    is_off_script: false,
                },
            );
            if own.is_empty() && !ended_in_error || ended_in_error && !task.continue_after_error {
                break;
            }
        }
    }

    fn turn(&mut self, exchanges: &[&'a Exchange], turn: Turn<'a>) {
        let Assignment { run, features, .. } = turn.assignment;
        let is_meant_to_fail = run.case.client().expects_refusal && turn.reported.ended_in_error();
        // Off the script, the turn's requests may have been taken for those of the turn before.
        let is_excused = is_meant_to_fail || self.is_off_script;
        self.judgement.require(
            &REQUEST_SENT,
            !exchanges.is_empty() || is_excused,
            |check| {
                let number = turn.reported.turn + 1;
                Finding::new(
                    check,
                    if turn.reported.ended_in_error() {
                        "error"
                    } else {
                        "no-request"
                    },
                    format!(
                        "Turn {number} sent no request.{}",
                        turn.reported.error_text()
                    ),
                )
            },
        );
        self.ledger.begin_turn(turn.asked);
        self.turn = Some(turn);
        for (index, exchange) in exchanges.iter().enumerate() {
            self.exchange(
                exchange,
                &blocks::history(exchange),
                exchanges.get(index + 1).copied(),
            );
        }
        let Some(Turn { reported, .. }) = self.turn.take().filter(|_| !exchanges.is_empty()) else {
            return;
        };
        reported.compare(features, &mut self.judgement);
        if reported.ended_in_error() {
            self.ledger.forget();
            self.is_history_spoiled |= self.judgement.has_fault();
        }
    }
}

fn unreported(why: &NoReport, exchanges: &[&Exchange], assignment: Assignment) -> Finding {
    let hung = exchanges.last().filter(|last| last.response.hangs());
    match hung {
        Some(hung) if why.cause == Cause::Overran => {
            let message = format!(
                "The response went silent, and the timeout of {} ms never fired.",
                assignment.task.timeout_ms
            );
            Finding::new(&SILENCE_TIMES_OUT, "never", message).on(hung)
        }
        _ => {
            let cause = match why.cause {
                Cause::Ended => "ended",
                Cause::Overran => "hung",
                Cause::Other => "no-report",
            };
            Finding::new(&ADAPTER_ANSWERS, cause, &why.reason)
        }
    }
}

/// Whether `request`, which came after `previous`, is the first of the turn in which the user says `user`.
fn opens_turn(previous: &Exchange, request: &Exchange, user: &str) -> bool {
    let before = blocks::history(previous);
    let after = blocks::history(request);
    let mentions =
        |history: &[blocks::Sent]| history.iter().filter(|sent| says(sent, user)).count();
    let last_user_block = after.iter().rfind(|sent| sent.from_user);
    let had_ended = Reply::of(previous) == Reply::Whole && Next::after(previous) == Next::Stop;
    let ends_in_user_text = after.last().is_some_and(|last| last.user_text().is_some());
    // After a clean end any new user text opens the turn, so that a mangled one is judged as such.
    let is_unexpanded =
        reply::lacks_history(request) && last_user_block.is_some_and(|last| says(last, user));
    is_unexpanded
        || had_ended && ends_in_user_text && !retry::is_repeat(previous, request)
        || last_user_block.is_some_and(|last| says(last, user))
            && mentions(&after) > mentions(&before)
}
