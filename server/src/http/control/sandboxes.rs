//! The routes that make, read, judge and delete sandboxes.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::header::HOST;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use futures_util::{StreamExt, stream};
use mockvisor_script::Script;
use mockvisor_script::text::excerpt;
use serde::Deserialize;
use serde_json::json;

use super::answers::{Named, Problem, Query, json_response, on_own_thread};
use super::explorations;
use crate::given;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::transcript::TranscriptJson;
use crate::http::sandbox::waiting::{Giver, WaitingRoom};
use crate::http::{Shared, body};
use crate::limits::{MAX_SCRIPT_BYTES, MAX_WAIT_MS, MB, WAIT_FOR_FUNCTION};
use crate::protocol::time::timestamp;
use crate::state::Change;

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/_mock/sandboxes", get(list).post(create))
        .route("/_mock/sandboxes/{id}", delete(remove))
        .route("/_mock/sandboxes/{id}/transcript", get(transcript))
        .route("/_mock/sandboxes/{id}/verdict", get(verdict))
        .route("/_mock/sandboxes/{id}/script", get(script))
        .route("/_mock/sandboxes/{id}/clock", post(advance_clock))
}

async fn create(
    State(shared): State<Arc<Shared>>,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    const SPEED: &str = "a number above 0";
    let room = room_for_function(&query)?;
    let script = match query.all("script").next() {
        Some(name) => script_named(&shared, name)?,
        None if room.is_some() && body.size_hint().exact() == Some(0) => {
            given::without_stock_answer(&Script::default())
        }
        None => read_script(body).await?,
    };
    let speed = query.parsed("speed", SPEED)?;
    let speed = speed.unwrap_or(shared.registry.speed);
    if speed.is_nan() || speed <= 0.0 {
        return Err(Problem(400, format!("`speed` is {SPEED}.")));
    }
    let own_key = script.file().api_key.clone();
    let open = |script| {
        let add_room = |sandbox: &mut SandboxState| {
            if let Some(room) = room {
                sandbox.waiting_room = Some(Arc::new(room));
            }
        };
        shared.registry.create_with(script, speed, add_room)
    };
    let sandbox = match query.all("exploration").next() {
        Some(id) => lock(&*explorations::find(&shared, id)?).add_sandbox(&script, open),
        None => open(script),
    };
    let sandbox = sandbox.map_err(|full| Problem(429, full.to_string()))?;

    // The caller's own name for us also works from inside a container.
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let origin = host.map_or_else(|| shared.base_url(), |host| format!("http://{host}"));
    let id = &sandbox.id;
    let base_url = format!("{origin}/s/{id}");
    let api_key = own_key.unwrap_or_else(|| format!("mock-{id}"));
    let mut created = json!({ "id": id, "base_url": base_url, "api_key": api_key });
    if let Some(support) = shared.fixture_support {
        created["environment"] = (support.environment)(&base_url, &api_key);
    }
    Ok((StatusCode::CREATED, json_response(&created)).into_response())
}

fn room_for_function(query: &Query) -> Result<Option<WaitingRoom>, Problem> {
    if query.parsed("function", "true or false")? != Some(true) {
        return Ok(None);
    }
    let timeout_ms: Option<u64> = query.parsed("timeout_ms", "a number of milliseconds")?;
    let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.min(MAX_WAIT_MS)));
    let timeout = timeout.unwrap_or(WAIT_FOR_FUNCTION);
    Ok(Some(WaitingRoom::new(Giver::Function, timeout)))
}

fn script_named(shared: &Shared, name: &str) -> Result<Script, Problem> {
    let Some(sandbox) = shared.registry.get(name) else {
        let name = excerpt(name, 100);
        let advice = "`mockvisor list` shows the built-in ones.";
        return Err(Problem(
            404,
            format!("there is no script `{name}`. {advice}"),
        ));
    };
    Ok(lock(&sandbox.script).clone())
}

