//! Requests that come from a file and not from a socket, so there is no sandbox.

use std::collections::HashSet;

use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;

use super::engine::{self, Headers};
use super::{parse, refusal};
use crate::fake::Fake;
use crate::limits::MAX_BODY_BYTES;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::history::Block;
use crate::rules::{ExampleRequest, Purpose, Review, Violation};
use crate::seal;

/// A Messages request as a file holds it.
#[derive(Clone, Copy, Default)]
pub struct SavedRequest<'a> {
    /// Its JSON.
    pub body: &'a [u8],
    /// Its `anthropic-beta` header, or `None` if that is not known. Then no beta counts as missing.
    pub betas: Option<&'a str>,
    /// Its `anthropic-version` header, if that is known.
    pub version: Option<&'a str>,
    /// The route that it was sent to.
    pub purpose: Purpose,
    /// Judges it as of when it was recorded, so that what has been retired since is no fault.
    pub by_its_own_time: bool,
}

impl Fake {
    /// Every rule that a request of the rules' examples breaks.
    pub fn review_example(&self, example: &ExampleRequest) -> Review {
        self.review_saved(&SavedRequest {
            body: example.body.as_bytes(),
            betas: Some(&example.betas),
            version: Some(&example.version),
            purpose: example.purpose(),
            ..SavedRequest::default()
        })
    }

    /// Every rule that a saved request breaks.
    pub fn review_saved(&self, saved: &SavedRequest) -> Review {
        let parsed = if saved.body.len() > MAX_BODY_BYTES {
            Err(refusal::too_large(MAX_BODY_BYTES).into())
        } else {
            parse(saved.body)
        };
        let body = match parsed {
            Ok(body) => body,
            Err(error) => {
                let mut review = Review::default();
                review.violations.extend(error.into_violation());
                return review;
            }
        };
        let mut review = self.review_body(&body, saved);

        // Only the real API can tell whether a blob that it sealed still opens.
        let request = Request::read(&body, "", &self.models, &self.sealer);
        let foreign = request
            .history
            .blocks
            .iter()
            .filter(|block| block.seal().is_some_and(seal::is_foreign));
        let foreign: HashSet<String> = foreign.map(Block::path).collect();
        if !foreign.is_empty() && !self.accept_foreign_blobs {
            let trusting = Fake {
                accept_foreign_blobs: true,
                ..self.clone()
            };
            let is_about_ours = |violation: &Violation| {
                matches!(
                    violation.rule,
                    RuleId::AdvisorBlob | RuleId::ThinkingSignature
                ) && !foreign.contains(
                    violation
                        .path
                        .trim_end_matches(".content.encrypted_content"),
                )
            };
            review.violations.retain(is_about_ours);
            review
                .violations
                .extend(trusting.review_body(&body, saved).violations);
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

    fn review_body(&self, body: &Json, saved: &SavedRequest) -> Review {
        let mut fake = self.clone();
        fake.leniency.assumes_betas = saved.betas.is_none();
        let headers = Headers {
            betas: saved.betas.unwrap_or_default(),
            version: saved.version,
        };
        let mut review = engine::review(&fake, &Script::default(), body, headers, saved.purpose);
        review
            .violations
            .retain(|violation| !(saved.by_its_own_time && violation.rule == RuleId::ModelRetired));
        review
    }
}
