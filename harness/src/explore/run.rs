//! What one run of a program or a test came to.

use std::fmt;
use std::time::Duration;

use mockvisor_script::text::redact_keys;
use mockvisor_server::{Exchange, Transcript};

use super::conversation::varied_by;
use crate::judge::Finding;
use crate::judge::catalog::{PROGRAM_SUCCEEDS, REQUEST_SENT};
use crate::verdict::{Evidence, Excuses, Explored, RunKind, Verdict};

/// How much of the end of a run's output a report keeps.
const KEPT_OUTPUT_BYTES: usize = 16 << 10;

/// A varied run may be silent for this long, and for ten times as long as a clean run takes.
const SILENCE: Duration = Duration::from_secs(20);

pub(super) struct Run {
    pub exchanges: Vec<Exchange>,
    pub ending: Ending,
    /// Its stdout and then its stderr. A test has none.
    pub output: Option<String>,
    pub time: Duration,
}

#[derive(Clone, PartialEq)]
pub(super) enum Ending {
    /// A test that passed counts as a program that exited with 0.
    Exited(u8),
    /// A test's error.
    Threw(String),
    /// It was stopped, since it neither sent a request nor ended for this long.
    Silent(Duration),
    /// A test was stopped, since it had not ended after this long.
    Overdue(Duration),
    /// It was stopped, since it sent this many requests.
    Runaway(usize),
    /// It was given little time, since a run of the same kind had not ended either.
    StoppedEarly,
}

impl Run {
    /// How long to wait for a varied run, if this is the clean one.
    pub fn time_limit(&self) -> Duration {
        SILENCE + 10 * self.time
    }

    /// The exchanges, in the form that the judge takes.
    pub fn evidence(&self, id: &str) -> Evidence {
        let mut evidence = Evidence::new(id);
        evidence.add_exchanges(self.exchanges.iter().cloned());
        evidence
    }

    /// A clean run is judged as `exec` judges a program.
    pub fn clean_verdict(&self, id: &str, excuses: &Excuses) -> Verdict {
        let mut evidence = self.evidence(id);
        if !self.ending.is_success() {
            evidence.add_finding(Finding::new(
                &PROGRAM_SUCCEEDS,
                "clean-run",
                self.ending.to_string(),
            ));
        } else if self.exchanges.is_empty() {
            let message =
                "The program sent no request. Does it take its base URL from ANTHROPIC_BASE_URL?";
            evidence.add_finding(Finding::new(&REQUEST_SENT, "clean-run", message));
        }
        let mut verdict = evidence.verdict(excuses);
        verdict.about = "Nothing is varied.".into();
        self.describe(&mut verdict, RunKind::Clean);
        verdict
    }

    /// Adds the facts of the run to its verdict. Only the clean run and runs with findings keep their exchanges and output.
    pub fn describe(&self, verdict: &mut Verdict, kind: RunKind) {
        let varied = self
            .exchanges
            .iter()
            .filter(|one| varied_by(one).next().is_some());
        let mut explored = Explored {
            kind,
            exit_code: match self.ending {
                Ending::Exited(code) => Some(code),
                _ => None,
            },
            output: String::new(),
            varied: varied.map(|exchange| exchange.number).collect(),
        };
        if kind == RunKind::Clean || !verdict.findings.is_empty() {
            let mut transcript = Transcript::default();
            transcript.exchanges.clone_from(&self.exchanges);
            verdict.exchanges = transcript.without_keys().exchanges;
            let output = redact_keys(self.output.as_deref().unwrap_or_default());
            let start = output.len().saturating_sub(KEPT_OUTPUT_BYTES);
            explored.output = output[output.ceil_char_boundary(start)..].trim().into();
        }
        verdict.explored = Some(explored);
        verdict.requests = self.exchanges.len();
        verdict.time = self.time;
    }
}

impl Ending {
    pub fn is_success(&self) -> bool {
        *self == Ending::Exited(0)
    }

    pub fn was_stopped(&self) -> bool {
        !matches!(self, Ending::Exited(_) | Ending::Threw(_))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Exited(code) => write!(formatter, "The program exited with {code}."),
            Ending::Threw(error) => write!(formatter, "The test failed: {error}"),
            Ending::Silent(time) => write!(
                formatter,
                "The program neither sent a request nor ended for {:.0} s, and was stopped.",
                time.as_secs_f64().ceil()
            ),
            Ending::Overdue(time) => write!(
                formatter,
                "The test had not ended after {:.0} s, and was stopped.",
                time.as_secs_f64().ceil()
            ),
            Ending::Runaway(requests) => write!(
                formatter,
                "The program sent over {requests} requests, and was stopped."
            ),
            Ending::StoppedEarly => formatter.write_str(
                "The program was slow to end, as in an earlier run of this kind, and was stopped early.",
            ),
        }
    }
}
