use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::client::*;

const SCRIPT: &str =
    "otherwise: [say: Héllo., advisor: {advice: Go slow., takes_ms: 75000}, say: Done.]";
const IDLE: &str = "session.status_idle";

#[tokio::test]
async fn open_streams_get_every_turn_as_the_list_and_the_transcript_have_it() {
    let api = Api::at_speed(SCRIPT, 10_000.0).await;
    let session = api.session(PLAIN).await;
    let (mut stream, mut other) = (
        session.stream("/events/stream").await,
        session.stream("/events/stream").await,
    );
    let mut events = Vec::new();
    for text in ["One", "Two"] {
        session.send(&[message(text)]).await.ok();
        let turn = stream.until(IDLE).await;
        assert_eq!(other.until(IDLE).await, turn);
        events.extend(turn);
    }
    assert_eq!(session.list("/events").await, events);
    let exchanges = api.sandbox.transcript().exchanges;
    let recorded = exchanges
        .iter()
        .find_map(|exchange| exchange.response.stream.as_deref())
        .unwrap();
    assert_eq!(recorded, String::from_utf8_lossy(&stream.received));
    assert!(recorded.starts_with("event: session.status_running\ndata: {"));
}

#[tokio::test]
async fn the_bytes_are_the_same_on_every_run_and_at_any_speed() {
    let mut runs = Vec::new();
    for speed in [2_000.0, AT_ONCE, f64::INFINITY] {
        let api = Api::at_speed(SCRIPT, speed).await;
        let session = api.session(REDACTING).await;
        let turns = [
            session.turn(&[message("One")]).await,
            session.turn(&[message("Two")]).await,
        ];
        runs.push(json!([
            turns,
            session.get("").await.ok(),
            session.list("/threads").await
        ]));
    }
    assert_eq!(runs[0], runs[1]);
    assert_eq!(runs[0], runs[2]);
}

#[tokio::test]
async fn a_session_moves_on_with_no_stream_open() {
    let api = Api::at_speed(SCRIPT, 10_000.0).await;
    let session = api.session(PLAIN).await;
    session.send(&[message("Hi")]).await.ok();
    while session.get("").await.ok()["status"] == "running" {}
    let events = session.list("/events").await;
    assert!(story(&events).ends_with("agent.message(Done.) idle(end_turn)"));
    let advice = of_type(&events, "agent.thread_message_received")[0];
    assert!(
        text(&advice["processed_at"]).starts_with("2026-12-01T00:01:15."),
        "{advice}"
    );
}

#[tokio::test]
async fn a_stream_opened_straight_after_the_message_catches_the_turn_and_a_later_one_does_not() {
    let api = Api::at_speed(SCRIPT, AT_ONCE).await;
    let mut body = api.session_body(agent(PLAIN)).await;
    body["initial_events"] = json!([message("One")]);
    let session = api.session_from(body).await;
    assert!(
        story(&session.stream("/events/stream").await.until(IDLE).await)
            .starts_with("running user.message(One)")
    );
    assert!(api.notes().contains("open it first"));
    assert!(story(&session.turn(&[message("Two")]).await).starts_with("running user.message(Two)"));
}

#[tokio::test]
async fn the_scripts_wire_options_frame_the_stream() {
    let wire = "wire: {crlf: true, comments: true, no_space: true, write_bytes: 7, split_characters: true}";
    let api = Api::at_speed(&format!("{wire}\n{SCRIPT}"), AT_ONCE).await;
    let session = api.session(PLAIN).await;
    let primary = session.list("/threads").await[0]["id"].clone();
    let mut stream = session
        .stream(&format!("/threads/{}/stream", text(&primary)))
        .await;
    session.send(&[message("Hi")]).await.ok();
    assert_eq!(stream.until(IDLE).await, session.list("/events").await);
    assert!(
        stream
            .received
            .starts_with(b": keep-alive\r\n\r\n:\r\nevent:session.status_running\r\ndata:{")
    );
}

#[tokio::test]
async fn the_server_lets_go_of_a_stream_whose_client_has_left() {
    let api = Api::at_speed(SCRIPT, AT_ONCE).await;
    let session = api.session(PLAIN).await;
    let mut socket = TcpStream::connect(api.server.base_url().trim_start_matches("http://"))
        .await
        .unwrap();
    let request = format!(
        "GET /v1/{}/events/stream HTTP/1.1\r\nhost: localhost\r\nx-api-key: {}\r\n\
         anthropic-version: 2023-06-01\r\nanthropic-beta: {BETA}\r\n\r\n",
        session.path,
        api.sandbox.api_key()
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    socket.shutdown().await.unwrap();
    socket.read_to_end(&mut Vec::new()).await.unwrap();

    session.turn(&[message("Hi")]).await;
    let exchanges = api.sandbox.transcript().exchanges;
    assert_eq!(
        exchanges
            .iter()
            .find_map(|exchange| exchange.response.stream.as_deref()),
        Some("")
    );
}

#[tokio::test]
async fn deleting_the_sandbox_ends_its_streams() {
    let api = Api::start(SCRIPT).await;
    let mut stream = api.session(PLAIN).await.stream("/events/stream").await;
    drop(api.sandbox);
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn the_list_pages_in_either_order_and_filters() {
    let api = Api::at_speed(SCRIPT, AT_ONCE).await;
    let session = api.session(PLAIN).await;
    let events = session.turn(&[message("Hi")]).await;
    for (order, expected) in [
        ("asc", events.clone()),
        ("desc", events.iter().rev().cloned().collect()),
    ] {
        let (mut paged, mut cursor) = (Vec::<Value>::new(), json!(""));
        while let Some(page) = cursor.as_str() {
            let page = session
                .get(&format!("/events?limit=3&order={order}&page={page}"))
                .await
                .ok();
            let data = page["data"].as_array().unwrap();
            assert!((1..=3).contains(&data.len()));
            paged.extend(data.clone());
            cursor = page["next_page"].clone();
        }
        assert_eq!(paged, expected);
    }
    assert_eq!(
        story(
            &session
                .list("/events?types%5B%5D=agent.message&types%5B%5D=user.message")
                .await
        ),
        "user.message(Hi) agent.message(Héllo.) agent.message(Done.)"
    );
    let at = |index: usize| text(&events[index]["processed_at"]);
    let between = |low: &str, high: &str| {
        format!(
            "/events?created_at[{low}]={}&created_at[{high}]={}",
            at(1),
            at(4)
        )
    };
    assert_eq!(session.list(&between("gt", "lte")).await, events[2..5]);
    assert_eq!(session.list(&between("gte", "lt")).await, events[1..4]);
    for query in ["limit=0", "page=999", "order=up", "created_at[gt]=today"] {
        session
            .get(&format!("/events?{query}"))
            .await
            .refused(400, "field-invalid");
    }
}
