//! Follows one turn of a case from request to request, and then to the client's report.

use mockvisor_server::Exchange;
use mockvisor_server::internal::step::{Break, Step};
use mockvisor_server::internal::{STOP_REASONS, excerpt, is_identifier};

use super::blocks::{self, Sent, is_advisors};
use super::catalog::{
    ADVISOR_BETA_SENT, ADVISOR_ERROR_SURVIVED, ADVISOR_TOOL_SENT, CACHE_MARKS_LIMITED, CASE_VALID,
    Check, EMPTY_REPLY_ACCEPTED, HTTP_ERROR_SURFACED, Level, PAUSE_RESUMED, PINGS_RESET_TIMEOUT,
    REFUSED_BLOB_DROPPED, REQUEST_SENT, RESPONSE_ACCEPTED, SILENCE_TIMES_OUT, STOPS_WHEN_DONE,
    STREAM_ERROR_SURFACED, TOOL_RESULTS_SENT, TRUNCATION_SURFACED, UNKNOWN_TOLERATED,
};
use super::finding::{Finding, Flow, Judgement};
use super::ledger::Ledger;
use super::reply::{self, Next, Reply};
use super::reported::Account;
use super::retry::{self, Attempts};
use super::{Hearing, refusal, settings};
use crate::protocol::{Outcome, TaskTurn};

/// Past this many pauses in a row, a client that stops with an error is guarding against an endless turn.
const PAUSES_ALWAYS_RESUMED: usize = 10;

pub(super) struct TurnJudge<'a, 'j> {
    pub hearing: Hearing<'a>,
    pub turn: &'a TaskTurn,
    pub account: Account<'a>,
    pub ledger: &'j mut Ledger<'a>,
    pub sheet: &'j mut Judgement,
    /// Redacted advice has been refused in this conversation.
    pub blob_refused: &'j mut bool,
}

