use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use mockvisor_harness::recordings;
use mockvisor_server::internal::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of exchanges recorded from the real API, one in each .json file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let proof = recordings::prove(&args.folder).await?;
    console::Term::stdout().write_str(&printable(&proof.to_string()))?;
    Ok(if proof.meets_targets() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
