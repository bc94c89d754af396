//! Why a request failed, and whether to try it again.

use std::time::Duration;

use hyper::HeaderMap;
use serde_json::Value;

/// Nothing real is spared by waiting longer.
const BACKOFF: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct Failure {
    pub status: Option<u16>,
    pub kind: Option<String>,
    pub message: String,
    /// `None` if it must not be retried.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// A failure with no word from the API, which is worth a retry.
    pub fn plain(message: impl ToString) -> Self {
        Self {
            status: None,
            kind: None,
            message: message.to_string(),
            retry_after: Some(BACKOFF),
        }
    }

    pub fn from_envelope(envelope: &Value) -> Self {
        let error = &envelope["error"];
        let message = error["message"]
            .as_str()
            .unwrap_or("the error has no message");
        Self {
            kind: error["type"].as_str().map(String::from),
            ..Self::plain(message)
        }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let seconds = |name: &str, scale: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok()
        };
        let retries = header("x-should-retry")
            .map_or(matches!(status, 408 | 409 | 429 | 500..), |said| {
                said == "true"
            });
        let wait = seconds("retry-after-ms", 0.001)
            .or(seconds("retry-after", 1.0))
            .unwrap_or(BACKOFF);
        let told = Self::from_envelope(&serde_json::from_slice(body).unwrap_or_default());
        Self {
            status: Some(status),
            retry_after: retries.then_some(wait),
            ..told
        }
    }
}
