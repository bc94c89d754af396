//! `templates: true`: the texts of steps as Jinja templates.
//!
//! Only what the script has is compiled, once, when it loads. What a request holds is data.

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use minijinja::Value as Variable;
use minijinja::machinery::{
    Instruction, Token, eval, get_compiled_template, make_string_output, tokenize,
};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, Template, UndefinedBehavior, context,
};
use serde_json::{Map, Value};

use super::pattern::Pattern;
use super::program::{CallResult, Op, Program};
use super::{Mistake, template_cost};
use crate::limits::MAX_TEMPLATE_FUEL;
use crate::text::{did_you_mean, excerpt};

/// What every template can use, beside the named groups of its entry's regular expressions.
const VARIABLES: [&str; 6] = ["user", "system", "model", "result", "results", "captures"];
/// Without `namespace`, with which a loop could nest a value too deep to drop.
const FUNCTIONS: [&str; 2] = ["range", "dict"];
/// The library recurses along a chain of operators, filters or `elif`s, so a long one would overflow the stack.
const MAX_TOKENS_IN_TAG: usize = 120;
const MAX_TOKENS: usize = 1_000;

/// The compiled templates of a script, each under its own source as its name.
#[derive(Debug)]
pub struct Templates {
    environment: Environment<'static>,
}

/// A part of a step that may be a template.
enum Slot<'a> {
    Text(&'a mut String),
    /// A string in a tool's input, which may become any JSON value.
    Input(&'a mut Value),
}

/// Renders the templates of one response, which share one limit.
pub struct Renderer<'a> {
    templates: &'a Templates,
    fuel_used: u64,
}

impl Templates {
    /// `user_patterns` has each entry's `user_matches`.
    pub(super) fn compile(
        programs: &[Program],
        user_patterns: &[Option<Pattern>],
    ) -> Result<Self, Mistake> {
        let mut templates = Self {
            environment: environment(),
        };
        for (entry, program) in programs.iter().enumerate() {
            let mut names: BTreeSet<&str> = VARIABLES.into_iter().chain(FUNCTIONS).collect();
            names.extend(
                user_patterns
                    .get(entry)
                    .into_iter()
                    .flatten()
                    .flat_map(Pattern::group_names),
            );
            for (op, path) in program.ops.iter().zip(&program.paths) {
                if let Op::Branch { test, .. } = op {
                    names.extend(test.pattern.iter().flat_map(Pattern::group_names));
                }
                for slot in slots(&mut op.clone()) {
                    if let Some(source) = slot.source() {
                        templates
                            .add(source, &names)
                            .map_err(|problem| Mistake::new(path, problem))?;
                    }
                }
            }
        }
        Ok(templates)
    }

