//! The order of a turn's events, and updating, listing, archiving and deleting.

use serde_json::{Value, json};

use crate::client::*;

const HELLO: &str = "otherwise: [say: Hello.]";

#[tokio::test]
async fn a_turn_has_the_observed_order_of_events() {
    let api = Api::start(HELLO).await;
    let session = api.session(PLAIN).await;
    assert_eq!(
        session.get("").await.ok()["usage"]["cache_creation"],
        Value::Null
    );
    assert_eq!(
        session.send(&[message("Hi")]).await.ok()["data"][0]["processed_at"],
        Value::Null
    );
    let events = session.list("/events").await;
    let kinds: Vec<&str> = events.iter().map(|event| text(&event["type"])).collect();
    assert_eq!(
        kinds,
        [
            "session.status_running",
            "session.thread_status_running",
            "user.message",
            "span.model_request_start",
            "agent.message",
            "span.model_request_end",
            "session.thread_status_idle",
            "session.usage",
            "session.status_idle",
        ]
    );
    assert_eq!(
        events[6]["session_thread_id"],
        session.list("/threads").await[0]["id"]
    );
    assert_eq!(events[6]["stop_reason"], events[8]["stop_reason"]);
    assert_eq!(events[7]["usage"], session.get("").await.ok()["usage"]);
    assert_eq!(
        events[7]["usage"]["output_tokens"],
        events[5]["model_usage"]["output_tokens"]
    );
}

#[tokio::test]
async fn a_running_session_has_no_new_usage_and_takes_few_changes() {
    let api =
        Api::start("otherwise: [say: Asking., advisor: {advice: Wait., takes_ms: 86400000}]").await;
    let session = api.session(PLAIN).await;
    session.send(&[message("Hi")]).await.ok();
    assert_eq!(session.get("").await.ok()["usage"]["output_tokens"], 0);
    let path = &session.path;
    api.post(path, json!({ "title": "New" })).await.ok();
    api.post(path, json!({ "agent": { "tools": [] } }))
        .await
        .refused(400, "session-running");
    api.post(&format!("{path}/archive"), json!({}))
        .await
        .refused(400, "session-running");
    api.call("DELETE", path, String::new())
        .await
        .refused(400, "session-running");
    assert_eq!(
        api.get("sessions?statuses[]=idle").await.ok()["data"],
        json!([])
    );
}

#[tokio::test]
async fn an_update_adds_a_version_only_if_something_changes() {
    let api = Api::start(HELLO).await;
    let mut first = agent(PLAIN);
    first["metadata"] = json!({ "a": "1", "b": "2" });
    first["model"] = json!({ "id": "claude-sonnet-5", "effort": "low" });
    let first = api.post("agents", first).await.ok();
    let path = format!("agents/{}", text(&first["id"]));
    let same = json!({ "name": "Builder", "model": "claude-sonnet-5", "version": 1 });
    assert_eq!(api.post(&path, same.clone()).await.ok(), first);

    let update = json!({ "metadata": { "a": null, "c": "3" }, "multiagent": null, "tools": null, "system": "" });
    let second = api.post(&path, update).await.ok();
    let shown = [
        "version",
        "name",
        "metadata",
        "multiagent",
        "tools",
        "system",
    ]
    .map(|key| second[key].clone());
    assert_eq!(
        json!(shown),
        json!([2, "Builder", { "b": "2", "c": "3" }, null, [], null])
    );
    api.post(&path, same)
        .await
        .refused(409, "agent-version-stale");
    api.post(&path, agent("claude-haiku-4-5"))
        .await
        .refused(400, "agent-advisor-pair");
    assert_eq!(api.get(&format!("{path}?version=1")).await.ok(), first);
    assert_eq!(
        api.get(&format!("{path}/versions")).await.ok()["data"],
        json!([second, first])
    );
}

#[tokio::test]
async fn a_session_plays_its_own_copy_of_the_agent() {
    let api = Api::start("otherwise: [tool: {name: look}]").await;
    let body = api.session_body(agent(PLAIN)).await;
    let session = api.session_from(body.clone()).await;
    let tools = json!({ "tools": [{ "type": "custom", "name": "look", "description": "Looks", "input_schema": { "type": "object" } }] });
    api.post(&format!("agents/{}", text(&body["agent"])), tools.clone())
        .await
        .ok();
    assert!(story(&session.turn(&[message("One")]).await).ends_with("idle(retries_exhausted)"));

    api.post(&session.path, json!({ "agent": { "system": "New" } }))
        .await
        .refused(400, "field-invalid");
    api.post(&session.path, json!({ "agent": tools }))
        .await
        .ok();
    let updated = &session.list("/events?types=session.updated").await[0];
    assert_eq!(
        (&updated["agent"]["tools"][0]["name"], updated.get("title")),
        (&json!("look"), None)
    );
    assert!(story(&session.turn(&[message("Two")]).await).ends_with("idle(requires_action)"));
}

#[tokio::test]
async fn what_is_archived_can_be_read_but_not_used() {
    for (list, key) in [("agents", "agent"), ("environments", "environment_id")] {
        let api = Api::start(HELLO).await;
        let body = api.session_body(agent(PLAIN)).await;
        let path = format!("{list}/{}", text(&body[key]));
        let archived = api.post(&format!("{path}/archive"), json!({})).await.ok();
        assert!(archived["archived_at"].is_string());
        assert_eq!(api.get(list).await.ok()["data"], json!([]));
        assert_eq!(
            api.get(&format!("{list}?include_archived=true")).await.ok()["data"],
            json!([archived])
        );
        api.post(&path, json!({ "name": "New" }))
            .await
            .refused(400, "resource-archived");
        api.post("sessions", body)
            .await
            .refused(400, "resource-archived");
    }
}

#[tokio::test]
async fn sessions_page_newest_first_in_both_directions() {
    let api = Api::start(HELLO).await;
    let body = api.session_body(agent(PLAIN)).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(api.post("sessions", body.clone()).await.ok()["id"].clone());
    }
    let page = async |cursor: &Value| {
        api.get(&format!("sessions?limit=2&page={}", text(cursor)))
            .await
            .ok()
    };
    let first = page(&Value::Null).await;
    assert_eq!(
        [&first["data"][0]["id"], &first["prev_page"]],
        [&ids[2], &Value::Null]
    );
    let second = page(&first["next_page"]).await;
    assert_eq!(
        [&second["data"][0]["id"], &second["next_page"]],
        [&ids[0], &Value::Null]
    );
    assert_eq!(page(&second["prev_page"]).await, first);
    assert_eq!(
        api.get("sessions?agent_id=other").await.ok()["data"],
        json!([])
    );
}

#[tokio::test]
async fn deleting_a_session_ends_its_stream_which_the_transcript_keeps() {
    let api = Api::start(HELLO).await;
    let body = api.session_body(agent(PLAIN)).await;
    let session = api.session_from(body.clone()).await;
    let mut stream = session.stream("/events/stream").await;
    api.call("DELETE", &session.path, String::new()).await.ok();
    assert_eq!(stream.next().await.unwrap()["type"], "session.deleted");
    assert_eq!(stream.next().await, None);
    session.get("").await.refused(404, "not-found");
    let mut streams = api
        .sandbox
        .transcript()
        .exchanges
        .into_iter()
        .filter_map(|exchange| exchange.response.stream);
    assert!(streams.next().unwrap().contains("session.deleted"));
    assert_ne!(api.session_from(body).await.path, session.path);
}
