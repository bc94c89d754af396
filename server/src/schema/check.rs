//! Whether a value fits a JSON Schema.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use mockvisor_script::text::excerpt;
use serde_json::{Map, Value};

use super::budget::Budget;
use super::pattern::Pattern;
use super::{count, list, resolve, size, types};

/// How deep schemas may nest in one another, counting each `$ref`.
const MAX_DEPTH: usize = 100;
/// The work that any check may take, beside what is in proportion to the schema.
const BUDGET: usize = 1_000_000;

/// The first way in which a value does not fit.
pub(crate) struct Mismatch {
    /// The keys and indexes that lead to it, innermost first.
    keys: Vec<String>,
    problem: String,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let keys: Vec<&str> = self.keys.iter().rev().map(String::as_str).collect();
        if keys.is_empty() {
            write!(formatter, "it {}", self.problem)
        } else {
            write!(
                formatter,
                "`{}` {}",
                excerpt(&keys.join("."), 200),
                self.problem
            )
        }
    }
}

type Fit = Result<(), Mismatch>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Fit {
    if holds {
        return Ok(());
    }
    Err(Mismatch {
        keys: Vec::new(),
        problem: problem(),
    })
}

fn inside(key: &impl ToString, fit: Fit) -> Fit {
    fit.map_err(|mut mismatch| {
        mismatch.keys.push(key.to_string());
        mismatch
    })
}

/// Checks values against the parts of one schema.
pub(crate) struct Checker<'a> {
    root: &'a Value,
    budget: Budget,
    patterns: HashMap<&'a str, Option<Rc<Pattern>>>,
    depth: usize,
    /// How often something was let through because it could not be checked.
    pub unchecked: usize,
    /// Whether a string must have its `format`. JSON Schema itself only takes that for a remark.
    pub checks_formats: bool,
}

impl<'a> Checker<'a> {
    /// `root` is what a `$ref` points into.
    pub fn new(root: &'a Value) -> Self {
        Self {
            root,
            budget: Budget::new(BUDGET + 8 * size(root)),
            patterns: HashMap::new(),
            depth: 0,
            unchecked: 0,
            checks_formats: true,
        }
    }

    /// The compiled pattern, if it can be read.
    pub fn pattern(&mut self, source: &'a str) -> Option<Rc<Pattern>> {
        self.budget.spend(source.len() / 64)?;
        let read = || Pattern::read(source, &mut self.budget).map(Rc::new);
        self.patterns.entry(source).or_insert_with(read).clone()
    }

    /// Passes whatever it cannot tell to be wrong.
    pub fn check(&mut self, schema: &'a Value, value: &Value) -> Fit {
        if !schema.is_object() {
            return require(*schema != false, || "is not allowed".into());
        }
        if self.depth >= MAX_DEPTH || !self.pays(1) {
            self.unchecked += 1;
            return Ok(());
        }
        self.depth += 1;
        let fit = self.check_keywords(schema, value);
        self.depth -= 1;
        fit
    }

    fn pays(&mut self, units: usize) -> bool {
        let is_paid = self.budget.spend(units).is_some();
        self.unchecked += usize::from(!is_paid);
        is_paid
    }

    /// `None` if some of the schema could not be checked, and the rest fits.
    fn fits(&mut self, schema: &'a Value, value: &Value) -> Option<bool> {
        let unchecked = self.unchecked;
        match self.check(schema, value) {
            Ok(()) => (self.unchecked == unchecked).then_some(true),
            Err(_) => Some(false),
        }
    }

    fn check_keywords(&mut self, schema: &'a Value, value: &Value) -> Fit {
        // OpenAPI's way to allow a null, which some generators write.
        if value.is_null() && schema["nullable"] == true {
            return Ok(());
        }
        let lists = ["type", "required", "allOf", "anyOf", "oneOf"];
        if !self.pays(
            lists
                .iter()
                .map(|keyword| list(schema, keyword).len())
                .sum(),
        ) {
            return Ok(());
        }
        let wanted: Vec<&str> = types(schema).collect();
        require(
            wanted.is_empty() || wanted.iter().any(|name| has_type(value, name)),
            || {
                format!(
                    "is {}, and must be of type {}",
                    type_name(value),
                    excerpt(&wanted.join(" or "), 100)
                )
            },
        )?;
        self.check_options(schema, value)?;
        match value {
            Value::Object(entries) => self.check_object(schema, entries)?,
            Value::Array(items) => self.check_list(schema, items)?,
            Value::String(text) => self.check_text(schema, text)?,
            Value::Number(number) => check_number(schema, number.as_f64().unwrap_or_default())?,
            _ => {}
        }
        self.check_combinations(schema, value)
    }

