//! The steps that look at what a tool returned: `if` and `while`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, Patterns, SearchMemory};
use super::step::Step;
use super::{Mistake, is_default};

// serde's `flatten` would share the keys of the condition too, but would lose the place of a mistake.
macro_rules! with_condition {
    ($(#[$doc:meta])* pub struct $name:ident { $($steps:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// Looks at the latest results of this tool alone.
            #[serde(skip_serializing_if = "is_default")]
            pub tool: Option<String>,
            /// A substring of the result's text.
            #[serde(skip_serializing_if = "is_default")]
            pub result_says: Option<String>,
            /// A regular expression, searched for in the result's text.
            #[serde(skip_serializing_if = "is_default")]
            pub result_matches: Option<String>,
            /// Whether the result has `is_error: true`.
            #[serde(skip_serializing_if = "is_default")]
            pub result_is_error: Option<bool>,
            $($steps)*
        }

        impl $name {
            pub(super) fn condition(&self) -> Condition<'_> {
                Condition {
                    tool: self.tool.as_deref(),
                    says: self.result_says.as_deref(),
                    matches: self.result_matches.as_deref(),
                    is_error: self.result_is_error,
                }
            }
        }
    };
}

with_condition! {
    /// A choice between two lists of steps. It holds if one of the latest tool results meets every condition.
    pub struct If {
        /// The steps that play if it holds.
        #[serde(skip_serializing_if = "is_default")]
        pub then: Vec<Step>,
        /// The steps that play if it does not.
        #[serde(rename = "else", skip_serializing_if = "is_default")]
        pub otherwise: Vec<Step>,
    }
}

with_condition! {
    /// Steps that play again and again, as long as one of the latest tool results meets every condition.
    pub struct While {
        /// The steps of one round, which must call a tool.
        #[serde(rename = "do")]
        pub steps: Vec<Step>,
    }
}

/// The condition of an `if` or a `while`, as written.
pub(super) struct Condition<'a> {
    tool: Option<&'a str>,
    says: Option<&'a str>,
    matches: Option<&'a str>,
    is_error: Option<bool>,
}

/// The condition of an `if` or a `while`, compiled.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    /// The tool whose results it looks at, or `None` for any.
    pub tool: Option<String>,
    /// Its `result_matches`.
    pub pattern: Option<Pattern>,
    says: Option<String>,
    is_error: Option<bool>,
}

/// What a client's tool returned.
pub(crate) struct ToolResult {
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
