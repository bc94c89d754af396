//! Applies the rules to a conversation from a log.

use mockvisor_script::leniency::Leniency;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::internal::review::{Fake, Violation};

use crate::traffic::{History, redaction, review};

/// A log has the messages, but not the tools, settings and headers that went with them. Any model will do for the
/// rules that need only the messages.
const REQUEST_START: &str = r#"{"model":"claude-sonnet-5","max_tokens":1024,"messages":"#;

/// The same fake, with every rule let go that a log cannot show to be broken.
pub(super) fn fake_for_logs(fake: &Fake, leniency: &Leniency) -> Fake {
    // Only the rules about pairing stay. Blank text, for one, is logged as it was served, and the client may have left
    // it out of its request.
    let mut leniency = leniency.clone();
    leniency.allowed.extend(
        RuleId::ALL
            .iter()
            .filter(|rule| !redaction::is_about_pairing(**rule)),
    );
    fake.clone().with_leniency(leniency)
}

/// Each broken rule, with its line in the log.
pub(super) fn violations(fake: &Fake, history: &History) -> Vec<(usize, Violation)> {
    let body = format!("{REQUEST_START}{}}}", history.messages);
    let mut found = Vec::new();
    for violation in review::bare(fake, body.as_bytes(), None).violations {
        let mut indexes = violation
            .path
            .split('.')
            .filter_map(|key| key.parse::<usize>().ok());
        let Some(message) = indexes.next() else {
            continue;
        };
        // The log may have been read while a tool was running.
        let is_missing = matches!(
            violation.rule,
            RuleId::ToolResultMissing | RuleId::ServerResultMissing
        );
        let is_last = violation.rule == RuleId::ToolResultMissing
            && Some(message) >= history.last_response
            || message + 1 == history.lines.len();
        if !(is_missing && is_last) {
            let lines = history.lines.get(message).map_or(&[][..], Vec::as_slice);
            let line = indexes
                .next()
                .and_then(|block| lines.get(block))
                .or(lines.first());
            found.push((line.copied().unwrap_or(1), violation));
        }
    }
    found
}
