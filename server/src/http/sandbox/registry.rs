//! The sandboxes of one server.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use mockvisor_script::Script;

use super::SandboxState;
use super::record::{Bounds, Records};
use super::thread_limit::{self, ThreadLimit};
use super::waiting::{Giver, WaitingRoom};
use crate::http::lock::lock;
use crate::limits::{
    MAX_ALL_THREADS_BYTES, MAX_ALL_TRANSCRIPTS_BYTES, MAX_SANDBOX_SCRIPT_BYTES, MAX_SANDBOXES, MB,
    WAIT_FOR_PERSON,
};
use crate::protocol::ids::Digest;

/// The sandbox that the bare URL reaches, unless one script was given.
pub const DEFAULT: &str = "default";

/// Finds a script that was not loaded up front, by name.
pub type Library = fn(&str) -> Option<Script>;

pub(crate) struct Registry {
    pub speed: f64,
    pub default_id: String,
    library: Option<Library>,
    /// Lifts the bounds on transcripts to this many bytes.
    transcript_bytes: Option<usize>,
    /// A person answers what the scripts cannot.
    pub is_interactive: bool,
    /// What all transcripts weigh together.
    recorded: Arc<AtomicUsize>,
    thread_limit: ThreadLimit,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    sandboxes: BTreeMap<String, Arc<SandboxState>>,
    /// Those that are named after a script, and so come back empty when deleted.
    named: HashSet<String>,
    /// Deleted ones, kept only where every exchange is to be judged.
    retired: Vec<Arc<SandboxState>>,
    created: u64,
    script_bytes: usize,
}

/// The server already holds as many sandboxes as it may.
#[derive(Debug, thiserror::Error)]
#[error(
    "a server holds at most {MAX_SANDBOXES} sandboxes and {} MB of their scripts. Delete those that are done with.",
    MAX_SANDBOX_SCRIPT_BYTES / MB
)]
#[non_exhaustive]
pub struct TooManySandboxes;

impl Registry {
    pub fn new(
        speed: f64,
        default_id: String,
        library: Option<Library>,
        transcript_bytes: Option<usize>,
        is_interactive: bool,
    ) -> Self {
        let registry = Self {
            speed,
            default_id,
            library,
            transcript_bytes,
            is_interactive,
            recorded: Arc::default(),
            thread_limit: ThreadLimit::default(),
            inner: Mutex::default(),
        };
        registry.load(&registry.default_id, Script::default());
        registry
    }

    fn open(&self, id: &str, script: Script, speed: f64) -> Arc<SandboxState> {
        Arc::new(self.new_sandbox(id, script, speed))
    }

    fn new_sandbox(&self, id: &str, script: Script, speed: f64) -> SandboxState {
        let bounds = self
            .transcript_bytes
            .map_or(Bounds::Usual, |_| Bounds::Lifted);
        let records = Records::new(self.recorded.clone(), bounds);
        let mut sandbox = SandboxState::new(id.into(), script, speed, records);
        if self.is_interactive {
            sandbox.waiting_room = Some(Arc::new(WaitingRoom::new(Giver::Person, WAIT_FOR_PERSON)));
        }
        sandbox
    }

    /// Serves a script under its name. A sandbox of that name keeps its state and transcript.
    pub fn load(&self, name: &str, script: Script) -> Arc<SandboxState> {
        let mut inner = lock(&self.inner);
        inner.named.insert(name.into());
        let sandbox = inner
            .sandboxes
            .entry(name.into())
            .or_insert_with(|| self.open(name, script.clone(), self.speed));
        *lock(&sandbox.script) = script;
        sandbox.clone()
    }

    /// Starts the bare URL's sandbox afresh.
    pub fn replace_default(&self, script: Script, speed: f64) -> Arc<SandboxState> {
        let sandbox = self.open(&self.default_id, script, speed);
        lock(&self.inner)
            .sandboxes
            .insert(self.default_id.clone(), sandbox.clone());
        sandbox
    }

