use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{Proof, verify};
use crate::traffic::samples::{asking, call, error, message, recording, stream, text, user};

async fn proof_of(recordings: &[Value]) -> Proof {
    let folder = tempfile::tempdir().unwrap();
    for (number, recording) in (1..).zip(recordings) {
        std::fs::write(
            folder.path().join(format!("{number}.json")),
            recording.to_string(),
        )
        .unwrap();
    }
    verify(&[folder.path().into()]).await.unwrap()
}

fn greeting_with(key: &str, value: Value) -> Value {
    let mut request = asking(&[user("Hi")]);
    request[key] = value;
    request
}

fn hello() -> Value {
    message(&[text("Hello")], "end_turn")
}

fn paused() -> Value {
    message(
        &[json!({ "type": "server_tool_use", "id": "srvtoolu_a", "name": "advisor", "input": {} })],
        "pause_turn",
    )
}

#[tokio::test]
async fn recordings_that_the_fake_agrees_with_meet_the_targets() {
    let too_cold = error("invalid_request_error", "temperature: range: 0..1");
    let proof = proof_of(&[
        recording(asking(&[user("Hi")]), 200, hello()),
        recording(asking(&[user("Hi")]), 200, paused()),
        recording(greeting_with("temperature", json!(-1)), 400, too_cold),
    ])
    .await;
    assert!(proof.meets_targets());
    assert_snapshot!(proof);
}

#[tokio::test]
async fn any_one_miss_fails_the_proof() {
    let (mut larger, mut newer) = (hello(), paused());
    larger["usage"]["input_tokens"] = json!(80);
    newer["usage"]["new_count"] = json!(1);
    let reworded = error("invalid_request_error", "Too cold");
    for (missed, told) in [
        (
            recording(greeting_with("model", json!("claude-9")), 200, hello()),
            "and the fake 404",
        ),
        (
            recording(greeting_with("temperature", json!(-1)), 400, reworded),
            "and the fake 400",
        ),
        (
            recording(asking(&[user("Hi")]), 200, larger),
            "MISSED Error of input token counts",
        ),
        (
            recording(asking(&[user("Hi")]), 200, newer),
            "it lacks the key message.usage.new_count",
        ),
    ] {
        let proof = proof_of(&[missed]).await;
        assert!(
            !proof.meets_targets() && proof.to_string().contains(told),
            "{proof}"
        );
    }
}

#[tokio::test]
async fn a_recording_that_cannot_be_judged_is_listed_under_its_kind() {
    let system = asking(&[
        user("Hi"),
        json!({ "role": "system", "content": "Be brief." }),
    ]);
    let refused = |message| error("invalid_request_error", message);
    let mut scrubbed = recording(
        asking(&[user(json!([{ "type": "tool_result", "tool_use_id": "X" }]))]),
        200,
        hello(),
    );
    scrubbed["notes"] = json!(["request-headers-stripped", "ids-and-signatures-scrubbed"]);
    let proof = proof_of(&[
        recording(
            asking(&[user("Hi")]),
            401,
            error("authentication_error", "invalid x-api-key"),
        ),
        recording(
            asking(&[user("<TEXT>")]),
            400,
            refused("prompt is too long: 3000000 tokens > 1000000 maximum"),
        ),
        recording(
            system.clone(),
            400,
            refused("role 'system' is not supported on this model"),
        ),
        recording(system, 200, hello()),
        scrubbed,
    ])
    .await;
    assert_snapshot!(proof);
}

#[tokio::test]
async fn pings_and_parallel_calls_replay_where_they_were() {
    let streams = [
        "[ a ] end",
        "ping [ a ] ping [ b ping ] end",
        "[ ping a ping b ping c ] end",
        "[ a error",
        "end",
    ];
    let streamed =
        |events: String| recording(greeting_with("stream", json!(true)), 200, events.into());
    let mut recordings: Vec<Value> = streams.into_iter().map(stream).map(streamed).collect();
    recordings.push(recording(
        asking(&[user("Hi")]),
        200,
        message(&[call("a"), call("b")], "tool_use"),
    ));
    let proof = proof_of(&recordings).await.to_string();
    assert!(
        proof.contains("Other responses that replay alike: 6 of 6"),
        "{proof}"
    );
}

#[tokio::test]
async fn a_folder_without_recordings_proves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        verify(&[folder.path().into()])
            .await
            .err()
            .unwrap()
            .to_string()
            .ends_with("it holds no recorded exchange with the API")
    );
}
