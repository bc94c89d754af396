//! The slice of Managed Agents that a user of the advisor touches. Shapes follow the SDKs' types.
//!
//! [`agent`], [`environment`] and [`sessions`] are the routes, over a sandbox's [`store`]. A
//! [`session`] keeps its [`conversation`] as a Messages history and asks the engine, like any client.
//! [`beats`] turns each answer into what happens next, and as the session acts those out they become
//! events in its [`log`] and usage on a [`thread`]. Clients read events by [`listing`] or [`feed`].
//!
//! Nothing runs in the background: whoever looks at a session first brings it up to the present.

mod agent;
mod beats;
mod conversation;
mod environment;
pub(crate) mod feed;
mod input;
mod listing;
mod log;
mod multiagent;
mod session;
mod sessions;
pub(crate) mod store;
mod thread;

use serde_json::Value;

use crate::api::error::ApiError;
use crate::api::{Account, Call, not_faked};
use crate::engine::Engine;
use crate::json::Json;
use crate::rules::Review;
use crate::rules::catalog::AGENTS_BETA;
use crate::state::timestamp;
use crate::wire::Reply;

const BETA: &str = "managed-agents-2026-04-01";

/// One request, and where to account for it.
struct Visit<'a> {
    engine: Engine<'a>,
    call: &'a Call<'a>,
    account: &'a mut Account,
}

pub(crate) fn route(
    engine: Engine,
    call: &Call,
    segments: &[&str],
    account: &mut Account,
) -> Result<Reply, ApiError> {
    let handler: &dyn Fn(&mut Visit) -> Result<Reply, ApiError> =
        match (call.method.as_str(), segments) {
            ("POST", ["agents"]) => &agent::create,
            ("GET", ["agents", id]) => &|visit| agent::get(visit, id),
            ("POST", ["environments"]) => &environment::create,
            ("GET", ["environments", id]) => &|visit| environment::get(visit, id),
            ("POST", ["sessions"]) => &sessions::create,
            ("GET", ["sessions", id]) => &|visit| sessions::get(visit, id),
            ("POST", ["sessions", id, "events"]) => &|visit| sessions::send(visit, id),
            ("GET", ["sessions", id, "events"]) => &|visit| sessions::events(visit, id, None),
            ("GET", ["sessions", id, "events", "stream"]) => {
                &|visit| sessions::stream(visit, id, None)
            }
            ("GET", ["sessions", id, "threads"]) => &|visit| sessions::threads(visit, id),
            ("GET", ["sessions", id, "threads", thread]) => {
                &|visit| sessions::thread(visit, id, thread)
            }
            ("GET", ["sessions", id, "threads", thread, "events"]) => {
                &|visit| sessions::events(visit, id, Some(thread))
            }
            ("GET", ["sessions", id, "threads", thread, "stream"]) => {
                &|visit| sessions::stream(visit, id, Some(thread))
            }
            _ => return Err(not_faked(call)),
        };
    if !call.betas().split(',').any(|name| name.trim() == BETA) {
        let message = format!("This API is in beta: add `{BETA}` to the `anthropic-beta` header.");
        return Err(ApiError::new(&AGENTS_BETA, message));
    }
    handler(&mut Visit {
        engine,
        call,
        account,
    })
}

impl Visit<'_> {
    /// The body as a value to build on, unless it broke a rule.
    fn accept(&mut self, body: &Json, review: Review) -> Result<Value, ApiError> {
        self.account.notes.extend(review.notes);
        match review.violations.into_iter().next() {
            Some(violation) => Err(violation.into()),
            None => Ok(serde_json::to_value(body).unwrap_or_default()),
        }
    }
}

fn time(unix_ms: u64) -> String {
    format!("{:.3}", timestamp(unix_ms))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Lays the keys that were sent over their defaults. A null takes the default, as an absent key does.
fn over(mut defaults: Value, sent: &Value) -> Value {
    for (key, value) in sent
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        defaults[key] = value.clone();
    }
    defaults
}

/// As [`over`], for only the keys that have a default.
fn fill(mut defaults: Value, sent: &Value) -> Value {
    for (key, value) in defaults.as_object_mut().into_iter().flatten() {
        if !sent[key].is_null() {
            *value = sent[key].clone();
        }
    }
    defaults
}
