//! The API's routes as pure functions: a [`Call`] in, an [`Answer`] out.

mod batches;
pub(crate) mod error;
mod messages;
mod models;
mod page;
pub(crate) mod threads;

use std::borrow::Cow;

use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::{HeaderMap, Method};
use bytes::Bytes;

use self::error::ApiError;
use crate::agents::{self, feed::Feed};
use crate::engine::Engine;
use crate::ids::Digest;
use crate::json::Json;
use crate::message::Message;
use crate::pace::Moment;
use crate::rules::Violation;
use crate::rules::catalog::{
    AUTH_INVALID, AUTH_MISSING, BODY_SIZE, JSON_SYNTAX, NOT_FOUND, VERSION_MISSING,
};
use crate::script::step::Break;
use crate::wire::{Mark, Reply};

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
}

pub(crate) struct Answer {
    pub reply: Reply,
    pub account: Account,
}

/// What the transcript tells about an exchange beyond its bytes.
#[derive(Default)]
pub(crate) struct Account {
    pub notes: Vec<String>,
    pub violation: Option<Violation>,
    /// The message that the reply was made from, whole even if the reply was cut.
    pub message: Option<Box<Message>>,
    pub cut: Option<(Break, Mark)>,
    /// The full request that a thread's continuation stood for.
    pub expanded: Option<Vec<u8>>,
    /// The session events that the reply's body is to be made from, as they happen.
    pub feed: Option<Arc<Feed>>,
    /// What the advisor said, with the id of its call or of its session event.
    pub advice: Vec<(String, String)>,
}

impl Account {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self { violation: None, message: None, cut: None, expanded: None, feed: None, notes, advice }
            if notes.is_empty() && advice.is_empty())
    }
}

/// `number` counts the sandbox's requests, and makes their request ids differ.
pub(crate) fn answer(engine: Engine, call: &Call, number: u64) -> Answer {
    let identity = engine
        .script
        .0
        .digest
        .with_number(u128::from(engine.fake.seed) << 64 | u128::from(number));
    let mut account = Account::default();
    let reply = match route(engine, call, identity, &mut account) {
        Ok(mut reply) => {
            reply.head.identity = identity;
            reply
        }
        Err(error) => {
            let reply = error.reply(identity);
            account.violation = error.into_violation();
            reply
        }
    };
    Answer { reply, account }
}

fn route(
    engine: Engine,
    call: &Call,
    identity: Digest,
    account: &mut Account,
) -> Result<Reply, ApiError> {
    if call.body.is_none() {
        return Err(too_large());
    }
    authenticate(engine, call)?;
    if call.header("anthropic-version").is_none() {
        return Err(ApiError::new(
            &VERSION_MISSING,
            "anthropic-version: header is required",
        ));
    }
    let segments: Vec<&str> = call
        .route
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    match (call.method.as_str(), &segments[..]) {
        ("POST", ["messages"]) => messages::create(engine, call, account),
        ("POST", ["messages", "count_tokens"]) => messages::count_tokens(engine, call, account),
        ("POST", ["messages", "batches"]) => batches::create(engine, call, identity, account),
        ("GET", ["messages", "batches"]) => batches::list(engine, call),
        ("GET", ["messages", "batches", id]) => batches::get(engine, call, id),
        ("POST", ["messages", "batches", id, "cancel"]) => batches::cancel(engine, call, id),
        ("GET", ["messages", "batches", id, "results"]) => batches::results(engine, id),
        ("DELETE", ["messages", "batches", id]) => batches::delete(engine, id),
        ("GET", ["models"]) => models::list(engine, call),
        ("GET", ["models", name]) => models::get(engine, name),
        (_, ["messages"] | ["messages", "count_tokens"]) => {
            Err(ApiError::with_status(405, "Method Not Allowed"))
        }
        (_, ["agents" | "environments" | "sessions", ..]) => {
            agents::route(engine, call, &segments, account)
        }
        _ => Err(not_faked(call)),
    }
}

pub(crate) fn not_faked(call: &Call) -> ApiError {
    ApiError::new(
        &NOT_FOUND,
        format!("mockvisor: {} /v1{} is not faked.", call.method, call.route),
    )
}

fn authenticate(engine: Engine, call: &Call) -> Result<(), ApiError> {
    let mut keys = api_keys(call.headers).peekable();
    if keys.peek().is_none() {
        return Err(ApiError::new(&AUTH_MISSING, "x-api-key header is required"));
    }
    match &engine.script.file().api_key {
        Some(expected) if !keys.any(|key| key == expected) => {
            Err(ApiError::new(&AUTH_INVALID, "invalid x-api-key"))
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
    ApiError::new(&BODY_SIZE, "Request exceeds the maximum size")
}

fn not_json(error: serde_json::Error) -> ApiError {
    ApiError::new(
        &JSON_SYNTAX,
        format!("The request body is not valid JSON: {error}"),
    )
}
