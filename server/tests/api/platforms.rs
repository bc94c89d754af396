//! The cloud platforms. `tests/sdk` drives each through its official client.

use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::support::*;

const INVOKE: &str = "/model/us.anthropic.claude-sonnet-5-v1%3A0/invoke";
const SIGNATURE: &str =
    "AWS4-HMAC-SHA256 Credential=AKIDDUMMY/20261201/us-east-1/bedrock/aws4_request, Signature=f00d";

async fn bedrock(script: &str) -> Api {
    let api = Api::playing(script)
        .await
        .without("x-api-key")
        .without("anthropic-version")
        .without("anthropic-beta");
    api.with("authorization", SIGNATURE)
        .with("x-amz-security-token", "f00d")
}

fn invocation(keys: Value) -> String {
    let body = json!({ "anthropic_version": "bedrock-2023-05-31", "max_tokens": 64, "messages": [user("Hello")] });
    body.with(keys).to_string()
}

pub async fn refusals() -> Vec<(&'static str, Answer)> {
    let api = bedrock("otherwise: []").await;
    vec![
        ("platform-route", api.get("/v1/files").await),
        (
            "platform-field",
            api.send("POST", INVOKE, invocation(json!({ "stream": true })))
                .await,
        ),
        (
            "version-missing",
            api.send(
                "POST",
                INVOKE,
                invocation(json!({ "anthropic_version": null })),
            )
            .await,
        ),
    ]
}

#[tokio::test]
async fn a_transcript_holds_an_invocation_as_a_messages_request() {
    let api = bedrock("otherwise: [say: Hi., cut: {how: error}]").await;
    let path = format!("{INVOKE}-with-response-stream");
    let betas = [
        "context-management-2025-06-27",
        "interleaved-thinking-2025-05-14",
    ];
    let response = api
        .open(
            "POST",
            &path,
            invocation(json!({ "anthropic_beta": betas })),
        )
        .await;
    assert_eq!(
        response.headers()["content-type"],
        "application/vnd.amazon.eventstream"
    );
    response.collect().await.unwrap();

    let exchange = api.exchanges().remove(0);
    let request = &exchange.request;
    assert_eq!(request.path, "/v1/messages");
    assert_eq!(request.platform.as_ref().unwrap().path, path);
    assert_eq!(
        request.body,
        greeting_with(json!({ "max_tokens": 64, "stream": true }))
    );
    assert_eq!(request.headers["anthropic-version"], "2023-06-01");
    assert_eq!(request.headers["anthropic-beta"], betas.join(","));
    let stream = exchange.response.stream.as_ref().unwrap();
    assert!(
        stream.starts_with("event: message_start\ndata: {") && stream.contains("overloaded_error"),
        "{stream}"
    );
    let whole = json!(exchange).to_string();
    assert!(!whole.contains("AKIDDUMMY") && !whole.contains("f00d"));
}

#[tokio::test]
async fn an_error_is_named_as_aws_names_it() {
    let answer = bedrock("otherwise: [fail: {status: 429}]")
        .await
        .send("POST", INVOKE, invocation(json!({})))
        .await;
    assert_eq!(
        (answer.status, answer.header("x-amzn-errortype")),
        (429, "ThrottlingException")
    );
    assert!(
        answer.json()["message"]
            .as_str()
            .unwrap()
            .contains("rate limit")
    );
}

#[tokio::test]
async fn only_a_bearer_token_makes_a_bedrock_model_name_good() {
    let request = greeting_with(json!({ "model": "anthropic.claude-sonnet-5" }));
    let api = Api::unscripted().await;
    assert_eq!(api.post(&request).await.status, 404);
    let api = api.without("x-api-key").with("authorization", "Bearer any");
    assert_eq!(api.message(&request).await["model"], EXECUTOR);
    // A conversation that only speaks of such a name is still meant for the Claude API.
    api.message(&equipped().with(json!({ "system": "Use anthropic.claude-sonnet-5." })))
        .await;
}

#[tokio::test]
async fn a_model_that_the_claude_api_has_retired_may_live_on() {
    let api = bedrock("otherwise: []").await;
    let path = "/model/anthropic.claude-sonnet-4-20250514-v1:0/invoke";
    api.send("POST", path, invocation(json!({})))
        .await
        .success();
    assert!(api.notes().contains("model-retired"));
}

#[tokio::test]
async fn a_platform_without_files_refuses_a_message_that_names_one() {
    let image = json!({ "type": "image", "source": { "type": "file", "file_id": "file_a" } });
    let body = invocation(json!({ "messages": [user([image])] }));
    let answer = bedrock("otherwise: []")
        .await
        .send("POST", INVOKE, body)
        .await;
    assert_eq!(answer.rule(), "platform-field");
}
