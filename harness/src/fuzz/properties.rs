//! The fuzzer turned on the fake and the reference client, seeded and quick.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;
use mockvisor_script::api::ADVISOR_BETA;
use mockvisor_script::models::Models;
use mockvisor_server::internal::review::{Fake, SavedRequest};
use mockvisor_server::{Exchange, Script};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::cases;
use crate::case::{Case, Run};
use crate::judge::blocks::{Kind, kind, list};
use crate::protocol::FEATURES;
use crate::reference::stream;
use crate::run::{Played, Runner, Setup, Target};

const CASES: usize = 120;

fn generated() -> Vec<Case> {
    let (strategy, mut runner) = (cases(&FEATURES), TestRunner::deterministic());
    // A hang ends by a real timeout, which a busy machine could set off elsewhere too.
    let all = std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current());
    all.filter(|case| !case.hangs()).take(CASES).collect()
}

fn play(cases: &[Case]) -> Vec<(Run, Played)> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let setup = Setup {
            leniency: Default::default(),
            target: Target::Reference,
            models: Models::built_in(),
            jobs: None,
            timeout: Duration::MAX,
        };
        let runner = Runner::start(setup).await.unwrap();
        let runs: Vec<Run> = cases
            .iter()
            .flat_map(|case| case.runs(&runner.client.supports))
            .collect();
        let mut played = Vec::new();
        for some in runs.chunks(8) {
            played.extend(join_all(some.iter().map(|run| runner.play(run))).await);
        }
        runs.into_iter().zip(played).collect()
    })
}

static PLAYED: LazyLock<Vec<(Run, Played)>> = LazyLock::new(|| play(&generated()));

fn exchanges() -> impl Iterator<Item = (&'static Run, &'static Exchange)> {
    PLAYED.iter().flat_map(|(run, played)| {
        played
            .transcript
            .exchanges
            .iter()
            .map(move |exchange| (run, exchange))
    })
}

fn fake() -> Fake {
    Fake::new(0, Models::built_in(), false)
}

fn betas(exchange: &Exchange) -> &str {
    let betas = exchange.request.headers.get("anthropic-beta");
    betas.map_or("", String::as_str)
}

#[test]
fn the_reference_client_passes_everything() {
    for (run, played) in PLAYED.iter() {
        assert_eq!(played.judgement.findings, [], "{:?}", run.case);
    }
}

#[test]
fn the_reference_client_passes_what_is_too_rare_to_be_generated_here() {
    let scripts = [
        "otherwise: [compact: {summary: Nothing follows it.}]",
        // The thread expires between two retries.
        "otherwise: [advisor: {advice: Go., pause: true}, cut: {how: close, times: 4}, wait: 150000, say: Done.]",
    ];
    let cases = scripts.map(|script| Case::new("rare", Script::parse(script).unwrap()));
    let played = play(&cases);
    let mut exchanges = played
        .iter()
        .flat_map(|(_, played)| &played.transcript.exchanges);
    assert!(exchanges.any(|exchange| exchange.rule.as_deref() == Some("thread-not-found")));
    for (run, played) in played {
        assert_eq!(played.judgement.findings, [], "{:?}", run.case);
    }
}

#[test]
fn the_server_accepts_every_history_that_it_produced() {
    for (run, exchange) in exchanges() {
        // A case may change what thinking was bound to, and the client then recovers.
        let rule = exchange
            .rule
            .as_deref()
            .filter(|rule| *rule != "thinking-prefix");
        assert_eq!(rule, None, "{:?}", run.case);
    }
}

#[test]
fn a_saved_case_reads_back_the_same() {
    for case in generated() {
        assert_eq!(
            Script::parse(&case.script.to_yaml()).unwrap().file(),
            case.file()
        );
    }
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let again = play(&generated()[..CASES / 4]);
    for ((run, first), (_, second)) in PLAYED.iter().zip(&again) {
        let served = |played: &Played| {
            json!(
                played
                    .transcript
                    .exchanges
                    .iter()
                    .map(|one| &one.response)
                    .collect::<Vec<_>>()
            )
        };
        assert!(served(first) == served(second), "{:?}", run.case);
    }
}

