//! What is kept of a request that has opted in to cache diagnostics, by the id of its response.

use std::sync::Arc;

use super::bounded::Bounded;
use crate::protocol::ids::Digest;

pub(crate) type Fingerprints = Bounded<String, Arc<Fingerprint>>;

/// Hashes of the parts of a request.
pub(crate) struct Fingerprint {
    pub model: Digest,
    pub tools: Digest,
    pub system: Piece,
    /// The betas, and the parameters that shape the prompt.
    pub settings: Digest,
    /// One for each block of the messages.
    pub blocks: Vec<Piece>,
}

pub(crate) struct Piece {
    pub digest: Digest,
    pub tokens: u64,
}

impl Fingerprint {
    /// Differs whenever any part does.
    pub fn digest(&self) -> Digest {
        let blocks = self.blocks.iter().map(|block| block.digest);
        let parts = [self.tools, self.system.digest, self.settings]
            .into_iter()
            .chain(blocks);
        parts.fold(self.model, |digest, part| digest.with_number(part.0))
    }

    /// Roughly the bytes that keeping it takes.
    pub(super) fn weight(&self) -> usize {
        512 + size_of_val(&self.blocks[..])
    }
}
