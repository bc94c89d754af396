//! Thinking blocks: what they show, what their signatures record, and what became of those sent back.

use mockvisor_script::models::ThinkingBinding;
use serde_json::{Value, json};

use super::context::Context;
use super::player::Player;
use crate::prompt::binding::Cause;
use crate::prompt::{Prompt, tokens};
use crate::protocol::block::Family;
use crate::protocol::fields::Fields;
use crate::protocol::ids::Digest;
use crate::protocol::message::Content;
use crate::request::thought::{Neighbours, Thought};
use crate::seal::Purpose;

impl Player<'_> {
    pub(super) fn think(&mut self, step: usize, text: &str) {
        let Context {
            fake,
            request,
            model,
            conversation,
            ..
        } = self.context;
        let kept = self.produce(text);
        let size = tokens::of_bytes(model, kept.len());
        self.counter.count_thinking(size);
        // With resumption, a thought that was cut is not sent back.
        if !self.ending.has_come() || !request.enables_resumption() {
            self.extend_run_of_thinking();
        }
        let is_hidden = match request
            .body
            .get("thinking")
            .and_then(|thinking| thinking.text("display"))
        {
            Some(display) => display == "omitted",
            None => model.hides_thinking,
        };
        let thought = Thought {
            text: kept,
            origin: Some(self.origin()),
            private_to: if model.private_thinking {
                &model.id
            } else {
                ""
            },
            binding: (model.thinking_binding != ThinkingBinding::None)
                .then(|| self.output.binding(request, &fake.sealer)),
            neighbours: Some(Neighbours {
                before: Neighbours::hash(self.signature_before()),
                has_one_after: false,
            }),
        };
        let signature = fake.sealer.seal(
            Purpose::Thinking,
            &thought.write(),
            conversation.with_number(step as u64),
        );
        let shown = if is_hidden { "" } else { kept };
        self.push(Content::Other(
            Fields::new("thinking")
                .with("thinking", shown)
                .with("signature", signature),
        ))
        .hidden_tokens = is_hidden.then_some(size);
    }

    /// Another thinking block comes next. If the last block is a thought, its signature must say so.
    pub(super) fn extend_run_of_thinking(&mut self) {
        let sealer = &self.context.fake.sealer;
        let last = self
            .output
            .blocks_mut()
            .iter_mut()
            .rfind(|block| !block.content.is_blank_text());
        if let Some(Content::Other(block)) = last.map(|block| &mut block.content)
            && let Some(Value::String(signature)) = block.get_mut("signature")
            && let Some(opened) = sealer.open(Purpose::Thinking, signature)
        {
            let mut thought = Thought::read(&opened);
            if let Some(neighbours) = &mut thought.neighbours {
                neighbours.has_one_after = true;
                *signature = sealer.seal(
                    Purpose::Thinking,
                    &thought.write(),
                    Digest::default().with(&*signature),
                );
            }
        }
    }

    /// The signature of the thinking block that the next block will stand directly after, if there is one.
    fn signature_before(&self) -> Option<&str> {
        let is_thinking = |family: Family| family == Family::Thinking;
        if let Some(last) = self
            .output
            .blocks()
            .iter()
            .rfind(|block| !block.content.is_blank_text())
        {
            let signature = last
                .content
                .field("signature")
                .as_str()
                .or(last.content.field("data").as_str());
            return signature.filter(|_| is_thinking(last.content.kind().family()));
        }
        let history = &self.context.request.history;
        let last = history
            .blocks
            .iter()
            .rfind(|block| !block.is_blank_text())?;
        last.seal()
            .filter(|_| history.ends_with_assistant && is_thinking(last.family))
    }

    /// A response that goes on from an assistant message belongs to that message.
    fn origin(&self) -> u64 {
        let Context {
            request,
            model,
            conversation,
            ..
        } = self.context;
        let history = &request.history;
        let continued = history.messages.last().filter(|last| !last.from_user);
        let inherited = continued.and_then(|last| {
            history
                .blocks_of(last)
                .rev()
                .find_map(|block| block.thought()?.origin)
        });
        inherited.unwrap_or(conversation.with(&model.id).0 as u64)
    }
}

/// The response's `input_transformations`.
pub(super) fn transformations(prompt: &Prompt) -> Value {
    let entries = prompt.mismatches.iter().map(|mismatch| {
        let kind = if mismatch.is_dropped {
            "thinking_dropped"
        } else {
            "thinking_mismatch_allowed"
        };
        let reason = if mismatch.cause == Cause::Model {
            "model_binding_mismatch"
        } else {
            "prefix_binding_mismatch"
        };
        let path = prompt.request.history.blocks[mismatch.block].path();
        json!({ "type": kind, "path": path, "reason": reason })
    });
    entries.collect()
}
