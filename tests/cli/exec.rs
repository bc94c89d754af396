//! The program here prints its base URL and waits, and the test makes its requests for it.

use std::io::Write;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    API_HEADERS, BINARY, Finished, Folder, Running, asking, eventually, finish, following,
    has_ended, request, signal,
};

const PROGRAM: &str = "sh -c 'echo $ANTHROPIC_BASE_URL; read -r code; exit $code'";

pub fn exec(
    folder: &Folder,
    options: &str,
    code: i32,
    requests: impl FnOnce(&Running),
) -> Finished {
    let mut running = folder.start(folder.command(&format!("exec {options} -- {PROGRAM}")));
    requests(&running);
    writeln!(running.child.stdin.as_mut().unwrap(), "{code}").unwrap();
    Finished {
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

#[test]
fn no_platforms_client_is_left_pointing_at_its_real_service() {
    let mut command = Folder::new().command("exec --quiet -- env");
    command
        .current_dir("/")
        .env("CLAUDE_CODE_USE_BEDROCK", "true");
    let shown = finish(&mut command).text;
    assert!(!shown.contains("CLAUDE_CODE_USE_BEDROCK"));
    for platform in ["BEDROCK", "VERTEX", "FOUNDRY", "AWS"] {
        assert!(shown.contains(&format!("ANTHROPIC_{platform}_BASE_URL=http://127.0.0.1:")));
    }
}

fn with_tool(name: &str) -> Value {
    let mut body = asking("Hello");
    body["tools"] = json!([{ "name": name, "input_schema": { "type": "object" } }]);
    body
}

#[test]
fn steps_that_never_played_are_named_and_fail_only_on_request() {
    let folder = Folder::new().with(
        "s.yaml",
        "turns: [steps: [tool: {name: ls}, say: Listed.], steps: [say: Later.]]",
    );
    let ask_once = |fake: &Running| drop(fake.post("", &with_tool("ls")));
    let named = ["turns.0.steps.1", "Listed.", "turns.1.steps.0"];
    exec(&folder, "s.yaml --quiet", 0, ask_once).expect(0, &named);
    exec(&folder, "s.yaml --play-all", 0, ask_once)
        .expect(1, &named)
        .expect(1, &["script-played"]);
    folder.write("s.yaml", "turns: [steps: [tool: {name: ls}]]");
    exec(&folder, "s.yaml --play-all", 0, ask_once).expect(0, &[]);
    exec(&folder, "--play-all", 0, ask_once).expect(0, &[]);
}

#[test]
fn the_fakes_notes_are_shown_once_each() {
    let folder = Folder::new().with(
        "s.yaml",
        "otherwise: [think: Hm., advisor: {advice: Go.}, say: Hi.]",
    );
    let ask_thrice = |fake: &Running| {
        for _ in 0..3 {
            fake.post("", &with_tool("ls"));
        }
    };
    exec(&folder, "s.yaml", 0, ask_thrice).expect(0, &["note (3 requests): Skipped `advisor`"]);
}

#[test]
fn what_the_fake_cannot_answer_is_not_the_programs_fault() {
    let folder = Folder::new().with("s.yaml", "turns: [steps: [tool: {name: lss}]]");
    let later_turn = following(&json!("Hi."), Some("More."));
    let requests = [
        (
            "POST /v1/messages",
            with_tool("ls"),
            "The script is at fault",
        ),
        ("POST /v1/messages", later_turn, "no answer for turn 2"),
        ("GET /v1/skills", Value::Null, "/v1/skills is not faked"),
    ];
    for (line, body, told) in requests {
        let send = |fake: &Running| drop(fake.send(line, API_HEADERS, &body.to_string()));
        for code in [0, 1] {
            let outcome = exec(&folder, "s.yaml", code, send).expect(2, &[told, "script-answers"]);
            assert!(!outcome.text.contains("request-valid"), "{}", outcome.text);
        }
        exec(&folder, "s.yaml --allow request-valid", 0, send).expect(2, &[]);
        exec(&folder, "s.yaml --allow script-answers", 0, send).expect(0, &[]);
    }
}

#[test]
fn a_snapshot_does_not_depend_on_how_conversations_interleave() {
    let folder = Folder::new();
    // Each letter sends that conversation's next request. `a` and `c` open alike.
    let converse = |order: &'static str| {
        move |fake: &Running| {
            let mut histories = [Vec::new(), Vec::new(), Vec::new()];
            for letter in order.bytes() {
                let history = &mut histories[usize::from(letter - b'a')];
                let said = if history.is_empty() {
                    ["Hello", "Howdy"][usize::from(letter == b'b')].into()
                } else {
                    format!("More {letter}")
                };
                history.push(json!({ "role": "user", "content": said }));
                let reply = fake.post("", &request(json!(history))).json();
                history.push(json!({ "role": "assistant", "content": reply["content"] }));
            }
        }
    };
    exec(&folder, "--snapshots snaps --update", 0, converse("aabbcc")).expect(0, &[]);
    for order in ["cbacba", "bccaab"] {
        exec(&folder, "--snapshots snaps", 0, converse(order)).expect(0, &[]);
    }
    exec(&folder, "--snapshots snaps", 0, converse("aabbc")).expect(1, &["snapshot-matches"]);
}

#[test]
fn a_snapshot_shows_system_messages_and_masks_what_varies() {
    let folder = Folder::new();
    let ask = |date: &'static str, role: &'static str| {
        move |fake: &Running| {
            let long = format!("{} /tmp/run-{date}/a.txt", "Read. ".repeat(50));
            let mut body = request(
                json!([{ "role": "user", "content": long }, { "role": role, "content": "Be brief." }]),
            );
            body["model"] = "claude-opus-5".into();
            body["system"] = format!("Today is {date}.").into();
            assert_eq!(fake.post("", &body).status, 200);
        }
    };
    let options = r"--snapshots snaps --mask '/tmp/[^/]+' --mask '\d{4}-\d\d-\d\d'";
    exec(
        &folder,
        &format!("{options} --update"),
        0,
        ask("2026-01-02", "system"),
    )
    .expect(0, &[]);
    let snapshot = folder.read("snaps/sh.snap");
    assert!(
        snapshot.contains("Today is <masked>.")
            && snapshot.contains("+ system: text \"Be brief.\""),
        "{snapshot}"
    );
    exec(&folder, options, 0, ask("2027-11-30", "system")).expect(0, &[]);
    exec(&folder, options, 0, ask("2026-01-02", "user")).expect(1, &["snapshot-matches"]);
    folder
        .run("exec --snapshots snaps --mask '(' -- true")
        .expect(2, &["unclosed group"]);
}

#[test]
fn the_program_does_not_outlive_a_killed_exec() {
    let folder = Folder::new();
    // The lifeline is set just after the program starts, so the program first waits for a signal to be passed on.
    let program = "sh -c 'trap \"echo $$ > pid\" USR1; echo $ANTHROPIC_BASE_URL; for i in $(seq 3000); do sleep 0.05; done'";
    let mut running = folder.start(folder.command(&format!("exec -- {program}")));
    signal(&running.child, Signal::SIGUSR1);
    eventually("the program has the signal", || {
        folder.read("pid").ends_with('\n')
    });
    signal(&running.child, Signal::SIGKILL);
    running.wait();
    eventually("the program has ended", || has_ended(&folder.read("pid")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_that_was_ignored_at_the_start_stays_ignored() {
    const HANGUP_BIT: u64 = 1;
    let ignores_hangup = |status: &str| {
        let mask = status
            .lines()
            .find_map(|line| line.strip_prefix("SigIgn:"))
            .unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() & HANGUP_BIT != 0
    };
    let folder = Folder::new();
    let under_nohup = |arguments: &str| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("trap '' HUP; exec $0 {arguments}"), BINARY])
            .current_dir(folder.path(""));
        shell
    };
    let mut server = folder.start(under_nohup("serve --port 0"));
    signal(&server.child, Signal::SIGHUP);
    assert_eq!(server.post("", &asking("Hello")).status, 200);
    assert!(ignores_hangup(
        &std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap()
    ));
    signal(&server.child, Signal::SIGTERM);
    assert_eq!(server.wait(), 0);

    for command in [
        "exec",
        "run advisor-redacted",
        "record --upstream http://127.0.0.1:1 -o r.har",
    ] {
        folder.write("status", "");
        finish(&mut under_nohup(&format!(
            "{command} -- sh -c 'cat /proc/self/status /proc/$PPID/status >> status'"
        )));
        let statuses = folder.read("status");
        assert!(
            statuses.contains("Name:") && statuses.split("Name:").skip(1).all(ignores_hangup),
            "{command}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_terminal_the_programs_children_end_with_it() {
    let folder = Folder::new();
    let program = "sleep 1000 & echo $! > pid; echo $ANTHROPIC_BASE_URL; wait";
    let mut command = Command::new("setsid");
    command
        .args([BINARY, "exec", "--", "sh", "-c", program])
        .current_dir(folder.path(""));
    let mut running = folder.start(command);
    signal(&running.child, Signal::SIGTERM);
    running.wait();
    eventually("the program's child has ended", || {
        has_ended(&folder.read("pid"))
    });
}

fn upload(fake: &Running, boundary: &str, content: &str) -> String {
    let part = "content-disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\ncontent-type: text/plain";
    let headers = format!(
        "{API_HEADERS}anthropic-beta: files-api-2025-04-14\r\ncontent-type: multipart/form-data; boundary={boundary}\r\n"
    );
    let body = format!("--{boundary}\r\n{part}\r\n\r\n{content}\r\n--{boundary}--\r\n");
    fake.send("POST /v1/files", &headers, &body).json()["id"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn only_what_the_fake_made_up_is_a_placeholder() {
    let folder = Folder::new();
    let sent = [
        "cut",
        "order_01HZX3J8K2M4N6P8Q0R2S4T6V8",
        "skill_01AAAAAAAAAAAAAAAAAAAAAA",
        "Notes.",
        "0",
        "5m",
    ];
    let run = |options: &str, [boundary, order, skill, content, marked, ttl]: [&str; 6]| {
        exec(&folder, &format!("--snapshots s {options}"), 0, |fake| {
            let file = upload(fake, boundary, content);
            let long = format!("{} {skill} {file}", "Read. ".repeat(50));
            let mut blocks =
                json!([{ "type": "text", "text": order }, { "type": "text", "text": long }]);
            blocks[marked.parse::<usize>().unwrap()]["cache_control"] =
                json!({ "type": "ephemeral", "ttl": ttl });
            assert_eq!(
                fake.post("", &request(json!([{ "role": "user", "content": blocks }])))
                    .status,
                200
            );
        })
    };
    run("--update", sent).expect(0, &[]);
    let others = [
        "other-cut",
        "order_01HZX3J8K2M4N6P8Q0R2S4T6V9",
        "skill_01AAAAAAAAAAAAAAAAAAAAAB",
        "Memos.",
        "1",
        "1h",
    ];
    for (index, other) in others.into_iter().enumerate() {
        let mut changed = sent;
        changed[index] = other;
        run("--seed 5", changed).expect(i32::from(index > 0), &[]);
    }
}

#[test]
fn requests_about_different_files_have_no_order_in_a_snapshot() {
    let folder = Folder::new();
    // A capital letter uploads that file, and a small one deletes it.
    let run = |options: &str, order: &str| {
        exec(&folder, &format!("--snapshots s {options}"), 0, |fake| {
            let mut ids = std::collections::HashMap::new();
            for letter in order.chars() {
                if letter.is_uppercase() {
                    ids.insert(
                        letter.to_ascii_lowercase(),
                        upload(fake, "cut", &letter.to_string()),
                    );
                } else {
                    let headers = format!("{API_HEADERS}anthropic-beta: files-api-2025-04-14\r\n");
                    assert_eq!(
                        fake.send(&format!("DELETE /v1/files/{}", ids[&letter]), &headers, "")
                            .status,
                        200
                    );
                }
            }
        })
    };
    run("--update", "ABCab").expect(0, &[]);
    for order in ["ABCba", "CBbAa"] {
        run("", order).expect(0, &[]);
    }
    run("", "ABCac").expect(1, &["snapshot-matches"]);
}
