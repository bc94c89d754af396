//! The transcript as users read it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::SandboxState;
use super::record::{Record, Remarks};
use crate::framing::Frame;
use crate::framing::head::Media;
use crate::http::lock::lock;
use crate::limits::MAX_JSON_VALUES;
use crate::platforms::event_stream;
use crate::protocol::exchange::{
    CutAt, Exchange, PlatformCall, Refusal, SentRequest, ServedResponse, Transcript,
};
use crate::protocol::json;
use crate::text::redact_keys;

impl SandboxState {
    /// Leaves out the first `skipped` exchanges of all there have been.
    pub fn transcript(&self, skipped: u64) -> Transcript {
        self.transcript_page(skipped, usize::MAX)
    }

    pub fn transcript_page(&self, skipped: u64, limit: usize) -> Transcript {
        let (records, dropped) = {
            let records = lock(&self.records);
            (records.after(skipped), records.dropped)
        };
        let mut exchanges = Vec::new();
        let mut clock_start = None;
        let mut refused_credentials = None;
        for (number, record) in records.iter().take(limit) {
            let mut exchange = exchange(self, *number, record);
            if exchange.response.retry_after().is_some() || exchange.response.hangs() {
                clock_start.get_or_insert(record.received);
            }
            exchange.received_ms =
                clock_start.map(|start| (record.received - start).as_millis() as u64);
            exchange.new_credentials =
                refused_credentials.map(|hash| hash != record.credentials_hash);
            refused_credentials =
                (exchange.response.status == 401).then_some(record.credentials_hash);
            exchanges.push(exchange);
        }
        Transcript { exchanges, dropped }
    }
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
        path: platform.map_or(path.into(), |(_, path)| text(path.as_bytes())),
        platform: platform.map(|(name, _)| PlatformCall {
            name: (*name).into(),
            path: path.into(),
        }),
        headers: header_map(lines),
        body: value(&record.request_body),
        expanded: remarks.expanded.as_deref().map(value),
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
        advice: said.map(|(id, said)| (id, text(said.as_bytes()))).collect(),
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
        notes: remarks
            .notes
            .iter()
            .map(|note| text(note.as_bytes()))
            .collect(),
        rule: broken.map(|broken| broken.rule.as_str().into()),
        refusal: broken.map(|broken| Refusal {
            path: text(broken.path.as_bytes()),
            explanation: broken.rule.facts().refuses.into(),
            fix: broken.rule.facts().fix.into(),
        }),
        played,
        received_ms: None,
        new_credentials: None,
        received: Some(record.received),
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
    redact_keys(&String::from_utf8_lossy(bytes)).into_owned()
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
