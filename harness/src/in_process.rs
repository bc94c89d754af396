//! Plays a case with a client in this process, and has it judged.

use std::time::Instant;

use mockvisor_server::{Server, TooManySandboxes};

use crate::case::{Case, task};
use crate::judge::catalog::CASE_VALID;
use crate::judge::{Assignment, Finding, judge};
use crate::protocol::{Features, Task, TurnReport};

impl Case {
    /// Plays the case with a client in this process, streamed and unstreamed where both apply, and judges it.
    ///
    /// `supports` names the client's features, as an adapter's greeting does. What a greeting lists under `lacks` is
    /// named here with `no_` before it, as in `no_advisor`. A way of running that needs more is left out, and if none
    /// is left the one finding is a failing `case-valid`. `client` returns one report for each turn that it played.
    pub async fn judge(
        &self,
        server: &Server,
        supports: &[&str],
        mut client: impl AsyncFnMut(Task) -> Vec<TurnReport>,
    ) -> Result<Vec<Finding>, TooManySandboxes> {
        let features = Features::new(supports);
        let mut runs = self.runs(&features);
        let lacking = runs.iter().rev().find_map(|run| run.lacks(&features));
        runs.retain(|run| run.lacks(&features).is_none());
        if let Some(feature) = lacking.filter(|_| runs.is_empty()) {
            let message = format!(
                "Nothing was run: the case needs `{feature}`, which the client does not support."
            );
            return Ok(vec![Finding::new(&CASE_VALID, feature, message)]);
        }
        let mut findings = Vec::new();
        for run in &runs {
            let sandbox = server.sandbox_at_speed(run.script_for(&features), run.case.speed())?;
            let task = task::of(run, &features, sandbox.base_url(), sandbox.api_key());
            let reports = client(task.clone()).await;
            let assignment = Assignment {
                run,
                task: &task,
                features: &features,
                reports: Ok(&reports),
                ended: Instant::now(),
            };
            let judgement = judge(&sandbox.verbatim_transcript(), Some(assignment));
            findings.extend(judgement.findings);
        }
        Ok(findings)
    }
}
