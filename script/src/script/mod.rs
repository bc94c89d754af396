//! Scripts: what the models do, as users write it.
//!
//! [`ScriptFile`] is the file format, with its [`step`]s, its [`settings`], and the [`case`] keys
//! that only the harness reads. [`Script`] is a file that has been checked and compiled to
//! [`program`]s for the player.

#[doc(hidden)]
pub mod answers;
#[doc(hidden)]
pub mod branch;
pub mod case;
mod compile;
mod compile_step;
mod decision;
#[doc(hidden)]
pub mod pattern;
#[doc(hidden)]
pub mod program;
pub mod settings;
pub mod step;
#[doc(hidden)]
pub mod template;
mod template_cost;
pub mod unplayed;
mod usage;
pub mod variation;
mod warnings;
mod when;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::answers::Speakers;
use self::case::{AdvisorSetting, Client, Compact};
pub use self::decision::Decision;
use self::pattern::{Pattern, Patterns};
use self::program::Program;
use self::settings::{MaxUses, PrefixMismatch, RateLimit, Refuse, Wire};
use self::step::Step;
use self::template::Templates;
use self::variation::{Additions, Variation};
use self::warnings::Warning;
pub use self::when::When;
use crate::digest::Digest;
use crate::document::{Document, LoadError, read_file};
use crate::leniency::Leniency;
use crate::limits::MAX_SCRIPT_ITEMS;
use crate::models::Model;

/// A Mockvisor script: what the models do in each turn of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptFile {
    /// Where editors find the JSON Schema.
    #[serde(rename = "$schema", skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    /// What the script shows, in a sentence.
    #[serde(skip_serializing_if = "is_default")]
    pub about: String,
    /// What the client is asked to do when the script runs as a case.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Client,
    /// How responses are framed. Never changes their meaning.
    #[serde(skip_serializing_if = "is_default")]
    pub wire: Wire,
    /// Limits per minute, by model.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limits: BTreeMap<String, RateLimit>,
    /// The models for which the organization has Priority Tier.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Vec<String>,
    /// Plays a platform that has no advisor.
    #[serde(skip_serializing_if = "is_default")]
    pub refuse: Option<Refuse>,
    /// The only API key that is accepted. By default any is.
    #[serde(skip_serializing_if = "is_default")]
    pub api_key: Option<String>,
    /// How long a message batch takes. The default is 10 seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub batch_takes_ms: Option<u64>,
    /// Server tools that play even though the request does not declare them.
    #[serde(skip_serializing_if = "is_default")]
    pub assume_tools: Vec<String>,
    /// What the account does with thinking whose prefix has changed.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix_mismatch: PrefixMismatch,
    /// What the advisor tool's `max_uses` counts.
    #[serde(skip_serializing_if = "is_default")]
    pub max_uses: MaxUses,
    /// The summary of every compaction that no `compact` step plays.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub summary: Option<String>,
    /// The ids of rules that only note, and do not refuse.
    #[serde(alias = "allow_rule", skip_serializing_if = "is_default")]
    pub allow_rules: Vec<String>,
    /// Lets every key, type and beta that the fake does not know pass, with a note.
    #[serde(skip_serializing_if = "is_default")]
    pub lenient: bool,
    /// Serves the responses in the order in which requests arrive, whatever their history.
    #[serde(skip_serializing_if = "is_default")]
    pub in_order: bool,
    /// Makes text, advice, and a tool's name and input Jinja templates. Without it, braces mean nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub templates: bool,
    /// In every entry, tool input and structured output may break the request's schemas, and a call may name a tool that it does not declare.
    #[serde(skip_serializing_if = "is_default")]
    pub off_schema: bool,
    /// Opens each turn with a call of each of these client tools that the request offers, with input made from its schema.
    #[serde(skip_serializing_if = "is_default")]
    pub call_tools: Vec<String>,
    /// Other ways to deliver the responses, and faults in their place, as `mockvisor explore` saves them.
    #[serde(skip_serializing_if = "is_default")]
    pub vary: Vec<Variation>,
    /// One entry for each turn, unless `when` says otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub turns: Vec<Turn>,
    /// The steps for any turn that has no entry.
    #[serde(skip_serializing_if = "is_default")]
    pub otherwise: Option<Vec<Step>>,
}

