use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{API_HEADERS, Folder, Running, asking, eventually, signal};

#[test]
fn it_prints_its_url_logs_each_request_and_stops_cleanly() {
    let folder = Folder::new().with(
        "demo.yaml",
        "otherwise: [advisor: {error: overloaded}, say: Hi.]",
    );
    let mut server = folder.serve("demo.yaml");
    assert!(
        server
            .first_line
            .starts_with("ANTHROPIC_BASE_URL=http://127.0.0.1:")
    );
    assert_eq!(server.send("GET /_mock/health", "", "").status, 200);
    assert_eq!(server.post("", &asking("Hello")).text(), "Hi.");
    assert_eq!(server.post("", &json!({})).status, 400);
    signal(&server.child, Signal::SIGTERM);
    assert_eq!(server.wait(), 0);
    insta::assert_snapshot!(folder.read("log").replace(&server.address, "ADDRESS"));
}

#[test]
fn quiet_logs_nothing() {
    let folder = Folder::new();
    assert_eq!(
        folder.serve("--quiet").post("", &asking("Hello")).status,
        200
    );
    assert_eq!(folder.read("log"), "");
}

#[test]
fn a_script_reloads_on_save_and_a_broken_edit_keeps_the_last_good_one() {
    let folder = Folder::new().with("scripts/demo.yaml", "otherwise: [say: One.]");
    let server = folder.serve("scripts/demo.yaml");
    let answer = || server.post("", &asking("Hello")).text();
    folder.write("scripts/demo.yaml", "otherwise: [say: Two.]");
    eventually("the edit plays", || answer() == "Two.");

    folder.write("scripts/demo.yaml", "otherwise: [sya: Three.]");
    eventually("the error is printed", || {
        folder.read("log").contains("Did you mean `say`?")
    });
    assert_eq!(answer(), "Two.");

    folder.write("scripts/.swap", "otherwise: [say: Four.]");
    fs::rename(
        folder.path("scripts/.swap"),
        folder.path("scripts/demo.yaml"),
    )
    .unwrap();
    eventually("a save by rename plays", || answer() == "Four.");
}

#[test]
fn a_new_script_in_a_folder_is_served_by_its_name() {
    let folder = Folder::new().with("scripts/one.yaml", "otherwise: [say: One.]");
    let server = folder.serve("scripts");
    folder.write("scripts/two.json", r#"{"otherwise": [{"say": "Two."}]}"#);
    eventually("it plays", || {
        server.post("/s/two", &asking("Hello")).text() == "Two."
    });
}

#[test]
fn a_deleted_script_is_reported_and_the_others_still_reload() {
    let folder = Folder::new()
        .with("one.yaml", "otherwise: [say: One.]")
        .with("two.yaml", "otherwise: [say: Two.]");
    let server = folder.serve("one.yaml two.yaml");
    fs::remove_file(folder.path("one.yaml")).unwrap();
    eventually("it is reported", || {
        folder.read("log").contains("the file of one is gone")
    });
    folder.write("two.yaml", "otherwise: [say: Three.]");
    eventually("the edit plays", || {
        server.post("/s/two", &asking("Hello")).text() == "Three."
    });
    assert!(folder.read("log").contains("Pick one with the path /s/one"));
}

fn eventually_says(server: &Running, prefix: &str, words: &str) {
    eventually(words, || {
        server.post(prefix, &asking("Hello")).text() == words
    });
}

#[test]
fn a_folder_that_is_removed_and_made_again_still_reloads() {
    for argument in ["app/v1/s.yaml", "app/v1"] {
        let folder = Folder::new().with("app/v1/s.yaml", "otherwise: [say: One.]");
        let server = folder.serve(argument);
        fs::remove_dir_all(folder.path("app")).unwrap();
        eventually("it is reported", || folder.read("log").contains("is gone"));
        for words in ["Two.", "Six."] {
            folder.write("app/v1/s.yaml", format!("otherwise: [say: {words}]"));
            eventually_says(&server, "", words);
        }
    }
}

#[test]
fn a_link_is_followed_to_wherever_it_points_now() {
    let cases = [
        ("s.yaml", "s.yaml", "a/s.yaml", "b/s.yaml"),
        ("current", "current", "a", "b"),
        ("current/s.yaml", "current", "a", "b"),
        ("scripts", "scripts/s.yaml", "a/s.yaml", "b/s.yaml"),
    ];
    for (argument, link, first, second) in cases {
        let folder = Folder::new()
            .with("a/s.yaml", "otherwise: [say: One.]")
            .with("b/s.yaml", "otherwise: [say: Two.]")
            .with("scripts/notes.txt", "");
        symlink(folder.path(first), folder.path(link)).unwrap();
        let server = folder.serve(argument);
        folder.write("a/s.yaml", "otherwise: [say: Six.]");
        eventually_says(&server, "", "Six.");

        fs::remove_file(folder.path(link)).unwrap();
        symlink(folder.path(second), folder.path(link)).unwrap();
        eventually_says(&server, "", "Two.");
        folder.write("b/s.yaml", "otherwise: [say: Ten.]");
        eventually_says(&server, "", "Ten.");
    }
}

#[test]
fn a_broken_link_or_a_second_name_keeps_no_other_script_from_reloading() {
    let folder = Folder::new().with("scripts/one.yaml", "otherwise: [say: One.]");
    let server = folder.serve("scripts");
    symlink("nowhere.yaml", folder.path("scripts/broken.yaml")).unwrap();
    folder.write("scripts/old/one.yaml", "otherwise: [say: One.]");
    eventually("both are reported", || {
        let log = folder.read("log");
        log.contains("broken.yaml") && log.contains("both named `one`")
    });
    folder.write("scripts/two.yaml", "otherwise: [say: Two.]");
    eventually_says(&server, "/s/two", "Two.");
}

/// A server whose stderr is a pipe that has filled up.
fn serve_with_full_stderr(folder: &Folder) -> Running {
    let mut command = folder.command("serve --port 0");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    let first_line = stdout.lines().next().unwrap().unwrap();
    let server = Running {
        child,
        address: first_line.rsplit('/').next().unwrap().into(),
        first_line,
    };
    // Each line quotes the path, and together they are more than the pipe and the queue hold.
    let line = format!("GET /v1/{}", "x".repeat(200));
    for _ in 0..5000 {
        assert_eq!(server.send(&line, API_HEADERS, "").status, 404);
    }
    server
}

#[test]
fn a_stderr_that_nobody_reads_costs_log_lines_and_nothing_else() {
    let folder = Folder::new();
    let mut server = serve_with_full_stderr(&folder);
    assert_eq!(server.send("GET /_mock/health", "", "").status, 200);
    let mut lines = BufReader::new(server.child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("log lines were dropped: ")));

    let mut server = serve_with_full_stderr(&folder);
    signal(&server.child, Signal::SIGTERM);
    assert_eq!(server.wait(), 0);
}

