//! Parses a request body in place. Unlike `serde_json` it leaves strings escaped, and its errors are in
//! the API's words.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Json;
use super::scan::{next_special, skip_common_escapes};
use super::text::{Escaped, Text};
use crate::limits::MAX_JSON_VALUES;

/// Whatever walks the tree may recurse, so its depth is bounded here.
const MAX_DEPTH: usize = 128;

/// What is wrong at the parser's position.
type Problem = &'static str;

const UNEXPECTED: Problem = "unexpected character";
const TOO_MANY_VALUES: Problem = "too many keys and values";

pub(super) fn parse(bytes: &[u8]) -> Result<Json<'_>, String> {
    let text =
        std::str::from_utf8(bytes).map_err(|error| format!("str is not valid UTF-8: {error}"))?;
    let mut parser = Parser {
        text,
        position: 0,
        values_left: MAX_JSON_VALUES,
    };
    let parsed = parser.value(0).and_then(|tree| match parser.peek() {
        None => Ok(tree),
        Some(_) => Err("unexpected content after document"),
    });
    parsed.map_err(|problem| parser.explain(problem))
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    values_left: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Json<'a>, Problem> {
        self.count_value()?;
        match self.peek() {
            Some(b'"') => self.string().map(Json::Text),
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err("recursion limit exceeded"),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.list(depth + 1),
            Some(b't') => self.word("true", Json::Bool(true)),
            Some(b'f') => self.word("false", Json::Bool(false)),
            Some(b'n') => self.word("null", Json::Null),
            _ => self.number(),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Json<'a>, Problem> {
        let mut entries = Vec::new();
        let mut has_more = self.open(b'}');
        while has_more {
            self.count_value()?;
            if self.peek() != Some(b'"') {
                return Err(UNEXPECTED);
            }
            let key = match self.string()? {
                Text::Plain(key) => Cow::Borrowed(key),
                escaped => Cow::Owned(escaped.to_string()),
            };
            if !self.take(b':') {
                return Err(UNEXPECTED);
            }
            entries.push((key, self.value(depth)?));
            has_more = self.next_or_close(b'}')?;
        }
        Ok(Json::Object(entries))
    }

    fn list(&mut self, depth: usize) -> Result<Json<'a>, Problem> {
        let mut items = Vec::new();
        let mut has_more = self.open(b']');
        while has_more {
            items.push(self.value(depth)?);
            has_more = self.next_or_close(b']')?;
        }
        Ok(Json::List(items))
    }

    /// Passes an opening bracket, and returns whether anything comes before the closing one.
    fn open(&mut self, closing: u8) -> bool {
        self.position += 1;
        !self.take(closing)
    }

    fn next_or_close(&mut self, closing: u8) -> Result<bool, Problem> {
        if self.take(b',') {
            Ok(true)
        } else if self.take(closing) {
            Ok(false)
        } else {
            Err(UNEXPECTED)
        }
    }

    fn string(&mut self) -> Result<Text<'a>, Problem> {
        let bytes = self.text.as_bytes();
        let start = self.position;
        // How many bytes shorter the text is than its spelling.
        let mut saved = 0;
        let mut is_canonical = true;
        // A local, so that the loop keeps it in a register.
        let mut position = start + 1;
        // A chunk that could not be skipped is not tried again for each of its escapes.
        let mut may_skip_from = 0;
        loop {
            position = next_special(bytes, position);
            match &bytes[position..] {
                [b'\\', b'n' | b'"' | b'\\' | b't' | b'r' | b'b' | b'f', ..] => {
                    saved += 1;
                    position += 2;
                    if position >= may_skip_from {
                        let escapes;
                        (position, escapes) = skip_common_escapes(bytes, position);
                        saved += escapes;
                        may_skip_from = position + 32;
                    }
                }
                [b'"', ..] => break,
                _ => {
                    self.position = position;
                    saved += self.rare_escape()?;
                    is_canonical = false;
                    position = self.position;
                }
            }
        }
        self.position = position + 1;
        let quoted = &self.text[start..self.position];
        if saved == 0 {
            return Ok(Text::Plain(&quoted[1..quoted.len() - 1]));
        }
        let length = quoted.len() - 2 - saved;
        Ok(Text::Escaped(Box::new(Escaped {
            quoted,
            length,
            is_canonical,
            unescaped: OnceCell::new(),
        })))
    }

    /// Passes a `\/` or a `\u` escape, and returns how many bytes longer it is than its character.
    fn rare_escape(&mut self) -> Result<usize, Problem> {
        let start = self.position;
        if !self.text[start..].starts_with('\\') {
            return Err("unexpected control character in string");
        }
        if self.text[start..].starts_with(r"\/") {
            self.position += 2;
            return Ok(1);
        }
        let first = self
            .code_unit()
            .ok_or("invalid escaped character in string")?;
        let length = match first {
            0xd800..=0xdbff => {
                let second = self.code_unit().ok_or("no low surrogate in string")?;
                if !(0xdc00..=0xdfff).contains(&second) {
                    return Err("invalid low surrogate in string");
                }
                4
            }
            _ => char::from_u32(first)
                .ok_or("invalid high surrogate in string")?
                .len_utf8(),
        };
        Ok(self.position - start - length)
    }

    fn code_unit(&mut self) -> Option<u32> {
        let digits = self.text[self.position..].strip_prefix(r"\u")?.get(..4)?;
        let unit = digits
            .chars()
            .try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))?;
        self.position += r"\u0000".len();
        Some(unit)
    }

    fn number(&mut self) -> Result<Json<'a>, Problem> {
        let rest = &self.text[self.position..];
        let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let length = rest.bytes().take_while(is_part).count();
        let number = rest[..length].parse().map_err(|_| UNEXPECTED)?;
        self.position += length;
        Ok(Json::Number(number))
    }

    fn word(&mut self, word: &str, value: Json<'a>) -> Result<Json<'a>, Problem> {
        if !self.text[self.position..].starts_with(word) {
            return Err(UNEXPECTED);
        }
        self.position += word.len();
        Ok(value)
    }

    /// Passes whitespace, and returns the byte after it.
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.position)?;
            if !matches!(byte, b' ' | b'\n' | b'\t' | b'\r') {
                return Some(byte);
            }
            self.position += 1;
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.position += usize::from(is_there);
        is_there
    }

    fn count_value(&mut self) -> Result<(), Problem> {
        self.values_left = self.values_left.checked_sub(1).ok_or(TOO_MANY_VALUES)?;
        Ok(())
    }

    fn explain(&self, problem: Problem) -> String {
        if problem == TOO_MANY_VALUES {
            return format!("mockvisor reads at most {MAX_JSON_VALUES} keys and values");
        }
        let problem = if self.position == self.text.len() {
            "unexpected end of data"
        } else {
            problem
        };
        let before = &self.text[..self.position];
        let line = before.split('\n').count();
        let column = before
            .chars()
            .rev()
            .take_while(|character| *character != '\n')
            .count()
            + 1;
        format!(
            "{problem}: line {line} column {column} (char {})",
            before.chars().count()
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::protocol::ids::Digest;

    fn near_json() -> impl Strategy<Value = String> {
        let string = r#""([a é😀\u{a0}]|\\["\\/nrtbx]|\\u(00e9|0020|000a|d83d|de00|12)|\n){0,12}""#;
        let leaf = prop_oneof![
            string,
            "-?[0-9]{1,21}(\\.[0-9]?)?([eE]-?[0-9])?",
            "true|false|null|nul| "
        ];
        leaf.prop_recursive(3, 12, 3, move |inner| {
            let items = prop::collection::vec(inner.clone(), 0..3);
            let entries = prop::collection::vec((string, inner), 0..3);
            prop_oneof![
                (items, "\\]|,\\]| \\]|")
                    .prop_map(|(items, end)| format!("[{}{end}", items.join(","))),
                entries.prop_map(|entries| {
                    let entries = entries.iter().map(|(key, value)| format!("{key} :{value}"));
                    format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
                }),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(3000) })]

        #[test]
        fn it_takes_what_serde_json_takes_and_reads_it_alike(text in near_json()) {
            let ours = parse(text.as_bytes()).ok().map(|tree| serde_json::to_value(tree).unwrap());
            prop_assert_eq!(ours, serde_json::from_str::<Value>(&text).ok());
        }

        #[test]
        fn a_long_string_is_read_alike_wherever_its_escapes_fall(
            text in r#""([a-z é]{0,40}\\[nrt"]){0,12}(\\[\\/bx]|\\u00e9|\n|")?([a-z é]{0,40}\\[nrt"]){0,12}"( {70})?"#,
        ) {
            let ours = parse(text.as_bytes()).ok().map(|read| match read {
                Json::Text(read) => (read.len(), read.to_string()),
                other => panic!("{other:?}"),
            });
            let theirs = serde_json::from_str::<String>(&text).ok();
            prop_assert_eq!(ours, theirs.map(|read| (read.len(), read)));
        }

        #[test]
        fn every_spelling_of_a_text_has_its_length_blankness_and_digest(text in "[ \n\t\u{b}\u{a0}\u{1}a/\"\\\\é😀]{0,6}") {
            let units: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            let usual = serde_json::to_string(&text).unwrap();
            let digests = [format!("\"{units}\""), usual.replace('/', "\\/"), usual].map(|spelling| {
                let Ok(Json::Text(read)) = parse(spelling.as_bytes()) else { panic!("{spelling}") };
                assert_eq!((read.len(), read.is_blank()), (text.len(), text.trim().is_empty()));
                read.add_to(Digest::default())
            });
            prop_assert_eq!(digests, [digests[0]; 3]);
        }
    }
}
