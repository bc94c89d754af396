//! Message batches. Items are played when the batch is made; the clock decides when they show.

use std::sync::Arc;

use bytes::Bytes;

use crate::limits::{MAX_BATCH_RESULT_BYTES, MAX_BATCHES};

pub(crate) const LIFETIME_MS: u64 = 24 * 60 * 60 * 1000;
const RESULTS_KEPT_MS: u64 = 29 * LIFETIME_MS;

/// Oldest first.
#[derive(Clone, Default)]
pub(crate) struct Batches(Arc<Vec<Arc<Batch>>>);

impl Batches {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn has_room_for(&self, weight: usize) -> bool {
        let held: usize = self.iter().map(|batch| batch.weight).sum();
        self.0.len() < MAX_BATCHES && held + weight <= MAX_BATCH_RESULT_BYTES
    }

    pub(super) fn add(&mut self, batch: Arc<Batch>) {
        Arc::make_mut(&mut self.0).push(batch);
    }

    pub(super) fn cancel(&mut self, id: &str, now_ms: u64) {
        for batch in Arc::make_mut(&mut self.0) {
            if batch.id == id && batch.end(now_ms).is_none() {
                Arc::make_mut(batch).canceled_ms = Some(now_ms);
            }
        }
    }

    pub(super) fn delete(&mut self, id: &str) {
        Arc::make_mut(&mut self.0).retain(|batch| batch.id != id);
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub id: String,
    pub created_ms: u64,
    pub takes_ms: u64,
    pub canceled_ms: Option<u64>,
    pub items: Arc<[Item]>,
    /// The bytes of its items.
    pub weight: usize,
}

pub(crate) struct Item {
    pub custom_id: String,
    pub succeeded: bool,
    /// The `result` object.
    pub result: Bytes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Finished,
    Canceled,
    Expired,
}

impl Batch {
    /// When and how it ended, if it has.
    pub fn end(&self, now_ms: u64) -> Option<(u64, Ending)> {
        let (at_ms, ending) = match self.canceled_ms {
            Some(canceled_ms) => (canceled_ms, Ending::Canceled),
            None if self.takes_ms >= LIFETIME_MS => {
                (self.created_ms + LIFETIME_MS, Ending::Expired)
            }
            None => (self.created_ms + self.takes_ms, Ending::Finished),
        };
        (at_ms <= now_ms).then_some((at_ms, ending))
    }

    pub fn archived_ms(&self, now_ms: u64) -> Option<u64> {
        Some(self.created_ms + RESULTS_KEPT_MS).filter(|archived_ms| *archived_ms <= now_ms)
    }
}
