//! What each model accepts, and which may advise which. The facts are in `models.yaml`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use jiff::civil::Date;
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

use crate::document::{Document, LoadError, read_file};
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
    /// Its window, in tokens.
    pub context: u64,
    /// The highest `max_tokens` that it takes.
    pub output: u64,
    /// Whether a beta raises that limit for the items of a batch.
    pub(crate) extended_batch_output: bool,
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
    pub(crate) thinking_binding: ThinkingBinding,
    /// Whether other models drop its thinking.
    pub(crate) private_thinking: bool,
    /// Whether it takes `resumption`.
    pub(crate) resumption: bool,
    /// The models that may take over when it refuses, where they are known.
    pub(crate) fallbacks: Option<Vec<String>>,
    /// The one that `fallbacks: default` stands for. Without one, its refusals have no token.
    pub(crate) default_fallback: Option<String>,
    /// The effort levels that it takes, where they are known.
    pub effort: Option<Vec<String>>,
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
    advises: Vec<String>,
    /// The density of text, for estimating tokens.
    pub bytes_per_token: f64,
    /// The tokens of the system prompt that explains tool use.
    pub tool_prompt_tokens: u64,
}

/// What a model does by default with thinking whose prefix has changed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThinkingBinding {
    /// It neither binds its thinking nor checks any.
    None,
    /// It refuses for some accounts.
    ByAccount,
    /// It refuses.
    Always,
}

