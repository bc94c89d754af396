//! What a thread cannot do, and when it cannot be continued.

use std::time::Instant;

use mockvisor_script::rule_catalog::RuleId;
use serde_json::json;

use super::{Context, Purpose, Review, Violation};
use crate::prompt::thread::{self, KEPT_FIELDS};
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::state::threads::Thread;

const MAX_CACHE_MARKS: usize = 4;
const PREVIOUS_ID: &str = "thread.previous_message_id";
const REPLAY: &str = "replay the full conversation with `thread: {\"type\": \"create\"}`";

/// The id that the request goes on from, if it continues a thread.
pub(crate) fn previous_id<'a>(body: &'a Json<'a>) -> Option<&'a str> {
    let setting = body.get("thread")?;
    setting
        .text("previous_message_id")
        .filter(|_| setting.text("type") == Some("continue"))
}

/// What needs no thread to be held.
pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    if request.body.get("thread").is_none() {
        return;
    }
    let route = match context.purpose {
        Purpose::Message => None,
        Purpose::TokenCount => Some("counting tokens"),
        Purpose::BatchItem => Some("part of a batch"),
    };
    if let Some(route) = route {
        review.refuse_at(
            RuleId::ThreadRequest,
            "thread",
            format_args!("`thread` is not supported when {route}."),
        );
    }
    if let Some(violation) = unsupported(request) {
        review.add(violation);
    }
}

fn unsupported(request: &Request) -> Option<Violation> {
    let body = request.body;
    let keeps_all_thinking = |edit: &Json| {
        let keep = edit
            .get("keep")
            .and_then(|keep| keep.as_text().or(keep.text("type")));
        edit.text("type") == Some("clear_thinking_20251015") && keep == Some("all")
    };
    let edits = body
        .get("context_management")
        .map_or(&[][..], |setting| setting.list("edits"));
    let marks = request.cache_marks() + usize::from(body.get("cache_control").is_some());
    let (feature, problem) = if body.get("compaction").is_some()
        || !edits.iter().all(keeps_all_thinking)
    {
        let problem = "compaction and context_management edits are not supported when `thread` is set, apart from \
                       `clear_thinking_20251015` with `keep: \"all\"`.";
        ("context_management", problem.to_owned())
    } else if marks > MAX_CACHE_MARKS {
        let problem = format!(
            "a maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided when `thread` is set. Found {marks}."
        );
        ("cache_control", problem)
    } else {
        return None;
    };
    let mut violation = Violation::new(
        RuleId::ThreadUnsupported,
        "thread",
        format_args!("thread: {problem}"),
    );
    violation.details = Some(Box::new(
        json!({ "error_code": "thread_unsupported_request", "unsupported": [feature] }),
    ));
    Some(violation)
}

pub(crate) fn not_found() -> Violation {
    let message = format_args!(
        "No thread state was found for the requested `previous_message_id`. To start a new thread, {REPLAY}."
    );
    Violation::new(RuleId::ThreadNotFound, PREVIOUS_ID, message).with_code("thread_not_found")
}

/// Why the thread cannot go on from this id at this moment, if it cannot.
pub(crate) fn unavailable(thread: &Thread, id: &str, now: Instant) -> Option<Violation> {
    let is_running = now < thread.finished;
    if id == thread.latest_id {
        return is_running.then(not_found);
    }
    let (code, problem) = if is_running && thread.previous_id.as_deref() == Some(id) {
        (
            "thread_continue_in_flight",
            "Another request is still continuing from this response.",
        )
    } else {
        (
            "thread_already_continued",
            "This response has already been continued.",
        )
    };
    let message = format_args!(
        "{PREVIOUS_ID}: {problem} Continue from the thread's latest response, or {REPLAY}."
    );
    Some(Violation::new(RuleId::ThreadContinued, PREVIOUS_ID, message).with_code(code))
}

/// Holds a continuation, as it was sent, against its thread.
pub(crate) fn continuation(sent: &Request, thread: &Thread, review: &mut Review) {
    for (key, _) in sent.body.entries() {
        if KEPT_FIELDS.contains(&key.as_ref()) {
            let problem = format_args!(
                "`{key}` cannot be sent when continuing a thread, which keeps what it was created with."
            );
            review.refuse_at(RuleId::ThreadRequest, key, problem);
        }
    }
    let fields = thread::fixed_fields(sent)
        .into_iter()
        .zip(&thread.fixed_fields);
    let changed: Vec<&str> = fields
        .filter(|(sent, held)| sent != *held)
        .map(|((name, _), _)| name)
        .collect();
    // What no thread supports is reported as that, once the request is expanded.
    if let Some(first) = changed.first().filter(|_| unsupported(sent).is_none()) {
        let message = format_args!(
            "thread: these fields differ from the values stored with the thread: `{}`. Send the stored values, or {REPLAY}.",
            changed.join("`, `")
        );
        review.add(
            Violation::new(RuleId::ThreadFieldChanged, first, message)
                .with_code("thread_fingerprint_mismatch"),
        );
    }
    let history = &sent.history;
    let mut from_user = history
        .messages
        .iter()
        .filter(|message| message.from_user)
        .flat_map(|message| history.blocks_of(message));
    if thread.conversation.is_paused && from_user.any(|block| block.kind != BlockKind::ToolResult) {
        let problem =
            "the previous response stopped with `pause_turn`. Send `messages: []` to resume it.";
        review.refuse_at(RuleId::ThreadRequest, "messages", problem);
    }
}
