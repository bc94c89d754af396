//! A refusal, and the `stop_details` with which a client can go on from it.

use mockvisor_script::step::Refusal;
use serde_json::json;

use super::context::Context;
use super::player::Player;
use crate::protocol::stop_reason::StopReason;
use crate::request::token::TokenKind;
use crate::request::{Choice, Request};

impl Player<'_> {
    pub(super) fn refuse(&mut self, refusal: &Refusal) {
        let Context {
            request,
            model,
            fallbacks,
            in_batch,
            ..
        } = self.context;
        // A stream cannot take back a call that it has begun to send, so no fallback follows one.
        let is_streaming_call = self.ending.has_come() && request.body.is_true("stream");
        let successor = fallbacks.first().filter(|_| !is_streaming_call);
        if successor.is_some() && self.hand_over(refusal) {
            return;
        }
        let mut details = json!({ "type": "refusal", "category": refusal.category, "explanation": refusal.explanation });
        let has_fallback_beta =
            request.has_beta("fallback-credit") || request.has_beta("server-side-fallback");
        if has_fallback_beta {
            details["recommended_model"] = json!(successor.map(|untried| &untried.model.id));
        }
        let has_default_fallback = model.default_fallback.is_some();
        if request.enables_resumption() {
            details["resumption"] = if has_default_fallback {
                json!({ "type": "available_on_other_model", "token": self.issue_token(TokenKind::Takeover) })
            } else {
                json!({ "type": "unavailable" })
            };
        } else if has_default_fallback && has_fallback_beta && !in_batch {
            details["fallback_credit_token"] = self.issue_token(TokenKind::Credit).into();
            details["fallback_has_prefill_claim"] =
                (!self.output.blocks().is_empty() && may_be_prefilled(request)).into();
        }
        self.output.derive_key("stop_details", details);
        self.ending.stop(StopReason::Refusal);
    }
}

fn may_be_prefilled(request: &Request) -> bool {
    request.output_schema().is_none()
        && matches!(request.tool_choice(), Choice::Auto | Choice::None)
}
