//! The agents, environments and sessions of one sandbox, within their bounds.

use std::collections::BTreeMap;

use super::collection::{Collection, full};
use super::definition::SavedAgent;
use super::environment::Environment;
use super::session::Session;
use crate::limits::{MAX_AGENTS, MAX_AGENTS_BYTES, MAX_ENVIRONMENTS, MAX_SESSIONS, MB};
use crate::protocol::time::Moment;
use crate::routes::Context;
use crate::routes::error::ApiError;

pub(crate) struct Store {
    pub(super) agents: Collection<SavedAgent>,
    pub(super) environments: Collection<Environment>,
    pub(super) sessions: Collection<Session>,
    /// A transcript still reads the streams of these from their logs.
    pub(super) deleted_sessions: BTreeMap<String, Session>,
    /// The JSON text that all of them have taken in and produced.
    pub(super) bytes: usize,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            agents: Collection::new("agent", "agent", MAX_AGENTS),
            environments: Collection::new("environment", "env", MAX_ENVIRONMENTS),
            sessions: Collection::new("session", "sesn", MAX_SESSIONS),
            deleted_sessions: BTreeMap::new(),
            bytes: 0,
        }
    }
}

impl Store {
    /// Works on a session as it is at `now`, and counts the bytes that it gains.
    pub(super) fn with_session<T>(
        &mut self,
        id: &str,
        context: &mut Context,
        now: Moment,
        work: impl FnOnce(&mut Session, &mut Context) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let session = self.sessions.get_mut(id)?;
        session.advance(context, now);
        let result = work(session, context);
        self.bytes += std::mem::take(&mut session.log.new_bytes);
        result
    }

    pub(super) fn make_room(&mut self, bytes: usize) -> Result<(), ApiError> {
        if self.bytes + bytes > MAX_AGENTS_BYTES {
            return Err(full(&format!(
                "a sandbox holds at most {} MB for Managed Agents",
                MAX_AGENTS_BYTES / MB
            )));
        }
        self.bytes += bytes;
        Ok(())
    }
}
