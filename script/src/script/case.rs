//! The keys that make a script a case. The fake ignores them, so any case can be served.

use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::is_default;

/// The advisor tool's definition without its `type` and `name`, or null for no advisor.
pub type AdvisorSetting = Option<Map<String, Value>>;

/// Tells a null that was written from a key that was left out.
pub(super) fn given<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<AdvisorSetting>, D::Error> {
    AdvisorSetting::deserialize(deserializer).map(Some)
}

/// What the client is asked to do in every turn of a case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Client {
    /// The executor. The default is `claude-sonnet-5`.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The advisor tool's settings, or null. The default is `claude-opus-5` if a step consults it.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "given")]
    pub advisor: Option<AdvisorSetting>,
    /// The request's `max_tokens`. The default is 4096.
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    /// The system prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Option<String>,
    /// The request's `thinking` parameter.
    #[serde(skip_serializing_if = "is_default")]
    pub thinking: Option<Map<String, Value>>,
    /// Further parameters of every request, such as `stop_sequences`, `output_config` or `mcp_servers`.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Map<String, Value>,
    /// Client tools. One that a step calls and that is not listed here returns `ok`.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<Tool>,
    /// Definitions of other server tools.
    #[serde(skip_serializing_if = "is_default")]
    pub server_tools: Vec<Map<String, Value>>,
    /// How often the client retries a request. The default is 2.
    #[serde(skip_serializing_if = "is_default")]
    pub max_retries: Option<u32>,
    /// The most responses that the client may take in one turn. The default is more than the case needs.
    #[serde(skip_serializing_if = "is_default")]
    pub max_requests: Option<NonZeroUsize>,
    /// The case is about the advisor itself, so a client that lacks it skips the case.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_advisor: bool,
    /// The longest silence to put up with, in real time. Setting it makes this a case about timeouts.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    /// What scripted waits are divided by. By default they take next to no time.
    #[serde(skip_serializing_if = "is_default")]
    pub speed: Option<NonZeroU32>,
    /// Runs the case one way only.
    #[serde(skip_serializing_if = "is_default")]
    pub only: Option<Mode>,
    /// The client places cache marks.
    #[serde(skip_serializing_if = "is_default")]
    pub cache: bool,
    /// The client goes on to the next turn after an error.
    #[serde(skip_serializing_if = "is_default")]
    pub continue_after_error: bool,
    /// The case asks for a request that the API refuses, on purpose.
    #[serde(skip_serializing_if = "is_default")]
    pub expects_refusal: bool,
    /// The case plays something that the API is not known to send, so it can only warn.
    #[serde(skip_serializing_if = "is_default")]
    pub hypothetical: bool,
}

/// A way in which a case is run.

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// With `stream: true`.
    Stream,
    /// With whole responses.
    Unstreamed,
}

/// A tool that the client declares and runs.

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// The name by which steps call it.
    pub name: String,
    /// The tool's `description`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// By default, a schema that fits the inputs in the steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input_schema: Option<Map<String, Value>>,
    /// What the tool returns. The default is `ok`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<String>,
    /// The tool returns a small image after that text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: bool,
}

/// How the client shortens its history.

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compact {
    /// About how many messages to keep.
    pub keep_last: usize,
}
