//! Keeps the token count of a response: one iteration for each model call.

use crate::protocol::usage::{Iteration, Tokens};

pub(super) struct UsageCounter {
    pub iterations: Vec<Iteration>,
    /// The prompt of the executor's next call, split by how it is cached.
    prompt: Tokens,
    /// What the executor's call in progress has produced.
    output: u64,
    /// `max_tokens` holds for each call on its own.
    limit: u64,
}

impl UsageCounter {
    pub fn new(prompt: Tokens, limit: u64) -> Self {
        Self {
            iterations: Vec::new(),
            prompt,
            output: 0,
            limit,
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
            advisor: None,
        });
        self.prompt = Tokens {
            input: self.prompt.input + self.output,
            cache_read: self.prompt.cache_read + self.prompt.cache_written(),
            ..Tokens::default()
        };
        self.output = 0;
    }

    pub fn read_result(&mut self, tokens: u64) {
        self.prompt.input += tokens;
    }
}
