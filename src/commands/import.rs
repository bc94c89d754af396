use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use mockvisor_harness::internal::write_file;
use mockvisor_harness::recordings;
use mockvisor_server::internal::printable;

use crate::options::log;
use crate::output::print_result;

#[derive(clap::Args)]
pub struct Args {
    /// A saved response (JSON or an event stream), a recording, or a VCR cassette
    file: PathBuf,
    /// Write the script to this new YAML file, instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let imported = recordings::import(&args.file)?;
    for warning in &imported.warnings {
        log(&printable(&format!("warning: {warning}")));
    }
    let Some(path) = args.output else {
        print_result(imported.yaml.trim_end())?;
        return Ok(ExitCode::SUCCESS);
    };
    ensure!(
        !path.exists(),
        "{} already exists. Remove it, or choose another name",
        path.display()
    );
    write_file(&path, &imported.yaml)?;
    log(&printable(&format!(
        "Wrote the script. Play it with: mockvisor serve {}",
        path.display()
    )));
    Ok(ExitCode::SUCCESS)
}
