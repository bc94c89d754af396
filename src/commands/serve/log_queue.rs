//! A log that never makes a request wait. A thread writes the lines, and those that find no room
//! are counted and dropped, as when stderr is a pipe that nobody reads.

use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mockvisor_script::text::printable;

use crate::output::log;

/// A line is dropped if this many bytes are waiting to be written.
const MAX_WAITING_BYTES: usize = 1 << 20;
/// How long the last lines may hold up the exit.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// A handle to the log. Its clones write to the same one.
#[derive(Clone, Default)]
pub struct LogQueue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: String,
    dropped: u64,
    is_writing: bool,
}

impl LogQueue {
    /// Starts the thread that writes.
    pub fn to_stderr() -> Self {
        let handle = Self::default();
        let writer = handle.clone();
        std::thread::spawn(move || {
            loop {
                writer.write_next();
            }
        });
        handle
    }

    /// Adds a line, with its control characters made harmless.
    pub fn push(&self, line: &str) {
        let line = printable(line);
        let mut queue = self.lock();
        if queue.waiting.len() >= MAX_WAITING_BYTES {
            queue.dropped += 1;
            return;
        }
        queue.waiting.push_str(&line);
        queue.waiting.push('\n');
        self.0.changed.notify_all();
    }

    /// Waits a short while for the lines to be written.
    pub fn finish(&self) {
        let is_busy = |queue: &mut Queue| queue.is_writing || !queue.waiting.is_empty();
        let changed = &self.0.changed;
        drop(changed.wait_timeout_while(self.lock(), LAST_WRITE, is_busy));
    }

    fn write_next(&self) {
        let changed = &self.0.changed;
        let mut queue = changed
            .wait_while(self.lock(), |queue| queue.waiting.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        let lines = mem::take(&mut queue.waiting);
        let dropped = mem::take(&mut queue.dropped);
        queue.is_writing = true;
        drop(queue);

        log(lines.trim_end_matches('\n'));
        if dropped > 0 {
            log(&format!(
                "warning: stderr was not read in time, so log lines were dropped: {dropped}"
            ));
        }
        self.lock().is_writing = false;
        changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
