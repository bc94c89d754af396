//! The one server that the proxy, or `verify --upstream`, talks to.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{HeaderMap, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[cfg(feature = "command")]
type Connector = hyper_rustls::HttpsConnector<HttpConnector>;
#[cfg(not(feature = "command"))]
type Connector = HttpConnector;

pub(super) type RequestBody = UnsyncBoxBody<Bytes, hyper::Error>;

/// A base URL, and a client for it that follows no redirect and asks no other proxy.
pub struct Upstream {
    /// Without a final slash.
    base_url: String,
    client: Client<Connector, RequestBody>,
    /// Headers that every request gets, and that no capture shows.
    added: HeaderMap,
}

impl Upstream {
    /// Trusts the public certificate authorities, and those in the file that `SSL_CERT_FILE` names.
    pub fn new(url: &str) -> Result<Self, String> {
        Self::with(url, HeaderMap::new(), usize::MAX)
    }

    /// A gateway under test gets a connection for each request, so that no case depends on how another ended.
    pub(crate) fn gateway(url: &str, added: HeaderMap) -> Result<Self, String> {
        Self::with(url, added, 0)
    }

    fn with(url: &str, added: HeaderMap, idle_connections: usize) -> Result<Self, String> {
        if url.contains(['@', '?', '#']) {
            return Err("the upstream's URL may hold no password, query or fragment. The caller sends its own credentials".into());
        }
        let uri = url.parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        let scheme = uri.as_ref().and_then(Uri::scheme_str);
        if !matches!(scheme, Some("https" | "http")) {
            return Err(format!(
                "the upstream `{url}` is no URL that starts with https:// or http://"
            ));
        }
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        #[cfg(feature = "command")]
        let tcp = super::tls::wrap(tcp, scheme == Some("https"))?;
        Ok(Self {
            base_url: url.trim_end_matches('/').into(),
            client: Client::builder(TokioExecutor::new())
                .pool_max_idle_per_host(idle_connections)
                .build(tcp),
            added,
        })
    }

    /// Only the target's path and query count, so no request can name another server.
    pub(super) fn url_for(&self, target: &Uri) -> Option<Uri> {
        let rest = target.path_and_query()?.as_str();
        let url = rest
            .starts_with('/')
            .then(|| format!("{}{rest}", self.base_url))?;
        url.parse().ok()
    }

    pub(super) fn is_at(&self, address: SocketAddr) -> bool {
        let own = [address.to_string(), format!("localhost:{}", address.port())];
        let authority = self.base_url.split('/').nth(2);
        own.iter().any(|own| authority == Some(own))
    }

    pub(super) fn send(&self, mut request: hyper::Request<RequestBody>) -> ResponseFuture {
        request.headers_mut().extend(self.added.clone());
        self.client.request(request)
    }

    /// Sends a request of our own, and reads its response whole.
    pub(crate) async fn post(
        &self,
        path: &str,
        headers: HeaderMap,
        body: String,
        max_bytes: usize,
    ) -> Result<hyper::Response<Bytes>, String> {
        let body = Full::from(body)
            .map_err(|never| match never {})
            .boxed_unsync();
        let request = hyper::Request::post(format!("{}{path}", self.base_url)).body(body);
        let mut request = request.map_err(|error| error.to_string())?;
        *request.headers_mut() = headers;
        let response = self.send(request).await;
        let response = response
            .map_err(|error| format!("the server cannot be reached: {}", causes(&error)))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, max_bytes).collect().await;
        let body = body.map_err(|error| format!("the server's answer cannot be read: {error}"))?;
        Ok(hyper::Response::from_parts(head, body.to_bytes()))
    }
}

pub(super) fn causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}
