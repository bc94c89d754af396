//! Judges saved traffic: each request by the API's rules, and each conversation by the judge.
//!
//! [`file`] checks one file. [`findings`] words what the rules find, and [`history`] applies them to a log.

mod file;
mod findings;
mod history;

use std::collections::BTreeMap;
use std::path::PathBuf;

use mockvisor_server::internal::{Fake, Leniency, Review};

use self::file::FileCheck;
use crate::long_traffic::ReportRoom;
use crate::protocol::Features;
use crate::report::{CaseResult, ClientInfo, FORMAT, Report};
use crate::traffic::files::{self, File};
use crate::traffic::{self, Problem, TrafficError};

const MOST_NOTES: usize = 1_000;

/// How to check.
pub struct Checker<'a> {
    /// For bodies that were saved alone.
    pub fake: &'a Fake,
    /// The same, but taking every blob. In an exchange, the judge compares each blob with the one that was served.
    pub trusting_fake: &'a Fake,
    /// The rules that both of them let go.
    pub leniency: &'a Leniency,
    /// The betas of requests whose headers were not saved. With `None`, no beta counts as missing.
    pub betas: Option<&'a str>,
    /// Checks that the client breaks on purpose.
    pub allowed: &'a [String],
}

/// What came of checking.
pub struct Checked {
    /// A case for each file that held Messages traffic.
    pub report: Report,
    /// If all that was given is one request body, what the rules say of it.
    pub lone_request: Option<Review>,
    /// The fake's notes, each with the number of requests that got it.
    pub notes: BTreeMap<String, usize>,
    /// How much was checked and skipped.
    pub counts: Counts,
    /// The files that could not be read to their end, each with the cause.
    pub errors: Vec<TrafficError>,
}

/// How much was checked and skipped.
#[derive(Default)]
pub struct Counts {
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
    /// Broken rules and findings that come from what a recorder replaced or shortened.
    pub excused: usize,
}

impl Checker<'_> {
    /// Checks files and folders. `-` is stdin.
    pub fn check(&self, paths: &[PathBuf]) -> Result<Checked, TrafficError> {
        let client = ClientInfo {
            name: "saved traffic".into(),
            version: String::new(),
            supports: Features::default(),
            runs_vendor_loop: false,
        };
        let mut checked = Checked {
            report: Report {
                format: FORMAT,
                client,
                cases: Vec::new(),
            },
            lone_request: None,
            notes: BTreeMap::new(),
            counts: Counts::default(),
            errors: Vec::new(),
        };
        let files = files::find(paths)?;
        let mut room = ReportRoom::default();
        for file in &files {
            if let Some(mut case) = self.check_file(file, &mut checked) {
                case.exchanges = room.fit(case.exchanges);
                checked.report.cases.push(case);
            }
        }
        if !matches!(files[..], [File { is_named: true, .. }]) {
            checked.lone_request = None;
        }
        Ok(checked)
    }

    fn check_file(&self, file: &File, checked: &mut Checked) -> Option<CaseResult> {
        let mut check = FileCheck::new(self, file, checked);
        let outcome = traffic::read_file(&file.path, &mut |entry| {
            check.add(entry);
            Ok(())
        });
        let has_only_responses = check.has_only_responses();
        let case = check.finish();
        let problem = match outcome {
            Ok(()) if has_only_responses => Problem::NotTraffic(
                "it holds a response or a message, and no request to check. `mockvisor import` plays a response".into(),
            ),
            Ok(()) => {
                checked.counts.other_files += usize::from(case.is_none());
                return case;
            }
            Err(problem) => problem,
        };
        match problem {
            Problem::NotTraffic(_) if !file.is_named => checked.counts.other_files += 1,
            problem => checked.errors.push(TrafficError::at(&file.path, problem)),
        }
        case
    }
}

impl Checked {
    fn note(&mut self, note: &str) {
        if self.notes.len() < MOST_NOTES || self.notes.contains_key(note) {
            *self.notes.entry(note.into()).or_default() += 1;
        }
    }
}
