//! Runs many cases side by side, and holds the results against snapshots and known failures.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use globset::GlobSet;

use crate::case::{Case, Run};
use crate::files::FileError;
use crate::judge::Finding;
use crate::known::{KnownFailures, is_excusable};
use crate::report::{CaseResult, FORMAT, Report};
use crate::run::{Played, Runner, play_apart};
use crate::snapshot::{Origin, Snapshots, render};

pub struct Entry {
    pub case: Case,
    /// Another name by which `--only` finds it, such as `pause/pause-twice`.
    pub alias: String,
    pub origin: Origin,
}

pub struct Suite<'a> {
    pub entries: &'a [Entry],
    /// Empty to run them all.
    pub only: &'a GlobSet,
    /// The entries are a whole set, so that what goes with none of them is stale.
    pub is_whole: bool,
    pub snapshots: Option<&'a Snapshots>,
    pub known: &'a KnownFailures,
    /// Every failure is about to be written down as known.
    pub excuses_all: bool,
    /// The command that runs one case again, given its entry and id.
    pub rerun: &'a dyn Fn(&Entry, &str) -> String,
}

impl<'a> Suite<'a> {
    pub fn runs(&self, runner: &Runner) -> Vec<(&'a Entry, Run)> {
        let all = self.entries.iter().flat_map(|entry| {
            entry
                .case
                .runs(&runner.client.supports)
                .into_iter()
                .map(move |run| (entry, run))
        });
        let is_chosen = |(entry, run): &(&Entry, Run)| {
            self.only.is_empty()
                || [run.id.as_str(), entry.case.name(), &entry.alias]
                    .iter()
                    .any(|name| self.only.is_match(name))
        };
        all.filter(is_chosen).collect()
    }

    /// `on_result` hears of each case in the order given, as soon as those before it are done.
    pub async fn run(
        &self,
        runner: &Arc<Runner>,
        mut on_result: impl FnMut(&CaseResult),
    ) -> Result<Report, FileError> {
        let runs = self.runs(runner);
        let snapshots = self
            .snapshots
            .map(|snapshots| snapshots.of_client(&runner.client.name));
        // Cases that wait go first, so that the rest fill the time.
        let mut order: Vec<usize> = (0..runs.len()).collect();
        order.sort_by_cached_key(|index| Reverse(runs[*index].1.case.waiting_time()));
        let play = |index: usize| {
            let run = runs[index].1.clone();
            async move {
                (
                    index,
                    if run.lacks(&runner.client.supports).is_some() {
                        None
                    } else {
                        Some(play_apart(runner, run).await)
                    },
                )
            }
        };
        let mut finished = stream::iter(order).map(play).buffer_unordered(runner.jobs);

        let mut waiting: Vec<Option<CaseResult>> = runs.iter().map(|_| None).collect();
        let mut cases = Vec::new();
        while let Some((index, played)) = finished.next().await {
            let (entry, run) = &runs[index];
            waiting[index] = Some(self.result(entry, run, runner, played, snapshots.as_ref())?);
            while let Some(result) = waiting.get_mut(cases.len()).and_then(Option::take) {
                on_result(&result);
                cases.push(result);
            }
        }
        for (id, finding) in self.stale(&cases, snapshots.as_ref())? {
            let index = cases
                .iter()
                .position(|case| case.id == id)
                .unwrap_or_else(|| {
                    cases.push(CaseResult {
                        id,
                        ..CaseResult::default()
                    });
                    cases.len() - 1
                });
            cases[index].findings.push(finding);
            cases[index].settle();
        }
        Ok(Report {
            format: FORMAT,
            client: runner.client.clone(),
            cases,
        })
    }

    fn result(
        &self,
        entry: &Entry,
        run: &Run,
        runner: &Runner,
        played: Option<Played>,
        snapshots: Option<&Snapshots>,
    ) -> Result<CaseResult, FileError> {
        let mut result = CaseResult {
            id: run.id.clone(),
            about: run.case.file().about.clone(),
            ..CaseResult::default()
        };
        result.lacks = run.lacks(&runner.client.supports).map(String::from);
        if let Some(Played {
            judgement,
            transcript,
            reports,
            stderr,
        }) = played
        {
            result.findings = judgement.findings;
            result.exercised = judgement.exercised.into_iter().map(String::from).collect();
            self.known.excuse(&mut result);
            if self.excuses_all {
                result
                    .findings
                    .iter_mut()
                    .for_each(|finding| finding.known |= is_excusable(finding));
            }
            if let (Some(snapshots), Some(reports), 0) = (snapshots, &reports, transcript.dropped) {
                result.findings.extend(snapshots.check(
                    &run.id,
                    entry.origin,
                    &render::transcript(&transcript, reports),
                )?);
            }
            if !result.findings.is_empty() {
                const MOST_EXCHANGES: usize = 100;
                result.rerun = (self.rerun)(entry, &run.id);
                result.exchanges = transcript
                    .exchanges
                    .into_iter()
                    .take(MOST_EXCHANGES)
                    .collect();
                (result.stderr, result.reported) = (stderr, reports.unwrap_or_default());
            }
        }
        result.settle();
        Ok(result)
    }

    pub fn runs_all(&self) -> bool {
        self.is_whole && self.only.is_empty()
    }

    fn stale(
        &self,
        cases: &[CaseResult],
        snapshots: Option<&Snapshots>,
    ) -> Result<Vec<(String, Finding)>, FileError> {
        let mut stale = if self.excuses_all {
            Vec::new()
        } else {
            self.known.stale(cases, self.runs_all())
        };
        if let Some((snapshots, first)) = snapshots
            .zip(self.entries.first())
            .filter(|_| self.runs_all())
        {
            let ids: Vec<&str> = cases
                .iter()
                .filter(|case| case.lacks.is_none())
                .map(|case| case.id.as_str())
                .collect();
            stale.extend(snapshots.left_over(first.origin, &ids)?);
        }
        Ok(stale)
    }
}
