//! The one message that a request is answered with. Its JSON and its stream are both made from it.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) const END_TURN: &str = "end_turn";
pub(crate) const MAX_TOKENS: &str = "max_tokens";
pub(crate) const PAUSE_TURN: &str = "pause_turn";
pub(crate) const STOP_SEQUENCE: &str = "stop_sequence";
pub(crate) const TOOL_USE: &str = "tool_use";
/// The stop reasons that can fall in the middle of a block. For the context window, that is inferred.
pub const OUT_OF_ROOM: [&str; 2] = [MAX_TOKENS, "model_context_window_exceeded"];
pub const STOP_REASONS: [&str; 10] = [
    END_TURN,
    MAX_TOKENS,
    PAUSE_TURN,
    STOP_SEQUENCE,
    TOOL_USE,
    "refusal",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
    "compaction",
    "server_timeout",
];

#[derive(Debug)]
pub(crate) struct Message {
    pub model: String,
    pub id: String,
    pub blocks: Vec<Block>,
    pub stop_reason: String,
    pub stop_sequence: Option<String>,
    pub usage: Usage,
    /// Further top-level keys, and values for those that are otherwise null.
    pub extra: Map<String, Value>,
    /// Script time that passes after the last block.
    pub final_wait_ms: u64,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub content: Content,
    /// Script time that passes before the block starts.
    pub wait_ms: u64,
    /// The input of a call that `max_tokens` cut off, as far as it got.
    pub partial_input: Option<String>,
    /// On an advisor result: what the advisor said, redacted or not.
    pub advice: Option<Advice>,
}

#[derive(Debug)]
pub(crate) struct Advice {
    pub text: String,
    pub late: bool,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// The commonest block gets a variant of its own, which spares it a map.
    Text(String),
    Other(Value),
}

impl Content {
    pub fn kind(&self) -> &str {
        match self {
            Content::Text(_) => "text",
            Content::Other(block) => block["type"].as_str().unwrap_or_default(),
        }
    }

    /// Null for a key that the block lacks, and for any key of plain text.
    pub fn field(&self, key: &str) -> &Value {
        match self {
            Content::Text(_) => &Value::Null,
            Content::Other(block) => &block[key],
        }
    }

    pub fn is_server_result(&self) -> bool {
        is_server_result(self.kind())
    }
}

pub(crate) fn is_server_result(kind: &str) -> bool {
    kind.ends_with("_tool_result")
}

/// The type of the block that answers a server call of this name.
pub(crate) fn result_kind(call_name: &str) -> String {
    let family = if call_name.starts_with("tool_search_tool") {
        "tool_search"
    } else {
        call_name
    };
    format!("{family}_tool_result")
}

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Text(text) => serializer.collect_map([("type", "text"), ("text", text)]),
            Content::Other(block) => block.serialize(serializer),
        }
    }
}

impl Message {
    pub fn total_wait_ms(&self) -> u64 {
        self.blocks.iter().map(|block| block.wait_ms).sum::<u64>() + self.final_wait_ms
    }

    /// The message as `message_start` holds it.
    pub fn opening(&self) -> impl Serialize {
        View {
            message: self,
            opening: true,
        }
    }

    pub fn extra(&self, key: &str) -> &Value {
        self.extra.get(key).unwrap_or(&Value::Null)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        View {
            message: self,
            opening: false,
        }
        .serialize(serializer)
    }
}

struct View<'a> {
    message: &'a Message,
    opening: bool,
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const PLACED: [&str; 3] = ["container", "stop_details", "diagnostics"];
        let Self { message, opening } = *self;
        let finished = (!opening).then_some(message);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("model", &message.model)?;
        map.serialize_entry("id", &message.id)?;
        map.serialize_entry("type", "message")?;
        map.serialize_entry("role", "assistant")?;
        map.serialize_entry(
            "content",
            finished.map_or(&[][..], |message| &message.blocks),
        )?;
        map.serialize_entry("container", message.extra("container"))?;
        map.serialize_entry("stop_reason", &finished.map(|message| &message.stop_reason))?;
        map.serialize_entry(
            "stop_sequence",
            &finished.map(|message| &message.stop_sequence),
        )?;
        map.serialize_entry(
            "stop_details",
            &finished.map(|message| message.extra("stop_details")),
        )?;
        map.serialize_entry(
            "usage",
            &message
                .usage
                .view(if opening { Stage::Start } else { Stage::Whole }),
        )?;
        for (key, value) in message
            .extra
            .iter()
            .filter(|(key, _)| !PLACED.contains(&key.as_str()))
        {
            let comes_last = opening && key == "context_management";
            map.serialize_entry(key, if comes_last { &Value::Null } else { value })?;
        }
        map.serialize_entry("diagnostics", message.extra("diagnostics"))?;
        map.end()
    }
}

