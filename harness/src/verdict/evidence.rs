//! What a source gathers of one run, and the one function that turns it into a verdict.

use mockvisor_script::rule_catalog::{self, RuleId};
use mockvisor_server::Exchange;

use super::window::WindowedJudge;
use super::{Excuses, Verdict};
use crate::judge::catalog::{Check, PAUSE_RESUMED, REQUEST_VALID, SCRIPT_ANSWERS, TRAFFIC_READ};
use crate::judge::{Finding, Judgement, NEVER_RESUMED};

/// The limit on a source's own warnings. Failures get twice as much room, so that no warning crowds one out.
const MOST_FINDINGS: usize = 200;
const MOST_NOTES: usize = 1_000;

/// The exchanges of one run, and what its source has found by itself.
#[derive(Default)]
pub struct Evidence {
    /// What is known so far, without findings.
    verdict: Verdict,
    window: WindowedJudge,
    judgement: Judgement,
    own_findings: Vec<Finding>,
    left_out: usize,
    /// Some request is missing or partial, and may be the one that resumed a pause.
    has_gaps: bool,
}

impl Evidence {
    /// For a run with this id.
    pub fn new(id: impl Into<String>) -> Self {
        let mut evidence = Self::default();
        evidence.verdict.id = id.into();
        evidence
    }

    /// For a run with a task. The judge has seen its exchanges already, together with the client's report.
    pub(crate) fn of_task(id: &str, judgement: Judgement, exchanges: Vec<Exchange>) -> Self {
        let mut evidence = Self {
            judgement,
            ..Self::new(id)
        };
        evidence.verdict.requests = exchanges.len();
        evidence.verdict.exchanges = exchanges;
        evidence
    }

    /// Takes exchanges in the order of their numbers. Memory stays bounded, however many there are.
    pub fn add_exchanges(&mut self, exchanges: impl IntoIterator<Item = Exchange>) {
        for exchange in exchanges {
            self.verdict.requests += 1;
            self.verdict.played.extend_from_slice(&exchange.played);
            self.add_notes(&exchange.notes);
            if let Some(finding) = script_fault(&exchange).or_else(|| unread_response(&exchange)) {
                self.add_finding(finding.on(&exchange));
            }
            self.has_gaps |= exchange.provenance.is_recorded
                && exchange.request.full_body()["thread"]["type"] == "continue";
            self.window.add(exchange);
        }
    }

    pub(crate) fn add_notes(&mut self, notes: &[String]) {
        let counts = &mut self.verdict.notes;
        for note in notes {
            if counts.len() < MOST_NOTES || counts.contains_key(note) {
                *counts.entry(note.clone()).or_default() += 1;
            }
        }
    }

    /// Says that the source has not seen every request.
    pub(crate) fn add_gap(&mut self) {
        self.has_gaps = true;
    }

    /// Adds a finding of the source's own, unless an earlier one has the same key, level and path.
    pub fn add_finding(&mut self, finding: Finding) {
        let is_same = |earlier: &Finding| {
            earlier.key() == finding.key()
                && earlier.level == finding.level
                && earlier.path == finding.path
        };
        if self.own_findings.iter().any(is_same) {
            return;
        }
        let has_key = || {
            self.own_findings
                .iter()
                .any(|earlier| earlier.key() == finding.key() && earlier.is_must())
        };
        let most = if finding.is_must() {
            2 * MOST_FINDINGS
        } else {
            MOST_FINDINGS
        };
        // A failure with a new key is always kept, since all the others may be excused.
        if self.own_findings.len() < most || finding.is_must() && !has_key() {
            self.own_findings.push(finding);
        } else {
            self.left_out += 1;
        }
    }

    /// Says that a check of the source's own had something to look at.
    pub fn exercise(&mut self, check: &'static Check) {
        self.judgement.exercise(check);
    }

    /// Judges the exchanges, and applies the excuses.
    pub fn verdict(self, excuses: &Excuses) -> Verdict {
        let Self {
            mut verdict,
            mut judgement,
            mut own_findings,
            ..
        } = self;
        let (judged, exchanges) = self.window.finish();
        judgement.merge(judged);
        let mut findings = judgement.findings;
        findings
            .retain(|finding| !self.has_gaps || finding.key() != (PAUSE_RESUMED.id, NEVER_RESUMED));
        own_findings.retain(|own| !findings.iter_mut().any(|fault| explains(fault, own)));
        if let Some(last) = own_findings.last_mut().filter(|_| self.left_out > 0) {
            last.message += &format!("\n  Findings that are not listed: {}.", self.left_out);
        }
        for finding in findings.into_iter().chain(own_findings) {
            verdict.add(finding, excuses);
        }
        verdict.exercised = judgement.exercised.into_iter().map(String::from).collect();
        verdict.exchanges.extend(exchanges);
        if verdict.findings.is_empty() {
            verdict.exchanges = Vec::new();
        }
        verdict.exchanges.iter_mut().for_each(Exchange::remove_keys);
        verdict
    }
}

/// Merges a refusal into the judge's finding that caused it, and returns whether it did. They belong together if they
/// are about the same request, and the same or a neighbouring message.
fn explains(fault: &mut Finding, refusal: &Finding) -> bool {
    let message = |finding: &Finding| {
        let path = finding.path.as_deref()?.strip_prefix("messages.")?;
        path.split('.').next()?.parse::<usize>().ok()
    };
    let is_near = message(fault)
        .zip(message(refusal))
        .is_some_and(|(one, other)| one.abs_diff(other) <= 1);
    let is_cause = refusal.is(&REQUEST_VALID)
        && fault.rule.is_none()
        && fault.request == refusal.request
        && is_near;
    if is_cause {
        fault.message += &format!(" {}", refusal.message);
        fault.level = refusal.level;
        fault.rule.clone_from(&refusal.rule);
        fault.path.clone_from(&refusal.path);
    }
    is_cause
}

/// The fake could not answer, because of the script or because the route is not faked.
fn script_fault(exchange: &Exchange) -> Option<Finding> {
    let rule = RuleId::named(exchange.rule.as_deref()?)?;
    let message = exchange.response.body["error"]["message"]
        .as_str()
        .unwrap_or_default();
    // Errors that the real API would not have given start with this prefix.
    let own_words = message.strip_prefix("mockvisor: ");
    let is_unfaked_route = rule == RuleId::NotFound && own_words.is_some();
    if rule.facts().evidence != rule_catalog::Evidence::Own && !is_unfaked_route {
        return None;
    }
    let blame = if rule.as_str().starts_with("script-") {
        "The script is at fault, not the program"
    } else {
        "The fake cannot answer this, which is not the program's fault"
    };
    let finding = Finding::new(
        &SCRIPT_ANSWERS,
        rule.as_str(),
        format!("{blame}: {}", own_words.unwrap_or(message)),
    );
    let route = exchange
        .request
        .path
        .split('?')
        .next()
        .filter(|_| is_unfaked_route);
    Some(finding.at(route.unwrap_or_default()))
}

fn unread_response(exchange: &Exchange) -> Option<Finding> {
    let why = exchange.provenance.unread_response.as_ref()?;
    let message = format!("What the client did with this response was not judged, since {why}.");
    Some(Finding::new(&TRAFFIC_READ, "response-body", message).warning())
}
