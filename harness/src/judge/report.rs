//! Compares what the client gave its caller with the responses that it was served.

use std::collections::BTreeSet;

use mockvisor_script::api::stop_reason::StopReason;
use mockvisor_script::text::excerpt;
use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::Assignment;
use super::blocks::{Kind, list, text};
use super::catalog::{
    ADVICE_REPORTED, CITATIONS_REPORTED, Check, DETAILS_KEPT, ERROR_DETAILS_REPORTED,
    STOP_DETAILS_REPORTED, STOP_REASON_REPORTED, TEXT_REPORTED,
};
use super::difference::differences;
use super::finding::Finding;
use super::habits::tells_end_of_turn;
use super::judgement::{Defect, Judgement};
use super::reply::{Next, Reply, advice, blocks, error_type, has_known_stop_reason, stop_reason};
use crate::protocol::{Outcome, TurnReport};

/// How much of a report can be compared with the responses, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// Nobody can tell what the client made of the responses.
    Nothing,
    /// Only that no call was run which it should not have been.
    CutCalls,
    /// All, except that calls may be left unrun.
    Unfinished,
    All,
}

/// One turn's responses, and the client's report of it.
pub(super) struct Reported<'a> {
    pub turn: usize,
    pub report: &'a TurnReport,
    prefill: Option<&'a str>,
    pub scope: Scope,
    /// The calls that the turn before was served and did not get to run.
    pub left_over: Vec<Value>,
    /// The responses that the client took, in order.
    pub taken: Vec<&'a Exchange>,
    /// Those that broke off, or that it was free to discard.
    pub discarded: Vec<&'a Exchange>,
}

impl<'a> Reported<'a> {
    pub fn new(turn: usize, report: &'a TurnReport, prefill: Option<&'a str>) -> Self {
        let scope = match report.outcome {
            Outcome::Completed => Scope::All,
            Outcome::Error => Scope::CutCalls,
        };
        Self {
            turn,
            report,
            prefill,
            scope,
            left_over: Vec::new(),
            taken: Vec::new(),
            discarded: Vec::new(),
        }
    }

    pub fn narrow_to(&mut self, scope: Scope) {
        self.scope = self.scope.min(scope);
    }

    pub fn ended_in_error(&self) -> bool {
        self.report.outcome == Outcome::Error
    }

    pub fn tells_error_of(&self, failed: &Exchange) -> bool {
        let told = self
            .report
            .error
            .as_ref()
            .and_then(|error| error.kind.as_deref());
        self.ended_in_error() && told.is_some_and(|told| error_type(failed) == told)
    }

    /// A sentence to add to a finding, or nothing.
    pub fn error_text(&self) -> String {
        let message = self
            .report
            .error
            .as_ref()
            .and_then(|error| error.message.as_deref());
        message
            .map(|message| format!(" Its error: {}", excerpt(message.trim(), 400)))
            .unwrap_or_default()
    }

    pub fn pauses_in_a_row(&self) -> usize {
        self.taken
            .iter()
            .rev()
            .take_while(|taken| Next::after(taken) == Next::Resume)
            .count()
    }

    pub fn finding(
        &self,
        check: &Check,
        cause: &str,
        key: &str,
        message: impl AsRef<str>,
    ) -> Finding {
        let mut finding =
            Finding::new(check, cause, message).at(format!("report.turns.{}.{key}", self.turn));
        finding.request = self
            .taken
            .iter()
            .chain(&self.discarded)
            .map(|exchange| exchange.number)
            .max();
        finding
    }

    pub fn compare(&self, assignment: Assignment, judgement: &mut Judgement) {
        let features = assignment.features;
        if self.scope >= Scope::CutCalls {
            self.tool_calls(judgement);
        }
        let Some(last) = self
            .taken
            .last()
            .filter(|_| self.scope >= Scope::Unfinished)
        else {
            return;
        };
        self.text(last, judgement);
        let tells_elsewhere =
            assignment.habits.tells_stop_reason || assignment.reports.is_ok_and(tells_end_of_turn);
        self.stop_reason(last, tells_elsewhere, judgement);
        if features.has("stop_details") {
            self.stop_details(last, judgement);
        }
        if features.has("citations") {
            self.citations(judgement);
        }
        if features.has("advice") {
            self.advice(judgement);
        }
        self.tokens(last, features, judgement);
    }

