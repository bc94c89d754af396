//! An error response: a broken rule, or a failure that the script asked for.

use serde_json::{Value, json};

use crate::ids::Digest;
use crate::rules::Violation;
use crate::rules::catalog::{RATE_LIMIT, Rule, THREAD_NOT_FOUND};
use crate::script::step::{CutOptions, Fail};
use crate::seal::ORGANIZATION;
use crate::state::rate_limit::{Exceeded, Gauge};
use crate::wire::Reply;
use crate::wire::head::request_id;

/// Boxed, so that a `Result` of it stays small.
#[derive(Debug)]
pub(crate) struct ApiError(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    status: u16,
    message: String,
    violation: Option<Violation>,
    should_retry: Option<bool>,
    retry_after_ms: Option<u64>,
    gauges: Option<[Gauge; 3]>,
}

impl From<Violation> for ApiError {
    fn from(violation: Violation) -> Self {
        let mut error = Self::with_status(violation.rule.status, &violation.message);
        error.0.violation = Some(violation);
        error
    }
}

impl ApiError {
    pub fn new(rule: &'static Rule, message: impl Into<String>) -> Self {
        Violation {
            rule,
            message: message.into(),
            path: String::new(),
        }
        .into()
    }

    /// A refusal whose message starts with the path.
    pub fn at(rule: &'static Rule, path: &str, problem: impl std::fmt::Display) -> Self {
        Violation {
            rule,
            message: format!("{path}: {problem}"),
            path: path.into(),
        }
        .into()
    }

    /// An error that no rule accounts for.
    pub fn with_status(status: u16, message: &str) -> Self {
        let should_retry = match status {
            400..=404 | 413 => Some(false),
            429 => Some(true),
            _ => None,
        };
        Self(Box::new(Details {
            status,
            message: message.into(),
            should_retry,
            ..Details::default()
        }))
    }

    pub fn of_cut(cut: CutOptions) -> Self {
        let status = cut.status.unwrap_or(529);
        Self::with_status(status, usual(status).1)
    }

    pub fn scripted(fail: &Fail) -> Self {
        let mut error = Self::with_status(
            fail.status,
            fail.message.as_deref().unwrap_or(usual(fail.status).1),
        );
        error.0.should_retry = fail.should_retry.or(error.0.should_retry);
        error.0.retry_after_ms = fail.retry_after_ms;
        error
    }

    pub fn rate_limited(model: &str, exceeded: &Exceeded, gauges: [Gauge; 3]) -> Self {
        let digits = exceeded.limit.to_string();
        let groups = digits
            .as_bytes()
            .rchunks(3)
            .rev()
            .map(String::from_utf8_lossy);
        let message = format!(
            "This request would exceed your organization's rate limit of {} {} per minute (org: {ORGANIZATION}, \
             model: {model}). You can see the response headers for current usage.",
            groups.collect::<Vec<_>>().join(","),
            exceeded.unit
        );
        let mut error = Self::new(&RATE_LIMIT, message);
        (error.0.retry_after_ms, error.0.gauges) = (Some(exceeded.wait_ms), Some(gauges));
        error
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn into_violation(self) -> Option<Violation> {
        self.0.violation
    }

    pub fn envelope(&self, identity: Digest) -> Value {
        let mut error = json!({ "type": usual(self.0.status).0, "message": self.0.message });
        if self
            .0
            .violation
            .as_ref()
            .is_some_and(|violation| violation.rule.id == THREAD_NOT_FOUND.id)
        {
            error["details"] = json!({ "error_code": "thread_not_found" });
        }
        json!({ "type": "error", "error": error, "request_id": request_id(identity) })
    }

    /// The data of an `error` event, spaced as the API spaces it.
    pub fn event(&self) -> String {
        let (kind, message) = (usual(self.0.status).0, json!(self.0.message));
        format!(r#"{{"type": "error", "error": {{"type": "{kind}", "message": {message}}}}}"#)
    }

    pub fn reply(&self, identity: Digest) -> Reply {
        let mut reply = Reply::json(&self.envelope(identity));
        let head = &mut reply.head;
        (head.status, head.identity, head.gauges) = (self.0.status, identity, self.0.gauges);
        (head.should_retry, head.retry_after_ms) = (self.0.should_retry, self.0.retry_after_ms);
        head.rule = self.0.violation.as_ref().map(|violation| violation.rule.id);
        reply
    }
}

/// The error type of a status, and the message that a scripted failure gets.
fn usual(status: u16) -> (&'static str, &'static str) {
    match status {
        401 => ("authentication_error", "invalid x-api-key"),
        402 => (
            "billing_error",
            "There is a problem with your billing information.",
        ),
        403 => (
            "permission_error",
            "Your API key does not have permission to use the specified resource.",
        ),
        404 => ("not_found_error", "Not found"),
        409 => (
            "conflict_error",
            "The request conflicts with the state of the resource.",
        ),
        413 => ("request_too_large", "Request exceeds the maximum size"),
        429 => (
            "rate_limit_error",
            "This request would exceed your organization's rate limit of requests per minute.",
        ),
        504 => ("timeout_error", "Request timed out"),
        529 => ("overloaded_error", "Overloaded"),
        500.. => ("api_error", "Internal server error"),
        _ => ("invalid_request_error", "The request is not valid."),
    }
}
