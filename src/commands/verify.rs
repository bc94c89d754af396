use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use mockvisor_harness::internal::verify;
use mockvisor_server::internal::printable;

use crate::output::print_result;

#[derive(clap::Args)]
pub struct Args {
    /// Traffic recorded from the real API: cassettes, HAR files, recordings, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let proof = verify(&args.paths).await?;
    print_result(printable(&proof.to_string()).trim_end())?;
    Ok(ExitCode::from(u8::from(!proof.meets_targets())))
}
