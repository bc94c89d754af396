//! A run as JUnit XML.

use mockvisor_server::internal::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{CaseResult, Report, Verdict, terminal};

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

fn test_case(case: &CaseResult, client: &str) -> TestCase {
    let mut status = match case.verdict {
        Verdict::Pass | Verdict::Warn => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skip => TestCaseStatus::skipped(),
    };
    if let Some(first) = case.findings.iter().find(|finding| finding.fails()) {
        status
            .set_type(first.check.as_str())
            .set_message(printable(&first.message));
        status.set_description(terminal::details(case));
    } else if let Some(feature) = &case.lacks {
        status.set_message(format!("needs {feature}"));
    }
    let mut test = TestCase::new(printable(&case.id), status);
    test.set_classname(printable(client)).set_time(case.time);
    if case.verdict == Verdict::Warn {
        test.set_system_out(terminal::details(case));
    }
    test
}
