//! The handover from a model that has refused to the next of the request's `fallbacks`.

use serde_json::{Value, json};

use super::branches::Branches;
use super::player::{Context, Player};
use super::thinking::transformations;
use crate::protocol::block::BlockKind;
use crate::protocol::message::{Block, Content, FirstAttempt};
use crate::protocol::stop_reason::StopReason;
use crate::script::program::Op;
use crate::script::step::Refusal;

impl Player<'_> {
    /// The next fallback plays the steps that follow. False if there is none, or it is over its rate limit.
    pub(super) fn hand_over(&mut self, refusal: &Refusal) -> bool {
        let Context {
            script,
            state,
            prompt,
            request,
            model,
            fallbacks,
            ..
        } = self.context;
        let Some((successor, rest)) = fallbacks.split_first() else {
            return false;
        };
        let context = Context {
            prompt: successor,
            request: successor.request,
            model: successor.model,
            fallbacks: rest,
            ..self.context
        };
        let mut cache_writes = self.effects.cache_writes.clone();
        let counter = context.usage_counter(&mut cache_writes);
        let now_ms = state.now_ms + self.elapsed_ms;
        let (id, limit) = (&successor.model.id, script.rate_limit(successor.model));
        if let Err(exceeded) =
            self.effects
                .limiter
                .admit(id, limit, counter.uncached_input(), now_ms)
        {
            self.note(format!(
                "The fallback was not tried: {}",
                exceeded.sentence(id)
            ));
            return false;
        }

        let has_output = self.blocks.iter().any(|block| !is_handover(block));
        let mut kept_tokens = 0;
        if !request.body.is_true("stream") {
            self.discard_output();
        } else if has_output {
            kept_tokens = self.counter.transcript().saturating_sub(prompt.tokens);
            self.first_attempt.get_or_insert(FirstAttempt {
                model: model.id.clone(),
                input_transformations: transformations(prompt),
            });
        }

        let scripted = self
            .extra
            .shift_remove("stop_details")
            .unwrap_or(Value::Null);
        let category = refusal
            .category
            .as_deref()
            .or(scripted["category"].as_str());
        self.push(Content::Other(json!({
            "type": "fallback",
            "from": { "model": request.body.text("model") },
            "to": { "model": successor.model.id },
            "trigger": { "type": "refusal", "category": category },
        })));
        if !request.body.is_true("stream") {
            self.blocks.sort_by_key(|block| !is_handover(block));
        }

        let used = self.counter.hand_over(counter, kept_tokens);
        self.effects
            .limiter
            .charge(&model.id, script.rate_limit(model), used, state.now_ms);
        self.effects.cache_writes = cache_writes;
        self.effects.taken_over_by = Some(id.clone());
        self.context = context;
        // The refusal may have come in a call, which is now discarded.
        self.stop_reason = None;
        self.truncation = None;
        self.thinking_tokens = 0;
        self.hashed_output = None;
        self.answer_if_no_step_follows();
        true
    }

    /// A refusal that names no model is that of the next model in line. So each model that is not asked takes
    /// one with it, and the partial answer before it.
    pub(super) fn pass_refusals_of_skipped_models(&mut self) {
        let is_anyones_refusal = |op: &Op| {
            matches!(
                op,
                Op::Refusal(Refusal { model: None, .. }) | Op::Stop(StopReason::Refusal)
            )
        };
        for _ in 0..self.context.skipped_models {
            let mut has_called_client = false;
            let ops = Branches::new(self.program, self.context.request).path(self.next);
            let mut response = ops.take_while(|(_, op)| {
                has_called_client |= op.is_client_call();
                !has_called_client || op.is_client_call() || op.trails_a_call()
            });
            let end = response.find(|(_, op)| is_anyones_refusal(op) || matches!(op, Op::Stop(_)));
            let Some((step, _)) = end.filter(|(_, op)| is_anyones_refusal(op)) else {
                return;
            };
            self.progress.jump(self.next, step + 1);
            self.next = step + 1;
            self.answer_if_no_step_follows();
        }
    }

    fn answer_if_no_step_follows(&mut self) {
        if self.program.ends_at(self.next) {
            self.note(
                "No step follows the refusal, so the fallback model gave the stock answer.".into(),
            );
            self.play_step(self.next, &Op::Answer);
        }
    }

    /// Only the results of calls that the history holds are kept, since it would be refused without them.
    fn discard_output(&mut self) {
        let pending = self.context.request.history.pending();
        let answers_history = |block: &Block| {
            pending
                .iter()
                .any(|call| block.content.field("tool_use_id") == call.id)
        };
        let discarded = self
            .blocks
            .extract_if(.., |block| !is_handover(block) && !answers_history(block));
        self.silence_ms += discarded.map(|block| block.wait_ms).sum::<u64>();
    }
}

fn is_handover(block: &Block) -> bool {
    block.content.kind() == BlockKind::Fallback
}
