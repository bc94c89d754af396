//! One response as steps. Plain text becomes `say`, and every other block stays as it came.

use std::num::NonZeroUsize;

use mockvisor_server::internal::settings::Wire;
use mockvisor_server::internal::step::{Cut, CutOptions, Fail, Spot, Step};
use serde_json::{Map, Value};

use super::saved::Response;
use super::stream::{Assembled, Broken, Place};

/// The keys of a message that the server works out by itself.
const DERIVED: [&str; 7] = [
    "id",
    "type",
    "role",
    "model",
    "stop_reason",
    "stop_sequence",
    "usage",
];
const USUAL_PING: Place = Place {
    block: Some(0),
    spot: Spot::Start,
};
const USUAL_DELTA_CHARS: usize = 20;
/// What a client is taken to ask for when its request was not saved.
const MODEST_MAX_TOKENS: u64 = 1024;

pub(super) fn of_failure(response: &Response) -> Fail {
    let number = |name: &str| response.headers.get(name)?.trim().parse::<f64>().ok();
    let wait_ms =
        number("retry-after-ms").or(number("retry-after").map(|seconds| seconds * 1000.0));
    Fail {
        status: response.status,
        times: 1,
        retry_after_ms: wait_ms.map(|ms| ms as u64),
        should_retry: response
            .headers
            .get("x-should-retry")
            .and_then(|retry| retry.parse().ok()),
        message: response.body.json()["error"]["message"]
            .as_str()
            .map(Into::into),
    }
}

/// `breaks` are those of this response, or of the attempts before it.
pub(super) fn of_message(message: &Assembled, asked: &Value, breaks: &[Broken]) -> Vec<Step> {
    let pings = message
        .pings
        .as_deref()
        .filter(|pings| *pings != [USUAL_PING]);
    let pings_at = |block: Option<usize>| {
        pings
            .into_iter()
            .flatten()
            .filter(move |ping| ping.block == block)
            .map(|ping| Step::Ping(ping.spot))
    };
    // A client call ends the response, so whatever follows the first goes together with it.
    let first_call = message
        .blocks
        .iter()
        .position(|block| block["type"] == "tool_use");
    let last = message.blocks.len().checked_sub(1);
    let cuts_at = |block: Option<usize>| {
        let lands_here = move |broken: &&Broken| {
            let among_calls = first_call.is_some() && broken.place.block >= first_call;
            block
                == if among_calls {
                    last
                } else {
                    broken.place.block.min(last)
                }
        };
        breaks
            .iter()
            .filter(lands_here)
            .map(|broken| cut(broken, message))
    };

    let exact = may_be_cut_short(message, asked);
    let mut steps: Vec<Step> = pings_at(None).chain(cuts_at(None)).collect();
    let mut parallel = Vec::new();
    for (index, block) in message.blocks.iter().enumerate() {
        let at = Some(index);
        if first_call.is_some_and(|first| first <= index && first_call != last) {
            parallel.extend([Step::Raw(block.clone())].into_iter().chain(pings_at(at)));
        } else {
            steps.extend(
                [of_block(block, exact)]
                    .into_iter()
                    .chain(pings_at(at))
                    .chain(cuts_at(at)),
            );
        }
    }
    if !parallel.is_empty() {
        steps.extend([Step::Together(parallel)].into_iter().chain(cuts_at(last)));
    }
    if pings.is_some_and(<[Place]>::is_empty) && last.is_some() {
        steps.push(Step::Ping(Spot::Never));
    }
    let extra = message
        .head
        .iter()
        .filter(|(key, value)| !DERIVED.contains(&key.as_str()) && !value.is_null());
    let extra: Map<String, Value> = extra
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    if !extra.is_empty() {
        steps.push(Step::Extra(extra));
    }
    let implied = if first_call.is_some() {
        "tool_use"
    } else {
        "end_turn"
    };
    if message.stop_reason() != implied
        && message
            .head
            .get("stop_reason")
            .is_some_and(Value::is_string)
    {
        steps.push(Step::Stop(message.stop_reason().into()));
    }
    steps
}

/// `say` obeys `max_tokens` by an estimate, which must not cut what the API let through.
fn may_be_cut_short(message: &Assembled, asked: &Value) -> bool {
    let spent = message
        .head
        .get("usage")
        .and_then(|usage| usage["output_tokens"].as_u64())
        .unwrap_or(0);
    message.stop_reason() == "max_tokens"
        || spent > asked["max_tokens"].as_u64().unwrap_or(MODEST_MAX_TOKENS) / 2
}

fn of_block(block: &Map<String, Value>, exact: bool) -> Step {
    // SDKs that dump a message spell out its absent keys as null.
    let is_plain = block
        .iter()
        .all(|(key, value)| key == "type" || key == "text" || value.is_null());
    match block.get("text").and_then(Value::as_str) {
        Some(text) if block["type"] == "text" && is_plain && !exact => Step::Say(text.into()),
        _ => Step::Raw(block.clone()),
    }
}

fn cut(broken: &Broken, served: &Assembled) -> Step {
    let block = broken
        .place
        .block
        .and_then(|block| served.blocks.get(block));
    let at = match broken.place.spot {
        // The blocks are the retry's, and whole.
        Spot::BeforeStop if served.broken.is_none() => Spot::Middle,
        Spot::BeforeStop
            if block.is_some_and(|block| block.get("signature").is_some_and(|seal| seal == "")) =>
        {
            Spot::DeltaChange
        }
        spot => spot,
    };
    Step::Cut(Cut(CutOptions {
        how: broken.how,
        at,
        times: 1,
        status: broken.status(),
    }))
}

/// Sets the framing that the response's order of events needs.
pub(super) fn fit_wire(wire: &mut Wire, message: &Assembled) {
    wire.bare_signatures |= message.bare_signatures;
    for (index, block) in message.blocks.iter().enumerate() {
        let middle = Place {
            block: Some(index),
            spot: Spot::Middle,
        };
        let pings = message
            .pings
            .iter()
            .flatten()
            .filter(|ping| **ping == middle)
            .count();
        let text = ["text", "thinking"]
            .iter()
            .find_map(|key| block.get(*key)?.as_str());
        // Each ping between deltas needs one more delta.
        if let Some(size) = text
            .filter(|_| pings > 0)
            .map(|text| text.chars().count() / (pings + 1))
            && size < wire.delta_chars.map_or(USUAL_DELTA_CHARS, usize::from)
        {
            wire.delta_chars = NonZeroUsize::new(size.max(1));
        }
    }
}
