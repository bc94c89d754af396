use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Finished, Folder, HELLO, IDLE, adapter};

/// What a gateway does wrong, if anything.
#[derive(Clone, Copy, Default)]
struct Quirks {
    /// In both directions, with a text of the same length.
    replaces: Option<(&'static str, &'static str)>,
    edits_request: Option<fn(&mut Value)>,
    outlasts_client: bool,
    /// It answers 500 to a request that holds this text, and whether it forwards that request first.
    crashes_on: Option<(&'static str, bool)>,
}

impl Quirks {
    fn replaced(&self, text: &str) -> String {
        self.replaces
            .map_or(text.into(), |(from, to)| text.replace(from, to))
    }

    fn forward(&self, client: TcpStream, port: u16, heads: &Mutex<String>) -> std::io::Result<()> {
        let mut client = BufReader::new(client);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head)? > 0 {}
        heads.lock().unwrap().push_str(&head);
        let mut lines = head.lines();
        let length = lines.find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let length: u64 = length.unwrap_or(0);
        let mut body = self.replaced(&std::io::read_to_string(client.by_ref().take(length))?);
        if let Some(edit) = self.edits_request {
            let mut request = serde_json::from_str(&body)?;
            edit(&mut request);
            body = request.to_string();
        }
        // In HTTP/1.0 a stream comes unchunked, and ends with the connection.
        let head = self
            .replaced(&head)
            .replacen("HTTP/1.1", "HTTP/1.0", 1)
            .replace(
                &format!("content-length: {length}"),
                &format!("content-length: {}", body.len()),
            );
        let crash = self.crashes_on.filter(|(text, _)| body.contains(text));
        if let Some((_, forwards)) = crash {
            if forwards {
                let mut upstream = TcpStream::connect(("127.0.0.1", port))?;
                upstream.write_all((head + &body).as_bytes())?;
                std::io::read_to_string(upstream)?;
            }
            return client
                .get_mut()
                .write_all(b"HTTP/1.0 500 Oops\r\nretry-after-ms: 1\r\n\r\nIt crashed.");
        }
        let mut upstream = BufReader::new(TcpStream::connect(("127.0.0.1", port))?);
        upstream.get_mut().write_all((head + &body).as_bytes())?;
        let mut line = String::new();
        while upstream.read_line(&mut line)? > 0 {
            let written = client.get_mut().write_all(self.replaced(&line).as_bytes());
            if !self.outlasts_client {
                written?;
            }
            line.clear();
        }
        Ok(())
    }

    /// Runs `mockvisor run` through such a gateway. Gives the heads of the requests that it got, too.
    fn run_in(self, folder: &Folder, arguments: &str) -> (Finished, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new((AtomicU16::new(0), Mutex::new(String::new())));
        let own = shared.clone();
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let own = own.clone();
                let port = own.0.load(Ordering::SeqCst);
                std::thread::spawn(move || self.forward(client?, port, &own.1));
            }
        });
        // Another test may take the port between our finding it and the fake's binding it.
        loop {
            let free = TcpListener::bind("127.0.0.1:0").unwrap();
            let port = free.local_addr().unwrap().port();
            drop(free);
            shared.0.store(port, Ordering::SeqCst);
            let outcome = folder.run(&format!(
                "run --gateway http://{address} --port {port} --timeout 60 {arguments}"
            ));
            if !outcome.text.contains("cannot listen") {
                return (outcome, shared.1.lock().unwrap().clone());
            }
        }
    }

    fn run(self, arguments: &str) -> Finished {
        self.run_in(&Folder::new(), arguments).0
    }
}

fn replacing(from: &'static str, to: &'static str) -> Quirks {
    Quirks {
        replaces: Some((from, to)),
        ..Quirks::default()
    }
}

fn editing(edit: fn(&mut Value)) -> Quirks {
    Quirks {
        edits_request: Some(edit),
        ..Quirks::default()
    }
}

fn remove(value: &mut Value, key: &str) {
    match value {
        Value::Object(entries) => {
            entries.remove(key);
            entries.values_mut().for_each(|inner| remove(inner, key));
        }
        Value::Array(items) => {
            items.retain(|item| item["type"] != key);
            items.iter_mut().for_each(|inner| remove(inner, key));
        }
        _ => {}
    }
}

const PROBES: &str = "--only 'gateway/*'";

#[test]
fn a_faithful_gateway_gets_no_finding_and_the_fake_accepts_every_probe() {
    let folder = Folder::new();
    let arguments =
        format!("{PROBES} --only 'advisor-p*' --only 'retry-5*' --snapshots s --update");
    let (outcome, _) = Quirks::default().run_in(&folder, &arguments);
    let text = outcome.expect(0, &["pass  gateway-hang-up.stream"]).text;
    assert!(!text.contains("warn"), "{text}");
    let probes = text
        .lines()
        .filter_map(|line| line.strip_prefix("pass  gateway-"));
    for probe in probes {
        let snapshot = folder.read(&format!("s/gateway/gateway-{probe}.snap"));
        assert!(snapshot.contains("response 1: 200"), "{snapshot}");
    }
}

