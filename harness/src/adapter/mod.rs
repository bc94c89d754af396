//! The harness's side of the adapter protocol.

pub mod environment;
pub mod lifeline;
mod process;

use std::ffi::OsString;
use std::time::Duration;

use mockvisor_script::text::excerpt;
use tokio::time::timeout;

use self::process::Process;

use crate::protocol::{self, Greeting, NoReport, NoReportKind, Task, TaskReport, TurnReport};

/// A large client takes several seconds to import, and longer on a busy machine.
const STARTUP_ALLOWANCE: Duration = Duration::from_secs(30);

/// How to start an adapter.
#[derive(Clone, Debug)]
pub struct Launch {
    /// A path, or a name to look for on `PATH`.
    pub program: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Variables to set, beside those that it inherits.
    pub env: Vec<(OsString, OsString)>,
    /// Advice to show if the client does not start. Only clients that Mockvisor installed have it, and they are tested
    /// with one plain request before any case.
    pub hint: Option<String>,
}

pub(crate) struct Adapter(Process);

/// Why an adapter gave no greeting or report, with the end of its stderr.
pub(crate) struct Lost {
    pub why: NoReport,
    pub stderr: String,
}

impl Lost {
    pub fn before_starting(reason: String) -> Self {
        let kind = NoReportKind::Other;
        Self {
            why: NoReport { kind, reason },
            stderr: String::new(),
        }
    }
}

impl Adapter {
    pub async fn start(
        launch: &Launch,
        base_url: &str,
        patience: Duration,
    ) -> Result<(Self, Greeting), Lost> {
        let process = Process::spawn(launch, base_url).map_err(|error| {
            let program = launch.program.display();
            Lost::before_starting(format!(
                "The adapter `{program}` could not be started: {error}."
            ))
        })?;
        let read = |line: &[u8]| {
            let greeting: Greeting = protocol::read_line(line)?;
            match greeting.protocol {
                protocol::VERSION => Ok(greeting),
                other => Err(format!(
                    "it speaks protocol {other}, and this harness speaks {}",
                    protocol::VERSION
                )),
            }
        };
        Self(process)
            .exchange(
                None,
                "greeting",
                patience.saturating_add(STARTUP_ALLOWANCE),
                read,
            )
            .await
    }

    /// Gives the adapter back, with its report and what it printed on stderr meanwhile.
    pub async fn play(
        self,
        task: &Task,
        patience: Duration,
    ) -> Result<(Self, Vec<TurnReport>, String), Lost> {
        let line = serde_json::to_string(task).expect("a task has only string keys");
        let read = |line: &[u8]| {
            let answer: TaskReport = protocol::read_line(line)?;
            if answer.id == task.id {
                Ok(answer)
            } else {
                Err(format!("its `id` should be {:?}", task.id))
            }
        };
        self.0.take_stderr();
        let (adapter, answer) = self.exchange(Some(&line), "report", patience, read).await?;
        let stderr = adapter.0.take_stderr();
        Ok((adapter, answer.turns, stderr))
    }

    pub async fn close(self) {
        self.0.close().await;
    }

    /// Writes `request` if there is one, and reads the next line. If that fails, the process is killed.
    async fn exchange<T>(
        mut self,
        request: Option<&str>,
        awaited: &str,
        patience: Duration,
        read: impl Fn(&[u8]) -> Result<T, String>,
    ) -> Result<(Self, T), Lost> {
        let line = timeout(patience, async {
            if let Some(request) = request {
                self.0.write_line(request).await;
            }
            self.0.read_line().await
        });
        let line = line.await;
        let (kind, reason) = match &line {
            Ok(Ok(line)) => match read(line) {
                Ok(value) => return Ok((self, value)),
                Err(problem) => {
                    let shown = String::from_utf8_lossy(&line[..line.len().min(1200)]);
                    let (problem, shown) = (excerpt(&problem, 300), excerpt(shown.trim(), 300));
                    (
                        NoReportKind::Other,
                        format!(
                            "The adapter printed a line that is no {awaited} ({problem}): {shown}"
                        ),
                    )
                }
            },
            Ok(Err(instead)) => (
                NoReportKind::Ended,
                format!("The adapter {instead} before its {awaited}."),
            ),
            Err(_) => {
                let seconds = patience.as_secs();
                (
                    NoReportKind::Overran,
                    format!(
                        "The adapter gave no {awaited} within {seconds} s. `--timeout` allows more."
                    ),
                )
            }
        };
        Err(Lost {
            why: NoReport { kind, reason },
            stderr: self.0.kill().await,
        })
    }
}
