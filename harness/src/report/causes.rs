//! Groups findings by their cause, so that one bug reads as one, however many runs show it.

use std::collections::HashMap;

use super::CaseResult;
use crate::judge::Finding;
use crate::judge::catalog::{ADAPTER_ANSWERS, REQUEST_VALID, SNAPSHOT_MATCHES};

/// Findings that one mistake in the client most likely explains.
pub struct Cause<'a> {
    /// The check that they break.
    pub check: &'a str,
    /// Each run that shows it, with its findings of this cause. Failures come first, and then the smallest runs.
    pub runs: Vec<(&'a CaseResult, Vec<&'a Finding>)>,
}

impl Cause<'_> {
    /// Whether it fails a run.
    pub fn fails(&self) -> bool {
        self.runs[0].1.iter().any(|finding| finding.fails())
    }
}

/// The causes of the findings that `is_wanted` takes. Those that fail come first.
pub fn of<'a>(
    cases: &'a [CaseResult],
    is_wanted: impl Fn(&CaseResult, &Finding) -> bool,
) -> Vec<Cause<'a>> {
    let mut causes: Vec<Cause> = Vec::new();
    let mut places = HashMap::new();
    for case in cases {
        for finding in case.findings.iter().filter(|found| is_wanted(case, found)) {
            let key = (finding.check.as_str(), distinction(finding));
            let place = *places.entry(key).or_insert(causes.len());
            if place == causes.len() {
                causes.push(Cause {
                    check: &finding.check,
                    runs: Vec::new(),
                });
            }
            match causes[place].runs.last_mut() {
                Some((last, findings)) if std::ptr::eq(*last, case) => findings.push(finding),
                _ => causes[place].runs.push((case, vec![finding])),
            }
        }
    }
    for cause in &mut causes {
        cause.runs.sort_by_cached_key(|(case, findings)| {
            let fails = findings.iter().any(|finding| finding.fails());
            (!fails, size(case))
        });
    }
    causes.sort_by_key(|cause| !cause.fails());
    causes
}

/// What tells two causes of one check apart.
///
/// One mistake in keeping a history or reading a stream shows at many places and in many words. So most checks have
/// one cause, and only those that cover unrelated mistakes have more.
pub(super) fn distinction(finding: &Finding) -> String {
    if finding.is(&REQUEST_VALID) {
        return finding.rule.clone().unwrap_or_default();
    }
    if finding.is(&ADAPTER_ANSWERS) {
        let words = finding.message.split([':', '(']).next().unwrap_or_default();
        return words.replace(|character: char| character.is_ascii_digit(), "");
    }
    if finding.is(&SNAPSHOT_MATCHES) {
        let lines = finding.message.lines();
        let changes: Vec<&str> = lines.filter(|line| line.starts_with(['+', '-'])).collect();
        // With no diff, the snapshot is missing or stale.
        return format!(
            "{}{}",
            finding.message.contains(" is stale"),
            changes.concat()
        );
    }
    let path = finding.path.as_deref().unwrap_or_default();
    if path.ends_with(".cache_control") || path == "cache_control" {
        return "cache_control".into();
    }
    setting(path)
}

/// The setting that a path leads into, such as `tools.max_uses`. The history and the report are none.
fn setting(path: &str) -> String {
    let keys = path.split('.').filter(|key| key.parse::<usize>().is_err());
    let keys: Vec<&str> = keys.take(2).collect();
    match keys[..] {
        ["messages" | "report", ..] => String::new(),
        _ => keys.join("."),
    }
}

/// How much there is to read: the requests first, and then their bytes.
fn size(case: &CaseResult) -> (usize, usize) {
    let bodies = case.exchanges.iter().map(|exchange| {
        exchange.request.body.to_string().len() + exchange.response.body.to_string().len()
    });
    (case.exchanges.len(), bodies.sum())
}
