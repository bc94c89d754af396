//! The edits of `context_management` that clear old thinking and old tool results from a prompt.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Prompt, tokens};
use crate::protocol::ADVISOR;
use crate::protocol::block::Family;
use crate::protocol::json::Json;

const DEFAULT_TRIGGER_TOKENS: u64 = 100_000;
const DEFAULT_KEPT_TOOL_USES: u64 = 3;

/// An edit that cleared something.
pub(crate) struct AppliedEdit<'a> {
    kind: &'a str,
    /// The key under which `count` is reported.
    counted: &'static str,
    count: usize,
    pub tokens: u64,
}

impl AppliedEdit<'_> {
    /// Its entry in `applied_edits`.
    pub fn to_json(&self) -> Value {
        json!({ "type": self.kind, self.counted: self.count, "cleared_input_tokens": self.tokens })
    }
}

/// Applies the request's edits in their order.
pub(super) fn apply<'a>(prompt: &mut Prompt<'a>) {
    let Some(setting) = prompt.request.body.get("context_management") else {
        return;
    };
    for edit in setting.list("edits") {
        let kind = edit.text("type").unwrap_or_default();
        let tokens_before = prompt.tokens;
        let (counted, count) = if kind.starts_with("clear_thinking") {
            ("cleared_thinking_turns", clear_thinking(prompt, edit))
        } else if kind.starts_with("clear_tool_uses") {
            ("cleared_tool_uses", clear_tool_uses(prompt, edit))
        } else {
            continue;
        };
        if count > 0 {
            let tokens = tokens_before - prompt.tokens;
            prompt.applied_edits.push(AppliedEdit {
                kind,
                counted,
                count,
                tokens,
            });
        }
    }
}

/// Returns how many turns lost their thinking.
fn clear_thinking(prompt: &mut Prompt, edit: &Json) -> usize {
    let kept_turns = match edit.get("keep").map(|keep| keep.count("value")) {
        None if prompt.model.keeps_thinking => return 0,
        None => 1,
        Some(Some(turns)) => turns as usize,
        Some(None) => return 0,
    };
    let history = &prompt.request.history;
    let starts = history
        .messages
        .iter()
        .filter(|message| history.starts_turn(message));
    let starts: Vec<usize> = starts.map(|message| message.blocks.start).collect();
    let turn_of = |block: usize| starts.partition_point(|start| *start <= block);
    let thinking = prompt
        .parts
        .iter()
        .filter(|part| part.block.family == Family::Thinking);
    let mut turns: Vec<usize> = thinking.map(|part| turn_of(part.index)).collect();
    turns.dedup();
    let earlier_turns = turns.strip_suffix(&[starts.len()]).unwrap_or(&turns);
    if let Some(displaced) = earlier_turns.len().checked_sub(kept_turns.max(1)) {
        prompt.thinking_start_after_a_thought = starts[earlier_turns[displaced]];
    }
    turns.truncate(turns.len().saturating_sub(kept_turns));
    let Some(&last_cleared) = turns.last() else {
        return 0;
    };
    let cleared = prompt.parts.extract_if(.., |part| {
        part.block.family == Family::Thinking && turn_of(part.index) <= last_cleared
    });
    prompt.tokens -= cleared.map(|part| part.tokens).sum::<u64>();
    turns.len()
}

/// A call and its result, as indexes of parts.
struct ToolUse<'a> {
    name: &'a str,
    call: usize,
    result: usize,
}

/// Returns how many results became placeholders.
fn clear_tool_uses(prompt: &mut Prompt, edit: &Json) -> usize {
    let amount = |key: &str| edit.get(key).and_then(|amount| amount.count("value"));
    let mut uses = tool_uses(prompt);
    let measure = match edit.get("trigger").and_then(|trigger| trigger.text("type")) {
        Some("tool_uses") => uses.len() as u64,
        _ => prompt.tokens,
    };
    if measure <= amount("trigger").unwrap_or(DEFAULT_TRIGGER_TOKENS) {
        return 0;
    }
    let names =
        |key: &str| -> HashSet<&str> { edit.list(key).iter().filter_map(Json::as_text).collect() };
    let excluded = names("exclude_tools");
    let with_inputs = names("clear_tool_inputs");
    let kept = amount("keep").unwrap_or(DEFAULT_KEPT_TOOL_USES);
    uses.truncate(uses.len().saturating_sub(kept as usize));
    uses.retain(|tool_use| !excluded.contains(tool_use.name));

    // Each part to clear, with the tokens that it then saves.
    let mut savings = Vec::new();
    let saving = |part: usize, left: u64| (part, prompt.parts[part].tokens.saturating_sub(left));
    for tool_use in &uses {
        savings.push(saving(tool_use.result, tokens::CLEARED_RESULT));
        if edit.is_true("clear_tool_inputs") || with_inputs.contains(tool_use.name) {
            savings.push(saving(tool_use.call, tokens::CALL));
        }
    }
    let saved: u64 = savings.iter().map(|(_, saved)| saved).sum();
    if saved < amount("clear_at_least").unwrap_or(0) {
        return 0;
    }
    for (part, saved) in savings {
        prompt.parts[part].tokens -= saved;
        prompt.parts[part].is_cleared = true;
    }
    prompt.tokens -= saved;
    uses.len()
}

/// Oldest first. The vendor says only that the edit does not fully work on advice, so that is left alone.
fn tool_uses<'a>(prompt: &Prompt<'a>) -> Vec<ToolUse<'a>> {
    let mut calls = HashMap::new();
    let mut uses = Vec::new();
    for (index, part) in prompt.parts.iter().enumerate() {
        let block = part.block;
        match block.family {
            Family::ServerCall if block.name() == ADVISOR => {}
            Family::ClientCall | Family::ServerCall => {
                calls.insert(block.id, (index, block.name()));
            }
            Family::ClientResult | Family::ServerResult if !part.is_cleared => {
                if let Some((call, name)) = calls.remove(block.id) {
                    uses.push(ToolUse {
                        name,
                        call,
                        result: index,
                    });
                }
            }
            _ => {}
        }
    }
    uses
}
