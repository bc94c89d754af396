//! The parts of one saved exchange that a script is made from.

use std::time::Duration;

use mockvisor_script::step::Fail;
use mockvisor_script::text::{KEY_REMOVED, redact_keys};
use mockvisor_server::internal::traffic::Wait;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::judge::blocks::list;
use crate::traffic::Saved;
use crate::traffic::message::Assembled;

pub(super) const LONGEST_WAIT_MS: u64 = 24 * 60 * 60 * 1000;

/// What a client is taken to ask for when its request was not saved.
const MODEST_MAX_TOKENS: u64 = 1024;
/// A `when` condition keeps this much of a text, which is enough to tell it from others.
const KEPT_CHARS: usize = 4_000;

pub(super) struct Call {
    /// Its place in the order of arrival. A log is read a conversation at a time, which is another order.
    pub number: u64,
    /// Empty if the request was not saved.
    pub asked: Asked,
    pub has_request: bool,
    pub answer: Answer,
}

#[derive(Default)]
pub(super) struct Asked {
    pub opening: Opening,
    /// A hash of the request's history.
    pub history: u64,
    /// How many messages the conversation has so far.
    pub length: usize,
}

/// What tells one turn from another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Opening {
    /// Counted from 1.
    pub turn: usize,
    pub user_text: String,
    /// The user's text in the conversation's first turn.
    pub first_text: String,
    pub system_text: String,
    pub model: String,
}

// Nearly every answer is a reply, so a box would save nothing.
#[allow(clippy::large_enum_variant)]
pub(super) enum Answer {
    Failure(Fail),
    Reply(Reply),
}

pub(super) struct Reply {
    pub message: Assembled,
    pub waits: Vec<Wait>,
    /// Text must be written as `raw`, since `say` would cut it at `max_tokens` or drop a start that repeats the
    /// prefill.
    pub needs_exact_text: bool,
    /// `None` if the request was not saved.
    pub asked_model: Option<String>,
}

impl Call {
    /// `previous` is the call that a thread's continuation goes on from.
    pub fn of(saved: &Saved, previous: Option<&Call>) -> Result<Self, String> {
        let body = saved.asked();
        let answer = if saved.status() >= 400 {
            Answer::Failure(failure(saved))
        } else {
            let message = saved.message()?;
            Answer::Reply(Reply {
                needs_exact_text: may_be_cut_short(&message, body) || has_prefill(body),
                asked_model: body["model"].as_str().map(Into::into),
                waits: saved.exchange.response.waits.clone(),
                message,
            })
        };
        let previous = previous
            .filter(|call| call.has_request)
            .map(|call| &call.asked);
        let asked = body["messages"]
            .as_array()
            .map(|messages| Asked::of(body, messages, previous));
        Ok(Self {
            number: saved.number,
            has_request: asked.is_some(),
            asked: asked.unwrap_or_default(),
            answer,
        })
    }

    /// The id of its response, by which a thread is continued.
    pub fn message_id(&self) -> Option<&str> {
        match &self.answer {
            Answer::Reply(reply) => reply.message.head.get("id")?.as_str(),
            Answer::Failure(_) => None,
        }
    }

    /// Roughly the bytes that it takes.
    pub fn size(&self) -> usize {
        let opening = &self.asked.opening;
        let asked = opening.user_text.len()
            + opening.first_text.len()
            + opening.system_text.len()
            + opening.model.len();
        let answer = match &self.answer {
            Answer::Failure(fail) => fail.message.as_ref().map_or(0, String::len),
            Answer::Reply(Reply { message, waits, .. }) => {
                let json = serde_json::to_vec(&(&message.head, &message.blocks, waits));
                json.map_or(0, |json| json.len()) + 16 * message.pings.as_ref().map_or(0, Vec::len)
            }
        };
        // Little of the request's text is written to the script.
        64 + asked / 8 + answer
    }
}

impl Asked {
    fn of(body: &Value, messages: &[Value], previous: Option<&Asked>) -> Self {
        let continued = previous.filter(|_| body["thread"]["type"] == "continue");
        let mut opening = continued
            .map(|asked| asked.opening.clone())
            .unwrap_or_default();
        let spoken: Vec<&Value> = messages
            .iter()
            .filter(|message| message["role"] != "system")
            .collect();
        for run in spoken.chunk_by(|one, next| one["role"] == next["role"]) {
            let blocks = run.iter().flat_map(|message| list(&message["content"]));
            if run[0]["role"] == "user"
                && blocks.clone().all(|block| block["type"] != "tool_result")
            {
                let text = blocks
                    .filter_map(text_of)
                    .rfind(|text| !text.trim().is_empty());
                opening.turn += 1;
                opening.user_text = to_match(text.unwrap_or_default());
                if opening.turn == 1 {
                    opening.first_text = opening.user_text.clone();
                }
            }
        }
        let system: Vec<&str> = list(&body["system"]).iter().filter_map(text_of).collect();
        // A thread keeps its system prompt.
        if continued.is_none() {
            opening.system_text = to_match(&system.join("\n"));
        }
        opening.model = body["model"].as_str().unwrap_or_default().into();
        Self {
            opening,
            history: xxh3_64(format!("{}{}", body["messages"], body["thread"]).as_bytes()),
            length: continued.map_or(0, |asked| asked.length + 1) + messages.len(),
        }
    }
}

/// The part of a text for `when` to match. Keys are removed from a script, so it is the longest stretch between them.
fn to_match(text: &str) -> String {
    let clean = redact_keys(text);
    let longest = clean.split(KEY_REMOVED).max_by_key(|stretch| stretch.len());
    longest
        .unwrap_or_default()
        .chars()
        .take(KEPT_CHARS)
        .collect()
}

fn text_of(block: &Value) -> Option<&str> {
    block.as_str().or(block["text"].as_str())
}

/// Whether the response came near `max_tokens`. The fake only estimates tokens, so it might cut what the API did not.
fn may_be_cut_short(message: &Assembled, asked: &Value) -> bool {
    let usage = message.head.get("usage");
    let spent = usage
        .and_then(|usage| usage["output_tokens"].as_u64())
        .unwrap_or(0);
    message.stop_reason() == "max_tokens"
        || spent > asked["max_tokens"].as_u64().unwrap_or(MODEST_MAX_TOKENS) / 2
}

/// Whether the request ends with assistant text for the model to continue.
fn has_prefill(asked: &Value) -> bool {
    let last = asked["messages"]
        .as_array()
        .and_then(|messages| messages.last());
    let last = last.filter(|message| message["role"] == "assistant");
    last.is_some_and(|message| {
        list(&message["content"])
            .iter()
            .all(|block| text_of(block).is_some())
    })
}

fn failure(saved: &Saved) -> Fail {
    let (response, error) = (&saved.exchange.response, &saved.body.json()["error"]);
    let should_retry = response.headers.get("x-should-retry");
    let in_ms = |wait: Duration| wait.as_millis().min(LONGEST_WAIT_MS.into()) as u64;
    Fail {
        status: response.status,
        times: 1,
        retry_after_ms: response.retry_after().map(in_ms),
        should_retry: should_retry.and_then(|retry| retry.parse().ok()),
        message: error["message"].as_str().map(Into::into),
        error_code: error["details"]["error_code"].as_str().map(Into::into),
    }
}
