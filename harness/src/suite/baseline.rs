//! What a user has stored of earlier runs, and what follows from it for this one.

use std::collections::HashMap;
use std::path::Path;

use super::{Entry, Scope, Suite};
use crate::case::Run;
use crate::edition::Edition;
use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::{ADAPTER_ANSWERS, KNOWN_FAILURE_CURRENT, Level};
use crate::known::{Coverage, Outcome, check_id, is_excusable};
use crate::report::{CaseResult, ClientInfo, Verdict};
use crate::run::Played;
use crate::snapshot::{ClientSnapshots, Origin, render};

const NEWER_CASE: &str = "This only warns, since the case, its adapter or the way that it plays is newer than your snapshots. \
    Take it in with `--update`, and with `--write-known-failures` if you keep known failures.";
const OLDER_SNAPSHOT: &str =
    "This only warns, since an earlier Mockvisor wrote it. `--update` removes it.";
const CORRECTED: &str = "This only warns, since Mockvisor has corrected the check or the case. \
    `--write-known-failures` removes the entry.";

pub(super) struct Baseline<'a> {
    suite: &'a Suite<'a>,
    snapshots: Option<ClientSnapshots>,
    /// That of the snapshots of built-in cases, and that of the others. `None` without snapshots.
    editions: Option<(Edition, Edition)>,
}

impl<'a> Baseline<'a> {
    pub fn open(suite: &'a Suite, client: &ClientInfo) -> Result<Self, FileError> {
        let open = |all| ClientSnapshots::open(all, &client.name, &client.supports);
        let snapshots = suite.snapshots.map(open).transpose()?;
        let editions = snapshots
            .as_ref()
            .map(|own| (own.edition(Origin::BuiltIn), own.edition(Origin::CaseFile)));
        Ok(Self {
            suite,
            snapshots,
            editions,
        })
    }

    fn edition(&self, origin: Origin) -> Option<Edition> {
        let (built_in, case_files) = self.editions?;
        Some(match origin {
            Origin::BuiltIn => built_in,
            _ => case_files,
        })
    }

    fn is_older_than(&self, edition: Edition, origin: Origin) -> bool {
        self.edition(origin).is_some_and(|stored| stored < edition)
    }

    /// A run's findings, excused where they are known, and with that of its snapshot.
    pub fn hold(
        &mut self,
        entry: &Entry,
        run: &Run,
        played: &Played,
    ) -> Result<Vec<Finding>, FileError> {
        let id = &run.id;
        let mut findings = played.judgement.findings.clone();
        self.suite.known.excuse(id, &mut findings);
        if self.suite.excuses_all {
            for finding in &mut findings {
                finding.known |= is_excusable(finding);
            }
        }
        if let (Some(snapshots), Some(reports)) = (&mut self.snapshots, &played.reports)
            && played.transcript.dropped == 0
        {
            let file = (entry.origin == Origin::CaseFile).then(|| Path::new(&entry.alias));
            let text = render::transcript(&played.transcript, reports);
            findings.extend(snapshots.check(id, entry.origin, file, &text)?);
        }
        let is_updating = self.suite.snapshots.is_some_and(|all| all.update);
        let edition = entry.edition.max(Edition::of_run(run));
        if self.is_older_than(edition, entry.origin) && !is_updating {
            for finding in &mut findings {
                if finding.fails() && !finding.is(&ADAPTER_ANSWERS) {
                    soften(finding, NEWER_CASE);
                }
            }
        }
        Ok(findings)
    }

    fn coverage(&self) -> Coverage {
        match self.suite.scope {
            _ if !self.suite.only.is_empty() => Coverage::SomeRuns,
            Scope::BuiltIn => Coverage::WholeSuite,
            Scope::Folders(_) => Coverage::WholeCases,
            Scope::Named => Coverage::SomeRuns,
        }
    }

    /// The known failures as they should be written after these results.
    pub fn known_failures(&self, cases: &[CaseResult]) -> String {
        let outcomes = self.outcomes(cases);
        self.suite.known.rewritten(&outcomes, self.coverage())
    }

