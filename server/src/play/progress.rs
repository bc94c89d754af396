//! Keeps which ops a response has played, for the report of those that never did.

use std::ops::Range;

use crate::protocol::exchange::PlayedSteps;

/// The stretches of a program that one response has played. Each jump starts a new one.
pub(crate) struct Progress {
    entry: usize,
    closed: Vec<Range<usize>>,
    /// Where the stretch that is being played starts.
    start: usize,
    /// The ops that the request ruled out, in the order of play.
    pub skipped: Vec<usize>,
}

impl Progress {
    pub fn new(entry: usize, start: usize) -> Self {
        Self {
            entry,
            closed: Vec::new(),
            start,
            skipped: Vec::new(),
        }
    }

    /// The ops before `end` have played, and play goes on at `target`.
    pub fn jump(&mut self, end: usize, target: usize) {
        if end != target {
            self.closed.push(self.start..end);
            self.start = target;
        }
    }

    /// Ends the last stretch before `end`.
    pub fn finish(mut self, end: usize) -> Vec<PlayedSteps> {
        self.closed.push(self.start..end);
        self.skipped.sort_unstable();
        let stretch = |steps: Range<usize>| {
            let first = self.skipped.partition_point(|step| *step < steps.start);
            let skipped = self.skipped[first..]
                .iter()
                .take_while(|step| **step < steps.end);
            PlayedSteps {
                entry: self.entry,
                skipped: skipped.copied().collect(),
                steps,
                varied_by: Vec::new(),
            }
        };
        self.closed.into_iter().map(stretch).collect()
    }
}

/// Drops what was played after `step`.
pub(super) fn end_at(played: &mut Vec<PlayedSteps>, step: usize) {
    if let Some(last) = played.iter().position(|part| part.steps.contains(&step)) {
        played.truncate(last + 1);
        played[last].steps.end = step + 1;
    }
}
