//! A response's status and headers, kept small and spelled out on demand.

use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use bytes::Bytes;

use crate::protocol::ids::{self, Digest};
use crate::protocol::time::timestamp;
use crate::protocol::usage::Usage;
use crate::seal::ORGANIZATION;
use crate::state::rate_limit::{AMPLE, Quota};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Media {
    Json,
    JsonLines,
    EventStream,
    AwsEventStream,
}

impl Media {
    pub fn is_stream(self) -> bool {
        matches!(self, Self::EventStream | Self::AwsEventStream)
    }
}

/// A kind of capacity that has rate limit headers of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tier {
    Priority,
    Fast,
}

impl Tier {
    /// The one that served a response, unless that was the standard one.
    pub fn of(usage: &Usage) -> Option<Self> {
        if usage.is_fast {
            Some(Self::Fast)
        } else {
            (usage.service_tier == "priority").then_some(Self::Priority)
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Head {
    pub status: u16,
    pub media: Media,
    /// What the request id and trace id derive from.
    pub identity: Digest,
    /// What is refused before it reaches the API proper has none.
    pub has_request_id: bool,
    pub rule: Option<&'static str>,
    /// Bedrock's name for the error.
    pub aws_error_type: Option<&'static str>,
    /// The input and output tokens, as Bedrock tells them.
    pub aws_token_counts: Option<[u64; 2]>,
    pub should_retry: Option<bool>,
    pub retry_after_ms: Option<u64>,
    pub quotas: Option<[Quota; 3]>,
    pub tier: Option<Tier>,
    /// Set when the body will fall short of it.
    pub promised_length: Option<usize>,
}

macro_rules! quota_names {
    ($($unit:literal),*) => {
        [$([
            HeaderName::from_static(concat!("anthropic-", $unit, "-limit")),
            HeaderName::from_static(concat!("anthropic-", $unit, "-remaining")),
            HeaderName::from_static(concat!("anthropic-", $unit, "-reset")),
        ]),*]
    };
}

macro_rules! name {
    ($name:literal) => {
        const { HeaderName::from_static($name) }
    };
}

/// Most responses differ from the one before only in their ids, and a copy is cheaper than twenty inserts.
#[derive(Default)]
pub(crate) struct LastHeaders(Option<(Head, HeaderMap)>);

impl Head {
    pub fn new(media: Media) -> Self {
        Self {
            status: 200,
            media,
            identity: Digest::default(),
            has_request_id: true,
            rule: None,
            aws_error_type: None,
            should_retry: None,
            retry_after_ms: None,
            aws_token_counts: None,
            quotas: None,
            tier: None,
            promised_length: None,
        }
    }

    pub fn headers(&self) -> HeaderMap {
        self.with_ids(self.common_headers())
    }

    /// The same as [`Self::headers`], but faster if `last` has served a head like this one.
    pub fn headers_reusing(&self, last: &mut LastHeaders) -> HeaderMap {
        let anonymous = Self {
            identity: Digest::default(),
            ..*self
        };
        last.0.take_if(|(head, _)| *head != anonymous);
        let (_, common) = last
            .0
            .get_or_insert_with(|| (anonymous, anonymous.common_headers()));
        self.with_ids(common.clone())
    }

    fn with_ids(&self, mut headers: HeaderMap) -> HeaderMap {
        let trace = self.identity;
        if self.has_request_id {
            headers.insert(name!("request-id"), value(request_id(self.identity)));
        } else {
            headers.remove(name!("request-id"));
        }
        headers.insert(name!("traceresponse"), value(trace_id(trace)));
        headers
    }

    fn common_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(24);
        let content_type = match self.media {
            Media::Json => HeaderValue::from_static("application/json"),
            Media::JsonLines => HeaderValue::from_static("application/x-jsonl"),
            Media::EventStream => HeaderValue::from_static("text/event-stream; charset=utf-8"),
            Media::AwsEventStream => HeaderValue::from_static("application/vnd.amazon.eventstream"),
        };
        headers.insert(CONTENT_TYPE, content_type);
        if self.media == Media::EventStream {
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        }
        if let Some(length) = self.promised_length {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        if let Some(quotas) = self.quotas {
            add_quotas(&mut headers, quotas, self.tier);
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
        if let Some(kind) = self.aws_error_type {
            headers.insert(name!("x-amzn-errortype"), HeaderValue::from_static(kind));
        }
        if let Some([input, output]) = self.aws_token_counts {
            headers.insert(name!("x-amzn-bedrock-input-token-count"), input.into());
            headers.insert(name!("x-amzn-bedrock-output-token-count"), output.into());
        }
        // The ids keep their places, to be filled in for each response.
        headers.insert(name!("request-id"), HeaderValue::from_static(""));
        headers.insert(
            name!("anthropic-organization-id"),
            HeaderValue::from_static(ORGANIZATION),
        );
        headers.insert(
            name!("anthropic-workspace-id"),
            HeaderValue::from_static("wrkspc_01Mockvisor1111111111111"),
        );
        headers.insert(name!("traceresponse"), HeaderValue::from_static(""));
        headers
    }
}

pub(crate) fn request_id(identity: Digest) -> String {
    ids::timed("req", identity)
}

/// As `00-{32 hex digits}-{16 hex digits}-01`, without the cost of `format!` on every response.
fn trace_id(Digest(bits): Digest) -> Vec<u8> {
    let hex =
        |byte: u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    let digits = bits.to_be_bytes().map(hex);
    let digits = digits.as_flattened();
    [b"00-", digits, b"-", &digits[8..24], b"-01"].concat()
}

fn add_quotas(headers: &mut HeaderMap, [requests, input, output]: [Quota; 3], tier: Option<Tier>) {
    let tokens = Quota {
        limit: input.limit + output.limit,
        remaining: input.remaining + output.remaining,
        full_at_ms: input.full_at_ms.max(output.full_at_ms),
    };
    let names = const {
        quota_names!(
            "ratelimit-input-tokens",
            "ratelimit-output-tokens",
            "ratelimit-requests",
            "ratelimit-tokens"
        )
    };
    let quotas = [rounded(input), rounded(output), requests, rounded(tokens)];
    let tier_names = tier.map(|tier| match tier {
        Tier::Priority => const { quota_names!("priority-input-tokens", "priority-output-tokens") },
        Tier::Fast => const { quota_names!("fast-input-tokens", "fast-output-tokens") },
    });
    let of_tier = tier_names.into_iter().flatten().zip([input, output]);
    for ([limit, remaining, full_at], quota) in names.into_iter().zip(quotas).chain(of_tier) {
        headers.insert(limit, number(quota.limit));
        headers.insert(remaining, number(quota.remaining));
        headers.insert(
            full_at,
            value(timestamp(quota.full_at_ms.next_multiple_of(1000)).to_string()),
        );
    }
}

/// The API tells the remaining tokens to the nearest thousand. They never show as more than the limit.
fn rounded(quota: Quota) -> Quota {
    let thousands = ((quota.remaining + 500) / 1000).min(quota.limit / 1000);
    Quota {
        remaining: thousands * 1000,
        ..quota
    }
}

/// The usual figures are static, so that copying them counts no references.
fn number(number: u64) -> HeaderValue {
    match number {
        AMPLE => HeaderValue::from_static("10000000"),
        _ if number == 2 * AMPLE => HeaderValue::from_static("20000000"),
        _ => number.into(),
    }
}

fn value(text: impl Into<Bytes>) -> HeaderValue {
    HeaderValue::from_maybe_shared(text.into()).expect("ids and timestamps are plain ASCII")
}