    fn check_options(&mut self, schema: &Value, value: &Value) -> Fit {
        let fixed = schema.get("const").map(std::slice::from_ref);
        let listed = schema["enum"].as_array().map(Vec::as_slice);
        for options in fixed.into_iter().chain(listed) {
            if self.pays(1) && self.pays(options.iter().map(size).sum::<usize>() / 4) {
                require(options.iter().any(|option| is_equal(option, value)), || {
                    let shown: Vec<String> =
                        options.iter().take(20).map(Value::to_string).collect();
                    format!("must be {}", excerpt(&shown.join(" or "), 200))
                })?;
            }
        }
        Ok(())
    }

    fn check_combinations(&mut self, schema: &'a Value, value: &Value) -> Fit {
        if let Some(reference) = schema["$ref"].as_str()
            && self.pays(reference.len() / 16)
        {
            match resolve(self.root, reference) {
                Some(target) => self.check(target, value)?,
                None => self.unchecked += 1,
            }
        }
        for part in list(schema, "allOf") {
            self.check(part, value)?;
        }
        let any_of = list(schema, "anyOf");
        let fits_one = any_of.is_empty()
            || any_of
                .iter()
                .any(|branch| self.check(branch, value).is_ok());
        require(fits_one, || "fits none of the schemas in `anyOf`".into())?;

        let one_of: Vec<Option<bool>> = list(schema, "oneOf")
            .iter()
            .map(|branch| self.fits(branch, value))
            .collect();
        let fits_one = one_of.is_empty() || one_of.iter().any(|fits| *fits != Some(false));
        require(fits_one, || "fits none of the schemas in `oneOf`".into())?;
        let certain = one_of.iter().filter(|fits| **fits == Some(true)).count();
        require(certain <= 1, || {
            "fits more than one of the schemas in `oneOf`".into()
        })?;

        if let Some(banned) = schema.get("not") {
            require(self.fits(banned, value) != Some(true), || {
                "fits the schema in `not`".into()
            })?;
        }
        match schema
            .get("if")
            .and_then(|condition| self.fits(condition, value))
        {
            Some(true) => self.check(&schema["then"], value),
            Some(false) => self.check(&schema["else"], value),
            None => Ok(()),
        }
    }

    fn check_object(&mut self, schema: &'a Value, entries: &Map<String, Value>) -> Fit {
        if !self.pays(entries.len()) {
            return Ok(());
        }
        check_count(
            schema,
            entries.len(),
            ["minProperties", "maxProperties"],
            "keys",
        )?;
        for (key, value) in entries {
            inside(key, self.check_property(schema, key, value))?;
        }
        let dependent = entries
            .keys()
            .flat_map(|key| list(&schema["dependentRequired"], key));
        for key in list(schema, "required")
            .iter()
            .chain(dependent)
            .filter_map(Value::as_str)
        {
            if !self.pays(1 + key.len() / 64) {
                break;
            }
            require(entries.contains_key(key), || {
                format!("lacks the required key `{}`", excerpt(key, 100))
            })?;
        }
        Ok(())
    }

