//! Takes a program through its clean runs, every single variation, and then generated combinations.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use globset::GlobSet;
use mockvisor_script::models::Models;
use mockvisor_script::text::did_you_mean;
use mockvisor_server::Script;
use proptest::strategy::ValueTree;
use regex::Regex;

use super::combinations;
use super::compare::Baseline;
use super::plan;
use super::program::{Patience, Program};
use super::run::Run;
use super::trial::{Trial, with_variations};
use crate::judge::Finding;
use crate::judge::catalog::{
    ENDING_KEPT, FAULT_SURFACED, PROGRAM_ENDS, TEXT_REPORTED, TOOL_CALLS_RUN,
};
use crate::verdict::Verdict;
use crate::verdict::known::KnownFailures;

const CLEAN: &str = "clean";
const CLEAN_SILENCE: Duration = Duration::from_secs(300);
const MOST_CLEAN_REQUESTS: usize = 1_000;
/// How many more requests a varied run may send. It allows for every attempt at a lasting fault.
const EXTRA_REQUESTS: usize = 300;
const SHRINK_TIME: Duration = Duration::from_secs(60);

/// How to explore.
pub struct ExploreOptions<'a> {
    /// The models that the fake knows.
    pub models: &'a Models,
    /// If there are any, only the trials whose id or name one of them matches are run.
    pub only: &'a GlobSet,
    /// What is taken out of the output before it is compared.
    pub masks: &'a [Regex],
    /// The findings that are excused.
    pub known: &'a KnownFailures,
    /// How many copies of the program may run at once.
    pub jobs: usize,
    /// Replaces the usual limit on a silence.
    pub timeout: Option<Duration>,
}

/// Why a program cannot be explored.
#[derive(Debug, thiserror::Error)]
pub enum ExploreError {
    /// It or the fake did not start.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is nothing to compare a varied run with.
    #[error("the clean run failed, so there is nothing to compare with. Mend that first.")]
    CleanRun(Box<Verdict>),
    /// The script's `call_tools` names a tool that no request offers.
    #[error("{0}")]
    ToolNotOffered(String),
}

/// A program whose clean runs have passed.
pub struct Exploration<'a> {
    program: Program<'a>,
    options: ExploreOptions<'a>,
    /// The script without any variation.
    pub script: Script,
    /// The single variations to try.
    pub trials: Vec<Trial>,
    baseline: Baseline,
    /// The keys of the failures that a second run has shown too.
    confirmed: RefCell<HashSet<(String, String)>>,
    /// The causes under which the program has not ended. Their other runs are given little time.
    slow_causes: RefCell<HashSet<String>>,
    /// Whether the program outwaits the time limit after one 529, once that has been tried.
    backs_off_long: Cell<Option<bool>>,
}

impl<'a> Exploration<'a> {
    /// Runs the program twice on the script as it is, and plans the rest. If the script has a `vary`, that is the plan.
    pub async fn start(
        program: Program<'a>,
        script: &Script,
        options: ExploreOptions<'a>,
    ) -> Result<Self, ExploreError> {
        let saved = plan::saved_in(script);
        let script = with_variations(script, Vec::new());
        let patience = Patience {
            silence: options.timeout.unwrap_or(CLEAN_SILENCE),
            requests: MOST_CLEAN_REQUESTS,
            in_all: None,
        };
        let run_clean = async || {
            let run = program.run(script.clone(), patience).await?;
            let verdict = run.clean_verdict(CLEAN, &options.known.excuses_for(CLEAN));
            if !verdict.passed() || !run.ending.is_success() || run.exchanges.is_empty() {
                return Err(ExploreError::CleanRun(Box::new(verdict)));
            }
            Ok(run)
        };
        let first = run_clean().await?;
        check_tools_are_offered(&script, &first)?;
        let second = run_clean().await?;

        let mut trials = match saved {
            Some(trial) => vec![trial],
            None => plan::trials(&script, &first.exchanges, options.models),
        };
        trials.retain(|trial| trial.is_chosen_by(options.only));
        Ok(Self {
            baseline: Baseline::new(first, Some(&second), options.masks),
            program,
            options,
            script,
            trials,
            confirmed: RefCell::default(),
            slow_causes: RefCell::default(),
            backs_off_long: Cell::default(),
        })
    }

