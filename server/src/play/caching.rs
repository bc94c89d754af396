//! The executor's use of the prompt cache: for the request's marks, and for those that the server adds.

use super::context::Context;
use super::player::Player;
use super::usage_counter::{Caching, UsageCounter};
use crate::prompt::cache_keys;
use crate::state::cache::{Ttl, Writes};

impl Context<'_> {
    /// A counter for this model's calls, with its prompt looked up in the cache.
    pub(super) fn usage_counter(&self, cache_writes: &mut Writes) -> UsageCounter {
        let Self {
            state,
            prompt,
            request,
            model,
            ..
        } = *self;
        let prefixes = cache_keys::executor_prefixes(prompt);
        let minimum = model.cache_minimum;
        let input = state.cache.split(
            &prefixes,
            prompt.tokens,
            minimum,
            state.now_ms,
            cache_writes,
        );
        let caching = prefixes.last().map(|whole| {
            let before_messages = &prefixes[..prefixes.len() - prompt.parts.len()];
            let marked = before_messages
                .iter()
                .rfind(|prefix| prefix.mark.is_some() && prefix.tokens >= minimum);
            Caching {
                minimum,
                prompt: whole.digest,
                before_messages: marked.map_or(0, |prefix| prefix.tokens),
                through_last_result: None,
            }
        });
        let limit = request.body.count("max_tokens").unwrap_or(0);
        let named = request.body.get("fallbacks").map(|_| model.id.clone());
        let mut counter = UsageCounter::new(input, limit, caching, named);
        counter.is_fallback = self.skipped_models > 0;
        counter
    }
}

impl Player<'_> {
    /// Stores the prefix that ends in the response's last server result, for the next request to read.
    pub(super) fn cache_last_result(&mut self) {
        let Some(Caching {
            prompt,
            through_last_result: Some(tokens),
            ..
        }) = self.counter.caching
        else {
            return;
        };
        let Some(last) = self
            .output
            .blocks()
            .iter()
            .rposition(|block| block.content.is_server_result())
        else {
            return;
        };
        let digest = self
            .output
            .read(..=last, &self.context.fake.sealer, |output| {
                output
                    .iter()
                    .fold(prompt, cache_keys::with_block_as_written)
            });
        let now_ms = self.context.state.now_ms + self.output.elapsed_ms();
        self.effects
            .cache_writes
            .add(digest, tokens, Ttl::FiveMinutes, now_ms);
    }
}
