//! What each model accepts, and which may advise which. The facts are in `models.yaml`.

mod model;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::{Map, Value};

pub use self::model::Model;
pub use self::model::ThinkingBinding;
use crate::document::{Document, LoadError, read_file};
use crate::text::did_you_mean;

/// Keys that `like` does not copy.
const OWN_KEYS: [&str; 12] = [
    "aliases",
    "name",
    "released",
    "retired",
    "deprecated",
    "deprecated_at",
    "retires_at",
    "ignores_fast_mode",
    "too_weak_to_advise",
    "no_weaker_than",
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
    without_toolsets: OnceLock<Arc<Models>>,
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
            without_toolsets: OnceLock::new(),
        };
        for model in &table.models {
            let mut partners = model
                .advisors
                .iter()
                .chain(&model.fallbacks)
                .flatten()
                .chain(&model.advises)
                .chain(&model.no_weaker_than)
                .chain(&model.default_fallback);
            if let Some(unknown) = partners.find(|name| table.get(name).is_none()) {
                let problem = format!("there is no model `{unknown}`.{}", table.suggest(unknown));
                return Err(mistake(&model.id, problem));
            }
        }
        Ok(table)
    }

    /// This table on a platform that lacks the computer toolset, where the tool before it is still taken.
    pub fn without_toolsets(&self) -> Arc<Self> {
        let derive = || {
            let mut models = self.models.clone();
            for model in &mut models {
                model
                    .refuses_tools
                    .retain(|kind| kind != "computer_20251124");
            }
            Arc::new(Self {
                entries: self.entries.clone(),
                models,
                by_name: self.by_name.clone(),
                without_toolsets: OnceLock::new(),
            })
        };
        self.without_toolsets.get_or_init(derive).clone()
    }

    /// Looks a model up by its id or an alias.
    pub fn get(&self, name: &str) -> Option<&Model> {
        self.by_name.get(name).map(|&index| &self.models[index])
    }

    /// What answers for a name that is no model's, if the user lets that pass. It refuses nothing.
    pub fn stand_in(&self, name: &str) -> Model {
        let usual = self
            .get("claude-opus-5")
            .expect("a models file cannot remove a model");
        Model {
            id: name.into(),
            aliases: Vec::new(),
            context: u32::MAX.into(),
            output: u32::MAX.into(),
            refuses_thinking: Vec::new(),
            refuses_tools: Vec::new(),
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
        let listed = Self::listed_pair(executor, advisor);
        let weaker = executor
            .no_weaker_than
            .as_ref()
            .and_then(|name| self.get(name));
        let is_too_weak = advisor.too_weak_to_advise
            || weaker.is_some_and(|weaker| Self::listed_pair(weaker, advisor) == Pair::Invalid);
        if listed == Pair::Unlisted && is_too_weak {
            Pair::Invalid
        } else {
            listed
        }
    }

    fn listed_pair(executor: &Model, advisor: &Model) -> Pair {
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
