//! A request on its way out, with the edits that quirks make to it.

use serde_json::{Value, json};

use super::blocks::{self, list, list_mut};

pub const ADVISOR_BETA: &str = "advisor-tool-2026-03-01";

#[derive(Clone)]
pub struct Request {
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub betas: Vec<&'static str>,
    /// The body, but for `tools` and `messages`.
    pub settings: Value,
    pub tools: Vec<Value>,
    pub messages: Vec<Value>,
    /// These count from 0: the turn, the request within it, and the attempt at that request.
    pub turn: usize,
    pub round: usize,
    pub attempt: u64,
    /// The failed attempts of the whole turn so far.
    pub failures: u64,
    /// The attempt before this one broke off.
    pub follows_break: bool,
    pub follows_failed_turn: bool,
}

impl Request {
    pub fn body(&self) -> Value {
        let mut body = self.settings.clone();
        if !self.tools.is_empty() {
            body["tools"] = self.tools.clone().into();
        }
        body["messages"] = self.messages.clone().into();
        body
    }

    /// What a continuation may not change.
    pub fn fixed_for_a_thread(&self) -> Value {
        let settings =
            ["model", "system", "thinking", "tool_choice"].map(|key| &self.settings[key]);
        json!([settings, self.tools, self.betas])
    }

    pub fn is_streamed(&self) -> bool {
        self.settings["stream"] == true
    }

    pub fn is_resume(&self) -> bool {
        self.round > 0
            && self
                .messages
                .last()
                .is_some_and(|last| last["role"] == "assistant")
    }

    pub fn has_advisor(&self) -> bool {
        self.tools.iter().any(|tool| tool["name"] == "advisor")
    }

    pub fn drop_advisor_beta(&mut self) {
        self.betas.retain(|beta| *beta != ADVISOR_BETA);
    }

    pub fn edit_advisor(&mut self, edit: impl Fn(&mut Value)) {
        self.tools
            .iter_mut()
            .filter(|tool| tool["name"] == "advisor")
            .for_each(edit);
    }

    pub fn drop_blocks(&mut self, unwanted: impl Fn(&Value) -> bool) {
        blocks::drop_blocks(&mut self.messages, unwanted);
    }

    pub fn drop_type(&mut self, kind: &str) {
        self.drop_blocks(|block| block["type"] == kind);
    }

    /// Drops the matching blocks from the turns before this one.
    pub fn drop_earlier(&mut self, unwanted: impl Fn(&Value) -> bool) {
        let start = self
            .messages
            .iter()
            .rposition(blocks::starts_turn)
            .unwrap_or_default();
        let current = self.messages.split_off(start);
        self.drop_blocks(unwanted);
        self.messages.extend(current);
    }

    pub fn edit_contents(&mut self, role: &str, edit: impl Fn(&mut Vec<Value>)) {
        for message in self
            .messages
            .iter_mut()
            .filter(|message| message["role"] == role)
        {
            edit(list_mut(&mut message["content"]));
        }
    }

    /// Edits the blocks of one type, the user's own text aside.
    pub fn edit_blocks(&mut self, kind: &str, edit: impl Fn(&mut Value)) {
        let role = if kind == "tool_result" {
            "user"
        } else {
            "assistant"
        };
        self.edit_contents(role, |content| {
            content
                .iter_mut()
                .filter(|block| block["type"] == kind)
                .for_each(&edit);
        });
    }

    /// Joins consecutive assistant messages, as a pause and its resume leave them.
    pub fn merge_assistant_messages(&mut self) {
        self.messages.dedup_by(|later, earlier| {
            let merge = later["role"] == "assistant" && earlier["role"] == "assistant";
            if merge {
                list_mut(&mut earlier["content"]).extend_from_slice(list(&later["content"]));
            }
            merge
        });
    }
}
