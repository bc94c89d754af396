//! Stops that a request with `resumption` enabled can go on from, and their tokens.

use serde_json::json;

use super::player::{Context, Fault, Player};
use crate::protocol::block::Family;
use crate::protocol::message::{Completeness, Content};
use crate::protocol::stop_reason::StopReason;
use crate::request::token::{Fingerprint, Token, TokenKind, TokenPlace};
use crate::script::step::Fail;

const DEFAULT_TIMEOUT_MINUTES: u64 = 60;

/// Where `max_tokens` has cut the output.
#[derive(Clone, Copy)]
pub(super) struct Truncation {
    /// The step that was playing.
    pub step: usize,
    /// How many blocks were finished.
    pub whole_blocks: usize,
    /// The `stop` step that did it, unless the request's limit did.
    pub stop_step: Option<usize>,
}

impl Player<'_> {
    /// Ends a response whose waits have reached the server's timeout, if the request speaks of that.
    pub(super) fn time_out_if_due(&mut self) {
        let request = self.context.request;
        let asked = request.body.count("server_timeout_minutes");
        let Some(minutes) = asked.or(request
            .enables_resumption()
            .then_some(DEFAULT_TIMEOUT_MINUTES))
        else {
            return;
        };
        if self.elapsed_ms < minutes.saturating_mul(60_000) || self.stop_reason.is_some() {
            return;
        }
        if self.blocks.is_empty() || !request.enables_resumption() {
            let timeout = Fail {
                status: 504,
                times: u32::MAX,
                retry_after_ms: None,
                should_retry: None,
                message: None,
                error_code: None,
            };
            self.effects.faults.push((self.step, Fault::Fail(timeout)));
        }
        self.end(StopReason::ServerTimeout);
    }

    /// Gives a finished response its `stop_details`. Returns nothing unless resumption is enabled.
    pub(super) fn make_resumable(&mut self) -> Option<Completeness> {
        if !self.context.request.enables_resumption() {
            return None;
        }
        self.mark_replayed_block();
        let reason = self.stop_reason.clone().unwrap_or(StopReason::EndTurn);
        let can_go_on = matches!(
            reason,
            StopReason::MaxTokens | StopReason::PauseTurn | StopReason::ServerTimeout
        );
        let mut details = json!({ "type": reason });
        if can_go_on {
            details["resumption"] =
                json!({ "type": "available", "token": self.issue_token(TokenKind::Resumption) });
        }
        self.extra.entry("stop_details").or_insert(details);
        let Some(cut) = self
            .truncation
            .filter(|_| can_go_on)
            .and_then(|truncation| self.blocks.get_mut(truncation.whole_blocks))
        else {
            return Some(Completeness::Whole);
        };
        // A thought that was not finished is not signed.
        if let Content::Other(block) = &mut cut.content
            && let Some(signature) = block.get_mut("signature")
        {
            *signature = "".into();
        }
        Some(Completeness::Cut)
    }

    /// The first block that the model writes is the one that was cut, played again from its start.
    fn mark_replayed_block(&mut self) {
        let Some(token) = &self.context.request.token else {
            return;
        };
        let written = self.blocks.iter_mut().find(|block| {
            !matches!(
                block.content.kind().family(),
                Family::ServerResult | Family::Other
            )
        });
        if let Some(block) = written {
            block.replayed_bytes = token.shown_bytes;
        }
    }

    /// A token that goes on from here, or from the start of the block that was cut.
    pub(super) fn issue_token(&self, kind: TokenKind) -> String {
        let Context {
            fake,
            state,
            request,
            model,
            place,
            program,
            conversation,
            ..
        } = self.context;
        let whole_blocks = self
            .truncation
            .map_or(self.blocks.len(), |truncation| truncation.whole_blocks);
        let token = Token {
            kind,
            expires_ms: state.now_ms + self.elapsed_ms + kind.lifetime_ms(),
            model: model.id.clone(),
            // A block that is cut twice may get less far the second time.
            shown_bytes: self
                .blocks
                .get(whole_blocks)
                .map_or(0, |cut| cut.shown_bytes().max(cut.replayed_bytes)),
            fingerprint: self.read_output(..whole_blocks, |output| {
                Fingerprint::of(kind, self.context.sent, output)
            }),
            place: TokenPlace {
                turn: place.turn,
                program,
                next: self
                    .truncation
                    .map_or(self.next, |truncation| truncation.step),
                passed_stop: self
                    .truncation
                    .and_then(|truncation| truncation.stop_step)
                    .or(request.passed_stop()),
            },
        };
        token.seal(&fake.sealer, conversation)
    }
}
