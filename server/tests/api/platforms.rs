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
async fn an_error_has_the_name_and_the_status_that_aws_gives_it() {
    for (scripted, status, name) in [
        (429, 429, "ThrottlingException"),
        (529, 503, "ServiceUnavailableException"),
        (503, 503, "ServiceUnavailableException"),
        (402, 400, "ValidationException"),
    ] {
        let api = bedrock(&format!(
            "otherwise: [fail: {{status: {scripted}, message: Not now.}}]"
        ))
        .await;
        let answer = api.send("POST", INVOKE, invocation(json!({}))).await;
        assert_eq!(
            (answer.status, answer.header("x-amzn-errortype")),
            (status, name)
        );
        assert_eq!(answer.json()["message"], "Not now.");
    }
}

#[tokio::test]
async fn bedrock_tells_the_tokens_in_headers_and_at_the_end_of_a_stream() {
    let api = bedrock("otherwise: [wait: 40, say: Hi., wait: 60]").await;
    let body = invocation(json!({ "system": [text(&long_text()).with(mark("5m"))] }));
    let answer = api.send("POST", INVOKE, body.clone()).await;
    let usage = answer.success()["usage"].take();
    for side in ["input", "output"] {
        let told = answer.header(&format!("x-amzn-bedrock-{side}-token-count"));
        assert_eq!(told, usage[format!("{side}_tokens")].to_string());
    }

    let stream = api
        .open("POST", &format!("{INVOKE}-with-response-stream"), body)
        .await;
    stream.collect().await.unwrap();
    let text = api.exchanges().pop().unwrap().response.stream.unwrap();
    let last: Value = serde_json::from_str(text.rsplit_once("data: ").unwrap().1).unwrap();
    let metrics = json!({
        "inputTokenCount": usage["input_tokens"], "outputTokenCount": usage["output_tokens"],
        "invocationLatency": 100, "firstByteLatency": 40,
        "cacheReadInputTokenCount": usage["cache_creation_input_tokens"], "cacheWriteInputTokenCount": 0,
    });
    assert_eq!(
        last,
        json!({ "type": "message_stop", "amazon-bedrock-invocationMetrics": metrics })
    );
}

#[tokio::test]
async fn converse_is_told_in_bedrocks_form_that_it_is_not_faked() {
    let api = bedrock("otherwise: []").await;
    for action in ["converse", "converse-stream"] {
        let answer = api
            .send("POST", &INVOKE.replace("invoke", action), "{}".into())
            .await;
        assert_eq!(
            (answer.status, answer.header("x-amzn-errortype")),
            (404, "ResourceNotFoundException")
        );
        assert!(
            answer.json()["message"]
                .as_str()
                .unwrap()
                .contains("Converse API is not faked")
        );
    }
}

const PLATFORMS: [&str; 6] = [
    "aws",
    "google-cloud",
    "foundry",
    "bedrock-mantle",
    "bedrock",
    "vertex",
];

/// Sends a request to Sonnet 5.5 as the platform's client would.
async fn send_to(platform: &str, keys: &Value, betas: &'static str) -> (Api, Answer) {
    let api = Api::playing("otherwise: [say: Hi.]")
        .await
        .without("x-api-key")
        .with_betas(betas);
    let named = |model: &str| greeting_with(json!({ "model": model }));
    let in_path = |version: &str| json!({ "anthropic_version": version, "max_tokens": 64, "messages": [user("Hello")] });
    let model = "claude-sonnet-5-5";
    let (authorization, path, body) = match platform {
        "aws" => (
            "AWS4-HMAC-SHA256 Credential=AKIDDUMMY/20261201/us-east-1/aws-external-anthropic/aws4_request",
            "/v1/messages",
            named(model),
        ),
        "google-cloud" => (
            "Bearer any",
            "/v1/projects/p/locations/l/workspaces/w/invoke/v1/messages",
            named(model),
        ),
        "foundry" => ("Bearer any", "/anthropic/v1/messages", named(model)),
        "bedrock-mantle" => (
            "Bearer any",
            "/anthropic/v1/messages",
            named("anthropic.claude-sonnet-5-5"),
        ),
        "bedrock" => (
            SIGNATURE,
            "/model/global.anthropic.claude-sonnet-5-5/invoke",
            in_path("bedrock-2023-05-31"),
        ),
        _ => (
            "Bearer any",
            "/v1/projects/p/locations/l/publishers/anthropic/models/claude-sonnet-5-5@default:rawPredict",
            in_path("vertex-2023-10-16"),
        ),
    };
    let api = api.with("authorization", authorization);
    let answer = api
        .send("POST", path, body.with(keys.clone()).to_string())
        .await;
    (api, answer)
}

