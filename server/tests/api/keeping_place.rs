//! A script keeps its place in an app that manages its own history.

use serde_json::{Value, json};

use crate::support::*;

fn saying(texts: &[&str]) -> String {
    let turns: Value = texts
        .iter()
        .map(|text| json!({ "steps": [{ "say": text }] }))
        .collect();
    json!({ "turns": turns, "templates": true }).to_string()
}

async fn text_of(api: &Api, messages: &[Value]) -> String {
    let reply = api.message(&asking(messages)).await;
    reply["content"][0]["text"].as_str().unwrap().into()
}

/// Asks each question with only the last three messages.
async fn windowed(api: &Api, questions: &[&str]) -> Vec<String> {
    let (mut messages, mut answers) = (Vec::new(), Vec::new());
    for question in questions {
        messages.push(user(*question));
        let answer = text_of(api, &messages[messages.len().saturating_sub(3)..]).await;
        messages.push(assistant(answer.as_str()));
        answers.push(answer);
    }
    answers
}

const FIVE: [&str; 5] = [
    "Answer 0.",
    "Answer 1.",
    "Answer 2.",
    "Answer 3.",
    "Answer 4.",
];

#[tokio::test]
async fn a_window_of_three_messages_gets_each_answer_in_turn() {
    let api = Api::playing(&saying(&FIVE)).await;
    for _conversation in 0..2 {
        assert_eq!(windowed(&api, &["Next"; 5]).await, FIVE);
    }
    assert!(
        api.exchanges()
            .iter()
            .all(|exchange| exchange.notes.is_empty())
    );
}

#[tokio::test]
async fn a_restarted_fake_knows_the_scripts_own_texts() {
    let api = Api::playing(&saying(&FIVE)).await;
    let window = [user("Next"), assistant(" Answer\n2. "), user("Next")];
    assert_eq!(text_of(&api, &window).await, "Answer 3.");
}

#[tokio::test]
async fn answers_that_a_template_made_or_that_repeat_are_known_by_what_was_served() {
    let api = Api::playing(&saying(&[
        "{{ user }}?",
        "OK.",
        "OK.",
        "{{ user }}!",
        "End.",
    ]))
    .await;
    let answers = windowed(&api, &["a", "b", "c", "d", "e"]).await;
    assert_eq!(answers, ["a?", "OK.", "OK.", "d!", "End."]);
}

#[tokio::test]
async fn an_answer_that_the_app_cut_short_is_known_by_its_question() {
    let api = Api::playing(&saying(&FIVE)).await;
    windowed(&api, &["a", "b", "c"]).await;
    let window = [user("c"), assistant("Ans [interrupted]"), user("d")];
    assert_eq!(text_of(&api, &window).await, "Answer 3.");
}

#[tokio::test]
async fn a_history_that_fits_two_turns_gets_a_note() {
    let api = Api::playing(&saying(&["OK.", "OK.", "End."])).await;
    windowed(&api, &["Next"; 3]).await;
    assert!(
        api.notes()
            .contains("fits turn 2, which played, and also turn 3")
    );
}

#[tokio::test]
async fn a_summary_that_keeps_nothing_of_the_fakes_gets_a_note() {
    let api = Api::playing(&saying(&FIVE)).await;
    windowed(&api, &["a", "b", "c"]).await;
    let acknowledged = [user("We talked."), assistant("I see."), user("d")];
    for history in [&acknowledged[..], &[user("We talked. d")]] {
        text_of(&api, history).await;
        assert!(api.notes().contains("cannot tell"), "{history:?}");
    }
}

#[tokio::test]
async fn a_summary_that_the_script_wrote_leads_on_to_the_next_turn() {
    let (first, summary, last) = (
        "steps: [say: First.]",
        "steps: [say: We have met.]",
        "steps: [say: Last.]",
    );
    for turns in [
        format!("{first}, {summary}, {last}"),
        format!("{first}, {{when: {{user_says: Sum}}, {summary}}}, {last}"),
        format!("{first}, {last}, {{when: {{user_says: Sum}}, {summary}}}"),
    ] {
        let api = Api::playing(&format!("turns: [{turns}]")).await;
        let summary = windowed(&api, &["Hello", "Sum it up"]).await.remove(1);
        let next = [user(format!("<summary>{summary}</summary> Go on"))];
        assert_eq!(text_of(&api, &next).await, "Last.", "{turns}");
        assert!(api.notes().contains("quotes an earlier answer"));
    }
}

