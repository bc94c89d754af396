//! Reads saved responses, recordings and cassettes. Recorders differ mostly in what they call things.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::MultiGzDecoder;
use mockvisor_server::internal::Document;
use serde_json::Value;

use super::{RecordingError, stream};

const MAX_BYTES: u64 = 128 * 1024 * 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UNKNOWN_FORMAT: &str = "this is not a Messages API response (JSON or an event stream), a recording \
                              with a `response`, or a VCR cassette with `interactions`";

pub(super) struct Saved {
    pub request: Option<Request>,
    pub response: Response,
    /// What the recorder did to it, such as `request-headers-stripped`.
    pub notes: Vec<String>,
}

pub(super) struct Request {
    pub method: String,
    /// A path or a whole URL, with its query.
    pub target: String,
    pub headers: Headers,
    /// Null if there was none, or if it was not JSON.
    pub body: Value,
}

pub(super) struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
}

/// By lower-case name.
pub(super) type Headers = BTreeMap<String, String>;

pub(super) enum Body {
    Json(Value),
    Events(Vec<Value>),
    /// With the reason.
    Unreadable(String),
}

impl Saved {
    pub fn has_note(&self, start: &str) -> bool {
        self.notes.iter().any(|note| note.starts_with(start))
    }

    /// The request's body, or null.
    pub fn asked(&self) -> &Value {
        self.request
            .as_ref()
            .map_or(&Value::Null, |request| &request.body)
    }

    /// A response that was saved alone is taken to be one.
    pub fn creates_message(&self) -> bool {
        self.request.as_ref().is_none_or(|request| {
            let path = request.path().to_lowercase();
            path.ends_with("/v1/messages") || path.ends_with("rawpredict")
        })
    }
}

impl Request {
    pub fn path(&self) -> &str {
        self.target
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/')
    }
}

impl Body {
    /// Null unless it is JSON.
    pub fn json(&self) -> &Value {
        match self {
            Body::Json(json) => json,
            _ => &Value::Null,
        }
    }

    pub fn read(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if stream::is_event_stream(text) {
            return stream::events(text).map_or_else(Body::Unreadable, Body::Events);
        }
        match serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()
        {
            Ok(mut values) if values.len() == 1 => Body::of(values.remove(0)),
            Ok(values) if values.is_empty() => Body::Unreadable("it is empty".into()),
            Ok(lines) => Body::of(Value::Array(lines)),
            Err(error) => Body::Unreadable(format!("it is not JSON or an event stream: {error}")),
        }
    }

