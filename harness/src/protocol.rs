//! What the harness and an adapter say to each other. `docs/adapters.md` is the specification.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub(crate) const VERSION: u64 = 1;

pub(crate) use crate::feature::FEATURES;

/// What every client is taken to have, unless its greeting lists it in `lacks`.
const ASSUMED: [&str; 7] = [
    "advisor",
    "unstreamed",
    "whole_history",
    "empty_system",
    "web_search",
    "web_fetch",
    "code_execution",
];

/// What a client can do, as one list of names from its greeting. Those of `supports` stand as they are. Those of
/// `lacks`, `models` and `thinking_types` have the prefixes `no_`, `model:` and `thinking:`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features(Vec<String>);

impl Features {
    /// The features with these names.
    pub fn new(names: &[&str]) -> Self {
        Self(names.iter().map(|name| (*name).into()).collect())
    }

    /// Whether the client has this one, be it optional or assumed.
    pub fn has(&self, feature: &str) -> bool {
        if ASSUMED.contains(&feature) {
            return !self.denies(feature);
        }
        self.0.iter().any(|name| name == feature)
    }

    /// Whether the greeting lists this one in `lacks`.
    pub(crate) fn denies(&self, feature: &str) -> bool {
        self.listed("no_").any(|name| name == feature)
    }

    /// The only executors that the client knows, in its order of preference. Empty if it takes any.
    pub(crate) fn models(&self) -> Vec<&str> {
        self.listed("model:").collect()
    }

    pub(crate) fn knows_model(&self, name: &str) -> bool {
        self.takes("model:", name)
    }

    /// `kind` is a `thinking.type`.
    pub(crate) fn takes_thinking(&self, kind: &str) -> bool {
        self.takes("thinking:", kind)
    }

    /// A client that lists none of a kind takes all.
    fn takes(&self, prefix: &str, wanted: &str) -> bool {
        self.listed(prefix).next().is_none() || self.listed(prefix).any(|name| name == wanted)
    }

    fn listed(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(move |name| name.strip_prefix(prefix))
    }
}

/// An adapter's first line.
#[derive(Debug, Deserialize)]
pub(crate) struct Greeting {
    pub protocol: u64,
    pub client: String,
    #[serde(default, deserialize_with = "or_default")]
    pub version: String,
    #[serde(default, deserialize_with = "or_default")]
    supports: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    lacks: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    models: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    thinking_types: Vec<String>,
    /// The features that only later releases of the client have.
    #[serde(default, deserialize_with = "or_default")]
    pub too_old_for: Vec<String>,
    #[serde(default, rename = "loop")]
    pub whose_loop: Option<String>,
    /// Keys of a server tool's definition, such as `max_uses`, for which the client has no option.
    #[serde(default)]
    lacks_options: Vec<String>,
    /// The client cannot add, change or remove the advisor once a conversation has begun.
    #[serde(default)]
    fixed_advisor: bool,
}

impl Greeting {
    pub fn features(&self) -> Features {
        let mut names = self.supports.clone();
        names.retain(|name| !self.lacks.contains(name));
        let can_be_lacked =
            |name: &&String| ASSUMED.contains(&name.as_str()) || *name == "max_requests";
        names.extend(
            self.lacks
                .iter()
                .filter(can_be_lacked)
                .map(|name| format!("no_{name}")),
        );
        for (prefix, listed) in [
            ("model:", &self.models),
            ("thinking:", &self.thinking_types),
        ] {
            names.extend(listed.iter().map(|name| format!("{prefix}{name}")));
        }
        Features(names)
    }

    /// Takes out of a task what the client cannot say about server tools. The fake follows the request and the judge
    /// the task, so the rest of the case still plays.
    pub fn fit(&self, task: &mut Task) {
        if self.fixed_advisor {
            let first = task.turns.iter().find_map(|turn| turn.advisor.clone());
            for turn in &mut task.turns {
                turn.advisor = first.clone();
            }
        }
        let advisors = task.turns.iter_mut().flat_map(|turn| &mut turn.advisor);
        for tool in advisors.chain(&mut task.server_tools) {
            if let Value::Object(options) = tool {
                options.retain(|key, _| !self.lacks_options.contains(key));
            }
        }
    }
}

/// Why an adapter gave no report.
pub(crate) struct NoReport {
    pub kind: NoReportKind,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NoReportKind {
    /// The process ended or closed its output.
    Ended,
    /// It ran out of time.
    Overran,
    Other,
}

/// What a client is asked to do: one conversation. It holds nothing of the script.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// Names the run. The report repeats it.
    pub id: String,
    /// Without `/v1`.
    pub base_url: String,
    /// A dummy key.
    pub api_key: String,
    /// The executor.
    pub model: String,
    /// The request parameter of that name.
    pub max_tokens: u64,
    /// Whether to ask for streams.
    pub stream: bool,
    /// The system prompt.
    pub system: Option<String>,
    /// The request parameter of that name.
    pub thinking: Option<Value>,
    /// How often a request may be sent again.
    pub max_retries: u32,
    /// The longest silence to put up with.
    pub timeout_ms: u64,
    /// The most responses to take in one turn. Retries don't count.
    pub max_requests: usize,
    /// The client tools to declare and run.
    pub tools: Vec<TaskTool>,
    /// To be played in order.
    pub turns: Vec<TaskTurn>,
    /// Whether to use server-held threads. Set only for a client that supports them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<bool>,
    /// Further tool definitions, to send as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub server_tools: Vec<Value>,
    /// Whether to place cache marks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache: bool,
    /// Whether to go on to the next turn after one that ended in an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continue_after_error: bool,
    /// The request parameter of that name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_management: Option<Value>,
    /// The request parameter of that name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallbacks: Option<Value>,
    /// Further parameters, to send with every request.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub parameters: Map<String, Value>,
    /// The betas that `context_management`, `fallbacks` and `parameters` need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub betas: Vec<String>,
}

