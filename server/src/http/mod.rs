//! Sockets, sleeps and locks. Everything that decides an answer is elsewhere, and pure.
//!
//! [`listener`] accepts connections, [`api`] hands API requests to a [`sandbox`], and [`body`] moves
//! their bytes, or [`session_stream`] a session's events. [`control`] is the `/_mock` routes,
//! [`inspector`] their page, and [`server`] is the handle that users hold.

mod api;
mod body;
mod control;
mod gzip;
mod inspector;
mod listener;
mod lock;
mod log_line;
pub(crate) mod sandbox;
pub(crate) mod server;
mod session_stream;

use std::net::SocketAddr;

use self::sandbox::registry::Registry;
use crate::fake::Fake;

type Log = Box<dyn Fn(&str) + Send + Sync>;

/// What every connection shares.
pub(crate) struct Shared {
    fake: Fake,
    registry: Registry,
    address: SocketAddr,
    log: Option<Log>,
}
