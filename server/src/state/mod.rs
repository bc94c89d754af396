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
pub(crate) mod fingerprints;
pub(crate) mod rate_limit;
pub(crate) mod threads;
pub(crate) mod varying;

use self::arrivals::Arrivals;
use self::batches::Batches;
use self::bounded::Bounded;
use self::cache::Cache;
pub(crate) use self::change::{Change, Draft};
use self::files::Files;
use self::fingerprints::Fingerprints;
use self::rate_limit::Limiter;
use self::threads::Threads;
use self::varying::VariationCount;
use crate::limits::{MAX_FAULT_COUNTERS, MAX_FINGERPRINT_BYTES, MAX_TAKEOVERS};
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
    pub fingerprints: Fingerprints,
    /// The conversations that a fallback model has taken over.
    pub takeovers: Bounded<Digest, Takeover>,
    pub limiter: Limiter,
    pub threads: Threads,
    pub batches: Batches,
    pub files: Files,
}

/// The fallback model to which a conversation's later turns go, and until when.
#[derive(Clone)]
pub(crate) struct Takeover {
    pub model: String,
    pub until_ms: u64,
}

impl Default for State {
    fn default() -> Self {
        Self {
            now_ms: EPOCH_MS,
            attempts: Bounded::new(MAX_FAULT_COUNTERS),
            arrivals: Arrivals::default(),
            variations: Vec::new(),
            cache: Cache::default(),
            fingerprints: Bounded::new(MAX_FINGERPRINT_BYTES),
            takeovers: Bounded::new(MAX_TAKEOVERS),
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
