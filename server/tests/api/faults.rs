//! Scripted failures: `fail` and `cut`.

use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn fail_answers_with_its_status_and_headers_and_then_lets_the_retry_through() {
    let api = Api::playing(
        "otherwise: [fail: {status: 529, times: 2, retry_after_ms: 1500, should_retry: true}, say: Hi.]",
    )
    .await;
    let answer = api.post(&greeting()).await;
    assert_eq!(
        answer.json()["error"],
        json!({ "type": "overloaded_error", "message": "Overloaded" })
    );
    let headers = [
        "retry-after",
        "retry-after-ms",
        "x-should-retry",
        "x-mockvisor-rule",
    ];
    assert_eq!(
        headers.map(|name| answer.header(name)),
        ["2", "1500", "true", ""]
    );
    let mut statuses = vec![answer.status];
    for _ in 0..3 {
        statuses.push(api.stream(&greeting()).await.status);
    }
    assert_eq!(
        statuses,
        [529, 529, 200, 529],
        "attempts start again once the step is served"
    );
}

#[tokio::test]
async fn attempts_are_counted_for_each_conversation() {
    let api = Api::playing("otherwise: [fail: {status: 500}, say: Hi.]").await;
    let mut statuses = Vec::new();
    for said in ["One", "Two", "One", "Two"] {
        statuses.push(api.post(&asking([user(said)])).await.status);
    }
    assert_eq!(statuses, [500, 500, 200, 200]);
}

#[tokio::test]
async fn a_failure_after_a_call_or_a_pause_hits_only_the_request_that_goes_on() {
    for step in [
        "tool: {name: look}",
        "advisor: {advice: Go., pause: true}",
        "say: Wait., stop: pause_turn",
    ] {
        let api = Api::playing(&format!(
            "otherwise: [{step}, fail: {{status: 503}}, say: Done.]"
        ))
        .await;
        let mut request = equipped();
        let reply = api.converse(&mut request).await;
        if reply["stop_reason"] == "tool_use" {
            request.add(results(&reply));
        }
        assert_eq!(api.post(&request).await.status, 503, "{step}");
        assert!(
            api.outline(&request).await.ends_with("Done. | end_turn"),
            "{step}"
        );
    }
}

#[tokio::test]
async fn an_error_cut_has_the_type_of_its_status() {
    let api = Api::playing("otherwise: [say: One, cut: {how: error, status: 500, times: 2}]").await;
    let error = json!({ "type": "api_error", "message": "Internal server error" });
    assert_eq!(
        api.stream(&greeting()).await.events().last().unwrap()["error"],
        error
    );
    let unstreamed = api.post(&greeting()).await;
    assert_eq!(
        (unstreamed.status, &unstreamed.json()["error"]),
        (500, &error)
    );
}

#[tokio::test]
async fn each_kind_of_cut_breaks_a_stream_in_its_own_way_once() {
    let start = "message_start [text ping text_delta ]";
    for (how, last, broken) in [
        ("close", "", false),
        ("error", " error", false),
        ("reset", "", true),
    ] {
        let api = Api::playing(&format!("otherwise: [say: One, cut: {how}, say: Two]")).await;
        let answer = api.stream(&greeting()).await;
        assert_eq!((answer.status, answer.broken), (200, broken), "{how}");
        // A reset may overtake the bytes before it.
        assert!(
            answer.order() == format!("{start}{last}")
                || broken && start.starts_with(&answer.order()),
            "{how}"
        );
        assert_eq!(api.outline(&greeting()).await, "One | Two | end_turn");
    }
}

#[tokio::test]
async fn a_hung_stream_stays_open_while_its_retry_is_served() {
    let api = Api::playing("otherwise: [say: One, cut: hang]").await;
    let request = greeting_with(json!({ "stream": true }));
    let mut hung = api
        .open("POST", "/v1/messages", request.to_string())
        .await
        .into_body();
    let mut received = Vec::new();
    while !String::from_utf8_lossy(&received).contains("content_block_stop") {
        received.extend(hung.frame().await.unwrap().unwrap().into_data().unwrap());
    }
    tokio::select! {
        biased;
        frame = hung.frame() => panic!("the stream went on with {frame:?}"),
        retry = api.post(&request) => assert!(retry.order().ends_with("message_stop")),
    }
}

#[tokio::test]
async fn a_cut_falls_at_its_place_in_the_step_before() {
    let call = "message_start [server_tool_use ping input_json_delta";
    let whole = format!("{call} ] [advisor_tool_result ]");
    for (at, expected) in [
        ("first_event", String::new()),
        ("start", "message_start [server_tool_use ping".into()),
        ("before_stop", call.into()),
        ("wait", format!("{call} ]")),
        ("end", whole.clone()),
        ("after_delta", format!("{whole} message_delta")),
    ] {
        let api = Api::playing(&format!(
            "otherwise: [advisor: {{advice: Go.}}, cut: {{how: close, at: {at}}}]"
        ))
        .await;
        assert_eq!(api.stream(&equipped()).await.order(), expected, "{at}");
    }
}

