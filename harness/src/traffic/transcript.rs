//! The fake's own transcripts.

use mockvisor_server::Exchange;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Saved, Source, Unpacker, cassette};

pub(super) fn exchange(mut item: Value, _: &mut Unpacker) -> Result<Saved, String> {
    if let Ok(exchange) = Exchange::deserialize(&item) {
        return Saved::served(exchange);
    }
    let (mut sent, mut served) = (item["request"].take(), item["response"].take());
    let path = sent["path"].as_str().ok_or("the request has no `path`")?;
    let mut request = cassette::request(path, &sent);
    request.body = sent["body"].take();
    request.expanded = sent.get_mut("expanded").map(Value::take);
    let status =
        u16::deserialize(&served["status"]).map_err(|_| "the response has no status code")?;
    let mut headers = cassette::headers(&served);
    if let Some(rule) = item["rule"].as_str() {
        headers.insert("x-mockvisor-rule".into(), rule.into());
    }
    let body = match served["stream"].as_str() {
        Some(text) => Body::read(text)?,
        None => Body::Json(served["body"].take()),
    };
    let mut saved = Saved::new(Some(request), status, headers, body);
    saved.source = Source::EditedTranscript;
    saved.exchange.response.waits = Vec::deserialize(&served["waits"]).unwrap_or_default();
    saved.exchange.response.cut = Option::deserialize(&served["cut"]).unwrap_or_default();
    Ok(saved)
}
