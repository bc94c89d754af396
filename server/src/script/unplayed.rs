//! Which steps of a script no response has played.

use std::collections::HashSet;
use std::fmt;

use super::Script;
use super::program::Op;
use crate::protocol::exchange::PlayedSteps;
use crate::text::excerpt;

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
    /// `otherwise` is a fallback, so beside `turns` it counts only once it has begun.
    #[doc(hidden)]
    pub fn unplayed<'a>(
        &self,
        played: impl IntoIterator<Item = &'a PlayedSteps>,
    ) -> Vec<UnplayedStep> {
        let mut begun = HashSet::new();
        let mut done = HashSet::new();
        for PlayedSteps {
            entry,
            steps,
            skipped,
        } in played
        {
            begun.insert(*entry);
            let skipped: HashSet<&usize> = skipped.iter().collect();
            done.extend(
                steps
                    .clone()
                    .filter(|step| !skipped.contains(step))
                    .map(|step| (*entry, step)),
            );
        }

        let turns = self.file().turns.len();
        let mut unplayed = Vec::new();
        for (entry, program) in self.0.programs.iter().enumerate() {
            if entry == turns && turns > 0 && !begun.contains(&entry) {
                continue;
            }
            for (index, (op, path)) in program.ops.iter().zip(&program.paths).enumerate() {
                if !done.contains(&(entry, index)) {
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

fn describe(op: &Op) -> String {
    match op {
        Op::Say(text) | Op::Think(text) => format!("{}: {:?}", op.name(), excerpt(text, 60)),
        Op::Client(call) => format!("tool: {}", call.name),
        _ => op.name().into(),
    }
}
