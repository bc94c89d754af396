//! The one list of what holds a credential. Everything that shows or stores traffic goes by it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The keys of a body whose value is a credential for another service, such as an MCP server.
pub const BODY_KEYS: [&str; 1] = ["authorization_token"];

/// Whether a header or a query parameter holds a credential, going by its name.
#[inline]
pub fn is_credential(name: &str) -> bool {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return has_credential_word(name.to_ascii_lowercase().as_bytes());
    }
    has_credential_word(name.as_bytes())
}

#[inline]
fn has_credential_word(name: &[u8]) -> bool {
    let is_listed = |word: &[u8]| {
        matches!(
            word,
            b"key"
                | b"token"
                | b"secret"
                | b"assertion"
                | b"auth"
                | b"authentication"
                | b"authorization"
                | b"config"
                | b"cookie"
                | b"credential"
                | b"credentials"
                | b"jwt"
                | b"oauth"
                | b"passwd"
                | b"password"
                | b"sig"
                | b"signature"
        )
    };
    // These three are often joined to the word before them, as in `apikey`.
    name.ends_with(b"key")
        || name.ends_with(b"token")
        || name.ends_with(b"secret")
        || name
            .split(|byte| matches!(byte, b'-' | b'_' | b'.'))
            .any(is_listed)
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
