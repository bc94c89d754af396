//! Replaces what the fake makes up with placeholders, so that a snapshot outlives better ids, blobs and estimates.
//!
//! Equal values get equal placeholders, so an id or blob that a client changed shows as a new number. This works on
//! rendered text, because stored snapshots of the first format hold the raw values and must go through it too.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Captures, Regex};

use super::format::Format;
use super::lines::{self, Part};
use super::token_counts;

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// An id that an excerpt cuts short, a whole one, or a call's id that a client has shortened.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"([a-z]+)_01(?:[A-Za-z0-9]*…|[A-Za-z0-9]{20,})|([a-z]*toolu)_01[A-Za-z0-9]{6,}")
});
static BLOB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:encrypted_content|signature)":"[^"]*… (\(\d+ bytes, [0-9a-f]{8}\))""#)
});
/// A long string of base64 under any key, as where a client has moved a blob.
static LONG_BASE64: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""[^" ]*… (\(\d+ bytes, [0-9a-f]{8}\))""#));
pub(super) static DIGEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\(\d+ bytes, [0-9a-f]{8}[^)]*\)"));
static SERVED_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^  text |which says |"text":|"thinking":)"((?:[^"\\]|\\.)+)""#));

/// What the fake's ids start with, beside those of calls.
const ID_PREFIXES: [&str; 10] = [
    "agent",
    "container",
    "env",
    "file",
    "msg",
    "msgbatch",
    "req",
    "sesn",
    "sevt",
    "sthr",
];

/// Replaces each id that the fake made up with what `by` returns for its prefix and the whole id. Earlier formats also
/// replaced the user's own texts that look like ids.
pub(super) fn replace_ids(
    text: &str,
    format: Format,
    mut by: impl FnMut(&str, &str) -> String,
) -> Cow<'_, str> {
    const ID_DIGITS: usize = 22;
    ID.replace_all(text, |found: &Captures| {
        let id = &found[0];
        let prefix = found
            .get(1)
            .or(found.get(2))
            .map_or("", |prefix| prefix.as_str());
        let digits = id.len() - prefix.len() - "_01".len();
        // The letter of an escape such as `\n` is read as part of the prefix.
        let is_escaped = text[..found.get_match().start()].ends_with('\\');
        let is_ours = ID_PREFIXES.contains(&&prefix[usize::from(is_escaped)..])
            && (digits == ID_DIGITS || id.ends_with('…'));
        if is_ours || prefix.ends_with("toolu") || format < Format::CURRENT {
            by(prefix, id)
        } else {
            id.into()
        }
    })
}

/// The text without the ids that the fake made up.
pub(super) fn without_ids(text: &str, format: Format) -> Cow<'_, str> {
    replace_ids(text, format, |_, _| String::new())
}

/// The transcript of one sandbox, with placeholders.
pub(super) fn insert(transcript: &str, format: Format) -> String {
    let text = token_counts::replace(transcript);
    let text = replace_blobs(&text);
    let text = replace_cut_texts(&text);
    number_ids(&text, format)
}

/// Numbers values from 1, in the order in which they first come.
#[derive(Default)]
pub(super) struct Numbering(HashMap<String, usize>);

impl Numbering {
    pub fn of(&mut self, value: &str) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry(value.into()).or_insert(next)
    }
}

fn number_ids(text: &str, format: Format) -> String {
    let mut by_prefix: HashMap<String, Numbering> = HashMap::new();
    let placeholder = |prefix: &str, id: &str| {
        if id.ends_with('…') {
            return format!("<{prefix}>…");
        }
        format!(
            "<{prefix} {}>",
            by_prefix.entry(prefix.into()).or_default().of(id)
        )
    };
    replace_ids(text, format, placeholder).into_owned()
}

fn replace_blobs(text: &str) -> String {
    let mut blobs = Numbering::default();
    for blob in BLOB.captures_iter(text) {
        blobs.of(&blob[1]);
    }
    let placeholder = |string: &Captures| match blobs.0.get(&string[1]) {
        Some(number) => format!("\"<blob {number}>\""),
        None => string[0].to_owned(),
    };
    LONG_BASE64.replace_all(text, placeholder).into_owned()
}

