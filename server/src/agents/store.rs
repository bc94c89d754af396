//! The agents, environments and sessions of one sandbox, within their bounds.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::watch;

use super::agent::Agent;
use super::session::Session;
use crate::api::error::ApiError;
use crate::engine::Engine;
use crate::ids;
use crate::limits::{MAX_AGENTS, MAX_AGENTS_BYTES, MAX_ENVIRONMENTS, MAX_SESSIONS, MB};
use crate::rules::catalog::{CAPACITY, NOT_FOUND};

pub(crate) struct Store {
    pub(super) agents: Shelf<Agent>,
    pub(super) environments: Shelf<Value>,
    pub(super) sessions: Shelf<Watched>,
    /// The JSON text that all of them have taken in and produced.
    pub(super) bytes: usize,
}

/// A session has its own lock, which is taken before the sandbox's, since it calls the engine.
pub(super) struct Watched {
    pub session: Mutex<Session>,
    /// Wakes the session's streams.
    pub changed: watch::Sender<()>,
}

pub(super) struct Shelf<T> {
    noun: &'static str,
    id_prefix: &'static str,
    most: usize,
    held: BTreeMap<String, Arc<T>>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            agents: Shelf::new("agent", "agent", MAX_AGENTS),
            environments: Shelf::new("environment", "env", MAX_ENVIRONMENTS),
            sessions: Shelf::new("session", "sesn", MAX_SESSIONS),
            bytes: 0,
        }
    }
}

impl Store {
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

impl<T> Shelf<T> {
    fn new(noun: &'static str, id_prefix: &'static str, most: usize) -> Self {
        Self {
            noun,
            id_prefix,
            most,
            held: BTreeMap::new(),
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<T>, ApiError> {
        self.held
            .get(id)
            .cloned()
            .ok_or_else(|| not_found(self.noun, id))
    }

    /// The id for the next one, if there is room for it.
    pub fn next_id(&self, engine: Engine) -> Result<String, ApiError> {
        if self.held.len() >= self.most {
            return Err(full(&format!(
                "a sandbox holds at most {} {}s",
                self.most, self.noun
            )));
        }
        let sandbox = engine.script.0.digest.with_number(engine.fake.seed);
        Ok(ids::plain(
            self.id_prefix,
            sandbox
                .with(self.noun)
                .with_number(self.held.len() as u64)
                .0,
        ))
    }

    pub fn put(&mut self, id: String, item: T) -> Arc<T> {
        self.held.entry(id).or_insert(Arc::new(item)).clone()
    }
}

pub(super) fn not_found(noun: &str, id: &str) -> ApiError {
    ApiError::new(&NOT_FOUND, format!("The {noun} {id} was not found."))
}

fn full(limit: &str) -> ApiError {
    ApiError::new(
        &CAPACITY,
        format!("mockvisor: {limit}. Use another sandbox, or delete this one."),
    )
}
