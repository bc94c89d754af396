//! What is decided before a request reaches its route: sizes, encodings, origins and keys.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::*;

const MB: usize = 1 << 20;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn sending(header: &'static str, value: &'static str) -> Api {
    Api::unscripted().await.with(header, value)
}

pub async fn refusals() -> Vec<(&'static str, Answer)> {
    vec![
        (
            "body-encoding",
            sending("content-encoding", "br")
                .await
                .post(&greeting())
                .await,
        ),
        (
            "browser-access",
            sending("origin", "https://example.com")
                .await
                .post(&greeting())
                .await,
        ),
    ]
}

#[tokio::test]
async fn a_gzip_body_is_answered_and_kept_like_a_plain_one() {
    let api = sending("content-encoding", "GZIP").await;
    let body = greeting().to_string();
    let (start, end) = body.as_bytes().split_at(9);
    let answer = api
        .send_bytes("POST", "/v1/messages", [gzip(start), gzip(end)].concat())
        .await;
    assert_eq!(
        answer.success(),
        Api::unscripted().await.message(&greeting()).await
    );
    assert_eq!(api.exchanges()[0].request.body, greeting());
}

#[tokio::test]
async fn a_body_that_cannot_be_unpacked_has_an_error_code() {
    let api = sending("content-encoding", "gzip").await;
    let packed = gzip(greeting().to_string().as_bytes());
    for (path, body, status, code) in [
        (
            "/v1/messages",
            greeting().to_string().into(),
            400,
            "request_body_encoding_invalid",
        ),
        (
            "/v1/messages",
            packed[..packed.len() - 1].to_vec(),
            400,
            "request_body_encoding_invalid",
        ),
        (
            "/model/m/invoke",
            gzip(&vec![b' '; MB]).repeat(1000),
            413,
            "request_body_too_large_after_decoding",
        ),
    ] {
        let answer = api.send_bytes("POST", path, body).await;
        assert_eq!(
            (
                answer.status,
                &answer.json()["error"]["details"]["error_code"]
            ),
            (status, &json!(code))
        );
    }
    let answer = sending("content-encoding", "zstd")
        .await
        .post(&greeting())
        .await;
    assert_eq!(
        answer.json()["error"]["details"]["error_code"],
        "request_body_encoding_unsupported"
    );
}

#[tokio::test]
async fn each_route_and_platform_has_its_own_limit() {
    let api = Api::unscripted().await;
    let padded = |bytes: usize| {
        let body = greeting().to_string();
        let padding = " ".repeat(bytes - body.len());
        body + &padding
    };
    for (path, megabytes) in [
        ("/anthropic/v1/messages", 32),
        ("/v1/agents", 32),
        (
            "/projects/p/locations/l/publishers/anthropic/models/m:rawPredict",
            30,
        ),
    ] {
        let message = format!("Request exceeds the maximum allowed size of {megabytes} MB");
        let answer = api.send("POST", path, padded(megabytes * MB + 1)).await;
        assert_eq!(
            answer.json(),
            json!({ "error": { "type": "request_too_large", "message": message } })
        );
    }
    api.send("POST", "/v1/messages", padded(32 * MB + 1))
        .await
        .success();
    assert!(api.notes().contains("over 32 MB"));
}

#[tokio::test]
async fn a_browser_that_says_so_is_served() {
    let api = sending("origin", "https://example.com").await;
    assert_eq!(
        api.post(&greeting())
            .await
            .header("access-control-allow-origin"),
        "*"
    );
    api.with("anthropic-dangerous-direct-browser-access", "true")
        .message(&greeting())
        .await;
}

#[tokio::test]
async fn the_api_key_wins_over_a_bearer_token() {
    for (key, bearer, status) in [
        ("right", "Bearer wrong", 200),
        ("wrong", "Bearer right", 401),
    ] {
        let api = Api::playing("{api_key: right, otherwise: []}")
            .await
            .with("x-api-key", key)
            .with("authorization", bearer);
        assert_eq!(api.post(&greeting()).await.status, status);
    }
}

#[tokio::test]
async fn a_wrong_method_has_no_request_id() {
    let answer = Api::unscripted()
        .await
        .without("x-api-key")
        .get("/v1/messages")
        .await;
    assert_eq!((answer.status, answer.header("request-id")), (405, ""));
    assert_eq!(answer.json().get("request_id"), None);
}

#[tokio::test]
async fn a_retired_model_is_listed_only_on_request() {
    let api = Api::unscripted().await;
    let retired = "claude-3-haiku-20240307";
    assert_eq!(api.get(&format!("/v1/models/{retired}")).await.status, 404);
    assert!(
        !api.get("/v1/models?limit=1000")
            .await
            .text
            .contains(retired)
    );
    assert!(
        api.get("/v1/models?lifecycle[]=retired")
            .await
            .text
            .contains(retired)
    );
    assert_eq!(
        api.get("/v1/models/claude-sonnet-4-5").await.success()["lifecycle"],
        "deprecated"
    );
}

#[tokio::test]
async fn a_model_lists_its_fallbacks_under_their_beta() {
    let path = "/v1/models/claude-fable-5-2";
    let api = Api::unscripted().await;
    assert_eq!(
        api.get(path).await.success().get("allowed_fallback_models"),
        None
    );
    let api = api.with_betas("server-side-fallback-2026-07-01");
    assert_eq!(
        api.get(path).await.success()["allowed_fallback_models"],
        json!(["claude-opus-4-8", "claude-opus-5"])
    );
}
