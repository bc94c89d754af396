//! Makes a valid case of any plan, leaving out what the API could not do there or the client does not support.

use std::num::NonZeroUsize;

use mockvisor_server::Script;
use mockvisor_server::internal::case::{self, Client, Compact, Mode};
use mockvisor_server::internal::settings::Wire;
use mockvisor_server::internal::step::{
    Advisor, Break, Cut, CutOptions, Fail, SearchResult, Step, Tool, WebSearch,
};
use mockvisor_server::internal::{Model, Models, Pair, ScriptFile, Turn, When};
use serde_json::{Map, Value, json};

use super::plan::{AdvisorPlan, Call, Ending, Extra, Move, Plan, TurnPlan};
use crate::case::Case;
use crate::protocol::Features;

/// The executor's output in one case stays under this, so that `max_tokens` cuts only where the plan says.
const OUTPUT_BYTES: usize = 45_000;
const ROOMY_MAX_TOKENS: u64 = 20_000;
/// Past this many bytes, the default `max_tokens` is too small and tiny writes take too long.
const LARGE_BYTES: usize = 6_000;

pub(super) fn case(plan: &Plan, features: &Features, models: &Models) -> Case {
    let thinks = features.has("thinking")
        && plan
            .turns
            .iter()
            .flat_map(|turn| &turn.moves)
            .any(|step| matches!(step, Move::Think(_)));
    let executor = pick(
        models.iter().filter(|model| model.advisors.is_some()),
        "claude-sonnet-5",
        plan.executor,
    );
    let thinking = (thinks && (plan.asks_to_think || !executor.thinks_by_default)).then(|| {
        if accepts(executor, "adaptive") {
            json!({ "type": "adaptive" })
        } else {
            json!({ "type": "enabled", "budget_tokens": 1024 })
        }
    });
    let mut builder = Builder {
        features,
        models,
        thinking,
        executor,
        advisor: features.has("advisor").then_some(&plan.advisor),
        output_bytes: 0,
    };
    let first_advisor = builder.advisor_setting(executor);
    let last = plan.turns.len() - 1;
    let mut turns: Vec<Turn> = plan
        .turns
        .iter()
        .enumerate()
        .map(|(index, turn)| builder.turn(turn, index, index == last))
        .collect();
    turns
        .iter_mut()
        .for_each(|turn| _ = turn.advisor.take_if(|own| *own == first_advisor));
    // A turn that leaves nothing in the history, or a history cut short, would upset the count of turns.
    let loses_count = |turn: &TurnPlan| {
        matches!(turn.ending, Ending::Nothing) || matches!(turn.extra, Some(Extra::Compact(_)))
    };
    if last > 0 && plan.turns.iter().any(loses_count) {
        for (index, turn) in turns.iter_mut().enumerate() {
            turn.when = Some(When {
                user_says: Some(opening(index)),
                ..When::default()
            });
        }
    }

    let mut file = ScriptFile {
        turns,
        ..ScriptFile::default()
    };
    let is_large = serde_json::to_vec(&file).is_ok_and(|json| json.len() > LARGE_BYTES)
        || builder.output_bytes > LARGE_BYTES;
    let stream = features.has("stream") && (plan.stream || !features.has("unstreamed"));
    let result = plan.tool_result.clone().filter(|_| features.has("tools"));
    file.client = Client {
        model: Some(executor.id.clone()),
        advisor: Some(first_advisor),
        max_tokens: is_large.then_some(ROOMY_MAX_TOKENS),
        system: plan.system.clone(),
        thinking: builder.thinking.and_then(object),
        tools: Vec::from_iter(result.map(|result| case::Tool {
            name: "run".into(),
            result: Some(result),
            ..Default::default()
        })),
        max_retries: if features.has("retries") {
            plan.max_retries
        } else {
            Some(0)
        },
        only: Some(if stream {
            Mode::Stream
        } else {
            Mode::Unstreamed
        }),
        cache: plan.cache && features.has("cache_marks"),
        ..Client::default()
    };
    let at_least = |size: Option<NonZeroUsize>, least| {
        if is_large {
            size.max(NonZeroUsize::new(least))
        } else {
            size
        }
    };
    let write_bytes = plan
        .wire
        .write_bytes
        .and(at_least(plan.wire.write_bytes, 997));
    let framing = Wire {
        write_bytes,
        split_characters: plan.wire.split_characters && !is_large,
        ..Wire::default()
    };
    file.wire = if stream {
        Wire {
            delta_chars: at_least(plan.wire.delta_chars, 200),
            write_bytes,
            split_characters: framing.split_characters,
            ..plan.wire
        }
    } else {
        framing
    };
    Case::new(
        "fuzz",
        Script::from_file(file).expect("every plan makes a valid script"),
    )
}

