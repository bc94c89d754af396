//! The events that a client sends to a session. They are taken all together, or not at all.

use std::collections::HashMap;

use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Map, Value};

use super::actions::Stop;
use super::log::PRIMARY;
use super::session::Session;
use super::{archived, text, time};
use crate::limits::MAX_SESSION_EVENTS;
use crate::protocol::time::Moment;
use crate::routes::Context;
use crate::routes::error::ApiError;
use crate::rules::Violation;
use crate::rules::agents::{INTERRUPT, MESSAGE, TOOL_RESULT};

/// Refuses events that are well formed, but do not fit the state that the session is in.
pub(super) fn check(session: &Session, events: &[Value]) -> Result<(), ApiError> {
    if session.archived_ms.is_some() {
        return Err(archived("session", text(&session.shown["id"])));
    }
    if session.log.events.len() + session.queued.len() + events.len() > MAX_SESSION_EVENTS {
        let message = format!(
            "mockvisor: a session holds at most {MAX_SESSION_EVENTS} events. Start another."
        );
        return Err(ApiError::new(RuleId::Capacity, message));
    }
    let mut awaited = session.awaited();
    for (index, event) in events.iter().enumerate() {
        match text(&event["type"]) {
            INTERRUPT if session.find_thread(event["session_thread_id"].as_str())? == PRIMARY => {
                awaited.clear()
            }
            TOOL_RESULT => {
                let id = text(&event["custom_tool_use_id"]);
                let mut calls = session
                    .log
                    .events
                    .iter()
                    .rev()
                    .filter(|call| call.kind == "agent.custom_tool_use");
                if !calls.any(|call| call.id == id) {
                    let path = format!("events.{index}.custom_tool_use_id");
                    let problem =
                        format!("{id} is not an `agent.custom_tool_use` event of this session");
                    return Err(ApiError::at(RuleId::SessionResultOrphan, &path, problem));
                }
                awaited.retain(|other| other != id);
            }
            MESSAGE if !awaited.is_empty() => {
                let ids = awaited.join(" ");
                let message = format_args!(
                    "Invalid {MESSAGE} event at events[{index}]: waiting on responses to events [{ids}]; \
                     only `user.tool_confirmation`, `{TOOL_RESULT}`, `user.tool_result`, or `{INTERRUPT}` may be sent"
                );
                return Err(Violation::new(
                    RuleId::SessionAwaitsResults,
                    format_args!("events.{index}"),
                    message,
                )
                .into());
            }
            _ => {}
        }
    }
    Ok(())
}

/// Gives the events back with their ids. A message has no `processed_at`, since the session takes it up later.
pub(super) fn apply(
    session: &mut Session,
    events: &[Value],
    context: &mut Context,
    now: Moment,
) -> Vec<Value> {
    let (first, awaited) = (session.log.events.len(), session.awaited());
    session.seen = first;
    session.catch_up(context);
    let mut accepted = Vec::new();
    for sent in events {
        let kind = text(&sent["type"]);
        let keys: &[&str] = match kind {
            MESSAGE => &["content"],
            INTERRUPT => &["session_thread_id"],
            _ => &["custom_tool_use_id", "content", "is_error"],
        };
        let given = keys.iter().filter(|key| !sent[key].is_null());
        let fields: Map<String, Value> = given
            .map(|key| ((*key).into(), sent[key].clone()))
            .collect();
        let event = session.log.draft(kind, fields.into());
        accepted.push(event.clone());
        match kind {
            MESSAGE => session.queued.push(event),
            INTERRUPT => {
                // What was sent before it has begun by the time that it arrives.
                session.advance(context, now);
                session.log.publish([PRIMARY; 2], event);
                session.interrupt(
                    session
                        .find_thread(sent["session_thread_id"].as_str())
                        .unwrap_or(PRIMARY),
                );
            }
            _ => session.answer_call(event),
        }
    }
    let remaining = session.awaited();
    if remaining.len() < awaited.len() && remaining.first().is_some_and(|id| awaited.contains(id)) {
        session.stop(Stop::RequiresAction(remaining));
    }
    session.advance(context, now);
    let has_result = events.iter().any(|event| event["type"] == TOOL_RESULT);
    let has_stopped = session.log.events[first..]
        .iter()
        .any(|event| event.kind == "session.status_idle");
    if has_result && session.is_idle() && !has_stopped {
        // A repeated result wakes the session, which finds nothing to do.
        session.resume();
        session.stop(Stop::EndTurn);
    }
    let logged: HashMap<&str, u64> = session.log.events[first..]
        .iter()
        .map(|event| (event.id.as_str(), event.at_ms))
        .collect();
    for event in accepted.iter_mut().filter(|event| event["type"] != MESSAGE) {
        event["processed_at"] = logged.get(text(&event["id"])).copied().map(time).into();
    }
    accepted
}
