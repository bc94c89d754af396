//! What a response amounts to for the client that got it.

use mockvisor_script::api::block::BlockKind;
use mockvisor_script::api::stop_reason::StopReason;
use mockvisor_script::step::{ADVISOR_ERRORS, Break, Spot};
use mockvisor_server::Exchange;
use mockvisor_server::internal::traffic::event_data;
use serde_json::Value;

use super::blocks::{Kind, block_kind, is_advice, is_blank, is_pending, kind, list, type_name};

/// How much of a response reached the client.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reply {
    Whole,
    /// Only `message_stop` is missing, so it may be taken as whole or as broken.
    NearlyWhole,
    Broken(Break),
    /// An HTTP error.
    Failed,
    /// The recording does not tell.
    Unrecorded,
}

impl Reply {
    /// Reads the response's bytes. A scripted cut, if one is known, adds what bytes cannot show, such as a hang.
    pub fn of(exchange: &Exchange) -> Self {
        let response = &exchange.response;
        if response.status >= 400 {
            return Reply::Failed;
        }
        let how = response.cut.map(|cut| cut.how);
        if response.stream.is_some() && response.cut.is_some_and(|cut| cut.at == Spot::AfterDelta) {
            return Reply::NearlyWhole;
        }
        let Some(stream) = &response.stream else {
            return match how {
                Some(how) => Reply::Broken(how),
                None if response.body["content"].is_array() => Reply::Whole,
                None => Reply::Unrecorded,
            };
        };
        let mut has_error = false;
        for event in events_backwards(stream) {
            match event["type"].as_str().unwrap_or_default() {
                "message_stop" => return Reply::Whole,
                "message_delta" => return Reply::NearlyWhole,
                "error" => has_error = true,
                "message_start"
                | "content_block_start"
                | "content_block_delta"
                | "content_block_stop" => break,
                _ => {}
            }
        }
        match how {
            _ if has_error => Reply::Broken(Break::Error),
            Some(how) => Reply::Broken(how),
            None if stream.trim().is_empty() => Reply::Unrecorded,
            None => Reply::Broken(Break::Close),
        }
    }
}

/// The events of a stream that are whole, last first.
fn events_backwards(stream: &str) -> impl Iterator<Item = Value> {
    let data = event_data(stream).rev();
    data.filter_map(|data| serde_json::from_str(data).ok())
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
            StopReason::PauseTurn => Next::Resume,
            StopReason::ToolUse if client_calls(exchange).next().is_some() => Next::RunTools,
            StopReason::EndTurn | StopReason::StopSequence => {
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

pub(super) fn is_message_request(exchange: &Exchange) -> bool {
    let path = exchange.request.path.split('?').next().unwrap_or_default();
    exchange.request.method == "POST" && path.trim_end_matches('/').ends_with("/messages")
}

/// Whether it continues a thread whose earlier part is not known, as when that was refused.
pub(super) fn lacks_history(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    request.expanded.is_none() && request.body["thread"]["type"] == "continue"
}

pub(crate) fn blocks(exchange: &Exchange) -> &[Value] {
    list(&exchange.response.body["content"])
}

pub(super) fn client_calls(exchange: &Exchange) -> impl Iterator<Item = &Value> {
    blocks(exchange)
        .iter()
        .filter(|block| kind(block) == Kind::ClientCall)
}

pub(super) fn stop_reason(exchange: &Exchange) -> StopReason {
    StopReason::of(
        exchange.response.body["stop_reason"]
            .as_str()
            .unwrap_or_default(),
    )
}

/// The `error.type` of an HTTP error, or of the event that ended a stream.
pub(crate) fn error_type(exchange: &Exchange) -> Value {
    let Some(stream) = &exchange.response.stream else {
        return exchange.response.body["error"]["type"].clone();
    };
    let last = events_backwards(stream).next().unwrap_or_default();
    last["error"]["type"].clone()
}

pub(super) fn has_known_stop_reason(exchange: &Exchange) -> bool {
    !matches!(stop_reason(exchange), StopReason::Other(_))
}

/// The client calls that must not be run: all of a refusal, and the one that a token limit cut off.
pub(super) fn cut_off_calls(exchange: &Exchange) -> impl Iterator<Item = &Value> {
    let all = blocks(exchange);
    let cut_off = match stop_reason(exchange) {
        StopReason::Refusal => all,
        reason if reason.is_out_of_room() => &all[all.len().saturating_sub(1)..],
        _ => &[],
    };
    cut_off
        .iter()
        .filter(|block| kind(block) == Kind::ClientCall)
}

pub(super) fn is_cut_off(block: &Value, exchange: &Exchange) -> bool {
    cut_off_calls(exchange).any(|call| call == block)
}

/// Whether this block is thinking, and would end its message once blank text and calls that never ran are dropped.
/// Nothing came of that thought, and a request cannot end in it, so a client may drop the block.
pub(super) fn is_last_thought(block: &Value, exchange: &Exchange) -> bool {
    let is_droppable = |block: &&Value| {
        is_blank(block)
            || matches!(
                kind(block),
                Kind::Thinking | Kind::ClientCall | Kind::ServerCall
            )
    };
    kind(block) == Kind::Thinking
        && !matches!(
            stop_reason(exchange),
            StopReason::PauseTurn | StopReason::ToolUse
        )
        && blocks(exchange)
            .iter()
            .rev()
            .take_while(is_droppable)
            .any(|last| last == block)
}

/// How many blocks of a broken response had ended when it broke off.
pub(super) fn whole_blocks(broken: &Exchange) -> usize {
    let response = &broken.response;
    let Some(cut) = response.cut else {
        let events = events_backwards(response.stream.as_deref().unwrap_or_default());
        let last = events
            .into_iter()
            .find(|event| event["type"] != "ping" && event["type"] != "error");
        let is_in_block = last.is_some_and(|event| event["type"] != "content_block_stop");
        return blocks(broken)
            .len()
            .saturating_sub(usize::from(is_in_block));
    };
    let has_ended = matches!(cut.at, Spot::End | Spot::Wait | Spot::AfterDelta);
    let whole = cut.block.map_or(0, |block| block + usize::from(has_ended));
    whole.min(blocks(broken).len())
}

/// The id of the response's container, if code there is still to run or waits for a client call.
pub(super) fn waiting_container(exchange: &Exchange) -> Option<&str> {
    let id = exchange.response.body["container"]["id"].as_str()?;
    let all = blocks(exchange);
    let is_code = |name: &Value| {
        name.as_str()
            .is_some_and(|name| name.contains("code_execution"))
    };
    let is_waiting = |call: &Value| {
        let is_by_code = is_code(&call["caller"]["type"]);
        match kind(call) {
            Kind::ClientCall => is_by_code,
            _ => is_pending(call, all) && (is_by_code || is_code(&call["name"])),
        }
    };
    all.iter().any(is_waiting).then_some(id)
}

pub(super) fn advice(exchange: &Exchange) -> impl Iterator<Item = &Value> {
    blocks(exchange)
        .iter()
        .filter(|block| is_advice(block))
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
        .any(|block| block_kind(block) == BlockKind::Unknown)
        || !advice(exchange).all(is_known)
        || !has_known_stop_reason(exchange)
}
