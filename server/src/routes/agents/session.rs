//! One session: it takes the client's events, and acts out the actions that are due by a given moment.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::{Value, json};

use super::actions::{self, Action, Stop, session_error};
use super::agent::Agent;
use super::conversation::Conversation;
use super::log::{Log, PRIMARY};
use super::store::not_found;
use super::thread::{Status, Thread, seconds, usage};
use super::{multiagent, over, text, time};
use crate::limits::MAX_TURN_REQUESTS;
use crate::models::Model;
use crate::protocol::ADVISOR_BETA;
use crate::protocol::block::{BlockKind, kind_of};
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::time::{Moment, real_time};
use crate::protocol::usage::Tokens;
use crate::routes::Context;
use crate::routes::engine::Headers;
use crate::routes::error::ApiError;
use crate::routes::parse;
use crate::rules::Purpose;
use crate::script::step::Break;

pub(super) struct Session {
    /// The fields that never change.
    shown: Value,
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
    /// Messages that wait for the turn in progress to end.
    pub queued: Vec<Value>,
}

struct ToolCall {
    event_id: String,
    call_id: String,
    result: Option<Value>,
}

impl Session {
    pub fn new(shown: Value, agent: &Agent, model: &Model, now_ms: u64) -> Self {
        let mut log = Log::new(text(&shown["id"]), now_ms);
        Self {
            shown,
            // A script that assumes the tool has no advisor to name, so the executor stands in.
            advisor: multiagent::advisor(agent).unwrap_or(agent.model()).into(),
            conversation: Conversation::new(agent, model),
            threads: vec![Thread::new(PRIMARY, agent.definition(), &mut log)],
            log,
            seen: 0,
            notes: Vec::new(),
            played: Vec::new(),
            actions: VecDeque::new(),
            wait: None,
            request_start: None,
            requests: 0,
            calls: Vec::new(),
            queued: Vec::new(),
        }
    }