    pub fn create(
        &self,
        script: Script,
        speed: f64,
    ) -> Result<Arc<SandboxState>, TooManySandboxes> {
        self.create_with(script, speed, |_| {})
    }

    /// `prepare` gets the sandbox before any request can.
    pub fn create_with(
        &self,
        script: Script,
        speed: f64,
        prepare: impl FnOnce(&mut SandboxState),
    ) -> Result<Arc<SandboxState>, TooManySandboxes> {
        let mut inner = lock(&self.inner);
        let script_bytes = inner.script_bytes + script.0.size;
        if inner.sandboxes.len() - inner.named.len() >= MAX_SANDBOXES
            || script_bytes > MAX_SANDBOX_SCRIPT_BYTES
        {
            return Err(TooManySandboxes);
        }
        (inner.created, inner.script_bytes) = (inner.created + 1, script_bytes);
        let id = format!(
            "sb{:012x}",
            Digest::default().with_number(inner.created).0 >> 80
        );
        let mut sandbox = self.new_sandbox(&id, script, speed);
        prepare(&mut sandbox);
        let sandbox = Arc::new(sandbox);
        inner.sandboxes.insert(id, sandbox.clone());
        Ok(sandbox)
    }

    pub fn get(&self, id: &str) -> Option<Arc<SandboxState>> {
        let id = if id == DEFAULT { &self.default_id } else { id };
        let known = lock(&self.inner).sandboxes.get(id).cloned();
        known.or_else(|| Some(self.load(id, self.library?(id)?)))
    }

    pub fn all(&self) -> Vec<Arc<SandboxState>> {
        lock(&self.inner).sandboxes.values().cloned().collect()
    }

    /// Keeps all transcripts together within their bound. The oldest exchanges go, whichever sandbox has them.
    pub fn trim_transcripts(&self) {
        let most = self.transcript_bytes.unwrap_or(MAX_ALL_TRANSCRIPTS_BYTES);
        let recorded = || self.recorded.load(Ordering::Relaxed);
        if recorded() <= most {
            return;
        }
        let sandboxes = [self.all(), self.retired()].concat();
        let oldest =
            |index: usize| Some((Reverse(lock(&sandboxes[index].records).oldest()?), index));
        let mut queue: BinaryHeap<_> = (0..sandboxes.len()).filter_map(oldest).collect();
        // Some room is made, so that not every request has to look at every sandbox.
        let goal = most - most / 64;
        while recorded() > goal
            && let Some((_, index)) = queue.pop()
        {
            lock(&sandboxes[index].records).drop_oldest();
            queue.extend(oldest(index));
        }
    }

    /// Makes room for a thread of this size that a sandbox has stored.
    pub fn count_thread(&self, bytes: usize) {
        if self.thread_limit.count(bytes) {
            thread_limit::enforce(
                &[self.all(), self.retired()].concat(),
                MAX_ALL_THREADS_BYTES,
            );
        }
    }

    pub fn retired(&self) -> Vec<Arc<SandboxState>> {
        lock(&self.inner).retired.clone()
    }

    pub fn delete(&self, sandbox: &Arc<SandboxState>) {
        if let Some(room) = &sandbox.waiting_room {
            room.close();
        }
        let script = lock(&sandbox.script).clone();
        let mut inner = lock(&self.inner);
        if self.transcript_bytes.is_some()
            && !inner
                .retired
                .iter()
                .any(|other| Arc::ptr_eq(other, sandbox))
        {
            inner.retired.push(sandbox.clone());
        }
        if inner.named.contains(&sandbox.id) {
            inner.sandboxes.insert(
                sandbox.id.clone(),
                self.open(&sandbox.id, script, self.speed),
            );
        } else if inner.sandboxes.remove(&sandbox.id).is_some() {
            inner.script_bytes -= script.0.size;
        }
    }
}
