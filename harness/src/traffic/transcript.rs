//! The fake's own transcripts.

use mockvisor_server::Exchange;
use serde::Deserialize;
use serde_json::Value;

use super::cassette::headers;
use super::{Body, Request, Response, Saved, Source, Unpacker};

pub(super) fn exchange(mut exchange: Value, _: &mut Unpacker) -> Result<Saved, String> {
    let whole = Exchange::deserialize(&exchange).ok();
    let mut sent = exchange["request"].take();
    let mut served = exchange["response"].take();
    let path = sent["path"].as_str().ok_or("the request has no `path`")?;
    let mut request = Request {
        method: sent["method"].as_str().unwrap_or("POST").into(),
        ..Request::post(path, headers(&sent), Value::Null)
    };
    request.expanded = sent.get_mut("expanded").map(Value::take);
    match sent["body"].take() {
        Value::String(text) => request.set_body(Body::missing(), Some(&text)),
        json => request.body = json,
    }
    let mut response = Response {
        status: u16::deserialize(&served["status"])
            .map_err(|_| "the response has no status code")?,
        headers: headers(&served),
        waits: Vec::deserialize(&served["waits"]).unwrap_or_default(),
        cut: Option::deserialize(&served["cut"]).unwrap_or_default(),
        body: match served["stream"].as_str() {
            Some(text) => Body::read(text)?,
            None => Body::Json(served["body"].take()),
        },
    };
    if let Some(rule) = exchange["rule"].as_str() {
        response
            .headers
            .insert("x-mockvisor-rule".into(), rule.into());
    }
    Ok(Saved {
        source: Source::Transcript,
        served: whole,
        request: Some(request),
        response,
        ..Saved::default()
    })
}
