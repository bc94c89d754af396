//! What the pytest and Node fixtures ask of the server: a client's environment, and a test's verdict.

use mockvisor_harness::Finding;
use mockvisor_harness::internal::child::{
    PRODUCTION_ADDRESSES, REMOVED_PREFIXES, client_variables,
};
use mockvisor_harness::internal::judging::{findings_to_show, judge_sandbox, replaying_script};
use mockvisor_script::models::Models;
use mockvisor_script::text::printable;
use mockvisor_server::internal::hosting::{FixtureSupport, VerdictOptions};
use mockvisor_server::{Script, Transcript};
use serde_json::{Map, Value, json};

use super::switches::excuses;

pub const SUPPORT: FixtureSupport = FixtureSupport {
    environment,
    verdict,
    findings: findings_to_show,
    script: replaying_script,
    explorer: super::explorations::explorer,
};

fn environment(base_url: &str, api_key: &str) -> Value {
    let variables = client_variables(base_url, api_key).into_iter();
    let set: Map<String, Value> = variables
        .map(|(name, value)| (name, value.into()))
        .collect();
    json!({ "remove_prefixes": REMOVED_PREFIXES, "set": set, "production": PRODUCTION_ADDRESSES })
}

fn verdict(
    script: &Script,
    transcript: &Transcript,
    models: &Models,
    options: &VerdictOptions,
) -> Result<Value, String> {
    let (verdict, unplayed) = judge_sandbox(script, transcript, &excuses(options)?);
    let failures: Vec<String> = verdict.failures().map(sentence).collect();
    let warns = |finding: &&Finding| !finding.fails() && !finding.known;
    let mut warnings: Vec<String> = verdict
        .findings
        .iter()
        .filter(warns)
        .map(sentence)
        .collect();
    warnings.extend(script.warnings(models).map(printable));
    let at_requests = verdict
        .findings
        .iter()
        .filter(|finding| finding.request.is_some());
    Ok(json!({
        "passed": verdict.passed(),
        "message": failures.join("\n\n"),
        "findings": Vec::from_iter(at_requests),
        "warnings": warnings,
        "unplayed": Vec::from_iter(unplayed.iter().map(ToString::to_string)),
    }))
}

/// A finding about the whole test is shown as its message alone, since it has no place.
fn sentence(finding: &Finding) -> String {
    match finding.request {
        Some(_) => finding.to_string(),
        None => printable(&finding.message),
    }
}
