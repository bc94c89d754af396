//! Message Batches.

use serde_json::{Value, json};

use crate::support::*;

/// The new batch's path.
async fn submit(api: &Api, requests: &[Value]) -> String {
    let entry = |(index, params)| json!({ "custom_id": format!("item-{index}"), "params": params });
    let batch = api
        .submit_batch(requests.iter().enumerate().map(entry).collect())
        .await
        .success();
    assert_eq!(batch["processing_status"], "in_progress");
    format!("/v1/messages/batches/{}", batch["id"].as_str().unwrap())
}

async fn outcomes(api: &Api, batch: &str) -> Vec<Value> {
    let answer = api.get(&format!("{batch}/results")).await;
    assert_eq!(answer.header("content-type"), "application/x-jsonl");
    answer
        .text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["result"].take())
        .collect()
}

#[tokio::test]
async fn polling_ends_a_batch_whose_items_succeed_or_fail_on_their_own() {
    let api = Api::playing(CONSULT).await;
    let batch = submit(&api, &[equipped(), asking([])]).await;
    let waiting = api.get(&batch).await;
    assert_eq!(
        (
            waiting.header("retry-after"),
            &waiting.success()["results_url"]
        ),
        ("10", &Value::Null)
    );

    let ended = api.get(&batch).await.success();
    assert_eq!(ended["processing_status"], "ended");
    assert_eq!(
        ended["request_counts"],
        json!({ "processing": 0, "succeeded": 1, "errored": 1, "canceled": 0, "expired": 0 })
    );
    assert!(
        ended["results_url"]
            .as_str()
            .unwrap()
            .ends_with(&format!("{batch}/results"))
    );

    let outcomes = outcomes(&api, &batch).await;
    assert_eq!(
        iteration_types(&outcomes[0]["message"]),
        ["message", "advisor_message", "message"]
    );
    assert_eq!(outcomes[0]["message"]["usage"]["service_tier"], "batch");
    assert_eq!(
        outcomes[1]["error"]["error"]["type"],
        "invalid_request_error"
    );
}

#[tokio::test]
async fn a_canceled_batch_ends_and_can_then_be_deleted() {
    let api = Api::unscripted().await;
    let batch = submit(&api, &[greeting()]).await;
    let canceling = api
        .send("POST", &format!("{batch}/cancel"), String::new())
        .await
        .success();
    assert_eq!(canceling["processing_status"], "canceling");
    assert_eq!(
        outcomes(&api, &batch).await,
        [json!({ "type": "canceled" })]
    );
    assert_eq!(
        api.send("DELETE", &batch, String::new()).await.success()["type"],
        "message_batch_deleted"
    );
    assert_eq!(api.get(&batch).await.status, 404);
}

#[tokio::test]
async fn a_batch_expires_after_a_day_and_its_results_go_after_29() {
    const DAY: u64 = 24 * 60 * 60;
    let api = Api::playing("{batch_takes_ms: 90000000, otherwise: []}").await;
    let batch = submit(&api, &[greeting()]).await;
    api.advance_seconds(DAY).await;
    assert_eq!(outcomes(&api, &batch).await, [json!({ "type": "expired" })]);
    api.advance_seconds(28 * DAY).await;
    assert_eq!(
        api.get(&format!("{batch}/results")).await.rule(),
        "batch-no-results"
    );
}

#[tokio::test]
async fn batches_are_listed_newest_first() {
    let api = Api::unscripted().await;
    let older = submit(&api, &[greeting()]).await;
    let newer = submit(&api, &[greeting()]).await;
    let page = api.get("/v1/messages/batches").await.success();
    assert!(
        newer.ends_with(page["first_id"].as_str().unwrap())
            && older.ends_with(page["last_id"].as_str().unwrap())
    );
    assert_ne!(older, newer);
}

#[tokio::test]
async fn one_malformed_entry_refuses_the_whole_batch() {
    let api = Api::unscripted().await;
    for entry in [
        json!({ "custom_id": "a b", "params": greeting() }),
        json!({ "custom_id": "a" }),
        json!({ "custom_id": "a", "params": greeting_with(json!({ "max_tokens": 0 })) }),
    ] {
        assert_eq!(
            api.submit_batch(json!([entry])).await.rule(),
            "batch-invalid"
        );
    }
}
