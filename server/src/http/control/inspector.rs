//! Serves the inspector's page, and the two routes that it polls. They may change in any release.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde_json::json;

use super::answers::{Problem, Query, json_response, on_own_thread};
use crate::http::Shared;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::pages::{INSPECTOR_HTML, INSPECTOR_ICON, inspector_script, inspector_style};

/// The page shows whatever a request held, so it may run only our script and reach only us.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/_mock/activity", get(activity))
        .route("/_mock/activity/transcript", get(transcript))
        .route("/_mock", get(async || Redirect::temporary("/_mock/")))
        .route(
            "/_mock/",
            get(async || file("text/html", INSPECTOR_HTML.into())),
        )
        .route(
            "/_mock/inspector.js",
            get(async || file("text/javascript", inspector_script())),
        )
        .route(
            "/_mock/inspector.css",
            get(async || file("text/css", inspector_style())),
        )
        // Without one, a browser asks for `/favicon.ico`, which would land in a transcript.
        .route(
            "/_mock/icon.svg",
            get(async || file("image/svg+xml", INSPECTOR_ICON.into())),
        )
}

/// Every sandbox that the page can show, with its state.
fn sandboxes(shared: &Shared) -> impl Iterator<Item = (Arc<SandboxState>, &'static str)> + use<> {
    let with_state = |state| move |sandbox| (sandbox, state);
    // In this order, a sandbox that is deleted meanwhile is not listed twice.
    let closed = shared.archive.closed().into_iter();
    let open = shared.registry.all().into_iter();
    open.map(with_state("open"))
        .chain(closed.map(with_state("closed")))
        .chain([(shared.archive.strays.clone(), "strays")])
}

async fn activity(State(shared): State<Arc<Shared>>) -> Response {
    let mut listed = Vec::new();
    for (sandbox, state) in sandboxes(&shared) {
        let records = lock(&sandbox.records);
        let Some(latest) = records.latest_arrival() else {
            continue;
        };
        let (started_at, started) = shared.started;
        let latest_us = started_at.as_microsecond() + (latest - started).as_micros() as i64;
        listed.push(json!({
            "id": sandbox.id,
            "state": state,
            "opened_us": sandbox.opened.as_microsecond(),
            "latest_us": latest_us,
            "exchanges": records.total(),
            "hangups": sandbox.hangups.load(Ordering::Acquire),
        }));
    }
    json_response(&json!({ "sandboxes": listed }))
}

/// An id is used again after a reset or a restart, so the time of opening is part of the name.
async fn transcript(State(shared): State<Arc<Shared>>, query: Query) -> Result<Response, Problem> {
    let (after, limit) = query.page()?;
    let id = query.all("sandbox").next();
    let opened = query.parsed("opened", "a number of microseconds")?;
    let is_named = |sandbox: &SandboxState| {
        id == Some(&sandbox.id) && opened == Some(sandbox.opened.as_microsecond())
    };
    let Some((sandbox, _)) = sandboxes(&shared).find(|(sandbox, _)| is_named(sandbox)) else {
        return Err(Problem(404, "that transcript is no longer kept.".into()));
    };
    on_own_thread(move || Ok(json_response(&sandbox.activity_page(after, limit)))).await
}

fn file(media: &'static str, text: String) -> impl IntoResponse {
    (
        [
            (CONTENT_TYPE, format!("{media}; charset=utf-8")),
            (CONTENT_SECURITY_POLICY, POLICY.into()),
        ],
        text,
    )
}
