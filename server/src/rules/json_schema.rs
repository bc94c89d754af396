//! Whether a schema is valid JSON Schema, which the API asks before it looks at what the schema says.

use std::collections::HashSet;

use mockvisor_script::text::excerpt;

use crate::protocol::json::Json;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// Draft 2020-12.
    Tool,
    /// An earlier draft, in which `items` may be a list and an `enum` repeats no value.
    OutputFormat,
}

/// What the meta-schema asks of a keyword's value.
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

/// A value that the meta-schema refuses, and what is wrong with it.
type Fault<'a> = (&'a Json<'a>, &'static str);

/// At the root of a tool's schema a null counts as absent, since the API reads `properties` and `required` itself.
pub(super) fn is_valid(root: &Json) -> bool {
    let mut given = root
        .entries()
        .iter()
        .filter(|(_, value)| !matches!(value, Json::Null));
    given.all(|(keyword, value)| keyword_fault(keyword, value, Dialect::Tool).is_none())
}

/// Only of an output format does the API say what is wrong, in the words of Python's `jsonschema`.
pub(super) fn output_format_fault(root: &Json) -> Option<String> {
    let (value, problem) = fault(root, Dialect::OutputFormat)?;
    Some(format!(
        "Invalid JSON Schema in output format: {} {problem}",
        excerpt(&as_python(value), 500)
    ))
}

fn fault<'a>(schema: &'a Json<'a>, dialect: Dialect) -> Option<Fault<'a>> {
    match schema {
        Json::Bool(_) => None,
        Json::Object(entries) => entries
            .iter()
            .find_map(|(keyword, value)| keyword_fault(keyword, value, dialect)),
        _ => Some((schema, "is not of type 'object', 'boolean'")),
    }
}

fn keyword_fault<'a>(keyword: &str, value: &'a Json<'a>, dialect: Dialect) -> Option<Fault<'a>> {
    const REPEATS: &str = "has non-unique elements";
    let is_format = dialect == Dialect::OutputFormat;
    let first_fault =
        |schemas: &'a [Json<'a>]| schemas.iter().find_map(|schema| fault(schema, dialect));
    let problem = match (expected(keyword)?, value) {
        (Expected::Schema, Json::List(schemas)) if is_format && keyword == "items" => {
            return first_fault(schemas);
        }
        (Expected::Schema, _) => return fault(value, dialect),
        (Expected::Schemas, Json::List(schemas)) if schemas.is_empty() => "should be non-empty",
        (Expected::Schemas, Json::List(schemas)) => return first_fault(schemas),
        (Expected::SchemasByName, Json::Object(named)) => {
            return named.iter().find_map(|(_, schema)| fault(schema, dialect));
        }
        (Expected::SchemasByName, _) => "is not of type 'object'",
        (Expected::TypeNames, _) if are_type_names(value.blocks()) => return None,
        (Expected::TypeNames, _) => "is not valid under any of the given schemas",
        (Expected::DistinctStrings, Json::List(names)) => {
            match names.iter().find(|name| !matches!(name, Json::Text(_))) {
                Some(other) => return Some((other, "is not of type 'string'")),
                None if repeats_a_string(names) => REPEATS,
                None => return None,
            }
        }
        (Expected::List, Json::List(values))
            if is_format && keyword == "enum" && repeats_a_string(values) =>
        {
            REPEATS
        }
        (Expected::Positive, _) if value.as_number().is_some_and(|number| number > 0.0) => {
            return None;
        }
        (Expected::Positive, Json::Number(_)) => "is less than or equal to the minimum of 0",
        (Expected::Count, _) => match value.as_integer() {
            Some(0..) => return None,
            Some(_) => "is less than the minimum of 0",
            None => "is not of type 'integer'",
        },
        (Expected::String, Json::Text(_))
        | (Expected::Number, Json::Number(_))
        | (Expected::Boolean, Json::Bool(_))
        | (Expected::List, Json::List(_)) => return None,
        (Expected::String, _) => "is not of type 'string'",
        (Expected::Number | Expected::Positive, _) => "is not of type 'number'",
        (Expected::Boolean, _) => "is not of type 'boolean'",
        (Expected::List | Expected::Schemas | Expected::DistinctStrings, _) => {
            "is not of type 'array'"
        }
    };
    Some((value, problem))
}

fn are_type_names(names: &[Json]) -> bool {
    !names.is_empty() && names.iter().all(is_type_name) && !repeats_a_string(names)
}

fn is_type_name(name: &Json) -> bool {
    matches!(
        name.as_text(),
        Some("string" | "number" | "integer" | "boolean" | "object" | "array" | "null")
    )
}

fn repeats_a_string(items: &[Json]) -> bool {
    items.len() > 1 && {
        let mut seen = HashSet::new();
        items
            .iter()
            .filter_map(Json::as_text)
            .any(|text| !seen.insert(text))
    }
}

/// The API's messages write values as Python does.
pub(super) fn as_python(value: &Json) -> String {
    match value {
        Json::Null => "None".into(),
        Json::Bool(true) => "True".into(),
        Json::Bool(false) => "False".into(),
        Json::Number(number) => number.to_string(),
        Json::Text(text) => format!("'{}'", &**text),
        Json::List(items) => format!(
            "[{}]",
            items.iter().map(as_python).collect::<Vec<_>>().join(", ")
        ),
        Json::Object(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("'{key}': {}", as_python(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
