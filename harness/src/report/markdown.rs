//! The matrix as a Markdown table, short enough for a README.

use mockvisor_script::text::printable;

use super::matrix::{self, Cell, Grade};
use super::{ClientInfo, Report};

const LEGEND: &str = "✓ passes; – not exercised; otherwise the number of distinct causes that **fail**, are known \
    to fail, or warn. Checks with no finding are left out.";
const VENDOR_LOOP: &str =
    " † has no loop of its own, so its adapter runs the vendor's documented one.";

/// The clients by checks, as a Markdown table.
pub fn table(reports: &[Report]) -> String {
    let line = |first: &str, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let mut text = line(
        "Check",
        reports
            .iter()
            .map(|report| heading(&report.client))
            .collect(),
    );
    text += &format!("|---|{}\n", ":-:|".repeat(reports.len()));
    for row in matrix::rows(reports)
        .iter()
        .filter(|row| row.has_findings())
    {
        let id = row
            .check
            .map_or_else(|| escaped(row.id), |check| format!("`{}`", check.id));
        text += &line(&id, row.cells.iter().map(mark).collect());
    }
    let any_vendor_loop = reports.iter().any(|report| report.client.runs_vendor_loop);
    format!(
        "{text}\n{LEGEND}{}\n",
        if any_vendor_loop { VENDOR_LOOP } else { "" }
    )
}

fn heading(client: &ClientInfo) -> String {
    let name = escaped(format!("{} {}", client.name, client.version).trim_end());
    if client.runs_vendor_loop {
        name + " †"
    } else {
        name
    }
}

fn mark(cell: &Cell) -> String {
    let count = cell.causes.get(&cell.grade).unwrap_or(&0);
    match cell.grade {
        Grade::Unexercised => "–".into(),
        Grade::Pass => "✓".into(),
        Grade::Warn => format!("{count} warn"),
        Grade::Known => format!("{count} known"),
        Grade::Fail => format!("**{count} fail**"),
    }
}

fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => {
            format!("\\{character}")
        }
        '\n' => " ".into(),
        _ => character.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
