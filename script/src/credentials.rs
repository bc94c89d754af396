//! The one list of what holds a credential. Everything that shows or stores traffic goes by it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A header or a query parameter holds a credential if its name has one of these words, or ends in one of the first three.
const WORDS: [&str; 17] = [
    "key",
    "token",
    "secret",
    "assertion",
    "auth",
    "authentication",
    "authorization",
    "config",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "oauth",
    "passwd",
    "password",
    "sig",
    "signature",
];

/// The keys of a body whose value is a credential for another service, such as an MCP server.
pub const BODY_KEYS: [&str; 1] = ["authorization_token"];

/// Whether a header or a query parameter holds a credential, going by its name.
pub fn is_credential(name: &str) -> bool {
    let is_listed = |word: &str| WORDS.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let ends_in = |ending: &&str| {
        let start = name.len().saturating_sub(ending.len());
        name.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
    };
    WORDS[..3].iter().any(ends_in) || name.split(['-', '_', '.']).any(is_listed)
}

/// A URL or a path, less the query parameters that hold credentials.
pub fn public_url(url: &str) -> String {
    let Some((place, query)) = url.split_once('?') else {
        return url.into();
    };
    let is_public = |pair: &&str| !is_credential(pair.split('=').next().unwrap_or_default());
    match Vec::from_iter(query.split('&').filter(is_public))[..] {
        [] => place.into(),
        ref public => format!("{place}?{}", public.join("&")),
    }
}

/// Where a URL in a body, such as an MCP server's, has a password or the value of a credential. It may be JSON text.
pub fn find_in_url(url: &str) -> Vec<Range<usize>> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\w+://[^/?#:@]*:([^/?#@]+)@|(?:[?&]|\\u0026)([\w.-]+)=([^&#\\]+)")
            .expect("the pattern is valid")
    });
    let secret = |found: regex::Captures| {
        let value = || found.get(3).filter(|_| is_credential(&found[2]));
        Some(found.get(1).or_else(value)?.range())
    };
    PART.captures_iter(url).filter_map(secret).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_by_a_word_of_its_name() {
        for name in [
            "X-Api-Key",
            "apikey",
            "helicone-auth",
            "cf-access-jwt-assertion",
            "X-Amz-Signature",
            "set-cookie",
        ] {
            assert!(is_credential(name), "{name}");
        }
        for name in [
            "anthropic-ratelimit-tokens-limit",
            "anthropic-beta",
            "author",
            "design",
            "",
        ] {
            assert!(!is_credential(name), "{name}");
        }
        assert_eq!(
            public_url("/v1/messages?key=1&beta=true&sig"),
            "/v1/messages?beta=true"
        );
        assert_eq!(public_url("/v1/messages?access_token=1"), "/v1/messages");
    }
}
