use serde_json::{Value, json};

use crate::client::*;

const TWO_CALLS: &str = "turns:
  - steps:
      - together: [advisor: {advice: Check.}, tool: {name: run, input: {n: 1}}, tool: {name: run}]
      - say: Both ran.
  - steps: [say: Second.]";

/// The story of each of two turns, without the events that open them.
async fn two_turns(first_steps: &str) -> [String; 2] {
    let api = Api::at_speed(
        &format!("turns: [steps: {first_steps}, steps: [say: Second.]]"),
        AT_ONCE,
    )
    .await;
    let session = api.session(PLAIN).await;
    let first = session.turn(&[message("One")]).await;
    [
        story(&first[3..]),
        story(&session.turn(&[message("Two")]).await[3..]),
    ]
}

#[tokio::test]
async fn each_step_has_its_events_and_the_next_message_plays_the_next_turn() {
    let retried = |error: &str| format!("error({error}) rescheduled running ");
    let (done, dead) = ("agent.message(A) idle(end_turn)", "idle(retries_exhausted)");
    let overloaded = retried("model_overloaded_error");
    let cases = [
        (
            "[think: Hm., wait: 60000, say: A]",
            format!("agent.thinking {done}"),
        ),
        ("[say: '']", "idle(end_turn)".into()),
        (
            "[say: A, stop: refusal]",
            "agent.message(A) idle(refusal)".into(),
        ),
        (
            "[say: A, tool: {name: run, input: {a: b}}, stop: max_tokens]",
            done.into(),
        ),
        ("[web_search: {query: q}, say: A]", done.into()),
        (
            "[fail: {status: 429, retry_after_ms: 9000}, say: A]",
            retried("model_rate_limited_error") + done,
        ),
        (
            "[say: A, cut: reset]",
            retried("model_request_failed_error") + done,
        ),
        ("[say: A, cut: error]", format!("{overloaded}{done}")),
        (
            "[fail: {status: 402}, say: A]",
            format!("error(billing_error) {dead}"),
        ),
        (
            "[tool: {name: undeclared}]",
            format!("error(model_request_failed_error) {dead}"),
        ),
        (
            "[fail: {status: 529, times: 9}, say: A]",
            format!(
                "{}error(model_overloaded_error) {dead}",
                overloaded.repeat(3)
            ),
        ),
    ];
    for (steps, expected) in cases {
        assert_eq!(
            two_turns(steps).await,
            [expected, "agent.message(Second.) idle(end_turn)".into()],
            "{steps}"
        );
    }
}

#[tokio::test]
async fn a_turn_that_the_script_lacks_is_an_error_event_that_says_so() {
    let api = Api::start("turns: [{when: {user_says: ping}, steps: [say: Pong.]}]").await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    let error = &of_type(&events, "session.error")[0]["error"];
    assert!(
        text(&error["message"]).contains("the script has no answer for turn 1"),
        "{error}"
    );
    assert_eq!(error["retry_status"]["type"], "exhausted");
    assert!(api.notes().contains("script-no-answer"));
    assert!(story(&session.turn(&[message("ping")]).await).contains("(Pong.)"));
}

#[tokio::test]
async fn tool_calls_hold_the_session_until_each_has_its_result() {
    let api = Api::start(TWO_CALLS).await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    let calls = of_type(&events, "agent.custom_tool_use");
    assert_eq!(
        (&calls[0]["name"], &calls[0]["input"]),
        (&json!("run"), &json!({ "n": 1 }))
    );
    let awaited = |events: &[Value]| events.last().unwrap()["stop_reason"]["event_ids"].clone();
    assert_eq!(awaited(&events), json!([calls[0]["id"], calls[1]["id"]]));

    let refusal = session
        .send(&[result(calls[0]), message("Well?")])
        .await
        .refused(400, "session-awaits-results");
    assert!(refusal.contains(text(&calls[1]["id"])), "{refusal}");
    session
        .send(&[result(&events[0])])
        .await
        .refused(400, "session-result-orphan");

    assert_eq!(
        awaited(&session.turn(&[result(calls[1])]).await),
        json!([calls[0]["id"]])
    );
    assert_eq!(
        story(&session.turn(&[result(calls[0])]).await),
        "user.custom_tool_result(ok) running thread_created thread_running agent.thread_message_received(Check.) \
         thread_idle(end_turn) thread_terminated agent.message(Both ran.) idle(end_turn)"
    );
    assert!(story(&session.turn(&[message("Next")]).await).contains("(Second.)"));
}

