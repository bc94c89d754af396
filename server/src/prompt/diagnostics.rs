//! Cache diagnostics: where a request first differs from the one that it names as the previous.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cache_keys::{with_block_as_written, with_settings, with_tool};
use super::{Prompt, tokens};
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::digest::{of_field, with_content};
use crate::state::fingerprints::{Fingerprint, Fingerprints, Piece};

/// `None` unless the request has opted in to diagnostics.
pub(crate) fn fingerprint(prompt: &Prompt) -> Option<Fingerprint> {
    let Prompt { request, model, .. } = *prompt;
    if request.body.get("diagnostics").is_none() && !request.has_beta("cache-diagnosis") {
        return None;
    }
    let start = Digest::default();
    let betas: BTreeSet<&str> = request.beta_names().collect();
    let settings = with_settings(start, prompt)
        .with([u8::from(request.runs_fast())])
        .with_set(of_field(request, "context_management").into_iter());
    let history = &request.history;
    let blocks = history.messages.iter().flat_map(|message| {
        let role = start.with([u8::from(message.from_user)]);
        history.blocks[message.blocks.clone()]
            .iter()
            .map(move |block| Piece {
                digest: with_block_as_written(role, block),
                tokens: tokens::of_block(model, block),
            })
    });
    Some(Fingerprint {
        model: start.with(&model.id),
        tools: request.body.list("tools").iter().fold(start, with_tool),
        system: Piece {
            digest: request.system().iter().fold(start, with_content),
            tokens: request
                .system()
                .iter()
                .map(|block| tokens::of_content(model, block))
                .sum(),
        },
        settings: betas.iter().fold(settings, Digest::with),
        blocks: blocks.collect(),
    })
}

/// The response's `diagnostics`, or `None` where that is null. `current` is the prompt's own fingerprint.
pub(crate) fn report(
    prompt: &Prompt,
    current: &Fingerprint,
    earlier: &Fingerprints,
) -> Option<Value> {
    let asked: &Json = prompt.request.body.get("diagnostics")?;
    let reason = match earlier.get(asked.text("previous_message_id")?) {
        Some(previous) => first_difference(previous, current, prompt.tokens)?,
        None => json!({ "type": "previous_message_not_found" }),
    };
    Some(json!({ "cache_miss_reason": reason }))
}

fn first_difference(
    previous: &Fingerprint,
    current: &Fingerprint,
    all_tokens: u64,
) -> Option<Value> {
    let size = |blocks: &[Piece]| blocks.iter().map(|block| block.tokens).sum::<u64>();
    let pairs = previous.blocks.iter().zip(&current.blocks);
    let alike = pairs
        .take_while(|(old, new)| old.digest == new.digest)
        .count();
    let (kind, missed) = if previous.model != current.model {
        ("model_changed", all_tokens)
    } else if previous.tools != current.tools {
        ("tools_changed", all_tokens)
    } else if previous.system.digest != current.system.digest {
        (
            "system_changed",
            current.system.tokens + size(&current.blocks),
        )
    } else if previous.settings != current.settings {
        return Some(json!({ "type": "unavailable" }));
    } else if alike == previous.blocks.len() {
        // Messages were only added.
        return None;
    } else if alike == current.blocks.len() {
        ("messages_changed", size(&previous.blocks[alike..]))
    } else {
        ("messages_changed", size(&current.blocks[alike..]))
    };
    Some(json!({ "type": kind, "cache_missed_input_tokens": missed }))
}
