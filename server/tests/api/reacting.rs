//! Scripts that react: branches, loops, handoffs, `in_order` and `usage`.

use mockvisor_server::Script;
use serde_json::{Value, json};

use crate::support::*;

/// Plays a turn, answering each call with the next of `returns`. One that starts with `!` is an error.
pub async fn play(api: &Api, request: &mut Value, returns: &[&str]) -> Vec<String> {
    let mut returns = returns.iter();
    let mut outlines = Vec::new();
    loop {
        let reply = api.converse(request).await;
        outlines.push(outline(&reply));
        if reply["stop_reason"] == "tool_use" {
            let mut answer = results(&reply);
            for result in answer["content"].as_array_mut().unwrap() {
                let returned = returns.next().expect("the script calls too many tools");
                result["content"] = json!([text(returned)]);
                result["is_error"] = returned.starts_with('!').into();
            }
            request.add(answer);
        } else if reply["stop_reason"] != "pause_turn" {
            return outlines;
        }
        assert!(outlines.len() < 20, "{outlines:?}");
    }
}

async fn transcript_of(script: &str, returns: &[&str]) -> String {
    let api = Api::playing(script).await;
    play(&api, &mut equipped(), returns).await.join(" / ")
}

async fn unplayed(api: &Api, script: &str) -> Vec<String> {
    let transcript = api.get("/_mock/sandboxes/test/transcript").await.text;
    let transcript: mockvisor_server::Transcript = serde_json::from_str(&transcript).unwrap();
    let played = transcript
        .exchanges
        .iter()
        .flat_map(|exchange| &exchange.played);
    let steps = Script::parse(script).unwrap().unplayed(played);
    steps.into_iter().map(|step| step.path).collect()
}

const NESTED: &str = r"
otherwise:
  - tool: {name: run}
  - if:
      result_is_error: true
      then:
        - tool: {name: look}
        - if: {result_matches: 'line \d+', then: [say: Found.], else: [say: Lost.]}
      else: [say: Fine.]
  - say: Bye.";

#[tokio::test]
async fn branches_nest_and_join_again() {
    for (returns, end) in [
        (&["ok"][..], "Fine."),
        (&["!no", "line 3"], "look() | tool_use / Found."),
        (&["!line 3", "nothing"], "look() | tool_use / Lost."),
    ] {
        let expected = format!("run() | tool_use / {end} | Bye. | end_turn");
        assert_eq!(transcript_of(NESTED, returns).await, expected);
    }
}

#[tokio::test]
async fn a_restarted_server_finds_the_same_arm_in_the_history() {
    let mut request = equipped();
    play(
        &Api::playing(NESTED).await,
        &mut request,
        &["!no", "line 3"],
    )
    .await;
    request["messages"].as_array_mut().unwrap().pop();
    let restarted = Api::playing(NESTED).await;
    for _retry in 0..2 {
        assert_eq!(
            restarted.outline(&request).await,
            "Found. | Bye. | end_turn"
        );
    }
}

#[tokio::test]
async fn a_condition_that_names_a_tool_reads_that_tool_alone() {
    let script = "
otherwise:
  - together: [tool: {name: run}, tool: {name: look}]
  - tool: {name: look}
  - if: {tool: run, result_says: FAIL, then: [say: Red.], else: [say: Green.]}";
    assert!(
        transcript_of(script, &["FAIL", "ok", "ok"])
            .await
            .ends_with("Red. | end_turn")
    );
    assert!(
        transcript_of(script, &["ok", "FAIL", "FAIL"])
            .await
            .ends_with("Green. | end_turn")
    );
}

#[tokio::test]
async fn a_loop_runs_the_tests_until_they_pass() {
    let script = "
otherwise:
  - tool: {name: run}
  - while:
      result_says: FAIL
      do: [say: Hm., stop: pause_turn, tool: {name: look}, advisor: {advice: Again.}, tool: {name: run}]
  - say: They pass.";
    let round =
        "Hm. | pause_turn / look() | tool_use / advisor() | advisor_result | run() | tool_use / ";
    for rounds in 0..4 {
        let mut returns = ["FAIL", "edited"].repeat(rounds);
        returns.push("ok");
        let expected = format!(
            "run() | tool_use / {}They pass. | end_turn",
            round.repeat(rounds)
        );
        assert_eq!(transcript_of(script, &returns).await, expected);
    }
}

