//! Makes up a value that fits a JSON Schema, for forced calls and structured output.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use crate::protocol::json::Json;

/// Past this depth only what is required is filled in, which ends most recursive schemas.
const FULL_DEPTH: usize = 4;
const MAX_DEPTH: usize = 32;
/// Bounds the values and characters made up, whatever the schema asks for.
const BUDGET: usize = 100_000;

pub(super) fn of(schema: &Json) -> Value {
    Maker {
        root: schema,
        budget: BUDGET,
    }
    .value(schema, 0, 0)
}

struct Maker<'a> {
    root: &'a Json<'a>,
    budget: usize,
}

impl<'a> Maker<'a> {
    fn spend(&mut self, wanted: usize) -> usize {
        let granted = wanted.min(self.budget);
        self.budget -= granted;
        granted
    }

    /// `nth` makes the items of one list differ.
    fn value(&mut self, schema: &'a Json<'a>, depth: usize, nth: usize) -> Value {
        if depth > MAX_DEPTH || self.spend(1) == 0 {
            return Value::Null;
        }
        let options = schema.list("enum");
        if let Some(fixed) = schema
            .get("const")
            .or(options.get(nth % options.len().max(1)))
        {
            let fixed = json!(fixed);
            self.spend(fixed.to_string().len());
            return fixed;
        }
        if let Some(target) = schema.text("$ref") {
            let mut keys = target
                .split('/')
                .skip(1)
                .map(|key| key.replace("~1", "/").replace("~0", "~"));
            let target = keys.try_fold(self.root, |inner, key| inner.get(&key));
            return target.map_or(Value::Null, |target| self.value(target, depth + 1, nth));
        }
        let branches = schema.list("anyOf").iter().chain(schema.list("oneOf"));
        let chosen = branches
            .min_by_key(|branch| (branch.text("type") == Some("null")) == (depth < FULL_DEPTH));
        let parts = schema
            .list("allOf")
            .iter()
            .chain(chosen)
            .map(|part| self.value(part, depth + 1, nth));
        let parts: Vec<Value> = parts.collect();
        let own = (parts.is_empty() || schema.get("properties").is_some())
            .then(|| self.typed(schema, depth, nth));
        own.into_iter()
            .chain(parts)
            .reduce(merge)
            .unwrap_or_default()
    }

    fn typed(&mut self, schema: &'a Json<'a>, depth: usize, nth: usize) -> Value {
        let mut listed = schema.list("type").iter().filter_map(Json::as_text);
        let implied = schema
            .get("properties")
            .map(|_| "object")
            .or(schema.get("items").map(|_| "array"));
        match schema
            .text("type")
            .or(listed.find(|kind| *kind != "null"))
            .or(implied)
        {
            Some("object") => self.object(schema, depth),
            Some("array") => self.list(schema, depth),
            Some("integer") => json!(number(schema, nth, true) as i64),
            Some("number") => json!(number(schema, nth, false)),
            Some("boolean") => json!(nth.is_multiple_of(2)),
            Some("null") => Value::Null,
            _ => json!(self.text(schema, nth)),
        }
    }

    fn object(&mut self, schema: &'a Json<'a>, depth: usize) -> Value {
        let properties = schema.get("properties");
        let required = schema.list("required").iter().filter_map(Json::as_text);
        let declared = properties
            .map_or(&[][..], Json::entries)
            .iter()
            .map(|(key, _)| key.as_ref());
        let mut object = Map::new();
        for key in declared.filter(|_| depth < FULL_DEPTH).chain(required) {
            if !object.contains_key(key) && self.spend(key.len().max(1)) > 0 {
                let property = properties
                    .and_then(|properties| properties.get(key))
                    .unwrap_or(&Json::Null);
                object.insert(key.into(), self.value(property, depth + 1, 0));
            }
        }
        Value::Object(object)
    }

