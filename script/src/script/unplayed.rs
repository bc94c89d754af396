//! Which steps of a script no response has played.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Script;
use super::program::Op;
use crate::text::{excerpt, redact_keys};

/// The part of the script that a response played.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlayedSteps {
    /// The index of the entry in `turns`. `otherwise` comes after the last.
    pub entry: usize,
    /// The entry's steps, counted with nested ones in line.
    pub steps: std::ops::Range<usize>,
    /// Those among them that did not play.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<usize>,
    /// The variations that changed the response, as indexes into the script's `vary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub varied_by: Vec<usize>,
}

/// A step that never played.
#[derive(Clone, Debug, PartialEq)]
pub struct UnplayedStep {
    /// Where the script has it, such as `turns.0.steps.2`.
    pub path: String,
    /// What it does, such as `say: "Done."`.
    pub step: String,
}

impl fmt::Display for UnplayedStep {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.path, self.step)
    }
}

impl Script {
    /// The steps that are in none of `played`, which comes from the exchanges of one sandbox.
    /// A branch that was not taken is not reported. Nor is an `otherwise` beside `turns` that was never needed.
    #[doc(hidden)]
    pub fn unplayed<'a>(
        &self,
        played: impl IntoIterator<Item = &'a PlayedSteps>,
    ) -> Vec<UnplayedStep> {
        let mut begun = HashSet::new();
        let mut reached = HashSet::new();
        let mut done = HashSet::new();
        for part in played {
            begun.insert(part.entry);
            let skipped: HashSet<&usize> = part.skipped.iter().collect();
            for step in part.steps.clone() {
                reached.insert((part.entry, step));
                if !skipped.contains(&step) {
                    done.insert((part.entry, step));
                }
            }
        }

        let turns = self.file().turns.len();
        let mut unplayed = Vec::new();
        for (entry, program) in self.0.programs.iter().enumerate() {
            if entry == turns && turns > 0 && !begun.contains(&entry) {
                continue;
            }
            let mut is_due = vec![true; program.ops.len()];
            for arm in &program.arms {
                if !arm.clone().any(|step| reached.contains(&(entry, step))) {
                    is_due[arm.clone()].fill(false);
                }
            }
            for (index, (op, path)) in program.ops.iter().zip(&program.paths).enumerate() {
                if is_due[index] && !matches!(op, Op::Jump(_)) && !done.contains(&(entry, index)) {
                    unplayed.push(UnplayedStep {
                        path: path.clone(),
                        step: describe(op),
                    });
                }
            }
        }
        unplayed
    }
}

/// A step in a few words, such as `say: "Done."`.
pub fn describe(op: &Op) -> String {
    match op {
        Op::Say(text) | Op::Think(text) => {
            format!("{}: {:?}", op.name(), excerpt(&redact_keys(text), 60))
        }
        Op::Client(call) => format!("tool: {}", call.name),
        _ => op.name().into(),
    }
}
