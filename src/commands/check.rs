use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use mockvisor_harness::Finding;
use mockvisor_harness::internal::files::write_file;
use mockvisor_harness::internal::report::{html, terminal};
use mockvisor_harness::internal::traffic::{Checked, Checker, Counts};
use mockvisor_script::text::printable;
use mockvisor_server::internal::review::{Fake, Review};

use crate::options::{AllowOptions, ModelOptions};
use crate::output::{counted, indented, log, notes, print, verdict_line};
use crate::result_files::{ReportFiles, spare};

#[derive(clap::Args)]
pub struct Args {
    /// Request bodies, cassettes, HAR files, transcripts or conversation logs, folders of them, or - for stdin
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The anthropic-beta header of requests that were saved without headers [default: any beta that they need]
    #[arg(long, value_name = "LIST")]
    betas: Option<String>,
    #[command(flatten)]
    allow: AllowOptions,
    /// The seed of the fake that sealed a lone body's blobs. Those from the real API pass unchecked
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Let every blob pass unchecked
    #[arg(long)]
    accept_foreign_blobs: bool,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    reports: ReportFiles,
    /// Write the report as a page
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inputs = Vec::from_iter(args.models.models.as_deref());
    args.reports.spare(&inputs)?;
    if let Some(path) = &args.html {
        spare(path, &inputs)?;
    }
    let models = args.models.load()?;
    let fake = |takes_any_blob| {
        Fake::new(args.seed, models.clone(), takes_any_blob).with_leniency(args.models.leniency())
    };
    let checker = Checker {
        fake: &fake(args.accept_foreign_blobs),
        trusting_fake: &fake(true),
        leniency: &args.models.leniency(),
        betas: args.betas.as_deref(),
        excuses: &args.allow.excuses(),
    };
    let checked = checker.check(&args.paths)?;
    let report = &checked.report;
    args.reports.write(report)?;
    if let Some(path) = &args.html {
        write_file(path, html::page(std::slice::from_ref(report), &[]))?;
    }
    match &checked.lone_request {
        Some(review) => print(&printable(&lone_request(review))),
        None if checked.counts.files > 0 => print(&printable(&overview(&checked))),
        None if checked.counts.other_files > 0 => log(remarks(&checked.counts).trim()),
        None => {}
    }
    for case in &report.cases {
        for finding in case.findings.iter().filter(|finding| is_error(finding)) {
            log(&printable(&format!(
                "error: {}: {}",
                case.id, finding.message
            )));
        }
    }
    Ok(ExitCode::from(report.exit_code()))
}

/// Whether it says that a file could not be checked, which is told on stderr.
fn is_error(finding: &Finding) -> bool {
    finding.check == "traffic-read" && finding.fails()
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
    for case in report
        .cases
        .iter()
        .filter(|case| !case.findings.iter().all(is_error))
    {
        text += &format!(
            "{}\n{}\n\n",
            console::strip_ansi_codes(&verdict_line(case)),
            indented(&terminal::details(case))
        );
    }
    text += &notes(report);
    let requests = counted(counts.requests, "request");
    let conversations = counted(counts.conversations, "logged conversation");
    let what = match (counts.requests, counts.conversations) {
        (_, 0) => requests,
        (0, _) => conversations,
        _ => format!("{requests} and {conversations}"),
    };
    let verdicts = terminal::status_counts(report);
    let files = counted(counts.files, "file");
    format!(
        "{text}Checked {what} in {files}: {verdicts}.{}",
        remarks(counts)
    )
}

fn remarks(counts: &Counts) -> String {
    let mut text = String::new();
    // Each sentence has `{}` for its count.
    let mut add = |count, noun, sentence: &str| {
        if count > 0 {
            text += &format!("\n{}", sentence.replace("{}", &counted(count, noun)));
        }
    };
    add(
        counts.stale,
        "request",
        "{} would be refused today, but not when recorded.",
    );
    add(
        counts.other_files,
        "file",
        "Skipped {} with no Messages traffic.",
    );
    add(
        counts.other_exchanges,
        "exchange",
        "Skipped {} with other routes or vendors.",
    );
    add(
        counts.incomplete,
        "request",
        "Skipped {} that the recorder left out or cut short.",
    );
    add(
        counts.excused,
        "finding",
        "Set aside {} on what the recorder replaced or shortened.",
    );
    text
}
