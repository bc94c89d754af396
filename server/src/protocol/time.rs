//! How script time maps onto real time. Only `http` reads the real clock, and passes it in.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub at: Instant,
    /// What scripted waits are divided by.
    pub speed: f64,
}

pub(crate) fn real_time(script_ms: u64, speed: f64) -> Duration {
    const YEAR_SECONDS: f64 = 365.0 * 86_400.0;
    Duration::from_secs_f64((script_ms as f64 / 1000.0 / speed).min(YEAR_SECONDS))
}

pub(crate) fn timestamp(unix_ms: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or(jiff::Timestamp::MAX)
}