    /// The verdict on the clean run, with its exchanges and output.
    pub fn clean(&self) -> Verdict {
        self.baseline
            .run
            .clean_verdict(CLEAN, &self.options.known.excuses_for(CLEAN))
    }

    /// Runs every trial, and tells `on_run` of each. The verdicts are in the order of the trials.
    pub async fn try_singles(
        &self,
        on_run: impl Fn(&Verdict),
    ) -> Result<Vec<Verdict>, ExploreError> {
        let runs = stream::iter(&self.trials).map(|trial| self.try_and_confirm(trial));
        runs.buffered(self.options.jobs)
            .inspect_ok(on_run)
            .try_collect()
            .await
    }

    /// Combines the trials that passed alone, until `has_budget` is false for a combination's number.
    /// Gives how many were tried, and the smallest combination for each new failure.
    pub async fn try_combinations(
        &self,
        singles: &[Verdict],
        seed: u64,
        has_budget: impl Fn(&u64) -> bool,
        on_run: impl Fn(&Verdict),
    ) -> Result<(u64, Vec<(Trial, Verdict)>), ExploreError> {
        let is_sound = |verdict: &Verdict| {
            verdict.lacks.is_none()
                && verdict
                    .findings
                    .iter()
                    .all(|found| !found.is_must() && !found.is(&PROGRAM_ENDS))
        };
        let sound = self
            .trials
            .iter()
            .zip(singles)
            .filter(|(trial, verdict)| !trial.only_warns && is_sound(verdict));
        let sound: Vec<Trial> = sound.map(|(trial, _)| trial.clone()).collect();
        if sound.len() < 2 {
            return Ok((0, Vec::new()));
        }
        let try_one = async |number| {
            let trial = combinations::generate(&sound, seed, number).current();
            Ok::<_, ExploreError>((number, self.try_and_confirm(&trial).await?))
        };
        let mut runs = stream::iter((1..).take_while(has_budget))
            .map(try_one)
            .buffered(self.options.jobs);
        let mut tried = 0;
        // A combination's cause is known only once it is shrunk, so the first failure of each check stands for the rest.
        let mut first_failures: Vec<(u64, Verdict)> = Vec::new();
        while let Some((number, verdict)) = runs.try_next().await? {
            tried += 1;
            on_run(&verdict);
            let is_new = |check: &str| {
                first_failures
                    .iter()
                    .all(|(_, earlier)| failed_check(earlier) != Some(check))
            };
            if failed_check(&verdict).is_some_and(is_new) {
                first_failures.push((number, verdict));
            }
        }
        let mut found = Vec::new();
        for (number, verdict) in first_failures {
            found.push(
                self.shrink(combinations::generate(&sound, seed, number), verdict)
                    .await?,
            );
        }
        Ok((tried, found))
    }

