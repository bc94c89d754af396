//! The routes by which a fixture runs a test under every variation of its own scripts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, post};
use mockvisor_script::Script;
use mockvisor_script::text::excerpt;
use serde::Deserialize;
use serde_json::json;

use super::answers::{Problem, Query, json_response, on_own_thread};
use crate::http::fixtures::Explorer;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::{Shared, body};
use crate::limits::MB;

const MAX_EXPLORATIONS: usize = 1_000;

/// The explorations of one server.
#[derive(Default)]
pub(crate) struct Explorations {
    open: BTreeMap<String, Arc<Mutex<Exploration>>>,
    created: u64,
}

pub(super) struct Exploration {
    explorer: Box<dyn Explorer>,
    /// Those of the current run. They are kept here, since the fixture deletes them before the run is judged.
    sandboxes: Vec<Arc<SandboxState>>,
}

impl Exploration {
    /// Has `create` make the run's next sandbox, with the run's variation added to its script.
    pub fn add_sandbox<E>(
        &mut self,
        script: &Script,
        create: impl FnOnce(Script) -> Result<Arc<SandboxState>, E>,
    ) -> Result<Arc<SandboxState>, E> {
        let sandbox = create(self.explorer.script_for(script))?;
        self.sandboxes.push(sandbox.clone());
        Ok(sandbox)
    }
}

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/_mock/explorations", post(create))
        .route("/_mock/explorations/{id}", delete(remove))
        .route("/_mock/explorations/{id}/runs", post(finish_run))
}

pub(super) fn find(shared: &Shared, id: &str) -> Result<Arc<Mutex<Exploration>>, Problem> {
    let found = lock(&shared.explorations).open.get(id).cloned();
    found.ok_or_else(|| {
        Problem(
            404,
            format!("there is no exploration `{}`.", excerpt(id, 100)),
        )
    })
}

async fn create(State(shared): State<Arc<Shared>>, query: Query) -> Result<Response, Problem> {
    let Some(support) = shared.fixture_support else {
        return Err(Problem(404, "only `mockvisor serve` explores.".into()));
    };
    let all = |name| Vec::from_iter(query.all(name).map(String::from));
    let explorer = (support.explorer)(&all("only"), all("call"), shared.fake.models.clone());
    let exploration = Exploration {
        explorer: explorer.map_err(|problem| Problem(400, problem))?,
        sandboxes: Vec::new(),
    };
    let explorations = &mut *lock(&shared.explorations);
    if explorations.open.len() >= MAX_EXPLORATIONS {
        let problem = format!(
            "a server holds at most {MAX_EXPLORATIONS} explorations. Delete those that are done."
        );
        return Err(Problem(429, problem));
    }
    explorations.created += 1;
    let id = format!("ex{}", explorations.created);
    explorations
        .open
        .insert(id.clone(), Arc::new(Mutex::new(exploration)));
    Ok((StatusCode::CREATED, json_response(&json!({ "id": id }))).into_response())
}

async fn remove(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    find(&shared, &id)?;
    lock(&shared.explorations).open.remove(&id);
    Ok(StatusCode::NO_CONTENT)
}

async fn finish_run(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<String>,
    query: Query,
    request: Body,
) -> Result<Response, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Ending {
        error: Option<String>,
        stopped_after_ms: Option<u64>,
    }

    let exploration = find(&shared, &id)?;
    let options = query.verdict_options()?;
    let bytes = body::read(request, MB).await.unwrap_or_default();
    let Ok(Ending {
        error,
        stopped_after_ms,
    }) = serde_json::from_slice(&bytes)
    else {
        let advice = r#"send {"error": null} if the test passed, or else its message, of at most 1 MB, as `error`."#;
        return Err(Problem(400, advice.into()));
    };
    on_own_thread(move || {
        let exploration = &mut *lock(&exploration);
        let read = |sandbox: Arc<SandboxState>| {
            let script = lock(&sandbox.script).clone();
            (script, sandbox.verbatim_page(0, usize::MAX).exchanges)
        };
        let sandboxes = exploration.sandboxes.drain(..).map(read).collect();
        let stopped_after = stopped_after_ms.map(Duration::from_millis);
        let answer = exploration
            .explorer
            .finish_run(sandboxes, error, stopped_after, &options);
        answer
            .map(|answer| json_response(&answer))
            .map_err(|problem| Problem(400, problem))
    })
    .await
}
