//! What is known of a request's sender besides the request's body.

use crate::protocol::time::{Moment, real_time};
use crate::state::waits::Wait;

#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub arrived: Moment,
    /// How many attempts it says it has made before this one, as the vendor's SDKs do in a header.
    pub retries: u32,
    /// In a thread: when the response before ended on the virtual clock, or 0 for the first.
    pub thread_idle_since_ms: Option<u64>,
}

impl Caller {
    /// Its wait for a response that takes this much script time.
    pub(super) fn wait(self, ms: u64) -> Wait {
        let Moment { at, speed } = self.arrived;
        Wait {
            ms,
            real: at..at + real_time(ms, speed),
            thread_idle_since_ms: self.thread_idle_since_ms,
        }
    }
}
