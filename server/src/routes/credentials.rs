//! The ways in which a request says who sends it. No signature is verified.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderName};

pub(crate) const X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");
pub(crate) const AZURE_KEY: HeaderName = HeaderName::from_static("api-key");

/// What an AWS signature of version 4 says of itself.
pub(crate) struct Signature<'a> {
    pub access_key: &'a str,
    pub service: &'a str,
}

impl<'a> Signature<'a> {
    /// Reads `Credential=KEY/DATE/REGION/SERVICE/aws4_request`.
    pub fn of(headers: &'a HeaderMap) -> Option<Self> {
        let (_, credential) =
            authorization(headers, "AWS4-HMAC-SHA256")?.split_once("Credential=")?;
        let mut parts = credential.split('/');
        Some(Self {
            access_key: parts.next()?,
            service: parts.nth(2)?,
        })
    }
}

/// The keys that a request carries. The first is the one that counts.
pub(crate) fn api_keys(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    const STYLES: [fn(&HeaderMap) -> Option<&str>; 4] = [
        |headers| headers.get(X_API_KEY)?.to_str().ok(),
        |headers| headers.get(AZURE_KEY)?.to_str().ok(),
        |headers| authorization(headers, "Bearer"),
        |headers| Some(Signature::of(headers)?.access_key),
    ];
    STYLES
        .iter()
        .filter_map(|read| read(headers))
        .filter(|key| !key.is_empty())
}

fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (sent, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    sent.eq_ignore_ascii_case(scheme).then(|| value.trim())
}
