//! Decides whether a played message is served: the rate limit or a scripted fault may come first.

use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::step::Fail;

use super::account::Account;
use super::caller::Caller;
use super::context::Context;
use super::effects::Fault;
use super::entry::{self, Entries};
use super::events::Response;
use super::faults::Attempt;
use super::in_order::{self, Advance};
use super::place::Place;
use super::player::{self, Played};
use super::rendered::Rendered;
use super::variation::{DueVariations, Varied};
use super::{bookmark, cursor, recognition, schema};
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::protocol::cut::Cut;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::message::Message;
use crate::protocol::stop_reason::StopReason;
use crate::request::digest;
use crate::rules::{Purpose, Violation};
use crate::state::fingerprints::Fingerprint;
use crate::state::rate_limit::{Exceeded, Limiter, Quota};
use crate::state::{Change, State};

/// A request that the rules have accepted, with all that its answer depends on.
#[derive(Clone, Copy)]
pub(crate) struct Accepted<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    pub state: &'a State,
    pub prompt: &'a Prompt<'a>,
    pub fallbacks: &'a [Prompt<'a>],
    pub place: Place,
    pub purpose: Purpose,
    /// `None` for an item of a batch, and for a request that the fake makes for a session.
    pub caller: Option<Caller>,
}

/// What a request brings about besides its response or its error.
#[derive(Default)]
pub(crate) struct Consequences {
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

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::Refused(violation)
    }
}

impl Accepted<'_> {
    /// What the transcript needs to explain the response.
    pub fn account(&self) -> Account {
        let entries = Entries {
            script: self.script,
            request: self.prompt.request,
            models: &self.fake.models,
        };
        Account::of(entries, self.prompt, self.place)
    }
}

pub(crate) fn respond(accepted: Accepted, then: &mut Consequences) -> Result<Served, Failure> {
    let Accepted {
        fake,
        script,
        state,
        prompt,
        place,
        ..
    } = accepted;
    let Prompt { request, model, .. } = *prompt;
    let is_in_order = script.file().in_order;
    then.notes.extend(place.note());
    // A summary on demand needs no entry of the script.
    let summarizing = request.body.get("compaction").map(|_| bookmark::NO_PROGRAM);
    let Some(program) = place.program.or(summarizing) else {
        let message = entry::no_answer(script, request, place.turn);
        return Err(Violation::new(RuleId::ScriptNoAnswer, "", message).into());
    };
    let mut conversation = digest::conversation(request, script.0.digest.with_number(fake.seed));
    let variations = if accepted.purpose == Purpose::Message && !script.file().vary.is_empty() {
        DueVariations::find(script, state, program, conversation.asked.with(&model.id))
    } else {
        DueVariations::default()
    };
    if is_in_order {
        // With `in_order` the history means nothing. So identical requests get different ids, and all requests
        // share one count for each `fail` and `cut`.
        conversation.whole = conversation.whole.with_number(state.arrivals.served);
        conversation.asked = script.0.digest;
    }
    let kept = in_order::captures(script, &state.arrivals, program).filter(|_| is_in_order);
    let rendered = Rendered::of(script, request, place, kept)?;
    let context = Context {
        fake,
        script,
        state,
        prompt,
        request,
        model,
        sent: request,
        fallbacks: accepted.fallbacks,
        place,
        program,
        rendered: &rendered,
        conversation: conversation.whole,
        in_batch: accepted.purpose == Purpose::BatchItem,
        variations: &variations,
        skipped_models: 0,
    }
    .routed();
    let Played {
        mut message,
        mut effects,
        mut steps,
        next,
    } = player::play(context)?;
    effects
        .notes
        .extend(schema::review::review(context, &message)?);
    admit(context, &message, then)?;

    let retrier = accepted.caller.filter(|_| !is_in_order);
    let attempt = Attempt::new(context, conversation.asked, retrier, &effects.faults);
    let cut = meet_faults(context, &attempt, &message, &mut steps, then)?;

    let varied = match cut {
        None => variations.vary(script, state, request, &mut message, effects.added),
        Some(_) => Varied::default(),
    };
    if varied.is_spoiled {
        // No whole response is served, so the counts of the script's own `fail` and `cut` steps must not start
        // again.
        then.changes.clear();
    }
    then.changes.extend(varied.change);
    if let Some(first) = steps.first_mut() {
        first.varied_by = varied.by;
    }
    then.played = steps;
    if let Some(fail) = varied.fail {
        return Err(Failure::Scripted(fail));
    }

    let next = Some(next).filter(|_| cut.is_none() && !varied.is_spoiled);
    let cut = cut.or(varied.cut);
    then.changes.extend(keep_place(context, &message, next));
    if !effects.cache_writes.is_empty() {
        then.changes.push(Change::WriteCache(effects.cache_writes));
    }
    // Each model that refused has been charged for its own attempt.
    let successor = effects
        .taken_over_by
        .as_ref()
        .and_then(|id| fake.models.get(id));
    let answered_by = effects
        .taken_over_by
        .filter(|_| message.stop_reason != StopReason::Refusal);
    then.changes
        .extend(answered_by.and_then(|id| context.stick_to(id)));
    let last_attempt = Context {
        model: successor.unwrap_or(context.model),
        ..context
    };
    let quotas = charge(last_attempt, &message, effects.limiter, then);
    let ms = message.total_wait_ms();
    if !context.in_batch && ms > 0 {
        // A response that breaks off may end before its waits do.
        then.changes
            .push(match accepted.caller.filter(|_| cut.is_none()) {
                Some(caller) => Change::Wait(caller.wait(ms)),
                None => Change::AdvanceClock { ms },
            });
    }
    then.notes.append(&mut effects.notes);
    let response = Response {
        message,
        cut,
        pings: [effects.pings, varied.pings].concat(),
        wire: varied.wire.unwrap_or(script.file().wire),
    };
    Ok(Served {
        response,
        quotas,
        fingerprint: effects.fingerprint,
    })
}

