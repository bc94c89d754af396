//! `verify --upstream`, with a second fake in the place of the real API.

use serde_json::json;

use crate::support::*;

const KEY: &str = "a-key-of-no-known-form";

fn verify(folder: &Folder, server: &Running, arguments: &str) -> String {
    let mut command = folder.command(&format!(
        "verify --upstream http://{} {arguments}",
        server.address
    ));
    let outcome = finish(command.env("ANTHROPIC_API_KEY", KEY));
    assert!(!outcome.text.contains(KEY), "{}", outcome.text);
    format!("exit {}\n{}", outcome.code, outcome.text)
}

/// The exit code and the headings of the differences.
fn headings(output: &str) -> Vec<&str> {
    let starts = ["exit ", "other ", "not judged"];
    output
        .lines()
        .filter(|line| starts.iter().any(|start| line.starts_with(start)))
        .collect()
}

fn requests_served(server: &Running) -> usize {
    server.transcript("/s/default")["exchanges"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_second_fake_answers_alike_and_gets_as_many_requests_as_were_announced() {
    let folder = Folder::new();
    let server = folder.serve("--quiet");
    let planned = verify(&folder, &server, "--dry-run");
    assert_eq!(requests_served(&server), 0);

    let output = verify(&folder, &server, "");
    assert_eq!(headings(&output), ["exit 0"], "{output}");
    let count = requests_served(&server);
    assert!(count > 300, "{count}");
    assert!(
        planned.contains(&format!("Would send {count} requests")),
        "{planned}"
    );
    assert!(
        output.contains(&format!("Sending {count} requests")),
        "{output}"
    );
    assert!(
        output.contains(&format!("{count} answers: {count} alike")),
        "{output}"
    );
}

#[test]
fn the_rules_that_a_server_lacks_are_listed_and_no_others() {
    let folder = Folder::new();
    let server = folder.serve("--quiet --allow-rule prefill --allow-rule citation-source");
    let output = verify(&folder, &server, "");
    assert_eq!(
        headings(&output),
        [
            "exit 1",
            "other verdict: the example of `prefill`",
            "other verdict: the example of `citation-source`"
        ]
    );
    assert!(
        output.contains("mockvisor: 400 This model does not support assistant message prefill")
    );
    assert!(output.contains("upstream:  200\n"));
}

#[test]
fn other_words_a_refused_near_miss_and_a_busy_server_are_told_apart_and_an_echoed_key_is_hidden() {
    let failing = |failure| {
        json!({ "allow_rules": ["tool-names"], "otherwise": [{ "fail": failure }] }).to_string()
    };
    let folder = Folder::new()
        .with(
            "echo.json",
            failing(json!({ "status": 400, "message": format!("No, {KEY}."), "times": 99 })),
        )
        .with(
            "busy.json",
            failing(json!({ "status": 529, "retry_after_ms": 0, "times": 99 })),
        );
    let output = verify(
        &folder,
        &folder.serve("--quiet echo.json"),
        "--rule tool-names",
    );
    assert_eq!(
        headings(&output),
        [
            "exit 1",
            "other words: the example of `tool-names`",
            "other verdict: the near miss of `tool-names`"
        ],
        "{output}"
    );
    let output = verify(
        &folder,
        &folder.serve("--quiet busy.json"),
        "--rule tool-names",
    );
    assert!(
        output.starts_with("exit 1")
            && output.contains("0 alike")
            && output.contains("2 not judged"),
        "{output}"
    );
}

#[test]
fn a_refused_key_stops_it_after_one_request() {
    let folder = Folder::new().with("locked.yaml", "{api_key: another, otherwise: []}");
    let server = folder.serve("--quiet locked.yaml");
    let output = verify(&folder, &server, "");
    assert!(
        output.starts_with("exit 2") && output.contains("refuses the key in ANTHROPIC_API_KEY"),
        "{output}"
    );
    assert_eq!(requests_served(&server), 1);
}

#[test]
fn it_has_no_default_url_and_sends_nothing_for_an_unknown_rule() {
    let folder = Folder::new();
    folder.run("verify --upstream").expect(2, &["<URL>"]);
    folder.run("verify --dry-run").expect(2, &["--upstream"]);
    let server = folder.serve("--quiet");
    assert!(verify(&folder, &server, "--rule prefil").contains("there is no rule `prefil`"));
    assert!(verify(&folder, &server, "--rule rate-limit").contains("has no example"));
    assert_eq!(requests_served(&server), 0);
}
