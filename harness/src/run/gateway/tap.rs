//! Stands between a client and a gateway, and keeps what passes. It adds the user's headers, and changes no body.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hyper::header::{HeaderMap, HeaderName};
use mockvisor_script::text::excerpt;

use crate::lock::locked;
use crate::proxy::{Capture, Ending, Proxy, Upstream, Watcher};

/// Bounds the memory that a client in an endless loop can fill. A run with more requests is not compared.
const MAX_PASSAGES: usize = 500;

/// One request as the client sent it, and the response as the gateway gave it.
pub(super) struct Passage {
    pub path: String,
    pub request_headers: BTreeMap<String, String>,
    pub request_body: Vec<u8>,
    /// `None` until the response starts.
    pub status: Option<u16>,
    pub response_headers: BTreeMap<String, String>,
    pub response_body: Vec<u8>,
    /// Why there is no response.
    pub failure: Option<String>,
}

impl Passage {
    pub fn is_messages_api(&self) -> bool {
        self.path.starts_with("/v1/messages")
    }

    /// What the gateway did, as a sentence.
    pub fn answer(&self) -> String {
        let body = String::from_utf8_lossy(&self.response_body);
        match (self.status, &self.failure) {
            (Some(status), _) => format!("It answered {status}: {}", excerpt(&body, 300)),
            (None, Some(failure)) => format!("It gave no answer: {failure}"),
            (None, None) => "It gave no answer in time.".into(),
        }
    }
}

/// Stops when dropped.
pub(super) struct Tap {
    proxy: Proxy,
    /// The path of the gateway's base URL, which the client did not send.
    prefix: String,
    captures: Arc<Captures>,
}

#[derive(Default)]
struct Captures(Mutex<Vec<Arc<Mutex<Capture>>>>);

impl Watcher for Captures {
    fn began(&self, capture: &Arc<Mutex<Capture>>) {
        let mut captures = locked(&self.0);
        if captures.len() < MAX_PASSAGES {
            captures.push(capture.clone());
        }
    }
}

impl Tap {
    pub async fn start(gateway_url: &str, headers: HeaderMap) -> Result<Self, String> {
        let upstream = Upstream::gateway(gateway_url, headers)?;
        let captures = Arc::new(Captures::default());
        let listener = Proxy::listen(0, &upstream).await;
        let proxy =
            listener.and_then(|listener| Proxy::start(listener, upstream, captures.clone()));
        let url = gateway_url.parse::<hyper::Uri>().unwrap_or_default();
        Ok(Self {
            proxy: proxy.map_err(|error| error.to_string())?,
            prefix: url.path().trim_end_matches('/').into(),
            captures,
        })
    }

    pub fn base_url(&self) -> String {
        self.proxy.base_url()
    }

    /// What has passed since [`Tap::clear`] was last called.
    pub fn passages(&self) -> Vec<Passage> {
        let captures = locked(&self.captures.0);
        captures
            .iter()
            .map(|capture| self.passage(&locked(capture)))
            .collect()
    }

    pub fn clear(&self) {
        locked(&self.captures.0).clear();
    }

    fn passage(&self, capture: &Capture) -> Passage {
        let answered = capture.answered.as_ref();
        Passage {
            path: capture
                .url
                .path()
                .strip_prefix(&self.prefix)
                .unwrap_or_default()
                .into(),
            request_headers: as_text(&capture.request_headers),
            request_body: capture.request_body.whole().unwrap_or_default().into(),
            status: answered.map(|answered| answered.status.as_u16()),
            response_headers: answered
                .map(|answered| as_text(&answered.headers))
                .unwrap_or_default(),
            response_body: capture.response_body.whole().unwrap_or_default().into(),
            failure: match &capture.ending {
                Ending::Broken(cause) | Ending::Unreachable(cause) if answered.is_none() => {
                    Some(cause.clone())
                }
                _ => None,
            },
        }
    }
}

/// A header that comes several times has its values joined by commas.
fn as_text(headers: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name: &HeaderName| {
        let values = headers.get_all(name).iter();
        let values: Vec<_> = values
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        (name.to_string(), values.join(","))
    };
    headers.keys().map(joined).collect()
}
