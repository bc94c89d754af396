//! What a saved request's URL, headers and body say about where it was going.

use std::collections::BTreeMap;

use mockvisor_server::SentRequest;
use serde_json::Value;

/// By lower-case name.
pub(crate) type Headers = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Messages,
    CountTokens,
    CreateBatch,
    /// Another route under `/v1`, whose vendor the path does not tell.
    OtherApi,
    Other,
}

impl Route {
    pub fn of(request: &SentRequest) -> Self {
        let path = path(request).to_lowercase();
        let posts_to = |ending: &str| request.method == "POST" && path.ends_with(ending);
        let is_claude = path.contains("anthropic") || path.contains("claude");
        let on_platform = ["rawpredict", "/invoke", "/invoke-with-response-stream"];
        if posts_to("/messages/count_tokens") || posts_to("/count-tokens:rawpredict") {
            Route::CountTokens
        } else if posts_to("/v1/messages/batches") {
            Route::CreateBatch
        } else if posts_to("/v1/messages") || is_claude && on_platform.into_iter().any(posts_to) {
            Route::Messages
        } else if posts_to("/messages")
            && (path == "/messages" || path.starts_with("/s/") || is_claude)
        {
            // The fake and some gateways take it without `/v1`.
            Route::Messages
        } else if path.contains("/v1/") {
            Route::OtherApi
        } else {
            Route::Other
        }
    }
}

/// `target` is a path or a whole URL, with its query.
pub(crate) fn post(target: &str, headers: Headers, body: Value) -> SentRequest {
    let mut request = SentRequest::default();
    request.method = "POST".into();
    request.path = target.into();
    request.headers = headers;
    request.body = body;
    request
}

/// The path alone, without the host and the query that a recorder may have kept.
pub(crate) fn path(request: &SentRequest) -> &str {
    let target = request.path.split('?').next().unwrap_or_default();
    let path = match target.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
        None => target,
    };
    path.trim_end_matches('/')
}

/// The names in the `anthropic-beta` header.
pub(crate) fn betas(headers: &Headers) -> impl Iterator<Item = &str> {
    let list = headers.get("anthropic-beta").map_or("", String::as_str);
    list.split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
}

/// Whether it went to Amazon Bedrock or Vertex AI.
pub(crate) fn is_for_platform(request: &SentRequest) -> bool {
    let model = request.body["model"].as_str().unwrap_or_default();
    request.body.get("anthropic_version").is_some()
        || model.contains("anthropic.")
        || path(request).contains("/publishers/")
}

/// The body of a request for a cloud platform, rewritten as the Claude API takes it. A platform has the model in the
/// URL, under a name of its own, and the version and betas in the body. `None` if the request is not for one.
pub(crate) fn body_for_the_claude_api(request: &SentRequest) -> Option<Value> {
    let keys = request.body.as_object();
    let mut keys = keys.filter(|_| is_for_platform(request))?.clone();
    keys.shift_remove("anthropic_version");
    keys.shift_remove("anthropic_beta");
    let path = path(request).replace("%40", "@");
    let named = request.body["model"].as_str().unwrap_or(&path);
    if let Some(start) = named.rfind("claude-") {
        let name = named[start..]
            .split([':', '/', '%'])
            .next()
            .unwrap_or_default();
        let name = name.replace("-v2@", "@").replace('@', "-");
        let name = name.trim_end_matches("-v1").trim_end_matches("-v2");
        keys.insert("model".into(), name.into());
    }
    if path.ends_with("stream") {
        keys.insert("stream".into(), true.into());
    }
    Some(Value::Object(keys))
}

/// Every request that reaches the API has an `anthropic-version`, so a recorder must have taken it out.
pub(crate) fn has_lost_headers(request: &SentRequest) -> bool {
    let mut names = request.headers.keys();
    !names.any(|name| name.starts_with("anthropic-"))
}

/// Whether neither its body nor its headers have anything of the API's, as with a service that sends text messages.
pub(super) fn is_for_another_service(request: &SentRequest) -> bool {
    let keys = request.body.as_object().filter(|keys| !keys.is_empty());
    let ours = ["messages", "max_tokens", "requests"];
    has_lost_headers(request)
        && keys.is_some_and(|keys| !ours.iter().any(|key| keys.contains_key(*key)))
}
