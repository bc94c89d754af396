//! Compares the user's side of a history with the task: the user's texts, and the tools' results.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::blocks::{Kind, Sent, id, identity, joined_text, kind, list, text};
use super::catalog::{COMPACTION_KEPT, PENDING_CALL_LEFT_ALONE, TOOL_RESULTS_SENT, USER_TEXT_KEPT};
use super::finding::Finding;
use super::history::Served;
use super::judgement::{Defect, Symptom};
use crate::protocol::TaskTool;

/// The compaction block is gone. That costs only tokens if the user's text that it stood for is still there.
pub(super) fn lost_summary(summarized: &str, sent: &[Sent]) -> Symptom {
    let finding = Finding::new(
        &COMPACTION_KEPT,
        "compaction",
        "The compaction block is missing from the history.",
    )
    .at("messages");
    if sent.iter().any(|sent| says(sent, summarized)) {
        finding.warning().caused_by(Defect::Lost(Kind::Other))
    } else {
        finding.caused_by(Defect::MessageLost)
    }
}

fn count_each<'t>(texts: impl Iterator<Item = &'t str>) -> HashMap<&'t str, usize> {
    let mut counts = HashMap::new();
    for text in texts {
        *counts.entry(text).or_default() += 1;
    }
    counts
}

/// A client may wrap or join the user's texts, so they are searched for within others.
fn occurrences<'t>(texts: impl Iterator<Item = &'t str>, wanted: &str) -> usize {
    texts.map(|text| text.matches(wanted.trim()).count()).sum()
}

pub(super) fn lost_user_text(due: &[&str], sent: &[Sent]) -> Option<Symptom> {
    let held = || sent.iter().filter_map(Sent::user_text);
    let due_counts = count_each(due.iter().copied());
    let held_counts = count_each(held());
    let lost = due.iter().find(|wanted| {
        let is_whole = held_counts.get(*wanted) >= due_counts.get(*wanted);
        !is_whole
            && !wanted.trim().is_empty()
            && occurrences(held(), wanted) < occurrences(due.iter().copied(), wanted)
    })?;
    let ascii_start = lost.split_once(|character: char| !character.is_ascii());
    let defect = match ascii_start {
        Some((start, _)) if held().any(|text| text.starts_with(start)) => Defect::Encoding,
        _ => Defect::MessageLost,
    };
    let finding = Finding::new(
        &USER_TEXT_KEPT,
        "missing",
        "A user message is missing from the history, or changed.",
    );
    Some(
        finding
            .at("messages")
            .comparing(&(*lost).into(), &Value::Null)
            .caused_by(defect),
    )
}

pub(super) fn repeated_user_text(due: &[&str], sent: &[Sent]) -> Option<Symptom> {
    let due_counts = count_each(due.iter().copied());
    let held_counts = count_each(sent.iter().filter_map(Sent::user_text));
    let mut too_often = due
        .iter()
        .filter(|wanted| held_counts.get(*wanted) > due_counts.get(*wanted));
    let again = too_often.find_map(|wanted| {
        let mut copies = sent.iter().filter(|sent| sent.user_text() == Some(wanted));
        copies.nth(occurrences(due.iter().copied(), wanted))
    })?;
    let finding = Finding::new(
        &USER_TEXT_KEPT,
        "repeated",
        "A user message is in the history twice.",
    );
    Some(finding.at(again.path()).caused_by(Defect::Repeated))
}

/// Compares the content of each tool result. The API's rules check its position.
pub(super) fn tool_results(served: &[&Served], tools: &[TaskTool], sent: &[Sent]) -> Vec<Symptom> {
    let blocks = served.iter().map(|served| &*served.block);
    let calls: HashMap<&str, &Value> = blocks
        .filter(|block| matches!(kind(block), Kind::ClientCall | Kind::ServerCall))
        .map(|block| (id(block), block))
        .collect();
    let mut symptoms = Vec::new();
    for result in sent.iter().filter(|sent| sent.from_user) {
        let Some(call) = calls.get(id(result.block)) else {
            continue;
        };
        let is_served = |served: &&Served| identity(&served.block) == identity(result.block);
        if kind(call) == Kind::ServerCall {
            // The server's own result is only misplaced here, and is reported as missing from its message.
            if served.iter().any(is_served) {
                continue;
            }
            let finding = Finding::new(
                &PENDING_CALL_LEFT_ALONE,
                "answered",
                "The client answered a server call itself.",
            );
            symptoms.push(
                finding
                    .at(result.path())
                    .comparing(&Value::Null, result.block)
                    .into(),
            );
        } else if let Some(tool) = tools.iter().find(|tool| call["name"] == *tool.name) {
            symptoms.extend(tool_result(tool, result).or_else(|| lost_image(tool, result, sent)));
        }
    }
    symptoms
}

fn tool_result(tool: &TaskTool, result: &Sent) -> Option<Symptom> {
    let content = joined_text(&result.block["content"]);
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    let (cause, how) = if result.block["is_error"] == true {
        ("changed", "is not the tool's")
    } else if parsed(&content).is_some_and(|quoted| quoted == *tool.result) {
        (
            "quoted",
            "is quoted as JSON, so the model reads its escapes",
        )
    } else if content.contains(&tool.result) || tool.result.trim().is_empty() {
        // The API refuses a text block that is blank, so a client may send anything in its place.
        return None;
    } else if content.contains(tool.result.trim()) {
        ("trimmed", "has lost the whitespace around it")
    } else if parsed(&tool.result).is_some_and(|value| Some(value) == parsed(&content)) {
        ("respaced", "was parsed as JSON and written anew")
    } else {
        ("changed", "is not the tool's")
    };
    let message = format!("The result sent for `{}` {how}.", tool.name);
    let expected = json!(tool.result);
    let defect = Defect::altered(Kind::ClientResult, &expected, &json!(content));
    let finding = Finding::new(&TOOL_RESULTS_SENT, cause, message)
        .at(result.path())
        .comparing(&expected, result.block);
    let finding = if cause == "changed" {
        finding
    } else {
        finding.warning()
    };
    Some(finding.caused_by(defect))
}

/// Some frameworks put a tool's image after the results, where the model sees it as well.
fn lost_image(tool: &TaskTool, result: &Sent, sent: &[Sent]) -> Option<Symptom> {
    let image = tool.image.as_ref()?;
    let later = sent.iter().skip_while(|sent| sent.message < result.message);
    let beside = later
        .take_while(|sent| sent.from_user)
        .map(|sent| sent.block);
    let mut blocks = list(&result.block["content"]).iter().chain(beside);
    if blocks
        .any(|block| block["type"] == "image" && block["source"]["data"] == image["source"]["data"])
    {
        return None;
    }
    let message = format!(
        "The result sent for `{}` has lost its image, or holds it as text.",
        tool.name
    );
    let finding = Finding::new(&TOOL_RESULTS_SENT, "image", message).at(result.path());
    Some(finding.comparing(image, &result.block["content"]).into())
}

pub(super) fn says(sent: &Sent, wanted: &str) -> bool {
    sent.from_user && text(sent.block).is_some_and(|text| text.contains(wanted.trim()))
}