impl Model {
    /// An error is the key at fault and what is wrong with it.
    fn read(entry: &Value) -> Result<Self, (String, String)> {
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
        if !(1.0..=100.0).contains(&model.bytes_per_token) {
            Err(fault("bytes_per_token", "give a number from 1 to 100"))
        } else if model.tool_prompt_tokens > 1_000_000 {
            Err(fault("tool_prompt_tokens", "give a number up to 1000000"))
        } else if !model.released.as_deref().is_none_or(is_date) {
            Err(fault("released", "write the date as 2027-01-31"))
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

/// Keys that `like` does not copy.
const OWN_KEYS: [&str; 7] = [
    "aliases",
    "name",
    "released",
    "retired",
    "deprecated",
    "advisors",
    "advises",
];

/// What the table says of an executor and an advisor.
#[derive(Debug, PartialEq)]
pub enum Pair {
    /// The advisor may advise the executor.
    Valid,
    /// It may not.
    Invalid,
    /// One of the two has no row in the table.
    Unlisted,
}

/// The model table.
#[derive(Debug)]
pub struct Models {
    entries: Map<String, Value>,
    models: Vec<Model>,
    by_name: HashMap<String, usize>,
}

impl Models {
    /// The table that the fake comes with.
    pub fn built_in() -> Arc<Self> {
        static MODELS: LazyLock<Arc<Models>> = LazyLock::new(|| {
            let document = Document::new("models.yaml", include_str!("models.yaml"));
            Arc::new(Models::read(Map::new(), document).expect("the built-in models are valid"))
        });
        MODELS.clone()
    }

    /// This table, with the entries of a user's file laid over it.
    pub fn extended_by(&self, path: &Path) -> Result<Self, LoadError> {
        let text = read_file(path)?;
        Self::read(
            self.entries.clone(),
            Document::new(&path.display().to_string(), &text),
        )
    }

    fn read(mut entries: Map<String, Value>, document: Document) -> Result<Self, LoadError> {
        let mistake = |id: &str, problem: String| document.error_at_keys(&[id], &problem);
        for (id, written) in document.parse::<Map<String, Value>>()? {
            let entry = resolve(&entries, &id, written).map_err(|problem| mistake(&id, problem))?;
            entries.insert(id, Value::Object(entry));
        }
        let (mut models, mut by_name) = (Vec::<Model>::new(), HashMap::new());
        for (id, entry) in &entries {
            let model = Model::read(entry)
                .map_err(|(key, problem)| document.error_at_keys(&[id, &key], &problem))?;
            for name in model.aliases.iter().chain([id]) {
                if let Some(other) = by_name
                    .insert(name.clone(), models.len())
                    .and_then(|index| models.get(index))
                {
                    return Err(mistake(
                        id,
                        format!("`{name}` is already a name of {}.", other.id),
                    ));
                }
            }
            models.push(model);
        }
        let table = Self {
            entries,
            models,
            by_name,
        };
        for model in &table.models {
            let mut partners = model
                .advisors
                .iter()
                .chain(&model.fallbacks)
                .flatten()
                .chain(&model.advises)
                .chain(&model.default_fallback);
            if let Some(unknown) = partners.find(|name| table.get(name).is_none()) {
                let problem = format!("there is no model `{unknown}`.{}", table.suggest(unknown));
                return Err(mistake(&model.id, problem));
            }
        }
        Ok(table)
    }

    /// Looks a model up by its id or an alias.
    pub fn get(&self, name: &str) -> Option<&Model> {
        self.by_name.get(name).map(|&index| &self.models[index])
    }

    /// What answers for a name that is no model's, if the user lets that pass. It refuses nothing.
    pub(crate) fn stand_in(&self, name: &str) -> Model {
        let usual = self
            .get("claude-opus-5")
            .expect("a models file cannot remove a model");
        Model {
            id: name.into(),
            aliases: Vec::new(),
            context: u32::MAX.into(),
            output: u32::MAX.into(),
            refuses_thinking: Vec::new(),
            high_effort_without_thinking: true,
            prefill: true,
            temperature: true,
            advisors: None,
            ..usual.clone()
        }
    }

    /// Every model, retired ones too.
    pub fn iter(&self) -> impl Iterator<Item = &Model> {
        self.models.iter()
    }

    /// ` Did you mean ...?` for a name that is no model's, or nothing.
    pub fn suggest(&self, name: &str) -> String {
        let sorted: BTreeMap<_, _> = self.by_name.iter().collect();
        did_you_mean(name, sorted.keys().map(|name| name.as_str()))
    }

    /// Whether `advisor` may advise `executor`.
    pub fn pair(&self, executor: &Model, advisor: &Model) -> Pair {
        let lists =
            |names: &[String], model: &Model| names.iter().any(|name| model.is_called(name));
        let row = executor.advisors.as_deref();
        if lists(row.unwrap_or_default(), advisor) || lists(&advisor.advises, executor) {
            Pair::Valid
        } else if row.is_some() && (advisor.advisors.is_some() || !advisor.advises.is_empty()) {
            Pair::Invalid
        } else {
            Pair::Unlisted
        }
    }
}

/// Lays the written keys over the model that it is `like`, or over its own earlier entry.
fn resolve(
    entries: &Map<String, Value>,
    id: &str,
    written: Value,
) -> Result<Map<String, Value>, String> {
    let Value::Object(mut written) = written else {
        return Err(format!(
            "write a model as `{id}: {{ like: claude-opus-5 }}`."
        ));
    };
    let known = |name: &str| {
        let has_name = |entry: &&Value| {
            entry["id"] == name
                || entry["aliases"]
                    .as_array()
                    .is_some_and(|all| all.contains(&name.into()))
        };
        entries
            .values()
            .find(has_name)
            .and_then(Value::as_object)
            .cloned()
    };
    let mut entry = match written.remove("like") {
        Some(like) => {
            let like = like.as_str().unwrap_or_default();
            let hint = || did_you_mean(like, entries.keys().map(String::as_str));
            let mut base = known(like)
                .ok_or_else(|| format!("there is no model `{like}` above.{}", hint()))?;
            base.retain(|key, _| !OWN_KEYS.contains(&key.as_str()));
            base
        }
        None if entries.is_empty() => Map::new(),
        None => match known(id) {
            Some(entry) if entry["id"] == id => entry,
            Some(entry) => return Err(format!("`{id}` is an alias. Use the id {}.", entry["id"])),
            None => {
                return Err("a new model needs `like: MODEL`, which gives it its defaults.".into());
            }
        },
    };
    entry.insert("id".into(), id.into());
    entry.extend(written);
    Ok(entry)
}
