//! Takes an API request to its sandbox, and the answer back.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use super::body::{self, ReadError};
use super::log_line;
use super::{Shared, session_stream};
use crate::framing::{Reply, sse};
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::record::Record;
use crate::http::sandbox::registry::DEFAULT;
use crate::limits::{MAX_BATCH_BODY_BYTES, MAX_BODY_BYTES, MB};
use crate::protocol::ids::Digest;
use crate::protocol::time::{Moment, real_time};
use crate::routes::agents::subscription::Subscription;
use crate::routes::error::ApiError;
use crate::routes::{Call, api_keys};
use crate::rules::catalog::RuleId;
use crate::text::{did_you_mean, excerpt, printable, redact_keys};

pub(super) async fn handle(shared: &Arc<Shared>, request: Request<Incoming>) -> Response {
    let from_browser = request.headers().contains_key(ORIGIN);
    let mut response = if request.method() == Method::OPTIONS {
        preflight(&request)
    } else {
        answer(shared, request).await
    };
    if from_browser {
        for name in [ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS] {
            response
                .headers_mut()
                .insert(name, HeaderValue::from_static("*"));
        }
    }
    response
}

fn preflight(request: &Request<Incoming>) -> Response {
    let asked = request
        .headers()
        .get(ACCESS_CONTROL_REQUEST_HEADERS)
        .cloned();
    let headers = [
        (
            ACCESS_CONTROL_ALLOW_METHODS,
            HeaderValue::from_static("GET, POST, DELETE"),
        ),
        (
            ACCESS_CONTROL_ALLOW_HEADERS,
            asked.unwrap_or(HeaderValue::from_static("*")),
        ),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

async fn answer(shared: &Arc<Shared>, request: Request<Incoming>) -> Response {
    let received = Instant::now();
    let (parts, incoming) = request.into_parts();
    let (sandbox_path, route) = split_path(parts.uri.path());
    let limit = if route == "/messages/batches" {
        MAX_BATCH_BODY_BYTES
    } else {
        MAX_BODY_BYTES
    };
    let body = match body::read(incoming, limit).await {
        Ok(body) => Some(body),
        Err(ReadError::TooLarge) => None,
        Err(ReadError::Unfinished) => return StatusCode::REQUEST_TIMEOUT.into_response(),
    };
    let by_key = || api_keys(&parts.headers).find_map(|key| key.strip_prefix("mock-"));
    let id = percent_decode_str(
        sandbox_path
            .strip_prefix("/s/")
            .or_else(by_key)
            .unwrap_or(DEFAULT),
    )
    .decode_utf8_lossy();
    let Some(sandbox) = shared.registry.get(&id) else {
        return unknown_sandbox(shared, &id);
    };

    // A large history takes long enough to hold up other streams' pings.
    let (reply, subscription) = if body.as_ref().is_some_and(|body| body.len() > MB) {
        let (shared, sandbox) = (shared.clone(), sandbox.clone());
        match tokio::task::spawn_blocking(move || play(&shared, &sandbox, &parts, body, received))
            .await
        {
            Ok(played) => played,
            Err(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    } else {
        let played = play(shared, &sandbox, &parts, body, received);
        // The parts hold on to the connection's read buffer.
        drop(parts);
        played
    };
    if reply.delay_ms > 0 {
        tokio::time::sleep(real_time(reply.delay_ms, sandbox.speed)).await;
    }
    let mut response = body::respond(&reply, sandbox.speed);
    if let Some(subscription) = subscription {
        *response.body_mut() = session_stream::body(shared.clone(), &sandbox, subscription);
    }
    response
}

fn play(
    shared: &Shared,
    sandbox: &SandboxState,
    parts: &Parts,
    body: Option<Bytes>,
    received: Instant,
) -> (Reply, Option<Arc<Mutex<Subscription>>>) {
    let (sandbox_path, route) = split_path(parts.uri.path());
    let query = parts.uri.query().unwrap_or_default();
    let call = Call {
        method: &parts.method,
        route,
        query,
        headers: &parts.headers,
        body: body.as_ref(),
        sandbox_path,
        now: Moment {
            at: received,
            speed: sandbox.speed,
        },
        number: sandbox.next_request_number(),
        framing: sse::SSE,
    };
    let answer = sandbox.answer(&shared.fake, &call);
    if let Some(log) = &shared.log {
        log(&format!(
            "{}: {}",
            printable(&sandbox.id),
            log_line::summary(parts, &answer)
        ));
    }

    let (record, reply) = Record::new(parts, body.unwrap_or_default(), answer, received);
    let subscription = record
        .remarks
        .as_ref()
        .and_then(|remarks| remarks.subscription.clone());
    lock(&sandbox.records).push(Arc::new(record));
    (reply, subscription)
}

/// Divides a path into its `/s/ID` and its route. Some clients want `/v1` in the base URL and
/// others add it, so it may be there once, twice or not at all.
fn split_path(path: &str) -> (&str, &str) {
    let id_length = path
        .strip_prefix("/s/")
        .map(|rest| rest.find('/').unwrap_or(rest.len()));
    let (sandbox_path, mut route) =
        path.split_at(id_length.map_or(0, |length| "/s/".len() + length));
    while let Some(rest) = ["/v1", "/"].iter().find_map(|noise| {
        route
            .strip_prefix(noise)
            .filter(|rest| rest.starts_with('/'))
    }) {
        route = rest;
    }
    (sandbox_path, route)
}

pub(super) fn unknown_sandbox(shared: &Shared, id: &str) -> Response {
    let id = redact_keys(id);
    let id = excerpt(&id, 100);
    let sandboxes = shared.registry.all();
    let hint = did_you_mean(&id, sandboxes.iter().map(|sandbox| sandbox.id.as_str()));
    let message = format!(
        "mockvisor: there is no sandbox or script `{id}`, which the path or a `mock-` key names.{hint}"
    );
    if let Some(log) = &shared.log {
        log(&printable(&message).replace('\n', "\\n"));
    }
    refuse(&ApiError::new(RuleId::SandboxUnknown, message))
}

/// An error that belongs to no sandbox.
pub(super) fn refuse(error: &ApiError) -> Response {
    body::respond(&error.reply(Digest::default()), 1.0)
}
