//! The routes that sum up a sandbox's messages for a test's assertions: its tools' results, and its tokens.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use axum::Router;
use axum::response::Response;
use axum::routing::get;
use serde_json::{Value, json};

use super::answers::{Named, Problem, json_response, on_own_thread};
use crate::http::Shared;
use crate::protocol::exchange::Exchange;

const TOKEN_COUNTS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route(
            "/_mock/sandboxes/{id}/tool_results",
            get(|sandbox| summarize(sandbox, tool_results)),
        )
        .route(
            "/_mock/sandboxes/{id}/usage",
            get(|sandbox| summarize(sandbox, usage)),
        )
}

async fn summarize(
    Named(sandbox): Named,
    summary: fn(&[Exchange]) -> Value,
) -> Result<Response, Problem> {
    on_own_thread(move || {
        let transcript = sandbox.transcript(0);
        match transcript.dropped {
            0 => Ok(json_response(&summary(&transcript.exchanges))),
            dropped => Err(Problem(
                409,
                format!(
                    "the transcript grew past its limit and dropped {dropped} requests. \
                     Spread the requests over several sandboxes."
                ),
            )),
        }
    })
    .await
}

struct ServedCall<'a> {
    call: &'a Value,
    was_cut: bool,
}

/// One item for each served call that the client answered, however often it then sent that answer again.
fn tool_results(exchanges: &[Exchange]) -> Value {
    // Identical conversations are served the same ids, so an id may stand for several calls.
    let mut unanswered: HashMap<&Value, VecDeque<ServedCall>> = HashMap::new();
    let mut results = Vec::new();
    for exchange in exchanges.iter().filter(|one| is_for_a_message(one)) {
        for result in latest_results(exchange.request.full_body()) {
            let calls = unanswered.get_mut(&result["tool_use_id"]);
            if let Some(ServedCall { call, .. }) = calls.and_then(VecDeque::pop_front) {
                results.push(json!({
                    "name": call["name"],
                    "input": call["input"],
                    "content": result["content"],
                    "is_error": result["is_error"] == true,
                }));
            }
        }
        for call in blocks(&exchange.response.body, "tool_use") {
            let waiting = unanswered.entry(&call["id"]).or_default();
            // The retry of a broken response is served the same call again, in place of the first.
            waiting.pop_back_if(|served| served.was_cut);
            let was_cut = exchange.response.cut.is_some();
            waiting.push_back(ServedCall { call, was_cut });
        }
    }
    json!({ "tool_results": results })
}

fn is_for_a_message(exchange: &Exchange) -> bool {
    !exchange.request.path.contains("/count_tokens")
}

/// The results that follow the last message with a call.
fn latest_results(request: &Value) -> impl Iterator<Item = &Value> {
    let messages = items(&request["messages"]);
    let last_call = messages
        .iter()
        .rposition(|message| blocks(message, "tool_use").next().is_some());
    messages[last_call.unwrap_or(0)..]
        .iter()
        .flat_map(|message| blocks(message, "tool_result"))
}

/// The tokens of every model call, by the model's id.
fn usage(exchanges: &[Exchange]) -> Value {
    let mut models: BTreeMap<&str, BTreeMap<&str, u64>> = BTreeMap::new();
    let bodies = exchanges.iter().map(|exchange| &exchange.response.body);
    for message in bodies.filter(|body| body["type"] == "message") {
        // The top-level counts leave out the advisor, compactions and a model that refused.
        let model_calls = match items(&message["usage"]["iterations"]) {
            [] => std::slice::from_ref(&message["usage"]),
            iterations => iterations,
        };
        for call in model_calls {
            let model = call["model"].as_str().or(message["model"].as_str());
            let sums = models.entry(model.unwrap_or_default()).or_default();
            for name in TOKEN_COUNTS {
                let sum = sums.entry(name).or_default();
                *sum = sum.saturating_add(call[name].as_u64().unwrap_or(0));
            }
        }
    }
    json!({ "usage": models })
}

fn blocks<'a>(message: &'a Value, kind: &'static str) -> impl Iterator<Item = &'a Value> {
    let all = items(&message["content"]).iter();
    all.filter(move |block| block["type"] == kind)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
