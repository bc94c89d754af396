//! Walks a request against its shape, and reports each fault in the API's words and paths.

use std::cell::OnceCell;
use std::fmt::Display;

use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;
use regex::Regex;

use super::node::{Node, Type, type_name};
use super::path::Path;
use super::served::Served;
use super::table::TABLE;
use crate::protocol::json::Json;
use crate::rules::headers::Declared;
use crate::rules::{Review, Violation};

const EXTRA: &str = "Extra inputs are not permitted";

pub(super) struct Validator<'r, 'a> {
    declared: &'r Declared<'r>,
    script: &'r Script,
    served: OnceCell<Served>,
    review: &'r mut Review,
    /// The block of a message that is being walked, and once it has a fault, whether the script served it.
    block: Option<(&'a Json<'a>, OnceCell<bool>)>,
    /// The rule of the nearest enclosing node that has one.
    rule: Option<RuleId>,
}

impl<'r, 'a> Validator<'r, 'a> {
    pub fn new(declared: &'r Declared, script: &'r Script, review: &'r mut Review) -> Self {
        Self {
            declared,
            script,
            served: OnceCell::new(),
            review,
            block: None,
            rule: None,
        }
    }

    pub fn request(&mut self, node: &'static Node, body: &'a Json<'a>) {
        self.value(node, body, &Path::Root);
    }

    /// Checks one key of an object, and no other.
    pub fn key(&mut self, node: &'static Node, object: &'a Json<'a>, key: &str, path: &Path) {
        let path = Path::Key(path, key);
        match (node.keys.get(key), object.get(key)) {
            (Some(shape), Some(value)) => self.value(shape, value, &path),
            (Some(shape), None) if shape.required => self.missing(&path),
            _ => {}
        }
    }

    fn value(&mut self, node: &'static Node, value: &'a Json<'a>, path: &Path) {
        if node.takes_null && matches!(value, Json::Null) {
            return;
        }
        let outer_rule = self.rule;
        self.rule = node.rule.or(outer_rule);
        if let Some(target) = target(node) {
            self.value(target, value, path);
        } else if let Some(tag) = &node.tag {
            self.variant(node, tag, value, path);
        } else if let Some(last) = node.any_of.last() {
            let fitting = node
                .any_of
                .iter()
                .find(|option| takes_type_of(option, value));
            let option = fitting.unwrap_or(last);
            match (fitting, &node.wrong_type, &option.label) {
                (None, Some(words), _) => {
                    self.invalid(path, words.replace("{found}", type_name(value)))
                }
                (_, _, Some(label)) => self.value(option, value, &Path::Tag(path, label)),
                _ => self.value(option, value, path),
            }
        } else if let Some(kind) = node.kind {
            match value {
                _ if !kind.fits(value) => self.wrong_type(node, kind, path),
                Json::Text(_) => self.text(node, value, path),
                Json::Number(_) => self.number(node, value.as_number().unwrap_or_default(), path),
                Json::List(items) => self.list(node, items, path),
                Json::Object(_) => self.object(node, value, path, None),
                Json::Null | Json::Bool(_) => {}
            }
        }
        self.rule = outer_rule;
    }

    fn wrong_type(&mut self, node: &Node, kind: Type, path: &Path) {
        if !node.values.is_empty() {
            self.invalid(path, self.choices(node));
        } else if !node.keys.0.is_empty() {
            self.invalid(path, "Input does not match the expected shape.");
        } else {
            self.invalid(path, kind.expectation());
        }
    }

