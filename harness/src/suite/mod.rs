//! Runs many cases, and holds the results against the user's [`baseline`]: snapshots and known failures.

mod baseline;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use globset::GlobSet;

use self::baseline::Baseline;
use crate::case::{Case, Run};
use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::{CASE_VALID, SNAPSHOT_MATCHES};
use crate::report::{ALL_SKIPPED, Report};
use crate::run::{Played, Runner, play_all};
use crate::snapshot::{Origin, Snapshots};
use crate::verdict::known::KnownFailures;
use crate::verdict::{Evidence, Verdict};

/// A report keeps this many exchanges of a run, so that a client in an endless loop cannot swell it.
pub(crate) const MOST_EXCHANGES: usize = 100;

/// A case of a suite.
pub struct SuiteCase {
    /// What is played.
    pub case: Case,
    /// Another name by which `--only` finds it: `TOPIC/NAME`, or the path of its file.
    pub alias: String,
    /// Whether it is built in.
    pub origin: Origin,
}

impl SuiteCase {
    /// The names by which `--only` finds a run of it.
    pub fn names<'a>(&'a self, run: &'a Run) -> [&'a str; 3] {
        [&run.id, self.case.name(), &self.alias]
    }
}

/// How the cases were chosen. A snapshot or known failure can be stale only if all the cases of its kind were run.
pub enum Scope {
    /// The whole built-in suite.
    BuiltIn,
    /// Every case in these folders.
    Folders(Vec<PathBuf>),
    /// Cases that were named one by one.
    Named,
}

/// What to run, and what to hold it against.
pub struct Suite<'a> {
    /// The cases, in the order of the report.
    pub entries: &'a [SuiteCase],
    /// Which cases those are.
    pub scope: Scope,
    /// Empty to run them all.
    pub only: &'a GlobSet,
    /// The folder that holds a folder for each client.
    pub snapshots: Option<&'a Snapshots>,
    /// What is excused.
    pub known: &'a KnownFailures,
    /// Set by `--write-known-failures`: every failure counts as known.
    pub excuses_all: bool,
    /// The command that runs one case again, given its entry and id.
    pub rerun: &'a dyn Fn(&SuiteCase, &str) -> String,
}

/// What a suite came to.
pub struct Results {
    /// The verdicts.
    pub report: Report,
    /// The new text of the file of known failures. `None` if the adapter reported on no case, so that the file is kept.
    pub known_failures: Option<String>,
    /// What the user should know that is no finding.
    pub remarks: Vec<String>,
}

impl<'a> Suite<'a> {
    /// The runs that `only` chooses, for this runner's client.
    pub fn runs(&self, runner: &Runner) -> Vec<(&'a SuiteCase, Run)> {
        let mut chosen = Vec::new();
        for entry in self
            .entries
            .iter()
            .filter(|it| !runner.leaves_out(&it.case))
        {
            for run in entry.case.runs(&runner.client.supports) {
                if self.only.is_empty()
                    || entry
                        .names(&run)
                        .iter()
                        .any(|name| self.only.is_match(name))
                {
                    chosen.push((entry, run));
                }
            }
        }
        chosen
    }

    /// `on_result` hears of each run in the order given, as soon as those before it are done.
    pub async fn run(
        &self,
        runner: &Arc<Runner>,
        mut on_result: impl FnMut(&Verdict),
    ) -> Result<Results, FileError> {
        let (entries, runs): (Vec<&SuiteCase>, Vec<Run>) = self.runs(runner).into_iter().unzip();
        let mut baseline = Baseline::open(self, &runner.client)?;
        let mut finished = play_all(runner, &runs);
        let mut waiting: Vec<Option<Verdict>> = runs.iter().map(|_| None).collect();
        let mut cases = Vec::new();
        let mut has_report = false;
        while let Some((index, played)) = finished.next().await {
            let run = &runs[index];
            has_report |= played.as_ref().is_some_and(Played::is_reported);
            let mut result = match played {
                Some(played) => self.verdict(entries[index], run, played, &mut baseline)?,
                None => Verdict::skipped(
                    &run.id,
                    run.lacks(&runner.client.supports).unwrap_or_default(),
                ),
            };
            result.about.clone_from(&run.case.file().about);
            waiting[index] = Some(result);
            while let Some(result) = waiting.get_mut(cases.len()).and_then(Option::take) {
                on_result(&result);
                cases.push(result);
            }
        }

        let mut known_failures = None;
        let mut remarks = Vec::new();
        if has_report {
            known_failures = Some(baseline.known_failures(&cases));
            remarks.extend(baseline.remark(&cases));
            baseline.close(&mut cases)?;
        } else if withdraw_excuses(&mut cases) {
            remarks.push("No case got a report, so no failure counts as known.".into());
        }
        if cases.iter().all(|case| case.lacks.is_some()) {
            let message = "Every case was skipped, so nothing was tested.";
            let finding = Finding::new(&CASE_VALID, ALL_SKIPPED, message);
            cases.push(Verdict::of_finding("suite", finding));
        }
        let report = Report::new(runner.client.clone(), cases);
        Ok(Results {
            report,
            known_failures,
            remarks,
        })
    }

    fn verdict(
        &self,
        entry: &SuiteCase,
        run: &Run,
        played: Played,
        baseline: &mut Baseline,
    ) -> Result<Verdict, FileError> {
        let mismatch = baseline.check_snapshot(entry, run, &played)?;
        let mut exchanges = played.transcript.exchanges;
        exchanges.truncate(MOST_EXCHANGES);
        let mut evidence = Evidence::of_task(&run.id, played.judgement, exchanges);
        if self.snapshots.is_some() && played.reports.is_some() {
            evidence.exercise(&SNAPSHOT_MATCHES);
        }
        if let Some(mismatch) = mismatch {
            evidence.add_finding(mismatch);
        }
        let excuses = self.known.excuses_for(&run.id);
        let mut verdict = evidence.verdict(&if self.excuses_all {
            excuses.and_all_new()
        } else {
            excuses
        });
        verdict.time = played.time;
        if !verdict.findings.is_empty() {
            verdict.rerun = (self.rerun)(entry, &run.id);
            verdict.stderr = played.stderr;
            verdict.reported = played.reports.unwrap_or_default();
        }
        Ok(verdict)
    }
}

/// Makes every known failure count again, and returns whether there were any.
fn withdraw_excuses(cases: &mut [Verdict]) -> bool {
    let mut had_any = false;
    for case in cases {
        for finding in &mut case.findings {
            had_any |= std::mem::take(&mut finding.known);
        }
    }
    had_any
}
