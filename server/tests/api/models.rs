//! The table of models: its pairs, its routes, and the file that extends it.

use std::path::Path;
use std::sync::Arc;

use mockvisor_script::models::{Model, Models, Pair};
use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

fn extended(text: &str) -> Result<Models, String> {
    let test = std::thread::current().name().unwrap().replace("::", "-");
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
    std::fs::write(&file, text).unwrap();
    Models::built_in()
        .extended_by(&file)
        .map_err(|error| error.to_string())
}

fn pairing(executor: &str, advisor: &str) -> Value {
    advised(json!({ "model": advisor })).with(json!({ "model": executor }))
}

#[tokio::test]
async fn of_all_models_in_the_pair_table_exactly_its_145_pairs_are_served() {
    let (api, models) = (Api::playing(CONSULT).await, Models::built_in());
    let listed: Vec<&Model> = models
        .iter()
        .filter(|model| model.advisors.is_some())
        .collect();
    let mut served = 0;
    for (executor, advisor) in listed
        .iter()
        .flat_map(|one| listed.iter().map(move |other| (one, other)))
    {
        let answer = api.post(&pairing(&executor.id, &advisor.id)).await;
        if models.pair(executor, advisor) == Pair::Valid {
            let form = if advisor.redacts_advice {
                "advisor_redacted_result"
            } else {
                "advisor_result"
            };
            assert_eq!(answer.success()["content"][1]["content"]["type"], form);
            served += 1;
        } else {
            assert_eq!(answer.rule(), "advisor-pair");
            assert!(answer.text.contains(&executor.id) && answer.text.contains(&advisor.id));
        }
    }
    assert_eq!(served, 145);
}

#[tokio::test]
async fn a_pair_that_the_table_does_not_cover_passes_with_a_note() {
    let api = Api::playing(CONSULT).await;
    for (executor, advisor) in [
        ("claude-sonnet-5-6", REDACTING_ADVISOR),
        (EXECUTOR, "claude-opus-5-6"),
    ] {
        api.message(&pairing(executor, advisor)).await;
        assert!(api.notes().contains("does not cover"));
    }
}

#[tokio::test]
async fn every_name_answers_as_its_model_unless_that_is_retired() {
    let api = Api::unscripted().await;
    for model in Models::built_in().iter() {
        for name in model.aliases.iter().chain([&model.id]) {
            if model.retired {
                let answer = api.post(&greeting_with(json!({ "model": name }))).await;
                assert_eq!((answer.status, answer.rule()), (404, "model-retired"));
                continue;
            }
            assert_eq!(
                api.message(&greeting_with(json!({ "model": name }))).await["model"],
                model.id
            );
            assert_eq!(api.notes().contains("retirement"), model.deprecated);
            assert_eq!(
                api.get(&format!("/v1/models/{name}")).await.success()["id"],
                model.id
            );
        }
    }
}

#[tokio::test]
async fn pages_of_models_cover_the_list_in_both_directions() {
    let api = Api::unscripted().await;
    let page = async |query: &str| api.get(&format!("/v1/models?{query}")).await.success();
    let all = page("limit=1000").await["data"].as_array().unwrap().clone();
    assert!(
        all.is_sorted_by(
            |newer, older| newer["created_at"].as_str() >= older["created_at"].as_str()
        )
    );

    let mut query = "limit=5".to_owned();
    for (number, expected) in (1..).zip(all.chunks(5)) {
        let page = page(&query).await;
        assert_eq!(
            (&page["data"], &page["has_more"]),
            (&json!(expected), &json!(number * 5 < all.len()))
        );
        query = format!("limit=5&after_id={}", page["last_id"].as_str().unwrap());
    }
    let back = page(&format!(
        "limit=2&before_id={}",
        all[3]["id"].as_str().unwrap()
    ))
    .await;
    assert_eq!(
        (&back["data"], &back["has_more"]),
        (&json!(all[1..3]), &json!(true))
    );
    assert_eq!(api.get("/v1/models?limit=0").await.rule(), "field-invalid");
    assert_eq!(api.get("/v1/models/claude-9").await.rule(), "model-unknown");
}

