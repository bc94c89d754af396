//! Sticky routing: once a fallback model has taken a conversation over, its later turns go straight to that model.

use super::context::Context;
use crate::protocol::ids::Digest;
use crate::request::{Request, digest};
use crate::state::{Change, Takeover};

const LIFETIME_MS: u64 = 60 * 60_000;

impl Context<'_> {
    /// This context, changed to the fallback model if one has taken the conversation over and is within its rate
    /// limit.
    pub(super) fn routed(self) -> Self {
        let Self {
            script,
            state,
            fallbacks,
            ..
        } = self;
        if fallbacks.is_empty() {
            return self;
        }
        let mut earlier = beginnings(self.sent);
        earlier.pop();
        let latest = earlier
            .iter()
            .rev()
            .find_map(|beginning| state.takeovers.get(beginning));
        let index = latest
            .filter(|takeover| state.now_ms < takeover.until_ms)
            .and_then(|takeover| {
                fallbacks
                    .iter()
                    .position(|prompt| prompt.model.id == takeover.model)
            });
        let Some(index) = index else { return self };
        let prompt = &fallbacks[index];
        let model = prompt.model;
        if state
            .limiter
            .admit(&model.id, script.rate_limit(model), 0, state.now_ms)
            .is_err()
        {
            return self;
        }
        Self {
            prompt,
            request: prompt.request,
            model,
            fallbacks: &fallbacks[index + 1..],
            skipped_models: index + 1,
            ..self
        }
    }

    /// Sends the turns after this request to `model`.
    pub(super) fn stick_to(&self, model: String) -> Option<Change> {
        Some(Change::TakeOver {
            conversation: beginnings(self.sent).pop()?,
            takeover: Takeover {
                model,
                until_ms: self.state.now_ms + LIFETIME_MS,
            },
        })
    }
}

/// A hash of the conversation up to each message. Only the user's blocks count, since a client
/// must drop some of the assistant's after a fallback.
fn beginnings(request: &Request) -> Vec<Digest> {
    let history = &request.history;
    let model = digest::of_field(request, "model").unwrap_or_default();
    let mut so_far = request.system().iter().fold(model, digest::with_content);
    let messages = history.messages.iter().map(|message| {
        let blocks = history.blocks_of(message).filter(|_| message.from_user);
        so_far = blocks.fold(so_far.with("message"), digest::with_block);
        so_far
    });
    messages.collect()
}
