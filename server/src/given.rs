//! Steps that a function or a person gives while a request waits for them.
//!
//! They play as a small script of their own, whose `otherwise` holds the steps that the turn has been
//! given so far. So the player needs to know nothing of them, and every rule applies as usual. This module
//! makes those scripts, and the keys under which a later request finds the one that it goes on with.

use std::sync::Arc;

use bytes::Bytes;
use mockvisor_script::program::Op;
use mockvisor_script::step::{Break, Cut, CutOptions, Spot, Step};
use mockvisor_script::{Decision, Script, ScriptFile};

use crate::protocol::exchange::PlayedSteps;
use crate::protocol::ids::{Digest, Stamp};
use crate::protocol::message::{Content, Message};
use crate::protocol::stop_reason::StopReason;
use crate::request::{Request, digest};

/// A step that does nothing.
const FILLER: Step = Step::Wait(0);

/// Where in its conversation a request stands.
#[derive(Clone)]
pub(crate) struct Standing {
    /// The same for a request and its retries.
    pub request: Digest,
    /// The conversation up to the last user message, which a resume leaves as it is.
    asked: Digest,
    /// The id of the turn's latest call, or else its summary.
    landmark: Option<String>,
    last_text: Digest,
    /// It goes on with a response that stopped.
    pub resumes: bool,
    /// How many steps of the turn the ids in its history say have played.
    pub steps_passed: usize,
}

impl Standing {
    pub fn of(request: &Request) -> Self {
        let history = &request.history;
        let conversation = digest::conversation(request, Digest::default());
        let model = request.body.text("model").unwrap_or_default();
        let landmarks = history.turn_output().filter_map(|block| {
            let id = block.family.is_call().then_some(block.id);
            id.or(block.summary())
        });
        let last_text = history
            .turn_output()
            .filter_map(|block| block.text())
            .last();
        let steps_passed = history
            .turn_output()
            .filter_map(|block| Stamp::read(block.id))
            .filter(|stamp| stamp.program == 0)
            .map(|stamp| stamp.step + usize::from(!stamp.forced));
        Self {
            request: digest::with_tools(conversation.whole, request).with(model),
            asked: conversation.asked,
            landmark: landmarks.last().map(Into::into),
            last_text: text_key(last_text),
            resumes: history.ends_with_assistant || request.token.is_some(),
            steps_passed: steps_passed.max().unwrap_or(0),
        }
    }

    /// The keys under which this request may find the steps of its turn, the surest first.
    pub fn keys(&self) -> Vec<Digest> {
        let landmark = self.landmark.as_deref();
        let mut keys = Vec::new();
        if self.resumes {
            keys.extend(self.resume_keys(landmark, self.last_text));
        }
        keys.extend(landmark.map(|landmark| Digest::default().with(landmark)));
        keys
    }

    /// The keys under which a later request that continues this response will look for its steps.
    pub fn keys_after(&self, message: &Message, was_cut: bool) -> Vec<Digest> {
        let contents = || message.blocks.iter().map(|block| &block.content);
        let landmarks: Vec<&str> = contents().filter_map(landmark_of).collect();
        let mut keys: Vec<Digest> = landmarks
            .iter()
            .map(|landmark| Digest::default().with(landmark))
            .collect();
        let is_finished = matches!(
            message.stop_reason,
            StopReason::EndTurn | StopReason::StopSequence | StopReason::ToolUse
        );
        if was_cut || !is_finished {
            let last_text = contents().rev().find_map(|content| match content {
                Content::Text(text) => Some(text.as_str()),
                Content::Other(_) => None,
            });
            let landmark = landmarks.last().copied().or(self.landmark.as_deref());
            keys.extend(self.resume_keys(landmark, text_key(last_text)));
        }
        keys
    }

    /// The keys for resuming a response that ended in text. The text tells identical conversations apart. A client
    /// may have merged it with other text, so there is also a key without it.
    fn resume_keys(&self, landmark: Option<&str>, last_text: Digest) -> [Digest; 2] {
        let key = self.asked.with(landmark.unwrap_or_default());
        [key.with_number(last_text.0), key]
    }
}

fn text_key(text: Option<&str>) -> Digest {
    Digest::default().with(text.unwrap_or_default().trim())
}

