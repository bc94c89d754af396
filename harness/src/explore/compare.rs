//! Judges a varied run against the clean runs. What cannot be proved only warns.

use std::collections::{BTreeMap, HashSet};

use mockvisor_script::text::excerpt;
use mockvisor_script::variation::{EarlyStop, Variation};
use mockvisor_server::Exchange;
use regex::Regex;

use super::conversation::{
    AnsweredCall, answered_calls, ends_turn, is_served_whole, messages, texts, varied_by,
};
use super::output::{ShownText, UsualOutput, plain, spells};
use super::run::{Ending, Run};
use super::trial::{Trial, invites_backoff};
use crate::judge::Finding;
use crate::judge::catalog::{
    Check, ENDING_KEPT, FAULT_SURFACED, PROGRAM_ENDS, REQUEST_NOT_REPEATED, SCRIPT_ANSWERS,
    TEXT_REPORTED, TOOL_CALLS_RUN,
};
use crate::report::tally;
use crate::verdict::{Evidence, Excuses, RunKind, Verdict};

/// A program fails if it sends a refused request this often. Fewer attempts only warn.
const TOO_MANY_ATTEMPTS: usize = 5;
/// How many attempts a lasting fault spoils in `variations.yaml`. Two nested layers of sound retries make fewer.
const ENDLESS_ATTEMPTS: usize = 60;
/// The judge's cause for a history that holds part of a broken answer.
const HALF_ANSWER: &str = "half-answer";

/// What the program does when nothing is varied.
pub(super) struct Baseline {
    pub run: Run,
    /// The keys of the findings of the clean runs. No variation is blamed for them.
    usual_findings: HashSet<(String, String)>,
    /// The fewest and the most times that a clean run answered each call.
    calls: BTreeMap<String, (usize, usize)>,
    turns: usize,
    shown: ShownText,
    usual_output: UsualOutput,
    masks: Vec<Regex>,
}

/// A varied run, with what is needed to judge it.
struct Comparison<'a> {
    baseline: &'a Baseline,
    trial: &'a Trial,
    run: &'a Run,
    output: Option<String>,
    /// Each exchange that a fault spoiled, with that fault.
    spoiled: Vec<(&'a Exchange, &'a Variation)>,
    /// The responses that reached the program whole.
    served: Vec<&'a Exchange>,
}

fn count_calls(calls: &[AnsweredCall]) -> BTreeMap<&str, usize> {
    tally(calls.iter().map(|answered| answered.call.as_str()))
}

impl Baseline {
    /// A test is run clean only once, and then `again` is `None`.
    pub fn new(run: Run, again: Option<&Run>, masks: &[Regex]) -> Self {
        let runs = [&run, again.unwrap_or(&run)];
        let outputs = runs.map(|run| plain(run.output.as_deref().unwrap_or_default(), masks));
        let outputs = outputs.each_ref().map(String::as_str);
        let served =
            runs.map(|run| Vec::from_iter(run.exchanges.iter().filter(|one| is_served_whole(one))));
        let [mut steady, later] = served
            .each_ref()
            .map(|served| texts(served.iter().copied()));
        let later: HashSet<&str> = later.into_iter().collect();
        steady.retain(|text| later.contains(text));

        let answered = runs.map(|run| answered_calls(&run.exchanges));
        let [first, second] = answered.each_ref().map(|calls| count_calls(calls));
        let range = |call: &&str| {
            let [one, two] = [&first, &second].map(|counts| counts.get(call).copied().unwrap_or(0));
            ((*call).to_owned(), (one.min(two), one.max(two)))
        };
        let findings = runs.map(|run| run.evidence("").verdict(&Excuses::default()).findings);
        let turns = served.map(|served| served.into_iter().filter(|one| ends_turn(one)).count());
        let shown = ShownText::of(&steady, outputs);
        Self {
            usual_findings: findings
                .into_iter()
                .flatten()
                .map(|found| (found.check, found.cause))
                .collect(),
            calls: first.keys().chain(second.keys()).map(range).collect(),
            turns: turns[0].min(turns[1]),
            usual_output: UsualOutput::of(outputs, &shown.texts),
            shown,
            masks: masks.to_vec(),
            run,
        }
    }

