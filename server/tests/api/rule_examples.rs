//! The examples of the rules that a body and its headers decide, each with a near miss.

use mockvisor_server::internal::{Document, Fake, Models, Purpose, SavedRequest};
use mockvisor_server::{Script, Server};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::support::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub rule: String,
    #[serde(default)]
    both: Map<String, Value>,
    #[serde(default)]
    refused: Map<String, Value>,
    #[serde(default)]
    accepted: Map<String, Value>,
}

pub struct Sent {
    body: String,
    betas: String,
    version: String,
    path: String,
}

pub fn examples() -> Vec<Example> {
    let mut examples: Vec<Example> = Document::new(
        "rule_examples.yaml",
        include_str!("../../src/rules/examples.yaml"),
    )
    .parse()
    .unwrap();
    examples.extend(
        large_examples()
            .into_iter()
            .map(|example| serde_json::from_value(example).unwrap()),
    );
    examples
}

/// Those that are too long to write out.
fn large_examples() -> Vec<Value> {
    let strict = |tools: usize, properties: usize, property: Value, required: bool| {
        let names: Vec<String> = (0..properties).map(|index| format!("p{index}")).collect();
        let properties: Map<_, _> = names
            .iter()
            .map(|name| (name.clone(), property.clone()))
            .collect();
        let required = if required { names } else { Vec::new() };
        let schema = json!({ "type": "object", "additionalProperties": false, "properties": properties, "required": required });
        let tool =
            |index| json!({ "name": format!("t{index}"), "strict": true, "input_schema": schema });
        json!({ "tools": (0..tools).map(tool).collect::<Value>() })
    };
    let text = || json!({ "type": "string" });
    let union = || json!({ "type": ["string", "null"] });
    let photo =
        json!({ "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" } });
    let photos = |count| json!({ "model": "claude-haiku-4-5", "messages": [user(vec![photo.clone(); count])] });
    let pairs = [
        (
            "strict-limits",
            strict(21, 0, text(), true),
            strict(20, 0, text(), true),
        ),
        (
            "strict-limits",
            strict(1, 25, text(), false),
            strict(1, 24, text(), false),
        ),
        (
            "strict-limits",
            strict(17, 1, union(), true),
            strict(16, 1, union(), true),
        ),
        (
            "strict-limits",
            strict(1, 16, union(), true),
            strict(2, 8, union(), true),
        ),
        (
            "stop-sequences",
            json!({ "stop_sequences": ["a".repeat(2501)] }),
            json!({ "stop_sequences": ["a".repeat(2500)] }),
        ),
        ("media-limit", photos(101), photos(100)),
        (
            "context-window",
            json!({ "model": "claude-haiku-4-5", "system": "word ".repeat(200_000) }),
            json!({ "system": "word ".repeat(200_000) }),
        ),
    ];
    pairs.map(|(rule, refused, accepted)| json!({ "rule": rule, "refused": refused, "accepted": accepted })).into()
}

impl Example {
    pub fn refused(&self) -> Sent {
        self.sent(&self.refused)
    }

    fn sent(&self, own: &Map<String, Value>) -> Sent {
        let mut body = greeting().as_object().unwrap().clone();
        body.extend(self.both.clone().into_iter().chain(own.clone()));
        body.retain(|key, _| !key.starts_with('.'));
        let mut take = |key, usual: &str| {
            body.remove(key)
                .map_or(usual.into(), |value| value.as_str().unwrap().to_owned())
        };
        let betas = take("betas", "");
        let version = take("version", "2023-06-01");
        let path = take("path", "/v1/messages");
        if path.ends_with("count_tokens") {
            body.remove("max_tokens");
        }
        Sent {
            body: Value::Object(body).to_string(),
            betas,
            version,
            path,
        }
    }
}

impl Sent {
    pub async fn to(&self, api: &mut Api) -> Answer {
        api.headers
            .insert("anthropic-beta", self.betas.clone().leak());
        api.headers
            .insert("anthropic-version", self.version.clone().leak());
        api.send("POST", &self.path, self.body.clone()).await
    }
}

#[test]
fn each_example_breaks_its_own_rule_and_no_other() {
    let fake = Fake::new(0, Models::built_in(), false);
    for example in examples() {
        let sent = example.refused();
        let review = fake.review_saved(&SavedRequest {
            body: sent.body.as_bytes(),
            betas: Some(&sent.betas),
            version: Some(&sent.version),
            purpose: if sent.path.ends_with("count_tokens") {
                Purpose::TokenCount
            } else {
                Purpose::Message
            },
            ..SavedRequest::default()
        });
        let broken: Vec<&str> = review
            .violations
            .iter()
            .map(|violation| violation.rule.as_str())
            .collect();
        assert_eq!(broken, [example.rule], "{:?}", review.violations);
    }
}

#[tokio::test]
async fn each_near_miss_is_served() {
    let mut api = Api::unscripted().await;
    for example in examples() {
        let answer = example.sent(&example.accepted).to(&mut api).await;
        assert_eq!(answer.status, 200, "{}: {}", example.rule, answer.text);
    }
}

#[tokio::test]
async fn each_example_is_served_with_a_note_once_its_rule_is_allowed() {
    for example in examples() {
        let mut api = Api::start(
            Server::builder().allow_rule(&example.rule),
            Script::default(),
        )
        .await;
        let answer = example.refused().to(&mut api).await;
        // The examples' files were never uploaded.
        let is_served = answer.status == 200 || answer.rule() == "file-not-found";
        assert!(is_served, "{}: {}", example.rule, answer.text);
        assert!(
            api.notes()
                .contains(&format!("`{}` is allowed", example.rule)),
            "{}",
            example.rule
        );
    }
}