    /// Tells of entries that name no case. They may be for another folder, so they stay and fail nothing.
    pub fn remark(&self, cases: &[CaseResult]) -> Option<String> {
        let unmatched = self.suite.known.unmatched(&self.outcomes(cases));
        let first = unmatched.first().filter(|_| self.is_whole())?;
        Some(format!(
            "Known failures that name no case of this run: {}, such as `{first}`. Remove those whose case is gone.",
            unmatched.len()
        ))
    }

    fn is_whole(&self) -> bool {
        self.suite.only.is_empty() && !matches!(self.suite.scope, Scope::Named)
    }

    fn outcomes<'c>(&self, cases: &'c [CaseResult]) -> Vec<Outcome<'c>> {
        let outcome = |case: &'c CaseResult| Outcome {
            id: &case.id,
            findings: &case.findings,
            is_conclusive: match case.verdict {
                Verdict::Skip => self.is_whole(),
                _ => !case.findings.iter().any(|found| found.is(&ADAPTER_ANSWERS)),
            },
        };
        cases.iter().map(outcome).collect()
    }

    /// Adds a finding for all that is stored and no longer holds. `entries` has the entry of each of `cases`.
    pub fn close(
        mut self,
        entries: &[&Entry],
        cases: &mut Vec<CaseResult>,
    ) -> Result<(), FileError> {
        let mut stale = Vec::new();
        if !self.suite.excuses_all {
            stale = self.stale_known_failures(entries, cases);
        }
        stale.extend(self.stale_snapshots(cases)?);
        let ids = cases.iter().map(|case| case.id.clone());
        let mut places: HashMap<String, usize> = ids.zip(0..).collect();
        for (id, finding) in stale {
            let place = *places.entry(id.clone()).or_insert(cases.len());
            if place == cases.len() {
                cases.push(CaseResult {
                    id,
                    ..CaseResult::default()
                });
            }
            cases[place].findings.push(finding);
            cases[place].settle();
        }
        self.snapshots.map_or(Ok(()), ClientSnapshots::close)
    }

    fn stale_known_failures(
        &self,
        entries: &[&Entry],
        cases: &[CaseResult],
    ) -> Vec<(String, Finding)> {
        let mut by_name: HashMap<&str, &Entry> = HashMap::new();
        for (entry, case) in entries.iter().zip(cases) {
            by_name.insert(&case.id, entry);
            by_name.insert(entry.case.name(), entry);
        }
        let mut stale = Vec::new();
        for known in self
            .suite
            .known
            .stale(&self.outcomes(cases), self.coverage())
        {
            let message = format!(
                "`{} {}` is listed as a known failure, and no longer fails.",
                known.case, known.check
            );
            let mut finding = Finding::new(&KNOWN_FAILURE_CURRENT, message);
            let entry = by_name.get(known.case.as_str());
            // The file does not say how old it is, so without snapshots it may be of any edition.
            let origin = entry.map_or(Origin::BuiltIn, |entry| entry.origin);
            let stored = self.edition(origin).unwrap_or(Edition::FIRST);
            if Edition::of_check(check_id(&known.check)) > stored
                || entry.is_some_and(|entry| self.is_older_than(entry.edition, origin))
            {
                soften(&mut finding, CORRECTED);
            }
            stale.push((known.case.clone(), finding));
        }
        stale
    }

    fn stale_snapshots(
        &mut self,
        cases: &[CaseResult],
    ) -> Result<Vec<(String, Finding)>, FileError> {
        let is_whole = self.is_whole();
        let is_older = self.edition(Origin::BuiltIn) < Some(Edition::CURRENT);
        let Some(snapshots) = self.snapshots.as_mut().filter(|_| is_whole) else {
            return Ok(Vec::new());
        };
        let played = cases.iter().filter(|case| case.lacks.is_none());
        let ids: Vec<&str> = played.map(|case| case.id.as_str()).collect();
        if let Scope::Folders(folders) = &self.suite.scope {
            return snapshots.left_over(folders, &ids);
        }
        let mut stale = snapshots.left_over(&[], &ids)?;
        if is_older {
            for (_, finding) in &mut stale {
                soften(finding, OLDER_SNAPSHOT);
            }
        }
        Ok(stale)
    }
}

/// Makes a finding a warning, for an upgrade of Mockvisor is no fault of the client.
fn soften(finding: &mut Finding, why: &str) {
    finding.level = Level::Should;
    finding.message += &format!("\n{why}");
}
