//! Input past each limit is refused clearly, by a server whose memory is capped.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{API_HEADERS, BINARY, Folder, Running, asking, eventually, request};

const MB: usize = 1024 * 1024;
const CAP_KB: usize = 1_500_000;

fn capped(folder: &Folder) -> Running {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("ulimit -d {CAP_KB} && exec \"$0\" serve --port 0 --quiet"),
        BINARY,
    ]);
    // Each thread's stack counts against the cap.
    command.env("TOKIO_WORKER_THREADS", "2");
    folder.start(command)
}

#[track_caller]
fn assert_refused(server: &Running, line: &str, body: &str, status: u16, explanation: &str) {
    let answer = server.send(line, API_HEADERS, body);
    assert!(
        answer.status == status && answer.body.contains(explanation),
        "{} {}",
        answer.status,
        answer.body
    );
    assert_eq!(server.post("", &asking("Are you still there?")).status, 200);
}

#[test]
fn a_body_past_a_limit_is_refused_with_an_answer_that_can_be_read() {
    let folder = Folder::new();
    let server = capped(&folder);
    let refused = |body: &str, status, explanation| {
        assert_refused(&server, "POST /v1/messages", body, status, explanation)
    };
    refused(&" ".repeat(128 * MB + 1), 413, "request_too_large");
    refused(&"[".repeat(MB), 400, "recursion limit");
    refused(
        &format!("[{}0]", "0,".repeat(4_000_000)),
        400,
        "at most 3000000 keys and values",
    );
    let message = json!({ "role": "user", "content": "x" });
    refused(
        &request(json!(vec![message; 100_001])).to_string(),
        400,
        "at most 100000 items",
    );
}

#[test]
fn a_script_past_a_limit_is_refused() {
    let folder = Folder::new();
    let server = capped(&folder);
    let refused = |script: &str, status, explanation| {
        assert_refused(
            &server,
            "POST /_mock/sandboxes",
            script,
            status,
            explanation,
        )
    };
    refused(&"#".repeat(16 * MB + 1), 413, "at most 16 MB");
    refused(
        &format!(
            "otherwise: [raw: {{type: x, deep: {}{}}}]",
            "[".repeat(5000),
            "]".repeat(5000)
        ),
        400,
        "script:1:",
    );

    let level = |level: usize| {
        format!(
            "l{level}: &l{level} [{}]",
            vec![format!("*l{}", level - 1); 10].join(", ")
        )
    };
    let bomb = |leaf: &str, depth: usize| {
        format!(
            "otherwise: [raw: {{type: x, l0: &l0 {leaf}, {}}}]",
            (1..depth).map(level).collect::<Vec<_>>().join(", ")
        )
    };
    refused(&bomb("x", 12), 400, "script:1:");
    refused(&bomb(&"x".repeat(MB), 5), 400, "script:1:");
}

#[test]
fn a_transcript_is_bounded_and_says_how_much_it_dropped() {
    let folder = Folder::new();
    let server = capped(&folder);
    let large = " ".repeat(10 * MB) + "{}";
    (0..8).for_each(|_| {
        assert_eq!(
            server.send("POST /v1/messages", API_HEADERS, &large).status,
            400
        )
    });
    let transcript = server
        .send("GET /_mock/sandboxes/default/transcript?after=7", "", "")
        .json();
    assert_eq!(
        (
            &transcript["dropped"],
            &transcript["exchanges"][0]["number"]
        ),
        (&json!(2), &json!(8))
    );
}

#[test]
fn the_oldest_thread_makes_way_and_its_client_is_told_to_resend() {
    let folder = Folder::new();
    let server = capped(&folder);
    let headers = API_HEADERS.replace("advisor-tool-2026-03-01", "message-threads-2026-08-12");
    let post = |thread: Value, content: Value| {
        let messages = json!([{ "role": "user", "content": content }]);
        let body = json!({ "model": "claude-sonnet-5", "max_tokens": 100, "thread": thread, "messages": messages });
        server.send("POST /v1/messages", &headers, &body.to_string())
    };
    let create = |number: usize| {
        // The header of a PNG of one pixel, and then zeros.
        let data = format!("iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB{}", "A".repeat(8 * MB));
        let source = json!({ "type": "base64", "media_type": "image/png", "data": data });
        let content = json!([{ "type": "image", "source": source }, { "type": "text", "text": number.to_string() }]);
        post(json!({ "type": "create" }), content).json()["id"].take()
    };
    let ids: Vec<_> = (0..9).map(create).collect();
    let status = |id| {
        let thread = json!({ "type": "continue", "previous_message_id": id });
        post(thread, json!("Go on.")).status
    };
    assert_eq!([status(&ids[0]), status(&ids[8])], [404, 200]);
}

