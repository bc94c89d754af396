//! Making text from outside safe to show.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::credentials::{BODY_KEYS, find_in_url};

/// What stands in place of an API key.
pub const KEY_REMOVED: &str = "[API key removed]";
const KEY_START: &str = "sk-ant-";

/// Blanks out anything shaped like a real API key, wherever a client put it, and in JSON a credential's value.
pub fn redact_keys(text: &str) -> Cow<'_, str> {
    let mut secrets = find_keys(text);
    secrets.extend(find_in_urls(text));
    secrets.sort_by_key(|secret| secret.start);
    blank_out(text, secrets)
}

/// Where the values of `url` in JSON text hold credentials.
fn find_in_urls(text: &str) -> Vec<Range<usize>> {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""url"\s*:\s*"([^"\n]*)"#).expect("the pattern is valid"));
    if !text.contains("\"url\"") {
        return Vec::new();
    }
    let mut found = Vec::new();
    for url in URL.captures_iter(text).filter_map(|url| url.get(1)) {
        let in_text = |secret: Range<usize>| url.start() + secret.start..url.start() + secret.end;
        found.extend(find_in_url(url.as_str()).into_iter().map(in_text));
    }
    found
}

/// `keys` are in the order of their starts, and may overlap.
pub fn blank_out(text: &str, keys: Vec<Range<usize>>) -> Cow<'_, str> {
    if keys.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    for key in keys {
        if key.start >= copied {
            clean.push_str(&text[copied..key.start]);
            clean.push_str(KEY_REMOVED);
        }
        copied = copied.max(key.end);
    }
    Cow::Owned(clean + &text[copied..])
}

/// Where the keys are. One with a real key's label, such as `api03`, counts wherever it stands.
/// Any other must start a word, and have a digit or be long, so that "desk-ant-trap" is none.
pub fn find_keys(text: &str) -> Vec<Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let rest = "[A-Za-z0-9_-]";
        let labelled = format!("({KEY_START}(?:api|admin|oat|ort|sid)[0-9]{{2}}-{rest}+)");
        // An escape of JSON, of a URL or of a terminal ends in a letter or a digit, and yet a word starts after it.
        let word_start =
            r"(?:^|[^A-Za-z0-9]|\\[bfnrt]|\\u[0-9A-Fa-f]{4}|%[0-9A-Fa-f]{2}|\[[0-9;]*m)";
        let other = format!("{word_start}({KEY_START}(?:{rest}{{12,}}|{rest}*[0-9]{rest}*))");
        let value = format!(
            r#""(?:{})"\s*:\s*"((?:[^"\\\n]|\\.)+)"#,
            BODY_KEYS.join("|")
        );
        Regex::new(&format!("{labelled}|{other}|{value}")).expect("the pattern is valid")
    });
    if !text.contains(KEY_START) && !BODY_KEYS.iter().any(|key| text.contains(key)) {
        return Vec::new();
    }
    let keys = KEY
        .captures_iter(text)
        .filter_map(|found| found.iter().skip(1).flatten().next());
    keys.map(|key| key.range()).collect()
}

/// Spells out every character that a terminal would act on or that would reorder the line.
/// Line feeds and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in redact_keys(text).chars() {
        let acts = character.is_control() && !matches!(character, '\n' | '\t')
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if acts {
            shown.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The first `characters` of the text, with an ellipsis if there is more.
pub fn excerpt(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::normalized_damerau_levenshtein(&word, candidate),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// ` Did you mean ...?`, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates)
        .map(|meant| format!(" Did you mean `{meant}`?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_are_removed() {
        for words in [
            "Order a desk-ant-trap",
            "the task-ant-colony-optimizer-v2",
            "Keys start with sk-ant-.",
            "sk-ant-trap",
        ] {
            assert_eq!(redact_keys(words), words);
        }
        for (before, key) in [
            ("", "sk-ant-admin01-Zz_-"),
            ("glued", "sk-ant-api03-Zz"),
            ("key=", "sk-ant-abc123"),
            ("鍵", "sk-ant-of-a-kind-to-come"),
            (r"line\n", "sk-ant-new01-Zz"),
            ("Bearer%20", "sk-ant-new01-Zz"),
        ] {
            let text = format!("{before}{key} {key}.");
            assert_eq!(
                redact_keys(&text),
                format!("{before}{KEY_REMOVED} {KEY_REMOVED}.")
            );
        }
    }
}
