//! One shape: what a value at some place in a request may be.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use mockvisor_script::rule_catalog::RuleId;
use regex::Regex;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::protocol::json::Json;

/// A node with no facts takes any value.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Node {
    /// The named type that it stands for.
    #[serde(rename = "ref")]
    pub name: Option<String>,
    #[serde(skip)]
    pub target: OnceLock<&'static Node>,
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    #[serde(rename = "null")]
    pub takes_null: bool,

    /// As a key: it must be given.
    pub required: bool,
    /// As a key or a variant: any one of these admits it.
    pub betas: Vec<String>,
    /// The API version under which `betas` does not apply.
    pub needs_no_beta_in: Option<String>,
    /// As a key: the one API version that has it.
    pub only_in: Option<String>,

    /// The strings that it may be.
    pub values: Vec<String>,
    /// The betas that admit some of `values`.
    pub value_betas: BTreeMap<String, Vec<String>>,
    /// A string outside `values` counts as an unknown type, and so may be newer than the fake.
    pub names_a_type: bool,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub pattern: Option<String>,
    #[serde(skip)]
    pub compiled_pattern: OnceLock<Regex>,

    pub min: Option<f64>,
    pub above: Option<f64>,
    pub max: Option<f64>,

    pub items: Option<Box<Node>>,
    pub min_items: Option<usize>,
    pub max_items: Option<usize>,

    /// An object's keys, in the order in which they are checked.
    pub keys: Named,
    /// It may have other keys too.
    pub open: bool,
    /// The shape of every value in an object whose keys are free.
    pub entries: Option<Box<Node>>,

    /// The key whose value picks one of `variants`.
    pub tag: Option<String>,
    pub variants: Named,
    pub default_tag: Option<String>,
    /// Other names for some tags.
    pub aliases: BTreeMap<String, String>,
    /// With `false`, paths in errors leave the tag out.
    pub tag_in_path: Option<bool>,
    /// As a variant or one of `any_of`: what paths in errors call it.
    pub label: Option<String>,
    /// The variant that the API tries first, and so speaks of when the tag is unknown.
    pub tried_first: Option<String>,
    /// Shapes of different JSON types, of which the value's own type picks one.
    pub any_of: Vec<Node>,

    /// The rule for any fault in or under it, in place of the general ones.
    #[serde(deserialize_with = "rule")]
    pub rule: Option<RuleId>,
    /// The rule for a missing beta.
    #[serde(deserialize_with = "rule")]
    pub beta_rule: Option<RuleId>,
    /// The rule for a number out of range.
    #[serde(deserialize_with = "rule")]
    pub range_rule: Option<RuleId>,
    /// The words for a key that is sent without its beta.
    pub without_beta: Option<String>,
    /// The words for a value that fits none of `any_of`, with `{found}` in the place of its type.
    pub wrong_type: Option<String>,
    /// The words for a key that it does not have, with `{key}` in its place. The error is then about the object.
    pub unknown_key: Option<String>,
    /// The words for a string outside `values`, with `{found}` in its place.
    pub wrong_value: Option<String>,
    /// The words for a number under `min`, or a string under `min_length`.
    pub below_min: Option<String>,
    /// The whole message for a tag that is no variant, with `{tag}` in its place.
    pub unknown_tag: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

impl Type {
    /// Nothing is coerced: `64.0` is no integer.
    pub fn fits(self, value: &Json) -> bool {
        match (self, value) {
            (Type::Integer, Json::Number(number)) => !number.is_f64(),
            (Type::String, Json::Text(_))
            | (Type::Number, Json::Number(_))
            | (Type::Boolean, Json::Bool(_))
            | (Type::Array, Json::List(_))
            | (Type::Object, Json::Object(_)) => true,
            _ => false,
        }
    }

    /// The API's words for a value of another type.
    pub fn expectation(self) -> &'static str {
        match self {
            Type::String => "Input should be a valid string",
            Type::Integer => "Input should be a valid integer",
            Type::Number => "Input should be a valid number",
            Type::Boolean => "Input should be a valid boolean",
            Type::Array => "Input should be a valid array",
            Type::Object => "Input should be an object",
        }
    }
}

/// What the API's messages call a value of this type.
pub(super) fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "a boolean",
        Json::Number(_) => "a number",
        Json::Text(_) => "a string",
        Json::List(_) => "a list",
        Json::Object(_) => "an object",
    }
}

/// Nodes by name, in the order in which they are written. There are few, so a search beats a hash.
#[derive(Default)]
pub(super) struct Named(pub Vec<(String, Node)>);

impl Named {
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.0
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, node)| node)
    }
}

impl<'de> Deserialize<'de> for Named {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Named::default())
    }
}

impl<'de> Visitor<'de> for Named {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("shapes by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        self.0.shrink_to_fit();
        Ok(self)
    }
}

fn rule<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RuleId>, D::Error> {
    let id = String::deserialize(deserializer)?;
    RuleId::named(&id)
        .map(Some)
        .ok_or_else(|| D::Error::custom(format!("there is no rule `{id}`")))
}
