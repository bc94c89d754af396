//! What each step plays. The advisor, `fail` and `cut` have their own files.

use serde_json::{Value, json};

use crate::support::*;

fn searching() -> Value {
    greeting_with(json!({ "tools": [web_search(), advisor(), tool("look")] }))
}

#[tokio::test]
async fn thinking_is_signed_and_can_be_sent_back_whether_shown_or_hidden() {
    let api = Api::playing("otherwise: [think: Hm., say: Yes.]").await;
    for (display, shown) in [("summarized", "Hm."), ("omitted", "")] {
        let mut request =
            greeting_with(json!({ "thinking": { "type": "adaptive", "display": display } }));
        let reply = api.converse(&mut request).await;
        assert_eq!(reply["content"][0]["thinking"], shown);
        assert_eq!(
            reply["usage"]["output_tokens_details"]["thinking_tokens"],
            1
        );
        request.add(user("Go on"));
        assert_eq!(api.outline(&request).await, "thinking | Yes. | end_turn");
    }
}

#[tokio::test]
async fn a_client_call_ends_the_response() {
    let api = Api::playing(
        "otherwise: [tool: {name: look, input: {at: sky}}, tool: {name: run}, say: Done.]",
    )
    .await;
    let mut request = equipped();
    let mut outlines = Vec::new();
    for _ in 0..3 {
        let reply = api.converse(&mut request).await;
        request.add(results(&reply));
        outlines.push(outline(&reply));
    }
    assert_eq!(
        outlines,
        ["look() | tool_use", "run() | tool_use", "Done. | end_turn"]
    );
    let call = &request["messages"][1]["content"][0];
    assert_eq!(
        [&call["input"], &call["caller"]],
        [&json!({ "at": "sky" }), &json!({ "type": "direct" })]
    );
}

#[tokio::test]
async fn parallel_calls_come_in_one_response() {
    let api =
        Api::playing("otherwise: [together: [tool: {name: look}, tool: {name: run}], say: Done.]")
            .await;
    let mut request = equipped();
    let reply = api.converse(&mut request).await;
    assert_eq!(outline(&reply), "look() | run() | tool_use");
    request.add(results(&reply));
    assert_eq!(api.outline(&request).await, "Done. | end_turn");
}

#[tokio::test]
async fn parallel_server_calls_all_come_before_their_results() {
    let api =
        Api::playing("otherwise: [together: [web_search: {query: pools}, advisor: {advice: Go.}]]")
            .await;
    assert_eq!(
        api.outline(&searching()).await,
        "web_search() | advisor() | web_search_tool_result | advisor_result | end_turn"
    );
}

#[tokio::test]
async fn a_web_search_pauses_and_waits_as_the_advisor_does_and_is_billed_where_it_runs() {
    let search = "query: pools, results: [{title: Pools, url: 'https://example.com/'}]";
    let script = format!(
        "otherwise: [web_search: {{{search}, pause: true}}, together: [web_search: {{{search}}}, tool: {{name: look}}]]"
    );
    let (api, mut request) = (Api::playing(&script).await, searching());
    let billed = |reply: &Value| {
        (
            outline(reply),
            reply["usage"]["server_tool_use"]["web_search_requests"].as_u64(),
        )
    };
    assert_eq!(
        billed(&api.converse(&mut request).await),
        ("web_search() | pause_turn".into(), Some(0))
    );
    let reply = api.converse(&mut request).await;
    assert_eq!(
        billed(&reply),
        (
            "web_search_tool_result | web_search() | look() | tool_use".into(),
            Some(1)
        )
    );
    assert_eq!(reply["content"][0]["content"][0]["title"], "Pools");
    request.add(results(&reply));
    assert_eq!(
        billed(&api.message(&request).await),
        ("web_search_tool_result | end_turn".into(), Some(1))
    );
}

#[tokio::test]
async fn the_server_loop_pauses_by_itself_on_the_eleventh_call() {
    let api = Api::playing(&format!(
        "otherwise: [{}say: Done.]",
        "web_search: {query: q}, ".repeat(11)
    ))
    .await;
    let mut request = searching();
    let expected =
        "web_search() | web_search_tool_result | ".repeat(10) + "web_search() | pause_turn";
    assert_eq!(outline(&api.converse(&mut request).await), expected);
    assert_eq!(
        api.outline(&request).await,
        "web_search_tool_result | Done. | end_turn"
    );
}

