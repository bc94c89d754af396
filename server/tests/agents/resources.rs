use serde_json::{Value, json};

use crate::client::*;

const SCRIPT: &str = "otherwise: [advisor: {advice: Go slow.}, say: Done.]";

/// An agent in each of the two forms, with the path of its advisor.
fn both_forms(model: &str, option: Option<(&str, Value)>) -> [(Value, &'static str); 2] {
    let entry = |kind: &str| {
        let mut entry = json!({ "type": kind, "model": model });
        option
            .iter()
            .for_each(|(key, value)| entry[key] = value.clone());
        entry
    };
    [
        (
            agent_with(json!({ "type": "multiagent_20261001", "advisor": entry("enabled") })),
            "multiagent.advisor",
        ),
        (
            agent_with(json!({ "type": "coordinator", "agents": [entry("advisor")] })),
            "multiagent.agents.0",
        ),
    ]
}

#[tokio::test]
async fn an_agent_in_either_form_reads_back_and_consults_its_advisor() {
    let api = Api::start(SCRIPT).await;
    for (agent, _) in both_forms(PLAIN, None) {
        let created = api.post("agents", agent.clone()).await.ok();
        assert_eq!(
            api.get(&format!("agents/{}?version=1", text(&created["id"])))
                .await
                .ok(),
            created
        );
        for key in ["type", "advisor", "agents"] {
            assert_eq!(created["multiagent"][key], agent["multiagent"][key]);
        }
        let session = api.session_from(api.session_body(agent).await).await;
        assert!(story(&session.turn(&[message("Hi")]).await).contains("received(Go slow.)"));
    }
}

#[tokio::test]
async fn a_bad_pair_or_an_unknown_advisor_is_refused_and_an_unlisted_pair_is_noted() {
    let api = Api::start(SCRIPT).await;
    for (agent, path) in both_forms("claude-haiku-4-5", None) {
        let refusal = api
            .post("agents", agent)
            .await
            .refused(400, "agent-advisor-pair");
        assert!(
            refusal.starts_with(path)
                && refusal.contains("haiku-4-5")
                && refusal.contains("sonnet-5")
        );
    }
    api.post("agents", agent("claude-nonesuch"))
        .await
        .refused(400, "advisor-model");
    api.post("agents", agent("claude-opus-5-6")).await.ok();
    assert!(
        api.notes()
            .contains("The pair table does not cover claude-opus-5-6")
    );
}

#[tokio::test]
async fn the_tools_options_are_refused_on_an_agent() {
    let api = Api::start(SCRIPT).await;
    for (key, value) in [
        ("max_uses", json!(3)),
        ("max_tokens", json!(2048)),
        ("caching", json!({ "type": "ephemeral" })),
    ] {
        for (agent, path) in both_forms(PLAIN, Some((key, value))) {
            let refusal = api
                .post("agents", agent)
                .await
                .refused(400, "agent-advisor-option");
            assert_eq!(
                refusal,
                format!("{path}.{key}: Extra inputs are not permitted")
            );
        }
    }
}

#[tokio::test]
async fn a_roster_resolves_its_agents_and_shows_its_one_advisor_last() {
    let api = Api::start(SCRIPT).await;
    let helper = api
        .post(
            "agents",
            json!({ "name": "Helper", "model": "claude-haiku-4-5" }),
        )
        .await
        .ok();
    let advisor = json!({ "type": "advisor", "model": PLAIN });
    let roster = |agents: Value| agent_with(json!({ "type": "coordinator", "agents": agents }));
    let body = api
        .session_body(roster(json!([advisor, helper["id"], { "type": "self" }])))
        .await;
    let reference = |id: &Value| json!({ "type": "agent", "id": id, "version": 1 });
    assert_eq!(
        api.get(&format!("agents/{}", text(&body["agent"])))
            .await
            .ok()["multiagent"]["agents"],
        json!([reference(&helper["id"]), reference(&body["agent"]), advisor])
    );
    assert_eq!(
        api.post("sessions", body).await.ok()["agent"]["multiagent"]["agents"][0]["name"],
        "Helper"
    );
    api.post("agents", roster(json!([advisor, advisor])))
        .await
        .refused(400, "agent-advisor-repeated");
    api.post("agents", roster(json!(["agent_0"])))
        .await
        .refused(404, "not-found");
}

#[tokio::test]
async fn a_sessions_overrides_reach_the_script_and_are_paired_again() {
    let api =
        Api::start("turns: [{when: {system_says: pirate, model: haiku}, steps: [say: Arr.]}]")
            .await;
    let mut body = api.session_body(agent(PLAIN)).await;
    body["agent"] =
        json!({ "type": "agent_with_overrides", "id": body["agent"], "model": "claude-fable-5" });
    api.post("sessions", body.clone())
        .await
        .refused(400, "agent-advisor-pair");
    body["agent"]["model"] = json!({ "id": "claude-haiku-4-5" });
    body["agent"]["system"] = "Be a pirate.".into();
    assert!(story(&api.session_from(body).await.turn(&[message("Hi")]).await).contains("(Arr.)"));
}

#[tokio::test]
async fn a_value_of_any_type_in_any_place_gets_an_answer() {
    let api = Api::start(SCRIPT).await;
    let mut rich = agent(PLAIN);
    rich["model"] = json!({ "id": "claude-sonnet-5", "effort": "high" });
    rich["skills"] = json!([{ "type": "anthropic", "skill_id": "xlsx" }]);
    rich["multiagent"]["subagents"] =
        json!({ "type": "enabled", "predefined_agents": [{ "type": "self" }] });
    let toolset = json!({ "type": "agent_toolset_20260401", "default_config": {}, "configs": [{ "name": "bash" }] });
    rich["tools"].as_array_mut().unwrap().push(toolset);
    let mut session = api.session_body(rich.clone()).await;
    session["agent"] = json!({ "type": "agent_with_overrides", "id": session["agent"], "version": 1, "tools": [] });
    session["initial_events"] = json!([message("Hi")]);
    let config = json!({ "type": "cloud", "networking": { "type": "limited" }, "packages": { "pip": ["a"] } });

    for (route, body) in [
        ("agents", rich),
        ("sessions", session),
        ("environments", json!({ "name": "e", "config": config })),
    ] {
        api.post(route, body.clone()).await.ok();
        for place in places(&body, "") {
            for stray in [json!(null), json!(-1), json!("x"), json!([[]]), json!({})] {
                let mut changed = body.clone();
                *changed.pointer_mut(&place).unwrap() = stray;
                let status = api.post(route, changed.clone()).await.status;
                assert!([200, 400, 404].contains(&status), "{status} for {changed}");
            }
        }
    }
}

fn places(value: &Value, here: &str) -> Vec<String> {
    let keyed = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, child)| (key.clone(), child));
    let numbered = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, child)| (index.to_string(), child));
    let below = keyed
        .chain(numbered)
        .flat_map(|(key, child)| places(child, &format!("{here}/{key}")));
    below.chain([here.to_owned()]).collect()
}

