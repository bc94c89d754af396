//! What holds for a whole server, whichever sandbox a request goes to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api;
use crate::engine::Engine;
use crate::models::Models;
use crate::rules::Review;
use crate::script::Script;
use crate::seal::Sealer;

pub struct Fake {
    pub(crate) seed: u64,
    pub(crate) sealer: Sealer,
    pub(crate) models: Arc<Models>,
    pub(crate) accept_foreign_blobs: bool,
}

impl Fake {
    pub fn new(seed: u64, models: Arc<Models>, accept_foreign_blobs: bool) -> Self {
        Self { seed, sealer: Sealer::new(seed), models, accept_foreign_blobs }
    }

    /// Every rule that a request body breaks, with no server and no state.
    pub fn review(&self, body: &[u8], betas: &str, script: &Script) -> Review {
        let engine = Engine { fake: self, script, state: &Mutex::default() };
        match api::parse(body) {
            Ok(body) => engine.review(&body, betas, false).2,
            Err(error) => {
                Review { violations: error.into_violation().into_iter().collect(), notes: Vec::new() }
            }
        }
    }
}

/// A panic in one request must not take its sandbox down with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
