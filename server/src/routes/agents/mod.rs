//! The slice of Managed Agents that a user of the advisor touches. Shapes follow the SDKs' types.
//!
//! [`agent`], [`environment`] and [`sessions`] are the routes, over a sandbox's [`store`], which has a
//! [`collection`] of each. An agent is its [`definition`], whose [`multiagent`] setting may name others. A
//! [`session`] keeps its [`conversation`] as a Messages history and asks the engine, like any client.
//! [`actions`] turns each answer into what happens next, and as the session acts those out they become
//! events in its [`log`] and usage on a [`thread`]. Clients read events by [`listing`] or [`subscription`].
//!
//! Nothing runs in the background: whoever looks at a session first brings it up to the present.

mod actions;
mod agent;
mod collection;
mod conversation;
mod definition;
mod environment;
mod input;
mod listing;
mod log;
mod multiagent;
mod session;
mod session_update;
mod sessions;
pub(crate) mod store;
pub(crate) mod subscription;
mod thread;

use mockvisor_script::rule_catalog::RuleId;
use serde_json::Value;

use self::store::Store;
use crate::framing::Reply;
use crate::protocol::json::Json;
use crate::protocol::time::timestamp;
use crate::routes::Context;
use crate::routes::error::ApiError;
use crate::routes::{Call, not_faked};
use crate::rules::Review;

const BETA: &str = "managed-agents-2026-04-01";

/// One request, with what it works on.
struct AgentsCall<'r, 'a> {
    context: &'r mut Context<'a>,
    call: &'r Call<'r>,
    store: &'r mut Store,
}

/// Whether a route, such as `/sessions/ID`, is one of Managed Agents.
pub(crate) fn is_route(route: &str) -> bool {
    let mut segments = route.as_bytes().split(|byte| *byte == b'/');
    matches!(
        segments.find(|segment| !segment.is_empty()),
        Some(b"agents" | b"environments" | b"sessions")
    )
}

pub(super) fn route(
    context: &mut Context,
    call: &Call,
    store: &mut Store,
    segments: &[&str],
) -> Result<Reply, ApiError> {
    let handler: &dyn Fn(&mut AgentsCall) -> Result<Reply, ApiError> =
        match (call.method.as_str(), segments) {
            ("POST", ["agents"]) => &agent::create,
            ("GET", ["agents"]) => &agent::list,
            ("POST", ["agents", id]) => &|request| agent::update(request, id),
            ("POST", ["agents", id, "archive"]) => &|request| agent::archive(request, id),
            ("GET", ["agents", id, "versions"]) => &|request| agent::versions(request, id),
            ("GET", ["agents", id]) => &|request| agent::get(request, id),
            ("POST", ["environments"]) => &environment::create,
            ("GET", ["environments", id]) => &|request| environment::get(request, id),
            ("GET", ["environments"]) => &environment::list,
            ("POST", ["environments", id]) => &|request| environment::update(request, id),
            ("POST", ["environments", id, "archive"]) => {
                &|request| environment::archive(request, id)
            }
            ("DELETE", ["environments", id]) => &|request| environment::delete(request, id),
            ("POST", ["sessions"]) => &sessions::create,
            ("GET", ["sessions"]) => &sessions::list,
            ("POST", ["sessions", id]) => &|request| session_update::update(request, id),
            ("POST", ["sessions", id, "archive"]) => {
                &|request| session_update::archive(request, id)
            }
            ("DELETE", ["sessions", id]) => &|request| session_update::delete(request, id),
            ("POST", ["sessions", id, "threads", thread, "archive"]) => {
                &|request| session_update::archive_thread(request, id, thread)
            }
            ("GET", ["sessions", id]) => &|request| sessions::get(request, id),
            ("POST", ["sessions", id, "events"]) => &|request| sessions::send(request, id),
            ("GET", ["sessions", id, "events"]) => &|request| sessions::events(request, id, None),
            ("GET", ["sessions", id, "events", "stream"]) => {
                &|request| sessions::stream(request, id, None)
            }
            ("GET", ["sessions", id, "threads"]) => &|request| sessions::threads(request, id),
            ("GET", ["sessions", id, "threads", thread]) => {
                &|request| sessions::thread(request, id, thread)
            }
            ("GET", ["sessions", id, "threads", thread, "events"]) => {
                &|request| sessions::events(request, id, Some(thread))
            }
            ("GET", ["sessions", id, "threads", thread, "stream"]) => {
                &|request| sessions::stream(request, id, Some(thread))
            }
            _ => return Err(not_faked(call)),
        };
    if !call.betas().split(',').any(|name| name.trim() == BETA) {
        let message = format!("This API is in beta: add `{BETA}` to the `anthropic-beta` header.");
        return Err(ApiError::new(RuleId::AgentsBeta, message));
    }
    handler(&mut AgentsCall {
        context,
        call,
        store,
    })
}

impl AgentsCall<'_, '_> {
    /// The body as a value to build on, unless it broke a rule.
    fn accept(&mut self, body: &Json, review: Review) -> Result<Value, ApiError> {
        self.context.pass(review)?;
        Ok(serde_json::to_value(body).unwrap_or_default())
    }
}

fn archived(noun: &str, id: &str) -> ApiError {
    ApiError::new(
        RuleId::ResourceArchived,
        format!("The {noun} {id} is archived."),
    )
}

/// Lays an update's `metadata` over what is held. A null removes its key.
fn merge_metadata(held: &Value, update: &Value) -> Value {
    let mut merged = held.as_object().cloned().unwrap_or_default();
    merged.extend(update.as_object().cloned().unwrap_or_default());
    merged.retain(|_, value| !value.is_null());
    merged.into()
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
