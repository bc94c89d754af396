//! Amazon Bedrock's runtime: `/model/MODEL/invoke` and its kin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Value, json};

use super::features::extra_input;
use super::invocation::{COUNT_TOKENS, Invocation, MESSAGES};
use crate::framing::Reply;
use crate::framing::head::Media;
use crate::protocol::json::{self, Json};
use crate::routes::refusal;
use crate::rules::Violation;

/// Stands for both routes of the Converse API, which the Claude API has no route for.
pub(super) const CONVERSE: &str = "/converse";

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
        "converse" | "converse-stream" => (CONVERSE, false),
        _ => return None,
    };
    Some(Invocation {
        route,
        model: Some(model),
        streams,
    })
}

pub(super) fn converse_is_not_faked() -> Violation {
    let message = "mockvisor: Bedrock's Converse API is not faked. Use InvokeModel or InvokeModelWithResponseStream, \
                   with a Messages request as the body.";
    Violation::new(RuleId::NotFound, "", message)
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
    Some(extra_input(key))
}

/// AWS's name for an error that has this status at the Claude API, and the status that AWS gives it.
pub(super) fn exception(status: u16) -> (&'static str, u16) {
    match status {
        401 | 403 => ("AccessDeniedException", status),
        404 => ("ResourceNotFoundException", 404),
        429 => ("ThrottlingException", 429),
        503 | 529 => ("ServiceUnavailableException", 503),
        408 | 504 => ("ModelTimeoutException", status),
        500.. => ("InternalServerException", status),
        // The vendor documents this status for a body over Bedrock's limit.
        413 => ("ValidationException", 413),
        _ => ("ValidationException", 400),
    }
}

/// Puts a reply that is no stream into Bedrock's form.
pub(super) fn adapt(route: &str, reply: &mut Reply) {
    let ([frame], Media::Json) = (&mut reply.frames[..], reply.head.media) else {
        return;
    };
    let Ok(mut body) = serde_json::from_slice::<Value>(&frame.bytes) else {
        return;
    };
    if reply.head.status >= 400 {
        // An error keeps the Claude API's keys, and gains the `message` that AWS's clients read.
        body["message"] = body["error"]["message"].clone();
        let (name, status) = exception(reply.head.status);
        (reply.head.aws_error_type, reply.head.status) = (Some(name), status);
        frame.bytes = json::to_vec(&body).into();
    } else if route == COUNT_TOKENS {
        frame.bytes = json::to_vec(&json!({ "inputTokens": body["input_tokens"] })).into();
    } else {
        let count = |key: &str| body["usage"][key].as_u64().unwrap_or(0);
        reply.head.aws_token_counts = Some([count("input_tokens"), count("output_tokens")]);
    }
}