    /// Starts on a response.
    pub fn renderer(&self) -> Renderer<'_> {
        Renderer {
            templates: self,
            fuel_used: 0,
        }
    }

    fn add(&mut self, source: String, names: &BTreeSet<&str>) -> Result<(), String> {
        check_length(&source)?;
        let invalid = |error: Error| format!("this template is not valid: {}.", explain(&error));
        self.environment
            .add_template_owned(source.clone(), source.clone())
            .map_err(invalid)?;
        let template = self.environment.get_template(&source).map_err(invalid)?;
        let used: HashSet<String> = template.undeclared_variables(false);
        if let Some(unknown) = used
            .iter()
            .filter(|name| !names.contains(name.as_str()))
            .min()
        {
            return Err(format!(
                "this template uses `{unknown}`, which nothing sets.{} It can use {}, and the named groups of \
                 `user_matches` and of an earlier `result_matches`.",
                did_you_mean(unknown, names.iter().copied()),
                VARIABLES.join(", ")
            ));
        }
        self.check_calls(&template)
    }

    /// The library would only look these up on the way through a render.
    fn check_calls(&self, template: &Template) -> Result<(), String> {
        let exists = |question: &str, name: &str| {
            let answer = self
                .environment
                .compile_expression(question)
                .and_then(|test| test.eval(context! { name }));
            answer.is_ok_and(|answer| answer.is_true())
        };
        let instructions = &get_compiled_template(template).instructions;
        for instruction in (0..).map_while(|index| instructions.get(index)) {
            match instruction {
                Instruction::ApplyFilter(name, ..) if !exists("name is filter", name) => {
                    return Err(format!(
                        "this template uses the filter `{name}`, which does not exist."
                    ));
                }
                Instruction::PerformTest(name, ..) if !exists("name is test", name) => {
                    return Err(format!(
                        "this template uses the test `{name}`, which does not exist."
                    ));
                }
                Instruction::CallMethod(name, _) if !["cycle", "changed"].contains(name) => {
                    return Err(format!(
                        "this template calls `.{name}()`, but values have no methods. Use a filter, as in `user | upper`."
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Renderer<'_> {
    /// The op with its templates filled in.
    pub fn render(&mut self, op: &Op, variables: &Variable) -> Result<Op, String> {
        let mut rendered = op.clone();
        for slot in slots(&mut rendered) {
            let Some(source) = slot.source() else {
                continue;
            };
            let output = self.render_text(&source, variables).map_err(|error| {
                format!(
                    "{:?} cannot be rendered: {}",
                    excerpt(slot.text(), 100),
                    explain(&error)
                )
            })?;
            match slot {
                Slot::Text(text) => *text = output,
                Slot::Input(value) if value.as_str() == Some(&source) => *value = output.into(),
                Slot::Input(value) => {
                    *value = serde_json::from_str(&output)
                        .map_err(|error| format!("{value} gives no JSON value: {error}"))?
                }
            }
        }
        // The API never sends a blank text block, and refuses one that comes back.
        let is_blank = |op: &Op| matches!(op, Op::Say(text) if text.trim().is_empty());
        Ok(if is_blank(&rendered) && !is_blank(op) {
            Op::Wait(0)
        } else {
            rendered
        })
    }

    fn render_text(&mut self, source: &str, variables: &Variable) -> Result<String, Error> {
        let environment = &self.templates.environment;
        let template = environment.get_template(source)?;
        let instructions =
            template_cost::with_charges(&get_compiled_template(&template).instructions);
        let (mut output, no_blocks) = (String::new(), BTreeMap::new());
        let (_, state) = eval(
            environment,
            &instructions,
            variables.clone(),
            &no_blocks,
            &mut make_string_output(&mut output),
            AutoEscape::None,
        )?;
        self.fuel_used += state.fuel_levels().map_or(0, |(used, _left)| used);
        if self.fuel_used > MAX_TEMPLATE_FUEL {
            return Err(ErrorKind::OutOfFuel.into());
        }
        Ok(output)
    }
}

impl Slot<'_> {
    fn text(&self) -> &str {
        match self {
            Slot::Text(text) => text,
            Slot::Input(value) => value.as_str().unwrap_or_default(),
        }
    }

    /// The template to render, if there is one. In a tool's input, an expression that stands alone
    /// is rendered as JSON, so that a number or a list keeps its type.
    fn source(&self) -> Option<String> {
        let text = self.text();
        if !["{{", "{%", "{#"]
            .iter()
            .any(|opening| text.contains(opening))
        {
            return None;
        }
        let inside = text
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"));
        let is_alone = |inside: &&str| {
            !inside.contains("{{")
                && !inside.contains("}}")
                && !inside.starts_with(['-', '+'])
                && !inside.ends_with(['-', '+'])
        };
        Some(match (self, inside.filter(is_alone)) {
            (Slot::Input(_), Some(expression)) => {
                format!("{{{{ ({expression}) | required | tojson }}}}")
            }
            _ => text.to_owned(),
        })
    }
}

fn check_length(source: &str) -> Result<(), String> {
    let tokens = tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok);
    let mut in_tag = 0;
    for (count, (token, _)) in tokens.enumerate() {
        in_tag = if matches!(token, Token::VariableEnd | Token::BlockEnd) {
            0
        } else {
            in_tag + 1
        };
        if in_tag > MAX_TOKENS_IN_TAG || count >= MAX_TOKENS {
            return Err(format!(
                "a template has at most {MAX_TOKENS} names, values and operators, and {MAX_TOKENS_IN_TAG} in one tag. Split it."
            ));
        }
    }
    Ok(())
}

fn slots(op: &mut Op) -> Vec<Slot<'_>> {
    let mut slots = Vec::new();
    match op {
        Op::Say(text) | Op::Think(text) => slots.push(Slot::Text(text)),
        Op::Client(call) => {
            slots.push(Slot::Text(&mut call.name));
            add_input(&mut call.input, &mut slots);
        }
        Op::Server(call) => {
            add_input(&mut call.input, &mut slots);
            if let CallResult::Advice(advisor) = &mut call.outcome {
                slots.extend(advisor.advice.as_mut().map(Slot::Text));
            }
        }
        _ => {}
    }
    slots
}

fn add_input<'a>(input: &'a mut Map<String, Value>, slots: &mut Vec<Slot<'a>>) {
    let mut pending: Vec<&mut Value> = input.values_mut().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(entries) => pending.extend(entries.values_mut()),
            Value::Array(items) => pending.extend(items),
            Value::String(_) => slots.push(Slot::Input(value)),
            _ => {}
        }
    }
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    // The library would choose by the name, which here is the source and may end in `.html`.
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(MAX_TEMPLATE_FUEL));
    environment.set_recursion_limit(50);
    environment.add_filter("fromjson", from_json);
    environment.add_filter("from_json", from_json);
    environment.add_filter("required", required);
    template_cost::add_filters(&mut environment);
    environment
}

fn from_json(state: &State, text: &str) -> Result<minijinja::Value, Error> {
    // The tree takes many times the memory of its text.
    state.consume_fuel(text.len() as u64 / 2)?;
    let value: Value = serde_json::from_str(text).map_err(|error| {
        Error::new(
            ErrorKind::InvalidOperation,
            format!("{:?} is not JSON ({error})", excerpt(text, 60)),
        )
    })?;
    Ok(Serde(value).into())
}

fn required(value: minijinja::Value) -> Result<minijinja::Value, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(value)
}

fn explain(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            "the templates of one response take more work or memory than the limit".into()
        }
        (ErrorKind::UndefinedError, _) => "it uses a value that is not there".into(),
        (_, Some(detail)) => excerpt(detail, 300).into_owned(),
        (kind, None) => kind.to_string(),
    }
}
