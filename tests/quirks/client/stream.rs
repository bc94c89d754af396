//! Adds a stream's events up to a message.

use serde_json::{Value, json};

use super::blocks::{content, list, list_mut, number, text};
use super::{ClientResult, Failure, Habits};

pub struct Assembly {
    pub message: Value,
    /// The input of the open block so far.
    fragments: Vec<String>,
    bad_input: bool,
    pub in_block: bool,
    pub stopped: bool,
}

pub fn parse_input(fragments: &[String]) -> Option<Value> {
    let json = fragments.concat();
    if json.is_empty() {
        Some(json!({}))
    } else {
        serde_json::from_str(&json).ok()
    }
}

impl Assembly {
    pub fn new() -> Self {
        let message = json!({"content": []});
        Self {
            message,
            fragments: Vec::new(),
            bad_input: false,
            in_block: false,
            stopped: false,
        }
    }

    pub fn read(&mut self, habits: &Habits, body: &str) -> ClientResult<()> {
        let mut data = String::new();
        for line in (habits.lines)(body) {
            if let Some(more) = (habits.data)(line) {
                data += more;
            } else if line.is_empty() && !data.is_empty() {
                let mut event =
                    serde_json::from_str(&std::mem::take(&mut data)).map_err(Failure::fatal)?;
                (habits.on_event)(&mut event, self)?;
                self.add(habits, &event)?;
            }
        }
        if !(habits.is_whole)(self) {
            return Err(Failure::broken("the stream ended early"));
        }
        if self.bad_input && self.message["stop_reason"] == "tool_use" {
            return Err(Failure::fatal("a tool's input is not JSON"));
        }
        Ok(())
    }

    fn add(&mut self, habits: &Habits, event: &Value) -> ClientResult<()> {
        let index = number(&event["index"]) as usize;
        match text(&event["type"]) {
            "error" => {
                return Err(Failure {
                    broken: true,
                    ..Failure::from_envelope(event)
                });
            }
            "message_start" => self.message = event["message"].clone(),
            "content_block_start" => {
                self.in_block = true;
                list_mut(&mut self.message["content"]).push(event["content_block"].clone());
            }
            "content_block_delta" => self.add_delta(index, &event["delta"]),
            "content_block_stop" => {
                self.in_block = false;
                if !self.fragments.is_empty() {
                    match (habits.parse_input)(&std::mem::take(&mut self.fragments)) {
                        Some(input) => self.message["content"][index]["input"] = input,
                        None => self.bad_input = true,
                    }
                }
            }
            "message_delta" => {
                overwrite(&mut self.message, &event["delta"]);
                overwrite(&mut self.message["usage"], &event["usage"]);
            }
            "message_stop" => self.stopped = true,
            _ => {}
        }
        Ok(())
    }

    fn add_delta(&mut self, index: usize, delta: &Value) {
        let block = &mut self.message["content"][index];
        match text(&delta["type"]) {
            "input_json_delta" => self.fragments.push(text(&delta["partial_json"]).into()),
            "compaction_delta" => block["content"] = delta["content"].clone(),
            "citations_delta" => {
                block["citations"] = [list(&block["citations"]), &[delta["citation"].clone()]]
                    .concat()
                    .into();
            }
            kind @ ("text_delta" | "thinking_delta" | "signature_delta") => {
                let key = kind.trim_end_matches("_delta");
                block[key] = [text(&block[key]), text(&delta[key])].concat().into();
            }
            _ => {}
        }
    }

    pub fn last_block(&self) -> &Value {
        content(&self.message).last().unwrap_or(&Value::Null)
    }
}

fn overwrite(target: &mut Value, source: &Value) {
    for (key, value) in source.as_object().into_iter().flatten() {
        target[key] = value.clone();
    }
}
