//! What the fake has served, so that it knows its own text when a history brings it back.
//!
//! A call's id says where in the script it stands, but a text has no id.

use std::sync::Arc;

use super::bounded::Bounded;
use crate::limits::{MAX_QUOTABLE_ANSWERS, MAX_REMEMBERED_ANSWERS, MAX_TURNS_OF_ONE_TEXT};
use crate::protocol::ids::Digest;

#[derive(Clone)]
pub(crate) struct ServedAnswers {
    /// The turns in which each text was served, and those in which each user message was answered, in order.
    turns: Bounded<Digest, Vec<usize>>,
    pauses: Bounded<Digest, Pause>,
    quotes: Arc<Vec<Quote>>,
    /// The furthest turn that any conversation has reached.
    pub furthest_turn: Option<usize>,
}

/// Where a paused response goes on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pause {
    pub program: usize,
    pub next: usize,
}

/// The end of an answer, which an app's summary of the conversation may hold.
#[derive(Clone, PartialEq)]
pub(crate) struct Quote {
    pub text: Arc<str>,
    /// The turn that follows such a summary.
    pub next_turn: usize,
}

/// One thing to remember.
#[derive(Clone)]
pub(crate) enum Memory {
    Turn { key: Digest, turn: usize },
    Pause { key: Digest, pause: Pause },
    Quote(Quote),
}

impl Default for ServedAnswers {
    fn default() -> Self {
        Self {
            turns: Bounded::new(MAX_REMEMBERED_ANSWERS),
            pauses: Bounded::new(MAX_REMEMBERED_ANSWERS),
            quotes: Arc::default(),
            furthest_turn: None,
        }
    }
}

impl ServedAnswers {
    pub fn turns(&self, key: Digest) -> &[usize] {
        self.turns.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn pause(&self, key: Digest) -> Option<Pause> {
        self.pauses.get(&key).copied()
    }

    pub fn quotes(&self) -> &[Quote] {
        &self.quotes
    }

    /// A request that adds nothing new leaves the state alone, which is faster.
    pub fn knows(&self, memory: &Memory) -> bool {
        match memory {
            Memory::Turn { key, turn } => self.turns(*key).binary_search(turn).is_ok(),
            Memory::Pause { key, pause } => self.pause(*key) == Some(*pause),
            Memory::Quote(quote) => self.quotes.contains(quote),
        }
    }

    pub(super) fn remember(&mut self, memory: Memory) {
        if self.knows(&memory) {
            return;
        }
        match memory {
            Memory::Turn { key, turn } => {
                let mut turns = self.turns(key).to_vec();
                if turns.len() == MAX_TURNS_OF_ONE_TEXT {
                    turns.remove(0);
                }
                turns.insert(turns.partition_point(|earlier| *earlier < turn), turn);
                let weight = turns.len();
                self.turns.insert(key, turns, weight);
                self.furthest_turn = self.furthest_turn.max(Some(turn));
            }
            Memory::Pause { key, pause } => self.pauses.insert(key, pause, 1),
            Memory::Quote(quote) => {
                let quotes = Arc::make_mut(&mut self.quotes);
                if quotes.len() == MAX_QUOTABLE_ANSWERS {
                    quotes.remove(0);
                }
                quotes.push(quote);
            }
        }
    }
}
