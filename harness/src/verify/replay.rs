//! Imports a recorded response, serves it, and compares the two.

use std::collections::BTreeSet;

use mockvisor_server::{Script, SentRequest};
use serde_json::{Value, json};

use super::holds;
use super::report::Likeness;
use crate::import::{Importer, Order};
use crate::loopback::{self, Loopback};
use crate::traffic::message::Assembled;
use crate::traffic::{Body, Route, Saved, request};

pub(super) struct Replay {
    /// Whether it is of a kind that must replay alike.
    pub has_target: bool,
    pub likeness: Likeness,
}

/// `None` unless the response is a message.
pub(super) async fn compare(loopback: &Loopback, saved: &Saved) -> Result<Option<Replay>, String> {
    let is_message = saved.route() == Route::Messages && saved.is_success();
    let Some(real) = saved.message().ok().filter(|_| is_message) else {
        return Ok(None);
    };
    let likeness = match script_of(saved) {
        _ if saved.is_cut() => Likeness::Excluded("the connection broke"),
        Ok(script) => {
            let served = loopback.send(script, &request_for(saved)).await?;
            difference(&saved.body, &real, &served).map_or(Likeness::Same, Likeness::Differs)
        }
        Err(problem) => Likeness::Differs(format!("it cannot be imported: {problem}")),
    };
    Ok(Some(Replay {
        has_target: is_advisor_pause_or_mixed(saved.asked(), &real),
        likeness,
    }))
}

fn script_of(saved: &Saved) -> Result<Script, String> {
    let mut importer = Importer::default();
    importer.add(saved)?;
    // The script has this response alone, so the earlier ones in the history say nothing of the place in it.
    let imported = importer
        .finish(Order::ByArrival)
        .map_err(|problem| problem.to_string())?;
    // A user plays the script from its file, so it is written and read back here too.
    Script::parse(&imported.script.to_yaml()).map_err(|error| error.to_string())
}

fn request_for(saved: &Saved) -> SentRequest {
    let recorded = loopback::restored(saved).filter(|request| request.body.is_object());
    recorded.unwrap_or_else(|| {
        let body = json!({
            "model": "claude-sonnet-5",
            "max_tokens": 1024,
            "stream": matches!(saved.body, Body::Events(_)),
            "messages": [{ "role": "user", "content": "Hello." }],
        });
        request::post("/v1/messages", loopback::usual_headers(), body)
    })
}

/// A server call and its result are in different responses exactly when the turn paused or mixed tools.
fn is_advisor_pause_or_mixed(asked: &Value, message: &Assembled) -> bool {
    let ids = |key: &str| -> BTreeSet<&str> {
        let server_side = message
            .blocks
            .iter()
            .filter(|block| block["type"] != "tool_use");
        server_side
            .filter_map(|block| block.get(key)?.as_str())
            .collect()
    };
    let is_called_by_code = |caller: &Value| caller["tool_id"].is_string();
    holds(&asked["tools"], "name", "advisor")
        || message.stop_reason() == "pause_turn"
        || ids("id") != ids("tool_use_id")
        || message.blocks.iter().any(|block| {
            block["type"] == "advisor_tool_result"
                || block["type"] == "tool_use" && block.get("caller").is_some_and(is_called_by_code)
        })
}

fn difference(recorded: &Body, real: &Assembled, served: &Saved) -> Option<String> {
    let Ok(ours) = served.message() else {
        return Some(format!("the fake answered {:?}", served.error_message()));
    };
    let served = &served.body;
    if let Some(index) = first_difference(&real.blocks, &ours.blocks) {
        return Some(format!("block {index} differs"));
    }
    if real.stop_reason() != ours.stop_reason() {
        return Some(format!(
            "it stops with {}, not {}",
            ours.stop_reason(),
            real.stop_reason()
        ));
    }
    let real_order = order(recorded);
    let our_order = order(served);
    if let Some(index) = first_difference(&real_order, &our_order) {
        let at = |order: &[String]| order.get(index).cloned().unwrap_or("the end".into());
        return Some(format!(
            "`{}` comes where `{}` did",
            at(&our_order),
            at(&real_order)
        ));
    }
    keys(recorded)
        .difference(&keys(served))
        .next()
        .map(|key| format!("it lacks the key {key}"))
}

fn first_difference<T: PartialEq>(one: &[T], other: &[T]) -> Option<usize> {
    (0..one.len().max(other.len())).find(|index| one.get(*index) != other.get(*index))
}

/// The events, with each run of deltas of one type as one.
fn order(body: &Body) -> Vec<String> {
    let Body::Events(events) = body else {
        return Vec::new();
    };
    let name = |event: &Value| {
        let kind = event["delta"]["type"]
            .as_str()
            .or(event["type"].as_str())
            .unwrap_or_default();
        event["index"]
            .as_u64()
            .map_or(kind.into(), |index| format!("{kind} of block {index}"))
    };
    let mut order: Vec<String> = events.iter().map(name).collect();
    order.dedup_by(|one, other| one == other && one != "ping");
    order
}

/// The path of every key, with no regard to places in lists.
fn keys(body: &Body) -> BTreeSet<String> {
    fn collect(json: &Value, path: &str, paths: &mut BTreeSet<String>) {
        for item in json.as_array().into_iter().flatten() {
            collect(item, path, paths);
        }
        for (key, value) in json.as_object().into_iter().flatten() {
            let path = format!("{path}.{key}");
            collect(value, &path, paths);
            paths.insert(path);
        }
    }

    let mut paths = BTreeSet::new();
    match body {
        Body::Events(events) => {
            for event in events {
                collect(
                    event,
                    event["type"].as_str().unwrap_or_default(),
                    &mut paths,
                );
            }
        }
        whole => collect(whole.json(), "message", &mut paths),
    }
    paths
}
