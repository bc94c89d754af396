//! Tells what a file's values are, and hands each to the reader of its format.

use std::io::BufRead;

use mockvisor_script::document::Document;
use serde_json::Value;

use super::log::Log;
use super::message::status_of;
use super::scanner::{End, ListPath, Piece, Scanner};
use super::{
    BareRequest, Body, Headers, Problem, Saved, Sink, TrafficItem, Unpacker, cassette, har,
    httpmock, stream, transcript, unreadable,
};

pub(super) const UNKNOWN: &str = "it is no request or response of the Messages API, and no cassette, HAR file, \
                                  transcript or conversation log";

/// A format that is a list of exchanges.
struct ListFormat {
    path: ListPath,
    /// What the format calls an item of the list.
    item_name: &'static str,
    read: fn(Value, &mut Unpacker) -> Result<Saved, String>,
}

const CASSETTE: ListFormat = ListFormat {
    path: &["interactions"],
    item_name: "interaction",
    read: cassette::interaction,
};

const LISTS: [ListFormat; 4] = [
    ListFormat {
        path: &["log", "entries"],
        item_name: "entry",
        read: har::entry,
    },
    CASSETTE,
    ListFormat {
        path: &["http_interactions"],
        ..CASSETTE
    },
    ListFormat {
        path: &["exchanges"],
        item_name: "exchange",
        read: transcript::exchange,
    },
];

const CASSETTE_KEYS: [&str; 2] = ["interactions:", "http_interactions:"];
const OTHER_YAML_KEYS: [&str; 7] = [
    "when:",
    "then:",
    "requests:",
    "request:",
    "response:",
    "role:",
    "error:",
];

/// A cheap test of a file's start, so that not every text file in a folder is parsed as YAML.
pub(super) fn may_be_yaml_traffic(start: &str) -> bool {
    has_top_key(start, &CASSETTE_KEYS) || has_top_key(start, &OTHER_YAML_KEYS)
}

fn has_top_key(yaml: &str, keys: &[&str]) -> bool {
    yaml.lines()
        .any(|line| keys.iter().any(|key| line.starts_with(key)))
}

/// Reads one file, and hands each thing that it holds to a sink.
pub(super) struct FileReader<'a> {
    sink: Sink<'a>,
    unpacker: Unpacker,
    /// Something in the file was traffic, so any later error makes the file unreadable, and not merely of another kind.
    is_traffic: bool,
    exchanges: u64,
    /// The events of a stream that has not ended, and their size.
    events: Vec<Value>,
    events_weight: usize,
    log: Log,
}

