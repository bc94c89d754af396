//! A script's settings that hold for all of its turns.

use std::num::{NonZeroU64, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// How responses are framed and paced. None of it changes their meaning.

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wire {
    /// Characters in each delta. The default is 20.
    #[serde(skip_serializing_if = "is_default")]
    pub delta_chars: Option<NonZeroUsize>,
    /// Paces the output like a real model. By default it comes at once.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens_per_second: Option<NonZeroU64>,
    /// Bytes in each socket write.
    #[serde(skip_serializing_if = "is_default")]
    pub write_bytes: Option<NonZeroUsize>,
    /// Ends a socket write inside each character of several bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub split_characters: bool,
    /// Ends lines with CRLF.
    #[serde(skip_serializing_if = "is_default")]
    pub crlf: bool,
    /// Puts a comment line before each event.
    #[serde(skip_serializing_if = "is_default")]
    pub comments: bool,
    /// Leaves out the space after `event:` and `data:`.
    #[serde(skip_serializing_if = "is_default")]
    pub no_space: bool,
    /// Sends an event of an unknown type after each block.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_events: bool,
    /// Sends a delta of an unknown type in each text block.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_deltas: bool,
    /// Streams hidden thinking as a signature alone, with no empty delta before it.
    #[serde(skip_serializing_if = "is_default")]
    pub bare_signatures: bool,
    /// Compresses each response to a request whose `Accept-Encoding` allows gzip.
    #[serde(skip_serializing_if = "is_default")]
    pub gzip: bool,
}

/// What one model allows in a minute. What is left out has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    /// Requests in a minute.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Option<u32>,
    /// Input tokens in a minute. Those read from the cache do not count.
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: Option<u32>,
    /// Output tokens in a minute.
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: Option<u32>,
}

/// How a platform without the advisor refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Refuse {
    /// Refuses the tool's type, as Amazon Bedrock does.
    AdvisorTool,
    /// Refuses the beta header.
    AdvisorBeta,
}

/// What an account does with thinking whose prefix has changed, on the models where that varies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrefixMismatch {
    /// Lets it through, with a note.
    #[default]
    Allow,
    /// Refuses the request.
    Error,
}

/// What the advisor tool's `max_uses` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxUses {
    /// The calls of one request, as the API's specification says.
    #[default]
    PerRequest,
    /// The calls since the user last spoke, as the vendor's newest page says.
    PerTurn,
}
