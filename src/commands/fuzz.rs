//! `mockvisor fuzz`: plays generated cases, and saves the smallest that fail.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mockvisor_harness::Verdict;
use mockvisor_harness::internal::files::write_file;
use mockvisor_harness::internal::fuzz::{Fault, Progress, Search, Tally};
use mockvisor_harness::internal::judging::CHECKS;
use mockvisor_harness::internal::report::terminal;
use mockvisor_script::text::printable;

use crate::client_options::ClientOptions;
use crate::options::{duration, known_failures};
use crate::output::{indented, print, progress_bar, verdict_line};
use crate::result_files::spare;
use crate::shell::path_argument;

const DEFAULT_CASES: u64 = 1000;
/// With fewer cases than this, it may be chance if known failures end nearly all of them.
const ENOUGH_CASES: u64 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The same seed gives the same cases. By default one is picked and printed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to play [default: 1000, or no limit with --time]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Start no case after this long, such as 90s or 5m. Shrinking comes on top
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// Where to write the shrunk cases
    #[arg(long, value_name = "DIR", default_value = "fuzz-failures")]
    out: PathBuf,
    /// Excuse every check or cause that this file lists
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Write the faults and the counts as JSON, which `mockvisor report` and `diff` read
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    client: ClientOptions,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let known = known_failures(args.known_failures.as_deref(), false)?;
    let excuses = known.excuses_anywhere();
    if let Some(json) = &args.json {
        let inputs = args
            .known_failures
            .as_deref()
            .into_iter()
            .chain(args.client.inputs());
        spare(json, &Vec::from_iter(inputs))?;
    }
    let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let cases = args.cases.or(args.time.is_none().then_some(DEFAULT_CASES));
    print(&format!("seed {seed}"));
    let searched = args.client.with_runner(async |runner| {
        let (bar, started) = (progress_bar(cases), Instant::now());
        let search = Search {
            runner,
            seed,
            cases: cases.unwrap_or(u64::MAX),
            time: args.time,
            excuses: &excuses,
        };
        let mut results = Vec::new();
        let tally = search.run(|progress| {
            match progress {
                Progress::Played(cases) => bar.set_position(cases),
                Progress::Shrinking(check) => bar.set_message(format!("shrinking {check}")),
                Progress::Found(fault) => results.push(bar.suspend(|| save(*fault, &args))?),
            }
            anyhow::Ok(())
        });
        let tally = tally.await?;
        Ok((tally, search.report(results), started.elapsed()))
    });
    let (tally, mut report, elapsed) = searched.await?;
    ensure!(
        tally.cases > 0,
        "no case was played. Raise --cases or --time."
    );
    let no_verdict = why_no_verdict(&tally);
    report
        .cases
        .extend(no_verdict.map(|why| Verdict::unreported("fuzz", why)));
    if let Some(path) = &args.json {
        write_file(path, tally.to_json(seed, &report))?;
    }
    print(&table(&tally));
    if tally.cut_short > 0 {
        print(&format!(
            "A known failure ended {} of the cases early.",
            tally.cut_short
        ));
    }
    let (cases, faults, seconds) = (tally.cases, tally.faults, elapsed.as_secs_f64());
    print(&format!(
        "{cases} cases in {seconds:.1} s with seed {seed}. Distinct faults: {faults}"
    ));
    if let Some(why) = no_verdict {
        bail!(why);
    }
    Ok(ExitCode::from(u8::from(report.failures().next().is_some())))
}

fn why_no_verdict(tally: &Tally) -> Option<&'static str> {
    if tally.faults > 0 {
        None
    } else if tally.reported == 0 {
        Some("no case got a report from the adapter, so there is no verdict.")
    } else {
        let is_untested = tally.cases >= ENOUGH_CASES && tally.cut_short * 20 >= tally.cases * 19;
        is_untested.then_some("known failures ended nearly every case early, so there is no verdict. Fix those first.")
    }
}

fn save(fault: Fault, args: &Args) -> Result<Verdict> {
    let (path, yaml) = (
        args.out.join(format!("{}.yaml", fault.case.name())),
        fault.case.script().to_yaml(),
    );
    write_file(&path, &yaml)?;
    let mut result = fault.verdict;
    result.id = format!("case {}", fault.number);
    result.rerun = args.client.run_command(&[path_argument(&path)]);
    let shrunk = printable(&format!("shrunk to {}", path.display()));
    print(&format!(
        "\n{}\n{}\n  {shrunk}",
        verdict_line(&result),
        indented(&terminal::details(&result))
    ));
    result.id = fault.case.name().into();
    Ok(result)
}

fn table(tally: &Tally) -> String {
    let mut text = format!("\n{:<28}{:>10}\n", "feature", "cases");
    for (feature, cases) in &tally.features {
        text += &format!("{feature:<28}{cases:>10}\n");
    }
    text += &format!(
        "\n{:<28}{:>10}{:>10}{:>10}{:>10}\n",
        "check", "exercised", "warned", "known", "failed"
    );
    let about_clients = CHECKS
        .iter()
        .filter(|check| !["snapshot-matches", "known-failure-current"].contains(&check.id));
    for (id, row) in about_clients.filter_map(|check| tally.checks.get_key_value(check.id)) {
        text += &format!(
            "{id:<28}{:>10}{:>10}{:>10}{:>10}\n",
            row.exercised, row.warned, row.excused, row.failed
        );
    }
    text
}