/// An entry of `turns`: what the models do from one user message to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    /// Plays this entry in any turn that matches, and in no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Option<When>,
    /// In a case: what the user says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// In a case: the advisor for this turn, if it differs from `client.advisor`.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "case::given"
    )]
    pub advisor: Option<AdvisorSetting>,
    /// In a case: the executor for this turn, if it differs from `client.model`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// In a case: the request's `tool_choice`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_choice: Option<Map<String, Value>>,
    /// In a case: user text to add after the turn's first tool results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reminder: Option<String>,
    /// In a case: assistant text to end the turn's first request with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefill: Option<String>,
    /// In a case: the client shortens its history before this turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compact: Option<Compact>,
    /// In this entry, tool input and structured output may break the request's schemas, and a call may name a tool that it does not declare.
    #[serde(default, skip_serializing_if = "is_default")]
    pub off_schema: bool,
    /// What the models do, in order.
    pub steps: Vec<Step>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a script has only string keys")
}

/// A fault in a script, and the dotted path of the value that has it.
pub(crate) struct Mistake {
    pub path: String,
    pub problem: String,
}

impl Mistake {
    pub fn new(path: impl Into<String>, problem: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            problem: problem.into(),
        }
    }
}

/// What the models do, checked and ready to play. Cheap to clone.
///
/// The default script consults the advisor if the request offers one, and then answers with text.
#[derive(Clone, Debug)]
pub struct Script(#[doc(hidden)] pub Arc<Compiled>);

/// A script as the fake plays it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Compiled {
    pub file: ScriptFile,
    /// The name of the file that it was read from.
    pub name: Option<String>,
    /// One for each of `turns`, then one for `otherwise` if there is one.
    pub programs: Vec<Program>,
    /// The `user_matches` of each of `turns`.
    pub patterns: Vec<Option<Pattern>>,
    /// The entries of `turns` that have a `when`.
    pub conditional: Vec<usize>,
    /// The entries that say each text, by the text's fingerprint.
    pub answers: HashMap<Digest, Speakers>,
    /// A hash of the steps alone, so that rewording `about` or changing `wire` changes no id.
    pub digest: Digest,
    /// Roughly the bytes that it holds.
    pub size: usize,
    /// Signatures and blobs in `raw` blocks, which were not sealed here but must be taken back.
    pub raw_seals: HashSet<String>,
    /// The rules that the script lets go.
    pub leniency: Leniency,
    /// `None` unless the script says `templates: true`.
    pub templates: Option<Templates>,
    /// One for each of `vary`.
    pub additions: Vec<Additions>,
    warnings: Vec<Warning>,
}

impl Script {
    /// Reads a script from YAML or JSON text.
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        Self::read(Document::new("script", text))
    }

    /// Reads a script from a YAML or JSON file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        Self::read(Document::new(
            &path.display().to_string(),
            &read_file(path)?,
        ))
    }

    /// The script as YAML that [`Script::parse`] reads back.
    pub fn to_yaml(&self) -> String {
        crate::document::to_yaml(self.file())
    }
}

// For the fake and the harness.
#[doc(hidden)]
impl Script {
    /// Reads a script from a text that has a name for errors.
    pub fn read(document: Document) -> Result<Self, LoadError> {
        let (file, misreadings) = warnings::parse(document)?;
        let mut compiled = Self::compile(file)
            .map_err(|mistake| document.error_at(&mistake.path, &mistake.problem))?;
        compiled.name = document.file_name();
        compiled.warnings = misreadings;
        compiled
            .warnings
            .extend(warnings::of_names(&compiled, document));
        Ok(Self(Arc::new(compiled)))
    }

    /// Checks and compiles a script that was built in code.
    pub fn from_file(file: ScriptFile) -> Result<Self, LoadError> {
        let compiled = Self::compile(file)
            .map_err(|mistake| LoadError::new(&mistake.path, mistake.problem))?;
        Ok(Self(Arc::new(compiled)))
    }

    /// The script as it was written.
    pub fn file(&self) -> &ScriptFile {
        &self.0.file
    }

    /// The JSON Schema of the file format, for editors.
    pub fn json_schema() -> Value {
        schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<ScriptFile>()
            .into()
    }

    /// Whether a server tool of this name plays even though the request does not declare it.
    pub fn assumes(&self, tool: &str) -> bool {
        self.file()
            .assume_tools
            .iter()
            .any(|assumed| assumed == tool)
    }

    /// Whether the entry with this turn's number has no `when`, and so belongs to that turn.
    pub fn is_numbered(&self, turn: usize) -> bool {
        let entry = self.file().turns.get(turn);
        entry.is_some_and(|entry| entry.when.is_none())
    }

