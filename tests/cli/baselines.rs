//! Snapshots and known failures: they excuse no more than they should, and nothing of them is lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use std::process::Command;

use crate::support::{ASK, BINARY, Folder, HELLO, IDLE, adapter, finish};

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
fn a_built_in_case_that_is_new_to_a_folder_warns_about_its_snapshot() {
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("idle.sh", adapter(IDLE));
    let run = |arguments: &str| folder.run(&format!("run --snapshots snaps {arguments}"));
    run("error-403").expect(1, &["There is no snapshot"]);
    run("error-400 --update").expect(0, &[]);
    run("error-403").expect(0, &["new to this folder", "--update"]);
    run("hello.yaml").expect(1, &["There is no snapshot"]);
}

#[test]
fn a_broken_must_fails_however_old_the_snapshots_are() {
    let first_release =
        "---\nsource: built-in case\nexpression: transcript\n---\nrequest 1: POST /v1/messages\n";
    Folder::new()
        .with("idle.sh", adapter(IDLE))
        .with("snaps/shell/error-400.unstreamed.snap", first_release)
        .run("run --only error-403.unstreamed --snapshots snaps -- sh idle.sh")
        .expect(1, &["request-sent (must)", "snapshot-matches (should)"]);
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
fn a_built_in_case_that_is_played_differently_warns_and_a_changed_client_fails() {
    let folder = Folder::new();
    let run = "run --only advisor-then-tool.stream --snapshots snaps";
    folder.run(&format!("{run} --update")).expect(0, &[]);
    let file = "snaps/reference/advisor-then-tool.stream.snap";
    let stored = folder.read(file);
    let other_request = stored.replace("  max_tokens: 4096\n", "");
    folder.write(
        file,
        stored.replacen("  usage:", "  text \"More.\"\n  usage:", 1),
    );
    folder.run(run).expect(0, &["plays it differently"]);
    folder.write(file, &other_request);
    folder.run(run).expect(1, &["request.max_tokens"]);
    folder.write(file, other_request.replace("  case: \"", "  case: \"0"));
    folder.run(run).expect(0, &["plays it differently"]);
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
fn cases_and_scripts_of_one_name_keep_their_own_snapshots() {
    let folder = Folder::new()
        .with("a/basic.yaml", HELLO)
        .with("b/basic.yaml", HELLO.replace("Hello.", "Howdy."))
        .with("ask.sh", ASK);
    for command in [
        "run SCRIPT --snapshots s",
        "exec SCRIPT --snapshots s -- sh ask.sh",
    ] {
        for update in ["--update --snapshots", "--snapshots"] {
            for script in ["a/basic.yaml", "b/basic.yaml", "a", "b"] {
                folder
                    .run(
                        &command
                            .replace("SCRIPT", script)
                            .replace("--snapshots", update),
                    )
                    .expect(0, &[]);
            }
        }
    }
    assert_eq!(fs::read_dir(folder.path("s/reference")).unwrap().count(), 2);
    fs::rename(folder.path("a"), folder.path("moved")).unwrap();
    folder.run("run moved --snapshots s").expect(0, &[]);
}

#[test]
fn an_update_leaves_the_snapshots_of_another_tool_alone() {
    let foreign = "---\nsource: src/lib.rs\nexpression: value\n---\n42\n";
    let files = [
        "s/reference/theirs.snap",
        "s/reference/error-400.stream.snap",
    ];
    let folder = Folder::new()
        .with(files[0], foreign)
        .with(files[1], foreign);
    folder.run("run --snapshots s --update").expect(0, &[]);
    folder
        .run("run error-400 --snapshots s")
        .expect(0, &["2 pass"]);
    assert_eq!(files.map(|file| folder.read(file)), [foreign; 2]);
}

#[test]
fn a_file_behind_a_link_is_left_whole_when_the_disk_is_full() {
    let known = format!("# {}\n", "A long comment. ".repeat(1000));
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("kept/known.txt", &known)
        .with("idle.sh", adapter(IDLE));
    symlink("kept/known.txt", folder.path("link")).unwrap();
    let run = "run hello.yaml --known-failures link --write-known-failures -- sh idle.sh";
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        &format!("trap '' XFSZ; ulimit -f 4; exec $0 {run}"),
        BINARY,
    ]);
    finish(limited.current_dir(folder.path(""))).expect(2, &["link"]);
    assert_eq!(folder.read("kept/known.txt"), known);
    folder.run(run).expect(0, &[]);
    assert!(
        folder.path("link").is_symlink() && folder.read("kept/known.txt").contains("request-sent:")
    );
}

#[test]
fn no_report_takes_the_place_of_a_script() {
    let scripts = [
        ("a.yaml", HELLO),
        ("broken.yml", "otherwise: [sya: Hi.]"),
        ("c.json", r#"{"otherwise": [{"say": "Hi."}]}"#),
    ];
    let folder = Folder::new().with("b.yaml", HELLO);
    folder.run("run b.yaml --json r.yaml").expect(0, &[]);
    folder.run("run b.yaml --json r.yaml").expect(0, &[]);
    for (name, script) in scripts {
        folder.write(name, script);
        for command in [
            "run --json ? b.yaml",
            "exec --junit ? -- true",
            "fuzz --json ?",
            "check --html ? b.yaml",
            "report r.yaml -o ?",
        ] {
            folder
                .run(&command.replace('?', name))
                .expect(2, &["holds a script"]);
            assert_eq!(folder.read(name), script);
        }
    }
}

#[test]
fn a_pattern_that_matches_no_case_is_named() {
    Folder::new()
        .run("run --only error-400 --only 'eror-*'")
        .expect(2, &["'eror-*'"]);
}
