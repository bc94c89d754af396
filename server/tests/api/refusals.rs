//! An example for every rule in the catalog.

use std::collections::BTreeSet;

use mockvisor_server::internal::{ADVISOR_BETA, Fake, Models, RULES};
use serde_json::{Value, json};

use crate::support::*;

fn call(id: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "look", "input": {} })
}

fn consultation(content: Value) -> [Value; 2] {
    [
        json!({ "type": "server_tool_use", "id": "srvtoolu_a", "name": "advisor", "input": {} }),
        json!({ "type": "advisor_tool_result", "tool_use_id": "srvtoolu_a", "content": content }),
    ]
}

fn after(reply: impl Into<Value>, next: impl Into<Value>) -> Value {
    asking([user("Hello"), assistant(reply), user(next)])
}

fn thinking_on(model: &str, thinking: Value) -> Value {
    greeting_with(json!({ "model": model, "thinking": thinking }))
}

fn strict(schema: Value) -> Value {
    greeting_with(json!({ "tools": [{ "name": "look", "strict": true, "input_schema": schema }] }))
}

fn closed_object(count: usize, property: Value) -> Value {
    let properties: serde_json::Map<_, _> = (0..count)
        .map(|index| (format!("p{index}"), property.clone()))
        .collect();
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

/// Bodies that break one rule each, whatever the script and the server's state.
fn bodies() -> Vec<(&'static str, Value)> {
    let advice = consultation(json!({ "type": "advisor_result", "text": "Go." }));
    let forged =
        consultation(json!({ "type": "advisor_redacted_result", "encrypted_content": "EqQB" }));
    let marked = text("Hello").with(json!({ "cache_control": { "type": "ephemeral" } }));
    let budget = |tokens: u64| {
        thinking_on(
            "claude-haiku-4-5",
            json!({ "type": "enabled", "budget_tokens": tokens }),
        )
    };
    let forced = json!({ "tools": [tool("look")], "tool_choice": { "type": "any" } });
    let schema = |schema: Value| {
        greeting_with(json!({ "tools": [{ "name": "look", "input_schema": schema }] }))
    };
    let strict_tool = |index| json!({ "name": format!("t{index}"), "strict": true, "input_schema": closed_object(0, json!({})) });
    let looping =
        json!({ "$defs": { "A": { "$ref": "#/$defs/B" }, "B": { "$ref": "#/$defs/A" } } });
    let open_output =
        json!({ "format": { "type": "json_schema", "schema": { "type": "object" } } });
    let system = json!({ "role": "system", "content": "Be brief." });
    vec![
        (
            "field-missing",
            greeting_with(json!({ "max_tokens": null })),
        ),
        ("field-missing", asking([user(json!([{ "type": "text" }]))])),
        ("field-invalid", json!([])),
        (
            "field-invalid",
            greeting_with(json!({ "max_tokens": "many" })),
        ),
        (
            "field-invalid",
            asking([json!({ "role": "tool", "content": "ok" })]),
        ),
        (
            "field-invalid",
            greeting_with(json!({ "tools": [tool("a.b")] })),
        ),
        (
            "model-unknown",
            greeting_with(json!({ "model": "claude-sonet-5" })),
        ),
        (
            "max-tokens-limit",
            greeting_with(json!({ "model": "claude-opus-4-5", "max_tokens": 64_001 })),
        ),
        (
            "context-window",
            asking([user(long_text().repeat(100))]).with(json!({ "model": "claude-haiku-4-5" })),
        ),
        (
            "temperature-range",
            greeting_with(json!({ "temperature": 1.5 })),
        ),
        ("top-p-range", greeting_with(json!({ "top_p": 3 }))),
        (
            "temperature-with-top-p",
            greeting_with(json!({ "model": "claude-haiku-4-5", "temperature": 0.5, "top_p": 0.9 })),
        ),
        (
            "temperature-deprecated",
            greeting_with(json!({ "temperature": 0 })),
        ),
        (
            "effort-level",
            greeting_with(
                json!({ "model": "claude-opus-4-6", "output_config": { "effort": "xhigh" } }),
            ),
        ),
        (
            "system-role",
            asking([user("Hello"), system]).with(json!({ "model": "claude-haiku-4-5" })),
        ),
        ("prefill", asking([user("Hello"), assistant("Well,")])),
        (
            "thinking-type",
            thinking_on(
                EXECUTOR,
                json!({ "type": "enabled", "budget_tokens": 1024 }),
            ),
        ),
        (
            "thinking-type",
            thinking_on("claude-fable-5", json!({ "type": "disabled" })),
        ),
        (
            "thinking-type",
            thinking_on("claude-haiku-4-5", json!({ "type": "adaptive" })),
        ),
        ("thinking-budget", budget(1023)),
        ("thinking-budget", budget(4096)),
        ("thinking-forced-tool", budget(1024).with(forced.clone())),
        (
            "thinking-signature",
            after(
                json!([{ "type": "thinking", "thinking": "Hm.", "signature": "EqQB" }]),
                "Go on",
            ),
        ),
        (
            "forced-tool-model",
            greeting_with(forced).with(json!({ "model": "claude-opus-5-5" })),
        ),
        (
            "forced-tool-unknown",
            equipped().with(json!({ "tool_choice": { "type": "tool", "name": "walk" } })),
        ),
        ("tool-schema", schema(json!({}))),
        ("tool-schema", schema(json!({ "type": "string" }))),
        ("tool-schema", schema(json!(true))),
        (
            "tools-all-deferred",
            greeting_with(
                json!({ "tools": [tool("look").with(json!({ "defer_loading": true }))] }),
            ),
        ),
        (
            "tool-names",
            greeting_with(json!({ "tools": [tool("look"), tool("look")] })),
        ),
        (
            "strict-schema",
            greeting_with(json!({ "output_config": open_output })),
        ),
        ("strict-schema", strict(closed_object(1, json!(true)))),
        (
            "strict-schema",
            strict(closed_object(0, json!({})).with(looping)),
        ),
        (
            "strict-limits",
            greeting_with(json!({ "tools": (0..21).map(strict_tool).collect::<Vec<_>>() })),
        ),
        (
            "strict-limits",
            strict(closed_object(25, json!({ "type": "string" }))),
        ),
        (
            "strict-limits",
            strict(closed_object(17, json!({ "type": ["string", "null"] }))),
        ),
        (
            "strict-limits",
            strict(closed_object(16, json!({ "type": ["string", "null"] }))),
        ),
        ("cache-marks", asking([user(vec![marked; 5])])),
        ("messages-empty", asking([])),
        ("content-empty", after(json!([]), "Go on")),
        ("text-empty", after([text("")], "Go on")),
        ("tool-result-orphan", after("Hi", [result("toolu_a")])),
        (
            "tool-result-missing",
            after(
                [call("toolu_c"), call("toolu_a"), call("toolu_b")],
                [result("toolu_a")],
            ),
        ),
        (
            "tool-result-missing",
            after([call("toolu_a")], [text("Here:"), result("toolu_a")]),
        ),
        (
            "tool-result-repeated",
            after([call("toolu_a")], [result("toolu_a"), result("toolu_a")]),
        ),
        (
            "tool-id-repeated",
            after([call("toolu_a"), call("toolu_a")], [result("toolu_a")]),
        ),
        ("server-result-orphan", after(&advice[1..], "Go on")),
        ("server-result-missing", after(&advice[..1], "Go on")),
        (
            "server-tool-removed",
            asking([user("Hello"), assistant(&advice[..1])]),
        ),
        ("advisor-definition", advised(json!({ "model": null }))),
        (
            "advisor-definition",
            advised(json!({ "description": "Ask it." })),
        ),
        ("advisor-definition", advised(json!({ "max_uses": 0 }))),
        (
            "advisor-definition",
            advised(json!({ "caching": { "type": "ephemeral", "ttl": "2h" } })),
        ),
        (
            "advisor-model",
            advised(json!({ "model": "anthropic/claude-opus-5" })),
        ),
        (
            "advisor-pair",
            advised(json!({ "model": "claude-sonnet-4-6" })),
        ),
        ("advisor-max-tokens", advised(json!({ "max_tokens": 1023 }))),
        (
            "advisor-max-tokens",
            advised(json!({ "max_tokens": 128_001 })),
        ),
        ("advisor-blob", after(forged, "Go on")),
    ]
}

/// Refusals that also depend on headers, the route, the script or earlier requests.
async fn situations() -> Vec<(&'static str, Answer)> {
    let api = Api::unscripted().await;
    let lacking =
        async |header, request| Api::unscripted().await.without(header).post(&request).await;
    let scripted = async |script: &str, request| Api::playing(script).await.post(&request).await;
    let advice = consultation(json!({ "type": "advisor_result", "text": "Go." }));
    let lost_thread =
        json!({ "thread": { "type": "continue", "previous_message_id": "msg_lost" } });

    let thinker = Api::playing("otherwise: [think: Hm., say: Yes.]").await;
    let mut edited = thinker.message(&greeting()).await["content"].take();
    edited[0]["thinking"] = "Aha.".into();

    let limited =
        Api::playing("{rate_limits: {claude-sonnet-5: {requests: 1}}, otherwise: []}").await;
    limited.message(&greeting()).await;

    let one_request = json!([{ "custom_id": "a", "params": greeting() }]);
    let batch = api.submit_batch(one_request.clone()).await.success();
    let batch = format!("/v1/messages/batches/{}", batch["id"].as_str().unwrap());
    for _ in 1..1000 {
        api.submit_batch(one_request.clone()).await.success();
    }
    vec![
        (
            "body-size",
            api.send("POST", "/v1/messages", " ".repeat((32 << 20) + 1))
                .await,
        ),
        (
            "json-syntax",
            api.send("POST", "/v1/messages", "{".into()).await,
        ),
        ("auth-missing", lacking("x-api-key", greeting()).await),
        (
            "auth-invalid",
            scripted("{api_key: secret, otherwise: []}", greeting()).await,
        ),
        (
            "version-missing",
            lacking("anthropic-version", greeting()).await,
        ),
        ("advisor-beta", lacking("anthropic-beta", equipped()).await),
        (
            "advisor-beta-history",
            lacking("anthropic-beta", after(advice, "Go on")).await,
        ),
        (
            "thinking-edited",
            thinker.post(&after(edited, "Go on")).await,
        ),
        (
            "platform-tool",
            scripted("{refuse: advisor_tool, otherwise: []}", equipped()).await,
        ),
        (
            "platform-beta",
            scripted("{refuse: advisor_beta, otherwise: []}", greeting()).await,
        ),
        ("rate-limit", limited.post(&greeting()).await),
        (
            "thread-not-found",
            api.post(&greeting_with(lost_thread)).await,
        ),
        ("batch-invalid", api.submit_batch(json!([])).await),
        (
            "batch-invalid",
            api.submit_batch(json!([one_request[0], one_request[0]]))
                .await,
        ),
        (
            "batch-no-results",
            api.get(&format!("{batch}/results")).await,
        ),
        (
            "batch-not-ended",
            api.send("DELETE", &batch, String::new()).await,
        ),
        ("capacity", api.submit_batch(one_request).await),
        ("not-found", api.get("/v1/nothing").await),
        (
            "script-no-answer",
            scripted("turns: [{when: {user_says: Bye}, steps: []}]", greeting()).await,
        ),
        (
            "script-tool-undeclared",
            scripted("otherwise: [tool: {name: lok}]", equipped()).await,
        ),
        ("sandbox-unknown", api.get("/s/tset/v1/models").await),
    ]
}

async fn managed_agents() -> Vec<(&'static str, Answer)> {
    let mut api = Api::playing("otherwise: [tool: {name: look}]").await;
    let without_beta = api.send("POST", "/v1/agents", "{}".into()).await;
    api.headers
        .insert("anthropic-beta", "managed-agents-2026-04-01");
    let post = async |path: &str, body: Value| {
        api.send("POST", &format!("/v1/{path}"), body.to_string())
            .await
    };
    let look = tool("look").with(json!({ "type": "custom", "description": "Looks." }));
    let agent = json!({ "name": "Test", "model": EXECUTOR, "tools": [look] });
    let with_roster = async |agents: Value| {
        post(
            "agents",
            agent
                .clone()
                .with(json!({ "multiagent": { "type": "coordinator", "agents": agents } })),
        )
        .await
    };
    let advisor = json!({ "type": "advisor", "model": PLAIN_ADVISOR });

    let environment = post("environments", json!({ "name": "test" }))
        .await
        .success();
    let saved = post("agents", agent.clone()).await.success();
    let session = post(
        "sessions",
        json!({ "agent": saved["id"], "environment_id": environment["id"] }),
    )
    .await;
    let events = format!(
        "sessions/{}/events",
        session.success()["id"].as_str().unwrap()
    );
    let send = async |event: Value| post(&events, json!({ "events": [event] })).await;
    let message = |block: Value| json!({ "type": "user.message", "content": [block] });
    send(message(text("Hello"))).await.success();
    vec![
        ("agents-beta", without_beta),
        (
            "agent-advisor-pair",
            with_roster(json!([{ "type": "advisor", "model": "claude-sonnet-4-6" }])).await,
        ),
        (
            "agent-advisor-option",
            with_roster(json!([advisor.clone().with(json!({ "max_uses": 1 }))])).await,
        ),
        (
            "agent-advisor-repeated",
            with_roster(json!([advisor, advisor])).await,
        ),
        (
            "event-redacted",
            send(message(json!({ "type": "redacted" }))).await,
        ),
        (
            "event-not-faked",
            send(json!({ "type": "user.tool_confirmation" })).await,
        ),
        (
            "session-awaits-results",
            send(message(text("Never mind"))).await,
        ),
        (
            "session-result-orphan",
            send(json!({ "type": "user.custom_tool_result", "custom_tool_use_id": "sevt_a" }))
                .await,
        ),
    ]
}

#[tokio::test]
async fn every_rule_refuses_its_examples_in_the_expected_words() {
    let api = Api::unscripted().await;
    let mut answers = situations().await;
    answers.extend(managed_agents().await);
    for (rule, body) in bodies() {
        answers.push((rule, api.post(&body).await));
    }
    let mut lines = Vec::new();
    for (rule, answer) in &answers {
        assert_eq!(answer.rule(), *rule, "{}", answer.text);
        assert_eq!(
            answer.header("x-should-retry"),
            (answer.status == 429).to_string(),
            "{rule}"
        );
        let body = answer.json();
        assert_eq!(body["request_id"], answer.header("request-id"));
        let [kind, message] = ["type", "message"].map(|key| body["error"][key].as_str().unwrap());
        lines.push(format!("{rule}: {} {kind}\n  {message}", answer.status));
    }
    let shown: BTreeSet<&str> = answers.iter().map(|(rule, _)| *rule).collect();
    let catalog = RULES.iter().map(|rule| rule.id);
    assert_eq!(
        catalog.filter(|id| !shown.contains(id)).collect::<Vec<_>>(),
        [""; 0],
        "rules with no example"
    );
    insta::assert_snapshot!("refusals", lines.join("\n"));
}

#[test]
fn each_example_breaks_its_own_rule_and_no_other() {
    let fake = Fake::new(0, Models::built_in(), false);
    for (rule, body) in bodies() {
        let review = fake.review(body.to_string().as_bytes(), ADVISOR_BETA);
        let broken: Vec<&str> = review
            .violations
            .iter()
            .map(|violation| violation.rule.as_str())
            .collect();
        assert_eq!(broken, [rule]);
    }
}

#[tokio::test]
async fn a_refused_stream_is_a_plain_json_error() {
    let answer = Api::unscripted().await.stream(&asking([])).await;
    assert_eq!(
        (answer.status, answer.header("content-type")),
        (400, "application/json")
    );
}

#[tokio::test]
async fn a_platform_without_the_advisor_serves_requests_that_leave_it_out() {
    let api = Api::playing("{refuse: advisor_tool, otherwise: [say: Hi.]}").await;
    assert_eq!(api.outline(&greeting()).await, "Hi. | end_turn");
    let api = Api::playing("{refuse: advisor_beta, otherwise: [say: Hi.]}")
        .await
        .without("anthropic-beta");
    assert_eq!(api.outline(&greeting()).await, "Hi. | end_turn");
}
