//! A place in the script, and how sure the fake is of it.

use mockvisor_script::program::Program;

use crate::protocol::ids::Stamp;
use crate::request::history::{Block, History, Message};

/// Where in the script a response starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// Counted from 0.
    pub turn: usize,
    /// `None` if the script has no answer for this turn.
    pub program: Option<usize>,
    /// The first op that has not played.
    pub next: usize,
    /// The history ends with a response that the script paused.
    pub paused: bool,
    /// The index of the message whose words, after a tool's result, made this entry take the turn over.
    pub interruption: Option<usize>,
    pub found_by: FoundBy,
    pub doubt: Option<Doubt>,
}

/// What told the turn's number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FoundBy {
    Counting,
    CallId,
    Bookmark,
    Token,
    Answer,
    Quote,
    FailedRequest,
    Arrival,
}

/// Why another place might be the right one. Each gets a note, so that no wrong step plays in silence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    /// The history fits this other turn as well.
    AlsoFits(usize),
    /// The history has answers, but the fake knows none of them.
    ForeignAnswers,
    /// The history is new, but may be a summary of an earlier conversation.
    MayBeSummary,
    /// The request quotes an answer, after which this turn comes.
    Quotes(usize),
    /// The words after a tool's result match the entry that is playing already.
    MatchesOwnEntry,
}

impl Place {
    /// The start of an entry.
    pub(super) fn start(turn: usize, program: Option<usize>, found_by: FoundBy) -> Self {
        Self {
            turn,
            program,
            next: 0,
            paused: false,
            interruption: None,
            found_by,
            doubt: None,
        }
    }

    /// The messages from the one that started this entry on.
    pub(super) fn messages<'h>(&self, history: &'h History) -> &'h [Message] {
        match self.interruption {
            Some(index) => &history.messages[index..],
            None => history.current_turn(),
        }
    }

    /// What the user said to start this entry.
    pub(super) fn user_text<'a>(&self, history: &History<'a>) -> &'a str {
        match self.interruption {
            Some(index) => words_of(history, &history.messages[index]),
            None => history.user_text(),
        }
    }

    /// The note for its doubt, if it has one.
    pub(super) fn note(&self) -> Option<String> {
        const FIX: &str = "To be sure, choose the entry with `when`, or set `in_order: true`.";
        let turn = self.turn + 1;
        Some(match self.doubt? {
            Doubt::AlsoFits(other) => format!(
                "The fake cannot tell the turn: this history fits turn {turn}, which played, and also turn {}. {FIX}",
                other + 1
            ),
            Doubt::ForeignAnswers => format!(
                "The fake served none of the answers in this history, so it cannot tell whether earlier turns \
                 were removed. It counted the messages, and played turn {turn}. {FIX}"
            ),
            Doubt::MayBeSummary => format!(
                "This request holds no earlier answer, so it played turn 1. The fake cannot tell a new \
                 conversation from an old one whose history was removed. {FIX}"
            ),
            Doubt::Quotes(next) if next == self.turn => format!(
                "This request quotes an earlier answer, as a summary does, so turn {turn} played. {FIX}"
            ),
            Doubt::Quotes(next) => format!(
                "This request quotes an earlier answer, as a summary does. But turn {} has no entry of its own, \
                 so turn {turn} played. {FIX}",
                next + 1
            ),
            Doubt::MatchesOwnEntry => {
                "The words after the tool's result match the entry that is playing. They \
                were taken for a reminder, so the entry did not start again."
                    .into()
            }
        })
    }
}

/// The last text of a message that is not blank.
pub(super) fn words_of<'a>(history: &History<'a>, message: &Message) -> &'a str {
    let mut texts = history.blocks_of(message).filter_map(Block::text);
    texts.rfind(|text| !text.trim().is_empty()).unwrap_or("")
}

/// The first op that has not played, after these calls in the order of the history.
pub(super) fn after_calls(program: &Program, calls: impl Iterator<Item = Stamp>) -> Option<usize> {
    let after = |call: Stamp| call.step + usize::from(!call.forced);
    let group_of = |call: Stamp| program.group_ends.get(call.step);
    let furthest = calls.reduce(|furthest, call| {
        // A client may reorder parallel calls. Any other step back is a new round of a loop.
        let is_new_round = program.loops && group_of(call) != group_of(furthest);
        if is_new_round || after(call) > after(furthest) {
            call
        } else {
            furthest
        }
    });
    furthest.map(after)
}
