//! One response as steps. Plain text becomes `say`, and every other block stays as it came.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use mockvisor_script::settings::Wire;
use mockvisor_script::step::{Cut, CutOptions, Spot, Step, Usage};
use serde_json::{Map, Value};

use super::call::{LONGEST_WAIT_MS, Reply};
use crate::traffic::message::{Assembled, Broken, Place};

/// The keys of a message that the server works out, or that have steps of their own.
const DERIVED: [&str; 4] = ["type", "role", "stop_reason", "usage"];
const USUAL_PING: Place = Place {
    block: Some(0),
    spot: Spot::Start,
};
const USUAL_DELTA_CHARS: usize = 20;
/// How often the fake pings during a wait.
const PING_INTERVAL_MS: u64 = 30_000;

/// `breaks` are those of this response, or of the attempts before it.
pub(super) fn of_reply(reply: &Reply, breaks: &[Broken]) -> Vec<Step> {
    let message = &reply.message;
    let waits = waits(reply);
    let mut pings = pings(message, &waits);
    let is_silent = message.pings.is_some() && pings.is_empty();
    if pings == [USUAL_PING] {
        pings.clear();
    }
    let mut after: BTreeMap<Option<usize>, Vec<Step>> = BTreeMap::new();
    for ping in pings {
        after
            .entry(ping.block)
            .or_default()
            .push(Step::Ping(ping.spot));
    }

    // A client call ends the response, so whatever follows the first goes together with it.
    let last = message.blocks.len().checked_sub(1);
    let first_call = message
        .blocks
        .iter()
        .position(|block| block["type"] == "tool_use");
    let mut cuts: BTreeMap<Option<usize>, Vec<Step>> = BTreeMap::new();
    for broken in breaks {
        let among_calls = first_call.is_some() && broken.place.block >= first_call;
        let block = if among_calls {
            last
        } else {
            broken.place.block.min(last)
        };
        cuts.entry(block).or_default().push(cut(broken, message));
    }

    let mut steps = Vec::new();
    let mut parallel = Vec::new();
    steps.extend(after.remove(&None).unwrap_or_default());
    steps.extend(cuts.remove(&None).unwrap_or_default());
    for (index, block) in message.blocks.iter().enumerate() {
        let at = Some(index);
        steps.extend(waits.get(&index).map(|ms| Step::Wait(*ms)));
        if first_call.is_some_and(|first| first <= index && first_call != last) {
            parallel.push(Step::Raw(block.clone()));
            parallel.extend(after.remove(&at).unwrap_or_default());
        } else {
            steps.push(of_block(block, reply));
            steps.extend(after.remove(&at).unwrap_or_default());
            steps.extend(cuts.remove(&at).unwrap_or_default());
        }
    }
    if !parallel.is_empty() {
        steps.push(Step::Together(parallel));
        steps.extend(cuts.remove(&last).unwrap_or_default());
    }
    steps.extend(waits.get(&message.blocks.len()).map(|ms| Step::Wait(*ms)));
    if is_silent && last.is_some() {
        steps.push(Step::Ping(Spot::Never));
    }
    steps.extend(extra(reply));
    steps.extend(usage(message));
    if message.stop_reason() != message.usual_stop_reason() {
        steps.push(Step::Stop(message.stop_reason().into()));
    }
    steps
}

/// The length of each wait, by the index of the block after it. No step can stand among or after client calls, so a
/// wait there moves to before the first call.
fn waits(reply: &Reply) -> BTreeMap<usize, u64> {
    let blocks = &reply.message.blocks;
    let first_call = blocks.iter().position(|block| block["type"] == "tool_use");
    let mut waits = BTreeMap::new();
    for wait in &reply.waits {
        let block = wait.before_block.min(first_call.unwrap_or(blocks.len()));
        let ms: &mut u64 = waits.entry(block).or_default();
        *ms = LONGEST_WAIT_MS.min(ms.saturating_add(wait.ms));
    }
    waits
}

/// The recorded pings, less those that a wait brings by itself.
fn pings(message: &Assembled, waits: &BTreeMap<usize, u64>) -> Vec<Place> {
    let brought = |(block, ms): (&usize, &u64)| {
        (
            block.checked_sub(1),
            ms.saturating_sub(1) / PING_INTERVAL_MS,
        )
    };
    let mut brought: BTreeMap<Option<usize>, u64> = waits.iter().map(brought).collect();
    let mut pings = message.pings.clone().unwrap_or_default();
    pings.retain(|ping| match brought.get_mut(&ping.block) {
        Some(left @ 1..) if ping.spot == Spot::End => {
            *left -= 1;
            false
        }
        _ => true,
    });
    pings
}

fn extra(reply: &Reply) -> Option<Step> {
    let mut keys = reply.message.head.clone();
    keys.retain(|key, value| match (key.as_str(), &reply.asked_model) {
        // A response that was saved alone plays to any request, and takes its id and model from that.
        ("id" | "model", None) => false,
        ("model", Some(asked)) => value != asked,
        _ => !DERIVED.contains(&key.as_str()) && !value.is_null(),
    });
    (!keys.is_empty()).then_some(Step::Extra(keys))
}

fn usage(message: &Assembled) -> Option<Step> {
    let mut counts = Usage::of_response(message.head.get("usage")?);
    // Keep the split by lifetime only if some of it is for an hour, and if it adds up. In a stream the split may be
    // older than the total.
    counts.cache_creation = counts.cache_creation.filter(|parts| {
        let total = parts
            .ephemeral_5m_input_tokens
            .checked_add(parts.ephemeral_1h_input_tokens);
        parts.ephemeral_1h_input_tokens > 0 && total == counts.cache_creation_input_tokens
    });
    (counts != Usage::default()).then_some(Step::Usage(counts))
}

fn of_block(block: &Map<String, Value>, reply: &Reply) -> Step {
    // SDKs that dump a message spell out its absent keys as null.
    let is_plain = block
        .iter()
        .all(|(key, value)| key == "type" || key == "text" || value.is_null());
    match block.get("text").and_then(Value::as_str) {
        Some(text) if block["type"] == "text" && is_plain && !reply.needs_exact_text => {
            Step::Say(text.into())
        }
        _ => Step::Raw(block.clone()),
    }
}

fn cut(broken: &Broken, served: &Assembled) -> Step {
    let block = broken
        .place
        .block
        .and_then(|block| served.blocks.get(block));
    let at = match broken.place.spot {
        // The script has the whole block from the retry, so the cut must fall inside it.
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
    let pings = message.pings.as_deref().unwrap_or_default();
    for same_place in pings.chunk_by(|one, next| one == next) {
        let Place { block, spot } = same_place[0];
        let Some(block) = block
            .and_then(|block| message.blocks.get(block))
            .filter(|_| spot == Spot::Middle)
        else {
            continue;
        };
        let text = ["text", "thinking"]
            .iter()
            .find_map(|key| block.get(*key)?.as_str());
        // Each ping between deltas needs one more delta.
        if let Some(size) = text.map(|text| text.chars().count() / (same_place.len() + 1))
            && size < wire.delta_chars.map_or(USUAL_DELTA_CHARS, usize::from)
        {
            wire.delta_chars = NonZeroUsize::new(size.max(1));
        }
    }
}
