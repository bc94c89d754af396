//! How the author of a Rust client fuzzes it, and how one test starts the fake. `Client` stands for yours.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioExecutor;
use mockvisor_harness::{Case, Status, Task, TurnReport, Verdict, cases, feature, snapshot};
use mockvisor_server::{Script, Server};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

/// What the client can do, such as `feature::STREAM`. This one is as plain as can be.
const SUPPORTS: &[&str] = &[];

proptest! {
    // With a fixed seed, the test fails only when the client or Mockvisor has changed.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(40) })]

    #[test]
    fn the_client_survives_any_conversation(case in cases(SUPPORTS)) {
        let findings = tokio::runtime::Runtime::new()?.block_on(async {
            let server = Server::builder().start().await.unwrap();
            case.judge(&server, SUPPORTS, play).await.unwrap()
        });
        if let Some(fault) = findings.iter().find(|finding| finding.fails()) {
            prop_assert!(false, "{fault}");
        }
    }
}

#[tokio::test]
async fn the_client_returns_the_answer_after_a_pause() {
    let script =
        Script::parse("otherwise: [advisor: {advice: Be brief., pause: true}, say: Done.]")
            .unwrap();
    let server = Server::start(script).await.unwrap();
    let mut client = Client {
        base_url: server.base_url(),
        history: Vec::new(),
    };
    let advisor =
        json!({ "type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5" });

    let reply = client
        .ask(
            "Hello",
            json!({ "model": "claude-sonnet-5", "max_tokens": 100, "tools": [advisor] }),
        )
        .await;

    assert_eq!(reply.unwrap(), "Done.");
    let verdict = Verdict::of(&server.transcript());
    assert!(verdict.passed(), "{verdict}");
    insta::assert_snapshot!(snapshot(&server.transcript()));
}

#[tokio::test]
async fn the_client_passes_the_built_in_cases_about_pauses() {
    let server = Server::builder().start().await.unwrap();
    let mut played = 0;
    for case in Case::built_in().filter(|case| case.name().starts_with("pause-")) {
        for verdict in case.verdicts(&server, SUPPORTS, play).await.unwrap() {
            assert!(verdict.passed(), "{verdict}");
            played += usize::from(verdict.status() != Status::Skip);
        }
    }
    assert!(played > 2);
    // The cases had sandboxes of their own, so this transcript is empty.
    assert!(!Verdict::of(&server.transcript()).passed());
}

#[tokio::test]
async fn a_case_that_the_client_cannot_play_does_not_pass() {
    let case = Case::new(
        "streamed",
        Script::parse("{client: {only: stream}, otherwise: [say: Hi.]}").unwrap(),
    );
    let server = Server::builder().start().await.unwrap();

    let findings = case.judge(&server, SUPPORTS, play).await.unwrap();

    assert_eq!(findings.len(), 1);
    assert!(findings[0].fails() && findings[0].check == "case-valid");
}

#[test]
fn a_client_that_does_not_claim_a_limit_on_requests_is_given_none() {
    let has_limit = |supports: &[&str]| {
        let (strategy, mut runner) = (cases(supports), TestRunner::deterministic());
        let mut generated = (0..300).map(|_| strategy.new_tree(&mut runner).unwrap().current());
        generated.any(|case| case.script().to_yaml().contains("max_requests"))
    };
    assert!(!has_limit(&[]) && has_limit(&[feature::MAX_REQUESTS]));
}

/// The adapter: plays a task with the client, and says what the client gave its caller.
async fn play(task: Task) -> Vec<TurnReport> {
    let mut client = Client {
        base_url: task.base_url,
        history: Vec::new(),
    };
    let mut reports = Vec::new();
    for turn in task.turns {
        let tools = Vec::from_iter(turn.advisor);
        let mut settings =
            json!({ "model": task.model, "max_tokens": task.max_tokens, "tools": tools });
        if let Some(system) = &task.system {
            settings["system"] = json!(system);
        }
        let report = reports.push_mut(TurnReport::default());
        match client.ask(&turn.user, settings).await {
            Ok(text) => report.text = text,
            Err(error) => {
                report.fail(None, None, error.to_string());
                break;
            }
        }
    }
    reports
}

struct Client {
    base_url: String,
    history: Vec<Value>,
}

impl Client {
    async fn ask(
        &mut self,
        question: &str,
        mut request: Value,
    ) -> Result<String, Box<dyn std::error::Error>> {
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build_http();
        self.history
            .push(json!({ "role": "user", "content": question }));
        loop {
            request["messages"] = json!(self.history);
            let post = hyper::Request::post(format!("{}/v1/messages", self.base_url))
                .header("x-api-key", "any")
                .header("anthropic-version", "2023-06-01")
                .header("anthropic-beta", "advisor-tool-2026-03-01")
                .body(Full::new(Bytes::from(request.to_string())))?;
            let reply: Value =
                serde_json::from_slice(&http.request(post).await?.collect().await?.to_bytes())?;
            let blocks = reply["content"]
                .as_array()
                .ok_or_else(|| reply["error"].to_string())?;
            // Take this filter out, and the fuzzer shows why it is here.
            let kept: Vec<&Value> = blocks.iter().filter(|block| block["text"] != "").collect();
            if !kept.is_empty() {
                self.history
                    .push(json!({ "role": "assistant", "content": kept }));
            }
            if reply["stop_reason"] != "pause_turn" {
                return Ok(blocks
                    .iter()
                    .filter_map(|block| block["text"].as_str())
                    .collect());
            }
        }
    }
}
