//! Everything that a sandbox remembers. None of it decides the place in the script.

pub(crate) mod batches;
pub(crate) mod bounded;
pub(crate) mod cache;
pub(crate) mod rate_limit;

use std::sync::Arc;

use self::batches::Batches;
use self::bounded::Bounded;
use self::cache::Cache;
use self::rate_limit::Limiter;
use crate::agents::store::Store;
use crate::api::threads::Thread;
use crate::ids::{Digest, EPOCH_MS};
use crate::limits::{MAX_FAULT_COUNTERS, MAX_THREAD_BYTES};

pub(crate) struct State {
    /// The virtual clock, in Unix milliseconds.
    pub now_ms: u64,
    /// How often each `fail` and `cut` has fired, by conversation and step.
    pub attempts: Bounded<Digest, u32>,
    pub cache: Cache,
    pub limiter: Limiter,
    pub threads: Bounded<String, Arc<Thread>>,
    pub batches: Batches,
    pub agents: Store,
}

impl Default for State {
    fn default() -> Self {
        Self {
            now_ms: EPOCH_MS,
            attempts: Bounded::new(MAX_FAULT_COUNTERS),
            cache: Cache::default(),
            limiter: Limiter::default(),
            threads: Bounded::new(MAX_THREAD_BYTES),
            batches: Batches::default(),
            agents: Store::default(),
        }
    }
}

impl State {
    pub fn advance(&mut self, ms: u64) {
        // The year 9000, so that any timestamp derived from the clock still has four digits of year.
        const LATEST_MS: u64 = 221_845_392_000_000;
        self.now_ms = self.now_ms.saturating_add(ms).min(LATEST_MS);
    }
}

pub(crate) fn timestamp(unix_ms: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or(jiff::Timestamp::MAX)
}
