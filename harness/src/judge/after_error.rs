//! Judges what a client did after an HTTP error, or after a response that broke off.

use std::time::Duration;

use mockvisor_script::step::Break;
use mockvisor_server::Exchange;

use super::catalog::{
    Check, HTTP_ERROR_SURFACED, SILENCE_TIMES_OUT, STREAM_ERROR_SURFACED, TRUNCATION_SURFACED,
};
use super::continuation::acts_on_call_of;
use super::refusal::Refusal;
use super::report::Scope;
use super::turn::Turn;
use super::{Judge, retry};
use crate::case::is_transient;

impl<'a> Judge<'a> {
    pub(super) fn after_failure(&mut self, failed: &'a Exchange, next: Option<&Exchange>) {
        let status = failed.response.status;
        if let Some(turn) = &mut self.turn {
            turn.was_refused_off_script |= turn.is_off_script && status == 400;
        }
        let Some(next) = next else {
            return self.gave_up(failed);
        };
        // A recording has no credentials, so there they are assumed to have changed.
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
        // Any retry of a permanent error is already a finding, so only the others are counted.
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

    pub(super) fn after_break(
        &mut self,
        broken: &'a Exchange,
        how: Break,
        next: Option<&Exchange>,
        is_dropped: bool,
    ) {
        let (check, cause, what) = describe(how);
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
        // If the caller got this error, the client did not take the response as whole.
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
}

/// The check that a client breaks by taking such a response as whole, the finding's cause, and what happened.
fn describe(how: Break) -> (&'static Check, &'static str, &'static str) {
    match how {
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
    }
}