    /// Compares the run only if its traffic has no failure, since any difference would most likely follow from that failure.
    pub fn judge(&self, trial: &Trial, run: &Run, excuses: &Excuses) -> Verdict {
        let traffic = run.evidence("").verdict(&Excuses::default());
        let mut findings = traffic.findings;
        let has_left_script = findings.iter().any(|found| found.is(&SCRIPT_ANSWERS));
        findings.retain(|found| {
            let key = (found.check.clone(), found.cause.clone());
            !found.is(&SCRIPT_ANSWERS) && !self.usual_findings.contains(&key)
        });
        let was_varied = run.exchanges.iter().flat_map(varied_by).next().is_some();
        let lacks = match (was_varied, has_left_script) {
            (false, _) => Some("a response that the variation fits"),
            (_, true) => Some("a scripted answer to the program's own follow-up"),
            _ => None,
        };

        let comparison = Comparison::new(self, trial, run);
        for finding in &mut findings {
            if finding.cause == HALF_ANSWER && comparison.excuses_half_answer() {
                *finding = finding.clone().warning();
            }
        }

        let mut evidence = Evidence::new(&trial.id);
        if lacks.is_none() && !findings.iter().any(Finding::fails) {
            comparison
                .checks()
                .iter()
                .for_each(|check| evidence.exercise(check));
            findings.extend(comparison.finding());
        }
        if findings.iter().any(Finding::fails) {
            findings.retain(Finding::fails);
        }
        for mut finding in findings {
            finding.message = format!("{} {}", trial.about, finding.message);
            evidence.add_finding(if trial.only_warns {
                finding.warning()
            } else {
                finding
            });
        }
        let mut verdict = evidence.verdict(excuses);
        verdict.exercised.extend(traffic.exercised);
        verdict.exercised.sort();
        verdict.exercised.dedup();
        verdict.about.clone_from(&trial.about);
        verdict.lacks = lacks.map(Into::into);
        let is_fault = trial.variations.iter().any(Variation::is_fault);
        run.describe(
            &mut verdict,
            if is_fault {
                RunKind::Fault
            } else {
                RunKind::Harmless
            },
        );
        verdict
    }
}

impl<'a> Comparison<'a> {
    fn new(baseline: &'a Baseline, trial: &'a Trial, run: &'a Run) -> Self {
        let mut spoiled = Vec::new();
        let mut served = Vec::new();
        for exchange in &run.exchanges {
            let mut played = varied_by(exchange).filter_map(|index| trial.variations.get(index));
            match played.find(|variation| variation.is_fault()) {
                Some(fault) => spoiled.push((exchange, fault)),
                None if is_served_whole(exchange) => served.push(exchange),
                None => {}
            }
        }
        Self {
            baseline,
            trial,
            run,
            output: run
                .output
                .as_ref()
                .map(|output| plain(output, &baseline.masks)),
            spoiled,
            served,
        }
    }

    fn checks(&self) -> [&'static Check; 4] {
        if self.spoiled.is_empty() {
            [&PROGRAM_ENDS, &ENDING_KEPT, &TOOL_CALLS_RUN, &TEXT_REPORTED]
        } else {
            [
                &PROGRAM_ENDS,
                &REQUEST_NOT_REPEATED,
                &TOOL_CALLS_RUN,
                &FAULT_SURFACED,
            ]
        }
    }

    fn finding(&self) -> Option<Finding> {
        if self.spoiled.is_empty() {
            let finding = self.other_ending().or_else(|| self.other_calls());
            return finding.or_else(|| self.lost_text());
        }
        let finding = self.repeated_request().or_else(|| self.repeated_call());
        finding
            .or_else(|| self.hang())
            .or_else(|| self.silent_loss())
    }

    /// A finding whose cause and fix are those of the variation.
    fn blame(&self, check: &Check, message: impl AsRef<str>) -> Finding {
        let finding = Finding::new(check, &self.trial.cause, message).fixed_by(&self.trial.fix);
        let mut exchanges = self.run.exchanges.iter();
        match exchanges.find(|exchange| varied_by(exchange).next().is_some()) {
            Some(first) => finding.on(first),
            None => finding,
        }
    }

