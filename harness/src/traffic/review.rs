//! Applies the API's rules to a saved request. This is the only place that asks the fake for them.

use mockvisor_server::internal::review::{Fake, Purpose, Review, SavedRequest};
use serde_json::Value;

use super::{Route, Saved, request};
use crate::judge::marks::is_placeholder;

/// Which day's rules count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AsOf {
    Today,
    /// What has been retired since is no fault.
    Recording,
}

/// Reviews a body that came with no headers. `betas` is `None` if they are not known.
pub(crate) fn bare(fake: &Fake, body: &[u8], betas: Option<&str>) -> Review {
    fake.review_saved(&SavedRequest {
        body,
        betas,
        ..SavedRequest::default()
    })
}

/// `None` if the exchange has no request that the rules are for, or its body was not kept.
/// `assumed_betas` stand in for headers that the recorder took out.
pub(crate) fn exchange(
    fake: &Fake,
    saved: &Saved,
    as_of: AsOf,
    assumed_betas: Option<&str>,
) -> Option<Review> {
    let request = saved.request()?;
    let sent = request.full_body();
    let betas = recorded_betas(saved);
    let review = |body: &[u8], purpose| {
        fake.review_saved(&SavedRequest {
            body,
            betas: betas.or(assumed_betas),
            version: request
                .headers
                .get("anthropic-version")
                .map(String::as_str)
                .filter(|version| version.starts_with("20")),
            purpose,
            by_its_own_time: as_of == AsOf::Recording,
        })
    };
    let purpose = match saved.route() {
        Route::Messages => Purpose::Message,
        Route::CountTokens => Purpose::TokenCount,
        Route::CreateBatch => return batch(sent, |params| review(params, Purpose::BatchItem)),
        Route::OtherApi | Route::Other => return None,
    };
    match sent {
        // Unless the API complained of its JSON too, it is the recorder that cut it short.
        Value::String(text) if !text.is_empty() && saved.error_message().contains("JSON") => {
            Some(review(text.as_bytes(), purpose))
        }
        Value::Object(keys) if !keys.is_empty() => {
            let rewritten = request::body_for_the_claude_api(request);
            let body = rewritten.as_ref().unwrap_or(sent).to_string();
            Some(review(body.as_bytes(), purpose))
        }
        _ => None,
    }
}

/// `None` if the recorder took them out.
fn recorded_betas(saved: &Saved) -> Option<&str> {
    let request = &saved.exchange.request;
    if saved.provenance().has_lost_headers || request::is_for_platform(request) {
        return None;
    }
    let betas = request
        .headers
        .get("anthropic-beta")
        .map_or("", String::as_str);
    (!is_placeholder(betas)).then_some(betas)
}

fn batch(body: &Value, review: impl Fn(&[u8]) -> Review) -> Option<Review> {
    const MOST_REPORTED: usize = 200;
    let mut all = Review::default();
    for (index, item) in body["requests"].as_array()?.iter().enumerate() {
        let mut violations = review(item["params"].to_string().as_bytes()).violations;
        for violation in &mut violations {
            let path = format!("requests.{index}.params.{}", violation.path);
            violation.path = path.trim_end_matches('.').into();
        }
        all.violations.extend(violations);
        all.violations.truncate(MOST_REPORTED);
    }
    Some(all)
}
