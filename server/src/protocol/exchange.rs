//! A request and its response, as transcripts hold them and as the judge reads them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub(crate) use mockvisor_script::unplayed::PlayedSteps;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cut::{Break, Spot};
use super::explanation::Explanation;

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
///
/// Only `request`, and the `status` and `body` of `response`, are needed to judge it. The rest adds what the fake or
/// a recorder knows. It can be written as JSON and read back, and is judged the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// Counted from 1 in its sandbox.
    pub number: u64,
    /// What the client sent.
    pub request: SentRequest,
    /// What it got.
    pub response: ServedResponse,
    /// Where the request overruled the script, and what passed unchecked.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The id of the rule that refused the request.
    pub rule: Option<String>,
    /// That rule, explained.
    pub refusal: Option<Refusal>,
    /// Which part of the script played and why, and what the model read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub played: Vec<PlayedSteps>,
    /// When the request arrived, in real milliseconds from any fixed moment. The fake gives it only from a response
    /// on that asks for a wait or hangs, so that other transcripts are the same in every run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received_ms: Option<u64>,
    /// After a 401: whether this request has other credentials than the refused one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_credentials: Option<bool>,
    #[doc(hidden)]
    #[serde(skip)]
    pub received: Option<Instant>,
    #[doc(hidden)]
    #[serde(skip)]
    pub provenance: Provenance,
}

/// What is known of an exchange's source. The default is the fake itself, which masks and loses nothing.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// A recorder wrote it down, and may have masked or shortened any text.
    pub is_recorded: bool,
    /// The recorder dropped the request's headers, so no beta can count as missing.
    pub has_lost_headers: bool,
    /// The recorder says that it replaced ids and signatures.
    pub has_scrubbed_ids: bool,
    /// Why the body of a successful response was not understood, if it was not.
    pub unread_response: Option<String>,
}

/// A request as it arrived.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SentRequest {
    /// In upper case.
    pub method: String,
    /// With its query, if it has one.
    pub path: String,
    /// Without credentials.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A string if it was not JSON.
    pub body: Value,
    /// For a thread's continuation, the full request that it stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expanded: Option<Value>,
    /// Set if it was meant for a cloud platform. The other fields then hold it as the Claude API would take it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<PlatformCall>,
    /// A hash of an uploaded file, whose content is not kept.
    #[doc(hidden)]
    #[serde(skip)]
    pub upload_hash: Option<u64>,
}

/// Where on a cloud platform a request was sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlatformCall {
    /// `aws`, `bedrock`, `bedrock-mantle`, `foundry`, `google-cloud` or `vertex`.
    pub name: String,
    /// The path that the client sent.
    pub path: String,
}

/// A response as it was served.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServedResponse {
    /// The HTTP status.
    pub status: u16,
    /// By their names in lower case.
    #[serde(default)]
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

/// A time in a response during which no content came.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wait {
    /// The index of the block that ended it.
    pub before_block: usize,
    /// In script time.
    pub ms: u64,
    /// How many were sent meanwhile.
    pub pings: u64,
}

/// The break of a response.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CutAt {
    /// What the client meets.
    pub how: Break,
    /// Where in the block, or in the stream if there is no block.
    pub at: Spot,
    /// The block's index.
    pub block: Option<usize>,
}

/// Why a request was refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// Where in the full request, such as `messages.3.content.0`. Empty if nowhere in particular.
    pub path: String,
    /// What the rule refuses.
    pub explanation: String,
    /// What to send instead.
    pub fix: String,
}

impl Exchange {
    /// The real time from the earlier request's arrival to this one's, if both are known.
    #[doc(hidden)]
    pub fn time_since(&self, earlier: &Self) -> Option<Duration> {
        let elapsed = self.received_ms?.saturating_sub(earlier.received_ms?);
        Some(Duration::from_millis(elapsed))
    }
}

impl ServedResponse {
    /// The wait that it asks for before a retry.
    #[doc(hidden)]
    pub fn retry_after(&self) -> Option<Duration> {
        let read = |name: &str, per_second: f64| {
            let amount: f64 = self.headers.get(name)?.trim().parse().ok()?;
            Duration::try_from_secs_f64(amount / per_second).ok()
        };
        read("retry-after-ms", 1000.0).or_else(|| read("retry-after", 1.0))
    }

    /// Whether it went silent and never ended.
    #[doc(hidden)]
    pub fn hangs(&self) -> bool {
        self.cut.is_some_and(|cut| cut.how == Break::Hang)
    }
}

impl SentRequest {
    /// The body, with a thread's earlier part filled in.
    pub fn full_body(&self) -> &Value {
        self.expanded.as_ref().unwrap_or(&self.body)
    }
}
