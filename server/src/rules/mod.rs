//! What the API refuses. [`catalog`] names the rules, and each other module applies one family.
//!
//! All of them run, so that `mockvisor check` can list every fault. The server answers with the
//! first. What is merely unknown to us gets a note, never a refusal.

mod advisor;
pub(crate) mod agents;
pub mod catalog;
mod content;
mod fields;
mod model;
mod novelty;
mod pairing;
mod shape;
mod strict;
mod tools;

use std::fmt::Display;

use self::catalog::Rule;
pub use self::fields::is_identifier;
use crate::fake::Fake;
use crate::request::Request;
use crate::script::Script;

/// One broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: &'static Rule,
    /// In the API's words.
    pub message: String,
    /// Where in the body as sent, such as `messages.3.content.0`. Empty if nowhere in particular.
    pub path: String,
}

#[derive(Debug, Default)]
pub struct Review {
    pub violations: Vec<Violation>,
    pub notes: Vec<String>,
}

/// A body can break a rule a million times, and nobody reads that far.
const MOST_REPORTED: usize = 200;

impl Review {
    /// Refuses with a message that is complete as it is.
    fn refuse(&mut self, rule: &'static Rule, path: impl Display, message: impl Display) {
        if self.violations.len() < MOST_REPORTED {
            self.violations.push(Violation {
                rule,
                message: message.to_string(),
                path: path.to_string(),
            });
        }
    }

    /// Refuses with a message that starts with the path.
    fn refuse_at(&mut self, rule: &'static Rule, path: impl Display, problem: impl Display) {
        self.refuse(rule, &path, format_args!("{path}: {problem}"));
    }

    fn note(&mut self, note: String) {
        if self.notes.len() < MOST_REPORTED && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// What the rules need to know besides the request.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    /// The request only counts tokens, so nothing is generated.
    pub counting: bool,
    /// The script shows the final assistant message to be a paused turn.
    pub paused: bool,
}

/// The order of the families decides which error wins. Only its last two steps are documented.
pub(crate) fn review(request: &Request, setting: Setting) -> Review {
    let mut review = Review::default();
    advisor::platform(request, setting, &mut review);
    shape::check(request, setting, &mut review);
    tools::definitions(request, &mut review);
    advisor::definition(request, &mut review);
    model::check(request, setting, &mut review);
    advisor::models(request, setting, &mut review);
    tools::choice(request, &mut review);
    strict::check(request, &mut review);
    content::check(request, setting, &mut review);
    pairing::client_calls(request, &mut review);
    pairing::server_calls(request, setting, &mut review);
    model::window(request, setting, &mut review);
    novelty::note(request, setting, &mut review);
    review
}
