//! The conditions under which an entry of `turns` plays.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::is_default;

/// The turns in which an entry plays. Every condition that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct When {
    /// A substring of the user text that starts the turn.
    #[serde(skip_serializing_if = "is_default")]
    pub user_says: Option<String>,
    /// A regular expression, searched for in the user text that starts the turn.
    #[serde(skip_serializing_if = "is_default")]
    pub user_matches: Option<String>,
    /// A substring of the user text that starts the conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub opening_says: Option<String>,
    /// A substring of the system prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub system_says: Option<String>,
    /// A model's id or alias, or else a part of many such as `haiku`.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The name of a tool that the request offers, or a list of names that it offers all of.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub tools: Vec<String>,
}

impl When {
    /// Whether it has a condition on what the user has just said.
    pub fn reads_the_user(&self) -> bool {
        self.user_says.is_some() || self.user_matches.is_some()
    }

    /// Whether it tells one agent from another, by what a handoff changes.
    pub fn names_an_agent(&self) -> bool {
        self.system_says.is_some() || !self.tools.is_empty()
    }
}

/// One name, or a list of names.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "give a tool's name, or a list of names")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(name) => vec![name],
        OneOrMany::Many(names) => names,
    })
}
