//! Carries requests up and responses down.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, Either, Full, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::Shared;
use super::capture::{Capture, Ending};
use super::upstream::RequestBody;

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

type Answer = Response<Either<Relay, Full<Bytes>>>;

pub(super) async fn serve(
    listener: TcpListener,
    shared: Arc<Shared>,
    mut stopped: oneshot::Receiver<()>,
) {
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
async fn forward(request: Request<Incoming>, shared: Arc<Shared>) -> io::Result<Answer> {
    let (mut head, body) = request.into_parts();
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

    let mut capture = Capture::new(&head, shared.clone());
    let body = keep(body, &mut capture).await.map_err(io::Error::other)?;
    capture.request_sent();
    match shared.upstream.send(Request::from_parts(head, body)).await {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            drop_hop_headers(&mut head.headers);
            capture.response_began(&head);
            head.version = hyper::Version::HTTP_11;
            let mut relay = Relay {
                body,
                capture: Some(capture),
                failure: None,
            };
            relay.end_if_whole();
            Ok(Response::from_parts(head, Either::Left(relay)))
        }
        Err(error) if error.is_connect() => {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let causes: Vec<String> = causes.map(ToString::to_string).collect();
            let message = format!("cannot reach the upstream: {}", causes.join(": "));
            (shared.warn)(&message);
            capture.end(Ending::Unreachable(message.clone()));
            Ok(own_error(StatusCode::BAD_GATEWAY, &message))
        }
        Err(error) => {
            capture.end(Ending::Broken);
            Err(io::Error::other(error))
        }
    }
}

/// Reads a request's body while there is room to keep it, and gives it back whole.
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

fn own_error(status: StatusCode, message: &str) -> Answer {
    let error = json!({ "type": "api_error", "message": format!("mockvisor record: {message}") });
    let body = json!({ "type": "error", "error": error }).to_string();
    let mut answer = Response::new(Either::Right(Full::from(body)));
    *answer.status_mut() = status;
    let headers = answer.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

/// A response's body, passed on piece by piece. Its entry is written before the caller sees it end.
struct Relay {
    body: Incoming,
    capture: Option<Capture>,
    failure: Option<hyper::Error>,
}

impl Relay {
    fn end(&mut self, ending: Ending) {
        if let Some(capture) = self.capture.take() {
            capture.end(ending);
        }
    }

    fn end_if_whole(&mut self) {
        if self.body.is_end_stream() {
            self.end(Ending::Whole);
        }
    }
}

impl Body for Relay {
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
                if let Some((capture, data)) = self.capture.as_mut().zip(frame.data_ref()) {
                    capture.response_data(data);
                }
                self.end_if_whole();
                Poll::Ready(Some(Ok(frame)))
            }
            Some(Err(failure)) => {
                self.end(Ending::Broken);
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
