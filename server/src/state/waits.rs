//! How the waits of responses move the virtual clock. Waits in a row add up, and parallel ones overlap.

use std::ops::Range;
use std::time::Instant;

/// All the waits of one response.
#[derive(Clone)]
pub(crate) struct Wait {
    pub ms: u64,
    /// From its request's arrival to its end, in real time.
    pub real: Range<Instant>,
    /// In a thread: when the response before it ended on the virtual clock, or 0 for the first.
    pub thread_idle_since_ms: Option<u64>,
}

/// The latest wait that overlapped no earlier one.
#[derive(Clone, Copy)]
pub(crate) struct LeadingWait {
    start_ms: u64,
    real_end: Instant,
    is_in_thread: bool,
}

impl Wait {
    /// When it starts on the virtual clock. Unless it overlaps the leading wait, it takes that one's place.
    pub(super) fn start_ms(&self, now_ms: u64, leading: &mut Option<LeadingWait>) -> u64 {
        leading.take_if(|leading| !self.overlaps(leading));
        let own = LeadingWait {
            start_ms: now_ms,
            real_end: self.real.end,
            is_in_thread: self.thread_idle_since_ms.is_some(),
        };
        leading.get_or_insert(own).start_ms
    }

    /// Whether this wait runs beside the leading one. At a high speed, real time is too short to show that. So a
    /// thread that was idle when another thread's wait began is also taken to wait beside it.
    fn overlaps(&self, leading: &LeadingWait) -> bool {
        let was_ready = |idle_since_ms| leading.is_in_thread && idle_since_ms <= leading.start_ms;
        self.real.start < leading.real_end || self.thread_idle_since_ms.is_some_and(was_ready)
    }
}
