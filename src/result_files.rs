//! The flags for the files that hold results, and the guard that keeps a report from overwriting a user's work.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use mockvisor_harness::internal::files::{is_same_file, resolved, write_file};
use mockvisor_harness::internal::report::{Report, junit};
use mockvisor_harness::internal::suite::Snapshots;
use mockvisor_harness::internal::traffic::holds_traffic;
use mockvisor_server::Script;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ReportFiles {
    /// Write the report as JSON, which `mockvisor report` turns into a page
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct SnapshotOptions {
    /// Compare transcripts with the snapshots in this folder
    #[arg(long, value_name = "DIR")]
    pub snapshots: Option<PathBuf>,
    /// Make the snapshots match instead
    #[arg(long, requires = "snapshots")]
    pub update: bool,
}

impl SnapshotOptions {
    pub fn snapshots(&self) -> Option<Snapshots> {
        self.snapshots.clone().map(|folder| Snapshots {
            folder,
            update: self.update,
        })
    }
}

/// Refuses to write a report over a file that the command reads, a script or traffic. `--json *.yaml` would
/// otherwise take the first of those files for the report's.
pub fn spare(output: &Path, inputs: &[&Path]) -> Result<()> {
    let what = if inputs.iter().any(|input| is_same_file(output, input)) {
        "is one of this command's inputs"
    } else if holds_traffic(output) {
        "holds traffic, and would be lost"
    } else if holds_script(output) {
        "holds a script or a case, and would be lost"
    } else {
        return Ok(());
    };
    bail!(
        "{} {what}. Write the report to another file.",
        output.display()
    )
}

fn holds_script(path: &Path) -> bool {
    let path = &resolved(path);
    if !path.is_file() {
        return false;
    }
    // A script with a mistake in it does not load, and no report starts as YAML does.
    let is_yaml = path.extension().is_some_and(|ending| {
        ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml")
    });
    let first_byte = File::open(path)
        .ok()
        .and_then(|file| BufReader::new(file).bytes().next()?.ok());
    match first_byte {
        None | Some(b'<') => false,
        Some(b'{') if Report::load(path).is_ok() => false,
        Some(_) => {
            is_yaml
                || Script::load(path)
                    .is_ok_and(|script| script.to_yaml() != Script::default().to_yaml())
        }
    }
}

impl ReportFiles {
    /// Refuses to write a report over what must not be lost, or both reports to one file.
    pub fn spare(&self, inputs: &[&Path]) -> Result<()> {
        for output in self.json.iter().chain(&self.junit) {
            spare(output, inputs)?;
        }
        if let (Some(json), Some(junit)) = (&self.json, &self.junit) {
            let is_one = is_same_file(json, junit);
            // Both may go to a device, such as /dev/null.
            let is_device = json.exists() && !json.is_file();
            ensure!(
                !is_one || is_device,
                "--json and --junit name the same file."
            );
        }
        Ok(())
    }

    pub fn write(&self, report: &Report) -> Result<()> {
        if let Some(path) = &self.json {
            write_file(path, report.to_json())?;
        }
        if let Some(path) = &self.junit {
            write_file(path, junit::xml(report))?;
        }
        Ok(())
    }
}
