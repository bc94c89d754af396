//! Stops that a request with `resumption` enabled can go on from, and their tokens.

use mockvisor_script::step::Fail;
use serde_json::json;

use super::context::Context;
use super::effects::Fault;
use super::player::Player;
use crate::protocol::block::Family;
use crate::protocol::message::{Completeness, Content};
use crate::protocol::stop_reason::StopReason;
use crate::request::token::{Fingerprint, Token, TokenKind, TokenPlace};

const DEFAULT_TIMEOUT_MINUTES: u64 = 60;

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
        if self.output.elapsed_ms() < minutes.saturating_mul(60_000) || self.ending.has_come() {
            return;
        }
        if self.output.blocks().is_empty() || !request.enables_resumption() {
            let timeout = Fail {
                status: 504,
                times: u32::MAX,
                retry_after_ms: None,
                should_retry: None,
                message: None,
                error_code: None,
            };
            self.effects
                .faults
                .push((self.cursor.playing(), Fault::Fail(timeout)));
        }
        self.ending.stop(StopReason::ServerTimeout);
    }

    /// Gives a finished response its `stop_details`. Returns nothing unless resumption is enabled.
    pub(super) fn make_resumable(&mut self) -> Option<Completeness> {
        if !self.context.request.enables_resumption() {
            return None;
        }
        self.mark_replayed_block();
        let reason = self.ending.reason();
        let can_go_on = matches!(
            reason,
            StopReason::MaxTokens | StopReason::PauseTurn | StopReason::ServerTimeout
        );
        let mut details = json!({ "type": reason });
        if can_go_on {
            details["resumption"] =
                json!({ "type": "available", "token": self.issue_token(TokenKind::Resumption) });
        }
        self.output.derive_key("stop_details", details);
        let Some(cut) = self
            .ending
            .truncation()
            .filter(|_| can_go_on)
            .and_then(|truncation| self.output.blocks_mut().get_mut(truncation.whole_blocks))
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
        let written = self.output.blocks_mut().iter_mut().find(|block| {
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
            .ending
            .truncation()
            .map_or(self.output.blocks().len(), |truncation| {
                truncation.whole_blocks
            });
        let token = Token {
            kind,
            expires_ms: state.now_ms + self.output.elapsed_ms() + kind.lifetime_ms(),
            model: model.id.clone(),
            // A block that is cut twice may get less far the second time.
            shown_bytes: self
                .output
                .blocks()
                .get(whole_blocks)
                .map_or(0, |cut| cut.shown_bytes().max(cut.replayed_bytes)),
            fingerprint: self
                .output
                .read(..whole_blocks, &self.context.fake.sealer, |output| {
                    Fingerprint::of(kind, self.context.sent, output)
                }),
            place: TokenPlace {
                turn: place.turn,
                program,
                next: self
                    .ending
                    .truncation()
                    .map_or(self.cursor.next(), |truncation| truncation.step),
                passed_stop: self
                    .ending
                    .truncation()
                    .and_then(|truncation| truncation.stop_step)
                    .or(request.passed_stop()),
            },
        };
        token.seal(&fake.sealer, conversation)
    }
}
