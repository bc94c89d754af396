//! Keeps the place in the script inside a compaction's summary, since the messages that showed it are then dropped.
//!
//! A bookmark is an id like a call's. It is sealed into the block's signature or encrypted content, or ends the
//! summary's text. The summary of a `compact` step needs none, since the step can be found by its words.

use mockvisor_script::Script;

use crate::protocol::ids::{Digest, Stamp};
use crate::request::history::{Block, History, Message};
use crate::request::summary::SummarySeal;

/// Stands for the program of a turn that the script has no entry for.
pub(super) const NO_PROGRAM: usize = u16::MAX as usize;
const OPENING: &str = "\n\n[Mockvisor's bookmark: ";

/// Makes a bookmark. It depends on the text that opened the turn, so that the fake can tell when a client repeats
/// that text after the summary.
pub(super) fn id(stamp: Stamp, user_text: &str) -> String {
    stamp.id("place", Digest::default().with(user_text))
}

pub(super) fn append(summary: &str, id: &str) -> String {
    format!("{summary}{OPENING}{id}]")
}

/// What the last summary of a history says of the place.
pub(super) struct Bookmark {
    /// Where the script was to go on.
    pub stamp: Stamp,
    /// The index of the summary's block.
    pub block: usize,
    /// The index of its message.
    pub message: usize,
    /// Empty for a `compact` step's summary.
    id: String,
}

impl Bookmark {
    /// `turn_of` numbers the turn in which some messages end, and gives their latest id.
    pub fn find(
        script: &Script,
        history: &History,
        turn_of: impl Fn(&[Message]) -> (usize, Option<Stamp>),
    ) -> Option<Self> {
        let block = history.summary_index()?;
        let message = history
            .messages
            .iter()
            .position(|message| message.blocks.contains(&block))?;
        let summary = history.blocks[block].summary()?;
        let sealed = SummarySeal::of(&history.blocks[block]).map(|seal| seal.bookmark);
        let written = || {
            Some(
                summary
                    .rsplit_once(OPENING)?
                    .1
                    .split_once(']')?
                    .0
                    .to_owned(),
            )
        };
        let id = sealed.or_else(written).unwrap_or_default();
        let stamp = Stamp::read(&id)
            .or_else(|| find_step(script, summary, turn_of(&history.messages[..=message])))?;
        let program = script.0.programs.get(stamp.program);
        let step = stamp
            .step
            .min(program.map_or(0, |program| program.ops.len()));
        Some(Self {
            stamp: Stamp { step, ..stamp },
            block,
            message,
            id,
        })
    }

    /// How many turns have started since the summary's own.
    pub fn later_turns(&self, script: &Script, history: &History) -> usize {
        let own = &history.messages[self.message];
        let later = &history.messages[self.message + 1..];
        let starts = |messages: &[Message]| {
            messages
                .iter()
                .filter(|message| history.starts_turn(message))
                .count()
        };
        let ends_its_message = own.blocks.end == self.block + 1;
        let all = starts(later) + usize::from(own.from_user && !ends_its_message);
        let program = script.0.programs.get(self.stamp.program);
        let is_answered = !own.from_user && !ends_its_message;
        if is_answered || program.is_some_and(|program| program.ends_at(self.stamp.step)) {
            return all;
        }

        // The turn is still open. After a pause, a client may put its latest messages back.
        let repeats_opening = |message: &Message| {
            let mut texts = history.blocks_of(message).filter_map(Block::text);
            history.starts_turn(message) && texts.any(|text| id(self.stamp, text) == self.id)
        };
        let is_signed = history.blocks[self.block].json.get("signature").is_some();
        if !is_signed && let Some(opening) = later.iter().position(repeats_opening) {
            return starts(&later[opening + 1..]);
        }
        // The turn is unfinished, so the user's next message belongs to it and does not start a new one.
        let user_speaks_next = if own.from_user {
            !ends_its_message
        } else {
            later.first().is_some_and(|next| history.starts_turn(next))
        };
        all - usize::from(user_speaks_next)
    }
}

/// The place after the `compact` step that has this summary. If several have it, the one in the counted turn is
/// taken.
fn find_step(
    script: &Script,
    summary: &str,
    (counted_turn, latest): (usize, Option<Stamp>),
) -> Option<Stamp> {
    let begun = latest
        .filter(|stamp| stamp.turn == counted_turn)
        .map_or(counted_turn, |stamp| stamp.program);
    let steps = script
        .0
        .programs
        .iter()
        .enumerate()
        .filter_map(|(index, program)| {
            let step = program
                .ops
                .iter()
                .position(|op| op.summary() == Some(summary))?;
            Some((index, step))
        });
    let (program, step) = steps.min_by_key(|(program, _)| (*program != begun, *program < begun))?;
    let turn = if script.is_numbered(program) {
        program
    } else {
        counted_turn
    };
    Some(Stamp {
        turn,
        program,
        step: step + 1,
        forced: true,
    })
}
