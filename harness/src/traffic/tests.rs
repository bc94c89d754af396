use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::samples::{asking, call, message, stream, text, user};
use super::{Problem, Route, Saved, TrafficItem, count_items, read};

#[cfg(feature = "command")]
const BROTLI: &str =
    "G1EAMJwHdiw3nMLGdR8jVHp30e31KRadFtkiw9siZS50YWPsjO8Mohc/Spibrn7IGLlBApYFGg2NqpVnP9BMbZsZ";

fn items(file: impl AsRef<[u8]>) -> Result<Vec<TrafficItem>, Problem> {
    let mut all = Vec::new();
    let mut sink = |entry| {
        all.push(entry);
        Ok(())
    };
    read(file.as_ref(), &mut sink).map(|()| all)
}

fn exchanges(file: impl AsRef<[u8]>) -> Vec<Saved> {
    let exchange = |entry| match entry {
        TrafficItem::Exchange(saved) => Some(*saved),
        _ => None,
    };
    items(file)
        .unwrap()
        .into_iter()
        .filter_map(exchange)
        .collect()
}

fn har_entry(response: Value) -> Value {
    let body = json!({ "text": asking(&[user("Hi")]).to_string() });
    json!({
        "request": { "method": "POST", "url": "https://api.example.com/v1/messages", "postData": body },
        "response": response,
    })
}

fn har(entries: &[Value]) -> String {
    format!(
        "{:#}",
        json!({ "log": { "pages": [], "entries": entries, "comment": "]}" } })
    )
}

fn packed_entry(coding: &str, base64: String) -> Value {
    har_entry(json!({
        "status": 200,
        "headers": [{ "name": "Content-Encoding", "value": coding }],
        "content": { "encoding": "base64", "text": base64 },
    }))
}

fn packed<W: Write>(
    mut encoder: W,
    text: &str,
    finish: fn(W) -> std::io::Result<Vec<u8>>,
) -> String {
    encoder.write_all(text.as_bytes()).unwrap();
    STANDARD.encode(finish(encoder).unwrap())
}

fn gzip(text: &str) -> String {
    packed(
        GzEncoder::new(Vec::new(), Compression::fast()),
        text,
        GzEncoder::finish,
    )
}

#[test]
fn a_body_unpacks_whether_or_not_its_header_is_true() {
    let answer = message(&[text("Packed.")], "end_turn").to_string();
    let level = Compression::fast();
    let zlib = packed(
        ZlibEncoder::new(Vec::new(), level),
        &answer,
        ZlibEncoder::finish,
    );
    let raw = packed(
        DeflateEncoder::new(Vec::new(), level),
        &answer,
        DeflateEncoder::finish,
    );
    for (coding, body) in [
        ("gzip", gzip(&answer)),
        ("deflate", zlib.clone()),
        ("deflate", raw),
        #[cfg(feature = "command")]
        ("br", BROTLI.into()),
        #[cfg(feature = "command")]
        ("**REDACTED**", BROTLI.into()),
        ("", zlib),
        ("br", STANDARD.encode(&answer)),
        ("gzip", answer.clone()),
    ] {
        let saved = exchanges(har(&[packed_entry(coding, body)]));
        assert_eq!(
            saved[0].body.json()["content"][0]["text"],
            "Packed.",
            "{coding}"
        );
    }
}

#[test]
fn a_pause_goes_to_the_block_that_ended_it() {
    // Each event has three lines, so this pause comes before the ping between the blocks.
    let response = json!({
        "status": 200,
        "content": { "text": stream("[ One ] ping [ Two ] end") },
        "_pauses": [{ "after_lines": 12, "ms": 700 }, { "after_lines": 15, "ms": 300 }],
    });
    let mut entry = har_entry(response);
    entry["timings"] = json!({ "wait": 250.4, "receive": 1000 });
    let waits = &exchanges(har(&[entry]))[0].exchange.response.waits;
    let waits: Vec<_> = waits
        .iter()
        .map(|wait| (wait.before_block, wait.ms))
        .collect();
    assert_eq!(waits, [(0, 250), (1, 1000)]);
}

#[test]
fn several_responses_are_read_however_they_are_joined() {
    let answer = message(&[text("One")], "end_turn");
    let events = stream("[ One ] end");
    for file in [
        format!("{answer}\n{answer}\n"),
        format!("{answer:#}{answer:#}"),
        json!([answer, answer]).to_string(),
        events.repeat(2),
        stream("[ One") + &events,
    ] {
        let all = exchanges(&file);
        let texts: Vec<Value> = all
            .iter()
            .map(|saved| saved.message().unwrap().blocks[0]["text"].clone())
            .collect();
        assert_eq!(texts, ["One", "One"], "{file}");
    }
}

#[test]
fn a_file_that_breaks_off_gives_what_it_has_and_then_the_line() {
    let entry = har_entry(json!({ "status": 200 }));
    let whole = har(&[entry.clone(), entry]);
    let mut count = 0;
    let mut sink = |_| {
        count += 1;
        Ok(())
    };
    let outcome = read(
        &whole.as_bytes()[..whole.rfind("status").unwrap()],
        &mut sink,
    );
    assert!(matches!(outcome, Err(Problem::Unreadable(cause)) if cause.contains("at line 26")));
    assert_eq!(count, 1);
}

