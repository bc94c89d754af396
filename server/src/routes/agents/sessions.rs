//! `/v1/sessions`, with each session's events and threads.

use serde_json::{Value, json};

use super::collection::not_found;
use super::log::PRIMARY;
use super::session::Session;
use super::subscription::{self, Subscription};
use super::{AgentsCall, agent, archived, fill, input, items, listing, over, text};
use crate::framing::Reply;
use crate::framing::head::Media;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::routes::{Context, cursor};
use crate::rules;

pub(super) fn create(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let call = request.call;
    let body = call.json()?;
    let sent = request.accept(&body, rules::agents::session(&body))?;
    let agent = agent::for_session(request, &sent["agent"])?;
    let AgentsCall { context, store, .. } = request;
    let model = context
        .fake
        .models
        .get(agent.model())
        .ok_or_else(|| not_found("model", agent.model()))?;
    let environment_id = text(&sent["environment_id"]);
    if store
        .environments
        .get(environment_id)?
        .archived_ms
        .is_some()
    {
        return Err(archived("environment", environment_id));
    }
    let id = store.sessions.next_id(context)?;
    let echoed = json!({
        "environment_id": null, "title": null, "metadata": {}, "vault_ids": [], "budget": null,
        "async_tools": { "type": "disabled" },
    });
    let own = json!({
        "id": id, "type": "session", "agent": agent.snapshot(&store.agents),
        "resources": [], "outcome_evaluations": [],
    });
    let shown = over(fill(echoed, &sent), &own);
    store.make_room(call.body.len() + json::to_vec(&shown).len())?;
    store.sessions.put(
        id.clone(),
        Session::new(shown, agent, model, context.state.now_ms),
    );
    request.session(&id, |session, context| {
        input::apply(session, items(&sent["initial_events"]), context, call.now);
        Ok(Reply::json(&session.describe()))
    })
}

pub(super) fn list(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    // No session here has a deployment or a memory store, so these filters leave none.
    const UNMET: [&str; 2] = ["deployment_id", "memory_store_id"];
    let known = [
        "agent_id",
        "agent_version",
        "created_at",
        "include_archived",
        "order",
        "statuses",
    ];
    let filter = request.filter(&[&known[..], &UNMET].concat())?;
    for id in request.store.sessions.ids() {
        request.session(&id, |_, _| Ok(()))?;
    }
    let call = request.call;
    let statuses = call.parameters("statuses");
    let agent_id = call.parameter("agent_id");
    let version = call.read("agent_version", "an integer", |version| {
        version.parse::<u64>().ok()
    })?;
    let is_unmet = UNMET.iter().any(|name| call.parameter(name).is_some());
    let is_wanted = |session: &Session| {
        let primary = &session.threads[PRIMARY];
        let agent = &session.agent;
        !is_unmet
            && filter.admits(primary.created_ms, session.archived_ms)
            && listing::is_among(primary.status.as_str(), &statuses)
            && agent_id.as_ref().is_none_or(|id| {
                *id == agent.id && version.is_none_or(|version| version == agent.version)
            })
    };
    let wanted = request
        .store
        .sessions
        .numbered()
        .filter(|(_, session)| is_wanted(session));
    let page = cursor::page(call, listing::RESOURCES, wanted)?;
    let data: Vec<Value> = page
        .items
        .iter()
        .map(|session| session.describe())
        .collect();
    Ok(Reply::json(
        &json!({ "data": data, "next_page": page.next, "prev_page": page.previous }),
    ))
}

pub(super) fn send(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let call = request.call;
    let body = call.json()?;
    let sent = request.accept(&body, rules::agents::events(&body))?;
    let events = items(&sent["events"]);
    request.session(id, |session, _| input::check(session, events))?;
    request.store.make_room(call.body.len())?;
    request.session(id, |session, context| {
        let accepted = input::apply(session, events, context, call.now);
        Ok(Reply::json(&json!({ "data": accepted })))
    })
}

pub(super) fn get(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    request.read(id, |session| Ok(Reply::json(&session.describe())))
}

pub(super) fn events(
    request: &mut AgentsCall,
    id: &str,
    thread: Option<&str>,
) -> Result<Reply, ApiError> {
    let call = request.call;
    let filter = request.filter(&["created_at", "order", "types"])?;
    let kinds = call.parameters("types");
    let (reply, advice) = request.read(id, |session| {
        let thread = session.find_thread(thread)?;
        let wanted = (0..).zip(&session.log.events).filter(|(_, event)| {
            event.threads.contains(&thread)
                && listing::is_among(&event.kind, &kinds)
                && filter.admits(event.at_ms, None)
        });
        let page = cursor::page(call, listing::HISTORY, wanted)?;
        let reply = page.reply(page.items.iter().map(|event| &event.json));
        Ok((reply, subscription::advice(page.items.iter().copied())))
    })?;
    request.context.annotations.advice.extend(advice);
    Ok(reply)
}

/// A real turn takes seconds, so a stream opened straight after the message would catch most of it.
/// Here the turn may be over by then, and so the stream starts with what nobody has looked at.
pub(super) fn stream(
    request: &mut AgentsCall,
    id: &str,
    thread: Option<&str>,
) -> Result<Reply, ApiError> {
    let wire = request.context.script.file().wire;
    let (subscription, is_late) = request.session(id, |session, _| {
        let subscription = Subscription::new(id, session.find_thread(thread)?, wire, session.seen);
        Ok((subscription, session.seen < session.log.events.len()))
    })?;
    if is_late {
        let note = "The stream was opened after events were sent. The real API may miss some: open it first.";
        request.context.annotations.notes.push(note.into());
    }
    if !request.call.parameters("event_deltas").is_empty() {
        request
            .context
            .annotations
            .notes
            .push("`event_deltas` is not faked. Each event comes whole.".into());
    }
    request.context.annotations.subscription = Some(subscription);
    Ok(Reply::whole(Media::EventStream, ""))
}

pub(super) fn threads(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let call = request.call;
    request.filter(&["statuses"])?;
    let statuses = call.parameters("statuses");
    request.read(id, |session| {
        let wanted = (0..)
            .zip(&session.threads)
            .filter(|(_, thread)| listing::is_among(thread.status.as_str(), &statuses));
        let page = cursor::page(call, listing::HISTORY, wanted)?;
        Ok(page.reply(
            page.items
                .iter()
                .map(|thread| session.describe_thread(thread)),
        ))
    })
}

pub(super) fn thread(request: &mut AgentsCall, id: &str, thread: &str) -> Result<Reply, ApiError> {
    request.read(id, |session| {
        Ok(Reply::json(&session.describe_thread(
            &session.threads[session.find_thread(Some(thread))?],
        )))
    })
}

impl AgentsCall<'_, '_> {
    /// Works on a session as it is at the moment of the request.
    pub(super) fn session<T>(
        &mut self,
        id: &str,
        work: impl FnOnce(&mut Session, &mut Context) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.store
            .with_session(id, self.context, self.call.now, |session, context| {
                let result = work(session, context);
                context.annotations.notes.append(&mut session.notes);
                context.annotations.played.append(&mut session.played);
                result
            })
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
