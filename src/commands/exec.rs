use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use mockvisor_harness::internal::{CHECKS, Observed, isolate};
use tokio::process::Command;

use crate::options::{DUMMY_KEY, FakeOptions, log};
use crate::output::{ResultOptions, explanations};
use crate::{script_files, signals};

/// Every exchange is needed for a verdict, so the usual bounds on transcripts give way to this one.
const TRANSCRIPT_BYTES: usize = 1 << 30;
/// The official SDKs read the first. LangChain and LiteLLM have their own.
const URL_VARIABLES: [&str; 3] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "ANTHROPIC_API_BASE",
];

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, folders of scripts, or built-in names. With none, the fake gives stock answers
    #[arg(value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    /// Excuse a check that the program breaks on purpose. May be repeated
    #[arg(long, value_name = "CHECK", hide_possible_values = true,
          value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.id)))]
    allow: Vec<String>,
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
    let mut builder = args.fake.builder()?.transcript_bytes(TRANSCRIPT_BYTES);
    for source in &sources {
        builder = builder.script(source.name(), source.load()?);
    }
    let server = builder.start().await?;
    script_files::explain_choice(&sources)
        .filter(|_| !args.fake.quiet)
        .inspect(|hint| log(hint));

    let mut command = Command::new(&args.command[0]);
    isolate(&mut command);
    command
        .args(&args.command[1..])
        .env("ANTHROPIC_API_KEY", DUMMY_KEY)
        .kill_on_drop(true);
    command.envs(URL_VARIABLES.map(|name| (name, server.base_url())));
    let program = Path::new(&args.command[0])
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let code = signals::run_forwarding(&mut command)
        .await
        .with_context(|| format!("cannot run `{program}`"))?;

    let transcripts = server.transcripts();
    let dropped: u64 = transcripts
        .iter()
        .map(|(_, transcript)| transcript.dropped)
        .sum();
    ensure!(
        dropped == 0,
        "the requests took over 1 GB, so {dropped} were dropped and there is no verdict. Run fewer at once."
    );
    let requests: usize = transcripts
        .iter()
        .map(|(_, transcript)| transcript.exchanges.len())
        .sum();
    let script_name = sources
        .first()
        .filter(|_| sources.len() == 1)
        .map(|source| source.name());
    let name = args
        .name
        .or(script_name)
        .unwrap_or_else(|| program.clone().into());
    // What a failed program did is no transcript to keep.
    let snapshots = args.results.snapshots().filter(|_| code == 0);
    let observed = Observed {
        program: &program,
        name: &name,
        transcripts,
        allowed: &args.allow,
        snapshots: snapshots.as_ref(),
    };
    let report = observed.report()?;
    args.results.write(&report)?;

    let failures = report
        .cases
        .iter()
        .flat_map(|case| &case.findings)
        .filter(|finding| finding.fails())
        .count();
    let explained = explanations(&report);
    if !args.fake.quiet || !explained.is_empty() {
        log(&format!(
            "{explained}mockvisor: requests: {requests}, failed checks: {failures}, program's exit code: {code}"
        ));
    }
    Ok(ExitCode::from(if code == 0 {
        u8::from(failures > 0)
    } else {
        code
    }))
}
