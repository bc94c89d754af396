//! An example for every rule in the catalog.

use std::collections::BTreeSet;

use mockvisor_script::rule_catalog::{Evidence, RULES};
use serde_json::{Value, json};

use crate::support::*;

/// Refusals that depend on the script, on the server's state or on more than a body.
async fn situations() -> Vec<(&'static str, Answer)> {
    let api = Api::unscripted().await;
    let lacking =
        async |header, request| Api::unscripted().await.without(header).post(&request).await;
    let scripted = async |script: &str, request| Api::playing(script).await.post(&request).await;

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
            api.send("POST", "/v1/messages", " ".repeat((128 << 20) + 1))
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
        (
            "platform-tool",
            scripted("{refuse: advisor_tool, otherwise: []}", equipped()).await,
        ),
        (
            "platform-beta",
            scripted("{refuse: advisor_beta, otherwise: []}", greeting()).await,
        ),
        ("rate-limit", limited.post(&greeting()).await),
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
        ("script-schema-mismatch", scripted("otherwise: [say: Hello.]", greeting_with(json!({ "output_config": { "format": { "type": "json_schema", "schema": { "type": "string" } } } }))).await),
("script-template", scripted("{templates: true, otherwise: [say: '{{ results.look }}']}", greeting()).await),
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

async fn changes_to_managed_agents() -> Vec<(&'static str, Answer)> {
    let api = Api::start_at_real_speed("otherwise: [wait: 86400000, say: Late.]").await;
    let api = api.with("anthropic-beta", "managed-agents-2026-04-01");
    let post = async |path: &str, body: Value| {
        api.send("POST", &format!("/v1/{path}"), body.to_string())
            .await
    };
    let create = async |list: &str, body: Value| {
        post(list, body).await.success()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let agent = create("agents", json!({ "name": "Test", "model": EXECUTOR })).await;
    let environment = create("environments", json!({ "name": "test" })).await;
    let events = json!([{ "type": "user.message", "content": [text("Hello")] }]);
    let body = json!({ "agent": agent, "environment_id": environment, "initial_events": events });
    let session = create("sessions", body.clone()).await;
    create(&format!("environments/{environment}/archive"), json!({})).await;
    vec![
        (
            "agent-version-stale",
            post(&format!("agents/{agent}"), json!({ "version": 2 })).await,
        ),
        ("resource-archived", post("sessions", body).await),
        (
            "session-running",
            api.send("DELETE", &format!("/v1/sessions/{session}"), String::new())
                .await,
        ),
        ("query-unknown", api.get("/v1/agents?after_id=a").await),
    ]
}

/// These need thinking that the fake has signed. Each near miss is sent too.
async fn misplaced_thinking() -> Vec<(&'static str, Answer)> {
    let api = Api::playing("otherwise: [think: Hm., say: Hello.]").await;
    let thinking = json!({ "model": "claude-haiku-4-5", "thinking": { "type": "enabled", "budget_tokens": 1024 } });
    let content = api.message(&greeting_with(thinking.clone())).await["content"].take();
    let reply = |content: &Value| json!({ "role": "assistant", "content": content });

    let prefilled = asking([user("Hello"), reply(&content)]);
    let whole = asking([user("Hello"), reply(&content), user("Go on")]);
    let thought = reply(&json!([content[0]]));
    let cut = asking([user("Hello"), thought.clone()]);
    let passed = asking([user("Hello"), thought, user("Go on")]);
    api.message(&passed.with(thinking.clone())).await;
    api.message(&prefilled.clone().with(thinking.clone())).await;
    api.message(&whole.with(thinking.clone())).await;
    let prefilled = prefilled.with(json!({ "model": "claude-haiku-4-5" }));
    vec![
        ("prefill-setting", api.post(&prefilled).await),
        ("thinking-last", api.post(&cut.with(thinking)).await),
    ]
}

#[tokio::test]
async fn an_error_about_media_lists_every_block_with_that_fault() {
    let api = Api::unscripted().await;
    let image = |data| json!({ "type": "image", "source": { "type": "base64", "media_type": "image/gif", "data": data } });
    let (broken, wide) = (
        image("VGVh"),
        image("R0lGODlhQR8BAAAAACwAAAAAAQABAAACAkQBADs="),
    );
    let details = async |blocks: Value| {
        api.post(&asking([user(blocks)])).await.json()["error"]["details"].take()
    };
    assert_eq!(
        details(json!([broken, wide, broken])).await,
        json!({ "error_code": "media_processing_failed", "paths": ["messages.0.content.0", "messages.0.content.2"] })
    );
    assert_eq!(
        details(json!([wide, broken])).await,
        json!({ "error_code": "image_dimensions_too_large", "max_side_length_pixels": 8000, "paths": ["messages.0.content.0"] })
    );
}

#[test]
fn the_evidence_for_each_of_the_apis_rules_has_a_date() {
    let date = regex::Regex::new(r"^20\d\d(-(0[1-9]|1[0-2]))?$").unwrap();
    for rule in RULES.iter().filter(|rule| rule.evidence != Evidence::Own) {
        assert!(date.is_match(rule.as_of), "{}", rule.id);
    }
}

#[tokio::test]
async fn every_rule_refuses_its_examples_in_the_expected_words() {
    let mut api = Api::unscripted().await;
    let examples = crate::rule_examples::examples();
    let mut answers = situations().await;
    answers.extend(misplaced_thinking().await);
    answers.extend(managed_agents().await);
    answers.extend(crate::long_conversations::refusals().await);
    answers.extend(changes_to_managed_agents().await);
    answers.extend(crate::files::refusals().await);
    answers.extend(crate::http::refusals().await);
    answers.extend(crate::platforms::refusals().await);

    for example in &examples {
        answers.push((
            example.rule.as_str(),
            crate::rule_examples::send(&example.refused, &mut api).await,
        ));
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
        if *rule != "body-size" {
            assert_eq!(body["request_id"], answer.header("request-id"));
        }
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
