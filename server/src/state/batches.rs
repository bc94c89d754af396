//! Message batches. Items are played when the batch is made; the clock decides when they show.

use bytes::Bytes;

pub(crate) const LIFETIME_MS: u64 = 24 * 60 * 60 * 1000;
const RESULTS_KEPT_MS: u64 = 29 * LIFETIME_MS;

#[derive(Default)]
pub(crate) struct Batches {
    /// Oldest first.
    pub all: Vec<Batch>,
    pub created: u64,
}

pub(crate) struct Batch {
    pub id: String,
    pub created_ms: u64,
    pub takes_ms: u64,
    pub canceled_ms: Option<u64>,
    pub items: Vec<Item>,
}

pub(crate) struct Item {
    pub custom_id: String,
    pub succeeded: bool,
    /// The `result` object.
    pub result: Bytes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Finished,
    Canceled,
    Expired,
}

impl Batch {
    /// When and how it ended, if it has.
    pub fn end(&self, now_ms: u64) -> Option<(u64, Fate)> {
        let (at_ms, fate) = match self.canceled_ms {
            Some(canceled_ms) => (canceled_ms, Fate::Canceled),
            None if self.takes_ms >= LIFETIME_MS => (self.created_ms + LIFETIME_MS, Fate::Expired),
            None => (self.created_ms + self.takes_ms, Fate::Finished),
        };
        (at_ms <= now_ms).then_some((at_ms, fate))
    }

    pub fn archived_ms(&self, now_ms: u64) -> Option<u64> {
        Some(self.created_ms + RESULTS_KEPT_MS).filter(|archived_ms| *archived_ms <= now_ms)
    }

    pub fn weight(&self) -> usize {
        self.items
            .iter()
            .map(|item| item.custom_id.len() + item.result.len())
            .sum()
    }
}
