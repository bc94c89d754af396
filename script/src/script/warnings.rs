//! What a script may not mean as it is written, though it can be played.

use std::collections::HashSet;

use schemars::schema_for;

use super::program::Op;
use super::step::Step;
use super::{Compiled, Script, ScriptFile};
use crate::document::{Document, LoadError};
use crate::models::Models;
use crate::text::did_you_mean;

/// Finding the line of each takes a pass over the file.
const MOST_REPORTED: usize = 10;

/// A likely slip, with its place and its fix.
#[derive(Debug)]
pub(crate) struct Warning {
    message: String,
    /// The name that fits no built-in model. A models file may still know it.
    model: Option<String>,
}

impl Script {
    /// The likely slips in the script, each with its place and its fix.
    #[doc(hidden)]
    pub fn warnings<'a>(&'a self, models: &'a Models) -> impl Iterator<Item = &'a str> {
        let stands = |warning: &&Warning| {
            warning
                .model
                .as_ref()
                .is_none_or(|name| !is_part_of_a_name(name, models))
        };
        self.0
            .warnings
            .iter()
            .filter(stands)
            .map(|warning| warning.message.as_str())
    }
}

/// Reads a script, and refuses it where YAML has surely dropped some of its text.
pub(super) fn parse(document: Document) -> Result<(ScriptFile, Vec<Warning>), LoadError> {
    let parsed = document.parse();
    if document.is_too_large() {
        return parsed.map(|file| (file, Vec::new()));
    }
    let steps = std::cell::LazyCell::new(|| schema_for!(Step));
    let is_step = |name: &str| {
        let variants = steps.get("oneOf").and_then(|variants| variants.as_array());
        variants
            .into_iter()
            .flatten()
            .any(|variant| variant["required"][0] == name)
    };
    let mut doubts = Vec::new();
    for misreading in document.misreadings(is_step) {
        if misreading.is_certain {
            return Err(misreading.message);
        }
        doubts.push(misreading.message);
    }
    match (parsed, doubts.first()) {
        (Ok(file), _) => {
            let warning = |doubt: LoadError| Warning {
                message: doubt.to_string(),
                model: None,
            };
            Ok((file, doubts.into_iter().map(warning).collect()))
        }
        (Err(error), Some(doubt)) => Err(error.with_cause(doubt)),
        (Err(error), None) => Err(error),
    }
}

/// The names in a script that fit nothing, so that what they govern never happens.
pub(super) fn of_names(script: &Compiled, document: Document) -> Vec<Warning> {
    let mut doubts = unknown_models(script);
    doubts.extend(uncalled_tools(script));
    doubts.extend(backspaces(&script.file));
    let warning = |doubt: Doubt| {
        let keys: Vec<&str> = doubt.path.split('.').collect();
        Warning {
            message: document.error_at_keys(&keys, &doubt.problem).to_string(),
            model: doubt.model,
        }
    };
    doubts
        .into_iter()
        .take(MOST_REPORTED)
        .map(warning)
        .collect()
}

struct Doubt {
    path: String,
    problem: String,
    model: Option<String>,
}

fn is_part_of_a_name(part: &str, models: &Models) -> bool {
    models.get(part).is_some() || names(models).any(|name| name.contains(part))
}

fn names(models: &Models) -> impl Iterator<Item = &str> {
    models
        .iter()
        .flat_map(|model| model.aliases.iter().chain([&model.id]))
        .map(String::as_str)
}

fn unknown_models(script: &Compiled) -> Vec<Doubt> {
    let file = &script.file;
    let steps = script
        .programs
        .iter()
        .flat_map(|program| program.ops.iter().zip(&program.paths));
    let refusing = steps.filter_map(|(op, path)| match op {
        Op::Refusal(refusal) => Some((format!("{path}.refusal.model"), refusal.model.as_ref()?)),
        _ => None,
    });
    let parts = file.turns.iter().enumerate().filter_map(|(index, turn)| {
        Some((
            format!("turns.{index}.when.model"),
            turn.when.as_ref()?.model.as_ref()?,
        ))
    });
    let limited = file
        .rate_limits
        .keys()
        .map(|name| (format!("rate_limits.{name}"), name));
    let priority = file
        .priority
        .iter()
        .enumerate()
        .map(|(index, name)| (format!("priority.{index}"), name));

    let models = std::cell::LazyCell::new(Models::built_in);
    let mut seen = HashSet::new();
    let mut doubts = Vec::new();
    for (path, name) in parts.chain(limited).chain(priority).chain(refusing) {
        let may_be_a_part = path.ends_with(".when.model");
        if doubts.len() >= MOST_REPORTED
            || !seen.insert((name, may_be_a_part))
            || models.get(name).is_some()
        {
            continue;
        }
        if !is_part_of_a_name(name, &models) {
            let families = names(&models)
                .flat_map(|known| known.split('-'))
                .filter(|_| may_be_a_part);
            let hint = did_you_mean(name, names(&models).chain(families));
            let problem = format!(
                "`{name}` fits no built-in model, so this applies only if a models file adds one.{hint}"
            );
            doubts.push(Doubt {
                path,
                problem,
                model: Some(name.clone()),
            });
        } else if !may_be_a_part {
            let problem = format!(
                "`{name}` is only a part of a model's name, so this never applies. Give the whole id."
            );
            doubts.push(Doubt {
                path,
                problem,
                model: None,
            });
        }
    }
    doubts
}

fn uncalled_tools(script: &Compiled) -> Vec<Doubt> {
    let steps = || {
        script
            .programs
            .iter()
            .flat_map(|program| program.ops.iter().zip(&program.paths))
    };
    let called: HashSet<&str> = steps()
        .filter_map(|(op, _)| match op {
            Op::Client(call) => Some(call.name.as_str()),
            Op::Raw(block) => block["name"].as_str(),
            _ => None,
        })
        .collect();
    let mut doubts = Vec::new();
    // A template can name any tool.
    if script.templates.is_some() && called.iter().any(|name| name.contains('{')) {
        return doubts;
    }
    for (op, path) in steps() {
        if let Op::Branch { test, .. } = op
            && let Some(tool) = test.tool.as_deref()
            && !called.contains(tool)
            && doubts.len() < MOST_REPORTED
        {
            let mut known: Vec<&str> = called.iter().copied().collect();
            known.sort_unstable();
            let problem = format!(
                "no step calls `{tool}`, so it may never have a result.{}",
                did_you_mean(tool, known)
            );
            doubts.push(Doubt {
                path: format!("{path}.{}.tool", op.name()),
                problem,
                model: None,
            });
        }
    }
    doubts
}

fn backspaces(file: &ScriptFile) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for (index, turn) in file.turns.iter().enumerate() {
        let pattern = turn
            .when
            .as_ref()
            .and_then(|when| when.user_matches.as_ref());
        if pattern.is_some_and(|pattern| pattern.contains('\u{8}')) {
            let problem =
                r"between double quotes, `\b` is a backspace. Use single quotes, or write `\\b`.";
            doubts.push(Doubt {
                path: format!("turns.{index}.when.user_matches"),
                problem: problem.into(),
                model: None,
            });
        }
    }
    doubts
}
