//! What the inspector asks of the harness: a sandbox's findings, and a [`script`] that replays it.

mod script;

use mockvisor_server::Transcript;
use serde_json::{Value, json};

pub use self::script::replaying_script;
use crate::judge::Finding;
use crate::judge::catalog::{self, REQUEST_VALID, SCRIPT_ANSWERS};
use crate::verdict::{Evidence, Excuses};

/// The findings at the transcript's requests, each with its `fix`. `may_wait` says that a request may be waiting for a
/// person's answer. It is not in the transcript yet and may resume a pause, so no pause counts as abandoned.
pub fn findings_to_show(transcript: Transcript, may_wait: bool) -> Value {
    let mut evidence = Evidence::new("inspector");
    if may_wait || transcript.dropped > 0 {
        evidence.add_gap();
    }
    evidence.add_exchanges(transcript.exchanges);
    let findings = evidence.verdict(&Excuses::default()).findings;
    // The inspector already shows a refusal beside its exchange.
    let adds_something = |finding: &&Finding| {
        finding.request.is_some() && !finding.is(&REQUEST_VALID) && !finding.is(&SCRIPT_ANSWERS)
    };
    let with_fix = |finding: &Finding| {
        let mut shown = json!(finding);
        if shown["fix"].is_null() {
            shown["fix"] = json!(catalog::find(&finding.check).map(|check| check.fix));
        }
        shown
    };
    findings
        .iter()
        .filter(adds_something)
        .map(with_fix)
        .collect()
}
