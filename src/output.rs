//! Shows results: on the terminal, and in the files that `run` and `exec` can write.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use console::{Term, style};
use indicatif::{ProgressBar, ProgressStyle};
use mockvisor_harness::internal::{
    CaseResult, Report, Snapshots, Verdict, junit, terminal, write_file,
};
use mockvisor_server::internal::printable;

use crate::client_options::shell_line;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultOptions {
    /// Write the report as JSON, which `mockvisor report` turns into a page
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Compare transcripts with the snapshots in this folder
    #[arg(long, value_name = "DIR")]
    pub snapshots: Option<PathBuf>,
    /// Make the snapshots match instead
    #[arg(long, requires = "snapshots")]
    pub update: bool,
}

impl ResultOptions {
    pub fn snapshots(&self) -> Option<Snapshots> {
        self.snapshots.clone().map(|folder| Snapshots {
            folder,
            update: self.update,
        })
    }

    pub fn write(&self, report: &Report) -> Result<()> {
        self.json
            .iter()
            .try_for_each(|path| write_file(path, &report.to_json()))?;
        self.junit
            .iter()
            .try_for_each(|path| write_file(path, &junit::xml(report)))?;
        Ok(())
    }
}

/// For progress, whose loss must not stop a run.
pub fn print(text: &str) {
    let _ = print_result(text);
}

/// For what a command is run to produce. A reader that has had enough, such as `head`, is no error.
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

pub fn verdict_line(case: &CaseResult) -> String {
    let word = style(format!("{:<5}", case.verdict.word()));
    let word = match case.verdict {
        Verdict::Pass => word.green(),
        Verdict::Warn => word.yellow(),
        Verdict::Fail | Verdict::Error => word.red().bold(),
        Verdict::Skip => word.dim(),
    };
    format!("{word} {}", terminal::headline(case))
}

pub fn indented(text: &str) -> String {
    text.lines()
        .map(|line| format!("  {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Explains every failure, and the first case of each warning.
pub fn explanations(report: &Report) -> String {
    let mut explained = Vec::new();
    let mut text = String::new();
    for case in &report.cases {
        let news = case
            .findings
            .iter()
            .filter(|finding| !finding.known && !explained.contains(&&finding.check));
        let news: Vec<&String> = news.map(|finding| &finding.check).collect();
        if case.has_failed() || !news.is_empty() {
            text += &format!(
                "\n{}\n{}\n",
                verdict_line(case),
                indented(&terminal::details(case))
            );
            explained.extend(news);
        }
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
