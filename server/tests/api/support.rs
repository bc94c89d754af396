//! A fake with a client, and short ways to write requests and read responses.

use std::collections::BTreeMap;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mockvisor_server::{Builder, Script, Server};
use serde_json::{Value, json};

pub const EXECUTOR: &str = "claude-sonnet-5";
pub const PLAIN_ADVISOR: &str = "claude-opus-4-8";
pub const REDACTING_ADVISOR: &str = "claude-opus-5";
pub const CONSULT: &str = "otherwise: [advisor: {advice: Keep it simple.}, say: Done.]";

/// Those of the features that many tests use.
const USUAL_BETAS: &str = "advisor-tool-2026-03-01,message-threads-2026-08-12,\
    context-management-2025-06-27,compact-2026-01-12,mcp-client-2025-11-20,\
    structured-outputs-2025-11-13,fallback-credit-2026-07-01";

pub struct Api {
    server: Server,
    client: Client<HttpConnector, Full<Bytes>>,
    /// Sent with every request.
    pub headers: BTreeMap<&'static str, &'static str>,
}

pub struct Answer {
    pub status: u16,
    pub headers: hyper::HeaderMap,
    pub text: String,
    /// The connection broke before the body's end.
    pub broken: bool,
}

impl Api {
    pub async fn unscripted() -> Self {
        Self::start(Server::builder(), Script::default()).await
    }

    pub async fn playing(script: &str) -> Self {
        Self::start(Server::builder(), Script::parse(script).unwrap()).await
    }

    pub async fn start(builder: Builder, script: Script) -> Self {
        Self::start_as_built(builder.speed(1e6), script).await
    }

    pub async fn start_at_real_speed(script: &str) -> Self {
        Self::start_as_built(Server::builder(), Script::parse(script).unwrap()).await
    }

    async fn start_as_built(builder: Builder, script: Script) -> Self {
        let server = builder.script("test", script).start().await.unwrap();
        let headers = [
            ("x-api-key", "any"),
            ("anthropic-version", "2023-06-01"),
            ("anthropic-beta", USUAL_BETAS),
        ];
        Self {
            server,
            client: Client::builder(TokioExecutor::new()).build_http(),
            headers: headers.into(),
        }
    }

    pub fn with(mut self, header: &'static str, value: &'static str) -> Self {
        self.headers.insert(header, value);
        self
    }

    pub fn exchanges(&self) -> Vec<mockvisor_server::Exchange> {
        self.server.transcript().exchanges
    }

    pub fn with_betas(mut self, betas: &'static str) -> Self {
        self.headers.insert("anthropic-beta", betas);
        self
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.remove(header);
        self
    }

    /// Returns as soon as the headers are in.
    pub async fn open(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> hyper::Response<hyper::body::Incoming> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(self.server.base_url() + path);
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        self.client
            .request(request.body(Full::new(body.into())).unwrap())
            .await
            .unwrap()
    }

    pub async fn send(&self, method: &str, path: &str, body: String) -> Answer {
        self.send_bytes(method, path, body.into()).await
    }

    pub async fn send_bytes(&self, method: &str, path: &str, body: Vec<u8>) -> Answer {
        let (head, mut body) = self.open(method, path, body).await.into_parts();
        let (mut bytes, mut broken) = (Vec::new(), false);
        while !broken && let Some(frame) = body.frame().await {
            match frame {
                Ok(frame) => bytes.extend(frame.into_data().unwrap()),
                Err(_) => broken = true,
            }
        }
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8(bytes).unwrap(),
            broken,
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, String::new()).await
    }

    pub async fn post(&self, request: &Value) -> Answer {
        self.send("POST", "/v1/messages", request.to_string()).await
    }

    pub async fn stream(&self, request: &Value) -> Answer {
        self.post(&request.clone().with(json!({ "stream": true })))
            .await
    }

    pub async fn message(&self, request: &Value) -> Value {
        self.post(request).await.success()
    }

    pub async fn outline(&self, request: &Value) -> String {
        outline(&self.message(request).await)
    }

    /// Sends the request, and adds the reply to its history as a client would.
    pub async fn converse(&self, request: &mut Value) -> Value {
        let reply = self.message(request).await;
        request.add(assistant(reply["content"].clone()));
        reply
    }

    pub async fn count_tokens(&self, request: &Value) -> Answer {
        let mut request = request.clone();
        request.as_object_mut().unwrap().remove("max_tokens");
        self.send("POST", "/v1/messages/count_tokens", request.to_string())
            .await
    }

    pub async fn submit_batch(&self, requests: Value) -> Answer {
        self.send(
            "POST",
            "/v1/messages/batches",
            json!({ "requests": requests }).to_string(),
        )
        .await
    }

    pub async fn advance_seconds(&self, seconds: u64) {
        let body = json!({ "advance_ms": seconds * 1000 }).to_string();
        self.send("POST", "/_mock/sandboxes/test/clock", body)
            .await
            .success();
    }

    /// Those on the last exchange.
    pub fn notes(&self) -> String {
        self.server
            .transcript()
            .exchanges
            .pop()
            .unwrap()
            .notes
            .join("\n")
    }
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn success(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()
    }

    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub fn rule(&self) -> &str {
        self.header("x-mockvisor-rule")
    }

    pub fn events(&self) -> Vec<Value> {
        let data = self
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("data:"));
        data.map_while(|data| serde_json::from_str(data).ok())
            .collect()
    }

    /// One word for each event, with `[TYPE` and `]` around a block and a run of deltas as one.
    pub fn order(&self) -> String {
        let word = |event: &Value| match event["type"].as_str().unwrap() {
            "content_block_start" => {
                format!("[{}", event["content_block"]["type"].as_str().unwrap())
            }
            "content_block_delta" => event["delta"]["type"].as_str().unwrap().into(),
            "content_block_stop" => "]".into(),
            other => other.into(),
        };
        let mut words: Vec<String> = self.events().iter().map(word).collect();
        words.dedup_by(|one, other| one == other && one != "ping");
        words.join(" ")
    }
}

