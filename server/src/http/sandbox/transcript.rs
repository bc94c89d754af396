//! The transcript as users read it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use mockvisor_script::Script;
use mockvisor_script::text::redact_keys;
use serde_json::Value;

use super::SandboxState;
use super::record::{Record, Remarks};
use crate::framing::Frame;
use crate::framing::head::Media;
use crate::http::lock::lock;
use crate::limits::{MAX_JSON_VALUES, MB};
use crate::platforms::event_stream;
use crate::protocol::exchange::{
    CutAt, Exchange, PlatformCall, Refusal, SentRequest, ServedResponse, Transcript,
};
use crate::protocol::json;

impl SandboxState {
    /// Leaves out the first `skipped` exchanges of all there have been.
    pub fn transcript(&self, skipped: u64) -> Transcript {
        self.transcript_page(skipped, usize::MAX)
    }

    pub fn transcript_page(&self, skipped: u64, limit: usize) -> Transcript {
        self.verbatim_page(skipped, limit).without_keys()
    }

    /// With any API keys that the exchanges hold.
    pub fn verbatim_page(&self, skipped: u64, limit: usize) -> Transcript {
        let mut reader = Reader::new(self, skipped, limit);
        let mut exchanges = Vec::new();
        while let Some((exchange, record)) = reader.next(self) {
            exchanges.push(with_bodies(exchange, &record));
        }
        Transcript {
            exchanges,
            dropped: reader.dropped,
        }
    }
}

/// What a sandbox has seen so far, without API keys. An exchange takes many times its bytes in memory, so each is
/// read on demand.
pub struct SandboxLog {
    /// The sandbox's id.
    pub id: String,
    /// The script that it plays.
    pub script: Script,
    /// How many older exchanges were dropped to bound memory.
    pub dropped: u64,
    sandbox: Arc<SandboxState>,
    start: Reader,
}

impl SandboxLog {
    pub(crate) fn of(sandbox: Arc<SandboxState>) -> Self {
        let start = Reader::new(&sandbox, 0, usize::MAX);
        let script = lock(&sandbox.script).clone();
        Self {
            id: sandbox.id.clone(),
            script,
            dropped: start.dropped,
            sandbox,
            start,
        }
    }

    /// Whether it holds no exchange.
    pub fn is_empty(&self) -> bool {
        self.start.records.len() == 0
    }

    /// Oldest first.
    pub fn exchanges(&self) -> impl Iterator<Item = Exchange> {
        let mut reader = self.start.clone();
        std::iter::from_fn(move || {
            let (exchange, record) = reader.next(&self.sandbox)?;
            Some(shown(exchange, &record))
        })
    }

    /// The one at this index among [`Self::exchanges`], without what it takes from those before it.
    pub fn exchange(&self, index: usize) -> Exchange {
        let (number, record) = &self.start.records.as_slice()[index];
        shown(exchange(&self.sandbox, *number, record), record)
    }
}

fn with_bodies(mut exchange: Exchange, record: &Record) -> Exchange {
    exchange.request.body = value(&record.request_body);
    exchange.request.expanded = expanded(record).map(value);
    exchange
}

fn shown(exchange: Exchange, record: &Record) -> Exchange {
    let mut exchange = with_bodies(exchange, record);
    exchange.remove_keys();
    exchange
}

/// Reads records as exchanges, one at a time.
#[derive(Clone)]
struct Reader {
    records: std::vec::IntoIter<(u64, Arc<Record>)>,
    dropped: u64,
    clock_start: Option<Instant>,
    refused_credentials: Option<u64>,
}

impl Reader {
    fn new(sandbox: &SandboxState, skipped: u64, limit: usize) -> Self {
        let all = lock(&sandbox.records);
        let mut records = all.after(skipped);
        records.truncate(limit);
        Self {
            records: records.into_iter(),
            dropped: all.dropped,
            clock_start: None,
            refused_credentials: None,
        }
    }

    /// The request's bodies are left null, for the caller to take from the record.
    fn next(&mut self, sandbox: &SandboxState) -> Option<(Exchange, Arc<Record>)> {
        let (number, record) = self.records.next()?;
        let mut exchange = exchange(sandbox, number, &record);
        if exchange.response.retry_after().is_some() || exchange.response.hangs() {
            self.clock_start.get_or_insert(record.received);
        }
        exchange.received_ms = self
            .clock_start
            .map(|start| (record.received - start).as_millis() as u64);
        exchange.new_credentials = self
            .refused_credentials
            .map(|hash| hash != record.credentials_hash);
        self.refused_credentials =
            (exchange.response.status == 401).then_some(record.credentials_hash);
        Some((exchange, record))
    }
}

/// The JSON of a [`Transcript`], in pieces. No request is ever held as a [`Value`], which would take
/// fifteen times its size.
pub(crate) struct TranscriptJson {
    sandbox: Arc<SandboxState>,
    reader: Reader,
    has_started: bool,
}

impl TranscriptJson {
    pub fn new(sandbox: Arc<SandboxState>, skipped: u64, limit: usize) -> Self {
        Self {
            reader: Reader::new(&sandbox, skipped, limit),
            sandbox,
            has_started: false,
        }
    }

