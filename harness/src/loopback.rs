//! A fake on loopback, and a client that sends it recorded requests.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mockvisor_server::internal::settings::Refuse;
use mockvisor_server::internal::{Fake, Models, ScriptFile, every_beta};
use mockvisor_server::{Script, Server};

use crate::traffic::{Body, Headers, Request, Response, Route, Saved, Source};

const NO_WAITING: f64 = 1e12;

pub(crate) struct Loopback {
    /// For applying the rules alone, with no request sent.
    pub fake: Fake,
    server: Server,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl Loopback {
    pub async fn start() -> Result<Self, String> {
        let server = Server::builder()
            .accept_foreign_blobs(true)
            .speed(NO_WAITING)
            .start()
            .await;
        let server = server.map_err(|error| format!("cannot start the fake: {error}"))?;
        Ok(Self {
            fake: Fake::new(0, Models::built_in(), true),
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
        let body = Body::read(std::str::from_utf8(&body.collect().await?.to_bytes())?)?;
        Ok(Response {
            status: head.status.as_u16(),
            headers,
            body,
            ..Response::default()
        })
    }
}

/// The recorded request, with what the recorder took out put back, and addressed as the Claude API is.
pub(crate) fn restored(saved: &Saved) -> Option<Request> {
    let mut request = saved
        .request
        .clone()
        .filter(|_| saved.source != Source::Log)?;
    if saved.has_note("request-headers-stripped") || request.has_lost_headers() {
        request.headers.extend(usual_headers());
    }
    if let Some(body) = request.body_for_the_claude_api() {
        request.body = body;
    }
    request.target = match request.route() {
        Route::Messages => "/v1/messages".into(),
        Route::CountTokens => "/v1/messages/count_tokens".into(),
        _ => request.target[request.target.find("/v1/")?..].into(),
    };
    Some(request)
}

pub(crate) fn usual_headers() -> Headers {
    Headers::from([
        ("anthropic-version".into(), "2023-06-01".into()),
        ("anthropic-beta".into(), every_beta()),
    ])
}

/// A script under which a request for a message can be counted as it was sent, whatever its age and its tools.
pub(crate) fn tolerant() -> Result<Script, String> {
    let text = "
        lenient: true
        allow_rules: [model-retired, count-tokens-server-tool, count-tokens-file, file-not-found]
        otherwise: []";
    Script::parse(text).map_err(|error| error.to_string())
}

/// The script that plays the platform on which the exchange was recorded.
pub(crate) fn platform(saved: &Saved) -> Result<Script, String> {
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
