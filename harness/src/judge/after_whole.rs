//! Judges what a client did after a whole response, by what its stop reason called for.

use mockvisor_script::api::stop_reason::StopReason;
use mockvisor_server::Exchange;

use super::catalog::{
    ADVISOR_ERROR_SURVIVED, Check, EMPTY_REPLY_ACCEPTED, PAUSE_RESUMED, PINGS_RESET_TIMEOUT,
    REFUSAL_NOT_REPEATED, REQUESTS_LIMITED, RESPONSE_ACCEPTED, STOPS_WHEN_DONE, TOOL_RESULTS_SENT,
    UNKNOWN_TOLERATED,
};
use super::finding::Finding;
use super::judgement::{Defect, Symptom};
use super::refusal::{Blame, Refusal};
use super::reply::{self, Next, Reply};
use super::report::Scope;
use super::retry::{self, Attempts};
use super::turn::Turn;
use super::{Judge, blocks};

/// Past this many pauses in a row, a client that stops and tells its caller is guarding against an endless turn.
const PAUSES_ALWAYS_RESUMED: usize = 10;

/// The cause of a pause that no request follows. More traffic may yet bring one.
pub(crate) const NEVER_RESUMED: &str = "never";

/// A whole response in a task's turn, and what the client did next.
struct Answer<'e> {
    served: &'e Exchange,
    next: Option<&'e Exchange>,
    due: Next,
    /// The check that a client breaks by rejecting this response.
    tolerance: &'static Check,
    /// What is hard about the response, as the cause of such a finding.
    difficulty: &'static str,
    /// How many pauses in a row end with this response.
    pauses: usize,
    /// The caller was told that the turn stopped at a pause.
    is_pause_told: bool,
    /// A sentence with the client's error, or nothing.
    error_text: String,
}

impl Answer<'_> {
    fn finding(&self, check: &Check, cause: &str, message: impl AsRef<str>) -> Finding {
        Finding::new(check, cause, message).on(self.next.unwrap_or(self.served))
    }
}

impl<'a> Judge<'a> {
    pub(super) fn after_whole(
        &mut self,
        served: &'a Exchange,
        next: Option<&Exchange>,
        is_dropped: bool,
    ) {
        let due = Next::after(served);
        let Some(turn) = &mut self.turn else {
            // An app may stop or go on wherever it likes, except that a paused turn is not over.
            if due == Next::Resume {
                self.after_pause(served, next);
            }
            return self.app_after_whole(served, next);
        };
        turn.attempts = Attempts::default();
        turn.reported.taken.push(served);
        if turn.is_off_script {
            return;
        }
        let limit = turn.assignment.task.max_requests;
        let has_limit = !turn.assignment.features.denies("max_requests");
        if has_limit
            && turn.reported.taken.len() >= limit
            && matches!(due, Next::Resume | Next::RunTools)
        {
            return self.at_request_limit(limit, next);
        }
        let (tolerance, difficulty) = tolerance(served, turn);
        let answer = Answer {
            served,
            next,
            due,
            tolerance,
            difficulty,
            pauses: turn.reported.pauses_in_a_row(),
            is_pause_told: turn.reported.report.stop_reason.as_deref() == Some("pause_turn"),
            error_text: turn.reported.error_text(),
        };
        self.ledger.record(served);
        self.exercise(&RESPONSE_ACCEPTED);
        self.exercise(tolerance);

        let refusal = next
            .and_then(Refusal::of)
            .filter(|refusal| refusal.blame() == Blame::Client);
        if let (Next::Unfinished | Next::Empty, Some(refusal)) = (due, refusal) {
            return self.derail(refusal.finding(&STOPS_WHEN_DONE), Scope::Nothing);
        }
        if reply::stop_reason(served) == StopReason::Refusal {
            let is_repeated = next.is_some_and(|next| retry::is_unchanged(served, next));
            self.judgement
                .require(&REFUSAL_NOT_REPEATED, !is_repeated, |check| {
                    answer.finding(
                        check,
                        "unchanged",
                        "The model refused, and the same request was sent again.",
                    )
                });
        }
        self.next_step(&answer, is_dropped);
    }

    fn next_step(&mut self, answer: &Answer, is_dropped: bool) {
        let Answer { served, next, .. } = *answer;
        match (answer.due, next) {
            (Next::Unfinished, None) if !is_dropped || reply::has_known_stop_reason(served) => {
                // A call that was cut off may be dropped, or answered with an error.
                if reply::blocks(served)
                    .iter()
                    .any(|block| !block["input"].is_null())
                {
                    self.ledger.forget();
                }
            }
            // To ask again after an answer that was cut short is sound, as long as no half-written call was run.
            (Next::Unfinished, Some(_)) => self.leave_script(Scope::CutCalls),
            (Next::Resume, None)
                if answer.pauses > PAUSES_ALWAYS_RESUMED
                    && (is_dropped || answer.is_pause_told) =>
            {
                let message = format!(
                    "The client gave up after {} pauses in a row.{}",
                    answer.pauses, answer.error_text
                );
                self.add(answer.finding(&PAUSE_RESUMED, "gave-up", message).warning());
                if !is_dropped {
                    self.leave_script(Scope::Unfinished);
                }
            }
            _ if is_dropped => self.after_rejection(answer),
            (Next::Empty, None) => self.exercise(&EMPTY_REPLY_ACCEPTED),
            (Next::Empty, Some(_)) => self.empty_reply_rejected(answer),
            (Next::Resume, _) => self.after_pause(served, next),
            (Next::RunTools, Some(_)) => self.exercise(&TOOL_RESULTS_SENT),
            (Next::RunTools, None) => {
                let fault = answer.finding(
                    &TOOL_RESULTS_SENT,
                    "stopped",
                    "The response asked for tools, and no results were sent.",
                );
                self.derail(fault, Scope::Unfinished);
            }
            (Next::Stop, Some(_)) if *answer.tolerance == UNKNOWN_TOLERATED => {
                let fault = answer.finding(
                    answer.tolerance,
                    answer.difficulty,
                    "The client misread the response, and sent another request.",
                );
                self.derail(fault, Scope::Nothing);
            }
            (_, Some(_)) => {
                let fault = answer.finding(
                    &STOPS_WHEN_DONE,
                    "went-on",
                    "The turn had ended, and the client sent another request.",
                );
                self.derail(fault, Scope::Nothing);
            }
            (_, None) => self.exercise(&STOPS_WHEN_DONE),
        }
    }

