//! Snapshots and known failures: they excuse no more than they should, and nothing of them is lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Folder, HELLO, IDLE, adapter};

/// Makes a snapshot look as the first release wrote its header.
fn make_old(folder: &Folder, file: &str) {
    let text = folder.read(file);
    assert!(text.contains("  edition: 2\n"), "{text}");
    folder.write(file, text.replace("  edition: 2\n", ""));
}

#[test]
fn a_run_in_which_no_case_got_a_report_never_passes() {
    for trouble in ["exit 9", "report ''"] {
        let folder = Folder::new()
            .with("hello.yaml", HELLO)
            .with("adapter.sh", adapter(trouble));
        let run = "run hello.yaml --known-failures known.txt";
        folder
            .run(&format!("{run} --write-known-failures -- sh adapter.sh"))
            .expect(1, &["No case got a report"]);
        assert!(!folder.path("known.txt").exists());
        folder.write("known.txt", "* adapter-answers\n");
        folder
            .run(&format!("{run} -- sh adapter.sh"))
            .expect(1, &["adapter-answers (must)"]);
    }
}

#[test]
fn a_crash_makes_no_known_failure_stale() {
    let known = "a.unstreamed request-sent\nb.unstreamed request-sent\n";
    let each = format!("case $id in a.*) exit 9;; *) {IDLE};; esac");
    let folder = Folder::new()
        .with("cases/a.yaml", HELLO)
        .with("cases/b.yaml", HELLO)
        .with("adapter.sh", adapter(&each))
        .with("known.txt", known);
    folder
        .run("run cases --known-failures known.txt --write-known-failures -- sh adapter.sh")
        .expect(0, &[]);
    assert!(folder.read("known.txt").starts_with(known));
}

#[test]
fn updating_one_folder_leaves_what_is_stored_for_another() {
    let folder = Folder::new()
        .with("suite/pause/a.yaml", HELLO)
        .with("suite/retry/b.yaml", HELLO)
        .with("suite/retry/c.yaml", HELLO)
        .with("idle.sh", adapter(IDLE));
    let stored = "--snapshots snaps --known-failures known.txt";
    let run = |cases: &str, flags: &str| {
        let arguments = format!("run {cases} {stored} {flags} -- sh idle.sh");
        folder.run(&arguments).expect(0, &[]);
    };
    run("suite", "--update --write-known-failures");
    let known = folder.read("known.txt");
    run("suite/retry", "");
    fs::remove_file(folder.path("suite/retry/c.yaml")).unwrap();
    run("suite/pause/../retry", "--update --write-known-failures");
    assert!(folder.path("snaps/shell/a.unstreamed.snap").exists());
    assert!(!folder.path("snaps/shell/c.unstreamed.snap").exists());
    assert_eq!(folder.read("known.txt"), known);
    folder
        .run(&format!("run suite {stored} -- sh idle.sh"))
        .expect(0, &["name no case of this run: 1, such as `c.unstreamed`"]);
}

