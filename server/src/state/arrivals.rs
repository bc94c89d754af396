//! How far a script with `in_order: true` has got.

use rpds::HashTrieMapSync;

use crate::protocol::ids::Digest;

/// The one part of the state that decides a place in the script, and only where the script asks.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    /// The steps that this is the progress of. Other steps start from the beginning.
    pub script: Digest,
    /// How many responses have been served.
    pub served: u64,
    /// Every entry before this one is used up, or has a `when`.
    pub first_open: usize,
    /// The first op that has not played, for each entry that has begun.
    pub next: HashTrieMapSync<usize, usize>,
    /// The last response was paused.
    pub paused: bool,
}
