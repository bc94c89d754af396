//! The API's routes as pure functions: a [`Call`] and a state go in, and an [`Answer`] comes out.
//!
//! Each file is one group of routes. Those that make a message share the [`engine`].

pub(crate) mod agents;
mod batches;
pub(crate) mod credentials;
mod cursor;
mod engine;
pub(crate) mod error;
mod files;
mod messages;
mod models;
mod multipart;
mod page;
pub(crate) mod refusal;
pub(crate) mod saved;
mod threads;

use std::borrow::Cow;

use axum::http::HeaderName;
use axum::http::header::AsHeaderName;
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, Method};
use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;

use self::agents::store::Store;
use self::agents::subscription::Subscription;
use self::error::ApiError;
use crate::fake::Fake;
use crate::framing::Reply;
use crate::framing::stream::Framing;
use crate::limits::{MAX_BODY_BYTES, MB, UNDISPUTED_BODY_BYTES};
use crate::play::Account;
use crate::protocol::cut::Cut;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::protocol::message::Message;
use crate::protocol::time::Moment;
use crate::rules::{Review, Violation};
use crate::state::{Change, Draft, State};

const VERSION: HeaderName = HeaderName::from_static("anthropic-version");

/// One HTTP request, in the form that the Claude API takes.
pub(crate) struct Call<'a> {
    pub method: &'a Method,
    /// The path after any sandbox prefix and `/v1`, such as `/messages`.
    pub route: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// What was found while the body was read, and a platform's request was translated.
    pub review: &'a Review,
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
    /// For each request of a batch, what to play in place of `script`.
    item_scripts: &'a [Option<Script>],
    state: Draft<'a>,
    annotations: Annotations,
}

impl<'a> Context<'a> {
    pub fn new(fake: &'a Fake, script: &'a Script, state: &'a State) -> Self {
        Self {
            fake,
            script,
            item_scripts: &[],
            state: Draft::of(state),
            annotations: Annotations::default(),
        }
    }

    pub fn with_item_scripts(self, item_scripts: &'a [Option<Script>]) -> Self {
        Self {
            item_scripts,
            ..self
        }
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.state.into_changes()
    }

    fn note(&mut self, note: String) {
        const MOST_NOTES: usize = 200;
        let notes = &mut self.annotations.notes;
        if notes.len() < MOST_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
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
    /// Why the script answered as it did.
    pub account: Option<Account>,
    /// The full request that a thread's continuation stood for.
    pub expanded: Option<Vec<u8>>,
    /// The size of the thread that it stored, which counts towards a limit for the whole server.
    pub thread_bytes: Option<usize>,
    /// The session events that the reply's body is to be made from, as they happen.
    pub subscription: Option<Subscription>,
    /// What the advisor said, with the id of its call or of its session event.
    pub advice: Vec<(String, String)>,
    /// A hash of the file that was uploaded.
    pub upload_hash: Option<u64>,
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
            ("POST", ["files"]) => files::upload(context, call),
            ("GET", ["files"]) => files::list(context, call),
            ("GET", ["files", id]) => files::get(context, id),
            ("GET", ["files", id, "content"]) => files::download(context, id),
            ("DELETE", ["files", id]) => files::delete(context, id),
            ("GET", ["models"]) => models::list(context, call),
            ("GET", ["models", name]) => models::get(context, call, name),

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
    let mut reply =
        match admit(&mut context, call, &segments).and_then(|()| route(&mut context, &segments)) {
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
    reply.wire.gzip |= context.script.file().wire.gzip;
    Answer {
        reply,
        annotations: context.annotations,
        changes: context.state.into_changes(),
    }
}

/// What comes before any route. The order is inferred.
fn admit(context: &mut Context, call: &Call, segments: &[&str]) -> Result<(), ApiError> {
    const BROWSER_ACCESS: &str = "anthropic-dangerous-direct-browser-access";
    let is_messages = matches!(segments, ["messages"] | ["messages", "count_tokens"]);
    if is_messages && call.method != Method::POST {
        return Err(ApiError::with_status(405, "Method Not Allowed"));
    }
    let found = &call.review.violations;
    if let Some(violation) = found
        .iter()
        .find(|violation| violation.rule == RuleId::BodySize)
    {
        return Err(violation.clone().into());
    }
    if call.headers.contains_key(ORIGIN) && call.header(BROWSER_ACCESS).is_none() {
        let message = format_args!("CORS requests must set '{BROWSER_ACCESS}' header");
        context.refuse(Violation::new(RuleId::BrowserAccess, "", message))?;
    }
    if let Err(violation) = authenticate(context, call) {
        context.refuse(violation)?;
    }
    context
        .annotations
        .notes
        .extend_from_slice(&call.review.notes);
    for violation in found {
        context.refuse(violation.clone())?;
    }
    if is_messages && call.body.len() > UNDISPUTED_BODY_BYTES {
        let seen = UNDISPUTED_BODY_BYTES / MB;
        let documented = MAX_BODY_BYTES / MB;
        context.note(format!(
            "The body is over {seen} MB, at which the API has been seen to refuse. \
             Its documented limit is {documented} MB."
        ));
    }
    if call.header(VERSION).is_none() {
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

fn authenticate(context: &Context, call: &Call) -> Result<(), Violation> {
    let Some(key) = credentials::api_keys(call.headers).next() else {
        return Err(Violation::new(
            RuleId::AuthMissing,
            "",
            "x-api-key header is required",
        ));
    };
    match &context.script.file().api_key {
        Some(expected) if key != expected => {
            Err(Violation::new(RuleId::AuthInvalid, "", "invalid x-api-key"))
        }
        _ => Ok(()),
    }
}

impl<'a> Call<'a> {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&'a str> {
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
            .get_all(const { HeaderName::from_static("anthropic-beta") })
            .iter()
            .filter_map(|value| value.to_str().ok());
        let first = Cow::Borrowed(values.next().unwrap_or_default());
        values.fold(first, |all, more| Cow::Owned(format!("{all},{more}")))
    }

    /// `betas` is what [`Call::betas`] gave.
    fn meaningful_headers<'h>(&'h self, betas: &'h str) -> engine::Headers<'h> {
        engine::Headers {
            betas,
            version: self.header(VERSION),
        }
    }

    pub fn json(&self) -> Result<Json<'a>, ApiError> {
        parse(self.body)
    }

    pub fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// The values of a parameter that is sent as `name[]=a&name[]=b`, with or without the brackets.
    pub fn parameters(&self, name: &str) -> Vec<Cow<'a, str>> {
        form_urlencoded::parse(self.query.as_bytes())
            .filter(|(key, _)| key.trim_end_matches("[]") == name)
            .map(|(_, value)| value)
            .collect()
    }

    /// A parameter that is refused unless it is absent, or `parse` makes something of it.
    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ApiError> {
        let invalid = || {
            ApiError::at(
                RuleId::FieldInvalid,
                name,
                format_args!("Input should be {expected}"),
            )
        };
        let sent = self.parameter(name).filter(|sent| !sent.is_empty());
        sent.map(|sent| parse(&sent).ok_or_else(invalid))
            .transpose()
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
    Ok(Json::parse(body).map_err(refusal::not_json)?)
}