    /// Whether a turn's number can decide which entry plays.
    pub fn counts_turns(&self) -> bool {
        !self.file().in_order && self.0.conditional.len() < self.file().turns.len()
    }

    /// The index of the program for `otherwise`, if the script has one.
    pub fn otherwise(&self) -> Option<usize> {
        let turns = self.file().turns.len();
        (self.0.programs.len() > turns).then_some(turns)
    }

    /// Whether this entry may break the request's schemas, and call tools that it does not declare.
    pub fn is_off_schema(&self, entry: usize) -> bool {
        let file = self.file();
        file.off_schema || file.turns.get(entry).is_some_and(|entry| entry.off_schema)
    }

    pub fn rate_limit(&self, model: &Model) -> RateLimit {
        let mut limits = self.file().rate_limits.iter();
        limits
            .find(|(name, _)| model.is_called(name))
            .map(|(_, limit)| *limit)
            .unwrap_or_default()
    }

    fn compile(file: ScriptFile) -> Result<Compiled, Mistake> {
        let is_stock = file.turns.is_empty() && file.otherwise.is_none();
        if is_stock && file.vary.is_empty() && file.call_tools.is_empty() {
            return Err(Mistake::new(
                "",
                "a script needs `turns`, `otherwise`, or both.",
            ));
        }
        if file.turns.len() > MAX_SCRIPT_ITEMS {
            return Err(Mistake::new(
                "turns",
                format!("a script has at most {MAX_SCRIPT_ITEMS} turns."),
            ));
        }
        let mut programs = Vec::new();
        let mut user_patterns = Vec::new();
        let mut patterns = Patterns::default();
        for (index, turn) in file.turns.iter().enumerate() {
            let path = format!("turns.{index}");
            programs.push(compile::program(
                &turn.steps,
                &format!("{path}.steps"),
                &mut patterns,
            )?);
            let source = turn
                .when
                .as_ref()
                .and_then(|when| when.user_matches.as_deref());
            let pattern =
                source.map(|source| patterns.compile(source, &format!("{path}.when.user_matches")));
            user_patterns.push(pattern.transpose()?);
        }
        if let Some(steps) = &file.otherwise {
            programs.push(compile::program(steps, "otherwise", &mut patterns)?);
        }
        if is_stock {
            programs.push(Program::unscripted());
        }
        if file.summary.as_deref() == Some("") {
            return Err(Mistake::new("summary", "a summary cannot be empty."));
        }
        for (index, id) in file.allow_rules.iter().enumerate() {
            Leniency::rule(id)
                .map_err(|problem| Mistake::new(format!("allow_rules.{index}"), problem))?;
        }
        let mut compiled = Self::assemble(file, programs, user_patterns);
        compiled.size += patterns.bytes;
        compiled.additions = variation::compile_all(&compiled.file.vary)?;
        if compiled.file.templates {
            compiled.templates = Some(Templates::compile(&compiled.programs, &compiled.patterns)?);
        }
        Ok(compiled)
    }

    fn assemble(
        file: ScriptFile,
        programs: Vec<Program>,
        patterns: Vec<Option<Pattern>>,
    ) -> Compiled {
        let conditional = (0..file.turns.len())
            .filter(|index| file.turns[*index].when.is_some())
            .collect();
        let steps: Vec<_> = file
            .turns
            .iter()
            .map(|turn| &turn.steps)
            .chain(&file.otherwise)
            .collect();
        let digest = Digest::default().with(to_json(&steps));
        let raw_seals = programs
            .iter()
            .flat_map(Program::raw_seals)
            .map(str::to_owned)
            .collect();
        let allowed = file
            .allow_rules
            .iter()
            .filter_map(|id| Leniency::rule(id).ok())
            .collect();
        Compiled {
            name: None,
            answers: answers::index(&file.turns, &programs),
            templates: None,
            additions: Vec::new(),
            warnings: Vec::new(),
            leniency: Leniency {
                allowed,
                allows_unknown: file.lenient,
                assumes_betas: false,
            },
            size: to_json(&file).len(),
            file,
            programs,
            patterns,
            conditional,
            digest,
            raw_seals,
        }
    }
}

impl Default for Script {
    fn default() -> Self {
        let programs = vec![Program::unscripted()];
        Self(Arc::new(Self::assemble(
            ScriptFile::default(),
            programs,
            Vec::new(),
        )))
    }
}
