//! The stages that a Messages request goes through: read, prompt, rules, play.
//! Every route that makes a message comes here.

use std::cell::OnceCell;

use super::Context;
use super::error::ApiError;
use crate::fake::Fake;
use crate::models::Model;
use crate::play::place::{self, Place};
use crate::play::{self, Failure, Served};
use crate::prompt::Prompt;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rules::{self, Purpose, Review, Violation};
use crate::script::Script;

/// The headers that bear on what a request means.
#[derive(Clone, Copy)]
pub(crate) struct Headers<'a> {
    /// `anthropic-beta`, as a comma list.
    pub betas: &'a str,
    /// `anthropic-version`, if it is known.
    pub version: Option<&'a str>,
}

/// Applies every rule, and plays nothing.
pub(super) fn review(
    fake: &Fake,
    script: &Script,
    body: &Json,
    headers: Headers,
    purpose: Purpose,
) -> Review {
    let stand_in = OnceCell::new();
    let request = read(fake, body, headers, &stand_in);
    examine(fake, script, &request, headers, purpose).2
}

/// A model that does not exist gets a stand-in, so that the later stages always have one.
fn read<'a>(
    fake: &'a Fake,
    body: &'a Json<'a>,
    headers: Headers<'a>,
    stand_in: &'a OnceCell<Model>,
) -> Request<'a> {
    let mut request = Request::read(body, headers.betas, &fake.models, &fake.sealer);
    let name = || body.text("model").unwrap_or_default();
    request
        .model
        .get_or_insert_with(|| stand_in.get_or_init(|| fake.models.stand_in(name())));
    request
}

fn examine<'a>(
    fake: &Fake,
    script: &Script,
    request: &'a Request<'a>,
    headers: Headers,
    purpose: Purpose,
) -> (Prompt<'a>, Place, Review) {
    let prompt = Prompt::of(
        request,
        request.model.expect("reading gives every request a model"),
    );
    let place = place::locate(script, request, &fake.models);
    let context = rules::Context {
        fake,
        script,
        purpose,
        version: headers.version,
        paused: place.paused,
    };
    let review = rules::review(&prompt, context);
    (prompt, place, review)
}

impl Context<'_> {
    pub(super) fn count_tokens(&mut self, body: &Json, headers: Headers) -> Result<u64, ApiError> {
        let stand_in = OnceCell::new();
        let request = read(self.fake, body, headers, &stand_in);
        let (prompt, _) = self.accept(&request, headers, Purpose::TokenCount)?;
        Ok(prompt.tokens)
    }

    pub(super) fn create_message(
        &mut self,
        body: &Json,
        headers: Headers,
        purpose: Purpose,
    ) -> Result<Served, ApiError> {
        let Self { fake, script, .. } = *self;
        let stand_in = OnceCell::new();
        let request = read(fake, body, headers, &stand_in);
        let (prompt, place) = self.accept(&request, headers, purpose)?;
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
        headers: Headers,
        purpose: Purpose,
    ) -> Result<(Prompt<'r>, Place), ApiError> {
        let (prompt, place, review) = examine(self.fake, self.script, request, headers, purpose);
        self.pass(review)?;
        self.check_files(request)?;
        Ok((prompt, place))
    }

    /// Takes a review's notes, and fails with its first violation.
    pub(super) fn pass(&mut self, review: Review) -> Result<(), ApiError> {
        self.annotations.notes.extend(review.notes);
        review
            .violations
            .into_iter()
            .try_for_each(|violation| self.refuse(violation))
    }

    /// Fails with the violation, unless the user has let its rule go.
    pub(super) fn refuse(&mut self, violation: Violation) -> Result<(), ApiError> {
        let mut review = Review::with(self.fake.leniency.and(&self.script.0.leniency));
        review.add(violation);
        self.annotations.notes.append(&mut review.notes);
        review
            .violations
            .pop()
            .map_or(Ok(()), |violation| Err(violation.into()))
    }
}
