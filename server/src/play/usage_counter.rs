//! Keeps the token count of a response: one iteration for each model call.

use mockvisor_script::step;

use super::scripted_usage;
use crate::protocol::ids::Digest;
use crate::protocol::stop_reason::StopReason;
use crate::protocol::usage::{Iteration, IterationKind, Tokens, Usage};

pub(super) struct UsageCounter {
    iterations: Vec<Iteration>,
    /// How much of the executor's output is thinking.
    thinking: u64,
    /// The counts of a `usage` step, which replace those that were worked out.
    scripted: Option<step::Usage>,
    /// The prompt of the executor's next call, split by how it is cached.
    prompt: Tokens,
    /// What the executor's call in progress has produced.
    output: u64,
    /// `max_tokens` holds for each call on its own.
    limit: u64,
    /// The executor, if its iterations are to name it.
    model: Option<String>,
    /// The executor answers in place of the model that the request names.
    pub is_fallback: bool,
    /// `None` if the request has no cache mark.
    pub caching: Option<Caching>,
}

/// What the calls after the first need to know of the cache.
#[derive(Clone, Copy)]
pub(super) struct Caching {
    /// The model's shortest cached prefix.
    pub minimum: u64,
    /// The hash of the request's whole prompt.
    pub prompt: Digest,
    /// The tokens of the tools and the system prompt that are cached by marks of their own.
    pub before_messages: u64,
    /// The tokens that are cached by the mark which the server put after the latest result.
    pub through_last_result: Option<u64>,
}

impl UsageCounter {
    pub fn new(
        prompt: Tokens,
        limit: u64,
        caching: Option<Caching>,
        model: Option<String>,
    ) -> Self {
        Self {
            iterations: Vec::new(),
            thinking: 0,
            scripted: None,
            prompt,
            output: 0,
            limit,
            model,
            is_fallback: false,
            caching,
        }
    }

    /// The input of the executor's call in progress that counts towards a rate limit.
    pub fn uncached_input(&self) -> u64 {
        self.prompt.uncached()
    }

    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(self.output)
    }

    pub fn produce(&mut self, tokens: u64) {
        self.output += tokens.min(self.room());
    }

    pub fn count_thinking(&mut self, tokens: u64) {
        self.thinking += tokens;
    }

    /// Adds a call of the advisor.
    pub fn add_call(&mut self, call: Iteration) {
        self.iterations.push(call);
    }

    pub fn script(&mut self, counts: &step::Usage) {
        self.scripted = Some(counts.clone());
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

    /// Ends the response, and puts its counts into `usage`.
    pub fn finish(&mut self, stop_reason: &StopReason, usage: &mut Usage) {
        self.end_last_call(stop_reason);
        usage.iterations = std::mem::take(&mut self.iterations);
        usage.thinking_tokens = self.thinking;
        if let Some(counts) = &self.scripted {
            scripted_usage::apply(counts, usage);
        }
    }

    /// A response that stops on a summary has no further call.
    fn end_last_call(&mut self, stop_reason: &StopReason) {
        let was_summarizing = self
            .iterations
            .last()
            .is_some_and(|last| last.kind == IterationKind::Compaction);
        if self.has_output() || !was_summarizing || *stop_reason != StopReason::Compaction {
            self.end_call();
        }
        if self.is_fallback
            && let Some(last) = self.iterations.last_mut()
        {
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
        let cache_read = self
            .caching
            .map_or(0, |caching| caching.before_messages)
            .min(left);
        self.prompt = Tokens {
            input: left - cache_read,
            cache_read,
            ..Tokens::default()
        };
    }

    /// Hands over to the counter of a fallback model, which reads `kept` tokens of the refusing model's output.
    /// Returns what the refusing model has used.
    pub fn hand_over(&mut self, mut successor: Self, kept: u64) -> Tokens {
        self.end_call();
        successor.iterations = std::mem::take(&mut self.iterations);
        successor.scripted = self.scripted.take();
        successor.prompt.input += kept;
        successor.is_fallback = true;
        *self = successor;
        let own = self
            .iterations
            .iter_mut()
            .filter(|call| call.kind == IterationKind::Executor);
        own.map(|call| {
            call.kind = IterationKind::Declined;
            call.tokens
        })
        .sum()
    }

    /// Adds a server tool's result to the prompt. If the request has any cache mark, the server puts one
    /// of five minutes after the result, and only the token that opens the reply is left uncached.
    pub fn read_result(&mut self, tokens: u64) {
        self.prompt.input += tokens;
        let cached = self.transcript() - 1;
        if let Some(caching) = self
            .caching
            .as_mut()
            .filter(|caching| cached >= caching.minimum)
        {
            self.prompt.cache_creation.ephemeral_5m_input_tokens += self.prompt.input - 1;
            self.prompt.input = 1;
            caching.through_last_result = Some(cached);
        }
    }
}