    fn text(&mut self, node: &'static Node, value: &Json, path: &Path) {
        if node.values.is_empty()
            && node.min_length.is_none()
            && node.max_length.is_none()
            && node.pattern.is_none()
        {
            return;
        }
        let text = value.as_text().unwrap_or_default();
        if !node.values.is_empty() {
            return self.choice(node, text, path);
        }
        if let Some(least) = node
            .min_length
            .filter(|least| text.chars().take(*least).count() < *least)
        {
            let usual = || {
                format!(
                    "String should have at least {}",
                    counted(least, "character")
                )
            };
            self.invalid(path, node.below_min.clone().unwrap_or_else(usual));
        } else if let Some(most) = node
            .max_length
            .filter(|most| text.len() > *most && text.chars().count() > *most)
        {
            self.invalid(
                path,
                format_args!("String should have at most {}", counted(most, "character")),
            );
        } else if let Some(pattern) = &node.pattern {
            let compile = || Regex::new(pattern).expect("a test compiles every pattern");
            if !node.compiled_pattern.get_or_init(compile).is_match(text) {
                self.invalid(
                    path,
                    format_args!("String should match pattern '{pattern}'"),
                );
            }
        }
    }

    fn choice(&mut self, node: &Node, text: &str, path: &Path) {
        if node.values.iter().all(|value| value != text) {
            let problem = match &node.wrong_value {
                Some(words) => words.replace("{found}", &excerpt(text, 200)),
                None => self.choices(node),
            };
            if node.names_a_type {
                self.unknown(RuleId::TypeUnknown, path, problem);
            } else {
                self.invalid(path, problem);
            }
        } else if let Some(betas) = node
            .value_betas
            .get(text)
            .filter(|betas| !self.declared.has_any(betas))
        {
            self.lacks_beta(node, betas, path, self.choices(node));
        }
    }

    /// Where betas add to the choices, the API lists them without an "or".
    fn choices(&self, node: &Node) -> String {
        let is_admitted = |value: &&String| {
            node.value_betas
                .get(*value)
                .is_none_or(|betas| self.declared.has_any(betas))
        };
        let quoted: Vec<String> = node
            .values
            .iter()
            .filter(is_admitted)
            .map(|value| format!("'{value}'"))
            .collect();
        match &quoted[..] {
            [first @ .., last] if !first.is_empty() && node.value_betas.is_empty() => {
                format!("Input should be {} or {last}", first.join(", "))
            }
            all => format!("Input should be {}", all.join(", ")),
        }
    }

    fn number(&mut self, node: &Node, number: f64, path: &Path) {
        let problem = if let Some(least) = node.min.filter(|least| number < *least) {
            let usual = || format!("Input should be greater than or equal to {least}");
            node.below_min.clone().unwrap_or_else(usual)
        } else if let Some(bound) = node.above.filter(|bound| number <= *bound) {
            format!("Input should be greater than {bound}")
        } else if let Some(most) = node.max.filter(|most| number > *most) {
            format!("Input should be less than or equal to {most}")
        } else {
            return;
        };
        self.rule = node.range_rule.or(self.rule);
        self.invalid(path, problem);
    }

