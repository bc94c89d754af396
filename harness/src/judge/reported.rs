//! Compares what the client gave its caller with the responses that it was served.

use std::collections::BTreeSet;

use mockvisor_server::Exchange;
use mockvisor_server::internal::OUT_OF_ROOM;
use serde_json::{Value, json};

use super::blocks::{Kind, kind, list, text};
use super::catalog::{
    ADVICE_REPORTED, BILLING_REPORTED, CONTEXT_SIZE_REPORTED, CUT_CALL_NOT_RUN, Check,
    DETAILS_KEPT, ERROR_DETAILS_REPORTED, STOP_REASON_REPORTED, TEXT_REPORTED, TOOL_CALLS_RUN,
    USAGE_REPORTED,
};
use super::difference::{differences, same};
use super::finding::{Finding, Flow, Judgement};
use super::reply::{Next, advice, blocks, error_type, stop_reason};
use crate::protocol::{Features, TurnReport};

/// One turn, as the client saw it and as it tells it.
pub(super) struct Account<'a> {
    pub turn: usize,
    pub report: &'a TurnReport,
    pub prefill: Option<&'a str>,
    /// The responses that the client took, in order.
    pub taken: Vec<&'a Exchange>,
    /// Those that broke off, or that it was free to discard.
    pub discarded: Vec<&'a Exchange>,
}

