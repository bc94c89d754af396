//! The ways in which a request changes the state.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use super::arrivals::Arrivals;
use super::batches::Batch;
use super::cache::Writes;
use super::faults::{Attempts, SpoiledRequest};
use super::files::File;
use super::fingerprints::Fingerprint;
use super::rate_limit::Limiter;
use super::served::Memory;
use super::threads;
use super::varying::VariationCount;
use super::waits::Wait;
use super::{State, Takeover};
use crate::protocol::ids::Digest;

/// One change to the state. If it was worked out from a value that another request may change meanwhile, it carries
/// that value, so that a conflict can be detected.
#[derive(Clone)]
pub(crate) enum Change {
    AdvanceClock {
        ms: u64,
    },
    Wait(Wait),
    CountAttempts {
        fault: Digest,
        before: Option<Attempts>,
        after: Attempts,
    },
    KeepSpoiled {
        key: Digest,
        request: SpoiledRequest,
    },
    Remember(Memory),
    Arrive {
        served_before: u64,
        after: Arrivals,
    },
    CountVariations {
        before: Vec<VariationCount>,
        after: Vec<VariationCount>,
    },
    WriteCache(Writes),
    KeepFingerprint {
        message_id: String,
        fingerprint: Arc<Fingerprint>,
    },
    TakeOver {
        conversation: Digest,
        takeover: Takeover,
    },
    Charge {
        before: Limiter,
        after: Limiter,
    },
    StoreThread(threads::Stored),
    /// Makes room for other sandboxes' threads.
    ForgetOldestThread,
    AddBatch(Arc<Batch>),
    CancelBatch {
        id: String,
    },
    DeleteBatch {
        id: String,
    },
    AddFile(Arc<File>),
    DeleteFile {
        id: String,
    },
}

impl State {
    /// Whether another request has changed what this change was worked out from.
    pub fn has_outdated(&self, change: &Change) -> bool {
        match change {
            Change::CountAttempts { fault, before, .. } => self.faults.attempts(*fault) != *before,
            Change::Arrive { served_before, .. } => self.arrivals.served != *served_before,
            Change::CountVariations { before, .. } => self.variations != *before,
            Change::StoreThread(stored) => self.threads.has_outdated(stored),
            Change::Charge { before, .. } => self.limiter != *before,
            Change::AddBatch(batch) => !self.batches.has_room_for(batch.weight),
            Change::AddFile(file) => !self.files.has_room_for(file),
            _ => false,
        }
    }

    pub fn apply(&mut self, change: Change) {
        // The year 9000, so that any timestamp derived from the clock still has four digits of year.
        const LATEST_MS: u64 = 221_845_392_000_000;
        match change {
            Change::AdvanceClock { ms } => {
                self.leading_wait = None;
                self.now_ms = self.now_ms.saturating_add(ms).min(LATEST_MS)
            }
            Change::Wait(wait) => {
                let start_ms = wait.start_ms(self.now_ms, &mut self.leading_wait);
                self.now_ms = start_ms
                    .saturating_add(wait.ms)
                    .clamp(self.now_ms, LATEST_MS);
            }
            Change::CountAttempts { fault, after, .. } => self.faults.count(fault, after),
            Change::KeepSpoiled { key, request } => self.faults.keep(key, request),
            Change::Remember(memory) => self.served.remember(memory),
            Change::Arrive { after, .. } => self.arrivals = after,
            Change::CountVariations { after, .. } => self.variations = after,
            Change::WriteCache(writes) => self.cache.commit(writes),
            Change::KeepFingerprint {
                message_id,
                fingerprint,
            } => {
                let weight = fingerprint.weight();
                self.fingerprints.insert(message_id, fingerprint, weight)
            }
            Change::TakeOver {
                conversation,
                takeover,
            } => self.takeovers.insert(conversation, takeover, 1),
            Change::Charge { after, .. } => self.limiter = after,
            Change::StoreThread(stored) => self.threads.store(stored),
            Change::ForgetOldestThread => self.threads.forget_oldest(),
            Change::AddBatch(batch) => self.batches.add(batch),
            Change::CancelBatch { id } => self.batches.cancel(&id, self.now_ms),
            Change::DeleteBatch { id } => self.batches.delete(&id),
            Change::AddFile(file) => self.files.add(file),
            Change::DeleteFile { id } => self.files.delete(&id),
        }
    }
}

/// One request's own view of the state, with the changes that it has made so far.
pub(crate) struct Draft<'a> {
    state: Cow<'a, State>,
    changes: Vec<Change>,
}

impl<'a> Draft<'a> {
    pub fn of(state: &'a State) -> Self {
        Self {
            state: Cow::Borrowed(state),
            changes: Vec::new(),
        }
    }

    pub fn change(&mut self, change: Change) {
        self.state.to_mut().apply(change.clone());
        self.changes.push(change);
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes
    }
}

impl Deref for Draft<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}
