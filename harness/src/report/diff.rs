//! What is new and what is fixed, from one report to another.

use std::collections::HashMap;

use mockvisor_script::text::printable;

use super::causes::{self, Cause};
use super::{Report, terminal};
use crate::judge::Finding;
use crate::judge::catalog::{
    CASE_VALID, KNOWN_FAILURE_CURRENT, Level, SCRIPT_ANSWERS, TRAFFIC_READ,
};
use crate::verdict::{Status, Verdict};

/// The findings of two reports that only one of them has, by cause.
pub struct Diff<'a> {
    /// Findings that only the new report has, and those that were a `should` and are now a `must`.
    new: Vec<Cause<'a>>,
    fixed: Vec<Cause<'a>>,
    /// Findings that are gone, though the new run did not get as far as passing their check.
    unreached: Vec<Cause<'a>>,
    /// Findings whose run the new report lacks, skipped, or got no answer for.
    untested: Vec<Cause<'a>>,
}

/// What became of a finding that the new report lacks.
#[derive(PartialEq)]
enum Fate {
    Fixed,
    Unreached,
    Untested,
}

/// The run's findings that have this one's key. A finding of an early release has no cause, and matches any.
fn alike<'a>(run: &'a Verdict, finding: &'a Finding) -> impl Iterator<Item = &'a Finding> {
    run.findings.iter().filter(|other| {
        let lacks_cause = other.cause.is_empty() || finding.cause.is_empty();
        other.key() == finding.key() || lacks_cause && other.check == finding.check
    })
}

fn fate(finding: &Finding, old: &Verdict, new: Option<&Verdict>) -> Fate {
    let has_verdict = |run: &&Verdict| run.status() != Status::Skip && !run.is_unreported();
    let Some(new) = new.filter(has_verdict) else {
        return Fate::Untested;
    };
    // No run lists these as exercised, since every run passes or fails them.
    let always = [
        &CASE_VALID,
        &SCRIPT_ANSWERS,
        &TRAFFIC_READ,
        &KNOWN_FAILURE_CURRENT,
    ];
    let is_exercised = new.exercised.contains(&finding.check)
        || always.into_iter().any(|check| finding.is(check))
        || new.exercised.is_empty() && new.passed();
    let last_request = new.exchanges.last().map(|last| last.number);
    let mut fresh = new
        .findings
        .iter()
        .filter(|other| alike(old, other).next().is_none());
    let is_in_the_way = |other: &Finding| {
        other.check == finding.check
            || other.is_must() && last_request.is_some() && last_request < finding.request
    };
    if is_exercised && !fresh.any(is_in_the_way) {
        Fate::Fixed
    } else {
        Fate::Unreached
    }
}

impl<'a> Diff<'a> {
    /// Compares run by run.
    pub fn between(old: &'a Report, new: &'a Report) -> Self {
        let by_id = |report: &'a Report| -> HashMap<&str, &Verdict> {
            report
                .cases
                .iter()
                .map(|case| (case.id.as_str(), case))
                .collect()
        };
        let (before, after) = (by_id(old), by_id(new));
        let gone = |wanted: Fate| {
            causes::of(&old.cases, |case, finding| {
                let again = after.get(case.id.as_str()).copied();
                again.is_none_or(|again| alike(again, finding).next().is_none())
                    && fate(finding, case, again) == wanted
            })
        };
        Self {
            new: causes::of(&new.cases, |case, finding| {
                let earlier = before.get(case.id.as_str());
                earlier.is_none_or(|earlier| {
                    !alike(earlier, finding).any(|was| was.is_must() || !finding.is_must())
                })
            }),
            fixed: gone(Fate::Fixed),
            unreached: gone(Fate::Unreached),
            untested: gone(Fate::Untested),
        }
    }

    /// Whether a `must` is broken in a run in which it was not.
    pub fn has_new_must(&self) -> bool {
        self.new.iter().any(|cause| level(cause) == Level::Must)
    }

    /// A line for each cause, with the details of those that are new, and then the counts.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for cause in &self.new {
            let (case, findings) = &cause.runs[0];
            text += &heading("new", cause);
            text += &terminal::indented(&terminal::details_of(case, findings));
            text += "\n\n";
        }
        let mut counts = format!("causes: {} new", self.new.len());
        for (word, causes) in [
            ("fixed", &self.fixed),
            ("not reached", &self.unreached),
            ("not run again", &self.untested),
        ] {
            text.extend(causes.iter().map(|cause| heading(word, cause)));
            if word == "fixed" || !causes.is_empty() {
                counts += &format!(", {} {word}", causes.len());
            }
        }
        text += &counts;
        printable(&text)
    }
}

fn level(cause: &Cause) -> Level {
    let mut findings = cause.runs.iter().flat_map(|(_, findings)| findings);
    if findings.any(|finding| finding.level == Level::Must) {
        Level::Must
    } else {
        Level::Should
    }
}

fn heading(word: &str, cause: &Cause) -> String {
    let runs = terminal::run_list(&cause.runs);
    format!("{word}: {} ({}) in {runs}\n", cause.check, level(cause))
}