    /// The client raised an error for the response, or sent its request again.
    fn after_rejection(&mut self, answer: &Answer) {
        let is_plain = *answer.tolerance == RESPONSE_ACCEPTED;
        match (answer.due, answer.next) {
            (Next::Empty, _) if is_plain => self.empty_reply_rejected(answer),
            (Next::Resume, Some(_)) if is_plain => {
                let message = "The request was sent again without the paused content.";
                let fault = answer.finding(&PAUSE_RESUMED, "content-lost", message);
                self.derail(fault.caused_by(Defect::MessageLost), Scope::Nothing);
            }
            // It read the stop reason, so it failed at resuming and not at reading.
            (Next::Resume, None) if answer.is_pause_told && answer.pauses == 1 => {
                self.after_pause(answer.served, None)
            }
            (_, next) => {
                let how = match next {
                    Some(_) => "sent the request again",
                    None => "ended the turn in an error",
                };
                let message = format!(
                    "Response {} was whole, and the client {how}.{}",
                    answer.served.number, answer.error_text
                );
                let mut fault =
                    Symptom::from(answer.finding(answer.tolerance, answer.difficulty, message));
                fault.defects.extend(next.map(|_| Defect::MessageLost));
                self.derail(fault, Scope::Nothing);
            }
        }
    }

    fn empty_reply_rejected(&mut self, answer: &Answer) {
        let message = "A reply that ended with no text was taken for an error, or asked for again.";
        let cause = answer.next.map_or("error", |_| "asked-again");
        self.add(answer.finding(&EMPTY_REPLY_ACCEPTED, cause, message));
        self.leave_script(Scope::Nothing);
    }

    /// The client must stop at its limit, with an error or without.
    fn at_request_limit(&mut self, limit: usize, next: Option<&Exchange>) {
        self.exercise(&REQUESTS_LIMITED);
        if let Some(next) = next {
            let message = format!(
                "The turn has had {limit} responses, which is `max_requests`, and the client went on."
            );
            let body = next.request.full_body();
            let forbids_tools =
                body["tool_choice"]["type"] == "none" || blocks::list(&body["tools"]).is_empty();
            let is_last_word = forbids_tools
                && blocks::history(next)
                    .last()
                    .is_some_and(|last| last.from_user);
            let finding = Finding::new(&REQUESTS_LIMITED, "went-on", message).on(next);
            self.add(if is_last_word {
                finding.warning()
            } else {
                finding
            });
        }
        self.leave_script(Scope::CutCalls);
    }

    fn after_pause(&mut self, paused: &Exchange, next: Option<&Exchange>) {
        self.exercise(&PAUSE_RESUMED);
        let Some(next) = next else {
            let fault = Finding::new(
                &PAUSE_RESUMED,
                NEVER_RESUMED,
                "The turn paused and was never resumed.",
            );
            // A client that needs `message_stop` has read neither the stop reason nor the usage.
            let scope = if Reply::of(paused) == Reply::Whole {
                Scope::Unfinished
            } else {
                Scope::Nothing
            };
            return self.derail(fault.on(paused).sure_loss(), scope);
        };
        // An app's refused request is a finding already.
        let is_judged = self.turn.is_none() && next.rule.is_some();
        if let Some(added) = blocks::history(next)
            .pop()
            .filter(|last| last.from_user && !is_judged)
        {
            let fault = Finding::new(
                &PAUSE_RESUMED,
                "user-message",
                "The resume does not end with the paused content.",
            );
            self.derail(fault.on(next).at(added.path()), Scope::Nothing);
        }
    }
}

/// The check that a client breaks by rejecting this response, and the cause of that finding.
fn tolerance(served: &Exchange, turn: &Turn) -> (&'static Check, &'static str) {
    let case = &turn.assignment.run.case;
    let wire = case.file().wire;
    let has_unknown_events =
        served.response.stream.is_some() && (wire.unknown_events || wire.unknown_deltas);
    if case.is_about_pings() && reply::has_pings_in_a_wait(served) {
        (&PINGS_RESET_TIMEOUT, "pings")
    } else if reply::has_unknown_content(served) {
        (&UNKNOWN_TOLERATED, "content")
    } else if has_unknown_events {
        (&UNKNOWN_TOLERATED, "event")
    } else if reply::advice(served).any(|content| content["error_code"].is_string()) {
        (&ADVISOR_ERROR_SURVIVED, "advisor_tool_result_error")
    } else if served.response.stream.is_some() {
        (&RESPONSE_ACCEPTED, "stream")
    } else {
        (&RESPONSE_ACCEPTED, "unstreamed")
    }
}
