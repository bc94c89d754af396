//! Unpacks request bodies. The words of the refusals are inferred, and their codes are documented.

use std::io::{self, Read};

use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

use crate::limits::{MAX_UNPACKED_BYTES_AT_ONCE, MB};
use crate::rules::Violation;

/// One permit for each MB, so that many small requests cannot fill the memory between them.
static ROOM: Semaphore = Semaphore::const_new(MAX_UNPACKED_BYTES_AT_ONCE / MB);

/// A body's share of the memory for unpacking, which is given back when this is dropped.
pub(super) type Room = Option<SemaphorePermit<'static>>;

/// The body as it was before any `Content-Encoding`.
pub(super) async fn unpack(
    headers: &HeaderMap,
    body: Bytes,
    limit: usize,
) -> Result<(Bytes, Room), Violation> {
    if !is_packed(headers)? || body.is_empty() {
        return Ok((body, None));
    }
    // Measuring first costs a second pass, and no memory at all for a body that is then refused.
    let packed = body.clone();
    let measure = move || {
        io::copy(
            &mut MultiGzDecoder::new(&packed[..]).take(limit as u64 + 1),
            &mut io::sink(),
        )
    };
    let size = off_thread(measure).await? as usize;
    if size > limit {
        let message = format_args!(
            "Request exceeds the maximum allowed size of {} MB after decoding",
            limit / MB
        );
        return Err(Violation::new(RuleId::BodySize, "", message)
            .with_code("request_body_too_large_after_decoding"));
    }
    let room = match size.min(MAX_UNPACKED_BYTES_AT_ONCE) / MB {
        0 => None,
        megabytes => ROOM.acquire_many(megabytes as u32).await.ok(),
    };
    let unpack = move || {
        let mut unpacked = vec![0; size];
        MultiGzDecoder::new(&body[..]).read_exact(&mut unpacked)?;
        Ok(unpacked)
    };
    Ok((off_thread(unpack).await?.into(), room))
}

fn is_packed(headers: &HeaderMap) -> Result<bool, Violation> {
    let Some(coding) = headers.get(CONTENT_ENCODING) else {
        return Ok(false);
    };
    match String::from_utf8_lossy(coding.as_bytes())
        .trim()
        .to_lowercase()
        .as_str()
    {
        "" | "identity" => Ok(false),
        "gzip" | "x-gzip" => Ok(true),
        other => {
            let message = format_args!(
                "The Content-Encoding `{}` is not supported. Use gzip.",
                excerpt(other, 80)
            );
            Err(Violation::new(RuleId::BodyEncoding, "", message)
                .with_code("request_body_encoding_unsupported"))
        }
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Violation> {
    let result = spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| Err(panic.into()));
    result.map_err(|error| {
        let message = format_args!("The request body is not valid gzip: {error}");
        Violation::new(RuleId::BodyEncoding, "", message).with_code("request_body_encoding_invalid")
    })
}