#[test]
fn the_stream_adds_up_to_the_json_response() {
    let mut compared = 0;
    // Unstreamed, what a model wrote before it handed over is discarded.
    for (run, exchange) in exchanges()
        .filter(|(run, exchange)| exchange.response.cut.is_none() && !run.case.falls_back())
    {
        let Some(events) = &exchange.response.stream else {
            continue;
        };
        let mut unstreamed = exchange.request.full_body().clone();
        unstreamed["stream"] = json!(false);
        unstreamed.as_object_mut().unwrap().remove("thread");
        let whole = fake().answer(
            &run.case.script,
            betas(exchange),
            unstreamed.to_string().as_bytes(),
        );
        // A new sandbox meets each scripted fault again.
        let Some(whole) = serde_json::from_slice::<Value>(&whole)
            .ok()
            .filter(|whole| whole["type"] == "message")
        else {
            continue;
        };
        let added = stream::message(events).unwrap();
        // In a thread, each response has an id of its own.
        assert!(run.threads || added["id"] == whole["id"], "{:?}", run.case);
        for key in ["model", "content", "stop_reason", "stop_sequence"] {
            assert_eq!(added[key], whole[key], "{:?}", run.case);
        }
        for key in [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "iterations",
        ] {
            assert_eq!(
                added["usage"][key], exchange.response.body["usage"][key],
                "{:?}",
                run.case
            );
        }
        compared += 1;
    }
    assert!(compared > CASES);
}

#[test]
fn top_level_usage_is_the_sum_of_the_executors_iterations() {
    let usages = exchanges()
        .filter(|(run, _)| !run.case.falls_back())
        .map(|(_, exchange)| &exchange.response.body["usage"]);
    let listed: Vec<&Value> = usages
        .filter(|usage| list(&usage["iterations"]).len() > 1)
        .collect();
    assert!(listed.len() > CASES);
    for usage in listed {
        for key in [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ] {
            let own = list(&usage["iterations"])
                .iter()
                .filter(|iteration| iteration["type"] == "message");
            assert_eq!(
                usage[key],
                own.map(|iteration| iteration[key].as_u64().unwrap())
                    .sum::<u64>(),
                "{usage}"
            );
        }
    }
}

/// Damages the first block that fits, in each history that has one, and expects the rule to say so.
fn assert_refused(
    rule: &str,
    fits: impl Fn(&Value, &[Value]) -> bool,
    damage: impl Fn(&mut Vec<Value>, usize),
) {
    let mut tried = 0;
    // What comes before a summary is ignored, whole or damaged.
    for (run, played) in PLAYED
        .iter()
        .filter(|(run, _)| !run.threads && !run.case.compacts())
    {
        let mut body = played
            .transcript
            .exchanges
            .last()
            .unwrap()
            .request
            .body
            .clone();
        let messages = body["messages"].as_array_mut().unwrap();
        let later: Vec<Value> = messages
            .last()
            .map(|last| list(&last["content"]).to_vec())
            .unwrap();
        let found = messages.iter_mut().find_map(|message| {
            let blocks = message["content"].as_array_mut()?;
            blocks
                .iter()
                .position(|block| fits(block, &later))
                .map(|index| (blocks, index))
        });
        let Some((blocks, index)) = found else {
            continue;
        };
        damage(blocks, index);
        let body = body.to_string();
        let saved = SavedRequest {
            body: body.as_bytes(),
            betas: Some(ADVISOR_BETA),
            ..SavedRequest::default()
        };
        let review = fake().review_saved(&saved);
        let broken: Vec<&str> = review
            .violations
            .iter()
            .map(|violation| violation.rule.as_str())
            .collect();
        assert!(
            broken.contains(&rule),
            "{broken:?} lacks {rule}: {:?}",
            run.case
        );
        tried += 1;
    }
    assert!(tried >= 5, "only {tried} histories could break {rule}");
}

