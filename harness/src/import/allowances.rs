//! Finds the rules that a script must let go, so that each recorded request gets its recorded answer.

use std::collections::{BTreeSet, HashSet};

use mockvisor_script::models::Models;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::internal::review::Fake;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::call::{Answer, Call};
use crate::judge::blocks::list;
use crate::traffic::review::{self, AsOf};
use crate::traffic::{Saved, redaction};

/// Where a block holds what the API sealed, and the rule that refuses it if it does not open.
const SEALS: [(&str, &str, RuleId); 3] = [
    ("thinking", "/signature", RuleId::ThinkingSignature),
    ("redacted_thinking", "/data", RuleId::ThinkingSignature),
    (
        "advisor_tool_result",
        "/content/encrypted_content",
        RuleId::AdvisorBlob,
    ),
];

pub(super) struct Allowances {
    fake: Fake,
    broken: BTreeSet<&'static str>,
    /// Hashes of the signatures and blobs in the responses so far. A script accepts only those that it serves itself.
    served_seals: HashSet<u64>,
}

impl Default for Allowances {
    fn default() -> Self {
        Self {
            fake: Fake::new(0, Models::built_in(), true),
            broken: BTreeSet::new(),
            served_seals: HashSet::new(),
        }
    }
}

impl Allowances {
    /// Gives a warning for each rule that is broken for the first time.
    pub fn add(&mut self, saved: &Saved, call: &Call) -> Vec<String> {
        let review = review::exchange(&self.fake, saved, AsOf::Today, None).unwrap_or_default();
        let violations = review
            .violations
            .iter()
            .filter(|violation| !redaction::explains(violation, saved));
        let mut rules: Vec<RuleId> = violations.map(|violation| violation.rule).collect();
        let messages = list(&saved.asked()["messages"]).iter();
        let sent = messages.flat_map(|message| list(&message["content"]));
        if sent.clone().any(names_a_file) {
            rules.push(RuleId::FileNotFound);
        }
        let foreign = sent
            .filter_map(seal_of)
            .filter(|(seal, _)| !self.served_seals.contains(seal));
        rules.extend(foreign.map(|(_, rule)| rule));
        if let Answer::Reply(reply) = &call.answer {
            let served = reply
                .message
                .blocks
                .iter()
                .map(|block| Value::Object(block.clone()));
            self.served_seals.extend(
                served
                    .filter_map(|block| seal_of(&block))
                    .map(|(seal, _)| seal),
            );
        }

        rules.retain(|rule| self.broken.insert(rule.as_str()));
        let warning = |rule: RuleId| {
            let outcome = if rule.can_be_allowed() {
                "the script allows it"
            } else {
                "its answer will not play"
            };
            format!(
                "the fake would refuse the request by the rule `{}`, so {outcome}",
                rule.as_str()
            )
        };
        rules.into_iter().map(warning).collect()
    }

    pub fn rules(&self) -> Vec<String> {
        let allowed = self
            .broken
            .iter()
            .filter(|id| RuleId::named(id).is_some_and(RuleId::can_be_allowed));
        allowed.map(|id| id.to_string()).collect()
    }
}

/// Whether a block refers to an uploaded file. That file is in the recorded account, and a script cannot upload it.
fn names_a_file(block: &Value) -> bool {
    let source = block.get("source").unwrap_or(block);
    let mut inner = source["content"].as_array().into_iter().flatten();
    source["file_id"].is_string() || inner.any(names_a_file)
}

fn seal_of(block: &Value) -> Option<(u64, RuleId)> {
    let (_, place, rule) = SEALS.iter().find(|(kind, ..)| block["type"] == *kind)?;
    Some((xxh3_64(block.pointer(place)?.as_str()?.as_bytes()), *rule))
}
