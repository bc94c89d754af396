//! Makes the message of a response that has ended: its usage, its id, and what it says of the request.

use serde_json::{Value, json};

use super::context::Context;
use super::player::{Played, Player};
use super::thinking;
use crate::prompt::binding::BINDING_BETA;
use crate::prompt::diagnostics;
use crate::prompt::edits::AppliedEdit;
use crate::protocol::block::BlockKind;
use crate::protocol::ids;
use crate::protocol::message::Message;
use crate::protocol::usage::Usage;
use crate::request::digest;
use crate::rules::fallbacks::credit_fault;

impl Player<'_> {
    pub(super) fn finish(mut self) -> Played {
        let Context {
            state,
            prompt,
            request,
            model,
            conversation,
            ..
        } = self.context;
        if request.body.get("context_management").is_some() {
            let edits: Value = prompt
                .applied_edits
                .iter()
                .map(AppliedEdit::to_json)
                .collect();
            self.output
                .derive_key("context_management", json!({ "applied_edits": edits }));
        }
        if request.has_beta(BINDING_BETA) {
            self.output
                .derive_key("input_transformations", thinking::transformations(prompt));
        }
        let fingerprint = diagnostics::fingerprint(prompt);
        if let Some(report) = fingerprint
            .as_ref()
            .and_then(|own| diagnostics::report(prompt, own, &state.fingerprints))
        {
            self.output.derive_key("diagnostics", report);
        }
        self.cache_last_result();
        let last_block = self.make_resumable();
        let container = self.container();
        let usage = self.usage();
        let stop_reason = self.ending.reason();
        // Threads and fingerprints are kept by message id, so responses that differ must not share one.
        let identity = digest::with_tools(conversation, request)
            .with(&model.id)
            .with(stop_reason.as_str());
        let identity = fingerprint
            .as_ref()
            .map_or(identity, |own| identity.with_number(own.digest().0));
        self.effects.fingerprint = fingerprint;
        // These keys are in every message, so `extra` replaces them.
        let mut output = self.output.finish();
        let mut scripted = |key: &str| Some(output.extra.shift_remove(key)?.as_str()?.to_owned());
        let message = Message {
            model: scripted("model").unwrap_or_else(|| model.id.clone()),
            id: scripted("id")
                .unwrap_or_else(|| ids::timed("msg", identity.with_number(usage.total().output))),
            blocks: output.blocks,
            stop_reason,
            stop_sequence: scripted("stop_sequence")
                .or(self.ending.stop_sequence().map(Into::into)),
            usage,
            extra: output.extra,
            final_wait_ms: output.final_wait_ms,
            container,
            last_block,
            first_attempt: output.first_attempt,
            estimates_thinking: request.has_beta("thinking-token-count"),
        };
        Played {
            message,
            effects: self.effects,
            next: self.cursor.next(),
            steps: self.cursor.finish(self.context.program),
        }
    }

    fn usage(&mut self) -> Usage {
        let Context {
            script,
            request,
            model,
            in_batch,
            ..
        } = self.context;
        let body = request.body;
        let is_committed = script
            .file()
            .priority
            .iter()
            .any(|name| model.is_called(name));
        if is_committed && !model.priority_tier {
            self.note(format!(
                "{} has no Priority Tier, so `priority` does nothing for it.",
                model.id
            ));
        }
        let has_priority = is_committed
            && model.priority_tier
            && body.text("service_tier") != Some("standard_only");
        let mut usage = Usage {
            lists_iterations: request.advisor().is_some()
                || request.context_edit("compact").is_some()
                || body.get("fallbacks").is_some()
                || body
                    .get("output_config")
                    .is_some_and(|config| config.get("task_budget").is_some())
                || self.output.blocks().iter().any(|block| {
                    matches!(
                        block.content.kind(),
                        BlockKind::AdvisorToolResult | BlockKind::Compaction
                    )
                }),
            iterations: Vec::new(),
            thinking_tokens: 0,
            details_output: (model.thinks_by_default || request.thinks())
                && body.count("max_tokens") != Some(0),
            fallback_credit: self.fallback_credit(),
            service_tier: match (in_batch, has_priority) {
                (true, _) => "batch",
                (_, true) => "priority",
                _ => "standard",
            }
            .into(),
            inference_geo: body
                .text("inference_geo")
                .unwrap_or(&model.inference_geo)
                .into(),
            is_fast: request.runs_fast(),
            server_tool_use: self.server_runs.counts(),
        };
        self.counter.finish(&self.ending.reason(), &mut usage);
        usage
    }

    fn fallback_credit(&self) -> Option<Value> {
        let Context {
            fake,
            state,
            request,
            ..
        } = self.context;
        request.body.get("fallback_credit_token")?;
        let status = match credit_fault(
            request,
            request.token.as_ref()?,
            &fake.models,
            Some(state.now_ms),
        ) {
            Some(reason) => json!({ "type": "not_applied", "reason": reason }),
            None => json!({ "type": "redeemed" }),
        };
        Some(json!({ "status": status }))
    }
}
