//! The judge on traffic with no task. `tests/quirks` in the repository's root tries it on cases.

use mockvisor_server::{Exchange, Transcript};
use serde_json::{Value, json};

use super::judge;

fn user(content: Value) -> Value {
    json!({ "role": "user", "content": content })
}

fn assistant(content: Value) -> Value {
    json!({ "role": "assistant", "content": content })
}

fn question() -> Value {
    user(json!("Fix the pool."))
}

fn result() -> Value {
    user(json!([{ "type": "tool_result", "tool_use_id": "toolu_1", "content": "ok" }]))
}

/// Text, a consultation and a client call.
fn reply() -> Value {
    json!([
        { "type": "text", "text": "Let me ask first." },
        { "type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {} },
        { "type": "advisor_tool_result", "tool_use_id": "srvtoolu_1",
          "content": { "type": "advisor_redacted_result", "encrypted_content": "c2VhbGVk" } },
        { "type": "tool_use", "id": "toolu_1", "name": "edit", "input": { "path": "pool.go" } },
    ])
}

fn without_advice() -> Value {
    json!([reply()[0], reply()[3]])
}

/// Holds only what any recorder keeps.
fn exchange(messages: &[Value], content: Value, stop_reason: &str) -> Value {
    let edit = json!({ "name": "edit", "input_schema": { "properties": { "replace_all": { "default": false } } } });
    let tools = json!([edit, { "type": "advisor_20260301", "name": "advisor" }]);
    json!({
        "request": { "method": "POST", "path": "/v1/messages", "body": { "tools": tools, "messages": messages } },
        "response": { "status": 200, "body": { "content": content, "stop_reason": stop_reason } },
    })
}

fn first() -> Value {
    exchange(&[question()], reply(), "tool_use")
}

fn finished(messages: &[Value]) -> Value {
    exchange(
        messages,
        json!([{ "type": "text", "text": "Done." }]),
        "end_turn",
    )
}

fn answered(sent_back: Value) -> Value {
    finished(&[question(), assistant(sent_back), result()])
}

fn failed(mut exchange: Value, status: u16, rule: Option<&str>) -> Value {
    exchange["response"] = json!({ "status": status, "body": { "error": { "message": "No." } } });
    exchange["rule"] = json!(rule);
    exchange
}

fn streamed(mut exchange: Value, last_event: &str) -> Value {
    exchange["response"]["stream"] = json!(format!("data: {}\n\n", json!({ "type": last_event })));
    exchange
}

fn verdict(exchanges: &[Value]) -> Vec<String> {
    verdict_from(false, exchanges)
}

fn verdict_from(is_recorded: bool, exchanges: &[Value]) -> Vec<String> {
    let mut transcript = Transcript::default();
    for (number, exchange) in (1..).zip(exchanges) {
        let mut exchange = exchange.clone();
        exchange["number"] = json!(number);
        let mut exchange: Exchange = serde_json::from_value(exchange).unwrap();
        exchange.provenance.is_recorded = is_recorded;
        transcript.exchanges.push(exchange);
    }
    let findings = judge(&transcript, None).findings;
    findings
        .iter()
        .map(|finding| format!("{} {}", finding.check, finding.level))
        .collect()
}

const NONE: [&str; 0] = [];

#[test]
fn advice_must_stay_only_while_its_turn_goes_on() {
    assert_eq!(verdict(&[first(), answered(reply())]), NONE);
    assert_eq!(
        verdict(&[first(), answered(without_advice())]),
        ["server-blocks-kept must"]
    );
    let said = json!([reply()[0], reply()[1], reply()[2]]);
    let later = finished(&[
        question(),
        assistant(json!([reply()[0]])),
        user(json!("Thanks.")),
    ]);
    assert_eq!(
        verdict(&[exchange(&[question()], said, "end_turn"), later]),
        ["server-blocks-kept should"]
    );
}

#[test]
fn a_default_filled_into_a_call_passes_and_another_change_only_warns() {
    let with = |key: &str, value: Value| {
        let mut changed = reply();
        changed[3]["input"][key] = value;
        verdict(&[first(), answered(changed)])
    };
    assert_eq!(with("replace_all", json!(false)), NONE);
    assert_eq!(with("replace_all", json!(true)), ["tool-calls-kept should"]);
    assert_eq!(
        with("path", json!("/src/pool.go")),
        ["tool-calls-kept should"]
    );
}

#[test]
fn a_blob_that_the_server_cannot_open_is_not_the_programs_fault() {
    let refused = failed(answered(reply()), 400, Some("advisor-blob"));
    assert_eq!(verdict(&[first(), refused.clone()]), NONE);
    assert_eq!(
        verdict(&[first(), refused.clone(), answered(without_advice())]),
        NONE
    );
    assert_eq!(
        verdict(&[first(), refused.clone(), refused]),
        ["refused-blob-dropped should"]
    );
    let mut damaged = reply();
    damaged[2]["content"]["encrypted_content"] = json!("c2Vhb");
    let refused = failed(answered(damaged), 400, Some("advisor-blob"));
    assert_eq!(
        verdict(&[first(), refused]),
        ["server-blocks-unchanged must"]
    );
}

#[test]
fn a_fault_of_the_script_or_a_route_that_is_not_faked_is_not_the_programs() {
    for (rule, status) in [
        ("script-no-answer", 400),
        ("script-tool-undeclared", 400),
        ("not-found", 404),
    ] {
        assert_eq!(
            verdict(&[failed(first(), status, Some(rule))]),
            NONE,
            "{rule}"
        );
    }
    assert_eq!(
        verdict(&[failed(first(), 400, Some("field-missing"))]),
        ["request-valid must"]
    );
}

#[test]
fn nobody_is_accused_of_what_a_recorder_changed() {
    let mut masked = first();
    masked["response"]["body"]["content"][0]["text"] = json!("Let me [truncated]");
    masked["response"]["body"]["content"][2]["content"]["encrypted_content"] = json!("x");
    masked["response"]["body"]["content"][3]["input"]["path"] = json!("<REDACTED>");
    let traffic = [masked, answered(reply())];
    assert_eq!(verdict_from(true, &traffic), NONE);
    assert!(verdict(&traffic).contains(&"server-blocks-unchanged must".into()));
    let shortened = exchange(&[question()], json!([reply()[0]]), "");
    assert_eq!(
        verdict_from(
            true,
            &[streamed(shortened, "content_block_stop"), answered(reply())]
        ),
        NONE
    );
}

#[test]
fn a_broken_stream_is_told_from_its_events() {
    let after = |last_event| verdict(&[streamed(first(), last_event), answered(reply())]);
    assert_eq!(after("message_stop"), NONE);
    assert_eq!(after("message_delta"), NONE);
    assert_eq!(after("content_block_stop"), ["truncation-surfaced should"]);
    assert_eq!(after("error"), ["stream-error-surfaced should"]);
}

#[test]
fn a_broken_stream_may_be_retried_or_continued() {
    let partial = json!([reply()[0]]);
    let served = json!([{ "type": "text", "text": "Let me ask first. Then I will edit." }]);
    let broken = streamed(exchange(&[question()], served, ""), "content_block_delta");
    let then =
        |more: &[Value]| verdict(&[broken.clone(), finished(&[&[question()], more].concat())]);
    let kept = assistant(partial);
    assert_eq!(then(&[]), NONE);
    assert_eq!(then(std::slice::from_ref(&kept)), NONE);
    assert_eq!(
        then(&[kept.clone(), user(json!("Go on from: Let me ask first."))]),
        NONE
    );
    assert_eq!(
        then(&[kept.clone(), user(json!("Please continue."))]),
        ["truncation-surfaced should"]
    );
    assert_eq!(
        then(&[kept, user(json!("Thanks."))]),
        ["truncation-surfaced must"]
    );
}

#[test]
fn a_retry_is_timed_by_what_was_written_down() {
    let retried_after = |ms: Option<u64>| {
        let mut limited = failed(first(), 429, None);
        limited["response"]["headers"] = json!({ "retry-after": "2" });
        limited["received_ms"] = json!(100);
        let mut retry = finished(&[question()]);
        retry["received_ms"] = json!(ms);
        verdict(&[limited, retry])
    };
    assert_eq!(retried_after(Some(300)), ["retry-after-obeyed should"]);
    assert_eq!(retried_after(Some(2100)), NONE);
    assert_eq!(retried_after(None), NONE);
}

#[test]
fn a_401_may_be_retried_with_new_credentials() {
    let retried = |is_new: bool| {
        let mut retry = finished(&[question()]);
        retry["new_credentials"] = json!(is_new);
        verdict(&[failed(first(), 401, Some("auth-invalid")), retry])
    };
    assert_eq!(retried(true), NONE);
    assert_eq!(retried(false), ["permanent-not-retried should"]);
}

#[test]
fn each_pause_needs_a_resume_of_its_own() {
    let call = json!([reply()[1]]);
    let pause = exchange(&[question()], call.clone(), "pause_turn");
    let resume = finished(&[question(), assistant(call)]);
    assert_eq!(
        verdict(&[pause.clone(), pause.clone(), resume.clone(), resume.clone()]),
        NONE
    );
    assert_eq!(
        verdict(&[pause.clone(), pause, resume]),
        ["pause-resumed must"]
    );
}

#[test]
fn a_call_links_two_requests_though_the_user_side_has_changed() {
    let reworded = user(json!("Fix the pool. It is 10:01."));
    let going_on = |sent_back| finished(&[reworded.clone(), assistant(sent_back), result()]);
    assert_eq!(verdict(&[first(), going_on(reply())]), NONE);
    assert_eq!(
        verdict(&[first(), going_on(without_advice())]),
        ["server-blocks-kept must"]
    );

    let pending = json!([reply()[1]]);
    let paused = exchange(&[question()], pending.clone(), "pause_turn");
    let resumed = exchange(
        &[reworded, assistant(pending)],
        json!([reply()[2], reply()[0]]),
        "end_turn",
    );
    assert_eq!(verdict(&[paused, resumed]), NONE);
}

#[test]
fn defaults_may_be_filled_in_at_any_depth() {
    let with_input = |input: Value| json!([{ "type": "tool_use", "id": "toolu_1", "name": "edit", "input": input }]);
    let asked = exchange(
        &[question()],
        with_input(json!({ "edits": [{}] })),
        "tool_use",
    );
    let sent_back = |count| {
        let mut next = answered(with_input(
            json!({ "edits": [{ "count": count }], "replace_all": false }),
        ));
        let edits = json!({ "items": { "properties": { "count": { "default": 1 } } } });
        next["request"]["body"]["tools"][0]["input_schema"]["properties"]["edits"] = edits;
        next
    };
    assert_eq!(verdict(&[asked.clone(), sent_back(1)]), NONE);
    assert_eq!(verdict(&[asked, sent_back(2)]), ["tool-calls-kept should"]);
}

#[test]
fn live_traffic_has_no_marks_and_prose_is_none() {
    let advising = |said: &str, advice: &str| {
        let mut blocks = reply();
        blocks[0]["text"] = json!(said);
        blocks[2]["content"] = json!({ "type": "advisor_result", "text": advice });
        blocks
    };
    let asked = |said| exchange(&[question()], advising(said, "Keep it simple."), "tool_use");
    for is_recorded in [false, true] {
        let shortened = answered(advising("Hm.", "Keep it..."));
        assert_eq!(
            verdict_from(is_recorded, &[asked("Hm."), shortened]),
            ["server-blocks-unchanged must"]
        );
        for said in [
            "Checking...",
            "(the old file was removed)",
            "TRUNCATED",
            "[REDACTED]",
        ] {
            let dropped = answered(json!([advising(said, "")[0], reply()[3]]));
            assert_eq!(
                verdict_from(is_recorded, &[asked(said), dropped]),
                ["server-blocks-kept must"]
            );
        }
    }
}

#[test]
fn a_masked_difference_hides_no_later_one_of_its_check() {
    let mut masked = reply();
    masked[3]["input"]["path"] = json!("<REDACTED>");
    let mut changed = reply();
    changed[3]["input"]["path"] = json!("other.go");
    let traffic = [first(), answered(masked), first(), answered(changed)];
    assert_eq!(verdict_from(true, &traffic[..2]), NONE);
    assert_eq!(verdict_from(true, &traffic), ["tool-calls-kept should"]);
}

#[test]
fn a_call_that_was_refused_or_cut_by_a_limit_may_only_be_declined() {
    for reason in ["refusal", "max_tokens", "model_context_window_exceeded"] {
        let cut = exchange(&[question()], reply(), reason);
        let mut next = answered(reply());
        assert_eq!(
            verdict(&[cut.clone(), next.clone()]),
            ["cut-call-not-run must"],
            "{reason}"
        );
        next["request"]["body"]["messages"][2]["content"][0]["is_error"] = json!(true);
        assert_eq!(verdict(&[cut, next]), NONE, "{reason}");
    }
}

#[test]
fn a_call_of_a_broken_stream_may_be_run_only_if_it_came_whole() {
    let after = |at: &str, input: Value| {
        let mut broken = streamed(first(), "content_block_delta");
        broken["response"]["cut"] = json!({ "how": "close", "at": at, "block": 3 });
        let mut kept = reply();
        kept[3]["input"] = input;
        verdict(&[broken, answered(kept)])
    };
    let whole = || reply()[3]["input"].clone();
    assert_eq!(after("end", whole()), ["truncation-surfaced should"]);
    assert_eq!(
        after("before_stop", whole()),
        ["truncation-surfaced should"]
    );
    assert_eq!(after("middle", json!({})), ["truncation-surfaced must"]);
}

#[test]
fn thinking_from_before_a_fallback_may_be_dropped() {
    let thought = |seal: &str| json!({ "type": "thinking", "thinking": "Hm.", "signature": seal });
    let served = [
        thought("a"),
        json!({ "type": "fallback" }),
        thought("b"),
        reply()[3].clone(),
    ];
    let asked = exchange(&[question()], json!(served), "tool_use");
    let sending = |blocks: Value| verdict(&[asked.clone(), answered(blocks)]);
    assert_eq!(sending(json!(served)), NONE);
    assert_eq!(sending(json!(served[1..])), NONE);
    assert_eq!(
        sending(json!([served[1], served[3]])),
        ["thinking-kept must"]
    );
}

#[test]
fn any_number_of_like_conversations_may_pause_before_one_resumes() {
    for ids_differ in [false, true] {
        let call = |index: usize| {
            let mut call = reply()[1].clone();
            call["id"] = json!(format!("srvtoolu_{}", index * usize::from(ids_differ)));
            json!([call])
        };
        let pauses = (0..150).map(|index| exchange(&[question()], call(index), "pause_turn"));
        let resumes =
            (0..150).map(|index| finished(&[question(), assistant(call(index * 7 % 150))]));
        let traffic: Vec<Value> = pauses.chain(resumes).collect();
        assert_eq!(verdict(&traffic), NONE);
        assert_eq!(verdict(&traffic[..299]), ["pause-resumed must"]);
    }
}
