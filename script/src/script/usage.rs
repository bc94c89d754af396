//! The step that sets a response's token counts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Leaves room to add counts up, even in a client whose numbers are doubles.
const MAX_SCRIPTED_TOKENS: u64 = 1_000_000_000_000;

/// The counts of a response, under the API's own names. One that is left out is estimated as usual.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// The input that was neither read from the cache nor written to it.
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: Option<u64>,
    /// The executor's output, thinking included.
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: Option<u64>,
    /// The input that was read from the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_input_tokens: Option<u64>,
    /// The input that was written to the cache, for five minutes unless `cache_creation` says otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_creation_input_tokens: Option<u64>,
    /// The input that was written to the cache, by how long it stays there.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_creation: Option<CacheCreation>,
    /// What the output was spent on.
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens_details: Option<OutputDetails>,
    /// How often server tools ran.
    #[serde(skip_serializing_if = "is_default")]
    pub server_tool_use: Option<ServerToolUse>,
    /// The tier that served the request, such as `priority`.
    #[serde(skip_serializing_if = "is_default")]
    pub service_tier: Option<String>,
    /// Where the model ran, such as `us`.
    #[serde(skip_serializing_if = "is_default")]
    pub inference_geo: Option<String>,
    /// Each call of a model, in order. The executor's are scaled to any totals that are given.
    #[serde(skip_serializing_if = "is_default")]
    pub iterations: Vec<Iteration>,
}

/// The tokens of one call of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Iteration {
    /// The advisor's model. Leave it out for a call of the executor.
    #[serde(skip_serializing_if = "is_default")]
    pub advisor: Option<String>,
    /// The input that was neither read from the cache nor written to it.
    pub input_tokens: u64,
    /// The output, thinking included.
    pub output_tokens: u64,
    /// The input that was read from the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_input_tokens: u64,
    /// The input that was written to the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_creation_input_tokens: u64,
}

impl Iteration {
    /// `None` for a kind of iteration that a script cannot state.
    fn of_response(iteration: &serde_json::Value) -> Option<Self> {
        let count = |key: &str| iteration[key].as_u64().unwrap_or(0);
        let advisor = match iteration["type"].as_str()? {
            "advisor_message" => Some(iteration["model"].as_str()?.into()),
            "message" => None,
            _ => return None,
        };
        Some(Self {
            advisor,
            input_tokens: count("input_tokens"),
            output_tokens: count("output_tokens"),
            cache_read_input_tokens: count("cache_read_input_tokens"),
            cache_creation_input_tokens: count("cache_creation_input_tokens"),
        })
    }

    fn counts(&self) -> [u64; 4] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
        ]
    }
}

/// The input that was written to the cache, by how long it stays there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CacheCreation {
    /// For five minutes.
    pub ephemeral_5m_input_tokens: u64,
    /// For an hour.
    pub ephemeral_1h_input_tokens: u64,
}

/// What the output was spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputDetails {
    /// The part of `output_tokens` that was thinking.
    pub thinking_tokens: u64,
}

/// How often server tools ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerToolUse {
    /// The number of searches.
    pub web_search_requests: u64,
    /// The number of fetches.
    pub web_fetch_requests: u64,
}

impl Usage {
    /// The counts in a `usage` object of the API's, whose other keys are passed over.
    pub fn of_response(usage: &serde_json::Value) -> Self {
        fn read<T: serde::de::DeserializeOwned>(usage: &serde_json::Value, key: &str) -> Option<T> {
            T::deserialize(usage.get(key)?).ok()
        }
        let iterations = usage["iterations"].as_array().into_iter().flatten();
        let iterations: Option<Vec<Iteration>> = iterations.map(Iteration::of_response).collect();
        Self {
            iterations: iterations.unwrap_or_default(),
            input_tokens: read(usage, "input_tokens"),
            output_tokens: read(usage, "output_tokens"),
            cache_read_input_tokens: read(usage, "cache_read_input_tokens"),
            cache_creation_input_tokens: read(usage, "cache_creation_input_tokens"),
            cache_creation: read(usage, "cache_creation"),
            output_tokens_details: read(usage, "output_tokens_details"),
            server_tool_use: read(usage, "server_tool_use"),
            service_tier: read(usage, "service_tier").filter(|tier| tier != "standard"),
            inference_geo: read(usage, "inference_geo"),
        }
    }

    /// Fails with what is wrong with the figures.
    pub fn check(&self) -> Result<(), String> {
        let written = self.cache_creation.map(|parts| {
            parts
                .ephemeral_5m_input_tokens
                .saturating_add(parts.ephemeral_1h_input_tokens)
        });
        let counts = [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            written,
        ];
        if counts
            .into_iter()
            .flatten()
            .chain(self.iterations.iter().flat_map(Iteration::counts))
            .any(|count| count > MAX_SCRIPTED_TOKENS)
        {
            return Err(format!("a count is at most {MAX_SCRIPTED_TOKENS}."));
        }
        if !self.iterations.is_empty() && self.iterations.iter().all(|call| call.advisor.is_some())
        {
            return Err(
                "`iterations` needs a call of the executor, which is one without `advisor`.".into(),
            );
        }
        match (self.cache_creation_input_tokens, written) {
            (Some(total), Some(sum)) if total != sum => Err(format!(
                "`cache_creation` adds up to {sum}, but `cache_creation_input_tokens` is {total}. Leave one of them out."
            )),
            _ => Ok(()),
        }
    }
}
