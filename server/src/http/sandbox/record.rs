//! Keeps each exchange as its raw bytes. Few are ever read, so parsing is left to the reader.

use crate::protocol::ids::Digest;
use crate::routes::credentials::api_keys;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use axum::http::request::Parts;
use bytes::Bytes;
use mockvisor_script::credentials::is_credential;

use crate::framing::head::Head;
use crate::framing::{Frame, Reply};
use crate::limits::{MAX_TRANSCRIPT_BYTES, MAX_TRANSCRIPT_EXCHANGES};
use crate::platforms::Target;
use crate::play::Account;
use crate::protocol::cut::Cut;
use crate::protocol::event::pings_during;
use crate::protocol::exchange::{PlayedSteps, Wait};
use crate::protocol::json::WriteJson;
use crate::protocol::message::Message;
use crate::routes::Answer;
use crate::routes::agents::subscription::Subscription;
use crate::rules::Violation;

/// One exchange. It is packed into few allocations, since each is slow to free once it has left the processor's
/// cache.
pub(crate) struct Record {
    /// [`Record::request_head`], then [`Record::response_body`].
    text: Vec<u8>,
    head_length: usize,
    pub request_body: Bytes,
    pub response_head: Head,
    /// Empty unless the response was a stream.
    pub frames: Vec<Frame>,
    pub played: Vec<PlayedSteps>,
    pub account: Option<Account>,
    /// `None` if there is nothing more to tell.
    pub remarks: Option<Box<Remarks>>,
    /// Real time, so that a judge can tell whether a client waited before it retried.
    pub received: Instant,
    /// Tells one request's credentials from another's. It never leaves the process.
    pub credentials_hash: u64,
    /// Set if the client hung up before the end of the response.
    pub bytes_before_hangup: OnceLock<usize>,
}

#[derive(Default)]
pub(crate) struct Remarks {
    pub notes: Vec<String>,
    pub violation: Option<Violation>,
    pub cut: Option<Cut>,
    pub expanded: Option<Vec<u8>>,
    /// Shared with the stream, which moves it on.
    pub subscription: Option<Arc<Mutex<Subscription>>>,
    pub advice: Vec<(String, String)>,
    pub waits: Vec<Wait>,
    pub upload_hash: Option<u64>,
    /// The id of the platform that it was meant for, and the Claude API's path for the same.
    pub platform: Option<(&'static str, String)>,
}

impl Remarks {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self {
                violation: None,
                cut: None,
                expanded: None,
                subscription: None,
                platform: None,
                upload_hash: None,
                ..
            }
        ) && self.notes.is_empty()
            && self.advice.is_empty()
            && self.waits.is_empty()
    }
}

impl Record {
    pub fn new(
        request: &Parts,
        target: &Target,
        request_body: Bytes,
        answer: Answer,
        received: Instant,
    ) -> (Self, Reply) {
        let Answer {
            reply,
            mut annotations,
            ..
        } = answer;
        let streamed = reply.head.media.is_stream();
        let message = annotations.message.take();
        // The reply is the message's JSON, unless it was streamed or cut.
        let rewritten = message
            .as_ref()
            .filter(|_| streamed || reply.broken.is_some())
            .map(|message| message.to_json());
        let body = rewritten
            .as_deref()
            .or(reply.frames.first().map(|frame| &frame.bytes[..]))
            .unwrap_or_default();

        let mut text = public_head(request, body.len());
        let head_length = text.len();
        text.extend_from_slice(body);

        let waits = message
            .as_ref()
            .map(|message| waits(message, streamed))
            .unwrap_or_default();
        let said = message
            .into_iter()
            .flat_map(|message| message.blocks)
            .filter_map(|block| {
                Some((
                    block.content.field("tool_use_id").as_str()?.into(),
                    block.advice?.text,
                ))
            });
        annotations.advice.extend(said);
        let remarks = Remarks {
            notes: annotations.notes,
            violation: annotations.violation,
            cut: annotations.cut,
            expanded: annotations.expanded,
            subscription: annotations
                .subscription
                .map(|subscription| Arc::new(Mutex::new(subscription))),
            advice: annotations.advice,
            upload_hash: annotations.upload_hash,
            waits,
            platform: target.platform.map(|platform| {
                (
                    platform.id,
                    format!("{}/v1{}", target.sandbox_path, target.route),
                )
            }),
        };
        let remarks = (!remarks.is_empty()).then(|| Box::new(remarks));
        let frames = if streamed {
            reply.frames.clone()
        } else {
            Vec::new()
        };
        (
            Self {
                text,
                head_length,
                request_body,
                response_head: reply.head,
                frames,
                played: annotations.played,
                account: annotations.account,
                remarks,
                received,
                credentials_hash: credentials_hash(request),
                bytes_before_hangup: OnceLock::new(),
            },
            reply,
        )
    }

    /// The method and target on one line, then a line for each header but the credentials.
    pub fn request_head(&self) -> &[u8] {
        &self.text[..self.head_length]
    }

