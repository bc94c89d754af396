//! The steps of a turn, as written.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::branch::Condition;
use super::is_default;
pub use super::usage::{CacheCreation, Iteration, OutputDetails, ServerToolUse, Usage};
pub use crate::api::cut::{Break, Spot};

/// One thing that the models do, or that happens to a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A text block.
    Say(String),
    /// A citation on the `say` before it. Skipped when no source in the request has the quote.
    Cite(Cite),
    /// A compaction, however short the prompt. Skipped when the request does not ask for compaction.
    Compact(Compact),
    /// The model refuses. A fallback model plays the steps after it.
    Refusal(Refusal),
    /// A signed thinking block. Skipped when thinking is off.
    Think(String),
    /// A consultation of the advisor. Skipped when the request offers none.
    Advisor(Advisor),
    /// A web search. Skipped when the request does not offer it.
    WebSearch(WebSearch),
    /// A call of any other server tool. Skipped when the request does not offer it.
    ServerTool(ServerTool),
    /// A client tool call, which ends the response.
    Tool(Tool),
    /// Parallel calls.
    Together(Vec<Step>),
    /// An HTTP error for the request that would play the next step.
    Fail(Fail),
    /// The response breaks here.
    Cut(Cut),
    /// Ends the response with this stop reason.
    Stop(String),
    /// Any content block, as written.
    Raw(Map<String, Value>),
    /// Milliseconds of nothing but pings.
    Wait(u64),
    /// A ping at this place in the step before, instead of the usual first one.
    Ping(Spot),
    /// Top-level keys for the response, such as `container`.
    Extra(Map<String, Value>),
    /// The token counts of the response that it stands in.
    Usage(Usage),
    /// Plays `then` or `else`, by the latest tool results.
    If(If),
    /// Repeats `do`, by the latest tool results.
    While(While),
}

impl Step {
    /// The step itself or, if it holds others, every step in it that holds none.
    pub fn leaves(&self) -> Vec<&Step> {
        let (first, second): (&[Step], &[Step]) = match self {
            Step::Together(calls) => (calls, &[]),
            Step::If(branch) => (&branch.then, &branch.otherwise),
            Step::While(repeat) => (&repeat.steps, &[]),
            leaf => return vec![leaf],
        };
        first.iter().chain(second).flat_map(Step::leaves).collect()
    }
}

/// A passage of a document or a search result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cite {
    /// The words, as the source has them.
    pub quote: String,
    /// The document to look in, counted from 0. By default, the first that has the quote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub document: Option<usize>,
    /// The page of a PDF, counted from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub page: Option<std::num::NonZeroU16>,
}

/// A compaction that the script forces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compact {
    /// The block's `content`.
    pub summary: String,
}

/// Why a model refuses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Refusal {
    /// The policy, such as `cyber`.
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<String>,
    /// The reason in words.
    #[serde(skip_serializing_if = "is_default")]
    pub explanation: Option<String>,
    /// The id of the one model that refuses here. By default any does.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
}

/// The codes with which a consultation can fail.
pub const ADVISOR_ERRORS: [&str; 7] = [
    "max_uses_exceeded",
    "too_many_requests",
    "overloaded",
    "prompt_too_long",
    "execution_time_exceeded",
    "model_not_found",
    "unavailable",
];

/// A consultation of the advisor, with either `advice` or `error`.

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Advisor {
    /// What the advisor says.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Option<String>,
    /// How the consultation fails.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ADVISOR_ERRORS))]
    pub error: Option<String>,
    /// How long it takes, in script time.
    #[serde(skip_serializing_if = "is_default")]
    pub takes_ms: u64,
    /// Ends the response with the call pending.
    #[serde(skip_serializing_if = "is_default")]
    pub pause: bool,
    /// What the advisor would spend with no cap.
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: Option<u64>,
    /// Seals redacted advice so that it will not open again, like a blob from another organization.
    #[serde(skip_serializing_if = "is_default")]
    pub unreadable: bool,
    /// In Managed Agents: delivers the advice after the advisor's thread has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
}

/// A call of the web search tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebSearch {
    /// What the model searches for.
    pub query: String,
    /// The pages that the search finds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Vec<SearchResult>,
    /// An error code, in place of results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// How long it takes, in script time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_ms: u64,
    /// Ends the response with the call pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pause: bool,
}

