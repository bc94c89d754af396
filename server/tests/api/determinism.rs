//! The same seed, script and requests give the same bytes.

use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

const SCRIPT: &str = "otherwise: [think: Hm., advisor: {advice: Go., takes_ms: 45000},
                      together: [tool: {name: look}, tool: {name: run}], advisor: {advice: Stop.}]";

fn request() -> Value {
    advised(json!({ "model": REDACTING_ADVISOR }))
}

async fn seeded(seed: u64) -> Api {
    Api::start(Server::builder().seed(seed), Script::parse(SCRIPT).unwrap()).await
}

#[tokio::test]
async fn two_servers_with_one_seed_send_the_same_bytes_and_headers() {
    let served = async |seed| {
        let mut answer = seeded(seed).await.stream(&request()).await;
        answer.headers.remove("date");
        (answer.headers, answer.text)
    };
    assert_eq!(served(7).await, served(7).await);
    assert_ne!(served(7).await.1, served(8).await.1);
}

#[tokio::test]
async fn a_conversation_goes_on_after_a_restart_with_the_same_seed_only() {
    let (first, mut request) = (seeded(7).await, request());
    let reply = first.converse(&mut request).await;
    request.add(results(&reply));
    assert_eq!(
        seeded(7).await.message(&request).await,
        first.message(&request).await
    );
    assert_eq!(
        seeded(8).await.post(&request).await.rule(),
        "thinking-signature"
    );
}

#[tokio::test]
async fn ids_differ_between_conversations() {
    let api = seeded(0).await;
    let usual = api.message(&request()).await;
    for change in [
        json!({ "system": "Be brief." }),
        json!({ "messages": [user("Hi")] }),
    ] {
        let other = api.message(&request().with(change)).await;
        assert!(
            other["id"] != usual["id"] && other["content"][1]["id"] != usual["content"][1]["id"]
        );
    }
}

#[tokio::test]
async fn harmless_differences_between_clients_change_nothing() {
    let (api, mut request) = (seeded(0).await, request());
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    let usual = api.message(&request).await;
    let edits: [fn(&mut Value); 9] = [
        |request| {
            request["messages"][0]["content"] =
                json!([text("Hello").with(json!({ "citations": null }))])
        },
        |request| {
            _ = request["messages"][1]["content"][3]
                .as_object_mut()
                .unwrap()
                .remove("caller")
        },
        |request| request["messages"][2]["content"][0]["is_error"] = false.into(),
        |request| request["messages"][2]["content"][0]["content"] = json!([text("ok")]),
        |request| {
            request["messages"][2]["content"]
                .as_array_mut()
                .unwrap()
                .reverse()
        },
        |request| request["tools"].as_array_mut().unwrap().reverse(),
        |request| request["tools"][1]["type"] = "custom".into(),
        |request| request.sort_all_objects(),
        |request| {
            let rest = request["messages"][1]["content"]
                .as_array_mut()
                .unwrap()
                .split_off(2);
            request["messages"]
                .as_array_mut()
                .unwrap()
                .insert(2, assistant(rest));
        },
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        let mut edited = request.clone();
        edit(&mut edited);
        assert_eq!(api.message(&edited).await, usual, "edit {number}");
    }
    let marked = api
        .message(&request.with(json!({ "cache_control": { "type": "ephemeral" } })))
        .await;
    assert_eq!(
        [&marked["id"], &marked["content"]],
        [&usual["id"], &usual["content"]]
    );
}

/// Users keep ids in their own snapshots, so a change here is a breaking one.
#[tokio::test]
async fn ids_are_the_same_on_every_machine() {
    let answer = seeded(0).await.post(&request()).await;
    let reply = answer.success();
    let ids = [
        &reply["id"],
        &reply["content"][1]["id"],
        &reply["content"][3]["id"],
    ]
    .map(|id| id.as_str().unwrap());
    insta::assert_snapshot!(
        "ids",
        format!("{}\n{}", answer.header("request-id"), ids.join("\n"))
    );
}
