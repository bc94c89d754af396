//! Compares the two sides of a gateway, and grades what changed.

use std::collections::{BTreeMap, BTreeSet};

use mockvisor_script::text::redact_keys;
use mockvisor_server::Exchange;
use mockvisor_server::internal::traffic::redact_stream;
use serde_json::{Value, json};

use super::normal_form;
use super::tap::Passage;
use crate::judge::catalog::{
    Check, GATEWAY_DETAILS_KEPT, GATEWAY_HEADERS_KEPT, GATEWAY_REQUEST_KEPT, GATEWAY_RESPONSE_KEPT,
};
use crate::judge::{Finding, Judgement};
use crate::reference::stream;
use crate::traffic::request::betas;

/// The limit for one run, since a gateway that rewrites everything would give hundreds.
const MOST_FINDINGS: usize = 12;
/// Keys of a request that may change with no change to the answer.
const REQUEST_DETAILS: [&str; 2] = ["metadata", "stream"];
/// Keys of a response whose loss or change gives the caller a wrong result.
const RESPONSE_SUBSTANCE: [&str; 9] = [
    "content",
    "stop_reason",
    "stop_sequence",
    "stop_details",
    "input_tokens",
    "usage.input_tokens",
    "usage.output_tokens",
    "usage.cache_read_input_tokens",
    "usage.cache_creation_input_tokens",
];
/// Prefixes of the response headers that clients act on, or that the vendor's support asks for.
const RESPONSE_HEADERS: [&str; 4] = [
    "anthropic-ratelimit-",
    "request-id",
    "retry-after",
    "x-should-retry",
];

/// A place at which two values differ. `None` stands for a key that is absent.
struct Change<'a> {
    path: String,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

impl Change<'_> {
    fn is_under(&self, keys: &[&str]) -> bool {
        let mut rests = keys.iter().filter_map(|key| self.path.strip_prefix(key));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    fn finding(&self, check: &Check, side: &str) -> Finding {
        let verb = match (self.before, self.after) {
            (None, _) => "added",
            (_, None) => "dropped",
            _ => "changed",
        };
        let message = format!("The gateway {verb} `{}` in the {side}.", self.path);
        let before = self.before.unwrap_or(&Value::Null);
        Finding::new(check, &cause_at(&self.path), message)
            .comparing(before, self.after.unwrap_or(&Value::Null))
    }
}

/// The path without its indexes, so that one change in many messages is one cause.
fn cause_at(path: &str) -> String {
    let keys = path.split('.').filter(|key| key.parse::<usize>().is_err());
    Vec::from_iter(keys).join(".")
}

/// Keeps one finding for each cause, however many messages or requests have it.
fn add(judgement: &mut Judgement, finding: Finding) {
    let is_known = judgement
        .findings
        .iter()
        .any(|earlier| earlier.key() == finding.key());
    if !is_known && judgement.findings.len() < MOST_FINDINGS {
        judgement.findings.push(finding);
    }
}

pub(super) fn in_headers(passage: &Passage, exchange: &Exchange, judgement: &mut Judgement) {
    judgement.exercise(&GATEWAY_REQUEST_KEPT);
    judgement.exercise(&GATEWAY_HEADERS_KEPT);
    let mut report = |check: &Check, message: String, path: &str, values: [Value; 2]| {
        let finding = Finding::new(check, path, message).on(exchange).at(path);
        add(judgement, finding.comparing(&values[0], &values[1]));
    };
    let sent = BTreeSet::from_iter(betas(&passage.request_headers));
    let arrived = BTreeSet::from_iter(betas(&exchange.request.headers));
    if let Some(lost) = sent.difference(&arrived).next() {
        let message = format!("The gateway dropped the beta `{lost}`.");
        let values = [json!(sent), json!(arrived)];
        report(
            &GATEWAY_REQUEST_KEPT,
            message,
            "headers.anthropic-beta",
            values,
        );
    }
    let versions = [&passage.request_headers, &exchange.request.headers]
        .map(|headers| json!(headers.get("anthropic-version")));
    if !versions[0].is_null() && versions[0] != versions[1] {
        let message = "The gateway changed the version of the API.".into();
        report(
            &GATEWAY_HEADERS_KEPT,
            message,
            "headers.anthropic-version",
            versions,
        );
    }

    let mut served = BTreeMap::new();
    let mut got = BTreeMap::new();
    for (name, value) in &exchange.response.headers {
        let passed_on = passage.response_headers.get(name);
        if RESPONSE_HEADERS.iter().any(|start| name.starts_with(start)) && passed_on != Some(value)
        {
            served.insert(name.as_str(), value);
            got.extend(passed_on.map(|value| (name, value)));
        }
    }
    // A response that broke off may have given the gateway cause to answer in its own words.
    if !served.is_empty() && passage.status.is_some() && exchange.response.cut.is_none() {
        let names = Vec::from_iter(served.keys().copied()).join(", ");
        let message = format!("The gateway dropped or changed response headers: {names}.");
        let values = [json!(served), json!(got)];
        report(&GATEWAY_HEADERS_KEPT, message, "response.headers", values);
    }
}

