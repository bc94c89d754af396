//! Turns steps into blocks until the response must end. It changes no state, and returns its effects.

use std::sync::LazyLock;

use mockvisor_script::program::{Op, Program};
use mockvisor_script::step;
use mockvisor_script::step::Spot;
use serde_json::{Map, Value};

use super::constraints::{self, Forced, call_name, is_skipped};
use super::context::Context;
use super::cursor::Cursor;
use super::effects::{Effects, Fault};
use super::ending::Ending;
use super::output::Output;
use super::server_runs::ServerRuns;
use super::usage_counter::UsageCounter;
use crate::prompt::tokens;
use crate::protocol::block::Family;
use crate::protocol::cut::Position;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::json::Json;
use crate::protocol::message::{Block, Content, Message};
use crate::protocol::stop_reason::StopReason;
use crate::rules::Violation;

pub(crate) struct Played {
    pub message: Message,
    pub effects: Effects,
    pub steps: Vec<PlayedSteps>,
    /// The first op that is left for a later response.
    pub next: usize,
}

/// One response in the making. Each kind of step has its methods in a file of its own, and changes these parts
/// only through theirs.
pub(super) struct Player<'a> {
    pub context: Context<'a>,
    pub cursor: Cursor<'a>,
    pub output: Output,
    pub ending: Ending,
    pub counter: UsageCounter,
    pub server_runs: ServerRuns,
    pub effects: Effects,
}

pub(crate) fn play(context: Context) -> Result<Played, Violation> {
    static NO_STEPS: LazyLock<Program> = LazyLock::new(Program::default);
    let mut effects = Effects {
        limiter: context.state.limiter.clone(),
        ..Effects::default()
    };
    let program = context.script.0.programs.get(context.program);
    let mut player = Player {
        context,
        cursor: Cursor::new(program.unwrap_or(&NO_STEPS), context.place.next),
        output: Output::default(),
        ending: Ending::default(),
        counter: context.usage_counter(&mut effects.cache_writes),
        server_runs: ServerRuns::default(),
        effects,
    };
    player.run()?;
    Ok(player.finish())
}

