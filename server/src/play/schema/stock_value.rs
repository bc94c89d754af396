//! Makes up a value that fits a JSON Schema, for forced calls and structured output.
//!
//! It tries the likeliest value first, checks it, and goes on to others where that does not fit.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::stock_number;
use super::stock_text::{self, Length, Letters, Style};
use crate::protocol::json::Json;
use crate::schema::budget::Budget;
use crate::schema::check::Checker;
use crate::schema::{count, list, resolve, size, types};

/// Past this depth only what is required is filled in, which ends most recursive schemas.
const FULL_DEPTH: usize = 4;
/// The others end where a `$ref` would be inside itself more often than this.
const MAX_RECURSIONS: usize = 3;
const MAX_NESTING: usize = 48;
/// Bounds the values and characters made up, beside what is in proportion to the schema.
const BUDGET: usize = 300_000;

/// A value that fits or, where none was found, the nearest one.
pub(crate) fn of(schema: &Json) -> Value {
    let root = json!(schema);
    let attempt = |goal| {
        let mut maker = Maker {
            root: &root,
            checker: Checker::new(&root),
            budget: Budget::new(BUDGET + 4 * size(&root)),
            goal,
            references: Vec::new(),
            nesting: 0,
        };
        maker.value(
            vec![Part {
                schema: &root,
                depth: 0,
            }],
            Variant::default(),
        )
    };
    attempt(Goal::Fitting)
        .or_else(|| attempt(Goal::Nearest))
        .unwrap_or_else(|| json!({}))
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Fitting,
    Nearest,
}

/// One of the schemas that a value must fit at once, as those of an `allOf` are.
#[derive(Clone, Copy)]
struct Part<'a> {
    schema: &'a Value,
    depth: usize,
}

impl<'a> Part<'a> {
    fn inner(self, schema: &'a Value) -> Self {
        Self {
            schema,
            depth: self.depth + 1,
        }
    }
}

/// Makes the items of one list differ.
#[derive(Clone, Copy, Default)]
struct Variant {
    nth: usize,
    /// The list has `uniqueItems`, so objects and patterns differ too.
    must_differ: bool,
}

impl Variant {
    fn if_needed(self) -> Self {
        if self.must_differ {
            self
        } else {
            Self::default()
        }
    }
}

struct Maker<'a> {
    root: &'a Value,
    checker: Checker<'a>,
    budget: Budget,
    goal: Goal,
    /// The targets of each `$ref` that the value is inside.
    references: Vec<&'a Value>,
    nesting: usize,
}

impl<'a> Maker<'a> {
    fn value(&mut self, mut parts: Vec<Part<'a>>, variant: Variant) -> Option<Value> {
        parts.reverse();
        let value = self.nested(Vec::new(), parts, variant);
        match self.goal {
            Goal::Fitting => value,
            Goal::Nearest => self.budget.spend(1).map(|()| value.unwrap_or_default()),
        }
    }

    fn nested(
        &mut self,
        parts: Vec<Part<'a>>,
        pending: Vec<Part<'a>>,
        variant: Variant,
    ) -> Option<Value> {
        if self.nesting >= MAX_NESTING {
            return None;
        }
        let references = self.references.len();
        self.nesting += 1;
        let value = self.expand(parts, pending, variant);
        self.nesting -= 1;
        self.references.truncate(references);
        value
    }

    /// Moves each pending schema to `parts`, with what its `$ref`, `allOf` and `anyOf` add.
    fn expand(
        &mut self,
        mut parts: Vec<Part<'a>>,
        mut pending: Vec<Part<'a>>,
        variant: Variant,
    ) -> Option<Value> {
        while let Some(part) = pending.pop() {
            let all_of = list(part.schema, "allOf");
            self.budget.spend(1 + all_of.len())?;
            parts.push(part);
            pending.extend(all_of.iter().rev().map(|schema| part.inner(schema)));
            if let Some(reference) = part.schema["$ref"].as_str() {
                self.budget
                    .spend((reference.len() + parts.len() + self.references.len()) / 16)?;
                let target = resolve(self.root, reference)?;
                let is_target = |schema: &Value| std::ptr::eq(schema, target);
                if self
                    .references
                    .iter()
                    .filter(|schema| is_target(schema))
                    .count()
                    >= MAX_RECURSIONS
                {
                    return None;
                }
                if !parts.iter().any(|part| is_target(part.schema)) {
                    self.references.push(target);
                    pending.push(part.inner(target));
                }
            }
            let mut branches: Vec<&Value> = list(part.schema, "anyOf")
                .iter()
                .chain(list(part.schema, "oneOf"))
                .collect();
            if branches.is_empty() {
                continue;
            }
            self.budget.spend(branches.len())?;
            branches.sort_by_key(|branch| (branch["type"] == "null") == (part.depth < FULL_DEPTH));
            return branches.into_iter().find_map(|branch| {
                self.budget.spend(parts.len() + pending.len())?;
                let pending = [&pending[..], &[part.inner(branch)]].concat();
                let value = self.nested(parts.clone(), pending, variant)?;
                self.accepts(&[part], &value).then_some(value)
            });
        }
        self.plain(&parts, variant)
    }

