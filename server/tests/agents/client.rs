//! A small client for the tests.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mockvisor_server::{Sandbox, Script, Server};
use serde_json::{Value, json};

pub const BETA: &str = "managed-agents-2026-04-01";
pub const PLAIN: &str = "claude-opus-4-8";
pub const REDACTING: &str = "claude-opus-5";
/// A speed at which a day of script time passes in under a millisecond.
pub const AT_ONCE: f64 = 1e8;

pub struct Api {
    pub server: Server,
    pub sandbox: Sandbox,
    pub beta: &'static str,
    http: Client<HttpConnector, Full<Bytes>>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// The message of a refusal under this rule, which no SDK would retry.
    #[track_caller]
    pub fn refused(self, status: u16, rule: &str) -> String {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.headers["x-mockvisor-rule"], rule, "{}", self.body);
        assert_eq!(self.headers["x-should-retry"], "false");
        text(&self.body["error"]["message"]).into()
    }
}

impl Api {
    pub async fn start(script: &str) -> Self {
        Self::at_speed(script, 1.0).await
    }

    pub async fn at_speed(script: &str, speed: f64) -> Self {
        let server = Server::builder().speed(speed).start().await.unwrap();
        let sandbox = server.sandbox(Script::parse(script).unwrap()).unwrap();
        Self {
            server,
            sandbox,
            beta: BETA,
            http: Client::builder(TokioExecutor::new()).build_http(),
        }
    }

    async fn open(&self, method: &str, path: &str, body: String) -> Response<Incoming> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/v1/{path}", self.sandbox.base_url()))
            .header("x-api-key", "test")
            .header("anthropic-version", "2023-06-01")
            .header("anthropic-beta", self.beta);
        self.http
            .request(request.body(body.into()).unwrap())
            .await
            .unwrap()
    }

    pub async fn call(&self, method: &str, path: &str, body: String) -> Answer {
        let (head, body) = self.open(method, path, body).await.into_parts();
        let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call("GET", path, String::new()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body.to_string()).await
    }

    /// Creates the agent and an environment, and gives the body that starts a session of them.
    pub async fn session_body(&self, agent: Value) -> Value {
        let agent = self.post("agents", agent).await.ok();
        let environment = self
            .post("environments", json!({ "name": "test" }))
            .await
            .ok();
        json!({ "agent": agent["id"], "environment_id": environment["id"] })
    }

    pub async fn session(&self, advisor: &str) -> Session<'_> {
        self.session_from(self.session_body(agent(advisor)).await)
            .await
    }

    pub async fn session_from(&self, body: Value) -> Session<'_> {
        let created = self.post("sessions", body).await.ok();
        Session {
            api: self,
            path: format!("sessions/{}", text(&created["id"])),
        }
    }

    pub fn notes(&self) -> String {
        let exchanges = self.sandbox.transcript().exchanges;
        exchanges
            .into_iter()
            .flat_map(|exchange| exchange.notes)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

pub struct Session<'a> {
    api: &'a Api,
    pub path: String,
}

impl Session<'_> {
    pub async fn get(&self, rest: &str) -> Answer {
        self.api.get(&format!("{}{rest}", self.path)).await
    }

    pub async fn list(&self, rest: &str) -> Vec<Value> {
        self.get(rest).await.ok()["data"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub async fn send(&self, events: &[Value]) -> Answer {
        self.api
            .post(
                &format!("{}/events", self.path),
                json!({ "events": events }),
            )
            .await
    }

    /// Sends events, and gives all that follow until the session is idle.
    pub async fn turn(&self, events: &[Value]) -> Vec<Value> {
        let mut stream = self.stream("/events/stream").await;
        self.send(events).await.ok();
        stream.until("session.status_idle").await
    }

    pub async fn stream(&self, rest: &str) -> Stream {
        let response = self
            .api
            .open("GET", &format!("{}{rest}", self.path), String::new())
            .await;
        assert_eq!(
            response.headers()["content-type"],
            "text/event-stream; charset=utf-8"
        );
        Stream {
            body: response.into_body(),
            received: Vec::new(),
            read: 0,
        }
    }
}

pub struct Stream {
    body: Incoming,
    pub received: Vec<u8>,
    read: usize,
}

impl Stream {
    /// `None` once the server has ended the stream.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let rest = &self.received[self.read..];
            let Some(end) = rest.iter().position(|byte| *byte == b'\n') else {
                self.received
                    .extend(self.body.frame().await?.unwrap().into_data().unwrap());
                continue;
            };
            self.read += end + 1;
            let event = rest[..end]
                .strip_prefix(b"data:")
                .map(|data| serde_json::from_slice(data).unwrap());
            if let Some(event) = event.filter(|event: &Value| event["type"] != "ping") {
                return Some(event);
            }
        }
    }

    pub async fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|event| event["type"] != kind) {
            events.push(self.next().await.expect("the stream stays open"));
        }
        events
    }
}

pub fn agent(advisor: &str) -> Value {
    agent_with(
        json!({ "type": "multiagent_20261001", "advisor": { "type": "enabled", "model": advisor } }),
    )
}

pub fn agent_with(multiagent: Value) -> Value {
    let tool = json!({ "type": "custom", "name": "run", "description": "Runs", "input_schema": { "type": "object" } });
    json!({ "name": "Builder", "model": "claude-sonnet-5", "system": "Be brief.", "tools": [tool], "multiagent": multiagent })
}

pub fn message(text: &str) -> Value {
    json!({ "type": "user.message", "content": [{ "type": "text", "text": text }] })
}

pub fn interrupt() -> Value {
    json!({ "type": "user.interrupt" })
}

pub fn result(call: &Value) -> Value {
    json!({ "type": "user.custom_tool_result", "custom_tool_use_id": call["id"], "content": [{ "type": "text", "text": "ok" }] })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events
        .iter()
        .filter(|event| event["type"] == kind)
        .collect()
}

/// The events on one line: each one's short type, and its text or reason. Spans, usage and the
/// primary thread's own status are left out.
pub fn story(events: &[Value]) -> String {
    let told = events
        .iter()
        .filter(|event| !text(&event["type"]).starts_with("span."))
        .filter(|event| event["type"] != "session.usage" && event["agent_name"] != "Builder")
        .map(|event| {
            let kind = text(&event["type"])
                .trim_start_matches("session.")
                .replace("status_", "");
            let block = &event["content"][0];
            let details = [
                &block["text"],
                &block["type"],
                &event["stop_reason"]["type"],
                &event["error"]["type"],
            ];
            details
                .iter()
                .find_map(|detail| detail.as_str())
                .map_or(kind.clone(), |detail| format!("{kind}({detail})"))
        });
    told.collect::<Vec<_>>().join(" ")
}
