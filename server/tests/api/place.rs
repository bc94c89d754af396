//! Which steps play: the place in the script comes from the request's own history.

use std::collections::BTreeSet;

use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

const NUMBERED: &str = "
turns:
  - steps: [say: First.]
  - steps: [advisor: {advice: Go.}, say: Second.]
  - steps: [say: Third.]";

#[tokio::test]
async fn turns_play_in_order_and_consecutive_messages_are_one() {
    let (api, mut request) = (
        Api::playing(NUMBERED).await,
        asking([user("One"), user("and more")]),
    );
    for expected in ["First.", "Second.", "Third."] {
        assert_eq!(
            api.converse(&mut request).await["content"][0]["text"],
            expected
        );
        request.add(user("Next"));
    }
    let answer = api.post(&request).await;
    assert_eq!(
        (answer.rule(), answer.header("x-should-retry")),
        ("script-no-answer", "false")
    );
}

#[tokio::test]
async fn an_id_keeps_the_turns_number_when_the_start_is_cut_away() {
    let (api, mut request) = (Api::playing(NUMBERED).await, equipped());
    for _ in 0..2 {
        api.converse(&mut request).await;
        request.add(user("Next"));
    }
    request["messages"].as_array_mut().unwrap().drain(..2);
    assert_eq!(api.outline(&request).await, "Third. | end_turn");
}

#[tokio::test]
async fn a_matching_when_comes_before_the_numbered_entry_and_otherwise_last() {
    let api = Api::playing(
        r"
turns:
  - steps: [say: numbered]
  - {when: {user_says: limit}, steps: [say: said]}
  - {when: {user_matches: '^\d+$'}, steps: [say: matched]}
  - {when: {system_says: pirate, model: haiku}, steps: [say: both]}
  - {when: {model: claude-opus-5}, steps: [say: named]}
otherwise: [say: otherwise]",
    )
    .await;
    let pirate = greeting_with(json!({ "system": [text("Be a pirate.")] }));
    for (request, expected) in [
        (greeting(), "numbered"),
        (asking([user("Add a limit.")]), "said"),
        (
            asking([user([text("Add a limit."), text("42")])]),
            "matched",
        ),
        (greeting_with(json!({ "model": "claude-opus-5" })), "named"),
        (
            greeting_with(json!({ "model": "claude-opus-5-5" })),
            "numbered",
        ),
        (pirate.clone(), "numbered"),
        (pirate.with(json!({ "model": "claude-haiku-4-5" })), "both"),
        (
            asking([user("Add a limit."), assistant("Done."), user("Thanks")]),
            "otherwise",
        ),
    ] {
        assert_eq!(api.message(&request).await["content"][0]["text"], expected);
    }
}

#[tokio::test]
async fn an_entry_chosen_by_when_plays_on_after_its_tool_call() {
    let api = Api::playing(
        "{turns: [{when: {user_says: Hello}, steps: [tool: {name: look}, say: Seen.]}], otherwise: []}",
    )
    .await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    request["messages"][0] = user("A summary in place of the first message.");
    assert_eq!(api.outline(&request).await, "Seen. | end_turn");
}

#[tokio::test]
async fn a_text_only_pause_is_found_by_its_text_however_the_parts_are_merged() {
    let api = Api::playing(
        "otherwise: [say: Wait., stop: pause_turn, say: Wait., stop: pause_turn, say: Done.]",
    )
    .await;
    let resumed = async |parts: &[Value]| {
        api.outline(&asking([&[user("Hello")], parts].concat()))
            .await
    };
    assert_eq!(resumed(&[]).await, "Wait. | pause_turn");
    assert_eq!(resumed(&[assistant("Wait.")]).await, "Wait. | pause_turn");
    assert_eq!(
        resumed(&[assistant("Wait."), assistant("Wait.")]).await,
        "Done. | end_turn"
    );
    assert_eq!(
        resumed(&[assistant("Wait.\n\nWait.")]).await,
        "Done. | end_turn"
    );
    assert_eq!(
        api.post(&asking([user("Hello"), assistant("Other text")]))
            .await
            .rule(),
        "prefill"
    );
}

