use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use mockvisor_harness::internal::{CHECKS, Observed, client_variables, isolate};
use mockvisor_server::internal::printable;
use mockvisor_server::internal::regex::Regex;
use tokio::process::Command;

use crate::options::{DUMMY_KEY, FakeOptions, log};
use crate::output::{ResultOptions, explanations};
use crate::script_files::{self, Source};
use crate::{notes, signals};

/// Every exchange is needed for a verdict, so the usual bounds on transcripts give way to this one.
const TRANSCRIPT_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, folders of scripts, or built-in names. With none, the fake gives stock answers
    #[arg(value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    /// Excuse a check that the program breaks on purpose. May be repeated
    #[arg(long, value_name = "CHECK", hide_possible_values = true,
          value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.id)))]
    allow: Vec<String>,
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
    results: ResultOptions,
    /// The program to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = script_files::find(&args.scripts)?;
    let arguments: Vec<String> = sources.iter().map(Source::argument).collect();
    let mut inputs: Vec<&Path> = arguments.iter().map(Path::new).collect();
    inputs.extend(args.command.iter().map(Path::new));
    args.results.spare(&inputs)?;
    let mut builder = args.fake.builder()?.transcript_bytes(TRANSCRIPT_BYTES);
    for source in &sources {
        builder = builder.script(source.name(), source.load()?);
    }
    let server = builder.start().await?;
    if let Some(hint) = script_files::explain_choice(&sources).filter(|_| !args.fake.quiet) {
        log(&hint);
    }

    let program = Path::new(&args.command[0])
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let code = signals::run_forwarding(&mut command(&args.command, &server.base_url()))
        .await
        .with_context(|| format!("cannot run `{program}`"))?;

    let sandboxes = server.sandbox_logs();
    let dropped: u64 = sandboxes.iter().map(|sandbox| sandbox.dropped).sum();
    ensure!(
        dropped == 0,
        "the requests took over 1 GB, so {dropped} were dropped and there is no verdict. Run fewer at once."
    );
    let name = match (&args.name, &sources[..]) {
        (Some(name), _) => name.clone(),
        (None, [script]) => script.name(),
        (None, _) => program.to_string(),
    };
    // What a failed program did is no transcript to keep.
    let snapshots = args.results.snapshots().filter(|_| code == 0);
    let observed = Observed {
        program: &program,
        name: &name,
        sandboxes: &sandboxes,
        allowed: &args.allow,
        must_play_all: args.play_all,
        snapshots: snapshots.as_ref(),
        masks: &args.mask,
    };
    let seen = observed.judge()?;
    args.results.write(&seen.report)?;

    let findings = seen.report.cases.iter().flat_map(|case| &case.findings);
    let failures = findings.filter(|finding| finding.fails()).count();
    let mut told = explanations(&seen.report);
    for steps in &seen.unplayed {
        told += &format!("{}\n", printable(steps));
    }
    if !args.fake.quiet {
        told += &printable(&notes::grouped(&seen.notes));
    }
    if !args.fake.quiet || !told.is_empty() {
        let requests = seen.requests;
        log(&format!(
            "{told}mockvisor: requests: {requests}, failed checks: {failures}, program's exit code: {code}"
        ));
    }
    ensure!(
        !seen.has_script_fault,
        "the fake could not answer every request, so there is no verdict on the program"
    );
    Ok(ExitCode::from(if code == 0 {
        u8::from(failures > 0)
    } else {
        code
    }))
}

fn command(words: &[OsString], base_url: &str) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    isolate(&mut command);
    command.envs(client_variables(base_url, DUMMY_KEY));
    command
}
