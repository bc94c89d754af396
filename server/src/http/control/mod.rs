//! The `/_mock` routes, by which tests ([`sandboxes`], [`summaries`]) and people ([`inspector`]) steer the fake.
//! Both give steps to the requests that are [`waiting`].

mod answers;
pub(super) mod explorations;
mod inspector;
mod sandboxes;
mod summaries;
mod waiting;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;

use self::answers::{Problem, json_response};
use super::Shared;

pub(super) fn router(shared: Arc<Shared>) -> Router {
    let health = async || json_response(&json!({ "status": "ok" }));
    inspector::router()
        .merge(sandboxes::router())
        .merge(explorations::router())
        .merge(summaries::router())
        .merge(waiting::router())
        .route("/_mock/health", get(health))
        .fallback(async || Problem(404, "there is no such control route.".into()))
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
        let problem = "control routes answer only to `localhost` or a loopback address.";
        return Problem(403, problem.into()).into_response();
    }
    let foreign_origin =
        header(ORIGIN.as_str()).is_some_and(|origin| origin.strip_prefix("http://") != Some(host));
    let foreign_fetch = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
        && header("sec-fetch-dest") != Some("document");
    if foreign_origin || foreign_fetch {
        let problem = "control routes refuse requests from other web origins.";
        return Problem(403, problem.into()).into_response();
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

/// Whether a `Host` header names this machine. A web page that has rebound its own name sends that name.
pub fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}
