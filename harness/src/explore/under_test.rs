//! Explores a test that a fixture runs again and again. The fixture makes the sandboxes, and tells how each run ended.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use globset::GlobSet;
use mockvisor_script::models::Models;
use mockvisor_server::{Exchange, Script};
use serde_json::json;

use super::compare::Baseline;
use super::plan;
use super::run::{Ending, Run};
use super::trial::{Trial, calling, invites_backoff};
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
    started: Instant,
    /// A run was stopped after a 429 or a 5xx, so a later stop may be a backoff too.
    backs_off_long: bool,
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
            started: Instant::now(),
            backs_off_long: false,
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

    /// Judges the run that has ended, or plans the other runs if it was the clean one. The sandboxes are in the order in
    /// which they were made. `stopped_after` is there if the fixture had to stop the test.
    pub fn finish_run(
        &mut self,
        sandboxes: Vec<(Script, Vec<Exchange>)>,
        error: Option<String>,
        stopped_after: Option<Duration>,
        models: &Models,
        excuses: &Excuses,
    ) {
        self.sandboxes = 0;
        let time = std::mem::replace(&mut self.started, Instant::now()).elapsed();
        let ending = stopped_after
            .map(Ending::Overdue)
            .or(error.map(Ending::Threw));
        let ending = ending.unwrap_or(Ending::Exited(0));
        let run = |exchanges| Run {
            exchanges,
            ending: ending.clone(),
            output: None,
            time,
        };
        if let Some((place, mut trial)) = self.trials.pop_front() {
            let exchanges = sandboxes
                .into_iter()
                .nth(place)
                .map(|(_, exchanges)| exchanges);
            let run = run(exchanges.unwrap_or_default());
            if ending.was_stopped() {
                self.backs_off_long |= trial.variations.iter().any(invites_backoff);
                trial.only_warns |= self.backs_off_long && trial.with_outage_instead().is_some();
            }
            let mut verdict = self.baselines[place].judge(&trial, &run, excuses);
            verdict.rerun = format!(
                "add `vary: {}` to the test's script",
                json!(trial.variations)
            );
            // The other runs of this cause would most likely hang too, and each would take the whole time limit.
            if ending.was_stopped() && !verdict.passed() {
                self.trials.retain(|(_, other)| other.cause != trial.cause);
            }
            self.verdicts.push(verdict);
        } else if self.baselines.is_empty() && ending.is_success() {
            for (script, exchanges) in sandboxes {
                self.plan(&script, run(exchanges), models);
            }
        }
    }

    fn plan(&mut self, script: &Script, clean: Run, models: &Models) {
        let place = self.baselines.len();
        // A script with its own `vary` already tests one variation, so it gets no others.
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

    /// How long a varied run may take before the fixture stops it.
    pub fn time_limit(&self) -> Option<Duration> {
        Some(self.baselines.first()?.run.time_limit())
    }

    /// The id of the next run's trial, and how many runs are left.
    pub fn next_trial(&self) -> Option<(&str, usize)> {
        let (_, trial) = self.trials.front()?;
        Some((&trial.id, self.trials.len()))
    }
}