impl<'a> TurnJudge<'a, '_> {
    /// Also breaks, with no finding, where the client soundly goes a way that the script does not cover.
    pub fn follow(&mut self, exchanges: &[&'a Exchange]) -> Flow {
        let is_meant_to_fail =
            self.hearing.run.case.client().expects_refusal && self.ended_in_error();
        self.sheet.require(
            &REQUEST_SENT,
            !exchanges.is_empty() || is_meant_to_fail,
            |check| {
                let message = format!(
                    "Turn {} sent no request.{}",
                    self.account.turn + 1,
                    self.account.error_text()
                );
                Finding::new(check, message)
            },
        )?;
        let mut attempts = Attempts::default();
        for (index, exchange) in exchanges.iter().enumerate() {
            self.request(exchange)?;
            let next = exchanges.get(index + 1).copied();
            let is_dropped = next.map_or(self.ended_in_error(), |next| !adds_to(exchange, next));
            attempts.all += 1;
            match Reply::of(exchange) {
                Reply::Failed => {
                    (attempts.refused, attempts.broken) = (attempts.refused + 1, 0);
                    self.after_failure(exchange, next, attempts)?;
                }
                Reply::Broken(how) => {
                    (attempts.refused, attempts.broken) = (0, attempts.broken + 1);
                    self.after_break(exchange, how, is_dropped)?;
                    match next {
                        // Asking anew in other words is a framework's recovery, which has its own limit.
                        Some(next) if retry::is_repeat(exchange, next) => {
                            self.within_limit(next, attempts)?
                        }
                        None if how == Break::Error => {
                            self.account.error_details(exchange, self.sheet)?
                        }
                        _ => {}
                    }
                }
                // With a timeout short enough to wait for, a busy machine can make any response late.
                reply
                    if is_dropped
                        && (reply == Reply::NearlyWhole || self.hearing.run.case.hangs()) =>
                {
                    (attempts.refused, attempts.broken) = (0, 0);
                    self.account.discarded.push(exchange);
                }
                Reply::Whole | Reply::NearlyWhole => {
                    attempts = Attempts::default();
                    self.after_whole(exchange, next, is_dropped)?;
                }
            }
        }
        if self.ended_in_error() {
            self.ledger.forget();
            self.account.tool_calls(false, self.sheet)
        } else {
            self.account.completed(self.hearing.features, self.sheet)
        }
    }

    fn ended_in_error(&self) -> bool {
        self.account.report.outcome == Outcome::Error
    }

    fn request(&mut self, exchange: &'a Exchange) -> Flow {
        let Hearing { run, task, .. } = self.hearing;
        let sent = blocks::history(exchange);
        if self.turn.advisor.is_some() || sent.iter().any(|sent| is_advisors(sent.block)) {
            self.sheet.exercise(&ADVISOR_BETA_SENT);
        }
        if task.cache {
            self.sheet.exercise(&CACHE_MARKS_LIMITED);
        }
        let Account {
            taken, discarded, ..
        } = &self.account;
        let progress = settings::Progress {
            has_answer: !taken.is_empty(),
            has_broken: !discarded.is_empty(),
        };
        let mut findings = settings::compare(task, self.turn, progress, exchange, self.sheet);
        // Leaving out an advisor that the API would refuse is one sound way to deal with it.
        if run.case.client().expects_refusal
            && settings::advisor_in(exchange.request.full_body()).is_none()
        {
            findings.retain(|finding| !finding.is(&ADVISOR_TOOL_SENT));
        }
        findings.extend(self.ledger.compare(task, self.turn, &sent, self.sheet));

        let rule = exchange.rule.as_deref();
        let is_faithful = !findings.iter().any(Finding::fails);
        let own_doing = rule.filter(|rule| !(is_faithful && self.follows_from_case(rule)));
        refusal::settle(
            exchange,
            findings,
            own_doing,
            self.ledger.is_pending,
            self.sheet,
        )?;
        match rule {
            Some("advisor-blob")
                if self.account.turn > 0 && std::mem::replace(self.blob_refused, true) =>
            {
                self.sheet
                    .add(refusal::finding(&REFUSED_BLOB_DROPPED, exchange))
            }
            Some(rule) if rule != "advisor-blob" && !refusal::is_scripted(rule) => {
                let is_meant = run.case.client().expects_refusal && !rule.starts_with("script-");
                self.sheet.require(&CASE_VALID, is_meant, |check| {
                    refusal::finding(check, exchange)
                })
            }
            _ => {
                if *self.blob_refused {
                    self.sheet.exercise(&REFUSED_BLOB_DROPPED);
                }
                Flow::Continue(())
            }
        }
    }

    /// Whether any client that did just as the case asks would get this refusal.
    fn follows_from_case(&self, rule: &str) -> bool {
        match rule {
            "model-unknown"
            | "max-tokens-limit"
            | "context-window"
            | "script-no-answer"
            | "script-tool-undeclared" => true,
            "advisor-definition" | "advisor-model" | "advisor-pair" | "advisor-max-tokens" => true,
            "advisor-blob" => self
                .hearing
                .run
                .case
                .steps()
                .any(|step| matches!(step, Step::Advisor(call) if call.unreadable)),
            "thinking-type" | "thinking-budget" => self.hearing.task.thinking.is_some(),
            "thinking-forced-tool" | "forced-tool-model" | "forced-tool-unknown" => {
                self.turn.tool_choice.is_some()
            }
            "prefill" => self.turn.prefill.is_some(),
            "field-invalid" | "tool-schema" => self
                .hearing
                .task
                .tools
                .iter()
                .any(|tool| !is_identifier(&tool.name) || tool.input_schema["type"] != "object"),
            "content-empty" | "text-empty" => self.turn.user.is_empty(),
            other => refusal::is_scripted(other),
        }
    }

    fn retry_limit(&self) -> Option<u32> {
        self.hearing
            .features
            .has("retries")
            .then_some(self.hearing.task.max_retries)
    }

    fn within_limit(&mut self, retry: &Exchange, attempts: Attempts) -> Flow {
        self.retry_limit().map_or(Flow::Continue(()), |limit| {
            retry::within_limit(retry, attempts, limit, self.sheet)
        })
    }

    fn after_failure(
        &mut self,
        failed: &'a Exchange,
        next: Option<&Exchange>,
        attempts: Attempts,
    ) -> Flow {
        let status = failed.response.status;
        match next {
            // Changing a refused request, say by dropping the blob at fault, is recovery and no retry.
            Some(next) if !retry::is_transient(status) && !retry::is_repeat(failed, next) => {
                Flow::Break(())
            }
            Some(next) => {
                retry::retried(failed, next, self.sheet)?;
                self.within_limit(next, attempts)
            }
            None => {
                self.sheet.require(&HTTP_ERROR_SURFACED, self.ended_in_error(), |check| {
                    let message =
                        format!("The last response was a {status}, and the turn is reported as completed.");
                    self.account.finding(check, "outcome", message).on(failed)
                })?;
                retry::gave_up(failed, attempts, self.retry_limit(), self.sheet)?;
                self.account.error_details(failed, self.sheet)
            }
        }
    }

    fn after_break(&mut self, broken: &'a Exchange, how: Break, is_dropped: bool) -> Flow {
        let (check, what) = match how {
            Break::Error => (
                &STREAM_ERROR_SURFACED,
                "The stream ended in an `error` event",
            ),
            Break::Close => (&TRUNCATION_SURFACED, "The response closed before its end"),
            Break::Reset => (
                &TRUNCATION_SURFACED,
                "The connection was reset before the response's end",
            ),
            Break::Hang => (
                &SILENCE_TIMES_OUT,
                "The response went silent before its end",
            ),
        };
        self.account.discarded.push(broken);
        // The caller was given this very error, whatever the client went on to do.
        let told = self
            .account
            .report
            .error
            .as_ref()
            .and_then(|error| error.kind.as_deref());
        let was_told = told.is_some_and(|told| reply::error_type(broken) == told);
        if how == Break::Error && !is_dropped && self.ended_in_error() && was_told {
            return Flow::Break(());
        }
        self.sheet.require(check, is_dropped, |check| {
            self.account.finding(
                check,
                "outcome",
                format!("{what}, and the client took it as whole."),
            )
        })
    }

    fn after_whole(
        &mut self,
        served: &'a Exchange,
        next: Option<&Exchange>,
        is_dropped: bool,
    ) -> Flow {
        self.ledger.record(served);
        self.account.taken.push(served);
        let due = Next::after(served);
        let tolerance = self.tolerance(served);
        [&RESPONSE_ACCEPTED, tolerance]
            .into_iter()
            .for_each(|check| self.sheet.exercise(check));
        let finding =
            |check, message: &str| Finding::new(check, message).on(next.unwrap_or(served));
        let is_plain = tolerance.id == RESPONSE_ACCEPTED.id;
        match (due, next) {
            (Next::Unfinished | Next::Empty, Some(next)) if refusal::is_earned(next) => {
                self.sheet.add(refusal::finding(&STOPS_WHEN_DONE, next))
            }
            (Next::Unfinished, None)
                if !is_dropped || STOP_REASONS.contains(&reply::stop_reason(served)) =>
            {
                // A call that was cut off may be dropped, or answered with an error.
                if reply::blocks(served)
                    .iter()
                    .any(|block| !block["input"].is_null())
                {
                    self.ledger.forget();
                }
                Flow::Continue(())
            }
            (Next::Unfinished, Some(_)) => {
                self.account.tool_calls(false, self.sheet)?;
                Flow::Break(())
            }
            (Next::Empty, _) if is_plain || !is_dropped => {
                self.sheet.require(&EMPTY_REPLY_ACCEPTED, next.is_none() && !is_dropped, |check| {
                    finding(
                        check,
                        "A reply that ended with no text was taken for an error, or asked for again.",
                    )
                })?;
                if next.is_some() {
                    Flow::Break(())
                } else {
                    Flow::Continue(())
                }
            }
            (Next::Resume, Some(_)) if is_dropped && is_plain => self.sheet.add(finding(
                &PAUSE_RESUMED,
                "The request was sent again without the paused content.",
            )),
            (Next::Resume, None)
                if is_dropped && self.pauses_in_a_row() > PAUSES_ALWAYS_RESUMED =>
            {
                let message = format!(
                    "The client gave up after {} pauses in a row.",
                    self.pauses_in_a_row()
                );
                let finding = finding(&PAUSE_RESUMED, &(message + &self.account.error_text()));
                self.sheet.add(Finding {
                    level: Level::Should,
                    ..finding
                })
            }
            _ if is_dropped => {
                let how = if next.is_some() {
                    "sent the request again"
                } else {
                    "ended the turn in an error"
                };
                let message = format!(
                    "Response {} was whole, and the client {how}.",
                    served.number
                );
                self.sheet
                    .add(finding(tolerance, &(message + &self.account.error_text())))
            }
            (Next::Resume, None) => self.sheet.add(finding(
                &PAUSE_RESUMED,
                "The turn paused and was never resumed.",
            )),
            (Next::Resume, Some(next)) => {
                let added = blocks::history(next).pop().filter(|last| last.from_user);
                self.sheet
                    .require(&PAUSE_RESUMED, added.is_none(), |check| {
                        let path = added.map(|added| added.path()).unwrap_or_default();
                        finding(check, "The resume does not end with the paused content.").at(path)
                    })
            }
            (Next::RunTools, _) => {
                self.sheet
                    .require(&TOOL_RESULTS_SENT, next.is_some(), |check| {
                        finding(
                            check,
                            "The response asked for tools, and no results were sent.",
                        )
                    })
            }
            (Next::Stop, Some(_)) if tolerance.id == UNKNOWN_TOLERATED.id => {
                self.sheet.add(finding(
                    tolerance,
                    "The client misread the response, and sent another request.",
                ))
            }
            (Next::Stop | Next::Empty | Next::Unfinished, _) => {
                self.sheet
                    .require(&STOPS_WHEN_DONE, next.is_none(), |check| {
                        finding(
                            check,
                            "The turn had ended, and the client sent another request.",
                        )
                    })
            }
        }
    }

    fn pauses_in_a_row(&self) -> usize {
        self.account
            .taken
            .iter()
            .rev()
            .take_while(|taken| Next::after(taken) == Next::Resume)
            .count()
    }

    /// The check that a client breaks by turning this response down.
    fn tolerance(&self, served: &Exchange) -> &'static Check {
        let case = &self.hearing.run.case;
        let wire = case.file().wire;
        let has_unknown_events =
            served.response.stream.is_some() && (wire.unknown_events || wire.unknown_deltas);
        if case.is_about_pings() && reply::has_pings_in_a_wait(served) {
            &PINGS_RESET_TIMEOUT
        } else if has_unknown_events || reply::has_unknown_content(served) {
            &UNKNOWN_TOLERATED
        } else if reply::advice(served).any(|content| content["error_code"].is_string()) {
            &ADVISOR_ERROR_SURVIVED
        } else {
            &RESPONSE_ACCEPTED
        }
    }
}

impl Account<'_> {
    fn error_text(&self) -> String {
        let message = self
            .report
            .error
            .as_ref()
            .and_then(|error| error.message.as_deref());
        message
            .map(|message| format!(" Its error: {}", excerpt(message.trim(), 400)))
            .unwrap_or_default()
    }
}

/// Whether the later request goes on from the earlier one's response, rather than asking again.
fn adds_to(earlier: &Exchange, later: &Exchange) -> bool {
    let (before, after) = (blocks::history(earlier), blocks::history(later));
    let said = |history: &[Sent]| {
        let progress = history.iter().filter(|sent| sent.user_text().is_none());
        progress
            .map(|sent| blocks::text(sent.block).map_or(1, |text| text.trim().len()))
            .sum::<usize>()
    };
    let holds = |history: &[Sent], served| {
        history
            .iter()
            .any(|sent| blocks::identity(sent.block) == blocks::identity(served))
    };
    // A client that drops older blocks meanwhile may send no more than before.
    let mut with_ids = reply::blocks(earlier)
        .iter()
        .filter(|served| !blocks::id(served).is_empty());
    said(&after) > said(&before)
        || with_ids.any(|served| holds(&after, served) && !holds(&before, served))
}
