use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use mockvisor_harness::internal::judging::ProgramRun;
use mockvisor_script::text::printable;
use regex::Regex;

use crate::options::{AllowOptions, FakeOptions};
use crate::output::{explanations, log, notes};
use crate::result_files::{ReportFiles, SnapshotOptions};
use crate::script_files::{self, Source};
use crate::{program, signals};

/// Every exchange is needed for a verdict, so the usual bounds on transcripts give way to this one.
const TRANSCRIPT_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, folders of scripts, or built-in names. With none, the fake gives stock answers
    #[arg(value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    #[command(flatten)]
    allow: AllowOptions,
    /// Fail if a step of a script is never played
    #[arg(long)]
    play_all: bool,
    /// Keep what this regular expression matches out of the snapshot, such as a date. May be repeated
    #[arg(long, value_name = "PATTERN", requires = "snapshots")]
    mask: Vec<Regex>,
    /// What to call the snapshot [default: the script's name, or else the program's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    fake: FakeOptions,
    #[command(flatten)]
    reports: ReportFiles,
    #[command(flatten)]
    baseline: SnapshotOptions,
    /// The program to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = script_files::find(&args.scripts)?;
    let arguments: Vec<String> = sources.iter().map(Source::argument).collect();
    let mut inputs: Vec<&Path> = arguments.iter().map(Path::new).collect();
    inputs.extend(args.command.iter().map(Path::new));
    args.reports.spare(&inputs)?;
    let mut builder = args.fake.builder()?.transcript_bytes(TRANSCRIPT_BYTES);
    for source in &sources {
        builder = builder.script(source.name(), source.load()?);
    }
    let server = builder.start().await?;
    if let Some(hint) = script_files::explain_choice(&sources).filter(|_| !args.fake.quiet) {
        log(&hint);
    }

    let program = program::name(&args.command);
    let code = signals::run_forwarding(&mut program::against_fake(
        &args.command,
        &server.base_url(),
    ))
    .await
    .with_context(|| format!("cannot run `{program}`"))?;

    let (name, script_file) = match (&args.name, &sources[..]) {
        (Some(name), _) => (name.clone(), None),
        (None, [script @ Source::File(path)]) => (script.name(), Some(path.as_path())),
        (None, [script]) => (script.name(), None),
        (None, _) => (program.clone(), None),
    };
    let snapshots = args.baseline.snapshots();
    let run = ProgramRun {
        program: &program,
        name: &name,
        script_file,
        has_built_in_script: matches!(sources[..], [Source::BuiltIn(_)]),
        exit_code: code,
        sandboxes: &server.sandbox_logs(),
        excuses: &args.allow.excuses(),
        must_play_all: args.play_all,
        snapshots: snapshots.as_ref(),
        masks: &args.mask,
    };
    let (report, unplayed) = run.judge()?;
    args.reports.write(&report)?;

    let mut told = explanations(&report);
    for steps in &unplayed {
        told += &format!("{}\n", printable(steps));
    }
    if !args.fake.quiet {
        told += &printable(&notes(&report));
    }
    let has_program_failed = report
        .failures()
        .any(|finding| finding.check == "program-succeeds");
    if !args.fake.quiet || !told.is_empty() {
        let requests: usize = report.cases.iter().map(|case| case.requests).sum();
        let failures = report.failures().count() - usize::from(has_program_failed);
        log(&format!(
            "{told}mockvisor: requests: {requests}, failed checks: {failures}, program's exit code: {code}"
        ));
    }
    Ok(ExitCode::from(match report.exit_code() {
        1 if has_program_failed => code,
        2 => bail!(
            "not every request could be answered and judged, so there is no verdict on the program"
        ),
        code => code,
    }))
}
