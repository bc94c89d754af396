//! A transcript as text for a reviewer: only what each request adds, and no port, time or version.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use mockvisor_script::step::Break;
use mockvisor_script::text::{excerpt, printable};
use mockvisor_server::{Exchange, Transcript};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::format::Format;
use super::{lines, placeholders};
use crate::judge::blocks::{self, Kind, Sent, id, identity, list, text, type_name};
use crate::judge::difference::same;
use crate::judge::error_type;
use crate::protocol::{Outcome, TurnReport};
use crate::traffic::request::betas;

/// Marks the digest of a long text that holds ids.
pub(super) const IDS_ASIDE: &str = ", ids aside";

/// A transcript as text for `insta::assert_snapshot!`, in the order of arrival. It shows what each request adds, with
/// placeholders for the ids, blobs and token counts that the fake makes up.
pub fn snapshot(transcript: &Transcript) -> String {
    let text = sandbox(
        &transcript.exchanges,
        &[],
        SystemMessages::AsUser,
        Format::CURRENT,
    );
    lines::compared(&text)
}

/// One sandbox's exchanges, and then what the client reported for each turn.
pub(crate) fn sandbox(
    exchanges: impl IntoIterator<Item = impl Borrow<Exchange>>,
    reports: &[TurnReport],
    system_messages: SystemMessages,
    format: Format,
) -> String {
    let mut page = Page {
        text: String::new(),
        format,
        system_messages,
        settings: BTreeMap::new(),
        served: HashMap::new(),
    };
    let mut previous = None;
    for exchange in exchanges {
        page.request(exchange.borrow(), previous.as_ref().map(Borrow::borrow));
        page.response(exchange.borrow());
        previous = Some(exchange);
    }
    for (index, report) in reports.iter().enumerate() {
        page.report(index + 1, report);
    }
    placeholders::insert(&printable(page.text.trim_start()), format)
}

/// How a message with the role `system` is shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SystemMessages {
    AsSystem,
    /// As the snapshots of cases have it, and those of programs from the first format.
    AsUser,
}

/// The text for one sandbox, as it grows.
struct Page {
    text: String,
    format: Format,
    system_messages: SystemMessages,
    /// Those of the last request.
    settings: BTreeMap<String, Value>,
    /// Every block of the responses so far, by its identity.
    served: HashMap<(Kind, String), Value>,
}

