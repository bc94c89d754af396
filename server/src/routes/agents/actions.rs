//! Turns the engine's answer into actions: what happens in the session, in order, with the waits between.

use serde_json::{Value, json};

use crate::protocol::block::BlockKind;
use crate::protocol::message::{Block, Message};
use crate::protocol::stop_reason::StopReason;
use crate::protocol::usage::Tokens;
use crate::routes::error::ApiError;

/// How often the platform tries a failed model request again. The real number is not known.
const RETRIES: u32 = 3;

pub(super) enum Action {
    /// The conversation so far goes to the engine. The number counts the failed attempts before.
    Ask(u32),
    Wait(u64),
    RequestStart,
    RequestEnd(Tokens),
    /// A block for the history, and perhaps for the client.
    Output(Value),
    ConsultationStart,
    ConsultationEnd(Consultation),
    /// A model request failed, with this `error`.
    Failure(Value),
    Reschedule,
    Resume,
    Stop(Stop),
}

pub(super) struct Consultation {
    /// The `advisor_tool_result` block.
    pub result: Value,
    pub tokens: Tokens,
    /// What the advisor said, redacted or not.
    pub said: Option<String>,
    pub late: bool,
}

pub(super) enum Stop {
    EndTurn,
    RequiresAction(Vec<String>),
    RetriesExhausted,
    /// With the message's `stop_details`.
    Refusal(Value),
}

impl Stop {
    /// The fields of an idle event.
    pub fn fields(&self) -> Value {
        let (reason, details) = match self {
            Stop::EndTurn => (json!({ "type": "end_turn" }), Value::Null),
            Stop::RequiresAction(ids) => (
                json!({ "type": "requires_action", "event_ids": ids }),
                Value::Null,
            ),
            Stop::RetriesExhausted => (json!({ "type": "retries_exhausted" }), Value::Null),
            Stop::Refusal(why) => (
                json!({ "type": "refusal" }),
                json!({ "type": "refusal", "category": why["category"], "explanation": why["explanation"] }),
            ),
        };
        json!({ "stop_reason": reason, "stop_details": details })
    }
}

/// Each of the executor's iterations is a model request, and each of the advisor's a consultation.
pub(super) fn of_message(message: &Message) -> Vec<Action> {
    let mut iterations = message.usage.iterations.iter().peekable();
    let mut spent = |by_advisor: bool| {
        let next = iterations.next_if(|iteration| iteration.kind.is_counted() != by_advisor);
        next.map(|iteration| iteration.tokens).unwrap_or_default()
    };
    let mut actions = Vec::new();
    let mut in_request = false;
    for block in message.blocks.iter().filter(|block| is_whole(block)) {
        match (in_request, block.content.is_server_result()) {
            (true, true) => actions.push(Action::RequestEnd(spent(false))),
            (false, false) => actions.push(Action::RequestStart),
            _ => {}
        }
        in_request = !block.content.is_server_result();
        let written = json!(block);
        if block.content.kind() == BlockKind::AdvisorToolResult {
            let failed = written["content"]["error_code"].is_string();
            let consultation = Consultation {
                result: written,
                tokens: if failed {
                    Tokens::default()
                } else {
                    spent(true)
                },
                said: block.advice.as_ref().map(|advice| advice.text.clone()),
                late: block.advice.as_ref().is_some_and(|advice| advice.late),
            };
            actions.extend([
                Action::ConsultationStart,
                Action::Wait(block.wait_ms),
                Action::ConsultationEnd(consultation),
            ]);
        } else {
            actions.extend([Action::Wait(block.wait_ms), Action::Output(written)]);
        }
    }
    actions.extend((!in_request).then_some(Action::RequestStart));
    actions.push(Action::Wait(message.final_wait_ms));
    actions.push(Action::RequestEnd(
        iterations.map(|iteration| iteration.tokens).sum(),
    ));
    actions.push(match message.stop_reason {
        StopReason::PauseTurn => Action::Ask(0),
        StopReason::Refusal => Action::Stop(Stop::Refusal(message.extra("stop_details").clone())),
        _ => Action::Stop(Stop::EndTurn),
    });
    actions
}

/// A call that `max_tokens` left half written never runs.
fn is_whole(block: &Block) -> bool {
    block.partial.is_none()
}

/// The platform is the Messages client here, so it is the one that retries.
pub(super) fn of_error(error: &ApiError, failed_before: u32) -> Vec<Action> {
    let head = error.reply(Default::default()).head;
    let retries = failed_before < RETRIES && head.should_retry.unwrap_or(head.status >= 500);
    let kind = match head.status {
        402 => "billing_error",
        429 => "model_rate_limited_error",
        529 => "model_overloaded_error",
        _ => "model_request_failed_error",
    };
    let mut actions = vec![
        Action::RequestStart,
        Action::Failure(session_error(kind, error.message(), retries)),
    ];
    if retries {
        let wait = Action::Wait(head.retry_after_ms.unwrap_or(0));
        actions.extend([
            Action::Reschedule,
            wait,
            Action::Resume,
            Action::Ask(failed_before + 1),
        ]);
    } else {
        actions.push(Action::Stop(Stop::RetriesExhausted));
    }
    actions
}

pub(super) fn session_error(kind: &str, message: &str, retries: bool) -> Value {
    let status = if retries { "retrying" } else { "exhausted" };
    json!({ "error": { "type": kind, "message": message, "retry_status": { "type": status } } })
}
