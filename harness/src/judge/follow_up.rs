//! Judges what a client did after a response: whether it went on, asked again or stopped.

use std::time::Duration;

use mockvisor_server::Exchange;
use mockvisor_server::internal::StopReason;
use mockvisor_server::internal::step::Break;

use super::blocks;
use super::catalog::{
    ADVISOR_ERROR_SURVIVED, Check, EMPTY_REPLY_ACCEPTED, HTTP_ERROR_SURFACED, PAUSE_RESUMED,
    PINGS_RESET_TIMEOUT, REFUSAL_NOT_REPEATED, REQUESTS_LIMITED, RESPONSE_ACCEPTED,
    SILENCE_TIMES_OUT, STOPS_WHEN_DONE, STREAM_ERROR_SURFACED, TOOL_RESULTS_SENT,
    TRUNCATION_SURFACED, UNKNOWN_TOLERATED,
};
use super::continuation::{acts_on_call_of, adds_to, is_continued};
use super::finding::Finding;
use super::judgement::{Defect, Symptom};
use super::refusal::{Blame, Refusal};
use super::reply::{self, Next, Reply};
use super::report::Scope;
use super::retry::{self, Attempts};
use super::{Judge, turn::Turn};
use crate::case::is_transient;

/// Past this many pauses in a row, a client that stops with an error is guarding against an endless turn.
const PAUSES_ALWAYS_RESUMED: usize = 10;

/// The cause of a pause that no request follows. More traffic may yet bring one.
pub(crate) const NEVER_RESUMED: &str = "never";

impl<'a> Judge<'a> {
    /// With a task, `next` is the turn's next request. Without one, it is the request that repeats this one or holds
    /// its response.
    pub(super) fn follow_up(&mut self, exchange: &'a Exchange, next: Option<&'a Exchange>) {
        let reply = Reply::of(exchange);
        let mut may_be_late = false;
        if let Some(turn) = &mut self.turn {
            if self.new_threads.contains(&exchange.number) {
                turn.attempts.forgive();
            }
            turn.attempts.count(reply);
            // With a timeout short enough to wait for, a busy machine can make any response late.
            let case = &turn.assignment.run.case;
            may_be_late =
                case.hangs() || case.is_about_pings() && !reply::has_pings_in_a_wait(exchange);
        }
        let is_dropped = match (next, &self.turn) {
            (Some(next), _) => !adds_to(exchange, next),
            (None, turn) => turn
                .as_ref()
                .is_some_and(|turn| turn.reported.ended_in_error()),
        };
        match reply {
            Reply::Unrecorded => {}
            Reply::Failed => self.after_failure(exchange, next),
            Reply::NearlyWhole if next.is_some_and(|next| is_continued(exchange, next)) => {
                self.after_break(exchange, Break::Close, next, is_dropped)
            }
            Reply::Broken(how) => self.after_break(exchange, how, next, is_dropped),
            _ if is_dropped && (reply == Reply::NearlyWhole || may_be_late) => {
                self.discard(exchange)
            }
            Reply::Whole | Reply::NearlyWhole => self.after_whole(exchange, next, is_dropped),
        }
    }

    fn discard(&mut self, exchange: &'a Exchange) {
        if let Some(turn) = &mut self.turn {
            turn.reported.discarded.push(exchange);
        }
    }

    /// The client went its own way. Any valid history will do for what was said so far, and only so much of the
    /// turn's report can still be compared.
    fn leave_script(&mut self, scope: Scope) {
        self.ledger.forget();
        self.is_off_script = true;
        if let Some(turn) = &mut self.turn {
            turn.is_off_script = true;
            turn.reported.narrow_to(scope);
        }
    }

    /// A fault that takes the conversation off its course. What follows from it is no second finding.
    pub(super) fn derail(&mut self, fault: impl Into<Symptom>, scope: Scope) {
        self.add(fault);
        self.leave_script(scope);
        self.is_history_spoiled = self.turn.is_some();
    }

