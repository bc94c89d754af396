//! One saved exchange, whichever format it came from.

use std::collections::BTreeMap;

use mockvisor_server::Exchange;
use mockvisor_server::internal::step::Break;
use mockvisor_server::internal::{CutAt, Provenance, Wait};
use serde_json::Value;

use super::Body;
use super::stream::{self, Assembled};

#[derive(Default)]
pub(crate) struct Saved {
    /// Counted from 1 in its file. In a log, it is the line on which the response starts.
    pub number: u64,
    /// Such as `interaction 3` or `line 12`.
    pub place: String,
    pub source: Source,
    pub request: Option<Request>,
    pub response: Response,
    /// What the recorder did to it, such as `request-headers-stripped`.
    pub notes: Vec<String>,
    /// In a transcript, the exchange just as the fake wrote it.
    pub served: Option<Exchange>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    /// A cassette, a HAR file or the like, which shows what went over the wire.
    #[default]
    Recording,
    /// The fake's own transcript.
    Transcript,
    /// A conversation log. It has no requests, so one holds just a model and the messages since the last response.
    Log,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub method: String,
    /// A path or a whole URL, with its query.
    pub target: String,
    pub headers: Headers,
    /// Null if there was none, or if it was not JSON.
    pub body: Value,
    /// The start of a body that is not JSON.
    pub malformed: Option<String>,
    /// For a thread's continuation, the full request that it stood for, if a transcript has it.
    pub expanded: Option<Value>,
}

pub(crate) struct Response {
    /// 0 if no response came.
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
    pub waits: Vec<Wait>,
    /// How the connection ended, if the recorder saw it break.
    pub cut: Option<CutAt>,
}

impl Default for Response {
    fn default() -> Self {
        Self {
            status: 0,
            headers: Headers::new(),
            body: Body::missing(),
            waits: Vec::new(),
            cut: None,
        }
    }
}

/// By lower-case name.
pub(crate) type Headers = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Messages,
    CountTokens,
    CreateBatch,
    /// Another route under `/v1`, whose vendor the path does not tell.
    OtherApi,
    Other,
}

impl Route {
    pub fn of(method: &str, target: &str) -> Self {
        let path = path_of(target).to_lowercase();
        let posts_to = |ending: &str| method == "POST" && path.ends_with(ending);
        let is_claude = path.contains("anthropic") || path.contains("claude");
        let on_platform = ["rawpredict", "/invoke", "/invoke-with-response-stream"];
        if posts_to("/messages/count_tokens") || posts_to("/count-tokens:rawpredict") {
            Route::CountTokens
        } else if posts_to("/v1/messages/batches") {
            Route::CreateBatch
        } else if posts_to("/v1/messages") || is_claude && on_platform.into_iter().any(posts_to) {
            Route::Messages
        } else if posts_to("/messages")
            && (path == "/messages" || path.starts_with("/s/") || is_claude)
        {
            // The fake and some gateways take it without `/v1`.
            Route::Messages
        } else if path.contains("/v1/") {
            Route::OtherApi
        } else {
            Route::Other
        }
    }
}

fn path_of(target: &str) -> &str {
    let target = target.split('?').next().unwrap_or_default();
    let path = match target.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
        None => target,
    };
    path.trim_end_matches('/')
}

impl Request {
    pub fn post(target: &str, headers: Headers, body: Value) -> Self {
        Self {
            method: "POST".into(),
            target: target.into(),
            headers,
            body,
            malformed: None,
            expanded: None,
        }
    }

    pub fn path(&self) -> &str {
        path_of(&self.target)
    }

    pub fn route(&self) -> Route {
        Route::of(&self.method, &self.target)
    }

    /// Whether it went to Amazon Bedrock or Vertex AI.
    pub fn is_for_platform(&self) -> bool {
        let model = self.body["model"].as_str().unwrap_or_default();
        self.body.get("anthropic_version").is_some()
            || model.contains("anthropic.")
            || self.path().contains("/publishers/")
    }

    /// A cloud platform takes the model in the URL, under a name of its own, and the version and betas in the body.
    /// `None` if the request is not for one.
    pub fn body_for_the_claude_api(&self) -> Option<Value> {
        let mut keys = self
            .body
            .as_object()
            .filter(|_| self.is_for_platform())?
            .clone();
        keys.shift_remove("anthropic_version");
        keys.shift_remove("anthropic_beta");
        let path = self.path().replace("%40", "@");
        let named = self.body["model"].as_str().unwrap_or(&path);
        if let Some(start) = named.rfind("claude-") {
            let name = named[start..]
                .split([':', '/', '%'])
                .next()
                .unwrap_or_default();
            let name = name.replace("-v2@", "@").replace('@', "-");
            let name = name.trim_end_matches("-v1").trim_end_matches("-v2");
            keys.insert("model".into(), name.into());
        }
        if self.path().ends_with("stream") {
            keys.insert("stream".into(), true.into());
        }
        Some(Value::Object(keys))
    }

    /// Every request that reaches the API has an `anthropic-version`, so a recorder must have taken it out.
    pub fn has_lost_headers(&self) -> bool {
        !self
            .headers
            .keys()
            .any(|name| name.starts_with("anthropic-"))
    }

    /// Such as one that sends text messages. Neither its body nor its headers have anything of the API's.
    fn is_for_another_service(&self) -> bool {
        let keys = self.body.as_object().filter(|keys| !keys.is_empty());
        let ours = ["messages", "max_tokens", "requests"];
        self.has_lost_headers()
            && keys.is_some_and(|keys| !ours.iter().any(|key| keys.contains_key(*key)))
    }

