//! Compares the token counts that the client gave its caller with those that it was served.

use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::blocks::list;
use super::catalog::{BILLING_REPORTED, CONTEXT_SIZE_REPORTED, USAGE_REPORTED};
use super::difference::same;
use super::finding::Finding;
use super::judgement::Judgement;
use super::report::Reported;
use crate::protocol::Features;

impl Reported<'_> {
    pub(super) fn tokens(&self, last: &Exchange, features: &Features, judgement: &mut Judgement) {
        if features.has("usage") {
            judgement.exercise(&USAGE_REPORTED);
            // The other figures are worked out from the usage, and go wrong with it.
            if let Some(finding) = self.wrong_usage() {
                return judgement.add(finding);
            }
        }
        if features.has("context_size") {
            self.context_size(last, judgement);
        }
        if features.has("billing") && self.discarded.is_empty() {
            self.billing(judgement);
        }
    }

    fn wrong_usage(&self) -> Option<Finding> {
        let entries = &self.report.usage;
        // A broken attempt costs tokens too, so its usage may be listed.
        let mut spare = entries.len().saturating_sub(self.taken.len());
        if spare > self.discarded.len() {
            let message = format!(
                "There are {} entries for {} responses.",
                entries.len(),
                self.taken.len()
            );
            return Some(self.finding(&USAGE_REPORTED, "extra-entries", "usage", message));
        }
        let entry = |index: usize| entries.get(index).unwrap_or(&Value::Null);
        let mut index = 0;
        for exchange in &self.taken {
            let served = &exchange.response.body["usage"];
            while spare > 0 && usage_difference(served, entry(index)).is_some() {
                spare -= 1;
                index += 1;
            }
            if let Some((path, expected, actual)) = usage_difference(served, entry(index)) {
                let message = format!(
                    "The caller got other usage than response {} ended with.",
                    exchange.number
                );
                let cause = if path.starts_with(".iterations") {
                    "iterations"
                } else {
                    "totals"
                };
                let finding = self.finding(
                    &USAGE_REPORTED,
                    cause,
                    &format!("usage.{index}{path}"),
                    message,
                );
                return Some(finding.on(exchange).comparing(expected, actual));
            }
            index += 1;
        }
        None
    }

    fn context_size(&self, last: &Exchange, judgement: &mut Judgement) {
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
            return;
        };
        judgement.require(
            &CONTEXT_SIZE_REPORTED,
            (least..=most).contains(&told),
            |check| {
                let message = format!(
                    "The context holds {least} to {most} tokens, and the client counts {told}."
                );
                let cause = if told < least { "too-low" } else { "too-high" };
                self.finding(check, cause, "context_tokens", message)
            },
        );
    }

    fn billing(&self, judgement: &mut Judgement) {
        let Some(told) = &self.report.billed else {
            return;
        };
        let calls = || self.taken.iter().flat_map(|exchange| model_calls(exchange));
        let output: u64 = calls().map(|call| count(call, "output_tokens")).sum();
        let due =
            json!({ "input_tokens": calls().map(input).sum::<u64>(), "output_tokens": output });
        let holds = ["input_tokens", "output_tokens"]
            .iter()
            .all(|key| same(&due[key], &told[key]));
        judgement.require(&BILLING_REPORTED, holds, |check| {
            self.finding(
                check,
                "totals",
                "billed",
                "The totals are not the sum of all iterations.",
            )
            .comparing(&due, told)
        });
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
