//! How far a script with `in_order: true` has got.

use rpds::HashTrieMapSync;

use super::captures::Captures;
use crate::protocol::ids::Digest;

/// The place of such a script, which no history shows.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    /// A hash of the script's steps. If the script is edited, play starts from the beginning.
    pub script: Digest,
    /// How many responses have been served.
    pub served: u64,
    /// Every entry before this one is used up, or has a `when`.
    pub first_open: usize,
    /// The first op that has not played, for each entry that has begun.
    pub next: HashTrieMapSync<usize, usize>,
    /// What the templates of each unfinished entry have captured.
    pub captures: HashTrieMapSync<usize, Captures>,
    /// The last response was paused.
    pub paused: bool,
}
