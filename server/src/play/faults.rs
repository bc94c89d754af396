//! Decides whether a `fail` or a `cut` spoils this attempt.
//!
//! Attempts are counted for each conversation and step, and the count starts again once the response has been
//! served. Two things make that harder. A retry may have a shorter history than the attempt that failed. And
//! parallel callers with the same words share a count, so without care one of them could get every failure.

use std::time::{Duration, Instant};

use mockvisor_script::step::Fail;

use super::caller::Caller;
use super::context::Context;
use super::effects::Fault;
use crate::protocol::ids::Digest;
use crate::request::digest;
use crate::state::Change;
use crate::state::faults::{Attempts, SpoiledRequest};

/// Identical requests that are closer together than this may come from parallel callers.
const BURST: Duration = Duration::from_secs(10);

/// One attempt at a response.
pub(super) struct Attempt<'a> {
    context: Context<'a>,
    /// Whose count it uses: its own, or that of the longer request which it retries.
    conversation: Digest,
    longer: Option<&'a SpoiledRequest>,
    /// `None` where requests take turns, so that each follows on from the one before.
    caller: Option<Caller>,
    /// Those that the response came past, each with its step.
    faults: &'a [(usize, Fault)],
}

pub(super) struct Spoiled<'a> {
    pub step: usize,
    pub fault: &'a Fault,
    /// This fault spoils no more attempts.
    pub is_last: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(
        context: Context<'a>,
        conversation: Digest,
        caller: Option<Caller>,
        faults: &'a [(usize, Fault)],
    ) -> Self {
        let mut attempt = Self {
            context,
            conversation,
            longer: None,
            caller,
            faults,
        };
        if let Some(longer) = attempt.longer_request() {
            attempt.conversation = longer.conversation;
            attempt.longer = Some(longer);
        }
        attempt
    }

    /// The first fault that has attempts left to spoil. If none has any, the response is whole.
    pub fn make(&self, changes: &mut Vec<Change>, notes: &mut Vec<String>) -> Option<Spoiled<'a>> {
        let retries = self.caller.map_or(0, |caller| caller.retries);
        let mut failures_due = 0u32;
        let mut passed = Vec::new();
        for (step, fault) in self.faults {
            let key = self.key(self.conversation, *step);
            let before = self.context.state.faults.attempts(key);
            let (spoiled, is_repeat) = match before {
                Some(Attempts::Failing { spoiled, is_repeat }) => (spoiled, is_repeat),
                Some(Attempts::Served {
                    unsure_since: Some(since),
                }) => (0, self.is_in_burst(since)),
                Some(Attempts::UsedUp { since }) if self.is_in_burst(since) => {
                    notes.push(self.used_up_note(*step));
                    continue;
                }
                _ => (0, false),
            };
            failures_due = failures_due.saturating_add(fault.times());
            let has_had_its_share = before.is_some() && retries >= failures_due;
            if spoiled < fault.times() && !has_had_its_share {
                changes.push(Change::CountAttempts {
                    fault: key,
                    before,
                    after: Attempts::Failing {
                        spoiled: spoiled + 1,
                        is_repeat,
                    },
                });
                changes.extend(self.keep_request(key, fault));
                return Some(Spoiled {
                    step: *step,
                    fault,
                    is_last: spoiled + 1 == fault.times(),
                });
            }
            let unsure_since = self
                .caller
                .filter(|_| retries == 0)
                .map(|caller| caller.arrived.at);
            let after = match unsure_since {
                Some(since) if is_repeat => Attempts::UsedUp { since },
                _ => Attempts::Served { unsure_since },
            };
            passed.push(Change::CountAttempts {
                fault: key,
                before,
                after,
            });
        }
        changes.append(&mut passed);
        None
    }

    /// Starts every count again, in place of the one that [`Self::make`] has just raised.
    pub fn start_again(&self, changes: &mut Vec<Change>) {
        changes.retain(|change| !matches!(change, Change::CountAttempts { .. }));
        for (step, _) in self.faults {
            let fault = self.key(self.conversation, *step);
            changes.push(Change::CountAttempts {
                fault,
                before: self.context.state.faults.attempts(fault),
                after: Attempts::Served { unsure_since: None },
            });
        }
    }

    fn key(&self, conversation: Digest, step: usize) -> Digest {
        conversation
            .with_number(self.context.program as u64)
            .with_number(step as u64)
    }

    fn is_in_burst(&self, since: Instant) -> bool {
        self.caller
            .is_some_and(|caller| caller.arrived.at < since + BURST)
    }

    fn used_up_note(&self, step: usize) -> String {
        let program = self.context.script.0.programs.get(self.context.program);
        let path = program.and_then(|program| program.paths.get(step));
        format!(
            "The fault at {} did not play. It has just played twice for these same messages, and the fake cannot \
             tell a new caller from a retry. To have each caller fail, give each its own words or sandbox.",
            path.map_or("this step", String::as_str)
        )
    }

    /// The request that has failed at one of these steps, and of which this one is a shorter form.
    fn longer_request(&self) -> Option<&'a SpoiledRequest> {
        let Context {
            state,
            request,
            prompt,
            ..
        } = self.context;
        let is_failing = |(step, _): &(usize, Fault)| {
            let attempts = state.faults.attempts(self.key(self.conversation, *step));
            matches!(attempts, Some(Attempts::Failing { .. }))
        };
        if self.faults.is_empty() || self.caller.is_none() || self.faults.iter().any(is_failing) {
            return None;
        }
        let failed_here = |key: Digest| {
            let failed = state.faults.awaiting_retry(key)?;
            let mut keys = self
                .faults
                .iter()
                .map(|(step, _)| self.key(failed.conversation, *step));
            keys.any(|key| key == failed.fault).then_some(failed)
        };
        let has_fewer_blocks =
            |failed: &SpoiledRequest| request.history.blocks.len() < failed.blocks;
        // Two conversations of about the same size are not a long and a short form of one.
        let is_smaller = |failed: &SpoiledRequest| prompt.tokens * 10 <= failed.tokens * 9;
        let with_same_words = failed_here(digest::last_words(&request.history)).filter(|failed| {
            has_fewer_blocks(failed)
                || is_smaller(failed) && failed.system_prompt == self.system_prompt()
        });
        with_same_words.or_else(|| {
            failed_here(self.too_large_key())
                .filter(|failed| has_fewer_blocks(failed) || is_smaller(failed))
        })
    }

    /// Keeps this request under its last words. One that was too large may lose even those, so it is also kept
    /// under its entry.
    fn keep_request(&self, key: Digest, fault: &Fault) -> Vec<Change> {
        let Context {
            request,
            prompt,
            place,
            ..
        } = self.context;
        if self.caller.is_none() {
            return Vec::new();
        }
        let mut keys = vec![digest::last_words(&request.history)];
        if matches!(fault, Fault::Fail(fail) if says_too_large(fail)) {
            keys.push(self.too_large_key());
        }
        let request = self.longer.copied().map_or_else(
            || SpoiledRequest {
                conversation: self.conversation,
                fault: key,
                turn: place.turn,
                system_prompt: self.system_prompt(),
                blocks: request.history.blocks.len(),
                tokens: prompt.tokens,
            },
            |longer| SpoiledRequest {
                fault: key,
                ..longer
            },
        );
        keys.into_iter()
            .map(|key| Change::KeepSpoiled { key, request })
            .collect()
    }

    fn too_large_key(&self) -> Digest {
        Digest::default().with_number(self.context.program as u64)
    }

    fn system_prompt(&self) -> Digest {
        digest::of_field(self.context.request, "system").unwrap_or_default()
    }
}

fn says_too_large(fail: &Fail) -> bool {
    let message = fail.message.as_deref().unwrap_or_default();
    let is_about_size = ["too long", "too large", "exceed"]
        .iter()
        .any(|words| message.contains(words));
    fail.status == 413 || fail.status == 400 && is_about_size
}
