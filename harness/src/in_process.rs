//! Plays a case with a client in this process, and has it judged.

use std::time::Instant;

use mockvisor_server::{Server, TooManySandboxes};

use crate::built_in;
use crate::case::{Case, task};
use crate::judge::catalog::CASE_VALID;
use crate::judge::{Assignment, Finding, Habits, judge};
use crate::protocol::{Features, Task, TurnReport};
use crate::verdict::{Evidence, Excuses, Status, Verdict};

impl Case {
    /// The cases that `mockvisor run` plays, by topic and then by name.
    pub fn built_in() -> impl Iterator<Item = Self> {
        built_in::all().map(|fixture| Self::new(fixture.name, fixture.script()))
    }

    /// The findings of all the case's [verdicts](Self::verdicts). If the client supports no way of running it, the one
    /// finding is a failing `case-valid`.
    pub async fn judge(
        &self,
        server: &Server,
        supports: &[&str],
        client: impl AsyncFnMut(Task) -> Vec<TurnReport>,
    ) -> Result<Vec<Finding>, TooManySandboxes> {
        let verdicts = self.verdicts(server, supports, client).await?;
        let has_run = verdicts
            .iter()
            .any(|verdict| verdict.status() != Status::Skip);
        if let Some(feature) = verdicts
            .last()
            .and_then(|last| last.lacks.as_ref())
            .filter(|_| !has_run)
        {
            let message = format!(
                "Nothing was run: the case needs `{feature}`, which the client does not support."
            );
            return Ok(vec![Finding::new(&CASE_VALID, feature, message)]);
        }
        Ok(verdicts
            .into_iter()
            .flat_map(|verdict| verdict.findings)
            .collect())
    }

    /// Plays the case with a client in this process, and gives a verdict for each way of running it, such as streamed.
    ///
    /// `supports` lists the client's [features](crate::feature). A run that needs another is skipped. `client` returns
    /// one report for each turn that it played.
    pub async fn verdicts(
        &self,
        server: &Server,
        supports: &[&str],
        mut client: impl AsyncFnMut(Task) -> Vec<TurnReport>,
    ) -> Result<Vec<Verdict>, TooManySandboxes> {
        let features = Features::new(supports);
        let mut verdicts = Vec::new();
        for run in &self.runs(&features) {
            if let Some(feature) = run.lacks(&features) {
                verdicts.push(Verdict::skipped(&run.id, feature));
                continue;
            }
            let sandbox = server.sandbox_at_speed(run.script_for(&features), run.case.speed())?;
            let task = task::of(run, &features, sandbox.base_url(), sandbox.api_key());
            let reports = client(task.clone()).await;
            let assignment = Assignment {
                run,
                task: &task,
                features: &features,
                reports: Ok(&reports),
                habits: Habits::default(),
                ended: Instant::now(),
            };
            let transcript = sandbox.verbatim_transcript();
            let judgement = judge(&transcript, Some(assignment));
            verdicts.push(
                Evidence::of_task(&run.id, judgement, transcript.exchanges)
                    .verdict(&Excuses::default()),
            );
        }
        Ok(verdicts)
    }
}
