//! The JSON Schema keywords that strict tools and structured output cannot use.

use regex_syntax::ast::{self, AssertionKind, Ast, ErrorKind};

use crate::protocol::json::Json;

/// By type, in the order in which the API lists them.
const UNSUPPORTED: [(&[&str], &[&str]); 3] = [
    (
        &["integer", "number"],
        &[
            "exclusiveMaximum",
            "exclusiveMinimum",
            "maximum",
            "minimum",
            "multipleOf",
        ],
    ),
    (
        &["array"],
        &[
            "contains",
            "maxContains",
            "maxItems",
            "minContains",
            "uniqueItems",
        ],
    ),
    (
        &["object"],
        &["maxProperties", "minProperties", "propertyNames"],
    ),
];

/// The keywords of JSON Schema 2020-12, and `definitions` and the like from earlier drafts.
const STANDARD: &str = "$anchor $comment $defs $dynamicAnchor $dynamicRef $id $ref $schema additionalItems \
    additionalProperties allOf anyOf const contains contentEncoding contentMediaType contentSchema default \
    definitions dependencies dependentRequired dependentSchemas deprecated description else enum examples \
    exclusiveMaximum exclusiveMinimum format if items maxContains maxItems maxLength maxProperties maximum \
    minContains minItems minLength minProperties minimum multipleOf not oneOf pattern patternProperties \
    prefixItems properties propertyNames readOnly required then title type unevaluatedItems \
    unevaluatedProperties uniqueItems writeOnly";

/// The first key of a schema that is no standard keyword.
pub(super) fn nonstandard<'a>(schema: &'a Json) -> Option<&'a str> {
    let mut keys = schema.entries().iter().map(|(key, _)| key.as_ref());
    keys.find(|key| !STANDARD.split(' ').any(|keyword| keyword == *key))
}

/// The API's words for what is wrong with one schema, leaving aside the schemas inside it.
pub(super) fn fault(schema: &Json, refused_by_model: &[String]) -> Option<String> {
    if let Some(keyword) = refused_by_model
        .iter()
        .find(|keyword| schema.get(keyword).is_some())
    {
        return Some(format!(
            "Invalid schema: the keyword '{keyword}' is not supported on this model."
        ));
    }
    for kind in schema
        .get("type")
        .map_or(&[][..], Json::blocks)
        .iter()
        .filter_map(Json::as_text)
    {
        if let Some(problem) = unsupported_keywords(schema, kind) {
            return Some(format!("For '{kind}' type, {problem}"));
        }
    }
    let is_complex = |value: &Json| matches!(value, Json::Object(_) | Json::List(_));
    let problem = match schema.text("$ref") {
        Some("#") => {
            "Invalid schema: Circular reference detected in schema definitions: # -> #. Self-referencing or \
                      mutually-referencing definitions are not supported."
        }
        Some(target) if !target.starts_with('#') => {
            "Invalid schema: External schema references are not supported."
        }
        _ if schema.get("oneOf").is_some() => "Schema type 'oneOf' is not supported",
        _ if schema
            .list("allOf")
            .iter()
            .any(|part| part.get("$ref").is_some()) =>
        {
            "Invalid schema: 'allOf' with '$ref' is not supported."
        }
        _ if schema.list("enum").iter().any(is_complex) => {
            "Invalid schema: Enum values must be strings, numbers, booleans or null."
        }
        _ => {
            let feature = unsupported_in_pattern(schema.text("pattern")?)?;
            return Some(format!(
                "Invalid regex in pattern field: {feature} not supported"
            ));
        }
    };
    Some(problem.into())
}

fn unsupported_keywords(schema: &Json, kind: &str) -> Option<String> {
    let (_, keywords) = UNSUPPORTED
        .iter()
        .find(|(kinds, _)| kinds.contains(&kind))?;
    let used: Vec<&str> = keywords
        .iter()
        .copied()
        .filter(|keyword| schema.get(keyword).is_some())
        .collect();
    match (&used[..], schema.count("minItems")) {
        ([], Some(least @ 2..)) if kind == "array" => Some(format!(
            "'minItems' values other than 0 or 1 are not supported (got: {least})"
        )),
        ([], _) => None,
        ([only], _) => Some(format!("property '{only}' is not supported")),
        (several, _) => Some(format!(
            "properties {} are not supported",
            several.join(", ")
        )),
    }
}

/// A pattern that fails to parse for another reason may only be in another dialect, so it passes.
fn unsupported_in_pattern(pattern: &str) -> Option<&'static str> {
    struct WordBoundaries;

    impl ast::Visitor for WordBoundaries {
        type Output = ();
        type Err = &'static str;

        fn finish(self) -> Result<(), Self::Err> {
            Ok(())
        }

        fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
            match node {
                Ast::Assertion(assertion)
                    if matches!(
                        assertion.kind,
                        AssertionKind::WordBoundary | AssertionKind::NotWordBoundary
                    ) =>
                {
                    Err("word boundaries are")
                }
                _ => Ok(()),
            }
        }
    }

    match ast::parse::Parser::new().parse(pattern) {
        Ok(parsed) => ast::visit(&parsed, WordBoundaries).err(),
        Err(error) => match error.kind() {
            ErrorKind::UnsupportedLookAround => Some("lookahead and lookbehind are"),
            ErrorKind::UnsupportedBackreference => Some("backreferences are"),
            _ => None,
        },
    }
}
