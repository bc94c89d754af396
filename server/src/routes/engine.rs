//! The stages that a Messages request goes through: read, prompt, rules, play.
//! Every route that makes a message comes here.

use std::cell::OnceCell;

use mockvisor_script::Script;
use mockvisor_script::models::Model;
use serde_json::{Value, json};

use super::Context;
use super::error::ApiError;
use crate::fake::Fake;
use crate::play::{self, Accepted, Caller, Consequences, Failure, Place, Served};
use crate::prompt::{Prompt, fallbacks};
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rules::{self, Purpose, Review, Violation};
use crate::state::State;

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
    let context = rules::Context {
        fake,
        script,
        purpose,
        version: headers.version,
        paused: false,
        now_ms: None,
    };
    let (_, _, mut review) = examine(&request, context, &State::default());
    with_fallbacks(&request, context, |_, overrides| {
        review.violations.extend(overrides.violations)
    });
    review
}

/// A model that does not exist gets a stand-in, so that the later stages always have one.
pub(super) fn read<'a>(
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

fn prompt_of<'a>(request: &'a Request<'a>) -> Prompt<'a> {
    Prompt::of(
        request,
        request.model.expect("reading gives every request a model"),
    )
}

fn examine<'a>(
    request: &'a Request<'a>,
    context: rules::Context,
    state: &State,
) -> (Prompt<'a>, Place, Review) {
    let prompt = prompt_of(request);
    let place = play::locate(context.script, request, &context.fake.models, state);
    let review = rules::review(
        &prompt,
        rules::Context {
            paused: place.paused,
            ..context
        },
    );
    (prompt, place, review)
}

/// Calls `then` with the prompt of each of the request's fallbacks, and the review of what they override.
fn with_fallbacks<T>(
    request: &Request,
    context: rules::Context,
    then: impl FnOnce(&[Prompt], Review) -> T,
) -> T {
    let Fake { models, sealer, .. } = context.fake;
    let bodies = fallbacks::bodies(request, models);
    let requests: Vec<Request> = bodies
        .iter()
        .map(|body| Request::read(body, request.betas, models, sealer))
        .collect();
    let prompts: Vec<Prompt> = requests.iter().map(prompt_of).collect();
    let mut review = Review::default();
    for (index, (entry, prompt)) in request
        .body
        .list("fallbacks")
        .iter()
        .zip(&prompts)
        .enumerate()
    {
        rules::fallbacks::add_overrides(index, entry, rules::review(prompt, context), &mut review);
    }
    then(&prompts, review)
}

impl<'a> Context<'a> {
    /// The body of the answer.
    pub(super) fn count_tokens(
        &mut self,
        body: &Json,
        headers: Headers,
    ) -> Result<Value, ApiError> {
        let stand_in = OnceCell::new();
        let request = read(self.fake, body, headers, &stand_in);
        let (prompt, _) = self.accept(&request, self.for_rules(headers, Purpose::TokenCount))?;
        let mut count = json!({ "input_tokens": prompt.tokens });
        if body.get("context_management").is_some() {
            count["context_management"] =
                json!({ "original_input_tokens": prompt.original_tokens() });
        }
        Ok(count)
    }

    fn for_rules<'h>(&self, headers: Headers<'h>, purpose: Purpose) -> rules::Context<'h>
    where
        'a: 'h,
    {
        rules::Context {
            fake: self.fake,
            script: self.script,
            purpose,
            version: headers.version,
            paused: false,
            now_ms: Some(self.state.now_ms),
        }
    }

    pub(super) fn create_message(
        &mut self,
        body: &Json,
        headers: Headers,
        purpose: Purpose,
        caller: Option<Caller>,
    ) -> Result<Served, ApiError> {
        let Self { fake, script, .. } = *self;
        let stand_in = OnceCell::new();
        let request = read(fake, body, headers, &stand_in);
        let context = self.for_rules(headers, purpose);
        let (prompt, place) = self.accept(&request, context)?;
        let mut consequences = Consequences::default();
        let result = with_fallbacks(&request, context, |fallbacks, overrides| {
            self.pass(overrides)?;
            let accepted = Accepted {
                fake,
                script,
                state: &self.state,
                prompt: &prompt,
                fallbacks,
                place,
                purpose,
                caller,
            };
            self.annotations.account = caller.map(|_| accepted.account());
            Ok::<_, ApiError>(play::respond(accepted, &mut consequences))
        })?;
        for change in consequences.changes {
            self.state.change(change);
        }
        let warnings = self.script.warnings(&self.fake.models);
        self.annotations
            .notes
            .extend(warnings.map(|warning| format!("The script may be misread at {warning}")));
        self.annotations.notes.extend(consequences.notes);
        self.annotations.played.extend(consequences.played);
        result.map_err(|failure| match failure {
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
        context: rules::Context,
    ) -> Result<(Prompt<'r>, Place), ApiError> {
        let (prompt, place, review) = examine(request, context, &self.state);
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
