//! The conditions by which `if` and `while` look at what a tool returned.

use super::Mistake;
use super::pattern::{Pattern, Patterns, SearchMemory};

/// The condition of an `if` or a `while`, as written.
pub(super) struct Condition<'a> {
    pub tool: Option<&'a str>,
    pub says: Option<&'a str>,
    pub matches: Option<&'a str>,
    pub is_error: Option<bool>,
}

/// The condition of an `if` or a `while`, compiled.
#[derive(Clone, Debug)]
pub struct Test {
    /// The tool whose results it looks at, or `None` for any.
    pub tool: Option<String>,
    /// Its `result_matches`.
    pub pattern: Option<Pattern>,
    says: Option<String>,
    is_error: Option<bool>,
}

/// What a client's tool returned.
pub struct ToolResult {
    /// Its text blocks, one to a line.
    pub text: String,
    /// Whether the client marked it as an error.
    pub is_error: bool,
}

impl Test {
    pub(super) fn compile(
        condition: Condition,
        path: &str,
        patterns: &mut Patterns,
    ) -> Result<Self, Mistake> {
        let Condition {
            tool,
            says,
            matches,
            is_error,
        } = condition;
        if says.is_none() && matches.is_none() && is_error.is_none() && tool.is_none() {
            return Err(Mistake::new(
                path,
                "this needs a condition: `result_says`, `result_matches` or `result_is_error`.",
            ));
        }
        let pattern =
            matches.map(|source| patterns.compile(source, &format!("{path}.result_matches")));
        Ok(Self {
            tool: tool.map(Into::into),
            pattern: pattern.transpose()?,
            says: says.map(Into::into),
            is_error,
        })
    }

    /// Whether the result meets every condition.
    pub fn accepts(&self, result: &ToolResult, memory: &mut SearchMemory) -> bool {
        self.is_error.is_none_or(|wanted| wanted == result.is_error)
            && self
                .says
                .as_ref()
                .is_none_or(|part| result.text.contains(part))
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_match_with(&result.text, memory))
    }
}
