//! Checks the fields of a Managed Agents body, which the table of shapes does not cover,
//! in the words of the API's schema errors.

use std::fmt::Display;

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use crate::protocol::json::Json;

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,

    Bool,
    List,
    Object,

    Any,
}

impl Type {
    /// What the value should have been, if it is something else.
    pub fn mismatch(self, value: &Json) -> Option<&'static str> {
        let (fits, problem) = match self {
            Type::Text => (
                matches!(value, Json::Text(_)),
                "Input should be a valid string",
            ),
            Type::Bool => (
                matches!(value, Json::Bool(_)),
                "Input should be a valid boolean",
            ),
            Type::List => (
                matches!(value, Json::List(_)),
                "Input should be a valid array",
            ),
            Type::Object => (
                matches!(value, Json::Object(_)),
                "Input should be a valid dictionary",
            ),
            Type::Any => (true, ""),
        };
        (!fits).then_some(problem)
    }
}

/// The prefixes are only formatted when something is wrong, which keeps valid requests cheap.
pub(super) struct Fields<'r, 'a> {
    pub object: &'a Json<'a>,
    /// The object's path in the body, ending in a dot unless it is the body itself.
    pub path: &'r dyn Display,
    /// The variant's tag, which the API puts between the path and the key in its messages.
    pub tag: &'r str,
    /// Reports every fault under this rule, in place of the general two.
    pub rule: Option<RuleId>,
    pub review: &'r mut Review,
}

impl<'r, 'a> Fields<'r, 'a> {
    pub fn of(
        object: &'a Json<'a>,
        path: &'r dyn Display,
        tag: &'r str,
        review: &'r mut Review,
    ) -> Self {
        Self {
            object,
            path,
            tag,
            rule: None,
            review,
        }
    }

    pub fn required(&mut self, key: &str, expected: Type) -> Option<&'a Json<'a>> {
        let value = self.object.get(key);
        if value.is_none() {
            self.refuse(
                self.rule.unwrap_or(RuleId::FieldMissing),
                key,
                "Field required",
            );
        }
        self.typed(key, value?, expected)
    }

    pub fn optional(&mut self, key: &str, expected: Type) -> Option<&'a Json<'a>> {
        self.typed(key, self.object.get(key)?, expected)
    }

    fn typed(&mut self, key: &str, value: &'a Json<'a>, expected: Type) -> Option<&'a Json<'a>> {
        match expected.mismatch(value) {
            Some(problem) => {
                self.invalid(key, problem);
                None
            }
            None => Some(value),
        }
    }

    pub fn one_of(&mut self, key: &str, allowed: &[&str]) {
        if self
            .optional(key, Type::Text)
            .and_then(Json::as_text)
            .is_some_and(|text| !allowed.contains(&text))
        {
            self.invalid(
                key,
                format_args!("Input should be '{}'", allowed.join("' or '")),
            );
        }
    }

    pub fn invalid(&mut self, key: &str, problem: impl Display) {
        self.refuse(self.rule.unwrap_or(RuleId::FieldInvalid), key, problem);
    }

    pub fn refuse(&mut self, rule: RuleId, key: &str, problem: impl Display) {
        let (path, tag) = (self.path, self.tag);
        let dot = if tag.is_empty() { "" } else { "." };
        self.review.refuse(
            rule,
            format_args!("{path}{key}"),
            format_args!("{path}{tag}{dot}{key}: {problem}"),
        );
    }
}

pub(super) fn is_object(value: &Json, path: &dyn Display, review: &mut Review) -> bool {
    let problem = Type::Object.mismatch(value);
    if let Some(problem) = problem {
        review.refuse_at(RuleId::FieldInvalid, path, problem);
    }
    problem.is_none()
}

/// `^[a-zA-Z0-9_-]+$`
pub fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}