impl Page {
    fn role(&self, exchange: &Exchange, sent: &Sent) -> &'static str {
        let role = &exchange.request.full_body()["messages"][sent.message]["role"];
        if role == "system" && self.system_messages == SystemMessages::AsSystem {
            "system"
        } else if sent.from_user {
            "user"
        } else {
            "assistant"
        }
    }

    fn heading(&mut self, line: &str) {
        self.text += &format!("\n{line}\n");
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("  {}\n", line.replace('\n', "\\n"));
    }

    /// A line for each value, of which there may be none.
    fn lines(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        for value in values {
            self.line(&format!("{label}: {value}"));
        }
    }

    /// Shows a request by how it differs from the one before.
    fn request(&mut self, exchange: &Exchange, previous: Option<&Exchange>) {
        let format = self.format;
        let route = route(exchange);
        self.heading(&format!(
            "request {}: {} {route}",
            exchange.number, exchange.request.method
        ));

        let settings = settings(exchange, format);
        let earlier = std::mem::take(&mut self.settings);
        for (key, value) in settings
            .iter()
            .filter(|(key, value)| earlier.get(*key) != Some(value))
        {
            self.line(&format!("{key}: {}", format.shown(value)));
        }
        for key in earlier.keys().filter(|key| !settings.contains_key(*key)) {
            self.line(&format!("{key}: (gone)"));
        }
        self.settings = settings;

        let history = blocks::history(exchange);
        let before = previous.map(blocks::history).unwrap_or_default();
        let is_same = |(old, new): &(&Sent, &Sent)| {
            previous.is_some_and(|previous| self.role(previous, old) == self.role(exchange, new))
                && is_alike(old.block, new.block)
        };
        let kept = before.iter().zip(&history).take_while(is_same).count();
        if kept < before.len() {
            self.line(&format!(
                "(keeps {kept} of the {} blocks sent before)",
                before.len()
            ));
        }
        for message in history[kept..].chunk_by(|left, right| left.message == right.message) {
            self.message(self.role(exchange, &message[0]), message);
        }
    }

    fn message(&mut self, role: &str, blocks: &[Sent]) {
        let format = self.format;
        let is_as_served = |sent: &Sent| {
            !sent.from_user
                && self
                    .served
                    .get(&owned_identity(sent.block))
                    .is_some_and(|served| is_alike(served, sent.block))
        };
        let runs: Vec<_> = blocks
            .chunk_by(|left, right| is_as_served(left) && is_as_served(right))
            .map(|run| (is_as_served(&run[0]), run))
            .collect();
        for (is_as_served, run) in runs {
            if is_as_served {
                let types: Vec<&str> = run.iter().map(|sent| type_name(sent.block)).collect();
                self.line(&format!("+ assistant, as served: {}", types.join(", ")));
            } else {
                self.line(&format!("+ {role}: {}", block(run[0].block, format)));
            }
        }
    }

    fn response(&mut self, exchange: &Exchange) {
        let format = self.format;
        let (response, body) = (&exchange.response, &exchange.response.body);
        let stop_reason = body["stop_reason"]
            .as_str()
            .map(|reason| format!(" {reason}"))
            .unwrap_or_default();
        self.text += &format!(
            "response {}: {}{stop_reason}\n",
            exchange.number, response.status
        );
        for (index, served) in list(&body["content"]).iter().enumerate() {
            if let Some(wait) = response
                .waits
                .iter()
                .find(|wait| wait.before_block == index)
            {
                self.line(&format!(
                    "(waits {} ms, with {} pings)",
                    wait.ms, wait.pings
                ));
            }
            self.line(&block(served, format));
            if let Some(advice) = response
                .advice
                .get(id(served))
                .filter(|_| served["content"]["encrypted_content"].is_string())
            {
                self.line(&format!("  which says {}", format.shown(&json!(advice))));
            }
            self.served.insert(owned_identity(served), served.clone());
        }
        if body["type"] == "message" {
            self.line(&format!("usage: {}", usage(&body["usage"])));
        } else if body["type"] == "error" {
            self.line(&format.shown(&body["error"]));
        } else if body["id"].is_string() && format == Format::CURRENT {
            self.line(&format!("id: {}", body["id"]));
        }
        for name in ["retry-after-ms", "x-should-retry", "x-mockvisor-rule"] {
            self.lines(name, response.headers.get(name));
        }
        self.lines("cut", response.cut.map(|cut| format.shown(&json!(cut))));
        if response.cut.is_some_and(|cut| cut.how == Break::Error) {
            self.line(&format!(
                "error event: {}",
                format.shown(&error_type(exchange))
            ));
        }
        self.lines("note", &exchange.notes);
    }

    fn report(&mut self, turn: usize, report: &TurnReport) {
        let format = self.format;
        // How much a client had passed on before an error, and its words for the error, vary from run to run.
        if report.outcome == Outcome::Error {
            let error = report.error.clone().unwrap_or_default();
            self.heading(&format!("reported for turn {turn}: error"));
            return self.line(&format!(
                "status: {}, type: {}",
                json!(error.status),
                json!(error.kind)
            ));
        }
        self.heading(&format!(
            "reported for turn {turn}: completed, {}",
            json!(report.stop_reason)
        ));
        self.line(&format!("text: {}", format.shown(&json!(report.text))));
        let mut calls: Vec<String> = report
            .tool_calls
            .iter()
            .map(|call| format.shown(&json!([call["name"], call["input"]])))
            .collect();
        calls.sort();
        self.lines("ran", calls);
        self.lines(
            "advice",
            report.advice.iter().map(|advice| format.shown(advice)),
        );
        self.lines("usage", report.usage.iter().map(usage));
        self.lines("context", report.context_tokens);
        self.lines("billed", report.billed.as_ref().map(usage));
    }
}

pub(super) fn route(exchange: &Exchange) -> &str {
    let path = exchange.request.path.split('?').next().unwrap_or_default();
    // The sandbox's id is in the path, and depends on the order of cases.
    path.strip_prefix("/s/")
        .and_then(|rest| rest.find('/').map(|end| &rest[end..]))
        .unwrap_or(path)
}

fn owned_identity(block: &Value) -> (Kind, String) {
    let (kind, name) = identity(block);
    (kind, name.into())
}

/// Everything but the messages, with each tool as a setting of its own.
pub(super) fn settings(exchange: &Exchange, format: Format) -> BTreeMap<String, Value> {
    let body = exchange.request.full_body();
    let fields = body.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, value)| {
        !value.is_null() && !["messages", "tools", "thread"].contains(&key.as_str())
    });
    let mut settings: BTreeMap<String, Value> = fields
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    for (index, tool) in list(&body["tools"]).iter().enumerate() {
        let name = tool["name"]
            .as_str()
            .map_or_else(|| index.to_string(), String::from);
        settings.insert(format!("tool {name}"), without(tool, &["name"]));
    }
    // Some clients keep their betas in a set, whose order changes with each start.
    let mut betas = Vec::from_iter(betas(&exchange.request.headers));
    betas.sort_unstable();
    let marks = cache_marks(exchange, format);
    settings.extend((!betas.is_empty()).then(|| ("betas".into(), json!(betas))));
    settings.extend(marks.map(|marks| ("cache marks in messages".into(), marks)));
    if let Some(hash) = exchange
        .request
        .upload_hash
        .filter(|_| format == Format::CURRENT)
    {
        let file = &exchange.response.body;
        let hash = format!("{:08x}", hash >> 32);
        let upload = json!({ "name": file["filename"], "type": file["mime_type"], "bytes": file["size_bytes"], "hash": hash });
        settings.insert("upload".into(), upload);
    }
    settings.extend(
        body["thread"]["type"]
            .as_str()
            .map(|kind| ("thread".into(), json!(kind))),
    );
    settings
}

