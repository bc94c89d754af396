//! `mockvisor explore`: runs a program under every variation of a script, and saves a script for each bug.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use globset::{Glob, GlobSet};
use mockvisor_harness::Verdict;
use mockvisor_harness::internal::explore::{
    Exploration, ExploreError, ExploreOptions, Program, SharedInput, Trial, calling,
};
use mockvisor_harness::internal::files::{is_same_file, write_file};
use mockvisor_harness::internal::report::{ClientInfo, Report, causes, terminal};
use mockvisor_script::text::{printable, redact_keys};
use mockvisor_server::{Script, Server};
use regex::Regex;

use crate::options::{ModelOptions, above_zero, duration, known_failures};
use crate::output::{explanations, log, print, progress_bar};
use crate::result_files::ReportFiles;
use crate::shell::{path_argument, shell_line};
use crate::{program, script_files, signals};

/// How many combinations `--seed` tries without `--time`.
const COMBINATIONS: u64 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// A script or a built-in name. With none, the fake gives stock answers
    script: Option<PathBuf>,
    /// Open each turn with a call of this tool, with input made from its schema. The program will run it. May be repeated
    #[arg(long, value_name = "TOOL")]
    call: Vec<String>,
    /// Try only the variations whose id, name or cause matches, such as 'thinking*' or 'close-in-text@2'. May be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<Glob>,
    /// Ignore what this regular expression matches in the program's output. May be repeated
    #[arg(long, value_name = "PATTERN")]
    mask: Vec<Regex>,
    /// After the single variations, try combinations of them for this long, such as 90s or 5m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// The same seed gives the same combinations. Without --time, 100 are tried
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many copies of the program may run at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// How long the program may neither send a request nor end [default: 20s, and ten times the clean run's time]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Divide every scripted wait by N
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = above_zero)]
    speed: f64,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    reports: ReportFiles,
    /// Where to write a script for each cause that fails
    #[arg(long, value_name = "DIR", default_value = "explore-failures")]
    out: PathBuf,
    /// Excuse the failures that this file lists
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// The program to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let stop = signals::stop_request()?;
    tokio::select! {
        outcome = explore(&args) => outcome,
        signal = stop => Err(signals::Stopped(signal).into()),
    }
}

async fn explore(args: &Args) -> Result<ExitCode> {
    args.reports.spare(&args.inputs())?;
    let known = known_failures(args.known_failures.as_deref(), false)?;
    let script = calling(&args.load_script()?, &args.call);
    let models = args.models.load()?;
    let input = match std::io::stdin() {
        keyboard if keyboard.is_terminal() => SharedInput::read(std::io::empty()),
        piped => SharedInput::read(piped),
    };
    let program = Program {
        command: &|base_url| program::against_fake(&args.command, base_url),
        fake: &|| {
            let fake = Server::builder().speed(args.speed).models(models.clone());
            fake.leniency(&args.models.leniency())
        },
        input: &input,
    };
    let options = ExploreOptions {
        models: &models,
        only: &GlobSet::new(&args.only)?,
        masks: &args.mask,
        known: &known,
        jobs: args.jobs.get(),
        timeout: args.timeout,
    };
    let name = program::name(&args.command);
    let exploration = match Exploration::start(program, &script, options).await {
        Err(ExploreError::CleanRun(verdict)) => {
            let report = Report::new(ClientInfo::named(&name), vec![*verdict]);
            args.reports.write(&report)?;
            log(&explanations(&report));
            bail!("the clean run failed, so there is nothing to compare with. Mend that first.");
        }
        started => started.with_context(|| format!("cannot explore `{name}`"))?,
    };
    args.check_patterns(&exploration.trials)?;

    let (trials, verdicts) = try_all(&exploration, args).await?;
    let cases = [exploration.clean()].into_iter().chain(verdicts);
    let mut report = Report::new(ClientInfo::named(&name), cases.collect());
    let saver = Saver {
        args,
        script: &exploration.script,
        input: input.bytes(),
    };
    // A file that cannot be written must not cost the user the findings of a long search.
    let saved = saver.add_reruns(&mut report, &trials);
    let written = args.reports.write(&report);
    let causes = causes::of(&report.cases, |_, finding| finding.fails()).len();
    let summary = terminal::summary(&report);
    print(&format!(
        "{}\n{summary}\nCauses that fail: {causes}",
        explanations(&report)
    ));
    saved.and(written)?;
    let was_judged = |case: &Verdict| case.lacks.is_none() || !case.findings.is_empty();
    ensure!(
        report.cases[1..].iter().any(was_judged),
        "no variation could be played and judged, so there is no verdict."
    );
    Ok(ExitCode::from(report.exit_code()))
}

