//! A running session: it asks the engine, and acts out the actions that are due by a given moment.

use mockvisor_script::step::Break;
use serde_json::{Value, json};

use super::{Session, ToolCall};
use crate::limits::MAX_TURN_REQUESTS;
use crate::protocol::ADVISOR_BETA;
use crate::protocol::block::{BlockKind, kind_of};
use crate::protocol::time::{Moment, real_time};
use crate::protocol::usage::Tokens;
use crate::routes::agents::actions::{self, Action, Stop, session_error};
use crate::routes::agents::log::PRIMARY;
use crate::routes::agents::text;
use crate::routes::agents::thread::{Status, Thread};
use crate::routes::engine::Headers;
use crate::routes::error::ApiError;
use crate::routes::{Context, parse};
use crate::rules::Purpose;

impl Session {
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
        let has_messages = !self.queued.is_empty() || !self.joined.is_empty();
        if !self.awaited().is_empty() || self.calls.is_empty() && !has_messages {
            return false;
        }
        self.resume();
        self.log_queued();
        if self.calls.is_empty() {
            self.start_turn();
        }
        for call in self.calls.drain(..) {
            self.conversation
                .add_result(&call.call_id, &call.result.unwrap_or_default());
        }
        self.requests = 0;
        self.actions.push_back(Action::Ask(0));
        true
    }

    fn log_queued(&mut self) {
        for message in std::mem::take(&mut self.queued) {
            self.log.publish([PRIMARY; 2], message.clone());
            self.joined.push(message);
        }
    }

    fn start_turn(&mut self) {
        for message in std::mem::take(&mut self.joined) {
            self.conversation.add_message(&message);
        }
    }

    /// A message that came meanwhile is answered without the session going idle in between.
    fn end_turn(&mut self) {
        if !self.calls.is_empty() || self.queued.is_empty() && self.joined.is_empty() {
            return self.stop(Stop::EndTurn);
        }
        self.conversation.close_turn();
        self.log_queued();
        self.start_turn();
        self.requests = 0;
        self.actions.push_back(Action::Ask(0));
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
                self.log_queued();
            }
            Action::Failure(error) => {
                self.end_request(Tokens::default(), true);
                self.log.emit("session.error", error);
            }
            Action::Reschedule => self.announce(Status::Rescheduling),
            Action::Resume => self.resume(),
            Action::Stop(Stop::EndTurn) => self.end_turn(),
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
            .and_then(|body| context.create_message(&body, headers, Purpose::Message, None));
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

    pub(super) fn end_request(&mut self, tokens: Tokens, is_error: bool) {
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
}
