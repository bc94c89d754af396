//! The bytes of a response, and the options that change only those.

use serde_json::{Value, json};

use crate::support::*;

const STEPS: &str = "otherwise: [think: Two ways., say: Asking the advisor… about this., advisor: {advice: Go., takes_ms: 45000},
                     tool: {name: run, input: {command: make test}}]";

#[tokio::test]
async fn a_response_has_the_apis_keys_in_the_apis_order() {
    let answer = Api::playing(STEPS)
        .await
        .post(&advised(json!({ "model": REDACTING_ADVISOR })))
        .await;
    let headers = answer
        .headers
        .keys()
        .map(|name| name.as_str())
        .filter(|name| *name != "date");
    let headers: String = headers
        .map(|name| format!("{name}: {}\n", answer.header(name)))
        .collect();
    insta::assert_snapshot!("response", format!("{headers}\n{:#}", answer.success()));
}

#[tokio::test]
async fn a_stream_has_the_apis_events_and_padding() {
    let answer = Api::playing(STEPS).await.stream(&equipped()).await;
    assert_eq!(
        answer.header("content-type"),
        "text/event-stream; charset=utf-8"
    );
    insta::assert_snapshot!("stream", answer.text);
}

#[tokio::test]
async fn framing_options_change_the_bytes_and_no_event() {
    let usual = Api::playing(STEPS).await.stream(&equipped()).await;
    for (option, sign) in [
        ("crlf", "}\r\n\r\n"),
        ("comments", "\n: "),
        ("no_space", "\ndata:{"),
    ] {
        let answer = Api::playing(&format!("wire: {{{option}: true}}\n{STEPS}"))
            .await
            .stream(&equipped())
            .await;
        assert!(
            answer.text.contains(sign) && !usual.text.contains(sign),
            "{option}"
        );
        assert_eq!(answer.events(), usual.events(), "{option}");
    }
    for option in [
        "write_bytes: 1",
        "split_characters: true",
        "tokens_per_second: 50",
    ] {
        let answer = Api::playing(&format!("wire: {{{option}}}\n{STEPS}"))
            .await
            .stream(&equipped())
            .await;
        assert_eq!(answer.text, usual.text, "{option}");
    }
}

#[tokio::test]
async fn deltas_are_as_small_as_asked_and_never_split_a_character() {
    let events = Api::playing("{wire: {delta_chars: 2}, otherwise: [say: a🙂é]}")
        .await
        .stream(&greeting())
        .await
        .events();
    let deltas: Vec<&Value> = events
        .iter()
        .filter_map(|event| event["delta"].get("text"))
        .collect();
    assert_eq!(deltas, ["a🙂", "é"]);
}

#[tokio::test]
async fn unknown_events_and_deltas_can_be_mixed_in() {
    let api =
        Api::playing("{wire: {unknown_events: true, unknown_deltas: true}, otherwise: [say: Hi.]}")
            .await;
    let expected = "message_start [text ping text_delta future_delta ] future_event message_delta message_stop";
    assert_eq!(api.stream(&greeting()).await.order(), expected);
}
