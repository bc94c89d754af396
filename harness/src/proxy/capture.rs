//! What is known of an exchange while it is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use hyper::http::{request, response};
use hyper::{HeaderMap, Method, StatusCode, Uri};
use jiff::Timestamp;

const MB: usize = 1024 * 1024;
pub(crate) const MAX_BODY_BYTES: usize = 32 * MB;
const MAX_BYTES_UNDER_WAY: usize = 128 * MB;
/// Pieces that come closer together than this count as one.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSES: usize = 100_000;

pub(crate) struct Capture {
    pub started: Timestamp,
    pub method: Method,
    pub url: Uri,
    pub request_headers: HeaderMap,
    pub request_body: Kept,
    /// When the caller had sent all of the request.
    pub sent: Instant,
    pub answered: Option<Answered>,
    pub response_body: Kept,
    /// `Abandoned` for as long as it is under way.
    pub ending: Ending,
}

pub(crate) struct Answered {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub at: Instant,
    pub last_data_at: Instant,
    pub pauses: Vec<Pause>,
    lines: usize,
}

pub(crate) struct Pause {
    pub after_lines: usize,
    pub length: Duration,
}

pub(crate) enum Ending {
    Whole,
    /// The upstream ended the connection too early, with the cause.
    Broken(String),
    /// The caller hung up, or the proxy was stopped, while more was still to come.
    Abandoned,
    /// With the cause.
    Unreachable(String),
}

impl Capture {
    pub(super) fn new(request: &request::Parts, memory: &Arc<Memory>) -> Self {
        Self {
            started: Timestamp::now(),
            method: request.method.clone(),
            url: request.uri.clone(),
            request_headers: request.headers.clone(),
            request_body: Kept::new(memory),
            sent: Instant::now(),
            answered: None,
            response_body: Kept::new(memory),
            ending: Ending::Abandoned,
        }
    }

    pub fn response_began(&mut self, response: &response::Parts) {
        let now = Instant::now();
        self.answered = Some(Answered {
            status: response.status,
            headers: response.headers.clone(),
            at: now,
            last_data_at: now,
            pauses: Vec::new(),
            lines: 0,
        });
    }

    pub fn response_data(&mut self, data: &[u8]) {
        self.response_body.push(data);
        let Some(answered) = &mut self.answered else {
            return;
        };
        let length = answered.last_data_at.elapsed();
        if length >= MIN_PAUSE && answered.pauses.len() < MAX_PAUSES {
            answered.pauses.push(Pause {
                after_lines: answered.lines,
                length,
            });
        }
        answered.last_data_at += length;
        answered.lines += data.iter().filter(|byte| **byte == b'\n').count();
    }
}

/// The bytes that all exchanges under way hold.
#[derive(Default)]
pub(crate) struct Memory(AtomicUsize);

/// A copy of a body, for as long as it fits.
pub(crate) struct Kept {
    memory: Arc<Memory>,
    growing: BytesMut,
    frozen: Bytes,
    has_overflowed: bool,
}

impl Kept {
    fn new(memory: &Arc<Memory>) -> Self {
        Self {
            memory: memory.clone(),
            growing: BytesMut::new(),
            frozen: Bytes::new(),
            has_overflowed: false,
        }
    }

    /// Keeps a copy of the bytes if there is room. Returns true if there is none, now or earlier.
    pub fn push(&mut self, data: &[u8]) -> bool {
        self.has_overflowed |= self.growing.len() + data.len() > MAX_BODY_BYTES
            || self.memory.0.load(Ordering::Relaxed) + data.len() > MAX_BYTES_UNDER_WAY;
        if !self.has_overflowed {
            self.memory.0.fetch_add(data.len(), Ordering::Relaxed);
            self.growing.extend_from_slice(data);
        }
        self.has_overflowed
    }

    /// What has been kept, to send on. Call it once, when nothing more will be pushed.
    pub fn freeze(&mut self) -> Bytes {
        self.frozen = std::mem::take(&mut self.growing).freeze();
        self.frozen.clone()
    }

    /// `None` if it did not fit.
    pub fn whole(&self) -> Option<&[u8]> {
        let bytes: &[u8] = if self.frozen.is_empty() {
            &self.growing
        } else {
            &self.frozen
        };
        (!self.has_overflowed).then_some(bytes)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let held = self.growing.len() + self.frozen.len();
        self.memory.0.fetch_sub(held, Ordering::Relaxed);
    }
}
