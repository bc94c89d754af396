//! One stream's place in a session's log. The transcript reads the same stretch back, so it needs no copy.

use std::collections::BTreeMap;
use std::time::Instant;

use mockvisor_script::settings::Wire;

use super::log::Event;
use super::store::Store;
use crate::framing::head::Media;
use crate::framing::{Reply, sse};
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::time::Moment;
use crate::routes::Context;

pub(crate) struct Subscription {
    session: String,
    thread: usize,
    wire: Wire,
    first: usize,
    next: usize,
    /// The steps that the session played while this stream kept it going.
    pub played: Vec<PlayedSteps>,
}

pub(crate) enum Poll {
    Events(Vec<u8>),
    /// Nothing happens before the client sends something or this time comes.
    QuietUntil(Option<Instant>),
}

impl Subscription {
    pub(super) fn new(session: &str, thread: usize, wire: Wire, first: usize) -> Self {
        Self {
            session: session.into(),
            thread,
            wire,
            first,
            next: first,
            played: Vec::new(),
        }
    }

    /// What has happened since the last call, or `None` if the session is gone.
    pub fn poll(&mut self, context: &mut Context, store: &mut Store, now: Moment) -> Option<Poll> {
        if let Some(deleted) = store.deleted_sessions.get(&self.session) {
            let bytes = self.frame(&deleted.log.events[self.next..]);
            self.next = deleted.log.events.len();
            return (!bytes.is_empty()).then_some(Poll::Events(bytes));
        }
        let polled = store.with_session(&self.session.clone(), context, now, |session, _| {
            session.seen = session.log.events.len();
            let bytes = self.frame(&session.log.events[self.next..]);
            self.next = session.seen;
            self.played.append(&mut session.played);
            Ok(if bytes.is_empty() {
                Poll::QuietUntil(session.due())
            } else {
                Poll::Events(bytes)
            })
        });
        polled.ok()
    }

    pub fn ping(&self) -> Vec<u8> {
        sse::lines(self.wire, [("ping", r#"{"type": "ping"}"#)])
    }

    /// The stream so far without its pings, and the advice in it.
    pub fn sent(&self, store: &Store) -> (Vec<u8>, BTreeMap<String, String>) {
        let deleted = store.deleted_sessions.get(&self.session);
        let Some(session) = deleted.or(store.sessions.get(&self.session).ok()) else {
            return Default::default();
        };
        let events = &session.log.events[self.first..self.next];
        (self.frame(events), advice(self.shown(events)))
    }

    fn shown<'e>(&self, events: &'e [Event]) -> impl Iterator<Item = &'e Event> {
        events
            .iter()
            .filter(|event| event.threads.contains(&self.thread))
    }

    fn frame(&self, events: &[Event]) -> Vec<u8> {
        sse::lines(
            self.wire,
            self.shown(events)
                .map(|event| (event.kind.as_str(), event.json.get())),
        )
    }

    /// The bytes as a reply, so that they are written as the script's `wire` options ask.
    pub fn reply(&self, bytes: Vec<u8>) -> Reply {
        Reply {
            wire: self.wire,
            ..Reply::whole(Media::EventStream, bytes)
        }
    }
}

/// What the advisor said in these events, by their ids.
pub(super) fn advice<'e>(events: impl Iterator<Item = &'e Event>) -> BTreeMap<String, String> {
    events
        .filter_map(|event| Some((event.id.clone(), event.advice.clone()?)))
        .collect()
}
