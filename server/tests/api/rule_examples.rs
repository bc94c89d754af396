//! The examples of the rules that a body and its headers decide, each with a near miss.

use mockvisor_script::models::Models;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::internal::review::{ExampleRequest, Fake, RuleExample};
use mockvisor_server::{Script, Server};
use serde_json::json;

use crate::support::*;

/// With those that would cost too much to send to a real server.
pub fn examples() -> Vec<RuleExample> {
    let photo =
        json!({ "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" } });
    let photos = |count| json!({ "model": "claude-haiku-4-5", "messages": [user(vec![photo.clone(); count])] });
    let long = json!({ "system": "word ".repeat(200_000) });
    let too_long = long.clone().with(json!({ "model": "claude-haiku-4-5" }));
    let mut examples = RuleExample::all();
    examples.push(RuleExample::new(
        RuleId::MediaLimit,
        &photos(101),
        &photos(100),
    ));
    examples.push(RuleExample::new(RuleId::ContextWindow, &too_long, &long));
    examples
}

pub async fn send(request: &ExampleRequest, api: &mut Api) -> Answer {
    api.headers
        .insert("anthropic-beta", request.betas.clone().leak());
    api.headers
        .insert("anthropic-version", request.version.clone().leak());
    api.send("POST", &request.path, request.body.clone()).await
}

#[test]
fn each_example_breaks_its_own_rule_and_no_other() {
    let fake = Fake::new(0, Models::built_in(), false);
    for example in examples() {
        let violations = fake.review_example(&example.refused).violations;
        let broken: Vec<RuleId> = violations.iter().map(|violation| violation.rule).collect();
        assert_eq!(broken, [example.rule], "{violations:?}");
    }
}

#[tokio::test]
async fn each_near_miss_is_served() {
    let mut api = Api::unscripted().await;
    for example in examples() {
        let answer = send(&example.accepted, &mut api).await;
        assert_eq!(answer.status, 200, "{:?}: {}", example.rule, answer.text);
    }
}

#[tokio::test]
async fn each_example_is_served_with_a_note_once_its_rule_is_allowed() {
    for example in examples() {
        let rule = example.rule.as_str();
        let mut api = Api::start(Server::builder().allow_rule(rule), Script::default()).await;
        let answer = send(&example.refused, &mut api).await;
        // The examples' files were never uploaded.
        let is_served = answer.status == 200 || answer.rule() == "file-not-found";
        assert!(is_served, "{rule}: {}", answer.text);
        assert!(
            api.notes().contains(&format!("`{rule}` is allowed")),
            "{rule}"
        );
    }
}
