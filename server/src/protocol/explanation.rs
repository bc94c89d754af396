//! Why a request got its response, as a transcript tells it.

use serde::{Deserialize, Serialize};

/// Which part of which script played, and what the model read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    /// The name of the script's file, if it came from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// Counted from 1.
    pub turn: usize,
    /// How the place in the script was found, in a sentence.
    pub found_by: String,
    /// The entry that played, such as `turns.1` or `otherwise`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// `a function` or `a person`, if the steps came from one and not from an entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given_by: Option<String>,
    /// Its steps that this response came to, in the order of play.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<ExplainedStep>,
    /// The other entries that have a `when`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOver>,
    /// Absent if the model read the history as it was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_saw: Option<ModelSaw>,
}

/// A step that a response came to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExplainedStep {
    /// Where the script has it, such as `turns.0.steps.2`. Empty for a step that was given.
    pub path: String,
    /// What it does, such as `say: "Done."`.
    pub step: String,
    /// The request ruled it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
}

/// An entry that did not play.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassedOver {
    /// Such as `turns.0`.
    pub entry: String,
    /// Why not, in a sentence.
    pub reason: String,
}

/// How the history that the model read differs from the one that was sent. Each pair holds the index of a
/// message in the full request, and that of a block in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSaw {
    /// The compaction block that stood in for everything before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<(usize, usize)>,
    /// The results, and the calls' inputs, that an edit replaced with a placeholder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<(usize, usize)>,
    /// The thinking blocks that did not reach the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<(usize, usize)>,
}
