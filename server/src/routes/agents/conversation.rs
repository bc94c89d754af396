//! A session's conversation as a Messages history, and the request that goes on from it.

use std::collections::HashSet;

use mockvisor_script::models::Model;
use serde::Serialize;
use serde_json::{Value, json};

use super::definition::Agent;
use super::{items, multiagent, text};
use crate::protocol::ADVISOR;
use crate::protocol::ADVISOR_TYPE;
use crate::protocol::json;

const USER: &str = "user";
const ASSISTANT: &str = "assistant";

pub(super) struct Conversation {
    /// Every field of the request but `messages`.
    settings: Value,
    blocks: Vec<(&'static str, Value)>,
}

impl Conversation {
    pub fn new(agent: &Agent, model: &Model) -> Self {
        let is_custom = |tool: &&Value| tool["type"].as_str().is_none_or(|kind| kind == "custom");
        let custom = items(&agent.sent["tools"]).iter().filter(is_custom).map(|tool| {
            let definition = json!({ "name": tool["name"], "description": tool["description"], "input_schema": tool["input_schema"] });
without_nulls(&definition)
        });
        let advisor = multiagent::advisor(agent)
            .map(|model| json!({ "type": ADVISOR_TYPE, "name": ADVISOR, "model": model }));
        // An agent has no setting for thinking, so it is on and a `think` step always plays.
        let thinking = [
            json!({ "type": "adaptive" }),
            json!({ "type": "enabled", "budget_tokens": 1024 }),
        ]
        .into_iter()
        .find(|thinking| {
            !model
                .refuses_thinking
                .iter()
                .any(|refused| thinking["type"] == *refused)
        });
        let settings = json!({
            "model": model.id,
            "max_tokens": model.output,
            "system": agent.sent["system"].as_str().filter(|system| !system.trim().is_empty()),
            "thinking": thinking,
            "tools": custom.chain(advisor).collect::<Value>(),
        });
        Self {
            settings: without_nulls(&settings),
            blocks: Vec::new(),
        }
    }

    /// Thinking is left behind, since it may be bound to the tools that it was made with.
    pub fn replace_agent(&mut self, agent: &Agent, model: &Model) {
        self.settings = Self::new(agent, model).settings;
        self.blocks
            .retain(|(_, block)| !text(&block["type"]).ends_with("thinking"));
    }

    pub fn request(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Request<'a> {
            #[serde(flatten)]
            settings: &'a Value,
            messages: Vec<Message<'a>>,
        }

        #[derive(Serialize)]
        struct Message<'a> {
            role: &'a str,
            content: Vec<&'a Value>,
        }

        let messages = self.blocks.chunk_by(|left, right| left.0 == right.0);
        let messages = messages.map(|run| Message {
            role: run[0].0,
            content: run.iter().map(|(_, block)| block).collect(),
        });
        json::to_vec(&Request {
            settings: &self.settings,
            messages: messages.collect(),
        })
    }

    pub fn add_message(&mut self, event: &Value) {
        let mut content = readable(&event["content"]);
        if content.is_empty() {
            content.push(filler());
        }
        self.blocks
            .extend(content.into_iter().map(|block| (USER, block)));
    }

    pub fn add_result(&mut self, call_id: &str, event: &Value) {
        // A session takes any content for a failed call, and the Messages API only text.
        let mut content = readable(&event["content"]);
        let is_error = event["is_error"] == true;
        content.retain(|block| !is_error || block["type"] == "text");
        if is_error && content.is_empty() {
            content.push(filler());
        }
        let result = json!({ "type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error });
        self.blocks.push((USER, result));
    }

    pub fn add_output(&mut self, block: Value) {
        self.blocks.push((ASSISTANT, block));
    }

    /// However the turn ended, leaves a valid history in which the next message starts the next turn.
    pub fn close_turn(&mut self) {
        let answered: HashSet<String> = self
            .blocks
            .iter()
            .filter_map(|(_, block)| block["tool_use_id"].as_str())
            .map(Into::into)
            .collect();
        self.blocks.retain(|(_, block)| {
            !text(&block["type"]).ends_with("tool_use") || answered.contains(text(&block["id"]))
        });
        if self.blocks.last().is_some_and(|(role, _)| *role == USER) {
            self.add_output(filler());
        }
    }
}

fn without_nulls(object: &Value) -> Value {
    super::over(json!({}), object)
}

/// The blocks that the Messages API would take. One that it refused would spoil every later turn.
fn readable(content: &Value) -> Vec<Value> {
    let block = |sent: &Value| match text(&sent["type"]) {
        "text" if !text(&sent["text"]).trim().is_empty() => {
            Some(json!({ "type": "text", "text": sent["text"] }))
        }
        // A file may be deleted while the session goes on.
        "image" | "document" if sent["source"]["type"] == "file" => Some(filler()),
        kind @ ("image" | "document") => Some(json!({ "type": kind, "source": sent["source"] })),
        _ => None,
    };
    items(content).iter().filter_map(block).collect()
}

/// Stands for a message with nothing in it, which a history cannot hold.
fn filler() -> Value {
    json!({ "type": "text", "text": "(nothing)" })
}
