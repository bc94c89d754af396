//! A fake on loopback, and a client that sends it recorded requests.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use mockvisor_script::models::Models;
use mockvisor_server::internal::review::{Fake, every_beta};
use mockvisor_server::{Script, SentRequest, Server};

use serde_json::Value;

use crate::traffic::{Body, Headers, Route, Saved, request};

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
    pub async fn send(&self, script: Script, request: &SentRequest) -> Result<Saved, String> {
        self.exchange(script, request)
            .await
            .map_err(|error| format!("cannot send the request: {error}"))
    }

    async fn exchange(
        &self,
        script: Script,
        request: &SentRequest,
    ) -> Result<Saved, Box<dyn std::error::Error>> {
        let sandbox = self.server.sandbox(script)?;
        let mut sent = hyper::Request::builder()
            .method(request.method.as_str())
            .uri(format!("{}{}", sandbox.base_url(), request.path))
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
        Ok(Saved::new(None, head.status.as_u16(), headers, body))
    }
}

/// The recorded request, with the headers that the recorder took out put back, and addressed as the Claude API is.
pub(crate) fn restored(saved: &Saved) -> Option<SentRequest> {
    let mut request = saved.request()?.clone();
    if saved.has_note("request-headers-stripped") || request::has_lost_headers(&request) {
        request.headers.extend(usual_headers());
    }
    if let Some(body) = request::body_for_the_claude_api(&request) {
        request.body = body;
    } else if request.body.is_string() {
        request.body = Value::Null;
    }
    request.path = match saved.route() {
        Route::Messages => "/v1/messages".into(),
        Route::CountTokens => "/v1/messages/count_tokens".into(),
        _ => request.path[request.path.find("/v1/")?..].into(),
    };
    Some(request)
}

pub(crate) fn usual_headers() -> Headers {
    Headers::from([
        ("anthropic-version".into(), "2023-06-01".into()),
        ("anthropic-beta".into(), every_beta()),
    ])
}
