use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use mockvisor_harness::internal::report::{Diff, Report};

use crate::output::print_result;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier report, written with --json
    #[arg(value_name = "OLD.json")]
    old: PathBuf,
    /// The later report. The exit code is 1 if it breaks a `must` in a run in which the earlier did not
    #[arg(value_name = "NEW.json")]
    new: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let old = Report::load(&args.old)?;
    let new = Report::load(&args.new)?;
    let diff = Diff::between(&old, &new);
    print_result(&diff.text())?;
    Ok(ExitCode::from(u8::from(diff.has_new_must())))
}