#[tokio::test]
async fn a_pause_after_a_finished_consultation_resumes_after_it() {
    for text_between in ["", "say: Noted.,"] {
        let script = format!(
            "otherwise: [advisor: {{advice: Go.}}, {text_between} stop: pause_turn, say: Done.]"
        );
        let (api, mut request) = (Api::playing(&script).await, equipped());
        assert_eq!(
            api.converse(&mut request).await["stop_reason"],
            "pause_turn"
        );
        assert_eq!(api.outline(&request).await, "Done. | end_turn");
    }
}

#[tokio::test]
async fn a_pause_straight_after_a_resumed_result_is_served_once() {
    let api = Api::playing(
        "otherwise: [advisor: {advice: Go., pause: true}, stop: pause_turn, say: Done.]",
    )
    .await;
    let mut request = equipped();
    for expected in [
        "advisor() | pause_turn",
        "advisor_result | pause_turn",
        "Done. | end_turn",
    ] {
        assert_eq!(outline(&api.converse(&mut request).await), expected);
    }
}

#[tokio::test]
async fn a_pause_on_the_result_of_a_deferred_call_resumes_after_it() {
    let api = Api::playing("otherwise: [together: [advisor: {advice: Go.}, tool: {name: look}], say: Noted., stop: pause_turn, say: Done.]").await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    assert_eq!(
        outline(&api.converse(&mut request).await),
        "advisor_result | Noted. | pause_turn"
    );
    assert_eq!(api.outline(&request).await, "Done. | end_turn");
}

#[tokio::test]
async fn with_no_script_every_turn_consults_the_advisor_if_offered_and_answers() {
    let api = Api::unscripted().await;
    let mut request = equipped();
    for _ in 0..2 {
        let played = outline(&api.converse(&mut request).await);
        assert!(
            played.starts_with("advisor() | advisor_result | This is Mockvisor's stock answer.")
        );
        assert!(played.ends_with("end_turn"));
        request.add(user("Next"));
    }
}

const SHORTEST_STOCK_ANSWER: &str =
    "This is Mockvisor's stock answer. Give it a script to choose what the model says.";

async fn stock_answer(api: &Api, request: &Value) -> String {
    let reply = api.message(request).await;
    assert_eq!(reply["stop_reason"], "end_turn");
    reply["content"][0]["text"].as_str().unwrap().into()
}

#[tokio::test]
async fn stock_answers_differ_by_prompt_and_seed_and_by_nothing_else() {
    let (api, restarted) = (Api::unscripted().await, Api::unscripted().await);
    let reseeded = Api::start(Server::builder().seed(1), Script::default()).await;
    let mut answers = BTreeSet::new();
    for number in 0..30 {
        let request = asking([user(format!("Question {number}"))]);
        let answer = stock_answer(&api, &request).await;
        assert_eq!(answer, stock_answer(&restarted, &request).await);
        assert_ne!(answer, stock_answer(&reseeded, &request).await);
        assert_eq!(
            mockvisor_server::internal::traffic::shorten_stock_answers(&answer),
            SHORTEST_STOCK_ANSWER
        );
        assert!(answers.insert(answer));
    }
    let lengths = || answers.iter().map(String::len);
    assert!(lengths().max().unwrap() > 2 * lengths().min().unwrap());
    for markdown in ["```", "\n- ", "**", "\n## ", "|---|"] {
        assert!(
            answers.iter().any(|answer| answer.contains(markdown)),
            "{markdown}"
        );
    }
}

#[tokio::test]
async fn a_stock_answer_leaves_out_the_filler_that_the_request_would_cut() {
    let api = Api::unscripted().await;
    for limit in [
        json!({ "max_tokens": 30 }),
        json!({ "stop_sequences": ["—"] }),
    ] {
        assert_eq!(
            stock_answer(&api, &greeting_with(limit)).await,
            SHORTEST_STOCK_ANSWER
        );
    }
}
