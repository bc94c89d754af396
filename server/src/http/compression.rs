//! Compresses a response as it is sent, for a script with `wire: {gzip: true}`.

use std::io::Write;

use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, VARY};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, stream};

/// Marks a response whose script asks for gzip.
#[derive(Clone)]
pub(super) struct Wanted;

/// Whether a request's `Accept-Encoding` allows gzip.
pub(super) fn is_accepted(headers: &HeaderMap) -> bool {
    let weight_of = |wanted: &str| {
        let values = headers.get_all(ACCEPT_ENCODING).iter();
        let mut codings = values
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split(','));
        codings.find_map(|coding| {
            let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
            let weight = weight
                .split_once('=')
                .and_then(|(_, weight)| weight.trim().parse().ok());
            name.trim()
                .eq_ignore_ascii_case(wanted)
                .then_some(weight.unwrap_or(1.0_f32))
        })
    };
    weight_of("gzip")
        .or_else(|| weight_of("*"))
        .is_some_and(|weight| weight > 0.0)
}

/// Each write is flushed by itself, so that a stream keeps its pace and its splits. A body that
/// breaks off gets no trailer.
pub(super) fn gzip(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.remove(CONTENT_LENGTH);
    headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    headers.insert(VARY, HeaderValue::from_static("accept-encoding"));
    response.map(|plain| {
        let start = (
            plain.into_data_stream(),
            GzEncoder::new(Vec::new(), Compression::fast()),
        );
        Body::from_stream(stream::unfold(Some(start), |unfinished| async {
            let (mut plain, mut encoder) = unfinished?;
            Some(match plain.next().await {
                Some(Ok(bytes)) => {
                    let written = encoder.write_all(&bytes).and_then(|()| encoder.flush());
                    let packed = written.map(|()| std::mem::take(encoder.get_mut()));
                    (packed.map_err(axum::Error::new), Some((plain, encoder)))
                }
                Some(Err(broken)) => (Err(broken), None),
                None => (encoder.finish().map_err(axum::Error::new), None),
            })
        }))
    })
}
