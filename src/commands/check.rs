use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use mockvisor_harness::internal::{
    CHECKS, Checked, Checker, Counts, holds_traffic, html, junit, terminal, write_file,
};
use mockvisor_server::internal::{Fake, Review, printable};

use crate::notes;
use crate::options::{ModelOptions, log};
use crate::output::{indented, print, verdict_line};

#[derive(clap::Args)]
pub struct Args {
    /// Request bodies, cassettes, HAR files, transcripts or conversation logs, folders of them, or - for stdin
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The anthropic-beta header of requests that were saved without headers [default: any beta that they need]
    #[arg(long, value_name = "LIST")]
    betas: Option<String>,
    /// Excuse a check that the client breaks on purpose. May be repeated
    #[arg(long, value_name = "CHECK", hide_possible_values = true,
          value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.id)))]
    allow: Vec<String>,
    /// The seed of the fake that sealed a lone body's blobs. Those from the real API pass unchecked
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Let every blob pass unchecked
    #[arg(long)]
    accept_foreign_blobs: bool,
    #[command(flatten)]
    models: ModelOptions,
    /// Write the report as JSON, which `mockvisor report` turns into a page
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    junit: Option<PathBuf>,
    /// Write the report as a page
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let models = args.models.load()?;
    let fake = |takes_any_blob| {
        Fake::new(args.seed, models.clone(), takes_any_blob).with_leniency(args.models.leniency())
    };
    let checker = Checker {
        fake: &fake(args.accept_foreign_blobs),
        trusting_fake: &fake(true),
        leniency: &args.models.leniency(),
        betas: args.betas.as_deref(),
        allowed: &args.allow,
    };
    let mut checked = checker.check(&args.paths)?;
    let last_error = checked.errors.pop();
    for error in &checked.errors {
        log(&printable(&format!("error: {error}")));
    }
    if !checked.report.cases.is_empty() {
        write_reports(&args, &checked)?;
        print(&printable(&match &checked.lone_request {
            Some(review) => lone_request(review),
            None => overview(&checked),
        }));
    }
    if let Some(error) = last_error {
        return Err(error.into());
    }
    if checked.report.cases.is_empty() {
        bail!(
            "found no request of the Messages API to check.{}",
            remarks(&checked.counts)
        );
    }
    let has_failed = checked.report.cases.iter().any(|case| case.has_failed());
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn write_reports(args: &Args, checked: &Checked) -> Result<()> {
    let report = &checked.report;
    let views: [(&Option<PathBuf>, &dyn Fn() -> String); 3] = [
        (&args.json, &|| report.to_json()),
        (&args.junit, &|| junit::xml(report)),
        (&args.html, &|| html::page(std::slice::from_ref(report))),
    ];
    for (path, view) in views {
        let Some(path) = path else { continue };
        // `--json cassettes/*` would otherwise take the first cassette for the report's file.
        ensure!(
            !holds_traffic(path),
            "{} holds traffic, and would be lost. Write the report to another file.",
            path.display()
        );
        write_file(path, &view())?;
    }
    Ok(())
}

fn lone_request(review: &Review) -> String {
    let mut text = String::new();
    for violation in &review.violations {
        let rule = violation.rule.facts();
        let place = if violation.path.is_empty() {
            "the request"
        } else {
            &violation.path
        };
        let message = violation.message.replace('\n', "\\n");
        text += &format!(
            "{} at {place}\n  {}: {message}\n  fix: {}\n\n",
            rule.id, rule.status, rule.fix
        );
    }
    for note in &review.notes {
        text += &format!("note: {note}\n");
    }
    text + &match review.violations.len() {
        0 => "This request breaks no rule that Mockvisor knows.".into(),
        count => format!("The API would refuse this request. Broken rules: {count}"),
    }
}

fn overview(checked: &Checked) -> String {
    let Checked { report, counts, .. } = checked;
    let mut text = String::new();
    for case in report.cases.iter().filter(|case| !case.findings.is_empty()) {
        text += &format!(
            "{}\n{}\n\n",
            console::strip_ansi_codes(&verdict_line(case)),
            indented(&terminal::details(case))
        );
    }
    text += &notes::grouped(&checked.notes);
    let what = match (counts.requests, counts.conversations) {
        (requests, 0) => counted(requests, "request"),
        (0, conversations) => counted(conversations, "logged conversation"),
        (requests, conversations) => {
            format!(
                "{} and {}",
                counted(requests, "request"),
                counted(conversations, "logged conversation")
            )
        }
    };
    let verdicts = report
        .counts()
        .into_iter()
        .map(|(verdict, count)| format!("{count} {}", verdict.word()));
    let verdicts: Vec<String> = verdicts.collect();
    let files = counted(report.cases.len(), "file");
    format!(
        "{text}Checked {what} in {files}: {}.{}",
        verdicts.join(", "),
        remarks(counts)
    )
}

fn remarks(counts: &Counts) -> String {
    let remarks = [
        (
            counts.stale,
            "request",
            "",
            " would be refused today, but not when recorded",
        ),
        (
            counts.other_files,
            "file",
            "Skipped ",
            " with no Messages traffic",
        ),
        (
            counts.other_exchanges,
            "exchange",
            "Skipped ",
            " with other routes or vendors",
        ),
        (
            counts.incomplete,
            "request",
            "Skipped ",
            " that the recorder left out or cut short",
        ),
        (
            counts.excused,
            "finding",
            "Set aside ",
            " on what the recorder replaced or shortened",
        ),
    ];
    let mut text = String::new();
    for (count, noun, before, after) in remarks {
        if count > 0 {
            text += &format!("\n{before}{}{after}.", counted(count, noun));
        }
    }
    text
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
