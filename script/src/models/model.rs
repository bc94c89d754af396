//! The facts about one model, as a row of `models.yaml` gives them.

use jiff::civil::Date;
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use crate::text::did_you_mean;

/// One row of the model table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The id that responses name.
    pub id: String,
    /// Other names that requests may use.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Its display name.
    pub name: Option<String>,
    /// Its release date, as `2027-01-31`.
    pub released: Option<String>,
    /// The API no longer serves it.
    #[serde(default)]
    pub retired: bool,
    /// Its retirement is announced.
    #[serde(default)]
    pub deprecated: bool,
    /// The date of that announcement.
    pub deprecated_at: Option<String>,
    /// The date that is announced for its retirement.
    pub retires_at: Option<String>,
    /// Its window, in tokens.
    pub context: u64,
    /// The highest `max_tokens` that it takes.
    pub output: u64,
    /// Whether a beta raises that limit for the items of a batch.
    pub extended_batch_output: bool,
    /// Its shortest cached prefix, in tokens.
    pub cache_minimum: u64,
    /// The values of `thinking.type` that it refuses.
    pub refuses_thinking: Vec<String>,
    /// Whether it thinks when the request has no `thinking`.
    pub thinks_by_default: bool,
    /// Whether thinking from earlier turns stays in the prompt by default.
    pub keeps_thinking: bool,
    /// Whether its thinking blocks have no text unless the request sets `display`.
    pub hides_thinking: bool,
    /// Whether it checks that its thinking comes back after the same prefix.
    pub thinking_binding: ThinkingBinding,
    /// Whether other models drop its thinking.
    pub private_thinking: bool,
    /// Whether it takes `resumption`.
    pub resumption: bool,
    /// The models that may take over when it refuses, where they are known.
    pub fallbacks: Option<Vec<String>>,
    /// The one that `fallbacks: default` stands for. Without one, its refusals have no token.
    pub default_fallback: Option<String>,
    /// The effort levels that it takes, where they are known.
    pub effort: Option<Vec<String>>,
    /// The effort of a request that names none.
    pub default_effort: String,
    /// Whether it takes an effort above `high` while thinking is off.
    pub high_effort_without_thinking: bool,
    /// Whether it goes on from a final assistant message.
    pub prefill: bool,
    /// Whether it takes `temperature`, `top_p` and `top_k` at other values than their defaults.
    pub temperature: bool,
    /// Whether it takes both in one request.
    pub temperature_with_top_p: bool,
    /// Whether it takes a `tool_choice` of `any` or `tool`.
    pub forced_tool_choice: bool,
    /// Whether it takes `system` messages.
    pub system_role: bool,
    /// Whether its code can call tools.
    pub programmatic_tool_calling: bool,
    /// Whether the server can compact its history.
    pub compaction: bool,
    /// Whether it takes `speed: fast`.
    pub fast_mode: bool,
    /// Whether it then answers at the standard speed all the same.
    #[serde(default)]
    pub ignores_fast_mode: bool,
    /// Whether an organization can have Priority Tier for it.
    pub priority_tier: bool,
    /// Whether it takes `output_config.task_budget`.
    pub task_budget: bool,
    /// Whether a `system` message can set its effort.
    pub per_turn_effort: bool,
    /// Whether it reads images of up to 2,576 pixels a side without scaling them down, and not only 1,568.
    pub high_resolution: bool,
    /// The tool types that it refuses.
    pub refuses_tools: Vec<String>,
    /// Keywords from outside JSON Schema that it refuses in a strict tool or an output schema.
    pub refuses_schema_keywords: Vec<String>,
    /// What `usage.inference_geo` says by default. With `not_available`, it refuses the parameter.
    pub inference_geo: String,
    /// Whether its advice comes encrypted.
    pub redacts_advice: bool,
    /// Its row in the pair table, if it has one.
    pub advisors: Option<Vec<String>>,
    /// Executors whose rows it is added to.
    #[serde(default)]
    pub(super) advises: Vec<String>,
    /// No executor takes it as an advisor.
    #[serde(default)]
    pub(super) too_weak_to_advise: bool,
    /// For a model without a row: it refuses every advisor that this model refuses.
    pub(super) no_weaker_than: Option<String>,
    /// The density of text, for estimating tokens.
    pub bytes_per_token: f64,
    /// The tokens of the system prompt that explains tool use.
    pub tool_prompt_tokens: u64,
}

/// What a model does by default with thinking whose prefix has changed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingBinding {
    /// It neither binds its thinking nor checks any.
    None,
    /// It refuses for some accounts.
    ByAccount,
    /// It refuses.
    Always,
}

impl Model {
    /// Whether a request with this `thinking.type` lets the model think. `None` is a model that the table lacks.
    pub fn thinks(model: Option<&Self>, thinking_type: Option<&str>) -> bool {
        match thinking_type {
            Some(kind) => !matches!(kind, "disabled" | "between_tools"),
            None => model.is_some_and(|model| model.thinks_by_default),
        }
    }

    /// An error is the key at fault and what is wrong with it.
    pub(super) fn read(entry: &Value) -> Result<Self, (String, String)> {
        let fault = |key: &str, problem: &str| (key.to_owned(), format!("`{key}`: {problem}."));
        let mut key = String::new();
        let fields = entry
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.as_str(), value));
        let read = Self::deserialize(MapDeserializer::new(
            fields.inspect(|(name, _)| key = (*name).into()),
        ));
        let model = read.map_err(|error| {
            let problem = error.to_string();
            match problem
                .split_once(", expected one of ")
                .filter(|_| problem.starts_with("unknown field"))
            {
                Some((_, known)) => {
                    let hint =
                        did_you_mean(&key, known.split(", ").map(|known| known.trim_matches('`')));
                    let problem = format!("unknown key `{key}`.{hint}");
                    (key, problem)
                }
                None => fault(
                    &key,
                    &problem
                        .replace("u64", "a whole number")
                        .replace("f64", "a number"),
                ),
            }
        })?;
        let is_date = |date: &str| {
            date.parse::<Date>()
                .is_ok_and(|parsed| parsed.to_string() == date)
        };
        let dates = [
            ("released", &model.released),
            ("deprecated_at", &model.deprecated_at),
            ("retires_at", &model.retires_at),
        ];
        let bad_date = dates
            .into_iter()
            .find(|(_, date)| !date.as_deref().is_none_or(is_date))
            .map(|(key, _)| key);
        if !(1.0..=100.0).contains(&model.bytes_per_token) {
            Err(fault("bytes_per_token", "give a number from 1 to 100"))
        } else if model.tool_prompt_tokens > 1_000_000 {
            Err(fault("tool_prompt_tokens", "give a number up to 1000000"))
        } else if let Some(key) = bad_date {
            Err(fault(key, "write the date as 2027-01-31"))
        } else {
            Ok(model)
        }
    }

    /// Whether it takes this value of `thinking.type`.
    pub fn takes_thinking(&self, kind: &str) -> bool {
        !self.refuses_thinking.iter().any(|refused| refused == kind)
    }

    /// Whether this is its id or an alias.
    pub fn is_called(&self, name: &str) -> bool {
        self.id == name || self.aliases.iter().any(|alias| alias == name)
    }
}
