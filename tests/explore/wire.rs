//! The program's own HTTP and SSE, so that a bug can be planted in how it reads them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::app::App;

pub struct Failure {
    /// 0 if the response broke off.
    pub status: u16,
    pub reason: String,
    /// The text that had come.
    pub partial: String,
}

impl Failure {
    pub fn of(status: u16, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self {
            status,
            reason,
            partial: String::new(),
        }
    }

    fn broken(reason: impl ToString) -> Self {
        Self::of(0, reason)
    }

    fn after(reason: &str, content: &[Value]) -> Self {
        let texts = content.iter().filter_map(|block| block["text"].as_str());
        Self {
            partial: texts.collect(),
            ..Self::broken(reason)
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, 0 | 429 | 500..)
    }
}

pub fn post(app: &App, body: &Value) -> Result<Value, Failure> {
    let (status, reads) = send(&body.to_string()).map_err(Failure::broken)?;
    let text = if app.is("decodes-each-read") {
        reads
            .iter()
            .map(|read| String::from_utf8_lossy(read))
            .collect()
    } else {
        String::from_utf8_lossy(&reads.concat()).into_owned()
    };
    match status {
        200 if body["stream"] == true => add_up(app, &text),
        200 => serde_json::from_str(&text).map_err(Failure::broken),
        _ => Err(Failure::of(status, format!("status {status}"))),
    }
}

/// The status, and the body in the pieces that the server wrote.
fn send(body: &str) -> std::io::Result<(u16, Vec<Vec<u8>>)> {
    let url = std::env::var("ANTHROPIC_BASE_URL").unwrap();
    let mut socket = TcpStream::connect(url.trim_start_matches("http://"))?;
    let headers = "host: fake\r\nconnection: close\r\nx-api-key: any\r\nanthropic-version: 2023-06-01\r\nanthropic-beta: advisor-tool-2026-03-01";
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes())?;

    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let status = head
        .first()
        .and_then(|line| line.split(' ').nth(1)?.parse().ok());
    let mut reads = Vec::new();
    if head.iter().any(|line| line == "transfer-encoding: chunked") {
        loop {
            let mut size = String::new();
            reader.read_line(&mut size)?;
            let size = usize::from_str_radix(size.trim(), 16).map_err(std::io::Error::other)?;
            if size == 0 {
                break;
            }
            let mut chunk = vec![0; size + 2];
            reader.read_exact(&mut chunk)?;
            reads.push(chunk[..size].to_vec());
        }
    } else {
        reader.read_to_end(reads.push_mut(Vec::new()))?;
    }
    Ok((status.ok_or(std::io::ErrorKind::InvalidData)?, reads))
}

fn add_up(app: &App, stream: &str) -> Result<Value, Failure> {
    let mut content: Vec<Value> = Vec::new();
    let mut input = String::new();
    let mut stop_reason = Value::Null;
    for data in stream.lines().filter_map(|line| line.strip_prefix("data:")) {
        let event: Value = serde_json::from_str(data).map_err(Failure::broken)?;
        let delta = &event["delta"];
        match (event["type"].as_str().unwrap(), content.last_mut()) {
            ("error", _) if !app.is("ignores-error-events") => {
                return Err(Failure::after("an error event", &content));
            }
            ("error", _) => stop_reason = json!("end_turn"),
            ("content_block_start", _) => content.push(event["content_block"].clone()),
            ("content_block_delta", Some(block)) => {
                input += delta["partial_json"].as_str().unwrap_or_default();
                for key in ["text", "thinking", "signature"] {
                    let Some(mut piece) = delta[key].as_str() else {
                        continue;
                    };
                    if app.is("skips-blank-deltas") && piece.trim().is_empty() {
                        piece = "";
                    }
                    if app.is("live") && key == "text" {
                        print!("[{piece}]");
                    }
                    block[key] = json!(format!("{}{piece}", block[key].as_str().unwrap()));
                }
            }
            ("content_block_stop", Some(block)) if !input.is_empty() => {
                let written = std::mem::take(&mut input);
                let closed = format!("{}}}", written.trim_end_matches(','));
                block["input"] = serde_json::from_str(&written)
                    .or(serde_json::from_str(&closed))
                    .unwrap();
            }
            ("message_delta", _) => stop_reason = delta["stop_reason"].clone(),
            ("message_start" | "message_stop" | "content_block_stop", _) => {}
            ("ping", _) => assert!(!app.is("trips-on-pings") || content.len() == 1),
            (other, _) => assert!(!app.is("trips-on-new-events"), "unknown event {other}"),
        }
    }
    if stop_reason.is_null() && !app.is("ignores-early-close") {
        return Err(Failure::after("the stream ended early", &content));
    }
    Ok(json!({ "content": content, "stop_reason": stop_reason }))
}
