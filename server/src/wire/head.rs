//! A response's status and headers, kept small and spelled out on demand.

use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use bytes::Bytes;

use crate::ids::{self, Digest};
use crate::seal::ORGANIZATION;
use crate::state::rate_limit::{AMPLE, Gauge};
use crate::state::timestamp;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Media {
    Json,
    JsonLines,
    EventStream,
}

pub(crate) struct Head {
    pub status: u16,
    pub media: Media,
    /// What the request id and trace id derive from.
    pub identity: Digest,
    pub rule: Option<&'static str>,
    pub should_retry: Option<bool>,
    pub retry_after_ms: Option<u64>,
    pub gauges: Option<[Gauge; 3]>,
    /// Set when the body will fall short of it.
    pub promised_length: Option<usize>,
}

macro_rules! gauge_names {
    ($($unit:literal),*) => {
        [$([
            HeaderName::from_static(concat!("anthropic-ratelimit-", $unit, "-limit")),
            HeaderName::from_static(concat!("anthropic-ratelimit-", $unit, "-remaining")),
            HeaderName::from_static(concat!("anthropic-ratelimit-", $unit, "-reset")),
        ]),*]
    };
}

macro_rules! name {
    ($name:literal) => {
        const { HeaderName::from_static($name) }
    };
}

impl Head {
    pub fn new(media: Media) -> Self {
        Self {
            status: 200,
            media,
            identity: Digest::default(),
            rule: None,
            should_retry: None,
            retry_after_ms: None,
            gauges: None,
            promised_length: None,
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(22);
        let content_type = match self.media {
            Media::Json => const { HeaderValue::from_static("application/json") },
            Media::JsonLines => const { HeaderValue::from_static("application/x-jsonl") },
            Media::EventStream => const { HeaderValue::from_static("text/event-stream; charset=utf-8") },
        };
        headers.insert(CONTENT_TYPE, content_type);
        if self.media == Media::EventStream {
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        }
        if let Some(length) = self.promised_length {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        if let Some(gauges) = self.gauges {
            add_gauges(&mut headers, gauges);
        }
        if let Some(ms) = self.retry_after_ms {
            headers.insert(RETRY_AFTER, ms.div_ceil(1000).into());
            headers.insert(name!("retry-after-ms"), ms.into());
        }
        if let Some(retry) = self.should_retry {
            headers.insert(
                name!("x-should-retry"),
                HeaderValue::from_static(if retry { "true" } else { "false" }),
            );
        }
        if let Some(rule) = self.rule {
            headers.insert(name!("x-mockvisor-rule"), HeaderValue::from_static(rule));
        }
        let Digest(trace) = self.identity;
        headers.insert(name!("request-id"), value(request_id(self.identity)));
        headers.insert(name!("anthropic-organization-id"), const { HeaderValue::from_static(ORGANIZATION) });
        let workspace = const { HeaderValue::from_static("wrkspc_01Mockvisor1111111111111") };
        headers.insert(name!("anthropic-workspace-id"), workspace);
        headers.insert(
            name!("traceresponse"),
            value(format!("00-{trace:032x}-{:016x}-01", (trace >> 32) as u64)),
        );
        headers
    }
}

pub(crate) fn request_id(identity: Digest) -> String {
    ids::timed("req", identity)
}

fn add_gauges(headers: &mut HeaderMap, [requests, input, output]: [Gauge; 3]) {
    let tokens = Gauge {
        limit: input.limit + output.limit,
        remaining: input.remaining + output.remaining,
        full_at_ms: input.full_at_ms.max(output.full_at_ms),
    };
    let names = const { gauge_names!("input-tokens", "output-tokens", "requests", "tokens") };
    // With no limits scripted, all four gauges show the same time and the same two numbers.
    let reset = |gauge: Gauge| value(timestamp(gauge.full_at_ms.next_multiple_of(1000)).to_string());
    let usual_reset = reset(requests);
    let number = |number: u64| match number {
        AMPLE => const { HeaderValue::from_static("10000000") },
        _ if number == 2 * AMPLE => const { HeaderValue::from_static("20000000") },
        _ => number.into(),
    };
    for ([limit, remaining, full_at], gauge) in names.into_iter().zip([input, output, requests, tokens]) {
        headers.insert(limit, number(gauge.limit));
        headers.insert(remaining, number(gauge.remaining));
        headers.insert(
            full_at,
            if gauge.full_at_ms == requests.full_at_ms { usual_reset.clone() } else { reset(gauge) },
        );
    }
}

fn value(text: String) -> HeaderValue {
    HeaderValue::from_maybe_shared(Bytes::from(text)).expect("ids and timestamps are plain ASCII")
}
