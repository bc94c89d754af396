//! The result of a run. The JSON form of [`Report`] feeds every view: [`terminal`], [`junit`], [`diff`],
//! [`bug_report`], and by way of [`matrix`], [`html`] and [`markdown`]. [`causes`] groups findings for them.

pub mod bug_report;
pub mod causes;
pub mod diff;
pub mod html;
pub mod junit;
pub mod markdown;
mod matrix;
pub mod terminal;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use mockvisor_server::Exchange;
use mockvisor_server::internal::redact_keys;
use serde::{Deserialize, Serialize};

use crate::files::{self, FileError};
use crate::judge::Finding;
use crate::judge::catalog::{ADAPTER_ANSWERS, CASE_VALID, SCRIPT_ANSWERS};
use crate::protocol::{Features, Greeting, TurnReport};

pub(crate) const FORMAT: u64 = 1;

/// The results of one client, as `--json` stores them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// The version of this format.
    #[serde(default)]
    pub format: u64,
    /// Who was judged.
    pub client: ClientInfo,
    /// One for each run.
    pub cases: Vec<CaseResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientInfo {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub supports: Features,
    /// The client has no loop of its own, so its adapter runs the vendor's documented one.
    #[serde(default)]
    pub runs_vendor_loop: bool,
}

impl From<Greeting> for ClientInfo {
    fn from(greeting: Greeting) -> Self {
        let runs_vendor_loop = greeting.whose_loop.as_deref() == Some("vendor");
        let (name, version) = (
            redact_keys(&greeting.client).into(),
            redact_keys(&greeting.version).into(),
        );
        Self {
            name,
            version,
            supports: greeting.supports,
            runs_vendor_loop,
        }
    }
}

/// What came of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing was found.
    #[default]
    Pass,
    /// Only a `should` or a known failure was found.
    Warn,
    /// A `must` is broken, or a baseline is out of date.
    Fail,
    /// The adapter crashed, hung or printed garbage, or the case cannot be played.
    Error,
    /// The case needs a feature that the client lacks.
    Skip,
}

/// The result of one run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CaseResult {
    /// The run's id.
    pub id: String,
    /// What its findings amount to.
    pub verdict: Verdict,
    /// The checks that it broke.
    pub findings: Vec<Finding>,
    /// What the case shows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// For a skipped case, the feature that the client lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    /// The checks that had something to look at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exercised: Vec<String>,
    /// How long it took. JSON leaves it out, so that equal runs give equal reports.
    #[serde(skip)]
    pub time: Duration,

    /// The command that plays it again. This and the rest are kept only for a run with findings.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rerun: String,
    /// What the adapter logged.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// The transcript.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    /// What the client gave its caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reported: Vec<TurnReport>,
}

impl CaseResult {
    /// Derives the verdict from the findings.
    pub(crate) fn settle(&mut self) {
        let failures = || self.findings.iter().filter(|finding| finding.fails());
        self.verdict = if failures().any(|finding| {
            [&ADAPTER_ANSWERS, &CASE_VALID, &SCRIPT_ANSWERS]
                .into_iter()
                .any(|check| finding.is(check))
        }) {
            Verdict::Error
        } else if failures().next().is_some() {
            Verdict::Fail
        } else if !self.findings.is_empty() {
            Verdict::Warn
        } else if self.lacks.is_some() {
            Verdict::Skip
        } else {
            Verdict::Pass
        };
    }

    /// Whether it makes the command exit with 1.
    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Fail | Verdict::Error)
    }
}

impl Report {
    /// Reads a stored report.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let mistake = |problem: String| FileError(format!("{}: {problem}", path.display()));
        let text = files::read(path)?.ok_or_else(|| mistake("there is no such file.".into()))?;
        let report: Self = crate::protocol::read_line(text.as_bytes()).map_err(|problem| {
            mistake(format!(
                "{problem}. Make a report with `mockvisor run --json FILE`."
            ))
        })?;
        if report.format > FORMAT {
            return Err(mistake(format!(
                "it has format {}, which needs a newer Mockvisor.",
                report.format
            )));
        }
        Ok(report)
    }

    /// The report as it is stored.
    pub fn to_json(&self) -> String {
        // An adapter's report may quote a key that it found in its surroundings.
        redact_keys(&serde_json::to_string_pretty(self).expect("a report has only string keys"))
            .into_owned()
            + "\n"
    }

    /// How many runs have each verdict.
    pub fn counts(&self) -> BTreeMap<Verdict, usize> {
        tally(self.cases.iter().map(|case| case.verdict))
    }
}

pub(crate) fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}