#[tokio::test]
async fn what_does_not_exist_is_not_found() {
    let api = Api::start(SCRIPT).await;
    let body = api.session_body(agent(PLAIN)).await;
    let old_version = format!("agents/{}?version=2", text(&body["agent"]));
    for path in [
        "agents/a",
        "environments/e",
        "sessions/s",
        "sessions/s/events/stream",
        &old_version,
    ] {
        assert!(
            api.get(path)
                .await
                .refused(404, "not-found")
                .ends_with("was not found.")
        );
    }
    for key in ["agent", "environment_id"] {
        let mut body = body.clone();
        body[key] = "missing".into();
        api.post("sessions", body).await.refused(404, "not-found");
    }
}

#[tokio::test]
async fn the_beta_header_is_required() {
    let mut api = Api::start(SCRIPT).await;
    api.beta = "advisor-tool-2026-03-01";
    assert!(
        api.post("agents", agent(PLAIN))
            .await
            .refused(400, "agents-beta")
            .contains(BETA)
    );
    api.beta = "files-api-2025-04-14, managed-agents-2026-04-01";
    api.post("agents", agent(PLAIN)).await.ok();
}

#[tokio::test]
async fn every_other_route_says_that_it_is_not_faked() {
    let api = Api::start(SCRIPT).await;
    let routes = [
        ("DELETE", "agents/a"),
        ("GET", "environments/e/work"),
        ("GET", "sessions/s/resources"),
        ("POST", "vaults"),
        ("GET", "memory_stores"),
    ];
    for (method, path) in routes {
        let refusal = api
            .call(method, path, String::new())
            .await
            .refused(404, "not-found");
        assert_eq!(
            refusal,
            format!("mockvisor: {method} /v1/{path} is not faked.")
        );
    }
}

#[tokio::test]
async fn a_sandbox_holds_a_thousand_of_each() {
    let api = Api::start(SCRIPT).await;
    let session = api.session_body(agent(PLAIN)).await;
    api.post("sessions", session.clone()).await.ok();
    for (route, body) in [
        ("agents", agent(PLAIN)),
        ("environments", json!({ "name": "e" })),
        ("sessions", session),
    ] {
        for _ in 1..1000 {
            api.post(route, body.clone()).await.ok();
        }
        assert!(
            api.post(route, body)
                .await
                .refused(400, "capacity")
                .contains(&format!("1000 {route}"))
        );
    }
}

#[tokio::test]
async fn events_and_bytes_are_bounded() {
    let api = Api::start(SCRIPT).await;
    let session = api.session(PLAIN).await;
    session.send(&vec![interrupt(); 10_000]).await.ok();
    assert!(
        session
            .send(&[message("Hi")])
            .await
            .refused(400, "capacity")
            .contains("10000 events")
    );

    let padded = || format!(r#"{{"name": "e"}}{}"#, " ".repeat(22 << 20));
    for _ in 0..2 {
        api.call("POST", "environments", padded()).await.ok();
    }
    assert!(
        api.call("POST", "environments", padded())
            .await
            .refused(400, "capacity")
            .contains("64 MB")
    );
}
