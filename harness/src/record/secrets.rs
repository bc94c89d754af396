//! Keeps the caller's credentials out of a recording.

use std::borrow::Cow;

use hyper::{HeaderMap, Uri};
use mockvisor_script::credentials::is_credential;
use mockvisor_script::text::{KEY_REMOVED, redact_keys};
use mockvisor_server::internal::traffic::{redact_deltas, redact_stream};
use regex::{Regex, RegexBuilder};

/// A shorter value is a dummy, and may well be a word of the conversation.
const MIN_SECRET_BYTES: usize = 8;

pub(super) fn query(url: &Uri) -> impl Iterator<Item = (&str, &str)> {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

/// The values of one request's credentials, which a body or another header may repeat.
pub(super) struct Secrets(Option<Regex>);

impl Secrets {
    pub fn in_request(url: &Uri, headers: &HeaderMap) -> Self {
        let headers = headers
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let credentials = headers
            .chain(query(url))
            .filter(|(name, _)| is_credential(name));
        // A value may be `Bearer TOKEN`, or a list of cookies.
        let words = credentials.flat_map(|(_, value)| value.split([' ', ';', ',']));
        let mut words: Vec<&str> = words
            .filter(|word| word.len() >= MIN_SECRET_BYTES)
            .collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let pattern: Vec<String> = words.into_iter().map(regex::escape).collect();
        let pattern = (!pattern.is_empty()).then(|| {
            let built = RegexBuilder::new(&pattern.join("|"))
                .size_limit(usize::MAX)
                .build();
            built.expect("escaped text is a valid pattern")
        });
        Self(pattern)
    }

    /// Also removes whatever is shaped like an API key.
    pub fn remove_from(&self, text: &str) -> String {
        let text = match &self.0 {
            Some(pattern) => pattern.replace_all(text, KEY_REMOVED),
            None => Cow::Borrowed(text),
        };
        redact_keys(&text).into_owned()
    }

    /// A binary file may hold stretches of text.
    pub fn remove_from_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut clean = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            match chunk.valid() {
                short if short.len() < MIN_SECRET_BYTES => clean.extend(short.as_bytes()),
                text => clean.extend(self.remove_from(text).as_bytes()),
            }
            clean.extend(chunk.invalid());
        }
        clean
    }

    /// In an event stream a secret may be spread over several deltas.
    pub fn remove_from_body(&self, text: &str) -> String {
        let find = |whole: &str| {
            let found = self.0.iter().flat_map(|pattern| pattern.find_iter(whole));
            found.map(|secret| secret.range()).collect()
        };
        self.remove_from(&redact_stream(&redact_deltas(text, find)))
    }
}