async fn read_script(body: Body) -> Result<Script, Problem> {
    let Ok(bytes) = body::read(body, MAX_SCRIPT_BYTES).await else {
        let limit = MAX_SCRIPT_BYTES / MB;
        return Err(Problem(413, format!("a script is at most {limit} MB.")));
    };
    on_own_thread(move || match std::str::from_utf8(&bytes) {
        Ok(text) => Script::parse(text).map_err(|mistake| Problem(400, mistake.to_string())),
        Err(_) => Err(Problem(400, "the script is not UTF-8 text.".into())),
    })
    .await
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
    shared.archive.keep(&sandbox);
    StatusCode::NO_CONTENT
}

async fn transcript(Named(sandbox): Named, query: Query) -> Result<Response, Problem> {
    let (after, limit) = query.page()?;
    let (first, rest) = next_piece(TranscriptJson::new(sandbox, after, limit)).await?;
    let body = match rest {
        None => Body::from(first),
        rest => {
            let later = stream::unfold(rest, async |rest| next_piece(rest?).await.ok());
            Body::from_stream(stream::iter([first]).chain(later).map(Ok::<_, Infallible>))
        }
    };
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

/// A piece of a transcript, and the rest if there is any.
async fn next_piece(mut json: TranscriptJson) -> Result<(String, Option<TranscriptJson>), Problem> {
    on_own_thread(move || {
        let piece = json.next_piece();
        Ok((piece, (!json.has_ended()).then_some(json)))
    })
    .await
}

async fn verdict(
    State(shared): State<Arc<Shared>>,
    Named(sandbox): Named,
    query: Query,
) -> Result<Response, Problem> {
    let Some(support) = shared.fixture_support else {
        return Err(Problem(
            404,
            "only `mockvisor serve` gives verdicts.".into(),
        ));
    };
    let options = query.verdict_options()?;
    on_own_thread(move || {
        let script = lock(&sandbox.script).clone();
        match (support.verdict)(
            &script,
            &sandbox.transcript(0),
            &shared.fake.models,
            &options,
        ) {
            Ok(mut verdict) => {
                if let Some(room) = &sandbox.waiting_room {
                    room.add_failures_to(&mut verdict);
                }
                Ok(json_response(&verdict))
            }
            Err(problem) => Err(Problem(400, problem)),
        }
    })
    .await
}

async fn script(
    State(shared): State<Arc<Shared>>,
    Named(sandbox): Named,
    query: Query,
) -> Result<Response, Problem> {
    saved_script(&shared, sandbox, &query).await
}

/// What the sandbox has played, or `only` the exchanges with some numbers, as a script.
pub(super) async fn saved_script(
    shared: &Shared,
    sandbox: Arc<SandboxState>,
    query: &Query,
) -> Result<Response, Problem> {
    let support = shared.fixture_support;
    let support = support.ok_or(Problem(404, "only `mockvisor serve` saves scripts.".into()))?;
    let numbers = query.all("only").flat_map(|list| list.split(','));
    let only: Result<HashSet<u64>, _> = numbers.map(str::parse).collect();
    let only = only.map_err(|_| Problem(400, "`only` is a list such as 1,2,5.".into()))?;
    on_own_thread(move || {
        let mut transcript = sandbox.transcript(0);
        if !only.is_empty() {
            transcript
                .exchanges
                .retain(|one| only.contains(&one.number));
        } else if transcript.dropped > 0 {
            let problem = "the transcript has dropped its oldest requests. Save one conversation.";
            return Err(Problem(409, problem.into()));
        }
        let played = lock(&sandbox.script).clone();
        let yaml = (support.script)(&played, transcript).map_err(|why| Problem(409, why))?;
        Ok(([(CONTENT_TYPE, "application/yaml")], yaml).into_response())
    })
    .await
}

async fn advance_clock(Named(sandbox): Named, request: Body) -> Response {
    #[derive(Deserialize)]
    struct Advance {
        advance_ms: u64,
    }

    let bytes = body::read(request, MB).await.unwrap_or_default();
    let Ok(Advance { advance_ms }) = serde_json::from_slice(&bytes) else {
        let advice = r#"send a body such as {"advance_ms": 300000}."#;
        return Problem(400, advice.into()).into_response();
    };
    sandbox.apply(vec![Change::AdvanceClock { ms: advance_ms }]);
    let state = sandbox.state();
    json_response(&json!({ "now": timestamp(state.now_ms).to_string() }))
}
