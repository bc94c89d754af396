//! What one schema may hold in a strict tool or an output format, leaving aside the schemas inside it.

use mockvisor_script::text::excerpt;

use super::json_schema::as_python;
use super::strict_pattern;
use crate::protocol::json::Json;

/// The standard keywords that each type cannot have.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("integer", NUMERIC_LIMITS),
    ("number", NUMERIC_LIMITS),
    (
        "array",
        "contains maxContains maxItems minContains prefixItems uniqueItems",
    ),
    (
        "object",
        "$comment dependencies dependentRequired dependentSchemas else if maxProperties minProperties \
         patternProperties propertyNames then unevaluatedProperties",
    ),
];
const NUMERIC_LIMITS: &str = "exclusiveMaximum exclusiveMinimum maximum minimum multipleOf";
const NOT_BESIDE_ANY_OF: &str =
    "$defs $ref additionalProperties discriminator properties required type";
const STRING_FORMATS: &str = "date date-time duration email hostname ipv4 ipv6 time uri uuid";
/// A schema needs one of these to say what its values are.
const TYPING: &str = "$ref allOf anyOf const enum type";

/// The keywords of JSON Schema 2020-12, and `definitions` and the like from earlier drafts.
const STANDARD: &str = "$anchor $comment $defs $dynamicAnchor $dynamicRef $id $ref $schema additionalItems \
    additionalProperties allOf anyOf const contains contentEncoding contentMediaType contentSchema default \
    definitions dependencies dependentRequired dependentSchemas deprecated description else enum examples \
    exclusiveMaximum exclusiveMinimum format if items maxContains maxItems maxLength maxProperties maximum \
    minContains minItems minLength minProperties minimum multipleOf not oneOf pattern patternProperties \
    prefixItems properties propertyNames readOnly required then title type unevaluatedItems \
    unevaluatedProperties uniqueItems writeOnly";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// The keys of a schema that pass the test, in the order in which the API lists them.
fn keys_where<'a>(schema: &'a Json, test: impl Fn(&str) -> bool) -> Vec<&'a str> {
    let keys = schema.entries().iter().map(|(key, _)| key.as_ref());
    let mut keys: Vec<&str> = keys.filter(|key| test(key)).collect();
    keys.sort_unstable();
    keys
}

/// The first key of a schema that is no standard keyword.
pub(super) fn nonstandard<'a>(schema: &'a Json) -> Option<&'a str> {
    keys_where(schema, |key| !is_among(key, STANDARD))
        .first()
        .copied()
}

/// The API's words for what is wrong with a schema.
pub(super) fn fault(schema: &Json, refused_by_model: &[String]) -> Option<String> {
    let mut refused = refused_by_model.iter();
    if let Some(keyword) = refused.find(|keyword| schema.get(keyword).is_some()) {
        return Some(format!(
            "Invalid schema: the keyword '{keyword}' is not supported on this model."
        ));
    }
    let mut kinds = schema
        .get("type")
        .map_or(&[][..], Json::blocks)
        .iter()
        .filter_map(Json::as_text);
    composition(schema)
        .or_else(|| {
            kinds.find_map(|kind| Some(format!("For '{kind}' type, {}", for_type(schema, kind)?)))
        })
        .or_else(|| {
            let problem = reference(schema)
                .or_else(|| items(schema))
                .or_else(|| enumeration(schema))?;
            Some(format!("Invalid schema: {problem}"))
        })
        .or_else(|| strict_pattern::fault(schema.text("pattern")?))
}

/// The fault of a schema that does not say what its values are.
pub(super) fn untyped(schema: &Json) -> Option<String> {
    let is_typed = schema
        .entries()
        .iter()
        .any(|(key, _)| is_among(key, TYPING));
    if is_typed || !matches!(schema, Json::Object(_)) {
        None
    } else if schema.entries().iter().all(|(key, _)| key == "title") {
        Some("Empty schema ({}) that accepts any JSON value is not supported. Please specify a concrete type.".into())
    } else {
        Some(format!(
            "Invalid schema: Schema type is missing for schema: {}",
            excerpt(&as_python(schema), 500)
        ))
    }
}

fn composition(schema: &Json) -> Option<String> {
    if schema.get("oneOf").is_some() {
        return Some("Schema type 'oneOf' is not supported".into());
    }
    if schema.get("not").is_some() {
        return Some("Schema keyword 'not' is not supported".into());
    }
    // The branches of `allOf` are merged into the schema, and so a union in one comes to stand beside its keys.
    let branches = schema.list("allOf");
    if [schema]
        .into_iter()
        .chain(branches)
        .any(|part| part.get("anyOf").is_some())
    {
        let beside = keys_where(schema, |key| is_among(key, NOT_BESIDE_ANY_OF));
        if !beside.is_empty() {
            return Some(format!(
                "For 'anyOf', '{}' is not supported",
                beside.join(", ")
            ));
        }
    }
    // A lone reference needs no merging, and passes.
    let is_merged = branches.len() > 1 || schema.get("properties").is_some();
    let index = branches
        .iter()
        .position(|branch| is_merged && branch.get("$ref").is_some())?;
    Some(format!(
        "Cannot merge allOf schemas: schema {index} contains $ref"
    ))
}

