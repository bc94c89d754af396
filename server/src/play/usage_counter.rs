//! Keeps the token count of a response: one iteration for each model call.

use crate::protocol::stop_reason::StopReason;
use crate::protocol::usage::{Iteration, IterationKind, Tokens};

pub(super) struct UsageCounter {
    pub iterations: Vec<Iteration>,
    /// The prompt of the executor's next call, split by how it is cached.
    prompt: Tokens,
    /// What the executor's call in progress has produced.
    output: u64,
    /// `max_tokens` holds for each call on its own.
    limit: u64,
    /// The executor, if its iterations are to name it.
    pub model: Option<String>,
}

impl UsageCounter {
    pub fn new(prompt: Tokens, limit: u64) -> Self {
        Self {
            iterations: Vec::new(),
            prompt,
            output: 0,
            limit,
            model: None,
        }
    }

    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(self.output)
    }

    pub fn produce(&mut self, tokens: u64) {
        self.output += tokens.min(self.room());
    }

    pub fn has_output(&self) -> bool {
        self.output > 0
    }

    /// Everything that the executor has read and written so far.
    pub fn transcript(&self) -> u64 {
        self.prompt.input + self.prompt.cache_read + self.prompt.cache_written() + self.output
    }

    /// Ends the executor's call. Its next one reads this one's output, and what this one cached.
    pub fn end_call(&mut self) {
        self.iterations.push(Iteration {
            tokens: Tokens {
                output: self.output,
                ..self.prompt
            },
            kind: IterationKind::Executor,
            model: self.model.clone(),
        });
        self.prompt = Tokens {
            input: self.prompt.input + self.output,
            cache_read: self.prompt.cache_read + self.prompt.cache_written(),
            ..Tokens::default()
        };
        self.output = 0;
    }

    /// Ends the response. One that stops on a summary has no further call.
    pub fn end_last_call(&mut self, stop_reason: Option<&StopReason>) {
        let was_summarizing = self
            .iterations
            .last()
            .is_some_and(|last| last.kind == IterationKind::Compaction);
        if self.has_output() || !was_summarizing || stop_reason != Some(&StopReason::Compaction) {
            self.end_call();
        }
        let has_taken_over = self
            .iterations
            .iter()
            .any(|call| call.kind == IterationKind::Declined);
        if has_taken_over && let Some(last) = self.iterations.last_mut() {
            last.kind = IterationKind::Fallback;
        }
    }

    /// A call of its own reads the transcript and writes a summary. The prompt then has `left` tokens.
    pub fn compact(&mut self, summary: u64, left: u64) {
        if self.has_output() {
            self.end_call();
        }
        let tokens = Tokens {
            output: summary,
            ..self.prompt
        };
        self.iterations.push(Iteration {
            tokens,
            kind: IterationKind::Compaction,
            model: None,
        });
        self.prompt = Tokens {
            input: left,
            ..Tokens::default()
        };
    }

    /// The executor has refused, and the one that `successor` counts for goes on.
    pub fn hand_over(&mut self, mut successor: Self) {
        self.end_call();
        successor.iterations = std::mem::take(&mut self.iterations);
        for iteration in &mut successor.iterations {
            if iteration.kind == IterationKind::Executor {
                iteration.kind = IterationKind::Declined;
            }
        }
        *self = successor;
    }

    pub fn read_result(&mut self, tokens: u64) {
        self.prompt.input += tokens;
    }
}
