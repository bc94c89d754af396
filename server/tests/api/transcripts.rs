//! What a transcript keeps, and what it never does.

use http_body_util::BodyExt;
use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

const ROUTE: &str = "/_mock/sandboxes/test/transcript";

#[tokio::test]
async fn no_part_of_a_key_is_kept_wherever_a_stream_splits_it() {
    // Nothing else in a transcript has two of these in a row.
    let key = format!("sk-ant-admin01-{}", "_-".repeat(30));
    let steps = format!(
        "think: 'Is it {key}?', say: 'Use\n\n {key}', tool: {{name: run, input: {{key: {key}}}}}"
    );
    let cut = format!("say: {key}, cut: {{how: close, at: mid_event}}");
    let request = equipped().with(
        json!({ "stream": true, "thinking": { "type": "adaptive", "display": "summarized" } }),
    );
    let invocation = json!({ "anthropic_version": "bedrock-2023-05-31", "max_tokens": 999, "messages": [user("Hi")], "tools": [tool("run")] });
    for steps in [steps, cut] {
        let api = Api::playing(&format!("otherwise: [{steps}]")).await;
        assert!(api.post(&request).await.text.contains("_-_-"));
        let path = "/model/anthropic.claude-sonnet-5/invoke-with-response-stream";
        api.open("POST", path, invocation.to_string())
            .await
            .collect()
            .await
            .unwrap();
        for exchange in api.exchanges() {
            assert!(exchange.response.stream.unwrap().contains("message_start"));
        }
        for kept in [
            json!(api.exchanges()).to_string(),
            api.get(ROUTE).await.text,
        ] {
            assert!(
                kept.contains("[API key removed]")
                    && !kept.contains("_-_")
                    && !kept.contains("-_-"),
                "{kept}"
            );
        }
    }
}

#[tokio::test]
async fn the_route_gives_the_same_transcript_in_pieces() {
    let api = Api::unscripted().await.with("body", "null");
    let escaped = asking([user("KEY and a desk-ant-trap")])
        .to_string()
        .replace("KEY", r"sk\u002dant-api03-secret");
    api.send("POST", "/v1/messages", escaped).await.success();
    for body in [
        "",
        "no JSON",
        &json!("long ".repeat(300_000)).to_string(),
        "{}",
    ] {
        api.send("POST", "/v1/messages", body.into()).await;
    }
    let read = api.get(ROUTE).await.success();
    assert_eq!(read, json!({ "exchanges": api.exchanges(), "dropped": 0 }));
    assert_eq!(
        read["exchanges"][0]["request"]["body"],
        asking([user("[API key removed] and a desk-ant-trap")])
    );
    assert_eq!(
        api.get(&format!("{ROUTE}?after=5")).await.success()["exchanges"],
        json!([])
    );
}

#[tokio::test]
async fn the_oldest_exchanges_go_whichever_sandbox_has_them() {
    let builder = Server::builder()
        .transcript_bytes(1_050_000)
        .script("early", Script::default());
    let api = Api::start(builder, Script::default()).await;
    for id in ["early"; 10].into_iter().chain(["test"; 3]) {
        api.send("POST", &format!("/s/{id}/v1/messages"), " ".repeat(100_000))
            .await;
    }
    let dropped = async |id: &str| -> Value {
        api.get(&format!("/_mock/sandboxes/{id}/transcript"))
            .await
            .success()["dropped"]
            .take()
    };
    assert_eq!([dropped("early").await, dropped("test").await], [3, 0]);
}
