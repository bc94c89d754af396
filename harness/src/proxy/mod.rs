//! The one proxy, which `record` and the test of a gateway share. It carries requests to one [`Upstream`] and responses
//! back, and shows a [`Watcher`] the [`Capture`] of each exchange.

mod capture;
#[cfg(feature = "command")]
mod tls;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, Either, Full, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE, HOST, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use mockvisor_server::internal::hosting::names_loopback;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use self::capture::Memory;
pub(crate) use self::capture::{Capture, Ending, Kept, MAX_BODY_BYTES};
pub use self::upstream::Upstream;
use self::upstream::{RequestBody, causes};
use crate::lock::locked;

/// These describe one connection, and not the message that it carries.
const HOP_HEADERS: [&str; 10] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

type ProxyResponse = Response<Either<PassedBody, Full<Bytes>>>;

/// Is told of each exchange that passes through the proxy.
pub(crate) trait Watcher: Send + Sync {
    /// The request is about to go on. The capture grows as the response comes.
    fn began(&self, _capture: &Arc<Mutex<Capture>>) {}

    /// It is called however the exchange ends, and before the caller sees a whole response end.
    fn ended(&self, _capture: &Capture) {}
}

/// Stops when dropped.
pub(crate) struct Proxy {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

struct Shared {
    upstream: Upstream,
    watcher: Arc<dyn Watcher>,
    memory: Arc<Memory>,
}

/// An exchange that is under way. Dropping it tells the watcher.
struct UnderWay {
    capture: Arc<Mutex<Capture>>,
    watcher: Arc<dyn Watcher>,
}

impl UnderWay {
    fn end(self, ending: Ending) {
        locked(&self.capture).ending = ending;
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.watcher.ended(&locked(&self.capture));
    }
}

impl Proxy {
    /// On loopback, at a free port if `port` is 0.
    pub async fn listen(port: u16, upstream: &Upstream) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener
            .map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))?;
        if upstream.is_at(listener.local_addr()?) {
            return Err(io::Error::other(
                "the upstream is the proxy's own address. Choose another port",
            ));
        }
        Ok(listener)
    }

    pub fn start(
        listener: TcpListener,
        upstream: Upstream,
        watcher: Arc<dyn Watcher>,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            upstream,
            watcher,
            memory: Arc::default(),
        });
        let (stop, stopped) = oneshot::channel();
        Ok(Self {
            address: listener.local_addr()?,
            serving: tokio::spawn(serve(listener, shared, stopped)),
            stop,
        })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Ends the exchanges that are under way, and waits until the watcher has heard of them.
    pub async fn stop(self) -> io::Result<()> {
        drop(self.stop);
        Ok(self.serving.await?)
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>, mut stopped: oneshot::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            _ = &mut stopped => break,
        };
        let Ok((socket, _)) = accepted else {
            // Most likely there are too many open files, which passes.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = socket.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| forward(request, shared.clone()));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
    connections.shutdown().await;
}

/// An error ends the caller's connection with no response, as the upstream ended ours.
async fn forward(request: Request<Incoming>, shared: Arc<Shared>) -> io::Result<ProxyResponse> {
    let (mut head, body) = request.into_parts();
    let host = head
        .headers
        .get(HOST)
        .map(|host| host.to_str().unwrap_or_default());
    if host.is_some_and(|host| !names_loopback(host)) {
        let message = "the proxy answers only to `localhost` or a loopback address";
        return Ok(own_error(StatusCode::FORBIDDEN, message));
    }
    let Some(url) = shared.upstream.url_for(&head.uri) else {
        let message = "this is no general proxy. Give its address as the base URL";
        return Ok(own_error(StatusCode::BAD_REQUEST, message));
    };
    head.uri = url;
    head.version = hyper::Version::HTTP_11;
    drop_hop_headers(&mut head.headers);
    // A body in the clear can be searched for credentials, and timed line by line. Every client takes one.
    head.headers
        .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));

    let mut capture = Capture::new(&head, &shared.memory);
    let body = keep(body, &mut capture).await.map_err(io::Error::other)?;
    capture.sent = Instant::now();
    let exchange = UnderWay {
        capture: Arc::new(Mutex::new(capture)),
        watcher: shared.watcher.clone(),
    };
    shared.watcher.began(&exchange.capture);
    match shared.upstream.send(Request::from_parts(head, body)).await {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            drop_hop_headers(&mut head.headers);
            locked(&exchange.capture).response_began(&head);
            head.version = hyper::Version::HTTP_11;
            let mut passed = PassedBody {
                body,
                exchange: Some(exchange),
                failure: None,
            };
            passed.end_if_whole();
            Ok(Response::from_parts(head, Either::Left(passed)))
        }
        Err(error) if error.is_connect() => {
            let message = format!("cannot reach the upstream: {}", causes(&error));
            exchange.end(Ending::Unreachable(message.clone()));
            Ok(own_error(StatusCode::BAD_GATEWAY, &message))
        }
        Err(error) => {
            exchange.end(Ending::Broken(causes(&error)));
            Err(io::Error::other(error))
        }
    }
}

/// Copies as much of a request's body into the capture as fits, and returns the whole body to send on.
async fn keep(mut body: Incoming, capture: &mut Capture) -> hyper::Result<RequestBody> {
    let mut overflow = None;
    while overflow.is_none()
        && let Some(frame) = body.frame().await
    {
        let data = frame?.into_data().unwrap_or_default();
        overflow = capture.request_body.push(&data).then_some(data);
    }
    let kept = capture.request_body.freeze();
    let Some(overflow) = overflow else {
        return Ok(Full::new(kept)
            .map_err(|never| match never {})
            .boxed_unsync());
    };
    let start = stream::iter([kept, overflow].map(|data| Ok(Frame::data(data))));
    Ok(StreamBody::new(start.chain(BodyStream::new(body))).boxed_unsync())
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

fn own_error(status: StatusCode, message: &str) -> ProxyResponse {
    let error = json!({ "type": "api_error", "message": format!("mockvisor: {message}") });
    let body = json!({ "type": "error", "error": error }).to_string();
    let mut answer = Response::new(Either::Right(Full::from(body)));
    *answer.status_mut() = status;
    let headers = answer.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

/// A response's body, passed on piece by piece.
struct PassedBody {
    body: Incoming,
    exchange: Option<UnderWay>,
    failure: Option<hyper::Error>,
}

impl PassedBody {
    fn end(&mut self, ending: Ending) {
        if let Some(exchange) = self.exchange.take() {
            exchange.end(ending);
        }
    }

    fn end_if_whole(&mut self) {
        if self.body.is_end_stream() {
            self.end(Ending::Whole);
        }
    }
}

impl Body for PassedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(failure) = self.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            Some(Ok(frame)) => {
                if let Some((exchange, data)) = self.exchange.as_ref().zip(frame.data_ref()) {
                    locked(&exchange.capture).response_data(data);
                }
                self.end_if_whole();
                Poll::Ready(Some(Ok(frame)))
            }
            Some(Err(failure)) => {
                self.end(Ending::Broken(causes(&failure)));
                // Hyper discards what it has not yet written once a body fails, so it gets a turn to write first.
                self.failure = Some(failure);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            None => {
                self.end(Ending::Whole);
                Poll::Ready(None)
            }
        }
    }
}