#[tokio::test]
async fn a_prompt_that_dictates_the_answer_is_no_summary() {
    let api = Api::playing(&saying(&FIVE)).await;
    for _ in 0..2 {
        assert_eq!(windowed(&api, &["Say: Answer 0."]).await, ["Answer 0."]);
    }
}

const INTERRUPTIBLE: &str = r"
templates: true
turns:
  - when: {user_says: Hello}
    steps: [tool: {name: run}, say: Ran.]
  - when: {user_matches: 'look at (?<what>\w+)'}
    steps: [tool: {name: look}, say: 'Saw {{ what }}.']
  - steps: [say: Third.]";

/// Answers the reply's calls, and adds these words.
fn results_and(reply: &Value, words: &str) -> Value {
    let mut message = results(reply);
    message["content"].as_array_mut().unwrap().push(text(words));
    message
}

#[tokio::test]
async fn words_after_a_result_start_the_entry_that_they_match() {
    let (api, mut request) = (Api::playing(INTERRUPTIBLE).await, equipped());
    let reply = api.converse(&mut request).await;
    request.add(results_and(&reply, "No, look at this."));
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "look() | tool_use");
    request.add(results_and(&reply, "Mind the time."));
    assert_eq!(
        outline(&api.converse(&mut request).await),
        "Saw this. | end_turn"
    );
    request.add(user("Next"));
    assert_eq!(api.outline(&request).await, "Third. | end_turn");
}

#[tokio::test]
async fn a_reminder_goes_on_with_the_turn_even_if_it_repeats_the_task() {
    for (reminder, is_noted) in [("Mind the time.", false), ("The task: Hello", true)] {
        let (api, mut request) = (Api::playing(INTERRUPTIBLE).await, equipped());
        let reply = api.converse(&mut request).await;
        request.add(results_and(&reply, reminder));
        assert_eq!(api.outline(&request).await, "Ran. | end_turn");
        assert_eq!(api.notes().contains("taken for a reminder"), is_noted);
    }
}

#[tokio::test]
async fn an_interruption_leaves_no_numbered_entry_out() {
    let api = Api::playing(
        "turns: [steps: [tool: {name: run}, say: Ran.], steps: [say: Second.], {when: {user_says: Stop}, steps: [say: Stopped.]}]",
    )
    .await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    request.add(user("Stop"));
    assert_eq!(
        outline(&api.converse(&mut request).await),
        "Stopped. | end_turn"
    );
    request.add(user("Next"));
    assert_eq!(api.outline(&request).await, "Second. | end_turn");
}

#[tokio::test]
async fn a_branch_whose_result_has_been_removed_gets_a_note() {
    let script = "
otherwise:
  - tool: {name: run}
  - compact: {summary: Short.}
  - tool: {name: look}
  - if: {tool: run, result_says: ok, then: [say: Green.], else: [say: Red.]}";
    let api = Api::playing(script).await;
    let edits = json!({ "context_management": { "edits": [{ "type": "compact_20260112" }] } });
    let mut request = equipped().with(edits);
    for _ in 0..2 {
        let reply = api.converse(&mut request).await;
        request.add(results(&reply));
    }
    assert_eq!(api.outline(&request).await, "Green. | end_turn");
    assert_eq!(api.notes(), "");
    request["messages"].as_array_mut().unwrap().drain(..3);
    assert_eq!(api.outline(&request).await, "Red. | end_turn");
    assert!(
        api.notes()
            .contains("The `if` at otherwise.3 found no tool result")
    );
}

#[tokio::test]
async fn a_raw_compaction_is_the_only_one_and_keeps_the_place() {
    let api = Api::playing(
        "
turns:
  - steps: [say: First.]
  - steps: [raw: {type: compaction, content: Short.}, raw: {type: tool_use, id: toolu_a, name: run, input: {}}, say: Second.]",
    )
    .await;
    let edit = json!({ "type": "compact_20260112", "trigger": { "type": "input_tokens", "value": 50_000 } });
    let mut request = equipped().with(json!({
        "context_management": { "edits": [edit] },
        "messages": [user("Hello"), assistant("First."), user(long_text().repeat(30))],
    }));
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "compaction | run() | tool_use");
    request.add(results(&reply));
    request["messages"].as_array_mut().unwrap().drain(..3);
    assert_eq!(api.outline(&request).await, "Second. | end_turn");
}
