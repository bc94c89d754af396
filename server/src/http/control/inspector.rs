//! Serves the inspector's page, and the routes that only it uses. They may change in any release.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde_json::json;

use super::answers::{Problem, Query, json_response, on_own_thread};
use super::sandboxes::saved_script;
use crate::http::Shared;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::waiting::{Giver, Listed};
use crate::pages::{INSPECTOR_HTML, INSPECTOR_ICON, inspector_script, inspector_style};

/// The page shows whatever a request held, so it may run only our script and reach only us.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/_mock/activity", get(activity))
        .route("/_mock/activity/transcript", get(transcript))
        .route("/_mock/activity/findings", get(findings))
        .route("/_mock/activity/script", get(script))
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
        let waiting = waiting_for_person(&sandbox);
        let records = lock(&sandbox.records);
        if records.latest_arrival().is_none() && waiting.is_empty() {
            continue;
        }
        let (started_at, started) = shared.started;
        let latest = records.latest_arrival().unwrap_or(started);
        let latest_us = started_at.as_microsecond() + (latest - started).as_micros() as i64;
        listed.push(json!({
            "id": sandbox.id,
            "state": state,
            "opened_us": sandbox.opened.as_microsecond(),
            "latest_us": latest_us,
            "exchanges": records.total(),
            "hangups": sandbox.hangups.load(Ordering::Acquire),
            "waiting": waiting,
        }));
    }
    json_response(&json!({ "sandboxes": listed, "interactive": shared.registry.is_interactive }))
}

fn waiting_for_person(sandbox: &SandboxState) -> Vec<Listed> {
    let room = sandbox.waiting_room.as_ref();
    let room = room.filter(|room| room.giver == Giver::Person);
    room.and_then(|room| room.list(0)).unwrap_or_default()
}

/// An id is used again after a reset or a restart, so the time of opening is part of the name.
fn named_sandbox(shared: &Shared, query: &Query) -> Result<Arc<SandboxState>, Problem> {
    let id = query.all("sandbox").next();
    let opened = query.parsed("opened", "a number of microseconds")?;
    let is_named = |sandbox: &Arc<SandboxState>| {
        id == Some(&sandbox.id) && opened == Some(sandbox.opened.as_microsecond())
    };
    let found = sandboxes(shared).map(|(sandbox, _)| sandbox).find(is_named);
    found.ok_or_else(|| Problem(404, "that transcript is no longer kept.".into()))
}

async fn transcript(State(shared): State<Arc<Shared>>, query: Query) -> Result<Response, Problem> {
    let (after, limit) = query.page()?;
    let sandbox = named_sandbox(&shared, &query)?;
    on_own_thread(move || Ok(json_response(&sandbox.activity_page(after, limit)))).await
}

async fn findings(State(shared): State<Arc<Shared>>, query: Query) -> Result<Response, Problem> {
    let sandbox = named_sandbox(&shared, &query)?;
    on_own_thread(move || {
        let may_wait = sandbox.waiting_room.is_some();
        let findings = shared.fixture_support.map_or(json!([]), |support| {
            (support.findings)(sandbox.transcript(0), may_wait)
        });
        Ok(json_response(&json!({ "findings": findings })))
    })
    .await
}

async fn script(State(shared): State<Arc<Shared>>, query: Query) -> Result<Response, Problem> {
    saved_script(&shared, named_sandbox(&shared, &query)?, &query).await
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
