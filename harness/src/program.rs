//! The verdict on a program that ran against the fake with no adapter: under `exec`, or in a test with a fixture.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use mockvisor_script::unplayed::UnplayedStep;
use mockvisor_server::internal::traffic::SandboxLog;
use mockvisor_server::{Exchange, Script, Transcript};
use regex::Regex;

use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::catalog::{
    PROGRAM_SUCCEEDS, REQUEST_SENT, SCRIPT_PLAYED, SNAPSHOT_MATCHES, TRAFFIC_READ,
};
use crate::report::{ClientInfo, Report};
use crate::snapshot::{Origin, Snapshots, Subject, is_stock};
use crate::verdict::{Evidence, Excuses, ReportRoom, Status, Verdict};

/// A script that was never begun may have thousands of steps.
const MOST_STEPS_NAMED: usize = 20;

/// A program's run under `exec`, and how to judge it.
pub struct ProgramRun<'a> {
    /// The program's name.
    pub program: &'a str,
    /// What the snapshot and the report call the run.
    pub name: &'a str,
    /// The script's file, if the run is named after it.
    pub script_file: Option<&'a Path>,
    /// Whether the one script is a built-in one.
    pub has_built_in_script: bool,
    /// The code with which the program exited.
    pub exit_code: u8,
    /// Every sandbox that there has been.
    pub sandboxes: &'a [SandboxLog],
    /// What the program breaks on purpose.
    pub excuses: &'a Excuses,
    /// Whether a step that never played fails the run.
    pub must_play_all: bool,
    /// Where the run's snapshot is, if it has one.
    pub snapshots: Option<&'a Snapshots>,
    /// What varies from run to run, and so stays out of the snapshot.
    pub masks: &'a [Regex],
}

impl ProgramRun<'_> {
    /// Judges every sandbox, and compares or updates the snapshot. Beside the report it gives the steps that never
    /// played, in words, unless they are findings.
    pub fn judge(&self) -> Result<(Report, Vec<String>), FileError> {
        let used: Vec<&SandboxLog> = self
            .sandboxes
            .iter()
            .filter(|log| !log.is_empty())
            .collect();
        let mut verdicts = Vec::new();
        if used.len() != 1 {
            verdicts.push(Evidence::new(self.name).verdict(self.excuses));
        }
        let mut unplayed: BTreeMap<&str, Vec<UnplayedStep>> = BTreeMap::new();
        let mut room = ReportRoom::default();
        for log in self.sandboxes {
            let id = match used[..] {
                [_] => self.name.into(),
                _ => format!("{}, sandbox {}", self.name, log.id),
            };
            let mut verdict = evidence(id, log.exchanges(), log.dropped).verdict(self.excuses);
            // A sandbox that is deleted and used again has several logs. A step is unplayed only if none played it.
            let steps = unplayed_steps(&log.script, &verdict);
            let left: HashSet<String> = steps.iter().map(|step| step.path.clone()).collect();
            unplayed
                .entry(&log.id)
                .or_insert(steps)
                .retain(|step| left.contains(&step.path));
            if !log.is_empty() || log.dropped > 0 {
                verdict.exchanges = room.fit(verdict.exchanges);
                verdicts.push(verdict);
            }
        }

        unplayed.retain(|_, steps| !steps.is_empty() && !used.is_empty());
        let words = |(id, steps): (&&str, &Vec<UnplayedStep>)| {
            listed(
                format!("These steps of the script `{id}` were never played:"),
                steps,
            )
        };
        let mut unplayed: Vec<String> = unplayed.iter().map(words).collect();
        let is_judged = !used.is_empty()
            && verdicts
                .iter()
                .all(|verdict| verdict.status() != Status::Error);
        let whole = &mut verdicts[0];
        let mut findings = Vec::new();
        if self.exit_code != 0 {
            let message = format!("The program exited with {}.", self.exit_code);
            findings.push(Finding::new(
                &PROGRAM_SUCCEEDS,
                &self.exit_code.to_string(),
                message,
            ));
        }
        if used.is_empty() {
            findings.push(no_request("Does the program get that far, and take its base URL from ANTHROPIC_BASE_URL and its key from ANTHROPIC_API_KEY?"));
        }
        if is_judged && self.must_play_all {
            whole.exercised.push(SCRIPT_PLAYED.id.into());
            findings.extend(unplayed.drain(..).map(never_played));
        }
        // The transcript of a failed program is neither compared nor stored.
        if let Some(snapshots) = self.snapshots.filter(|_| is_judged && self.exit_code == 0) {
            whole.exercised.push(SNAPSHOT_MATCHES.id.into());
            let is_built_in =
                self.has_built_in_script || used.iter().all(|log| is_stock(&log.script));
            let subject = Subject {
                id: self.name,
                origin: Origin::Program,
                file: self.script_file,
                built_in_script: is_built_in.then(|| &used[0].script),
            };
            findings.extend(snapshots.check_program(&subject, &used, self.masks)?);
        }
        whole
            .exercised
            .extend([PROGRAM_SUCCEEDS.id.into(), REQUEST_SENT.id.into()]);
        for finding in findings {
            whole.add(finding, self.excuses);
        }
        Ok((
            Report::new(ClientInfo::named(self.program), verdicts),
            unplayed,
        ))
    }
}

