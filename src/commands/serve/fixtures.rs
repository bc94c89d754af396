//! What the pytest and Node fixtures ask of the server: a client's environment, and a test's verdict.

use mockvisor_harness::internal::{
    CHECKS, PRODUCTION_ADDRESSES, REMOVED_PREFIXES, client_variables, judge_sandbox,
};
use mockvisor_server::internal::{
    FixtureSupport, VerdictOptions, did_you_mean, excerpt, printable, redact_keys,
};
use mockvisor_server::{Script, Transcript};
use serde_json::{Map, Value, json};

/// A script that was never begun may have thousands of steps.
const MOST_STEPS_NAMED: usize = 10;

pub const SUPPORT: FixtureSupport = FixtureSupport {
    environment,
    verdict,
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
    options: &VerdictOptions,
) -> Result<Value, String> {
    for allowed in &options.allowed {
        let ids = || CHECKS.iter().map(|check| check.id);
        if !ids().any(|id| id == allowed) {
            let allowed = excerpt(allowed, 100);
            let hint = did_you_mean(&allowed, ids());
            return Err(format!(
                "`allow` names `{allowed}`, which is no check.{hint} `mockvisor checks` lists them."
            ));
        }
    }
    let mut judged = judge_sandbox(script, transcript.exchanges.iter().cloned());
    for finding in &mut judged.findings {
        finding.known = options.allowed.contains(&finding.check);
    }
    let unplayed: Vec<String> = judged.unplayed.iter().map(ToString::to_string).collect();

    let mut problems = Vec::new();
    if transcript.dropped == 0 {
        if options.check_requests {
            let failures = judged.findings.iter().filter(|finding| finding.fails());
            problems.extend(failures.map(ToString::to_string));
        }
        if options.check_script {
            for (request, fault) in &judged.script_faults {
                problems.push(format!("Request {request}. {fault}"));
            }
        }
        if options.check_script && !unplayed.is_empty() {
            problems.push(unplayed_message(&unplayed, transcript));
        }
    } else if options.check_requests || options.check_script {
        problems.push(format!(
            "The transcript grew past its limit and dropped {} requests, so there is no verdict. \
             Spread the requests over several sandboxes, or turn both checks off.",
            transcript.dropped
        ));
    }
    Ok(json!({
        "passed": problems.is_empty(),
        "message": printable(&redact_keys(&problems.join("\n\n"))),
        "findings": judged.findings,
        "unplayed": unplayed,
    }))
}

fn unplayed_message(steps: &[String], transcript: &Transcript) -> String {
    let mut message = String::from("These steps of the script never played:");
    for step in steps.iter().take(MOST_STEPS_NAMED) {
        message += &format!("\n  {step}");
    }
    if steps.len() > MOST_STEPS_NAMED {
        message += &format!("\n  and {} more", steps.len() - MOST_STEPS_NAMED);
    }
    if transcript.exchanges.is_empty() {
        message +=
            "\nNo request arrived. Was the client made before the fake, or without its base URL?";
    }
    message
}