    fn list(&mut self, node: &'static Node, items: &'a [Json<'a>], path: &Path) {
        let length = items.len();
        if let Some(least) = node.min_items.filter(|least| length < *least) {
            self.invalid(
                path,
                format_args!(
                    "List should have at least {} after validation, not {length}",
                    counted(least, "item")
                ),
            );
        } else if let Some(most) = node.max_items.filter(|most| length > *most) {
            self.invalid(
                path,
                format_args!(
                    "List should have at most {} after validation, not {length}",
                    counted(most, "item")
                ),
            );
        }
        let Some(shape) = &node.items else { return };
        for (index, item) in items.iter().enumerate() {
            let path = Path::Index(path, index);
            if path.is_message_block() {
                self.block = Some((item, OnceCell::new()));
                self.value(shape, item, &path);
                self.block = None;
            } else {
                self.value(shape, item, &path);
            }
        }
    }

    /// `tag` is the key that a union has already read.
    fn object(
        &mut self,
        node: &'static Node,
        object: &'a Json<'a>,
        path: &Path,
        tag: Option<&str>,
    ) {
        let entries = object.entries();
        if let Some(shape) = &node.entries {
            for (key, value) in entries {
                self.value(shape, value, &Path::Key(path, key));
            }
        }
        if node.keys.0.is_empty() {
            return;
        }
        let mut checked = 0;
        for (key, shape) in &node.keys.0 {
            match entries.iter().rfind(|(name, _)| name == key) {
                Some(_) if tag == Some(key) => checked += 1,
                Some((_, value))
                    if self.declared.admits_key(shape.only_in.as_deref())
                        && self.has_beta_for(shape) =>
                {
                    checked += 1;
                    // A cache mark is the client's own, even on a block that the script served.
                    let block = self.block.take_if(|_| key == "cache_control");
                    self.value(shape, value, &Path::Key(path, key));
                    self.block = self.block.take().or(block);
                }
                None if shape.required => self.missing(&Path::Key(path, key)),
                _ => {}
            }
        }
        if checked < entries.len() && !node.open {
            self.extra_keys(node, object, path);
        }
    }

    fn extra_keys(&mut self, node: &Node, object: &Json, parent: &Path) {
        for (key, value) in object.entries() {
            let path = Path::Key(parent, key);
            // No script's block has a null that a client added, so that is the client's own fault.
            let block = self.block.take_if(|_| matches!(value, Json::Null));
            match node.keys.get(key) {
                Some(shape) if !self.has_beta_for(shape) => {
                    self.lacks_beta(
                        shape,
                        &shape.betas,
                        &path,
                        shape.without_beta.as_deref().unwrap_or(EXTRA),
                    );
                }
                Some(shape) if self.declared.admits_key(shape.only_in.as_deref()) => {}
                Some(_) => self.not_in_version(&path),
                None => match &node.unknown_key {
                    Some(words) => self.unknown(
                        RuleId::FieldUnknown,
                        parent,
                        words.replace("{key}", &excerpt(key, 200)),
                    ),
                    None => self.unknown(RuleId::FieldUnknown, &path, EXTRA),
                },
            }
            self.block = self.block.take().or(block);
        }
    }

    fn variant(&mut self, node: &'static Node, key: &str, object: &'a Json<'a>, path: &Path) {
        if !matches!(object, Json::Object(_)) {
            return self.invalid(path, Type::Object.expectation());
        }
        let sent = object.get(key);
        let tag = match (sent, &node.default_tag) {
            (Some(sent), _) => sent.as_text(),
            (None, Some(default)) => Some(default.as_str()),
            (None, None) => return self.missing(&Path::Key(path, key)),
        };
        let tag = tag.map(|tag| node.aliases.get(tag).map_or(tag, String::as_str));
        let Some((tag, variant)) = tag.and_then(|tag| Some((tag, node.variants.get(tag)?))) else {
            return self.unknown_variant(node, key, sent.unwrap_or(&Json::Null), path);
        };
        if !self.has_beta_for(variant) {
            let problem = self.no_such_tag(node, key, tag);
            return self.lacks_beta(variant, &variant.betas, path, problem);
        }
        let shape = target(variant).unwrap_or(variant);
        let outer_rule = self.rule;
        self.rule = shape.rule.or(outer_rule);
        match node.tag_in_path {
            Some(false) => self.object(shape, object, path, Some(key)),
            _ => self.object(
                shape,
                object,
                &Path::Tag(path, variant.label.as_deref().unwrap_or(tag)),
                Some(key),
            ),
        }
        self.rule = outer_rule;
    }

    fn unknown_variant(&mut self, node: &Node, key: &str, sent: &Json, path: &Path) {
        let spelled = sent.as_text().map_or_else(
            || serde_json::to_string(sent).unwrap_or_default(),
            str::to_owned,
        );
        let spelled = excerpt(&spelled, 200);
        if let Some(message) = &node.unknown_tag {
            let path = Path::Key(path, key).in_body();
            self.review.refuse(
                RuleId::FieldInvalid,
                path,
                message.replace("{tag}", &spelled),
            );
        } else if let Some(first) = &node.tried_first {
            let label = node
                .variants
                .get(first)
                .and_then(|variant| variant.label.as_deref());
            let variant = Path::Tag(path, label.unwrap_or(first));
            self.unknown(
                RuleId::TypeUnknown,
                &Path::Key(&variant, key),
                format_args!("Input should be '{first}'"),
            );
        } else if sent.as_text().is_some() {
            self.unknown(
                RuleId::TypeUnknown,
                path,
                self.no_such_tag(node, key, &spelled),
            );
        } else {
            self.invalid(path, self.no_such_tag(node, key, &spelled));
        }
    }

    fn no_such_tag(&self, node: &Node, key: &str, tag: &str) -> String {
        let admitted = node
            .variants
            .0
            .iter()
            .filter(|(_, variant)| self.has_beta_for(variant));
        let tags: Vec<String> = admitted.map(|(tag, _)| format!("'{tag}'")).collect();
        format!(
            "Input tag '{tag}' found using '{key}' does not match any of the expected tags: {}",
            tags.join(", ")
        )
    }

    fn has_beta_for(&self, node: &Node) -> bool {
        node.betas.is_empty()
            || self.declared.has_any(&node.betas)
            || node
                .needs_no_beta_in
                .as_deref()
                .is_some_and(|version| self.declared.admits_key(Some(version)))
    }

    fn missing(&mut self, path: &Path) {
        if let Some(violation) = self.violation(RuleId::FieldMissing, path, "Field required") {
            self.review.add(violation);
        }
    }

    fn invalid(&mut self, path: &Path, problem: impl Display) {
        if let Some(violation) = self.violation(RuleId::FieldInvalid, path, problem) {
            self.review.add(violation);
        }
    }

    fn unknown(&mut self, rule: RuleId, path: &Path, problem: impl Display) {
        if let Some(violation) = self.violation(rule, path, problem) {
            self.review
                .add_unknown(violation, self.declared.newer_than_the_fake());
        }
    }

    fn not_in_version(&mut self, path: &Path) {
        if let Some(violation) = self.violation(RuleId::FieldRemoved, path, EXTRA) {
            self.review.add(violation);
        }
    }

    /// Without its beta a feature is not in the API's schema, so it is refused as if it were unknown.
    fn lacks_beta(&mut self, node: &Node, betas: &[String], path: &Path, problem: impl Display) {
        let rule = node.beta_rule.unwrap_or(RuleId::BetaMissing);
        // The advisor needs its beta whoever wrote its blocks, and saying so once is enough.
        if node.beta_rule.is_none() && self.is_served()
            || node.beta_rule.is_some() && self.review.has_advisor_beta_fault()
        {
            return;
        }
        let message = format_args!("{}: {problem}", path.in_errors());
        let violation = Violation::new(rule, path.in_body(), message);
        if let Some(newer) = self.declared.successor_of(betas) {
            return self.review.add_unknown(violation, Some(newer));
        }
        if node.beta_rule.is_none() {
            self.review.note(format!(
                "`{}` needs the beta {}.",
                violation.path,
                betas.join(" or ")
            ));
        }
        self.review.add(violation);
    }

    /// `None` if the fault is in a block that the script served as it is.
    fn violation(&self, general: RuleId, path: &Path, problem: impl Display) -> Option<Violation> {
        if self.review.is_full() || self.is_served() {
            return None;
        }
        let message = format_args!("{}: {problem}", path.in_errors());
        Some(Violation::new(
            self.rule.unwrap_or(general),
            path.in_body(),
            message,
        ))
    }

    fn is_served(&self) -> bool {
        self.block.as_ref().is_some_and(|(block, is_served)| {
            *is_served.get_or_init(|| {
                self.served
                    .get_or_init(|| Served::by(self.script))
                    .includes(block)
            })
        })
    }
}

fn target(node: &'static Node) -> Option<&'static Node> {
    node.name
        .as_ref()
        .map(|name| *node.target.get_or_init(|| TABLE.get(name)))
}

fn takes_type_of(node: &'static Node, value: &Json) -> bool {
    let node = target(node).unwrap_or(node);
    node.kind.unwrap_or(Type::Object).fits(value)
}

fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
