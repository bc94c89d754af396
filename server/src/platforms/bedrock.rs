//! Amazon Bedrock's runtime: `/model/MODEL/invoke` and its kin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::target::Invocation;
use super::{COUNT_TOKENS, MESSAGES};
use crate::framing::Reply;
use crate::protocol::json::{self, Json};
use crate::routes::refusal;
use crate::rule_catalog::RuleId;
use crate::rules::Violation;

/// Bedrock counts the tokens of a whole Messages request, where the Claude API refuses these keys.
pub(super) const UNCOUNTED_KEYS: [&str; 6] = [
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "stop_sequences",
    "metadata",
];

pub(super) fn invocation(path: &str) -> Option<Invocation<'_>> {
    let (model, action) = path.strip_prefix("/model/")?.rsplit_once('/')?;
    let (route, streams) = match action {
        "invoke" => (MESSAGES, false),
        "invoke-with-response-stream" => (MESSAGES, true),
        "count-tokens" => (COUNT_TOKENS, false),
        _ => return None,
    };
    Some(Invocation {
        route,
        model: Some(model),
        streams,
    })
}

/// The request inside `{"input": {"invokeModel": {"body": BASE64}}}`.
pub(super) fn unwrap_count(sent: &[u8]) -> Result<Vec<u8>, Violation> {
    let sent = Json::parse(sent).map_err(refusal::not_json)?;
    let inner = sent
        .get("input")
        .and_then(|input| input.get("invokeModel")?.text("body"));
    inner
        .and_then(|inner| STANDARD.decode(inner).ok())
        .ok_or_else(|| {
            let path = "input.invokeModel.body";
            Violation::new(
                RuleId::FieldInvalid,
                path,
                format_args!("{path}: Input should be a request in base64"),
            )
        })
}

/// The path says these things, so the body may not. The words are inferred.
pub(super) fn extra_key(body: &Json) -> Option<Violation> {
    let key = ["model", "stream"]
        .into_iter()
        .find(|key| body.get(key).is_some())?;
    Some(Violation::new(
        RuleId::PlatformField,
        key,
        format_args!("{key}: Extra inputs are not permitted"),
    ))
}

/// AWS's name for an error, as a stream gives it. Which status has which is inferred.
pub(super) fn exception(status: u16) -> &'static str {
    match status {
        429 => "throttlingException",
        503 | 529 => "serviceUnavailableException",
        408 | 504 => "modelTimeoutException",
        500.. => "internalServerException",
        _ => "validationException",
    }
}

/// The same for the header `x-amzn-errortype`, from which AWS's own SDKs pick the error to raise.
fn error_type(status: u16) -> &'static str {
    match status {
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        429 => "ThrottlingException",
        503 | 529 => "ServiceUnavailableException",
        408 | 504 => "ModelTimeoutException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    }
}

/// An error keeps the Claude API's keys, and gains the `message` that AWS's clients read.
pub(super) fn adapt(route: &str, reply: &mut Reply) {
    let is_error = reply.head.status >= 400;
    if !is_error && route != COUNT_TOKENS {
        return;
    }
    let [frame] = &mut reply.frames[..] else {
        return;
    };
    let Ok(mut body) = serde_json::from_slice::<Value>(&frame.bytes) else {
        return;
    };
    if is_error {
        body["message"] = body["error"]["message"].clone();
        reply.head.aws_error_type = Some(error_type(reply.head.status));
    } else {
        body = json!({ "inputTokens": body["input_tokens"] });
    }
    frame.bytes = json::to_vec(&body).into();
}