    pub fn describe(&self) -> Value {
        let primary = &self.threads[PRIMARY];
        let active_ms = self.threads.iter().map(|thread| thread.active_ms).sum();
        let changing = json!({
            "status": primary.status,
            "usage": usage(self.threads.iter().map(|thread| thread.tokens).sum(), primary.active_ms),
            "stats": {
                "active_seconds": seconds(active_ms),
                "duration_seconds": seconds(self.log.now_ms - primary.created_ms),
            },
            "created_at": time(primary.created_ms),
            "updated_at": time(self.log.now_ms),
        });
        over(self.shown.clone(), &changing)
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

    /// Acts out everything that is due by `now`.
    pub fn advance(&mut self, context: &mut Context, now: Moment) {
        // Each wait counts from the end of the one before, so that lateness does not add up.
        let mut reached = now.at;
        while self.due().is_none_or(|due| due <= now.at) {
            if let Some((due, ms)) = self.wait.take() {
                reached = due;
                self.log.now_ms += ms;
                let running = self
                    .threads
                    .iter_mut()
                    .filter(|thread| thread.status == Status::Running);
                running.for_each(|thread| thread.active_ms += ms);
            }
            match self.actions.pop_front() {
                Some(action) => self.act(action, context, Moment { at: reached, ..now }),
                None if self.take_up_input() => {}
                None => break,
            }
        }
    }

    /// Sets an idle session running, if it has what it was waiting for.
    fn take_up_input(&mut self) -> bool {
        if !self.awaited().is_empty() || self.calls.is_empty() && self.queued.is_empty() {
            return false;
        }
        if self.calls.is_empty() {
            for message in std::mem::take(&mut self.queued) {
                self.conversation.add_message(&message);
                self.log.publish([PRIMARY; 2], message);
            }
        }
        for call in self.calls.drain(..) {
            self.conversation
                .add_result(&call.call_id, &call.result.unwrap_or_default());
        }
        self.requests = 0;
        self.actions.extend([Action::Resume, Action::Ask(0)]);
        true
    }

    fn act(&mut self, action: Action, context: &mut Context, now: Moment) {
        match action {
            Action::Ask(failed_before) => self.actions = self.ask(context, failed_before).into(),
            Action::Wait(0) => {}
            Action::Wait(ms) => self.wait = Some((now.at + real_time(ms, now.speed), ms)),
            Action::RequestStart => {
                self.request_start = Some(
                    self.log
                        .emit("span.model_request_start", json!({}))
                        .id
                        .clone(),
                );
            }
            Action::RequestEnd(tokens) => self.end_request(tokens, false),
            Action::Output(block) => self.output(block),
            Action::ConsultationStart => {
                let thread =
                    Thread::start_consultation(self.threads.len(), &self.advisor, &mut self.log);
                self.threads.push(thread);
            }
            Action::ConsultationEnd(consultation) => {
                if let [primary, .., thread] = &mut self.threads[..] {
                    thread.end_consultation(&consultation, &primary.id, &mut self.log);
                }
                self.conversation.add_output(consultation.result);
            }
            Action::Failure(error) => {
                self.end_request(Tokens::default(), true);
                self.log.emit("session.error", error);
            }
            Action::Reschedule => self.announce(
                Status::Rescheduling,
                "session.status_rescheduled",
                json!({}),
            ),
            Action::Resume => self.announce(Status::Running, "session.status_running", json!({})),
            Action::Stop(stop) => self.stop(stop),
        }
    }

    fn ask(&mut self, context: &mut Context, failed_before: u32) -> Vec<Action> {
        self.requests += 1;
        if self.requests > MAX_TURN_REQUESTS {
            let message = format!(
                "mockvisor: a turn pauses or retries at most {MAX_TURN_REQUESTS} times in a row."
            );
            let error = session_error("tool_use_limit_reached_error", &message, false);
            return vec![Action::Failure(error), Action::Stop(Stop::RetriesExhausted)];
        }
        let request = self.conversation.request();
        let headers = Headers {
            betas: ADVISOR_BETA,
            version: None,
        };
        let answer = parse(&request)
            .and_then(|body| context.create_message(&body, headers, Purpose::Message));
        for note in std::mem::take(&mut context.annotations.notes) {
            self.note(note);
        }
        self.played.append(&mut context.annotations.played);
        let error = match answer.map(|served| served.response) {
            Ok(response) => match response.cut {
                None => return actions::of_message(&response.message),
                Some(cut) if cut.how == Break::Error => ApiError::of_cut(cut),
                Some(_) => ApiError::with_status(500, "The model's response broke off."),
            },
            Err(error) => error,
        };
        let actions = actions::of_error(&error, failed_before);
        if let Some(broken) = error.into_violation() {
            self.note(format!(
                "The model request was refused by {}: {}",
                broken.rule.as_str(),
                broken.message
            ));
        }
        actions
    }

    fn output(&mut self, block: Value) {
        match kind_of(&block) {
            BlockKind::Text if text(&block["text"]).trim().is_empty() => return,
            BlockKind::Text => {
                self.log.emit(
                    "agent.message",
                    json!({ "content": [{ "type": "text", "text": block["text"] }] }),
                );
            }
            BlockKind::Thinking | BlockKind::RedactedThinking => {
                _ = self.log.emit("agent.thinking", json!({}))
            }
            BlockKind::ToolUse => {
                let call = json!({
                    "name": block["name"], "input": block["input"],
                    "evaluated_permission": "allow", "evaluation": { "type": "always_allow" },
                });
                let event_id = self.log.emit("agent.custom_tool_use", call).id.clone();
                self.calls.push(ToolCall {
                    event_id,
                    call_id: text(&block["id"]).into(),
                    result: None,
                });
            }
            _ => {}
        }
        self.log.new_bytes += block.to_string().len();
        self.conversation.add_output(block);
    }

    fn end_request(&mut self, tokens: Tokens, is_error: bool) {
        let Some(start) = self.request_start.take() else {
            return;
        };
        let primary = &mut self.threads[PRIMARY];
        primary.tokens = [primary.tokens, tokens].into_iter().sum();
        let model_usage = json!({
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_written(),
        });
        let fields = json!({ "model_request_start_id": start, "is_error": is_error, "model_usage": model_usage });
        self.log.emit("span.model_request_end", fields);
    }

    /// Goes idle. While tool calls are open, they are the reason.
    pub fn stop(&mut self, mut stop: Stop) {
        if self.calls.is_empty() {
            self.conversation.close_turn();
        } else {
            stop = Stop::RequiresAction(self.awaited());
        }
        self.announce(Status::Idle, "session.status_idle", stop.fields());
    }

    fn announce(&mut self, status: Status, kind: &str, fields: Value) {
        let primary = &mut self.threads[PRIMARY];
        (primary.status, primary.updated_ms) = (status, self.log.emit(kind, fields).at_ms);
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
