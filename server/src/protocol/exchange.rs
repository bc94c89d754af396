//! A request and its response, as transcripts hold them and as the judge reads them.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cut::{Break, Spot};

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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub played: Vec<PlayedSteps>,
    #[doc(hidden)]
    #[serde(skip)]
    pub received: Option<Instant>,
}

/// A request as it arrived.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

/// The part of the script that a response played.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlayedSteps {
    /// The index of the entry in `turns`. `otherwise` comes after the last.
    pub entry: usize,
    /// The entry's steps, counted with nested ones in line.
    pub steps: std::ops::Range<usize>,
    /// Those among them that did not play.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<usize>,
}

/// Why a request was refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