impl Player<'_> {
    fn run(&mut self) -> Result<(), Violation> {
        let Context {
            script,
            request,
            place,
            program,
            rendered,
            ..
        } = self.context;
        let ops = &self.cursor.program().ops;
        if request.body.get("compaction").is_some() && !self.has_raw_compaction_next() {
            self.compact_on_demand();
            return Ok(());
        }
        if self.has_no_room_for_a_block() {
            self.play_leading_faults();
            self.counter.produce(1);
            self.ending.stop(StopReason::MaxTokens);
            return Ok(());
        }
        let resumed = self.run_pending_calls() || place.paused;
        if !resumed && self.cursor.is_at_end() && !ops.is_empty() {
            self.note(
                "This turn has no steps left, so the reply is empty. To go on, end it with `say`."
                    .into(),
            );
        }
        self.pass_refusals_of_skipped_models();
        self.compact_if_due();
        // A forced call is the first thing that the model produces, so no text comes before it.
        let mut awaits_forced_call = false;
        let rendered_at = |step: usize| rendered.get(program, step, &ops[step]);
        match constraints::forced(
            self.cursor.program(),
            self.cursor.next(),
            script,
            request,
            rendered_at,
        )
        .filter(|_| !resumed && !self.ending.has_come())
        {
            Some(Forced::Next) => awaits_forced_call = true,
            Some(Forced::Added(call)) => {
                let name = call_name(&call).unwrap_or_default();
                self.note(format!(
                    "`tool_choice` added a call of `{name}` that the script does not have here."
                ));
                self.play_leading_faults();
                self.play_calls(&[(self.cursor.next(), &call)], true)?;
            }
            None => {}
        }
        let mut has_opened = false;
        while self.prepare_next_step() {
            let first = self.cursor.next();
            if !has_opened && ops[first].leaves_a_trace() && !matches!(ops[first], Op::Think(_)) {
                has_opened = true;
                self.open_answer()?;
                continue;
            }
            let steps: Vec<_> = self
                .cursor
                .take_group()
                .map(|step| (step, rendered_at(step)))
                .filter(|(step, op)| self.plays(*step, op))
                .collect();
            awaits_forced_call &= steps.iter().all(|(_, op)| call_name(op).is_none());
            if steps.iter().any(|(_, op)| op.is_client_call()) {
                self.add_pending_calls(first);
            }
            match steps[..] {
                [] => {}
                [(_, Op::Say(_))] if awaits_forced_call => {
                    self.cursor.skip(first);
                    self.note("Skipped `say`: a forced call comes first.".into());
                }
                [(step, op)] if !matches!(op, Op::Server(_) | Op::Client(_) | Op::Raw(_)) => {
                    self.play_step(step, op)
                }
                _ => self.play_calls(&steps, false)?,
            }
        }
        Ok(())
    }

    /// Plays the `fail` and `cut` steps ahead of the script's next block, in a response that ends before that
    /// block. They apply to the whole request, so they must not be missed.
    fn play_leading_faults(&mut self) {
        let Context {
            script, request, ..
        } = self.context;
        let ahead = self.cursor.ahead(request);
        let mut leading: Vec<(usize, &Op)> = ahead
            .filter(|(_, op)| is_skipped(op, script, request).is_none())
            .take_while(|(_, op)| {
                !op.leaves_a_trace() && !matches!(op, Op::Say(_) | Op::Stop(_) | Op::Refusal(_))
            })
            .collect();
        let last_fault = leading
            .iter()
            .rposition(|(_, op)| matches!(op, Op::Fail(_) | Op::Cut(_)));
        leading.truncate(last_fault.map_or(0, |last| last + 1));
        for (step, op) in leading {
            self.cursor.take(step);
            self.play_step(step, op);
        }
    }

    /// Whether `max_tokens` is too small for the next block. With one token, probes got no block, and a recording
    /// has a text of one token.
    fn has_no_room_for_a_block(&self) -> bool {
        let Context { request, model, .. } = self.context;
        match self.counter.room() {
            0 => true,
            1 => {
                let mut ops = self.cursor.ahead(request);
                match ops.find(|(_, op)| op.leaves_a_trace()) {
                    Some((_, Op::Say(text))) => tokens::of_bytes(model, text.len()) > 1,
                    Some((_, Op::Raw(_))) => false,
                    _ => true,
                }
            }
            _ => false,
        }
    }

    /// Does what comes between steps. False if the response has ended, or no step is left.
    fn prepare_next_step(&mut self) -> bool {
        if self.ending.has_come() {
            return false;
        }
        self.pass_branches();
        if self.cursor.next_op().is_some() {
            self.time_out_if_due();
            self.compact_if_due();
        }
        !self.ending.has_come() && self.cursor.next_op().is_some()
    }

    fn plays(&mut self, step: usize, op: &Op) -> bool {
        let reason = is_skipped(op, self.context.script, self.context.request);
        if let Some(reason) = reason.filter(|_| !self.cursor.program().unscripted) {
            self.cursor.skip(step);
            self.note(format!(
                "Skipped `{}`: {reason}.",
                call_name(op).unwrap_or(op.name())
            ));
        }
        reason.is_none()
    }

    /// Plays any step but a call or a raw block.
    pub(super) fn play_step(&mut self, step: usize, op: &Op) {
        self.cursor.begin(step);
        match op {
            Op::Cite(cite) => self.cite(cite),
            Op::Compact(summary) => self.compact(Some(summary)),
            Op::Refusal(refusal) => self.refuse(refusal),
            Op::Stop(StopReason::Refusal) => self.refuse(&step::Refusal::default()),
            Op::Say(text) => self.say(text),
            Op::Answer => self.give_stock_answer(),
            Op::Think(text) => self.think(step, text),
            Op::Fail(fail) => self.effects.faults.push((step, Fault::Fail(fail.clone()))),
            Op::Cut(cut) => self
                .effects
                .faults
                .push((step, Fault::Cut(*cut, self.mark(cut.at)))),
            Op::Stop(reason) => self.stop(reason),
            Op::Wait(ms) => self.output.wait(*ms),
            Op::Ping(spot) => self.effects.pings.push(self.mark(*spot)),
            Op::Extra(keys) => self.add_extra(keys),
            Op::Usage { counts, .. } => self.counter.script(counts),
            Op::Server(_) | Op::Client(_) | Op::Raw(_) | Op::Branch { .. } | Op::Jump(_) => {}
        }
    }

    /// A message has a `usage` already, so one among the keys counts as a `usage` step.
    fn add_extra(&mut self, keys: &Map<String, Value>) {
        self.output.script_keys(keys);
        if let Some(usage) = self.output.take_key("usage") {
            self.note(
                "Only the counts in `extra.usage` are played. Write them as a `usage` step.".into(),
            );
            let counts = step::Usage::of_response(&usage);
            if counts.check().is_ok() {
                self.counter.script(&counts);
            }
        }
    }

    fn stop(&mut self, reason: &StopReason) {
        if *reason == StopReason::PauseTurn
            && self
                .output
                .blocks()
                .iter()
                .all(|block| block.content.is_blank_text())
        {
            return self.note("Skipped a pause, since the steps before it were skipped.".into());
        }
        if *reason == StopReason::StopSequence {
            let first = self.context.request.body.list("stop_sequences").first();
            return self.ending.stop_at_sequence(first.and_then(Json::as_text));
        }
        self.ending.stop(reason.clone());
    }

    pub(super) fn push(&mut self, content: Content) -> &mut Block {
        if content.kind().family() == Family::ServerCall {
            self.server_runs.show_counts();
        }
        self.output.push(content)
    }

    /// The place in the stream that a `ping` or `cut` step means. A result has no deltas, so a spot between deltas
    /// is taken in its call.
    fn mark(&self, spot: Spot) -> Position {
        let last = self.output.blocks().len().checked_sub(1);
        let in_call = matches!(spot, Spot::Start | Spot::Middle | Spot::BeforeStop)
            && self.cursor.program().follows_server_call[self.cursor.next() - 1];
        let call = self
            .output
            .blocks()
            .iter()
            .rposition(|block| !block.content.is_server_result())
            .filter(|_| in_call);
        Position::new(call.or(last), spot)
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.effects.notes.contains(&note) {
            self.effects.notes.push(note);
        }
    }
}
