//! A script's regular expressions. A short one can compile to megabytes, so their memory is counted.

use std::collections::HashMap;
use std::error::Error;

use regex_automata::meta::{Cache, Regex};
use regex_automata::{Input, PatternID};

use super::Mistake;
use crate::limits::{MAX_PATTERN_BYTES, MB};

/// A compiled regular expression. Each search brings its own working memory, so none stays behind.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

/// The working memory of one pattern, for a caller that searches many texts with it.
#[derive(Default)]
pub struct SearchMemory(Option<Cache>);

impl Pattern {
    /// Whether it matches anywhere in the text.
    pub fn is_match(&self, text: &str) -> bool {
        self.is_match_with(text, &mut SearchMemory::default())
    }

    /// `memory` must not have served another pattern.
    pub fn is_match_with(&self, text: &str, memory: &mut SearchMemory) -> bool {
        let cache = memory.0.get_or_insert_with(|| self.0.create_cache());
        let input = Input::new(text).earliest(true);
        self.0.search_half_with(cache, &input).is_some()
    }

    /// The names of its groups, as in `(?<id>\d+)`.
    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.0.group_info().pattern_names(PatternID::ZERO).flatten()
    }

    /// The name and the text of each group of the first match, starting with the whole match.
    /// A group that took no part has empty text.
    pub fn captures<'a>(&'a self, text: &'a str) -> Option<Vec<(Option<&'a str>, &'a str)>> {
        let mut found = self.0.create_captures();
        self.0
            .search_captures_with(&mut self.0.create_cache(), &Input::new(text), &mut found);
        let names = self.0.group_info().pattern_names(found.pattern()?);
        let texts = found
            .iter()
            .map(|span| span.map_or("", |span| &text[span.range()]));
        Some(names.zip(texts).collect())
    }
}

/// Compiles the patterns of one script, each distinct one once.
#[derive(Default)]
pub(super) struct Patterns {
    compiled: HashMap<String, Pattern>,
    /// The memory that they take.
    pub bytes: usize,
}

impl Patterns {
    /// Compiles the pattern that the script has at `path`.
    pub fn compile(&mut self, source: &str, path: &str) -> Result<Pattern, Mistake> {
        if let Some(pattern) = self.compiled.get(source) {
            return Ok(pattern.clone());
        }
        let regex = Regex::new(source).map_err(|error| {
            let problem = match error.size_limit() {
                Some(limit) => format!(
                    "this regular expression compiles to more than {} MB. Lower its counts.",
                    limit / MB
                ),
                None => error.source().unwrap_or(&error).to_string(),
            };
            Mistake::new(path, problem)
        })?;
        self.bytes += regex.memory_usage();
        if self.bytes > MAX_PATTERN_BYTES {
            return Err(Mistake::new(
                path,
                format!(
                    "the script's regular expressions compile to more than the limit of {} MB. Use fewer, lower \
                     their counts, or write `[a-z]` in place of classes such as `\\w`.",
                    MAX_PATTERN_BYTES / MB
                ),
            ));
        }
        self.compiled
            .insert(source.to_owned(), Pattern(regex.clone()));
        Ok(Pattern(regex))
    }
}