#[test]
fn a_rewritten_file_keeps_its_mode() {
    let folder = Folder::new().with("hello.yaml", HELLO);
    let run = "run hello.yaml --json r.json --junit j.xml --snapshots s --update \
        --known-failures k.txt --write-known-failures";
    let files = [
        "r.json",
        "j.xml",
        "k.txt",
        "s/reference/hello.unstreamed.snap",
    ];
    folder.run(run).expect(0, &[]);
    for file in files {
        fs::set_permissions(folder.path(file), Permissions::from_mode(0o600)).unwrap();
    }
    folder.write("hello.yaml", HELLO.replace("Hello.", "Howdy."));
    folder.run(run).expect(0, &[]);
    assert!(folder.read(files[3]).contains("Howdy."));
    for file in files {
        let mode = folder.path(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{file}");
    }
}

#[test]
fn no_report_is_written_over_an_input_however_it_is_spelled() {
    let folder = Folder::new().with("hello.yaml", HELLO);
    folder.run("run hello.yaml --json r.json").expect(0, &[]);
    let report = folder.read("r.json");
    symlink("r.json", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("r.json"), folder.path("hard")).unwrap();
    for output in ["./r.json", "out/../r.json", "soft", "hard"] {
        folder
            .run(&format!("report r.json -o {output}"))
            .expect(2, &["is one of the reports"]);
    }
    folder
        .run("run hello.yaml --json ./hello.yaml")
        .expect(2, &["one of this command's inputs"]);
    folder
        .run("run hello.yaml --json r.json --junit soft")
        .expect(2, &["the same file"]);
    assert_eq!(
        [folder.read("r.json"), folder.read("hello.yaml")],
        [report, HELLO.into()]
    );
}

#[test]
fn many_known_failures_that_name_no_case_give_one_remark() {
    let lines = (0..50_000).map(|number| match number % 2 {
        0 => format!("gone-{number}.stream text-kept\n"),
        _ => format!("*gone-{number}* text-kept\n"),
    });
    let folder = Folder::new()
        .with("cases/hello.yaml", HELLO)
        .with("known.txt", lines.collect::<String>());
    let outcome = folder
        .run("run cases --known-failures known.txt")
        .expect(0, &["name no case of this run: 50000"]);
    assert!(outcome.text.len() < 1000);
}

#[test]
fn a_case_that_is_newer_than_the_snapshots_only_warns() {
    let released = include_str!("../../harness/src/edition/1.txt");
    let is_released = |name: &str| {
        released
            .lines()
            .any(|it| it.split(' ').next() == Some(name))
    };
    let folder = Folder::new();
    let topics = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")).unwrap();
    let mut files = topics.flat_map(|topic| fs::read_dir(topic.unwrap().path()).unwrap());
    let newer = files.find_map(|file| {
        let name = file.ok()?.path().file_stem()?.to_str()?.to_owned();
        (!is_released(&name)).then_some(name)
    });
    let newer = newer.unwrap();

    folder
        .run("run --only error-400.stream --snapshots snaps --update")
        .expect(0, &[]);
    let run = |case: &str| folder.run(&format!("run {case} --snapshots snaps"));
    run(&newer).expect(1, &["There is no snapshot"]);
    make_old(&folder, "snaps/reference/error-400.stream.snap");
    run(&newer).expect(0, &["newer than your snapshots", "--update"]);
    run("error-403").expect(1, &["There is no snapshot"]);
}

#[test]
fn a_known_failure_of_a_corrected_check_only_warns_until_the_baseline_is_updated() {
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("known.txt", "hello.unstreamed no-empty-content\n");
    let run = "run hello.yaml --known-failures known.txt";
    let warning = ["has corrected the check", "--write-known-failures"];
    folder.run(run).expect(0, &warning);
    folder
        .run("run hello.yaml --snapshots snaps --update")
        .expect(0, &[]);
    let run = format!("{run} --snapshots snaps");
    folder.run(&run).expect(1, &["no longer fails"]);
    make_old(&folder, "snaps/reference/hello.unstreamed.snap");
    folder.run(&run).expect(0, &warning);
}

#[test]
fn a_folder_with_a_file_of_differences_keeps_only_those() {
    let folder = Folder::new()
        .with("idle.sh", adapter(IDLE))
        .with("known.txt", "* request-sent\n")
        .with("snaps/shell/differences.txt", "");
    let run = "run --only error-400.unstreamed --snapshots snaps";
    folder.run(&format!("{run} --update")).expect(0, &[]);
    let client = "--known-failures known.txt -- sh idle.sh";
    folder
        .run(&format!("{run} {client}"))
        .expect(1, &["differences.txt"]);
    folder
        .run(&format!("{run} --update {client}"))
        .expect(0, &[]);
    folder.run(&format!("{run} {client}")).expect(0, &[]);
    assert_eq!(fs::read_dir(folder.path("snaps/shell")).unwrap().count(), 1);
    let differences = folder.read("snaps/shell/differences.txt");
    assert!(differences.contains("- request 1: POST /v1/messages"));
}

#[test]
fn an_old_snapshot_of_a_run_that_the_fake_now_plays_otherwise_only_warns() {
    let folder = Folder::new();
    let run = "run advisor-forced --snapshots snaps";
    folder.run(&format!("{run} --update")).expect(0, &[]);
    let file = "snaps/reference/advisor-forced.threads.snap";
    let continued = "  thread: \"continue\"\n  tool_choice: (gone)";
    folder.write(
        file,
        folder
            .read(file)
            .replace("  tool_choice: (gone)", continued),
    );
    folder.run(run).expect(1, &["differs"]);
    make_old(&folder, file);
    folder.run(run).expect(0, &["warn  advisor-forced.threads"]);
}

/// Asks for `max_tokens` as the first argument says, and adds a stop sequence.
const UNFAITHFUL: &str = r#"url=$(printf %s "$line" | sed 's/.*"base_url":"\([^"]*\)".*/\1/')
  asked=$(printf %s "$line" | sed 's/.*"user":"\([^"]*\)".*/\1/')
  limit=${1:-$(printf %s "$line" | sed 's/.*"max_tokens":\([0-9]*\).*/\1/')}
  curl -s -o /dev/null "$url/v1/messages" -H 'x-api-key: any' -H 'anthropic-version: 2023-06-01' -d "{\"model\": \"claude-sonnet-5\",
    \"max_tokens\": $limit, \"stop_sequences\": [\"END\"], \"messages\": [{\"role\": \"user\", \"content\": \"$asked\"}]}"
  report '{"outcome": "completed", "text": "Hello."}'"#;

#[test]
fn a_known_failure_of_one_setting_does_not_excuse_another() {
    let folder = Folder::new()
        .with("hello.yaml", HELLO.replace("only:", "advisor: null, only:"))
        .with("client.sh", adapter(UNFAITHFUL));
    let run = "run hello.yaml --known-failures known.txt";
    folder
        .run(&format!("{run} --write-known-failures -- sh client.sh"))
        .expect(0, &[]);
    assert_eq!(
        folder.read("known.txt"),
        "hello.unstreamed request-settings:stop_sequences\n"
    );
    folder.run(&format!("{run} -- sh client.sh")).expect(0, &[]);

    let outcome = folder
        .run(&format!("{run} -- sh client.sh 77"))
        .expect(1, &["`max_tokens` is not"]);
    assert!(
        !outcome.text.contains("no longer fails"),
        "{}",
        outcome.text
    );

    folder.write("known.txt", "hello request-settings\n");
    folder
        .run(&format!("{run} -- sh client.sh 77"))
        .expect(0, &[]);
}

#[test]
fn a_short_fuzz_in_which_no_case_gets_a_report_does_not_pass() {
    Folder::new()
        .with("crash.sh", adapter("exit 9"))
        .with("known.txt", "* adapter-answers\n")
        .run("fuzz --cases 2 --known-failures known.txt -- sh crash.sh")
        .expect(2, &["no case got a report"]);
}

#[test]
fn a_report_is_not_written_over_the_program() {
    let folder = Folder::new().with("idle.sh", adapter(IDLE));
    for command in ["run", "fuzz", "exec"] {
        folder
            .run(&format!("{command} --json idle.sh -- sh ./idle.sh"))
            .expect(2, &["idle.sh"]);
        assert_eq!(folder.read("idle.sh"), adapter(IDLE));
    }
}

#[test]
fn an_old_snapshot_of_a_refusal_that_was_corrected_only_warns() {
    let folder = Folder::new().with("hello.yaml", HELLO);
    let run = "run hello.yaml --snapshots snaps";
    folder.run(&format!("{run} --update")).expect(0, &[]);
    let file = "snaps/reference/hello.unstreamed.snap";
    make_old(&folder, file);
    let accepted = folder.read(file);
    for (rule, code) in [("content-empty", 0), ("text-empty", 1)] {
        let refusal = format!("response 1: 400\n  x-mockvisor-rule: {rule}");
        folder.write(file, accepted.replace("response 1: 200 end_turn", &refusal));
        folder.run(run).expect(code, &["differs"]);
    }
}
