//! Starts a fake and a client, plays runs of cases between them, and has each judged. The suite and the fuzzer use it.

mod adapters;
mod gateway;
mod plain;

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use mockvisor_script::models::Models;
use mockvisor_server::{Sandbox, Server, Transcript};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use self::adapters::AdapterPool;
use self::gateway::{Gateway, Probe};
use crate::adapter::{Launch, Lost};
use crate::case::{Case, Run, task};
use crate::judge::catalog::ADAPTER_ANSWERS;
use crate::judge::{Assignment, Habits, Judgement, judge};
use crate::protocol::{FEATURES, Features, NoReport, Task, TurnReport};
use crate::reference;
use crate::report::ClientInfo;

/// What is under test.
pub enum Target {
    /// The built-in client.
    Reference,
    /// A client, by its adapter.
    Program(Launch),
    /// A gateway, with a client in front of it.
    Gateway {
        /// Its base URL, which starts with `http://`.
        url: String,
        /// The key that its clients send.
        api_key: String,
        /// Headers to add to every request, each as a name and a value.
        headers: Vec<(String, String)>,
        /// The loopback port that it forwards to.
        port: u16,
        /// The client's adapter, or `None` for the built-in client.
        adapter: Option<Launch>,
    },
}

/// What a [`Runner`] is started with.
pub struct Setup {
    /// What is under test.
    pub target: Target,
    /// The models that the fake knows.
    pub models: Arc<Models>,
    /// The rules that the user has let go.
    pub leniency: mockvisor_script::leniency::Leniency,
    /// How many cases run at once, if the user has said.
    pub jobs: Option<NonZeroUsize>,
    /// How long a case may take, beyond the waits in its script.
    pub timeout: Duration,
}

/// Why no case can be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

/// A running fake, and the client that plays against it.
pub struct Runner {
    pub(crate) client: ClientInfo,
    pub(crate) jobs: usize,
    pub(crate) models: Arc<Models>,
    timeout: Duration,
    server: Server,
    http: reference::Http,
    /// `None` for the built-in client.
    adapters: Option<AdapterPool>,

    /// Learned the first time that a verdict depends on them.
    habits: OnceCell<Habits>,
    gateway: Option<Gateway>,
    /// There is a gateway, and its clients speak the Messages API.
    takes_probes: bool,
}

/// A run that is not judged yet.
struct Conversation {
    task: Task,
    transcript: Transcript,
    reports: Result<Vec<TurnReport>, NoReport>,
    stderr: String,
}

pub(crate) struct Played {
    pub judgement: Judgement,
    pub transcript: Transcript,
    /// `None` if the adapter gave none.
    pub reports: Option<Vec<TurnReport>>,
    pub stderr: String,
    pub time: Duration,
}

impl Played {
    /// Whether the adapter gave a report that can be judged.
    pub fn is_reported(&self) -> bool {
        let mut findings = self.judgement.findings.iter();
        self.reports.is_some() && !findings.any(|finding| finding.is(&ADAPTER_ANSWERS))
    }
}

impl Runner {
    /// Starts the fake and the client's adapter, and makes sure that a gateway leads from one to the other.
    pub async fn start(setup: Setup) -> Result<Arc<Self>, StartError> {
        let server = Server::builder()
            .models(setup.models.clone())
            .leniency(&setup.leniency)
            .start()
            .await;
        let server = server.map_err(|error| StartError(format!("cannot listen: {error}")))?;
        let mut runner = Self {
            client: built_in_client("reference", &FEATURES),
            // The built-in client's cases mostly wait, and cost no process.
            jobs: setup.jobs.map_or(32, usize::from),
            models: setup.models,
            timeout: setup.timeout,
            server,
            http: reference::Http::default(),
            adapters: None,

            habits: OnceCell::new(),
            gateway: None,
            takes_probes: false,
        };
        match setup.target {
            Target::Reference => {}
            Target::Program(launch) => {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                runner.jobs = setup.jobs.map_or((2 * cores).min(8), usize::from);
                let hint = launch.hint.clone();
                runner.start_adapter(launch).await?;
                if let Some(hint) = hint {
                    runner.check_client(&hint).await?;
                }
            }
            Target::Gateway {
                url,
                api_key,
                headers,
                port,
                adapter,
            } => {
                // A gateway has one upstream URL and key, so the fake can serve it only one case at a time.
                runner.jobs = 1;
                let features = FEATURES.into_iter().filter(|name| *name != "threads");
                runner.client = built_in_client("gateway", &Vec::from_iter(features));
                if let Some(launch) = adapter {
                    runner.start_adapter(launch).await?;
                }
                let fake = runner.server.base_url();
                let gateway = Gateway::start(url, api_key, &headers, port, &fake).await;
                runner.gateway = Some(gateway.map_err(StartError)?);
                runner.check_gateway().await?;
            }
        }
        Ok(Arc::new(runner))
    }

    async fn start_adapter(&mut self, launch: Launch) -> Result<(), StartError> {
        let hint = launch.hint.clone();
        let started = AdapterPool::start(launch, self.server.base_url(), self.timeout).await;
        let pool = started.map_err(|Lost { why, stderr }| {
            let mut parts = vec![why.reason];
            if !stderr.is_empty() {
                parts.push(format!("Its stderr:\n{}", stderr.trim_end()));
            }
            parts.extend(hint);
            StartError(parts.join("\n"))
        })?;
        self.client = ClientInfo::from(&pool.greeting);
        self.adapters = Some(pool);
        Ok(())
    }

