//! What the exchanges of a run show of its program: the answers that it got, and the calls that it ran.

use std::collections::{HashMap, VecDeque};

use mockvisor_server::Exchange;
use serde_json::Value;

use crate::judge::blocks::list;
use crate::judge::reply::blocks;

/// A client call for which the program sent a result.
pub(super) struct AnsweredCall {
    /// The name and the input, as the program sent them back, such as `read {"path":"a"}`.
    pub call: String,
    /// What the user said last before it, without digits, since those may be a time.
    pub prompt: String,
    pub is_error: bool,
    /// The request that has the result.
    pub request: u64,
}

/// Whether a script's steps made the response, and all of it was sent.
pub(super) fn is_served_whole(exchange: &Exchange) -> bool {
    let response = &exchange.response;
    response.body["type"] == "message" && response.cut.is_none() && !exchange.played.is_empty()
}

/// The variations that changed the response, as indexes into the script's `vary`.
pub(super) fn varied_by(exchange: &Exchange) -> impl Iterator<Item = usize> {
    let parts = exchange.played.iter();
    parts.flat_map(|part| part.varied_by.iter().copied())
}

/// The text blocks of these responses.
pub(super) fn texts<'a>(exchanges: impl Iterator<Item = &'a Exchange>) -> Vec<&'a str> {
    let blocks = exchanges.flat_map(blocks);
    blocks.filter_map(|block| block["text"].as_str()).collect()
}

/// Whether the response ends its turn, rather than asking for tools or pausing.
pub(super) fn ends_turn(exchange: &Exchange) -> bool {
    let reason = &exchange.response.body["stop_reason"];
    reason != "tool_use" && reason != "pause_turn"
}

pub(super) fn messages(exchange: &Exchange) -> &[Value] {
    list(&exchange.request.full_body()["messages"])
}

/// A call counts once for each time that it was served and then answered, so a retry that sends a result again adds none.
pub(super) fn answered_calls(exchanges: &[Exchange]) -> Vec<AnsweredCall> {
    let mut waiting: HashMap<&Value, VecDeque<&Value>> = HashMap::new();
    let mut answered = Vec::new();
    for exchange in exchanges {
        let messages = messages(exchange);
        let newest = messages
            .iter()
            .rev()
            .take_while(|message| message["role"] != "assistant");
        for result in newest.flat_map(|message| list(&message["content"])) {
            let id = &result["tool_use_id"];
            let Some(served) = waiting.get_mut(id).and_then(VecDeque::pop_front) else {
                continue;
            };
            let mut sent = messages
                .iter()
                .rev()
                .flat_map(|message| list(&message["content"]));
            let mut call = sent
                .find(|block| block["id"] == *id)
                .unwrap_or(served)
                .clone();
            call.sort_all_objects();
            answered.push(AnsweredCall {
                call: format!(
                    "{} {}",
                    call["name"].as_str().unwrap_or_default(),
                    call["input"]
                ),
                prompt: prompt(messages).replace(char::is_numeric, ""),
                is_error: result["is_error"] == true,
                request: exchange.number,
            });
        }
        if is_served_whole(exchange) && exchange.response.body["stop_reason"] == "tool_use" {
            for call in blocks(exchange)
                .iter()
                .filter(|block| block["type"] == "tool_use")
            {
                waiting.entry(&call["id"]).or_default().push_back(call);
            }
        }
    }
    answered
}

/// The text of the last user message that holds no tool result.
fn prompt(messages: &[Value]) -> String {
    let is_prompt = |message: &&Value| {
        let mut blocks = list(&message["content"]).iter();
        message["role"] == "user" && blocks.all(|block| block["type"] != "tool_result")
    };
    let content = messages
        .iter()
        .rfind(is_prompt)
        .map_or(&Value::Null, |message| &message["content"]);
    let texts = list(content).iter().map(|block| &block["text"]);
    texts.chain([content]).filter_map(Value::as_str).collect()
}
