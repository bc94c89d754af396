//! Server-held threads.

use serde_json::{Value, json};

use crate::support::*;

const BETAS: &str = "advisor-tool-2026-03-01,message-threads-2026-08-12";

fn creating() -> Value {
    equipped().with(json!({ "thread": { "type": "create" }, "system": "Be brief." }))
}

fn without_id(reply: &Value) -> Value {
    reply.clone().with(json!({ "id": null }))
}

fn continuing(reply: &Value, messages: impl Into<Vec<Value>>) -> Value {
    asking(messages)
        .with(json!({ "thread": { "type": "continue", "previous_message_id": reply["id"] } }))
}

#[tokio::test]
async fn a_thread_answers_as_the_whole_history_would() {
    let api = Api::playing("turns: [steps: [advisor: {advice: Go., pause: true}, tool: {name: look}, say: Done.], steps: [say: Next.]]").await.with_betas(BETAS);
    let mut whole = creating().with(json!({ "thread": null }));
    let mut reply = api.message(&creating()).await;
    assert_eq!(
        without_id(&reply),
        without_id(&api.converse(&mut whole).await)
    );
    for expected in [
        "advisor_result | look() | tool_use",
        "Done. | end_turn",
        "Next. | end_turn",
    ] {
        let new = match reply["stop_reason"].as_str().unwrap() {
            "pause_turn" => None,
            "tool_use" => Some(results(&reply)),
            _ => Some(user("Go on")),
        };
        new.iter().for_each(|message| whole.add(message.clone()));
        reply = api.message(&continuing(&reply, Vec::from_iter(new))).await;
        assert_eq!(outline(&reply), expected);
        assert_eq!(
            without_id(&reply),
            without_id(&api.converse(&mut whole).await)
        );
    }
}

#[tokio::test]
async fn the_rules_see_the_threads_earlier_messages() {
    let api = Api::playing("otherwise: [tool: {name: look}]")
        .await
        .with_betas(BETAS);
    let reply = api.message(&creating()).await;
    assert_eq!(
        api.post(&continuing(&reply, [user("Never mind")]))
            .await
            .rule(),
        "tool-result-missing"
    );
}

#[tokio::test]
async fn a_response_outside_any_thread_cannot_be_continued() {
    let api = Api::unscripted().await.with_betas(BETAS);
    let answer = api
        .post(&continuing(
            &api.message(&greeting()).await,
            [user("Go on")],
        ))
        .await;
    assert_eq!(answer.status, 404);
    assert_eq!(
        answer.json()["error"]["details"]["error_code"],
        "thread_not_found"
    );
}

#[tokio::test]
async fn a_thread_whose_reply_was_empty_can_be_continued() {
    let api = Api::playing("otherwise: [tool: {name: look}]")
        .await
        .with_betas(BETAS);
    let call = api.message(&creating()).await;
    let empty = api.message(&continuing(&call, [results(&call)])).await;
    assert_eq!(outline(&empty), "end_turn");
    assert_eq!(
        api.post(&continuing(&empty, [user("Go on")])).await.status,
        200
    );
}

const SLOW: &str = "otherwise: [wait: 75000, say: Done.]";

fn after(reply: &Value) -> Value {
    greeting_with(json!({ "thread": { "type": "continue", "previous_message_id": reply["id"] } }))
}

#[tokio::test]
async fn the_waits_of_parallel_threads_overlap_and_those_of_one_thread_add_up() {
    let api = Api::playing(SLOW).await;
    let mut requests = vec![greeting_with(json!({ "thread": { "type": "create" } })); 8];
    for _round in 0..6 {
        for request in &mut requests {
            *request = after(&api.message(request).await);
        }
    }
    for _ in 0..4 {
        requests[0] = after(&api.message(&requests[0]).await);
    }
    assert_eq!(api.post(&requests[1]).await.rule(), "thread-not-found");
}

#[tokio::test]
async fn a_wait_that_begins_during_another_does_not_add_to_it() {
    let script = "{turns: [{when: {user_says: slow}, steps: [wait: 200000, say: Done.]}], otherwise: [say: Hi.]}";
    let api = Api::start_at_real_speed(script).await;
    let created = api
        .message(&greeting_with(json!({ "thread": { "type": "create" } })))
        .await;
    let slow = asking([user("slow")]).with(json!({ "stream": true }));
    let mut streams = Vec::new();
    for _ in 0..3 {
        streams.push(api.open("POST", "/v1/messages", slow.to_string()).await);
    }
    api.message(&after(&created)).await;
}
