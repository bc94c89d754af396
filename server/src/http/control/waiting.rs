//! The routes by which a function or a person reads the waiting requests, and gives them steps.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use mockvisor_script::text::redact_keys;
use tokio::time::{Instant, timeout_at};

use super::answers::{Named, Problem, Query, on_own_thread};
use crate::given::read_decision;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::waiting::{Giver, Listed, NotTaken, WaitingRoom};
use crate::http::{Shared, body};
use crate::limits::{MAX_POLL_MS, MAX_SCRIPT_BYTES, MB};

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/_mock/sandboxes/{id}/waiting", get(poll))
        .route("/_mock/sandboxes/{id}/waiting/{number}", post(decide))
}

fn room_of(sandbox: &SandboxState) -> Result<Arc<WaitingRoom>, Problem> {
    let problem = "no request waits in this sandbox. Make it with `?function=true`, or start \
                   `serve` with `--interactive`.";
    let room = sandbox.waiting_room.clone();
    room.ok_or_else(|| Problem(404, problem.into()))
}

async fn poll(Named(sandbox): Named, query: Query) -> Result<Response, Problem> {
    let room = room_of(&sandbox)?;
    let after = query.parsed("after", "the number of a waiting request")?;
    let wait_ms = query.parsed("wait_ms", "a number of milliseconds")?;
    let deadline = Instant::now() + Duration::from_millis(MAX_POLL_MS.min(wait_ms.unwrap_or(0)));
    // Subscribing comes before looking, so that no change falls between the two.
    let mut changes = room.changed.subscribe();
    let waiting = loop {
        let waiting = room.list(after.unwrap_or(0));
        let waiting = waiting.ok_or(Problem(404, "the sandbox was deleted.".into()))?;
        if !waiting.is_empty() || timeout_at(deadline, changes.changed()).await.is_err() {
            break waiting;
        }
    };
    let json = on_own_thread(move || Ok(to_json(&waiting, room.giver))).await?;
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

/// The bodies are JSON already. A function gets them as they are, and a page without API keys.
fn to_json(waiting: &[Listed], giver: Giver) -> String {
    let item = |listed: &Listed| {
        let Listed {
            number,
            pinged,
            client_left,
            ..
        } = listed;
        let sent = String::from_utf8_lossy(&listed.body);
        let request = match giver {
            Giver::Function => sent.as_ref().into(),
            Giver::Person => redact_keys(&sent),
        };
        format!(
            r#"{{"number":{number},"pinged":{pinged},"client_left":{client_left},"request":{request}}}"#
        )
    };
    let items: Vec<String> = waiting.iter().map(item).collect();
    format!(r#"{{"waiting":[{}]}}"#, items.join(","))
}

async fn decide(
    Named(sandbox): Named,
    Path((_, number)): Path<(String, u64)>,
    request: Body,
) -> Result<StatusCode, Problem> {
    let room = room_of(&sandbox)?;
    let bytes = body::read(request, MAX_SCRIPT_BYTES).await;
    on_own_thread(move || {
        let decision = match bytes {
            Ok(bytes) => read_decision(&String::from_utf8_lossy(&bytes)),
            Err(_) => Err(format!("steps are at most {} MB.", MAX_SCRIPT_BYTES / MB)),
        };
        match room.decide(number, decision) {
            Ok(()) => Ok(StatusCode::NO_CONTENT),
            Err(NotTaken::Mistake(mistake)) => Err(Problem(400, mistake)),
            Err(NotTaken::NotWaiting) => {
                Err(Problem(404, format!("request {number} is not waiting.")))
            }
        }
    })
    .await
}