impl Account<'_> {
    pub fn finding(&self, check: &Check, key: &str, message: impl AsRef<str>) -> Finding {
        let finding = Finding::new(check, message).at(format!("report.turns.{}.{key}", self.turn));
        let last = self
            .taken
            .iter()
            .chain(&self.discarded)
            .max_by_key(|exchange| exchange.number);
        Finding {
            request: last.map(|exchange| exchange.number),
            ..finding
        }
    }

    pub fn completed(&self, features: &Features, sheet: &mut Judgement) -> Flow {
        let Some(last) = self.taken.last() else {
            return Flow::Continue(());
        };
        self.tool_calls(true, sheet)?;
        self.text(last, sheet)?;
        if let Some(reported) = &self.report.stop_reason {
            sheet.require(
                &STOP_REASON_REPORTED,
                reported == stop_reason(last),
                |check| {
                    self.finding(
                        check,
                        "stop_reason",
                        "The caller got another stop reason than the last response's.",
                    )
                    .comparing(&json!(stop_reason(last)), &json!(reported))
                },
            )?;
        }
        if features.has("advice") {
            self.advice(sheet)?;
        }
        if features.has("usage") {
            self.usage(sheet)?;
        }
        if features.has("context_size") {
            self.context_size(last, sheet)?;
        }
        if features.has("billing") && self.discarded.is_empty() {
            self.billing(sheet)?;
        }
        Flow::Continue(())
    }

    /// `failed` is the HTTP error or the `error` event that ended the turn.
    pub fn error_details(&self, failed: &Exchange, sheet: &mut Judgement) -> Flow {
        let Some(error) = &self.report.error else {
            return Flow::Continue(());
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
        sheet.require(&ERROR_DETAILS_REPORTED, holds, |check| {
            self.finding(
                check,
                "error",
                "The caller got another status or type than the API's.",
            )
            .on(failed)
            .comparing(
                &json!({ "status": status, "type": kind }),
                &json!({ "status": error.status, "type": error.kind }),
            )
        })
    }

    /// In a turn that did not complete, calls may be left unrun, and whole ones in a broken response may be run.
    pub fn tool_calls(&self, is_complete: bool, sheet: &mut Judgement) -> Flow {
        let (mut due, mut allowed, mut forbidden) = (Vec::new(), Vec::new(), Vec::new());
        let broken = self.discarded.last().filter(|_| !is_complete);
        for (index, exchange) in self.taken.iter().chain(broken).enumerate() {
            let mut calls: Vec<&Value> = blocks(exchange)
                .iter()
                .filter(|block| kind(block) == Kind::ClientCall)
                .collect();
            let ends_in_call = calls.last().copied() == blocks(exchange).last();
            let cut_off = match stop_reason(exchange) {
                "refusal" => std::mem::take(&mut calls),
                reason if OUT_OF_ROOM.contains(&reason) && ends_in_call => {
                    Vec::from_iter(calls.pop())
                }
                _ => Vec::new(),
            };
            forbidden.extend(
                cut_off
                    .into_iter()
                    .map(|call| (call, stop_reason(exchange))),
            );
            let must_run =
                is_complete && index < self.taken.len() && Next::after(exchange) == Next::RunTools;
            if must_run { &mut due } else { &mut allowed }.extend(calls);
        }
        if !forbidden.is_empty() {
            sheet.exercise(&CUT_CALL_NOT_RUN);
        }
        if !due.is_empty() {
            sheet.exercise(&TOOL_CALLS_RUN);
        }
        let essence = |call: &Value| json!({ "name": call["name"], "input": call["input"] });
        for (index, ran) in self.report.tool_calls.iter().enumerate() {
            let take = |calls: &mut Vec<&Value>| {
                calls
                    .iter()
                    .position(|call| same(&essence(call), &essence(ran)))
                    .map(|at| calls.remove(at))
                    .is_some()
            };
            if take(&mut due) || take(&mut allowed) {
                continue;
            }
            let key = format!("tool_calls.{index}");
            let meant = due
                .iter()
                .find(|call| call["name"] == ran["name"])
                .map(|call| essence(call));
            let finding = match forbidden
                .iter()
                .find(|(call, _)| call["name"] == ran["name"] && meant.is_none())
            {
                Some((_, reason)) => self.finding(
                    &CUT_CALL_NOT_RUN,
                    &key,
                    format!("A call that `{reason}` cut off was run."),
                ),
                None => self.finding(
                    &TOOL_CALLS_RUN,
                    &key,
                    "A call was run twice, or not as it was served.",
                ),
            };
            return sheet.add(finding.comparing(&meant.unwrap_or_default(), ran));
        }
        due.first().map_or(Flow::Continue(()), |call| {
            let finding = self.finding(
                &TOOL_CALLS_RUN,
                "tool_calls",
                "A call was answered without being run.",
            );
            sheet.add(finding.comparing(&essence(call), &Value::Null))
        })
    }

    fn text(&self, last: &Exchange, sheet: &mut Judgement) -> Flow {
        let served = self
            .taken
            .iter()
            .flat_map(|exchange| blocks(exchange))
            .filter_map(text);
        let texts: Vec<&str> = self.prefill.into_iter().chain(served).collect();
        let ends_in_text = blocks(last)
            .iter()
            .filter_map(text)
            .any(|text| !text.trim().is_empty());
        let required = texts
            .iter()
            .rposition(|text| !text.trim().is_empty())
            .filter(|_| ends_in_text);
        // Each offset up to which the reported text is made of blocks so far.
        let reported = &self.report.text;
        let mut reached = BTreeSet::from([0]);
        for (index, text) in texts.iter().enumerate() {
            let fits = reached
                .iter()
                .filter(|offset| reported[**offset..].starts_with(text));
            let further: BTreeSet<usize> = fits.map(|offset| offset + text.len()).collect();
            if required == Some(index) {
                reached.clear();
            }
            reached.extend(further);
        }
        sheet.require(&TEXT_REPORTED, reached.contains(&reported.len()), |check| {
            self.finding(check, "text", "The caller got other text than was served.")
                .comparing(&json!(texts.concat()), &json!(reported))
        })
    }

    fn advice(&self, sheet: &mut Judgement) -> Flow {
        let served = json!(
            self.taken
                .iter()
                .flat_map(|exchange| advice(exchange))
                .collect::<Vec<_>>()
        );
        if !list(&served).is_empty() {
            sheet.exercise(&ADVICE_REPORTED);
        }
        differences(&served, &json!(self.report.advice))
            .into_iter()
            .try_for_each(|difference| {
                let check = if difference.is_lost_detail() {
                    &DETAILS_KEPT
                } else {
                    &ADVICE_REPORTED
                };
                let key = format!("advice{}", difference.path);
                let finding =
                    self.finding(check, &key, "The caller got other advice than was served.");
                sheet.add(finding.comparing(difference.expected, difference.actual))
            })
    }

    fn usage(&self, sheet: &mut Judgement) -> Flow {
        sheet.exercise(&USAGE_REPORTED);
        // A broken attempt costs tokens too, so its usage may be listed.
        let mut spare = self.report.usage.len().saturating_sub(self.taken.len());
        let mut reported = self.report.usage.iter().enumerate();
        if spare > self.discarded.len() {
            let message = format!(
                "There are {} entries for {} responses.",
                self.report.usage.len(),
                self.taken.len()
            );
            return sheet.add(self.finding(&USAGE_REPORTED, "usage", message));
        }
        for exchange in &self.taken {
            let served = &exchange.response.body["usage"];
            let (mut index, mut told) = reported
                .next()
                .unwrap_or((self.report.usage.len(), &Value::Null));
            while spare > 0 && usage_difference(served, told).is_some() {
                spare -= 1;
                (index, told) = reported.next().unwrap_or((index, told));
            }
            if let Some((path, expected, actual)) = usage_difference(served, told) {
                let message = format!(
                    "The caller got other usage than response {} ended with.",
                    exchange.number
                );
                let finding =
                    self.finding(&USAGE_REPORTED, &format!("usage.{index}{path}"), message);
                return sheet.add(finding.on(exchange).comparing(expected, actual));
            }
        }
        Flow::Continue(())
    }

    fn context_size(&self, last: &Exchange, sheet: &mut Judgement) -> Flow {
        let calls = model_calls(last);
        let latest = calls
            .iter()
            .rfind(|call| call["type"] != "advisor_message")
            .unwrap_or(&Value::Null);
        // How much of the turn's output is counted on top is the client's choice.
        let least = input(latest);
        let outputs = self
            .taken
            .iter()
            .map(|taken| count(&taken.response.body["usage"], "output_tokens"));
        let most = least + outputs.sum::<u64>();
        let Some(told) = self.report.context_tokens else {
            return Flow::Continue(());
        };
        sheet.require(
            &CONTEXT_SIZE_REPORTED,
            (least..=most).contains(&told),
            |check| {
                let message = format!(
                    "The context holds {least} to {most} tokens, and the client counts {told}."
                );
                self.finding(check, "context_tokens", message)
            },
        )
    }

    fn billing(&self, sheet: &mut Judgement) -> Flow {
        let Some(told) = &self.report.billed else {
            return Flow::Continue(());
        };
        let calls = || self.taken.iter().flat_map(|exchange| model_calls(exchange));
        let output: u64 = calls().map(|call| count(call, "output_tokens")).sum();
        let due =
            json!({ "input_tokens": calls().map(input).sum::<u64>(), "output_tokens": output });
        let holds = ["input_tokens", "output_tokens"]
            .iter()
            .all(|key| same(&due[key], &told[key]));
        sheet.require(&BILLING_REPORTED, holds, |check| {
            self.finding(
                check,
                "billed",
                "The totals are not the sum of all iterations.",
            )
            .comparing(&due, told)
        })
    }
}

