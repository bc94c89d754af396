//! Whether a tool's `input_schema` is JSON Schema of draft 2020-12, which the API holds it to.

use std::collections::HashSet;

use crate::protocol::json::Json;

/// What the draft's meta-schema asks of a keyword's value.
#[derive(Clone, Copy)]
enum Expected {
    Schema,
    Schemas,
    SchemasByName,
    TypeNames,
    DistinctStrings,
    String,
    Number,
    Positive,
    Count,
    Boolean,
    List,
}

fn expected(keyword: &str) -> Option<Expected> {
    Some(match keyword {
        "type" => Expected::TypeNames,
        "description" | "title" | "format" | "pattern" | "$ref" | "$schema" | "$id"
        | "$comment" => Expected::String,
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
            Expected::SchemasByName
        }
        "required" => Expected::DistinctStrings,
        "items"
        | "additionalProperties"
        | "not"
        | "if"
        | "then"
        | "else"
        | "contains"
        | "propertyNames"
        | "unevaluatedItems"
        | "unevaluatedProperties" => Expected::Schema,
        "anyOf" | "allOf" | "oneOf" | "prefixItems" => Expected::Schemas,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => Expected::Number,
        "multipleOf" => Expected::Positive,
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => Expected::Count,
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => Expected::Boolean,
        "enum" | "examples" => Expected::List,
        _ => return None,
    })
}

/// At the root a null counts as absent, since the API reads `properties` and `required` itself.
pub(super) fn is_valid(root: &Json) -> bool {
    let mut given = root
        .entries()
        .iter()
        .filter(|(_, value)| !matches!(value, Json::Null));
    given.all(|(keyword, value)| keyword_is_valid(keyword, value))
}

fn is_schema(schema: &Json) -> bool {
    match schema {
        Json::Bool(_) => true,
        Json::Object(entries) => entries
            .iter()
            .all(|(keyword, value)| keyword_is_valid(keyword, value)),
        _ => false,
    }
}

fn keyword_is_valid(keyword: &str, value: &Json) -> bool {
    let Some(expected) = expected(keyword) else {
        return true;
    };
    match (expected, value) {
        (Expected::Schema, _) => is_schema(value),
        (Expected::Schemas, Json::List(schemas)) => {
            !schemas.is_empty() && schemas.iter().all(is_schema)
        }
        (Expected::SchemasByName, Json::Object(named)) => {
            named.iter().all(|(_, schema)| is_schema(schema))
        }
        (Expected::TypeNames, Json::List(names)) => {
            !names.is_empty() && names.iter().all(is_type_name) && are_distinct_strings(names)
        }
        (Expected::TypeNames, _) => is_type_name(value),
        (Expected::DistinctStrings, Json::List(names)) => are_distinct_strings(names),
        (Expected::Positive, _) => value.as_number().is_some_and(|number| number > 0.0),
        (Expected::Count, _) => value.as_integer().is_some_and(|count| count >= 0),
        (Expected::String, Json::Text(_))
        | (Expected::Number, Json::Number(_))
        | (Expected::Boolean, Json::Bool(_))
        | (Expected::List, Json::List(_)) => true,
        _ => false,
    }
}

fn is_type_name(name: &Json) -> bool {
    matches!(
        name.as_text(),
        Some("string" | "number" | "integer" | "boolean" | "object" | "array" | "null")
    )
}

fn are_distinct_strings(items: &[Json]) -> bool {
    if let [only] = items {
        return only.as_text().is_some();
    }
    let mut seen = HashSet::new();
    items
        .iter()
        .all(|item| item.as_text().is_some_and(|text| seen.insert(text)))
}
