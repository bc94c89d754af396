//! The pure core: request, rules, script, one message. Every route that makes a message comes here.

use std::sync::Mutex;

use crate::api::error::ApiError;
use crate::fake::{Fake, lock};
use crate::ids::Digest;
use crate::json::Json;
use crate::message::Message;
use crate::play::place::{self, Place};
use crate::play::{self, Fault, Played, Stage, Undeclared};
use crate::request::{Request, digest};
use crate::rules::catalog::{SCRIPT_NO_ANSWER, SCRIPT_TOOL_UNDECLARED};
use crate::rules::{self, Review, Setting};
use crate::script::Script;
use crate::script::step::CutOptions;
use crate::state::State;
use crate::state::rate_limit::Gauge;
use crate::text::did_you_mean;
use crate::wire::Mark;

#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    pub state: &'a Mutex<State>,
}

pub(crate) struct Served {
    pub message: Message,
    pub cut: Option<(CutOptions, Mark)>,
    pub pings: Vec<Mark>,
    pub gauges: [Gauge; 3],
}

impl<'a> Engine<'a> {
    /// Reads a request and applies every rule.
    pub fn review(
        self,
        body: &'a Json<'a>,
        betas: &'a str,
        counting: bool,
    ) -> (Request<'a>, Place, Review) {
        let Self { fake, script, .. } = self;
        let request = Request::read(body, betas, &fake.models, &fake.sealer);
        let place = place::locate(script, &request, &fake.models);
        let review = rules::review(
            &request,
            Setting {
                fake,
                script,
                counting,
                paused: place.paused,
            },
        );
        (request, place, review)
    }

    fn accept(
        self,
        body: &'a Json<'a>,
        betas: &'a str,
        counting: bool,
        notes: &mut Vec<String>,
    ) -> Result<(Request<'a>, Place), ApiError> {
        let (request, place, review) = self.review(body, betas, counting);
        notes.extend(review.notes);
        review
            .violations
            .into_iter()
            .next()
            .map_or(Ok((request, place)), |violation| Err(violation.into()))
    }

    pub fn count_tokens(
        self,
        body: &'a Json<'a>,
        betas: &'a str,
        notes: &mut Vec<String>,
    ) -> Result<u64, ApiError> {
        Ok(self.accept(body, betas, true, notes)?.0.tokens)
    }

    /// A batch item has no rate limit, and its waits don't move the clock.
    pub fn answer(
        self,
        body: &'a Json<'a>,
        betas: &'a str,
        in_batch: bool,
        notes: &mut Vec<String>,
    ) -> Result<Served, ApiError> {
        let Self { fake, script, .. } = self;
        let (request, place) = self.accept(body, betas, false, notes)?;
        let model = request
            .model
            .expect("the rules refuse a request without a known model");
        let no_answer = || {
            ApiError::new(
                &SCRIPT_NO_ANSWER,
                place::no_answer(script, &request, place.turn),
            )
        };
        let program = place.program.ok_or_else(no_answer)?;
        let conversation = digest::conversation(&request, script.0.digest.with_number(fake.seed));

        let state = &mut *lock(self.state);
        let stage = Stage {
            fake,
            script,
            state,
            request: &request,
            model,
            place,
            program,
            conversation: conversation.whole,
            in_batch,
        };
        let Played { message, asides } =
            play::play(stage).map_err(|tool| undeclared(&request, tool))?;

        let (limit, used) = (script.rate_limit(model), message.usage.total());
        if !in_batch {
            let first_input = message.usage.first().input + message.usage.first().cache_written();
            if let Err(exceeded) = state
                .limiter
                .admit(&model.id, limit, first_input, state.now_ms)
            {
                let gauges = state.limiter.gauges(&model.id, limit, state.now_ms);
                state.advance(exceeded.wait_ms);
                return Err(ApiError::rate_limited(&model.id, &exceeded, gauges));
            }
        }
        let cut = match next_fault(
            state,
            conversation.asked.with_number(program as u64),
            &asides.faults,
        ) {
            Some(Fault::Fail(fail)) => {
                state.advance(fail.retry_after_ms.unwrap_or(0));
                return Err(ApiError::scripted(fail));
            }
            Some(Fault::Cut(cut, mark)) => Some((*cut, *mark)),
            None => None,
        };

        notes.extend(asides.notes);
        state.cache.commit(asides.cache_writes);
        if !in_batch {
            state.limiter = asides.limiter;
            state.limiter.charge(
                &model.id,
                limit,
                [1, used.input + used.cache_written(), used.output],
                state.now_ms,
            );
        }
        let gauges = state.limiter.gauges(&model.id, limit, state.now_ms);
        state.advance(if in_batch { 0 } else { message.total_wait_ms() });
        Ok(Served {
            message,
            cut,
            pings: asides.pings,
            gauges,
        })
    }
}

/// The first fault with attempts left. If none has any, the response is whole and all start again.
fn next_fault<'f>(
    state: &mut State,
    conversation: Digest,
    faults: &'f [(usize, Fault)],
) -> Option<&'f Fault> {
    let key = |step: usize| conversation.with_number(step as u64);
    for (step, fault) in faults {
        let fired = state.attempts.get(&key(*step)).copied().unwrap_or(0);
        let times = match fault {
            Fault::Fail(fail) => fail.times,
            Fault::Cut(cut, _) => cut.times,
        };
        if fired < times {
            state.attempts.insert(key(*step), fired + 1, 1);
            return Some(fault);
        }
    }
    faults
        .iter()
        .for_each(|(step, _)| state.attempts.remove(&key(*step)));
    None
}

fn undeclared(request: &Request, Undeclared(name): Undeclared) -> ApiError {
    let declared: Vec<&str> = request
        .tools
        .iter()
        .filter(|tool| tool.runs_on_client())
        .map(|tool| tool.name)
        .collect();
    let message = format!(
        "mockvisor: the script calls the tool `{name}`, which the request does not declare. It declares: [{}].{}",
        declared.join(", "),
        did_you_mean(&name, declared.iter().copied())
    );
    ApiError::new(&SCRIPT_TOOL_UNDECLARED, message)
}