    fn after_failure(&mut self, failed: &'a Exchange, next: Option<&Exchange>) {
        let status = failed.response.status;
        if let Some(turn) = &mut self.turn {
            turn.was_refused_off_script |= turn.is_off_script && status == 400;
        }
        let Some(next) = next else {
            return self.gave_up(failed);
        };
        // A recording has no credentials, so there they get the benefit of the doubt.
        let is_recovery = match status {
            401 => next.new_credentials != Some(false),
            _ => Refusal::of(failed).is_some_and(|refusal| refusal.is_mended_by(Some(next))),
        };
        if is_recovery {
            if let Some(turn) = &mut self.turn {
                turn.attempts.forgive();
            }
            return;
        }
        // Changing a refused request, say by dropping the blob at fault, is recovery and no retry.
        if !is_transient(status) && !retry::is_repeat(failed, next) {
            return self.leave_script(Scope::Nothing);
        }
        if let Some(finding) = retry::retried(failed, next, &mut self.judgement) {
            self.add(finding);
        }
        // That a refused request is retried too often is no second fault.
        if is_transient(status) {
            self.within_limit(next);
        }
    }

    fn gave_up(&mut self, failed: &Exchange) {
        let Some(turn) = &self.turn else {
            return;
        };
        self.judgement.exercise(&HTTP_ERROR_SURFACED);
        retry::gave_up(
            failed,
            turn.attempts,
            turn.retry_limit(),
            &mut self.judgement,
        );
        if turn.reported.ended_in_error() {
            return turn.reported.error_details(failed, &mut self.judgement);
        }
        let status = failed.response.status;
        let message =
            format!("The last response was a {status}, and the turn is reported as completed.");
        let fault = turn.reported.finding(
            &HTTP_ERROR_SURFACED,
            retry::status_group(status),
            "outcome",
            message,
        );
        self.derail(fault.on(failed), Scope::Nothing);
    }

    fn within_limit(&mut self, retry: &Exchange) {
        if let Some(turn) = &self.turn
            && let Some(limit) = turn.retry_limit()
        {
            retry::within_limit(retry, turn.attempts, limit, &mut self.judgement);
        }
    }

    fn after_break(
        &mut self,
        broken: &'a Exchange,
        how: Break,
        next: Option<&Exchange>,
        is_dropped: bool,
    ) {
        let (check, cause, what) = match how {
            Break::Error => (
                &STREAM_ERROR_SURFACED,
                "error",
                "The stream ended in an `error` event",
            ),
            Break::Close => (
                &TRUNCATION_SURFACED,
                "close",
                "The response closed before its end",
            ),
            Break::Reset => (
                &TRUNCATION_SURFACED,
                "reset",
                "The connection was reset before the response's end",
            ),
            Break::Hang => (
                &SILENCE_TIMES_OUT,
                "hang",
                "The response went silent before its end",
            ),
        };
        self.exercise(check);
        self.discard(broken);
        if how == Break::Hang {
            self.time_hang(broken, next);
        }
        if let Some(next) = next.filter(|next| retry::is_repeat(broken, next)) {
            return self.within_limit(next);
        }
        let acts_on_call = next.is_some_and(|next| acts_on_call_of(broken, next));
        let Some(Turn { reported, .. }) = &self.turn else {
            if let Some(next) = next {
                self.app_after_break(check, broken, next);
            }
            return;
        };
        // The caller was given this very error, whatever the client went on to do.
        let was_told = how == Break::Error && reported.tells_error_of(broken);
        match next {
            None if is_dropped && how == Break::Error => {
                reported.error_details(broken, &mut self.judgement)
            }
            None if is_dropped => {}
            // To keep the text that came, and ask for the rest, is the vendor's documented recovery.
            Some(_) if !acts_on_call || was_told => self.leave_script(Scope::Nothing),
            _ => {
                let fault = reported.finding(
                    check,
                    cause,
                    "outcome",
                    format!("{what}, and the client took it as whole."),
                );
                self.derail(fault, Scope::Nothing);
            }
        }
    }

