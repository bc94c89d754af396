//! The fuzzer finds and shrinks what the written cases miss, and excuses only what it is told to.

use std::fs;

use libtest_mimic::Trial;

use super::run::Run;
use super::trial;
use crate::client::blocks::list;
use crate::rare::{self, Rare};

pub fn all() -> Vec<Trial> {
    let mut trials = vec![
        trial(
            "fuzz::the_same_seed_writes_the_same_file",
            the_same_seed_writes_the_same_file,
        ),
        trial(
            "fuzz::a_known_failure_is_excused",
            a_known_failure_is_excused,
        ),
        trial(
            "fuzz::a_known_failure_hides_no_other",
            a_known_failure_hides_no_other,
        ),
        trial(
            "fuzz::known_failures_that_end_every_case_do_not_pass",
            known_failures_that_end_every_case,
        ),
    ];
    for fault in rare::FAULTS {
        trials.push(trial(
            &format!("fuzz::{}::{}", fault.check, fault.name),
            || is_found_and_shrunk(fault),
        ));
    }
    for (quirk, check) in rare::GENERATED_TOO {
        trials.push(trial(&format!("fuzz::generates::{quirk}"), move || {
            is_generated(quirk, check)
        }));
    }
    trials
}

fn fuzz(quirks: &str, cases: &str, flags: &[&str]) -> Run {
    let args = ["fuzz", "--seed=1", "--cases", cases, "--out=."];
    Run::new(&[&args, flags].concat(), quirks)
}

/// The entry names a written case, which the fuzzer is to disregard.
fn fuzz_with_known(check: &str, quirks: &str, cases: &str) -> Run {
    let known = tempfile::NamedTempFile::new().unwrap();
    fs::write(&known, format!("some-case.stream {check}\n")).unwrap();
    let path = known.path().to_str().unwrap();
    fuzz(
        quirks,
        cases,
        &["--json=fuzz.json", "--known-failures", path],
    )
}

/// The shortest search that finds the fault, and its length. A short one nearly always does.
fn until_found(fault: &Rare) -> (&'static str, Run) {
    let lengths = ["25", "100", "300", "1000"].into_iter();
    lengths
        .map(|cases| (cases, fuzz(fault.name, cases, &[])))
        .find(|(_, run)| run.code != Some(0))
        .expect("the fault is found within 1,000 cases")
}

fn is_found_and_shrunk(fault: &Rare) {
    let (_, search) = until_found(fault);
    search.assert_exit(1);
    let file = search.only_file();
    let yaml = fs::read_to_string(&file).unwrap();
    let steps = yaml
        .lines()
        .filter(|line| line.starts_with("      - "))
        .count();
    assert!((1..=6).contains(&steps), "{steps} steps\n{yaml}");

    let (replay, cases) = Run::cases(&[file.to_str().unwrap()], fault.name);
    replay.assert_findings(&cases, &[(fault.check, "must")]);
    replay.assert_exit(1);
    let (clean, cases) = Run::cases(&[file.to_str().unwrap()], "none");
    clean.assert_findings(&cases, &[]);
    clean.assert_exit(0);
}

/// The finding is excused, so that no time goes into shrinking it.
fn is_generated(quirk: &str, check: &str) {
    let is_found = |cases| {
        let report = fuzz_with_known(check, quirk, cases).json("fuzz.json");
        report["checks"][check]["known"].as_u64() > Some(0)
    };
    assert!(["12", "50", "300"].into_iter().any(is_found));
}

fn the_same_seed_writes_the_same_file() {
    let fault = &rare::FAULTS[0];
    let (cases, first) = until_found(fault);
    let [first, second] = [first, fuzz(fault.name, cases, &["--jobs=1"])].map(|run| {
        let file = run.only_file();
        (
            file.file_name().unwrap().to_owned(),
            fs::read_to_string(file).unwrap(),
        )
    });
    assert_eq!(first, second);
}

fn a_known_failure_hides_no_other() {
    let run = fuzz_with_known(
        "request-settings",
        "adds-a-stop-sequence,reports-no-advice",
        "25",
    );
    run.assert_exit(1);
    let report = run.json("fuzz.json");
    assert_eq!(
        (&report["seed"], &report["played"]),
        (&1.into(), &25.into())
    );
    assert_eq!(list(&report["cases"]).len(), 1);
    assert_eq!(
        report["cases"][0]["findings"][0]["check"],
        "advice-reported"
    );
    assert!(report["cases"][0]["exchanges"][0]["request"]["body"]["stop_sequences"].is_array());
    assert!(report["checks"]["request-settings"]["known"].as_u64() > Some(20));
}

fn known_failures_that_end_every_case() {
    let run = fuzz_with_known("request-valid", "sends-no-version", "25");
    run.assert_exit(2);
    assert!(run.output.contains("no verdict"), "{}", run.output);
}

fn a_known_failure_is_excused() {
    let fault = &rare::FAULTS[0];
    let (cases, _) = until_found(fault);
    let run = fuzz_with_known(fault.check, fault.name, cases);
    run.assert_exit(0);
    assert!(run.only_file().ends_with("fuzz.json"), "nothing is shrunk");
}
