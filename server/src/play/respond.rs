//! Decides whether a played message is served: the rate limit or a scripted fault may come first.

use super::events::Response;
use super::in_order::{self, Advance};
use super::place::Place;
use super::player::{self, Context, Fault, Played};
use super::rendered::Rendered;
use super::variation::{DueVariations, Varied};
use super::{bookmark, entry, progress, schema};
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::protocol::cut::Cut;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::Digest;
use crate::protocol::message::Message;
use crate::protocol::stop_reason::StopReason;
use crate::request::digest;
use crate::rule_catalog::RuleId;
use crate::rules::{Purpose, Violation};
use crate::script::Script;
use crate::script::program::{Op, Program};
use crate::script::step::Fail;
use crate::state::fingerprints::Fingerprint;
use crate::state::rate_limit::{Exceeded, Quota};
use crate::state::{Change, State};

/// Everything that comes of one request.
pub(crate) struct Outcome {
    pub result: Result<Served, Failure>,
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    pub played: Vec<PlayedSteps>,
}

pub(crate) struct Served {
    pub response: Response,
    pub quotas: [Quota; 3],
    /// To be kept under the message's id, for cache diagnostics.
    pub fingerprint: Option<Fingerprint>,
}

pub(crate) enum Failure {
    Refused(Violation),
    Scripted(Fail),
    RateLimited(Exceeded, [Quota; 3]),
}

impl Outcome {
    fn failed(failure: Failure, changes: Vec<Change>) -> Self {
        Self {
            result: Err(failure),
            changes,
            notes: Vec::new(),
            played: Vec::new(),
        }
    }

    fn refused(violation: Violation) -> Self {
        Self::failed(Failure::Refused(violation), Vec::new())
    }
}

