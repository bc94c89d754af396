//! A run as JUnit XML.

use mockvisor_server::internal::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, terminal};
use crate::verdict::{Status, Verdict};

/// The report as JUnit XML.
pub fn xml(report: &Report) -> String {
    let client = terminal::client(&report.client);
    let mut suite = TestSuite::new(client);
    suite.add_test_cases(
        report
            .cases
            .iter()
            .map(|case| test_case(case, &report.client.name)),
    );
    let time = report.cases.iter().map(|case| case.time).sum();
    suite.set_time(time);
    let mut all = quick_junit::Report::new("mockvisor");
    all.set_time(time).add_test_suite(suite);
    all.to_string().expect("writing to memory cannot fail")
}

fn test_case(case: &Verdict, client: &str) -> TestCase {
    let mut status = match case.status() {
        Status::Pass | Status::Warn => TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skip => TestCaseStatus::skipped(),
    };
    if let Some(first) = case.failures().next() {
        status
            .set_type(first.check.as_str())
            .set_message(printable(&first.message));
        status.set_description(terminal::details(case));
    } else if let Some(feature) = &case.lacks {
        status.set_message(format!("needs {feature}"));
    }
    let mut test = TestCase::new(printable(&case.id), status);
    test.set_classname(printable(client)).set_time(case.time);
    if case.status() == Status::Warn {
        test.set_system_out(terminal::details(case));
    }
    test
}