pub trait Edit {
    /// With these top-level keys added or replaced.
    fn with(self, keys: Value) -> Value;
    /// Appends a message.
    fn add(&mut self, message: Value);
}

impl Edit for Value {
    fn with(mut self, keys: Value) -> Value {
        self.as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        self
    }

    fn add(&mut self, message: Value) {
        self["messages"].as_array_mut().unwrap().push(message);
    }
}

pub fn greeting() -> Value {
    asking([user("Hello")])
}

pub fn greeting_with(keys: Value) -> Value {
    greeting().with(keys)
}

pub fn asking(messages: impl Into<Vec<Value>>) -> Value {
    json!({ "model": EXECUTOR, "max_tokens": 4096, "messages": messages.into() })
}

/// Offers a plain advisor with these options, and the client tools `look` and `run`.
pub fn advised(options: Value) -> Value {
    greeting_with(json!({ "tools": [advisor().with(options), tool("look"), tool("run")] }))
}

pub fn equipped() -> Value {
    advised(json!({}))
}

pub fn advisor() -> Value {
    json!({ "type": "advisor_20260301", "name": "advisor", "model": PLAIN_ADVISOR })
}

pub fn web_search() -> Value {
    json!({ "type": "web_search_20250305", "name": "web_search" })
}

pub fn tool(name: &str) -> Value {
    json!({ "name": name, "input_schema": { "type": "object" } })
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({ "role": "user", "content": content.into() })
}

pub fn assistant(content: impl Into<Value>) -> Value {
    json!({ "role": "assistant", "content": content.into() })
}

pub fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub fn result(id: impl Into<Value>) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id.into(), "content": "ok" })
}

/// The user message that answers every client call in a reply.
pub fn results(reply: &Value) -> Value {
    let calls = reply["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|block| block["type"] == "tool_use");
    user(
        calls
            .map(|call| result(call["id"].clone()))
            .collect::<Vec<_>>(),
    )
}

/// The request that sends these blocks of a reply back, in this order, and answers its calls.
pub fn echoing(mut request: Value, reply: &Value, kept: &[usize]) -> Value {
    let blocks = kept.iter().map(|index| reply["content"][index].clone());
    request.add(assistant(Vec::from_iter(blocks)));
    request.add(results(reply));
    request
}

/// A picture of one pixel.
pub fn picture() -> Value {
    let data = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
    json!({ "type": "image", "source": { "type": "base64", "media_type": "image/gif", "data": data } })
}

/// The keys that mark a block or a request for caching.
pub fn mark(ttl: &str) -> Value {
    json!({ "cache_control": { "type": "ephemeral", "ttl": ttl } })
}

#[track_caller]
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// A text of a few thousand tokens.
pub fn long_text() -> String {
    "Mind the edge cases. ".repeat(500)
}

/// A message on one line: texts as they are, calls as `name()`, other blocks by type, then the stop reason.
pub fn outline(message: &Value) -> String {
    let describe = |block: &Value| {
        let content = &block["content"];
        let kind = [
            &block["text"],
            &content["error_code"],
            &content["type"],
            &block["type"],
        ];
        let kind = kind.into_iter().find_map(Value::as_str).unwrap();
        block["name"]
            .as_str()
            .map_or(kind.into(), |name| format!("{name}()"))
    };
    let blocks = message["content"].as_array().unwrap().iter().map(describe);
    blocks
        .chain([message["stop_reason"].as_str().unwrap().into()])
        .collect::<Vec<_>>()
        .join(" | ")
}

pub fn iteration_types(message: &Value) -> Vec<&str> {
    let iterations = message["usage"]["iterations"].as_array().unwrap();
    iterations
        .iter()
        .map(|iteration| iteration["type"].as_str().unwrap())
        .collect()
}
