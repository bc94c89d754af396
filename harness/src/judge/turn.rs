//! Walks through a task turn by turn, judging each turn's exchanges and then its report.

use mockvisor_server::{Exchange, Transcript};

use super::blocks::Kind;
use super::catalog::{ADAPTER_ANSWERS, CASE_VALID, Level, REQUEST_SENT, SILENCE_TIMES_OUT};
use super::finding::Finding;
use super::refusal::Refusal;
use super::report::{Reported, Scope};
use super::retry::Attempts;
use super::{Assignment, Judge, blocks, claims, division, reply};
use crate::case::task::DEFAULT_EXECUTOR;
use crate::protocol::{NoReport, NoReportKind, Outcome, TaskTurn, TurnReport};

/// One turn of a task, as far as it has been followed.
pub(super) struct Turn<'a> {
    pub assignment: Assignment<'a>,
    pub asked: &'a TaskTurn,
    pub reported: Reported<'a>,
    pub attempts: Attempts,
    /// The client has left the script in this turn, so its handling of later responses is not judged.
    pub is_off_script: bool,
    /// It then got a 400, for example because the script had no answer.
    pub was_refused_off_script: bool,
}

impl Turn<'_> {
    /// `None` for a client whose retries cannot be set.
    pub fn retry_limit(&self) -> Option<u32> {
        let Assignment { features, task, .. } = self.assignment;
        features.has("retries").then_some(task.max_retries)
    }

    /// The finding for a turn without a request.
    fn unsent(&self) -> Finding {
        let error = self.reported.error_text();
        let message = format!("Turn {} sent no request.{error}", self.reported.turn + 1);
        let task = self.assignment.task;
        let model = self.asked.model.as_ref().unwrap_or(&task.model);
        let thinking = task
            .thinking
            .as_ref()
            .and_then(|thinking| thinking["type"].as_str());
        // A client that does not know the case's model or form of thinking has a limit, and no bug.
        let limit = if model != DEFAULT_EXECUTOR && error.contains(model) {
            "models"
        } else if thinking.is_some_and(|kind| error.contains(kind) && error.contains("thinking")) {
            "thinking_types"
        } else if !task.stream && error.to_lowercase().contains("streaming is") {
            // The vendor's SDKs refuse on purpose to wait for a long answer without streaming.
            return Finding::new(&REQUEST_SENT, "unstreamed", message).warning();
        } else {
            let cause = if self.reported.ended_in_error() {
                "error"
            } else {
                "no-request"
            };
            return Finding::new(&REQUEST_SENT, cause, message);
        };
        let message =
            format!("{message} If that is by design, give `{limit}` in the adapter's greeting.");
        Finding::new(&REQUEST_SENT, limit, message).warning()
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
            // A refused thread and the whole history that is sent in its place count as one request.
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
        if let Some(why) = why_unreal(&exchanges, assignment) {
            for finding in &mut self.judgement.findings {
                if !finding.is(&ADAPTER_ANSWERS) && !finding.is(&CASE_VALID) {
                    finding.level = Level::Should;
                    finding.message += &format!(" This only warns, since {why}.");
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
        let requests = division::by_turn(exchanges, &task.turns, reports);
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
            let turn = Turn {
                assignment,
                asked,
                reported: Reported::new(index, report, asked.prefill.as_deref()),
                attempts: Attempts::default(),
                was_refused_off_script: false,
                is_off_script: false,
            };
            self.turn(&requests[index], turn);
            let has_more = requests[index + 1..].iter().any(|later| !later.is_empty());
            let is_over = match report.outcome {
                Outcome::Error => !task.continue_after_error,
                Outcome::Completed => requests[index].is_empty(),
            };
            if is_over && !has_more {
                break;
            }
        }
        claims::check(task, &requests, &mut self.judgement);
    }

    fn turn(&mut self, exchanges: &[&'a Exchange], mut turn: Turn<'a>) {
        let assignment = turn.assignment;
        let late_fault = self
            .turn_before
            .take()
            .and_then(|(response, report)| turn.reported.inherit(response, report, exchanges));
        let is_meant_to_fail =
            assignment.run.case.client().expects_refusal && turn.reported.ended_in_error();
        let is_excused = is_meant_to_fail || self.is_off_script || late_fault.is_some();
        self.judgement
            .require(&REQUEST_SENT, !exchanges.is_empty() || is_excused, |_| {
                turn.unsent()
            });
        self.ledger.begin_turn(turn.asked);
        self.turn = Some(turn);
        if let Some(fault) = late_fault {
            self.derail(fault, Scope::Nothing);
        }
        for (index, exchange) in exchanges.iter().enumerate() {
            self.exchange(
                exchange,
                &blocks::history(exchange),
                exchanges.get(index + 1).copied(),
            );
        }
        let Some(Turn { reported, .. }) = self.turn.take() else {
            return;
        };
        if exchanges.is_empty() {
            // The client may keep this turn's text or drop it, and what made it fail may still be in its history.
            self.ledger.forget();
            self.is_history_spoiled = true;
            return;
        }
        reported.compare(assignment, &mut self.judgement);
        self.turn_before = reported.taken.last().map(|last| (*last, reported.report));
        if reported.ended_in_error() {
            self.ledger.forget();
            self.is_history_spoiled |= self.judgement.has_fault();
        }
    }
}

/// Why the run shows nothing sure about the client, if the fake played what the real API would not.
fn why_unreal(exchanges: &[&Exchange], assignment: Assignment) -> Option<&'static str> {
    let mut served = exchanges
        .iter()
        .flat_map(|exchange| reply::blocks(exchange));
    if assignment.run.is_hypothetical() {
        Some("the case plays what the real API is not known to send")
    } else if !assignment.features.has("server_tools")
        && served
            .any(|block| blocks::kind(block) == Kind::ServerCall && !blocks::is_advisors(block))
    {
        Some(
            "the adapter does not support `server_tools`, and the real API never calls a tool that was not declared",
        )
    } else {
        None
    }
}

fn unreported(why: &NoReport, exchanges: &[&Exchange], assignment: Assignment) -> Finding {
    let hung = exchanges.last().filter(|last| last.response.hangs());
    match hung {
        Some(hung) if why.kind == NoReportKind::Overran => {
            let message = format!(
                "The response went silent, and the timeout of {} ms never fired.",
                assignment.task.timeout_ms
            );
            Finding::new(&SILENCE_TIMES_OUT, "never", message).on(hung)
        }
        _ => {
            let cause = match why.kind {
                NoReportKind::Ended => "ended",
                NoReportKind::Overran => "hung",
                NoReportKind::Other => "no-report",
            };
            Finding::new(&ADAPTER_ANSWERS, cause, &why.reason)
        }
    }
}