/// A client tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskTool {
    /// What the model calls it.
    pub name: String,
    /// For its definition.
    pub description: String,
    /// For its definition.
    pub input_schema: Value,
    /// What it returns, whatever its input.
    pub result: String,
    /// An image block that it returns after that text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Value>,
}

/// One user message, and the settings for the requests that follow from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskTurn {
    /// What the user says.
    pub user: String,
    /// The whole definition of the advisor tool.
    pub advisor: Option<Value>,
    /// Replaces the task's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// For the turn's first request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<Value>,
    /// User text to add after the first tool results that leave no server call pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// Assistant text to end the turn's first request with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefill: Option<String>,
    /// `{"keep_last": N}`: shorten the history to about N messages first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compact: Option<Value>,
    /// Blocks to put ahead of the user's text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<Value>,
}

/// An adapter's answer to a task.
#[derive(Debug, Deserialize)]
pub(crate) struct TaskReport {
    pub id: String,
    pub turns: Vec<TurnReport>,
}

/// What the client gave its caller in one turn. Start from the default and fill it in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnReport {
    /// Whether the client returned or raised.
    pub outcome: Outcome,
    /// What it raised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ReportedError>,
    /// The last response's stop reason, in the API's words. `None` if the client doesn't tell.
    #[serde(default)]
    pub stop_reason: Option<String>,
    /// The turn's text blocks, joined. Earlier ones may be left out.
    #[serde(default, deserialize_with = "or_default")]
    pub text: String,
    /// The calls that were run, each as `{"name", "input"}`.
    #[serde(default, deserialize_with = "or_default")]
    pub tool_calls: Vec<Value>,
    /// Each advisor result's `content`.
    #[serde(default, deserialize_with = "or_default")]
    pub advice: Vec<Value>,
    /// Each response's final usage.
    #[serde(default, deserialize_with = "or_default")]
    pub usage: Vec<Value>,
    /// How full the client thinks the window is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u64>,
    /// `{"input_tokens", "output_tokens"}` over all models, cached input included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billed: Option<Value>,
    /// The citations of the turn's text blocks, in order.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub citations: Vec<Value>,
    /// The last response's `stop_details`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_details: Option<Value>,
}

impl TurnReport {
    /// Marks the turn as having ended in an error, with the HTTP status and error type if there are any.
    pub fn fail(&mut self, status: Option<u16>, kind: Option<String>, message: String) {
        self.outcome = Outcome::Error;
        self.error = Some(ReportedError {
            status,
            kind,
            message: Some(message),
        });
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The client returned normally, whatever the stop reason.
    #[default]
    Completed,
    /// The client raised an error.
    Error,
}

/// An error as the client gave it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReportedError {
    /// The HTTP status.
    pub status: Option<u16>,
    /// The API's `error.type`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// For people to read.
    pub message: Option<String>,
}

/// Some languages write an empty list as null.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    reader: D,
) -> Result<T, D::Error> {
    Option::deserialize(reader).map(Option::unwrap_or_default)
}

/// Reads one line from an adapter. The error names the key at fault.
pub(crate) fn read_line<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_slice(line);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string())?;
    reader
        .end()
        .map(|()| value)
        .map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_line_is_read_or_explained(at: prop::sample::Index, noise: Vec<u8>) {
            let mut line = br#"{"id":"c","turns":[{"outcome":"error","error":{"status":400},"usage":[{}]}]}"#.to_vec();
            let at = at.index(line.len());
            line.splice(at..at, noise);
            if let Err(problem) = read_line::<TaskReport>(&line) {
                prop_assert!(!problem.is_empty());
            }
        }
    }

    #[test]
    fn nulls_and_unknown_keys_are_taken() {
        let line = br#"{"id":"c","later":1,"turns":[{"outcome":"completed","text":null,"tool_calls":null}]}"#;
        let answer: TaskReport = read_line(line).unwrap();
        assert_eq!(
            (
                answer.turns[0].text.as_str(),
                answer.turns[0].tool_calls.len()
            ),
            ("", 0)
        );
    }

    #[test]
    fn a_wrong_value_is_named_by_its_path() {
        let problem =
            read_line::<TaskReport>(br#"{"id":"c","turns":[{"outcome":"ok"}]}"#).unwrap_err();
        assert!(
            problem.starts_with("turns[0].outcome: unknown variant `ok`"),
            "{problem}"
        );
    }
}
