//! How far the estimate of a prompt's size is from the API's count.

use mockvisor_server::Script;
use serde_json::Value;

use super::holds;
use super::report::Miss;
use crate::loopback::{self, Loopback};
use crate::traffic::{Body, Saved};

/// Lets a request for a message be counted as it was sent, whatever its age and its tools.
const TOLERANT_SCRIPT: &str = "
    lenient: true
    allow_rules: [model-retired, count-tokens-server-tool, count-tokens-file, file-not-found]
    otherwise: []";

/// `None` unless it is an accepted request of text and tools.
pub(super) async fn compare(loopback: &Loopback, saved: &Saved) -> Result<Option<Miss>, String> {
    let messages = &saved.asked()["messages"];
    let has_media = ["image", "document"]
        .iter()
        .any(|kind| holds(messages, "type", kind));
    let in_scope = saved.is_success() && messages.is_array() && !has_media;
    let Some(mut request) = loopback::restored(saved).filter(|_| in_scope) else {
        return Ok(None);
    };
    if saved.has_note("web-search-encrypted-fields-cut") {
        return Ok(Some(Err("the recorder shortened the search results")));
    }
    let Some(real) = first_input(&saved.body).filter(|tokens| *tokens > 0) else {
        return Ok(Some(Err(
            "server tools ran, and the usage does not tell the first model call from the rest",
        )));
    };
    request.path = "/v1/messages/count_tokens".into();
    let script = Script::parse(TOLERANT_SCRIPT).map_err(|error| error.to_string())?;
    let counted = loopback.send(script, &request).await?;
    let estimate = counted.body.json()["input_tokens"].as_u64();
    let miss = estimate.map(|estimate| estimate.abs_diff(real) as f64 / real as f64);
    Ok(Some(miss.ok_or("the fake refused to count it")))
}

fn first_input(body: &Body) -> Option<u64> {
    let usage = match body {
        Body::Events(events) => &events
            .iter()
            .find(|event| event["type"] == "message_start")?["message"]["usage"],
        Body::Json(count) if count["input_tokens"].is_u64() => count,
        Body::Json(message) if message["usage"]["iterations"][0]["type"] == "message" => {
            &message["usage"]["iterations"][0]
        }
        Body::Json(message) if !message["content"].as_array()?.iter().any(is_server_result) => {
            &message["usage"]
        }
        _ => return None,
    };
    let parts = [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    Some(
        parts
            .iter()
            .filter_map(|part| usage[part].as_u64())
            .fold(0, u64::saturating_add),
    )
}

fn is_server_result(block: &Value) -> bool {
    block["type"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("_tool_result"))
}
