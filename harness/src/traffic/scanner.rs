//! Cuts JSON into pieces that can be parsed one at a time. It follows strings and brackets, and validates nothing.

use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::{MAX_ENTRY_BYTES, MAX_ENTRY_VALUES, over_the_limit};

/// The keys that lead from the top of a document to a list, such as `log` and `entries`.
pub(super) type ListPath = &'static [&'static str];

pub(super) struct Scanner<'a> {
    source: &'a mut dyn BufRead,
    line: usize,
}

/// The text of one value, or of its start.
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    /// Where it starts, counted from 1.
    pub line: usize,
    pub end: End,
    values: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Whole,
    /// At the opening bracket of the list with this index, among those that [`Scanner::document`] was given.
    List(usize),
    OfFile,
    OverLimit,
}

/// How far a piece has come.
#[derive(Default)]
struct Progress {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    values: usize,
    lines: usize,
}

impl Progress {
    /// Follows the bytes up to a bracket or comma that may end the piece or open a list of exchanges. Gives their number.
    fn advance(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut index = 0;
        while index < bytes.len() {
            let byte = bytes[index];
            index += 1;
            match byte {
                b'\n' => self.lines += 1,
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.is_escaped = self.in_string,
                _ if self.in_string => {}
                b',' | b']' | b'}' if self.depth == 0 => return Some(index - 1),
                b',' => self.values += 1,
                b'[' | b'{' => {
                    self.depth += 1;
                    self.values += 1;
                    if byte == b'[' && self.depth <= 3 {
                        return Some(index);
                    }
                }
                b']' | b'}' => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        return Some(index);
                    }
                }
                _ => {}
            }
        }
        None
    }
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a mut dyn BufRead) -> Self {
        Self { source, line: 1 }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// The next byte that is not whitespace, or `None` at the end.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            let buffer = self.source.fill_buf()?;
            let rest = buffer.trim_ascii_start();
            let next = rest.first().copied();
            let blank = buffer.len() - rest.len();
            self.line += buffer[..blank].split(|byte| *byte == b'\n').count() - 1;
            self.source.consume(blank);
            if next.is_some() || blank == 0 {
                return Ok(next);
            }
        }
    }

    /// Moves past the byte if it comes next.
    pub fn eat(&mut self, byte: u8) -> io::Result<bool> {
        let comes_next = self.peek()? == Some(byte);
        self.source.consume(usize::from(comes_next));
        Ok(comes_next)
    }

    /// The next value at the top of the file. If it holds one of these lists, it ends at that list's opening bracket,
    /// so that the items can be read one at a time.
    pub fn document(&mut self, lists: &[ListPath]) -> io::Result<Piece> {
        self.scan(Progress::default(), lists)
    }

    /// The next value, whole.
    pub fn item(&mut self) -> io::Result<Piece> {
        self.scan(Progress::default(), &[])
    }

    /// What a document has after its list, which was at this depth.
    pub fn rest_of_document(&mut self, depth: usize) -> io::Result<Piece> {
        let progress = Progress {
            depth,
            ..Progress::default()
        };
        self.scan(progress, &[])
    }

    fn scan(&mut self, mut at: Progress, lists: &[ListPath]) -> io::Result<Piece> {
        self.peek()?;
        let mut bytes = Vec::new();
        let end = loop {
            let buffer = self.source.fill_buf()?;
            if buffer.is_empty() {
                break End::OfFile;
            }
            let stop = at.advance(buffer);
            let length = stop.unwrap_or(buffer.len());
            bytes.extend_from_slice(&buffer[..length]);
            self.source.consume(length);
            if bytes.len() > MAX_ENTRY_BYTES {
                break End::OverLimit;
            }
            if stop.is_none() {
                continue;
            }
            if at.depth == 0 {
                break End::Whole;
            }
            let opens = |path: &ListPath| {
                // The key that a nested list is under must be the document's first.
                let is_in_place = |outer: &&str| {
                    bytes[1..]
                        .trim_ascii_start()
                        .starts_with(format!("\"{outer}\"").as_bytes())
                };
                path.len() == at.depth - 1
                    && path.split_last().is_some_and(|(key, outer)| {
                        last_key(&bytes) == Some(key.as_bytes()) && outer.iter().all(is_in_place)
                    })
            };
            if let Some(index) = lists.iter().position(opens) {
                break End::List(index);
            }
        };
        let line = self.line;
        self.line += at.lines;
        Ok(Piece {
            bytes,
            line,
            end,
            values: at.values,
        })
    }
}

/// The key in a text that ends with `"key": [`.
fn last_key(bytes: &[u8]) -> Option<&[u8]> {
    let bytes = bytes.strip_suffix(b"[")?.trim_ascii_end();
    let bytes = bytes.strip_suffix(b":")?.trim_ascii_end();
    bytes
        .strip_suffix(b"\"")?
        .rsplit(|byte| *byte == b'"')
        .next()
}

impl Piece {
    /// The weight of a piece that is at either limit.
    pub const MAX_WEIGHT: usize = MAX_ENTRY_BYTES;

    /// Its bytes and its number of values as one figure, to bound pieces that are held in memory together.
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.values * (MAX_ENTRY_BYTES / MAX_ENTRY_VALUES)
    }

    /// An error gives the line in the file.
    pub fn parse(&self) -> Result<Value, String> {
        let line = self.line;
        if self.end == End::OverLimit {
            return Err(format!("the JSON at line {line} is {}", over_the_limit()));
        }
        if self.values > MAX_ENTRY_VALUES {
            return Err(format!("the JSON at line {line} {}", too_many_values()));
        }
        parse_json(&self.bytes).map_err(|error| {
            let said = error.to_string();
            let cause = said.split(" at line ").next().unwrap_or_default();
            let line = line + error.line().saturating_sub(1);
            format!("it is not valid JSON: {cause} at line {line}")
        })
    }
}

/// JavaScript writes half of a surrogate pair where it cuts a string inside one. That reads as U+FFFD.
pub(super) fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    serde_json::from_slice(bytes).or_else(|_| {
        let mended = ESCAPE.replace_all(bytes, |found: &Captures| match found.get(1) {
            Some(_) => br"\ufffd".to_vec(),
            None => found[0].to_vec(),
        });
        serde_json::from_slice(&mended)
    })
}

/// Whether JSON text, or the lines of an event stream, would be too much to hold as values.
pub(super) fn has_too_many_values(bytes: &[u8]) -> bool {
    if bytes.len() <= MAX_ENTRY_VALUES {
        return false;
    }
    // Start so deep that no closing bracket in the text can end the scan early.
    let mut progress = Progress {
        depth: bytes.len() + 4,
        ..Progress::default()
    };
    progress.advance(bytes);
    progress.values > MAX_ENTRY_VALUES
}

pub(super) fn too_many_values() -> String {
    format!("has over the limit of {MAX_ENTRY_VALUES} values")
}
