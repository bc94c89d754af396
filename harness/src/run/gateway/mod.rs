//! A gateway under test, watched from both sides.
//!
//! ```text
//! client → tap → gateway → relay → fake
//! ```
//!
//! The [`tap`] keeps what the client sent and got, and the fake's transcript has what arrived and was served, so
//! [`changes`] can compare the two, and [`blame`] can tell what followed from a change.
//! The [`relay`] sees when the gateway closes a connection. The [`probes`] are requests
//! that use the parts of the API that no case does.

mod blame;
mod changes;
mod normal_form;
mod probes;
mod relay;
mod tap;

use std::io;
use std::time::Duration;

use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use mockvisor_server::{Sandbox, Transcript};

pub(super) use self::probes::{Probe, cases as probe_cases};
use self::relay::Relay;
use self::tap::Tap;
use crate::judge::catalog::{GATEWAY_HANGS_UP, GATEWAY_REQUEST_KEPT};
use crate::judge::{Finding, Judgement};

/// How long a gateway may take to notice that its client has gone, while text flows.
const HANG_UP_ALLOWANCE: Duration = Duration::from_secs(5);

pub(super) struct Gateway {
    pub url: String,
    pub api_key: String,
    tap: Tap,
    relay: Relay,
}

impl Gateway {
    /// Listens on both sides: on `port` for the gateway, whose requests go on to the base URL `fake`.
    pub async fn start(
        url: String,
        api_key: String,
        added_headers: &[(String, String)],
        port: u16,
        fake: &str,
    ) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in added_headers {
            let header = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.ok_or_else(|| {
                format!("the header `{name}` has a character that HTTP does not allow.")
            })?;
            headers.append(name, value);
        }
        let cannot_listen = |error: io::Error| format!("cannot listen on port {port}: {error}");
        let relay = Relay::start(port, fake).await.map_err(cannot_listen)?;

        Ok(Self {
            tap: Tap::start(&url, headers).await?,
            relay,
            url,
            api_key,
        })
    }

    /// What the client takes for the gateway's base URL.
    pub fn base_url(&self) -> String {
        self.tap.base_url()
    }

    /// The base URL that the gateway must forward to.
    pub fn upstream_url(&self) -> String {
        self.relay.base_url()
    }

    /// Forgets the requests so far.
    pub fn begin_run(&self) {
        self.tap.clear();
    }

    /// Why this run's first request got no answer from the gateway, if it got none.
    pub fn failure(&self) -> Option<String> {
        self.tap.passages().first()?.failure.clone()
    }

    /// Whether the client spoke the Messages API to the gateway in this run, and not another vendor's.
    pub fn saw_messages_api(&self) -> bool {
        let passages = self.tap.passages();
        passages.iter().any(|passage| passage.is_messages_api())
    }

    /// Puts what the gateway did in a case's run into the judge's findings.
    pub fn compare(&self, transcript: &Transcript, judgement: &mut Judgement) {
        blame::assign(&self.tap.passages(), &transcript.exchanges, judgement);
    }

    /// Sends a probe, and judges what became of it.
    pub async fn probe(
        &self,
        probe: &Probe,
        is_streamed: bool,
        patience: Duration,
        sandbox: &Sandbox,
    ) -> Judgement {
        let request = probe.request(&self.base_url(), &self.api_key, is_streamed);
        probe.send(request, patience).await;
        let mut judgement = Judgement::default();
        let passages = self.tap.passages();
        let transcript = sandbox.transcript();
        match (passages.first(), transcript.exchanges.first()) {
            (Some(_), Some(exchange)) if probe.hangs_up => {
                judgement.exercise(&GATEWAY_HANGS_UP);
                if !self.relay.closes_within(HANG_UP_ALLOWANCE).await {
                    let message = format!(
                        "The client left a stream, and {} s later the gateway still held its upstream open.",
                        HANG_UP_ALLOWANCE.as_secs()
                    );
                    let finding = Finding::new(&GATEWAY_HANGS_UP, "left-open", message);
                    judgement.findings.push(finding.on(exchange));
                }
            }
            (Some(passage), Some(exchange)) => {
                changes::in_headers(passage, exchange, &mut judgement);
                changes::in_bodies(passage, exchange, &mut judgement);
            }
            (passage, _) => {
                let answer = passage.map(tap::Passage::answer).unwrap_or_default();
                let message = format!("The gateway did not forward a valid request. {answer}");
                let finding = Finding::new(&GATEWAY_REQUEST_KEPT, "not-forwarded", message);
                judgement.findings.push(finding);
            }
        }
        judgement
    }
}
