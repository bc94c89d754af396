//! What holds for a whole server, whichever sandbox a request goes to.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::http::{HeaderName, HeaderValue, Method};
use bytes::Bytes;

use crate::api::{self, Call};
use crate::engine::Engine;
use crate::limits::MAX_BODY_BYTES;
use crate::models::Models;
use crate::pace::Moment;
use crate::request::ADVISOR_BETA;
use crate::request::history::Block;
use crate::rules::catalog::{ADVISOR_BLOB, THINKING_EDITED, THINKING_SIGNATURE};
use crate::rules::{Review, Violation};
use crate::script::Script;
use crate::seal::{self, Sealer};
use crate::wire::Frame;

pub struct Fake {
    pub(crate) seed: u64,
    pub(crate) sealer: Sealer,
    pub(crate) models: Arc<Models>,
    pub(crate) accept_foreign_blobs: bool,
}

impl Fake {
    pub fn new(seed: u64, models: Arc<Models>, accept_foreign_blobs: bool) -> Self {
        Self {
            seed,
            sealer: Sealer::new(seed),
            models,
            accept_foreign_blobs,
        }
    }

    /// The body of the answer to a Messages request in a new sandbox, with no server. For fuzzers.
    pub fn answer(&self, script: &Script, body: &[u8]) -> Vec<u8> {
        let headers = [
            ("x-api-key", "key"),
            ("anthropic-version", "2023-06-01"),
            ("anthropic-beta", ADVISOR_BETA),
        ];
        let headers = headers.map(|(name, value)| {
            (
                HeaderName::from_static(name),
                HeaderValue::from_static(value),
            )
        });
        let call = Call {
            method: &Method::POST,
            route: "/messages",
            query: "",
            headers: &headers.into_iter().collect(),
            body: Some(&Bytes::copy_from_slice(body)),
            sandbox_path: "",
            now: Moment {
                at: Instant::now(),
                speed: 1.0,
            },
        };
        Frame::join(
            &api::answer(
                Engine {
                    fake: self,
                    script,
                    state: &Mutex::default(),
                },
                &call,
                0,
            )
            .reply
            .frames,
        )
    }

    /// Every rule that a saved request body breaks, with no server and no state.
    pub fn review(&self, body: &[u8], betas: &str) -> Review {
        let parsed = if body.len() > MAX_BODY_BYTES {
            Err(api::too_large())
        } else {
            api::parse(body)
        };
        let body = match parsed {
            Ok(body) => body,
            Err(error) => {
                return Review {
                    violations: Vec::from_iter(error.into_violation()),
                    notes: Vec::new(),
                };
            }
        };
        let engine = Engine {
            fake: self,
            script: &Script::default(),
            state: &Mutex::default(),
        };
        let (request, _, mut review) = engine.review(&body, betas, false);

        // Only the real API can tell whether a blob that it sealed still opens.
        let foreign = request
            .history
            .blocks
            .iter()
            .filter(|block| block.seal().is_some_and(seal::is_foreign));
        let foreign: HashSet<String> = foreign.map(Block::path).collect();
        if !foreign.is_empty() && !self.accept_foreign_blobs {
            let lenient = Fake::new(self.seed, self.models.clone(), true);
            let others = Engine {
                fake: &lenient,
                ..engine
            }
            .review(&body, betas, false)
            .2
            .violations;
            let is_about_ours = |violation: &Violation| {
                [ADVISOR_BLOB.id, THINKING_SIGNATURE.id, THINKING_EDITED.id]
                    .contains(&violation.rule.id)
                    && !foreign.contains(
                        violation
                            .path
                            .trim_end_matches(".content.encrypted_content"),
                    )
            };
            review.violations.retain(is_about_ours);
            review.violations.extend(others);
            review.notes.push(format!(
                "Signatures and blobs that were sealed elsewhere passed unchecked: {}.",
                foreign.len()
            ));
        }
        if body
            .get("thread")
            .is_some_and(|thread| thread.text("type") == Some("continue"))
        {
            review
                .violations
                .retain(|violation| !violation.path.starts_with("messages"));
            review
                .notes
                .push("This continues a thread, so its messages were not checked.".into());
        }
        review
    }
}

/// A panic in one request must not take its sandbox down with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
