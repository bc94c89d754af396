//! Turns broken rules in saved traffic into findings.

use mockvisor_script::text::excerpt;
use mockvisor_server::internal::review::Violation;

use crate::judge::Finding;
use crate::judge::catalog::REQUEST_VALID;
use crate::traffic::{Route, Saved};

const MESSAGE_CHARS: usize = 600;

fn of_rule(violation: &Violation, verdict: &str, remark: &str) -> Finding {
    let rule = violation.rule.facts();
    let words = excerpt(&violation.message, MESSAGE_CHARS).replace('\n', "\\n");
    let message = format!(
        "{verdict} by the rule `{}`: {words}{remark}\n  {}",
        rule.id, rule.fix
    );
    let mut finding = Finding::new(&REQUEST_VALID, rule.id, message).at(&violation.path);
    finding.rule = Some(rule.id.into());
    finding
}

pub(super) fn broken_rule(violation: &Violation) -> Finding {
    of_rule(violation, "The API refuses this request", "")
}

pub(super) fn broken_log(violation: &Violation) -> Finding {
    of_rule(
        violation,
        "The API refuses this conversation as it is logged,",
        "",
    )
}

pub(super) fn in_exchange(violation: &Violation, saved: &Saved) -> Finding {
    let mut finding = if saved.route() == Route::CreateBatch {
        of_rule(violation, "The API fails this item of the batch", "")
    } else if saved.is_success() {
        let verdict =
            "The recording is stale. The request was accepted then, and would be refused today";
        of_rule(violation, verdict, "")
    } else if is_refusal(saved) && saved.error_message() != violation.message {
        let remark = format!(
            "\n  The recorded answer disagrees: {}",
            recorded_answer(saved)
        );
        of_rule(violation, "The API refuses this request", &remark)
    } else {
        broken_rule(violation)
    };
    finding.request = Some(saved.exchange_number());
    finding
}

/// A finding for a request that the fake accepts and the API refused. It only warns, since the cause may lie in the
/// recorded account.
pub(super) fn missed_refusal(saved: &Saved) -> Option<Finding> {
    // The fake's own answers may be scripted, or depend on what it held at the time.
    let is_the_fakes = !saved.provenance().is_recorded || saved.rule().is_some();
    if !is_refusal(saved) || is_the_fakes {
        return None;
    }
    let message = format!(
        "The recorded answer and the fake's disagree. The fake accepts this request, and the recording has {}",
        recorded_answer(saved)
    );
    let mut finding = Finding::new(&REQUEST_VALID, "recorded-refusal", message).warning();
    finding.request = Some(saved.exchange_number());
    Some(finding)
}

/// Whether the API refused the request for its content. Other errors depend on the account or the load.
fn is_refusal(saved: &Saved) -> bool {
    matches!(saved.status(), 400 | 404 | 413 | 422)
}

fn recorded_answer(saved: &Saved) -> String {
    let words = excerpt(saved.error_message(), MESSAGE_CHARS).replace('\n', "\\n");
    format!("{}: {words}", saved.status())
}