    fn check_property(&mut self, schema: &'a Value, key: &str, value: &Value) -> Fit {
        if let Some(names) = schema.get("propertyNames") {
            require(self.check(names, &key.into()).is_ok(), || {
                "does not fit `propertyNames`".into()
            })?;
        }
        let mut is_declared = false;
        if let Some(property) = schema["properties"].get(key) {
            is_declared = true;
            self.check(property, value)?;
        }
        for (pattern, property) in schema["patternProperties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            match self.is_match(pattern, key) {
                Some(true) => self.check(property, value)?,
                Some(false) => continue,
                None => return Ok(()),
            }
            is_declared = true;
        }
        if is_declared {
            return Ok(());
        }
        require(schema["additionalProperties"] != false, || {
            "is not a key of the schema".into()
        })?;
        self.check(&schema["additionalProperties"], value)
    }

    fn check_list(&mut self, schema: &'a Value, items: &[Value]) -> Fit {
        if !self.pays(items.len()) {
            return Ok(());
        }
        check_count(schema, items.len(), ["minItems", "maxItems"], "items")?;
        // Before draft 2020-12, a list under `items` was what `prefixItems` is.
        let fixed = if schema["items"].is_array() {
            list(schema, "items")
        } else {
            list(schema, "prefixItems")
        };
        for (index, item) in items.iter().enumerate() {
            inside(
                &index,
                self.check(fixed.get(index).unwrap_or(&schema["items"]), item),
            )?;
        }
        if schema["uniqueItems"] == true && self.pays(items.iter().map(size).sum()) {
            let distinct: HashSet<&Value> = items.iter().collect();
            require(distinct.len() == items.len(), || "has an item twice".into())?;
        }
        if let Some(wanted) = schema.get("contains") {
            let found = items
                .iter()
                .filter(|item| self.check(wanted, item).is_ok())
                .count();
            require(found >= count(schema, "minContains").unwrap_or(1), || {
                "has too few items that fit `contains`".into()
            })?;
        }
        Ok(())
    }

    fn check_text(&mut self, schema: &'a Value, text: &str) -> Fit {
        if !self.pays(text.len() / 64) {
            return Ok(());
        }
        check_count(
            schema,
            text.chars().count(),
            ["minLength", "maxLength"],
            "characters",
        )?;
        if let Some(pattern) = schema["pattern"].as_str() {
            require(self.is_match(pattern, text) != Some(false), || {
                format!("does not match `{}`", excerpt(pattern, 100))
            })?;
        }
        let format = schema["format"].as_str().filter(|_| self.checks_formats);
        let format = format.unwrap_or_default();
        let has_format = match format {
            "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
            "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
            _ => {
                let shape = FORMATS.iter().find(|(name, _)| *name == format);
                shape.is_none_or(|(_, pattern)| self.is_match(pattern, text) != Some(false))
            }
        };
        require(has_format, || format!("is not in the format `{format}`"))
    }

    fn is_match(&mut self, source: &'a str, text: &str) -> Option<bool> {
        let pattern = if self.pays(1) {
            self.pattern(source)
        } else {
            None
        };
        let is_match = pattern.and_then(|pattern| pattern.is_match(text, &mut self.budget));
        self.unchecked += usize::from(is_match.is_none());
        is_match
    }
}

/// The shapes of the formats that structured output supports. They catch slips, and no more.
const FORMATS: [(&str, &str); 8] = [
    ("date", r"^\d{4}-\d\d-\d\d$"),
    ("time", r"^\d\d:\d\d:\d\d"),
    ("date-time", r"^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d"),
    ("duration", r"^-?P[0-9T]"),
    ("email", r"^[^@]+@[^@ ]+$"),
    ("hostname", r"^[^ /:@]+$"),
    ("uri", r"^[A-Za-z][A-Za-z0-9+.-]*:"),
    (
        "uuid",
        r"^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$",
    ),
];

fn check_count(schema: &Value, found: usize, [least, most]: [&str; 2], unit: &str) -> Fit {
    let least = count(schema, least).unwrap_or(0);
    let most = count(schema, most).unwrap_or(usize::MAX);
    require(found >= least, || {
        format!("has {found} {unit}, and needs at least {least}")
    })?;
    require(found <= most, || {
        format!("has {found} {unit}, and may have at most {most}")
    })
}

fn check_number(schema: &Value, number: f64) -> Fit {
    for keyword in [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
    ] {
        let Some(bound) = schema[keyword].as_f64() else {
            continue;
        };
        let holds = match keyword {
            "minimum" => number >= bound,
            "maximum" => number <= bound,
            "exclusiveMinimum" => number > bound,
            "exclusiveMaximum" => number < bound,
            // 0.3 is not quite three times 0.1 in binary.
            _ => {
                (number / bound - (number / bound).round()).abs()
                    <= 1e-9 + (number / bound).abs() * 1e-15
            }
        };
        require(holds, || {
            format!("is {number}, which breaks `{keyword}: {bound}`")
        })?;
    }
    Ok(())
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

/// In JSON Schema, 1 and 1.0 are equal.
fn is_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| is_equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(key, left)| right.get(key).is_some_and(|right| is_equal(left, right)))
        }
        _ => left == right,
    }
}
