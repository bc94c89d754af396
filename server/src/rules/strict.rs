//! Limits on the schemas that the API compiles to a grammar: strict tools and structured output.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;

use super::{Review, json_schema, strict_keywords};
use crate::protocol::json::Json;
use crate::request::Request;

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

impl Tally {
    fn add(&mut self, schema: &Json) {
        if schema.text("type") != Some("object") {
            return;
        }
        let properties = schema.get("properties").map_or(&[][..], Json::entries);
        let is_union =
            |property: &Json| !property.list("anyOf").is_empty() || property.list("type").len() > 1;
        let unions = properties
            .iter()
            .filter(|(_, property)| is_union(property))
            .count();
        self.unions += unions;
        self.most_unions_in_one_object = self.most_unions_in_one_object.max(unions);
        self.optional += properties
            .len()
            .saturating_sub(schema.list("required").len());
    }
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
        match json_schema::output_format_fault(schema) {
            Some(problem) => review.refuse_at(RuleId::StrictSchema, path, problem),
            None => inspect(schema, &path, &path, refused, &mut tally, review),
        }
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
    let mut problem =
        cycle(root).map(|names| format!("Invalid schema: {}", strict_keywords::circular(&names)));
    let defined: HashSet<(&str, &str)> = definitions(root)
        .map(|(section, name, _)| (section, name))
        .collect();
    walk(root, false, &mut |schema, is_merged| {
        if problem.is_none() {
            problem = strict_keywords::fault(schema, refused_keywords)
                .or_else(|| strict_keywords::untyped(schema).filter(|_| !is_merged))
                .or_else(|| undefined(schema.text("$ref")?, &defined));
        }
        // Such a model refuses most keywords from outside JSON Schema, and the list is not published.
        if !refused_keywords.is_empty()
            && let Some(keyword) = strict_keywords::nonstandard(schema)
        {
            review.note(format!(
                "`{}` in {path} is no keyword of JSON Schema, and this model may refuse it.",
                excerpt(keyword, 100)
            ));
        }
        tally.add(schema);
    });
    if let Some(problem) = problem {
        review.refuse(
            RuleId::StrictSchema,
            path,
            format_args!("{shown}: {problem}"),
        );
    }
}

/// The root's definitions, each with its section and its name.
fn definitions<'a>(
    root: &'a Json<'a>,
) -> impl Iterator<Item = (&'static str, &'a str, &'a Json<'a>)> {
    ["$defs", "definitions"]
        .into_iter()
        .flat_map(move |section| {
            let named = root.get(section).map_or(&[][..], Json::entries);
            named
                .iter()
                .map(move |(name, schema)| (section, name.as_ref(), schema))
        })
}

/// The API takes all that follows the section for a name. Whether it decodes a percent sign is not known.
fn undefined(target: &str, defined: &HashSet<(&str, &str)>) -> Option<String> {
    let place = target.strip_prefix("#/")?.split_once('/')?;
    (!defined.contains(&place) && !target.contains('%')).then(|| {
        format!(
            "Invalid schema: Reference to non-existent definition: {}",
            excerpt(target, 500)
        )
    })
}

/// Visits a schema and those written inside it, without following references. A branch of `allOf` is merged
/// into its parent, and so need not be a whole schema.
fn walk<'a>(schema: &'a Json<'a>, is_merged: bool, visit: &mut impl FnMut(&'a Json<'a>, bool)) {
    visit(schema, is_merged);
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|key| schema.get(key));
    let listed = ["anyOf", "oneOf", "prefixItems"]
        .into_iter()
        .flat_map(|key| schema.list(key));
    for inner in named
        .flat_map(Json::entries)
        .map(|(_, inner)| inner)
        .chain(listed)
        .chain(schema.get("items"))
    {
        walk(inner, false, visit);
    }
    for branch in schema.list("allOf") {
        walk(branch, true, visit);
    }
}

/// Whether a schema refers to itself, or has definitions that do.
pub(super) fn is_recursive(root: &Json) -> bool {
    let mut names_root = false;
    walk(root, false, &mut |schema, _| {
        names_root |= schema.text("$ref") == Some("#")
    });
    names_root || cycle(root).is_some()
}

/// A chain of definitions that leads back to its start.
fn cycle<'a>(root: &'a Json<'a>) -> Option<Vec<&'a str>> {
    let mut unfollowed: HashMap<&str, Vec<&str>> = HashMap::new();
    for (_, name, schema) in definitions(root) {
        let targets = unfollowed.entry(name).or_default();
        walk(schema, false, &mut |inner, _| {
            targets.extend(
                inner
                    .text("$ref")
                    .and_then(|target| target.rsplit('/').next()),
            )
        });
    }
    // Depth first, with a stack of our own, since a chain of references can be any length.
    let mut depth_of = HashMap::new();
    for (_, start, _) in definitions(root) {
        let mut chain = vec![start];
        depth_of.insert(start, 0);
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
