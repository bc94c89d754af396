//! Compares the calls that a client says it ran with those that it was served.

use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::blocks::Kind;
use super::catalog::{CUT_CALL_NOT_RUN, TOOL_CALLS_RUN};
use super::difference::{differences, same};
use super::finding::Finding;
use super::judgement::{Defect, Judgement};
use super::reply::{Next, client_calls, is_cut_off, stop_reason};
use super::report::{Reported, Scope};
use crate::protocol::TurnReport;

impl Reported<'_> {
    /// Looks at the calls that the previous turn left unrun. The client may run them in this turn, unless they were
    /// cut off. `last` and `earlier` are that turn's last response and report, and `own` are this turn's exchanges.
    pub(super) fn inherit(
        &mut self,
        last: &Exchange,
        earlier: &TurnReport,
        own: &[&Exchange],
    ) -> Option<Finding> {
        for call in client_calls(last) {
            let is_named = |other: &&Value| other["name"] == call["name"];
            if !is_cut_off(call, last) {
                let has_run = earlier
                    .tool_calls
                    .iter()
                    .any(|ran| same(&essence(ran), &essence(call)));
                self.left_over.extend((!has_run).then(|| essence(call)));
                continue;
            }
            let served_now = own
                .iter()
                .flat_map(|exchange| client_calls(exchange))
                .filter(is_named);
            let mut ran = self.report.tool_calls.iter().filter(is_named).peekable();
            let first = ran.peek().copied();
            if let Some(first) = first.filter(|_| ran.count() > served_now.count()) {
                let reason = stop_reason(last);
                let message = format!("A call that `{reason}` cut off was run in the next turn.");
                let finding =
                    self.finding(&CUT_CALL_NOT_RUN, reason.as_str(), "tool_calls", message);
                return Some(finding.on(last).comparing(&Value::Null, first));
            }
        }
        None
    }

    /// In a turn that did not complete, calls may be left unrun, and whole ones in a broken response may be run.
    pub(super) fn tool_calls(&self, judgement: &mut Judgement) {
        let is_complete = self.scope == Scope::All;
        let mut due = Vec::new();
        let mut allowed = self.left_over.clone();
        let mut forbidden = Vec::new();
        let broken = self.discarded.last().filter(|_| !is_complete);
        for exchange in self.taken.iter().chain(broken) {
            let must_run = is_complete && Next::after(exchange) == Next::RunTools;
            for call in client_calls(exchange) {
                if is_cut_off(call, exchange) {
                    judgement.exercise(&CUT_CALL_NOT_RUN);
                    forbidden.push((call, stop_reason(exchange)));
                } else if must_run {
                    judgement.exercise(&TOOL_CALLS_RUN);
                    due.push(essence(call));
                } else {
                    allowed.push(essence(call));
                }
            }
        }
        let mut strays = Vec::new();
        for (index, ran) in self.report.tool_calls.iter().enumerate() {
            if !take(&mut due, ran) && !take(&mut allowed, ran) {
                strays.push((format!("tool_calls.{index}"), ran));
            }
        }
        for (key, ran) in strays {
            let meant = due
                .iter()
                .position(|call| call["name"] == ran["name"])
                .map(|at| due.remove(at));
            let cut_off = forbidden
                .iter()
                .find(|(call, _)| call["name"] == ran["name"]);
            let wrong = |cause| {
                self.finding(
                    &TOOL_CALLS_RUN,
                    cause,
                    &key,
                    "A call was run twice, or not as it was served.",
                )
            };
            match (meant, cut_off) {
                (Some(meant), _) => {
                    let told = essence(ran);
                    let found = differences(&meant, &told);
                    let defect = found
                        .first()
                        .map_or(Defect::Altered(Kind::ClientCall), |first| {
                            Defect::altered(Kind::ClientCall, first.expected, first.actual)
                        });
                    judgement.add(wrong("changed").comparing(&meant, ran).caused_by(defect));
                }
                (None, Some((_, reason))) => {
                    let message = format!("A call that `{reason}` cut off was run.");
                    judgement.add(
                        self.finding(&CUT_CALL_NOT_RUN, reason.as_str(), &key, message)
                            .comparing(&Value::Null, ran),
                    );
                }
                (None, None) => {
                    let defect = self.surplus(Defect::Altered(Kind::ClientCall));
                    judgement.add(
                        wrong("extra")
                            .comparing(&Value::Null, ran)
                            .caused_by(defect),
                    );
                }
            }
        }
        if let Some(call) = due.first() {
            let finding = self.finding(
                &TOOL_CALLS_RUN,
                "not-run",
                "tool_calls",
                "A call was answered without being run.",
            );
            let mut symptom = finding
                .comparing(call, &Value::Null)
                .caused_by(Defect::Altered(Kind::ClientResult));
            symptom.defects.push(Defect::Lost(Kind::ClientCall));
            judgement.add(symptom);
        }
    }
}

fn essence(call: &Value) -> Value {
    json!({ "name": call["name"], "input": call["input"] })
}

/// Removes the call that `ran` stands for, and tells whether there was one.
fn take(calls: &mut Vec<Value>, ran: &Value) -> bool {
    let ran = essence(ran);
    let found = calls.iter().position(|call| same(call, &ran));
    found.map(|index| calls.remove(index)).is_some()
}
