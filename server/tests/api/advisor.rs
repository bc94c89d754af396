//! The advisor tool, in the order of the vendor's page. Caching, quotas and batches have their own files.

use mockvisor_script::step::ADVISOR_ERRORS;
use serde_json::{Value, json};

use crate::support::*;

const PAUSE: &str = "otherwise: [say: Asking., advisor: {advice: Go., pause: true}, say: Done.]";
const MIXED: &str =
    "otherwise: [together: [advisor: {advice: Go.}, tool: {name: look}], say: Done.]";

#[tokio::test]
async fn a_consultation_is_an_empty_call_and_then_its_result() {
    let reply = Api::playing(CONSULT).await.message(&equipped()).await;
    let id = &reply["content"][0]["id"];
    let advice = json!({ "type": "advisor_result", "text": "Keep it simple." });
    let call = json!({ "type": "server_tool_use", "id": id, "name": "advisor", "input": {} });
    let result = json!({ "type": "advisor_tool_result", "tool_use_id": id, "content": advice });
    assert_eq!(reply["content"], json!([call, result, text("Done.")]));
}

#[tokio::test]
async fn every_documented_option_is_accepted() {
    let mark = json!({ "type": "ephemeral", "ttl": "1h" });
    let options = json!({
        "max_uses": 1, "max_tokens": 1024, "caching": mark, "cache_control": mark,
        "allowed_callers": ["direct"], "defer_loading": false, "strict": true,
    });
    let api = Api::playing(CONSULT).await;
    for options in [
        options,
        json!({ "max_uses": null, "max_tokens": null, "caching": null }),
    ] {
        assert_eq!(
            api.outline(&advised(options)).await,
            "advisor() | advisor_result | Done. | end_turn"
        );
    }
}

#[tokio::test]
async fn redacted_advice_is_taken_back_only_unchanged() {
    let (api, mut request) = (
        Api::playing(CONSULT).await,
        advised(json!({ "model": REDACTING_ADVISOR })),
    );
    let reply = api.converse(&mut request).await;
    assert_eq!(
        outline(&reply),
        "advisor() | advisor_redacted_result | Done. | end_turn"
    );
    assert!(!reply.to_string().contains("simple"));
    request.add(user("Go on"));
    api.message(&request).await;

    let blob = &mut request["messages"][1]["content"][1]["content"]["encrypted_content"];
    *blob = blob.as_str().unwrap().replacen('E', "F", 1).into();
    assert_eq!(api.post(&request).await.rule(), "advisor-blob");
}

#[tokio::test]
async fn advice_scripted_as_unreadable_is_refused_when_it_comes_back() {
    let api = Api::playing("otherwise: [advisor: {advice: Go., unreadable: true}]").await;
    let mut request = advised(json!({ "model": REDACTING_ADVISOR }));
    api.converse(&mut request).await;
    request.add(user("Go on"));
    assert_eq!(api.post(&request).await.rule(), "advisor-blob");
}

#[tokio::test]
async fn a_failed_call_leaves_the_request_a_success_and_bills_no_advisor() {
    for code in ADVISOR_ERRORS {
        let api = Api::playing(&format!(
            "otherwise: [advisor: {{error: {code}}}, say: Done.]"
        ))
        .await;
        let reply = api.message(&equipped()).await;
        assert_eq!(
            outline(&reply),
            format!("advisor() | {code} | Done. | end_turn")
        );
        assert_eq!(
            reply["content"][1]["content"]["type"],
            "advisor_tool_result_error"
        );
        assert_eq!(iteration_types(&reply), ["message", "message"]);
    }
}

#[tokio::test]
async fn a_transcript_over_the_advisors_window_is_too_long_by_itself() {
    let (api, mut request) = (Api::playing(CONSULT).await, equipped());
    let room = 1_000_000
        - api.count_tokens(&request).await.success()["input_tokens"]
            .as_u64()
            .unwrap();
    request["system"] = "a".repeat((room as usize - 100) * 33 / 10).into();
    assert_eq!(
        api.outline(&request).await,
        "advisor() | prompt_too_long | Done. | end_turn"
    );
}

#[tokio::test]
async fn max_uses_counts_in_each_request_afresh() {
    let api = Api::playing(
        "otherwise: [advisor: {advice: A}, advisor: {advice: B}, tool: {name: look}, advisor: {advice: C}]",
    )
    .await;
    let mut request = advised(json!({ "max_uses": 1 }));
    let reply = api.converse(&mut request).await;
    assert_eq!(
        outline(&reply),
        "advisor() | advisor_result | advisor() | max_uses_exceeded | look() | tool_use"
    );
    request.add(results(&reply));
    assert_eq!(
        api.outline(&request).await,
        "advisor() | advisor_result | end_turn"
    );
}

