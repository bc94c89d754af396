//! What the inspector asks of the harness: a sandbox's findings, and a [`script`] that replays it.

mod script;

use mockvisor_server::Transcript;
use serde_json::{Value, json};

pub use self::script::replaying_script;
use crate::judge::Finding;
use crate::judge::catalog::{self, REQUEST_VALID, SCRIPT_ANSWERS};
use crate::verdict::{Evidence, Excuses};

/// The findings at the transcript's requests, each with its `fix`. A request that waits is in no transcript yet,
/// so where one `may_wait`, a pause is not called abandoned.
pub fn findings_to_show(transcript: Transcript, may_wait: bool) -> Value {
    let mut evidence = Evidence::new("inspector");
    if may_wait || transcript.dropped > 0 {
        evidence.add_gap();
    }
    evidence.add_exchanges(transcript.exchanges);
    let findings = evidence.verdict(&Excuses::default()).findings;
    // An exchange shows its refusal itself.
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
