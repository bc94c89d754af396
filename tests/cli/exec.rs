//! The program here prints its base URL and waits, and the test makes its requests for it.

use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Running, asking, finish, following, signal};

const PROGRAM: &str = "sh -c 'echo $ANTHROPIC_BASE_URL; read -r code; exit $code'";

fn exec(folder: &Folder, options: &str, code: i32, requests: impl FnOnce(&Running)) -> Outcome {
    let mut running = folder.start(folder.command(&format!("exec {options} -- {PROGRAM}")));
    requests(&running);
    writeln!(running.child.stdin.as_mut().unwrap(), "{code}").unwrap();
    Outcome {
        code: running.wait(),
        text: folder.read("log"),
    }
}

fn first_reply(fake: &Running) -> Value {
    fake.post("", &asking("Hello")).json()["content"].take()
}

#[test]
fn a_sound_program_passes_and_its_failure_is_passed_on() {
    let converse = |fake: &Running| {
        assert_eq!(
            fake.post("", &following(&first_reply(fake), Some("More.")))
                .status,
            200
        )
    };
    exec(&Folder::new(), "advisor-redacted", 0, converse).expect(0, &["requests: 2"]);
    exec(&Folder::new(), "advisor-redacted", 7, converse).expect(7, &[]);
}

#[test]
fn a_program_that_sends_nothing_fails() {
    exec(&Folder::new(), "", 0, |_| {}).expect(1, &["No request arrived"]);
    Folder::new()
        .run("exec -- ./missing")
        .expect(2, &["cannot run `missing`"]);
}

#[test]
fn a_refused_request_fails_even_if_the_program_swallows_it() {
    let drop_result = |fake: &Running| {
        let mut reply = first_reply(fake);
        reply.as_array_mut().unwrap().remove(2);
        assert_eq!(fake.post("", &following(&reply, Some("More."))).status, 400);
    };
    let folder = Folder::new();
    exec(&folder, "advisor-redacted", 0, drop_result)
        .expect(1, &["server-blocks-kept (must)", "request 2, messages.1"]);
    exec(
        &folder,
        "advisor-redacted --allow server-blocks-kept",
        0,
        drop_result,
    )
    .expect(0, &[]);
}

#[test]
fn a_change_that_the_api_would_take_still_fails() {
    let edit_advice = |fake: &Running| {
        let mut reply = first_reply(fake);
        reply[2]["content"] = json!({ "type": "advisor_result", "text": "Do as you like." });
        assert_eq!(fake.post("", &following(&reply, Some("More."))).status, 200);
    };
    exec(&Folder::new(), "advisor-redacted", 0, edit_advice)
        .expect(1, &["server-blocks-unchanged"]);
}

#[test]
fn keeping_only_the_text_of_a_finished_turn_only_warns() {
    let keep_text = |fake: &Running| {
        let text = fake.post("", &asking("Hello")).text();
        assert_eq!(
            fake.post("", &following(&json!(text), Some("More.")))
                .status,
            200
        );
    };
    exec(&Folder::new(), "advisor-redacted", 0, keep_text)
        .expect(0, &["server-blocks-kept (should)"]);
}

#[test]
fn each_pause_must_be_resumed() {
    let resume = |fake: &Running| {
        assert_eq!(
            fake.post("", &following(&first_reply(fake), None)).status,
            200
        )
    };
    let folder = Folder::new();
    exec(&folder, "pause-advisor --speed 100000", 0, |fake| {
        drop(first_reply(fake))
    })
    .expect(1, &["pause-resumed"]);
    exec(&folder, "pause-advisor --speed 100000", 0, |fake| {
        (0..2).for_each(|_| resume(fake))
    })
    .expect(0, &[]);
}

#[test]
fn a_sandbox_that_the_program_deleted_is_judged_too() {
    let in_sandbox = |fake: &Running| {
        let sandbox = fake.sandbox("otherwise: [say: Hi.]");
        assert_eq!(
            fake.post(&sandbox, &json!({ "model": "claude-sonnet-5" }))
                .status,
            400
        );
        assert_eq!(
            fake.send(
                &format!("DELETE /_mock/sandboxes/{}", &sandbox[3..]),
                "",
                ""
            )
            .status,
            204
        );
    };
    exec(&Folder::new(), "", 0, in_sandbox).expect(1, &["request-valid", "field-missing"]);
}

#[test]
fn the_transcript_can_be_a_snapshot() {
    let folder = Folder::new();
    let ask = |text: &'static str| move |fake: &Running| drop(fake.post("", &asking(text)));
    exec(&folder, "--snapshots snaps --update", 0, ask("Hello")).expect(0, &[]);
    exec(&folder, "--snapshots snaps", 0, ask("Hello")).expect(0, &[]);
    exec(&folder, "--snapshots snaps", 0, ask("Howdy")).expect(1, &["snaps/sh.snap", "Howdy"]);
}

#[test]
fn a_signal_reaches_the_program() {
    let folder = Folder::new();
    let program =
        "sh -c 'trap \"exit 42\" TERM; echo $ANTHROPIC_BASE_URL; while :; do sleep 0.05; done'";
    let mut running = folder.start(folder.command(&format!("exec -- {program}")));
    signal(&running.child, Signal::SIGTERM);
    assert_eq!(running.wait(), 42);
}

#[test]
fn the_program_gets_a_dummy_key_in_place_of_the_users() {
    let mut command = Folder::new().command("exec --quiet -- env");
    command
        .current_dir("/")
        .env("ANTHROPIC_API_KEY", "inherited")
        .env("ANTHROPIC_AUTH_TOKEN", "inherited");
    assert!(
        !finish(&mut command)
            .expect(1, &["ANTHROPIC_API_KEY=dummy"])
            .text
            .contains("inherited")
    );
}
