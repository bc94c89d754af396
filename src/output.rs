//! Shows results: on the terminal, and in the files that commands can write.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use console::{Term, style};
use indicatif::{ProgressBar, ProgressStyle};
use mockvisor_harness::internal::{
    Report, Snapshots, Status, Verdict, causes, holds_traffic, is_same_file, junit, resolved,
    terminal, write_file,
};
use mockvisor_server::Script;
use mockvisor_server::internal::printable;

use crate::client_options::shell_line;

pub use terminal::indented;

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
            write_file(path, &report.to_json())?;
        }
        if let Some(path) = &self.junit {
            write_file(path, &junit::xml(report))?;
        }
        Ok(())
    }
}

/// Prints progress. An error is ignored, since it must not stop a run.
pub fn print(text: &str) {
    let _ = print_result(text);
}

/// Prints a command's result. A closed pipe, as after `| head`, is no error.
pub fn print_result(text: &str) -> Result<()> {
    match Term::stdout().write_line(text) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Drawn on stderr, and only if that is a terminal.
pub fn progress_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{wide_bar} {pos}/{len} {msg}"),
        None => (ProgressBar::no_length(), "{spinner} {pos} cases {msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear)
}

pub fn verdict_line(case: &Verdict) -> String {
    let word = style(format!("{:<5}", case.status().word()));
    let word = match case.status() {
        Status::Pass => word.green(),
        Status::Warn => word.yellow(),
        Status::Fail | Status::Error => word.red().bold(),
        Status::Skip => word.dim(),
    };
    format!("{word} {}", terminal::headline(case))
}

/// Explains a cause by its smallest run, and counts its other runs.
pub fn explanation(cause: &causes::Cause) -> String {
    let (case, findings) = &cause.runs[0];
    let details = terminal::details_of(case, findings);
    let mut text = format!("{}\n{}", verdict_line(case), indented(&details));
    if let others @ [_, ..] = &cause.runs[1..] {
        let count = others.len();
        let runs = if count == 1 { "run" } else { "runs" };
        let names = terminal::run_list(others);
        text += &format!("\n  same cause in {count} more {runs}: {names}");
    }
    text
}

/// Explains each cause that is not known.
pub fn explanations(report: &Report) -> String {
    let mut text = String::new();
    for cause in causes::of(&report.cases, |_, finding| !finding.known) {
        text += &format!("\n{}\n", explanation(&cause));
    }
    if terminal::has_snapshot_findings(report) {
        let mut words: Vec<String> = std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        words[0] = "mockvisor".into();
        words.insert(2, "--update".into());
        text += &format!(
            "\nIf the new transcripts are right, accept them: {}\n",
            printable(&shell_line(&words))
        );
    }
    text
}
