use serde_json::{Value, json};

use crate::client::*;

const ADVISED: &str =
    "otherwise: [say: Asking., advisor: {advice: Go slow., takes_ms: 75000}, say: Done.]";
const SLOW: &str = "turns:
  - steps: [advisor: {advice: Never heard., takes_ms: 86400000}, say: Went on.]
  - steps: [advisor: {advice: Heard.}, say: Second.]";

async fn first_turn(script: &str, advisor: &str) -> String {
    let api = Api::at_speed(script, AT_ONCE).await;
    story(&api.session(advisor).await.turn(&[message("Hi")]).await)
}

#[tokio::test]
async fn a_consultation_is_a_thread_that_delivers_its_advice_and_ends() {
    assert_eq!(
        first_turn(ADVISED, PLAIN).await,
        "running user.message(Hi) agent.message(Asking.) thread_created thread_running \
         agent.thread_message_received(Go slow.) thread_idle(end_turn) thread_terminated \
         agent.message(Done.) idle(end_turn)"
    );
}

#[tokio::test]
async fn redacted_advice_is_a_placeholder_that_only_the_transcript_opens() {
    let api = Api::at_speed(ADVISED, AT_ONCE).await;
    let session = api.session(REDACTING).await;
    let events = session.turn(&[message("Hi")]).await;
    let advice = of_type(&events, "agent.thread_message_received")[0];
    assert_eq!(advice["content"], json!([{ "type": "redacted" }]));
    assert_eq!(advice["from_agent_name"], "anthropic.advisor");
    assert!(
        !json!(session.list("/events").await)
            .to_string()
            .contains("Go slow")
    );

    let exchanges = api.sandbox.transcript().exchanges;
    let opened: Vec<_> = exchanges
        .iter()
        .filter_map(|one| one.response.advice.get(text(&advice["id"])))
        .collect();
    assert_eq!(
        opened,
        ["Go slow.", "Go slow."],
        "once for the stream and once for the list"
    );
}

#[tokio::test]
async fn late_advice_comes_after_its_thread_has_ended() {
    assert_eq!(
        first_turn(
            "otherwise: [advisor: {advice: Late., late: true}, say: Done.]",
            PLAIN
        )
        .await,
        "running user.message(Hi) thread_created thread_running thread_idle(end_turn) thread_terminated \
         agent.thread_message_received(Late.) agent.message(Done.) idle(end_turn)"
    );
}

#[tokio::test]
async fn a_failed_consultation_does_not_fail_the_turn() {
    assert_eq!(
        first_turn(
            "otherwise: [advisor: {error: overloaded}, say: Done.]",
            PLAIN
        )
        .await,
        "running user.message(Hi) thread_created thread_running thread_idle(retries_exhausted) \
         thread_terminated agent.message(Done.) idle(end_turn)"
    );
}

#[tokio::test]
async fn pauses_do_not_show() {
    let paused = "otherwise: [say: Asking., stop: pause_turn, advisor: {advice: Go slow., pause: true}, say: Done.]";
    assert_eq!(
        first_turn(paused, PLAIN).await,
        first_turn(ADVISED, PLAIN).await
    );
    let many = format!(
        "otherwise: [{} say: Done.]",
        "advisor: {advice: More.},".repeat(25)
    );
    assert_eq!(
        first_turn(&many, REDACTING)
            .await
            .matches("thread_message_received")
            .count(),
        25
    );
}

#[tokio::test]
async fn an_agent_without_an_advisor_skips_the_step() {
    let api = Api::start(ADVISED).await;
    let disabled = json!({ "type": "multiagent_20261001", "advisor": { "type": "disabled" } });
    let session = api
        .session_from(api.session_body(agent_with(disabled)).await)
        .await;
    assert_eq!(
        story(&session.turn(&[message("Hi")]).await),
        "running user.message(Hi) agent.message(Asking.) agent.message(Done.) idle(end_turn)"
    );
    assert!(api.notes().contains("Skipped `advisor`"));
}

