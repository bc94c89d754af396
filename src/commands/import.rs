use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use mockvisor_harness::internal::files::write_file;
use mockvisor_harness::internal::traffic::{Imported, Order, import, import_folder};
use mockvisor_script::text::printable;

use crate::output::{log, print_result};
use crate::shell::{path_argument, shell_line};

#[derive(clap::Args)]
pub struct Args {
    /// Saved responses, a cassette, a HAR file, a transcript or a conversation log, or a folder of them
    #[arg(value_name = "PATH")]
    path: PathBuf,
    /// Write the script to this new YAML file, instead of printing it. For a folder, the folder to write scripts to
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Serve the responses in the order in which requests arrive, even where their histories tell them apart
    #[arg(long)]
    in_order: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let order = if args.in_order {
        Order::ByArrival
    } else {
        Order::ByHistory
    };
    if args.path.is_dir() {
        let output = args.output.context(
            "a folder gives one script for each cassette. Name a folder for them with -o",
        )?;
        return folder(&args.path, &output, order);
    }
    let imported = import(&args.path, order)?;
    for warning in &imported.warnings {
        tell(&format!("warning: {warning}"));
    }
    match args.output {
        Some(path) => {
            write_new(&path, &imported)?;
            tell(&format!(
                "Wrote the script. Play it with: mockvisor serve {}",
                shell_line(&[path_argument(&path)])
            ));
        }
        None => print_result(imported.script.to_yaml().trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A file that fails does not keep the others from being imported.
fn folder(source: &Path, output: &Path, order: Order) -> Result<ExitCode> {
    ensure!(
        !output.is_file(),
        "{} is a file. Name a folder for the scripts",
        output.display()
    );
    let mut names = HashSet::new();
    let mut written = 0;
    let mut skipped = 0;
    let mut failed = 0;
    for (path, imported) in import_folder(source, order)? {
        let Some(imported) = imported.transpose() else {
            skipped += 1;
            continue;
        };
        let outcome = imported.map_err(anyhow::Error::from).and_then(|imported| {
            for warning in &imported.warnings {
                tell(&format!("warning: {}: {warning}", path.display()));
            }
            write_new(
                &output.join(script_path(path.strip_prefix(source)?, &mut names)),
                &imported,
            )
        });
        match outcome {
            Ok(()) => written += 1,
            Err(error) => {
                failed += 1;
                tell(&format!("error: {error:#}"));
            }
        }
    }
    tell(&format!(
        "Scripts written to {}: {written}. Files skipped, as they hold no Messages response: {skipped}.",
        output.display()
    ));
    ensure!(failed == 0, "files that could not be imported: {failed}");
    ensure!(
        written > 0,
        "{} holds no Messages response",
        source.display()
    );
    Ok(ExitCode::SUCCESS)
}

/// The cassette's own path, as YAML. A script is served under its file's stem, so a stem that is taken gets a number.
fn script_path(cassette: &Path, taken: &mut HashSet<String>) -> PathBuf {
    let name = cassette.file_name().unwrap_or_default().to_string_lossy();
    let stem = Path::new(name.trim_end_matches(".gz"))
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let mut name = stem.to_string();
    let mut number = 1;
    while !taken.insert(name.to_lowercase()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    cassette.with_file_name(format!("{name}.yaml"))
}

fn write_new(path: &Path, imported: &Imported) -> Result<()> {
    ensure!(
        !path.exists(),
        "{} already exists. Remove it, or choose another name",
        path.display()
    );
    Ok(write_file(path, imported.script.to_yaml())?)
}

fn tell(line: &str) {
    log(&printable(line));
}
