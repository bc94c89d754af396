//! Keeps the caller's credentials out of a recording.

use std::borrow::Cow;

use hyper::{HeaderMap, Uri};
use mockvisor_server::internal::redact_keys;
use mockvisor_server::internal::regex::{
    self,
    bytes::{Regex, RegexBuilder},
};

use super::deltas;

const REMOVED: &str = "[API key removed]";
/// A shorter value is a dummy, and may well be a word of the conversation.
const MIN_SECRET_BYTES: usize = 8;
const CREDENTIAL_WORDS: [&str; 13] = [
    "apikey",
    "assertion",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "jwt",
    "key",
    "password",
    "secret",
    "sig",
    "signature",
    "token",
];

/// Whether a header or query parameter holds a credential, going by the words in its name.
pub(super) fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    name.split(['-', '_'])
        .any(|word| CREDENTIAL_WORDS.contains(&word))
        || ["key", "token", "secret"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

fn query(url: &Uri) -> impl Iterator<Item = (&str, &str)> {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

pub(super) fn public_query(url: &Uri) -> impl Iterator<Item = (&str, &str)> {
    query(url).filter(|(name, _)| !is_credential(name))
}

pub(super) fn public_url(url: &Uri) -> String {
    let mut text = url.to_string();
    text.truncate(text.find('?').unwrap_or(text.len()));
    for (index, (name, value)) in public_query(url).enumerate() {
        text += &format!("{}{name}={value}", if index == 0 { '?' } else { '&' });
    }
    text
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

    pub fn remove_from_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.0 {
            Some(pattern) => pattern.replace_all(bytes, REMOVED.as_bytes()),
            None => bytes.into(),
        }
    }

    /// Also removes whatever is shaped like an API key.
    pub fn remove_from(&self, text: &str) -> String {
        redact_keys(&String::from_utf8_lossy(
            &self.remove_from_bytes(text.as_bytes()),
        ))
        .into_owned()
    }

    /// In an event stream a secret may be spread over several deltas.
    pub fn remove_from_body(&self, text: &str) -> String {
        self.remove_from(&deltas::rewrite(text, |whole| self.remove_from(whole)))
    }
}
