//! What the control routes share: reading a path and a query, and answering with JSON or an error.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use crate::http::Shared;
use crate::http::api::{refuse, unknown_sandbox};
use crate::http::fixtures::VerdictOptions;
use crate::http::sandbox::SandboxState;
use crate::routes::error::ApiError;

/// A status, and what the caller did wrong.
pub(super) struct Problem(pub u16, pub String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, problem) = self;
        let message = format!("mockvisor: {problem}");
        refuse(&ApiError::with_status(status, &message))
    }
}

/// The sandbox that the path names.
pub(super) struct Named(pub Arc<SandboxState>);

impl FromRequestParts<Arc<Shared>> for Named {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Response> {
        #[derive(Deserialize)]
        struct Id {
            id: String,
        }

        let Path(Id { id }) = Path::from_request_parts(parts, shared)
            .await
            .map_err(IntoResponse::into_response)?;
        shared
            .registry
            .get(&id)
            .map(Named)
            .ok_or_else(|| refuse(&unknown_sandbox(shared, &id)))
    }
}

/// The parameters after a `?`.
pub(super) struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = parts.uri.query().unwrap_or_default();
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Ok(Self(pairs.collect()))
    }
}

impl Query {
    /// Each value that is given for a name.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(key, _)| key == name);
        named.map(|(_, value)| value.as_str())
    }

    /// The first value. `meaning` ends the sentence "`name` is ...", for a value that cannot be read.
    pub fn parsed<T: FromStr>(&self, name: &str, meaning: &str) -> Result<Option<T>, Problem> {
        let parsed = self.all(name).next().map(str::parse).transpose();
        parsed.map_err(|_| Problem(400, format!("`{name}` is {meaning}.")))
    }

    /// What may fail a test.
    pub fn verdict_options(&self) -> Result<VerdictOptions, Problem> {
        let is_on = |name| Ok(self.parsed(name, "true or false")?.unwrap_or(true));
        Ok(VerdictOptions {
            allowed: self.all("allow").map(String::from).collect(),
            check_requests: is_on("check_requests")?,
            check_script: is_on("check_script")?,
        })
    }

    /// How many exchanges of a transcript to skip, and how many to give at most.
    pub fn page(&self) -> Result<(u64, usize), Problem> {
        let after = self.parsed("after", "the number of an exchange")?;
        let limit = self.parsed("limit", "a number of exchanges")?;
        Ok((after.unwrap_or(0), limit.unwrap_or(usize::MAX)))
    }
}

pub(super) fn json_response(value: &impl Serialize) -> Response {
    let json = crate::protocol::json::to_vec(value);
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}

/// For work that takes long enough to hold up streams' pings.
pub(super) async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|panic| Err(Problem(500, panic.to_string())))
}
