//! HTTP/1.1 by hand, since quirks need to see each piece of a body and to steer the timer.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::Habits;
use super::request::Request;

pub struct Response {
    pub status: u16,
    pub headers: HashMap<String, String>,
    /// The body, in the pieces that the server wrote.
    pub reads: Vec<Vec<u8>>,
    pub end: io::Result<()>,
}

pub fn post(
    habits: &Habits,
    base_url: &str,
    request: &Request,
    timeout: Duration,
) -> io::Result<Response> {
    let address = base_url.trim_start_matches("http://");
    let (host, prefix) = address.split_at(address.find('/').unwrap_or(address.len()));
    let body = request.body().to_string();
    let mut head = vec![
        format!("POST {prefix}{} HTTP/1.1", request.path),
        format!("host: {host}"),
        "connection: close".into(),
        "content-type: application/json".into(),
        format!("content-length: {}", body.len()),
    ];
    head.extend(
        request
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}")),
    );
    if !request.betas.is_empty() {
        head.push(format!("anthropic-beta: {}", request.betas.join(",")));
    }

    let mut socket = TcpStream::connect(host)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(habits.times_headers.then_some(timeout))?;
    socket.write_all(format!("{}\r\n\r\n{body}", head.join("\r\n")).as_bytes())?;

    let mut reader = BufReader::new(socket);
    let status = line(&mut reader)?
        .split(' ')
        .nth(1)
        .and_then(|code| code.parse().ok());
    let status = status.ok_or(io::ErrorKind::InvalidData)?;
    let mut headers = HashMap::new();
    while let Some((name, value)) = line(&mut reader)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    reader
        .get_ref()
        .set_read_timeout(habits.times_body.then_some(timeout))?;

    let mut reads = Vec::new();
    let end = match headers.get("content-length") {
        Some(length) => exactly(&mut reader, length, 10).map(|body| reads.push(body)),
        None => read_chunks(habits, &mut reader, timeout, &mut reads),
    };
    Ok(Response {
        status,
        headers,
        reads,
        end,
    })
}

fn read_chunks(
    habits: &Habits,
    reader: &mut impl BufRead,
    timeout: Duration,
    reads: &mut Vec<Vec<u8>>,
) -> io::Result<()> {
    let mut silent_since = Instant::now();
    loop {
        let size = line(reader)?;
        let chunk = exactly(reader, &size, 16)?;
        if chunk.is_empty() {
            return Ok(());
        }
        line(reader)?;
        if (habits.ends_silence)(&chunk) {
            silent_since = Instant::now();
        } else if silent_since.elapsed() > timeout {
            return Err(io::ErrorKind::TimedOut.into());
        }
        reads.push(chunk);
    }
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    reader
        .lines()
        .next()
        .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn exactly(reader: &mut impl Read, size: &str, radix: u32) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::from_str_radix(size, radix).map_err(io::Error::other)?];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
