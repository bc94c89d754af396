//! Carries bytes and sleeps. Everything that decides an answer is elsewhere, and pure.
//!
//! [`listener`] accepts connections, [`front`] hands API requests to a sandbox and [`body`] moves
//! their bytes, or [`live`] a session's events. [`control`] is the `/_mock` routes,
//! [`inspector`] their page, and [`server`] is the handle that users hold.

mod body;
mod control;
mod front;
mod inspector;
mod listener;
mod live;
mod log_line;
pub(crate) mod server;

use std::net::SocketAddr;

use crate::fake::Fake;
use crate::sandbox::registry::Registry;

type Log = Box<dyn Fn(&str) + Send + Sync>;

/// What every connection shares.
pub(crate) struct Shared {
    fake: Fake,
    registry: Registry,
    address: SocketAddr,
    log: Option<Log>,
}
