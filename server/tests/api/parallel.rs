//! Requests that share a sandbox at the same time.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use futures_util::future::join_all;
use mockvisor_server::{Script, Server};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use crate::http::gzip;
use crate::support::*;

/// The log is written by the thread that works on a request, so holding it there makes that request
/// as slow as the test likes. On this single-threaded runtime, nothing else could then be answered
/// unless the request has a thread of its own.
#[tokio::test]
async fn a_slow_request_holds_up_no_other() {
    let large = greeting().to_string() + &" ".repeat(2 << 20);
    let batch = json!({ "requests": [{ "custom_id": "a", "params": greeting() }] });
    let agent = json!({ "name": "Test", "model": EXECUTOR });
    for (path, encoding, body) in [
        ("/v1/messages?slow", "identity", large.clone().into_bytes()),
        ("/v1/messages?slow", "gzip", gzip(large.as_bytes())),
        (
            "/v1/messages/batches?slow",
            "identity",
            batch.to_string().into(),
        ),
        ("/v1/agents?slow", "identity", agent.to_string().into()),
    ] {
        let (announce, mut has_begun) = unbounded_channel();
        let (release, released) = mpsc::channel();
        let released = Mutex::new(released);
        let hold = move |line: &str| {
            if line.contains("?slow") {
                announce.send(()).unwrap();
                released
                    .lock()
                    .unwrap()
                    .recv_timeout(Duration::from_secs(120))
                    .expect("the other request is answered");
            }
        };
        let api = Api::start(Server::builder().log(hold), Script::default()).await;
        let api = api
            .with("content-encoding", encoding)
            .with("anthropic-beta", "managed-agents-2026-04-01");
        let quick = async {
            has_begun.recv().await;
            let plain = greeting().to_string().into_bytes();
            let body = if encoding == "gzip" {
                gzip(&plain)
            } else {
                plain
            };
            api.send_bytes("POST", "/v1/messages", body).await.success();
            release.send(()).unwrap();
        };
        let (slow, ()) = tokio::join!(api.send_bytes("POST", path, body), quick);
        slow.success();
        assert_eq!(api.exchanges()[1].request.path, path);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn parallel_requests_share_the_count_of_a_failure_exactly() {
    // Large bodies each get a thread, so many are worked on at once.
    for padding in [0, 1 << 20] {
        let api = Api::playing("otherwise: [fail: {status: 529, times: 47}, say: Done.]").await;
        let body = greeting().to_string() + &" ".repeat(padding);
        let answers =
            join_all((0..48).map(|_| api.send("POST", "/v1/messages", body.clone()))).await;
        let count = |status: u16| {
            answers
                .iter()
                .filter(|answer| answer.status == status)
                .count()
        };
        assert_eq!((count(529), count(200)), (47, 1));
    }
}