/// Each mark with its block's place in the history, counted from 1. Earlier formats held only how many there are.
fn cache_marks(exchange: &Exchange, format: Format) -> Option<Value> {
    let history = blocks::history(exchange);
    let mut marks = Vec::new();
    for (place, sent) in (1..).zip(&history) {
        let inner = (1..)
            .zip(list(&sent.block["content"]))
            .filter(|_| format == Format::CURRENT);
        let inner = inner.map(|(inner, block)| (Some(inner), block));
        for (inner, block) in inner.chain([(None, sent.block)]) {
            if !block["cache_control"].is_null() {
                let inner = inner
                    .map(|inner: usize| format!(".{inner}"))
                    .unwrap_or_default();
                let ttl = block["cache_control"]["ttl"].as_str().unwrap_or("5m");
                marks.push(format!("block {place}{inner} for {ttl}"));
            }
        }
    }
    let shown = if format == Format::CURRENT {
        json!(marks)
    } else {
        json!(marks.len())
    };
    (!marks.is_empty()).then_some(shown)
}

fn is_alike(left: &Value, right: &Value) -> bool {
    if left.is_string() || right.is_string() {
        text(left) == text(right)
    } else {
        same(left, right)
    }
}

fn without(object: &Value, keys: &[&str]) -> Value {
    let entries = object.as_object().into_iter().flatten();
    let kept = entries.filter(|(key, value)| !value.is_null() && !keys.contains(&key.as_str()));
    Value::Object(
        kept.map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    )
}

fn block(block: &Value, format: Format) -> String {
    let rest = without(block, &["type", "text", "cache_control"]);
    match text(block) {
        Some(text) if rest == json!({}) => format!("text {}", format.shown(&json!(text))),
        _ => format!(
            "{} {}",
            type_name(block),
            format.shown(&without(block, &["type", "cache_control"]))
        ),
    }
}

fn usage(usage: &Value) -> String {
    let cached = [
        ("cache_read_input_tokens", "read"),
        ("cache_creation_input_tokens", "written"),
    ];
    let cached = cached.iter().filter_map(|(key, word)| {
        usage[key]
            .as_u64()
            .filter(|tokens| *tokens > 0)
            .map(|tokens| format!(", {tokens} {word}"))
    });
    let own = format!(
        "{} in{}, {} out",
        usage["input_tokens"],
        cached.collect::<String>(),
        usage["output_tokens"]
    );
    let iteration = |one: &Value| match one["type"].as_str() {
        Some("advisor_message") => format!("advisor {}", self::usage(one)),
        _ => self::usage(one),
    };
    let iterations = Vec::from_iter(list(&usage["iterations"]).iter().map(iteration));
    if iterations.len() > 1 {
        format!("{own} ({})", iterations.join("; "))
    } else {
        own
    }
}

impl Format {
    /// Compact JSON with sorted keys. A long string is cut, and a hash stands for the whole.
    pub(super) fn shown(self, value: &Value) -> String {
        fn shorten(key: &str, value: &Value, format: Format) -> Value {
            let longest = if matches!(key, "encrypted_content" | "signature") {
                12
            } else {
                160
            };
            match value {
                Value::String(text)
                    if mockvisor_server::internal::traffic::shorten_stock_answers(text).len()
                        < text.len() =>
                {
                    shorten(
                        key,
                        &json!(mockvisor_server::internal::traffic::shorten_stock_answers(
                            text
                        )),
                        format,
                    )
                }
                Value::String(text) if text.chars().nth(longest).is_some() => {
                    let without_ids = placeholders::without_ids(text, format);
                    let remark = if without_ids == *text { "" } else { IDS_ASIDE };
                    json!(format!(
                        "{} ({} bytes, {:08x}{remark})",
                        excerpt(text, longest),
                        text.len(),
                        xxh3_64(without_ids.as_bytes()) >> 32
                    ))
                }
                Value::Array(items) => items.iter().map(|item| shorten("", item, format)).collect(),
                Value::Object(entries) => {
                    let sorted: BTreeMap<_, _> = entries
                        .iter()
                        .map(|(key, value)| (key, shorten(key, value, format)))
                        .collect();
                    json!(sorted)
                }
                other => other.clone(),
            }
        }
        shorten("", value, self).to_string()
    }
}
