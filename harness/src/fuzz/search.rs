//! Plays generated cases until a budget is spent, and shrinks the first failure of each cause.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use mockvisor_script::ScriptFile;
use mockvisor_server::{Exchange, Script};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::plan::Plan;
use super::{build, coverage, strategy};
use crate::case::{Case, Run};
use crate::judge::Finding;
use crate::judge::catalog::CHECKS;
use crate::protocol::{Outcome, TurnReport};
use crate::report::Report;
use crate::run::{Played, Runner, play_apart};
use crate::suite::MOST_EXCHANGES;
use crate::verdict::{Evidence, Excuses, Verdict};

/// Shrinking a hang or a slow client could otherwise take hours. The smallest case so far is kept.
const SHRINK_TIME: Duration = Duration::from_secs(60);

/// Each generated case has a generator of its own, so that it is the same however many run at once.
pub(crate) fn seeded_runner(seed: u64, number: u64) -> TestRunner {
    let seed = [seed.to_le_bytes(), number.to_le_bytes(), [0; 8], [0; 8]].concat();
    TestRunner::new_with_rng(
        Config::default(),
        TestRng::from_seed(RngAlgorithm::ChaCha, &seed),
    )
}

/// One run of the fuzzer.
pub struct Search<'a> {
    /// Plays the cases.
    pub runner: &'a Arc<Runner>,
    /// The same seed gives the same cases.
    pub seed: u64,
    /// The most cases to play.
    pub cases: u64,
    /// No case starts after this long.
    pub time: Option<Duration>,
    /// What is excused, in every case.
    pub excuses: &'a Excuses,
}

/// What a search tells while it runs.
pub enum Progress<'a> {
    /// So many cases have been played.
    Played(u64),
    /// The first failure of this check is being shrunk.
    Shrinking(&'a str),
    /// It has been shrunk.
    Found(Box<Fault>),
}

/// The smallest case found that fails a check.
pub struct Fault {
    /// Shrunk, and named after the check.
    pub case: Case,
    /// The run of the shrunk case, with this one finding.
    pub verdict: Verdict,
    /// Which generated case first showed it, counted from 1.
    pub number: u64,
}

/// What a search has covered and found.
#[derive(Default)]
pub struct Tally {
    /// How many were played.
    pub cases: u64,
    /// How many of them a known failure ended early.
    pub cut_short: u64,
    /// How many of them got a report from the adapter.
    pub reported: u64,
    /// How many distinct causes failed.
    pub faults: usize,
    /// In how many cases each feature was reached.
    pub features: Vec<(&'static str, u64)>,
    /// By the check's id.
    pub checks: BTreeMap<&'static str, CheckTally>,
}

/// In how many cases a check fared each way.
#[derive(Clone, Copy, Default, Serialize)]
pub struct CheckTally {
    /// It had something to look at.
    pub exercised: u64,
    /// It gave a `should`.
    pub warned: u64,
    /// It gave a `must`.
    pub failed: u64,
    /// It gave a `must` that is a known failure.
    #[serde(rename = "known")]
    pub excused: u64,
}

impl Search<'_> {
    /// The report of a search, with a result for each fault.
    pub fn report(&self, cases: Vec<Verdict>) -> Report {
        Report::new(self.runner.client.clone(), cases)
    }

    /// Plays and shrinks. An error from `on_progress` ends it.
    pub async fn run<E>(
        &self,
        mut on_progress: impl FnMut(Progress) -> Result<(), E>,
    ) -> Result<Tally, E> {
        let strategy = strategy::plan();
        let tree = |number: u64| {
            strategy
                .new_tree(&mut seeded_runner(self.seed, number))
                .expect("the strategies reject nothing")
        };
        let started = Instant::now();
        let has_time = |_: &u64| {
            self.time.is_none_or(|time| started.elapsed() < time) && !self.runner.has_given_up()
        };
        let play = |number: u64| {
            let run = self.run_of(&tree(number).current());
            async move { (number, play_apart(self.runner, run.clone()).await, run) }
        };
        let mut results = stream::iter((1..=self.cases).take_while(has_time))
            .map(play)
            .buffer_unordered(self.runner.jobs);

        let mut tally = Tally::default();
        // The earliest case wins, so that what is reported does not depend on which finished first.
        let mut first_failures: BTreeMap<(String, String), (u64, Failure)> = BTreeMap::new();
        while let Some((number, mut played, run)) = results.next().await {
            tally.add_features(&run, &played);
            let verdict = self.verdict(&mut played);
            tally.add_findings(&verdict, &played);
            for finding in verdict.failures() {
                let key = (finding.check.clone(), finding.cause.clone());
                if first_failures
                    .get(&key)
                    .is_none_or(|(earliest, ..)| number < *earliest)
                {
                    first_failures.insert(key, (number, Failure::of(finding, &played)));
                }
            }
            on_progress(Progress::Played(tally.cases))?;
        }
        let mut first_failures = Vec::from_iter(first_failures.into_values());
        first_failures.sort_by_key(|(number, failure)| (failure.finding.check.clone(), *number));
        let mut shrunk_checks: Vec<String> = Vec::new();
        for (number, failure) in first_failures {
            let check = failure.finding.check.clone();
            on_progress(Progress::Shrinking(&check))?;
            let first = tree(number);
            let mut smallest = Smallest {
                plan: first.current(),
                failure,
            };
            let _ = tokio::time::timeout(SHRINK_TIME, self.shrink(first, &mut smallest)).await;
            let Smallest { plan, failure } = smallest;
            let about = format!(
                "Fails `{check}`. Shrunk from case {number} of `mockvisor fuzz --seed {}`.",
                self.seed
            );
            let file = ScriptFile {
                about,
                ..self.case(&plan).file().clone()
            };
            let name = if shrunk_checks.contains(&check) {
                format!("{check}-{}-{}", failure.finding.cause, self.seed)
            } else {
                format!("{check}-{}", self.seed)
            };
            shrunk_checks.push(check);
            tally.faults += 1;
            let case = Case::new(&name, Script::from_file(file).expect("it was valid before"));
            let verdict = Verdict {
                id: name,
                findings: vec![failure.finding],
                stderr: failure.stderr,
                exchanges: failure.exchanges,
                reported: failure.reported,
                ..Verdict::default()
            };
            on_progress(Progress::Found(Box::new(Fault {
                case,
                verdict,
                number,
            })))?;
        }
        Ok(tally)
    }

