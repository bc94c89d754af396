//! Where play stands in an entry, and which of its ops the response has been through.

use std::ops::Range;

use mockvisor_script::program::{Op, Program};

use super::branches::Branches;
use crate::protocol::exchange::PlayedSteps;
use crate::request::Request;

pub(super) struct Cursor<'a> {
    program: &'a Program,
    /// The first op that has not played.
    next: usize,
    /// The op that is playing.
    playing: usize,
    /// The stretches of ops that have played. Each jump ends one.
    stretches: Vec<Range<usize>>,
    /// Where the stretch that is being played starts.
    start: usize,
    /// The ops that the request ruled out.
    skipped: Vec<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(program: &'a Program, start: usize) -> Self {
        Self {
            program,
            next: start,
            playing: start,
            stretches: Vec::new(),
            start,
            skipped: Vec::new(),
        }
    }

    pub fn program(&self) -> &'a Program {
        self.program
    }

    pub fn next(&self) -> usize {
        self.next
    }

    pub fn playing(&self) -> usize {
        self.playing
    }

    pub fn next_op(&self) -> Option<&'a Op> {
        self.program.ops.get(self.next)
    }

    pub fn is_at_end(&self) -> bool {
        self.program.ends_at(self.next)
    }

    /// The ops that are still to play, along the branches that this request takes.
    pub fn ahead(
        &self,
        request: &'a Request<'a>,
    ) -> impl Iterator<Item = (usize, &'a Op)> + use<'a> {
        Branches::new(self.program, request).path(self.next)
    }

    /// Moves past the next op and those that are parallel with it, and returns them.
    pub fn take_group(&mut self) -> Range<usize> {
        let group = self.next..self.program.group_ends[self.next];
        self.next = group.end;
        group
    }

    /// Leaves the rest of a group, from this op on, for a later response.
    pub fn put_back(&mut self, step: usize) {
        self.next = step;
    }

    /// Moves past this op. Those between here and there do not count as played.
    pub fn take(&mut self, step: usize) {
        self.jump_to(step);
        self.next += 1;
    }

    pub fn jump_to(&mut self, target: usize) {
        if target != self.next {
            self.stretches.push(self.start..self.next);
            (self.start, self.next) = (target, target);
        }
    }

    pub fn begin(&mut self, step: usize) {
        self.playing = step;
    }

    /// Records that the request ruled this op out.
    pub fn skip(&mut self, step: usize) {
        self.skipped.push(step);
    }

    /// What has played, for the transcript.
    pub fn finish(mut self, entry: usize) -> Vec<PlayedSteps> {
        self.stretches.push(self.start..self.next);
        self.skipped.sort_unstable();
        let stretch = |steps: Range<usize>| {
            let first = self.skipped.partition_point(|step| *step < steps.start);
            let skipped = self.skipped[first..]
                .iter()
                .take_while(|step| **step < steps.end);
            PlayedSteps {
                entry,
                skipped: skipped.copied().collect(),
                steps,
                varied_by: Vec::new(),
            }
        };
        self.stretches.into_iter().map(stretch).collect()
    }
}

/// Drops what was played after `step`.
pub(super) fn end_at(played: &mut Vec<PlayedSteps>, step: usize) {
    if let Some(last) = played.iter().position(|part| part.steps.contains(&step)) {
        played.truncate(last + 1);
        played[last].steps.end = step + 1;
    }
}
