//! The stages that a Messages request goes through: read, prompt, rules, play.
//! Every route that makes a message comes here.

use super::Context;
use super::error::ApiError;
use crate::fake::Fake;
use crate::play::place::{self, Place};
use crate::play::{self, Failure, Served};
use crate::prompt::Prompt;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rules::{self, Purpose, Review};
use crate::script::Script;

/// The headers that bear on what a request means.
#[derive(Clone, Copy)]
pub(crate) struct Headers<'a> {
    /// `anthropic-beta`, as a comma list.
    pub betas: &'a str,
}

/// Applies every rule, and plays nothing.
pub(super) fn review(
    fake: &Fake,
    script: &Script,
    body: &Json,
    headers: Headers,
    purpose: Purpose,
) -> Review {
    let request = Request::read(body, headers.betas, &fake.models, &fake.sealer);
    examine(fake, script, &request, purpose).2
}

fn examine<'a>(
    fake: &Fake,
    script: &Script,
    request: &'a Request<'a>,
    purpose: Purpose,
) -> (Option<Prompt<'a>>, Place, Review) {
    let prompt = request.model.map(|model| Prompt::of(request, model));
    let place = place::locate(script, request, &fake.models);
    let context = rules::Context {
        fake,
        script,
        purpose,
        paused: place.paused,
    };
    let review = rules::review(request, prompt.as_ref(), context);
    (prompt, place, review)
}

impl Context<'_> {
    pub(super) fn count_tokens(&mut self, body: &Json, headers: Headers) -> Result<u64, ApiError> {
        let request = Request::read(body, headers.betas, &self.fake.models, &self.fake.sealer);
        let (prompt, _) = self.accept(&request, Purpose::TokenCount)?;
        Ok(prompt.tokens)
    }

    pub(super) fn create_message(
        &mut self,
        body: &Json,
        headers: Headers,
        purpose: Purpose,
    ) -> Result<Served, ApiError> {
        let Self { fake, script, .. } = *self;
        let request = Request::read(body, headers.betas, &fake.models, &fake.sealer);
        let (prompt, place) = self.accept(&request, purpose)?;
        let outcome = play::respond(fake, script, &self.state, &prompt, place, purpose);
        for change in outcome.changes {
            self.state.change(change);
        }
        self.annotations.notes.extend(outcome.notes);
        self.annotations.played.extend(outcome.played);
        outcome.result.map_err(|failure| match failure {
            Failure::Refused(violation) => violation.into(),
            Failure::Scripted(fail) => ApiError::scripted(&fail),
            Failure::RateLimited(exceeded, quotas) => {
                ApiError::rate_limited(&prompt.model.id, &exceeded, quotas)
            }
        })
    }

    fn accept<'r>(
        &mut self,
        request: &'r Request<'r>,
        purpose: Purpose,
    ) -> Result<(Prompt<'r>, Place), ApiError> {
        let (prompt, place, review) = examine(self.fake, self.script, request, purpose);
        self.pass(review)?;
        Ok((
            prompt.expect("the rules refuse a request without a known model"),
            place,
        ))
    }

    /// Takes a review's notes, and fails with its first violation.
    pub(super) fn pass(&mut self, review: Review) -> Result<(), ApiError> {
        self.annotations.notes.extend(review.notes);
        review
            .violations
            .into_iter()
            .next()
            .map_or(Ok(()), |violation| Err(violation.into()))
    }
}
