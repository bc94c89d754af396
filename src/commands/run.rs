use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use globset::{Glob, GlobSet};

use mockvisor_harness::internal::clients::Runner;
use mockvisor_harness::internal::files::write_file;
use mockvisor_harness::internal::report::{BugReport, Report, causes, terminal};
use mockvisor_harness::internal::suite::{Origin, Results, Scope, Suite, SuiteCase};
use mockvisor_harness::{Case, Status};
use mockvisor_script::text::printable;

use crate::built_in;
use crate::client_options::ClientOptions;
use crate::options::known_failures;
use crate::output::{explanations, print, progress_bar, verdict_line};
use crate::result_files::{ReportFiles, SnapshotOptions};
use crate::script_files::{self, Source};
use crate::shell::path_argument;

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
    /// Make that file list exactly what fails now. Entries for other cases stay
    #[arg(long, requires = "known_failures")]
    write_known_failures: bool,
    /// For each cause that is found, write a folder to attach to a bug report into this one
    #[arg(long, value_name = "DIR")]
    bug_report: Option<PathBuf>,
    #[command(flatten)]
    reports: ReportFiles,
    #[command(flatten)]
    baseline: SnapshotOptions,
    #[command(flatten)]
    client: ClientOptions,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let entries = entries(&args)?;
    let case_files = entries.iter().filter(|it| it.origin == Origin::CaseFile);
    let mut inputs: Vec<&Path> = case_files.map(|entry| Path::new(&entry.alias)).collect();
    inputs.extend(args.known_failures.as_deref());
    inputs.extend(args.client.inputs());
    args.reports.spare(&inputs)?;

    let known = known_failures(args.known_failures.as_deref(), args.write_known_failures)?;
    let snapshots = args.baseline.snapshots();
    let suite = Suite {
        entries: &entries,
        scope: scope(&args.cases),
        only: &GlobSet::new(&args.only)?,
        snapshots: snapshots.as_ref(),
        known: &known,
        excuses_all: args.write_known_failures,
        rerun: &|entry, id| rerun(&args, entry, id),
    };
    let work = async |runner: &Arc<Runner>| play(&suite, &args.only, runner).await;
    let results = args.client.with_runner(work).await?;
    let report = &results.report;

    print(&explanations(report));
    for remark in &results.remarks {
        print(&printable(remark));
    }
    print(&terminal::summary(report));
    args.reports.write(report)?;
    ensure!(
        report.exit_code() != 2,
        "every case was skipped, so nothing was tested. Add to the adapter's `supports`."
    );
    if let (Some(path), Some(text)) = (&args.known_failures, &results.known_failures)
        && args.write_known_failures
    {
        write_file(path, text)?;
    }
    if let Some(folder) = &args.bug_report {
        write_bug_reports(&args.client, &entries, report, folder)?;
    }
    Ok(ExitCode::from(report.exit_code()))
}

async fn play(suite: &Suite<'_>, only: &[Glob], runner: &Arc<Runner>) -> Result<Results> {
    let runs = suite.runs(runner);
    for pattern in only {
        let matcher = pattern.compile_matcher();
        let mut names = runs.iter().flat_map(|(entry, run)| entry.names(run));
        ensure!(
            names.any(|name| matcher.is_match(name)),
            "no case matches --only '{pattern}'. `mockvisor list` shows the built-in ones."
        );
    }
    let bar = progress_bar(Some(runs.len() as u64));
    let results = suite.run(runner, |case| {
        let is_listed = match case.status() {
            Status::Pass => bar.is_hidden() || !console::user_attended(),
            // The summary counts these by the feature that they need.
            Status::Skip => false,
            _ => true,
        };
        if is_listed {
            bar.suspend(|| print(&verdict_line(case)));
        }
        bar.inc(1);
    });
    Ok(results.await?)
}

fn scope(arguments: &[PathBuf]) -> Scope {
    if arguments.is_empty() {
        Scope::BuiltIn
    } else if arguments.iter().all(|path| path.is_dir()) {
        Scope::Folders(arguments.to_vec())
    } else {
        Scope::Named
    }
}

fn entries(args: &Args) -> Result<Vec<SuiteCase>> {
    let sources = if args.cases.is_empty() {
        built_in::all().map(Source::BuiltIn).collect()
    } else {
        script_files::find(&args.cases)?
    };
    let mut entries = Vec::new();
    for source in sources {
        let (alias, origin) = match &source {
            Source::BuiltIn(fixture) => (
                format!("{}/{}", fixture.topic, fixture.name),
                Origin::BuiltIn,
            ),
            Source::File(_) => (source.argument(), Origin::CaseFile),
        };
        entries.push(SuiteCase {
            case: Case::new(&source.name(), source.load()?),
            alias,
            origin,
        });
    }
    if args.cases.is_empty() && args.client.has_gateway() {
        entries.extend(Runner::gateway_cases().map(|case| SuiteCase {
            alias: format!("gateway/{}", case.name()),
            case,
            origin: Origin::BuiltIn,
        }));
    }
    Ok(entries)
}

/// The arguments that choose one run of a case file. The glob names only the way, such as `*.stream`, since the case's
/// name may hold glob characters.
fn choosing(file: &str, id: &str) -> Vec<String> {
    let way = id.rsplit('.').next().unwrap_or(id);
    let file = path_argument(file);
    vec![file, "--only".into(), format!("*.{way}")]
}

fn rerun(args: &Args, entry: &SuiteCase, id: &str) -> String {
    let mut words = match entry.origin {
        Origin::CaseFile => choosing(&entry.alias, id),
        _ => vec!["--only".into(), id.into()],
    };
    let files = [
        ("--snapshots", &args.baseline.snapshots),
        ("--known-failures", &args.known_failures),
    ];
    for (flag, path) in files {
        if let Some(path) = path {
            words.extend([flag.into(), path_argument(path)]);
        }
    }
    args.client.run_command(&words)
}

fn write_bug_reports(
    client: &ClientOptions,
    entries: &[SuiteCase],
    report: &Report,
    parent: &Path,
) -> Result<()> {
    const ABOUT_THE_BASELINE: [&str; 2] = ["snapshot-matches", "known-failure-current"];
    let causes = causes::of(&report.cases, |_, finding| {
        !ABOUT_THE_BASELINE.contains(&finding.check.as_str())
    });
    if causes.is_empty() {
        print("Nothing was found, so no bug report was written.");
    }
    for cause in &causes {
        let id = &cause.runs[0].0.id;
        let name = id.rsplit_once('.').map_or("", |(name, _)| name);
        let entry = entries.iter().find(|entry| entry.case.name() == name);
        let entry = entry.with_context(|| format!("no case goes with {id}"))?;
        let file = format!("{name}.yaml");
        let mut inputs = vec![(file.clone(), entry.case.script().to_yaml())];
        let mut words = choosing(&file, id);
        if let Some(path) = client.models_file() {
            // The ending keeps the name apart from the case's.
            inputs.push(("models.yml".into(), std::fs::read_to_string(path)?));
            words.extend(["--models".into(), "models.yml".into()]);
        }
        let bug_report = BugReport {
            client: &report.client,
            cause,
            inputs,
            command: client.command_without_models(&words),
        };
        let folder = bug_report.write(parent)?;
        print(&printable(&format!("Wrote {}", folder.display())));
    }
    Ok(())
}
