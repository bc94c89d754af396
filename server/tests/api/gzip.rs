//! Responses with `wire: {gzip: true}`.

use std::io::{Read, Write};

use http_body_util::BodyExt;
use serde_json::json;

use crate::support::*;

async fn compressing(steps: &str, accepted: &'static str) -> Api {
    let api = Api::playing(&format!("wire: {{gzip: true}}\notherwise: {steps}")).await;
    api.with("accept-encoding", accepted)
}

#[tokio::test]
async fn a_message_a_stream_and_an_error_unpack_to_what_is_otherwise_sent() {
    let api = compressing(
        "[say: Größe., wait: 70000, say: Done.]",
        "deflate, GZip;q=0.5",
    )
    .await;
    for (keys, expected) in [
        (json!({}), "Größe."),
        (json!({ "stream": true }), "message_stop"),
        (json!({ "model": "none" }), "not_found_error"),
    ] {
        let response = api
            .open("POST", "/v1/messages", greeting_with(keys).to_string())
            .await;
        assert_eq!(response.headers()["content-encoding"], "gzip");
        let packed = response.collect().await.unwrap().to_bytes();
        let mut text = String::new();
        flate2::read::GzDecoder::new(&packed[..])
            .read_to_string(&mut text)
            .unwrap();
        assert!(text.contains(expected), "{text}");
        let kept = api.exchanges().pop().unwrap().response;
        assert_eq!(text, kept.stream.unwrap_or(kept.body.to_string()));
    }
}

#[tokio::test]
async fn a_client_that_does_not_accept_gzip_gets_none() {
    for accepted in ["identity", "br", "gzip;q=0, *"] {
        let api = compressing("[say: Hi.]", accepted).await;
        assert_eq!(api.outline(&greeting()).await, "Hi. | end_turn");
    }
}

#[tokio::test]
async fn what_a_stream_has_sent_can_be_unpacked_before_it_ends() {
    let api = compressing("[say: Early., cut: {how: hang}]", "*").await;
    let request = greeting_with(json!({ "stream": true })).to_string();
    let mut body = api.open("POST", "/v1/messages", request).await.into_body();
    let mut decoder = flate2::write::GzDecoder::new(Vec::new());
    while !String::from_utf8_lossy(decoder.get_ref()).contains("Early.") {
        let frame = body.frame().await.unwrap().unwrap();
        decoder.write_all(frame.data_ref().unwrap()).unwrap();
        decoder.flush().unwrap();
    }
    assert!(
        decoder.finish().is_err(),
        "a stream that hangs has no trailer"
    );
}