#[tokio::test]
async fn every_platform_plays_the_script_and_is_named_in_the_transcript() {
    for platform in PLATFORMS {
        let (api, answer) = send_to(platform, &json!({}), "").await;
        assert_eq!(outline(&answer.success()), "Hi. | end_turn");
        let request = api.exchanges().remove(0).request;
        assert_eq!(request.platform.unwrap().name, platform);
        assert_eq!(request.body["model"], "claude-sonnet-5-5");
    }
}

#[tokio::test]
async fn each_platform_refuses_the_features_that_it_lacks() {
    let offering = |tool: Value| json!({ "tools": [tool] });
    let code = json!({ "type": "code_execution_20250825", "name": "code_execution" });
    let linked =
        json!({ "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" } });
    let mcp = json!({
        "mcp_servers": [{ "type": "url", "name": "m", "url": "https://example.com" }],
        "tools": [{ "type": "mcp_toolset", "mcp_server_name": "m" }],
    });
    let skills = json!({ "container": { "skills": [{ "type": "anthropic", "skill_id": "pdf" }] }, "tools": [code] });
    let called_by_code =
        tool("look").with(json!({ "allowed_callers": ["code_execution_20250825"] }));
    let older_computer = json!({ "type": "computer_20251124", "name": "computer", "display_width_px": 8, "display_height_px": 8 });
    let partners = "foundry bedrock-mantle bedrock vertex";
    let hosted_elsewhere = "bedrock-mantle bedrock vertex";
    for (keys, betas, expected) in [
        (
            offering(advisor().with(json!({ "model": REDACTING_ADVISOR }))),
            "advisor-tool-2026-03-01",
            partners,
        ),
        (offering(web_search()), "", "bedrock-mantle bedrock"),
        (
            offering(json!({ "type": "web_fetch_20250910", "name": "web_fetch" })),
            "",
            hosted_elsewhere,
        ),
        (offering(code), "", hosted_elsewhere),
        (offering(called_by_code), "", hosted_elsewhere),
        (
            json!({ "messages": [user([linked])] }),
            "",
            hosted_elsewhere,
        ),
        (mcp, "mcp-client-2025-11-20", hosted_elsewhere),
        (skills, "", hosted_elsewhere),
        (
            json!({ "model": "claude-opus-5", "fallbacks": [{ "model": PLAIN_ADVISOR }] }),
            "server-side-fallback-2026-07-01",
            partners,
        ),
        (
            offering(json!({ "type": "browser_toolset_20260801" })),
            "",
            partners,
        ),
        (
            offering(json!({ "type": "computer_toolset_20260801" })),
            "",
            "foundry bedrock-mantle bedrock",
        ),
        (
            offering(older_computer),
            "computer-use-2025-11-24",
            "aws google-cloud vertex",
        ),
    ] {
        let mut refusing = Vec::new();
        for platform in PLATFORMS {
            let (_, answer) = send_to(platform, &keys, betas).await;
            assert!([200, 400].contains(&answer.status), "{}", answer.text);
            refusing.extend((answer.status == 400).then_some(platform));
        }
        assert_eq!(refusing.join(" "), expected, "{keys}");
    }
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
