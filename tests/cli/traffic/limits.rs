//! Huge and hostile traffic, under a limit on memory.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{cassette, interaction, message, saying};
use crate::support::{API_HEADERS, BINARY, Finished, Folder, asking, finish, following, request};

const GB: usize = 1 << 20;

/// `line` is for a shell, in which `$0` is the binary.
fn capped(folder: &Folder, kilobytes: usize, line: &str) -> Command {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("ulimit -d {kilobytes} && {line}"), BINARY])
        .current_dir(folder.path(""));
    shell
}

fn run(folder: &Folder, line: &str) -> Finished {
    finish(&mut capped(folder, GB, line))
}

/// Gzip, in base64, that unpacks to so many megabytes of spaces.
fn bomb(megabytes: usize) -> String {
    let line = format!(
        "head -c 1048576 /dev/zero | tr '\\0' ' ' | gzip > one; for i in $(seq {megabytes}); do echo one; done | xargs cat | base64 -w0"
    );
    run(&Folder::new(), &line).expect(0, &[]).text
}

fn with_body(body: &str) -> Value {
    let mut saved = interaction(&asking("Hello"), 200, &json!({}));
    saved["response"]["body"]["string"] = body.into();
    saved
}

#[test]
fn a_body_that_unpacks_to_gigabytes_is_refused() {
    let folder = Folder::new().with("c.yaml", cassette(&[with_body(&bomb(2000))]));
    for command in ["check", "import", "verify"] {
        run(&folder, &format!("$0 {command} c.yaml"))
            .expect(2, &["c.yaml: interaction 1", "limit of 128 MB"]);
    }
}

#[test]
fn many_bodies_cannot_add_up_to_what_one_may_not() {
    let mut saved = interaction(&asking("Hello"), 200, &json!({}));
    saved["response"]["body"]["string"] = bomb(90).into();
    let folder = Folder::new().with("c.yaml", cassette(&vec![saved; 30]));
    run(&folder, "$0 check c.yaml").expect(2, &["c.yaml: interaction 2", "times their size"]);
}

#[test]
fn countless_values_and_endless_entries_are_refused() {
    let values = format!("[{}0]", "{\"a\":0},".repeat(1_500_000));
    let folder = Folder::new()
        .with(
            "entry.har",
            format!("{{\"log\": {{\"entries\": [{{\"request\": {values}}}]}}}}"),
        )
        .with(
            "body.json",
            json!({ "interactions": [with_body(&values)] }).to_string(),
        );
    run(&folder, "$0 check entry.har").expect(2, &["entry.har", "limit of 1000000 values"]);
    run(&folder, "$0 check body.json").expect(2, &["body.json", "limit of 1000000 values"]);
    let endless =
        "(printf '{\"log\": {\"entries\": [{\"request\": \"'; cat /dev/zero) | $0 check -";
    run(&folder, endless).expect(2, &["limit of 128 MB"]);
}

#[test]
fn aliases_cannot_blow_a_cassette_up() {
    let mut yaml = String::from("interactions:\n- a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n");
    for level in 1..12 {
        yaml += &format!(
            "  a{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(10)
        );
    }
    run(&Folder::new().with("c.yaml", yaml), "$0 check c.yaml").expect(2, &["c.yaml"]);
}

/// Some 200 KB as text, and fifteen times that as values.
fn long_request(number: usize) -> Value {
    let message = |index: usize| json!({ "role": (["user", "assistant"][index % 2]), "content": format!("{number}.{index}") });
    request((0..5001).map(message).collect())
}

#[test]
fn a_long_file_is_judged_in_bounded_memory_and_a_pause_is_followed_across_it() {
    let call =
        json!([{ "type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {} }]);
    let mut all = vec![interaction(
        &asking("Hello"),
        200,
        &message(call.clone(), "pause_turn"),
    )];
    all.extend((0..90).map(|number| interaction(&long_request(number), 200, &saying("Yes."))));
    all.push(interaction(&following(&call, None), 200, &saying("Done.")));
    all.push(interaction(
        &asking("Another"),
        200,
        &message(call, "pause_turn"),
    ));
    let folder = Folder::new().with("c.json", json!({ "interactions": all }).to_string());
    let told = [
        "pause-resumed (must): interaction 93:",
        "Checked 93 requests",
    ];
    finish(&mut capped(&folder, GB / 5, "$0 check c.json")).expect(1, &told);
}

#[test]
fn exec_judges_many_long_requests_in_bounded_memory() {
    let folder = Folder::new();
    let line = "exec $0 exec --quiet -- sh -c 'echo $ANTHROPIC_BASE_URL; read -r line'";
    let mut exec = folder.start(capped(&folder, GB / 5, line));
    for number in 0..90 {
        assert_eq!(exec.post("", &long_request(number)).status, 200);
    }
    writeln!(exec.child.stdin.as_mut().unwrap()).unwrap();
    assert_eq!(exec.wait(), 0, "{}", folder.read("log"));
}

#[test]
fn record_passes_on_a_body_that_is_too_large_to_keep() {
    let folder = Folder::new();
    let fake = folder.serve("--quiet");
    let proxy = folder.start(capped(
        &folder,
        GB,
        &format!("exec $0 record --upstream http://{} -o r.har", fake.address),
    ));
    let padded = asking("Hello").to_string() + &" ".repeat(33 << 20);
    assert_eq!(
        proxy.send("POST /v1/messages", API_HEADERS, &padded).status,
        200
    );
    assert!(folder.read("log").contains("passed on but not kept"));
    assert!(folder.read("r.har").len() < 10_000);
}
