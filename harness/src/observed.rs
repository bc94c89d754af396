//! The verdict on a program that ran against the fake with no adapter, from its transcripts alone.

use mockvisor_server::Transcript;

use crate::files::FileError;
use crate::judge::catalog::REQUEST_SENT;
use crate::judge::{Finding, judge};
use crate::protocol::Features;
use crate::report::{CaseResult, ClientInfo, FORMAT, Report};
use crate::snapshot::{Origin, Snapshots, render};

pub struct Observed<'a> {
    pub program: &'a str,
    /// What the snapshot and the report call the run.
    pub name: &'a str,
    /// Each sandbox's id and whole transcript.
    pub transcripts: Vec<(String, Transcript)>,
    /// Checks that the program breaks on purpose.
    pub allowed: &'a [String],
    pub snapshots: Option<&'a Snapshots>,
}

impl Observed<'_> {
    pub fn report(mut self) -> Result<Report, FileError> {
        self.transcripts
            .retain(|(_, transcript)| !transcript.exchanges.is_empty());
        let mut whole = CaseResult {
            id: self.name.into(),
            ..CaseResult::default()
        };
        if self.transcripts.is_empty() {
            let message = "No request arrived at any script. Does the program get that far, and take its base URL from \
                ANTHROPIC_BASE_URL and its key from ANTHROPIC_API_KEY?";
            whole.findings.push(Finding::new(&REQUEST_SENT, message));
        } else if let Some(snapshots) = self.snapshots {
            let mut pages: Vec<String> = self
                .transcripts
                .iter()
                .map(|(_, transcript)| render::transcript(transcript, &[]))
                .collect();
            // Parallel tests create their sandboxes in any order.
            pages.sort();
            whole.findings.extend(snapshots.check(
                self.name,
                Origin::Program,
                &pages.join("\n=== another sandbox\n\n"),
            )?);
        }

        let is_alone = self.transcripts.len() == 1;
        let mut cases = vec![whole];
        for (sandbox, transcript) in self.transcripts {
            let findings = judge(&transcript, None).findings;
            if findings.is_empty() {
                continue;
            }
            let id = format!("{}, sandbox {sandbox}", self.name);
            let case = if is_alone {
                &mut cases[0]
            } else {
                cases.push_mut(CaseResult {
                    id,
                    ..CaseResult::default()
                })
            };
            case.findings.splice(0..0, findings);
            case.exchanges = transcript.exchanges;
        }
        for case in &mut cases {
            case.findings
                .iter_mut()
                .for_each(|finding| finding.known = self.allowed.contains(&finding.check));
            case.settle();
        }
        let client = ClientInfo {
            name: self.program.into(),
            version: String::new(),
            supports: Features::default(),
            runs_vendor_loop: false,
        };
        Ok(Report {
            format: FORMAT,
            client,
            cases,
        })
    }
}
