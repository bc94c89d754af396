//! Finds how many of a turn's `stop` steps a history has got past.

use mockvisor_script::Script;
use mockvisor_script::program::{Op, Program};

use super::branches::Branches;
use super::constraints::is_skipped;
use super::place::Place;
use super::rendered::Rendered;
use crate::protocol::block::Family;
use crate::protocol::stop_reason::StopReason;
use crate::request::Request;
use crate::request::history::{Block, History};

/// Moves past each `stop` whose response is in the history. Text has no id, so it is found as text.
pub(super) fn pass_stops(
    place: &mut Place,
    program: &Program,
    mut output: UnmatchedOutput,
    script: &Script,
    request: &Request,
) {
    // A server call in the history shows that its response was served. If its result is missing, the response is
    // still to be finished.
    let mut served = match place.next.checked_sub(1).map(|last| &program.ops[last]) {
        Some(Op::Server(_)) => request.history.pending().is_empty(),
        Some(op) => op.raw_identity().is_some(),
        None => false,
    };
    let mut has_blocks = served;
    // A template that cannot be rendered is reported when the response is played.
    let rendered = Rendered::of(script, request, *place, None).unwrap_or_default();
    let entry = place.program.unwrap_or_default();
    for (index, written) in Branches::new(program, request).path(place.next) {
        let op = rendered.get(entry, index, written);
        let was_handed_over = output.other_types.contains(&"fallback");
        match op {
            Op::Refusal(_) | Op::Stop(StopReason::Refusal) if was_handed_over => {
                output.take_type("fallback");
                served = true;
                has_blocks = true;
            }
            Op::Stop(reason) if served => {
                place.next = index + 1;
                place.paused = *reason == StopReason::PauseTurn;
                served = false;
                has_blocks = false;
            }
            // The player skips a pause with nothing before it, so the response went on.
            Op::Stop(reason) if !has_blocks && *reason == StopReason::PauseTurn => {}
            Op::Stop(_) => break,
            _ if !op.leaves_a_trace() || is_skipped(op, script, request).is_some() => {}
            _ if output.take(op, Search::Anywhere) => {
                served = true;
                has_blocks = true;
            }
            // A correct client may leave these blocks out when it resumes, so their absence proves nothing.
            Op::Think(_) | Op::Raw(_) if op.raw_identity().is_none() => has_blocks = true,
            // The handover to a fallback model may have discarded this block.
            _ if was_handed_over => {}
            _ => break,
        }
    }
}

/// What the assistant has produced in this turn, less what has been matched to steps.
pub(super) struct UnmatchedOutput<'a> {
    /// Without whitespace, since clients merge text blocks with various joints.
    text: String,
    matched: usize,
    other_types: Vec<&'a str>,
}

/// Where a step's text is looked for in what is left of the output.
#[derive(Clone, Copy)]
enum Search {
    AtStart,
    Anywhere,
}

impl<'a> UnmatchedOutput<'a> {
    /// The turn's output, less that of these steps.
    pub fn after_steps(history: &'a History<'a>, played: &[Op]) -> Self {
        let mut output = Self::of(history.turn_output());
        for op in played {
            output.take(op, Search::AtStart);
        }
        output
    }

    /// For a turn whose earlier steps the place does not tell.
    pub fn after_last_call(history: &'a History<'a>) -> Self {
        let blocks: Vec<&Block> = history.turn_output().collect();
        let last_call = blocks
            .iter()
            .rposition(|block| block.family.is_call() || block.summary().is_some());
        Self::of(blocks[last_call.unwrap_or(0)..].iter().copied())
    }

    fn of(blocks: impl Iterator<Item = &'a Block<'a>> + Clone) -> Self {
        let text = blocks
            .clone()
            .filter_map(Block::text)
            .map(squeeze)
            .collect();
        let others =
            blocks.filter(|block| matches!(block.family, Family::Thinking | Family::Other));
        Self {
            text,
            matched: 0,
            other_types: others.map(|block| block.type_name).collect(),
        }
    }

    fn take(&mut self, op: &Op, search: Search) -> bool {
        let (text, kind) = match op {
            Op::Say(text) => (Some(text.as_str()), "text"),
            Op::Think(_) => (None, "thinking"),
            Op::Raw(block) => (
                block["text"].as_str(),
                block["type"].as_str().unwrap_or_default(),
            ),
            _ => return false,
        };
        match text.filter(|_| kind == "text").map(squeeze) {
            Some(text) => {
                let rest = &self.text[self.matched..];
                let found = match search {
                    Search::AtStart => rest.starts_with(&text).then_some(0),
                    Search::Anywhere => rest.find(&text),
                };
                found
                    .inspect(|start| self.matched += start + text.len())
                    .is_some()
            }
            None => self.take_type(kind),
        }
    }

    fn take_type(&mut self, type_name: &str) -> bool {
        let found = self
            .other_types
            .iter()
            .position(|other| *other == type_name);
        found
            .map(|index| self.other_types.swap_remove(index))
            .is_some()
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
