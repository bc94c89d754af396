//! Words what the rules find, and keeps one finding for a fault that is sent again and again.

use std::collections::HashMap;

use mockvisor_server::internal::{Violation, excerpt};

use crate::judge::Finding;
use crate::judge::catalog::{Level, REQUEST_VALID};
use crate::traffic::{Route, Saved, Source};

const MOST_FINDINGS: usize = 200;
const MOST_PLACES: usize = 5;
const MESSAGE_CHARS: usize = 600;

/// The findings of one file.
#[derive(Default)]
pub(super) struct Findings {
    placed: Vec<Placed>,
    by_words: HashMap<(String, Option<String>), usize>,
    left_out: usize,
}

struct Placed {
    finding: Finding,
    /// The first few.
    places: Vec<String>,
    times: usize,
}

impl Findings {
    /// Gives the finding's index, unless there are too many to keep.
    pub fn add(&mut self, place: &str, finding: Finding) -> Option<usize> {
        let words = (finding.message.clone(), finding.path.clone());
        let index = self
            .by_words
            .get(&words)
            .copied()
            .unwrap_or(self.placed.len());
        if index == self.placed.len() {
            // Warnings must not crowd out the finding that fails the file.
            let most = if finding.fails() {
                2 * MOST_FINDINGS
            } else {
                MOST_FINDINGS
            };
            if index >= most {
                self.left_out += 1;
                return None;
            }
            self.by_words.insert(words, index);
            self.placed.push(Placed {
                finding,
                places: Vec::new(),
                times: 0,
            });
        }
        let placed = &mut self.placed[index];
        placed.times += 1;
        if placed.places.len() < MOST_PLACES && !place.is_empty() {
            placed.places.push(place.into());
        }
        Some(index)
    }

    /// Whether a difference that the judge saw is in the message that the rule refuses, or beside it.
    pub fn is_caused_by(&self, index: usize, difference: &Finding) -> bool {
        let message = |finding: &Finding| {
            let path = finding.path.as_deref()?.strip_prefix("messages.")?;
            path.split('.').next()?.parse::<usize>().ok()
        };
        let refusal = &self.placed[index].finding;
        let places = message(refusal).zip(message(difference));
        refusal.is(&REQUEST_VALID) && places.is_some_and(|(one, other)| one.abs_diff(other) <= 1)
    }

    /// A fault and the refusal that it causes are one finding, under the fault's check.
    pub fn name_cause(&mut self, index: usize, cause: Finding) {
        let refusal = &mut self.placed[index].finding;
        refusal.message = format!("{} {}", cause.message, refusal.message);
        refusal.check = cause.check;
        refusal.expected = cause.expected;
        refusal.actual = cause.actual;
    }

    pub fn finish(self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.placed.into_iter().map(Placed::finish).collect();
        if let Some(last) = findings.last_mut().filter(|_| self.left_out > 0) {
            last.message += &format!(
                "\n  Findings in this file that are not listed: {}.",
                self.left_out
            );
        }
        findings
    }
}

impl Placed {
    fn finish(mut self) -> Finding {
        let mut places = self.places.join(", ");
        if self.times > MOST_PLACES {
            places += &format!(" and {} more", self.times - MOST_PLACES);
        }
        if !places.is_empty() {
            self.finding.message = format!("{places}: {}", self.finding.message);
        }
        self.finding
    }
}

fn of_rule(violation: &Violation, verdict: &str, remark: &str) -> Finding {
    let rule = violation.rule.facts();
    let words = excerpt(&violation.message, MESSAGE_CHARS).replace('\n', "\\n");
    let message = format!(
        "{verdict} by the rule `{}`: {words}{remark}\n  {}",
        rule.id, rule.fix
    );
    let mut finding = Finding::new(&REQUEST_VALID, message).at(&violation.path);
    finding.rule = Some(rule.id.into());
    finding
}

pub(super) fn broken_rule(violation: &Violation) -> Finding {
    of_rule(violation, "The API refuses this request", "")
}

pub(super) fn broken_log(violation: &Violation) -> Finding {
    of_rule(
        violation,
        "The API refuses this conversation as it is logged,",
        "",
    )
}

pub(super) fn in_exchange(violation: &Violation, saved: &Saved) -> Finding {
    let response = &saved.response;
    let mut finding = if saved.route() == Route::CreateBatch {
        of_rule(violation, "The API fails this item of the batch", "")
    } else if response.is_success() {
        let verdict =
            "The recording is stale. The request was accepted then, and would be refused today";
        of_rule(violation, verdict, "")
    } else if is_refusal(saved) && response.error_message() != violation.message {
        let remark = format!(
            "\n  The recorded answer disagrees: {}",
            recorded_answer(saved)
        );
        of_rule(violation, "The API refuses this request", &remark)
    } else {
        broken_rule(violation)
    };
    finding.request = Some(saved.number);
    finding
}

/// For a request that breaks no rule. It warns, since the cause may lie in the recorded account.
pub(super) fn missed_refusal(saved: &Saved) -> Option<Finding> {
    // The fake's own answers may be scripted, or depend on what it held at the time.
    let is_the_fakes = saved.source == Source::Transcript || saved.response.rule().is_some();
    if !is_refusal(saved) || is_the_fakes {
        return None;
    }
    let message = format!(
        "The recorded answer and the fake's disagree. The fake accepts this request, and the recording has {}",
        recorded_answer(saved)
    );
    let mut finding = Finding::new(&REQUEST_VALID, message);
    finding.level = Level::Should;
    finding.request = Some(saved.number);
    Some(finding)
}

/// Other errors depend on the account or the load, and not on the request.
fn is_refusal(saved: &Saved) -> bool {
    matches!(saved.response.status, 400 | 404 | 413 | 422)
}

fn recorded_answer(saved: &Saved) -> String {
    let words = excerpt(saved.response.error_message(), MESSAGE_CHARS).replace('\n', "\\n");
    format!("{}: {words}", saved.response.status)
}
