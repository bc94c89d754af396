//! A session's events, each kept as the JSON that clients are sent.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{text, time};
use crate::protocol::ids::{self, Digest};

/// The index of the thread whose events are the session's own.
pub(super) const PRIMARY: usize = 0;

pub(super) struct Event {
    pub id: String,
    pub kind: String,
    pub at_ms: u64,
    pub json: Box<RawValue>,
    /// The threads that show it. An advisor thread's status is posted on the primary thread too.
    pub threads: [usize; 2],
    /// What the advisor said, for the transcript.
    pub advice: Option<String>,
}

pub(super) struct Log {
    pub events: Vec<Event>,
    /// The session's own reading of the virtual clock.
    pub now_ms: u64,
    /// The size of the events that the sandbox has not yet been charged for.
    pub new_bytes: usize,
    session: Digest,
    issued: u64,
}

impl Log {
    pub fn new(session_id: &str, now_ms: u64) -> Self {
        Self {
            events: Vec::new(),
            now_ms,
            new_bytes: 0,
            session: Digest::default().with(session_id),
            issued: 0,
        }
    }

    pub fn new_id(&mut self, prefix: &str) -> String {
        self.issued += 1;
        ids::plain(prefix, self.session.with_number(self.issued).0)
    }

    /// An event that has its id, but has not happened yet.
    pub fn draft(&mut self, kind: &str, fields: Value) -> Value {
        let mut event = json!({ "id": self.new_id("sevt"), "type": kind, "processed_at": null });
        if let (Some(event), Value::Object(fields)) = (event.as_object_mut(), fields) {
            event.extend(fields);
        }
        event
    }

    /// Each event takes a millisecond, so that a client can ask for those after one it has seen.
    pub fn publish(&mut self, threads: [usize; 2], mut event: Value) -> &mut Event {
        self.now_ms += 1;
        event["processed_at"] = time(self.now_ms).into();
        let json = to_raw_value(&event).expect("a value has string keys");
        self.new_bytes += json.get().len();
        let (id, kind) = (text(&event["id"]).into(), text(&event["type"]).into());
        self.events.push_mut(Event {
            id,
            kind,
            at_ms: self.now_ms,
            json,
            threads,
            advice: None,
        })
    }

    pub fn emit_on(&mut self, threads: [usize; 2], kind: &str, fields: Value) -> &mut Event {
        let event = self.draft(kind, fields);
        self.publish(threads, event)
    }

    pub fn emit(&mut self, kind: &str, fields: Value) -> &mut Event {
        self.emit_on([PRIMARY; 2], kind, fields)
    }
}
