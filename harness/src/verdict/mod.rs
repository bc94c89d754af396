//! One exchange in, one verdict out.
//!
//! Every source gathers the [`Evidence`] of a run: its exchanges, and any findings of its own. [`Evidence::verdict`]
//! has them judged, a [`window`] at a time, and applies the user's [`Excuses`], which come from flags or from a file
//! of [`known`] failures. Every command, fixture and report only shows the [`Verdict`].

mod evidence;
mod excuses;
pub(crate) mod known;
mod window;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use mockvisor_script::text::printable;
use mockvisor_script::unplayed::PlayedSteps;
use mockvisor_server::Exchange;
use serde::{Deserialize, Serialize};

pub use self::evidence::Evidence;
pub use self::excuses::{Excuse, Excuses};
pub(crate) use self::window::ReportRoom;
use crate::judge::Finding;
use crate::judge::catalog::{ADAPTER_ANSWERS, CASE_VALID, SCRIPT_ANSWERS, TRAFFIC_READ};
use crate::protocol::TurnReport;

/// What a run's findings amount to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Nothing was found.
    Pass,
    /// Only a `should` or an excused failure was found.
    Warn,
    /// A `must` is broken, or a baseline is out of date.
    Fail,
    /// The run says nothing of the client, because its adapter, case, script or file is at fault.
    Error,
    /// The case needs a feature that the client lacks.
    Skip,
}

impl Status {
    /// As the JSON report spells it.
    pub fn word(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Warn => "warn",
            Status::Fail => "fail",
            Status::Error => "error",
            Status::Skip => "skip",
        }
    }
}

/// The result of one run: of a case, a program's sandbox or a file of traffic. Its `Display` form lists the findings.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The run's id.
    #[serde(skip_serializing)]
    pub id: String,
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

    /// For a run of `explore`, how it went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explored: Option<Explored>,

    /// The command that plays it again. This and the next three are kept only for a run with findings.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rerun: String,
    /// What the adapter logged.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// The transcript, without credentials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    /// What the client gave its caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reported: Vec<TurnReport>,

    /// How long it took. JSON leaves it out, so that equal runs give equal reports.
    #[serde(skip)]
    pub time: Duration,
    /// How many requests arrived.
    #[serde(skip)]
    pub requests: usize,
    /// The fake's notes, each with the number of requests that got it.
    #[serde(skip)]
    pub notes: BTreeMap<String, usize>,
    #[doc(hidden)]
    #[serde(skip)]
    pub played: Vec<PlayedSteps>,
}

/// How a run of `explore` went.
#[derive(Debug, Serialize, Deserialize)]
pub struct Explored {
    /// What was done to it.
    pub kind: RunKind,
    /// `None` if the program was stopped.
    pub exit_code: Option<u8>,
    /// The end of what it printed. It is kept only for the clean run, and for a run with findings.
    pub output: String,
    /// The numbers of the exchanges that were varied.
    pub varied: Vec<u64>,
}

/// What `explore` does to a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// Nothing.
    Clean,
    /// It delivers the same answers in another way.
    Harmless,
    /// It takes an answer away.
    Fault,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{} {}",
            self.status().word(),
            printable(&self.id)
        )?;
        self.findings
            .iter()
            .try_for_each(|finding| write!(formatter, "\n{finding}"))
    }
}

impl Verdict {
    #[doc(hidden)]
    pub fn unreported(id: &str, why: &str) -> Self {
        Self::of_finding(id, Finding::new(&ADAPTER_ANSWERS, "no-report", why))
    }

    /// For what went wrong outside any run, such as that nothing was tested. It cannot be excused.
    pub(crate) fn of_finding(id: &str, finding: Finding) -> Self {
        let mut evidence = Evidence::new(id);
        evidence.add_finding(finding);
        evidence.verdict(&Excuses::default())
    }

    pub(crate) fn skipped(id: &str, lacks: &str) -> Self {
        Self {
            id: id.into(),
            lacks: Some(lacks.into()),
            ..Self::default()
        }
    }

    /// What the findings amount to.
    pub fn status(&self) -> Status {
        let says_nothing = |finding: &Finding| {
            let checks = [
                &ADAPTER_ANSWERS,
                &CASE_VALID,
                &SCRIPT_ANSWERS,
                &TRAFFIC_READ,
            ];
            checks.into_iter().any(|check| finding.is(check))
        };
        if self.failures().any(says_nothing) {
            Status::Error
        } else if !self.passed() {
            Status::Fail
        } else if !self.findings.is_empty() {
            Status::Warn
        } else if self.lacks.is_some() {
            Status::Skip
        } else {
            Status::Pass
        }
    }

    /// Whether the adapter failed to report, so that the run shows neither a fault nor a fix.
    pub(crate) fn is_unreported(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.is(&ADAPTER_ANSWERS))
    }

    /// Whether no finding fails the run.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// The findings that fail the run.
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails())
    }

    /// Adds a finding, as known if it is excused.
    ///
    /// An excuse for a whole check covers whatever else the same mistake broke. An excuse for one cause covers nothing
    /// else, so the finding's echoes then stand for themselves.
    pub(crate) fn add(&mut self, mut finding: Finding, excuses: &Excuses) {
        finding.known = excuses.cover(&finding);
        let mut unexcused = Vec::new();
        if finding.known && !excuses.cover_check_of(&finding) && finding.is_must() {
            for echo in &mut finding.echoes {
                echo.known = excuses.cover(echo);
            }
            unexcused.extend(finding.echoes.extract_if(.., |echo| !echo.known));
        }
        self.findings.push(finding);
        for echo in unexcused {
            if self.failures().all(|other| other.key() != echo.key()) {
                self.findings.push(echo);
            }
        }
    }
}
