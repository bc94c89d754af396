//! Shows progress and results on the terminal.

use std::cmp::Reverse;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use console::{Term, style};
use indicatif::{ProgressBar, ProgressStyle};
use mockvisor_harness::internal::report::{Report, causes, terminal};
use mockvisor_harness::{Status, Verdict};
use mockvisor_script::text::printable;

use crate::shell::shell_line;

pub use terminal::indented;

/// Prints to stderr. Unlike `eprintln!`, this survives a closed one.
pub fn log(line: &str) {
    let _ = console::Term::stderr().write_line(line);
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
        let runs = counted(others.len(), "more run");
        let names = terminal::run_list(others);
        text += &format!("\n  same cause in {runs}: {names}");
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

/// A line for each of the fake's notes, however many requests got it. The most frequent come first.
pub fn notes(report: &Report) -> String {
    const MOST_SHOWN: usize = 20;
    let mut notes = Vec::from_iter(report.notes());
    notes.sort_by_key(|(_, count)| Reverse(*count));
    let mut text = String::new();
    for (note, count) in notes.iter().take(MOST_SHOWN) {
        text += &format!(
            "note ({}): {}\n",
            counted(*count, "request"),
            note.replace('\n', "\\n")
        );
    }
    if notes.len() > MOST_SHOWN {
        text += &format!("Rarer notes, not shown: {}.\n", notes.len() - MOST_SHOWN);
    }
    text
}

/// As in `1 file` and `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
