//! The verdict on a program that ran against the fake with no adapter, from its sandboxes alone.

use std::collections::{BTreeMap, HashSet};

use mockvisor_server::internal::regex::Regex;
use mockvisor_server::internal::{SandboxLog, UnplayedStep};

use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::{REQUEST_SENT, REQUEST_VALID, SCRIPT_ANSWERS, SCRIPT_PLAYED};
use crate::long_traffic::ReportRoom;
use crate::protocol::Features;
use crate::report::{CaseResult, ClientInfo, FORMAT, Report};
use crate::sandbox_verdict::judge_sandbox;
use crate::snapshot::Snapshots;

const MOST_STEPS_NAMED: usize = 20;

/// A program's run, and how to judge it.
pub struct Observed<'a> {
    /// The program's name.
    pub program: &'a str,
    /// What the snapshot and the report call the run.
    pub name: &'a str,
    /// Every sandbox that there has been.
    pub sandboxes: &'a [SandboxLog],
    /// Checks that the program breaks on purpose.
    pub allowed: &'a [String],
    /// Whether a step that never played fails the run.
    pub must_play_all: bool,
    /// Where the run's snapshot is, if it has one.
    pub snapshots: Option<&'a Snapshots>,
    /// What varies from run to run, and so stays out of the snapshot.
    pub masks: &'a [Regex],
}

/// What came of a program's run.
pub struct Observation {
    /// The findings.
    pub report: Report,
    /// How many requests arrived.
    pub requests: usize,
    /// The fake could not answer some request, so the run says little of the program.
    pub has_script_fault: bool,
    /// The steps that never played, in words, unless they are findings.
    pub unplayed: Vec<String>,
    /// The fake's notes, each with the number of requests that got it.
    pub notes: BTreeMap<String, usize>,
}

impl Observed<'_> {
    /// Judges every sandbox, and compares or updates the snapshot.
    pub fn judge(&self) -> Result<Observation, FileError> {
        let used: Vec<&SandboxLog> = self
            .sandboxes
            .iter()
            .filter(|log| !log.is_empty())
            .collect();
        let mut cases = vec![CaseResult {
            id: self.name.into(),
            ..CaseResult::default()
        }];
        let mut requests = 0;
        let mut notes = BTreeMap::new();
        let mut unplayed: BTreeMap<&str, Vec<UnplayedStep>> = BTreeMap::new();
        let mut room = ReportRoom::default();
        for log in self.sandboxes {
            let verdict = judge_sandbox(&log.script, log.exchanges());
            requests += verdict.requests;
            for (note, count) in verdict.notes {
                *notes.entry(note).or_default() += count;
            }
            // A sandbox that is named after its script starts afresh when it is deleted. Any of its lives may play a step.
            let left: HashSet<String> = verdict
                .unplayed
                .iter()
                .map(|step| step.path.clone())
                .collect();
            unplayed
                .entry(&log.id)
                .or_insert(verdict.unplayed)
                .retain(|step| left.contains(&step.path));

            let mut findings = verdict.findings;
            findings.extend(verdict.script_faults.into_iter().map(script_fault));
            if findings.is_empty() {
                continue;
            }
            if used.len() > 1 {
                cases.push(CaseResult {
                    id: format!("{}, sandbox {}", self.name, log.id),
                    ..CaseResult::default()
                });
            }
            let case = cases.last_mut().expect("the run itself is a case");
            case.findings = findings;
            case.exchanges = room.fit(verdict.exchanges);
        }

        for finding in cases.iter_mut().flat_map(|case| &mut case.findings) {
            finding.known = self.is_allowed(finding);
        }
        let mut findings = cases.iter().flat_map(|case| &case.findings);
        let has_script_fault =
            findings.any(|finding| finding.is(&SCRIPT_ANSWERS) && finding.fails());
        unplayed.retain(|_, steps| !steps.is_empty());
        let mut unplayed: Vec<String> = unplayed
            .iter()
            .map(|(id, steps)| unplayed_steps(id, steps))
            .collect();
        let mut of_the_run = Vec::new();
        if used.is_empty() {
            unplayed.clear();
            let message = "No request arrived at any script. Does the program get that far, and take its base URL from \
                ANTHROPIC_BASE_URL and its key from ANTHROPIC_API_KEY?";
            of_the_run.push(Finding::new(&REQUEST_SENT, message));
        } else if !has_script_fault {
            if self.must_play_all {
                of_the_run.extend(
                    unplayed
                        .drain(..)
                        .map(|steps| Finding::new(&SCRIPT_PLAYED, steps)),
                );
            }
            if let Some(snapshots) = self.snapshots {
                of_the_run.extend(snapshots.check_program(self.name, &used, self.masks)?);
            }
        }
        for mut finding in of_the_run {
            finding.known = self.is_allowed(&finding);
            cases[0].findings.push(finding);
        }
        Ok(Observation {
            report: self.report(cases),
            requests,
            has_script_fault,
            unplayed,
            notes,
        })
    }

    fn is_allowed(&self, finding: &Finding) -> bool {
        // The first release reported a fault of the script as `request-valid`, and tests excuse it by that name.
        let excuses = |check: &String| {
            *check == finding.check || check == REQUEST_VALID.id && finding.is(&SCRIPT_ANSWERS)
        };
        self.allowed.iter().any(excuses)
    }

    fn report(&self, mut cases: Vec<CaseResult>) -> Report {
        for case in &mut cases {
            case.settle();
        }
        let client = ClientInfo {
            name: self.program.into(),
            version: String::new(),
            supports: Features::default(),
            runs_vendor_loop: false,
        };
        Report {
            format: FORMAT,
            client,
            cases,
        }
    }
}

fn script_fault((request, words): (u64, String)) -> Finding {
    let mut finding = Finding::new(&SCRIPT_ANSWERS, words);
    finding.request = Some(request);
    finding
}

fn unplayed_steps(sandbox: &str, steps: &[UnplayedStep]) -> String {
    let mut text = format!("These steps of the script `{sandbox}` were never played:");
    for step in steps.iter().take(MOST_STEPS_NAMED) {
        text += &format!("\n  {step}");
    }
    if steps.len() > MOST_STEPS_NAMED {
        text += &format!("\n  and {} more", steps.len() - MOST_STEPS_NAMED);
    }
    text
}
