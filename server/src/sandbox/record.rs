//! Keeps exchanges as the bytes that they already are. Reading them is rare, so it does the work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use axum::http::request::Parts;
use bytes::Bytes;

use crate::api::Answer;
use crate::limits::{MAX_ALL_TRANSCRIPTS_BYTES, MAX_TRANSCRIPT_BYTES, MAX_TRANSCRIPT_EXCHANGES};
use crate::message::Content;
use crate::text::{excerpt, printable};

pub(crate) struct Record {
    /// The method and target on one line, then a line for each header but the credentials.
    pub head: Vec<u8>,
    pub body: Bytes,
    pub answer: Answer,
    /// Real time, so that a judge can tell whether a client waited before it retried.
    pub received: Instant,
}

impl Record {
    pub fn new(request: &Parts, body: Bytes, answer: Answer, received: Instant) -> Self {
        const CREDENTIALS: [&str; 5] = ["key", "authorization", "cookie", "token", "secret"];
        let target = request.uri.path_and_query().map_or("", |target| target.as_str());
        let mut head = Vec::with_capacity(256);
        for part in [request.method.as_str(), " ", target] {
            head.extend(part.as_bytes());
        }
        for (name, value) in &request.headers {
            if !CREDENTIALS.iter().any(|ending| name.as_str().ends_with(ending)) {
                for part in [b"\n", name.as_str().as_bytes(), b" ", value.as_bytes()] {
                    head.extend(part);
                }
            }
        }
        Self { head, body, answer, received }
    }

    fn weight(&self) -> usize {
        let Answer { reply, account } = &self.answer;
        let frames: usize = reply.frames.iter().map(|frame| frame.bytes.len() + size_of_val(frame)).sum();
        // The message is kept too, and a cut reply is no measure of it.
        let message = account.message.as_ref().map_or(0, |message| 4 * message.usage.total().output as usize);
        let notes: usize = account.notes.iter().chain(account.advice.values()).map(String::len).sum();
        let expanded = account.expanded.as_ref().map_or(0, Vec::len);
        2048 + self.head.len() + self.body.len() + 2 * frames + message + notes + expanded
    }

    /// What played or why it was refused, on one line.
    pub fn summary(&self) -> String {
        let Answer { reply, account } = &self.answer;
        let head = String::from_utf8_lossy(&self.head);
        let mut line =
            format!("{} {}", excerpt(head.lines().next().unwrap_or_default(), 200), reply.head.status);
        if let Some(message) = &account.message {
            let blocks: Vec<String> = message.blocks.iter().map(|block| describe(&block.content)).collect();
            line +=
                &format!(" {} [{}] {}", message.model, excerpt(&blocks.join(", "), 300), message.stop_reason);
        }
        match (&account.violation, account.cut) {
            (Some(broken), _) => {
                line += &format!(
                    " {}: {} Fix: {}",
                    broken.rule.id,
                    excerpt(&broken.message, 600),
                    broken.rule.fix
                );
            }
            (None, Some((how, _))) => line += &format!(", cut by the script ({how:?})").to_lowercase(),
            (None, None) if reply.head.status >= 400 => line += " as scripted",
            (None, None) => {}
        }
        for note in &account.notes {
            line += &format!(" Note: {note}");
        }
        printable(&line).replace('\n', "\\n")
    }
}

fn describe(content: &Content) -> String {
    match content {
        Content::Other(block) => match (block["name"].as_str(), block["content"]["error_code"].as_str()) {
            (Some(name), _) => format!("call {name}"),
            (_, Some(code)) => code.into(),
            _ => block["content"]["type"].as_str().unwrap_or(content.kind()).into(),
        },
        Content::Text(_) => "text".into(),
    }
}

/// The newest exchanges of one sandbox.
pub(crate) struct Records {
    kept: VecDeque<(Arc<Record>, usize)>,
    pub dropped: u64,
    weight: usize,
    /// The weight of every sandbox's records.
    shared_weight: Arc<AtomicUsize>,
    /// Replaces all the usual bounds.
    allowance: Option<usize>,
}

impl Records {
    pub fn new(shared_weight: Arc<AtomicUsize>, allowance: Option<usize>) -> Self {
        Self { kept: VecDeque::new(), dropped: 0, weight: 0, shared_weight, allowance }
    }

    pub fn push(&mut self, record: Arc<Record>) {
        let weight = record.weight();
        self.weight += weight;
        self.shared_weight.fetch_add(weight, Ordering::Relaxed);
        self.kept.push_back((record, weight));
        while self.is_overfull()
            && let Some((_, weight)) = self.kept.pop_front()
        {
            self.dropped += 1;
            self.weight -= weight;
            self.shared_weight.fetch_sub(weight, Ordering::Relaxed);
        }
    }

    fn is_overfull(&self) -> bool {
        match self.allowance {
            Some(bytes) => self.shared_weight.load(Ordering::Relaxed) > bytes,
            None => {
                self.kept.len() > MAX_TRANSCRIPT_EXCHANGES
                    || self.weight > MAX_TRANSCRIPT_BYTES
                    || self.shared_weight.load(Ordering::Relaxed) > MAX_ALL_TRANSCRIPTS_BYTES
            }
        }
    }

    /// How many exchanges there have been.
    pub fn total(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    /// Those after the first `skipped` of all there have been, each with its number.
    pub fn after(&self, skipped: u64) -> Vec<(u64, Arc<Record>)> {
        let numbered = (self.dropped + 1..).zip(&self.kept).filter(|(number, _)| *number > skipped);
        numbered.map(|(number, (record, _))| (number, record.clone())).collect()
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        self.shared_weight.fetch_sub(self.weight, Ordering::Relaxed);
    }
}
