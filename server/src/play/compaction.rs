//! Compaction: at the request's threshold, where the script forces it, and on demand.

use mockvisor_script::program::Op;

use super::bookmark;
use super::context::Context;
use super::player::Player;
use crate::prompt::binding::PrefixHash;
use crate::prompt::tokens;
use crate::protocol::block::BlockKind;
use crate::protocol::fields::Fields;
use crate::protocol::ids::Stamp;
use crate::protocol::message::Content;
use crate::protocol::stop_reason::StopReason;
use crate::request::summary::SummarySeal;
use crate::seal::Purpose;

const STOCK_SUMMARY: &str = "This is Mockvisor's stock summary of the conversation so far.";

impl Player<'_> {
    /// Answers a request that has the `compaction` parameter.
    pub(super) fn compact_on_demand(&mut self) {
        let Context { request, place, .. } = self.context;
        let program = self.cursor.program();
        if request.history.ends_with_assistant && !place.paused {
            // The turn is over, so none of its steps is left for after the summary.
            self.cursor.jump_to(program.ops.len());
        }
        self.pass_branches();
        if self.has_compact_step_next() {
            while !self.ending.has_come() {
                let step = self.cursor.next();
                self.cursor.take(step);
                self.play_step(step, &program.ops[step]);
                self.pass_branches();
            }
        } else {
            self.compact(None);
        }
    }

    /// Compacts if a call of the model is about to start, on a prompt that is over the trigger.
    pub(super) fn compact_if_due(&mut self) {
        let Context {
            prompt, request, ..
        } = self.context;
        let is_over = prompt
            .compaction_trigger()
            .is_some_and(|trigger| self.counter.transcript() > trigger);
        if !is_over || self.counter.has_output() || self.ending.has_come() {
            return;
        }
        // The tools and the system prompt may be over the trigger by themselves.
        let last_block = self
            .output
            .blocks()
            .last()
            .map(|block| block.content.kind());
        let last_block = last_block.or(request.history.blocks.last().map(|block| block.kind));
        if last_block != Some(BlockKind::Compaction)
            && !self.has_compact_step_next()
            && !self.has_raw_compaction_next()
        {
            self.compact(None);
        }
    }

    /// Whether the response replays a compaction as a `raw` block, as an imported one does. It then needs no other.
    pub(super) fn has_raw_compaction_next(&self) -> bool {
        if !self.cursor.program().has_raw_compaction {
            return false;
        }
        let ahead = self.cursor.ahead(self.context.request);
        let mut response =
            ahead.take_while(|(_, op)| !matches!(op, Op::Stop(_)) && !op.is_client_call());
        response.any(|(_, op)| op.is_raw_compaction())
    }

    /// Whether a `compact` step comes before anything that makes a block or ends the response.
    fn has_compact_step_next(&self) -> bool {
        let mut ops = self.cursor.ahead(self.context.request);
        let first =
            ops.find(|(_, op)| op.leaves_a_trace() || matches!(op, Op::Stop(_) | Op::Refusal(_)));
        matches!(first, Some((_, Op::Compact(_))))
    }

    /// `scripted` is the summary of a `compact` step.
    pub(super) fn compact(&mut self, scripted: Option<&str>) {
        let Context {
            fake,
            script,
            prompt,
            request,
            model,
            place,
            program,
            conversation,
            ..
        } = self.context;
        // The results that a branch would test may not be sent again.
        self.pass_branches();
        let stamp = Stamp {
            turn: place.turn,
            program,
            step: self.cursor.next(),
            forced: true,
        };
        let bookmark = bookmark::id(stamp, request.history.user_text());
        let is_on_demand = request.body.get("compaction").is_some();
        let usual = script.file().summary.as_deref().unwrap_or(STOCK_SUMMARY);
        let summary = match scripted {
            Some(summary) => summary.to_owned(),
            None if is_on_demand => usual.to_owned(),
            None => bookmark::append(usual, &bookmark),
        };

        let seal = |messages: u128| {
            let seal = SummarySeal {
                content: SummarySeal::hash(&summary),
                messages,
                bookmark,
            };
            fake.sealer
                .seal(Purpose::Compaction, &seal.write(), conversation)
        };
        let mut block = Fields::new("compaction").with("content", &*summary);
        if is_on_demand {
            block.set("signature", seal(PrefixHash::of(request).0.messages.0));
        } else if request.has_beta("task-budgets") {
            block.set("encrypted_content", seal(0));
        }
        self.push(Content::Other(block));

        let written = tokens::of_bytes(model, summary.len());
        self.counter
            .compact(written, prompt.fixed_tokens + tokens::MESSAGE + written);
        let pauses = request
            .context_edit("compact")
            .is_some_and(|edit| edit.is_true("pause_after_compaction"));
        if is_on_demand || pauses {
            self.ending.stop(StopReason::Compaction);
        }
    }
}