    /// `failed` is the HTTP error or the `error` event that ended the turn.
    pub fn error_details(&self, failed: &Exchange, judgement: &mut Judgement) {
        let Some(error) = &self.report.error else {
            return;
        };
        // An event has no status of its own.
        let status = failed
            .response
            .stream
            .is_none()
            .then_some(failed.response.status);
        let kind = error_type(failed);
        let holds = error
            .status
            .zip(status)
            .is_none_or(|(told, status)| told == status)
            && error.kind.as_ref().is_none_or(|told| kind == *told);
        judgement.require(&ERROR_DETAILS_REPORTED, holds, |check| {
            self.finding(
                check,
                if status.is_some() {
                    "http-error"
                } else {
                    "error-event"
                },
                "error",
                "The caller got another status or type than the API's.",
            )
            .on(failed)
            .comparing(
                &json!({ "status": status, "type": kind }),
                &json!({ "status": error.status, "type": error.kind }),
            )
        });
    }

    /// The defect behind a report with more than was served. After a retry, the failed attempt was most likely kept.
    pub fn surplus(&self, otherwise: Defect) -> Defect {
        if self.discarded.is_empty() {
            otherwise
        } else {
            Defect::Repeated
        }
    }

    fn text(&self, last: &Exchange, judgement: &mut Judgement) {
        let served = self
            .taken
            .iter()
            .flat_map(|exchange| blocks(exchange))
            .filter_map(text);
        let texts: Vec<&str> = self.prefill.into_iter().chain(served).collect();
        let is_said = |text: &str| !text.trim().is_empty();
        let ends_in_text = blocks(last).iter().filter_map(text).any(is_said);
        let required = texts
            .iter()
            .rposition(|text| is_said(text))
            .filter(|_| ends_in_text);
        let told = &self.report.text;
        judgement.require(
            &TEXT_REPORTED,
            is_made_of(told, &texts, required),
            |check| {
                let expected = json!(texts.concat());
                let actual = json!(told);
                let defect = if is_made_of(told, &texts, None) {
                    Defect::Lost(Kind::Text)
                } else {
                    self.surplus(Defect::altered(Kind::Text, &expected, &actual))
                };
                let finding = self.finding(
                    check,
                    defect.name(),
                    "text",
                    "The caller got other text than was served.",
                );
                finding.comparing(&expected, &actual).caused_by(defect)
            },
        );
    }

    fn stop_reason(&self, last: &Exchange, tells_elsewhere: bool, judgement: &mut Judgement) {
        let served = stop_reason(last);
        let told = self.report.stop_reason.as_deref();
        // A turn that ends where it should have gone on is a finding already.
        let is_premature = matches!(Next::after(last), Next::Resume | Next::RunTools);
        // A client may have no word for an unknown reason, and may read the reason only at `message_stop`.
        let is_owed =
            tells_elsewhere && has_known_stop_reason(last) && Reply::of(last) == Reply::Whole;
        if is_premature || told.is_none() && !is_owed {
            return;
        }
        judgement.require(
            &STOP_REASON_REPORTED,
            told == Some(served.as_str()),
            |check| {
                let message = match told {
                    Some(_) => "The caller got another stop reason than the last response's.",
                    None => {
                        "The caller got no stop reason, although the client tells it elsewhere."
                    }
                };
                let finding = self.finding(check, served.as_str(), "stop_reason", message);
                let finding = finding.comparing(&json!(served), &json!(told));
                if told.is_some_and(|told| is_near(&served, told)) {
                    finding.warning()
                } else {
                    finding
                }
            },
        );
    }

