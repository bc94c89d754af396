//! A known failure excuses its own cause and nothing else, and `diff` calls a cause fixed only if it is.

use std::fs;

use libtest_mimic::Trial;
use tempfile::TempDir;

use super::run::{Run, mockvisor};
use super::trial;

pub fn all() -> Vec<Trial> {
    vec![
        trial("an_excuse_covers_one_cause", an_excuse_covers_one_cause),
        trial(
            "an_excuse_for_a_cause_hides_no_echo",
            an_excuse_for_a_cause_hides_no_echo,
        ),
        trial(
            "a_finding_that_was_not_reached_is_not_fixed",
            a_finding_that_was_not_reached_is_not_fixed,
        ),
    ]
}

/// Runs one case against a file of known failures in `folder`, and keeps the report there under the quirks' name.
fn run_with_known(folder: &TempDir, case: &str, flags: &[&str], quirks: &str) -> Run {
    let path = |name: &str| folder.path().join(name).display().to_string();
    let args = [
        "run",
        "--only",
        case,
        "--known-failures",
        &path("known.txt"),
        "--json",
        &path(quirks),
    ];
    Run::new(&[&args, flags].concat(), quirks)
}

fn diff(folder: &TempDir, old: &str, new: &str) -> String {
    let output = mockvisor()
        .current_dir(folder)
        .args(["diff", old, new])
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn an_excuse_covers_one_cause() {
    let folder = TempDir::new().unwrap();
    let (case, old, new) = (
        "advisor-then-tool.stream",
        "drops-advice",
        "drops-the-call-and-keeps-the-result",
    );
    run_with_known(&folder, case, &["--write-known-failures"], old).assert_exit(0);
    let known = folder.path().join("known.txt");
    assert_eq!(
        fs::read_to_string(&known).unwrap(),
        format!("{case} server-blocks-kept:advisor_tool_result\n")
    );
    run_with_known(&folder, case, &[], old).assert_exit(0);
    run_with_known(&folder, case, &[], new).assert_exit(1);
    let changes = diff(&folder, old, new);
    assert!(
        changes.contains("new: server-blocks-kept") && changes.contains(" 0 fixed"),
        "{changes}"
    );
    let fuzz = [
        "fuzz",
        "--seed=1",
        "--cases=15",
        "--known-failures",
        known.to_str().unwrap(),
    ];
    let fuzzed = Run::new(&fuzz, new);
    assert!(
        fuzzed.code == Some(1) && fuzzed.output.contains("server_tool_use"),
        "{}",
        fuzzed.output
    );

    fs::write(&known, format!("{case} server-blocks-kept\n")).unwrap();
    run_with_known(&folder, case, &[], new).assert_exit(0);
}

/// Advice that is missing from a report and from a history reads as one bug, and may be two.
fn an_excuse_for_a_cause_hides_no_echo() {
    let folder = TempDir::new().unwrap();
    let (case, both) = (
        "advisor-then-tool.stream",
        "drops-whole-pairs,reports-no-advice",
    );
    run_with_known(
        &folder,
        case,
        &["--write-known-failures"],
        "drops-whole-pairs",
    )
    .assert_exit(0);
    let run = run_with_known(&folder, case, &[], both);
    assert!(
        run.code == Some(1) && run.output.contains("advice-reported (must)"),
        "{}",
        run.output
    );
    run_with_known(&folder, case, &["--write-known-failures"], both).assert_exit(0);
    run_with_known(&folder, case, &[], both).assert_exit(0);
}

fn a_finding_that_was_not_reached_is_not_fixed() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("known.txt"), "").unwrap();
    let (old, new) = ("drops-whole-pairs", "drops-whole-pairs,sends-no-version");
    for quirks in [old, new, "none"] {
        run_with_known(&folder, "advisor-then-tool.stream", &[], quirks);
    }
    assert!(diff(&folder, old, new).contains("causes: 1 new, 0 fixed, 1 not reached"));
    assert!(diff(&folder, old, "none").contains("causes: 0 new, 1 fixed"));
}