    async fn shrink(
        &self,
        mut tree: impl ValueTree<Value = Trial>,
        verdict: Verdict,
    ) -> Result<(Trial, Verdict), ExploreError> {
        let started = Instant::now();
        let mut smallest = (tree.current(), verdict);
        let mut known_to_fail = HashMap::from([(smallest.0.id.clone(), true)]);
        let mut has_next = tree.simplify();
        while has_next && started.elapsed() < SHRINK_TIME {
            let trial = tree.current();
            let fails = match known_to_fail.get(&trial.id) {
                Some(fails) => *fails,
                None => {
                    let verdict = self.try_once(&trial).await?;
                    let fails = failed_check(&verdict) == failed_check(&smallest.1)
                        || verdict.findings.iter().any(|found| found.known);
                    known_to_fail.insert(trial.id.clone(), fails);
                    if fails {
                        smallest = (trial, verdict);
                    }
                    fails
                }
            };
            has_next = if fails {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
        Ok(smallest)
    }

    /// Runs the trial, and turns a failure into a warning if a further run casts doubt on it.
    async fn try_and_confirm(&self, trial: &Trial) -> Result<Verdict, ExploreError> {
        let mut verdict = self.try_once(trial).await?;
        if is_hang(&verdict) && self.may_be_backing_off(trial).await? {
            for finding in verdict
                .findings
                .iter_mut()
                .filter(|found| found.is(&PROGRAM_ENDS))
            {
                finding.message += " It is as slow after a 529, so this may be a backoff. `--timeout` gives it more time.";
                *finding = finding.clone().warning();
            }
        }
        // A program can fail by chance, so the first failure of each cause that rests on a comparison must show twice.
        let by_comparison = [
            &ENDING_KEPT,
            &TEXT_REPORTED,
            &FAULT_SURFACED,
            &TOOL_CALLS_RUN,
        ];
        let is_doubtful = |found: &&mut Finding| {
            found.fails() && by_comparison.iter().any(|check| found.is(check))
        };
        for finding in verdict.findings.iter_mut().filter(is_doubtful) {
            let key = (finding.check.clone(), finding.cause.clone());
            if self.confirmed.borrow().contains(&key) {
                continue;
            }
            let again = self.try_once(trial).await?;
            if again
                .findings
                .iter()
                .any(|found| found.key() == finding.key())
            {
                self.confirmed.borrow_mut().insert(key);
            } else {
                finding.message += " It did not happen in a second run.";
                *finding = finding.clone().warning();
            }
        }
        Ok(verdict)
    }

    /// Whether a silence after this trial's broken response may be a backoff. It may if a 529 brings the same silence.
    async fn may_be_backing_off(&self, trial: &Trial) -> Result<bool, ExploreError> {
        let Some(outage) = trial.with_outage_instead() else {
            return Ok(false);
        };
        if self.backs_off_long.get().is_none() {
            let verdict = self.try_once(&outage).await?;
            self.backs_off_long.set(Some(was_stopped(&verdict)));
        }
        Ok(self.backs_off_long.get() == Some(true))
    }

    async fn try_once(&self, trial: &Trial) -> Result<Verdict, ExploreError> {
        let clean = &self.baseline.run;
        let is_slow = self.slow_causes.borrow().contains(&trial.cause);
        let patience = Patience {
            silence: self.options.timeout.unwrap_or(clean.time_limit()),
            requests: EXTRA_REQUESTS + 2 * clean.exchanges.len(),
            in_all: is_slow.then(|| Duration::from_secs(1) + 3 * clean.time),
        };
        let run = self
            .program
            .run(trial.script(&self.script), patience)
            .await?;
        let verdict = self
            .baseline
            .judge(trial, &run, &self.options.known.excuses_for(&trial.id));
        if verdict
            .findings
            .iter()
            .any(|found| found.is(&PROGRAM_ENDS) && found.is_must())
        {
            self.slow_causes.borrow_mut().insert(trial.cause.clone());
        }
        Ok(verdict)
    }
}

fn was_stopped(verdict: &Verdict) -> bool {
    let explored = verdict.explored.as_ref();
    explored.is_some_and(|explored| explored.exit_code.is_none())
}

fn is_hang(verdict: &Verdict) -> bool {
    was_stopped(verdict) && failed_check(verdict) == Some(PROGRAM_ENDS.id)
}

fn failed_check(verdict: &Verdict) -> Option<&str> {
    let failure = verdict.findings.iter().find(|found| found.fails());
    failure.map(|found| found.check.as_str())
}

fn check_tools_are_offered(script: &Script, run: &Run) -> Result<(), ExploreError> {
    let requests = run
        .exchanges
        .iter()
        .map(|exchange| exchange.request.full_body());
    let tools = requests
        .filter_map(|body| body["tools"].as_array())
        .flatten();
    let offered: std::collections::BTreeSet<&str> =
        tools.filter_map(|tool| tool["name"].as_str()).collect();
    let mut wanted = script.file().call_tools.iter();
    let Some(name) = wanted.find(|name| !offered.contains(name.as_str())) else {
        return Ok(());
    };
    Err(ExploreError::ToolNotOffered(format!(
        "no request offers a tool `{name}` to call. The program offers: [{}].{}",
        Vec::from_iter(offered.iter().copied()).join(", "),
        did_you_mean(name, offered.iter().copied())
    )))
}