#[tokio::test]
async fn a_loop_ends_when_the_request_allows_no_call() {
    let script = "otherwise: [tool: {name: run}, while: {result_says: ok, do: [tool: {name: run}]}, say: Enough.]";
    let (api, mut request) = (Api::playing(script).await, equipped());
    let reply = api.converse(&mut request).await;
    request.add(results(&reply));
    let last = request.with(json!({ "tool_choice": { "type": "none" } }));
    assert_eq!(api.outline(&last).await, "Enough. | end_turn");
}

#[tokio::test]
async fn a_pause_in_one_arm_is_not_taken_for_the_other() {
    let script = "
otherwise:
  - say: Same.
  - tool: {name: run}
  - if:
      result_says: a
      then: [say: Same., stop: pause_turn, say: A.]
      else: [say: Same., stop: pause_turn, say: Same., stop: pause_turn, say: B.]";
    let start = "Same. | run() | tool_use / Same. | pause_turn";
    assert_eq!(
        transcript_of(script, &["a"]).await,
        format!("{start} / A. | end_turn")
    );
    assert_eq!(
        transcript_of(script, &["b"]).await,
        format!("{start} / Same. | pause_turn / B. | end_turn")
    );
}

#[tokio::test]
async fn an_arm_that_was_not_taken_is_not_unplayed_but_one_left_half_way_is() {
    let api = Api::playing(NESTED).await;
    play(&api, &mut equipped(), &["ok"]).await;
    assert!(unplayed(&api, NESTED).await.is_empty());

    let (api, mut request) = (Api::playing(NESTED).await, equipped());
    let mut answer = results(&api.converse(&mut request).await);
    assert_eq!(unplayed(&api, NESTED).await, ["otherwise.1", "otherwise.2"]);
    answer["content"][0]["is_error"] = true.into();
    request.add(answer);
    api.message(&request).await;
    assert_eq!(
        unplayed(&api, NESTED).await,
        ["otherwise.1.if.then.1", "otherwise.2"]
    );
}

#[tokio::test]
async fn after_a_handoff_the_new_agent_plays_from_its_start_and_the_old_one_resumes() {
    let api = Api::playing(
        "
turns:
  - when: {system_says: triage}
    steps: [tool: {name: to_billing}, say: Anything else?]
  - when: {tools: [refund]}
    steps: [say: Billing here., tool: {name: refund}, tool: {name: to_triage}]",
    )
    .await;
    let triage = json!({ "system": "You do triage.", "tools": [tool("to_billing")] });
    let billing = json!({ "system": "You bill.", "tools": [tool("refund"), tool("to_triage")] });
    let mut request = greeting();
    for (agent, expected) in [
        (&triage, "to_billing() | tool_use"),
        (&billing, "Billing here. | refund() | tool_use"),
        (&billing, "to_triage() | tool_use"),
        (&triage, "Anything else? | end_turn"),
    ] {
        request = request.with(agent.clone());
        let reply = api.converse(&mut request).await;
        assert_eq!(outline(&reply), expected);
        request.add(results(&reply));
    }
}

#[tokio::test]
async fn an_entry_that_matched_all_along_does_not_take_a_turn_over() {
    let api = Api::playing(
        "
turns:
  - {when: {user_says: Hello}, steps: [tool: {name: run}, say: Mine.]}
  - {when: {tools: run}, steps: [say: Theirs.]}",
    )
    .await;
    assert_eq!(
        play(&api, &mut equipped(), &["ok"]).await[1],
        "Mine. | end_turn"
    );
}

