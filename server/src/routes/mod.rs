//! The API's routes as pure functions: a [`Call`] and a state go in, and an [`Answer`] comes out.
//!
//! Each file is one group of routes. Those that make a message share the [`engine`].

pub(crate) mod agents;
mod batches;
mod engine;
pub(crate) mod error;
mod messages;
mod models;
mod page;
pub(crate) mod saved;

use std::borrow::Cow;

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::{HeaderMap, Method};
use bytes::Bytes;

use self::agents::store::Store;
use self::agents::subscription::Subscription;
use self::error::ApiError;
use crate::fake::Fake;
use crate::framing::Reply;
use crate::framing::stream::Framing;
use crate::protocol::cut::Cut;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::protocol::message::Message;
use crate::protocol::time::Moment;
use crate::rules::Violation;
use crate::rules::catalog::RuleId;
use crate::script::Script;
use crate::state::{Change, Draft, State};

/// One HTTP request.
pub(crate) struct Call<'a> {
    pub method: &'a Method,
    /// The path after any sandbox prefix and `/v1`, such as `/messages`.
    pub route: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    /// `None` if it was over the size limit.
    pub body: Option<&'a Bytes>,
    /// The path at which this sandbox is reached.
    pub sandbox_path: &'a str,
    pub now: Moment,
    /// Counts the sandbox's requests, and makes their request ids differ.
    pub number: u64,
    /// How a stream is put on the wire.
    pub framing: Framing,
}

/// What a route works with, and what it has to tell besides its reply.
pub(crate) struct Context<'a> {
    fake: &'a Fake,
    script: &'a Script,
    state: Draft<'a>,
    annotations: Annotations,
}

impl<'a> Context<'a> {
    pub fn new(fake: &'a Fake, script: &'a Script, state: &'a State) -> Self {
        Self {
            fake,
            script,
            state: Draft::of(state),
            annotations: Annotations::default(),
        }
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.state.into_changes()
    }

    /// What a call's request id, and the ids of what it creates, derive from.
    fn identity(&self, call: &Call) -> Digest {
        self.script
            .0
            .digest
            .with_number(u128::from(self.fake.seed) << 64 | u128::from(call.number))
    }
}

pub(crate) struct Answer {
    pub reply: Reply,
    pub annotations: Annotations,
    /// For the caller to apply to the sandbox's state.
    pub changes: Vec<Change>,
}

/// What the transcript tells about an exchange beyond its bytes.
#[derive(Default)]
pub(crate) struct Annotations {
    pub notes: Vec<String>,
    pub violation: Option<Violation>,
    /// The message that the reply was made from, whole even if the reply was cut.
    pub message: Option<Box<Message>>,
    pub cut: Option<Cut>,
    /// One for each message that was played, of which a batch has many.
    pub played: Vec<PlayedSteps>,
    /// The full request that a thread's continuation stood for.
    pub expanded: Option<Vec<u8>>,
    /// The session events that the reply's body is to be made from, as they happen.
    pub subscription: Option<Subscription>,
    /// What the advisor said, with the id of its call or of its session event.
    pub advice: Vec<(String, String)>,
}

/// Answers any call but those for Managed Agents.
pub(crate) fn answer(context: Context, call: &Call) -> Answer {
    respond(context, call, |context, segments| {
        match (call.method.as_str(), segments) {
            ("POST", ["messages"]) => messages::create(context, call),
            ("POST", ["messages", "count_tokens"]) => messages::count_tokens(context, call),
            ("POST", ["messages", "batches"]) => batches::create(context, call),
            ("GET", ["messages", "batches"]) => batches::list(context, call),
            ("GET", ["messages", "batches", id]) => batches::get(context, call, id),
            ("POST", ["messages", "batches", id, "cancel"]) => batches::cancel(context, call, id),
            ("GET", ["messages", "batches", id, "results"]) => batches::results(context, id),
            ("DELETE", ["messages", "batches", id]) => batches::delete(context, id),
            ("GET", ["models"]) => models::list(context, call),
            ("GET", ["models", name]) => models::get(context, name),
            (_, ["messages"] | ["messages", "count_tokens"]) => {
                Err(ApiError::with_status(405, "Method Not Allowed"))
            }
            _ => Err(not_faked(call)),
        }
    })
}

