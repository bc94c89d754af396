//! What holds for a whole server, whichever sandbox a request goes to.

use std::sync::Arc;

use crate::models::Models;
use crate::seal::Sealer;

/// The settings that every answer depends on.
#[derive(Clone)]
pub struct Fake {
    pub(crate) seed: u64,
    pub(crate) sealer: Sealer,
    pub(crate) models: Arc<Models>,
    pub(crate) accept_foreign_blobs: bool,
}

impl Fake {
    /// With `accept_foreign_blobs`, signatures and advice that were sealed elsewhere pass unchecked.
    pub fn new(seed: u64, models: Arc<Models>, accept_foreign_blobs: bool) -> Self {
        Self {
            seed,
            sealer: Sealer::new(seed),
            models,
            accept_foreign_blobs,
        }
    }
}
