//! A fake and a client, joined: plays runs of cases and has them judged. The suite and the fuzzer share it.

mod adapters;

use std::cmp::Reverse;
use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use mockvisor_server::internal::Models;
use mockvisor_server::{Script, Server, Transcript};
use tokio::task::JoinSet;

use self::adapters::AdapterPool;
use crate::adapter::{Launch, Lost};
use crate::case::{Case, Run, task};
use crate::judge::{self, Judgement};
use crate::protocol::{FEATURES, Features, TurnReport};
use crate::reference;
use crate::report::ClientInfo;

/// The client under test.
pub enum Target {
    Reference,
    /// The reference client, by way of a gateway that forwards to the fake on `port`.
    Gateway {
        url: String,
        api_key: String,
        port: u16,
    },
    Program(Launch),
}

pub struct Setup {
    pub target: Target,
    pub models: Arc<Models>,
    pub jobs: Option<NonZeroUsize>,
    /// How long a case may take, beyond the waits in its script.
    pub timeout: Duration,
}

/// Why no case can be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

pub struct Runner {
    pub(crate) client: ClientInfo,
    pub(crate) jobs: usize,
    pub(crate) models: Arc<Models>,
    target: Target,
    server: Server,
    http: reference::Http,
    adapters: Option<AdapterPool>,
}

pub(crate) struct Played {
    pub judgement: Judgement,
    pub transcript: Transcript,
    /// `None` if the adapter gave none.
    pub reports: Option<Vec<TurnReport>>,
    pub stderr: String,
    pub time: Duration,
}

impl Runner {
    pub async fn start(
        Setup {
            target,
            models,
            jobs,
            timeout,
        }: Setup,
    ) -> Result<Arc<Self>, StartError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let port = match target {
            Target::Gateway { port, .. } => port,
            _ => 0,
        };
        let server = Server::builder()
            .address((Ipv4Addr::LOCALHOST, port).into())
            .models(models.clone())
            .start()
            .await
            .map_err(|error| StartError(format!("cannot listen on port {port}: {error}")))?;
        let own = |name: &str, supports: &[&str]| ClientInfo {
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            supports: Features::new(supports),
            runs_vendor_loop: false,
        };
        let (client, jobs, adapters) = match &target {
            // Its cases mostly wait, and cost no process.
            Target::Reference => (
                own("reference", &FEATURES),
                jobs.map_or(32, usize::from),
                None,
            ),
            // Cases are told apart by time alone, since a gateway has one upstream URL and key.
            Target::Gateway { .. } => {
                let features = FEATURES.into_iter().filter(|name| *name != "threads");
                (own("gateway", &Vec::from_iter(features)), 1, None)
            }
            Target::Program(launch) => {
                let started = AdapterPool::start(launch.clone(), server.base_url(), timeout).await;
                let (pool, greeting) = started.map_err(|Lost { why, stderr }| {
                    let heading = if stderr.is_empty() {
                        ""
                    } else {
                        "\nIts stderr:\n"
                    };
                    StartError(format!("{}{heading}{stderr}", why.reason))
                })?;
                let jobs = jobs.map_or((2 * cores).min(8), usize::from);
                (ClientInfo::from(greeting), jobs, Some(pool))
            }
        };
        let runner = Self {
            client,
            jobs,
            models,
            target,
            server,
            http: Default::default(),
            adapters,
        };
        runner.check_gateway().await?;
        Ok(Arc::new(runner))
    }

    /// A gateway that forwards anywhere else must get no more than this one request.
    async fn check_gateway(&self) -> Result<(), StartError> {
        let Target::Gateway { url, .. } = &self.target else {
            return Ok(());
        };
        let greeting = Script::parse("{client: {max_retries: 0}, otherwise: [say: Hello.]}")
            .expect("it is valid");
        let played = self
            .play(&Case::new("gateway", greeting).runs(&self.client.supports)[0])
            .await;
        if played.transcript.exchanges.is_empty() {
            let said = played
                .reports
                .into_iter()
                .flatten()
                .find_map(|report| report.error?.message)
                .unwrap_or_default();
            let fake = self.server.base_url();
            return Err(StartError(format!(
                "a request to {url} did not reach the fake ({said}). Start the gateway, and have it forward to {fake}."
            )));
        }
        Ok(())
    }

    pub(crate) async fn play(&self, run: &Run) -> Played {
        let features = &self.client.supports;
        let (script, speed) = (run.script_for(features), run.case.speed());
        let (sandbox, task) = if let Target::Gateway { url, api_key, .. } = &self.target {
            let task = task::of(
                run,
                features,
                url.trim_end_matches('/').into(),
                api_key.clone(),
            );
            (self.server.bare_sandbox(script, speed), task)
        } else {
            let sandbox = loop {
                // Only very large cases fill the server, and those in flight make room as they end.
                match self.server.sandbox_at_speed(script.clone(), speed) {
                    Ok(sandbox) => break sandbox,
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            };
            let task = task::of(run, features, sandbox.base_url(), sandbox.api_key());
            (sandbox, task)
        };
        let started = Instant::now();
        let (reports, stderr) = match &self.adapters {
            None => (Ok(reference::play(&self.http, &task).await), String::new()),
            Some(pool) => match pool.play(&task, run.case.waiting_time(), &sandbox).await {
                Ok((reports, stderr)) => (Ok(reports), stderr),
                Err(Lost { why, stderr }) => (Err(why), stderr),
            },
        };
        let transcript = sandbox.transcript();
        let judgement = judge::case(run, &task, features, &transcript, reports.as_deref());
        Played {
            judgement,
            transcript,
            reports: reports.ok(),
            time: started.elapsed(),
            stderr,
        }
    }

    pub(crate) fn has_given_up(&self) -> bool {
        self.adapters
            .as_ref()
            .is_some_and(AdapterPool::has_given_up)
    }

    /// Lets the adapters end by themselves. Dropping the runner kills them instead.
    pub async fn close(&self) {
        if let Some(pool) = &self.adapters {
            pool.close().await;
        }
    }
}

/// Plays runs side by side, and gives each with its place as it ends: `None` if the client lacks what it needs.
pub(crate) fn play_all(
    runner: &Arc<Runner>,
    runs: &[Run],
) -> impl Stream<Item = (usize, Option<Played>)> {
    // Cases that wait go first, so that the rest fill the time.
    let mut order: Vec<usize> = (0..runs.len()).collect();
    order.sort_by_cached_key(|index| Reverse(runs[*index].case.waiting_time()));
    let play = move |index: usize| async move {
        let run = &runs[index];
        if run.lacks(&runner.client.supports).is_some() {
            return (index, None);
        }
        (index, Some(play_apart(runner, run.clone()).await))
    };
    stream::iter(order).map(play).buffer_unordered(runner.jobs)
}

/// Plays on a task of its own, so that runs use every core. Dropping the future ends the task.
pub(crate) async fn play_apart(runner: &Arc<Runner>, run: Run) -> Played {
    let (mut task, runner) = (JoinSet::new(), runner.clone());
    task.spawn(async move { runner.play(&run).await });
    task.join_all().await.remove(0)
}
