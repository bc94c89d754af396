//! A fake on loopback, and a client that sends it recorded requests.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mockvisor_server::internal::settings::Refuse;
use mockvisor_server::internal::{ADVISOR_BETA, ScriptFile};
use mockvisor_server::{Script, Server};
use serde_json::Value;

use crate::recordings::saved::{Body, Headers, Request, Response, Saved};

pub(in crate::recordings) struct Bench {
    server: Server,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl Bench {
    pub async fn start() -> Result<Self, String> {
        let server = Server::builder().accept_foreign_blobs(true).start().await;
        let server = server.map_err(|error| format!("cannot start the fake: {error}"))?;
        Ok(Self {
            server,
            client: Client::builder(TokioExecutor::new()).build_http(),
        })
    }

    /// Each request has a sandbox of its own, so no recording affects another.
    pub async fn send(&self, script: Script, request: &Request) -> Result<Response, String> {
        self.exchange(script, request)
            .await
            .map_err(|error| format!("cannot send the request: {error}"))
    }

    async fn exchange(
        &self,
        script: Script,
        request: &Request,
    ) -> Result<Response, Box<dyn std::error::Error>> {
        let sandbox = self.server.sandbox(script)?;
        let mut sent = hyper::Request::builder()
            .method(request.method.as_str())
            .uri(format!("{}{}", sandbox.base_url(), request.target))
            .header("x-api-key", "any");
        for (name, value) in request
            .headers
            .iter()
            .filter(|(name, _)| name.starts_with("anthropic-"))
        {
            sent = sent.header(name, value);
        }
        let body = if request.body.is_null() {
            String::new()
        } else {
            request.body.to_string()
        };
        let (head, body) = self
            .client
            .request(sent.body(Full::from(body))?)
            .await?
            .into_parts();
        let headers = head
            .headers
            .iter()
            .map(|(name, value)| Ok((name.to_string(), value.to_str()?.into())));
        let headers = headers.collect::<Result<Headers, hyper::header::ToStrError>>()?;
        let body = Body::read(std::str::from_utf8(&body.collect().await?.to_bytes())?);
        Ok(Response {
            status: head.status.as_u16(),
            headers,
            body,
        })
    }
}

/// The recorded request, with what the recorder took out put back, and addressed as the Claude API is.
pub(super) fn restored(saved: &Saved) -> Option<Request> {
    let request = saved.request.as_ref()?;
    let mut headers = request.headers.clone();
    if saved.has_note("request-headers-stripped") {
        headers.extend(usual_headers());
    }
    let mut body = request.body.clone();
    if saved.has_note("host-is-bedrock")
        && let Some(Value::String(model)) = body.get_mut("model")
        && let Some((_, id)) = model.split_once("anthropic.")
    {
        *model = id.into();
    }
    let target = request.target[request.target.find("/v1/")?..].into();
    Some(Request {
        method: request.method.clone(),
        target,
        headers,
        body,
    })
}

pub(in crate::recordings) fn usual_headers() -> Headers {
    let headers = [
        ("anthropic-version", "2023-06-01"),
        ("anthropic-beta", ADVISOR_BETA),
    ];
    headers
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

/// The script that plays the platform on which the exchange was recorded.
pub(super) fn platform(saved: &Saved) -> Result<Script, String> {
    if !saved.has_note("host-is-bedrock") {
        return Ok(Script::default());
    }
    let file = ScriptFile {
        refuse: Some(Refuse::AdvisorTool),
        otherwise: Some(Vec::new()),
        ..ScriptFile::default()
    };
    Script::from_file(file).map_err(|error| error.to_string())
}
