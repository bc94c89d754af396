//! What a response cost, for each model call and in all.

use serde::Serialize;

use super::json::{ObjectWriter, WriteJson};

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
    /// The input that counts towards a rate limit, which is all but what was read from the cache.
    pub fn uncached(&self) -> u64 {
        self.input + self.cache_written()
    }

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

/// An object of numbers.
struct Counts<const KEYS: usize>([(&'static str, u64); KEYS]);

impl<const KEYS: usize> WriteJson for Counts<KEYS> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let mut object = ObjectWriter::open(out);
        for (key, count) in &self.0 {
            object.field(key, count);
        }
        object.close();
    }
}

impl WriteJson for CacheCreation {
    fn write_json(&self, out: &mut Vec<u8>) {
        Counts([
            ("ephemeral_5m_input_tokens", self.ephemeral_5m_input_tokens),
            ("ephemeral_1h_input_tokens", self.ephemeral_1h_input_tokens),
        ])
        .write_json(out);
    }
}

impl WriteJson for Iteration {
    fn write_json(&self, out: &mut Vec<u8>) {
        let mut object = ObjectWriter::open(out);
        object.field("input_tokens", &self.tokens.input);
        object.field("output_tokens", &self.tokens.output);
        object.field("cache_read_input_tokens", &self.tokens.cache_read);
        object.field("cache_creation_input_tokens", &self.tokens.cache_written());
        object.field("cache_creation", &self.tokens.cache_creation);
        object.field("type", self.kind.type_name());
        if let Some(model) = &self.model {
            object.field("model", model);
        }
        object.close();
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
    pub service_tier: std::borrow::Cow<'static, str>,
    pub inference_geo: String,
    pub is_fast: bool,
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

    pub fn view(&self, place: UsagePlace) -> impl WriteJson {
        UsageView { usage: self, place }
    }
}

struct UsageView<'a> {
    usage: &'a Usage,
    place: UsagePlace,
}

impl WriteJson for UsageView<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let Self { usage, place } = *self;
        let tokens = match place {
            UsagePlace::Start => Tokens {
                output: usage.first().output.min(1),
                ..usage.first()
            },
            _ => usage.total(),
        };
        let mut object = ObjectWriter::open(out);
        object.field("input_tokens", &tokens.input);
        object.field("cache_creation_input_tokens", &tokens.cache_written());
        object.field("cache_read_input_tokens", &tokens.cache_read);
        if place != UsagePlace::Delta {
            object.field("cache_creation", &tokens.cache_creation);
        }
        if place == UsagePlace::Whole && usage.lists_iterations {
            object.field("iterations", &usage.iterations);
        }
        object.field("output_tokens", &tokens.output);
        if place != UsagePlace::Start && usage.details_output {
            object.field(
                "output_tokens_details",
                &Counts([("thinking_tokens", usage.thinking_tokens)]),
            );
        }
        if place != UsagePlace::Delta {
            object.field("service_tier", &*usage.service_tier);
            object.field("inference_geo", &usage.inference_geo);
            object.field("speed", if usage.is_fast { "fast" } else { "standard" });
        }
        if let Some(counts) = usage.server_tool_use.filter(|_| place != UsagePlace::Start) {
            let counts = Counts([
                ("web_search_requests", counts.web_search_requests),
                ("web_fetch_requests", counts.web_fetch_requests),
            ]);
            object.field("server_tool_use", &counts);
        }
        if let Some(credit) = &usage.fallback_credit {
            object.field("fallback_credit", credit);
        }
        if place == UsagePlace::Delta && usage.lists_iterations {
            object.field("iterations", &usage.iterations);
        }
        object.close();
    }
}