    fn other_ending(&self) -> Option<Finding> {
        let ending = &self.run.ending;
        let check = if ending.was_stopped() {
            &PROGRAM_ENDS
        } else {
            &ENDING_KEPT
        };
        let finding = self.blame(check, ending.to_string());
        match ending {
            Ending::Exited(0) => None,
            // A test may rightly expect the very text of its script.
            Ending::Threw(_) if self.trial.adds_text() => Some(finding.warning()),
            Ending::StoppedEarly => Some(finding.warning()),
            _ => Some(finding),
        }
    }

    fn other_calls(&self) -> Option<Finding> {
        let answered = answered_calls(&self.run.exchanges);
        let counts = count_calls(&answered);
        self.baseline.calls.iter().find_map(|(call, (fewest, most))| {
            let times = counts.get(call.as_str()).copied().unwrap_or(0);
            let call = excerpt(call, 200);
            let message = match times {
                _ if (*fewest..=*most).contains(&times) => return None,
                0 => format!("The program did not answer the call `{call}`, which it answers in a clean run."),
                _ => format!("The program answered the call `{call}` {times} times, and {most} in a clean run."),
            };
            Some(self.blame(&TOOL_CALLS_RUN, message))
        })
    }

    /// A passage of served text that the clean runs show and this one does not.
    fn missing_words(&self) -> Option<String> {
        let turns = self.served.iter().filter(|one| ends_turn(one)).count();
        // A program that finished every turn may have been served other text, as when it asked the model to go on.
        let served = (turns >= self.baseline.turns).then(|| texts(self.served.iter().copied()));
        let missing = self
            .baseline
            .shown
            .missing_from(self.output.as_ref()?, served.as_deref());
        // A program may print something of its own around each delta, and so inside a word.
        let is_spelled_out =
            self.has_other_deltas() && spells(self.output.as_ref()?, &missing.concat());
        (!missing.is_empty() && !is_spelled_out)
            .then(|| excerpt(&self.baseline.shown.passage_with(&missing), 100).into())
    }

    fn has_other_deltas(&self) -> bool {
        let mut wires = self
            .trial
            .variations
            .iter()
            .filter_map(|variation| variation.wire);
        wires.any(|wire| wire.delta_chars.is_some())
    }

    fn lost_text(&self) -> Option<Finding> {
        if let Some(words) = self.missing_words() {
            let message = format!(
                "A clean run shows this text, and this run does not show it whole: {words}"
            );
            let finding = self.blame(&TEXT_REPORTED, message);
            // Added words may push the end of an answer past a limit on how much the program shows.
            let may_be_a_limit = self.trial.adds_text()
                && self.baseline.shown.is_only_shortened(self.output.as_ref()?);
            return Some(if may_be_a_limit {
                finding.warning()
            } else {
                finding
            });
        }
        let output = self.output.as_ref().filter(|_| self.has_other_deltas())?;
        let served = texts(self.served.iter().copied());
        let text = self.baseline.shown.garbled_in(output, &served)?;
        let message = format!(
            "The output has lost characters of this text: {}",
            excerpt(text, 100)
        );
        Some(self.blame(&TEXT_REPORTED, message))
    }

    fn repeated_request(&self) -> Option<Finding> {
        self.spoiled.iter().find_map(|(first, fault)| {
            let attempts = self
                .spoiled
                .iter()
                .filter(|(_, other)| std::ptr::eq(*other, *fault))
                .count();
            // A program may send the same words in several turns or conversations, and has some attempts for each.
            let clean = self.baseline.run.exchanges.iter();
            let askers = clean
                .filter(|one| messages(one).last() == messages(first).last())
                .count()
                .max(1);
            let refuser = match (fault.fail, fault.stop) {
                (Some(400..=404 | 413), _) => Some("api"),
                (_, Some(EarlyStop::Refusal)) => Some("model"),
                _ => None,
            };
            let message = format!("The program sent that request {attempts} times");
            let finding = match refuser {
                Some(cause) if attempts >= TOO_MANY_ATTEMPTS * askers => {
                    Finding::new(&REQUEST_NOT_REPEATED, cause, format!("{message}."))
                }
                None if attempts >= ENDLESS_ATTEMPTS * askers => {
                    let message = format!("{message}, until the fault was lifted.");
                    Finding::new(&PROGRAM_ENDS, &self.trial.cause, message)
                }
                _ => return None,
            };
            Some(finding.on(first))
        })
    }