/// Answers a request that the rules have accepted.
pub(crate) fn respond(
    fake: &Fake,
    script: &Script,
    state: &State,
    prompt: &Prompt,
    fallbacks: &[Prompt],
    place: Place,
    purpose: Purpose,
) -> Outcome {
    let Prompt { request, model, .. } = *prompt;
    let is_in_order = script.file().in_order;
    // A summary on demand needs no entry of the script.
    let summarizing = request.body.get("compaction").map(|_| bookmark::NO_PROGRAM);
    let Some(program) = place.program.or(summarizing) else {
        let message = entry::no_answer(script, request, place.turn);
        return Outcome::refused(Violation::new(RuleId::ScriptNoAnswer, "", message));
    };
    let mut conversation = digest::conversation(request, script.0.digest.with_number(fake.seed));
    let asked = conversation.asked;
    if is_in_order {
        // Identical requests get ids of their own, and any request is an attempt at a fault.
        conversation.whole = conversation.whole.with_number(state.arrivals.served);
        conversation.asked = script.0.digest;
    }
    let rendered = match Rendered::of(script, request, place) {
        Ok(rendered) => rendered,
        Err(violation) => return Outcome::refused(violation),
    };
    let in_batch = purpose == Purpose::BatchItem;
    let variations = if purpose == Purpose::Message && !script.file().vary.is_empty() {
        DueVariations::find(script, state, program, asked.with(&model.id))
    } else {
        DueVariations::default()
    };
    let context = Context {
        fake,
        script,
        state,
        prompt,
        request,
        model,
        sent: request,
        fallbacks,
        place,
        program,
        rendered: &rendered,
        conversation: conversation.whole,
        in_batch,
        variations: &variations,
        skipped_models: 0,
    }
    .routed();
    let model = context.model;
    let Played {
        mut message,
        mut effects,
        mut steps,
        next,
    } = match player::play(context) {
        Ok(played) => played,
        Err(violation) => return Outcome::refused(violation),
    };

    match schema::review::review(context, &message) {
        Ok(notes) => effects.notes.extend(notes),
        Err(violation) => return Outcome::refused(violation),
    }

    let limit = script.rate_limit(model);
    let first_call = message.usage.first();
    let first_input = first_call.uncached();
    if !in_batch
        && let Err(exceeded) = state
            .limiter
            .admit(&model.id, limit, first_input, state.now_ms)
    {
        let changes = vec![Change::AdvanceClock {
            ms: exceeded.wait_ms,
        }];
        let quotas = state.limiter.quotas(&model.id, limit, state.now_ms);
        return Outcome::failed(Failure::RateLimited(exceeded, quotas), changes);
    }

    let faults_key = conversation.asked.with_number(program as u64);
    let (fault, mut changes) = next_fault(state, faults_key, &effects.faults);
    let cut =
        match fault {
            Some((step, Fault::Fail(fail))) => {
                changes.extend(fail.retry_after_ms.map(|ms| Change::AdvanceClock { ms }));
                // With `in_order`, an entry that ends in a `fail` has no response to serve after it.
                let is_last_attempt =
                    state.attempts(faults_key.with_number(*step as u64)) + 1 == fail.times;
                if is_in_order
                    && is_last_attempt
                    && message.blocks.is_empty()
                    && script.0.programs[program].ends_at(step + 1)
                {
                    changes.extend(effects.faults.iter().map(|(step, fault)| {
                        Change::CountAttempts {
                            fault: faults_key.with_number(*step as u64),
                            before: fault.times(),
                            after: 0,
                        }
                    }));
                    let used = Advance {
                        entry: program,
                        next: step + 1,
                        paused: false,
                    };
                    changes.push(in_order::advance(script, &state.arrivals, used));
                }
                let played = PlayedSteps {
                    entry: program,
                    steps: *step..step + 1,
                    ..PlayedSteps::default()
                };
                return Outcome {
                    played: vec![played],
                    ..Outcome::failed(Failure::Scripted(fail.clone()), changes)
                };
            }
            Some((step, Fault::Cut(cut, at))) => {
                progress::end_at(&mut steps, *step);
                Some(Cut {
                    how: cut.how,
                    at: *at,
                    status: cut.status.unwrap_or(529),
                })
            }
            None => None,
        };

    let varied = match cut {
        None => variations.vary(script, state, request, &mut message, effects.added),
        Some(_) => Varied::default(),
    };
    if varied.is_spoiled {
        // The script's own faults start again only after a whole response.
        changes.clear();
    }
    changes.extend(varied.change);
    if let Some(first) = steps.first_mut() {
        first.varied_by = varied.by;
    }
    if let Some(fail) = varied.fail {
        return Outcome {
            played: steps,
            ..Outcome::failed(Failure::Scripted(fail), changes)
        };
    }

    if is_in_order
        && cut.is_none()
        && !varied.is_spoiled
        && place.program.is_some()
        && request.body.count("max_tokens") != Some(0)
    {
        let used = Advance {
            entry: program,
            next: next_in_order(&script.0.programs[program], next, &message),
            paused: message.stop_reason == StopReason::PauseTurn,
        };
        changes.push(in_order::advance(script, &state.arrivals, used));
    }
    if !effects.cache_writes.is_empty() {
        changes.push(Change::WriteCache(effects.cache_writes));
    }
    let mut limiter = if in_batch {
        state.limiter.clone()
    } else {
        effects.limiter
    };
    // Each model that refused has been charged for its own attempt.
    let model = effects
        .taken_over_by
        .as_ref()
        .and_then(|id| fake.models.get(id))
        .unwrap_or(model);
    let limit = script.rate_limit(model);
    changes.extend(
        effects
            .taken_over_by
            .filter(|_| message.stop_reason != StopReason::Refusal)
            .and_then(|id| context.stick_to(id)),
    );
    if !in_batch {
        limiter.charge(&model.id, limit, message.usage.total(), state.now_ms);
    }
    let quotas = limiter.quotas(&model.id, limit, state.now_ms);
    if limiter != state.limiter {
        changes.push(Change::Charge {
            before: state.limiter.clone(),
            after: limiter,
        });
    }
    if !in_batch && message.total_wait_ms() > 0 {
        changes.push(Change::AdvanceClock {
            ms: message.total_wait_ms(),
        });
    }
    let response = Response {
        message,
        cut: cut.or(varied.cut),
        pings: [effects.pings, varied.pings].concat(),
        wire: varied.wire.unwrap_or(script.file().wire),
    };
    Outcome {
        result: Ok(Served {
            response,
            quotas,
            fingerprint: effects.fingerprint,
        }),
        changes,
        notes: effects.notes,
        played: steps,
    }
}

/// What the request cut off a response is not left over for the next, unrelated one.
fn next_in_order(program: &Program, next: usize, message: &Message) -> usize {
    let was_cut_short = matches!(
        message.stop_reason,
        StopReason::MaxTokens | StopReason::StopSequence
    );
    let ends_response = |op: &Op| matches!(op, Op::Stop(_)) || op.is_client_call();
    if was_cut_short && !program.ops[..next].last().is_some_and(ends_response) {
        return program.ops.len();
    }
    next
}

/// The first fault with attempts left. If none has any, the response is whole and all start again.
fn next_fault<'f>(
    state: &State,
    conversation: Digest,
    faults: &'f [(usize, Fault)],
) -> (Option<&'f (usize, Fault)>, Vec<Change>) {
    let mut resets = Vec::new();
    for scripted in faults {
        let fault = conversation.with_number(scripted.0 as u64);
        let before = state.attempts(fault);
        if before < scripted.1.times() {
            return (
                Some(scripted),
                vec![Change::CountAttempts {
                    fault,
                    before,
                    after: before + 1,
                }],
            );
        }
        resets.push(Change::CountAttempts {
            fault,
            before,
            after: 0,
        });
    }
    (None, resets)
}
