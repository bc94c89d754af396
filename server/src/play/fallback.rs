//! The handover from a model that has refused to the next of the request's `fallbacks`.

use mockvisor_script::program::Op;
use mockvisor_script::step::Refusal;
use serde_json::{Value, json};

use super::context::Context;
use super::ending::Ending;
use super::player::Player;
use super::thinking::transformations;
use crate::protocol::block::BlockKind;
use crate::protocol::message::{Block, Content, FirstAttempt};
use crate::protocol::stop_reason::StopReason;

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
        let now_ms = state.now_ms + self.output.elapsed_ms();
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

        let has_output = self.output.blocks().iter().any(|block| !is_handover(block));
        let (mut kept_tokens, mut streamed) = (0, None);
        if !request.body.is_true("stream") {
            self.discard_output();
        } else if has_output {
            kept_tokens = self.counter.transcript().saturating_sub(prompt.tokens);
            streamed = Some(FirstAttempt {
                model: model.id.clone(),
                input_transformations: transformations(prompt),
            });
        }

        let scripted = self.output.take_key("stop_details").unwrap_or(Value::Null);
        let category = refusal
            .category
            .as_deref()
            .or(scripted["category"].as_str());
        self.push(Content::Other(
            json!({
                "type": "fallback",
                "from": { "model": request.body.text("model") },
                "to": { "model": successor.model.id },
                "trigger": { "type": "refusal", "category": category },
            })
            .into(),
        ));
        if !request.body.is_true("stream") {
            self.output
                .blocks_mut()
                .sort_by_key(|block| !is_handover(block));
        }

        let used = self.counter.hand_over(counter, kept_tokens);
        self.effects
            .limiter
            .charge(&model.id, script.rate_limit(model), used, state.now_ms);
        self.effects.cache_writes = cache_writes;
        self.effects.taken_over_by = Some(id.clone());
        self.context = context;
        // The refusal may have come in a call, which is now discarded.
        self.ending = Ending::default();
        self.output.change_model(streamed);
        self.answer_if_no_step_follows();
        true
    }

    /// Skips the `refusal` steps of the models that sticky routing does not ask, each with the partial answer
    /// before it. A refusal that names no model belongs to the next model in line.
    pub(super) fn pass_refusals_of_skipped_models(&mut self) {
        let is_anyones_refusal = |op: &Op| {
            matches!(
                op,
                Op::Refusal(Refusal { model: None, .. }) | Op::Stop(StopReason::Refusal)
            )
        };
        for _ in 0..self.context.skipped_models {
            let mut has_called_client = false;
            let ops = self.cursor.ahead(self.context.request);
            let mut response = ops.take_while(|(_, op)| {
                has_called_client |= op.is_client_call();
                !has_called_client || op.is_client_call() || op.trails_a_call()
            });
            let end = response.find(|(_, op)| is_anyones_refusal(op) || matches!(op, Op::Stop(_)));
            let Some((step, _)) = end.filter(|(_, op)| is_anyones_refusal(op)) else {
                return;
            };
            self.cursor.jump_to(step + 1);
            self.answer_if_no_step_follows();
        }
    }

    fn answer_if_no_step_follows(&mut self) {
        if self.cursor.is_at_end() {
            self.note(
                "No step follows the refusal, so the fallback model gave the stock answer.".into(),
            );
            self.play_step(self.cursor.next(), &Op::Answer);
        }
    }

    /// Discards what the refusing model wrote. Results for calls in the history stay, since the next request would
    /// be refused without them.
    fn discard_output(&mut self) {
        let pending = self.context.request.history.pending();
        let answers_history = |block: &Block| {
            pending
                .iter()
                .any(|call| block.content.field("tool_use_id") == call.id)
        };
        self.output
            .discard(|block| !is_handover(block) && !answers_history(block));
    }
}

fn is_handover(block: &Block) -> bool {
    block.content.kind() == BlockKind::Fallback
}
