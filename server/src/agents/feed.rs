//! One stream's place in a session's log. The transcript reads the same stretch back, so it needs no copy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use tokio::sync::watch;

use super::log::Event;
use super::store::Watched;
use crate::engine::Engine;
use crate::fake::lock;
use crate::pace::Moment;
use crate::script::settings::Wire;
use crate::wire::head::Media;
use crate::wire::{Reply, sse};

pub(crate) struct Feed {
    /// Weak, so that deleting the sandbox ends the stream.
    watched: Weak<Watched>,
    thread: usize,
    wire: Wire,
    first: usize,
    next: AtomicUsize,
}

pub(crate) enum News {
    Events(Vec<u8>),
    /// Nothing happens before the client sends something or this time comes.
    QuietUntil(Option<Instant>),
}

impl Feed {
    pub(super) fn new(watched: &Arc<Watched>, thread: usize, wire: Wire, first: usize) -> Self {
        Self {
            watched: Arc::downgrade(watched),
            thread,
            wire,
            first,
            next: AtomicUsize::new(first),
        }
    }

    pub fn changes(&self) -> Option<watch::Receiver<()>> {
        Some(self.watched.upgrade()?.changed.subscribe())
    }

    /// What has happened since the last call, or `None` if the session is gone.
    pub fn poll(&self, engine: Engine, now: Moment) -> Option<News> {
        let watched = self.watched.upgrade()?;
        let session = &mut *lock(&watched.session);
        session.advance(engine, now);
        session.seen = session.log.events.len();
        let bytes =
            self.frame(&session.log.events[self.next.swap(session.seen, Ordering::Relaxed)..]);
        Some(if bytes.is_empty() {
            News::QuietUntil(session.due())
        } else {
            News::Events(bytes)
        })
    }

    pub fn ping(&self) -> Vec<u8> {
        sse::lines(self.wire, [("ping", r#"{"type": "ping"}"#)])
    }

    /// The stream so far without its pings, and the advice in it.
    pub fn sent(&self) -> (Vec<u8>, BTreeMap<String, String>) {
        let Some(watched) = self.watched.upgrade() else {
            return Default::default();
        };
        let session = lock(&watched.session);
        let events = &session.log.events[self.first..self.next.load(Ordering::Relaxed)];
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
