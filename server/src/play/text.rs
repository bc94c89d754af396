//! Text, as far as the request's prefill, stop sequences and `max_tokens` let it through.

use super::context::Context;
use super::ending::Truncation;
use super::player::Player;
use super::stock_answer::stock_answer;
use crate::prompt::tokens;
use crate::protocol::json::Json;
use crate::protocol::message::Content;
use crate::protocol::stop_reason::StopReason;
use crate::request::history::Block as SentBlock;

impl Player<'_> {
    pub(super) fn give_stock_answer(&mut self) {
        let Context {
            fake,
            request,
            model,
            ..
        } = self.context;
        self.say(&stock_answer(
            request,
            model,
            fake.seed,
            self.counter.room(),
        ));
    }

    pub(super) fn say(&mut self, scripted: &str) {
        let text = scripted.strip_prefix(self.prefill()).unwrap_or(scripted);
        let sequences = self
            .context
            .request
            .body
            .list("stop_sequences")
            .iter()
            .filter_map(Json::as_text);
        let hits = sequences.filter(|sequence| !sequence.is_empty());
        let hit = hits
            .filter_map(|sequence| Some((text.find(sequence)?, sequence)))
            .min();
        let kept = self.produce(&text[..hit.map_or(text.len(), |(start, _)| start)]);
        if let Some((_, sequence)) = hit.filter(|_| !self.ending.has_come()) {
            self.note(format!("The stop sequence {sequence:?} cut the text."));
            self.ending.stop_at_sequence(Some(sequence));
        }
        if !kept.is_empty() || scripted.is_empty() {
            self.push(Content::Text(kept.into()));
        }
    }

    /// The text that the model is to go on from. A script may spell it out, and it is not repeated.
    fn prefill(&self) -> &str {
        let history = &self.context.request.history;
        let continues = history.ends_with_assistant
            && !self.context.place.paused
            && self.output.blocks().is_empty();
        history
            .blocks
            .last()
            .filter(|_| continues)
            .and_then(SentBlock::text)
            .unwrap_or_default()
    }

    /// As much of the text as `max_tokens` allows.
    pub(super) fn produce<'t>(&mut self, text: &'t str) -> &'t str {
        let (needed, room) = (
            tokens::of_bytes(self.context.model, text.len()),
            self.counter.room(),
        );
        self.counter.produce(needed);
        if needed <= room {
            return text;
        }
        self.run_out_of_tokens();
        tokens::fit(self.context.model, text, room)
    }

    pub(super) fn run_out_of_tokens(&mut self) {
        self.note("The request's `max_tokens` cut the output.".into());
        let truncation = Truncation {
            step: self.cursor.playing(),
            whole_blocks: self.output.blocks().len(),
            stop_step: None,
        };
        self.ending
            .stop_inside_a_block(StopReason::MaxTokens, truncation);
    }
}
