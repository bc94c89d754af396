//! The processes of one adapter. They are started as needed, and reused from case to case.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use mockvisor_server::Sandbox;

use crate::adapter::{Adapter, Launch, Lost};
use crate::lock::locked;
use crate::protocol::{Greeting, NoReportKind, Task, TurnReport};

/// After this many hangs with no report at all, the remaining cases are not run.
const HANGS_BEFORE_GIVING_UP: usize = 4;

pub(super) struct AdapterPool {
    /// That of the first process.
    pub greeting: Greeting,
    launch: Launch,
    /// Where the clients of cloud platforms are sent.
    base_url: String,
    timeout: Duration,
    idle: Mutex<Vec<Adapter>>,
    hangs: AtomicUsize,
    has_reported: AtomicBool,
}

impl AdapterPool {
    /// Starts the first process.
    pub async fn start(launch: Launch, base_url: String, timeout: Duration) -> Result<Self, Lost> {
        let (adapter, greeting) = Adapter::start(&launch, &base_url, timeout).await?;
        Ok(Self {
            greeting,
            launch,
            base_url,
            timeout,
            idle: Mutex::new(vec![adapter]),
            hangs: AtomicUsize::new(0),
            has_reported: AtomicBool::new(false),
        })
    }

    /// Gives the report, and what the adapter printed on stderr. `waits` is the time that the case itself takes.
    pub async fn play(
        &self,
        task: &Task,
        waits: Duration,
        sandbox: &Sandbox,
    ) -> Result<(Vec<TurnReport>, String), Lost> {
        if self.has_given_up() {
            let reason = format!(
                "Not run: the adapter hung in {HANGS_BEFORE_GIVING_UP} cases and reported on none."
            );
            return Err(Lost::before_starting(reason));
        }
        let patience = self.timeout.saturating_add(waits);
        let mut warm = locked(&self.idle).pop();
        loop {
            let is_warm = warm.is_some();
            let adapter = match warm.take() {
                Some(adapter) => adapter,
                None => {
                    Adapter::start(&self.launch, &self.base_url, self.timeout)
                        .await?
                        .0
                }
            };
            let lost = match adapter.play(task, patience).await {
                Ok((adapter, reports, stderr)) => {
                    self.has_reported.store(true, Ordering::Relaxed);
                    locked(&self.idle).push(adapter);
                    return Ok((reports, stderr));
                }
                Err(lost) => lost,
            };
            // A reused process may have exited after its last case. This case then gets a fresh one.
            let had_ended = is_warm
                && lost.why.kind == NoReportKind::Ended
                && sandbox.transcript().exchanges.is_empty();
            if lost.why.kind == NoReportKind::Overran {
                self.hangs.fetch_add(1, Ordering::Relaxed);
            }
            if !had_ended {
                return Err(lost);
            }
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.hangs.load(Ordering::Relaxed) >= HANGS_BEFORE_GIVING_UP
            && !self.has_reported.load(Ordering::Relaxed)
    }

    pub async fn close(&self) {
        let adapters = std::mem::take(&mut *locked(&self.idle));
        futures_util::future::join_all(adapters.into_iter().map(Adapter::close)).await;
    }
}
