//! What a compaction block carries besides its summary.

use serde::{Deserialize, Serialize};

use super::history::Block;
use crate::protocol::ids::Digest;

/// Sealed into the block's `signature`, or its `encrypted_content`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SummarySeal {
    /// A hash of the summary.
    pub content: u64,
    /// A hash of the messages that it replaces, so that thinking which is kept after it stays valid.
    pub messages: u128,
    /// The place in the script, as an id.
    pub bookmark: String,
}

impl SummarySeal {
    pub fn of(block: &Block) -> Option<Self> {
        serde_json::from_str(block.opened.as_deref()?).ok()
    }

    /// The text to seal.
    pub fn write(&self) -> String {
        serde_json::to_string(self).expect("numbers and a string serialize")
    }

    pub fn hash(summary: &str) -> u64 {
        Digest::default().with(summary).0 as u64
    }
}
