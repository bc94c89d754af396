//! Runs a program once against a fake of its own, and ends it with all its children.

use std::io;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mockvisor_server::{Builder, Script};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::run::{Ending, Run};
use crate::adapter::lifeline::Lifeline;

const MAX_INPUT_BYTES: usize = 64 << 20;
/// Of stdout, and of stderr.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const TRANSCRIPT_BYTES: usize = 1 << 30;
/// How long a child that outlives the program may go on writing its output.
const DRAIN: Duration = Duration::from_millis(200);
/// Children inherit this variable, so it finds those that have left the process group.
const RUN_VARIABLE: &str = "MOCKVISOR_RUN";

/// How to start the program under test, and the fake that it talks to.
pub struct Program<'a> {
    /// Makes the command, given the fake's base URL.
    pub command: &'a dyn Fn(&str) -> Command,
    /// Gives the fake's settings.
    pub fake: &'a dyn Fn() -> Builder,
    /// What each run gets as its stdin.
    pub input: &'a SharedInput,
}

/// When to stop a run that does not end.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// The longest time without a request.
    pub silence: Duration,
    pub requests: usize,
    pub in_all: Option<Duration>,
}

/// An input that is read once and given to every run. A run gets what has come so far, and the rest as it comes,
/// so an input that never ends holds up only a program that waits for it.
pub struct SharedInput(watch::Receiver<Vec<u8>>);

impl SharedInput {
    /// Reads on a thread of its own.
    pub fn read(source: impl io::Read + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        std::thread::spawn(move || {
            let mut source = io::Read::take(source, MAX_INPUT_BYTES as u64 + 1);
            let mut chunk = vec![0; 64 << 10];
            while let Ok(length @ 1..) = io::Read::read(&mut source, &mut chunk) {
                sender.send_modify(|bytes| bytes.extend(&chunk[..length]));
            }
        });
        Self(receiver)
    }

    /// All that has come so far.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.borrow().clone()
    }

    /// Writes the input to the program. It returns when the input ends, or when the program closes its stdin.
    async fn feed(&self, mut stdin: ChildStdin) {
        let mut input = self.0.clone();
        let mut sent = 0;
        loop {
            let fresh = input.borrow_and_update()[sent..].to_vec();
            sent += fresh.len();
            if stdin.write_all(&fresh).await.is_err() || input.changed().await.is_err() {
                return;
            }
        }
    }
}

impl Program<'_> {
    pub(super) async fn run(&self, script: Script, patience: Patience) -> io::Result<Run> {
        let (counter, requests) = watch::channel(0);
        let fake = (self.fake)()
            .script("default", script)
            .transcript_bytes(TRANSCRIPT_BYTES)
            .log(move |_| counter.send_modify(|count| *count += 1));
        let server = fake.start().await?;

        let mut family = Family::new();
        let mut command = (self.command)(&server.base_url());
        command.env(RUN_VARIABLE, &family.mark).kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let started = Instant::now();
        let mut child = command.spawn()?;
        family.leader = child.id();
        let _lifeline = Lifeline::for_group(&child)?;
        let stdin = child.stdin.take().expect("it was piped");
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let pipes = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .expect("they were piped");

        let (ending, time) = {
            let reading = futures_util::future::maybe_done(async {
                tokio::join!(keep(pipes.0, &mut stdout), keep(pipes.1, &mut stderr))
            });
            let mut reading = std::pin::pin!(reading);
            let serving = async {
                tokio::join!(self.input.feed(stdin), &mut reading);
                std::future::pending().await
            };
            let ending = tokio::select! {
                status = child.wait() => Ending::Exited(shell_exit_code(status?)),
                ending = patience.runs_out(requests) => ending,
                never = serving => never,
            };
            let time = started.elapsed();
            if !ending.was_stopped() {
                let _ = timeout(DRAIN, &mut reading).await;
            }
            drop(family);
            // The pipes now close, unless a child was not found and still holds them.
            let _ = timeout(10 * DRAIN, &mut reading).await;
            (ending, time)
        };
        if self.input.0.borrow().len() > MAX_INPUT_BYTES {
            let most = MAX_INPUT_BYTES >> 20;
            return Err(io::Error::other(format!(
                "its stdin is over the limit of {most} MB. Give it a file instead"
            )));
        }
        let logs = server.sandbox_logs();
        let output = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Run {
            exchanges: logs.iter().flat_map(|log| log.exchanges()).collect(),
            ending,
            output: Some(output.join("\n")),
            time,
        })
    }
}

/// Reads a pipe to its end, so that the program is never held up, and keeps the start.
async fn keep(mut pipe: impl AsyncRead + Unpin, kept: &mut Vec<u8>) {
    let _ = (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(kept).await;
    let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
}

/// The exit code as a shell reports it, which for a death by signal is 128 plus the signal.
pub fn shell_exit_code(status: std::process::ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return u8::try_from(128 + signal).unwrap_or(u8::MAX);
    }
    status
        .code()
        .and_then(|code| code.try_into().ok())
        .unwrap_or(1)
}

impl Patience {
    async fn runs_out(self, mut requests: watch::Receiver<usize>) -> Ending {
        let watching = async {
            while *requests.borrow_and_update() <= self.requests {
                if timeout(self.silence, requests.changed()).await.is_err() {
                    return Ending::Silent(self.silence);
                }
            }
            Ending::Runaway(self.requests)
        };
        tokio::select! {
            ending = watching => ending,
            () = sleep(self.in_all.unwrap_or_default()), if self.in_all.is_some() => Ending::StoppedEarly,
        }
    }
}

/// A program and its descendants, which are all killed when this is dropped.
struct Family {
    leader: Option<u32>,
    /// The value of [`RUN_VARIABLE`], which no other run has.
    mark: String,
}

impl Family {
    fn new() -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        Self {
            leader: None,
            mark: format!("{}-{number}", std::process::id()),
        }
    }
}

#[cfg(unix)]
impl Drop for Family {
    fn drop(&mut self) {
        use nix::sys::signal::{Signal::SIGKILL, kill, killpg};
        use nix::unistd::Pid;

        let Some(leader) = self.leader else { return };
        let _ = killpg(Pid::from_raw(leader.cast_signed()), SIGKILL);
        // Agents often start their tools in sessions of their own. Only Linux has `/proc` to find those in.
        let entry = format!("{RUN_VARIABLE}={}", self.mark);
        for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Some(id) = process.file_name().to_str().and_then(|id| id.parse().ok()) else {
                continue;
            };
            let environment = std::fs::read(process.path().join("environ")).unwrap_or_default();
            if environment
                .split(|byte| *byte == 0)
                .any(|one| one == entry.as_bytes())
            {
                let _ = kill(Pid::from_raw(id), SIGKILL);
            }
        }
    }
}
