//! A session's threads: the primary one, and one for each consultation, with the events that tell of it.

use serde_json::{Value, json};

use super::actions::{Consultation, Stop, session_error};
use super::log::{Log, PRIMARY};
use super::{over, time};
use crate::protocol::usage::Tokens;

const ADVISOR_NAME: &str = "anthropic.advisor";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Idle,
    Running,
    Rescheduling,
    Terminated,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Rescheduling => "rescheduling",
            Self::Terminated => "terminated",
        }
    }

    /// The end of the type of the event that announces it.
    pub fn event_name(self) -> &'static str {
        match self {
            Self::Rescheduling => "rescheduled",
            other => other.as_str(),
        }
    }
}

pub(super) struct Thread {
    pub id: String,
    /// Its place among the session's threads.
    pub index: usize,
    pub status: Status,
    pub tokens: Tokens,
    /// The script time that it has waited through.
    pub active_ms: u64,
    pub created_ms: u64,
    pub updated_ms: u64,
    pub archived_ms: Option<u64>,
    pub agent: Value,
}

impl Thread {
    pub fn new(index: usize, agent: Value, log: &mut Log) -> Self {
        Self {
            id: log.new_id("sthr"),
            index,
            status: Status::Idle,
            tokens: Tokens::default(),
            active_ms: 0,
            created_ms: log.now_ms,
            updated_ms: log.now_ms,
            archived_ms: None,
            agent,
        }
    }

    pub fn start_consultation(index: usize, model: &str, log: &mut Log) -> Self {
        let mut thread = Self::new(index, json!({ "type": "advisor", "model": model }), log);
        let created = json!({ "agent_name": ADVISOR_NAME, "session_thread_id": thread.id, "workflow_run_id": null });
        log.emit("session.thread_created", created);
        thread.announce(Status::Running, json!({}), log);
        thread
    }

    pub fn end_consultation(
        &mut self,
        consultation: &Consultation,
        primary_id: &str,
        log: &mut Log,
    ) {
        let Consultation {
            result,
            tokens,
            said,
            late,
        } = consultation;
        if let Some(code) = result["content"]["error_code"].as_str() {
            let kind = match code {
                "overloaded" => "model_overloaded_error",
                "too_many_requests" => "model_rate_limited_error",
                _ => "model_request_failed_error",
            };
            let error = session_error(kind, &format!("The consultation failed: {code}."), false);
            log.emit_on([self.index; 2], "session.error", error);
            return self.terminate(&Stop::RetriesExhausted, log);
        }
        self.tokens = *tokens;
        let content = match result["content"]["text"].as_str() {
            Some(text) => json!([{ "type": "text", "text": text }]),
            None => json!([{ "type": "redacted" }]),
        };
        let sent = json!({ "to_session_thread_id": primary_id, "content": content });
        log.emit_on([self.index; 2], "agent.thread_message_sent", sent)
            .advice
            .clone_from(said);
        if *late {
            self.terminate(&Stop::EndTurn, log);
        }
        let received = json!({ "from_session_thread_id": self.id, "from_agent_name": ADVISOR_NAME, "content": content });
        log.emit("agent.thread_message_received", received)
            .advice
            .clone_from(said);
        log.new_bytes += said.as_ref().map_or(0, String::len);
        if !late {
            self.terminate(&Stop::EndTurn, log);
        }
    }

    pub fn terminate(&mut self, stop: &Stop, log: &mut Log) {
        self.announce(Status::Idle, stop.fields(), log);
        self.announce(Status::Terminated, json!({}), log);
    }

    pub fn announce(&mut self, status: Status, fields: Value, log: &mut Log) {
        let name = self.agent["name"].as_str().unwrap_or(ADVISOR_NAME);
        let fields = over(
            fields,
            &json!({ "agent_name": name, "session_thread_id": self.id }),
        );
        let kind = format!("session.thread_status_{}", status.event_name());
        self.updated_ms = log.emit_on([PRIMARY, self.index], &kind, fields).at_ms;
        self.status = status;
    }

    pub fn describe(&self, session_id: &str, primary_id: &str, now_ms: u64) -> Value {
        let has_run = self.updated_ms > self.created_ms;
        let has_usage = has_run && (self.index == PRIMARY || self.status == Status::Terminated);
        let until_ms = if self.status == Status::Terminated {
            self.updated_ms
        } else {
            now_ms
        };
        let stats = json!({
            "active_seconds": seconds(self.active_ms),
            "duration_seconds": seconds(until_ms - self.created_ms),
            "startup_seconds": 0,
        });
        json!({
            "id": self.id,
            "type": "session_thread",
            "session_id": session_id,
            "parent_thread_id": (self.index != PRIMARY).then_some(primary_id),
            "workflow_run_id": null,
            "agent": self.agent,
            "status": self.status.as_str(),
            "stats": has_run.then_some(stats),
            "usage": has_usage.then(|| usage(self.tokens, self.active_ms)),
            "created_at": time(self.created_ms),
            "updated_at": time(self.updated_ms),
            "archived_at": self.archived_ms.map(time),
        })
    }
}

/// The fake knows no prices, so nothing has a cost.
pub(super) fn usage(tokens: Tokens, active_ms: u64) -> Value {
    json!({
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation": tokens.cache_creation,
        "active_seconds": seconds(active_ms),
        "list_cost": { "amount": "0", "currency": "USD" },
        "server_tool_use": { "web_search_requests": 0, "web_fetch_requests": 0 },
    })
}

pub(super) fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}
