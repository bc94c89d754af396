//! Prompt caching: which prefixes are stored, and until when.

use super::bounded::Bounded;
use crate::limits::MAX_CACHE_ENTRIES;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::protocol::usage::Tokens;

/// How many positions a breakpoint searches for a stored prefix, its own included.
const LOOKBACK: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ttl {
    FiveMinutes,
    OneHour,
}

impl Ttl {
    pub fn of(setting: &Json) -> Self {
        if setting.text("ttl") == Some("1h") {
            Ttl::OneHour
        } else {
            Ttl::FiveMinutes
        }
    }

    fn ms(self) -> u64 {
        match self {
            Ttl::FiveMinutes => 5 * 60_000,
            Ttl::OneHour => 60 * 60_000,
        }
    }
}

/// A prompt up to one of its parts.
#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    pub digest: Digest,
    pub tokens: u64,
    /// Set if the part is a breakpoint.
    pub mark: Option<Ttl>,
}

#[derive(Clone, Copy)]
pub(crate) struct Stored {
    tokens: u64,
    ttl: Ttl,
    used_ms: u64,
}

#[derive(Clone)]
pub(crate) struct Cache(Bounded<Digest, Stored>);

impl Default for Cache {
    fn default() -> Self {
        Self(Bounded::new(MAX_CACHE_ENTRIES))
    }
}

/// What one response would write. It only takes effect if that response is served.
#[derive(Clone, Default)]
pub(crate) struct Writes(Vec<(Digest, Stored)>);

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Stores a prompt of so many tokens, from now on.
    pub fn add(&mut self, digest: Digest, tokens: u64, ttl: Ttl, now_ms: u64) {
        self.0.push((
            digest,
            Stored {
                tokens,
                ttl,
                used_ms: now_ms,
            },
        ));
    }
}

impl Cache {
    /// Divides a prompt of `total` tokens into what is read, written and neither.
    pub fn split(
        &self,
        prefixes: &[Prefix],
        total: u64,
        minimum: u64,
        now_ms: u64,
        writes: &mut Writes,
    ) -> Tokens {
        let breakpoints = prefixes
            .iter()
            .enumerate()
            .filter_map(|(index, prefix)| Some((index, prefix.mark?)));
        let searched = breakpoints
            .clone()
            .flat_map(|(index, _)| (index + 1).saturating_sub(LOOKBACK)..=index);
        let stored =
            |index: usize| Some((index, self.live(prefixes[index].digest, now_ms, writes)?));
        let hit = searched.filter_map(stored).max_by_key(|(index, _)| *index);

        let mut tokens = Tokens::default();
        if let Some((index, stored)) = hit {
            tokens.cache_read = stored.tokens.min(total);
            writes.add(prefixes[index].digest, stored.tokens, stored.ttl, now_ms);
        }
        let mut covered = tokens.cache_read;
        for (index, ttl) in breakpoints.filter(|(index, _)| prefixes[*index].tokens >= minimum) {
            let prefix = prefixes[index];
            if hit.is_some_and(|(hit, _)| hit == index) {
                continue;
            }
            let written = prefix.tokens.min(total).saturating_sub(covered);
            covered += written;
            match ttl {
                Ttl::FiveMinutes => tokens.cache_creation.ephemeral_5m_input_tokens += written,
                Ttl::OneHour => tokens.cache_creation.ephemeral_1h_input_tokens += written,
            }
            writes.add(prefix.digest, prefix.tokens, ttl, now_ms);
        }
        Tokens {
            input: total - covered,
            ..tokens
        }
    }

    fn live(&self, digest: Digest, now_ms: u64, writes: &Writes) -> Option<Stored> {
        let just_written = writes
            .0
            .iter()
            .rfind(|(written, _)| *written == digest)
            .map(|(_, stored)| stored);
        just_written
            .or(self.0.get(&digest))
            .filter(|stored| now_ms < stored.used_ms + stored.ttl.ms())
            .copied()
    }

    pub fn commit(&mut self, writes: Writes) {
        for (digest, stored) in writes.0 {
            self.0.insert(digest, stored, 1);
        }
    }
}