    fn accepts(&mut self, parts: &[Part<'a>], value: &Value) -> bool {
        self.goal == Goal::Nearest
            || parts
                .iter()
                .all(|part| self.checker.check(part.schema, value).is_ok())
    }

    fn first_accepted(
        &mut self,
        parts: &[Part<'a>],
        candidates: impl IntoIterator<Item = Value>,
    ) -> Option<Value> {
        for candidate in candidates {
            self.budget.spend(parts.len() + size(&candidate))?;
            if self.accepts(parts, &candidate) {
                return Some(candidate);
            }
        }
        None
    }

    fn plain(&mut self, parts: &[Part<'a>], variant: Variant) -> Option<Value> {
        let schemas: Vec<&Value> = parts.iter().map(|part| part.schema).collect();
        let has = |keyword: &str| schemas.iter().find_map(|schema| schema.get(keyword));
        if let Some(fixed) = has("const") {
            return self.first_accepted(parts, [fixed.clone()]);
        }
        if let Some(options) = has("enum")
            .and_then(Value::as_array)
            .filter(|options| !options.is_empty())
        {
            let (before, from) = options.split_at(variant.nth % options.len());
            return self.first_accepted(parts, from.iter().chain(before).cloned());
        }
        let implied = has("properties")
            .map(|_| "object")
            .or(has("items").map(|_| "array"));
        let named = schemas.iter().flat_map(|schema| types(schema).take(7));
        let mut names: Vec<&str> = Vec::new();
        for name in named
            .clone()
            .filter(|name| *name != "null")
            .chain(named)
            .take(32)
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() {
            names.extend(implied.into_iter().chain(["string", "integer"]));
        }
        names.into_iter().find_map(|name| match name {
            "object" => self.object(parts, variant.if_needed()),
            "array" => self.list(parts, variant.if_needed()),
            "integer" | "number" => {
                self.first_accepted(parts, stock_number::candidates(&schemas, name, variant.nth))
            }
            "boolean" => {
                let first = variant.nth.is_multiple_of(2);
                self.first_accepted(parts, [json!(first), json!(!first)])
            }
            "null" => self.first_accepted(parts, [Value::Null]),
            _ => self.text(parts, variant),
        })
    }

    /// Every property near the top, and only the required ones further in or where that does not fit.
    fn object(&mut self, parts: &[Part<'a>], variant: Variant) -> Option<Value> {
        let required_of = |part: &Part<'a>| {
            list(part.schema, "required")
                .iter()
                .filter_map(Value::as_str)
        };
        self.budget.spend(
            parts
                .iter()
                .map(|part| list(part.schema, "required").len())
                .sum(),
        )?;
        let required: HashSet<&str> = parts.iter().flat_map(required_of).collect();
        let least = tightest(parts, "minProperties", usize::max).unwrap_or(0);
        let mut object = Map::new();
        for part in parts {
            let properties = part.schema["properties"]
                .as_object()
                .filter(|_| part.depth < FULL_DEPTH || least > 0);
            let declared = properties
                .into_iter()
                .flat_map(Map::keys)
                .map(String::as_str);
            for key in declared.chain(required_of(part)) {
                self.budget.spend(key.len() + parts.len())?;
                if object.contains_key(key) {
                    continue;
                }
                match self.property(parts, key, variant) {
                    Some(value) => _ = object.insert(key.into(), value),
                    None if required.contains(key) => return None,
                    None => {}
                }
            }
        }
        for number in object.len()..least {
            let key = format!("key{}", number + 1);
            self.budget.spend(key.len() + parts.len())?;
            let value = self.property(parts, &key, variant)?;
            object.insert(key, value);
        }
        let mut object = Value::Object(object);
        if !self.accepts(parts, &object) {
            object
                .as_object_mut()?
                .retain(|key, _| required.contains(key.as_str()));
            return self.accepts(parts, &object).then_some(object);
        }
        Some(object)
    }

    fn property(&mut self, parts: &[Part<'a>], key: &str, variant: Variant) -> Option<Value> {
        let schema_in = |part: &Part<'a>| {
            part.schema["properties"]
                .get(key)
                .or(part.schema.get("additionalProperties"))
        };
        let inner = parts
            .iter()
            .filter_map(|part| Some(part.inner(schema_in(part)?)));
        self.value(inner.collect(), variant)
    }

    fn list(&mut self, parts: &[Part<'a>], outer: Variant) -> Option<Value> {
        let has = |keyword: &str| parts.iter().any(|part| part.schema.get(keyword).is_some());
        let must_differ = parts.iter().any(|part| part.schema["uniqueItems"] == true);
        let fixed = parts
            .iter()
            .map(|part| list(part.schema, "prefixItems").len())
            .max()
            .unwrap_or(0);
        let is_near_top = parts.iter().all(|part| part.depth < FULL_DEPTH);
        let least = tightest(parts, "minItems", usize::max)
            .unwrap_or(0)
            .max(usize::from(has("contains")));
        let most = tightest(parts, "maxItems", usize::min).unwrap_or(usize::MAX);
        let length = fixed.max(usize::from(is_near_top)).min(most).max(least);

        let mut items = Vec::new();
        for index in 0..length {
            self.budget.spend(parts.len())?;
            let mut inner = Vec::new();
            for part in parts {
                let item = list(part.schema, "prefixItems")
                    .get(index)
                    .or(part.schema.get("items"));
                let contained = part.schema.get("contains").filter(|_| index == 0);
                inner.extend(
                    item.into_iter()
                        .chain(contained)
                        .map(|schema| part.inner(schema)),
                );
            }
            let variant = Variant {
                nth: outer.nth + index,
                must_differ: must_differ || outer.must_differ,
            };
            match self.value(inner, variant) {
                Some(item) => items.push(item),
                None if index < least => return None,
                None => break,
            }
        }
        let items = Value::Array(items);
        self.accepts(parts, &items).then_some(items)
    }

    fn text(&mut self, parts: &[Part<'a>], variant: Variant) -> Option<Value> {
        let named = |keyword: &str| parts.iter().find_map(|part| part.schema[keyword].as_str());
        let least = tightest(parts, "minLength", usize::max);
        let most = tightest(parts, "maxLength", usize::min).unwrap_or(usize::MAX);
        self.budget.spend(least.unwrap_or(0))?;
        let mut example = stock_text::in_format(named("format").unwrap_or_default(), variant.nth);
        example.push_str(&"x".repeat(least.unwrap_or(0).saturating_sub(example.len())));
        example.truncate(most);

        let pattern = named("pattern").and_then(|source| self.checker.pattern(source));
        let spelled =
            pattern.and_then(|pattern| self.matching_text(parts, &pattern.body, least, variant));
        spelled.or_else(|| self.first_accepted(parts, [example.into()]))
    }

    fn matching_text(
        &mut self,
        parts: &[Part<'a>],
        pattern: &regex_syntax::hir::Hir,
        least: Option<usize>,
        variant: Variant,
    ) -> Option<Value> {
        const OPTIONS: usize = 4;
        const EXTRA_LENGTHS: [usize; 5] = [0, 1, 3, 7, 11];
        let numbered = Letters::Numbered(variant.if_needed().nth);
        let usual = Style {
            length: Length::AtLeast(least.unwrap_or(1)),
            letters: numbered,
            option: 0,
        };
        let text = stock_text::spell(pattern, usual, &mut self.budget)?;
        if let Some(value) = self.first_accepted(parts, [text.into()]) {
            return Some(value);
        }
        let least = least.unwrap_or(0);
        for option in 0..OPTIONS {
            let shortest = Style {
                length: Length::Spare(0),
                letters: numbered,
                option,
            };
            let missing = least.saturating_sub(
                stock_text::spell(pattern, shortest, &mut self.budget)?
                    .chars()
                    .count(),
            );
            for extra in EXTRA_LENGTHS {
                for letters in [numbered, Letters::Mixed] {
                    let style = Style {
                        length: Length::Spare(missing + extra),
                        letters,
                        option,
                    };
                    let text = stock_text::spell(pattern, style, &mut self.budget)?;
                    // A pattern without `^` or `$` allows anything on that side.
                    let padding = "x".repeat(least.saturating_sub(text.chars().count()));
                    let padded = [format!("{padding}{text}"), format!("{text}{padding}")];
                    if let Some(value) = self.first_accepted(parts, padded.map(Value::from)) {
                        return Some(value);
                    }
                }
            }
        }
        None
    }
}

fn tightest(parts: &[Part], keyword: &str, tighter: fn(usize, usize) -> usize) -> Option<usize> {
    parts
        .iter()
        .filter_map(|part| count(part.schema, keyword))
        .reduce(tighter)
}
