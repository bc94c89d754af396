//! What the API refuses. [`catalog`] names the rules, and each other module applies one family.
//!
//! All of them run, so that `mockvisor check` can list every fault. The server answers with the
//! first. What is merely unknown to us gets a note, never a refusal.

mod advisor;
pub(crate) mod agents;

mod content;
mod fields;
mod model;
mod novelty;
mod pairing;
mod seals;
mod shape;
mod strict;
mod tools;

use std::fmt::Display;

pub use self::fields::is_identifier;
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::request::Request;
pub(crate) use crate::rule_catalog as catalog;
use crate::rule_catalog::RuleId;
use crate::script::Script;

/// One broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Which one.
    pub rule: RuleId,
    /// The error's `details`, with its `error_code`, if it has one.
    pub details: Option<Box<serde_json::Value>>,
    /// In the API's words.
    pub message: String,
    /// Where in the body as sent, such as `messages.3.content.0`. Empty if nowhere in particular.
    pub path: String,
}

impl Violation {
    pub(crate) fn new(rule: RuleId, path: impl Display, message: impl Display) -> Self {
        Self {
            rule,
            details: None,
            message: message.to_string(),
            path: path.to_string(),
        }
    }

    pub(crate) fn with_code(self, error_code: &str) -> Self {
        let details = serde_json::json!({ "error_code": error_code });
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }
}

/// What the rules make of one request.
#[derive(Debug, Default)]
pub struct Review {
    /// In the API's order, so the first is the one that it answers with.
    pub violations: Vec<Violation>,
    /// What passed, but deserves a word.
    pub notes: Vec<String>,
}

/// A body can break a rule a million times, and nobody reads that far.
const MOST_REPORTED: usize = 200;

impl Review {
    /// Refuses with a message that is complete as it is.
    fn refuse(&mut self, rule: RuleId, path: impl Display, message: impl Display) {
        if self.violations.len() < MOST_REPORTED {
            self.violations.push(Violation::new(rule, path, message));
        }
    }

    /// Refuses with a message that starts with the path.
    fn refuse_at(&mut self, rule: RuleId, path: impl Display, problem: impl Display) {
        self.refuse(rule, &path, format_args!("{path}: {problem}"));
    }

    fn note(&mut self, note: String) {
        if self.notes.len() < MOST_REPORTED && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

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
    /// The script shows the final assistant message to be a paused turn.
    pub paused: bool,
}

/// The order of the families decides which error wins. Only its last two steps are documented.
/// There is no prompt if the model is unknown.
pub(crate) fn review(request: &Request, prompt: Option<&Prompt>, context: Context) -> Review {
    let mut review = Review::default();
    advisor::platform(request, context, &mut review);
    shape::check(request, context, &mut review);
    tools::definitions(request, &mut review);
    advisor::definition(request, &mut review);
    model::check(request, context, &mut review);
    advisor::models(request, context, &mut review);
    tools::choice(request, &mut review);
    strict::check(request, &mut review);
    content::check(request, &mut review);
    seals::check(request, context, &mut review);
    pairing::client_calls(request, &mut review);
    pairing::server_calls(request, context, &mut review);
    if let Some(prompt) = prompt {
        model::window(prompt, context, &mut review);
    }
    novelty::note(request, context, &mut review);
    review
}
