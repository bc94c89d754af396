//! Whether a failed request should be sent again, how often, and when.

use std::time::Duration;

use mockvisor_server::Exchange;
use serde_json::Value;

use super::catalog::{
    PERMANENT_NOT_RETRIED, RETRIES_LIMITED, RETRY_AFTER_OBEYED, SHOULD_RETRY_OBEYED,
    SILENCE_TIMES_OUT, TRANSIENT_RETRIED,
};
use super::difference::{differences, same};
use super::finding::Finding;
use super::judgement::Judgement;
use super::reply::Reply;
use crate::case::is_transient;

fn is_permanent(status: u16) -> bool {
    matches!(status, 400..=404 | 413)
}

/// The cause of a finding about a status. Clients treat the statuses of each of these groups alike.
pub(super) fn status_group(status: u16) -> &'static str {
    match status {
        401 => "401",
        429 => "429",
        500.. => "5xx",
        _ => "4xx",
    }
}

fn header<'a>(exchange: &'a Exchange, name: &str) -> Option<&'a str> {
    exchange.response.headers.get(name).map(String::as_str)
}

/// Whether the later request asks just what the earlier one did.
pub(super) fn is_repeat(earlier: &Exchange, later: &Exchange) -> bool {
    let left = earlier.request.full_body();
    let right = later.request.full_body();
    let count = |body: &Value| body["messages"].as_array().map(Vec::len);
    earlier.request.headers.get("anthropic-beta") == later.request.headers.get("anthropic-beta")
        && count(left) == count(right)
        && ["model", "thinking", "tools", "messages"]
            .iter()
            .all(|key| same(&left[key], &right[key]))
}

/// Whether the model is given nothing new in the later request, not even another setting.
pub(super) fn is_unchanged(earlier: &Exchange, later: &Exchange) -> bool {
    const UNSEEN: [&str; 3] = ["stream", "thread", "metadata"];
    let is_unseen = |path: &str| {
        path.split('.')
            .nth(1)
            .is_some_and(|key| UNSEEN.contains(&key))
    };
    let found = differences(earlier.request.full_body(), later.request.full_body());
    found.iter().all(|difference| is_unseen(&difference.path))
}

/// The attempts at one request so far, the one at hand included.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempts {
    pub all: u32,
    /// The latest run of HTTP errors or of broken responses. A client may count the two apart or together.
    refused: u32,
    broken: u32,
}

impl Attempts {
    /// Takes back the count of failures, since the request was sent again in another form, which is no retry. `all`
    /// stays, because a client may still count the attempt.
    pub fn forgive(&mut self) {
        self.refused = 0;
        self.broken = 0;
    }

    pub fn count(&mut self, reply: Reply) {
        self.all += 1;
        self.refused = if reply == Reply::Failed {
            self.refused + 1
        } else {
            0
        };
        self.broken = if matches!(reply, Reply::Broken(_)) {
            self.broken + 1
        } else {
            0
        };
    }
}

/// Judges whether `failed` should have been sent again as `retry`, and so soon.
pub(super) fn retried(
    failed: &Exchange,
    retry: &Exchange,
    judgement: &mut Judgement,
) -> Option<Finding> {
    let status = failed.response.status;
    let finding =
        |check, cause, message: String| Some(Finding::new(check, cause, message).on(retry));
    match header(failed, "x-should-retry") {
        Some("true") => judgement.exercise(&SHOULD_RETRY_OBEYED),
        _ if is_permanent(status) => {
            return finding(
                &PERMANENT_NOT_RETRIED,
                status_group(status),
                format!("A {status} was retried unchanged."),
            );
        }
        Some(_) => {
            let message = format!("A {status} with `x-should-retry: false` was retried.");
            return finding(&SHOULD_RETRY_OBEYED, "false", message);
        }
        None => {}
    }
    judgement.exercise(&TRANSIENT_RETRIED);
    // Only a lower bound is judged, so a busy machine cannot cause a finding. Timers and jitter get a margin.
    const MARGIN: Duration = Duration::from_millis(50);
    let asked = failed
        .response
        .retry_after()
        .filter(|asked| *asked > MARGIN)?;
    let waited = retry.time_since(failed)?;
    judgement.exercise(&RETRY_AFTER_OBEYED);
    if waited + MARGIN >= asked.mul_f64(0.9) {
        return None;
    }
    let message = format!(
        "The {status} asked for a wait of {} ms, and was retried after {} ms.",
        asked.as_millis(),
        waited.as_millis()
    );
    finding(&RETRY_AFTER_OBEYED, "too-early", message)
}

/// `silence` is how long the client waited after `hung`. `retry` numbers the retry that followed, or is 0 for none.
/// A retry may add a backoff.
pub(super) fn timed_out_late(
    hung: &Exchange,
    silence: Option<Duration>,
    timeout: Duration,
    retry: u32,
) -> Option<Finding> {
    // This is the one upper bound on time, so it leaves a busy machine a wide margin.
    const MARGIN: Duration = Duration::from_secs(4);
    const BACKOFF: Duration = Duration::from_secs(4);
    let had_pings = hung.response.waits.iter().any(|wait| wait.pings > 0);
    let allowed = timeout
        .saturating_mul(2)
        .max(timeout.saturating_add(MARGIN))
        .saturating_add(BACKOFF * retry);
    let silence = silence.filter(|silence| *silence > allowed && !had_pings)?;
    let message = format!(
        "The response went silent, and the client waited {} s with a timeout of {} ms.",
        silence.as_secs(),
        timeout.as_millis()
    );
    Some(Finding::new(&SILENCE_TIMES_OUT, "too-late", message).on(hung))
}

pub(super) fn within_limit(
    retry: &Exchange,
    attempts: Attempts,
    limit: u32,
    judgement: &mut Judgement,
) {
    let retries = attempts.refused.max(attempts.broken);
    let cause = if attempts.broken > 0 {
        "broken-response"
    } else {
        "http-error"
    };
    judgement.require(&RETRIES_LIMITED, retries <= limit, |check| {
        Finding::new(
            check,
            cause,
            format!("This is retry {retries}, and `max_retries` is {limit}."),
        )
        .on(retry)
    });
}

/// Judges that `failed` was not sent again. `limit` is `None` for a client whose retries cannot be set.
pub(super) fn gave_up(
    failed: &Exchange,
    attempts: Attempts,
    limit: Option<u32>,
    judgement: &mut Judgement,
) {
    let status = failed.response.status;
    let should_retry = header(failed, "x-should-retry");
    if is_permanent(status) {
        judgement.exercise(&PERMANENT_NOT_RETRIED);
    } else if should_retry == Some("false") {
        judgement.exercise(&SHOULD_RETRY_OBEYED);
    }
    let Some(limit) = limit.filter(|limit| attempts.all <= *limit) else {
        return;
    };
    match should_retry {
        Some("false") => {}
        _ if is_transient(status) => {
            let message = format!(
                "A {status} was not retried on attempt {}, with `max_retries` at {limit}.",
                attempts.all
            );
            judgement
                .add(Finding::new(&TRANSIENT_RETRIED, status_group(status), message).on(failed));
        }
        Some(_) => {
            let message = format!("A {status} with `x-should-retry: true` was not retried.");
            judgement.add(Finding::new(&SHOULD_RETRY_OBEYED, "true", message).on(failed));
        }
        None => {}
    }
}
