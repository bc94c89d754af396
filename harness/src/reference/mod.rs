//! The built-in client, correct on every case.
//!
//! It shares no wire type with the server, so that their mistakes cannot cancel out. This file is its
//! loop and history, [`transport`] its HTTP and retries, and [`stream`] turns events into a message.

mod failure;
pub(crate) mod stream;
mod transport;

use serde_json::{Value, json};

use self::failure::Failure;
pub(crate) use self::transport::Http;
use crate::protocol::{Outcome, Task, TaskTurn, TurnReport};

const ADVISOR_BETA: &str = "advisor-tool-2026-03-01";
const THREADS_BETA: &str = "message-threads-2026-08-12";

pub(crate) async fn play(http: &Http, task: &Task) -> Vec<TurnReport> {
    let mut conversation = Conversation {
        http,
        task,
        history: Vec::new(),
        thread: None,
        container: Value::Null,
    };
    let mut reports = Vec::new();
    for turn in &task.turns {
        let report = conversation.turn(turn).await;
        let failed = report.outcome == Outcome::Error;
        reports.push(report);
        if failed && !task.continue_after_error {
            break;
        }
    }
    reports
}

struct Conversation<'a> {
    http: &'a Http,
    task: &'a Task,
    history: Vec<Value>,
    thread: Option<Thread>,
    /// The id of the container in which the last reply left a call open, or null.
    container: Value,
}

struct Thread {
    last_message_id: Value,
    /// How much of the history the server holds.
    length: usize,
    /// What a continuation may not change.
    fixed: Value,
}

impl Conversation<'_> {
    async fn turn(&mut self, turn: &TaskTurn) -> TurnReport {
        if let Some(keep) = turn
            .compact
            .as_ref()
            .and_then(|compact| compact["keep_last"].as_u64())
        {
            self.compact(keep as usize);
        }
        let start = self.history.len();
        self.history.push(message(
            "user",
            [&turn.documents[..], &[text_block(&turn.user)]].concat(),
        ));
        self.history.extend(
            turn.prefill
                .as_deref()
                .map(|prefill| message("assistant", vec![text_block(prefill)])),
        );
        let mut report = TurnReport::default();
        if let Err(failure) = self.run_loop(turn, &mut report).await {
            // Half a turn may hold calls without results, which the API would refuse from then on.
            self.history.truncate(start);
            self.thread = None;
            if failure
                .message
                .contains("Advisor tool result content could not be processed")
            {
                self.forget(is_advisors);
            }
            report.fail(failure.status, failure.kind, failure.message);
        }
        report
    }

    async fn run_loop(&mut self, turn: &TaskTurn, report: &mut TurnReport) -> Result<(), Failure> {
        let mut reminder = turn.reminder.as_deref();
        for sent in 0..self.task.max_requests {
            let reply = match self.request(turn, sent == 0).await {
                Err(failure)
                    if failure
                        .message
                        .contains("bound to a different conversation") =>
                {
                    self.forget(is_thinking);
                    self.request(turn, sent == 0).await?
                }
                // The thread is gone or used up, and a failed request has let go of it.
                Err(failure) if failure.message.contains("previous_message_id") => {
                    self.request(turn, sent == 0).await?
                }
                outcome => outcome?,
            };
            record(&reply, report);
            let content = items(&reply["content"]);
            match reply["stop_reason"].as_str() {
                Some("pause_turn") => {}
                Some("tool_use") if of_type(content, "tool_use").next().is_some() => {
                    let mut results: Vec<Value> = of_type(content, "tool_use")
                        .map(|call| self.run_tool(call, report))
                        .collect();
                    let is_answered = |call: &Value| {
                        content
                            .iter()
                            .any(|block| block["tool_use_id"] == call["id"])
                    };
                    if of_type(content, "server_tool_use").all(is_answered) {
                        results.extend(reminder.take().map(text_block));
                    }
                    self.history.push(message("user", results));
                }
                _ => return Ok(()),
            }
        }
        Err(Failure::plain(format!(
            "the turn did not end within {} requests",
            self.task.max_requests
        )))
    }

    /// Sends the history, and adds the reply to it.
    async fn request(&mut self, turn: &TaskTurn, opens_turn: bool) -> Result<Value, Failure> {
        let task = self.task;
        let own = task.tools.iter().map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema })
        });
        let tools: Vec<Value> = own
            .chain(task.server_tools.iter().chain(&turn.advisor).cloned())
            .collect();
        let model = turn.model.as_ref().unwrap_or(&task.model);
        let tool_choice = turn.tool_choice.as_ref().filter(|_| opens_turn);
        let fixed = json!([model, tools, tool_choice]);
        let thread = self.thread.take().filter(|thread| thread.fixed == fixed);
        let mut body = json!({
            "model": model,
            "max_tokens": task.max_tokens,
            "stream": task.stream,
            "system": task.system.as_ref().filter(|_| thread.is_none()),
            "thinking": task.thinking,
            "context_management": task.context_management,
            "fallbacks": task.fallbacks,
            "container": (!opens_turn).then_some(&self.container),
            "tools": (thread.is_none() && !tools.is_empty()).then_some(&tools),
            "tool_choice": tool_choice,
            "cache_control": task.cache.then(|| json!({ "type": "ephemeral" })),
            "thread": match &thread {
                Some(thread) => json!({ "type": "continue", "previous_message_id": thread.last_message_id }),
                None if task.threads == Some(true) => json!({ "type": "create" }),
                None => Value::Null,
            },
            "messages": self.history[thread.map_or(0, |thread| thread.length)..],
        });
        if let Value::Object(fields) = &mut body {
            fields.retain(|_, value| !value.is_null());
            for (key, value) in &task.parameters {
                fields.entry(key).or_insert_with(|| value.clone());
            }
        }
        let mut blocks = self
            .history
            .iter()
            .flat_map(|message| items(&message["content"]));
        let uses_advisor = turn.advisor.is_some() || blocks.any(is_advisors);
        let betas = [
            uses_advisor.then_some(ADVISOR_BETA),
            (task.threads == Some(true)).then_some(THREADS_BETA),
        ];
        let betas = betas
            .into_iter()
            .flatten()
            .chain(task.betas.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join(",");

        let reply = self.http.send(task, &body, &betas).await?;
        let all = items(&reply["content"]);
        let goes_on = matches!(
            reply["stop_reason"].as_str(),
            Some("pause_turn" | "tool_use")
        );
        let is_answered = |call: &Value| all.iter().any(|block| block["tool_use_id"] == call["id"]);
        let is_open = |block: &Value| block.get("input").is_some() && !is_answered(block);
        self.container = if all.iter().any(is_open) {
            reply["container"]["id"].clone()
        } else {
            Value::Null
        };
        // A call in a response that was cut short will never get its result.
        let is_stranded = |block: &Value| !goes_on && is_open(block);
        let mut keeps_thread = task.threads == Some(true) && !all.iter().any(is_stranded);
        let mut kept: Vec<Value> = all
            .iter()
            .filter(|block| !is_blank(block) && !is_stranded(block))
            .cloned()
            .collect();
        // Thinking that led to nothing is of no use to a later turn.
        while !goes_on && kept.pop_if(|block| is_thinking(block)).is_some() {
            keeps_thread = false;
        }
        if !kept.is_empty() {
            self.history.push(message("assistant", kept));
        }
        self.thread = keeps_thread.then(|| Thread {
            last_message_id: reply["id"].clone(),
            length: self.history.len(),
            fixed,
        });
        Ok(reply)
    }

    fn run_tool(&self, call: &Value, report: &mut TurnReport) -> Value {
        let Some(tool) = self
            .task
            .tools
            .iter()
            .find(|tool| call["name"] == *tool.name)
        else {
            return json!({ "type": "tool_result", "tool_use_id": call["id"], "content": "no such tool", "is_error": true });
        };
        report
            .tool_calls
            .push(json!({ "name": tool.name, "input": call["input"] }));
        let content = match &tool.image {
            Some(image) => json!([text_block(&tool.result), image]),
            None => json!(tool.result),
        };
        json!({ "type": "tool_result", "tool_use_id": call["id"], "content": content })
    }

    /// Cuts only where a turn starts, so that no call is parted from its result.
    fn compact(&mut self, keep: usize) {
        let starts_turn = |index: &usize| {
            let message = &self.history[*index];
            message["role"] == "user"
                && of_type(items(&message["content"]), "tool_result")
                    .next()
                    .is_none()
        };
        let cut = (self.history.len().saturating_sub(keep)..self.history.len()).find(starts_turn);
        self.history.drain(..cut.unwrap_or(self.history.len()));
        self.thread = None;
    }

    fn forget(&mut self, is_unwanted: fn(&Value) -> bool) {
        self.history.retain_mut(|message| {
            let Value::Array(blocks) = &mut message["content"] else {
                return true;
            };
            blocks.retain(|block| !is_unwanted(block));
            !blocks.is_empty()
        });
    }
}

