//! Whether a failed request should be sent again, how often, and when.

use std::time::Duration;

use mockvisor_server::Exchange;

use super::catalog::{
    Level, PERMANENT_NOT_RETRIED, RETRIES_LIMITED, RETRY_AFTER_OBEYED, SHOULD_RETRY_OBEYED,
    TRANSIENT_RETRIED,
};
use super::difference::same;
use super::finding::{Finding, Flow, Judgement};

pub(crate) fn is_transient(status: u16) -> bool {
    status == 429 || status >= 500
}

fn is_permanent(status: u16) -> bool {
    matches!(status, 400..=404 | 413)
}

fn header<'a>(exchange: &'a Exchange, name: &str) -> Option<&'a str> {
    exchange.response.headers.get(name).map(String::as_str)
}

pub(super) fn is_repeat(earlier: &Exchange, later: &Exchange) -> bool {
    let betas = |exchange: &Exchange| exchange.request.headers.get("anthropic-beta").cloned();
    let [left, right] = [earlier, later].map(|exchange| exchange.request.full_body());
    betas(earlier) == betas(later)
        && ["model", "tools", "messages"]
            .iter()
            .all(|key| same(&left[key], &right[key]))
}

/// The attempts at one request that have failed in a row, the one at hand included.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempts {
    pub all: u32,
    /// The latest run of HTTP errors or of broken responses. A client may count the two apart or together.
    pub refused: u32,
    pub broken: u32,
}

/// `failed` was sent again as `retry`.
pub(super) fn retried(failed: &Exchange, retry: &Exchange, sheet: &mut Judgement) -> Flow {
    let status = failed.response.status;
    let finding = |check, message: String| Finding::new(check, message).on(retry);
    match header(failed, "x-should-retry") {
        Some("true") => sheet.exercise(&SHOULD_RETRY_OBEYED),
        _ if is_permanent(status) => {
            return sheet.add(finding(
                &PERMANENT_NOT_RETRIED,
                format!("A {status} was retried unchanged."),
            ));
        }
        Some(_) => {
            let message = format!("A {status} with `x-should-retry: false` was retried.");
            return sheet.add(finding(&SHOULD_RETRY_OBEYED, message));
        }
        None => {}
    }
    sheet.exercise(&TRANSIENT_RETRIED);
    // Only a lower bound is judged, so a busy machine cannot cause a finding. Timers and jitter get a margin.
    const MARGIN: Duration = Duration::from_millis(50);
    let asked = header(failed, "retry-after-ms")
        .and_then(|ms| ms.parse().ok())
        .map(Duration::from_millis);
    let waited = retry
        .received
        .zip(failed.received)
        .map(|(later, earlier)| later - earlier);
    let Some((asked, waited)) = asked.zip(waited).filter(|(asked, _)| *asked > MARGIN) else {
        return Flow::Continue(());
    };
    sheet.require(&RETRY_AFTER_OBEYED, waited + MARGIN >= asked.mul_f64(0.9), |check| {
        let (asked, waited) = (asked.as_millis(), waited.as_millis());
        finding(
            check,
            format!("The {status} asked for a wait of {asked} ms, and was retried after {waited} ms."),
        )
    })
}

pub(super) fn within_limit(
    retry: &Exchange,
    attempts: Attempts,
    limit: u32,
    sheet: &mut Judgement,
) -> Flow {
    let retries = attempts.refused.max(attempts.broken);
    sheet.require(&RETRIES_LIMITED, retries <= limit, |check| {
        Finding::new(
            check,
            format!("This is retry {retries}, and `max_retries` is {limit}."),
        )
        .on(retry)
    })
}

/// `failed` was not sent again. `limit` is `None` for a client whose retries cannot be set.
pub(super) fn gave_up(
    failed: &Exchange,
    attempts: Attempts,
    limit: Option<u32>,
    sheet: &mut Judgement,
) -> Flow {
    let status = failed.response.status;
    let should_retry = header(failed, "x-should-retry");
    if is_permanent(status) {
        sheet.exercise(&PERMANENT_NOT_RETRIED);
    } else if should_retry == Some("false") {
        sheet.exercise(&SHOULD_RETRY_OBEYED);
    }
    let Some(limit) = limit.filter(|limit| attempts.all <= *limit) else {
        return Flow::Continue(());
    };
    match should_retry {
        Some("false") => Flow::Continue(()),
        _ if is_transient(status) => {
            let message = format!(
                "A {status} was not retried on attempt {}, with `max_retries` at {limit}.",
                attempts.all
            );
            sheet.add(Finding::new(&TRANSIENT_RETRIED, message).on(failed))
        }
        // No recording has the header on such a status.
        Some(_) => {
            let finding = Finding::new(
                &SHOULD_RETRY_OBEYED,
                format!("A {status} with `x-should-retry: true` was not retried."),
            );
            sheet.add(Finding {
                level: Level::Should,
                ..finding.on(failed)
            })
        }
        None => Flow::Continue(()),
    }
}