#[test]
fn each_broken_history_is_refused_by_the_right_rule() {
    let is = |wanted| move |block: &Value, _: &[Value]| kind(block) == wanted;
    let blank_out = |blocks: &mut Vec<Value>, index: usize| {
        blocks[index] = json!({ "type": "text", "text": "Gone." })
    };
    let double =
        |blocks: &mut Vec<Value>, index: usize| blocks.insert(index, blocks[index].clone());
    let garble = |blob: &mut Value| {
        let mut text = blob.as_str().unwrap().to_owned();
        let other = if &text[150..151] == "A" { "B" } else { "A" };
        text.replace_range(150..151, other);
        *blob = text.into();
    };
    assert_refused("tool-result-missing", is(Kind::ClientResult), blank_out);
    assert_refused("tool-result-orphan", is(Kind::ClientCall), blank_out);
    assert_refused("tool-result-repeated", is(Kind::ClientResult), double);
    assert_refused("tool-id-repeated", is(Kind::ServerCall), double);
    assert_refused("text-empty", is(Kind::Text), |blocks, index| {
        blocks[index]["text"] = json!("")
    });
    assert_refused(
        "server-result-orphan",
        is(Kind::ServerResult),
        |blocks, index| {
            blocks[index]["tool_use_id"] = json!("srvtoolu_other");
        },
    );
    let before_new_text = |block: &Value, last: &[Value]| {
        kind(block) == Kind::ServerResult
            && last[0]["text"]
                .as_str()
                .is_some_and(|text| text.starts_with("Task "))
    };
    assert_refused("server-result-missing", before_new_text, blank_out);
    assert_refused("thinking-signature", is(Kind::Thinking), |blocks, index| {
        garble(&mut blocks[index]["signature"])
    });
    let is_redacted =
        |block: &Value, _: &[Value]| block["content"]["encrypted_content"].is_string();
    assert_refused("advisor-blob", is_redacted, |blocks, index| {
        garble(&mut blocks[index]["content"]["encrypted_content"])
    });
}

/// Replaces the nth value of a tree, counting depth first.
fn replace_nth(tree: &mut Value, nth: &mut usize, with: &Value) {
    *nth = nth.wrapping_sub(1);
    match tree {
        _ if *nth == usize::MAX => *tree = with.clone(),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| replace_nth(item, nth, with)),
        Value::Object(entries) => entries
            .values_mut()
            .for_each(|value| replace_nth(value, nth, with)),
        _ => {}
    }
}

fn odd_value() -> impl Strategy<Value = Value> {
    let plain = json!([null, true, -1, 0, 1e300, u64::MAX, "", "advisor", [], [[]], {}, { "type": "tool_use" }]);
    prop_oneof![
        proptest::sample::select(list(&plain).to_vec()),
        any::<String>().prop_map(Value::from)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_request_gets_an_answer(which: prop::sample::Index, mut nth in 0..120usize, with in odd_value()) {
        let all: Vec<_> = exchanges().collect();
        let (run, exchange) = which.get(&all);
        let mut body = exchange.request.full_body().clone();
        body["stream"] = json!(false);
        body.as_object_mut().unwrap().remove("thread");
        replace_nth(&mut body, &mut nth, &with);
        prop_assert!(!fake().answer(&run.case.script, betas(exchange), body.to_string().as_bytes()).is_empty());
    }

    #[test]
    fn a_damaged_script_is_read_or_explained(which: prop::sample::Index, mut nth in 0..120usize, with in odd_value()) {
        let mut script = json!(which.get(&PLAYED).0.case.file());
        replace_nth(&mut script, &mut nth, &with);
        if let Err(error) = Script::parse(&format!("{script:#}")) {
            prop_assert!(error.to_string().starts_with("script"));
        }
    }

    #[test]
    fn arbitrary_bytes_are_refused(bytes: Vec<u8>) {
        let answer: Value = serde_json::from_slice(&fake().answer(&Script::default(), ADVISOR_BETA, &bytes)).unwrap();
        prop_assert_eq!(&answer["type"], "error");
        prop_assert!(Script::parse(&String::from_utf8_lossy(&bytes)).is_err());
    }
}
