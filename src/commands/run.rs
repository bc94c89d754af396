use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use globset::{Glob, GlobSet};
use mockvisor_harness::Case;
use mockvisor_harness::internal::{
    Entry, KnownFailures, Origin, Suite, Verdict, terminal, write_file,
};

use crate::built_in;
use crate::client_options::{ClientOptions, path_argument};
use crate::output::{ResultOptions, explanations, print, progress_bar, verdict_line};
use crate::script_files::{self, Source};

#[derive(clap::Args)]
pub struct Args {
    /// Cases, folders of cases, or built-in names. By default, the built-in suite
    #[arg(value_name = "CASE_FILE_OR_DIR")]
    cases: Vec<PathBuf>,
    /// Run only the cases that match, such as 'pause-*' or '*.stream'. May be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<Glob>,
    /// Excuse the pairs of case and check in this file
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Make that file list exactly what fails now
    #[arg(long, requires = "known_failures")]
    write_known_failures: bool,
    #[command(flatten)]
    results: ResultOptions,
    #[command(flatten)]
    client: ClientOptions,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = if args.cases.is_empty() {
        built_in::all().map(Source::BuiltIn).collect()
    } else {
        script_files::find(&args.cases)?
    };
    let entries: Vec<Entry> = sources.iter().map(entry).collect::<Result<_>>()?;
    let known = known_failures(args.known_failures.as_ref(), args.write_known_failures)?;
    let snapshots = args.results.snapshots();
    let suite = Suite {
        entries: &entries,
        only: &GlobSet::new(&args.only)?,
        is_whole: args.cases.iter().all(|path| path.is_dir()),
        snapshots: snapshots.as_ref(),
        known: &known,
        excuses_all: args.write_known_failures,
        rerun: &|entry, id| rerun(&args, entry, id),
    };

    let report = args.client.with_runner(async |runner| {
        let total = suite.runs(runner).len();
        ensure!(
            total > 0,
            "no case matches --only. `mockvisor list` shows the built-in ones."
        );
        let bar = progress_bar(Some(total as u64));
        let report = suite.run(runner, |case| {
            if bar.is_hidden() || !console::user_attended() || case.verdict != Verdict::Pass {
                bar.suspend(|| print(&verdict_line(case)));
            }
            bar.inc(1);
        });
        Ok(report.await?)
    });
    let report = report.await?;
    print(&format!(
        "{}\n{}",
        explanations(&report),
        terminal::summary(&report)
    ));
    args.results.write(&report)?;
    if report
        .cases
        .iter()
        .all(|case| case.verdict == Verdict::Skip)
    {
        bail!("every case was skipped, so nothing was tested. Add to the adapter's `supports`.");
    }
    if let Some(path) = args
        .known_failures
        .as_ref()
        .filter(|_| args.write_known_failures)
    {
        write_file(path, &known.rewritten(&report.cases, suite.runs_all()))?;
    }
    Ok(ExitCode::from(u8::from(
        report.cases.iter().any(|case| case.has_failed()),
    )))
}

fn entry(source: &Source) -> Result<Entry> {
    let (alias, origin) = match source {
        Source::BuiltIn(fixture) => (
            format!("{}/{}", fixture.topic, fixture.name),
            Origin::BuiltIn,
        ),
        Source::File(_) => (source.argument(), Origin::CaseFile),
    };
    Ok(Entry {
        case: Case::new(&source.name(), source.load()?),
        alias,
        origin,
    })
}

pub fn known_failures(path: Option<&PathBuf>, may_be_new: bool) -> Result<KnownFailures> {
    let Some(path) = path else {
        return Ok(KnownFailures::default());
    };
    let loaded = KnownFailures::load(path)?.or(may_be_new.then(KnownFailures::default));
    loaded.with_context(|| {
        format!(
            "there is no {}. `mockvisor run --write-known-failures` makes it.",
            path.display()
        )
    })
}

fn rerun(args: &Args, entry: &Entry, id: &str) -> String {
    let mut words = Vec::from_iter(
        (entry.origin == Origin::CaseFile).then(|| path_argument(entry.alias.clone())),
    );
    let way = id.rsplit('.').next().unwrap_or(id);
    // A file's name could hold what a pattern acts on, and the file already says which case it is.
    words.extend([
        "--only".into(),
        if words.is_empty() {
            id.into()
        } else {
            format!("*.{way}")
        },
    ]);
    let snapshots = args
        .results
        .snapshots
        .iter()
        .map(|folder| path_argument(folder.display().to_string()));
    words.extend(snapshots.flat_map(|folder| ["--snapshots".into(), folder]));
    args.client.run_command(&words)
}
