//! How the fake stays usable when the API moves on.

use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

fn novelties() -> [Value; 3] {
    [
        greeting_with(json!({ "mood": "calm" })),
        greeting_with(json!({ "tools": [{ "type": "abacus_20270101", "name": "abacus" }] })),
        asking([user(json!([{ "type": "video" }, text("Hello")]))]),
    ]
}

async fn serves_only_what_is_unknown(api: &Api) {
    for request in novelties() {
        api.message(&request).await;
        assert!(
            api.notes().contains("unknown to Mockvisor"),
            "{}",
            api.notes()
        );
    }
    let wrong = greeting_with(json!({ "mood": "calm", "max_tokens": "many" }));
    assert_eq!(api.post(&wrong).await.rule(), "field-invalid");
}

#[tokio::test]
async fn unknown_keys_and_types_pass_beside_a_beta_or_version_that_may_be_newer() {
    let mut api = Api::unscripted().await;
    for request in novelties() {
        assert_eq!(api.post(&request).await.status, 400);
    }
    api.headers.insert("anthropic-beta", "moods-2027-01-15");
    serves_only_what_is_unknown(&api).await;
    api.headers.remove("anthropic-beta");
    api.headers.insert("anthropic-version", "2026-12-27");
    serves_only_what_is_unknown(&api).await;
}

#[tokio::test]
async fn a_missing_beta_is_excused_only_by_a_newer_one_of_its_family() {
    let mut api = Api::unscripted().await;
    api.headers.insert("anthropic-beta", "moods-2027-01-15");
    assert_eq!(api.post(&equipped()).await.rule(), "advisor-beta");
    api.headers
        .insert("anthropic-beta", "advisor-tool-2027-01-15");
    api.message(&equipped()).await;
}

#[tokio::test]
async fn a_lenient_fake_or_script_takes_unknown_keys_types_and_betas() {
    let fake = Api::start(Server::builder().lenient(true), Script::default()).await;
    let script = Api::playing("{lenient: true, otherwise: [say: Hi.]}").await;
    for mut api in [fake, script] {
        api.headers.insert("anthropic-beta", "moods-2020-01-15");
        serves_only_what_is_unknown(&api).await;
        assert_eq!(api.post(&equipped()).await.rule(), "advisor-beta");
    }
}

#[tokio::test]
async fn a_script_can_allow_rules_and_the_others_still_hold() {
    let api =
        Api::playing("{allow_rules: [model-retired, model-unknown], otherwise: [say: Hi.]}").await;
    for model in ["claude-3-haiku-20240307", "claude-lyric-9"] {
        let request = greeting_with(json!({ "model": model }));
        assert_eq!(api.message(&request).await["model"], model);
        assert_eq!(
            api.post(&request.with(json!({ "messages": [] })))
                .await
                .rule(),
            "messages-empty"
        );
    }
}

#[tokio::test]
async fn a_rule_that_does_not_exist_or_cannot_be_allowed_is_an_error() {
    let slip = Script::parse("{allow_rules: [model-retird], otherwise: []}")
        .unwrap_err()
        .to_string();
    assert!(
        slip.contains("script:1:16") && slip.contains("Did you mean `model-retired`?"),
        "{slip}"
    );
    let error = Server::builder()
        .allow_rule("json-syntax")
        .start()
        .await
        .err()
        .unwrap();
    assert!(error.to_string().contains("cannot be allowed"), "{error}");
}

#[tokio::test]
async fn what_the_script_served_is_taken_back_and_nothing_else_of_its_kind() {
    let api = Api::playing(
        "otherwise:
           - raw: {type: hologram, depth: 3}
           - raw: {type: text, text: Look., tone: warm}
           - server_tool: {name: web_fetch, result: {type: web_fetch_preview, words: 9}}
           - say: Done.",
    )
    .await;
    let mut request =
        greeting_with(json!({ "tools": [{ "type": "web_fetch_20250910", "name": "web_fetch" }] }));
    api.converse(&mut request).await;
    request["messages"]
        .as_array_mut()
        .unwrap()
        .push(user("Go on"));
    api.message(&request).await;

    for (block, key, value, rule) in [
        (0, "depth", json!(4), "type-unknown"),
        (1, "parsed", Value::Null, "field-unknown"),
        (2, "input", json!("{}"), "field-invalid"),
        (2, "id", json!("call_1"), "field-invalid"),
    ] {
        let mut changed = request.clone();
        changed["messages"][1]["content"][block][key] = value;
        assert_eq!(api.post(&changed).await.rule(), rule);
    }
}
