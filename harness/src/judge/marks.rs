//! The marks that a recorder leaves in place of a secret, or of the rest of a long value.
//!
//! Only a recording can hold one, so ask the exchange's provenance first.

use std::sync::LazyLock;

use regex::Regex;

const WORDS: &str = "redacted|scrubbed|filtered|truncated|shortened|omitted|elided|removed|masked|placeholder|\
                     sanitized|stripped|censored|snip";

fn any_of(patterns: &[String]) -> Regex {
    let patterns: Vec<String> = patterns
        .iter()
        .map(|pattern| format!("(?:{pattern})"))
        .collect();
    Regex::new(&patterns.join("|")).expect("the pattern is valid")
}

/// Whether prose is a mark or holds one. An ellipsis, or such a word in a sentence, is only prose.
pub(crate) fn is_masked_prose(text: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        any_of(&[
            format!(
                r"(?i)[<\[]([^<\[\n]{{0,30}}[^a-z<\[\n])?({WORDS})([^a-z\n][^\n]{{0,30}})?[>\]]"
            ),
            format!(r"(?i)[({{*]({WORDS})[)}}*]"),
            format!(r"(?i)^([a-z]+[_-])?({WORDS})([_-]?\d+)?$"),
            format!(r"[_-]({0})|({0})[_-]", WORDS.to_uppercase()),
            r"\*{4,}".into(),
        ])
    });
    MARK.is_match(text)
}

/// Whether a value that is no prose, such as an id, a signature or a header, is a mark or holds one.
pub(crate) fn is_placeholder(text: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        any_of(&[
            WORDS.to_uppercase(),
            r"^(<[\w -]+>|\{\{[\w .-]+\}\}|\*{3,}|[xX]{4,})$".into(),
            r"^\S*(\.\.\.|…)\S*$".into(),
        ])
    });
    MARK.is_match(text) || is_masked_prose(text)
}