/// Each trial that was run, and its verdict. Of the combinations, only the shrunk failures are kept.
async fn try_all(exploration: &Exploration<'_>, args: &Args) -> Result<(Vec<Trial>, Vec<Verdict>)> {
    let mut trials = exploration.trials.clone();
    let clean = exploration.clean();
    print(&format!(
        "Requests in the clean run: {}. Runs to come: {}, and one more to confirm each failing cause.",
        clean.requests,
        trials.len()
    ));
    let bar = progress_bar(Some(trials.len() as u64));
    let mut verdicts = exploration.try_singles(|_| bar.inc(1)).await?;
    drop(bar);
    if args.time.is_none() && args.seed.is_none() {
        return Ok((trials, verdicts));
    }

    let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
    print(&format!("Combining variations, with seed {seed}."));
    let (bar, started) = (
        progress_bar(args.time.is_none().then_some(COMBINATIONS)),
        Instant::now(),
    );
    let has_budget = |number: &u64| {
        args.time
            .map_or(*number <= COMBINATIONS, |time| started.elapsed() < time)
    };
    let (tried, found) = exploration
        .try_combinations(&verdicts, seed, has_budget, |_| bar.inc(1))
        .await?;
    drop(bar);
    print(&format!("Combinations tried: {tried}."));
    for (trial, verdict) in found {
        trials.push(trial);
        verdicts.push(verdict);
    }
    Ok((trials, verdicts))
}

impl Args {
    /// The arguments that may name files which the run needs, so that no output overwrites them.
    fn inputs(&self) -> Vec<&Path> {
        let files = [&self.script, &self.known_failures, &self.models.models];
        let files = files.into_iter().flatten().map(PathBuf::as_path);
        files.chain(self.command.iter().map(Path::new)).collect()
    }

    fn load_script(&self) -> Result<Script> {
        match &script_files::find(self.script.as_slice())?[..] {
            [] => Ok(Script::default()),
            [source] => source.load(),
            several => bail!(
                "`explore` takes one script, and that folder has {}. Name one of them.",
                several.len()
            ),
        }
    }

    fn check_patterns(&self, trials: &[Trial]) -> Result<()> {
        for pattern in &self.only {
            let alone = GlobSet::new([pattern])?;
            ensure!(
                trials.iter().any(|trial| trial.is_chosen_by(&alone)),
                "--only '{pattern}' matches no variation that fits this program's requests. docs/explore.md lists them."
            );
        }
        ensure!(
            !trials.is_empty(),
            "the program asked for no message, so there is nothing to vary."
        );
        Ok(())
    }

    /// A command that explores this program with these arguments, quoted for a shell.
    fn command_line(&self, arguments: Vec<String>) -> String {
        let mut words = vec!["mockvisor".to_owned(), "explore".into()];
        words.extend(arguments);
        let masks = self.mask.iter().map(|mask| format!("--mask={mask}"));
        let models = self
            .models
            .models
            .iter()
            .map(|path| format!("--models={}", path.display()));
        let timeout = self
            .timeout
            .map(|time| format!("--timeout={}", time.as_secs_f64()));
        let speed = (self.speed != 1.0).then(|| format!("--speed={}", self.speed));
        words.extend(masks.chain(models).chain(timeout).chain(speed));
        words.extend(self.models.leniency_flags());
        words.push("--".into());
        words.extend(
            self.command
                .iter()
                .map(|word| word.to_string_lossy().into_owned()),
        );
        redact_keys(&shell_line(&words)).into()
    }
}

/// Writes what replays a finding.
struct Saver<'a> {
    args: &'a Args,
    script: &'a Script,
    input: Vec<u8>,
}

impl Saver<'_> {
    /// Gives each run with a finding the command that plays it again. Each failing cause gets a saved script.
    fn add_reruns(&self, report: &mut Report, trials: &[Trial]) -> Result<()> {
        let failing = causes::of(&report.cases, |_, finding| finding.fails());
        let file_names: Vec<(String, String)> = failing
            .iter()
            .map(|cause| {
                let (case, findings) = &cause.runs[0];
                (
                    case.id.clone(),
                    format!("{}-{}.yaml", findings[0].check, findings[0].cause),
                )
            })
            .collect();
        for (case, trial) in report.cases[1..].iter_mut().zip(trials) {
            if let Some((_, name)) = file_names.iter().find(|(id, _)| *id == case.id) {
                case.rerun = self.save(trial, &self.args.out.join(name))?;
            } else if !case.findings.is_empty() && trial.id.contains('+') {
                // `--only` cannot choose a combination, so its rerun needs a script.
                let name = format!("{}.yaml", trial.id);
                case.rerun = self.save(trial, &self.args.out.join(name))?;
            } else if !case.findings.is_empty() {
                let script = self.args.script.iter().map(path_argument);
                let calls = self.args.call.iter().map(|tool| format!("--call={tool}"));
                let only = format!("--only={}", trial.id);
                case.rerun = self
                    .args
                    .command_line(script.chain(calls).chain([only]).collect());
            }
        }
        Ok(())
    }

    /// Returns the command that replays the file.
    fn save(&self, trial: &Trial, path: &Path) -> Result<String> {
        let mut command = self.args.command_line(vec![path_argument(path)]);
        let input_file = path.with_extension("stdin");
        if !self.input.is_empty() {
            command += &format!(" < {}", shell_line(&[path_argument(&input_file)]));
        }
        // When a saved script is replayed, it must not be overwritten.
        if self
            .args
            .inputs()
            .iter()
            .any(|input| is_same_file(path, input))
        {
            return Ok(command);
        }
        if !self.input.is_empty() {
            write_file(&input_file, &self.input)?;
        }
        let header = printable(&format!("{}\n{command}", trial.about));
        let header: String = header.lines().map(|line| format!("# {line}\n")).collect();
        write_file(path, &(header + &trial.script(self.script).to_yaml()))?;
        Ok(command)
    }
}
