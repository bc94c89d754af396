//! The trials. Each has the real binary judge this program, started as an adapter.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

use crate::client::blocks::{list, text};
use crate::faults::{self, Fault};
use crate::rare::{self, Rare};
use crate::{harmless, limits};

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
        trial("the_plain_client_passes_every_case", || {
            passes_every_case("none")
        }),
        trial("lossy_differences_only_warn", lossy_differences_only_warn),
        trial(
            "every_check_has_a_fault_that_trips_it",
            every_check_has_a_fault,
        ),
        trial("no_two_quirks_share_a_name", no_two_quirks_share_a_name),
        trial(
            "fuzz::the_same_seed_writes_the_same_file",
            the_same_seed_writes_the_same_file,
        ),
        trial(
            "fuzz::a_known_failure_is_excused",
            a_known_failure_is_excused,
        ),
    ];
    trials.push(trial(
        "fuzz::a_known_failure_hides_no_other",
        a_known_failure_hides_no_other,
    ));
    trials.push(trial(
        "fuzz::known_failures_that_end_every_case_do_not_pass",
        known_failures_that_end_every_case,
    ));
    trials.push(trial(
        "an_excuse_covers_one_cause",
        an_excuse_covers_one_cause,
    ));
    trials.push(trial(
        "an_excuse_for_a_cause_hides_no_echo",
        an_excuse_for_a_cause_hides_no_echo,
    ));
    trials.push(trial(
        "a_finding_that_was_not_reached_is_not_fixed",
        a_finding_that_was_not_reached_is_not_fixed,
    ));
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
    trials.push(trial(
        "a_client_without_the_advisor_plays_most_cases",
        plays_without_the_advisor,
    ));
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
    trials.extend(limits::all());
    for fault in faults::all() {
        trials.push(trial(
            &format!("{}::{}", fault.check, fault.name),
            move || trips_only_its_check(&fault),
        ));
    }
    trials
}

pub fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// One run of the binary, in a folder of its own.
pub struct Run {
    pub folder: TempDir,
    code: Option<i32>,
    pub output: String,
}

impl Run {
    pub fn new(args: &[&str], quirks: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = mockvisor();
        command
            .current_dir(&folder)
            .args(args)
            .arg("--")
            .arg(std::env::current_exe().unwrap());
        let ended = command.args(["--adapter", quirks]).output().unwrap();
        let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into();
        Self {
            folder,
            code: ended.status.code(),
            output,
        }
    }

    pub fn cases(args: &[&str], quirks: &str) -> (Self, Vec<Value>) {
        let run = Self::new(&[&["run", "--json", "report.json"], args].concat(), quirks);
        let report = fs::read(run.folder.path().join("report.json")).expect(&run.output);
        let cases = list(&serde_json::from_slice::<Value>(&report).unwrap()["cases"]).to_vec();
        (run, cases)
    }

    fn fuzz(fault: &Rare, cases: &str, args: &[&str]) -> Self {
        Self::new(
            &[
                &["fuzz", "--seed", "1", "--cases", cases, "--out", "."],
                args,
            ]
            .concat(),
            fault.name,
        )
    }

    /// The shortest search that finds the fault, and its length. A short one nearly always does.
    fn until_found(fault: &Rare) -> (&'static str, Self) {
        let mut runs = ["25", "100", "300", "1000"]
            .into_iter()
            .map(|cases| (cases, Self::fuzz(fault, cases, &[])));
        runs.find(|(_, run)| run.code != Some(0))
            .expect("the fault is found within 1,000 cases")
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    fn only_file(&self) -> PathBuf {
        let mut files = self.files();
        assert_eq!(
            files.len(),
            1,
            "one fault is reported once\n{}",
            self.output
        );
        files.remove(0)
    }

    pub fn assert_exit(&self, code: i32) {
        assert_eq!(self.code, Some(code), "{}", self.output);
    }

    pub fn assert_findings(&self, cases: &[Value], expected: &[(&str, &str)]) {
        for case in cases {
            let found = list(&case["findings"])
                .iter()
                .map(|one| (text(&one["check"]), text(&one["level"])));
            assert_eq!(
                found.collect::<Vec<_>>(),
                expected,
                "in {}\n{}",
                case["id"],
                self.output
            );
        }
    }
}

fn mockvisor() -> Command {
    Command::new(env!("CARGO_BIN_EXE_mockvisor"))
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

fn is_found_and_shrunk(fault: &Rare) {
    let (_, fuzz) = Run::until_found(fault);
    fuzz.assert_exit(1);
    let file = fuzz.only_file();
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
    let known = tempfile::NamedTempFile::new().unwrap();
    fs::write(&known, format!("* {check}\n")).unwrap();
    let is_found = |cases: &str| {
        let path = known.path().to_str().unwrap();
        let args = [
            "fuzz",
            "--seed=1",
            "--cases",
            cases,
            "--json=fuzz.json",
            "--known-failures",
            path,
        ];
        let report = fs::read(Run::new(&args, quirk).folder.path().join("fuzz.json")).unwrap();
        serde_json::from_slice::<Value>(&report).unwrap()["checks"][check]["known"].as_u64()
            > Some(0)
    };
    assert!(["12", "50", "300"].into_iter().any(is_found));
}

fn the_same_seed_writes_the_same_file() {
    let fault = &rare::FAULTS[0];
    let (cases, first) = Run::until_found(fault);
    let [first, second] = [first, Run::fuzz(fault, cases, &["--jobs=1"])].map(|run| {
        let file = run.only_file();
        (
            file.file_name().unwrap().to_owned(),
            fs::read_to_string(file).unwrap(),
        )
    });
    assert_eq!(first, second);
}

fn fuzz_with_known(check: &str, quirks: &str) -> Run {
    let known = tempfile::NamedTempFile::new().unwrap();
    fs::write(&known, format!("some-case.stream {check}\n")).unwrap();
    let path = known.path().to_str().unwrap();
    Run::new(
        &[
            "fuzz",
            "--seed=1",
            "--cases=25",
            "--json=fuzz.json",
            "--known-failures",
            path,
        ],
        quirks,
    )
}

fn a_known_failure_hides_no_other() {
    let run = fuzz_with_known("request-settings", "adds-a-stop-sequence,reports-no-advice");
    run.assert_exit(1);
    let report: Value =
        serde_json::from_slice(&fs::read(run.folder.path().join("fuzz.json")).unwrap()).unwrap();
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
    let run = fuzz_with_known("request-valid", "sends-no-version");
    run.assert_exit(2);
    assert!(run.output.contains("no verdict"), "{}", run.output);
}

fn a_known_failure_is_excused() {
    let fault = &rare::FAULTS[0];
    let known = tempfile::NamedTempFile::new().unwrap();
    fs::write(&known, format!("some-case.stream {}\n", fault.check)).unwrap();
    let (cases, _) = Run::until_found(fault);
    let run = Run::fuzz(
        fault,
        cases,
        &["--known-failures", known.path().to_str().unwrap()],
    );
    run.assert_exit(0);
    assert!(run.files().is_empty(), "{}", run.output);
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
