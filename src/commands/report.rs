use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use mockvisor_harness::internal::files::{is_same_file, write_file};
use mockvisor_harness::internal::report::{Report, html, markdown};
use mockvisor_script::text::printable;

use crate::output::{log, print_result};
use crate::result_files::spare;

#[derive(clap::Args)]
pub struct Args {
    /// Files written by `run --json` or `exec --json`. Each is a column
    #[arg(value_name = "REPORT.json", required = true)]
    reports: Vec<PathBuf>,
    /// The file to write. By default mockvisor-report.html, or stdout with --markdown
    #[arg(long, short, visible_alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make a Markdown table instead, of the checks that some client fails or warns on
    #[arg(long)]
    markdown: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let reports: Vec<Report> = args
        .reports
        .iter()
        .map(|path| Report::load(path))
        .collect::<Result<_, _>>()?;
    let text = if args.markdown {
        markdown::table(&reports)
    } else {
        let names = args.reports.iter().filter_map(|path| path.file_name());
        let names: Vec<String> = names.map(|name| name.display().to_string()).collect();
        html::page(&reports, &names)
    };
    if args.markdown && args.output.is_none() {
        print_result(text.trim_end())?;
        return Ok(ExitCode::SUCCESS);
    }
    let path = args
        .output
        .unwrap_or_else(|| "mockvisor-report.html".into());
    ensure!(
        !args
            .reports
            .iter()
            .any(|report| is_same_file(&path, report)),
        "{} is one of the reports. Give -o another file.",
        path.display()
    );
    spare(&path, &[])?;
    write_file(&path, &text)?;
    log(&printable(&format!("Wrote {}", path.display())));
    Ok(ExitCode::SUCCESS)
}