    /// The message or error as JSON. A message is whole here even if it was streamed or cut.
    pub fn response_body(&self) -> &[u8] {
        &self.text[self.head_length..]
    }

    fn weight(&self) -> usize {
        let frames: usize = self
            .frames
            .iter()
            .map(|frame| frame.bytes.len() + size_of_val(frame))
            .sum();
        let remarks = self.remarks.as_ref().map_or(0, |remarks| {
            let Remarks {
                notes,
                advice,
                expanded,
                ..
            } = &**remarks;
            let texts = notes.iter().chain(advice.iter().map(|(_, said)| said));
            texts.map(String::len).sum::<usize>() + expanded.as_ref().map_or(0, Vec::len)
        });
        1024 + self.text.len() + self.request_body.len() + frames + remarks
    }
}

fn credentials_hash(request: &Parts) -> u64 {
    let keys = api_keys(&request.headers);
    keys.fold(Digest::default(), |digest, key| digest.with(key))
        .0 as u64
}

/// A request's head without its credentials, in a buffer that has room for `more` bytes.
fn public_head(request: &Parts, more: usize) -> Vec<u8> {
    let method = request.method.as_str();
    let target = request
        .uri
        .path_and_query()
        .map_or("", |target| target.as_str());
    let lines = request
        .headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len() + 2);
    let mut head =
        Vec::with_capacity(method.len() + 1 + target.len() + lines.sum::<usize>() + more);
    head.extend_from_slice(method.as_bytes());
    head.push(b' ');
    head.extend_from_slice(target.as_bytes());
    for (name, value) in &request.headers {
        if !is_credential(name.as_str()) {
            head.push(b'\n');
            head.extend_from_slice(name.as_str().as_bytes());
            head.push(b' ');
            head.extend_from_slice(value.as_bytes());
        }
    }
    head
}

fn waits(message: &Message, streamed: bool) -> Vec<Wait> {
    let all = message
        .blocks
        .iter()
        .map(|block| block.wait_ms)
        .chain([message.final_wait_ms])
        .enumerate();
    let wait = |(before_block, ms)| Wait {
        before_block,
        ms,
        pings: if streamed { pings_during(ms) } else { 0 },
    };
    all.filter(|(_, ms)| *ms > 0).map(wait).collect()
}

/// The newest exchanges of one sandbox.
pub(crate) struct Records {
    kept: VecDeque<(Arc<Record>, usize)>,
    pub dropped: u64,
    weight: usize,
    /// The weight of every sandbox's records.
    shared_weight: Arc<AtomicUsize>,
    bounds: Bounds,
}

/// Which bounds hold for one sandbox's records. The one on all sandboxes together always does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bounds {
    Usual,
    Lifted,
}

impl Records {
    pub fn new(shared_weight: Arc<AtomicUsize>, bounds: Bounds) -> Self {
        Self {
            kept: VecDeque::new(),
            dropped: 0,
            weight: 0,
            shared_weight,
            bounds,
        }
    }

    pub fn push(&mut self, record: Arc<Record>) {
        let weight = record.weight();
        self.weight += weight;
        self.shared_weight.fetch_add(weight, Ordering::Relaxed);
        self.kept.push_back((record, weight));
        // The newest stays even if it is over the bound alone.
        while self.is_overfull() && self.kept.len() > 1 {
            self.drop_oldest();
        }
    }

    fn is_overfull(&self) -> bool {
        self.bounds == Bounds::Usual
            && (self.kept.len() > MAX_TRANSCRIPT_EXCHANGES || self.weight > MAX_TRANSCRIPT_BYTES)
    }

    /// When the oldest one arrived.
    pub fn oldest(&self) -> Option<Instant> {
        self.kept.front().map(|(record, _)| record.received)
    }

    pub fn drop_oldest(&mut self) {
        if let Some((_, weight)) = self.kept.pop_front() {
            self.dropped += 1;
            self.weight -= weight;
            self.shared_weight.fetch_sub(weight, Ordering::Relaxed);
        }
    }

    /// Takes in all that another keeps, under the same numbers, and returns its weight.
    pub fn copy_from(&mut self, other: &Self) -> usize {
        self.dropped = other.dropped;
        for (record, _) in &other.kept {
            self.push(record.clone());
        }
        self.weight
    }

    /// When the request of the newest exchange arrived.
    pub fn latest_arrival(&self) -> Option<Instant> {
        self.kept.back().map(|(record, _)| record.received)
    }

    /// How many exchanges there have been.
    pub fn total(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    /// Those after the first `skipped` of all there have been, each with its number.
    pub fn after(&self, skipped: u64) -> Vec<(u64, Arc<Record>)> {
        let numbered = (self.dropped + 1..)
            .zip(&self.kept)
            .filter(|(number, _)| *number > skipped);
        numbered
            .map(|(number, (record, _))| (number, record.clone()))
            .collect()
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        self.shared_weight.fetch_sub(self.weight, Ordering::Relaxed);
    }
}
