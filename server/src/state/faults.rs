//! How far each `fail` and `cut` has got, and which requests they have spoiled.

use std::time::Instant;

use super::bounded::Bounded;
use crate::limits::MAX_FAULT_COUNTERS;
use crate::protocol::ids::Digest;

#[derive(Clone)]
pub(crate) struct Faults {
    /// By conversation and step.
    attempts: Bounded<Digest, Attempts>,
    /// By something that a shorter retry would have in common with it.
    spoiled: Bounded<Digest, SpoiledRequest>,
}

/// The state of one `fail` or `cut` in one conversation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempts {
    /// It has spoiled so many attempts, and no whole response has followed yet.
    Failing { spoiled: u32, is_repeat: bool },
    /// The response has been served, so the next request fails again. The time is there if the caller that was
    /// served may not be the one that had failed.
    Served { unsure_since: Option<Instant> },
    /// That has happened twice in a short time, so identical requests pass for a while.
    UsedUp { since: Instant },
}

/// What is needed to tell that a later request is a shorter form of this one.
#[derive(Clone, Copy)]
pub(crate) struct SpoiledRequest {
    pub conversation: Digest,
    /// The key of the attempts of the step that spoiled it.
    pub fault: Digest,
    pub turn: usize,
    pub system_prompt: Digest,
    pub blocks: usize,
    pub tokens: u64,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            attempts: Bounded::new(MAX_FAULT_COUNTERS),
            spoiled: Bounded::new(MAX_FAULT_COUNTERS),
        }
    }
}

impl Faults {
    /// `None` if the fault has never fired.
    pub fn attempts(&self, fault: Digest) -> Option<Attempts> {
        self.attempts.get(&fault).copied()
    }

    /// The request that is kept under this key, if it still waits for its retry.
    pub fn awaiting_retry(&self, key: Digest) -> Option<&SpoiledRequest> {
        let request = self.spoiled.get(&key)?;
        matches!(self.attempts(request.fault)?, Attempts::Failing { .. }).then_some(request)
    }

    pub(super) fn count(&mut self, fault: Digest, attempts: Attempts) {
        self.attempts.insert(fault, attempts, 1);
    }

    pub(super) fn keep(&mut self, key: Digest, request: SpoiledRequest) {
        self.spoiled.insert(key, request, 1);
    }
}