impl<'a> FileReader<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self {
            sink,
            unpacker: Unpacker::default(),
            is_traffic: false,
            exchanges: 0,
            events: Vec::new(),
            events_weight: 0,
            log: Log::default(),
        }
    }

    /// Reads one value, several in a row, or a list of them.
    pub fn json(&mut self, source: &mut dyn BufRead) -> Result<(), Problem> {
        let mut scanner = Scanner::new(source);
        let mut is_first = true;
        while scanner.peek().map_err(unreadable)?.is_some() {
            if scanner.eat(b'[').map_err(unreadable)? {
                self.list(&mut scanner, None)?;
                is_first = false;
                continue;
            }
            // What looks like a long list in a later value is more likely a tool's output in a log.
            let piece = if is_first {
                scanner.document(&LISTS.map(|format| format.path))
            } else {
                scanner.item()
            };
            let mut piece = piece.map_err(unreadable)?;
            if let End::List(index) = piece.end {
                let format = &LISTS[index];
                // An empty cassette is still one, but many other files have a list of `exchanges`.
                self.is_traffic |=
                    format.path != ["exchanges"] && scanner.peek().ok() == Some(Some(b']'));
                self.list(&mut scanner, Some(format))?;
                scanner
                    .rest_of_document(format.path.len())
                    .map_err(unreadable)?;
                is_first = false;
                continue;
            }
            if piece.bytes.is_empty() {
                let line = piece.line;
                return Err(self.problem(format!(
                    "it is not valid JSON: line {line} has a stray bracket or comma"
                )));
            }
            let next = scanner.peek().map_err(unreadable)?;
            let is_alone = std::mem::take(&mut is_first) && next != Some(b'{');
            if is_alone {
                // Whatever trails a lone value is a mistake in that value.
                piece.bytes.extend(next);
            }
            let is_torn_line =
                piece.end == End::OfFile && !piece.bytes.trim_ascii().contains(&b'\n');
            if is_torn_line && !self.log.is_empty() {
                // A log may be read while its last line is being written.
                break;
            }
            let place = format!("line {}", piece.line);
            self.piece(piece, if is_alone { "" } else { &place })?;
            if is_alone {
                break;
            }
        }
        Ok(())
    }

    /// Reads from after a list's opening bracket. A list at the top of the file has no `format`.
    fn list(&mut self, scanner: &mut Scanner, format: Option<&ListFormat>) -> Result<(), Problem> {
        while !scanner.eat(b']').map_err(unreadable)? {
            let piece = scanner.item().map_err(unreadable)?;
            if let Some(format) = format {
                let names_request = piece
                    .bytes
                    .windows(9)
                    .take(4096)
                    .any(|word| word == b"\"request\"");
                self.is_traffic |= names_request;
                let item = piece.parse().map_err(|cause| self.problem(cause))?;
                drop(piece);
                self.item(format, item)?;
            } else {
                let place = format!("line {}", piece.line);
                self.piece(piece, &place)?;
            }
            if !scanner.eat(b',').map_err(unreadable)? && scanner.peek().ok() != Some(Some(b']')) {
                let line = scanner.line();
                return Err(self.problem(format!(
                    "it is not valid JSON: a list breaks off at line {line}"
                )));
            }
        }
        Ok(())
    }

    pub fn event_stream(&mut self, text: &str) -> Result<(), Problem> {
        let events = stream::events(text).map_err(|cause| {
            self.is_traffic |= text.contains("message_start");
            self.problem(cause)
        })?;
        for event in events {
            if event["type"] == "error" && self.events.is_empty() {
                // In a stream an error is an event, even before the first.
                self.response(200, Body::Events(vec![event]))?;
            } else {
                self.event(event)?;
            }
        }
        Ok(())
    }

    pub fn yaml(&mut self, text: &str) -> Result<(), Problem> {
        let documents = Document::new("YAML", text)
            .parse_foreign()
            .map_err(|error| {
                let has_mocks = has_top_key(text, &["when:"]) && has_top_key(text, &["then:"]);
                self.is_traffic |= has_mocks || has_top_key(text, &CASSETTE_KEYS);
                self.problem(error.to_string())
            })?;
        documents
            .into_iter()
            .try_for_each(|document| self.value(document, ""))
    }

    pub fn finish(mut self) -> Result<(), Problem> {
        self.end_stream()?;
        if !self.is_traffic {
            return Err(Problem::NotTraffic(UNKNOWN.into()));
        }
        self.log.hand_over(self.sink).map_err(Problem::Unreadable)
    }

    fn problem(&self, cause: String) -> Problem {
        if self.is_traffic {
            Problem::Unreadable(cause)
        } else {
            Problem::NotTraffic(cause)
        }
    }

    fn piece(&mut self, piece: Piece, place: &str) -> Result<(), Problem> {
        let is_certain = match piece.parse() {
            Ok(value)
                if is_request(&value) && (place.is_empty() || value.get("type").is_none()) =>
            {
                let model = value["model"].as_str().unwrap_or_default();
                // An app's saved chat has those two as well, beside keys of its own.
                let is_plain = value.get("max_tokens").is_some() || has_only_usual_keys(&value);
                value["messages"].is_array() && model.contains("claude") && is_plain
            }
            Ok(value) => {
                if !self.events.is_empty() {
                    self.events_weight += piece.weight();
                }
                if !self.log.is_empty() && !Log::takes(&value) {
                    return Ok(());
                }
                if Log::takes(&value) {
                    self.is_traffic |= Log::is_message(&value);
                    return self.log.add(value, piece.line).map_err(unreadable);
                }
                drop(piece);
                return self.value(value, place);
            }
            Err(cause) => {
                let text = String::from_utf8_lossy(&piece.bytes);
                let has_key = |key: &str| text.contains(&format!("\"{key}\""));
                let is_other = ["response", "stop_reason"].into_iter().any(has_key);
                if !place.is_empty() || is_other || !REQUEST_KEYS.into_iter().any(has_key) {
                    return Err(self.problem(cause));
                }
                has_key("messages") && text.contains("\"claude-")
            }
        };
        self.emit(TrafficItem::Request(BareRequest {
            place: place.into(),
            bytes: piece.bytes,
            is_certain,
        }))
    }

    /// A value of no known kind is passed over. If the file has no other, `finish` says so.
    fn value(&mut self, mut value: Value, place: &str) -> Result<(), Problem> {
        if let Some(har) = value.get_mut("log").filter(|log| log["entries"].is_array()) {
            value = har.take();
        }
        for format in &LISTS {
            let key = format.path[format.path.len() - 1];
            if let Some(Value::Array(items)) = value.get_mut(key).map(Value::take) {
                self.is_traffic |= items.is_empty();
                return items
                    .into_iter()
                    .try_for_each(|item| self.item(format, item));
            }
        }
        if httpmock::is_mock(&value) {
            self.item(&CASSETTE, httpmock::as_interaction(value))
        } else if let Some(interactions) = cassette::zip_lists(&mut value) {
            let mut interactions = interactions.into_iter();
            interactions.try_for_each(|item| self.item(&CASSETTE, item))
        } else if value["response"].is_object() && value.get("request").is_some()
            || cassette::has_status(&value)
        {
            let saved = cassette::interaction(value, &mut self.unpacker);
            let saved = saved.map_err(|cause| self.problem(cause))?;
            self.exchange(saved, place.into())
        } else if value["type"] == "error" && self.events.is_empty() {
            self.response(status_of(&value["error"]["type"]), Body::Json(value))
        } else if value["content"].is_array() && value["role"] == "assistant" {
            self.end_stream()?;
            self.response(200, Body::Json(value))
        } else {
            self.event(value)
        }
    }

    fn item(&mut self, format: &ListFormat, item: Value) -> Result<(), Problem> {
        let place = format!("{} {}", format.item_name, self.exchanges + 1);
        if !item["request"].is_object() && !item["response"].is_object() {
            return Err(match self.exchanges {
                0 => Problem::NotTraffic(UNKNOWN.into()),
                _ => unreadable(format!("{place} has no request and no response")),
            });
        }
        let saved = (format.read)(item, &mut self.unpacker);
        let saved = saved.map_err(|cause| unreadable(format!("{place}: {cause}")))?;
        self.exchange(saved, place)
    }

    fn event(&mut self, event: Value) -> Result<(), Problem> {
        if event["type"] == "message_start" {
            self.end_stream()?;
        } else if self.events.is_empty() {
            return Ok(());
        }
        if self.events_weight > Piece::MAX_WEIGHT {
            return Err(unreadable(
                "one response has more events than the limits allow",
            ));
        }
        let is_last = event["type"] == "message_stop" || event["type"] == "error";
        self.events.push(event);
        self.is_traffic = true;
        if is_last { self.end_stream() } else { Ok(()) }
    }

    fn end_stream(&mut self) -> Result<(), Problem> {
        self.events_weight = 0;
        match std::mem::take(&mut self.events) {
            events if events.is_empty() => Ok(()),
            events => self.response(200, Body::Events(events)),
        }
    }

    fn response(&mut self, status: u16, body: Body) -> Result<(), Problem> {
        let place = match self.exchanges {
            0 => String::new(),
            earlier => format!("response {}", earlier + 1),
        };
        self.exchange(Saved::new(None, status, Headers::new(), body), place)
    }

    fn exchange(&mut self, mut saved: Saved, place: String) -> Result<(), Problem> {
        self.exchanges += 1;
        saved.number = self.exchanges;
        saved.place = place;
        self.emit(TrafficItem::Exchange(Box::new(saved)))
    }

    fn emit(&mut self, item: TrafficItem) -> Result<(), Problem> {
        self.is_traffic = true;
        (self.sink)(item).map_err(Problem::Unreadable)
    }
}

const REQUEST_KEYS: [&str; 3] = ["messages", "model", "max_tokens"];

const USUAL_KEYS: [&str; 8] = [
    "messages",
    "model",
    "max_tokens",
    "system",
    "tools",
    "tool_choice",
    "thinking",
    "stream",
];

fn has_only_usual_keys(value: &Value) -> bool {
    let mut keys = value.as_object().into_iter().flat_map(|keys| keys.keys());
    keys.all(|key| USUAL_KEYS.contains(&key.as_str()))
}

/// A request may lack any key, which is then a broken rule. A response has a `model` too, and so do settings files.
fn is_request(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();
    let is_other = ["response", "role", "choices", "type"].into_iter().any(has);
    match REQUEST_KEYS.into_iter().filter(|key| has(key)).count() {
        _ if value["messages"].is_array() => !has("response"),
        0 => false,
        1 => has_only_usual_keys(value) && !value["messages"].is_object(),
        _ => !is_other,
    }
}
