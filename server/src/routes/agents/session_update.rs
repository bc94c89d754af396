//! Updating, archiving and deleting a session.

use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Value, json};

use super::collection::not_found;
use super::session::Session;
use super::thread::Status;
use super::{AgentsCall, archived, merge_metadata, sessions};
use crate::framing::Reply;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::rules;

pub(super) fn update(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let update = request.accept(&body, rules::agents::session_update(&body))?;
    let (mut agent, shown) = request.session(id, |session, _| {
        if session.archived_ms.is_some() {
            return Err(archived("session", id));
        }
        if update["agent"].is_object() {
            must_be_idle(session, "update the agent of a")?;
        }
        Ok((session.agent.clone(), session.shown.clone()))
    })?;
    if shown["budget"].is_null() && !update["budget"].is_null() {
        return Err(ApiError::at(
            RuleId::FieldInvalid,
            "budget",
            "A session that was created without a budget cannot get one",
        ));
    }

    let mut new = json!({ "metadata": merge_metadata(&shown["metadata"], &update["metadata"]) });
    for key in ["title", "budget"] {
        new[key] = update.get(key).unwrap_or(&shown[key]).clone();
    }
    if update["agent"].is_object() {
        agent =
            request.checked_agent(&agent.id, agent.version, agent.updated_by(&update["agent"]))?;
        new["agent"] = agent.snapshot(&request.store.agents);
    }
    let mut changes = new.as_object().cloned().unwrap_or_default();
    changes.retain(|key, value| shown[key] != *value);
    request.store.make_room(json::to_vec(&changes).len())?;

    request.session(id, |session, context| {
        if changes.contains_key("agent") {
            let model = context
                .fake
                .models
                .get(agent.model())
                .ok_or_else(|| not_found("model", agent.model()))?;
            session.replace_agent(agent, model);
        }
        for (key, value) in &changes {
            session.shown[key] = value.clone();
        }
        if !changes.is_empty() {
            changes.retain(|key, value| key != "metadata" || *value != json!({}));
            session.catch_up(context);
            session.log.emit("session.updated", Value::Object(changes));
        }
        Ok(Reply::json(&session.describe()))
    })
}

pub(super) fn archive(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    request.session(id, |session, context| {
        must_be_idle(session, "archive")?;
        session.catch_up(context);
        session.archived_ms.get_or_insert(session.log.now_ms);
        Ok(Reply::json(&session.describe()))
    })
}

pub(super) fn archive_thread(
    request: &mut AgentsCall,
    id: &str,
    thread_id: &str,
) -> Result<Reply, ApiError> {
    request.session(id, |session, _| {
        let index = session.find_thread(Some(thread_id))?;
        let thread = &mut session.threads[index];
        if matches!(thread.status, Status::Running | Status::Rescheduling) {
            return Err(ApiError::new(
                RuleId::SessionRunning,
                "Cannot archive thread while it is running.",
            ));
        }
        thread.archived_ms.get_or_insert(session.log.now_ms);
        Ok(())
    })?;
    sessions::thread(request, id, thread_id)
}

/// Its streams get a last event, and end.
pub(super) fn delete(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    request.session(id, |session, _| {
        must_be_idle(session, "delete")?;
        session.log.emit("session.deleted", json!({}));
        Ok(())
    })?;
    let session = request.store.sessions.remove(id)?;
    request.store.deleted_sessions.insert(id.into(), session);
    Ok(Reply::json(&json!({ "id": id, "type": "session_deleted" })))
}

/// The words were seen for a deletion, and are inferred for the rest.
fn must_be_idle(session: &Session, action: &str) -> Result<(), ApiError> {
    if session.is_idle() {
        return Ok(());
    }
    Err(ApiError::new(
        RuleId::SessionRunning,
        format!("Cannot {action} session while it is running."),
    ))
}
