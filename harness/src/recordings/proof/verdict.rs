//! Whether the fake accepts what the API accepted, and refuses the rest in the API's words.

use serde_json::Value;

use super::bench::{self, Bench};
use super::report::Outcome;
use crate::recordings::saved::{Request, Response, Saved};

pub(super) async fn compare(
    bench: &Bench,
    saved: &Saved,
    all: &[&Saved],
) -> Result<Outcome, String> {
    let Some(request) = bench::restored(saved) else {
        return Ok(Outcome::Excluded("the request was not recorded"));
    };
    if let Some(reason) = undecidable(&request, &saved.response) {
        return Ok(Outcome::Excluded(reason));
    }
    let served = bench.send(bench::platform(saved)?, &request).await?;
    let (real, ours) = (verdict(&saved.response), verdict(&served));
    Ok(if real == ours {
        Outcome::Same
    } else if let Some(reason) = excuse(saved, &served, all) {
        Outcome::Excluded(reason)
    } else {
        Outcome::Differs(format!("the API answered {real}, and the fake {ours}"))
    })
}

fn verdict(response: &Response) -> String {
    let error = &response.body.json()["error"];
    match response.status {
        ..300 => "with success".into(),
        status => format!(
            "{status} {} {}",
            error["type"].as_str().unwrap_or_default(),
            error["message"]
        ),
    }
}

/// Why the request alone does not decide the answer.
fn undecidable(request: &Request, response: &Response) -> Option<&'static str> {
    if matches!(response.status, 401..=403 | 429 | 500..) {
        Some("a 401, 402, 403, 429 or 5xx depends on the account or the load, not on the request")
    } else if request.path().contains("/batches/") || request.body["thread"]["type"] == "continue" {
        Some("it names a batch or thread that only the recorded account holds")
    } else if request.method == "POST"
        && request.body.is_null()
        && !request.path().ends_with("/cancel")
    {
        Some("the request's body was not recorded")
    } else {
        None
    }
}

/// Why a difference is the recording's fault. Only one that differs is looked at for this.
fn excuse(saved: &Saved, served: &Response, all: &[&Saved]) -> Option<&'static str> {
    let message = saved.response.body.json()["error"]["message"]
        .as_str()
        .unwrap_or_default();
    let rule = served
        .headers
        .get("x-mockvisor-rule")
        .map_or("", String::as_str);
    let is_about_ids = ["tool-result-", "tool-id-", "server-result-"]
        .iter()
        .any(|family| rule.starts_with(family));
    let claimed_tokens = message
        .strip_prefix("prompt is too long: ")
        .and_then(|rest| rest.split(' ').next()?.parse().ok());
    if is_about_ids && saved.has_note("ids-and-signatures-scrubbed") {
        Some("the recorder replaced the ids, so calls and results no longer pair")
    } else if claimed_tokens.is_some_and(|tokens: usize| tokens > saved.asked().to_string().len()) {
        Some("the recorder shortened the request: it has fewer bytes than the error counts tokens")
    } else if all
        .iter()
        .any(|other| contradicts(other, saved.asked(), message))
    {
        Some("another recording shows the same model accepting what this error says it lacks")
    } else {
        None
    }
}

/// For errors of the form `KEY 'VALUE' is not supported on this model`.
fn contradicts(other: &Saved, asked: &Value, message: &str) -> bool {
    let lacking = message
        .strip_suffix("' is not supported on this model")
        .and_then(|pair| pair.split_once(" '"));
    lacking.is_some_and(|(key, value)| {
        other.response.status < 300
            && other.asked()["model"] == asked["model"]
            && holds(other.asked(), key, value)
    })
}

/// Whether any object inside has this text under this key.
pub(super) fn holds(json: &Value, key: &str, text: &str) -> bool {
    match json {
        Value::Object(entries) => {
            json[key] == text || entries.values().any(|inner| holds(inner, key, text))
        }
        Value::Array(items) => items.iter().any(|inner| holds(inner, key, text)),
        _ => false,
    }
}
