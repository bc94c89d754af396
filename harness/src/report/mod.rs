//! The verdicts of many runs. The JSON form of [`Report`] feeds every view: [`terminal`], [`junit`], [`diff`],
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

use mockvisor_script::text::redact_keys;
use serde::{Deserialize, Serialize, Serializer};

use crate::files::{self, FileError};
use crate::judge::Finding;
use crate::judge::catalog::{
    CASE_VALID, REQUEST_SETTINGS, REQUEST_VALID, SCRIPT_ANSWERS, TRAFFIC_READ,
};
use crate::protocol::{Features, Greeting};
use crate::verdict::{Status, Verdict};

const FORMAT: u64 = 1;
/// The cause of the `case-valid` by which a report says that nothing in it was tested.
pub(crate) const ALL_SKIPPED: &str = "all-skipped";

/// The results of one client, as `--json` stores them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// The version of this format.
    #[serde(default)]
    pub format: u64,
    /// Who was judged.
    pub client: ClientInfo,
    /// One for each run.
    #[serde(serialize_with = "with_statuses")]
    pub cases: Vec<Verdict>,
}

fn with_statuses<S: Serializer>(cases: &[Verdict], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Stored<'a> {
        id: &'a str,
        verdict: Status,
        #[serde(flatten)]
        rest: &'a Verdict,
    }
    serializer.collect_seq(cases.iter().map(|case| Stored {
        id: &case.id,
        verdict: case.status(),
        rest: case,
    }))
}

/// Who was judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClientInfo {
    /// A client's, a program's or a kind of source's.
    pub name: String,
    /// Empty if it is not known.
    pub version: String,
    /// What its adapter says that it can do.
    #[serde(default)]
    pub supports: Features,
    /// The client has no loop of its own, so its adapter runs the vendor's documented one.
    #[serde(default)]
    pub runs_vendor_loop: bool,
}

impl From<&Greeting> for ClientInfo {
    fn from(greeting: &Greeting) -> Self {
        Self {
            name: redact_keys(&greeting.client).into(),
            version: redact_keys(&greeting.version).into(),
            supports: greeting.features(),
            runs_vendor_loop: greeting.whose_loop.as_deref() == Some("vendor"),
        }
    }
}

impl ClientInfo {
    /// For a program or a source of traffic, which has no adapter to describe it.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

impl Report {
    /// The report of these runs.
    pub fn new(client: ClientInfo, cases: Vec<Verdict>) -> Self {
        Self {
            format: FORMAT,
            client,
            cases,
        }
    }

    /// The exit code: 2 if something could not be judged or nothing ran, 1 if a run failed, and otherwise 0.
    pub fn exit_code(&self) -> u8 {
        let is_unjudged = |finding: &Finding| {
            finding.is(&SCRIPT_ANSWERS)
                || finding.is(&TRAFFIC_READ)
                || finding.key() == (CASE_VALID.id, ALL_SKIPPED)
        };
        let has_run = self.cases.iter().any(|case| case.status() != Status::Skip);
        if !has_run || self.failures().any(is_unjudged) {
            2
        } else {
            u8::from(self.failures().next().is_some())
        }
    }

    /// The findings that fail their runs.
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.cases.iter().flat_map(Verdict::failures)
    }

    /// The fake's notes in all runs, each with the number of requests that got it.
    pub fn notes(&self) -> BTreeMap<&str, usize> {
        let mut notes = BTreeMap::new();
        for (note, count) in self.cases.iter().flat_map(|case| &case.notes) {
            *notes.entry(note.as_str()).or_default() += count;
        }
        notes
    }

    /// Reads a stored report.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let mistake = |problem: String| FileError::at(path)(problem);
        let text = files::read(path)?.ok_or_else(|| mistake("there is no such file.".into()))?;
        let mut report: Self = crate::protocol::read_line(text.as_bytes()).map_err(|problem| {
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
        for finding in report.cases.iter_mut().flat_map(|case| &mut case.findings) {
            if finding.cause.is_empty() {
                finding.cause = early_cause(finding).unwrap_or_default().into();
            }
        }
        // An earlier release knew fewer kinds of credential.
        for exchange in report.cases.iter_mut().flat_map(|case| &mut case.exchanges) {
            exchange.remove_keys();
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

    /// How many runs have each status.
    pub fn counts(&self) -> BTreeMap<Status, usize> {
        tally(self.cases.iter().map(|case| case.status()))
    }
}

/// Early releases stored no cause, but for two checks it follows from what they did store.
fn early_cause(finding: &Finding) -> Option<&str> {
    let rule = finding
        .rule
        .as_deref()
        .filter(|_| finding.is(&REQUEST_VALID));
    rule.or(finding
        .path
        .as_deref()
        .filter(|_| finding.is(&REQUEST_SETTINGS)))
}

pub(crate) fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}
