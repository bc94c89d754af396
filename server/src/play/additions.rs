//! Plays what a script adds to its own steps: the `first` and `pending` of its variations, and its `call_tools`.

use mockvisor_script::program::Op;

use super::constraints::{is_skipped, stock_call};
use super::context::Context;
use super::player::Player;
use crate::protocol::json::Json;
use crate::protocol::stop_reason::StopReason;
use crate::request::{Choice, Request};
use crate::rules::Violation;

impl Player<'_> {
    /// Plays what comes before the answer. Call it once, at the first step that adds more than thinking.
    pub(super) fn open_answer(&mut self) -> Result<(), Violation> {
        let Context {
            script,
            request,
            variations,
            ..
        } = self.context;
        for &index in &variations.indexes {
            for op in &script.0.additions[index].first {
                if !self.may_add(op) {
                    continue;
                }
                self.effects.added.by.push(index);
                match op {
                    Op::Server(_) => self.play_calls(&[(self.cursor.next(), op)], true)?,
                    _ => self.play_step(self.cursor.next(), op),
                }
            }
        }
        self.effects.added.has_paused = self.ending.reason() == StopReason::PauseTurn;

        let wanted = &script.file().call_tools;
        if wanted.is_empty() || request.history.turn_output().next().is_some() {
            return Ok(());
        }
        let offered = request.tools.iter().filter(|tool| tool.runs_on_client());
        let calls: Vec<Op> = offered
            .filter(|tool| wanted.iter().any(|name| name == tool.name))
            .map(stock_call)
            .filter(|call| self.may_add(call))
            .collect();
        let steps: Vec<_> = calls
            .iter()
            .map(|call| (self.cursor.next(), call))
            .collect();
        if steps.iter().any(|(_, call)| call.is_client_call()) {
            self.play_calls(&steps, true)?;
        }
        Ok(())
    }

    /// Adds the server calls that stay pending beside the client calls at `step`.
    pub(super) fn add_pending_calls(&mut self, step: usize) {
        let Context {
            script,
            request,
            variations,
            ..
        } = self.context;
        for &index in &variations.indexes {
            for op in &script.0.additions[index].pending {
                if let Op::Server(call) = op
                    && self.may_add(op)
                    && !request.takes_one_call_at_a_time()
                {
                    self.effects.added.by.push(index);
                    let id = self.call_id("srvtoolu", step, true);
                    self.push_call("server_tool_use", &id, &call.name, &call.input);
                }
            }
        }
    }

    /// Whether the API could send this here.
    fn may_add(&self, op: &Op) -> bool {
        let Context {
            script, request, ..
        } = self.context;
        if matches!(op, Op::Extra(_)) {
            return true;
        }
        let is_forced = matches!(request.tool_choice(), Choice::Any | Choice::Tool(_));
        let fits = match op {
            Op::Think(_) => may_think_here(request),
            Op::Say(text) => may_say(request, text),
            _ => true,
        };
        fits && !is_forced
            && !request.history.ends_with_assistant
            && !self.ending.has_come()
            && is_skipped(op, script, request).is_none()
    }
}

/// With a budget, a model thinks only at the start of its turn, unless thinking is interleaved.
fn may_think_here(request: &Request) -> bool {
    request.thinking_type() != Some("enabled")
        || request.has_beta("interleaved-thinking")
        || request.history.turn_output().next().is_none()
}

fn may_say(request: &Request, text: &str) -> bool {
    let sequences = request.body.list("stop_sequences").iter();
    let mut sequences = sequences.filter_map(Json::as_text);
    request.output_schema().is_none() && !sequences.any(|sequence| text.contains(sequence))
}