#[test]
fn sandboxes_and_batches_past_their_number_are_refused_until_one_is_deleted() {
    let folder = Folder::new();
    let server = capped(&folder);
    let sandboxes: Vec<String> = (0..10_000)
        .map(|_| server.sandbox("otherwise: []"))
        .collect();
    assert_refused(
        &server,
        "POST /_mock/sandboxes",
        "otherwise: []",
        429,
        "at most 10000 sandboxes",
    );
    server.send(
        &format!("DELETE /_mock/sandboxes/{}", &sandboxes[0][3..]),
        "",
        "",
    );
    assert_eq!(
        server
            .send("POST /_mock/sandboxes", "", "otherwise: []")
            .status,
        201
    );

    let batch =
        json!({ "requests": [{ "custom_id": "a", "params": asking("Hello") }] }).to_string();
    (0..1000).for_each(|_| {
        assert_eq!(
            server
                .send("POST /v1/messages/batches", API_HEADERS, &batch)
                .status,
            200
        )
    });
    assert_refused(
        &server,
        "POST /v1/messages/batches",
        &batch,
        400,
        "at most 1000 batches",
    );
}

#[test]
fn clients_that_stall_or_vanish_block_no_one_and_leak_nothing() {
    let folder = Folder::new();
    let server = capped(&folder);
    let descriptors = || {
        std::fs::read_dir(format!("/proc/{}/fd", server.child.id()))
            .unwrap()
            .count()
    };
    let idle = descriptors();
    let waiting = server.sandbox("otherwise: [advisor: {advice: Late., takes_ms: 3600000}]");
    let hanging = server.sandbox("otherwise: [say: Half, cut: {how: hang, times: 1000}]");
    let flooding = server.sandbox(&format!(
        "{{wire: {{delta_chars: 1}}, otherwise: [say: {}]}}",
        "x".repeat(40_000)
    ));
    let body = |stream: bool| {
        let mut body = asking("Hello");
        (body["stream"], body["max_tokens"]) = (json!(stream), json!(100_000));
        body.to_string()
    };
    let open = |sandbox: &str, stream| {
        server.open(
            &format!("POST {sandbox}/v1/messages"),
            API_HEADERS,
            &body(stream),
        )
    };

    let mut sockets = vec![open(&flooding, true), open(&flooding, true)];
    for _ in 0..30 {
        for mut begun in [open(&waiting, true), open(&hanging, true)] {
            begun.read_exact(&mut [0; 12]).unwrap();
            sockets.push(begun);
        }
        sockets.push(open(&waiting, false));
        for unfinished in [
            "POST /v1/mess",
            "POST /v1/messages HTTP/1.1\r\ncontent-length: 30000000\r\n\r\n{",
        ] {
            sockets
                .push_mut(TcpStream::connect(&server.address).unwrap())
                .write_all(unfinished.as_bytes())
                .unwrap();
        }
    }
    assert_eq!(server.post("", &asking("Hello")).status, 200);
    assert!(descriptors() > idle + 100);
    drop(sockets);
    eventually("every connection is freed", || descriptors() <= idle);
}

#[cfg(target_os = "linux")]
#[test]
fn reading_a_transcript_takes_less_memory_than_twice_its_size() {
    let folder = Folder::new();
    let server = capped(&folder);
    let peak_bytes = || {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM"))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
            * 1024
    };
    let body =
        json!({ "messages": vec![json!({ "role": "user", "content": "Hi" }); 5001] }).to_string();
    for _ in 0..200 {
        server.send("POST /v1/nothing", API_HEADERS, &body);
    }
    let before = peak_bytes();
    let size = server
        .send("GET /_mock/sandboxes/default/transcript", "", "")
        .body
        .len();
    assert!(size > 200 * body.len());
    let growth = peak_bytes().saturating_sub(before);
    assert!(growth < 2 * size, "{growth} bytes to read {size}");
}
