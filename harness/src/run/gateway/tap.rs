//! Stands between a client and a gateway, and keeps what passes. It adds the user's headers, and changes no body.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use mockvisor_server::internal::excerpt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const MAX_BODY_BYTES: usize = 64 << 20;
/// A client in an endless loop must not fill the memory. With passages missing, nothing is compared.
const MAX_PASSAGES: usize = 500;
/// They describe one connection. Without `accept-encoding`, the answer comes in a form that can be compared.
const NOT_FORWARDED: [&str; 5] = [
    "accept-encoding",
    "connection",
    "host",
    "keep-alive",
    "transfer-encoding",
];

type Failure = Box<dyn Error + Send + Sync>;

/// One request as the client sent it, and the response as the gateway gave it.
#[derive(Clone, Default)]
pub(super) struct Passage {
    pub path: String,
    pub request_headers: BTreeMap<String, String>,
    pub request_body: Bytes,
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
    address: SocketAddr,
    shared: Arc<Shared>,
    _accepting: JoinSet<()>,
}

struct Shared {
    gateway_url: String,
    headers: Vec<(HeaderName, HeaderValue)>,
    client: Client<HttpConnector, Full<Bytes>>,
    passages: Mutex<Vec<Arc<Mutex<Passage>>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It makes a connection for each request, which closes as soon as the response is dropped.
pub(super) fn client() -> Client<HttpConnector, Full<Bytes>> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let mut builder = Client::builder(TokioExecutor::new());
    builder.pool_max_idle_per_host(0).build(connector)
}

impl Tap {
    pub async fn start(
        gateway_url: &str,
        headers: Vec<(HeaderName, HeaderValue)>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            gateway_url: gateway_url.trim_end_matches('/').into(),
            headers,
            client: client(),
            passages: Mutex::default(),
        });
        let mut accepting = JoinSet::new();
        accepting.spawn(accept(listener, shared.clone()));
        Ok(Self {
            address,
            shared,
            _accepting: accepting,
        })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What has passed since [`Tap::clear`] was last called.
    pub fn passages(&self) -> Vec<Passage> {
        let passages = locked(&self.shared.passages);
        passages.iter().map(|one| locked(one).clone()).collect()
    }

    pub fn clear(&self) {
        locked(&self.shared.passages).clear();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| forward(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        while connections.try_join_next().is_some() {}
    }
}

/// An error closes the client's connection, as the gateway's was closed.
async fn forward(
    shared: Arc<Shared>,
    request: Request<Incoming>,
) -> Result<Response<UnsyncBoxBody<Bytes, hyper::Error>>, Failure> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await?;
    let body = body.to_bytes();
    let target = head.uri.path_and_query().map_or("", |path| path.as_str());
    let mut request = Request::builder()
        .method(head.method)
        .uri(format!("{}{target}", shared.gateway_url))
        .body(Full::new(body.clone()))?;
    let passage = Arc::new(Mutex::new(Passage {
        path: head.uri.path().into(),
        request_headers: as_text(&head.headers),
        request_body: body,
        ..Passage::default()
    }));
    *request.headers_mut() = forwarded(head.headers);
    let added = HeaderMap::from_iter(shared.headers.iter().cloned());
    request.headers_mut().extend(added);
    if locked(&shared.passages).len() < MAX_PASSAGES {
        locked(&shared.passages).push(passage.clone());
    }

    let response = shared.client.request(request).await.inspect_err(|error| {
        let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        locked(&passage).failure = causes.last().map(ToString::to_string);
    })?;
    let (head, body) = response.into_parts();
    locked(&passage).status = Some(head.status.as_u16());
    locked(&passage).response_headers = as_text(&head.headers);
    let frames = BodyStream::new(body).then(move |frame| {
        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
        let kept = &mut locked(&passage).response_body;
        if let Some(data) = data.filter(|_| kept.len() < MAX_BODY_BYTES) {
            kept.extend_from_slice(data);
        }
        async move {
            if frame.is_err() {
                // What came before the break must reach the client first.
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            frame
        }
    });
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    *response.status_mut() = head.status;
    *response.headers_mut() = forwarded(head.headers);
    Ok(response)
}

fn forwarded(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_FORWARDED {
        headers.remove(name);
    }
    headers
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
