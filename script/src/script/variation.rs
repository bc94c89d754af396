//! A script's `vary`: other ways to deliver its responses, and faults in their place.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compile_step::compile;
use super::program::Op;
use super::settings::Wire;
use super::step::{Break, Step, is_once, once};
use super::{Mistake, is_default};

/// In one script.
pub const MOST_VARIATIONS: usize = 100;

/// A change to one response, or to all, that leaves the script's steps as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variation {
    /// What `mockvisor explore` calls it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The response to vary, counted from 1 over those that are served whole. By default every one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub response: Option<NonZeroU32>,
    /// Counts only the responses of this entry of `turns`, from 0. `otherwise` comes after the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub entry: Option<usize>,
    /// How many attempts at that response are varied.
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub times: u32,
    /// Replaces the script's `wire`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wire: Option<Wire>,
    /// Sends a ping before, inside and after each block.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pings: bool,
    /// Steps to play before the answer: `think`, `say`, `extra` and server calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first: Vec<Step>,
    /// Server calls to leave pending beside the response's client calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Vec<Step>,
    /// The status of an HTTP error in place of the response.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 400, max = 599))]
    pub fail: Option<u16>,
    /// How the response breaks off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Option<Break>,
    /// The stop reason with which the response ends early.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<EarlyStop>,
    /// Where the `cut` or the `stop` comes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Point,
}

/// Why a response ends before its answer does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EarlyStop {
    /// The request's limit is reached.
    MaxTokens,
    /// The model refuses.
    Refusal,
    /// The model has nothing to say.
    EndTurn,
}

/// A place in any response, found by what the response holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Point {
    /// Before the model has produced anything.
    #[default]
    Start,
    /// Between two words of the last text.
    Text,
    /// Inside an event of the last text.
    Event,
    /// Before the last value in the input of the last client call.
    Call,
    /// After that value, with the input still open.
    CallEnd,
    /// After the last block.
    End,
    /// Between `message_delta` and `message_stop`.
    AfterDelta,
}

impl Variation {
    /// Whether it takes the answer away, rather than delivering it in another way.
    pub fn is_fault(&self) -> bool {
        self.fail.is_some() || self.cut.is_some() || self.stop.is_some()
    }
}

/// The steps that a variation adds, ready to play.
#[derive(Debug)]
#[doc(hidden)]
pub struct Additions {
    pub first: Vec<Op>,
    pub pending: Vec<Op>,
}

pub(super) fn compile_all(variations: &[Variation]) -> Result<Vec<Additions>, Mistake> {
    if variations.len() > MOST_VARIATIONS {
        let problem = format!("a script has at most {MOST_VARIATIONS} variations.");
        return Err(Mistake::new("vary", problem));
    }
    let compile_one = |(index, variation): (usize, &Variation)| {
        let path = format!("vary.{index}");
        check(variation).map_err(|problem| Mistake::new(&path, problem))?;
        let may_open =
            |op: &Op| matches!(op, Op::Think(_) | Op::Say(_) | Op::Extra(_) | Op::Server(_));
        let is_server_call = |op: &Op| matches!(op, Op::Server(_));
        Ok(Additions {
            first: compile_steps(&variation.first, &format!("{path}.first"), may_open)?,
            pending: compile_steps(
                &variation.pending,
                &format!("{path}.pending"),
                is_server_call,
            )?,
        })
    };
    variations.iter().enumerate().map(compile_one).collect()
}

fn check(variation: &Variation) -> Result<(), &'static str> {
    let Variation {
        fail, cut, stop, ..
    } = variation;
    let faults = [fail.is_some(), cut.is_some(), stop.is_some()];
    if faults.into_iter().filter(|is_set| *is_set).count() > 1 {
        return Err("give only one of `fail`, `cut` and `stop`.");
    }
    if fail.is_some_and(|status| !(400..600).contains(&status)) {
        return Err("`fail` is an error status. Use one from 400 to 599.");
    }
    if variation.times != 1 && variation.response.is_none() {
        return Err("`times` counts the attempts at one response. Add `response`.");
    }
    Ok(())
}

fn compile_steps(
    steps: &[Step],
    path: &str,
    is_allowed: fn(&Op) -> bool,
) -> Result<Vec<Op>, Mistake> {
    let compile_one = |(index, step)| {
        let mistake = |problem: String| Mistake::new(format!("{path}.{index}"), problem);
        let op = compile(step).map_err(mistake)?;
        if !is_allowed(&op) {
            let name = op.name();
            let problem = format!("a variation cannot add `{name}` here. Move it to the steps.");
            return Err(mistake(problem));
        }
        Ok(op)
    };
    steps.iter().enumerate().map(compile_one).collect()
}
