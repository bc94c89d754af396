//! Holds a played message to the schemas of its request.

use std::collections::HashMap;

use mockvisor_script::program::Op;
use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Value, json};

use crate::play::context::Context;
use crate::protocol::block::BlockKind;
use crate::protocol::ids::Stamp;
use crate::protocol::json::Json;
use crate::protocol::message::{Content, Message};
use crate::protocol::stop_reason::StopReason;
use crate::rules::Violation;
use crate::schema::check::Checker;

/// Notes on what does not fit, or an error where the real API could not have sent it.
/// `raw` blocks play as written, so they are not checked.
pub(crate) fn review(context: Context, message: &Message) -> Result<Vec<String>, Violation> {
    let mut review = Review {
        context,
        notes: Vec::new(),
    };
    review.calls(message)?;
    review.output(message)?;
    Ok(review.notes)
}

struct Review<'a> {
    context: Context<'a>,
    notes: Vec<String>,
}

/// What is checked, and how it came to be.
struct Subject<'a> {
    /// Such as "the input of `search`".
    name: String,
    /// Where the script has it, or `None` for a stock value.
    path: Option<&'a str>,
    /// Why the API would have made it fit, if it would.
    guarantee: Option<&'static str>,
}

impl Review<'_> {
    fn calls(&mut self, message: &Message) -> Result<(), Violation> {
        let Context {
            script,
            request,
            program,
            ..
        } = self.context;
        let mut calls: HashMap<&str, Vec<(Stamp, &Value)>> = HashMap::new();
        for block in &message.blocks {
            if let Content::Other(call) = &block.content
                && block.content.kind() == BlockKind::ToolUse
                && block.partial.is_none()
                && let Some(stamp) = call["id"].as_str().and_then(Stamp::read)
                && let Some(name) = call["name"].as_str()
            {
                calls.entry(name).or_default().push((stamp, &call["input"]));
            }
        }
        if calls.is_empty() {
            return Ok(());
        }
        let Some(program) = script.0.programs.get(program) else {
            return Ok(());
        };
        for tool in &request.tools {
            let Some((calls, schema)) = calls.remove(tool.name).zip(tool.json.get("input_schema"))
            else {
                continue;
            };
            let schema = json!(schema);
            let mut checker = Checker::new(&schema);
            for (stamp, input) in calls {
                let is_scripted = matches!(program.ops.get(stamp.step), Some(Op::Client(_)));
                if !stamp.forced && !is_scripted {
                    continue;
                }
                let subject = Subject {
                    name: format!("the input of `{}`", tool.name),
                    path: program
                        .paths
                        .get(stamp.step)
                        .filter(|_| !stamp.forced)
                        .map(String::as_str),
                    guarantee: tool
                        .json
                        .is_true("strict")
                        .then_some("the tool is `strict`"),
                };
                self.check(&subject, &mut checker, &schema, input)?;
            }
        }
        Ok(())
    }

    /// Only a turn's final text is structured output, and only if the model finished it.
    fn output(&mut self, message: &Message) -> Result<(), Violation> {
        let Context {
            script,
            request,
            program,
            ..
        } = self.context;
        let Some((_, schema)) = request
            .output_schema()
            .filter(|_| message.stop_reason == StopReason::EndTurn)
        else {
            return Ok(());
        };
        let last_texts = message
            .blocks
            .iter()
            .rev()
            .map_while(|block| match &block.content {
                Content::Text(text) => Some(text.as_str()),
                _ => None,
            });
        let mut texts: Vec<&str> = last_texts.collect();
        if texts.is_empty() {
            return Ok(());
        }
        texts.reverse();
        let entry = if program < script.file().turns.len() {
            format!("turns.{program}")
        } else {
            "otherwise".into()
        };
        let subject = Subject {
            name: "the final text".into(),
            path: script
                .0
                .programs
                .get(program)
                .filter(|program| !program.unscripted)
                .map(|_| entry.as_str()),
            guarantee: Some("the request has an output format"),
        };
        self.check_text(&subject, schema, &texts.concat())
    }

    fn check_text(
        &mut self,
        subject: &Subject,
        schema: &Json,
        text: &str,
    ) -> Result<(), Violation> {
        let schema = json!(schema);
        match serde_json::from_str(text) {
            Ok(value) => self.check(subject, &mut Checker::new(&schema), &schema, &value),
            Err(error) => self.report(subject, &format!("it is not JSON ({error})")),
        }
    }

    fn check<'s>(
        &mut self,
        subject: &Subject,
        checker: &mut Checker<'s>,
        schema: &'s Value,
        value: &Value,
    ) -> Result<(), Violation> {
        let unchecked = checker.unchecked;
        if let Err(mismatch) = checker.check(schema, value) {
            return self.report(subject, &mismatch.to_string());
        }
        if checker.unchecked > unchecked {
            self.note(format!(
"Part of the schema for {} was not checked: it refers to another document, has a pattern \
                 that the fake cannot read, or is too large.", subject.name));
        }
        Ok(())
    }

    fn report(&mut self, subject: &Subject, problem: &str) -> Result<(), Violation> {
        let Subject {
            name,
            path,
            guarantee,
        } = subject;
        let Some(path) = path else {
            self.note(format!(
                "No stock value was found for {name} that fits its schema: {problem}. Script one."
            ));
            return Ok(());
        };
        let is_meant = self.context.script.is_off_schema(self.context.program);
        let finding = format!("{path} of the script, {name} does not fit its schema: {problem}.");
        match guarantee {
            Some(reason) if !is_meant => {
                let message = format!(
                    "mockvisor: in {finding} The API cannot send that, since {reason}. Correct the script, \
                     or set `off_schema: true` if it is meant."
                );
                Err(Violation::new(RuleId::ScriptSchemaMismatch, "", message))
            }
            _ => {
                self.note(format!("In {finding}"));
                Ok(())
            }
        }
    }

    fn note(&mut self, note: String) {
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }
}