#[tokio::test]
async fn a_file_adds_models_and_pairs_and_changes_known_ones() {
    let file = "claude-opus-9: {like: claude-opus-5, advises: [claude-sonnet-5]}\nclaude-sonnet-5: {output: 5000}";
    let api = Api::start(
        Server::builder().models(Arc::new(extended(file).unwrap())),
        Script::default(),
    )
    .await;
    let reply = api.message(&pairing(EXECUTOR, "claude-opus-9")).await;
    assert_eq!(
        reply["content"][1]["content"]["type"],
        "advisor_redacted_result"
    );
    assert_eq!(
        api.post(&pairing("claude-haiku-4-5", "claude-opus-9"))
            .await
            .rule(),
        "advisor-pair"
    );
    assert_eq!(
        api.post(&greeting_with(json!({ "max_tokens": 5001 })))
            .await
            .rule(),
        "max-tokens-limit"
    );
}

#[test]
fn a_mistake_in_a_models_file_is_shown_with_its_line() {
    for (entry, told) in [
        ("new: {context: 5}", "needs `like: MODEL`"),
        (
            "new: {like: claude-opos-5}",
            "Did you mean `claude-opus-5`?",
        ),
        (
            "new: {like: claude-opus-5, contxt: 5}",
            "Did you mean `context`?",
        ),
        ("new: {like: claude-opus-5, context: 1M}", "`context`"),
        (
            "new: {like: claude-opus-5, advises: [nobody]}",
            "there is no model `nobody`",
        ),
        (
            "new: {like: claude-opus-5, bytes_per_token: 0}",
            "`bytes_per_token`",
        ),
        (
            "new: {like: claude-opus-5, released: 01/02/2027}",
            "`released`",
        ),
        (
            "new: {like: claude-opus-5, aliases: [claude-sonnet-5]}",
            "already a name of claude-sonnet-5",
        ),
        ("claude-haiku-4-5: {context: 5}", "is an alias"),
    ] {
        let error = extended(&format!("# Ours\n{entry}")).unwrap_err();
        assert!(error.contains(":2:") && error.contains(told), "{error}");
    }
}

#[tokio::test]
async fn no_executor_takes_an_advisor_weaker_than_sonnet_4_6_or_than_itself() {
    let api = Api::playing(CONSULT).await;
    for (executor, advisor, rule) in [
        ("claude-haiku-4-5", "claude-sonnet-4-5", "advisor-pair"),
        ("claude-sonnet-4-5", "claude-haiku-4-5", "advisor-pair"),
        ("claude-sonnet-5", "claude-opus-4-5", "advisor-pair"),
        ("claude-sonnet-5-6", "claude-opus-4-8", "advisor-pair"),
        ("claude-sonnet-5-6", "claude-sonnet-5", "advisor-pair"),
        ("claude-opus-5-6", "claude-sonnet-4-6", "advisor-pair"),
        ("claude-sonnet-5-6", "claude-opus-5-5", ""),
        ("claude-opus-5-6", "claude-opus-5-6", ""),
    ] {
        assert_eq!(
            api.post(&pairing(executor, advisor)).await.rule(),
            rule,
            "{advisor} advising {executor}"
        );
    }
}

#[tokio::test]
async fn a_model_that_is_not_active_has_the_date_of_its_deprecation() {
    let api = Api::unscripted().await;
    let path = "/v1/models?limit=100&lifecycle[]=active&lifecycle[]=deprecated&lifecycle[]=retired";
    for model in api.get(path).await.success()["data"].as_array().unwrap() {
        assert_eq!(
            model["deprecated_at"].is_null(),
            model["lifecycle"] == "active",
            "{model}"
        );
    }
    let opus = api.get("/v1/models/claude-opus-4-5").await.success();
    assert_eq!(
        [&opus["deprecated_at"], &opus["retires_at"]],
        ["2026-11-23T00:00:00Z", "2027-01-22T00:00:00Z"]
    );
}

#[tokio::test]
async fn sonnet_5_6_takes_the_computer_toolset_whose_calls_name_it() {
    let script = "otherwise: [together: [tool: {name: screenshot}, tool: {name: navigate}, tool: {name: look}]]";
    let api = Api::playing(script)
        .await
        .with_betas("computer-use-2025-11-24");
    let offering = |tools: serde_json::Value| {
        greeting_with(json!({ "model": "claude-sonnet-5-6", "tools": tools }))
    };
    let older = json!({ "type": "computer_20251124", "name": "computer", "display_width_px": 8, "display_height_px": 8 });
    assert_eq!(
        api.post(&offering(json!([older]))).await.rule(),
        "tool-model"
    );
    let tools = json!([{ "type": "computer_toolset_20260801" }, { "type": "browser_toolset_20260801" }, tool("look")]);
    let reply = api.message(&offering(tools)).await;
    let toolsets = [0, 1, 2].map(|index| reply["content"][index]["toolset_name"].as_str());
    assert_eq!(toolsets, [Some("computer"), Some("browser"), None]);
}
