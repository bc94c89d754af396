//! Compares a suite's results with the user's baseline: the stored snapshots and known failures.

use std::collections::HashMap;
use std::path::Path;

use super::{Scope, Suite, SuiteCase};
use crate::case::Run;
use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::KNOWN_FAILURE_CURRENT;
use crate::report::ClientInfo;
use crate::run::Played;
use crate::snapshot::render::{self, SystemMessages};
use crate::snapshot::{ClientSnapshots, Origin, Subject};
use crate::verdict::Verdict;
use crate::verdict::known::Coverage;

pub(super) struct Baseline<'a> {
    suite: &'a Suite<'a>,
    snapshots: Option<ClientSnapshots>,
    coverage: Coverage,
}

impl<'a> Baseline<'a> {
    pub fn open(suite: &'a Suite, client: &ClientInfo) -> Result<Self, FileError> {
        let open = |all| ClientSnapshots::open(all, &client.name, &client.supports);
        Ok(Self {
            suite,
            snapshots: suite.snapshots.map(open).transpose()?,
            coverage: match suite.scope {
                _ if !suite.only.is_empty() => Coverage::SomeRuns,
                Scope::BuiltIn => Coverage::WholeSuite,
                Scope::Folders(_) => Coverage::WholeCases,
                Scope::Named => Coverage::SomeRuns,
            },
        })
    }

    /// Compares a run with its snapshot, or when updating stores it.
    pub fn check_snapshot(
        &mut self,
        entry: &SuiteCase,
        run: &Run,
        played: &Played,
    ) -> Result<Option<Finding>, FileError> {
        let is_whole = played.transcript.dropped == 0;
        let (Some(snapshots), Some(reports), true) =
            (&mut self.snapshots, &played.reports, is_whole)
        else {
            return Ok(None);
        };
        let subject = Subject {
            id: &run.id,
            origin: entry.origin,
            file: (entry.origin == Origin::CaseFile).then(|| Path::new(&entry.alias)),
            built_in_script: (entry.origin == Origin::BuiltIn).then(|| entry.case.script()),
        };
        snapshots.check(&subject, |format| {
            render::sandbox(
                &played.transcript.exchanges,
                reports,
                SystemMessages::AsUser,
                format,
            )
        })
    }

    /// The known failures as they should be written after these results.
    pub fn known_failures(&self, cases: &[Verdict]) -> String {
        self.suite.known.rewritten(cases, self.coverage)
    }

    /// A remark on known failures that name no case of this run. They may be for another folder, so they fail nothing.
    pub fn remark(&self, cases: &[Verdict]) -> Option<String> {
        let unmatched = self.suite.known.unmatched(cases);
        let first = unmatched
            .first()
            .filter(|_| self.coverage > Coverage::SomeRuns)?;
        Some(format!(
            "Known failures that name no case of this run: {}, such as `{first}`. Remove those whose case is gone.",
            unmatched.len()
        ))
    }

    /// Adds a finding for each known failure and snapshot that is stale.
    pub fn close(mut self, cases: &mut Vec<Verdict>) -> Result<(), FileError> {
        let mut stale = Vec::new();
        if !self.suite.excuses_all {
            for known in self.suite.known.stale(cases, self.coverage) {
                let message = format!(
                    "`{} {}` is listed as a known failure, and no longer fails.",
                    known.case, known.excuse
                );
                stale.push((
                    known.case.clone(),
                    Finding::new(&KNOWN_FAILURE_CURRENT, "stale", message),
                ));
            }
        }
        if let Some(snapshots) = self
            .snapshots
            .as_mut()
            .filter(|_| self.coverage > Coverage::SomeRuns)
        {
            let played = cases.iter().filter(|case| case.lacks.is_none());
            let ids: Vec<&str> = played.map(|case| case.id.as_str()).collect();
            let folders = match &self.suite.scope {
                Scope::Folders(folders) => &folders[..],
                _ => &[],
            };
            stale.extend(snapshots.left_over(folders, &ids)?);
        }
        let ids = cases.iter().map(|case| case.id.clone());
        let mut places: HashMap<String, usize> = ids.zip(0..).collect();
        for (id, finding) in stale {
            let place = *places.entry(id.clone()).or_insert(cases.len());
            if place == cases.len() {
                cases.push(Verdict {
                    id,
                    ..Verdict::default()
                });
            }
            cases[place].findings.push(finding);
        }
        self.snapshots.map_or(Ok(()), ClientSnapshots::close)
    }
}
