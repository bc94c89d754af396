//! Sockets, sleeps and locks. Everything that decides an answer is elsewhere, and pure.
//!
//! [`listener`] accepts connections, [`api`] reads API requests and finds their [`sandbox`], and [`arrival`]
//! plays and records them, after a [`wait`] for steps if need be. [`body`] moves their bytes, or
//! [`session_stream`] a session's events. [`control`] is the `/_mock` routes, [`fixtures`] what they need
//! from the harness, and [`server`] is the handle that users hold.

mod api;
mod arrival;
mod body;
mod compression;
pub(crate) mod control;
pub(crate) mod fixtures;
mod gzip;
mod listener;
mod lock;
mod log_line;
pub(crate) mod sandbox;
pub(crate) mod server;
mod session_stream;
mod wait;

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Instant;

use jiff::Timestamp;

use self::control::explorations::Explorations;
use self::fixtures::FixtureSupport;
use self::sandbox::activity::Archive;
use self::sandbox::registry::Registry;
use crate::fake::Fake;

type Log = Box<dyn Fn(&str) + Send + Sync>;

/// What every connection shares.
pub(crate) struct Shared {
    fake: Fake,
    registry: Registry,
    archive: Archive,
    explorations: Mutex<Explorations>,
    /// One moment by both clocks, so that the inspector can date a request. No answer reads it.
    started: (Timestamp, Instant),
    fixture_support: Option<FixtureSupport>,
    address: SocketAddr,
    log: Option<Log>,
}
