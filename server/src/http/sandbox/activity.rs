//! What the inspector shows besides transcripts: deleted sandboxes, requests that reached no sandbox,
//! and where clients hung up. No answer and no verdict depends on any of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use mockvisor_script::Script;
use mockvisor_script::text::redact_keys;
use serde::Serialize;

use super::SandboxState;
use super::record::{Bounds, Record, Records};
use super::transcript::text;
use crate::framing::head::Media;
use crate::framing::{Frame, Reply};
use crate::http::lock::lock;
use crate::limits::{MAX_CLOSED_SANDBOXES, MAX_CLOSED_TRANSCRIPTS_BYTES};
use crate::platforms::event_stream;
use crate::protocol::exchange::Transcript;

/// A number with this many digits in a row may not fit in a 64-bit integer or float.
const LONG_NUMBER: usize = 16;

/// The transcripts that no open sandbox holds.
pub(crate) struct Archive {
    /// The requests that named a sandbox that does not exist.
    pub strays: Arc<SandboxState>,
    /// The latest deleted sandboxes, oldest first, each with the weight of its transcript.
    closed: Mutex<VecDeque<(Arc<SandboxState>, usize)>>,
}

impl Archive {
    pub fn new() -> Self {
        Self {
            strays: Arc::new(transcript_holder("no such sandbox")),
            closed: Mutex::default(),
        }
    }

    /// Keeps the transcript of a sandbox that is being deleted, and none of its script or state.
    pub fn keep(&self, sandbox: &SandboxState) {
        let mut copy = transcript_holder(&sandbox.id);
        copy.opened = sandbox.opened;
        copy.hangups = sandbox.hangups.clone();
        let weight = lock(&copy.records).copy_from(&lock(&sandbox.records));
        if weight == 0 {
            return;
        }
        let mut closed = lock(&self.closed);
        closed.push_back((Arc::new(copy), weight));
        let mut total: usize = closed.iter().map(|(_, weight)| weight).sum();
        while (closed.len() > MAX_CLOSED_SANDBOXES || total > MAX_CLOSED_TRANSCRIPTS_BYTES)
            && let Some((_, weight)) = closed.pop_front()
        {
            total -= weight;
        }
    }

    pub fn closed(&self) -> Vec<Arc<SandboxState>> {
        let closed = lock(&self.closed);
        closed.iter().map(|(sandbox, _)| sandbox.clone()).collect()
    }
}

/// A sandbox that plays nothing. Its transcript takes no room from those of the open ones.
fn transcript_holder(id: &str) -> SandboxState {
    let records = Records::new(Arc::default(), Bounds::Usual);
    SandboxState::new(id.into(), Script::default(), 1.0, records)
}

/// Counts a reply's bytes as they are written. If it is dropped before the last, the client has hung up.
pub(crate) struct Delivery {
    record: Weak<Record>,
    hangups: Arc<AtomicU64>,
    sent: usize,
    total: usize,
}

impl Delivery {
    pub fn new(sandbox: &SandboxState, record: &Arc<Record>, reply: &Reply) -> Self {
        let length = |frame: &Frame| frame.bytes.len() * frame.times as usize;
        Self {
            record: Arc::downgrade(record),
            hangups: sandbox.hangups.clone(),
            sent: 0,
            total: reply.frames.iter().map(length).sum(),
        }
    }

    pub fn count(&mut self, bytes: usize) {
        self.sent += bytes;
    }

    /// For a reply whose rest goes out in one write.
    pub fn finish(mut self) {
        self.sent = self.total;
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if self.sent < self.total
            && let Some(record) = self.record.upgrade()
        {
            record.bytes_before_hangup.get_or_init(|| self.sent);
            self.hangups.fetch_add(1, Ordering::Release);
        }
    }
}

/// A part of a transcript, as the inspector reads it.
#[derive(Serialize)]
pub(crate) struct ActivityPage {
    #[serde(flatten)]
    transcript: Transcript,
    /// Those of the whole transcript, since a client may hang up after its exchange was read.
    hangups: Vec<Hangup>,
    /// The text of each request's body that may hold a number which the transcript rounds.
    exact_bodies: BTreeMap<u64, String>,
}

#[derive(Serialize)]
struct Hangup {
    request: u64,
    /// How many events of the stream had been written whole.
    events: usize,
}

impl SandboxState {
    pub fn activity_page(&self, skipped: u64, limit: usize) -> ActivityPage {
        let transcript = self.transcript_page(skipped, limit);
        let last = transcript.exchanges.last().map_or(0, |last| last.number);
        let records = lock(&self.records).after(0);
        let mut hangups = Vec::new();
        let mut exact_bodies = BTreeMap::new();
        for (request, record) in records {
            if let Some(sent) = record.bytes_before_hangup.get() {
                let events = events_within(&record, *sent);
                hangups.push(Hangup { request, events });
            }
            if skipped < request && request <= last && has_long_number(&record.request_body) {
                exact_bodies.insert(request, redact_keys(&text(&record.request_body)).into());
            }
        }
        ActivityPage {
            transcript,
            hangups,
            exact_bodies,
        }
    }
}

fn events_within(record: &Record, bytes: usize) -> usize {
    let mut stream = Frame::join(&record.frames);
    stream.truncate(bytes);
    if record.response_head.media == Media::AwsEventStream {
        stream = event_stream::to_sse(&stream);
    }
    let lines = stream.split_inclusive(|byte| *byte == b'\n');
    lines
        .filter(|line| line.starts_with(b"data:") && line.ends_with(b"\n"))
        .count()
}

fn has_long_number(body: &[u8]) -> bool {
    let mut numbers = body.split(|byte| !byte.is_ascii_digit() && *byte != b'.');
    numbers.any(|number| number.len() >= LONG_NUMBER)
}