#[tokio::test]
async fn any_other_server_tool_gives_its_result_or_its_error() {
    let api = Api::playing("otherwise: [server_tool: {name: web_fetch, result: {type: web_fetch_result}}, server_tool: {name: web_fetch, error: url_not_allowed}]").await;
    let reply = api
        .message(&greeting_with(
            json!({ "tools": [{ "type": "web_fetch_20250910", "name": "web_fetch" }] }),
        ))
        .await;
    assert_eq!(
        outline(&reply),
        "web_fetch() | web_fetch_result | web_fetch() | url_not_allowed | end_turn"
    );
    assert_eq!(reply["usage"]["server_tool_use"]["web_fetch_requests"], 1);
}

#[tokio::test]
async fn an_assumed_tool_plays_without_being_declared() {
    let api = Api::playing("{assume_tools: [advisor], otherwise: [advisor: {advice: Go.}]}").await;
    assert_eq!(
        api.outline(&greeting()).await,
        "advisor() | advisor_result | end_turn"
    );
}

#[tokio::test]
async fn stop_ends_the_response_with_its_reason_and_extra_adds_keys() {
    let api = Api::playing("otherwise: [say: Sorry., extra: {stop_details: {type: refusal}, mood: calm}, stop: refusal, say: Unsaid.]").await;
    let reply = api.message(&greeting()).await;
    assert_eq!(outline(&reply), "Sorry. | refusal");
    assert_eq!(
        [&reply["stop_details"]["type"], &reply["mood"]],
        ["refusal", "calm"]
    );
}

#[tokio::test]
async fn max_tokens_straight_after_a_call_leaves_it_half_written() {
    let api =
        Api::playing("otherwise: [tool: {name: run, input: {command: abcdef}}, stop: max_tokens]")
            .await;
    let reply = api.message(&equipped()).await;
    assert_eq!(
        (outline(&reply).as_str(), &reply["content"][0]["input"]),
        ("run() | max_tokens", &json!({}))
    );
    let events = api.stream(&equipped()).await.events();
    let written: String = events
        .iter()
        .filter_map(|event| event["delta"]["partial_json"].as_str())
        .collect();
    assert_eq!(written, r#"{"command": "abc"#);
}

#[tokio::test]
async fn a_raw_block_plays_as_written_and_its_seal_is_taken_back() {
    let api = Api::playing(
        "otherwise: [raw: {type: redacted_thinking, data: EqQB}, raw: {type: hologram, depth: 3}]",
    )
    .await;
    let mut request = greeting();
    let written = json!([{ "type": "redacted_thinking", "data": "EqQB" }, { "type": "hologram", "depth": 3 }]);
    assert_eq!(api.converse(&mut request).await["content"], written);
    request.add(user("Go on"));
    assert_eq!(api.post(&request).await.status, 200);
}

#[tokio::test]
async fn code_that_calls_a_client_tool_stays_pending_until_its_raw_result() {
    let api = Api::playing(
        "otherwise:
           - raw: {type: server_tool_use, id: srvtoolu_a, name: code_execution, input: {}}
           - raw: {type: tool_use, id: toolu_a, name: look, input: {}, caller: {type: code, tool_id: srvtoolu_a}}
           - raw: {type: tool_use, id: toolu_b, name: run, input: {}, caller: {type: code, tool_id: srvtoolu_a}}
           - raw: {type: code_execution_tool_result, tool_use_id: srvtoolu_a, content: {type: ran}}",
    )
    .await;
    let code = json!({ "type": "code_execution_20250825", "name": "code_execution" });
    let mut request = greeting_with(
        json!({ "tools": [code, tool("look"), tool("run")], "container": "container_a" }),
    );
    for expected in [
        "code_execution() | look() | tool_use",
        "run() | tool_use",
        "ran | end_turn",
    ] {
        let reply = api.converse(&mut request).await;
        assert_eq!(outline(&reply), expected);
        request.add(results(&reply));
    }
}

#[tokio::test]
async fn a_wait_holds_pings_and_ping_steps_replace_the_usual_first_one() {
    for (steps, expected) in [
        ("say: A, wait: 31000", "[text ping text_delta ] ping"),
        ("say: A, ping: never", "[text text_delta ]"),
        (
            "say: A, ping: before_stop, ping: end",
            "[text text_delta ping ] ping",
        ),
        (
            "think: A, ping: delta_change",
            "[thinking thinking_delta ping signature_delta ]",
        ),
    ] {
        let order = Api::playing(&format!("otherwise: [{steps}]"))
            .await
            .stream(&greeting())
            .await
            .order();
        assert_eq!(
            order,
            format!("message_start {expected} message_delta message_stop")
        );
    }
}
