//! Compares the schema that a client declared for a tool with the one that the case gave it.
//!
//! Frameworks rewrite schemas, so the spelling is free: references may be written out, and a value may gain `null` as
//! a choice. What counts is whether the model is still told to write the same input.

use serde_json::Value;

use super::blocks::list;
use super::catalog::REQUEST_SETTINGS;
use super::finding::Finding;

/// A schema may refer to itself, so the comparison needs an end. What lies beyond it passes.
const MOST_STEPS: usize = 5_000;
const MOST_DEPTH: usize = 12;
/// Keywords that guide the model, and without which it can still write every valid input.
const GUIDANCE: [&str; 9] = [
    "description",
    "type",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
];

/// `path` is where the request has `sent`.
pub(super) fn damage(asked: &Value, sent: &Value, path: &str) -> Vec<Finding> {
    let mut schemas = Schemas {
        asked_root: asked,
        sent_root: sent,
        steps: 0,
    };
    let mut found = schemas.compare(asked, sent, path, 0);
    // Beside a `must`, warnings about lost guidance add nothing.
    if found.iter().any(Finding::fails) {
        found.retain(Finding::fails);
    }
    found
}

struct Schemas<'a> {
    asked_root: &'a Value,
    sent_root: &'a Value,
    steps: usize,
}

impl<'a> Schemas<'a> {
    /// Each choice that the asked schema offers must have a match among those of the sent one.
    fn compare(
        &mut self,
        asked: &'a Value,
        sent: &'a Value,
        path: &str,
        depth: usize,
    ) -> Vec<Finding> {
        self.steps += 1;
        if depth > MOST_DEPTH || self.steps > MOST_STEPS {
            return Vec::new();
        }
        let Some(asked_choices) = choices(asked, self.asked_root) else {
            return Vec::new();
        };
        let Some(sent_choices) = choices(sent, self.sent_root) else {
            let message = "A `$ref` in the tool's schema leads nowhere, so the model is not told what belongs there.";
            return vec![
                finding("schema-reference", message, path).comparing(asked_choices[0], sent),
            ];
        };
        let mut found = Vec::new();
        for choice in asked_choices {
            let matches = sent_choices.iter().map(|other| {
                let mut found = self.compare_choice(choice, other, path, depth);
                found.extend(lost_guidance(choice, [sent, other], path));
                found
            });
            let faults = |found: &Vec<Finding>| found.iter().filter(|one| one.fails()).count();
            let is_other_type =
                |found: &Vec<Finding>| found.iter().any(|one| one.cause == "schema-type");
            let best =
                matches.min_by_key(|found| (is_other_type(found), faults(found), found.len()));
            found.extend(best.unwrap_or_default());
        }
        found
    }

    fn compare_choice(
        &mut self,
        asked: &'a Value,
        sent: &'a Value,
        path: &str,
        depth: usize,
    ) -> Vec<Finding> {
        // What several schemas allow together is more than this comparison can work out.
        if sent.get("allOf").is_some() {
            return Vec::new();
        }
        let differing = |cause, key: &str, message| {
            finding(cause, message, &format!("{path}.{key}")).comparing(&asked[key], &sent[key])
        };
        if !list(&asked["type"]).iter().all(|kind| admits(sent, kind)) {
            return vec![differing(
                "schema-type",
                "type",
                "A parameter of the tool has another type.",
            )];
        }
        let keeps = |key: &str| {
            list(&asked[key])
                .iter()
                .all(|item| list(&sent[key]).contains(item))
        };
        let mut found = Vec::new();
        if !keeps("enum") && sent.get("const").is_none() {
            found.push(differing(
                "schema-enum",
                "enum",
                "A parameter of the tool has lost its list of values.",
            ));
        }
        if !keeps("required") || self.requires_more(asked, sent) {
            found.push(differing(
                "schema-required",
                "required",
                "The tool requires other parameters.",
            ));
        }
        if is_open(asked, depth) && sent["additionalProperties"] == false {
            let message =
                "An object that takes any key was closed, so the model can no longer fill it.";
            found.push(differing("schema-closed", "additionalProperties", message));
        }
        let properties = asked["properties"].as_object().into_iter().flatten();
        let properties = properties.map(|(name, part)| {
            (
                format!("properties.{name}"),
                part,
                &sent["properties"][name],
            )
        });
        let items = asked
            .get("items")
            .map(|part| ("items".to_owned(), part, &sent["items"]));
        for (key, asked, sent) in properties.chain(items) {
            let path = format!("{path}.{key}");
            if sent.is_null() {
                let message = "A part of the tool's schema is missing.";
                found.push(finding("schema-missing", message, &path).comparing(asked, sent));
            } else {
                found.extend(self.compare(asked, sent, &path, depth + 1));
            }
        }
        found
    }

    /// Whether the model must now give a parameter that was optional. To require it and allow `null` is the same offer.
    fn requires_more(&self, asked: &Value, sent: &Value) -> bool {
        let takes_null = |name: &Value| {
            let property = &sent["properties"][name.as_str().unwrap_or_default()];
            let mut choices = choices(property, self.sent_root).into_iter().flatten();
            choices.any(|choice| admits(choice, &"null".into()))
        };
        let required = list(&asked["required"]);
        let mut gained = list(&sent["required"])
            .iter()
            .filter(|name| !required.contains(name));
        // Where the case says nothing of it, the framework's own default is as good as any.
        asked.get("required").is_some() && !gained.all(takes_null)
    }
}