/// The token counts of each model call behind a response.
fn model_calls(exchange: &Exchange) -> &[Value] {
    let usage = &exchange.response.body["usage"];
    usage["iterations"]
        .as_array()
        .map_or(std::slice::from_ref(usage), Vec::as_slice)
}

fn count(usage: &Value, key: &str) -> u64 {
    usage[key].as_u64().unwrap_or(0)
}

fn input(usage: &Value) -> u64 {
    [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ]
    .iter()
    .map(|key| count(usage, key))
    .sum()
}

/// Looks at the figures that a bill is made from. The cache figures are judged only where they are given.
fn usage_difference<'a>(
    served: &'a Value,
    told: &'a Value,
) -> Option<(String, &'a Value, &'a Value)> {
    let required = ["input_tokens", "output_tokens", "type", "model"]
        .into_iter()
        .filter(|key| !served[key].is_null());
    let optional = ["cache_read_input_tokens", "cache_creation_input_tokens"];
    let mut keys = required.chain(optional.into_iter().filter(|key| !told[key].is_null()));
    if let Some(key) = keys.find(|key| !same(&served[key], &told[key])) {
        return Some((format!(".{key}"), &served[key], &told[key]));
    }
    let (due, given) = (list(&served["iterations"]), list(&told["iterations"]));
    if due.len() != given.len() {
        return Some((
            ".iterations".into(),
            &served["iterations"],
            &told["iterations"],
        ));
    }
    due.iter()
        .zip(given)
        .enumerate()
        .find_map(|(index, (served, told))| {
            let (path, expected, actual) = usage_difference(served, told)?;
            Some((format!(".iterations.{index}{path}"), expected, actual))
        })
}
