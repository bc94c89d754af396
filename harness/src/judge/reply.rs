//! What a response amounts to for the client that got it.

use mockvisor_server::Exchange;
use mockvisor_server::internal::STOP_REASONS;
use mockvisor_server::internal::step::{ADVISOR_ERRORS, Break, Spot};
use serde_json::Value;

use super::blocks::{Kind, is_blank, kind, list, type_name};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reply {
    Whole,
    /// Only `message_stop` is missing, so it may be taken as whole or as broken.
    NearlyWhole,
    Broken(Break),
    Failed,
}

impl Reply {
    pub fn of(exchange: &Exchange) -> Self {
        let response = &exchange.response;
        match response.cut {
            _ if response.status != 200 => Reply::Failed,
            Some(cut) if cut.at == Spot::AfterDelta && response.stream.is_some() => {
                Reply::NearlyWhole
            }
            Some(cut) => Reply::Broken(cut.how),
            None => Reply::Whole,
        }
    }
}

/// What the protocol asks of the client after a whole response.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Resume,
    RunTools,
    Stop,
    /// The model said nothing. Asking it again is a choice that some frameworks make.
    Empty,
    /// The answer was cut short or refused. To return it, to raise and to ask again are all sound.
    Unfinished,
}

impl Next {
    pub fn after(exchange: &Exchange) -> Self {
        match stop_reason(exchange) {
            "pause_turn" => Next::Resume,
            "tool_use"
                if blocks(exchange)
                    .iter()
                    .any(|block| kind(block) == Kind::ClientCall) =>
            {
                Next::RunTools
            }
            "end_turn" | "stop_sequence" => {
                let last = blocks(exchange)
                    .iter()
                    .rfind(|block| !is_blank(block) && kind(block) != Kind::Thinking);
                if last.is_some_and(|block| kind(block) == Kind::Text) {
                    Next::Stop
                } else {
                    Next::Empty
                }
            }
            _ => Next::Unfinished,
        }
    }
}

pub(super) fn is_message_request(exchange: &&Exchange) -> bool {
    let path = exchange.request.path.split('?').next().unwrap_or_default();
    exchange.request.method == "POST" && path.trim_end_matches('/').ends_with("/messages")
}

pub(super) fn blocks(exchange: &Exchange) -> &[Value] {
    list(&exchange.response.body["content"])
}

pub(super) fn stop_reason(exchange: &Exchange) -> &str {
    exchange.response.body["stop_reason"]
        .as_str()
        .unwrap_or_default()
}

/// The `error.type` of an HTTP error, or of the event that ended a stream.
pub(crate) fn error_type(exchange: &Exchange) -> Value {
    let Some(stream) = &exchange.response.stream else {
        return exchange.response.body["error"]["type"].clone();
    };
    let last_data = stream
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("data:"));
    let event: Value = last_data
        .and_then(|data| serde_json::from_str(data).ok())
        .unwrap_or_default();
    event["error"]["type"].clone()
}

pub(super) fn advice(exchange: &Exchange) -> impl Iterator<Item = &Value> {
    blocks(exchange)
        .iter()
        .filter(|block| type_name(block) == "advisor_tool_result")
        .map(|block| &block["content"])
}

pub(super) fn has_pings_in_a_wait(exchange: &Exchange) -> bool {
    exchange.response.waits.iter().any(|wait| wait.pings > 0)
}

/// Whether it holds a block, a variant of advice or a stop reason that no client knows yet.
pub(super) fn has_unknown_content(exchange: &Exchange) -> bool {
    let is_known = |content: &Value| match type_name(content) {
        "advisor_result" | "advisor_redacted_result" => true,
        _ => ADVISOR_ERRORS
            .iter()
            .any(|code| content["error_code"] == *code),
    };
    blocks(exchange)
        .iter()
        .any(|block| kind(block) == Kind::Unknown)
        || !advice(exchange).all(is_known)
        || !STOP_REASONS.contains(&stop_reason(exchange))
}
