//! What a response cost, for each model call and in all.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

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
    pub kind: IterationKind,
    /// Named for the advisor, and for every executor of a request with `fallbacks`.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IterationKind {
    Executor,
    /// A call of an executor that refused, and that another took over from.
    Declined,
    /// The last call of the executor that took over.
    Fallback,
    Advisor,
    Compaction,
}

impl IterationKind {
    /// Whether the top-level counts include it.
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Executor | Self::Fallback)
    }

    fn type_name(self) -> &'static str {
        match self {
            Self::Executor | Self::Declined => "message",
            Self::Fallback => "fallback_message",
            Self::Advisor => "advisor_message",
            Self::Compaction => "compaction",
        }
    }
}

impl Serialize for Iteration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("input_tokens", &self.tokens.input)?;
        map.serialize_entry("output_tokens", &self.tokens.output)?;
        map.serialize_entry("cache_read_input_tokens", &self.tokens.cache_read)?;
        map.serialize_entry("cache_creation_input_tokens", &self.tokens.cache_written())?;
        map.serialize_entry("cache_creation", &self.tokens.cache_creation)?;
        map.serialize_entry("type", self.kind.type_name())?;
        if let Some(model) = &self.model {
            map.serialize_entry("model", model)?;
        }
        map.end()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Usage {
    pub iterations: Vec<Iteration>,
    /// The API lists iterations only with the advisor, compaction, fallbacks or a task budget.
    pub lists_iterations: bool,
    pub thinking_tokens: u64,
    /// Whether it has `output_tokens_details`.
    pub details_output: bool,
    /// What came of a `fallback_credit_token`.
    pub fallback_credit: Option<serde_json::Value>,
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
pub(crate) enum UsagePlace {
    Start,
    Delta,
    Whole,
}

impl Usage {
    fn executor(&self) -> impl Iterator<Item = Tokens> {
        self.iterations
            .iter()
            .filter(|iteration| iteration.kind.is_counted())
            .map(|iteration| iteration.tokens)
    }

    pub fn first(&self) -> Tokens {
        self.executor().next().unwrap_or_default()
    }

    pub fn total(&self) -> Tokens {
        self.executor().sum()
    }

    pub fn view(&self, place: UsagePlace) -> impl Serialize {
        UsageView { usage: self, place }
    }
}

struct UsageView<'a> {
    usage: &'a Usage,
    place: UsagePlace,
}

impl Serialize for UsageView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Details {
            thinking_tokens: u64,
        }

        let Self { usage, place } = *self;
        let tokens = match place {
            UsagePlace::Start => Tokens {
                output: usage.first().output.min(1),
                ..usage.first()
            },
            _ => usage.total(),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("input_tokens", &tokens.input)?;
        map.serialize_entry("cache_creation_input_tokens", &tokens.cache_written())?;
        map.serialize_entry("cache_read_input_tokens", &tokens.cache_read)?;
        if place != UsagePlace::Delta {
            map.serialize_entry("cache_creation", &tokens.cache_creation)?;
        }
        if place == UsagePlace::Whole && usage.lists_iterations {
            map.serialize_entry("iterations", &usage.iterations)?;
        }
        map.serialize_entry("output_tokens", &tokens.output)?;
        if place != UsagePlace::Start && usage.details_output {
            map.serialize_entry(
                "output_tokens_details",
                &Details {
                    thinking_tokens: usage.thinking_tokens,
                },
            )?;
        }
        if place != UsagePlace::Delta {
            map.serialize_entry("service_tier", usage.service_tier)?;
            map.serialize_entry("inference_geo", &usage.inference_geo)?;
            map.serialize_entry("speed", usage.speed)?;
        }
        if let Some(counts) = usage.server_tool_use.filter(|_| place != UsagePlace::Start) {
            map.serialize_entry("server_tool_use", &counts)?;
        }
        if let Some(credit) = &usage.fallback_credit {
            map.serialize_entry("fallback_credit", credit)?;
        }
        if place == UsagePlace::Delta && usage.lists_iterations {
            map.serialize_entry("iterations", &usage.iterations)?;
        }
        map.end()
    }
}