/// Lets the script's `fail` and `cut` steps spoil the attempt. After a cut, `steps` ends with that one.
fn meet_faults(
    context: Context,
    attempt: &Attempt,
    message: &Message,
    steps: &mut Vec<PlayedSteps>,
    then: &mut Consequences,
) -> Result<Option<Cut>, Failure> {
    let Context {
        script,
        state,
        program,
        ..
    } = context;
    let Some(spoiled) = attempt.make(&mut then.changes, &mut then.notes) else {
        return Ok(None);
    };
    let step = spoiled.step;
    let fail = match spoiled.fault {
        Fault::Fail(fail) => fail,
        Fault::Cut(cut, at) => {
            cursor::end_at(steps, step);
            return Ok(Some(Cut {
                how: cut.how,
                at: *at,
                status: cut.status.unwrap_or(529),
            }));
        }
    };
    // With `in_order`, an entry that ends in a `fail` has no response to serve after it.
    let ends_entry = || message.blocks.is_empty() && script.0.programs[program].ends_at(step + 1);
    if script.file().in_order && spoiled.is_last && ends_entry() {
        attempt.start_again(&mut then.changes);
        let used = Advance {
            entry: program,
            next: step + 1,
            paused: false,
            captures: None,
        };
        then.changes
            .push(in_order::advance(script, &state.arrivals, used));
    }
    then.changes
        .extend(fail.retry_after_ms.map(|ms| Change::AdvanceClock { ms }));
    then.played.push(PlayedSteps {
        entry: program,
        steps: step..step + 1,
        ..PlayedSteps::default()
    });
    Err(Failure::Scripted(fail.clone()))
}

/// Fails if the model's rate limit has no room for the request.
fn admit(context: Context, message: &Message, then: &mut Consequences) -> Result<(), Failure> {
    let Context {
        script,
        state,
        model,
        ..
    } = context;
    let limit = script.rate_limit(model);
    let first_call = message.usage.first();
    let input = first_call.uncached();
    if !context.in_batch
        && let Err(exceeded) = state.limiter.admit(&model.id, limit, input, state.now_ms)
    {
        then.changes.push(Change::AdvanceClock {
            ms: exceeded.wait_ms,
        });
        let quotas = state.limiter.quotas(&model.id, limit, state.now_ms);
        return Err(Failure::RateLimited(exceeded, quotas));
    }
    Ok(())
}

/// Charges the executor's tokens to `limiter`, which holds the advisor's already. A batch is charged nothing.
fn charge(
    context: Context,
    message: &Message,
    mut limiter: Limiter,
    then: &mut Consequences,
) -> [Quota; 3] {
    let Context {
        script,
        state,
        model,
        ..
    } = context;
    let limit = script.rate_limit(model);
    if context.in_batch {
        return state.limiter.quotas(&model.id, limit, state.now_ms);
    }
    limiter.charge(&model.id, limit, message.usage.total(), state.now_ms);
    let quotas = limiter.quotas(&model.id, limit, state.now_ms);
    if limiter != state.limiter {
        then.changes.push(Change::Charge {
            before: state.limiter.clone(),
            after: limiter,
        });
    }
    quotas
}

/// The changes by which a later request finds its place. `next` is `None` if the response broke off.
fn keep_place(context: Context, message: &Message, next: Option<usize>) -> Vec<Change> {
    let Context {
        script,
        state,
        request,
        place,
        ..
    } = context;
    // A request for no tokens only fills the cache.
    if place.program.is_none() || request.body.count("max_tokens") == Some(0) {
        return Vec::new();
    }
    if !script.file().in_order {
        return recognition::remember(script, request, &state.served, place, message, next);
    }
    let used = next.map(|next| Advance {
        entry: context.program,
        next: in_order::next_after(&script.0.programs[context.program], next, message),
        paused: message.stop_reason == StopReason::PauseTurn,
        captures: context.rendered.captures.clone(),
    });
    Vec::from_iter(used.map(|used| in_order::advance(script, &state.arrivals, used)))
}
