//! Server-held threads. Each is one conversation, which only its latest response's id continues.

use std::sync::Arc;
use std::time::Instant;

use super::bounded::Bounded;
use crate::limits::{MAX_THREAD_BYTES, MAX_THREAD_IDS};
use crate::protocol::ids::Digest;

/// How long a thread lasts after its latest response, on the virtual clock.
const LIFETIME_MS: u64 = 5 * 60_000;

/// Pieces of JSON text, ready to be spliced into a continuation.
pub(crate) struct Conversation {
    /// The kept fields, each followed by a comma.
    pub fields: Vec<u8>,
    /// The messages, each after a comma.
    pub messages: Vec<u8>,
    pub is_paused: bool,
}

/// A hash of each field that every request of a thread must repeat, or `None` where it is absent.
pub(crate) type FixedFields = Vec<(&'static str, Option<Digest>)>;

pub(crate) struct Thread {
    /// The id of its first response.
    pub first_id: String,
    /// The id that its latest request went on from.
    pub previous_id: Option<String>,
    pub latest_id: String,
    pub stored_ms: u64,
    /// When its latest response has been sent in full, in real time.
    pub finished: Instant,
    pub fixed_fields: FixedFields,
    pub conversation: Conversation,
}

impl Thread {
    pub fn weight(&self) -> usize {
        self.conversation.fields.capacity() + self.conversation.messages.capacity() + 1024
    }
}

#[derive(Clone)]
pub(crate) struct Threads {
    by_first_id: Bounded<String, Arc<Thread>>,
    /// For the id of each response, that of its thread's first.
    first_ids: Bounded<String, String>,
    /// How many stored responses would have had this id. The count makes each of their ids different.
    repeats: Bounded<String, u64>,
}

impl Default for Threads {
    fn default() -> Self {
        Self {
            by_first_id: Bounded::new(MAX_THREAD_BYTES),
            first_ids: Bounded::new(MAX_THREAD_IDS),
            repeats: Bounded::new(MAX_THREAD_IDS),
        }
    }
}

/// A thread as one response leaves it.
#[derive(Clone)]
pub(crate) struct Stored {
    pub thread: Arc<Thread>,
    /// The id that the response would have outside a thread, and how often that had come before.
    pub plain_id: String,
    pub repeats: u64,
}

impl Threads {
    /// The thread that a response belongs to, unless it has expired.
    pub fn of_response(&self, id: &str, now_ms: u64) -> Option<&Arc<Thread>> {
        let thread = self.by_first_id.get(self.first_ids.get(id)?)?;
        (now_ms < thread.stored_ms + LIFETIME_MS).then_some(thread)
    }

    pub fn repeats(&self, plain_id: &str) -> u64 {
        self.repeats.get(plain_id).copied().unwrap_or(0)
    }

    /// Whether another request has taken this one's id, or has continued its thread first.
    pub(super) fn has_outdated(&self, stored: &Stored) -> bool {
        let held = self.by_first_id.get(&stored.thread.first_id);
        self.repeats(&stored.plain_id) != stored.repeats
            || held.map(|thread| &thread.latest_id) != stored.thread.previous_id.as_ref()
    }

    pub(super) fn store(&mut self, stored: Stored) {
        let Stored {
            thread,
            plain_id,
            repeats,
        } = stored;
        let weight = thread.weight();
        self.repeats.insert(plain_id, repeats + 1, 1);
        self.first_ids
            .insert(thread.latest_id.clone(), thread.first_id.clone(), 1);
        self.by_first_id
            .insert(thread.first_id.clone(), thread, weight);
    }

    /// In bytes.
    pub fn weight(&self) -> usize {
        self.by_first_id.weight()
    }

    /// The one that was used longest ago.
    pub fn oldest(&self) -> Option<&Arc<Thread>> {
        self.by_first_id.oldest()
    }

    pub(super) fn forget_oldest(&mut self) {
        self.by_first_id.remove_oldest();
    }
}