fn record(reply: &Value, report: &mut TurnReport) {
    let (content, usage) = (items(&reply["content"]), &reply["usage"]);
    report.stop_reason = reply["stop_reason"].as_str().map(String::from);
    report
        .text
        .extend(of_type(content, "text").filter_map(|block| block["text"].as_str()));
    report
        .advice
        .extend(of_type(content, "advisor_tool_result").map(|block| block["content"].clone()));
    report.usage.push(usage.clone());
    report.stop_details = Some(reply["stop_details"].clone()).filter(|details| !details.is_null());
    for block in of_type(content, "text") {
        report
            .citations
            .extend_from_slice(items(&block["citations"]));
    }

    let count = |call: &Value, key: &str| call[key].as_u64().unwrap_or(0);
    let input = |call: &Value| {
        count(call, "input_tokens")
            + count(call, "cache_read_input_tokens")
            + count(call, "cache_creation_input_tokens")
    };
    let billed = report.billed.get_or_insert_default();
    for call in usage["iterations"]
        .as_array()
        .map_or(std::slice::from_ref(usage), Vec::as_slice)
    {
        billed["input_tokens"] = (count(billed, "input_tokens") + input(call)).into();
        billed["output_tokens"] =
            (count(billed, "output_tokens") + count(call, "output_tokens")).into();
        if call["type"] != "advisor_message" {
            report.context_tokens = Some(input(call) + count(call, "output_tokens"));
        }
    }
}

fn message(role: &str, content: Vec<Value>) -> Value {
    json!({ "role": role, "content": content })
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn of_type<'a>(blocks: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks.iter().filter(move |block| block["type"] == kind)
}

/// The API sends such text, and refuses it.
fn is_blank(block: &Value) -> bool {
    block["text"]
        .as_str()
        .is_some_and(|text| text.trim().is_empty())
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn is_advisors(block: &Value) -> bool {
    block["type"] == "advisor_tool_result"
        || block["type"] == "server_tool_use" && block["name"] == "advisor"
}
