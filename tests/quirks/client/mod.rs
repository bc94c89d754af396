//! A plain, blocking client that shares no code with the product, and its adapter.
//!
//! It is correct by default. Each decision that real clients get wrong is a field of [`Habits`],
//! and a quirk is a function that changes some of them.

pub mod blocks;
pub mod conversation;
pub mod http;
pub mod request;
pub mod stream;

use std::io::stdin;
use std::time::Duration;

use serde_json::{Value, json};

use conversation::{Conversation, Next, Turn};
use request::Request;
use stream::Assembly;

pub const BASE_FEATURES: &[&str] = &[
    "stream", "tools", "thinking", "retries", "timeout", "advice", "usage",
];
const OPTIONAL_FEATURES: &[&str] = &[
    "threads",
    "server_tools",
    "model_per_turn",
    "tool_choice",
    "reminder",
    "prefill",
    "continue_after_error",
    "compaction",
    "cache_marks",
    "context_size",
    "billing",
    "context_management",
    "fallbacks",
    "documents",
    "citations",
    "stop_details",
    "max_requests",
    "tool_images",
    "parameters",
];

pub type Quirk = fn(&mut Habits);
pub type ClientResult<T> = Result<T, Failure>;

/// Why an attempt gave no message.
#[derive(Default)]
pub struct Failure {
    pub status: Option<u16>,
    pub kind: Option<String>,
    pub message: String,
    pub should_retry: Option<bool>,
    pub retry_after: Option<Duration>,
    pub retry_after_ms: Option<Duration>,
    /// The response began, or might have, and did not finish.
    pub broken: bool,
}

impl Failure {
    pub fn fatal(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            ..Self::default()
        }
    }

    pub fn broken(message: impl ToString) -> Self {
        Self {
            broken: true,
            ..Self::fatal(message)
        }
    }

    pub fn from_envelope(envelope: &Value) -> Self {
        let error = &envelope["error"];
        Self {
            kind: error["type"].as_str().map(Into::into),
            ..Self::fatal(blocks::text(&error["message"]))
        }
    }

    pub fn is_transient(&self) -> bool {
        self.broken || matches!(self.status, Some(408 | 409 | 429 | 500..))
    }

    pub fn is_retryable(&self) -> bool {
        self.should_retry.unwrap_or(self.is_transient())
    }
}

/// The client's decisions, in the order that it takes them. The `on_` hooks do nothing by default.
pub struct Habits {
    pub features: Vec<&'static str>,
    pub lacks: Vec<&'static str>,
    pub models: Vec<&'static str>,
    pub thinking_types: Vec<&'static str>,
    pub on_case: fn(&mut Value),
    /// Makes the history valid before a turn, whatever the one before left in it.
    pub tidy: fn(&mut Vec<Value>),
    pub drops_last_thoughts: bool,
    /// Whether it opens a turn by running the calls that are still unanswered, and if so, whether before the question.
    pub runs_left_over_calls: Option<bool>,
    /// The index of the first message to keep, given how many are wanted.
    pub compact_from: fn(&[Value], usize) -> usize,
    pub on_request: Vec<fn(&mut Request)>,
    pub validate: fn(&Request) -> ClientResult<()>,

    pub times_headers: bool,
    pub times_body: bool,
    pub ends_silence: fn(&[u8]) -> bool,
    pub decode: fn(&[Vec<u8>]) -> String,
    pub lines: fn(&str) -> Vec<&str>,
    pub data: fn(&str) -> Option<&str>,
    pub on_event: fn(&mut Value, &Assembly) -> ClientResult<()>,
    pub parse_input: fn(&[String]) -> Option<Value>,
    pub is_whole: fn(&Assembly) -> bool,
    pub on_reply: fn(&mut Value, &Request) -> ClientResult<()>,

    pub retries: fn(&Failure) -> bool,
    pub retries_used: fn(&Request, &Failure) -> u64,
    pub backoff: fn(&Failure) -> Duration,
    /// Whether a retry adds to what the failed attempt had streamed.
    pub keeps_partial: bool,
    /// Whether it keeps the text of a broken stream, and asks for the rest.
    pub asks_for_the_rest: bool,
    pub drops_stale_thinking: bool,

    pub worth_keeping: fn(&Value) -> bool,
    pub next: fn(&Turn) -> Next,
    pub may_remind: fn(&[Value]) -> bool,
    pub recover: fn(&mut Vec<Value>, &Failure),
    pub on_report: Vec<fn(&mut Value, &Turn)>,
    pub answer: fn(&Value),
}

impl Default for Habits {
    fn default() -> Self {
        Self {
            features: [BASE_FEATURES, OPTIONAL_FEATURES].concat(),
            lacks: Vec::new(),
            models: Vec::new(),
            thinking_types: Vec::new(),
            drops_last_thoughts: true,
            runs_left_over_calls: None,
            on_case: |_| {},
            tidy: conversation::drop_unanswered_calls,
            compact_from: conversation::turn_boundary,
            on_request: Vec::new(),
            validate: |_| Ok(()),
            times_headers: true,
            times_body: true,
            ends_silence: |_| true,
            decode: |reads| String::from_utf8_lossy(&reads.concat()).into(),
            lines: |body| body.lines().collect(),
            data: |line| line.strip_prefix("data:"),
            on_event: |_, _| Ok(()),
            parse_input: stream::parse_input,
            is_whole: |assembly| assembly.stopped,
            on_reply: |_, _| Ok(()),
            retries: Failure::is_retryable,
            retries_used: |request, _| request.attempt,
            backoff: |failure| {
                failure
                    .retry_after_ms
                    .or(failure.retry_after)
                    .unwrap_or_default()
            },
            keeps_partial: false,
            asks_for_the_rest: false,
            drops_stale_thinking: true,
            worth_keeping: |block| {
                block["type"] != "text" || !blocks::text(&block["text"]).trim().is_empty()
            },
            next: Turn::next,
            may_remind: |history| blocks::pending_calls(history).is_empty(),
            recover: conversation::drop_refused_blobs,
            on_report: Vec::new(),
            answer: |report| println!("{report}"),
        }
    }
}

impl Habits {
    pub fn sends(&mut self, edit: fn(&mut Request)) {
        self.on_request.push(edit);
    }

    pub fn reports(&mut self, edit: fn(&mut Value, &Turn)) {
        self.on_report.push(edit);
    }
}

/// Speaks the adapter protocol until stdin closes.
pub fn serve(habits: &Habits) {
    println!(
        "{}",
        json!({
            "protocol": 1, "client": "quirks", "version": "1", "supports": habits.features, "lacks": habits.lacks,
            "models": habits.models, "thinking_types": habits.thinking_types,
        })
    );
    for line in stdin().lines() {
        let mut case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        (habits.on_case)(&mut case);
        (habits.answer)(&json!({"id": case["id"], "turns": Conversation::play(habits, &case)}));
    }
}
