//! Steps that come from a function or a person, and not from a file.

use serde::Deserialize;

use super::step::Step;
use crate::document::{Document, LoadError};

/// The body by which a waiting request is answered.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// What to play next.
    Steps(Vec<Step>),
    /// What the function threw.
    Error(String),
}

impl Decision {
    /// Reads JSON or YAML.
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        // The reader of scripts is slower, and better at explaining a mistake.
        serde_json::from_str(text).or_else(|_| Document::new("steps", text).parse())
    }
}