/// Replaces each text that `max_tokens` cut with `<cut text>`, since the place of the cut depends on the token
/// estimate.
fn replace_cut_texts(text: &str) -> String {
    let mut cuts: Vec<&str> = Vec::new();
    let mut last_output = None;
    let mut advice = Vec::new();
    for (part, line) in lines::of(text) {
        if part != Part::Response {
            last_output = None;
            advice.clear();
        } else if line.starts_with("  note: ") && line.contains("`max_tokens` cut") {
            if line.contains("advice") {
                cuts.append(&mut advice);
            } else {
                cuts.extend(last_output);
            }
        } else if let Some(served) = SERVED_TEXT.captures(line).and_then(|found| found.get(1)) {
            if line.starts_with("  advisor_tool_result") || line.starts_with("    which says") {
                advice.push(served.as_str());
            } else {
                last_output = Some(served.as_str());
            }
        }
    }
    if cuts.is_empty() {
        return text.into();
    }
    cuts.sort_unstable();
    cuts.dedup();
    let endings = cuts.iter().map(|cut| format!("{cut}\""));
    let endings = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(endings);
    let endings = endings.expect("a transcript is far smaller than the automaton's limit");
    let mut replaced = String::new();
    for (part, whole_line) in lines::of(text) {
        let mut line = String::new();
        endings.replace_all_with(whole_line, &mut line, |_, _, line| {
            line.push_str("<cut text>\"");
            true
        });
        // A turn's text is its blocks joined, so a long one has a digest of its own.
        if part == Part::Report && line.starts_with("  text: ") {
            line = DIGEST.replace(&line, "<cut text>").into_owned();
        }
        replaced += &line;
        replaced.push('\n');
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_share_a_placeholder_and_a_changed_one_gets_its_own() {
        let raw = r#"response 1: 200
  thinking {"signature":"EpkBCioIFRgC… (212 bytes, dd43b333)"}
  tool_use {"id":"toolu_01WW5ZRXfc1CK38PK7ujdMYM"}
request 2: POST /v1/messages
  + assistant: thinking {"signature":"EpkBCioIFRgC… (212 bytes, 00000000)"}
  + assistant: moved {"data":"EpkBCioIFRgCIiQwMDAw… (212 bytes, dd43b333)"}
  + user: tool_result {"tool_use_id":"toolu_01WW5ZRXfc1CK38PK7ujdMYM"}
  + user: tool_result {"tool_use_id":"toolu_01WW5ZRXfc","content":"log_01012026"}
"#;
        let expected = r#"response 1: 200
  thinking {"signature":"<blob 1>"}
  tool_use {"id":"<toolu 1>"}
request 2: POST /v1/messages
  + assistant: thinking {"signature":"<blob 2>"}
  + assistant: moved {"data":"<blob 1>"}
  + user: tool_result {"tool_use_id":"<toolu 1>"}
  + user: tool_result {"tool_use_id":"<toolu 2>","content":"log_01012026"}
"#;
        assert_eq!(insert(raw, Format::CURRENT), expected);
    }

    #[test]
    fn the_place_where_max_tokens_cut_a_text_is_left_out() {
        let cut_at = |text: &str| {
            insert(
                &format!(
                    "response 1: 200 max_tokens\n  text \"Whole. \"\n  text \"{text}\"\n  \
                 note: The request's `max_tokens` cut the output.\n\n\
                 reported for turn 1: completed\n  text: \"Whole. {text}\"\n"
                ),
                Format::CURRENT,
            )
        };
        assert_eq!(cut_at("One tw"), cut_at("One two thr"));
        assert!(cut_at("One tw").contains("text: \"Whole. <cut text>\""));
    }

    #[test]
    fn each_of_many_cut_answers_is_left_out_wherever_it_comes_back() {
        let exchange = |number: usize| {
            format!(
                "request {number}: POST\n  + user: text \"You said: Answer {number} go\"\n\
                 response {number}: 200 max_tokens\n  text \"Answer {number} go\"\n  note: The request's `max_tokens` cut the output.\n"
            )
        };
        let text = insert(&String::from_iter((0..1500).map(exchange)), Format::CURRENT);
        assert_eq!(text.matches("<cut text>").count(), 3000);
        assert!(!text.contains("Answer"));
    }
}
