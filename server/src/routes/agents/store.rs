//! The agents, environments and sessions of one sandbox, within their bounds.

use std::collections::BTreeMap;

use super::agent::SavedAgent;
use super::environment::Environment;
use super::session::Session;
use crate::limits::{MAX_AGENTS, MAX_AGENTS_BYTES, MAX_ENVIRONMENTS, MAX_SESSIONS, MB};
use crate::protocol::ids;
use crate::protocol::time::Moment;
use crate::routes::Context;
use crate::routes::error::ApiError;
use crate::rule_catalog::RuleId;

pub(crate) struct Store {
    pub(super) agents: Collection<SavedAgent>,
    pub(super) environments: Collection<Environment>,
    pub(super) sessions: Collection<Session>,
    /// A transcript still reads the streams of these from their logs.
    pub(super) deleted_sessions: BTreeMap<String, Session>,
    /// The JSON text that all of them have taken in and produced.
    pub(super) bytes: usize,
}

pub(super) struct Collection<T> {
    noun: &'static str,
    id_prefix: &'static str,
    most: usize,
    /// Each with its number in the order of creation.
    held: BTreeMap<String, (u64, T)>,
    created: u64,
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

impl<T> Collection<T> {
    fn new(noun: &'static str, id_prefix: &'static str, most: usize) -> Self {
        Self {
            noun,
            id_prefix,
            most,
            held: BTreeMap::new(),
            created: 0,
        }
    }

    pub fn get(&self, id: &str) -> Result<&T, ApiError> {
        let (_, item) = self.held.get(id).ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn get_mut(&mut self, id: &str) -> Result<&mut T, ApiError> {
        let (_, item) = self
            .held
            .get_mut(id)
            .ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn remove(&mut self, id: &str) -> Result<T, ApiError> {
        let (_, item) = self
            .held
            .remove(id)
            .ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn ids(&self) -> Vec<String> {
        self.held.keys().cloned().collect()
    }

    /// Oldest first, each with its number.
    pub fn numbered(&self) -> impl Iterator<Item = (u64, &T)> {
        let mut all: Vec<(u64, &T)> = self
            .held
            .values()
            .map(|(number, item)| (*number, item))
            .collect();
        all.sort_by_key(|(number, _)| *number);
        all.into_iter()
    }

    /// The id for the next one, if there is room for it.
    pub fn next_id(&self, context: &Context) -> Result<String, ApiError> {
        if self.held.len() >= self.most {
            return Err(full(&format!(
                "a sandbox holds at most {} {}s",
                self.most, self.noun
            )));
        }
        let sandbox = context.script.0.digest.with_number(context.fake.seed);
        Ok(ids::plain(
            self.id_prefix,
            sandbox.with(self.noun).with_number(self.created).0,
        ))
    }

    pub fn put(&mut self, id: String, item: T) {
        self.held.insert(id, (self.created, item));
        self.created += 1;
    }
}

pub(super) fn not_found(noun: &str, id: &str) -> ApiError {
    ApiError::new(RuleId::NotFound, format!("The {noun} {id} was not found."))
}

fn full(limit: &str) -> ApiError {
    ApiError::new(
        RuleId::Capacity,
        format!("mockvisor: {limit}. Use another sandbox, or delete this one."),
    )
}
