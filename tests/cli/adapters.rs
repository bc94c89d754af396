//! Adapters that misbehave as programs.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use nix::sys::signal::Signal;
use signal_hook::flag::register_conditional_default;

use crate::support::{Folder, HELLO, IDLE, adapter, eventually, finish, has_ended, signal};

/// Two cases, of which the adapter does `trouble` in the first.
fn troubled(trouble: &str) -> Folder {
    let each = format!("case $id in a.*) echo last words >&2; {trouble};; *) {IDLE};; esac");
    Folder::new()
        .with("cases/a.yaml", HELLO)
        .with("cases/b.yaml", HELLO)
        .with("adapter.sh", adapter(&each))
}

fn assert_only_the_first_is_lost(trouble: &str, options: &str, explanation: &str) {
    let folder = troubled(trouble);
    let run = format!("run cases --jobs 1 {options} --json report.json -- sh adapter.sh");
    folder.run(&run).expect(1, &[explanation, "| last words"]);
    let cases = &folder.json("report.json")["cases"];
    assert_eq!(
        [&cases[0]["verdict"], &cases[1]["findings"][0]["check"]],
        ["error", "request-sent"]
    );
}

/// A stand-in for uv "installs" the client, as an adapter that never sends a request.
#[test]
fn an_installed_client_that_cannot_start_is_an_error_and_no_finding() {
    let crash = r#"report '{"outcome": "error", "error": {"message": "no module named httpx"}}'"#;
    let uv =
        r#"[ "$1" != venv ] || { mkdir -p venv/bin && cp "$(dirname "$0")/python" venv/bin; }"#;
    let folder = Folder::new();
    for (name, script) in [("bin/uv", uv), ("bin/python", &adapter(crash))] {
        folder.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!(
        "{}:{}",
        folder.path("bin").display(),
        env::var("PATH").unwrap()
    );
    for command in ["run", "fuzz"] {
        let mut command = folder.command(&format!("{command} --client anthropic-python"));
        command
            .env("PATH", &path)
            .env("MOCKVISOR_CACHE", folder.path("cache"));
        let finished = finish(&mut command).expect(2, &["cannot start", "no module named httpx"]);
        assert!(!finished.text.contains("request-sent"), "{}", finished.text);
    }
}

#[test]
fn a_crash_fails_its_case_and_the_run_goes_on() {
    assert_only_the_first_is_lost("exit 3", "", "exited (exit status: 3)");
}

#[test]
fn a_hang_fails_its_case_and_the_run_goes_on() {
    assert_only_the_first_is_lost("sleep 1000", "--timeout 3", "gave no report within 3 s");
}

#[test]
fn garbage_fails_its_case_and_the_run_goes_on() {
    assert_only_the_first_is_lost(
        "echo Loading model",
        "",
        "no report (expected value at line 1 column 1): Loading model",
    );
    assert_only_the_first_is_lost(
        "id=other; report ''",
        "",
        r#"its `id` should be "a.unstreamed""#,
    );
}

#[test]
fn an_endless_line_is_cut_off_at_the_limit() {
    assert_only_the_first_is_lost("cat /dev/zero", "--timeout 100", "over the limit of 64 MB");
}

#[test]
fn only_the_end_of_a_flood_on_stderr_is_kept() {
    let folder = troubled("yes flood | head -c 3000000 >&2; echo the end >&2; exit 1");
    folder
        .run("run cases/a.yaml --timeout 100 --json report.json -- sh adapter.sh")
        .expect(1, &["the end"]);
    let stderr = folder.json("report.json")["cases"][0]["stderr"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(stderr.starts_with("(earlier output was dropped)") && stderr.len() < 70_000);
}

#[test]
fn an_adapter_that_cannot_greet_stops_the_run() {
    let folder = Folder::new();
    folder
        .run("run -- ./missing")
        .expect(2, &["could not be started"]);
    folder
        .run("run -- sh -c 'echo no module >&2'")
        .expect(2, &["before its greeting", "no module"]);
    folder
        .run(r#"run -- echo '{"protocol": 2, "client": "x"}'"#)
        .expect(2, &["speaks protocol 2"]);
}

#[test]
fn nothing_that_leads_to_the_real_api_is_inherited() {
    let folder = troubled("env > seen; exit");
    let mut run = folder.command("run cases/a.yaml -- sh adapter.sh");
    finish(
        run.env("ANTHROPIC_API_KEY", "inherited")
            .env("CLAUDE_CODE_USE_BEDROCK", "inherited")
            .env("ANTHROPIC_VERTEX_BASE_URL", "inherited")
            .env("ANTHROPIC_BASE_URL", "inherited"),
    )
    .expect(1, &[]);
    assert!(
        folder.read("seen").contains("DO_NOT_TRACK=1")
            && !folder.read("seen").contains("inherited")
    );
    for platform in ["AWS", "BEDROCK", "FOUNDRY", "VERTEX"] {
        let variable = format!("ANTHROPIC_{platform}_BASE_URL=http://127.0.0.1:");
        assert!(folder.read("seen").contains(&variable), "{platform}");
    }
}

#[test]
fn a_client_is_not_asked_for_tool_options_that_it_lacks() {
    let case = "{client: {only: unstreamed, advisor: {max_uses: 2, max_tokens: 2048}}, \
        turns: [{steps: [say: One.]}, {advisor: null, steps: [say: Two.]}]}";
    let limits = r#""lacks_options": ["max_uses"], "fixed_advisor": true, "supports""#;
    let script = adapter(&format!("printf %s \"$line\" > task.json; {IDLE}"));
    let folder = Folder::new()
        .with("case.yaml", case)
        .with("adapter.sh", script.replace("\"supports\"", limits));
    folder.run("run case.yaml -- sh adapter.sh");
    for turn in folder.json("task.json")["turns"].as_array().unwrap() {
        assert!(turn["advisor"]["max_uses"].is_null());
        assert_eq!(turn["advisor"]["max_tokens"], 2048);
    }
}

/// A zombie has ended too: it only waits for a parent that may never come.
#[test]
fn no_descendant_outlives_a_run() {
    let folder = troubled(&format!("sleep 1000 & echo $! > pid; {IDLE}"));
    folder.run("run cases -- sh adapter.sh").expect(1, &[]);
    eventually("the grandchild has ended", || {
        has_ended(&folder.read("pid"))
    });
}

#[test]
fn no_descendant_outlives_a_signal() {
    // A shell starts a background job with these ignored, and a child inherits that, but not a handler.
    for ignored in [Signal::SIGINT, Signal::SIGQUIT] {
        register_conditional_default(ignored as i32, Arc::new(AtomicBool::new(true))).unwrap();
    }
    for stop in [
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGQUIT,
        Signal::SIGKILL,
    ] {
        let folder = troubled("sleep 1000 & echo $! > pid; wait");
        let mut run = folder
            .command("run cases --timeout 1000 -- sh adapter.sh")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the grandchild has started", || {
            folder.read("pid").ends_with('\n')
        });
        signal(&run, stop);
        let status = run.wait().unwrap();
        if matches!(stop, Signal::SIGINT | Signal::SIGTERM) {
            assert_eq!(status.code(), Some(128 + stop as i32));
        }
        eventually("the grandchild has ended", || {
            has_ended(&folder.read("pid"))
        });
    }
}