    /// Takes the body as it was read from `text`.
    pub(super) fn set_body(&mut self, body: Body, text: Option<&str>) {
        const KEPT_BYTES: usize = 1 << 20;
        match body {
            Body::Json(json) => self.body = json,
            _ => {
                let text = text.filter(|text| !text.is_empty());
                self.malformed =
                    text.map(|text| text[..text.floor_char_boundary(KEPT_BYTES)].into());
            }
        }
    }
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The message, with the way in which it broke off if it did.
    pub fn message(&self) -> Result<Assembled, String> {
        stream::assemble(self)
    }

    /// Empty if it is no error.
    pub fn error_message(&self) -> &str {
        let body = self.body.json();
        body["error"]["message"]
            .as_str()
            .or(body["message"].as_str())
            .unwrap_or_default()
    }

    /// The rule that refused the request, if it was the fake that answered.
    pub fn rule(&self) -> Option<&str> {
        self.headers.get("x-mockvisor-rule").map(String::as_str)
    }
}

impl Saved {
    pub(super) fn response_alone(status: u16, body: Body) -> Self {
        let response = Response {
            status,
            body,
            ..Response::default()
        };
        Self {
            response,
            ..Self::default()
        }
    }

    pub fn has_note(&self, start: &str) -> bool {
        self.notes.iter().any(|note| note.starts_with(start))
    }

    /// What is known of its source. Whether the response can be read shows only in [`Self::into_exchange`].
    pub fn provenance(&self) -> Provenance {
        let is_recorded = self.source != Source::Transcript;
        let lacks_headers = self.request.as_ref().is_some_and(Request::has_lost_headers);
        Provenance {
            is_recorded,
            has_lost_headers: is_recorded
                && (lacks_headers || self.has_note("request-headers-stripped")),
            has_scrubbed_ids: self.has_note("ids-and-signatures-scrubbed"),
            unread_response: None,
        }
    }

    /// The request's body, or null.
    pub fn asked(&self) -> &Value {
        self.request
            .as_ref()
            .map_or(&Value::Null, |request| &request.body)
    }

    /// A response that was saved alone is taken to be a message.
    pub fn route(&self) -> Route {
        self.request
            .as_ref()
            .map_or(Route::Messages, Request::route)
    }

    /// Other vendors and gateways serve these routes too, for models and by rules of their own.
    pub fn is_messages_traffic(&self) -> bool {
        let model = self.asked()["model"].as_str();
        let is_claude = match model {
            Some(model) => model.starts_with("claude") || model.contains("anthropic.claude"),
            None => !self
                .request
                .as_ref()
                .is_some_and(Request::is_for_another_service),
        };
        let is_refused_by_us =
            self.response.rule().is_some() || self.response.error_message().starts_with("model: ");
        let is_api_host = self
            .request
            .as_ref()
            .is_some_and(|request| request.target.contains("//api.anthropic.com/"));
        !matches!(self.route(), Route::OtherApi | Route::Other)
            && (is_claude || is_refused_by_us || is_api_host)
    }

    /// The exchange as the judge reads it.
    pub fn into_exchange(self) -> Exchange {
        if let Some(served) = self.served {
            return served;
        }
        let mut exchange = Exchange::default();
        exchange.number = self.number;
        exchange.provenance = self.provenance();
        let route = self.route();
        if let Some(request) = self.request {
            exchange.request.path = match route {
                Route::Messages => "/v1/messages".into(),
                _ => request.path().into(),
            };
            exchange.request.method = request.method;
            exchange.request.headers = only(
                request.headers,
                &[
                    "anthropic-version",
                    "anthropic-beta",
                    "x-stainless-retry-count",
                ],
            );
            exchange.request.body = request.body;
            exchange.request.expanded = request.expanded;
        }
        let served = &mut exchange.response;
        served.status = self.response.status;
        match self.response.message() {
            Ok(message) => {
                served.cut = message.broken.as_ref().map(|broken| broken.cut());
                if let Body::Events(events) = &self.response.body {
                    // Only the last event tells the judge more than the message does.
                    served.stream = events.last().map(|event| format!("data: {event}\n\n"));
                }
                served.body = message.into_json();
            }
            Err(why) => {
                let is_message = route == Route::Messages && self.response.is_success();
                exchange.provenance.unread_response = is_message.then_some(why);
                served.cut = self.response.cut.filter(|cut| cut.how != Break::Error);
                served.body = self.response.body.json().clone();
            }
        }
        served.waits = self.response.waits;
        let told = [
            "retry-after",
            "retry-after-ms",
            "x-should-retry",
            "request-id",
        ];
        served.headers = only(self.response.headers, &told);
        exchange
    }
}

/// A recording may hold credentials in any header, so a report gets only those that it needs.
fn only(mut headers: Headers, names: &[&str]) -> Headers {
    headers.retain(|name, _| names.contains(&name.as_str()));
    headers
}

const ERROR_TYPES: [(u16, &str); 10] = [
    (400, "invalid_request_error"),
    (401, "authentication_error"),
    (402, "billing_error"),
    (403, "permission_error"),
    (404, "not_found_error"),
    (409, "conflict_error"),
    (413, "request_too_large"),
    (429, "rate_limit_error"),
    (504, "timeout_error"),
    (529, "overloaded_error"),
];

pub(crate) fn status_of(error_type: &Value) -> u16 {
    let known = ERROR_TYPES.iter().find(|(_, name)| error_type == name);
    known.map_or(500, |(status, _)| *status)
}

pub(crate) fn error_type(status: u16) -> &'static str {
    let known = ERROR_TYPES.iter().find(|(other, _)| *other == status);
    known.map_or("api_error", |(_, name)| name)
}
