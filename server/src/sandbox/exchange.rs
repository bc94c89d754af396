//! The transcript as users read it.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SandboxCore;
use super::record::{Record, Remarks};
use crate::fake::lock;
use crate::json;
use crate::limits::MAX_JSON_VALUES;
use crate::script::step::{Break, Spot};
use crate::text::redact_keys;
use crate::wire::Frame;
use crate::wire::head::Media;

/// What a sandbox has been asked and has answered. It holds no API key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// Oldest first.
    pub exchanges: Vec<Exchange>,
    /// How many older exchanges were dropped to bound memory.
    pub dropped: u64,
}

/// One request and its response.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// Counted from 1 in its sandbox.
    pub number: u64,
    pub request: SentRequest,
    pub response: ServedResponse,
    /// Where the request overruled the script, and what passed unchecked.
    pub notes: Vec<String>,
    /// The id of the rule that refused the request.
    pub rule: Option<String>,
    /// That rule, explained.
    pub refusal: Option<Refusal>,
    #[doc(hidden)]
    #[serde(skip)]
    pub received: Option<Instant>,
}

/// A request as it arrived.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SentRequest {
    pub method: String,
    pub path: String,
    /// Without credentials.
    pub headers: BTreeMap<String, String>,
    /// A string if it was not JSON.
    pub body: Value,
    /// For a thread's continuation, the full request that it stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expanded: Option<Value>,
}

/// A response as it was served.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServedResponse {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    /// The message or error. A message is whole here even if it was streamed or cut.
    pub body: Value,
    /// The text of the event stream, if it was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<String>,
    /// What the advisor said, redacted or not, by the id of its call or of its session event.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub advice: BTreeMap<String, String>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut: Option<CutAt>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub before_block: usize,
    pub ms: u64,
    pub pings: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CutAt {
    pub how: Break,
    pub at: Spot,
    pub block: Option<usize>,
}

/// Why a request was refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// Where in the full request, such as `messages.3.content.0`. Empty if nowhere in particular.
    pub path: String,
    pub explanation: String,
    pub fix: String,
}

impl SentRequest {
    /// The body, with a thread's earlier part filled in.
    pub fn full_body(&self) -> &Value {
        self.expanded.as_ref().unwrap_or(&self.body)
    }
}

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