/// Answers a call for which [`agents::is_route`] holds.
pub(crate) fn answer_agents(context: Context, call: &Call, store: &mut Store) -> Answer {
    respond(context, call, |context, segments| {
        agents::route(context, call, store, segments)
    })
}

/// Does what every route shares.
fn respond(
    mut context: Context,
    call: &Call,
    route: impl FnOnce(&mut Context, &[&str]) -> Result<Reply, ApiError>,
) -> Answer {
    let identity = context.identity(call);
    let segments: Vec<&str> = call
        .route
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let reply = match admit(&mut context, call).and_then(|()| route(&mut context, &segments)) {
        Ok(mut reply) => {
            reply.head.identity = identity;
            reply
        }
        Err(error) => {
            let reply = error.reply(identity);
            context.annotations.violation = error.into_violation();
            reply
        }
    };
    Answer {
        reply,
        annotations: context.annotations,
        changes: context.state.into_changes(),
    }
}

fn admit(context: &mut Context, call: &Call) -> Result<(), ApiError> {
    if call.body.is_none() {
        return Err(too_large());
    }
    if let Some(violation) = authenticate(context, call)
        .err()
        .and_then(ApiError::into_violation)
    {
        context.refuse(violation)?;
    }
    if call.header("anthropic-version").is_none() {
        context.refuse(Violation::new(
            RuleId::VersionMissing,
            "",
            "anthropic-version: header is required",
        ))?;
    }
    Ok(())
}

pub(crate) fn not_faked(call: &Call) -> ApiError {
    ApiError::new(
        RuleId::NotFound,
        format!("mockvisor: {} /v1{} is not faked.", call.method, call.route),
    )
}

fn authenticate(context: &Context, call: &Call) -> Result<(), ApiError> {
    let mut keys = api_keys(call.headers).peekable();
    if keys.peek().is_none() {
        return Err(ApiError::new(
            RuleId::AuthMissing,
            "x-api-key header is required",
        ));
    }
    match &context.script.file().api_key {
        Some(expected) if !keys.any(|key| key == expected) => {
            Err(ApiError::new(RuleId::AuthInvalid, "invalid x-api-key"))
        }
        _ => Ok(()),
    }
}

/// The keys that a request carries, in either style.
pub(crate) fn api_keys(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let bearer = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let plain = headers
        .get("x-api-key")
        .and_then(|value| value.to_str().ok());
    plain
        .into_iter()
        .chain(bearer)
        .filter(|key| !key.is_empty())
}

impl<'a> Call<'a> {
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers
            .get(name)?
            .to_str()
            .ok()
            .filter(|value| !value.is_empty())
    }

    /// The comma list of betas, which may be spread over several headers.
    pub fn betas(&self) -> Cow<'a, str> {
        let mut values = self
            .headers
            .get_all("anthropic-beta")
            .iter()
            .filter_map(|value| value.to_str().ok());
        let first = Cow::Borrowed(values.next().unwrap_or_default());
        values.fold(first, |all, more| Cow::Owned(format!("{all},{more}")))
    }

    /// `betas` is what [`Call::betas`] gave.
    fn meaningful_headers<'h>(&'h self, betas: &'h str) -> engine::Headers<'h> {
        engine::Headers {
            betas,
            version: self.header("anthropic-version"),
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.body.map_or(&[], |body| body)
    }

    pub fn json(&self) -> Result<Json<'a>, ApiError> {
        parse(self.bytes())
    }

    pub fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// The base URL by which the client reached this sandbox.
    pub fn base_url(&self) -> String {
        format!(
            "http://{}{}",
            self.header(HOST.as_str()).unwrap_or("localhost"),
            self.sandbox_path
        )
    }
}

pub(crate) fn parse(body: &[u8]) -> Result<Json<'_>, ApiError> {
    Json::parse(body).map_err(not_json)
}

pub(crate) fn too_large() -> ApiError {
    ApiError::new(RuleId::BodySize, "Request exceeds the maximum size")
}

fn not_json(error: serde_json::Error) -> ApiError {
    ApiError::new(
        RuleId::JsonSyntax,
        format!("The request body is not valid JSON: {error}"),
    )
}
