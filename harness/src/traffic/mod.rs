//! Reads saved traffic, in any format, as one kind of [`TrafficItem`].
//!
//! [`files`] finds the files. [`scanner`] cuts JSON into pieces, so that a large file is never in memory at once,
//! and [`formats`] tells what each piece is. [`cassette`], [`httpmock`], [`har`], [`transcript`] and [`log`] each turn one
//! format into [`Saved`] exchanges. [`body`] unpacks their bodies, [`stream`] reads events, and [`message`] adds them up.
//! [`request`] tells where a request was going, [`review`] applies the API's rules to it, and [`redaction`] tells what a
//! recorder did to it.

mod body;
mod cassette;
pub(crate) mod files;
mod formats;
mod har;
mod httpmock;
mod log;
pub(crate) mod message;
pub(crate) mod redaction;
pub(crate) mod request;
pub(crate) mod review;
#[cfg(test)]
pub(crate) mod samples;
mod saved;
mod scanner;
mod stream;
#[cfg(test)]
mod tests;
mod transcript;

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use mockvisor_server::internal::traffic::{bedrock_stream_as_sse, is_bedrock_stream};

pub(crate) use self::body::{Body, Unpacker};
use self::formats::FileReader;
pub(crate) use self::log::History;
pub(crate) use self::request::{Headers, Route};
pub(crate) use self::saved::{Saved, Source};

const MB: usize = 1024 * 1024;
/// One exchange, one line of a log, one unpacked body, or a file that is read whole.
pub(crate) const MAX_ENTRY_BYTES: usize = 128 * MB;
/// A value takes up to some hundred bytes in memory, however few it has in the file.
const MAX_ENTRY_VALUES: usize = 1_000_000;
const MAX_UNPACKED_FILE_BYTES: usize = 1024 * MB;
/// How much of a file's start is looked at to tell its format.
const SNIFFED_BYTES: usize = 64 * 1024;

/// One thing that a file holds.
pub(crate) enum TrafficItem {
    Exchange(Box<Saved>),
    Request(BareRequest),
    /// A conversation from a log, as it would be sent when it is resumed.
    History(History),
}

/// A request body that was saved alone. It need not be valid JSON.
pub(crate) struct BareRequest {
    /// Empty if the file holds nothing else.
    pub place: String,
    pub bytes: Vec<u8>,
    /// It has messages and names Claude, so it is no other vendor's request and no settings file.
    pub is_certain: bool,
}

/// Why a file could not be read, with the cause.
#[derive(Debug)]
pub(crate) enum Problem {
    /// It is in no format that we know. A folder may hold such files.
    NotTraffic(String),
    /// It is traffic, and is broken or over a limit.
    Unreadable(String),
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Problem::NotTraffic(cause) | Problem::Unreadable(cause)) = self;
        formatter.write_str(cause)
    }
}

/// Takes each item as it is read. An error stops the reading.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(TrafficItem) -> Result<(), String>;

/// Reads a file, or stdin for `-`.
pub(crate) fn read_file(path: &Path, sink: Sink) -> Result<(), Problem> {
    if path == Path::new("-") {
        return read(std::io::stdin().lock(), sink);
    }
    read(std::fs::File::open(path).map_err(unreadable)?, sink)
}

/// Whether there is a file of traffic at the path, even a damaged one.
pub fn holds_traffic(path: &Path) -> bool {
    let path = crate::files::resolved(path);
    let stop_at_once = &mut |_| Err(String::new());
    path.is_file() && !matches!(read_file(&path, stop_at_once), Err(Problem::NotTraffic(_)))
}