    /// Whether the last piece has been given.
    pub fn has_ended(&self) -> bool {
        self.has_started && self.reader.records.len() == 0
    }

    /// About a megabyte, or one exchange if that is more.
    pub fn next_piece(&mut self) -> String {
        let mut piece = String::from(if self.has_started {
            ""
        } else {
            r#"{"exchanges":["#
        });
        self.has_started = true;
        while piece.len() < MB
            && let Some((mut exchange, record)) = self.reader.next(&self.sandbox)
        {
            exchange.remove_keys();
            let shell = serde_json::to_string(&exchange).expect("an exchange has string keys");
            // Only strings come before the request's body, and a quote in a string is escaped.
            let (before, after) = shell
                .split_once(r#""body":null"#)
                .expect("the body was left null");
            piece.extend([before, r#""body":"#, &clean_json(&record.request_body)]);
            if let Some(expanded) = expanded(&record) {
                piece.extend([r#","expanded":"#, &clean_json(expanded)]);
            }
            piece.extend([after, if self.has_ended() { "" } else { "," }]);
        }
        if self.has_ended() {
            piece += &format!(r#"],"dropped":{}}}"#, self.reader.dropped);
        }
        piece
    }
}

fn expanded(record: &Record) -> Option<&[u8]> {
    record.remarks.as_ref()?.expanded.as_deref()
}

/// The JSON of [`value`], without keys. Writing it anew spells out a key that was sent in escapes.
fn clean_json(bytes: &[u8]) -> String {
    let written = json::Json::parse(bytes)
        .map_or_else(|_| json::to_vec(&value(bytes)), |tree| json::to_vec(&tree));
    redact_keys(&String::from_utf8_lossy(&written)).into_owned()
}

fn exchange(sandbox: &SandboxState, number: u64, record: &Record) -> Exchange {
    let none = Remarks::default();
    let remarks = record.remarks.as_deref().unwrap_or(&none);
    let head = text(record.request_head());
    let mut lines = head.lines().filter_map(|line| line.split_once(' '));
    let (method, path) = lines.next().unwrap_or_default();
    let platform = remarks.platform.as_ref();
    let request = SentRequest {
        method: method.into(),
        path: platform.map_or(path.into(), |(_, path)| path.clone()),
        platform: platform.map(|(name, _)| PlatformCall {
            name: (*name).into(),
            path: path.into(),
        }),
        headers: header_map(lines),
        body: Value::Null,
        upload_hash: remarks.upload_hash,
        expanded: None,
    };
    let headers = record.response_head.headers();
    let headers = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
    let mut played = record.played.clone();
    let followed = remarks.subscription.as_ref().map(|subscription| {
        let store = lock(&sandbox.agents);
        let subscription = lock(subscription);
        played.extend_from_slice(&subscription.played);
        subscription.sent(&store)
    });
    let (fed, said) = followed.unzip();
    let said = said
        .into_iter()
        .flatten()
        .chain(remarks.advice.iter().cloned());
    let stream = match record.response_head.media {
        Media::EventStream => Some(fed.unwrap_or_else(|| Frame::join(&record.frames))),
        Media::AwsEventStream => Some(event_stream::to_sse(&Frame::join(&record.frames))),
        Media::Json | Media::JsonLines => None,
    };
    let response = ServedResponse {
        status: record.response_head.status,
        headers: header_map(headers),
        body: value(record.response_body()),
        stream: stream.as_deref().map(text),
        advice: said.collect(),
        waits: remarks.waits.clone(),
        cut: remarks.cut.map(|cut| CutAt {
            how: cut.how,
            at: cut.at.spot,
            block: cut.at.block,
        }),
    };
    let broken = remarks.violation.as_ref();
    Exchange {
        number,
        request,
        response,
        notes: remarks.notes.clone(),
        rule: broken.map(|broken| broken.rule.as_str().into()),
        refusal: broken.map(|broken| Refusal {
            path: broken.path.clone(),
            explanation: broken.rule.facts().refuses.into(),
            fix: broken.rule.facts().fix.into(),
        }),
        explanation: record
            .account
            .as_ref()
            .map(|account| account.explain(&played)),
        played,
        received_ms: None,
        new_credentials: None,
        received: Some(record.received),
        provenance: Default::default(),
    }
}

fn header_map<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, String> {
    let mut map: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in headers {
        map.entry(name.into())
            .and_modify(|all| *all += &format!(",{value}"))
            .or_insert_with(|| value.into());
    }
    map
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn value(bytes: &[u8]) -> Value {
    let text = text(bytes);
    // Our own parser bounds the number of values, which a short text cannot exceed.
    let is_bounded = text.len() <= MAX_JSON_VALUES || json::Json::parse(text.as_bytes()).is_ok();
    let parsed = is_bounded
        .then(|| serde_json::from_str(&text).ok())
        .flatten();
    parsed.unwrap_or(if text.is_empty() {
        Value::Null
    } else {
        Value::String(text)
    })
}
