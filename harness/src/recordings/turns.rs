//! Arranges saved exchanges as the turns of a script.

use std::cmp::Reverse;

use mockvisor_server::Script;
use mockvisor_server::internal::settings::Wire;
use mockvisor_server::internal::step::{Fail, Step};
use mockvisor_server::internal::{ScriptFile, Turn, When, redact_keys};
use serde_json::Value;

use super::saved::Saved;
use super::steps;
use super::stream::{self, Assembled, Broken};

/// A script made from saved traffic.
pub struct Imported {
    pub yaml: String,
    /// What the script leaves out, or plays differently.
    pub warnings: Vec<String>,
}

/// What tells one turn from another.
#[derive(Clone, Default, PartialEq)]
struct Opening {
    /// Counted from 1, with 0 for a request that was not saved.
    number: usize,
    user_text: String,
}

struct Draft<'a> {
    opening: Opening,
    steps: Vec<Step>,
    /// The attempts that broke since the last whole response, and the request and message of the latest.
    breaks: Vec<Broken>,
    partial: Option<(&'a Value, Assembled)>,
    /// The last request that got a whole response, and that response's stop reason.
    answered: Option<(&'a Value, String)>,
}

pub(super) fn script(all: &[Saved]) -> Result<Imported, String> {
    let mut drafts: Vec<Draft> = Vec::new();
    let mut wire = Wire::default();
    let mut warnings = Vec::new();
    for (number, saved) in (1..).zip(all) {
        let place = if all.len() > 1 {
            format!("interaction {number}: ")
        } else {
            String::new()
        };
        let mut warn = |warning: &str| warnings.push(format!("{place}{warning}"));
        if !saved.creates_message() {
            warn("left out, since it is not a POST to /v1/messages");
            continue;
        }
        let opening = opening(saved.asked(), drafts.last().map(|draft| &draft.opening));
        let index = drafts
            .iter()
            .position(|draft| draft.opening == opening)
            .unwrap_or(drafts.len());
        if index == drafts.len() {
            drafts.push(Draft {
                opening,
                steps: Vec::new(),
                breaks: Vec::new(),
                partial: None,
                answered: None,
            });
        }
        if drafts[index].has_answered(saved.asked()) {
            warn(
                "left out, since a script has one answer to a request and this one was answered before",
            );
        } else {
            drafts[index]
                .add(saved, &mut wire, warn)
                .map_err(|problem| format!("{place}{problem}"))?;
        }
    }
    if drafts.is_empty() {
        return Err("it holds no response to a POST to /v1/messages".into());
    }
    let file = ScriptFile {
        wire,
        ..arrange(drafts, &mut warnings)
    };
    let script =
        Script::from_file(file).map_err(|error| format!("no script can play this: {error}"))?;
    Ok(Imported {
        yaml: redact_keys(&script.to_yaml()).into_owned(),
        warnings,
    })
}

/// One conversation from its start goes by position, and anything else by what the user says.
fn arrange(mut drafts: Vec<Draft>, warnings: &mut Vec<String>) -> ScriptFile {
    if drafts.len() == 1 {
        return ScriptFile {
            otherwise: drafts.pop().map(Draft::finish),
            ..ScriptFile::default()
        };
    }
    let in_order = (1..)
        .zip(&drafts)
        .all(|(number, draft)| draft.opening.number == number);
    if !in_order {
        // The first match plays, so a text must come before any that it contains.
        drafts.sort_by_key(|draft| Reverse(draft.opening.user_text.len()));
    }
    let mut turns: Vec<Turn> = Vec::new();
    for draft in drafts {
        let user_says = Some(draft.opening.user_text.clone());
        let when = (!in_order).then(|| When {
            user_says,
            ..When::default()
        });
        if when.is_some() && turns.iter().any(|turn| turn.when == when) {
            warnings.push(
                "two turns open with the same user text, so only the first of them plays".into(),
            );
        }
        turns.push(Turn {
            when,
            steps: draft.finish(),
            ..Turn::default()
        });
    }
    ScriptFile {
        turns,
        ..ScriptFile::default()
    }
}

fn opening(asked: &Value, previous: Option<&Opening>) -> Opening {
    let continued = previous.filter(|_| asked["thread"]["type"] == "continue");
    let mut opening = continued.cloned().unwrap_or_default();
    let messages = asked["messages"].as_array().into_iter().flatten();
    let messages: Vec<&Value> = messages
        .filter(|message| message["role"] != "system")
        .collect();
    for run in messages.chunk_by(|one, next| one["role"] == next["role"]) {
        let blocks = run.iter().map(|message| &message["content"]);
        let blocks = blocks.flat_map(|content| {
            content
                .as_array()
                .map_or(std::slice::from_ref(content), Vec::as_slice)
        });
        if run[0]["role"] == "user" && blocks.clone().all(|block| block["type"] != "tool_result") {
            let mut texts = blocks.filter_map(|block| block.as_str().or(block["text"].as_str()));
            opening.number += 1;
            opening.user_text = texts
                .rfind(|text| !text.trim().is_empty())
                .unwrap_or_default()
                .into();
        }
    }
    opening
}

impl<'a> Draft<'a> {
    fn has_answered(&self, asked: &Value) -> bool {
        self.answered.as_ref().is_some_and(|(before, stop_reason)| {
            let is_repeat = ["messages", "thread"]
                .iter()
                .all(|key| before[key] == asked[key]);
            is_repeat
                || !matches!(
                    stop_reason.as_str(),
                    "tool_use" | "pause_turn" | "compaction"
                )
        })
    }

    fn add(
        &mut self,
        saved: &'a Saved,
        wire: &mut Wire,
        mut warn: impl FnMut(&str),
    ) -> Result<(), String> {
        if saved.response.status >= 300 {
            self.fail(steps::of_failure(&saved.response));
            return Ok(());
        }
        let message = stream::assemble(&saved.response.body)?;
        steps::fit_wire(wire, &message);
        let opens_with_result = message
            .blocks
            .first()
            .is_some_and(|block| block.contains_key("tool_use_id"));
        if opens_with_result && self.answered.is_none() {
            warn(
                "it opens with the result of an earlier response's call, so play it to a history that holds that call",
            );
        }
        if let Some(broken) = &message.broken {
            if broken.error.is_null() {
                warn("the stream ends before `message_stop`, so the script cuts it there");
            } else if let Some(status) = broken.status() {
                warn(&format!(
                    "the stream's error plays with the usual type and message of a {status}"
                ));
            }
            self.breaks.push(broken.clone());
            self.partial = Some((saved.asked(), message));
        } else {
            self.write(saved.asked(), &message);
        }
        Ok(())
    }

    fn fail(&mut self, fail: Fail) {
        match self.steps.last_mut() {
            Some(Step::Fail(last))
                if *last
                    == Fail {
                        times: last.times,
                        ..fail.clone()
                    } =>
            {
                last.times += 1
            }
            _ => self.steps.push(Step::Fail(fail)),
        }
    }

    fn write(&mut self, asked: &'a Value, message: &Assembled) {
        let steps = steps::of_message(message, asked, &std::mem::take(&mut self.breaks));
        // Straight after a tool call, these would count as part of that call's response.
        let follows_call = self
            .answered
            .as_ref()
            .is_some_and(|(_, stop_reason)| stop_reason == "tool_use");
        if follows_call
            && matches!(
                steps.first(),
                Some(Step::Stop(_) | Step::Cut(_) | Step::Ping(_) | Step::Extra(_))
            )
        {
            self.steps.push(Step::Wait(0));
        }
        self.steps.extend(steps);
        (self.partial, self.answered) = (None, Some((asked, message.stop_reason().into())));
    }

    fn finish(mut self) -> Vec<Step> {
        if let Some((asked, message)) = self.partial.take() {
            self.write(asked, &message);
        }
        self.steps
    }
}
