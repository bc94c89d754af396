//! The plainest of conversations, which shows whether a client works at all, and what its habits are.

use mockvisor_server::Script;

use super::{Conversation, Runner, StartError};
use crate::case::{Case, Run};
use crate::judge::Habits;

impl Runner {
    /// One question and one answer, in each way that the client can play it.
    pub(super) fn plain_runs(&self, system: Option<&str>) -> Vec<Run> {
        let system = serde_json::json!(system);
        let script =
            format!("{{client: {{max_retries: 0, system: {system}}}, otherwise: [say: Hello.]}}");
        let case = Case::new("plain", Script::parse(&script).expect("it is valid"));
        let features = &self.client.supports;
        let mut runs = case.runs(features);
        runs.retain(|run| run.lacks(features).is_none());
        runs
    }

    async fn converse_directly(&self, run: &Run) -> Conversation {
        let sandbox = self.sandbox_for(run).await;
        self.converse(run, &sandbox, sandbox.base_url(), sandbox.api_key())
            .await
    }

    /// Tests that an installed client can send a request at all. If not, its installation is at fault and no case is
    /// run.
    pub(super) async fn check_client(&self, hint: &str) -> Result<(), StartError> {
        let mut cause = None;
        for run in self.plain_runs(None) {
            let Conversation {
                transcript,
                reports,
                ..
            } = self.converse_directly(&run).await;
            if !transcript.exchanges.is_empty() {
                return Ok(());
            }
            cause = Some(match reports {
                Ok(reports) => reports
                    .into_iter()
                    .find_map(|report| report.error?.message)
                    .unwrap_or_default(),
                Err(why) => why.reason,
            });
        }
        let client = &self.client;
        cause.map_or(Ok(()), |cause| {
            Err(StartError(format!(
                "{} {} cannot start: it sends no request even for a plain question. {cause}\n{hint}",
                client.name, client.version
            )))
        })
    }

    pub(super) async fn habits(&self) -> Habits {
        let learn = async || {
            let mut habits = Habits::default();
            // Behind a gateway, the client may know no way to the fake but through it.
            if self.gateway.is_none() {
                for run in self.plain_runs(Some("Be brief.")) {
                    let played = self.converse_directly(&run).await;
                    habits.learn(
                        &played.task,
                        &played.transcript,
                        &played.reports.unwrap_or_default(),
                    );
                }
            }
            habits
        };
        *self.habits.get_or_init(learn).await
    }
}