#[test]
fn it_can_end_with_its_stdin() {
    let folder = Folder::new();
    let mut server = folder.serve("--until-stdin-closes");
    assert_eq!(server.post("", &asking("Hello")).status, 200);
    assert_eq!(server.wait(), 0);
}

#[test]
fn a_built_in_script_is_reached_by_path_or_by_key_with_or_without_v1() {
    let folder = Folder::new();
    let server = folder.serve("");
    let body = asking("Hello").to_string();
    let by_key = API_HEADERS.replace("any", "mock-pause-twice");
    let ways = [
        ("/s/pause-twice/messages", API_HEADERS),
        ("/s/pause-twice/v1/v1/messages", API_HEADERS),
        ("/v1/messages", &by_key),
    ];
    for (path, headers) in ways {
        assert_eq!(
            server.send(&format!("POST {path}"), headers, &body).json()["stop_reason"],
            "pause_turn"
        );
    }
}

#[test]
fn a_browser_may_call_the_api() {
    let folder = Folder::new();
    let server = folder.serve("");
    let origin = "origin: http://app.localhost:5173\r\n";
    let preflight = server.send(
        "OPTIONS /v1/messages",
        &format!("{origin}access-control-request-headers: x-api-key\r\n"),
        "",
    );
    assert!(
        preflight.status == 204
            && preflight
                .head
                .contains("access-control-allow-headers: x-api-key")
    );
    let ask = |more_headers: &str| {
        let headers = format!("{origin}{API_HEADERS}{more_headers}");
        server.send("POST /v1/messages", &headers, &asking("Hello").to_string())
    };
    assert_eq!(ask("").status, 401);
    let answer = ask("anthropic-dangerous-direct-browser-access: true\r\n");
    assert!(answer.status == 200 && answer.head.contains("access-control-allow-origin: *"));
}

#[test]
fn a_port_in_use_is_named() {
    let folder = Folder::new();
    let server = folder.serve("");
    let port = server.address.rsplit(':').next().unwrap();
    folder
        .run(&format!("serve --port {port}"))
        .expect(2, &["cannot listen", "--port"]);
}

#[test]
fn sandboxes_used_at_once_never_see_each_others_state() {
    let folder = Folder::new();
    let server = &folder.serve("--quiet");
    std::thread::scope(|scope| {
        for number in 0..200 {
            scope.spawn(move || {
                // Half of them share a script, and so would share its count of attempts if anything leaked.
                let word = if number % 2 == 0 {
                    "Same".into()
                } else {
                    format!("N{number}")
                };
                let sandbox =
                    server.sandbox(&format!("otherwise: [fail: {{status: 529}}, say: {word}]"));
                assert_eq!(server.post(&sandbox, &asking("Hello")).status, 529);
                assert_eq!(server.post(&sandbox, &asking("Hello")).text(), word);
                assert_eq!(
                    server.transcript(&sandbox)["exchanges"]
                        .as_array()
                        .unwrap()
                        .len(),
                    2
                );
            });
        }
    });
}
