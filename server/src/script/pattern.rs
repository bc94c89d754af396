//! A script's regular expressions.

use std::collections::HashMap;

pub(crate) use regex::Regex as Pattern;

use super::Mistake;

/// Compiles the patterns of one script, each distinct one once.
#[derive(Default)]
pub(super) struct Patterns {
    compiled: HashMap<String, Pattern>,
}

impl Patterns {
    /// Compiles the pattern that the script has at `path`.
    pub fn compile(&mut self, source: &str, path: &str) -> Result<Pattern, Mistake> {
        if let Some(pattern) = self.compiled.get(source) {
            return Ok(pattern.clone());
        }
        let pattern =
            Pattern::new(source).map_err(|error| Mistake::new(path, error.to_string()))?;
        self.compiled.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }
}