    /// Calls are counted for each prompt, since the script may rightly play the same call again in a new turn.
    fn repeated_call(&self) -> Option<Finding> {
        let mut counts = BTreeMap::new();
        let mut calls = answered_calls(&self.run.exchanges)
            .into_iter()
            .filter(|call| !call.is_error);
        let repeated = calls.find(|answered| {
            let count = counts
                .entry((answered.prompt.clone(), answered.call.clone()))
                .or_insert(0);
            *count += 1;
            self.baseline
                .calls
                .get(&answered.call)
                .is_some_and(|(_, most)| *count > *most)
        })?;
        let message = format!(
            "The program started the turn afresh, and ran the call `{}` again, which it had answered already.",
            excerpt(&repeated.call, 200)
        );
        let fix = "Retry the one request that failed, with the tool results that it has. Do not retry the whole turn.";
        let mut finding = Finding::new(&TOOL_CALLS_RUN, "turn-restarted", message).fixed_by(fix);
        finding.request = Some(repeated.request);
        Some(finding)
    }

    fn hang(&self) -> Option<Finding> {
        let ending = &self.run.ending;
        let (last, fault) = self.spoiled.last()?;
        let finding = Finding::new(&PROGRAM_ENDS, &self.trial.cause, ending.to_string()).on(last);
        // A long wait is sound after a 429 or a 5xx, and after several attempts at anything.
        let may_be_backing_off = invites_backoff(fault) || self.spoiled.len() > 2;
        match ending {
            Ending::Silent(_) | Ending::Overdue(_) if !may_be_backing_off => Some(finding),
            // A script that gives the same answer to every follow-up can keep a sound program going.
            _ => ending.was_stopped().then(|| finding.warning()),
        }
    }

    /// Whether the program has failed or printed something new. A test's output is not seen.
    fn has_said_so(&self) -> bool {
        let [whole, broken] = [false, true].map(|is_cut| {
            let exchanges = self.run.exchanges.iter();
            texts(exchanges.filter(|one| one.response.cut.is_some() == is_cut)).join("\n")
        });
        let usual = &self.baseline.usual_output;
        self.output.as_ref().is_some_and(|output| {
            let mut statuses = self.spoiled.iter().filter_map(|(_, fault)| fault.fail);
            !self.run.ending.is_success()
                || usual.is_exceeded_by(output, &whole, &broken)
                || statuses.any(|status| usual.names_status(output, status))
        })
    }

    /// Whether a half answer in the history only warns. A program that reports the fault may keep what it has shown.
    /// A program that is silent already fails for its silence, and one bug should give one failure.
    fn excuses_half_answer(&self) -> bool {
        self.has_said_so() || self.silent_loss().is_some_and(|loss| loss.fails())
    }

    fn silent_loss(&self) -> Option<Finding> {
        if self.output.is_none() || self.has_said_so() {
            return None;
        }
        let quiet = "The program exited with 0 and said nothing new";
        if let Some(words) = self.missing_words() {
            let message = format!("{quiet}, though it did not show this text whole: {words}");
            return Some(self.blame(&FAULT_SURFACED, message));
        }
        // A program that shows no served text may write its result, and its report of the fault, to a file.
        let whole = self
            .baseline
            .run
            .exchanges
            .iter()
            .filter(|one| is_served_whole(one));
        let has_given_up = self.baseline.shown.is_empty() && self.served.len() < whole.count();
        let message = format!("{quiet}, though it did not get all its answers.");
        has_given_up.then(|| self.blame(&FAULT_SURFACED, message).warning())
    }
}