struct Builder<'a> {
    features: &'a Features,
    models: &'a Models,
    thinking: Option<Value>,
    executor: &'a Model,
    advisor: Option<&'a AdvisorPlan>,
    output_bytes: usize,
}

impl<'a> Builder<'a> {
    fn turn(&mut self, plan: &'a TurnPlan, index: usize, is_last: bool) -> Turn {
        if let Some(change) = plan
            .advisor
            .as_ref()
            .filter(|_| index > 0 && self.features.has("advisor"))
        {
            self.advisor = change.as_ref();
        }
        let thinking_type = self
            .thinking
            .as_ref()
            .and_then(|thinking| thinking["type"].as_str());
        let fits = |model: &&Model| {
            model.advisors.is_some() && thinking_type.is_none_or(|kind| accepts(model, kind))
        };
        let other = plan
            .executor
            .filter(|_| index > 0 && self.features.has("model_per_turn"));
        let other =
            other.map(|number| pick(self.models.iter().filter(fits), "claude-opus-5", number));
        let executor = other.unwrap_or(self.executor);
        let can_force = self.advisor.is_some()
            && executor.forced_tool_choice
            && thinking_type != Some("enabled");

        let mut turn = Turn {
            user: Some(
                [opening(index)]
                    .into_iter()
                    .chain(plan.user.clone())
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            advisor: Some(self.advisor_setting(executor)),
            model: other.map(|model| model.id.clone()),
            ..Turn::default()
        };
        plan.moves
            .iter()
            .for_each(|step| self.add(step, &mut turn.steps));
        self.end(&plan.ending, is_last, &mut turn.steps);
        match plan.extra {
            Some(Extra::Reminder) if self.features.has("reminder") => {
                turn.reminder = Some("Remember the advisor.".into())
            }
            Some(Extra::Compact(keep_last)) if index > 0 && self.features.has("compaction") => {
                turn.compact = Some(Compact { keep_last });
            }
            // Many loops force the call in every request, so the turn must need only one.
            Some(Extra::ForcedAdvisor)
                if can_force && plan.moves.is_empty() && self.features.has("tool_choice") =>
            {
                turn.tool_choice = object(json!({ "type": "tool", "name": "advisor" }));
            }
            _ => {}
        }
        turn
    }

    fn advisor_setting(&self, executor: &Model) -> case::AdvisorSetting {
        let plan = self.advisor?;
        let valid: Vec<&Model> = self
            .models
            .iter()
            .filter(|advisor| self.models.pair(executor, advisor) == Pair::Valid)
            .collect();
        let caching = plan
            .caching
            .map(|ttl| json!({ "type": "ephemeral", "ttl": ttl }));
        // Most advisors redact, so odd numbers ask for one that does not.
        let plain: Vec<&Model> = valid
            .iter()
            .copied()
            .filter(|model| plan.model % 2 == 1 && !model.redacts_advice)
            .collect();
        let model = &pick(
            if plain.is_empty() { valid } else { plain }.into_iter(),
            "claude-opus-5",
            plan.model / 2,
        )
        .id;
        let mut setting = object(
            json!({ "model": model, "max_uses": plan.max_uses, "max_tokens": plan.max_tokens, "caching": caching }),
        )?;
        setting.retain(|_, value| !value.is_null());
        Some(setting)
    }

    fn add(&mut self, step: &Move, steps: &mut Vec<Step>) {
        match step {
            Move::Say(text) => steps.push(Step::Say(self.output(text))),
            Move::Think(text) if self.features.has("thinking") => {
                steps.push(Step::Think(self.output(text)))
            }
            Move::Call(call) => steps.extend(self.call(call)),
            Move::Repeat(call, times) => steps.extend((0..*times).filter_map(|_| self.call(call))),
            Move::Together(calls) => {
                let mut calls: Vec<Step> =
                    calls.iter().filter_map(|call| self.call(call)).collect();
                steps.extend(if calls.len() > 1 {
                    Some(Step::Together(calls))
                } else {
                    calls.pop()
                });
            }
            Move::Pause if steps.last().is_some_and(can_pause_after) => {
                steps.push(Step::Stop("pause_turn".into()))
            }
            &Move::Fail { status, times } => steps.push(fail(status, times)),
            Move::FailedResume(call, status) => steps.extend(
                self.call(&call.paused())
                    .into_iter()
                    .chain([fail(*status, 1)]),
            ),
            &Move::Cut {
                how,
                at,
                times,
                is_internal,
            } if how != Break::Hang || self.features.has("timeout") => {
                let times = if how == Break::Hang { 1 } else { times };
                let status = (is_internal && how == Break::Error).then_some(500);
                steps.push(Step::Cut(Cut(CutOptions {
                    how,
                    at,
                    times,
                    status,
                })));
            }
            Move::Think(_) | Move::Pause | Move::Cut { .. } => {}
        }
    }

    fn call(&mut self, call: &Call) -> Option<Step> {
        self.output_bytes += 100;
        match call.clone() {
            Call::Advice {
                text,
                pause,
                is_slow,
                is_wordy,
            } => self.advisor.map(|plan| {
                let output_tokens = plan.max_tokens.filter(|_| is_wordy).map(|cap| cap + 500);
                let takes_ms = if is_slow { 75_000 } else { 0 };
                Step::Advisor(Advisor {
                    advice: Some(text),
                    pause,
                    takes_ms,
                    output_tokens,
                    ..Advisor::default()
                })
            }),
            Call::AdvisorError { code, pause } => self.advisor.map(|_| {
                Step::Advisor(Advisor {
                    error: Some(code.into()),
                    pause,
                    ..Advisor::default()
                })
            }),
            Call::Tool { name, input } => self.features.has("tools").then(|| {
                let fits = self.spend(json!(input).to_string().len());
                Step::Tool(Tool {
                    name: name.into(),
                    input: if fits { input } else { Map::new() },
                })
            }),
            Call::Search {
                query,
                fails,
                pause,
            } => {
                let page = SearchResult {
                    title: "A page".into(),
                    url: "https://example.com/".into(),
                };
                let (results, error) = if fails {
                    (Vec::new(), Some("unavailable".into()))
                } else {
                    (vec![page], None)
                };
                let query = if self.spend(json!(query).to_string().len()) {
                    query
                } else {
                    "pools".into()
                };
                Some(Step::WebSearch(WebSearch {
                    query,
                    results,
                    error,
                    takes_ms: 0,
                    pause,
                }))
            }
        }
    }

    fn end(&mut self, ending: &Ending, is_last: bool, steps: &mut Vec<Step>) {
        let stop = |reason: &str| Step::Stop(reason.into());
        match ending {
            Ending::Say(text) => steps.push(Step::Say(self.output(text))),
            Ending::Nothing => {}
            Ending::OutOfTokens(text) => {
                steps.extend([Step::Say(self.output(text)), stop("max_tokens")])
            }
            Ending::CutCall(reason) if is_last && self.features.has("tools") => {
                let input = object(json!({ "path": "build/output" })).unwrap_or_default();
                steps.extend([
                    Step::Tool(Tool {
                        name: "run".into(),
                        input,
                    }),
                    stop(reason),
                ]);
            }
            Ending::Refusal if is_last => {
                steps.extend([Step::Say("I can't help".into()), stop("refusal")])
            }
            Ending::Error(status) if is_last => {
                steps.extend([fail(*status, 1), Step::Say("Done.".into())])
            }
            Ending::CutCall(_) | Ending::Refusal | Ending::Error(_) => {
                steps.push(Step::Say("Done.".into()))
            }
        }
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let fits = self.output_bytes + bytes <= OUTPUT_BYTES;
        self.output_bytes += if fits { bytes } else { 0 };
        fits
    }

    fn output(&mut self, text: &str) -> String {
        let room = OUTPUT_BYTES.saturating_sub(self.output_bytes).max(20);
        let kept = &text[..text.floor_char_boundary(room)];
        self.output_bytes += kept.len();
        kept.into()
    }
}

/// Number 0 is the usual model, where that is among the choices.
fn pick<'a>(choices: impl Iterator<Item = &'a Model>, usual: &str, number: usize) -> &'a Model {
    let mut choices: Vec<&Model> = choices.collect();
    choices.sort_by_key(|model| model.id != usual);
    choices[number % choices.len()]
}

fn accepts(model: &Model, thinking_type: &str) -> bool {
    model
        .refuses_thinking
        .iter()
        .all(|refused| refused != thinking_type)
}

fn opening(index: usize) -> String {
    format!("Task {}.", index + 1)
}

/// A pause must add something to the history that a client is bound to keep.
fn can_pause_after(step: &Step) -> bool {
    match step {
        Step::Say(text) => !text.trim().is_empty(),
        Step::Advisor(call) => !call.pause,
        Step::WebSearch(call) => !call.pause,
        _ => false,
    }
}

fn fail(status: u16, times: u32) -> Step {
    // Waits are real, so only one status asks for one that is long enough to judge.
    let retry_after_ms =
        crate::case::is_transient(status).then_some(if status == 503 { 150 } else { 1 });
    Step::Fail(Fail {
        status,
        times,
        retry_after_ms,
        should_retry: None,
        message: None,
    })
}

fn object(value: Value) -> Option<Map<String, Value>> {
    value.as_object().cloned()
}
