//! Judges an app that goes on from a response which was refused, cut by a limit or broken off, by what its user loses.

use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{self, Kind, Sent, id, identity, is_blank, joined_text, kind};
use super::catalog::{CUT_CALL_NOT_RUN, Check};
use super::continuation::{acts_on_call_of, asks_for_the_rest};
use super::difference::same;
use super::finding::Finding;
use super::judgement::Symptom;
use super::{Judge, reply};

/// A user's text with one of these may be the app's own request for the rest of an answer.
const ASKING_ON: [&str; 8] = [
    "continu",
    "interrupt",
    "resum",
    "cut off",
    "left off",
    "go on",
    "carry on",
    "finish",
];

/// A result with one of these in its first line says that the call was not run, as `is_error` does.
const DECLINING: [&str; 18] = [
    "error",
    "exception",
    "fail",
    "invalid",
    "missing",
    "incomplete",
    "truncat",
    "cut off",
    "interrupt",
    "refus",
    "cancel",
    "abort",
    "skip",
    "not run",
    "n't run",
    "not execut",
    "could not",
    "max_tokens",
];

impl Judge<'_> {
    /// `next` goes on from a whole response, which may have been refused or cut by a limit.
    pub(super) fn app_after_whole(&mut self, served: &Exchange, next: Option<&Exchange>) {
        for call in reply::cut_off_calls(served) {
            self.exercise(&CUT_CALL_NOT_RUN);
            let Some(next) = next else { continue };
            if let Some(result) = result_of(call, &blocks::history(next)) {
                let reason = reply::stop_reason(served);
                let message = format!(
                    "A call that `{reason}` cut off in response {} was run.",
                    served.number
                );
                let finding = Finding::new(&CUT_CALL_NOT_RUN, reason.as_str(), message);
                self.add(finding.on(next).at(result.path()).sure_loss());
            }
        }
    }

    /// `next` holds part of a response that broke off, and is no retry.
    pub(super) fn app_after_break(&mut self, check: &Check, broken: &Exchange, next: &Exchange) {
        let sent = blocks::history(next);
        let unfinished = &reply::blocks(broken)[reply::whole_blocks(broken)..];
        // The fake's transcript has the rest of a block that broke off, and a recording does not.
        let came_whole = |block: &&Value| {
            let is_it = |sent: &Sent| {
                identity(sent.block) == identity(block)
                    && same(&sent.block["input"], &block["input"])
            };
            !broken.provenance.is_recorded && (is_blank(block) || sent.iter().any(is_it))
        };
        let mut lost = unfinished
            .iter()
            .filter(|block| !came_whole(block))
            .peekable();
        let is_half = lost.peek().is_some();
        let (cause, what, is_sure_loss) = if lost.any(|block| result_of(block, &sent).is_some()) {
            ("half-call", "a call was run that had not come whole", true)
        } else if acts_on_call_of(broken, next) {
            (
                "whole-call",
                "the history goes on from one of its calls",
                false,
            )
        } else if asks_for_the_rest(next) {
            return;
        } else if is_half && !may_ask_for_the_rest(&sent) {
            (
                "half-answer",
                "the history holds part of it as if it were all",
                true,
            )
        } else {
            ("kept", "the history holds what had come", false)
        };
        let message = format!("Response {} broke off, and {what}.", broken.number);
        let finding = Finding::new(check, cause, message).on(next);
        self.add(Symptom {
            is_sure_loss,
            ..finding.into()
        });
    }
}

/// The result which shows that a client call was run. An error is how an app says that it was not.
fn result_of<'a>(call: &Value, sent: &[Sent<'a>]) -> Option<Sent<'a>> {
    let result = sent
        .iter()
        .rfind(|sent| kind(sent.block) == Kind::ClientResult && id(sent.block) == id(call))?;
    let text = joined_text(&result.block["content"]).to_lowercase();
    let first_line = text.trim().lines().next().unwrap_or_default();
    let is_error = result.block["is_error"] == true
        || DECLINING.iter().any(|words| first_line.contains(words));
    (kind(call) == Kind::ClientCall && !is_error).then_some(*result)
}

fn may_ask_for_the_rest(sent: &[Sent]) -> bool {
    let mut latest = sent
        .iter()
        .rev()
        .map_while(Sent::user_text)
        .map(str::to_lowercase);
    latest.any(|text| ASKING_ON.iter().any(|words| text.contains(words)))
}
