//! Takes an API request to its sandbox, and the answer back.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::http::header::{
    ACCEPT, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS,
    ORIGIN,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use super::body::{self, ReadError};
use super::gzip;
use super::log_line;
use super::{Shared, session_stream};
use crate::framing::Reply;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::activity::Delivery;
use crate::http::sandbox::record::Record;
use crate::http::sandbox::registry::DEFAULT;
use crate::limits::{MAX_ALL_FILES_BYTES, MB};
use crate::platforms::{Target, translate};
use crate::protocol::ids::Digest;
use crate::protocol::time::{Moment, real_time};
use crate::routes::agents::subscription::Subscription;
use crate::routes::credentials::api_keys;
use crate::routes::error::ApiError;
use crate::routes::{Annotations, Answer, Call};
use crate::routes::{agents, refusal};
use crate::rule_catalog::RuleId;
use crate::rules::Violation;
use crate::text::{did_you_mean, excerpt, printable, redact_keys};

pub(super) async fn handle(shared: &Arc<Shared>, request: Request<Incoming>) -> Response {
    let from_browser = request.headers().contains_key(ORIGIN);
    let mut response = if request.method() == Method::OPTIONS {
        preflight(&request)
    } else if let Some(page) = page_for_visitor(&request) {
        Redirect::temporary(&page).into_response()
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
    let (reply, subscription, delivery) = if may_be_slow {
        let (shared, sandbox, uri) = (shared.clone(), sandbox.clone(), uri.clone());
        let work = move || {
            let target = Target::of(uri.path(), &arrival.parts.headers);
            let played = play(&shared, &sandbox, target, arrival);
            drop(room);
            played
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(played) => played,
            Err(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    } else {
        play(shared, &sandbox, target, arrival)
    };
    // It holds on to the connection's read buffer.
    drop(uri);
    if reply.delay_ms > 0 {
        tokio::time::sleep(real_time(reply.delay_ms, sandbox.speed)).await;
    }
    let mut response = body::respond(&reply, sandbox.speed);
    if let Some(subscription) = subscription {
        *response.body_mut() = session_stream::body(shared.clone(), &sandbox, subscription);
    } else if let Some(delivery) = delivery {
        if body::is_timed(&reply) {
            response = response.map(|timed| body::counted(timed, delivery));
        } else {
            delivery.finish();
        }
    }
    response
}

/// Such a request gets a thread of its own, so that it holds up no other. The rest are answered
/// faster than they could be handed over.
fn may_be_slow(route: &str, body: &[u8]) -> bool {
    // The calls of Managed Agents take turns, so even a small one may have to wait.
    body.len() > MB || route.starts_with("/messages/batches") || agents::is_route(route)
}

/// A request that has been read to its end.
struct Arrival {
    parts: Parts,
    body: Result<Bytes, Violation>,
    received: Instant,
}

fn play(
    shared: &Shared,
    sandbox: &SandboxState,
    mut target: Target,
    arrival: Arrival,
) -> (Reply, Option<Arc<Mutex<Subscription>>>, Option<Delivery>) {
    let Arrival {
        mut parts,
        body,
        received,
    } = arrival;
    let (mut body, unreadable) = match body {
        Ok(body) => (body, None),
        Err(violation) => (Bytes::new(), Some(violation)),
    };
    let mut review = translate(
        &mut target,
        &parts.method,
        &mut parts.headers,
        &mut body,
        &shared.fake.models,
    );
    if let Some(violation) = unreadable {
        review.violations = vec![violation];
    }
    let is_upload = parts.method == Method::POST && target.route.trim_end_matches('/') == "/files";
    if is_upload {
        review.violations.extend(too_many_files(shared));
    }
    let call = Call {
        method: &parts.method,
        route: target.route,
        query: parts.uri.query().unwrap_or_default(),
        headers: &parts.headers,
        body: &body,
        review: &review,
        sandbox_path: target.sandbox_path,
        now: Moment {
            at: received,
            speed: sandbox.speed,
        },
        number: sandbox.next_request_number(),
        framing: target.framing(),
    };
    let mut answer = sandbox.answer(&target.settings(&shared.fake), &call);
    target.adapt(&mut answer.reply);
    if let Some(bytes) = answer.annotations.thread_bytes {
        shared.registry.count_thread(bytes);
    }
    if let Some(log) = &shared.log {
        log(&format!(
            "{}: {}",
            printable(&sandbox.id),
            log_line::summary(&parts, &answer)
        ));
    }

    // The response to an upload tells what there is to know about it.
    let kept_body = if is_upload { Bytes::new() } else { body };
    let (record, reply) = Record::new(&parts, &target, kept_body, answer, received);
    let subscription = record
        .remarks
        .as_ref()
        .and_then(|remarks| remarks.subscription.clone());
    let record = Arc::new(record);
    // What goes out at once gives a client no time to hang up, and a session's stream has no end.
    let takes_time = reply.delay_ms > 0 || body::is_timed(&reply);
    let delivery =
        (takes_time && subscription.is_none()).then(|| Delivery::new(sandbox, &record, &reply));
    lock(&sandbox.records).push(record);
    shared.registry.trim_transcripts();
    (reply, subscription, delivery)
}

fn too_many_files(shared: &Shared) -> Option<Violation> {
    let held: usize = shared
        .registry
        .all()
        .iter()
        .map(|sandbox| sandbox.state().files.weight)
        .sum();
    (held >= MAX_ALL_FILES_BYTES).then(|| {
        let most = MAX_ALL_FILES_BYTES / MB;
        let message = format_args!(
            "mockvisor: a server holds at most {most} MB of files. Delete some files or sandboxes."
        );
        Violation::new(RuleId::Capacity, "", message)
    })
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

fn answer_of(error: ApiError) -> Answer {
    Answer {
        reply: error.reply(Digest::default()),
        annotations: Annotations {
            violation: error.into_violation(),
            ..Annotations::default()
        },
        changes: Vec::new(),
    }
}

/// An error that belongs to no sandbox.
pub(super) fn refuse(error: &ApiError) -> Response {
    body::respond(&error.reply(Digest::default()), 1.0)
}