/// The tokens of one model call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_creation: CacheCreation,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct CacheCreation {
    pub ephemeral_5m_input_tokens: u64,
    pub ephemeral_1h_input_tokens: u64,
}

impl Tokens {
    pub fn cache_written(&self) -> u64 {
        self.cache_creation.ephemeral_5m_input_tokens
            + self.cache_creation.ephemeral_1h_input_tokens
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(calls: I) -> Self {
        calls.fold(Self::default(), |mut sum, call| {
            sum.input += call.input;
            sum.output = sum.output.saturating_add(call.output);
            sum.cache_read += call.cache_read;
            sum.cache_creation.ephemeral_5m_input_tokens +=
                call.cache_creation.ephemeral_5m_input_tokens;
            sum.cache_creation.ephemeral_1h_input_tokens +=
                call.cache_creation.ephemeral_1h_input_tokens;
            sum
        })
    }
}

#[derive(Debug)]
pub(crate) struct Iteration {
    pub tokens: Tokens,
    /// The advisor's model, or `None` for the executor.
    pub advisor: Option<String>,
}

impl Serialize for Iteration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("input_tokens", &self.tokens.input)?;
        map.serialize_entry("output_tokens", &self.tokens.output)?;
        map.serialize_entry("cache_read_input_tokens", &self.tokens.cache_read)?;
        map.serialize_entry("cache_creation_input_tokens", &self.tokens.cache_written())?;
        map.serialize_entry("cache_creation", &self.tokens.cache_creation)?;
        map.serialize_entry(
            "type",
            if self.advisor.is_some() {
                "advisor_message"
            } else {
                "message"
            },
        )?;
        if let Some(model) = &self.advisor {
            map.serialize_entry("model", model)?;
        }
        map.end()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Usage {
    pub iterations: Vec<Iteration>,
    /// The API lists iterations only with the advisor, compaction or a task budget.
    pub lists_iterations: bool,
    pub thinking_tokens: u64,
    pub service_tier: &'static str,
    pub inference_geo: String,
    pub speed: &'static str,
    pub server_tool_use: Option<ServerToolUse>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ServerToolUse {
    pub web_search_requests: u64,
    pub web_fetch_requests: u64,
}

/// Usage has other keys, in another order, in each of the places where it appears.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Start,
    Delta,
    Whole,
}

impl Usage {
    fn executor(&self) -> impl Iterator<Item = Tokens> {
        self.iterations
            .iter()
            .filter(|iteration| iteration.advisor.is_none())
            .map(|iteration| iteration.tokens)
    }

    pub fn first(&self) -> Tokens {
        self.executor().next().unwrap_or_default()
    }

    pub fn total(&self) -> Tokens {
        self.executor().sum()
    }

    pub fn view(&self, stage: Stage) -> impl Serialize {
        UsageView { usage: self, stage }
    }
}

struct UsageView<'a> {
    usage: &'a Usage,
    stage: Stage,
}

impl Serialize for UsageView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Details {
            thinking_tokens: u64,
        }

        let Self { usage, stage } = *self;
        let tokens = match stage {
            Stage::Start => Tokens {
                output: usage.first().output.min(1),
                ..usage.first()
            },
            _ => usage.total(),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("input_tokens", &tokens.input)?;
        map.serialize_entry("cache_creation_input_tokens", &tokens.cache_written())?;
        map.serialize_entry("cache_read_input_tokens", &tokens.cache_read)?;
        if stage != Stage::Delta {
            map.serialize_entry("cache_creation", &tokens.cache_creation)?;
        }
        if stage == Stage::Whole && usage.lists_iterations {
            map.serialize_entry("iterations", &usage.iterations)?;
        }
        map.serialize_entry("output_tokens", &tokens.output)?;
        if stage != Stage::Start {
            map.serialize_entry(
                "output_tokens_details",
                &Details {
                    thinking_tokens: usage.thinking_tokens,
                },
            )?;
        }
        if stage != Stage::Delta {
            map.serialize_entry("service_tier", usage.service_tier)?;
            map.serialize_entry("inference_geo", &usage.inference_geo)?;
            map.serialize_entry("speed", usage.speed)?;
        }
        if let Some(counts) = usage.server_tool_use.filter(|_| stage != Stage::Start) {
            map.serialize_entry("server_tool_use", &counts)?;
        }
        if stage == Stage::Delta && usage.lists_iterations {
            map.serialize_entry("iterations", &usage.iterations)?;
        }
        map.end()
    }
}