    fn after_whole(&mut self, served: &'a Exchange, next: Option<&Exchange>, is_dropped: bool) {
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
        let pauses = turn.reported.pauses_in_a_row();
        let saw_pause =
            turn.reported.report.stop_reason.as_deref() == Some("pause_turn") && pauses == 1;
        let error_text = turn.reported.error_text();
        self.ledger.record(served);
        self.exercise(&RESPONSE_ACCEPTED);
        self.exercise(tolerance);

        let finding = |check, cause: &str, message: &str| {
            Finding::new(check, cause, message).on(next.unwrap_or(served))
        };
        let is_plain = *tolerance == RESPONSE_ACCEPTED;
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
                    finding(
                        check,
                        "unchanged",
                        "The model refused, and the same request was sent again.",
                    )
                });
        }
        match (due, next) {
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
            (Next::Empty, None) if !is_dropped => self.exercise(&EMPTY_REPLY_ACCEPTED),
            (Next::Empty, _) if is_plain || !is_dropped => {
                let message =
                    "A reply that ended with no text was taken for an error, or asked for again.";
                let cause = if next.is_some() {
                    "asked-again"
                } else {
                    "error"
                };
                self.add(finding(&EMPTY_REPLY_ACCEPTED, cause, message));
                self.leave_script(Scope::Nothing);
            }
            (Next::Resume, Some(_)) if is_dropped && is_plain => {
                let fault = finding(
                    &PAUSE_RESUMED,
                    "content-lost",
                    "The request was sent again without the paused content.",
                );
                self.derail(fault.caused_by(Defect::MessageLost), Scope::Nothing);
            }
            (Next::Resume, None) if is_dropped && pauses > PAUSES_ALWAYS_RESUMED => {
                let message =
                    format!("The client gave up after {pauses} pauses in a row.{error_text}");
                self.add(finding(&PAUSE_RESUMED, "gave-up", &message).warning());
            }
            (Next::Resume, None) if is_dropped && saw_pause => self.after_pause(served, None),
            _ if is_dropped => {
                let how = match next {
                    Some(_) => "sent the request again",
                    None => "ended the turn in an error",
                };
                let message = format!(
                    "Response {} was whole, and the client {how}.{error_text}",
                    served.number
                );
                let mut fault = Symptom::from(finding(tolerance, difficulty, &message));
                fault.defects.extend(next.map(|_| Defect::MessageLost));
                self.derail(fault, Scope::Nothing);
            }
            (Next::Resume, _) => self.after_pause(served, next),
            (Next::RunTools, Some(_)) => self.exercise(&TOOL_RESULTS_SENT),
            (Next::RunTools, None) => {
                let fault = finding(
                    &TOOL_RESULTS_SENT,
                    "stopped",
                    "The response asked for tools, and no results were sent.",
                );
                self.derail(fault, Scope::Unfinished);
            }
            (Next::Stop, Some(_)) if *tolerance == UNKNOWN_TOLERATED => {
                let fault = finding(
                    tolerance,
                    difficulty,
                    "The client misread the response, and sent another request.",
                );
                self.derail(fault, Scope::Nothing);
            }
            (_, Some(_)) => {
                let fault = finding(
                    &STOPS_WHEN_DONE,
                    "went-on",
                    "The turn had ended, and the client sent another request.",
                );
                self.derail(fault, Scope::Nothing);
            }
            (_, None) => self.exercise(&STOPS_WHEN_DONE),
        }
    }

    /// To stop here is right, with an error or without.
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

    /// A client that has met a hang must give up in about the time that it was given.
    fn time_hang(&mut self, hung: &Exchange, next: Option<&Exchange>) {
        let Some(turn) = &self.turn else {
            return;
        };
        let timeout = Duration::from_millis(turn.assignment.task.timeout_ms);
        let finding = match next {
            Some(next) => {
                retry::timed_out_late(hung, next.time_since(hung), timeout, turn.attempts.all)
            }
            None if turn.reported.ended_in_error()
                && !turn.assignment.task.continue_after_error =>
            {
                let silence = hung
                    .received
                    .map(|received| turn.assignment.ended - received);
                retry::timed_out_late(hung, silence, timeout, 0)
            }
            None => None,
        };
        if let Some(finding) = finding {
            self.add(finding);
        }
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

/// The check that a client breaks by turning this response down, and as the cause what is hard about the response.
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
