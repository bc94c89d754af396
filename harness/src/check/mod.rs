//! Judges saved traffic: each request by the API's rules, and each conversation by the judge.
//!
//! [`file`] checks one file. [`rules`] turns broken rules into findings, and [`history`] applies the rules to a log.

mod file;
mod history;
mod rules;

use std::path::PathBuf;

use mockvisor_script::leniency::Leniency;
use mockvisor_server::internal::review::{Fake, Review};

use self::file::FileCheck;
use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::TRAFFIC_READ;
use crate::report::{ClientInfo, Report};
use crate::traffic;
use crate::traffic::files::{self, File};
use crate::verdict::{Excuses, ReportRoom, Status, Verdict};

/// How to check.
pub struct Checker<'a> {
    /// Reviews request bodies that were saved without their responses.
    pub fake: &'a Fake,
    /// Reviews the requests of exchanges. It accepts every blob, since the judge compares those with the ones served.
    pub trusting_fake: &'a Fake,
    /// The rules that both of them let go.
    pub leniency: &'a Leniency,
    /// The betas of requests whose headers were not saved. With `None`, no beta counts as missing.
    pub betas: Option<&'a str>,
    /// What the client breaks on purpose.
    pub excuses: &'a Excuses,
}

/// What came of checking.
pub struct Checked {
    /// A case for each file that held Messages traffic or could not be read.
    pub report: Report,
    /// If all that was given is one request body, what the rules say of it.
    pub lone_request: Option<Review>,

    /// How much was checked and skipped.
    pub counts: Counts,
}

/// How much was checked and skipped.
#[derive(Default)]
pub struct Counts {
    /// Files with Messages traffic.
    pub files: usize,
    /// Requests that the rules were applied to.
    pub requests: usize,
    /// Conversations in logs.
    pub conversations: usize,
    /// Requests that were accepted when they were recorded, and would be refused today.
    pub stale: usize,
    /// Files with no Messages traffic.
    pub other_files: usize,
    /// Exchanges with other routes or vendors.
    pub other_exchanges: usize,
    /// Exchanges whose request the recorder left out or cut short.
    pub incomplete: usize,
    /// Broken rules that come from what a recorder replaced or shortened.
    pub excused: usize,
}

impl Checker<'_> {
    /// Checks files and folders. `-` is stdin.
    pub fn check(&self, paths: &[PathBuf]) -> Result<Checked, FileError> {
        let mut checked = Checked {
            report: Report::new(ClientInfo::named("saved traffic"), Vec::new()),
            lone_request: None,
            counts: Counts::default(),
        };
        let files = files::find(paths)?;
        let mut room = ReportRoom::default();
        for file in &files {
            let mut check = FileCheck::new(self, file, &mut checked);
            let reading = traffic::read_file(&file.path, &mut |item| {
                check.add(item);
                Ok(())
            });
            if let Some(mut verdict) = check.finish(reading) {
                verdict.exchanges = room.fit(verdict.exchanges);
                checked.report.cases.push(verdict);
            }
        }
        if !matches!(files[..], [File { is_named: true, .. }]) {
            checked.lone_request = None;
        }
        let cases = &mut checked.report.cases;
        let is_explained = cases.iter().any(|case| case.status() == Status::Error);
        if checked.counts.requests + checked.counts.conversations == 0 && !is_explained {
            let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));

            let message = "found no request of the Messages API to check.";
            let finding = Finding::new(&TRAFFIC_READ, "no-request", message);
            cases.push(Verdict::of_finding(&names.join(" "), finding));
        }
        Ok(checked)
    }
}
