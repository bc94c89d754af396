//! Per-model rate limits: buckets that refill evenly over a minute of virtual time.

use std::collections::BTreeMap;

use mockvisor_script::settings::RateLimit;

use crate::protocol::usage::Tokens;

const MINUTE_MS: u64 = 60_000;
/// What the headers show for a limit that the script does not set.
pub(crate) const AMPLE: u64 = 10_000_000;

/// Requests, input tokens and output tokens.
type Amounts = [u64; 3];
pub(crate) const UNITS: [&str; 3] = ["requests", "input tokens", "output tokens"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Limiter(BTreeMap<String, Debt>);

/// What has been used and not yet refilled. It is multiplied by the milliseconds of a minute, so that refilling
/// needs no fractions.
#[derive(Clone, Copy, PartialEq)]
struct Debt {
    scaled: Amounts,
    as_of_ms: u64,
}

pub(crate) struct Exceeded {
    pub limit: u64,
    pub unit: &'static str,
    pub wait_ms: u64,
}

impl Exceeded {
    /// For a note.
    pub fn sentence(&self, model: &str) -> String {
        format!(
            "{model} is over its limit of {} {} a minute.",
            self.limit, self.unit
        )
    }
}

/// One limit, as the headers tell it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quota {
    pub limit: u64,
    pub remaining: u64,
    pub full_at_ms: u64,
}

fn caps(limit: RateLimit) -> [Option<u64>; 3] {
    [limit.requests, limit.input_tokens, limit.output_tokens].map(|cap| cap.map(u64::from))
}

impl Limiter {
    fn debt(&self, model: &str, limit: RateLimit, now_ms: u64) -> Amounts {
        let Some(debt) = self.0.get(model) else {
            return [0; 3];
        };
        let elapsed = now_ms.saturating_sub(debt.as_of_ms);
        let refilled =
            caps(limit).map(|cap| cap.map_or(u64::MAX, |cap| cap.saturating_mul(elapsed)));
        std::array::from_fn(|unit| debt.scaled[unit].saturating_sub(refilled[unit]))
    }

    /// Output is not known beforehand, so a call is let in while one token of it is left.
    pub fn admit(
        &self,
        model: &str,
        limit: RateLimit,
        input: u64,
        now_ms: u64,
    ) -> Result<(), Exceeded> {
        let debt = self.debt(model, limit, now_ms);
        let exceeded = caps(limit)
            .into_iter()
            .enumerate()
            .filter_map(|(unit, cap)| {
                let needed = debt[unit].saturating_add([1, input, 1][unit] * MINUTE_MS);
                let excess = needed
                    .checked_sub(cap? * MINUTE_MS)
                    .filter(|excess| *excess > 0)?;
                Some(Exceeded {
                    limit: cap?,
                    unit: UNITS[unit],
                    wait_ms: excess.div_ceil(cap?.max(1)).min(MINUTE_MS),
                })
            });
        exceeded
            .max_by_key(|exceeded| exceeded.wait_ms)
            .map_or(Ok(()), Err)
    }

    /// Counts one request that has used these tokens.
    pub fn charge(&mut self, model: &str, limit: RateLimit, used: Tokens, now_ms: u64) {
        if limit == RateLimit::default() {
            return;
        }
        let used = [1, used.uncached(), used.output];
        let (debt, caps) = (self.debt(model, limit, now_ms), caps(limit));
        // A bucket empties but never goes below empty, so a minute's wait is always enough.
        let scaled = std::array::from_fn(|unit| {
            debt[unit]
                .saturating_add(used[unit].saturating_mul(MINUTE_MS))
                .min(caps[unit].unwrap_or(0) * MINUTE_MS)
        });
        self.0.insert(
            model.to_owned(),
            Debt {
                scaled,
                as_of_ms: now_ms,
            },
        );
    }

    pub fn quotas(&self, model: &str, limit: RateLimit, now_ms: u64) -> [Quota; 3] {
        let (debt, caps) = (self.debt(model, limit, now_ms), caps(limit));
        std::array::from_fn(|unit| {
            let limit = caps[unit].unwrap_or(AMPLE);
            let remaining = limit.saturating_sub(debt[unit].div_ceil(MINUTE_MS));
            Quota {
                limit,
                remaining,
                full_at_ms: now_ms + debt[unit].div_ceil(limit.max(1)),
            }
        })
    }
}