pub(super) fn in_bodies(passage: &Passage, exchange: &Exchange, judgement: &mut Judgement) {
    judgement.exercise(&GATEWAY_DETAILS_KEPT);
    in_request(passage, exchange, judgement);
    // The judge alone decides what may follow a response that broke off.
    if exchange.response.cut.is_none() {
        judgement.exercise(&GATEWAY_RESPONSE_KEPT);
        in_response(passage, exchange, judgement);
    }
}

fn in_request(passage: &Passage, exchange: &Exchange, judgement: &mut Judgement) {
    let text = String::from_utf8_lossy(&passage.request_body);
    // API keys are removed from the transcript, so they must be removed from this side too.
    let Ok(sent) = serde_json::from_str(&redact_keys(&text)) else {
        return;
    };
    let sent = normal_form::request(sent);
    let arrived = normal_form::request(exchange.request.body.clone());
    for change in changes(&sent, &arrived) {
        let is_added_mark = change.before.is_none() && change.path.ends_with("cache_control");
        let check = if is_added_mark || change.is_under(&REQUEST_DETAILS) {
            &GATEWAY_DETAILS_KEPT
        } else {
            &GATEWAY_REQUEST_KEPT
        };
        let finding = change.finding(check, "request");
        add(judgement, finding.on(exchange).at(change.path));
    }
}

fn in_response(passage: &Passage, exchange: &Exchange, judgement: &mut Judgement) {
    let response = &exchange.response;
    let text = String::from_utf8_lossy(&passage.response_body);
    let text = redact_stream(&text);
    // The built-in client's reader is as strict about framing as a real client. That of saved traffic forgives more.
    let got = serde_json::from_str(&text).ok();
    let got = got.or_else(|| stream::message(&text).ok());
    let served = match &response.stream {
        Some(events) => stream::message(events).ok(),
        None => Some(response.body.clone()),
    };
    let Some(served) = served else {
        return;
    };
    let is_error = response.status != 200;
    if passage.status != Some(response.status) || got.is_none() {
        let is_still_error = is_error && passage.status.is_some_and(|status| status >= 400);
        let check = if is_still_error {
            &GATEWAY_DETAILS_KEPT
        } else {
            &GATEWAY_RESPONSE_KEPT
        };
        let message = format!(
            "The gateway did not pass on a whole response of status {}. {}",
            response.status,
            passage.answer()
        );
        let finding = Finding::new(check, "response.status", message).on(exchange);
        return add(judgement, finding.at("response.status"));
    }
    let served = normal_form::response(served);
    let got = normal_form::response(got.unwrap_or_default());
    for change in changes(&served, &got) {
        // Clients ignore keys that they do not know, and a gateway may have its own to add.
        if change.before.is_none() && !change.is_under(&["content"]) {
            continue;
        }
        let is_lost_usage = change.path == "usage";
        let check = if change.is_under(&RESPONSE_SUBSTANCE) || is_lost_usage {
            &GATEWAY_RESPONSE_KEPT
        } else {
            &GATEWAY_DETAILS_KEPT
        };
        let finding = change.finding(check, "response").on(exchange);
        add(judgement, finding.at(format!("response.{}", change.path)));
    }
}

fn changes<'a>(before: &'a Value, after: &'a Value) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    walk("", Some(before), Some(after), &mut found);
    found
}

fn walk<'a>(
    path: &str,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    found: &mut Vec<Change<'a>>,
) {
    let inside = |key: &str| format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
    match (before, after) {
        _ if before == after => {}
        // A block of another type has nothing in common with the one that it replaced.
        (Some(Value::Object(old)), Some(Value::Object(new)))
            if path.is_empty() || old.get("type") == new.get("type") =>
        {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            for key in old.keys().chain(added) {
                walk(&inside(key), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                walk(&inside(&index.to_string()), Some(old), Some(new), found);
            }
        }
        // Many languages have one number type, so 1.0 may come back as 1.
        (Some(Value::Number(old)), Some(Value::Number(new)))
            if (old.is_f64() || new.is_f64()) && old.as_f64() == new.as_f64() => {}
        _ => found.push(Change {
            path: path.into(),
            before,
            after,
        }),
    }
}
