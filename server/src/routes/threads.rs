//! A thread around a request: expanding a continuation before, and storing the response after.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Instant;

use super::Context;
use super::engine::{self, Headers};
use super::error::ApiError;
use crate::prompt::thread;
use crate::protocol::ids::{self, Digest};
use crate::protocol::json::Json;
use crate::protocol::message::{Completeness, Message};
use crate::protocol::usage::IterationKind;
use crate::rules::{Purpose, Review, threads};
use crate::state::Change;
use crate::state::threads::{FixedFields, Stored, Thread};

/// A request's part in a thread.
pub(super) struct Membership {
    /// `None` if it creates the thread.
    pub continued: Option<Arc<Thread>>,
    fixed_fields: FixedFields,
}

impl Context<'_> {
    /// `None` for a request without `thread`. Fails for a continuation that its thread does not allow.
    pub(super) fn join_thread(
        &mut self,
        sent: &Json,
        headers: Headers,
        now: Instant,
    ) -> Result<Option<Membership>, ApiError> {
        if sent.get("thread").is_none() {
            return Ok(None);
        }
        let stand_in = OnceCell::new();
        let request = engine::read(self.fake, sent, headers, &stand_in);
        let fixed_fields = thread::fixed_fields(&request);
        let Some(id) = threads::previous_id(sent) else {
            return Ok(Some(Membership {
                continued: None,
                fixed_fields,
            }));
        };
        let Some(held) = self
            .state
            .threads
            .of_response(id, self.state.now_ms)
            .cloned()
        else {
            // A `thread` that is malformed or lacks its beta is refused before any is looked for.
            let mut review =
                engine::review(self.fake, self.script, sent, headers, Purpose::Message);
            review
                .violations
                .retain(|violation| violation.path.starts_with("thread"));
            return Err(review
                .violations
                .into_iter()
                .next()
                .unwrap_or_else(threads::not_found)
                .into());
        };
        if let Some(violation) = threads::unavailable(&held, id, now) {
            return Err(violation.into());
        }
        let mut review = Review::default();
        threads::continuation(&request, &held, &mut review);
        self.pass(review)?;
        Ok(Some(Membership {
            continued: Some(held),
            fixed_fields,
        }))
    }

    /// Gives the reply an id that no other has, so that identical requests make threads of their own.
    /// Returns the id that it had.
    pub(super) fn give_own_id(&self, reply: &mut Message) -> String {
        let plain_id = reply.id.clone();
        let repeats = self.state.threads.repeats(&plain_id);
        if repeats > 0 {
            reply.id = ids::timed(
                "msg",
                Digest::default().with(&plain_id).with_number(repeats),
            );
        }
        plain_id
    }

    /// Makes `reply` to the whole request `body` the latest response of its thread, from `finished` on.
    pub(super) fn store_thread(
        &mut self,
        membership: Membership,
        body: &Json,
        reply: &Message,
        plain_id: String,
        finished: Instant,
    ) {
        if let Some(reason) = why_not_stored(reply) {
            return self.annotations.notes.push(format!(
                "The thread cannot be continued from this response, since {reason}."
            ));
        }
        let continued = membership.continued.as_deref();
        let thread = Thread {
            first_id: continued
                .map_or(&reply.id, |thread| &thread.first_id)
                .clone(),
            previous_id: continued.map(|thread| thread.latest_id.clone()),
            latest_id: reply.id.clone(),
            stored_ms: self.state.now_ms,
            finished,
            fixed_fields: membership.fixed_fields,
            conversation: thread::after(body, reply),
        };
        self.annotations.thread_bytes = Some(thread.weight());
        let repeats = self.state.threads.repeats(&plain_id);
        self.state.change(Change::StoreThread(Stored {
            thread: Arc::new(thread),
            plain_id,
            repeats,
        }));
    }
}

fn why_not_stored(reply: &Message) -> Option<&'static str> {
    let ends_in_cut_call = reply
        .blocks
        .last()
        .is_some_and(|block| block.partial.is_some());
    if ends_in_cut_call && reply.last_block != Some(Completeness::Cut) {
        Some("its tool call was cut")
    } else if reply
        .usage
        .iterations
        .iter()
        .any(|call| call.kind == IterationKind::Fallback)
    {
        Some("a fallback model gave it")
    } else {
        None
    }
}
