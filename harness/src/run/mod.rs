//! A fake and a client, joined: plays one run of a case and has it judged. The suite and the fuzzer share it.

use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mockvisor_server::internal::Models;
use mockvisor_server::{Sandbox, Script, Server, Transcript};
use tokio::task::JoinSet;

use crate::adapter::{Adapter, Launch, Lost};
use crate::case::{Case, Run};
use crate::judge::{self, Cause, Judgement, NoReport};
use crate::protocol::{FEATURES, Features, Task, TurnReport};
use crate::report::ClientInfo;
use crate::{reference, task};

/// A client that has hung this often and never once reported would only hang on.
const HANGS_BEFORE_GIVING_UP: usize = 4;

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
    timeout: Duration,
    server: Server,
    http: reference::Http,
    idle: Mutex<Vec<Adapter>>,
    hangs: AtomicUsize,
    has_reported: AtomicBool,
}

pub(crate) struct Played {
    pub judgement: Judgement,
    pub transcript: Transcript,
    /// `None` if the adapter gave none.
    pub reports: Option<Vec<TurnReport>>,
    pub stderr: String,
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
        let mut idle = Vec::new();
        let own = |name: &str, supports: &[&str]| ClientInfo {
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            supports: Features::new(supports),
            runs_vendor_loop: false,
        };
        let (client, jobs, port) = match &target {
            // Its cases mostly wait, and cost no process.
            Target::Reference => (own("reference", &FEATURES), jobs.map_or(32, usize::from), 0),
            // Cases are told apart by time alone, since a gateway has one upstream URL and key.
            Target::Gateway { port, .. } => (
                own(
                    "gateway",
                    &FEATURES
                        .into_iter()
                        .filter(|name| *name != "threads")
                        .collect::<Vec<_>>(),
                ),
                1,
                *port,
            ),
            Target::Program(launch) => {
                let (adapter, greeting) =
                    Adapter::start(launch, timeout)
                        .await
                        .map_err(|Lost { why, stderr }| {
                            let heading = if stderr.is_empty() {
                                ""
                            } else {
                                "\nIts stderr:\n"
                            };
                            StartError(format!("{}{heading}{stderr}", why.reason))
                        })?;
                idle.push(adapter);
                (
                    ClientInfo::from(greeting),
                    jobs.map_or((2 * cores).min(8), usize::from),
                    0,
                )
            }
        };
        let server = Server::builder()
            .address((Ipv4Addr::LOCALHOST, port).into())
            .models(models.clone())
            .start()
            .await;
        let server =
            server.map_err(|error| StartError(format!("cannot listen on port {port}: {error}")))?;
        let (idle, http, hangs, has_reported) =
            (Mutex::new(idle), Default::default(), 0.into(), false.into());
        let runner = Self {
            client,
            jobs,
            models,
            target,
            timeout,
            server,
            http,
            idle,
            hangs,
            has_reported,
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
        let (reports, stderr) = match &self.target {
            Target::Reference | Target::Gateway { .. } => {
                (Ok(reference::play(&self.http, &task).await), String::new())
            }
            Target::Program(launch) => match self.ask_adapter(launch, run, &task, &sandbox).await {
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
            stderr,
        }
    }

    async fn ask_adapter(
        &self,
        launch: &Launch,
        run: &Run,
        task: &Task,
        sandbox: &Sandbox,
    ) -> Result<(Vec<TurnReport>, String), Lost> {
        if self.has_given_up() {
            let reason = format!(
                "Not run: the adapter hung in {HANGS_BEFORE_GIVING_UP} cases and reported on none."
            );
            return Err(Lost {
                why: NoReport {
                    cause: Cause::Other,
                    reason,
                },
                stderr: String::new(),
            });
        }
        let patience = self.timeout.saturating_add(run.case.waiting_time());
        let mut warm = self.idle().pop();
        loop {
            let (is_warm, adapter) = match warm.take() {
                Some(adapter) => (true, adapter),
                None => (false, Adapter::start(launch, self.timeout).await?.0),
            };
            match adapter.play(task, patience).await {
                Ok((adapter, reports, stderr)) => {
                    self.has_reported.store(true, Ordering::Relaxed);
                    self.idle().push(adapter);
                    return Ok((reports, stderr));
                }
                // It may have ended after its last case, which is no fault of this one.
                Err(lost)
                    if is_warm
                        && lost.why.cause == Cause::Ended
                        && sandbox.transcript().exchanges.is_empty() => {}
                Err(lost) => {
                    self.hangs
                        .fetch_add((lost.why.cause == Cause::Overran).into(), Ordering::Relaxed);
                    return Err(lost);
                }
            }
        }
    }

    pub(crate) fn has_given_up(&self) -> bool {
        self.hangs.load(Ordering::Relaxed) >= HANGS_BEFORE_GIVING_UP
            && !self.has_reported.load(Ordering::Relaxed)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Adapter>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the adapters end by themselves. Dropping the runner kills them instead.
    pub async fn close(&self) {
        let adapters = std::mem::take(&mut *self.idle());
        futures_util::future::join_all(adapters.into_iter().map(Adapter::close)).await;
    }
}

/// Plays on a task of its own, so that runs use every core. Dropping the future ends the task.
pub(crate) async fn play_apart(runner: &Arc<Runner>, run: Run) -> Played {
    let (mut task, runner) = (JoinSet::new(), runner.clone());
    task.spawn(async move { runner.play(&run).await });
    task.join_all().await.remove(0)
}
