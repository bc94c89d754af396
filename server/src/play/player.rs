//! Turns steps into blocks until the response must end. It changes no state: its effects are returned,
//! to be kept only if the response is served.

use std::slice::SliceIndex;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::branches::Branches;
use super::constraints::{self, Forced, call_name, is_skipped};
use super::place::Place;
use super::progress::Progress;
use super::rendered::Rendered;
use super::resumption::Truncation;
use super::stock_answer::stock_answer;
use super::thinking::HashedOutput;
use super::usage_counter::UsageCounter;
use super::variation::{Added, DueVariations};
use crate::fake::Fake;
use crate::models::Model;
use crate::prompt::{Prompt, tokens};
use crate::protocol::block::Family;
use crate::protocol::cut::Position;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::Digest;
use crate::protocol::json::{self, Json};
use crate::protocol::message::{Block, Content, FirstAttempt, Message};
use crate::protocol::stop_reason::StopReason;
use crate::protocol::usage::ServerToolUse;
use crate::request::Request;
use crate::request::history::Block as SentBlock;
use crate::rules::Violation;
use crate::script::Script;
use crate::script::branch::Test;
use crate::script::program::{Op, Program};
use crate::script::step::{self, CutOptions, Fail, Spot};

use crate::state::State;
use crate::state::cache::Writes;
use crate::state::fingerprints::Fingerprint;
use crate::state::rate_limit::Limiter;

/// Everything that a response depends on.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    pub state: &'a State,
    pub prompt: &'a Prompt<'a>,
    pub request: &'a Request<'a>,
    pub model: &'a Model,
    /// The request as it came. After a handover, the three above are the fallback's.
    pub sent: &'a Request<'a>,
    /// The attempts that are left if the model refuses.
    pub fallbacks: &'a [Prompt<'a>],
    /// How many models are not asked, since a fallback took the conversation over in an earlier turn.
    pub skipped_models: usize,
    pub place: Place,
    pub program: usize,
    pub rendered: &'a Rendered,
    pub conversation: Digest,
    pub in_batch: bool,
    pub variations: &'a DueVariations,
}

pub(crate) struct Played {
    pub message: Message,
    pub effects: Effects,
    pub steps: Vec<PlayedSteps>,
    /// The first op that is left for a later response.
    pub next: usize,
}

/// What playing yields besides the message.
#[derive(Default)]
pub(crate) struct Effects {
    /// Each `fail` and `cut` that the response came past, with its step.
    pub faults: Vec<(usize, Fault)>,
    /// Empty unless the script places pings itself.
    pub pings: Vec<Position>,
    pub notes: Vec<String>,
    pub cache_writes: Writes,
    pub limiter: Limiter,
    /// The id of the fallback model that took over in this response.
    pub taken_over_by: Option<String>,
    /// Set if the request has opted in to cache diagnostics.
    pub fingerprint: Option<Fingerprint>,
    pub added: Added,
}

pub(crate) enum Fault {
    Fail(Fail),
    Cut(CutOptions, Position),
}

impl Fault {
    /// How many attempts in a row it spoils.
    pub fn times(&self) -> u32 {
        match self {
            Fault::Fail(fail) => fail.times,
            Fault::Cut(cut, _) => cut.times,
        }
    }
}

pub(super) struct Player<'a> {
    pub context: Context<'a>,
    pub program: &'a Program,
    /// The first op that has not played.
    pub next: usize,
    /// The op that is playing.
    pub step: usize,
    pub truncation: Option<Truncation>,
    pub hashed_output: Option<HashedOutput>,
    pub first_attempt: Option<FirstAttempt>,
    pub progress: Progress,
    /// The counts of a `usage` step.
    pub scripted_usage: Option<step::Usage>,
    pub blocks: Vec<Block>,
    /// Set once the response has ended.
    pub stop_reason: Option<StopReason>,
    pub stop_sequence: Option<String>,
    pub extra: Map<String, Value>,
    pub counter: UsageCounter,
    pub thinking_tokens: u64,
    /// Script time since the request came.
    pub elapsed_ms: u64,
    /// Script time since the last block.
    pub silence_ms: u64,
    /// The names of the server calls that this request has run.
    pub server_runs: Vec<String>,
    pub server_tool_use: Option<ServerToolUse>,
    pub effects: Effects,
}

