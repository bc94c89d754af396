//! One request with its retries, from JSON body to whole message.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::failure::Failure;
use super::stream;
use crate::protocol::Task;

pub(crate) struct Http(Client<HttpConnector, Full<Bytes>>);

impl Default for Http {
    fn default() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self(Client::builder(TokioExecutor::new()).build(connector))
    }
}

impl Http {
    pub(super) async fn send(
        &self,
        task: &Task,
        body: &Value,
        betas: &str,
    ) -> Result<Value, Failure> {
        let body = Bytes::from(body.to_string());
        let mut retries_left = task.max_retries;
        loop {
            match self.attempt(task, body.clone(), betas).await {
                Err(Failure {
                    retry_after: Some(wait),
                    ..
                }) if retries_left > 0 => sleep(wait).await,
                outcome => return outcome,
            }
            retries_left -= 1;
        }
    }

    async fn attempt(&self, task: &Task, body: Bytes, betas: &str) -> Result<Value, Failure> {
        let mut request = Request::post(format!("{}/v1/messages", task.base_url))
            .header("content-type", "application/json")
            .header("x-api-key", &task.api_key)
            .header("anthropic-version", "2023-06-01");
        if !betas.is_empty() {
            request = request.header("anthropic-beta", betas);
        }
        let request = request.body(Full::new(body)).map_err(Failure::plain)?;
        let silence = Duration::from_millis(task.timeout_ms);
        let response = timeout(silence, self.0.request(request))
            .await
            .map_err(Failure::plain)?;
        let (head, mut incoming) = response.map_err(Failure::plain)?.into_parts();
        let mut bytes = Vec::new();
        while let Some(frame) = timeout(silence, incoming.frame())
            .await
            .map_err(Failure::plain)?
        {
            bytes.extend_from_slice(
                frame
                    .map_err(Failure::plain)?
                    .data_ref()
                    .map_or(&[], |data| data),
            );
        }
        if !head.status.is_success() {
            return Err(Failure::from_response(
                head.status.as_u16(),
                &head.headers,
                &bytes,
            ));
        }
        if task.stream {
            stream::message(std::str::from_utf8(&bytes).map_err(Failure::plain)?)
        } else {
            serde_json::from_slice(&bytes).map_err(Failure::plain)
        }
    }
}