    /// Sends one request to test that the gateway forwards to the fake. If it forwards elsewhere, it gets no more.
    async fn check_gateway(&mut self) -> Result<(), StartError> {
        let (Some(gateway), Some(run)) = (&self.gateway, self.plain_runs(None).into_iter().next())
        else {
            return Ok(());
        };
        let played = self.play(&run).await;
        if played.transcript.exchanges.is_empty() {
            let mut reports = played.reports.into_iter().flatten();
            let reported = reports.find_map(|report| report.error?.message);
            let found = played.judgement.findings.into_iter().next();
            let cause = gateway.failure().or(reported);
            let cause = cause.or(found.map(|it| it.message)).unwrap_or_default();
            return Err(StartError(format!(
                "a request to {} did not reach the fake ({cause}). Start the gateway, and have it forward to {}.",
                gateway.url,
                gateway.upstream_url()
            )));
        }
        self.takes_probes = gateway.saw_messages_api();
        Ok(())
    }

    /// What to tell the user if the client's release is older than its adapter is written for.
    pub fn age_remark(&self) -> Option<String> {
        let ClientInfo { name, version, .. } = &self.client;
        let features = &self.adapters.as_ref()?.greeting.too_old_for;
        (!features.is_empty()).then(|| {
            format!(
                "{name} {version} is too old for part of its adapter, and plays without: {}.",
                features.join(", ")
            )
        })
    }

    /// The cases that a gateway plays beside the built-in ones.
    pub fn gateway_cases() -> impl Iterator<Item = Case> {
        gateway::probe_cases()
    }

    /// Whether the case is a probe that this gateway cannot take, because its clients speak another vendor's API.
    pub(crate) fn leaves_out(&self, case: &Case) -> bool {
        self.gateway.is_some() && !self.takes_probes && Probe::of(case).is_some()
    }

    pub(crate) async fn play(&self, run: &Run) -> Played {
        let Some(gateway) = &self.gateway else {
            let sandbox = self.sandbox_for(run).await;
            return self
                .ask(run, &sandbox, sandbox.base_url(), sandbox.api_key())
                .await;
        };
        gateway.begin_run();
        let sandbox = self
            .server
            .bare_sandbox(run.script_for(&self.client.supports), run.case.speed());
        let Some(probe) = Probe::of(&run.case) else {
            let api_key = gateway.api_key.clone();
            let mut played = self.ask(run, &sandbox, gateway.base_url(), api_key).await;
            gateway.compare(&played.transcript, &mut played.judgement);
            return played;
        };
        let started = Instant::now();
        Played {
            judgement: gateway
                .probe(probe, run.stream, self.timeout, &sandbox)
                .await,
            transcript: sandbox.transcript(),
            reports: Some(Vec::new()),
            stderr: String::new(),
            time: started.elapsed(),
        }
    }

    async fn sandbox_for(&self, run: &Run) -> Sandbox {
        let script = run.script_for(&self.client.supports);
        loop {
            // Only very large cases fill the server, and those in flight make room as they end.
            match self
                .server
                .sandbox_at_speed(script.clone(), run.case.speed())
            {
                Ok(sandbox) => return sandbox,
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Has the client play a run by way of `base_url`, which leads to the sandbox, and has it judged.
    async fn ask(&self, run: &Run, sandbox: &Sandbox, base_url: String, api_key: String) -> Played {
        let started = Instant::now();
        let Conversation {
            task,
            transcript,
            reports,
            stderr,
        } = self.converse(run, sandbox, base_url, api_key).await;
        let ended = Instant::now();
        let habits = match &reports {
            Ok(reports) if Habits::matter_for(&task, &transcript, reports) => self.habits().await,
            _ => Habits::default(),
        };
        let assignment = Assignment {
            run,
            task: &task,
            features: &self.client.supports,
            reports: reports.as_deref(),
            habits,
            ended,
        };
        Played {
            judgement: judge(&transcript, Some(assignment)),
            // Keys are removed only after judging, since the judge compares texts with the case and the report.
            transcript: transcript.without_keys(),
            reports: reports.ok(),
            time: ended - started,
            stderr,
        }
    }

    async fn converse(
        &self,
        run: &Run,
        sandbox: &Sandbox,
        base_url: String,
        api_key: String,
    ) -> Conversation {
        let mut task = task::of(run, &self.client.supports, base_url, api_key);
        if let Some(pool) = &self.adapters {
            pool.greeting.fit(&mut task);
        }
        let (reports, stderr) = match &self.adapters {
            None => (Ok(reference::play(&self.http, &task).await), String::new()),
            Some(pool) => match pool.play(&task, run.case.waiting_time(), sandbox).await {
                Ok((reports, stderr)) => (Ok(reports), stderr),
                Err(Lost { why, stderr }) => (Err(why), stderr),
            },
        };
        Conversation {
            task,
            transcript: sandbox.verbatim_transcript(),
            reports,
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

fn built_in_client(name: &str, supports: &[&str]) -> ClientInfo {
    ClientInfo {
        name: name.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        supports: Features::new(supports),
        runs_vendor_loop: false,
    }
}

/// Plays runs concurrently, and yields each with its index as it ends. A run that the client cannot play gives `None`.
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