impl Verdict {
    /// Judges what an app sent to a sandbox, as `mockvisor exec` does. A transcript with no request fails.
    pub fn of(transcript: &Transcript) -> Self {
        judge_sandbox(&Script::default(), transcript, &Excuses::default()).0
    }
}

/// The verdict on one test's sandbox, and the steps of its script that never played.
pub fn judge_sandbox(
    script: &Script,
    transcript: &Transcript,
    excuses: &Excuses,
) -> (Verdict, Vec<UnplayedStep>) {
    let exchanges = transcript.exchanges.iter().cloned();
    let mut verdict = evidence("sandbox".into(), exchanges, transcript.dropped).verdict(excuses);
    if transcript.dropped > 0 {
        return (verdict, Vec::new());
    }
    if verdict.requests == 0 {
        verdict.add(
            no_request(
                "Does the test get that far, and does its client use the sandbox's base URL?",
            ),
            excuses,
        );
    }
    let unplayed = unplayed_steps(script, &verdict);
    if !unplayed.is_empty() {
        let words = listed("These steps of the script never played:".into(), &unplayed);
        verdict.add(never_played(words), excuses);
    }
    (verdict, unplayed)
}

/// If the transcript has dropped requests, none is judged, since the rest could make a correct program look wrong.
fn evidence(id: String, exchanges: impl Iterator<Item = Exchange>, dropped: u64) -> Evidence {
    let mut evidence = Evidence::new(id);
    if dropped == 0 {
        evidence.add_exchanges(exchanges);
    } else {
        let message = format!(
            "The transcript grew past its limit and dropped {dropped} requests, so there is no verdict. \
             Spread the requests over several runs or sandboxes."
        );
        evidence.add_finding(Finding::new(&TRAFFIC_READ, "dropped", message));
    }
    evidence
}

fn unplayed_steps(script: &Script, verdict: &Verdict) -> Vec<UnplayedStep> {
    if is_stock(script) {
        Vec::new()
    } else {
        script.unplayed(&verdict.played)
    }
}

fn no_request(hint: &str) -> Finding {
    Finding::new(
        &REQUEST_SENT,
        "no-request",
        format!("No request arrived. {hint}"),
    )
}

fn never_played(words: String) -> Finding {
    Finding::new(&SCRIPT_PLAYED, "unplayed", words)
}

fn listed(mut text: String, steps: &[UnplayedStep]) -> String {
    for step in steps.iter().take(MOST_STEPS_NAMED) {
        text += &format!("\n  {step}");
    }
    if steps.len() > MOST_STEPS_NAMED {
        text += &format!("\n  and {} more", steps.len() - MOST_STEPS_NAMED);
    }
    text
}