#[tokio::test]
async fn an_interrupt_closes_open_calls_and_a_result_after_it_has_no_effect() {
    let api = Api::start(TWO_CALLS).await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    let calls = of_type(&events, "agent.custom_tool_use");
    let closing = session.turn(&[result(calls[0]), interrupt()]).await;
    assert_eq!(
        story(&closing),
        "user.custom_tool_result(ok) user.interrupt user.custom_tool_result(The call was interrupted.) idle(end_turn)"
    );
    assert_eq!(closing[2]["custom_tool_use_id"], calls[1]["id"]);
    assert_eq!(
        story(&session.turn(&[result(calls[1])]).await),
        "user.custom_tool_result(ok) running idle(end_turn)"
    );
    assert!(story(&session.turn(&[result(calls[1]), message("Next")]).await).contains("(Second.)"));
    assert!(api.notes().contains("already over"));
}

#[tokio::test]
async fn a_script_that_ends_on_a_tool_call_still_reaches_its_next_turn() {
    let api = Api::start("turns: [steps: [tool: {name: run}], steps: [say: Second.]]").await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    session
        .turn(&[result(of_type(&events, "agent.custom_tool_use")[0])])
        .await;
    assert!(story(&session.turn(&[message("Next")]).await).contains("(Second.)"));
}

#[tokio::test]
async fn an_interrupt_before_any_output_closes_the_model_request() {
    let api =
        Api::start("turns: [steps: [wait: 86400000, say: First.], steps: [say: Second.]]").await;
    let session = api.session(PLAIN).await;
    session
        .send(&[message("One"), interrupt(), message("Two")])
        .await
        .ok();
    let events = session.list("/events").await;
    assert_eq!(
        story(&events),
        "running user.message(One) user.interrupt idle(end_turn) running user.message(Two) \
         agent.message(Second.) idle(end_turn)"
    );
    assert_eq!(of_type(&events, "span.model_request_end").len(), 2);
}

#[tokio::test]
async fn content_that_a_history_cannot_hold_does_not_spoil_the_session() {
    let api = Api::start("otherwise: [think: Hm., say: Done.]").await;
    let mut old_model = agent(PLAIN);
    old_model["model"] = "claude-haiku-4-5".into();
    let session = api.session_from(api.session_body(old_model).await).await;
    let image = json!({ "type": "image", "source": { "type": "file", "file_id": "file_1" } });
    for content in [
        json!([]),
        json!([{ "type": "text", "text": " " }]),
        json!([{ "type": "new" }, image]),
    ] {
        let events = session
            .turn(&[json!({ "type": "user.message", "content": content })])
            .await;
        assert_eq!(
            story(&events[3..]),
            "agent.thinking agent.message(Done.) idle(end_turn)"
        );
    }
}

#[tokio::test]
async fn malformed_events_are_refused_with_their_place_and_none_is_taken() {
    let api = Api::start("otherwise: [say: Done.]").await;
    let session = api.session(PLAIN).await;
    let cases = [
        (json!(7), "field-invalid", "events.1:"),
        (
            json!({ "type": "user.message", "content": "Hi" }),
            "field-invalid",
            "events.1.content:",
        ),
        (
            json!({ "type": "user.message", "content": [{ "type": "text" }] }),
            "field-missing",
            "events.1.content.0.text:",
        ),
        (
            json!({ "type": "user.message", "content": [{ "type": "redacted" }] }),
            "event-redacted",
            "events.1.content.0.type:",
        ),
        (
            json!({ "type": "user.define_outcome" }),
            "event-not-faked",
            "events.1.type:",
        ),
    ];
    for (event, rule, path) in cases {
        let refusal = session
            .send(&[message("Hi"), event])
            .await
            .refused(400, rule);
        assert!(refusal.starts_with(path), "{refusal}");
    }
    session
        .send(&[json!({ "type": "user.interrupt", "session_thread_id": "sthr_0" })])
        .await
        .refused(404, "not-found");
    assert_eq!(story(&session.list("/events").await), "");
}

#[tokio::test]
async fn a_turn_that_never_stops_pausing_is_ended() {
    let pauses: String = (0..201)
        .map(|number| format!("say: P{number}., stop: pause_turn, "))
        .collect();
    let [first, second] = two_turns(&format!("[{pauses} say: End.]")).await;
    assert!(
        first.ends_with("(P199.) error(tool_use_limit_reached_error) idle(retries_exhausted)"),
        "{first}"
    );
    assert!(second.contains("(Second.)"));
}