fn landmark_of(content: &Content) -> Option<&str> {
    if content.kind().family().is_call() {
        return content.field("id").as_str();
    }
    (content.field("type") == "compaction").then(|| content.field("content").as_str())?
}

/// The script itself or, in place of the stock script, one that answers nothing.
pub(crate) fn without_stock_answer(script: &Script) -> Script {
    if !script.0.programs.iter().any(|program| program.unscripted) {
        return script.clone();
    }
    let mut blank = Script::default();
    let compiled = Arc::get_mut(&mut blank.0).expect("a new script is not shared");
    compiled.programs.clear();
    compiled.file = script.file().clone();
    blank
}

pub(crate) fn has_steps(script: &Script) -> bool {
    let mut programs = script.0.programs.iter();
    programs.any(|program| !program.ops.is_empty())
}

/// Whether the response found no step left to play. A `fail` or `cut` that has used up its attempts does not count
/// as a step.
pub(crate) fn has_run_out(script: &Script, played: &[PlayedSteps], was_cut: bool) -> bool {
    let Some(last) = played.last() else {
        return false;
    };
    let Some(program) = script.0.programs.get(last.entry) else {
        return false;
    };
    let mut ops = played
        .iter()
        .flat_map(|part| program.ops.get(part.steps.clone()).unwrap_or_default());
    let is_idle = |op: &Op| match op {
        Op::Cut(_) => !was_cut,
        op => matches!(
            op,
            Op::Branch { .. } | Op::Jump(_) | Op::Fail(_) | Op::Wait(0)
        ),
    };
    program.ends_at(last.steps.end) && ops.all(is_idle)
}

/// Reads the body by which a waiting request is answered, and checks its steps. The error names the place of the mistake.
pub(crate) fn read_decision(text: &str) -> Result<Decision, String> {
    let decision = Decision::parse(text).map_err(|mistake| mistake.to_string())?;
    if let Decision::Steps(steps) = &decision {
        compile(&ScriptFile::default(), steps.clone())?;
    }
    Ok(decision)
}

/// What a request that has no steps left needs in order to get a script.
pub(crate) struct Question {
    pub standing: Standing,
    /// The sandbox's script, whose settings hold for the given steps too.
    pub base: Script,
    /// The script of the steps that the turn has been given so far.
    pub earlier: Option<Script>,
    /// The whole request as JSON.
    pub body: Bytes,
}

impl Question {
    /// The script in which these steps come next. Identical requests get other ids by another `round`.
    pub fn script(&self, steps: Vec<Step>, round: u64) -> Result<Script, String> {
        // The ids in the history count steps, so the earlier ones keep their places, even if they are unknown.
        let mut all = match &self.earlier {
            Some(earlier) => earlier.file().otherwise.clone().unwrap_or_default(),
            None => vec![FILLER; self.standing.steps_passed],
        };
        // These faults are spent, and would be counted afresh in a new script.
        let is_fault = |step: &mut Step| matches!(step, Step::Fail(_) | Step::Cut(_));
        while all.pop_if(is_fault).is_some() {}
        // A step such as `cut` would belong to the response of a call just before it.
        if !all.is_empty() {
            all.push(FILLER);
        }
        all.extend(steps);

        let mut script = compile(self.base.file(), all)?;
        let compiled = Arc::get_mut(&mut script.0).expect("a new script is not shared");
        compiled.digest = compiled.digest.with_number(round);
        Ok(script)
    }
}

fn compile(settings: &ScriptFile, steps: Vec<Step>) -> Result<Script, String> {
    let file = ScriptFile {
        turns: Vec::new(),
        otherwise: Some(steps),
        in_order: false,
        templates: false,
        ..settings.clone()
    };
    Script::from_file(file).map_err(|mistake| mistake.to_string().replacen("otherwise", "steps", 1))
}

/// A stream that has had a ping has had its status too, so a failure can only be an error event.
pub(crate) fn fail_within_stream(steps: &mut [Step]) {
    for step in steps {
        let Step::Fail(fail) = step else { break };
        *step = Step::Cut(Cut(CutOptions {
            how: Break::Error,
            at: Spot::End,
            times: fail.times,
            status: Some(fail.status),
        }));
    }
}