#[test]
fn other_files_are_no_traffic() {
    for file in [
        "a,b\n1,2\n",
        "{}",
        "[1, 2]",
        "{\"exchanges\": [{\"name\": \"queue\"}]}",
        "{\n  // a comment\n  \"strict\": true\n}",
        "[package]\nname = \"x\"",
        "response: yes",
        "data: 1\n",
    ] {
        assert!(matches!(items(file), Err(Problem::NotTraffic(_))), "{file}");
    }
}

#[test]
fn a_request_is_known_by_its_body_when_the_recorder_replaced_its_url() {
    let request = json!({ "method": "POST", "uri": "**REDACTED**", "body": asking(&[user("Hi")]).to_string() });
    let file = json!({ "interactions": [{ "request": request, "response": { "status": { "code": 200 } } }] });
    assert!(exchanges(file.to_string())[0].route() == Route::Messages);
}

#[test]
fn a_transcript_that_lacks_keys_is_still_read_as_the_fakes() {
    let request = json!({ "path": "/s/a/v1/messages", "body": asking(&[user("Hi")]) });
    let response = json!({ "status": 200, "stream": stream("[ Hello. ] end") });
    let file = json!({ "exchanges": [{ "request": request, "response": response }] });
    let exchange = exchanges(file.to_string()).remove(0).into_exchange();
    assert_eq!(
        (exchange.number, &*exchange.request.path),
        (1, "/v1/messages")
    );
    assert_eq!(exchange.response.body["content"][0]["text"], "Hello.");
    assert!(!exchange.provenance.is_recorded && !exchange.provenance.has_lost_headers);
}

#[test]
fn a_recorders_marks_are_told_from_ordinary_text() {
    for mark in [
        "<REDACTED>",
        "toolu_SCRUBBED_1",
        "iVBOR...[truncated 9000 bytes]",
        "iVBORw0K...",
        "<ID>",
        "filtered",
        "***",
    ] {
        assert!(crate::judge::marks::is_placeholder(mark), "{mark}");
    }
    for text in [
        "advisor_redacted_result",
        "redacted_thinking",
        "I removed the file.",
        "Wait... what?",
        "toolu_01A",
        "",
    ] {
        assert!(!crate::judge::marks::is_placeholder(text), "{text}");
    }
}

/// A log from each line's id, its parent's, the id of its response (empty for the user), and its block.
fn log(lines: &[(u32, u32, &str, Value)]) -> String {
    let line = |(id, parent, response, block): &(u32, u32, &str, Value)| {
        let role = if response.is_empty() {
            "user"
        } else {
            "assistant"
        };
        let message =
            json!({ "id": response, "role": role, "model": "claude-sonnet-5", "content": [block] });
        let line = json!({ "type": role, "uuid": id.to_string(), "parentUuid": parent.to_string(), "message": message });
        format!("{line}\n")
    };
    let bookkeeping = json!({ "type": "summary", "model": "x", "messages": [] });
    format!("{bookkeeping}\n") + &lines.iter().map(line).collect::<String>()
}

fn lines_of_histories(log: &str) -> Vec<Vec<Vec<usize>>> {
    let lines = |entry| match entry {
        TrafficItem::History(history) => Some(history.lines),
        _ => None,
    };
    items(log).unwrap().into_iter().filter_map(lines).collect()
}

fn result(id: &str) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id })
}

#[test]
fn parallel_calls_in_a_log_are_one_message_and_so_are_their_results() {
    let forked = log(&[
        (1, 0, "", text("Hi")),
        (2, 1, "msg_a", call("a")),
        (3, 2, "msg_a", call("b")),
        (4, 3, "", result("b")),
        (5, 2, "", result("a")),
        (6, 5, "msg_b", text("Seen.")),
    ]);
    assert_eq!(
        lines_of_histories(&forked),
        [[vec![2], vec![3, 4], vec![5, 6], vec![7]]]
    );
    let interleaved = log(&[
        (1, 0, "", text("Hi")),
        (2, 1, "msg_a", call("a")),
        (3, 2, "", result("a")),
        (4, 3, "msg_a", call("b")),
        (5, 4, "", result("b")),
    ]);
    assert_eq!(
        lines_of_histories(&interleaved),
        [[vec![2], vec![3, 5], vec![4, 6]]]
    );
}

#[test]
fn a_rewind_leaves_its_branch_behind_and_a_compaction_starts_another_conversation() {
    let whole = log(&[
        (1, 0, "", text("Hi")),
        (2, 1, "msg_a", text("Hello.")),
        (3, 2, "", text("Taken back")),
        (4, 2, "", text("Meant")),
        (5, 0, "", text("A summary")),
    ]);
    let expected = [vec![vec![2], vec![3], vec![5]], vec![vec![6]]];
    assert_eq!(lines_of_histories(&whole), expected);
    assert_eq!(
        lines_of_histories(&format!("{whole}{{\"type\": \"assis")),
        expected
    );
    assert_eq!(
        lines_of_histories(&whole.replace("Meant", "Cut \\ud83d")),
        expected
    );
}