#[tokio::test]
async fn in_order_gives_identical_requests_one_response_each() {
    let api = Api::playing(
        "
in_order: true
turns:
  - steps: [say: One.]
  - steps: [fail: {status: 500, times: 2}]
  - steps: [fail: {status: 529}, tool: {name: run}, say: Three.]
  - steps: [say: One.]",
    )
    .await;
    let mut seen = Vec::new();
    let mut ids = std::collections::HashSet::new();
    for _ in 0..8 {
        let answer = api.post(&equipped()).await;
        if answer.status == 200 {
            assert!(ids.insert(answer.json()["id"].to_string()));
            seen.push(outline(&answer.json()));
        } else {
            seen.push(format!("{}{}", answer.status, answer.rule()));
        }
    }
    let expected = "One. | end_turn, 500, 500, 529, run() | tool_use, Three. | end_turn, One. | end_turn, 400script-no-answer";
    assert_eq!(seen.join(", "), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn in_order_serves_each_response_once_to_requests_that_come_together() {
    let turns: Vec<Value> = (0..40)
        .map(|number| json!({ "steps": [{ "say": number.to_string() }] }))
        .collect();
    let api = Api::playing(&json!({ "in_order": true, "turns": turns }).to_string()).await;
    let request = greeting();
    let outlines = futures_util::future::join_all((0..40).map(|_| api.outline(&request))).await;
    assert_eq!(
        std::collections::HashSet::<String>::from_iter(outlines).len(),
        40
    );
}

#[tokio::test]
async fn usage_sets_the_counts_alike_in_json_and_stream() {
    let counts = "{input_tokens: 150000, output_tokens: 901, cache_read_input_tokens: 7, cache_creation_input_tokens: 9}";
    for steps in [
        format!("usage: {counts}, say: Hi."),
        format!("say: Hi., advisor: {{advice: Go.}}, say: Done., usage: {counts}"),
        format!("tool: {{name: run}}, usage: {counts}"),
        format!("say: Hi., stop: max_tokens, usage: {counts}"),
        format!("say: Hi., extra: {{usage: {counts}}}"),
    ] {
        let api = Api::playing(&format!("otherwise: [{steps}]")).await;
        let events = api.stream(&equipped()).await.events();
        assert!(
            events[0]["message"]["usage"]["output_tokens"] == 1,
            "{steps}"
        );
        for usage in [
            &api.message(&equipped()).await["usage"],
            &events[events.len() - 2]["usage"],
        ] {
            let keys = [
                "input_tokens",
                "output_tokens",
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
            ];
            assert_eq!(
                keys.map(|key| usage[key].as_u64().unwrap()),
                [150_000, 901, 7, 9],
                "{steps}"
            );
            let calls = usage["iterations"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|call| call["type"] == "message");
            assert_eq!(
                calls
                    .map(|call| call["input_tokens"].as_u64().unwrap())
                    .sum::<u64>(),
                150_000
            );
        }
    }
}

#[tokio::test]
async fn each_response_takes_one_usage_whether_they_lead_or_trail() {
    for steps in [
        "usage: {output_tokens: 11}, tool: {name: run}, usage: {output_tokens: 22}, say: Done.",
        "tool: {name: run}, usage: {output_tokens: 11}, say: Done., usage: {output_tokens: 22}",
    ] {
        let (api, mut request) = (
            Api::playing(&format!("otherwise: [{steps}]")).await,
            equipped(),
        );
        let first = api.converse(&mut request).await;
        request.add(results(&first));
        assert_eq!(first["usage"]["output_tokens"], 11);
        assert_eq!(api.message(&request).await["usage"]["output_tokens"], 22);
    }
}

#[test]
fn a_branch_that_cannot_work_is_refused_with_its_place() {
    for (step, problem) in [
        ("if: {then: [say: a]}", "needs a condition"),
        ("if: {result_says: a}", "needs steps"),
        (
            "if: {result_matches: '(', then: [say: a]}",
            "unclosed group",
        ),
        (
            "if: {result_says: a, else: [stop: pause_turn]}",
            "adds no block",
        ),
        (
            "while: {result_says: a, do: [if: {result_says: b, then: [tool: {name: run}]}]}",
            "could never change",
        ),
        (
            "usage: {cache_creation_input_tokens: 1, cache_creation: {ephemeral_1h_input_tokens: 2}}",
            "adds up to 2",
        ),
    ] {
        let error = Script::parse(&format!("otherwise:\n  - {step}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("script:2:") && error.contains(problem),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_branch_reads_the_search_results_and_documents_in_a_result() {
    let found = json!({ "type": "search_result", "source": "log", "title": "Log", "content": [text("FAILED")] });
    let document = json!({ "type": "document", "source": { "type": "text", "media_type": "text/plain", "data": "FAILED" } });
    let api = Api::playing("otherwise: [tool: {name: run}, if: {result_says: FAILED, then: [say: Red.], else: [say: Green.]}]").await;
    for part in [found, document] {
        let mut request = greeting_with(json!({ "tools": [tool("run")] }));
        let mut answer = results(&api.converse(&mut request).await);
        answer["content"][0]["content"] = json!([part]);
        request.add(answer);
        assert_eq!(api.message(&request).await["content"][0]["text"], "Red.");
    }
}
