//! One session: what it holds, and how it takes the client's events. [`acting`] moves it on.

mod acting;

use std::collections::VecDeque;
use std::time::Instant;

use mockvisor_script::models::Model;
use serde_json::{Value, json};

use super::actions::{Action, Stop};
use super::collection::not_found;
use super::conversation::Conversation;
use super::definition::Agent;
use super::log::{Log, PRIMARY};
use super::thread::{Status, Thread, seconds, usage};
use super::{multiagent, over, text, time};
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::usage::Tokens;
use crate::routes::Context;
use crate::routes::error::ApiError;

pub(super) struct Session {
    /// The fields that only an update changes.
    pub shown: Value,
    pub agent: Agent,
    pub archived_ms: Option<u64>,
    /// As of when it last went idle.
    usage: Value,
    advisor: String,
    conversation: Conversation,
    pub log: Log,
    pub threads: Vec<Thread>,
    /// How much of the log a client has had the chance to know of.
    pub seen: usize,
    /// For the next exchange, since the engine may be asked between two of them.
    pub notes: Vec<String>,
    /// The steps that it has played, for the next exchange too.
    pub played: Vec<PlayedSteps>,
    actions: VecDeque<Action>,
    /// When the wait in progress ends, and its length in script time.
    wait: Option<(Instant, u64)>,
    /// The id of the event that started the model request in progress.
    request_start: Option<String>,
    /// How often the engine has been asked since the client last spoke.
    requests: usize,
    calls: Vec<ToolCall>,
    /// Messages that are not yet in the log.
    pub queued: Vec<Value>,
    /// Messages that are in the log, and play once the script's turn in progress has ended.
    joined: Vec<Value>,
}

struct ToolCall {
    event_id: String,
    call_id: String,
    result: Option<Value>,
}

impl Session {
    pub fn new(shown: Value, agent: Agent, model: &Model, now_ms: u64) -> Self {
        let mut usage = usage(Tokens::default(), 0);
        usage["cache_creation"] = Value::Null;
        let mut log = Log::new(text(&shown["id"]), now_ms);
        Self {
            shown,
            // A script that assumes the tool has no advisor to name, so the executor stands in.
            advisor: multiagent::advisor(&agent).unwrap_or(agent.model()).into(),
            conversation: Conversation::new(&agent, model),
            threads: vec![Thread::new(PRIMARY, agent.definition(), &mut log)],
            log,
            agent,
            archived_ms: None,
            usage,
            seen: 0,
            notes: Vec::new(),
            played: Vec::new(),
            actions: VecDeque::new(),
            wait: None,
            request_start: None,
            requests: 0,
            calls: Vec::new(),
            queued: Vec::new(),
            joined: Vec::new(),
        }
    }

    pub fn replace_agent(&mut self, agent: Agent, model: &Model) {
        self.conversation.replace_agent(&agent, model);
        self.threads[PRIMARY].agent = agent.definition();
        self.agent = agent;
    }

    /// Brings an idle session's clock up to the sandbox's.
    pub fn catch_up(&mut self, context: &Context) {
        if self.is_idle() {
            self.log.now_ms = self.log.now_ms.max(context.state.now_ms);
        }
    }

    pub fn describe(&self) -> Value {
        let primary = &self.threads[PRIMARY];
        let active_ms = self.threads.iter().map(|thread| thread.active_ms).sum();
        let changing = json!({
            "status": primary.status.as_str(),
            "usage": self.usage,
            "stats": {
                "active_seconds": seconds(active_ms),
                "duration_seconds": seconds(self.log.now_ms - primary.created_ms),
            },
            "created_at": time(primary.created_ms),
            "updated_at": time(self.log.now_ms),
        });
        let mut shown = over(self.shown.clone(), &changing);
        shown["archived_at"] = self.archived_ms.map(time).into();
        shown
    }

    pub fn describe_thread(&self, thread: &Thread) -> Value {
        thread.describe(
            text(&self.shown["id"]),
            &self.threads[PRIMARY].id,
            self.log.now_ms,
        )
    }

    /// With no id, the primary thread.
    pub fn find_thread(&self, id: Option<&str>) -> Result<usize, ApiError> {
        let Some(id) = id else { return Ok(PRIMARY) };
        self.threads
            .iter()
            .position(|thread| thread.id == id)
            .ok_or_else(|| not_found("thread", id))
    }

    /// The ids of the tool call events that have no result yet.
    pub fn awaited(&self) -> Vec<String> {
        self.calls
            .iter()
            .filter(|call| call.result.is_none())
            .map(|call| call.event_id.clone())
            .collect()
    }

    /// When something next happens by itself.
    pub fn due(&self) -> Option<Instant> {
        self.wait.map(|(due, _)| due)
    }

    pub fn is_idle(&self) -> bool {
        self.threads[PRIMARY].status == Status::Idle
    }

    pub fn answer_call(&mut self, event: Value) {
        let id = &event["custom_tool_use_id"];
        match self
            .calls
            .iter_mut()
            .find(|call| *id == call.event_id && call.result.is_none())
        {
            Some(call) => call.result = Some(event.clone()),
            None => self.note(format!(
                "The call {} is already over, so this result has no effect.",
                text(id)
            )),
        }
        self.log.publish([PRIMARY; 2], event);
    }

    /// Stops one consultation, or with the primary thread the whole turn.
    pub fn interrupt(&mut self, thread: usize) {
        if thread != PRIMARY {
            if self.threads[thread].status == Status::Running
                && let Some(Action::ConsultationEnd(mut abandoned)) = self.actions.pop_front()
            {
                self.wait = None;
                self.threads[thread].terminate(&Stop::EndTurn, &mut self.log);
                abandoned.result["content"] =
                    json!({ "type": "advisor_tool_result_error", "error_code": "unavailable" });
                self.conversation.add_output(abandoned.result);
            }
            return;
        }
        if self.is_idle() && self.calls.is_empty() {
            return;
        }
        self.interrupt_consultation();
        (self.wait, self.actions) = (None, VecDeque::new());
        self.end_request(Tokens::default(), false);
        for id in self.awaited() {
            let content = json!([{ "type": "text", "text": "The call was interrupted." }]);
            let closed = json!({ "custom_tool_use_id": id, "is_error": true, "content": content });
            self.log.emit("user.custom_tool_result", closed);
        }
        self.calls.clear();
        self.stop(Stop::EndTurn);
    }

    fn interrupt_consultation(&mut self) {
        if let Some(latest) = self.threads[PRIMARY + 1..].last() {
            self.interrupt(latest.index);
        }
    }

    /// Goes idle. While tool calls are open, they are the reason.
    pub fn stop(&mut self, mut stop: Stop) {
        if self.calls.is_empty() {
            self.conversation.close_turn();
        } else {
            stop = Stop::RequiresAction(self.awaited());
        }
        let tokens = self.threads.iter().map(|thread| thread.tokens).sum();
        let primary = &mut self.threads[PRIMARY];
        primary.announce(Status::Idle, stop.fields(), &mut self.log);
        self.usage = usage(tokens, primary.active_ms);
        self.log.emit(
            "session.usage",
            json!({ "budget": self.shown["budget"], "usage": self.usage }),
        );
        self.log.emit("session.status_idle", stop.fields());
    }

    pub fn resume(&mut self) {
        self.announce(Status::Running);
    }

    fn announce(&mut self, status: Status) {
        self.log.emit(
            &format!("session.status_{}", status.event_name()),
            json!({}),
        );
        self.threads[PRIMARY].announce(status, json!({}), &mut self.log);
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
