//! Explores a test that a fixture runs again and again. The fixture makes the sandboxes, and tells how each run ended.

use std::collections::VecDeque;
use std::time::Duration;

use globset::GlobSet;
use mockvisor_server::internal::Models;
use mockvisor_server::{Exchange, Script};
use serde_json::json;

use super::compare::Baseline;
use super::plan;
use super::run::{Ending, Run};
use super::trial::{Trial, calling};
use crate::verdict::{Excuses, Verdict};

/// One test, on its way through the variations of its own scripts.
pub struct TestExploration {
    only: GlobSet,
    call_tools: Vec<String>,
    /// One for each sandbox of the clean run, once that has ended.
    baselines: Vec<Baseline>,
    /// Each trial that is left, with the place of its sandbox among the test's. The first is the one that is running.
    trials: VecDeque<(usize, Trial)>,
    /// How many sandboxes this run has made.
    sandboxes: usize,
    /// One for each varied run that has ended.
    pub verdicts: Vec<Verdict>,
}

impl TestExploration {
    /// The first run is the clean one.
    pub fn new(only: GlobSet, call_tools: Vec<String>) -> Self {
        Self {
            only,
            call_tools,
            baselines: Vec::new(),
            trials: VecDeque::new(),
            sandboxes: 0,
            verdicts: Vec::new(),
        }
    }

    /// What to play in place of the script with which the test makes its next sandbox.
    pub fn script_for(&mut self, script: &Script) -> Script {
        let script = calling(script, &self.call_tools);
        self.sandboxes += 1;
        match self.trials.front() {
            Some((place, trial)) if place + 1 == self.sandboxes => trial.script(&script),
            _ => script,
        }
    }

    /// Judges the run that has ended, by its sandboxes in the order in which they were made. After the clean one, it plans the others.
    pub fn finish_run(
        &mut self,
        sandboxes: Vec<(Script, Vec<Exchange>)>,
        error: Option<String>,
        models: &Models,
        excuses: &Excuses,
    ) {
        self.sandboxes = 0;
        let run = |exchanges| Run {
            exchanges,
            ending: error.clone().map_or(Ending::Exited(0), Ending::Threw),
            output: None,
            time: Duration::ZERO,
        };
        if let Some((place, trial)) = self.trials.pop_front() {
            let exchanges = sandboxes
                .into_iter()
                .nth(place)
                .map(|(_, exchanges)| exchanges);
            let run = run(exchanges.unwrap_or_default());
            let mut verdict = self.baselines[place].judge(&trial, &run, excuses);
            verdict.rerun = format!(
                "add `vary: {}` to the test's script",
                json!(trial.variations)
            );
            self.verdicts.push(verdict);
        } else if self.baselines.is_empty() && error.is_none() {
            for (script, exchanges) in sandboxes {
                self.plan(&script, run(exchanges), models);
            }
        }
    }

    fn plan(&mut self, script: &Script, clean: Run, models: &Models) {
        let place = self.baselines.len();
        // A test whose script has a `vary` is about that variation.
        if script.file().vary.is_empty() {
            let mut trials = plan::trials(script, &clean.exchanges, models);
            trials.retain(|trial| trial.is_chosen_by(&self.only));
            for trial in trials.iter_mut().filter(|_| place > 0) {
                trial.id += &format!(" in sandbox {}", place + 1);
            }
            self.trials
                .extend(trials.into_iter().map(|trial| (place, trial)));
        }
        self.baselines.push(Baseline::new(clean, None, &[]));
    }

    /// The id of the next run's trial, and how many runs are left.
    pub fn next_trial(&self) -> Option<(&str, usize)> {
        let (_, trial) = self.trials.front()?;
        Some((&trial.id, self.trials.len()))
    }
}