fn for_type(schema: &Json, kind: &str) -> Option<String> {
    let unsupported = UNSUPPORTED.iter().find(|(name, _)| *name == kind);
    let unsupported = unsupported.map_or("", |(_, keywords)| keywords);
    // Other types ignore a keyword that they do not know.
    let is_object = schema.text("type") == Some("object");
    let used = keys_where(schema, |key| {
        (is_among(key, unsupported)
            || kind == "object" && !is_among(key, STANDARD)
            || is_object && is_among(key, "maxItems minItems"))
            && schema.get(key).is_some()
    });
    let open = |value| {
        format!(
            "'additionalProperties: {value}' is not supported. Please set 'additionalProperties' to false"
        )
    };
    match (schema.get("additionalProperties"), &used[..]) {
        (Some(Json::Bool(true)), _) if is_object => Some(open("true")),
        (Some(Json::Object(_)), _) if is_object => Some(open("object")),
        (_, [only]) => Some(format!(
            "property '{}' is not supported",
            excerpt(only, 200)
        )),
        (_, [_, ..]) => Some(format!(
            "properties {} are not supported",
            excerpt(&used.join(", "), 500)
        )),
        _ if is_object => object(schema).map(String::from),
        // The API quotes these two numbers whatever the schema says.
        _ if kind == "array" => (schema.count("minItems")? > 1)
            .then(|| "'minItems' values other than 0 or 1 are not supported (got: [2, 5])".into()),
        _ if kind == "string" => {
            let format = schema
                .text("format")
                .filter(|format| !is_among(format, STRING_FORMATS))?;
            Some(format!(
                "format '{}' is not supported",
                excerpt(format, 200)
            ))
        }
        _ => None,
    }
}

fn object(schema: &Json) -> Option<&'static str> {
    // What the API makes of an object that gets its shape from elsewhere is not known.
    if schema.get("$ref").or(schema.get("allOf")).is_some() {
        return None;
    }
    let properties = schema.get("properties").map_or(&[][..], Json::entries);
    if !matches!(schema.get("additionalProperties"), Some(Json::Bool(false))) {
        Some("'additionalProperties' must be explicitly set to false")
    } else if properties
        .iter()
        .any(|(_, property)| matches!(property, Json::Bool(_)))
    {
        Some("property 'properties' is not supported")
    } else {
        None
    }
}

/// A reference must name one of the root's definitions. The caller looks for definitions that do not exist.
fn reference(schema: &Json) -> Option<String> {
    let Some(pointer) = schema.text("$ref")?.strip_prefix('#') else {
        return Some("External schema references are not supported.".into());
    };
    match pointer.split('/').nth(1) {
        None if pointer.is_empty() => Some(circular(&["#", "#"])),
        None | Some("$defs" | "definitions") => None,
        Some(other) => Some(format!(
            "References must be defined under '$defs' or 'definitions', not '{}'",
            excerpt(other, 200)
        )),
    }
}

pub(super) fn circular(names: &[&str]) -> String {
    format!(
        "Circular reference detected in schema definitions: {}. Self-referencing or mutually-referencing \
         definitions are not supported.",
        names.join(" -> ")
    )
}

fn items(schema: &Json) -> Option<String> {
    matches!(schema.get("items"), Some(Json::List(_)))
        .then(|| "Array types must be specified with a single object schema for 'items'.".into())
}

fn enumeration(schema: &Json) -> Option<String> {
    let values = schema.get("enum")?.items();
    if values.is_empty() {
        return Some("Enum must be a non-empty array".into());
    }
    if values
        .iter()
        .any(|value| matches!(value, Json::Object(_) | Json::List(_)))
    {
        return Some("Enum values must be strings, numbers, booleans or null.".into());
    }
    let declared = schema.get("type")?;
    // The API compares a value with one type, so that none matches a list of them.
    let fits = |value: &Json| match (declared.blocks(), value) {
        ([only], Json::Text(_)) => only.as_text() == Some("string"),
        ([only], Json::Number(_)) => matches!(only.as_text(), Some("integer" | "number")),
        ([only], Json::Bool(_)) => only.as_text() == Some("boolean"),
        ([only], _) => only.as_text() == Some("null"),
        _ => false,
    };
    let value = as_python(values.iter().find(|value| !fits(value))?);
    let declared = declared
        .as_text()
        .map_or_else(|| as_python(declared), String::from);
    Some(format!(
        "Enum value {} does not match declared type '{}'",
        excerpt(&value, 200),
        excerpt(&declared, 200)
    ))
}
