//! Everything that a sandbox remembers, as plain data.
//!
//! A [`State`] is cheap to copy, since its collections share their structure. So each request works on
//! a [`Draft`] of its own and returns its [`Change`]s, and no request waits for another.

pub(crate) mod arrivals;
pub(crate) mod batches;
pub(crate) mod bounded;
pub(crate) mod cache;
pub(crate) mod captures;
mod change;
pub(crate) mod faults;
pub(crate) mod files;
pub(crate) mod fingerprints;
pub(crate) mod rate_limit;
pub(crate) mod served;
pub(crate) mod threads;
pub(crate) mod varying;
pub(crate) mod waits;

use self::arrivals::Arrivals;
use self::batches::Batches;
use self::bounded::Bounded;
use self::cache::Cache;
pub(crate) use self::change::{Change, Draft};
use self::faults::Faults;
use self::files::Files;
use self::fingerprints::Fingerprints;
use self::rate_limit::Limiter;
use self::served::ServedAnswers;
use self::threads::Threads;
use self::varying::VariationCount;
use self::waits::LeadingWait;
use crate::limits::{MAX_FINGERPRINT_BYTES, MAX_TAKEOVERS};
use crate::protocol::ids::{Digest, EPOCH_MS};

#[derive(Clone)]
pub(crate) struct State {
    /// The virtual clock, in Unix milliseconds.
    pub now_ms: u64,
    leading_wait: Option<LeadingWait>,
    pub faults: Faults,
    pub served: ServedAnswers,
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
            leading_wait: None,
            faults: Faults::default(),
            served: ServedAnswers::default(),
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