    fn verdict(&self, played: &mut Played) -> Verdict {
        Evidence::of_task("", std::mem::take(&mut played.judgement), Vec::new())
            .verdict(self.excuses)
    }

    fn case(&self, plan: &Plan) -> Case {
        build::case(plan, &self.runner.client.supports, &self.runner.models)
    }

    /// A generated case is either streamed or not, so it has one run, and perhaps a second on threads.
    fn run_of(&self, plan: &Plan) -> Run {
        let mut runs = self.case(plan).runs(&self.runner.client.supports);
        runs.swap_remove(if plan.threads { runs.len() - 1 } else { 0 })
    }

    async fn shrink(&self, mut tree: impl ValueTree<Value = Plan>, smallest: &mut Smallest) {
        let mut tried = BTreeMap::new();
        let mut has_next = tree.simplify();
        while has_next {
            let fails = self.try_plan(tree.current(), smallest, &mut tried).await;
            has_next = if fails {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
        'smaller: loop {
            for plan in smallest.plan.smaller() {
                if self.try_plan(plan, smallest, &mut tried).await {
                    continue 'smaller;
                }
            }
            break;
        }
    }

    /// Whether the plan fails for the same cause. Many plans make the same case, which is played once.
    async fn try_plan(&self, plan: Plan, smallest: &mut Smallest, tried: &mut TriedCases) -> bool {
        let run = self.run_of(&plan);
        let key = format!("{} {}", run.id, json!(run.case.file()));
        if !tried.contains_key(&key) {
            let mut played = play_apart(self.runner, run).await;
            let verdict = self.verdict(&mut played);
            let failure = verdict
                .failures()
                .find(|one| one.key() == smallest.failure.finding.key());
            tried.insert(
                key.clone(),
                failure.map(|finding| Failure::of(finding, &played)),
            );
        }
        let failure = tried[&key].clone();
        failure
            .map(|failure| *smallest = Smallest { plan, failure })
            .is_some()
    }
}

type TriedCases = BTreeMap<String, Option<Failure>>;

struct Smallest {
    plan: Plan,
    failure: Failure,
}

/// A finding, with what a report shows beside it.
#[derive(Clone)]
struct Failure {
    finding: Finding,
    stderr: String,
    exchanges: Vec<Exchange>,
    reported: Vec<TurnReport>,
}

impl Failure {
    fn of(finding: &Finding, played: &Played) -> Self {
        Self {
            finding: finding.clone(),
            stderr: played.stderr.clone(),
            exchanges: played
                .transcript
                .exchanges
                .iter()
                .take(MOST_EXCHANGES)
                .cloned()
                .collect(),
            reported: played.reports.clone().unwrap_or_default(),
        }
    }
}

impl Tally {
    /// A report like that of `run`, with the search's own figures beside it.
    pub fn to_json(&self, seed: u64, report: &Report) -> String {
        let features: Map<String, Value> = self
            .features
            .iter()
            .map(|(name, cases)| ((*name).into(), json!(cases)))
            .collect();
        let mut whole = json!(report);
        whole["seed"] = json!(seed);
        whole["played"] = json!(self.cases);
        whole["cut_short"] = json!(self.cut_short);
        whole["features"] = features.into();
        whole["checks"] = json!(self.checks);
        format!("{whole:#}\n")
    }

    fn add_features(&mut self, run: &Run, played: &Played) {
        self.cases += 1;
        self.reported += u64::from(played.is_reported());
        for (index, (name, is_reached)) in coverage::features(run, played).into_iter().enumerate() {
            if self.features.len() == index {
                self.features.push((name, 0));
            }
            self.features[index].1 += u64::from(is_reached);
        }
    }

    fn add_findings(&mut self, verdict: &Verdict, played: &Played) {
        let is_known = |finding: &Finding| finding.is_must() && finding.known;
        let last_report = played.reports.as_ref().and_then(|reports| reports.last());
        let has_ended_early = played.transcript.exchanges.is_empty()
            || last_report.is_none_or(|last| last.outcome == Outcome::Error);
        self.cut_short +=
            u64::from(has_ended_early && verdict.findings.iter().any(|finding| finding.known));
        for check in CHECKS {
            let tally = self.checks.entry(check.id).or_default();
            tally.exercised += u64::from(verdict.exercised.iter().any(|id| id == check.id));
            let found = verdict.findings.iter().filter(|finding| finding.is(check));
            let gravest = found.max_by_key(|finding| (finding.is_must(), finding.fails()));
            match gravest {
                Some(finding) if is_known(finding) => tally.excused += 1,
                Some(finding) if finding.fails() => tally.failed += 1,
                Some(_) => tally.warned += 1,
                None => {}
            }
        }
    }
}
