//! The transcript as users read it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::SandboxCore;
use super::record::{Record, Remarks};
use crate::fake::lock;
use crate::json;
use crate::limits::MAX_JSON_VALUES;
use crate::protocol::exchange::{
    CutAt, Exchange, Refusal, SentRequest, ServedResponse, Transcript,
};
use crate::text::redact_keys;
use crate::wire::Frame;
use crate::wire::head::Media;

impl SandboxCore {
    /// Leaves out the first `skipped` exchanges of all there have been.
    pub fn transcript(&self, skipped: u64) -> Transcript {
        self.transcript_page(skipped, usize::MAX)
    }

    pub fn transcript_page(&self, skipped: u64, limit: usize) -> Transcript {
        let (records, dropped) = {
            let records = lock(&self.records);
            (records.after(skipped), records.dropped)
        };
        Transcript {
            exchanges: records
                .iter()
                .take(limit)
                .map(|(number, record)| exchange(*number, record))
                .collect(),
            dropped,
        }
    }
}

fn exchange(number: u64, record: &Record) -> Exchange {
    let none = Remarks::default();
    let Remarks { account, waits } = record.remarks.as_deref().unwrap_or(&none);
    let head = text(record.request_head());
    let mut lines = head.lines().filter_map(|line| line.split_once(' '));
    let (method, path) = lines.next().unwrap_or_default();
    let request = SentRequest {
        method: method.into(),
        path: path.into(),
        headers: header_map(lines),
        body: value(&record.request_body),
        expanded: account.expanded.as_deref().map(value),
    };
    let headers = record.response_head.headers();
    let headers = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
    let (fed, said) = account.feed.as_ref().map(|feed| feed.sent()).unzip();
    let said = said
        .into_iter()
        .flatten()
        .chain(account.advice.iter().cloned());
    let streamed = record.response_head.media == Media::EventStream;
    let response = ServedResponse {
        status: record.response_head.status,
        headers: header_map(headers),
        body: value(record.response_body()),
        stream: streamed.then(|| text(&fed.unwrap_or_else(|| Frame::join(&record.frames)))),
        advice: said.map(|(id, said)| (id, text(said.as_bytes()))).collect(),
        waits: waits.clone(),
        cut: account.cut.map(|(how, mark)| CutAt {
            how,
            at: mark.spot,
            block: mark.block,
        }),
    };
    let broken = account.violation.as_ref();
    Exchange {
        number,
        request,
        response,
        notes: account
            .notes
            .iter()
            .map(|note| text(note.as_bytes()))
            .collect(),
        rule: broken.map(|broken| broken.rule.id.into()),
        refusal: broken.map(|broken| Refusal {
            path: text(broken.path.as_bytes()),
            explanation: broken.rule.refuses.into(),
            fix: broken.rule.fix.into(),
        }),
        played: None,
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

fn text(bytes: &[u8]) -> String {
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