#[tokio::test]
async fn a_pending_call_counts_against_the_request_that_runs_it() {
    let api =
        Api::playing("otherwise: [advisor: {advice: A, pause: true}, advisor: {advice: B}]").await;
    let mut request = advised(json!({ "max_uses": 1 }));
    api.converse(&mut request).await;
    assert_eq!(
        api.outline(&request).await,
        "advisor_result | advisor() | max_uses_exceeded | end_turn"
    );
}

#[tokio::test]
async fn only_the_tools_own_cap_cuts_advice_and_gives_it_a_stop_reason() {
    let api = Api::playing("otherwise: [advisor: {advice: abcdefgh, output_tokens: 2048}]").await;
    let advice = async |request: Value| {
        let reply = api.message(&request).await;
        let content = &reply["content"][1]["content"];
        json!([
            content["text"],
            content.get("stop_reason"),
            reply["usage"]["iterations"][1]["output_tokens"]
        ])
    };
    let cut = "abcd\n\n[Advisor output truncated at max_tokens=1024.]";
    assert_eq!(
        advice(advised(json!({ "max_tokens": 1024 }))).await,
        json!([cut, "max_tokens", 1024])
    );
    assert_eq!(
        advice(advised(json!({ "max_tokens": 2048 }))).await,
        json!(["abcdefgh", "end_turn", 2048])
    );
    assert_eq!(
        advice(equipped().with(json!({ "max_tokens": 64 }))).await,
        json!(["abcdefgh", null, 2048])
    );
}

#[tokio::test]
async fn the_tool_may_be_dropped_while_its_blocks_stay() {
    let (api, mut request) = (Api::playing(CONSULT).await, equipped());
    api.converse(&mut request).await;
    request.add(user("Go on"));
    assert_eq!(
        api.outline(&request.with(json!({ "tools": [] }))).await,
        "Done. | end_turn"
    );
}

#[tokio::test]
async fn a_paused_call_runs_on_resume_and_the_turn_may_pause_again() {
    let api = Api::playing(
        "otherwise: [advisor: {advice: A, pause: true}, advisor: {advice: B, pause: true}, say: Done.]",
    )
    .await;
    let mut request = equipped();
    let first = api.converse(&mut request).await;
    assert_eq!(outline(&first), "advisor() | pause_turn");
    let second = api.converse(&mut request).await;
    assert_eq!(outline(&second), "advisor_result | advisor() | pause_turn");
    assert_eq!(
        second["content"][0]["tool_use_id"],
        first["content"][0]["id"]
    );
    assert_ne!(second["id"], first["id"]);
    let third = api.message(&request).await;
    assert_eq!(outline(&third), "advisor_result | Done. | end_turn");
    assert_eq!(third["content"][0]["content"]["text"], "B");
}

#[tokio::test]
async fn a_pause_must_be_resumed_with_the_tool_and_nothing_new() {
    let (api, mut request) = (Api::playing(PAUSE).await, equipped());
    api.converse(&mut request).await;
    assert_eq!(
        api.post(&request.clone().with(json!({ "tools": [] })))
            .await
            .rule(),
        "server-tool-removed"
    );
    request.add(user("Continue"));
    assert_eq!(api.post(&request).await.rule(), "server-result-missing");
}

#[tokio::test]
async fn a_call_beside_a_client_call_runs_at_the_start_of_the_next_request() {
    let (api, mut request) = (Api::playing(MIXED).await, equipped());
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "advisor() | look() | tool_use");
    request.add(results(&reply));
    assert_eq!(
        outline(&api.converse(&mut request).await),
        "advisor_result | Done. | end_turn"
    );
    request.add(user("Again"));
    assert_eq!(api.outline(&request).await, "advisor() | look() | tool_use");
}

#[tokio::test]
async fn beside_a_pending_call_only_the_client_calls_are_answered() {
    let (api, mut request) = (Api::playing(MIXED).await, equipped());
    let reply = api.converse(&mut request).await;
    let [invented, real] = [0, 1].map(|index| result(reply["content"][index]["id"].clone()));
    for (content, rule) in [
        ([real.clone(), text("Hurry.")], "server-result-missing"),
        ([text("Hurry."), real.clone()], "tool-result-missing"),
        ([real, invented], "tool-result-orphan"),
    ] {
        let mut request = request.clone();
        request.add(user(content));
        assert_eq!(api.post(&request).await.rule(), rule);
    }
}

#[tokio::test]
async fn a_stream_holds_only_pings_between_the_call_and_its_whole_result() {
    for (takes_ms, pings) in [(30_000, ""), (60_000, "ping "), (60_001, "ping ping ")] {
        let api = Api::playing(&format!(
            "otherwise: [advisor: {{advice: Go., takes_ms: {takes_ms}}}]"
        ))
        .await;
        let call = "message_start [server_tool_use ping input_json_delta ]";
        let expected = format!("{call} {pings}[advisor_tool_result ] message_delta message_stop");
        assert_eq!(api.stream(&equipped()).await.order(), expected);
    }
}