/// Reads traffic in any format, which may be packed with gzip.
pub(crate) fn read(mut source: impl Read, sink: Sink) -> Result<(), Problem> {
    let start = sniff(&mut source)?;
    let mut whole = start.as_slice().chain(source);
    if !start.starts_with(&body::GZIP_MAGIC) {
        return read_text(&mut whole, sink);
    }
    let mut unpacked = MultiGzDecoder::new(whole).take(MAX_UNPACKED_FILE_BYTES as u64);
    let outcome = read_text(&mut unpacked, sink);
    if unpacked.limit() == 0 {
        let cause = "it unpacks to over the limit of 1 GB. Unpack it first";
        return Err(Problem::Unreadable(cause.into()));
    }
    outcome
}

fn read_text(mut source: &mut dyn Read, sink: Sink) -> Result<(), Problem> {
    let start = sniff(&mut source)?;
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    let mut whole = BufReader::with_capacity(SNIFFED_BYTES, start.chain(source));
    let mut reader = FileReader::new(sink);
    let text = String::from_utf8_lossy(start);
    let text = text.trim_start();
    if text.starts_with(['{', '[']) {
        reader.json(&mut whole)?;
    } else if is_bedrock_stream(start) {
        let events = bedrock_stream_as_sse(&whole_bytes(&mut whole)?);
        reader.event_stream(&String::from_utf8_lossy(&events))?;
    } else if stream::is_event_stream(text) {
        reader.event_stream(&whole_text(&mut whole)?)?;
    } else if formats::may_be_yaml_traffic(text) {
        reader.yaml(&whole_text(&mut whole)?)?;
    } else if is_utf16_traffic(text) {
        return Err(unreadable(NOT_UTF8));
    } else {
        return Err(Problem::NotTraffic(why_not_traffic(start).into()));
    }
    reader.finish()
}

/// Such a file is named even in a folder, since it would otherwise pass unjudged.
fn is_utf16_traffic(start: &str) -> bool {
    let spelled = |word: &str| Vec::from_iter(word.chars().map(String::from)).join("\0");
    let signs = [
        "/messages",
        "\"messages\"",
        "\"entries\"",
        "\"message\"",
        "interactions",
    ];
    signs.into_iter().any(|sign| start.contains(&spelled(sign)))
}

fn why_not_traffic(start: &[u8]) -> &'static str {
    if start.trim_ascii().is_empty() {
        "it is empty, so it is no request or other traffic"
    } else if start.starts_with(b"HTTP/") {
        "it starts with HTTP headers. Keep only the body, as curl saves it without -i"
    } else if start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]) {
        NOT_UTF8
    } else {
        formats::UNKNOWN
    }
}

const NOT_UTF8: &str = "it is neither UTF-8 text nor gzip. Save it as UTF-8";

fn sniff(source: &mut impl Read) -> Result<Vec<u8>, Problem> {
    let mut start = Vec::new();
    let mut source = source.take(SNIFFED_BYTES as u64);
    source.read_to_end(&mut start).map_err(unreadable)?;
    Ok(start)
}

fn whole_text(source: &mut dyn BufRead) -> Result<String, Problem> {
    String::from_utf8(whole_bytes(source)?).map_err(|_| unreadable(NOT_UTF8))
}

fn whole_bytes(source: &mut dyn BufRead) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let mut source = source.take(MAX_ENTRY_BYTES as u64 + 1);
    source.read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_ENTRY_BYTES {
        return Err(unreadable(format!("it is {}. Split it", over_the_limit())));
    }
    Ok(bytes)
}

fn over_the_limit() -> String {
    format!("over the limit of {} MB", MAX_ENTRY_BYTES / MB)
}

fn unreadable(cause: impl Display) -> Problem {
    Problem::Unreadable(cause.to_string())
}

/// Reads any bytes as traffic, and gives the number of items. For fuzzers.
pub fn count_items(bytes: &[u8]) -> Option<usize> {
    let mut count = 0;
    let mut sink = |item| {
        if let TrafficItem::Exchange(saved) = item {
            saved.into_exchange();
        }
        count += 1;
        Ok(())
    };
    read(bytes, &mut sink).ok().map(|()| count)
}
