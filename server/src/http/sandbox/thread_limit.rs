//! The limit on the threads of all sandboxes together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::SandboxState;
use crate::limits::MB;
use crate::state::Change;

/// Weighing every sandbox is too slow for each request, so it waits until this much has been stored.
const WEIGHING_INTERVAL_BYTES: usize = 8 * MB;

#[derive(Default)]
pub(crate) struct ThreadLimit {
    stored_since_weighing: AtomicUsize,
}

impl ThreadLimit {
    /// Counts a thread that was stored. True if the sandboxes are due to be weighed.
    pub fn count(&self, bytes: usize) -> bool {
        let is_due = self
            .stored_since_weighing
            .fetch_add(bytes, Ordering::Relaxed)
            + bytes
            >= WEIGHING_INTERVAL_BYTES;
        if is_due {
            self.stored_since_weighing.store(0, Ordering::Relaxed);
        }
        is_due
    }
}

/// Forgets the threads that were used longest ago, whichever sandbox has them, until the rest stay
/// within `limit` up to the next weighing.
pub(super) fn enforce(sandboxes: &[Arc<SandboxState>], limit: usize) {
    let weight = |index: usize| sandboxes[index].state().threads.weight();
    let oldest = |index: usize| {
        Some(Reverse((
            sandboxes[index].state().threads.oldest()?.finished,
            index,
        )))
    };
    let mut total: usize = (0..sandboxes.len()).map(weight).sum();
    let mut by_age: BinaryHeap<_> = (0..sandboxes.len()).filter_map(oldest).collect();
    while total + WEIGHING_INTERVAL_BYTES > limit
        && let Some(Reverse((_, index))) = by_age.pop()
    {
        let before = weight(index);
        sandboxes[index].apply(vec![Change::ForgetOldestThread]);
        total = (total + weight(index)).saturating_sub(before);
        by_age.extend(oldest(index));
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::super::registry::Registry;
    use super::*;
    use crate::state::threads::{Conversation, Stored, Thread};
    use mockvisor_script::Script;

    fn thread_of_a_megabyte(id: &str, finished: Instant) -> Change {
        let conversation = Conversation {
            fields: Vec::new(),
            messages: vec![0; MB],
            is_paused: false,
        };
        let thread = Thread {
            first_id: id.into(),
            previous_id: None,
            latest_id: id.into(),
            stored_ms: 0,
            finished,
            fixed_fields: Vec::new(),
            conversation,
        };
        Change::StoreThread(Stored {
            thread: Arc::new(thread),
            plain_id: id.into(),
            repeats: 0,
        })
    }

    #[test]
    fn the_oldest_threads_go_whichever_sandbox_has_them() {
        let registry = Registry::new(1.0, "default".into(), None, None, false);
        let sandboxes = ["one", "other"].map(|name| registry.load(name, Script::default()));
        let threads = [(1, "a"), (0, "b"), (1, "c"), (0, "d")];
        let mut finished = Instant::now();
        for (sandbox, id) in threads {
            finished += Duration::from_secs(1);
            sandboxes[sandbox].apply(vec![thread_of_a_megabyte(id, finished)]);
        }
        enforce(&sandboxes, WEIGHING_INTERVAL_BYTES + 3 * MB);
        let is_held = threads.map(|(sandbox, id)| {
            sandboxes[sandbox]
                .state()
                .threads
                .of_response(id, 0)
                .is_some()
        });
        assert_eq!(is_held, [false, false, true, true]);
    }
}
