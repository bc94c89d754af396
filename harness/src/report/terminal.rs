//! A run as text. All that came from a client or a case is made printable.

use mockvisor_script::text::{excerpt, printable};

use super::{ClientInfo, Report, tally};
use crate::judge::Finding;
use crate::judge::catalog::SNAPSHOT_MATCHES;
use crate::verdict::Verdict;

const STDERR_LINES: usize = 30;
const OUTPUT_LINES: usize = 6;

/// The client's name and version.
pub fn client(client: &ClientInfo) -> String {
    let remark = if client.runs_vendor_loop {
        ", in the vendor's documented loop"
    } else {
        ""
    };
    let name = format!("{} {}", client.name, client.version);
    printable(&format!("{}{remark}", name.trim_end())).replace('\n', "\\n")
}

/// The case's id, and in short why it did not simply pass.
pub fn headline(case: &Verdict) -> String {
    let checks = case
        .findings
        .iter()
        .map(|one| format!("{}{}", if one.known { "known: " } else { "" }, one.check));
    let mut remarks: Vec<String> = checks
        .chain(case.lacks.iter().map(|feature| format!("needs {feature}")))
        .collect();
    remarks.dedup();
    let id = printable(&case.id).replace('\n', "\\n");
    if remarks.is_empty() {
        id
    } else {
        format!("{id} ({})", remarks.join(", "))
    }
}

/// The case's findings, the end of what the client printed, and the command that runs it again.
pub fn details(case: &Verdict) -> String {
    details_of(case, &Vec::from_iter(&case.findings))
}

/// The same, for some of its findings.
pub fn details_of(case: &Verdict, findings: &[&Finding]) -> String {
    let mut lines: Vec<String> = findings.iter().map(ToString::to_string).collect();
    let (label, printed, most) = match &case.explored {
        Some(explored) => ("output ends:", &explored.output, OUTPUT_LINES),
        None => ("stderr:", &case.stderr, STDERR_LINES),
    };
    let mut printed: Vec<&str> = printed.trim_end().lines().collect();
    if case.explored.is_some() {
        // Borders, and the frames that follow an error in Node or Java, would push its message out of sight.
        let is_frame = |line: &str| line.starts_with([' ', '\t']) && line.trim().starts_with("at ");
        printed.retain(|line| line.contains(char::is_alphanumeric) && !is_frame(line));
    }
    if !case.passed() && !printed.is_empty() {
        lines.push(label.into());
        let last = &printed[printed.len().saturating_sub(most)..];
        lines.extend(
            last.iter()
                .map(|line| format!("  | {}", excerpt(line, 500))),
        );
    }
    if !case.rerun.is_empty() {
        lines.push(format!("rerun: {}", case.rerun));
    }
    printable(&lines.join("\n"))
}

/// The first few of a cause's runs, and a count of the rest.
pub fn run_list(runs: &[(&Verdict, Vec<&Finding>)]) -> String {
    const MOST_NAMED: usize = 3;
    let named = runs.iter().take(MOST_NAMED);
    let named: Vec<&str> = named.map(|(case, _)| case.id.as_str()).collect();
    let mut text = printable(&named.join(", ")).replace('\n', "\\n");
    if runs.len() > MOST_NAMED {
        text += &format!(" and {} more", runs.len() - MOST_NAMED);
    }
    text
}

/// Every line, moved two columns to the right.
pub fn indented(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(|line| format!("  {line}")).collect();
    lines.join("\n")
}

/// Whether `--update` would change a verdict.
pub fn has_snapshot_findings(report: &Report) -> bool {
    report
        .cases
        .iter()
        .flat_map(|case| &case.findings)
        .any(|finding| finding.is(&SNAPSHOT_MATCHES))
}

/// How many runs have each status, as in `3 pass, 1 fail`.
pub fn status_counts(report: &Report) -> String {
    let counts = report.counts().into_iter();
    let counts = counts.map(|(status, count)| format!("{count} {}", status.word()));
    Vec::from_iter(counts).join(", ")
}

/// The counts of verdicts, known failures and skips.
pub fn summary(report: &Report) -> String {
    let mut text = format!("{}: {}", client(&report.client), status_counts(report));
    let known = report
        .cases
        .iter()
        .filter(|case| case.findings.iter().any(|finding| finding.known))
        .count();
    if known > 0 {
        text += &format!("\n  known failures, counted under warn: {known}");
    }
    for (feature, count) in tally(report.cases.iter().filter_map(|case| case.lacks.as_ref())) {
        text += &format!("\n  skipped for lack of `{feature}`: {count}");
    }
    text
}
