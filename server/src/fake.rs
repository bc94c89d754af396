//! What holds for a whole server, whichever sandbox a request goes to.

use std::sync::Arc;

use mockvisor_script::leniency::Leniency;
use mockvisor_script::models::Models;

use crate::seal::Sealer;

/// The settings that every answer depends on.
#[derive(Clone)]
pub struct Fake {
    pub(crate) seed: u64,
    pub(crate) sealer: Sealer,
    pub(crate) models: Arc<Models>,
    pub(crate) accept_foreign_blobs: bool,
    pub(crate) leniency: Leniency,
}

impl Fake {
    /// With `accept_foreign_blobs`, signatures and advice that were sealed elsewhere pass unchecked.
    pub fn new(seed: u64, models: Arc<Models>, accept_foreign_blobs: bool) -> Self {
        Self {
            seed,
            sealer: Sealer::new(seed),
            models,
            accept_foreign_blobs,
            leniency: Leniency::default(),
        }
    }

    /// The same fake, with these rules let go.
    pub fn with_leniency(self, leniency: Leniency) -> Self {
        Self { leniency, ..self }
    }
}
