//! Ends a child process when this one ends, even by a signal that leaves it no time to clean up.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// A shell that waits on a pipe from this process, and kills the child when the pipe closes.
///
/// Dropping it ends the shell and leaves the child alone. Drop it once the child has ended, since the system may give
/// the child's id to another process. It does nothing on systems other than Unix.
pub struct Lifeline {
    watcher: Option<Child>,
    /// Held outside `watcher`, so that it closes only after `drop` has killed the shell.
    _pipe: Option<tokio::process::ChildStdin>,
}

impl Lifeline {
    /// For a child that shares our process group, as one that uses the terminal must.
    pub fn for_process(child: &Child) -> io::Result<Self> {
        Self::watch(child.id().map(i64::from))
    }

    /// For a child that leads a process group, and all of that group.
    pub fn for_group(leader: &Child) -> io::Result<Self> {
        Self::watch(leader.id().map(|id| -i64::from(id)))
    }

    fn watch(target: Option<i64>) -> io::Result<Self> {
        let Some(target) = target.filter(|_| cfg!(unix)) else {
            return Ok(Self {
                watcher: None,
                _pipe: None,
            });
        };
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("read line; kill -s KILL -- {target}")])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // A signal to our whole group must not end the watcher too.
        #[cfg(unix)]
        command.process_group(0);
        let mut watcher = command.spawn()?;
        Ok(Self {
            _pipe: watcher.stdin.take(),
            watcher: Some(watcher),
        })
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            let _ = watcher.start_kill();
        }
    }
}