#[tokio::test]
async fn a_cut_straight_after_a_call_is_in_that_calls_response() {
    let api = Api::playing(
        "otherwise: [tool: {name: look, input: {at: sky}}, cut: {how: close, at: mid_event}, say: Done.]",
    )
    .await;
    let mut request = equipped();
    assert!(!api.stream(&request).await.text.ends_with('\n'));
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    assert_eq!(api.outline(&request).await, "Done. | end_turn");
}

#[tokio::test]
async fn unstreamed_an_error_cut_is_a_529_and_a_close_breaks_the_body() {
    assert_eq!(
        Api::playing("otherwise: [say: One, cut: error]")
            .await
            .post(&greeting())
            .await
            .status,
        529
    );
    let answer = Api::playing("otherwise: [say: One, cut: close]")
        .await
        .post(&greeting())
        .await;
    assert_eq!((answer.status, answer.broken), (200, true));
}

#[tokio::test]
async fn a_503_is_an_overloaded_error() {
    let api = Api::playing("otherwise: [fail: {status: 503}]").await;
    let answer = api.post(&greeting()).await;
    assert_eq!(
        (answer.status, answer.json()["error"]["type"].as_str()),
        (503, Some("overloaded_error"))
    );
}

async fn statuses(api: &Api, requests: &[&Value]) -> Vec<u16> {
    let mut statuses = Vec::new();
    for request in requests {
        statuses.push(api.post(request).await.status);
    }
    statuses
}

#[tokio::test]
async fn a_failure_comes_before_whatever_the_request_makes_of_the_response() {
    let script = "otherwise: [think: Hm., wait: 5, fail: {status: 401}, say: Hello there.]";
    for keys in [
        json!({ "max_tokens": 1 }),
        json!({ "max_tokens": 0 }),
        json!({ "tool_choice": { "type": "any" } }),
    ] {
        let request = equipped()
            .with(keys)
            .with(json!({ "thinking": { "type": "disabled" } }));
        let api = Api::playing(script).await;
        assert_eq!(
            statuses(&api, &[&request, &request]).await,
            [401, 200],
            "{request}"
        );
    }
}

#[tokio::test]
async fn a_failure_ahead_of_a_forced_call_does_not_play_again_after_it() {
    let api = Api::playing("otherwise: [fail: {status: 500}, say: Done.]").await;
    let mut request = equipped().with(json!({ "tool_choice": { "type": "any" } }));
    assert_eq!(api.post(&request).await.status, 500);
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    let request = request.with(json!({ "tool_choice": { "type": "auto" } }));
    assert_eq!(api.outline(&request).await, "Done. | end_turn");
}

const FAILS_ONCE: &str = "otherwise: [fail: {status: 529}, say: Hi.]";

#[tokio::test]
async fn callers_with_the_same_words_never_get_a_third_failure() {
    let api = Api::playing(FAILS_ONCE).await;
    let seen = statuses(&api, &[&greeting(); 9]).await;
    assert_eq!(seen, [529, 200, 529, 200, 200, 200, 200, 200, 200]);
    assert!(
        api.notes()
            .contains("The fault at otherwise.0 did not play")
    );
}

#[tokio::test]
async fn a_caller_that_counts_its_retries_gets_no_more_than_its_share() {
    let mut api = Api::playing(FAILS_ONCE).await;
    let mut seen = Vec::new();
    // Three parallel callers, and then three in a row.
    for retries in ["0", "0", "0", "1", "1", "0", "1", "0", "1", "0", "1"] {
        api.headers.insert("x-stainless-retry-count", retries);
        seen.push(api.post(&greeting()).await.status);
    }
    assert_eq!(
        seen,
        [529, 200, 529, 200, 200, 529, 200, 529, 200, 529, 200]
    );
}

#[tokio::test]
async fn a_retry_with_a_shorter_history_uses_the_failure_up() {
    let long = asking([user("One"), assistant(long_text()), user("Two")]);
    let summarized = asking([user("So far: one."), assistant("I see."), user("Two")]);
    for shorter in [asking([user("Two")]), summarized] {
        let api = Api::playing("otherwise: [fail: {status: 500, times: 2}, say: Hi.]").await;
        let unrelated = asking([user("Three")]);
        let seen = statuses(&api, &[&long, &shorter, &unrelated, &shorter]).await;
        assert_eq!(seen, [500, 500, 500, 200]);
    }
}

#[tokio::test]
async fn after_a_prompt_that_is_too_long_even_the_last_words_may_be_shortened() {
    let script = "otherwise: [fail: {status: 400, message: prompt is too long}, say: Hi.]";
    let (api, long) = (Api::playing(script).await, asking([user(long_text())]));
    assert_eq!(statuses(&api, &[&long, &greeting()]).await, [400, 200]);
}

#[tokio::test]
async fn a_retry_with_only_the_last_words_stays_in_its_turn() {
    let api =
        Api::playing("turns: [steps: [say: First.], steps: [fail: {status: 413}, say: Second.]]")
            .await;
    let mut request = greeting();
    api.converse(&mut request).await;
    request.add(user("More"));
    assert_eq!(api.post(&request).await.status, 413);
    assert_eq!(
        api.outline(&asking([user("More")])).await,
        "Second. | end_turn"
    );
}
