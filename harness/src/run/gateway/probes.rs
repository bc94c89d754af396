//! Requests that use parts of the API that no case does, to see whether a gateway keeps them. `probes.json` lists them.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use mockvisor_server::Script;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::case::Case;

/// A probe that hangs up waits this long for the stream to start. A gateway that buffers streams never starts it.
const WAIT_FOR_FIRST_BYTES: Duration = Duration::from_secs(3);

static PROBES: LazyLock<Vec<(Probe, Case)>> = LazyLock::new(|| {
    let probes: Vec<Probe> =
        serde_json::from_str(include_str!("probes.json")).expect("a test plays every probe");
    let with_case = |probe: Probe| {
        let case = probe.case();
        (probe, case)
    };
    probes.into_iter().map(with_case).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Probe {
    name: String,
    about: String,
    #[serde(default)]
    betas: Vec<String>,
    /// Keys that are added to a plain request, or that replace its own.
    #[serde(default)]
    request: Map<String, Value>,
    /// What the fake plays, if not a plain answer.
    steps: Option<Value>,
    /// The client leaves in the middle of a long stream.
    #[serde(default)]
    pub hangs_up: bool,
}

/// The cases that stand for the probes in a suite.
pub fn cases() -> impl Iterator<Item = Case> {
    PROBES.iter().map(|(_, case)| case.clone())
}

impl Probe {
    /// The probe that a case stands for, if any. It may have been saved to a file and read back.
    pub fn of(case: &Case) -> Option<&'static Self> {
        let is_same = |own: &Case| {
            own.name() == case.name() && own.script().to_yaml() == case.script().to_yaml()
        };
        let found = PROBES.iter().find(|(_, own)| is_same(own));
        found.map(|(probe, _)| probe)
    }

    fn case(&self) -> Case {
        let steps = self
            .steps
            .clone()
            .unwrap_or(json!([{ "say": "It is noted." }]));
        let mut script = json!({ "about": self.about, "otherwise": steps });
        if self.hangs_up {
            // About a minute of text.
            script["otherwise"] = json!([{ "say": "And so it goes on. ".repeat(1000) }]);
            script["wire"] = json!({ "tokens_per_second": 80 });
            script["client"] = json!({ "only": "stream", "speed": 1 });
        }
        let script = Script::parse(&script.to_string()).expect("a test plays every probe");
        Case::new(&format!("gateway-{}", self.name), script)
    }

    pub(super) fn request(
        &self,
        base_url: &str,
        api_key: &str,
        is_streamed: bool,
    ) -> hyper::http::Result<Request<Full<Bytes>>> {
        let mut body = json!({
            "model": "claude-sonnet-5",
            "max_tokens": 16000,
            "stream": is_streamed,
            "messages": [{ "role": "user", "content": "Take note of this." }],
        });
        for (key, value) in &self.request {
            body[key] = value.clone();
        }
        let mut request = Request::post(format!("{base_url}/v1/messages"))
            .header("content-type", "application/json")
            .header("x-api-key", api_key)
            .header("anthropic-version", "2023-06-01");
        if !self.betas.is_empty() {
            request = request.header("anthropic-beta", self.betas.join(","));
        }
        request.body(Full::new(body.to_string().into()))
    }

    /// Sends the request and reads its response. The tap records the response and any error, so nothing is returned.
    pub(super) async fn send(
        &self,
        request: hyper::http::Result<Request<Full<Bytes>>>,
        patience: Duration,
    ) {
        let answer = async {
            let client = Client::builder(TokioExecutor::new()).build_http();
            let response = client.request(request.ok()?).await.ok()?;
            if self.hangs_up {
                response.into_body().frame().await?.ok().map(drop)
            } else {
                response.into_body().collect().await.ok().map(drop)
            }
        };
        let patience = if self.hangs_up {
            WAIT_FOR_FIRST_BYTES
        } else {
            patience
        };
        let _ = timeout(patience, answer).await;
    }
}
