//! Everything that a sandbox remembers, as plain data. Only `in_order` lets it decide the place in the script.
//!
//! A [`State`] is cheap to copy, since its collections share their structure. So each request works on
//! a [`Draft`] of its own and returns its [`Change`]s, and no request waits for another.

pub(crate) mod arrivals;
pub(crate) mod batches;
pub(crate) mod bounded;
pub(crate) mod cache;
mod change;
pub(crate) mod files;
pub(crate) mod rate_limit;
pub(crate) mod threads;
pub(crate) mod varying;

use self::arrivals::Arrivals;
use self::batches::Batches;
use self::bounded::Bounded;
use self::cache::Cache;
pub(crate) use self::change::{Change, Draft};
use self::files::Files;
use self::rate_limit::Limiter;
use self::threads::Threads;
use self::varying::VariationCount;
use crate::limits::MAX_FAULT_COUNTERS;
use crate::protocol::ids::{Digest, EPOCH_MS};

#[derive(Clone)]
pub(crate) struct State {
    /// The virtual clock, in Unix milliseconds.
    pub now_ms: u64,
    /// How often each `fail` and `cut` has fired, by conversation and step.
    pub attempts: Bounded<Digest, u32>,
    pub arrivals: Arrivals,
    /// One for each of the script's variations, once any has counted a response.
    pub variations: Vec<VariationCount>,
    pub cache: Cache,
    pub limiter: Limiter,
    pub threads: Threads,
    pub batches: Batches,
    pub files: Files,
}

impl Default for State {
    fn default() -> Self {
        Self {
            now_ms: EPOCH_MS,
            attempts: Bounded::new(MAX_FAULT_COUNTERS),
            arrivals: Arrivals::default(),
            variations: Vec::new(),
            cache: Cache::default(),
            limiter: Limiter::default(),
            threads: Threads::default(),
            batches: Batches::default(),
            files: Files::default(),
        }
    }
}

impl State {
    pub fn attempts(&self, fault: Digest) -> u32 {
        self.attempts.get(&fault).copied().unwrap_or(0)
    }
}