/// One frame of Bedrock's stream, with one header.
fn aws_frame(name: &str, value: &str, payload: &Value) -> Vec<u8> {
    let with_checksum = |bytes: Vec<u8>| {
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        [&bytes[..], &crc.sum().to_be_bytes()].concat()
    };
    let header = [
        &[name.len() as u8],
        name.as_bytes(),
        &[7, 0, value.len() as u8],
        value.as_bytes(),
    ]
    .concat();
    let payload = payload.to_string().into_bytes();
    let lengths = [16 + header.len() + payload.len(), header.len()]
        .map(|length| (length as u32).to_be_bytes());
    with_checksum([with_checksum(lengths.concat()), header, payload].concat())
}

#[test]
fn a_bedrock_stream_is_read_with_its_exception_or_as_far_as_it_got() {
    let chunks = |shorthand: &str| -> Vec<u8> {
        let events = super::stream::events(&stream(shorthand)).unwrap();
        let chunk =
            |event: &Value| json!({ "bytes": STANDARD.encode(event.to_string()), "p": "abc" });
        events
            .iter()
            .flat_map(|event| aws_frame(":event-type", "chunk", &chunk(event)))
            .collect()
    };
    let whole = chunks("[ One Two ] end");
    let throttled = aws_frame(
        ":exception-type",
        "throttlingException",
        &json!({ "message": "Slow down." }),
    );
    for (bytes, error) in [
        (whole.clone(), None),
        (whole[..whole.len() - 9].to_vec(), Some(Value::Null)),
        (
            [chunks("[ One Two"), throttled].concat(),
            Some(json!("rate_limit_error")),
        ),
    ] {
        for file in [
            har(&[packed_entry("", STANDARD.encode(&bytes))]).into_bytes(),
            bytes,
        ] {
            let message = exchanges(file)[0].message().unwrap();
            assert_eq!(message.blocks[0]["text"], "OneTwo");
            assert_eq!(
                message.broken.map(|broken| broken.error["type"].clone()),
                error
            );
        }
    }
}

#[test]
fn httpmock_keeps_a_document_for_each_exchange() {
    let (request, answer) = (
        asking(&[user("Hi")]),
        message(&[text("Hello.")], "end_turn"),
    );
    let betas = json!([{ "name": "Anthropic-Beta", "value": "a-beta" }]);
    let version = json!([{ "name": "anthropic-version", "value": "2023-06-01" }]);
    let mocks = [
        (
            json!({ "body": request.to_string(), "header": betas }),
            json!({ "status": 200, "body": answer.to_string() }),
        ),
        (
            json!({ "json_body": request, "header": version }),
            json!({ "json_body": answer, "delay": 1500 }),
        ),
        (
            json!({ "body_base64": STANDARD.encode(request.to_string()), "host": "example.com" }),
            json!({ "status": 200, "body_base64": gzip(&stream("[ Hello. ] end")) }),
        ),
    ];
    let documents = mocks.map(|(mut when, then)| {
        when["path"] = "/v1/messages".into();
        format!("when: {when}\nthen: {then}\n")
    });
    let file = documents.join("---\n");
    for file in [
        format!("\u{feff}# Recorded.\n---\n{file}\n---\n").replace('\n', "\r\n"),
        file,
    ] {
        let saved = exchanges(file);
        for exchange in &saved {
            assert_eq!(exchange.asked(), &request);
            assert_eq!(exchange.message().unwrap().blocks[0]["text"], "Hello.");
        }
        let has_lost_betas = saved
            .iter()
            .map(|saved| saved.provenance().has_lost_headers);
        assert_eq!(Vec::from_iter(has_lost_betas), [false, true, true]);
        assert_eq!(
            (
                saved[1].place.as_str(),
                saved[1].exchange.response.waits[0].ms
            ),
            ("interaction 2", 1500)
        );
    }
    assert_eq!(
        exchanges(vec![&documents[0][..]; 1100].join("---\n")).len(),
        1100
    );
    assert!(matches!(
        items("when:\n  event: push\nsteps: []"),
        Err(Problem::NotTraffic(_))
    ));
    assert!(matches!(
        items("when:\n  path: /v1/messages\nthen:\n  body: '{"),
        Err(Problem::Unreadable(_))
    ));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_damage_to_a_file_causes_a_panic(format in 0..4usize, at: prop::sample::Index, removed in 0..40usize, added in r#"[\[\]{}",:\\\n0a]{0,3}"#) {
        let events = stream("[ ping One ] end");
        let entry = har_entry(json!({ "status": 200, "content": { "text": events }, "_cut": "reset" }));
        let logged = log(&[(1, 0, "", text("Hi")), (2, 1, "msg_a", call("a"))]);
        let cassette = format!("interactions:\n- request: {{ uri: /v1/messages }}\n  response: {{ code: 200, body: {events:?} }}");
        let mut bytes = [har(&[entry]), logged, cassette, events][format].clone().into_bytes();
        let start = at.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + removed), added.bytes());
        count_items(&bytes);
    }
}
