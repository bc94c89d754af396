//! Each fault trips its own check and no other, and each check has such a fault.

use std::collections::BTreeSet;

use libtest_mimic::Trial;

use super::run::{Run, mockvisor};
use super::trial;
use crate::client::blocks::text;
use crate::faults::{self, Fault};

/// These are about a case, a file or a whole program, and no adapter can trip them.
const NOT_ABOUT_CLIENTS: [&str; 11] = [
    "ending-kept",
    "fault-surfaced",
    "request-not-repeated",
    "program-ends",
    "program-succeeds",
    "traffic-read",
    "case-valid",
    "script-answers",
    "script-played",
    "snapshot-matches",
    "known-failure-current",
];

/// Quirks, a run, and its findings: one for each cause.
const INDEPENDENT: [(&str, &str, &str); 9] = [
    (
        "uses-its-own-max-tokens,drops-advice",
        "advisor-plain.stream",
        "request-settings:must server-blocks-kept:must",
    ),
    (
        "reports-no-advice,never-bills-the-advisor",
        "advisor-plain.stream",
        "advice-reported:must billing-reported:must",
    ),
    (
        "drops-whole-pairs,drops-assistant-text",
        "advisor-then-tool.stream",
        "server-blocks-kept:must text-kept:must",
    ),
    (
        "drops-whole-pairs,sends-the-system-prompt-once,drops-iterations",
        "advisor-every-turn.stream",
        "usage-reported:must request-settings:must server-blocks-kept:must",
    ),
    (
        "omits-the-advisor,drops-client-calls",
        "tool-long-loop.stream",
        "advisor-tool-sent:must tool-calls-kept:must",
    ),
    (
        "repeats-the-question-on-retry,reports-no-advice",
        "retry-529.stream",
        "user-text-kept:must advice-reported:must",
    ),
    (
        "never-resumes,sends-the-system-prompt-once",
        "pause-advisor.stream",
        "pause-resumed:must request-settings:must",
    ),
    (
        "drops-the-advice-stop-reason,reports-the-advisors-stop-reason",
        "advisor-truncated.stream",
        "stop-reason-reported:must details-kept:should",
    ),
    (
        "decodes-each-read-alone",
        "wire-split-characters.stream",
        "server-blocks-unchanged:must",
    ),
];

pub fn all() -> Vec<Trial> {
    let mut trials = vec![
        trial(
            "every_check_has_a_fault_that_trips_it",
            every_check_has_a_fault,
        ),
        trial("no_two_quirks_share_a_name", no_two_quirks_share_a_name),
    ];
    for (quirks, case, checks) in INDEPENDENT {
        trials.push(trial(&format!("independent::{quirks}"), move || {
            let (run, cases) = Run::cases(&["--only", case], quirks);
            let expected: Vec<_> = checks
                .split(' ')
                .filter_map(|check| check.split_once(':'))
                .collect();
            run.assert_findings(&cases, &expected);
        }));
    }
    for fault in faults::all() {
        trials.push(trial(
            &format!("{}::{}", fault.check, fault.name),
            move || trips_only_its_check(&fault),
        ));
    }
    trials
}

fn trips_only_its_check(fault: &Fault) {
    let glob = |case: &str| {
        if case.contains('.') {
            format!("--only={case}")
        } else {
            format!("--only={case}.*")
        }
    };
    let mut args: Vec<_> = fault.cases.split(' ').map(glob).collect();
    if fault.hangs {
        args.push("--timeout=1".into());
    }
    let (run, cases) = Run::cases(
        &args.iter().map(String::as_str).collect::<Vec<_>>(),
        fault.name,
    );
    for name in fault.cases.split(' ') {
        assert!(
            cases.iter().any(|case| text(&case["id"]).starts_with(name)),
            "no case is named {name}"
        );
    }
    run.assert_findings(&cases, &[(fault.check, fault.level)]);
    run.assert_exit(i32::from(fault.level == "must"));
}

fn every_check_has_a_fault() {
    let listing = String::from_utf8(mockvisor().arg("checks").output().unwrap().stdout).unwrap();
    let headings = listing
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with(' '));
    let covered: Vec<_> = faults::all()
        .iter()
        .map(|fault| format!("{} ({})", fault.check, fault.level))
        .collect();
    let uncovered = headings.filter(|heading| !covered.iter().any(|covered| covered == heading));
    let ids: BTreeSet<_> = uncovered
        .filter_map(|heading| heading.split(' ').next())
        // Gateways trip these, in tests/cli/gateway.rs.
        .filter(|id| !id.starts_with("gateway-"))
        .collect();
    assert_eq!(ids, NOT_ABOUT_CLIENTS.into());
}

fn no_two_quirks_share_a_name() {
    let mut seen = BTreeSet::new();
    crate::quirks().for_each(|(name, _)| assert!(seen.insert(name), "{name}"));
}
