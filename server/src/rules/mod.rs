//! What the API refuses. The rule catalog names the rules, and each module here applies one family.
//!
//! All of them run, so that `mockvisor check` can list every fault. The server answers with the first.
//! A rule needs evidence: where sources disagree, the request passes with a note.

mod advisor;
pub(crate) mod agents;
mod binding;
mod cache;
mod callers;
mod citations;
mod compaction;
mod context_management;
mod examples;
pub(crate) mod fallbacks;
mod fields;
mod headers;
mod image_size;
mod json_schema;
mod media;
mod pairing;
mod parameters;
mod prefill;
mod resumption;
mod review;
mod roles;
mod sampling;
mod seals;
mod server_calls;
mod server_tools;
mod shape;
mod strict;
mod strict_keywords;
mod strict_pattern;
mod system_messages;
mod text;
mod thinking;
pub(crate) mod threads;
mod tool_results;
mod tools;
mod toolsets;
mod web_tools;
mod window;

use mockvisor_script::Script;

pub use self::examples::{ExampleRequest, RuleExample};
pub use self::fields::is_identifier;
pub use self::headers::{KNOWLEDGE_DATE, every_beta};
pub use self::review::{Review, Violation};
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::protocol::json::Json;
use crate::request::token::Token;

/// What a request is sent for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    /// `POST /v1/messages`.
    #[default]
    Message,
    /// `POST /v1/messages/count_tokens`, which generates nothing.
    TokenCount,
    /// One item of a batch. It has no rate limit, and its waits don't move the clock.
    BatchItem,
}

/// What the rules need to know besides the request.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    pub purpose: Purpose,
    /// The `anthropic-version` header, if it is known.
    pub version: Option<&'a str>,
    /// The script shows the final assistant message to be a paused turn.
    pub paused: bool,
    /// The sandbox's clock. A saved request has none.
    pub now_ms: Option<u64>,
}

impl Context<'_> {
    /// Whether a token that we did not issue passes. Of a saved request's, only the API could tell.
    fn trusts_token(self, body: &Json) -> bool {
        self.now_ms.is_none()
            || Token::sent(body).is_some_and(|(_, token)| seals::is_trusted(token, self))
    }
}

/// The order of the families decides which error wins. Probes show the headers first, then the shape,
/// then empty turns and the place of system messages, then the container. The rest is inferred.
pub(crate) fn review(prompt: &Prompt, context: Context) -> Review {
    let request = prompt.request;
    let mut review = Review::with(context.fake.leniency.and(&context.script.0.leniency));
    let declared = headers::check(request, context, &mut review);
    advisor::platform(request, context, &mut review);
    shape::check(request.body, &declared, context, &mut review);
    review.ignore_before(compaction::ignored_messages(request));
    tools::definitions(request, &mut review);
    parameters::model(request, context, &mut review);
    text::check(request, &mut review);
    roles::system_messages(request, &mut review);
    callers::needs_code(request, context, &mut review);
    roles::blocks(request, &declared, &mut review);
    system_messages::check(request, &mut review);

    parameters::check(request, &declared, context, &mut review);
    thinking::check(request, &declared, &mut review);
    sampling::check(request, &declared, &mut review);
    threads::check(request, context, &mut review);
    compaction::check(request, context, &mut review);
    resumption::check(request, context, &mut review);
    fallbacks::check(request, &declared, context, &mut review);
    callers::container(request, context, &mut review);
    prefill::check(request, context, &mut review);
    context_management::check(request, &mut review);

    advisor::models(request, context, &mut review);
    server_tools::check(request, &declared, &mut review);
    web_tools::check(request, &mut review);
    toolsets::entries(request, &mut review);
    callers::tools(request, &mut review);
    if context.purpose == Purpose::TokenCount {
        server_tools::in_token_count(request, &mut review);
    }
    tools::choice(request, &mut review);
    strict::check(request, &mut review);

    cache::check(request, &mut review);
    let media = media::all(request);
    media::check(request, &media, context, &mut review);
    citations::check(request, &media, &declared, &mut review);
    seals::check(request, context, &mut review);
    pairing::client_calls(request, &mut review);
    server_calls::check(request, context, &mut review);
    callers::history(request, context, &mut review);
    tool_results::check(request, &mut review);
    thinking::last_blocks(request, context, &mut review);
    binding::check(prompt, context, &mut review);
    window::check(prompt, context, &mut review);
    note_unknown_script_models(context, &mut review);
    review
}

/// A script is read with no model table, so a slip in a model's name only shows here.
fn note_unknown_script_models(context: Context, review: &mut Review) {
    let file = context.script.file();
    let models = &context.fake.models;
    for name in file.rate_limits.keys().chain(&file.priority) {
        if models.get(name).is_none() {
            review.note(format!(
                "The script names `{name}`, which is no model.{}",
                models.suggest(name)
            ));
        }
    }
}
