//! Makes a valid case of any plan, leaving out what the API could not do there or the client does not support.

use std::num::NonZeroUsize;

use mockvisor_script::case;
use mockvisor_script::case::{Client, Compact, Mode};
use mockvisor_script::models::{Model, Models, Pair};
use mockvisor_script::settings::Wire;
use mockvisor_script::step;
use mockvisor_script::step::{Refusal, Step};
use mockvisor_script::{ScriptFile, Turn, When};
use mockvisor_server::Script;
use serde_json::{Map, Value, json};

use super::plan::{AdvisorPlan, Ending, Extra, Move, Plan, TurnPlan};
use crate::case::Case;
use crate::case::stand_in::thinking_for;
use crate::protocol::Features;

/// A model that may hand over to the fallback that a task names.
const REFUSER: &str = "claude-fable-5-2";
const ROOMY_MAX_TOKENS: u64 = 20_000;
/// Past this many bytes, the default `max_tokens` is too small and tiny writes take too long.
const LARGE_BYTES: usize = 6_000;

pub(super) fn case(plan: &Plan, features: &Features, models: &Models) -> Case {
    let thinks = features.has("thinking")
        && plan
            .turns
            .iter()
            .flat_map(|turn| &turn.moves)
            .any(|step| matches!(step, Move::Think(_) | Move::BetweenThoughts(_)));
    let executors = executors(features, models);
    let executor = pick(executors.iter().copied(), "claude-sonnet-5", plan.executor);
    let is_uniform = plan.turns.iter().all(|turn| turn.executor.is_none());
    let wants_fallback = plan
        .turns
        .iter()
        .any(|turn| matches!(turn.extra, Some(Extra::Fallback)));
    let refuser = executors
        .iter()
        .copied()
        .find(|model| model.id == REFUSER)
        .filter(|_| wants_fallback && is_uniform && features.has("fallbacks"));
    let can_fall_back = refuser.is_some();
    let executor = refuser.unwrap_or(executor);
    let sets_thinking = thinks && (plan.asks_to_think || !executor.thinks_by_default);
    let thinking = thinking_for(executor, features).filter(|_| sets_thinking);
    let continue_after_error = plan.continue_after_error && features.has("continue_after_error");
    let mut builder = Builder {
        features,
        models,
        thinking,
        executor,
        executors,
        advisor: (features.has("advisor") && executor.advisors.is_some()).then_some(&plan.advisor),
        is_uniform,
        can_fall_back,
        output_bytes: 0,
    };
    let first_advisor = builder.advisor_setting(executor);
    let last = plan.turns.len() - 1;
    let mut turns: Vec<Turn> = plan
        .turns
        .iter()
        .enumerate()
        .map(|(index, turn)| builder.turn(turn, index, index == last || continue_after_error))
        .collect();
    for turn in &mut turns {
        turn.advisor.take_if(|own| *own == first_advisor);
    }
    // A turn that leaves nothing in the history, or a history cut short, would upset the count of turns.
    let loses_count = |turn: &TurnPlan| {
        matches!(turn.ending, Ending::Nothing)
            || matches!(turn.extra, Some(Extra::Compact(_) | Extra::Summary))
    };
    if last > 0 && (continue_after_error || plan.turns.iter().any(loses_count)) {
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
    let run = plan.tool_result.clone().map(|result| case::Tool {
        name: "run".into(),
        result: Some(result),
        ..Default::default()
    });
    let configure = plan.schema.clone().map(|schema| case::Tool {
        name: "configure".into(),
        input_schema: object(schema),
        ..Default::default()
    });
    let can_stop = features.has("stop_sequences") || features.has("parameters");
    let parameters = object(json!({ "stop_sequences": ["<END>"] }))
        .filter(|_| plan.has_stop_sequence && can_stop);
    file.client = Client {
        parameters: parameters.unwrap_or_default(),
        model: Some(executor.id.clone()),
        advisor: Some(first_advisor),
        max_tokens: is_large.then_some(ROOMY_MAX_TOKENS),
        system: plan.system.clone(),
        thinking: builder.thinking.and_then(object),
        tools: run
            .into_iter()
            .chain(configure)
            .filter(|_| features.has("tools"))
            .collect(),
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
        continue_after_error,
        max_requests: plan
            .max_requests
            .and_then(NonZeroUsize::new)
            .filter(|_| last == 0 && features.has("max_requests")),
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

pub(super) struct Builder<'a> {
    pub features: &'a Features,
    models: &'a Models,
    thinking: Option<Value>,
    executor: &'a Model,
    /// The models that a turn may change to.
    executors: Vec<&'a Model>,
    pub advisor: Option<&'a AdvisorPlan>,
    /// No turn changes the executor, so what it supports can be asked for in every request.
    is_uniform: bool,
    can_fall_back: bool,
    pub output_bytes: usize,
}

impl<'a> Builder<'a> {
    fn turn(&mut self, plan: &'a TurnPlan, index: usize, may_fail: bool) -> Turn {
        if let Some(change) = plan.advisor.as_ref().filter(|_| {
            index > 0 && self.features.has("advisor") && self.executor.advisors.is_some()
        }) {
            self.advisor = change.as_ref();
        }
        let thinking_type = self
            .thinking
            .as_ref()
            .and_then(|thinking| thinking["type"].as_str());
        let fits = |model: &&Model| thinking_type.is_none_or(|kind| model.takes_thinking(kind));
        let other = plan
            .executor
            .filter(|_| index > 0 && self.features.has("model_per_turn"));
        let other = other.map(|number| {
            pick(
                self.executors.iter().copied().filter(fits),
                "claude-opus-5",
                number,
            )
        });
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
        for step in &plan.moves {
            self.add(step, &mut turn.steps);
        }
        self.end(&plan.ending, may_fail, &mut turn.steps);
        match plan.extra {
            Some(Extra::Reminder) if self.features.has("reminder") => {
                turn.reminder = Some("Remember the advisor.".into())
            }
            Some(Extra::Compact(keep_last)) if index > 0 && self.features.has("compaction") => {
                turn.compact = Some(Compact { keep_last });
            }
            Some(Extra::Prefill)
                if executor.prefill
                    && self.thinking.is_none()
                    && plan.moves.is_empty()
                    && self.features.has("prefill") =>
            {
                turn.prefill = Some("My plan:".into());
            }
            Some(Extra::Summary)
                if self.is_uniform
                    && executor.compaction
                    && self.features.has("context_management") =>
            {
                let summary = "The work so far.".into();
                turn.steps
                    .insert(0, Step::Compact(step::Compact { summary }));
            }
            Some(Extra::Fallback) if self.can_fall_back => {
                let model = Some(executor.id.clone());
                turn.steps.insert(
                    0,
                    Step::Refusal(Refusal {
                        model,
                        ..Refusal::default()
                    }),
                );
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
            .filter(|advisor| {
                !advisor.retired && self.models.pair(executor, advisor) == Pair::Valid
            })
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
            json!({ "model": model, "max_uses": plan.max_uses, "max_tokens": plan.max_tokens, "caching": caching, "allowed_callers": (plan.names_callers && executor.programmatic_tool_calling).then_some(["direct", "code_execution_20260120"]) }),
        )?;
        setting.retain(|_, value| !value.is_null());
        Some(setting)
    }
}

/// Number 0 is the usual model, where that is among the choices.
fn pick<'a>(choices: impl Iterator<Item = &'a Model>, usual: &str, number: usize) -> &'a Model {
    let mut choices: Vec<&Model> = choices.filter(|model| !model.retired).collect();
    choices.sort_by_key(|model| model.id != usual);
    choices[number % choices.len()]
}

/// The models that the client knows, and of those the ones that take an advisor. A condition that none meets is let go.
fn executors<'a>(features: &Features, models: &'a Models) -> Vec<&'a Model> {
    let mut choices: Vec<&Model> = models.iter().filter(|model| !model.retired).collect();
    let conditions: [&dyn Fn(&&Model) -> bool; 2] =
        [&|model| features.knows_model(&model.id), &|model| {
            model.advisors.is_some()
        }];
    for holds in conditions {
        if choices.iter().any(holds) {
            choices.retain(holds);
        }
    }
    choices
}

fn opening(index: usize) -> String {
    format!("Task {}.", index + 1)
}

pub(super) fn object(value: Value) -> Option<Map<String, Value>> {
    value.as_object().cloned()
}
