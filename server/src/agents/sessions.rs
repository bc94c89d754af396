//! `/v1/sessions`, with each session's events and threads.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::feed::{self, Feed};
use super::session::Session;
use super::store::{Watched, not_found};
use super::{Visit, agent, fill, input, items, listing, over, text};
use crate::api::error::ApiError;
use crate::fake::lock;
use crate::wire::Reply;
use crate::wire::head::Media;
use crate::{json, rules};

pub(super) fn create(visit: &mut Visit) -> Result<Reply, ApiError> {
    let Visit { engine, call, .. } = *visit;
    let body = call.json()?;
    let sent = visit.accept(&body, rules::agents::session(&body))?;
    let agent = agent::for_session(visit, &sent["agent"])?;
    let model = engine
        .fake
        .models
        .get(agent.model())
        .ok_or_else(|| not_found("model", agent.model()))?;
    let watched = {
        let state = &mut *lock(engine.state);
        let store = &mut state.agents;
        store.environments.get(text(&sent["environment_id"]))?;
        let id = store.sessions.next_id(engine)?;
        let echoed = json!({
            "environment_id": null, "title": null, "metadata": {}, "vault_ids": [], "budget": null,
            "async_tools": { "type": "disabled" },
        });
        let own = json!({
            "id": id, "type": "session", "agent": agent.snapshot(&store.agents)?,
            "resources": [], "outcome_evaluations": [],
        });
        let mut shown = over(fill(echoed, &sent), &own);
        shown["archived_at"] = Value::Null;
        store.make_room(call.bytes().len() + json::to_vec(&shown).len())?;
        let session = Mutex::new(Session::new(shown, &agent, model, state.now_ms));
        store.sessions.put(
            id,
            Watched {
                session,
                changed: watch::Sender::new(()),
            },
        )
    };
    let session = &mut *lock(&watched.session);
    input::apply(session, items(&sent["initial_events"]), engine, call.now);
    visit.account.notes.append(&mut session.notes);
    Ok(Reply::json(&session.describe()))
}

pub(super) fn send(visit: &mut Visit, id: &str) -> Result<Reply, ApiError> {
    let Visit { engine, call, .. } = *visit;
    let body = call.json()?;
    let sent = visit.accept(&body, rules::agents::events(&body))?;
    let events = items(&sent["events"]);
    visit.session(id, |session, watched| {
        input::check(session, events)?;
        lock(engine.state).agents.make_room(call.bytes().len())?;
        let accepted = input::apply(session, events, engine, call.now);
        watched.changed.send_replace(());
        Ok(Reply::json(&json!({ "data": accepted })))
    })
}

pub(super) fn get(visit: &mut Visit, id: &str) -> Result<Reply, ApiError> {
    visit.read(id, |session| Ok(Reply::json(&session.describe())))
}

pub(super) fn events(visit: &mut Visit, id: &str, thread: Option<&str>) -> Result<Reply, ApiError> {
    let call = visit.call;
    let (reply, advice) = visit.read(id, |session| {
        let page = listing::events(call, &session.log.events, session.find_thread(thread)?)?;
        let reply = page.reply(page.items.iter().map(|event| &event.json).collect());
        Ok((reply, feed::advice(page.items.iter().copied())))
    })?;
    visit.account.advice.extend(advice);
    Ok(reply)
}

/// A real turn takes seconds, so a stream opened straight after the message would catch most of it.
/// Here the turn may be over by then, and so the stream starts with what nobody has looked at.
pub(super) fn stream(visit: &mut Visit, id: &str, thread: Option<&str>) -> Result<Reply, ApiError> {
    let wire = visit.engine.script.file().wire;
    let (feed, is_late) = visit.session(id, |session, watched| {
        let feed = Feed::new(watched, session.find_thread(thread)?, wire, session.seen);
        Ok((feed, session.seen < session.log.events.len()))
    })?;
    if is_late {
        let note = "The stream was opened after events were sent. The real API may miss some: open it first.";
        visit.account.notes.push(note.into());
    }
    if !listing::repeated(visit.call, "event_deltas").is_empty() {
        visit
            .account
            .notes
            .push("`event_deltas` is not faked. Each event comes whole.".into());
    }
    visit.account.feed = Some(Arc::new(feed));
    Ok(Reply::whole(Media::EventStream, ""))
}

pub(super) fn threads(visit: &mut Visit, id: &str) -> Result<Reply, ApiError> {
    let call = visit.call;
    let statuses = listing::repeated(call, "statuses");
    visit.read(id, |session| {
        let page = listing::page(call, &session.threads, |thread| {
            statuses.is_empty()
                || statuses
                    .iter()
                    .any(|status| json!(thread.status) == **status)
        })?;
        Ok(page.reply(
            page.items
                .iter()
                .map(|thread| session.describe_thread(thread))
                .collect(),
        ))
    })
}

pub(super) fn thread(visit: &mut Visit, id: &str, thread: &str) -> Result<Reply, ApiError> {
    visit.read(id, |session| {
        Ok(Reply::json(&session.describe_thread(
            &session.threads[session.find_thread(Some(thread))?],
        )))
    })
}

impl Visit<'_> {
    /// Works on a session as it is at the moment of the request.
    fn session<T>(
        &mut self,
        id: &str,
        work: impl FnOnce(&mut Session, &Arc<Watched>) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let watched = lock(self.engine.state).agents.sessions.get(id)?;
        let session = &mut *lock(&watched.session);
        session.advance(self.engine, self.call.now);
        let result = work(session, &watched);
        self.account.notes.append(&mut session.notes);
        result
    }

    fn read<T>(
        &mut self,
        id: &str,
        work: impl FnOnce(&Session) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.session(id, |session, _| {
            session.seen = session.log.events.len();
            work(session)
        })
    }
}
