//! Reads request bodies within their limits, and plays replies in real time.

use std::cell::RefCell;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http_body_util::BodyExt;
use mockvisor_script::step::Break;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::sandbox::activity::Delivery;
use crate::framing::Reply;
use crate::framing::head::{LastHeaders, Media};
use crate::framing::writes::writes;
use crate::limits::{MB, STALL_TIMEOUT};
use crate::protocol::time::real_time;

/// How long to wait, in real time, so that a write reaches the client before the next write or a broken connection.
const SETTLE: Duration = Duration::from_millis(15);

thread_local! {
    static LAST_HEADERS: RefCell<LastHeaders> = RefCell::default();
}

pub(super) enum ReadError {
    TooLarge,
    Unfinished,
}

pub(super) async fn read<B>(mut body: B, limit: usize) -> Result<Bytes, ReadError>
where
    B: HttpBody<Data = Bytes> + Send + Unpin + 'static,
{
    let promised = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    // The stated length may be false, so reserve at most a megabyte for it.
    let mut bytes = Vec::with_capacity(promised.min(MB));
    while promised.max(bytes.len()) <= limit {
        // Most frames are ready, and then no timer is needed.
        let next = match body.frame().now_or_never() {
            Some(next) => next.map(|frame| frame.map_err(|_| ())),
            None => timeout(STALL_TIMEOUT, body.frame())
                .await
                .map_or(Some(Err(())), |next| {
                    next.map(|frame| frame.map_err(|_| ()))
                }),
        };
        match next {
            Some(Ok(frame)) => {
                let data = frame.data_ref().map_or(&[][..], |data| data);
                if bytes.len() + data.len() > limit {
                    break;
                }
                if bytes.len() + data.len() > bytes.capacity() {
                    // Growing by doubling would hold a large body twice while it moves.
                    bytes.reserve_exact(promised.saturating_sub(bytes.len()));
                }
                bytes.extend_from_slice(data);
            }
            Some(Err(())) => return Err(ReadError::Unfinished),
            None => return Ok(bytes.into_boxed_slice().into()),
        }
        if body.is_end_stream() {
            return Ok(bytes.into_boxed_slice().into());
        }
    }
    // Many clients read no answer until they have sent everything, so the rest is taken and dropped.
    tokio::spawn(timeout(STALL_TIMEOUT, async move {
        while body.frame().await.is_some_and(|frame| frame.is_ok()) {}
    }));
    Err(ReadError::TooLarge)
}

/// Ends a body so that the connection is dropped in the way that the script asks.
#[derive(Debug, thiserror::Error)]
#[error("the script cut the response")]
pub(super) struct Broken(pub Break);

/// Whether a reply's body is more than one write that is due at once.
pub(super) fn is_timed(reply: &Reply) -> bool {
    let is_divided = reply.wire.write_bytes.is_some() || reply.wire.split_characters;
    let is_one_frame = matches!(&reply.frames[..], [only] if only.wait_ms == 0);
    !is_one_frame || reply.broken.is_some() || is_divided
}

pub(super) fn respond(reply: &Reply, speed: f64) -> Response {
    let body = match &reply.frames[..] {
        [only] if !is_timed(reply) => match reply.head.media {
            // A stream has no length, even when all of it is ready.
            Media::EventStream | Media::AwsEventStream => {
                Body::from_stream(stream::iter([Ok::<_, Broken>(only.bytes.clone())]))
            }
            Media::Json | Media::JsonLines => Body::from(only.bytes.clone()),
        },
        _ => timed(reply, speed),
    };
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(reply.head.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    *response.headers_mut() = LAST_HEADERS.with_borrow_mut(|last| reply.head.headers_reusing(last));
    response
}

/// Has a timed body tell how far it gets.
pub(super) fn counted(body: Body, mut delivery: Delivery) -> Body {
    Body::new(body.map_frame(move |frame| {
        delivery.count(frame.data_ref().map_or(0, Bytes::len));
        frame
    }))
}

/// Each write is due at a time counted from the start, so that lateness does not add up.
pub(super) fn timed(reply: &Reply, speed: f64) -> Body {
    let (start, broken) = (Instant::now(), reply.broken);
    Body::from_stream(stream::unfold(
        (writes(reply), 0),
        move |(mut writes, mut elapsed_ms)| async move {
            let next = match (writes.next(), broken) {
                (Some(write), _) => {
                    elapsed_ms += write.wait_ms;
                    if write.wait_ms > 0 {
                        sleep_until(start + real_time(elapsed_ms, speed)).await;
                    } else if write.after_split {
                        sleep(SETTLE).await;
                    } else {
                        // Lets the write before go out, rather than be joined with this one.
                        tokio::task::yield_now().await;
                    }
                    Ok(write.bytes)
                }
                (None, None) => return None,
                (None, Some(Break::Hang)) => std::future::pending().await,
                (None, Some(how)) => {
                    sleep(SETTLE).await;
                    Err(Broken(how))
                }
            };
            Some((next, (writes, elapsed_ms)))
        },
    ))
}