fn finding(cause: &str, message: &str, path: &str) -> Finding {
    Finding::new(&REQUEST_SETTINGS, cause, message).at(path)
}

/// The plain schemas among which this one lets the model choose. `None` if a reference leads nowhere.
fn choices<'a>(schema: &'a Value, root: &'a Value) -> Option<Vec<&'a Value>> {
    const MOST_CHOICES: usize = 64;
    let mut plain = Vec::new();
    let mut waiting = vec![schema];
    for _ in 0..MOST_CHOICES {
        let Some(schema) = waiting.pop() else { break };
        let branches = [list(&schema["anyOf"]), list(&schema["oneOf"])];
        if let Some(reference) = schema["$ref"].as_str() {
            waiting.push(root.pointer(reference.strip_prefix('#')?)?);
        } else if let [only] = list(&schema["allOf"]) {
            waiting.push(only);
        } else if branches.iter().any(|branches| !branches.is_empty())
            && schema.get("properties").is_none()
        {
            waiting.extend(branches.into_iter().flatten().rev());
        } else {
            plain.push(schema);
        }
    }
    Some(plain).filter(|plain| !plain.is_empty())
}

fn admits(schema: &Value, kind: &Value) -> bool {
    let kinds = list(&schema["type"]);
    kinds.is_empty()
        || kinds.contains(kind)
        || kind == "integer" && kinds.contains(&"number".into())
}

/// Whether the model is meant to pick keys of its own. To close an object that lists its keys loses nothing, and a
/// whole schema that lists none is that of a tool with no parameters.
fn is_open(schema: &Value, depth: usize) -> bool {
    match schema.get("additionalProperties") {
        Some(others) => others != false,
        None => depth > 0 && schema["type"] == "object" && schema.get("properties").is_none(),
    }
}

/// `holders` are the sent schema and the choice within it. Some frameworks move a limit into the description.
fn lost_guidance(asked: &Value, holders: [&Value; 2], path: &str) -> Option<Finding> {
    let is_kept = |key: &str| {
        let is_described = |holder: &Value| {
            holder["description"]
                .as_str()
                .is_some_and(|text| text.contains(key))
        };
        holders.iter().any(|holder| {
            holder.get(key).is_some() || holder.get("allOf").is_some() || is_described(holder)
        })
    };
    // A list of values says what type they have.
    let is_listed = |holder: &&Value| holder.get("enum").or(holder.get("const")).is_some();
    let is_kept = |key: &str| is_kept(key) || key == "type" && holders.iter().any(is_listed);
    let lost = GUIDANCE
        .iter()
        .find(|key| asked.get(key).is_some() && !is_kept(key))?;
    let message = format!("A parameter of the tool has lost its `{lost}`.");
    let finding = finding("schema-guidance", &message, &format!("{path}.{lost}"));
    Some(finding.comparing(&asked[lost], &Value::Null).warning())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn causes(asked: &Value, sent: &Value) -> Vec<String> {
        let wrap = |part: &Value| json!({ "type": "object", "properties": { "a": part }, "$defs": { "Tree": tree() } });
        let found = damage(&wrap(asked), &wrap(sent), "");
        found.into_iter().map(|finding| finding.cause).collect()
    }

    fn tree() -> Value {
        let branch = json!({ "$ref": "#/$defs/Tree" });
        json!({ "type": "object", "properties": { "left": branch, "right": branch } })
    }

    #[test]
    fn another_spelling_is_no_damage() {
        let text = json!({ "type": "string" });
        let optional = json!({ "type": "object", "properties": { "b": text }, "required": [] });
        for (asked, sent) in [
            (json!({ "$ref": "#/$defs/Tree" }), tree()),
            (tree(), json!({ "allOf": [{ "$ref": "#/$defs/Tree" }] })),
            (text.clone(), json!({ "anyOf": [{ "type": "null" }, text] })),
            (
                json!({ "anyOf": [text, { "type": "integer" }] }),
                json!({ "type": ["string", "number"] }),
            ),
            (
                json!({ "minimum": 1 }),
                json!({ "description": "{minimum: 1}" }),
            ),
            (json!({}), text.clone()),
            (
                optional,
                json!({ "type": "object", "properties": { "b": { "type": ["string", "null"] } }, "required": ["b"], "additionalProperties": false }),
            ),
        ] {
            assert_eq!(causes(&asked, &sent), [""; 0], "{asked} as {sent}");
        }
    }

    #[test]
    fn damage_is_found_behind_references_choices_and_lists() {
        let list_of = |item: Value| json!({ "type": "array", "items": item });
        for (asked, sent, cause) in [
            (
                list_of(tree()),
                list_of(json!({ "$ref": "#/$defs/Gone" })),
                "schema-reference",
            ),
            (
                json!({ "anyOf": [{ "type": "integer" }, { "type": "string" }] }),
                json!({ "type": "string" }),
                "schema-type",
            ),
            (
                json!({ "type": "object" }),
                json!({ "anyOf": [{ "type": "null" }, { "type": "object", "additionalProperties": false }] }),
                "schema-closed",
            ),
            (
                list_of(tree()),
                json!({ "type": "array" }),
                "schema-missing",
            ),
        ] {
            assert_eq!(causes(&asked, &sent), [cause], "{asked} as {sent}");
        }
    }
}
