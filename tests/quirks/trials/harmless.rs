//! Correct clients get no finding, however they differ.

use std::collections::BTreeSet;

use libtest_mimic::Trial;

use super::run::Run;
use super::trial;
use crate::client::blocks::text;
use crate::harmless;

pub fn all() -> Vec<Trial> {
    let mut trials = vec![
        trial("the_plain_client_passes_every_case", || {
            passes_every_case("none")
        }),
        trial("lossy_differences_only_warn", lossy_differences_only_warn),
        trial(
            "a_client_without_the_advisor_plays_most_cases",
            plays_without_the_advisor,
        ),
    ];
    for (name, group) in harmless::GROUPS {
        let quirks = group
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(",");
        trials.push(trial(&format!("harmless::{name}"), move || {
            passes_every_case(&quirks)
        }));
    }
    trials
}

fn passes_every_case(quirks: &str) {
    let (run, cases) = Run::cases(&[], quirks);
    run.assert_findings(&cases, &[]);
    run.assert_exit(0);
    if !quirks.contains("base-features") && !quirks.contains("lacks") {
        assert!(
            cases.iter().all(|case| case["verdict"] == "pass"),
            "{}",
            run.output
        );
    }
}

fn plays_without_the_advisor() {
    let (run, cases) = Run::cases(&[], "lacks-the-advisor");
    let passed = cases
        .iter()
        .filter(|case| case["verdict"] == "pass")
        .count();
    assert!(passed >= 140, "{passed} passed\n{}", run.output);
    run.assert_exit(0);
    Run::new(
        &["fuzz", "--seed=1", "--cases=40"],
        "lacks-the-advisor,always-streams,keeps-a-window-of-turns",
    )
    .assert_exit(0);
}

fn lossy_differences_only_warn() {
    let (run, cases) = Run::cases(&["--only=*.stream"], harmless::LOSSY);
    let verdicts: BTreeSet<_> = cases.iter().map(|case| text(&case["verdict"])).collect();
    assert_eq!(verdicts, ["pass", "warn"].into(), "{}", run.output);
    run.assert_exit(0);
}