pub(crate) fn play(context: Context) -> Result<Played, Violation> {
    static NO_STEPS: LazyLock<Program> = LazyLock::new(Program::default);
    let mut effects = Effects {
        limiter: context.state.limiter.clone(),
        ..Effects::default()
    };
    let mut player = Player {
        context,
        program: context
            .script
            .0
            .programs
            .get(context.program)
            .unwrap_or(&NO_STEPS),
        next: context.place.next,
        step: context.place.next,
        truncation: None,
        hashed_output: None,
        first_attempt: None,
        progress: Progress::new(context.program, context.place.next),
        scripted_usage: None,
        blocks: Vec::new(),
        stop_reason: None,
        stop_sequence: None,
        extra: Map::new(),
        counter: context.usage_counter(&mut effects.cache_writes),
        thinking_tokens: 0,
        elapsed_ms: 0,
        silence_ms: 0,
        server_runs: Vec::new(),
        server_tool_use: None,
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
        let ops = &self.program.ops;
        // A compaction that was imported as a `raw` block is the only one, and plays as written.
        let replays_compaction = self.has_raw_compaction_next();
        if request.body.get("compaction").is_some() && !replays_compaction {
            self.compact_on_demand();
            return Ok(());
        }
        if self.has_no_room_for_a_block() {
            self.play_leading_faults();
            self.counter.produce(1);
            self.end(StopReason::MaxTokens);
            return Ok(());
        }
        let resumed = self.run_pending_calls() || place.paused;
        if !resumed && self.program.ends_at(self.next) && !ops.is_empty() {
            self.note(
                "This turn has no steps left, so the reply is empty. To go on, end it with `say`."
                    .into(),
            );
        }
        self.pass_refusals_of_skipped_models();
        self.compact_unless_replayed();
        // A forced call is the first thing that the model produces, so no text comes before it.
        let mut awaits_forced_call = false;
        let rendered_at = |step: usize| rendered.get(program, step, &ops[step]);
        match constraints::forced(self.program, self.next, script, request, rendered_at)
            .filter(|_| !resumed && self.stop_reason.is_none())
        {
            Some(Forced::Next) => awaits_forced_call = true,
            Some(Forced::Added(call)) => {
                let name = call_name(&call).unwrap_or_default();
                self.note(format!(
                    "`tool_choice` added a call of `{name}` that the script does not have here."
                ));
                self.play_leading_faults();
                self.play_calls(&[(self.next, &call)], true)?;
            }
            None => {}
        }
        let mut has_opened = false;
        while self.prepare_next_step() {
            let first = self.next;
            if !has_opened && ops[first].leaves_a_trace() && !matches!(ops[first], Op::Think(_)) {
                has_opened = true;
                self.open_answer()?;
                continue;
            }
            let group = first..self.program.group_ends[first];
            self.next = group.end;
            let steps: Vec<_> = group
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
                    self.progress.skipped.push(first);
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

    /// For a response that ends before it comes to the script's next block. A `fail` or `cut` ahead of that
    /// block stands for the request as a whole, so it plays all the same.
    fn play_leading_faults(&mut self) {
        let Context {
            script, request, ..
        } = self.context;
        let ahead = Branches::new(self.program, request).path(self.next);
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
            self.progress.jump(self.next, step);
            self.next = step + 1;
            self.play_step(step, op);
        }
    }

    fn has_raw_compaction_next(&self) -> bool {
        if !self.program.has_raw_compaction {
            return false;
        }
        let ahead = Branches::new(self.program, self.context.request).path(self.next);
        let mut response =
            ahead.take_while(|(_, op)| !matches!(op, Op::Stop(_)) && !op.is_client_call());
        response.any(|(_, op)| op.is_raw_compaction())
    }

    fn compact_unless_replayed(&mut self) {
        if !self.has_raw_compaction_next() {
            self.compact_if_due();
        }
    }

    /// Probes show that one token gives no block, and a recording that it does give a text of one token.
    fn has_no_room_for_a_block(&self) -> bool {
        let Context { request, model, .. } = self.context;
        match self.counter.room() {
            0 => true,
            1 => {
                let mut ops = Branches::new(self.program, request).path(self.next);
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
        if self.stop_reason.is_some() {
            return false;
        }
        self.pass_branches();
        if self.next < self.program.ops.len() {
            self.time_out_if_due();
            self.compact_unless_replayed();
        }
        self.stop_reason.is_none() && self.next < self.program.ops.len()
    }

    pub(super) fn pass_branches(&mut self) {
        let branches = Branches::new(self.program, self.context.request);
        while let Some(op @ (Op::Branch { .. } | Op::Jump(_))) = self.program.ops.get(self.next) {
            if let Op::Branch { test, .. } = op
                && branches.lacks_result(test)
                && self.may_have_lost_result(test)
            {
                self.note(format!(
                    "The `{}` at {} found no tool result to look at, so its condition does not hold. \
                     A compaction, or a shorter history, may have removed the result.",
                    op.name(),
                    self.program.paths[self.next]
                ));
            }
            let target = branches.after(self.next);
            self.progress.jump(self.next + 1, target);
            self.next = target;
        }
    }

    /// Whether the conversation can have had a result for the test that the history no longer holds.
    fn may_have_lost_result(&self, test: &Test) -> bool {
        let Context { request, place, .. } = self.context;
        let history = &request.history;
        let starts = history
            .messages
            .iter()
            .filter(|message| history.starts_turn(message));
        let is_tested = |op: &Op| test.tool.is_none() || call_name(op) == test.tool.as_deref();
        let mut earlier_ops = self.program.ops[..place.next].iter();
        history.summary_index().is_some()
            || starts.count() <= place.turn
            || earlier_ops.any(|op| op.is_client_call() && is_tested(op))
    }

    /// Reads blocks of the response as a history, so that they hash as they will when they come back.
    pub(super) fn read_output<T>(
        &self,
        range: impl SliceIndex<[Block], Output = [Block]>,
        read: impl FnOnce(&[SentBlock]) -> T,
    ) -> T {
        let written = json::to_vec(&&self.blocks[range]);
        let parsed = Json::parse(&written).unwrap_or(Json::Null);
        let blocks = parsed
            .items()
            .iter()
            .map(|block| SentBlock::read(block, &self.context.fake.sealer));
        read(&Vec::from_iter(blocks))
    }

    fn plays(&mut self, step: usize, op: &Op) -> bool {
        let reason = is_skipped(op, self.context.script, self.context.request);
        if let Some(reason) = reason.filter(|_| !self.program.unscripted) {
            self.progress.skipped.push(step);
            self.note(format!(
                "Skipped `{}`: {reason}.",
                call_name(op).unwrap_or(op.name())
            ));
        }
        reason.is_none()
    }

    /// Plays any step but a call or a raw block.
    pub(super) fn play_step(&mut self, step: usize, op: &Op) {
        self.step = step;
        match op {
            Op::Cite(cite) => self.cite(cite),
            Op::Compact(summary) => self.compact(Some(summary)),
            Op::Refusal(refusal) => self.refuse(refusal),
            Op::Stop(StopReason::Refusal) => self.refuse(&step::Refusal::default()),
            Op::Say(text) => self.say(text),
            Op::Answer => {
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
            Op::Think(text) => self.think(step, text),
            Op::Fail(fail) => self.effects.faults.push((step, Fault::Fail(fail.clone()))),
            Op::Cut(cut) => self
                .effects
                .faults
                .push((step, Fault::Cut(*cut, self.mark(cut.at)))),
            Op::Stop(reason) => self.stop(reason),
            Op::Wait(ms) => self.wait(*ms),
            Op::Ping(spot) => self.effects.pings.push(self.mark(*spot)),
            Op::Extra(keys) => self.add_extra(keys),
            Op::Usage { counts, .. } => self.scripted_usage = Some(step::Usage::clone(counts)),
            Op::Server(_) | Op::Client(_) | Op::Raw(_) | Op::Branch { .. } | Op::Jump(_) => {}
        }
    }

    /// A message has a `usage` already, so one among the keys counts as a `usage` step.
    fn add_extra(&mut self, keys: &Map<String, Value>) {
        self.extra.extend(keys.clone());
        if let Some(usage) = self.extra.shift_remove("usage") {
            self.note(
                "Only the counts in `extra.usage` are played. Write them as a `usage` step.".into(),
            );
            self.scripted_usage =
                Some(step::Usage::of_response(&usage)).filter(|counts| counts.check().is_ok());
        }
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
        if let Some((_, sequence)) = hit.filter(|_| self.stop_reason.is_none()) {
            self.note(format!("The stop sequence {sequence:?} cut the text."));
            self.stop_sequence = Some(sequence.into());
            self.end(StopReason::StopSequence);
        }
        if !kept.is_empty() || scripted.is_empty() {
            self.push(Content::Text(kept.into()));
        }
    }

    /// The text that the model is to go on from. A script may spell it out, and it is not repeated.
    fn prefill(&self) -> &str {
        let history = &self.context.request.history;
        let continues =
            history.ends_with_assistant && !self.context.place.paused && self.blocks.is_empty();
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
        self.truncation = Some(Truncation {
            step: self.step,
            whole_blocks: self.blocks.len(),
            stop_step: None,
        });
        self.end(StopReason::MaxTokens);
    }

    fn stop(&mut self, reason: &StopReason) {
        if *reason == StopReason::PauseTurn
            && self
                .blocks
                .iter()
                .all(|block| block.content.is_blank_text())
        {
            return self.note("Skipped a pause, since the steps before it were skipped.".into());
        }
        if *reason == StopReason::StopSequence {
            let first = self.context.request.body.list("stop_sequences").first();
            self.stop_sequence = first.and_then(Json::as_text).map(str::to_owned);
        }
        self.end(reason.clone());
    }

    pub(super) fn end(&mut self, reason: StopReason) {
        self.stop_reason = Some(reason);
    }

    pub(super) fn wait(&mut self, ms: u64) {
        self.elapsed_ms += ms;
        self.silence_ms += ms;
    }

    pub(super) fn push(&mut self, content: Content) -> &mut Block {
        // The counts are there as soon as a server call is, even while it is pending.
        if content.kind().family() == Family::ServerCall {
            self.server_tool_use.get_or_insert_default();
        }
        let wait_ms = std::mem::take(&mut self.silence_ms);
        self.blocks.push_mut(Block::new(content, wait_ms))
    }

    /// A result comes whole, so the places between deltas are looked for in its call.
    fn mark(&self, spot: Spot) -> Position {
        let last = self.blocks.len().checked_sub(1);
        let in_call = matches!(spot, Spot::Start | Spot::Middle | Spot::BeforeStop)
            && self.program.follows_server_call[self.next - 1];
        let call = self
            .blocks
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