    /// Logs keep a stream as a list of its events, or as one event on each line.
    fn of(json: Value) -> Self {
        let is_start = |event: &Value| event["type"] == "message_start";
        match json {
            Value::Array(events) if events.iter().any(is_start) => Body::Events(events),
            json if is_start(&json) => Body::Events(vec![json]),
            json => Body::Json(json),
        }
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Saved>, RecordingError> {
    let fail = |problem: String| RecordingError::at(path, problem);
    let file = std::fs::File::open(path).map_err(|error| fail(error.to_string()))?;
    let text = bounded(file).and_then(unpack).map_err(fail)?;
    let text = text.trim_start_matches('\u{feff}');
    if text.starts_with("HTTP/") {
        return Err(fail(
            "it starts with HTTP headers. Keep only the body, as curl saves it without -i".into(),
        ));
    }
    let is_yaml = !(text.trim().is_empty()
        || text.trim_start().starts_with(['{', '['])
        || stream::is_event_stream(text));
    let document = match Body::read(text) {
        Body::Json(json) => json,
        Body::Unreadable(problem) if !is_yaml => return Err(fail(problem)),
        Body::Unreadable(_) => Document::new(&path.display().to_string(), text)
            .parse_foreign()
            .map_err(|error| RecordingError(error.to_string()))?,
        events => return Ok(vec![alone(200, events)]),
    };
    exchanges(document).map_err(fail)
}

fn exchanges(document: Value) -> Result<Vec<Saved>, String> {
    let list = |key: &str| document[key].as_array();
    if let Some(interactions) = list("interactions").or(list("http_interactions")) {
        numbered(
            interactions
                .iter()
                .map(|both| exchange(&both["request"], &both["response"])),
        )
    } else if let (Some(requests), Some(responses)) = (list("requests"), list("responses")) {
        numbered(
            requests
                .iter()
                .zip(responses)
                .map(|(request, response)| exchange(request, response)),
        )
    } else if document["response"].is_object() {
        let notes = list("notes")
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect();
        Ok(vec![Saved {
            notes,
            ..exchange(&document["request"], &document["response"])?
        }])
    } else if document["type"] == "error" {
        Ok(vec![alone(
            status_of(&document["error"]["type"]),
            Body::Json(document),
        )])
    } else if document["content"].is_array() && document["role"] == "assistant" {
        Ok(vec![alone(200, Body::Json(document))])
    } else {
        Err(UNKNOWN_FORMAT.into())
    }
}

fn numbered(all: impl Iterator<Item = Result<Saved, String>>) -> Result<Vec<Saved>, String> {
    (1..)
        .zip(all)
        .map(|(number, one)| one.map_err(|why| format!("interaction {number}: {why}")))
        .collect()
}

fn alone(status: u16, body: Body) -> Saved {
    Saved {
        request: None,
        response: Response {
            status,
            headers: Headers::new(),
            body,
        },
        notes: Vec::new(),
    }
}

pub(super) fn status_of(error_type: &Value) -> u16 {
    match error_type.as_str().unwrap_or_default() {
        "invalid_request_error" => 400,
        "authentication_error" => 401,
        "billing_error" => 402,
        "permission_error" => 403,
        "not_found_error" => 404,
        "conflict_error" => 409,
        "request_too_large" => 413,
        "rate_limit_error" => 429,
        "timeout_error" => 504,
        "overloaded_error" => 529,
        _ => 500,
    }
}

fn exchange(request: &Value, response: &Value) -> Result<Saved, String> {
    let statuses = [
        &response["status"]["code"],
        &response["code"],
        &response["status_code"],
        &response["status"],
    ];
    let status = statuses
        .iter()
        .find_map(|status| text(status)?.trim_end_matches(".0").parse().ok());
    let status = status.ok_or("the response has no status code")?;
    let target = ["path", "uri", "url"]
        .iter()
        .find_map(|key| request[key].as_str());
    let request = target.map(|target| Request {
        method: request["method"].as_str().unwrap_or("POST").to_uppercase(),
        target: target.into(),
        headers: headers(request),
        body: body(request).json().clone(),
    });
    let response = Response {
        status,
        headers: headers(response),
        body: body(response),
    };
    Ok(Saved {
        request,
        response,
        notes: Vec::new(),
    })
}

fn text(scalar: &Value) -> Option<String> {
    match scalar {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(scalar.to_string()),
        _ => None,
    }
}

fn headers(message: &Value) -> Headers {
    let joined = |value: &Value| {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter_map(text).collect::<Vec<_>>().join(",")
    };
    let all = message["headers"].as_object().into_iter().flatten();
    all.map(|(name, value)| (name.to_lowercase(), joined(value)))
        .collect()
}

fn body(message: &Value) -> Body {
    let body = &message["body"];
    let places = [
        &message["sse"],
        &message["parsed_body"],
        &body["string"],
        &body["base64_string"],
        body,
        &message["content"],
    ];
    match places.into_iter().find(|place| !place.is_null()) {
        // Base64 has no braces or colons, so a body in the clear is never mistaken for it.
        Some(Value::String(text)) => {
            match STANDARD.decode(text.split_whitespace().collect::<String>()) {
                Ok(bytes) => unpack(bytes).map_or_else(Body::Unreadable, |text| Body::read(&text)),
                Err(_) => Body::read(text),
            }
        }
        Some(json) => Body::of(json.clone()),
        None => Body::Unreadable("it was not saved".into()),
    }
}

fn unpack(bytes: Vec<u8>) -> Result<String, String> {
    let bytes = if bytes.starts_with(&GZIP_MAGIC) {
        bounded(MultiGzDecoder::new(&bytes[..]))?
    } else {
        bytes
    };
    String::from_utf8(bytes)
        .map_err(|_| "it is neither UTF-8 text nor gzip. Save it as UTF-8".into())
}

fn bounded(source: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match source.take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(format!(
            "it is over the limit of {} MB. Keep only the incident",
            MAX_BYTES >> 20
        )),
        Err(error) => Err(error.to_string()),
    }
}
