//! How each client did on each check.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Report, causes};
use crate::judge::Finding;
use crate::judge::catalog::{self, CASE_VALID, CHECKS, Check, Level};
use crate::verdict::Verdict;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grade {
    Unexercised,
    Pass,
    Warn,
    Known,
    Fail,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub id: &'a str,
    /// `None` for a check of another release.
    pub check: Option<&'static Check>,
    /// One for each report.
    pub cells: Vec<Cell>,
}

#[derive(Serialize)]
pub(super) struct Cell {
    /// The grade of the worst case.
    pub grade: Grade,
    /// How many causes have each grade of finding.
    pub causes: BTreeMap<Grade, usize>,
    /// The cases that exercised the check, by their place in the report, worst first.
    pub cases: Vec<(usize, Grade)>,
}

impl Row<'_> {
    pub fn has_findings(&self) -> bool {
        self.cells.iter().any(|cell| cell.grade > Grade::Pass)
    }
}

/// The catalog's checks, then any others that the reports name.
pub(super) fn rows(reports: &[Report]) -> Vec<Row<'_>> {
    let cases = reports.iter().flat_map(|report| &report.cases);
    let named = cases.flat_map(|case| {
        case.findings
            .iter()
            .map(|finding| &finding.check)
            .chain(&case.exercised)
    });
    let unknown = super::tally(named.map(String::as_str))
        .into_keys()
        .filter(|id| catalog::find(id).is_none());
    let row = |id| Row {
        id,
        check: catalog::find(id),
        cells: reports.iter().map(|report| cell(report, id)).collect(),
    };
    CHECKS
        .iter()
        .map(|check| check.id)
        .chain(unknown)
        .map(row)
        .collect()
}

fn cell(report: &Report, check: &str) -> Cell {
    let graded = report
        .cases
        .iter()
        .map(|case| grade(case, check))
        .enumerate();
    let mut cases: Vec<_> = graded
        .filter(|(_, grade)| *grade != Grade::Unexercised)
        .collect();
    cases.sort_by_key(|(_, grade)| std::cmp::Reverse(*grade));
    let worst = cases
        .first()
        .map_or(Grade::Unexercised, |(_, grade)| *grade);
    let count = |grade| {
        let is_counted =
            |_: &Verdict, finding: &Finding| finding.check == check && grade_of(finding) == grade;
        (grade, causes::of(&report.cases, is_counted).len())
    };
    Cell {
        grade: worst,
        causes: [Grade::Fail, Grade::Known, Grade::Warn].map(count).into(),
        cases,
    }
}

fn grade_of(finding: &Finding) -> Grade {
    match finding.level {
        Level::Should => Grade::Warn,
        Level::Must if finding.known => Grade::Known,
        Level::Must => Grade::Fail,
    }
}

fn grade(case: &Verdict, check: &str) -> Grade {
    let findings = case
        .findings
        .iter()
        .filter(|finding| finding.check == check);
    let worst = findings.map(grade_of);
    // The judge is never asked whether a case is valid, since it sees only those that are.
    let exercised = case
        .exercised
        .iter()
        .any(|id| id == check || check == CASE_VALID.id);
    worst.max().unwrap_or(if exercised {
        Grade::Pass
    } else {
        Grade::Unexercised
    })
}
