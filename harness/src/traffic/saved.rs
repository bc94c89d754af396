//! An exchange from a file, whichever format it came from.

use mockvisor_script::step::Break;
use mockvisor_server::internal::traffic::Provenance;
use mockvisor_server::{Exchange, SentRequest};
use serde_json::Value;

use super::Body;
use super::message::{self, Assembled};
use super::request::{self, Headers, Route};

/// A recording may hold credentials in any header, so the judge and the reports get only these.
const REQUEST_HEADERS: &[&str] = &[
    "anthropic-version",
    "anthropic-beta",
    "x-stainless-retry-count",
];
const RESPONSE_HEADERS: &[&str] = &[
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "request-id",
];

/// An [`Exchange`] as a file has it, and what else the file says about it.
pub(crate) struct Saved {
    /// Its path may be a whole URL, and its status is 0 if no response came.
    pub exchange: Exchange,
    /// The response's body, with every event of a stream. An `Exchange` has only the message that they add up to.
    pub body: Body,
    /// Counted from 1 in its file. In a log, it is the line on which the response starts.
    pub number: u64,
    /// Such as `interaction 3` or `line 12`.
    pub place: String,
    pub source: Source,
    /// What the recorder did to it, such as `request-headers-stripped`.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// A cassette, a HAR file or the like, which shows what went over the wire.
    Recording,
    /// A response that was saved without its request, which is left empty.
    LoneResponse,
    /// A transcript just as the fake wrote it.
    Transcript,
    /// A transcript from which keys are missing. Its requests are checked as a recording's are.
    EditedTranscript,
    /// A conversation log. It has no requests, so one holds just a model and the messages since the last response.
    Log,
}

impl Saved {
    pub fn new(request: Option<SentRequest>, status: u16, headers: Headers, body: Body) -> Self {
        let source = match request {
            Some(_) => Source::Recording,
            None => Source::LoneResponse,
        };
        let mut exchange = Exchange::default();
        exchange.request = request.unwrap_or_default();
        exchange.response.status = status;
        exchange.response.headers = headers;
        Self {
            exchange,
            body,
            number: 0,
            place: String::new(),
            source,
            notes: Vec::new(),
        }
    }

    /// An exchange of the fake's own. It fails only if its stream is over a limit.
    pub fn served(exchange: Exchange) -> Result<Self, String> {
        let body = match &exchange.response.stream {
            Some(text) => Body::read(text)?,
            None => Body::Json(exchange.response.body.clone()),
        };
        Ok(Self {
            exchange,
            source: Source::Transcript,
            ..Self::new(None, 0, Headers::new(), body)
        })
    }

    /// The request, if it is one that was really sent.
    pub fn request(&self) -> Option<&SentRequest> {
        let is_sent = !matches!(self.source, Source::LoneResponse | Source::Log);
        is_sent.then_some(&self.exchange.request)
    }

    /// The request's body. It is null if it was not saved, and a string if it is not JSON.
    pub fn asked(&self) -> &Value {
        &self.exchange.request.body
    }

    /// A response that has no request is taken to be a message.
    pub fn route(&self) -> Route {
        self.request().map_or(Route::Messages, Route::of)
    }

    pub fn status(&self) -> u16 {
        self.exchange.response.status
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status())
    }

    /// Whether the recorder saw the connection break.
    pub fn is_cut(&self) -> bool {
        self.exchange.response.cut.is_some()
    }

    /// The response's message, with the way in which it broke off if it did.
    pub fn message(&self) -> Result<Assembled, String> {
        message::assemble(&self.body, self.exchange.response.cut)
    }

    /// Empty if the response is no error.
    pub fn error_message(&self) -> &str {
        let body = self.body.json();
        body["error"]["message"]
            .as_str()
            .or(body["message"].as_str())
            .unwrap_or_default()
    }

    /// The rule that refused the request, if it was the fake that answered.
    pub fn rule(&self) -> Option<&str> {
        let header = self.exchange.response.headers.get("x-mockvisor-rule");
        self.exchange.rule.as_ref().or(header).map(String::as_str)
    }

    pub fn has_note(&self, start: &str) -> bool {
        self.notes.iter().any(|note| note.starts_with(start))
    }

    /// What is known of its source. Whether the response can be read shows only in [`Self::into_exchange`].
    pub fn provenance(&self) -> Provenance {
        let is_recorded = !matches!(self.source, Source::Transcript | Source::EditedTranscript);
        let lacks_headers = request::has_lost_headers(&self.exchange.request)
            || self.has_note("request-headers-stripped");
        Provenance {
            is_recorded,
            has_lost_headers: is_recorded && lacks_headers,
            has_scrubbed_ids: self.has_note("ids-and-signatures-scrubbed"),
            unread_response: None,
        }
    }

    /// Other vendors and gateways serve these routes too, for models and by rules of their own.
    pub fn is_messages_traffic(&self) -> bool {
        let request = &self.exchange.request;
        let is_claude = match request.body["model"].as_str() {
            Some(model) => model.starts_with("claude") || model.contains("anthropic.claude"),
            None => !request::is_for_another_service(request),
        };
        let is_refused_by_us = self.rule().is_some() || self.error_message().starts_with("model: ");
        let is_api_host = request.path.contains("//api.anthropic.com/");
        !matches!(self.route(), Route::OtherApi | Route::Other)
            && (is_claude || is_refused_by_us || is_api_host)
    }

    /// The number by which findings name it. A transcript keeps its sandbox's numbers, which may not start at 1.
    pub fn exchange_number(&self) -> u64 {
        match self.source {
            Source::Transcript => self.exchange.number,
            _ => self.number,
        }
    }

    /// The exchange as the judge reads it: with its provenance, its message put together, and no credentials.
    pub fn into_exchange(mut self) -> Exchange {
        if self.source == Source::Transcript {
            return self.exchange;
        }
        self.exchange.number = self.number;
        self.exchange.provenance = self.provenance();
        let (route, is_success, message) = (self.route(), self.is_success(), self.message());
        let Exchange {
            request,
            response,
            provenance,
            ..
        } = &mut self.exchange;
        request.path = match route {
            Route::Messages => "/v1/messages".into(),
            _ => request::path(request).into(),
        };
        if request.body.is_string() {
            request.body = Value::Null;
        }
        request
            .headers
            .retain(|name, _| REQUEST_HEADERS.contains(&name.as_str()));
        response
            .headers
            .retain(|name, _| RESPONSE_HEADERS.contains(&name.as_str()));
        match message {
            Ok(message) => {
                response.cut = message.broken.as_ref().map(|broken| broken.cut());
                if let Body::Events(events) = &self.body {
                    // Only the last event tells the judge more than the message does.
                    response.stream = events.last().map(|event| format!("data: {event}\n\n"));
                }
                response.body = message.into_json();
            }
            Err(why) => {
                provenance.unread_response =
                    (route == Route::Messages && is_success).then_some(why);
                response.cut.take_if(|cut| cut.how == Break::Error);
                response.body = self.body.json().clone();
            }
        }
        self.exchange
    }
}
