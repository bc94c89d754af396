//! Decides whether a played message is served: the rate limit or a scripted fault may come first.

use super::events::Response;
use super::place::{self, Place};
use super::player::{self, Context, Fault, Played, Undeclared};
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::protocol::cut::Cut;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::Digest;
use crate::request::{Request, digest};
use crate::rules::catalog::RuleId;
use crate::rules::{Purpose, Violation};
use crate::script::Script;
use crate::script::step::Fail;
use crate::state::rate_limit::{Exceeded, Quota};
use crate::state::{Change, State};
use crate::text::did_you_mean;

/// Everything that comes of one request.
pub(crate) struct Outcome {
    pub result: Result<Served, Failure>,
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    pub played: Option<PlayedSteps>,
}

pub(crate) struct Served {
    pub response: Response,
    pub quotas: [Quota; 3],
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
            played: None,
        }
    }

    fn refused(rule: RuleId, message: String) -> Self {
        Self::failed(
            Failure::Refused(Violation::new(rule, "", message)),
            Vec::new(),
        )
    }
}

/// Answers a request that the rules have accepted.
pub(crate) fn respond(
    fake: &Fake,
    script: &Script,
    state: &State,
    prompt: &Prompt,
    place: Place,
    purpose: Purpose,
) -> Outcome {
    let Prompt { request, model, .. } = *prompt;
    let Some(program) = place.program else {
        return Outcome::refused(
            RuleId::ScriptNoAnswer,
            place::no_answer(script, request, place.turn),
        );
    };
    let conversation = digest::conversation(request, script.0.digest.with_number(fake.seed));
    let in_batch = purpose == Purpose::BatchItem;
    let context = Context {
        fake,
        script,
        state,
        prompt,
        request,
        model,
        place,
        program,
        conversation: conversation.whole,
        in_batch,
    };
    let Played {
        message,
        effects,
        mut steps,
    } = match player::play(context) {
        Ok(played) => played,
        Err(tool) => {
            return Outcome::refused(RuleId::ScriptToolUndeclared, undeclared(request, tool));
        }
    };

    let limit = script.rate_limit(model);
    let first_call = message.usage.first();
    let first_input = first_call.input + first_call.cache_written();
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

    let (fault, mut changes) = next_fault(
        state,
        conversation.asked.with_number(program as u64),
        &effects.faults,
    );
    let cut = match fault {
        Some((step, Fault::Fail(fail))) => {
            changes.extend(fail.retry_after_ms.map(|ms| Change::AdvanceClock { ms }));
            steps.steps = *step..step + 1;
            return Outcome {
                played: Some(steps),
                ..Outcome::failed(Failure::Scripted(fail.clone()), changes)
            };
        }
        Some((step, Fault::Cut(cut, at))) => {
            steps.steps.end = step + 1;
            Some(Cut {
                how: cut.how,
                at: *at,
                status: cut.status.unwrap_or(529),
            })
        }
        None => None,
    };

    if !effects.cache_writes.is_empty() {
        changes.push(Change::WriteCache(effects.cache_writes));
    }
    let mut limiter = if in_batch {
        state.limiter.clone()
    } else {
        effects.limiter
    };
    if !in_batch {
        let used = message.usage.total();
        limiter.charge(
            &model.id,
            limit,
            [1, used.input + used.cache_written(), used.output],
            state.now_ms,
        );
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
        cut,
        pings: effects.pings,
    };
    Outcome {
        result: Ok(Served { response, quotas }),
        changes,
        notes: effects.notes,
        played: Some(steps),
    }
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

fn undeclared(request: &Request, Undeclared(name): Undeclared) -> String {
    let declared: Vec<&str> = request
        .tools
        .iter()
        .filter(|tool| tool.runs_on_client())
        .map(|tool| tool.name)
        .collect();
    format!(
        "mockvisor: the script calls the tool `{name}`, which the request does not declare. It declares: [{}].{}",
        declared.join(", "),
        did_you_mean(&name, declared.iter().copied())
    )
}
