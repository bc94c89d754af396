//! The `/_mock` routes, by which tests and people steer the fake.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, RawQuery, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{refuse, unknown_sandbox};
use super::{Shared, body, inspector};
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::limits::{MAX_SCRIPT_BYTES, MB};
use crate::protocol::time::timestamp;
use crate::routes::error::ApiError;
use crate::script::Script;
use crate::state::Change;

pub(super) fn router(shared: Arc<Shared>) -> Router {
    inspector::router()
        .route(
            "/_mock/health",
            get(async || json_response(&json!({ "status": "ok" }))),
        )
        .route("/_mock/sandboxes", get(list).post(create))
        .route("/_mock/sandboxes/{id}", delete(remove))
        .route("/_mock/sandboxes/{id}/transcript", get(transcript))
        .route("/_mock/sandboxes/{id}/clock", post(advance_clock))
        .fallback(async || error(404, "there is no such control route."))
        .layer(from_fn_with_state(shared.clone(), guard))
        .with_state(shared)
}

/// Transcripts hold users' prompts, so no web page but our own may reach these routes: not from
/// another origin, and not by pointing its own host name at loopback.
async fn guard(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = header(HOST.as_str()).unwrap_or_default();
    if shared.address.ip().is_loopback() && !names_loopback(host) {
        return error(
            403,
            "control routes answer only to `localhost` or a loopback address.",
        );
    }
    let foreign_origin =
        header(ORIGIN.as_str()).is_some_and(|origin| origin.strip_prefix("http://") != Some(host));
    let foreign_fetch = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
        && header("sec-fetch-dest") != Some("document");
    if foreign_origin || foreign_fetch {
        return error(
            403,
            "control routes refuse requests from other web origins.",
        );
    }
    (
        [
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ],
        next.run(request).await,
    )
        .into_response()
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}

/// The sandbox that the path names.
struct Named(Arc<SandboxState>);

impl FromRequestParts<Arc<Shared>> for Named {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Response> {
        let Path(id) = Path::<String>::from_request_parts(parts, shared)
            .await
            .map_err(IntoResponse::into_response)?;
        shared
            .registry
            .get(&id)
            .map(Named)
            .ok_or_else(|| unknown_sandbox(shared, &id))
    }
}

async fn create(State(shared): State<Arc<Shared>>, headers: HeaderMap, script: Body) -> Response {
    let Ok(bytes) = body::read(script, MAX_SCRIPT_BYTES).await else {
        return error(
            413,
            &format!("a script is at most {} MB.", MAX_SCRIPT_BYTES / MB),
        );
    };
    let parse = move || match std::str::from_utf8(&bytes) {
        Ok(text) => Script::parse(text).map_err(|mistake| mistake.to_string()),
        Err(_) => Err("the script is not UTF-8 text.".into()),
    };
    let script = match tokio::task::spawn_blocking(parse)
        .await
        .unwrap_or_else(|panic| Err(panic.to_string()))
    {
        Ok(script) => script,
        Err(problem) => return error(400, &problem),
    };
    let own_key = script.file().api_key.clone();
    let sandbox = match shared.registry.create(script, shared.registry.speed) {
        Ok(sandbox) => sandbox,
        Err(full) => return error(429, &full.to_string()),
    };
    // The caller's own name for us also works from inside a container.
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let origin = host.map_or_else(|| shared.base_url(), |host| format!("http://{host}"));
    let id = &sandbox.id;
    let api_key = own_key.unwrap_or_else(|| format!("mock-{id}"));
    let created = json!({ "id": id, "base_url": format!("{origin}/s/{id}"), "api_key": api_key });
    (StatusCode::CREATED, json_response(&created)).into_response()
}

async fn list(State(shared): State<Arc<Shared>>) -> Response {
    let describe = |sandbox: &Arc<SandboxState>| {
        let exchanges = lock(&sandbox.records).total();
        json!({ "id": sandbox.id, "exchanges": exchanges, "opened_us": sandbox.opened.as_microsecond() })
    };
    json_response(
        &json!({ "sandboxes": shared.registry.all().iter().map(describe).collect::<Vec<_>>() }),
    )
}

async fn remove(State(shared): State<Arc<Shared>>, Named(sandbox): Named) -> StatusCode {
    shared.registry.delete(&sandbox);
    StatusCode::NO_CONTENT
}

async fn transcript(Named(sandbox): Named, RawQuery(query): RawQuery) -> Response {
    let query = query.unwrap_or_default();
    let parameter = |name| form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
    let Ok(after) = parameter("after").map_or(Ok(0), |(_, number)| number.parse()) else {
        return error(400, "`after` is the number of an exchange.");
    };
    let Ok(limit) = parameter("limit").map_or(Ok(usize::MAX), |(_, number)| number.parse()) else {
        return error(400, "`limit` is a number of exchanges.");
    };
    tokio::task::spawn_blocking(move || json_response(&sandbox.transcript_page(after, limit)))
        .await
        .unwrap_or_else(|panic| error(500, &panic.to_string()))
}

async fn advance_clock(Named(sandbox): Named, request: Body) -> Response {
    #[derive(Deserialize)]
    struct Advance {
        advance_ms: u64,
    }

    let bytes = body::read(request, MB).await.unwrap_or_default();
    let Ok(Advance { advance_ms }) = serde_json::from_slice(&bytes) else {
        return error(400, r#"send a body such as {"advance_ms": 300000}."#);
    };
    sandbox.apply(vec![Change::AdvanceClock { ms: advance_ms }]);
    let state = sandbox.state();
    json_response(&json!({ "now": timestamp(state.now_ms).to_string() }))
}

fn json_response(value: &impl Serialize) -> Response {
    (
        [(CONTENT_TYPE, "application/json")],
        crate::protocol::json::to_vec(value),
    )
        .into_response()
}

fn error(status: u16, problem: &str) -> Response {
    refuse(&ApiError::with_status(
        status,
        &format!("mockvisor: {problem}"),
    ))
}