#[tokio::test]
async fn the_advisors_tokens_count_on_its_thread_and_in_the_totals() {
    let script = "otherwise:
      - advisor: {advice: One., output_tokens: 1500, takes_ms: 2000}
      - advisor: {error: unavailable}
      - together: [advisor: {advice: Two., output_tokens: 40}, advisor: {advice: Three., output_tokens: 2}]
      - say: Done.";
    let api = Api::at_speed(script, AT_ONCE).await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    let threads = session.list("/threads").await;
    let outputs: Vec<&Value> = threads[1..]
        .iter()
        .map(|thread| &thread["usage"]["output_tokens"])
        .collect();
    assert_eq!(json!(outputs), json!([1500, 0, 40, 2]));

    let advisor = session
        .get(&format!("/threads/{}", text(&threads[1]["id"])))
        .await
        .ok();
    assert_eq!(
        advisor["agent"],
        json!({ "type": "advisor", "model": PLAIN })
    );
    assert_eq!(advisor["parent_thread_id"], threads[0]["id"]);
    assert_eq!(advisor["usage"]["active_seconds"], 2.0);
    assert_eq!(
        session.list("/threads?statuses[]=terminated").await,
        threads[1..]
    );

    let totals = session.get("").await.ok();
    for key in ["input_tokens", "output_tokens"] {
        let count = |usage: &Value| usage[key].as_u64().unwrap();
        let spans = of_type(&events, "span.model_request_end");
        assert!(spans.iter().all(|span| count(&span["model_usage"]) > 0));
        assert_eq!(
            count(&threads[0]["usage"]),
            spans
                .iter()
                .map(|span| count(&span["model_usage"]))
                .sum::<u64>()
        );
        assert_eq!(
            count(&totals["usage"]),
            threads
                .iter()
                .map(|thread| count(&thread["usage"]))
                .sum::<u64>()
        );
    }
}

#[tokio::test]
async fn the_advisor_thread_lists_its_own_events() {
    let api = Api::at_speed(ADVISED, AT_ONCE).await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    let thread = text(&of_type(&events, "session.thread_created")[0]["session_thread_id"]);
    assert_eq!(
        story(&session.list(&format!("/threads/{thread}/events")).await),
        "thread_running agent.thread_message_sent(Go slow.) thread_idle(end_turn) thread_terminated"
    );
}

#[tokio::test]
async fn an_interrupt_abandons_the_consultation_and_the_next_message_is_the_next_turn() {
    let api = Api::start(SLOW).await;
    let session = api.session(PLAIN).await;
    let mut stream = session.stream("/events/stream").await;
    session.send(&[message("Hi")]).await.ok();
    stream.until("session.thread_created").await;
    stream.until("session.thread_status_running").await;
    assert_eq!(session.get("").await.ok()["status"], "running");
    assert_eq!(session.list("/threads").await[1]["usage"], Value::Null);

    session.send(&[interrupt()]).await.ok();
    assert_eq!(
        story(&stream.until("session.status_idle").await),
        "user.interrupt thread_idle(end_turn) thread_terminated idle(end_turn)"
    );
    assert_eq!(
        session.list("/threads").await[1]["usage"]["output_tokens"],
        0
    );

    session.send(&[message("Again")]).await.ok();
    let second = story(&stream.until("session.status_idle").await);
    assert!(
        second.contains("received(Heard.)") && second.ends_with("(Second.) idle(end_turn)"),
        "{second}"
    );
    assert!(
        !json!(session.list("/events").await)
            .to_string()
            .contains("Never heard")
    );
}

#[tokio::test]
async fn an_interrupt_of_the_advisor_thread_lets_the_turn_go_on() {
    let api = Api::start(SLOW).await;
    let session = api.session(PLAIN).await;
    session.send(&[message("Hi")]).await.ok();
    let targeted = json!({ "type": "user.interrupt", "session_thread_id": session.list("/threads").await[1]["id"] });
    assert_eq!(
        story(&session.turn(std::slice::from_ref(&targeted)).await),
        "user.interrupt thread_idle(end_turn) thread_terminated agent.message(Went on.) idle(end_turn)"
    );
    let second = story(&session.turn(&[targeted, message("Again")]).await);
    assert!(
        second.starts_with("user.interrupt running user.message(Again)")
            && second.contains("(Second.)"),
        "{second}"
    );
}

#[tokio::test]
async fn a_message_sent_during_a_consultation_outlasts_an_interrupt() {
    let api = Api::start(SLOW).await;
    let session = api.session(PLAIN).await;
    session.send(&[message("Hi")]).await.ok();
    assert_eq!(
        session.send(&[message("Also")]).await.ok()["data"][0]["processed_at"],
        Value::Null
    );
    session.send(&[interrupt()]).await.ok();
    let all = story(&session.list("/events").await);
    assert!(
        all.contains("idle(end_turn) running user.message(Also)") && all.contains("(Second.)"),
        "{all}"
    );
}

#[tokio::test]
async fn a_message_sent_in_mid_turn_joins_it_with_no_second_idle() {
    let api = Api::start(SLOW).await;
    let session = api.session(PLAIN).await;
    session.send(&[message("Hi")]).await.ok();
    let advisor = session.list("/threads").await[1]["id"].clone();
    let end_consultation = json!({ "type": "user.interrupt", "session_thread_id": advisor });
    let events = session.turn(&[message("Also"), end_consultation]).await;
    let told = story(&events);
    assert!(
        told.contains("agent.message(Went on.) user.message(Also)")
            && told.ends_with("(Second.) idle(end_turn)"),
        "{told}"
    );
    assert!(of_type(&events, "session.status_running").is_empty());
}
