//! Reports as one page that needs no other file. The page draws itself from the JSON inside it.

use mockvisor_script::text::redact_keys;
use mockvisor_server::internal::hosting::{page_script, page_style};
use serde_json::{Value, json};

use super::{Report, causes, matrix};

/// The page. `files` names the file of each report, to tell two runs of one client apart. It may be empty.
pub fn page(reports: &[Report], files: &[String]) -> String {
    let rows = matrix::rows(reports);
    let causes: Vec<Value> = reports.iter().map(causes_of).collect();
    let data =
        json!({ "reports": reports, "files": files, "rows": rows, "causes": causes }).to_string();
    format!(
        include_str!("page/index.html"),
        style = page_style(include_str!("page/report.css")),
        data = inert(&redact_keys(&data)),
        script = page_script(&[
            include_str!("page/grades.js"),
            include_str!("page/columns.js"),
            include_str!("page/links.js"),
            include_str!("page/summary.js"),
            include_str!("page/exchanges.js"),
            include_str!("page/explored.js"),
            include_str!("page/causes.js"),
            include_str!("page/cases.js"),
            include_str!("page/matrix.js"),
            include_str!("page/case-table.js"),
            include_str!("page/main.js"),
        ]),
    )
}

/// The causes in the terminal's order. Their cases and findings are given by index, since the page has them already.
fn causes_of(report: &Report) -> Value {
    let describe = |cause: causes::Cause| {
        let runs = cause.runs.iter().map(|(case, findings)| {
            let indexes = findings
                .iter()
                .map(|finding| case.findings.element_offset(finding));
            json!([report.cases.element_offset(case), Vec::from_iter(indexes)])
        });
        json!({ "check": cause.check, "runs": Vec::from_iter(runs) })
    };
    let causes = causes::of(&report.cases, |_, _| true);
    causes.into_iter().map(describe).collect()
}

/// The same JSON, with nothing that could end its `script` element or start a comment in it.
fn inert(json: &str) -> String {
    json.replace('<', "\\u003c")
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_json_keeps_its_value_and_holds_no_markup() {
        let value = json!({ "</script>": "<!-- \\<script> \u{2028}\u{2029}" });
        let embedded = inert(&value.to_string());
        assert!(
            !embedded.contains(['<', '\u{2028}', '\u{2029}']),
            "{embedded}"
        );
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&embedded).unwrap(),
            value
        );
    }
}
