//! Tells which sandbox, platform and route a request is meant for.
//!
//! Every platform's client may be given the same base URL, so the path alone does not always tell.

use axum::http::HeaderMap;
use axum::http::header::USER_AGENT;
use memchr::memmem;

use super::invocation::Invocation;
use super::table::{ALL, BEDROCK, BEDROCK_MANTLE, FOUNDRY, GOOGLE_CLOUD, Platform, VERTEX};
use super::{bedrock, vertex};
use crate::protocol::json::Json;
use crate::routes::credentials::{AZURE_KEY, Signature, X_API_KEY};

pub(crate) struct Target<'a> {
    /// `/s/ID`, or nothing.
    pub sandbox_path: &'a str,
    /// `None` for the Claude API itself.
    pub platform: Option<&'static Platform>,
    /// The Claude API's route, without its `/v1`.
    pub route: &'a str,
    pub(super) invocation: Option<Invocation<'a>>,
    /// Bedrock's Messages endpoint would look the same, but for the name of the model.
    may_be_mantle: bool,
}

impl<'a> Target<'a> {
    pub fn of(path: &'a str, headers: &HeaderMap) -> Self {
        let id_length = path
            .strip_prefix("/s/")
            .map(|rest| rest.find('/').unwrap_or(rest.len()));
        let (sandbox_path, rest) =
            path.split_at(id_length.map_or(0, |length| "/s/".len() + length));
        let rest = without_version(rest);
        let mut target = Self {
            sandbox_path,
            platform: None,
            route: rest,
            invocation: None,
            may_be_mantle: false,
        };

        if let Some(invocation) = bedrock::invocation(rest) {
            target.platform = Some(&BEDROCK);
            target.invocation = Some(invocation);
        } else if let Some(invocation) = vertex::invocation(rest) {
            target.platform = Some(&VERTEX);
            target.invocation = Some(invocation);
        } else if let Some(route) = after_google_workspace(rest) {
            target.platform = Some(&GOOGLE_CLOUD);
            target.route = without_version(route);
        } else {
            target.platform = by_sender(headers);
            target.may_be_mantle = target.platform.is_none() && !headers.contains_key(X_API_KEY);
            if rest.starts_with("/anthropic/") {
                target.may_be_mantle = target.platform.is_none();
                target.platform.get_or_insert(&FOUNDRY);
                target.route = without_version(&rest["/anthropic".len()..]);
            }
        }
        if let Some(invocation) = target.invocation {
            target.route = invocation.route;
        }
        target
    }

    pub(super) fn is_invocation_of(&self, platform: &Platform) -> bool {
        self.invocation.is_some() && self.platform.is_some_and(|own| own.id == platform.id)
    }

    /// Settles what the path and the headers left open.
    pub(super) fn consider(&mut self, body: &[u8]) {
        let names_bedrock_model = || {
            memmem::find(body, b"anthropic.claude").is_some()
                && Json::parse(body).is_ok_and(|body| {
                    body.text("model")
                        .is_some_and(|model| model.contains("anthropic."))
                })
        };
        if self.may_be_mantle && names_bedrock_model() {
            self.platform = Some(&BEDROCK_MANTLE);
        }
    }
}

/// Some clients want `/v1` in the base URL and others add it, so it may be there once, twice or not at all.
fn without_version(mut path: &str) -> &str {
    while let Some(rest) = ["/v1", "/"].iter().find_map(|noise| {
        path.strip_prefix(noise)
            .filter(|rest| rest.starts_with('/'))
    }) {
        path = rest;
    }
    path
}

/// What follows `/projects/P/locations/L/workspaces/W/invoke`.
fn after_google_workspace(path: &str) -> Option<&str> {
    let (_, workspace) = path
        .strip_prefix("/projects/")?
        .split_once("/workspaces/")?;
    let (_, rest) = workspace.split_once('/')?;
    rest.strip_prefix("invoke")
}

/// The platform that the credentials are for, or else the one that the client is named after.
fn by_sender(headers: &HeaderMap) -> Option<&'static Platform> {
    if let Some(signature) = Signature::of(headers) {
        return ALL
            .into_iter()
            .find(|platform| platform.signed_for == Some(signature.service));
    }
    if headers.contains_key(AZURE_KEY) {
        return Some(&FOUNDRY);
    }
    let (client, _) = headers.get(USER_AGENT)?.to_str().ok()?.split_once('/')?;
    let client = client.strip_prefix("Async").unwrap_or(client);
    ALL.into_iter()
        .find(|platform| platform.client.eq_ignore_ascii_case(client))
}
