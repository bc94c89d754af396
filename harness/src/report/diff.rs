//! What is new and what is fixed, from one report to another.

use std::collections::{HashMap, HashSet};

use mockvisor_server::internal::printable;

use super::causes::{self, Cause};
use super::{CaseResult, Report, Verdict, terminal};
use crate::judge::Finding;
use crate::judge::catalog::{ADAPTER_ANSWERS, Level, SNAPSHOT_MATCHES};

/// The findings of two reports that only one of them has, by cause.
pub struct Diff<'a> {
    /// A `should` that became a `must` is new too.
    new: Vec<Cause<'a>>,
    fixed: Vec<Cause<'a>>,
    /// Those of runs that the new report has no verdict on.
    untested: Vec<Cause<'a>>,
}

type Key<'a> = (&'a str, &'a str, String);

fn key<'a>(case: &'a CaseResult, finding: &'a Finding) -> Key<'a> {
    // A snapshot that fails in another way, or an adapter that does, has not been fixed.
    let distinction = if finding.is(&SNAPSHOT_MATCHES) || finding.is(&ADAPTER_ANSWERS) {
        String::new()
    } else {
        causes::distinction(finding)
    };
    (&case.id, &finding.check, distinction)
}

/// Whether each finding is a `must`.
fn findings(report: &Report) -> HashMap<Key<'_>, bool> {
    let mut all = HashMap::new();
    for case in &report.cases {
        for finding in &case.findings {
            *all.entry(key(case, finding)).or_default() |= finding.level == Level::Must;
        }
    }
    all
}

impl<'a> Diff<'a> {
    /// Compares run by run.
    pub fn between(old: &'a Report, new: &'a Report) -> Self {
        let before = findings(old);
        let after = findings(new);
        let has_verdict = |case: &&CaseResult| {
            case.verdict != Verdict::Skip && !case.findings.iter().any(|it| it.is(&ADAPTER_ANSWERS))
        };
        let tested = new.cases.iter().filter(has_verdict);
        let tested: HashSet<&str> = tested.map(|case| case.id.as_str()).collect();
        let gone = |is_tested: bool| {
            causes::of(&old.cases, |case, finding| {
                !after.contains_key(&key(case, finding))
                    && tested.contains(case.id.as_str()) == is_tested
            })
        };
        Self {
            new: causes::of(&new.cases, |case, finding| {
                let was_must = before.get(&key(case, finding));
                was_must.is_none_or(|was_must| !was_must && finding.level == Level::Must)
            }),
            fixed: gone(true),
            untested: gone(false),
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
        for cause in &self.fixed {
            text += &heading("fixed", cause);
        }
        for cause in &self.untested {
            text += &heading("not run again", cause);
        }
        text += &format!("causes: {} new, {} fixed", self.new.len(), self.fixed.len());
        if !self.untested.is_empty() {
            text += &format!(", {} not run again", self.untested.len());
        }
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
