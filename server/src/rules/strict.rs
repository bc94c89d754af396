//! Limits on the schemas that the API compiles to a grammar: strict tools and structured output.

use std::collections::HashMap;
use std::fmt::Display;

use super::Review;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rule_catalog::RuleId;
use crate::text::excerpt;

const MAX_TOOLS: usize = 20;
const MAX_OPTIONAL: usize = 24;
const MAX_UNIONS: usize = 16;
/// The API's measure of complexity is not public. This is the one shape recorded to exceed it.
const UNIONS_TOO_COMPLEX: usize = 16;

#[derive(Default)]
struct Tally {
    optional: usize,
    unions: usize,
    most_unions_in_one_object: usize,
}

pub(super) fn check(request: &Request, review: &mut Review) {
    let mut tally = Tally::default();
    let refused = request
        .model
        .map_or(&[][..], |model| &model.refuses_schema_keywords);
    // A deferred tool is not compiled until it is loaded.
    let strict = request.tools.iter().enumerate().filter(|(_, tool)| {
        tool.is_custom() && tool.json.is_true("strict") && !tool.json.is_true("defer_loading")
    });
    for (index, tool) in strict.clone() {
        if let Some(schema) = tool.json.get("input_schema") {
            let (path, shown) = (
                format_args!("tools.{index}.input_schema"),
                format_args!("tools.{index}.custom"),
            );
            inspect(schema, &path, &shown, refused, &mut tally, review);
        }
    }
    if let Some((path, schema)) = request.output_schema() {
        inspect(schema, &path, &path, refused, &mut tally, review);
    }

    let tools = strict.count();
    let message = if tools > MAX_TOOLS {
        format!(
            "Too many strict tools ({tools}). The maximum number of strict tools supported is {MAX_TOOLS}. \
             Try reducing the number of tools marked as strict."
        )
    } else if tally.optional > MAX_OPTIONAL {
        format!(
            "Schemas contains too many optional parameters ({}), which would make grammar compilation \
             inefficient. Reduce the number of optional parameters in your tool schemas (limit: {MAX_OPTIONAL}).",
            tally.optional
        )
    } else if tally.unions > MAX_UNIONS {
        format!(
            "Schemas contains too many parameters with union types ({} parameters with type arrays or anyOf). \
             This causes exponential compilation cost. Reduce the number of nullable or union-typed parameters \
             (limit: {MAX_UNIONS} parameters with unions).",
            tally.unions
        )
    } else if tally.most_unions_in_one_object >= UNIONS_TOO_COMPLEX {
        "Schema is too complex for compilation. Try reducing the number of tools or simplifying tool schemas."
            .into()
    } else {
        return;
    };
    review.refuse(RuleId::StrictLimits, "tools", message);
}

fn inspect(
    root: &Json,
    path: &dyn Display,
    shown: &dyn Display,
    refused_keywords: &[String],
    tally: &mut Tally,
    review: &mut Review,
) {
    let mut problem = cycle(root).map(|names| {
        format!(
            "Invalid schema: Circular reference detected in schema definitions: {}. Self-referencing or \
             mutually-referencing definitions are not supported.",
            names.join(" -> ")
        )
    });
    walk(root, &mut |schema| {
        if problem.is_none() {
            problem = super::strict_keywords::fault(schema, refused_keywords);
        }
        // Such a model refuses most keywords from outside JSON Schema, and the list is not published.
        if !refused_keywords.is_empty()
            && let Some(keyword) = super::strict_keywords::nonstandard(schema)
        {
            review.note(format!(
                "`{}` in {path} is no keyword of JSON Schema, and this model may refuse it.",
                excerpt(keyword, 100)
            ));
        }
        // What the API makes of an object that gets its shape from elsewhere is not known.
        let is_composed = ["$ref", "anyOf", "allOf", "oneOf"]
            .iter()
            .any(|key| schema.get(key).is_some());
        if schema.text("type") != Some("object") || is_composed {
            return;
        }
        let properties = schema.get("properties").map_or(&[][..], Json::entries);
        let is_union =
            |property: &Json| !property.list("anyOf").is_empty() || property.list("type").len() > 1;
        let unions = properties
            .iter()
            .filter(|(_, property)| is_union(property))
            .count();
        tally.unions += unions;
        tally.most_unions_in_one_object = tally.most_unions_in_one_object.max(unions);
        tally.optional += properties
            .len()
            .saturating_sub(schema.list("required").len());
        let fault = if let Some(other @ (Json::Bool(true) | Json::Object(_))) =
            schema.get("additionalProperties")
        {
            let value = if matches!(other, Json::Bool(_)) {
                "true"
            } else {
                "object"
            };
            &format!(
                "'additionalProperties: {value}' is not supported. Please set 'additionalProperties' to false"
            )
        } else if !matches!(schema.get("additionalProperties"), Some(Json::Bool(false))) {
            "'additionalProperties' must be explicitly set to false"
        } else if properties
            .iter()
            .any(|(_, property)| matches!(property, Json::Bool(_)))
        {
            "property 'properties' is not supported"
        } else {
            return;
        };
        problem.get_or_insert_with(|| format!("For 'object' type, {fault}"));
    });
    if let Some(problem) = problem {
        review.refuse(
            RuleId::StrictSchema,
            path,
            format_args!("{shown}: {problem}"),
        );
    }
}

/// Visits a schema and those written inside it, without following references.
fn walk<'a>(schema: &'a Json<'a>, visit: &mut impl FnMut(&'a Json<'a>)) {
    visit(schema);
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|key| schema.get(key));
    let listed = ["anyOf", "allOf", "oneOf", "prefixItems"]
        .into_iter()
        .flat_map(|key| schema.list(key));
    for inner in named
        .flat_map(Json::entries)
        .map(|(_, inner)| inner)
        .chain(listed)
        .chain(schema.get("items"))
    {
        walk(inner, visit);
    }
}

/// A chain of definitions that leads back to its start.
fn cycle<'a>(root: &'a Json<'a>) -> Option<Vec<&'a str>> {
    let definitions = ["$defs", "definitions"]
        .into_iter()
        .filter_map(|key| root.get(key))
        .flat_map(Json::entries);
    let mut unfollowed: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, schema) in definitions.clone() {
        let targets = unfollowed.entry(name).or_default();
        walk(schema, &mut |inner| {
            targets.extend(
                inner
                    .text("$ref")
                    .and_then(|target| target.rsplit('/').next()),
            )
        });
    }
    // Depth first, with a stack of our own, since a chain of references can be any length.
    let mut depth_of = HashMap::new();
    for (start, _) in definitions {
        let mut chain = vec![start.as_ref()];
        depth_of.insert(start.as_ref(), 0);
        while let Some(&name) = chain.last() {
            let Some(target) = unfollowed.get_mut(name).and_then(Vec::pop) else {
                depth_of.remove(name);
                chain.pop();
                continue;
            };
            chain.push(target);
            if let Some(depth) = depth_of.insert(target, chain.len() - 1) {
                return Some(chain.split_off(depth));
            }
        }
    }
    None
}