    fn stop_details(&self, last: &Exchange, judgement: &mut Judgement) {
        let served = &last.response.body["stop_details"];
        if served.is_null() {
            return;
        }
        let told = self.report.stop_details.as_ref().unwrap_or(&Value::Null);
        let holds = ["type", "category", "explanation"]
            .iter()
            .all(|key| served[key] == told[key]);
        judgement.require(&STOP_DETAILS_REPORTED, holds, |check| {
            let message = "The caller got other `stop_details` than the last response's.";
            let cause = if told.is_null() { "missing" } else { "changed" };
            self.finding(check, cause, "stop_details", message)
                .comparing(served, told)
        });
    }

    /// A client may give citations a form of its own, so only what they quote is compared.
    fn citations(&self, judgement: &mut Judgement) {
        let all = self.taken.iter().flat_map(|exchange| blocks(exchange));
        let served: Vec<&Value> = all
            .flat_map(|block| list(&block["citations"]))
            .map(|one| &one["cited_text"])
            .collect();
        if served.is_empty() {
            return;
        }
        let told: Vec<&Value> = self
            .report
            .citations
            .iter()
            .map(|one| &one["cited_text"])
            .collect();
        judgement.require(&CITATIONS_REPORTED, served == told, |check| {
            let cause = if told.len() < served.len() {
                "missing"
            } else {
                "changed"
            };
            let finding = self.finding(
                check,
                cause,
                "citations",
                "The caller got other citations than were served.",
            );
            finding
                .comparing(&json!(served), &json!(told))
                .caused_by(Defect::Citations)
        });
    }

    fn advice(&self, judgement: &mut Judgement) {
        let served: Value = self
            .taken
            .iter()
            .flat_map(|exchange| advice(exchange))
            .cloned()
            .collect();
        let count = list(&served).len();
        if count > 0 {
            judgement.exercise(&ADVICE_REPORTED);
            judgement.exercise(&DETAILS_KEPT);
        }
        for difference in differences(&served, &json!(self.report.advice)) {
            let check = if difference.is_lost_detail() {
                &DETAILS_KEPT
            } else {
                &ADVICE_REPORTED
            };
            let altered =
                Defect::altered(Kind::ServerResult, difference.expected, difference.actual);
            let defect = match self.report.advice.len().cmp(&count) {
                std::cmp::Ordering::Less => Defect::Lost(Kind::ServerResult),
                std::cmp::Ordering::Equal => altered,
                std::cmp::Ordering::Greater => self.surplus(altered),
            };
            let key = format!("advice{}", difference.path);
            let cause = if difference.is_lost_detail() {
                format!("advisor_tool_result.{}", difference.field())
            } else {
                defect.name().into()
            };
            let finding = self.finding(
                check,
                &cause,
                &key,
                "The caller got other advice than was served.",
            );
            judgement.add(
                finding
                    .comparing(difference.expected, difference.actual)
                    .caused_by(defect),
            );
        }
    }
}

/// Whether a framework with few words for stop reasons may say `told` for `served` without misleading its caller.
fn is_near(served: &StopReason, told: &str) -> bool {
    match served {
        StopReason::StopSequence | StopReason::Other(_) => told == "end_turn",
        _ => served.is_out_of_room() && told == "max_tokens",
    }
}

/// Whether `told` is some of the texts, in order, with the required one among them.
fn is_made_of(told: &str, texts: &[&str], required: Option<usize>) -> bool {
    // Each offset up to which it is made of the texts so far.
    let mut reached = BTreeSet::from([0]);
    for (index, text) in texts.iter().enumerate() {
        let fits = reached
            .iter()
            .filter(|offset| told[**offset..].starts_with(text));
        let further: BTreeSet<usize> = fits.map(|offset| offset + text.len()).collect();
        if required == Some(index) {
            reached.clear();
        }
        reached.extend(further);
    }
    reached.contains(&told.len())
}
