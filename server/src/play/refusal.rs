//! A refusal, and the handover to a fallback model.

use serde_json::{Value, json};

use super::player::{Context, Player};
use super::thinking::transformations;
use crate::protocol::block::BlockKind;
use crate::protocol::message::{Block, Content, FirstAttempt};
use crate::protocol::stop_reason::StopReason;
use crate::request::token::TokenKind;
use crate::request::{Choice, Request};
use crate::script::program::Op;
use crate::script::step::Refusal;

impl Player<'_> {
    pub(super) fn refuse(&mut self, refusal: &Refusal) {
        // A client call has ended the response already, so nothing could follow a handover.
        if self.stop_reason.is_none() && !self.context.fallbacks.is_empty() {
            return self.hand_over(refusal);
        }
        let Context { request, model, .. } = self.context;
        let mut details = json!({ "type": "refusal", "category": refusal.category, "explanation": refusal.explanation });
        let has_successor = model.default_fallback.is_some();
        if request.enables_resumption() {
            details["resumption"] = if has_successor {
                json!({ "type": "available_on_other_model", "token": self.issue_token(TokenKind::Takeover) })
            } else {
                json!({ "type": "unavailable" })
            };
        } else if has_successor
            && (request.has_beta("fallback-credit") || request.has_beta("server-side-fallback"))
        {
            details["fallback_credit_token"] = self.issue_token(TokenKind::Credit).into();
            details["fallback_has_prefill_claim"] =
                (!self.blocks.is_empty() && may_be_prefilled(request)).into();
        }
        self.extra.entry("stop_details").or_insert(details);
        self.end(StopReason::Refusal);
    }

    /// The next fallback plays the steps that follow.
    fn hand_over(&mut self, refusal: &Refusal) {
        let Context {
            prompt,
            request,
            model,
            fallbacks,
            ..
        } = self.context;
        let Some((successor, rest)) = fallbacks.split_first() else {
            return;
        };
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

        self.context = Context {
            prompt: successor,
            request: successor.request,
            model: successor.model,
            fallbacks: rest,
            ..self.context
        };
        let mut counter = self.context.usage_counter(&mut self.effects.cache_writes);
        counter.read_result(kept_tokens);
        self.counter.hand_over(counter);
        self.thinking_tokens = 0;
        self.hashed_output = None;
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

fn may_be_prefilled(request: &Request) -> bool {
    request.output_schema().is_none()
        && matches!(request.tool_choice(), Choice::Auto | Choice::None)
}
