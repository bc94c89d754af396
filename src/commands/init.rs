use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use mockvisor_harness::internal::files::write_file;
use mockvisor_script::text::printable;

use crate::output::print;
use crate::shell::{path_argument, shell_line};

/// The first line of the starter script refers to this file.
const SCHEMA_FILE: &str = "mockvisor.schema.json";

#[derive(clap::Args)]
pub struct Args {
    /// The script to write. A JSON Schema for editors is put beside it
    #[arg(default_value = "mockvisor.yaml")]
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> Result<ExitCode> {
    ensure!(
        !file.exists(),
        "{} already exists. Give another file name.",
        file.display()
    );
    write_file(
        &file.with_file_name(SCHEMA_FILE),
        super::schema::text() + "\n",
    )?;
    write_file(&file, include_str!("starter.yaml"))?;
    let name = shell_line(&[path_argument(&file)]);
    print(&printable(&format!(
        "Wrote {name} and {SCHEMA_FILE}. Try:\n  mockvisor serve {name}\n  mockvisor exec {name} -- YOUR_PROGRAM\n  mockvisor run {name}"
    )));
    Ok(ExitCode::SUCCESS)
}