#[test]
fn another_spelling_of_a_request_is_harmless() {
    let respelled = editing(|request| {
        for message in request["messages"].as_array_mut().unwrap() {
            if message["content"].is_string() {
                message["content"] = json!([{ "type": "text", "text": message["content"] }]);
            }
        }
        if request["stream"] == false {
            remove(request, "stream");
        }
    });
    let text = respelled.run(PROBES).expect(0, &[]).text;
    assert!(!text.contains("warn"), "{text}");
}

#[test]
fn a_gateway_is_judged_on_the_way_in() {
    replacing("anthropic-beta", "x-dropped-beta")
        .run("advisor-plain")
        .expect(1, &["advisor-beta-sent"]);
    replacing("claude-opus-4-8", "proxy/opus-4-8x")
        .run("advisor-plain")
        .expect(1, &["advisor-tool-sent", "tools.0.model"]);
}

#[test]
fn what_a_gateway_strips_from_a_request_is_found() {
    let found = "gateway-request-kept (must)";
    editing(|request| remove(request, "cache_control"))
        .run("history-cache-marks")
        .expect(1, &[found, "dropped `cache_control`"]);
    editing(|request| remove(request, "top_k"))
        .run(PROBES)
        .expect(1, &[found, "dropped `top_k`"]);
    editing(|request| remove(request, "image"))
        .run(PROBES)
        .expect(1, &[found, "fail  gateway-images"]);
    editing(|request| remove(request, "metadata"))
        .run("--only gateway-routing")
        .expect(0, &["gateway-details-kept (should)", "dropped `metadata`"]);
}

#[test]
fn a_gateway_is_judged_on_the_way_out() {
    replacing(r#""iterations""#, r#""iterationz""#)
        .run("advisor-plain")
        .expect(1, &["usage-reported", "usage.0.iterations"]);
    replacing("request-id:", "x-other-id:")
        .run("advisor-plain")
        .expect(0, &["gateway-headers-kept (should)", "request-id"]);
    replacing(r#""cited_text""#, r#""other_text""#)
        .run("--only gateway-documents")
        .expect(1, &["gateway-response-kept (must)", "cited_text"]);
}

#[test]
fn a_gateway_that_answers_500_gets_one_finding_and_the_client_none() {
    for (forwards, check) in [
        (false, "gateway-request-kept"),
        (true, "gateway-response-kept"),
    ] {
        let quirks = Quirks {
            crashes_on: Some(("tool_result", forwards)),
            ..Quirks::default()
        };
        let line = format!("fail  tool-single.stream ({check})");
        let text = quirks
            .run("tool-single")
            .expect(1, &[&line, "It answered 500: It crashed."])
            .text;
        assert_eq!(text.matches("(must)").count(), 1, "{text}");
    }
}

#[test]
fn a_gateway_that_outlasts_its_client_is_found() {
    let quirks = Quirks {
        outlasts_client: true,
        ..Quirks::default()
    };
    quirks
        .run("--only gateway-hang-up")
        .expect(0, &["gateway-hangs-up (should)"]);
}

#[test]
fn headers_reach_the_gateway_and_a_secret_stays_out_of_the_rerun_line() {
    let arguments =
        "advisor-plain --gateway-header 'x-provider: a=b' --gateway-header x-own-key=hush";
    let (outcome, heads) =
        replacing("request-id:", "x-other-id:").run_in(&Folder::new(), arguments);
    assert!(heads.contains("x-provider: a=b\r\n") && heads.contains("x-own-key: hush\r\n"));
    let rerun = "--gateway-header 'x-provider: a=b' --gateway-header 'x-own-key: VALUE'";
    assert!(!outcome.expect(0, &[rerun]).text.contains("hush"));
}

#[test]
fn an_adapter_can_be_the_client_of_a_gateway() {
    let client = include_str!("../release/pack/client.py");
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("client.py", client);
    let arguments = "hello.yaml -- python3 client.py";
    let (outcome, heads) = Quirks::default().run_in(&folder, arguments);
    outcome.expect(0, &["pack 1.0: 1 pass"]);
    assert!(heads.contains("Python-urllib"));
    let (outcome, _) = editing(|request| request["top_k"] = json!(-1)).run_in(&folder, arguments);
    outcome.expect(1, &["top_k"]);
}

#[test]
fn a_port_without_a_gateway_is_an_error() {
    let folder = Folder::new().with("idle.sh", adapter(IDLE));
    for client in ["-- sh idle.sh", "--client reference"] {
        folder
            .run(&format!("run --port 4555 {client}"))
            .expect(2, &["--gateway"]);
    }
}

#[test]
fn a_gateway_that_forwards_elsewhere_stops_the_run() {
    let folder = Folder::new();
    let elsewhere = folder.serve("");
    folder
        .run(&format!(
            "run --gateway http://{} --port 0",
            elsewhere.address
        ))
        .expect(2, &["did not reach the fake"]);
    let transcript = elsewhere.transcript("default");
    assert_eq!(transcript["exchanges"].as_array().unwrap().len(), 1);
}
