//! Groups findings by their cause, so that one bug reads as one, however many runs show it.

use std::collections::HashMap;

use crate::judge::Finding;
use crate::verdict::Verdict;

/// Findings that one mistake in the client most likely explains.
pub struct Cause<'a> {
    /// The check that they break.
    pub check: &'a str,
    /// Each run that shows it, with its findings of this cause. Failures come first, and then the smallest runs.
    pub runs: Vec<(&'a Verdict, Vec<&'a Finding>)>,
}

impl Cause<'_> {
    /// Whether it fails a run.
    pub fn fails(&self) -> bool {
        self.runs[0].1.iter().any(|finding| finding.fails())
    }
}

/// The causes of the findings that `is_wanted` takes. Those that fail come first.
pub fn of<'a>(
    cases: &'a [Verdict],
    is_wanted: impl Fn(&Verdict, &Finding) -> bool,
) -> Vec<Cause<'a>> {
    let mut causes: Vec<Cause> = Vec::new();
    let mut places = HashMap::new();
    for case in cases {
        for finding in case.findings.iter().filter(|found| is_wanted(case, found)) {
            let place = *places.entry(finding.key()).or_insert(causes.len());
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

/// Orders runs by how much there is to read: by the number of requests, and then by their bytes.
fn size(case: &Verdict) -> (usize, usize) {
    let bodies = case.exchanges.iter().map(|exchange| {
        exchange.request.body.to_string().len() + exchange.response.body.to_string().len()
    });
    (case.exchanges.len(), bodies.sum())
}