#[tokio::test]
async fn usage_sums_the_executors_iterations_alone() {
    let api = Api::playing(CONSULT).await;
    let reply = api.message(&equipped()).await;
    assert_eq!(
        iteration_types(&reply),
        ["message", "advisor_message", "message"]
    );
    let usage = &reply["usage"];
    assert_eq!(usage["iterations"][1]["model"], PLAIN_ADVISOR);
    let count = |index: usize, key: &str| usage["iterations"][index][key].as_u64().unwrap();
    for key in ["input_tokens", "output_tokens"] {
        assert_eq!(usage[key], count(0, key) + count(2, key));
    }
    assert!(count(2, "input_tokens") > count(0, "input_tokens") + count(0, "output_tokens"));

    let events = api.stream(&equipped()).await.events();
    assert_eq!(
        events[0]["message"]["usage"]["input_tokens"],
        count(0, "input_tokens")
    );
    assert_eq!(
        events[events.len() - 2]["usage"]["input_tokens"],
        usage["input_tokens"]
    );
}

#[tokio::test]
async fn iterations_are_listed_when_the_advisor_is_offered_even_if_not_called() {
    let api = Api::playing("otherwise: [say: Hi.]").await;
    assert_eq!(
        iteration_types(&api.message(&equipped()).await),
        ["message"]
    );
    assert_eq!(
        api.message(&greeting()).await["usage"].get("iterations"),
        None
    );
}

#[tokio::test]
async fn tool_choice_forces_a_consultation_even_with_adaptive_thinking() {
    let forced = json!({ "tool_choice": { "type": "tool", "name": "advisor" }, "thinking": { "type": "adaptive" } });
    let api = Api::playing("otherwise: [say: Done.]").await;
    assert_eq!(
        api.outline(&equipped().with(forced)).await,
        "advisor() | advisor_result | Done. | end_turn"
    );
}

#[tokio::test]
async fn a_reminder_after_the_tool_results_stays_in_the_turn() {
    let api = Api::playing("turns: [steps: [tool: {name: look}, advisor: {advice: Go.}]]").await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    request.add(user("You have not asked the advisor yet."));
    assert_eq!(
        api.outline(&request).await,
        "advisor() | advisor_result | end_turn"
    );
}

#[tokio::test]
async fn a_finished_turn_sent_back_last_is_a_prefill() {
    let (api, mut request) = (Api::playing(PAUSE).await, equipped());
    api.converse(&mut request).await;
    api.converse(&mut request).await;
    assert_eq!(api.post(&request).await.rule(), "prefill");
}

#[tokio::test]
async fn count_tokens_is_the_first_iterations_input_with_advice_in_either_form() {
    let api = Api::playing(CONSULT).await;
    let mut counts = Vec::new();
    for model in [PLAIN_ADVISOR, REDACTING_ADVISOR] {
        let mut request = advised(json!({ "model": model }));
        api.converse(&mut request).await;
        request.add(user("Go on"));
        let first = api.message(&request).await["usage"]["iterations"][0]["input_tokens"].take();
        let counted = api
            .count_tokens(&request.with(json!({ "max_tokens": null })))
            .await
            .success();
        assert_eq!(counted, json!({ "input_tokens": first }));
        counts.push(first);
    }
    assert_eq!(counts[0], counts[1]);
}

#[tokio::test]
async fn count_tokens_applies_the_rules_but_counts_past_the_window() {
    let api = Api::unscripted().await;
    assert_eq!(
        api.count_tokens(&advised(json!({ "model": "claude-sonnet-4-6" })))
            .await
            .rule(),
        "advisor-pair"
    );
    let huge = asking([user(long_text().repeat(100))]).with(json!({ "model": "claude-haiku-4-5" }));
    assert!(api.count_tokens(&huge).await.success()["input_tokens"].as_u64() > Some(200_000));
}

#[tokio::test]
async fn clearing_tool_uses_beside_the_advisor_gets_a_note() {
    let api = Api::playing(CONSULT).await;
    let edits =
        json!({ "context_management": { "edits": [{ "type": "clear_tool_uses_20250919" }] } });
    assert_eq!(
        api.message(&equipped().with(edits)).await["context_management"],
        json!({ "applied_edits": [] })
    );
    assert!(api.notes().contains("not fully compatible"));
}

#[tokio::test]
async fn without_a_cap_the_advisors_own_output_limit_cuts_the_advice() {
    let api =
        Api::playing("otherwise: [advisor: {advice: First half then., output_tokens: 256000}]")
            .await;
    let reply = api.message(&equipped()).await;
    assert_eq!(reply["usage"]["iterations"][1]["output_tokens"], 128_000);
    assert_eq!(
        reply["content"][1]["content"],
        json!({ "type": "advisor_result", "text": "First ha" })
    );
}
