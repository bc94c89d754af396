//! An error response: a broken rule, or a failure that the script asked for.

use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::step::Fail;
use serde_json::{Value, json};

use crate::framing::Reply;
use crate::framing::head::request_id;
use crate::protocol::cut::Cut;
use crate::protocol::error::usual;
use crate::protocol::ids::Digest;
use crate::rules::Violation;
use crate::seal::ORGANIZATION;
use crate::state::rate_limit::{Exceeded, Quota};

/// Boxed, so that a `Result` of it stays small.
#[derive(Debug)]
pub(crate) struct ApiError(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    status: u16,
    message: String,
    violation: Option<Violation>,
    /// Of a scripted failure.
    error_code: Option<String>,
    should_retry: Option<bool>,
    retry_after_ms: Option<u64>,
    quotas: Option<[Quota; 3]>,
}

impl From<Violation> for ApiError {
    fn from(violation: Violation) -> Self {
        let mut error = Self::with_status(violation.rule.facts().status, &violation.message);
        // The SDKs would retry a conflict, and the same request can only meet it again.
        if error.0.status == 409 {
            error.0.should_retry = Some(false);
        }
        error.0.violation = Some(violation);
        error
    }
}

impl ApiError {
    pub fn new(rule: RuleId, message: impl Into<String>) -> Self {
        Violation::new(rule, "", message.into()).into()
    }

    /// A refusal whose message starts with the path.
    pub fn at(rule: RuleId, path: &str, problem: impl std::fmt::Display) -> Self {
        Violation::new(rule, path, format_args!("{path}: {problem}")).into()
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

    pub fn of_cut(cut: Cut) -> Self {
        Self::with_status(cut.status, usual(cut.status).1)
    }

    pub fn scripted(fail: &Fail) -> Self {
        let mut error = Self::with_status(
            fail.status,
            fail.message.as_deref().unwrap_or(usual(fail.status).1),
        );
        error.0.should_retry = fail.should_retry.or(error.0.should_retry);
        error.0.retry_after_ms = fail.retry_after_ms;
        error.0.error_code.clone_from(&fail.error_code);
        error
    }

    pub fn rate_limited(model: &str, exceeded: &Exceeded, quotas: [Quota; 3]) -> Self {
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
        let mut error = Self::new(RuleId::RateLimit, message);
        (error.0.retry_after_ms, error.0.quotas) = (Some(exceeded.wait_ms), Some(quotas));
        error
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn into_violation(self) -> Option<Violation> {
        self.0.violation
    }

    pub fn envelope(&self, identity: Digest) -> Value {
        let kind = match &self.0.violation {
            // No rule's conflict has been seen with the type that the status has in the documentation.
            Some(_) if self.0.status == 409 => usual(400).0,
            _ => usual(self.0.status).0,
        };
        let mut error = json!({ "type": kind, "message": self.0.message });
        if let Some(details) = self
            .0
            .violation
            .as_ref()
            .and_then(|violation| violation.details.as_ref())
        {
            error["details"] = json!(details);
        } else if let Some(error_code) = &self.0.error_code {
            error["details"] = json!({ "error_code": error_code });
        }
        json!({ "type": "error", "error": error, "request_id": request_id(identity) })
    }

    pub fn reply(&self, identity: Digest) -> Reply {
        let mut body = self.envelope(identity);
        let is_too_large = self.0.violation.as_ref().is_some_and(|violation| {
            violation.rule == RuleId::BodySize && violation.details.is_none()
        });
        let is_wrong_method = self.0.status == 405;
        if is_too_large {
            body = json!({ "error": body["error"] });
        } else if is_wrong_method {
            body = json!({ "type": "error", "error": body["error"] });
        }
        let mut reply = Reply::json(&body);
        reply.head.has_request_id = !is_wrong_method;
        let head = &mut reply.head;
        (head.status, head.identity, head.quotas) = (self.0.status, identity, self.0.quotas);
        (head.should_retry, head.retry_after_ms) = (self.0.should_retry, self.0.retry_after_ms);
        head.rule = self
            .0
            .violation
            .as_ref()
            .map(|violation| violation.rule.as_str());
        reply
    }
}