/// A page that a search finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchResult {
    /// The page's title.
    pub title: String,
    /// The page's address.
    pub url: String,
}

/// A call of a server tool that has no step of its own, with either `result` or `error`.

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerTool {
    /// The name in the call, such as `web_fetch`.
    pub name: String,
    /// The call's input.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Map<String, Value>,
    /// The result block's `content`, as written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Value>,
    /// An error code, in place of a result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// How long it takes, in script time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_ms: u64,
    /// Ends the response with the call pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pause: bool,
}

/// A call of a tool that the client runs.

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// A tool that the request declares, or with `off_schema` any name.
    pub name: String,
    /// The call's input, which is checked against the tool's schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Map<String, Value>,
}

/// An HTTP error in place of a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fail {
    /// The HTTP status, which also decides the error's type.
    #[schemars(range(min = 400, max = 599))]
    pub status: u16,
    /// How many attempts in a row fail.
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub times: u32,
    /// Sent as `retry-after-ms`, and rounded up as `retry-after`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after_ms: Option<u64>,
    /// Sent as `x-should-retry`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub should_retry: Option<bool>,
    /// Replaces the usual message for the status.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// Sent as the error's `details.error_code`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_code: Option<String>,
}

/// Written as its `how` alone, or in full.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Cut(pub CutOptions);

/// How and where a response breaks.

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CutOptions {
    /// What the client sees.
    pub how: Break,
    /// Where the response breaks, within the step that comes before the `cut`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Spot,
    /// How many attempts in a row break.
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub times: u32,
    /// For `error`: the status whose type and message the event has. By default 529.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 400, max = 599))]
    pub status: Option<u16>,
}

pub(super) fn once() -> u32 {
    1
}

pub(super) fn is_once(times: &u32) -> bool {
    *times == 1
}

// An untagged enum would read both forms too, but would lose the place of a mistake.
impl<'de> Deserialize<'de> for Cut {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> Visitor<'de> for EitherForm {
            type Value = CutOptions;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("close, reset, error, hang, or { how, at, times, status }")
            }

            fn visit_str<E: Error>(self, how: &str) -> Result<CutOptions, E> {
                let how = Break::deserialize(StrDeserializer::<E>::new(how))?;
                Ok(CutOptions {
                    how,
                    at: Spot::End,
                    times: once(),
                    status: None,
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<CutOptions, A::Error> {
                CutOptions::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(EitherForm).map(Cut)
    }
}

impl JsonSchema for Cut {
    fn schema_name() -> Cow<'static, str> {
        "Cut".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<Break>(), generator.subschema_for::<CutOptions>()] })
    }
}

// serde's `flatten` would share the keys of the condition too, but would lose the place of a mistake.
macro_rules! with_condition {
    ($(#[$doc:meta])* pub struct $name:ident { $($steps:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// Looks at the latest results of this tool alone.
            #[serde(skip_serializing_if = "is_default")]
            pub tool: Option<String>,
            /// A substring of the result's text.
            #[serde(skip_serializing_if = "is_default")]
            pub result_says: Option<String>,
            /// A regular expression, searched for in the result's text.
            #[serde(skip_serializing_if = "is_default")]
            pub result_matches: Option<String>,
            /// Whether the result has `is_error: true`.
            #[serde(skip_serializing_if = "is_default")]
            pub result_is_error: Option<bool>,
            $($steps)*
        }

        impl $name {
            pub(super) fn condition(&self) -> Condition<'_> {
                Condition {
                    tool: self.tool.as_deref(),
                    says: self.result_says.as_deref(),
                    matches: self.result_matches.as_deref(),
                    is_error: self.result_is_error,
                }
            }
        }
    };
}

with_condition! {
    /// A choice between two lists of steps. It holds if one of the latest tool results meets every condition.
    pub struct If {
        /// The steps that play if it holds.
        #[serde(skip_serializing_if = "is_default")]
        pub then: Vec<Step>,
        /// The steps that play if it does not.
        #[serde(rename = "else", skip_serializing_if = "is_default")]
        pub otherwise: Vec<Step>,
    }
}

with_condition! {
    /// Steps that play again and again, as long as one of the latest tool results meets every condition.
    pub struct While {
        /// The steps of one round, which must call a tool.
        #[serde(rename = "do")]
        pub steps: Vec<Step>,
    }
}
