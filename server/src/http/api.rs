//! Takes an API request to its sandbox, and the answer back.

use std::sync::Arc;
use std::time::Instant;

use axum::http::header::{
    ACCEPT, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS,
    ORIGIN,
};
use axum::http::{HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use hyper::body::Incoming;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::{did_you_mean, excerpt, printable, redact_keys};
use percent_encoding::percent_decode_str;

use super::arrival::{Arrival, answer_of};
use super::body::{self, ReadError};
use super::{Shared, compression, gzip, wait};
use crate::http::lock::lock;
use crate::http::sandbox::record::Record;
use crate::http::sandbox::registry::DEFAULT;
use crate::limits::MB;
use crate::platforms::Target;
use crate::protocol::ids::Digest;
use crate::routes::credentials::api_keys;
use crate::routes::error::ApiError;
use crate::routes::{agents, refusal};

pub(super) async fn handle(shared: &Arc<Shared>, request: Request<Incoming>) -> Response {
    let from_browser = request.headers().contains_key(ORIGIN);
    let accepts_gzip = compression::is_accepted(request.headers());
    let mut response = if request.method() == Method::OPTIONS {
        preflight(&request)
    } else if let Some(page) = page_for_visitor(&request) {
        Redirect::temporary(&page).into_response()
    } else {
        answer(shared, request).await
    };
    if accepts_gzip && response.extensions().get::<compression::Wanted>().is_some() {
        response = compression::gzip(response);
    }
    if from_browser {
        for name in [ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS] {
            response
                .headers_mut()
                .insert(name, HeaderValue::from_static("*"));
        }
    }
    response
}

/// Where to send a person who opens a base URL in a browser: to the inspector.
fn page_for_visitor(request: &Request<Incoming>) -> Option<String> {
    if request.method() != Method::GET || api_keys(request.headers()).next().is_some() {
        return None;
    }
    let accepted = request.headers().get(ACCEPT)?.to_str().ok()?;
    let target = Target::of(request.uri().path(), request.headers());
    match (target.sandbox_path, target.route) {
        ("", "/favicon.ico") => Some("/_mock/icon.svg".into()),
        (sandbox_path, "" | "/" | "/v1") if accepted.contains("text/html") => {
            Some(match sandbox_path.strip_prefix("/s/") {
                Some(id) => format!("/_mock/#filter={id}"),
                None => "/_mock/".into(),
            })
        }
        _ => None,
    }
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
    let uri = parts.uri.clone();
    let target = Target::of(uri.path(), &parts.headers);
    let limit = target.body_limit();
    let body = match body::read(incoming, limit).await {
        Ok(body) => gzip::unpack(&parts.headers, body, limit).await,
        Err(ReadError::TooLarge) => Err(refusal::too_large(limit)),
        Err(ReadError::Unfinished) => return StatusCode::REQUEST_TIMEOUT.into_response(),
    };
    let by_key = || api_keys(&parts.headers).find_map(|key| key.strip_prefix("mock-"));
    let id = percent_decode_str(
        target
            .sandbox_path
            .strip_prefix("/s/")
            .or_else(by_key)
            .unwrap_or(DEFAULT),
    )
    .decode_utf8_lossy();
    let Some(sandbox) = shared.registry.get(&id) else {
        let answer = answer_of(unknown_sandbox(shared, &id));
        let body = body.map(|(body, _room)| body).unwrap_or_default();
        let (record, reply) = Record::new(&parts, &target, body, answer, received);
        lock(&shared.archive.strays.records).push(Arc::new(record));
        return body::respond(&reply, 1.0);
    };

    let (body, room) = match body {
        Ok((body, room)) => (Ok(body), room),
        Err(violation) => (Err(violation), None),
    };
    let may_be_slow = may_be_slow(target.route, body.as_deref().unwrap_or_default());
    let arrival = Arrival {
        parts,
        body,
        received,
    };
    if let Some(waiting_room) = sandbox.waiting_room.clone() {
        let answering = wait::answer(shared.clone(), sandbox, waiting_room, arrival, room);
        return Box::pin(answering).await;
    }
    let played = if may_be_slow {
        let (shared, sandbox, uri) = (shared.clone(), sandbox.clone(), uri.clone());
        let work = move || {
            let target = Target::of(uri.path(), &arrival.parts.headers);
            let played = arrival.play(&shared, &sandbox, target);
            drop(room);
            played
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(played) => played,
            Err(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    } else {
        arrival.play(shared, &sandbox, target)
    };
    // The URI shares the connection's read buffer, which must not stay allocated during a long wait.
    drop(uri);
    played.respond(shared, &sandbox).await
}

/// Such a request gets a thread of its own, so that it holds up no other. The rest are answered
/// faster than they could be handed over.
fn may_be_slow(route: &str, body: &[u8]) -> bool {
    // The calls of Managed Agents take turns, so even a small one may have to wait.
    body.len() > MB || route.starts_with("/messages/batches") || agents::is_route(route)
}

/// Logs the error too, since no sandbox will.
pub(super) fn unknown_sandbox(shared: &Shared, id: &str) -> ApiError {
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
    ApiError::new(RuleId::SandboxUnknown, message)
}

/// An error that belongs to no sandbox.
pub(super) fn refuse(error: &ApiError) -> Response {
    body::respond(&error.reply(Digest::default()), 1.0)
}
