use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use mockvisor_harness::recordings;
use mockvisor_server::internal::printable;

use crate::options::log;

#[derive(clap::Args)]
pub struct Args {
    /// A saved response (JSON or an event stream), a recording, or a VCR cassette
    file: PathBuf,
    /// Write the script to this new file, instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let imported = recordings::import(&args.file)?;
    for warning in &imported.warnings {
        log(&printable(&format!("warning: {warning}")));
    }
    let Some(path) = args.output else {
        console::Term::stdout().write_str(&imported.yaml)?;
        return Ok(ExitCode::SUCCESS);
    };
    match File::create_new(&path).and_then(|mut file| file.write_all(imported.yaml.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists. Remove it, or choose another name", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    log(&printable(&format!("Wrote the script. Play it with: mockvisor serve {}", path.display())));
    Ok(ExitCode::SUCCESS)
}