    fn list(&mut self, schema: &'a Json<'a>, depth: usize) -> Value {
        let fixed = schema.list("prefixItems");
        let usual = fixed.len().max(usize::from(depth < FULL_DEPTH)) as u64;
        let length = usual
            .min(schema.count("maxItems").unwrap_or(usual))
            .max(schema.count("minItems").unwrap_or(0));
        let item = |nth: usize| {
            fixed
                .get(nth)
                .or(schema.get("items"))
                .unwrap_or(&Json::Null)
        };
        (0..self.spend(length as usize))
            .map(|nth| self.value(item(nth), depth + 1, nth))
            .collect()
    }

    fn text(&mut self, schema: &Json, nth: usize) -> String {
        if let Some(Ok(pattern)) = schema.text("pattern").map(regex_syntax::parse) {
            let mut text = String::new();
            self.spell(
                &pattern,
                schema.count("minLength").unwrap_or(1) as usize,
                &mut text,
            );
            return text;
        }
        let mut text = match schema.text("format").unwrap_or_default() {
            "date-time" => format!("{}-12-01T12:00:00Z", 2026 + nth % 7000),
            "date" => format!("{}-12-01", 2026 + nth % 7000),
            "time" => format!("12:{:02}:00Z", nth % 60),
            "duration" => format!("PT{}H", nth + 1),
            "email" => format!("user{}@example.com", nth + 1),
            "hostname" => format!("host{}.example.com", nth + 1),
            "uri" | "url" => format!("https://example.com/{}", nth + 1),
            "ipv4" => format!("192.0.2.{}", nth % 254 + 1),
            "ipv6" => format!("2001:db8::{}", nth % 9999 + 1),
            "uuid" => format!("00000000-0000-4000-8000-{nth:012}"),
            _ if nth > 0 => format!("{nth} example"),
            _ => "example".to_owned(),
        };
        let missing = (schema.count("minLength").unwrap_or(0) as usize).saturating_sub(text.len());
        text.push_str(&"x".repeat(self.spend(missing)));
        text.truncate(
            schema
                .count("maxLength")
                .map_or(usize::MAX, |most| most as usize),
        );
        text
    }

    /// Appends a short match, repeating what may repeat until the text has `least` bytes.
    fn spell(&mut self, pattern: &Hir, least: usize, text: &mut String) {
        match pattern.kind() {
            HirKind::Literal(literal) => {
                text.push_str(&String::from_utf8_lossy(
                    &literal.0[..self.spend(literal.0.len())],
                ));
            }
            HirKind::Class(Class::Unicode(class)) => {
                let holds = |wanted: &char| {
                    class
                        .iter()
                        .any(|range| (range.start()..=range.end()).contains(wanted))
                };
                text.extend(
                    "aA1"
                        .chars()
                        .find(holds)
                        .or(class.iter().next().map(|range| range.start())),
                );
            }
            HirKind::Repetition(repeat) => {
                for count in 0..repeat.max.unwrap_or(u32::MAX) {
                    if count >= repeat.min && text.len() >= least || self.spend(1) == 0 {
                        break;
                    }
                    self.spell(&repeat.sub, least, text);
                }
            }
            HirKind::Capture(group) => self.spell(&group.sub, least, text),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.spell(part, least, text)),
            HirKind::Alternation(options) => self.spell(&options[0], least, text),
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
    }
}

fn number(schema: &Json, nth: usize, whole: bool) -> f64 {
    let bound = |key| schema.get(key).and_then(Json::as_number);
    let (above, below) = (bound("exclusiveMinimum"), bound("exclusiveMaximum"));
    let room = above
        .or(bound("minimum"))
        .zip(below.or(bound("maximum")))
        .map(|(low, high)| (high - low) / 2.0);
    let step = bound("multipleOf")
        .or(room.filter(|room| !whole && *room > 0.0 && *room < 1.0))
        .unwrap_or(1.0);
    let least = above
        .map(|low| (low / step).floor() + 1.0)
        .or(bound("minimum").map(|low| (low / step).ceil()));
    let most = below
        .map(|high| (high / step).ceil() - 1.0)
        .or(bound("maximum").map(|high| (high / step).floor()));
    let steps = (least.unwrap_or(1.0).max(1.0) + nth as f64).min(most.unwrap_or(f64::MAX));
    steps * step
}

fn merge(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(mut all), Value::Object(more)) => {
            all.extend(more);
            Value::Object(all)
        }
        (first, _) => first,
    }
}
