//! A child process that reads and writes lines. Dropping it kills it and its descendants.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mockvisor_script::text::redact_keys;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::lifeline::Lifeline;
use super::{Launch, environment};
use crate::lock::locked;

const MAX_LINE_BYTES: u64 = 64 * 1024 * 1024;
const MAX_STDERR_BYTES: usize = 64 * 1024;
/// How long a pipe is read for once its process has ended.
const DRAIN: Duration = Duration::from_secs(1);

type Tail = Arc<Mutex<VecDeque<u8>>>;

pub(super) struct Process {
    child: Child,
    #[cfg(unix)]
    group: Option<nix::unistd::Pid>,
    _lifeline: Lifeline,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: Tail,
    stderr_reader: JoinHandle<()>,
}

impl Process {
    pub fn spawn(launch: &Launch, base_url: &str) -> io::Result<Self> {
        let mut command = Command::new(&launch.program);
        environment::isolate(&mut command);
        environment::point_platforms_at(&mut command, base_url);
        command
            .args(&launch.args)
            .envs(launch.env.iter().cloned())
            .kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let stderr = Tail::default();
        Ok(Self {
            #[cfg(unix)]
            group: child
                .id()
                .map(|id| nix::unistd::Pid::from_raw(id.cast_signed())),
            _lifeline: Lifeline::for_group(&child)?,
            stdin: child.stdin.take(),
            stdout: BufReader::new(child.stdout.take().expect("it was piped")),
            stderr_reader: tokio::spawn(keep_tail(
                child.stderr.take().expect("it was piped"),
                stderr.clone(),
            )),
            stderr,
            child,
        })
    }

    /// Ignores errors, since the read that follows reports a process that has ended.
    pub async fn write_line(&mut self, line: &str) {
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all([line, "\n"].concat().as_bytes()).await;
        }
    }

    /// The next line that is not blank, or what happened instead.
    pub async fn read_line(&mut self) -> Result<Vec<u8>, String> {
        loop {
            let mut line = Vec::new();
            // A descendant may hold the pipe open after the process itself has ended.
            let ended = async {
                let _ = self.child.wait().await;
                tokio::time::sleep(DRAIN).await;
            };
            let mut limited = (&mut self.stdout).take(MAX_LINE_BYTES);
            let length = tokio::select! {
                length = limited.read_until(b'\n', &mut line) => length.unwrap_or(0) as u64,
                () = ended => 0,
            };
            match length {
                0 => {
                    return Err(match timeout(DRAIN, self.child.wait()).await {
                        Ok(Ok(status)) => format!("exited ({status})"),
                        _ => "closed its stdout".into(),
                    });
                }
                MAX_LINE_BYTES => {
                    return Err(format!(
                        "printed a line over the limit of {} MB",
                        MAX_LINE_BYTES >> 20
                    ));
                }
                _ if line.trim_ascii().is_empty() => {}
                _ => return Ok(line),
            }
        }
    }

    /// The end of what it has printed on stderr since this was last called.
    pub fn take_stderr(&self) -> String {
        let tail = Vec::from(std::mem::take(&mut *locked(&self.stderr)));
        let dropped = if tail.len() == MAX_STDERR_BYTES {
            "(earlier output was dropped)\n"
        } else {
            ""
        };
        format!("{dropped}{}", redact_keys(&String::from_utf8_lossy(&tail)))
    }

    /// Kills it, and returns the end of its stderr.
    pub async fn kill(mut self) -> String {
        self.kill_group();
        let _ = timeout(DRAIN, &mut self.stderr_reader).await;
        self.take_stderr()
    }

    /// Closes its stdin, and gives it a moment to end by itself.
    pub async fn close(mut self) {
        self.stdin = None;
        let _ = timeout(DRAIN, self.child.wait()).await;
    }

    fn kill_group(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.group.take() {
            let _ = nix::sys::signal::killpg(group, nix::sys::signal::Signal::SIGKILL);
        }
        let _ = self.child.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
        self.stderr_reader.abort();
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: Tail) {
    let mut chunk = vec![0; 16 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut tail = locked(&tail);
        tail.extend(&chunk[..length]);
        let excess = tail.len().saturating_sub(MAX_STDERR_BYTES);
        tail.drain(..excess);
    }
}
