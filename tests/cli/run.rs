use std::process::Stdio;

use crate::support::{Folder, HELLO, IDLE, adapter, eventually};

#[test]
fn the_reference_client_passes_the_suite_and_matches_its_snapshots() {
    let folder = Folder::new();
    let snapshots = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    folder
        .run(&format!(
            "run --json report.json --snapshots {}",
            shlex::try_quote(snapshots).unwrap()
        ))
        .expect(0, &[]);
    let report = folder.json("report.json");
    let cases = report["cases"].as_array().unwrap();
    assert!(cases.len() > 200 && cases.iter().all(|case| case["verdict"] == "pass"));
}

#[test]
fn a_snapshot_that_is_missing_changed_or_stale_fails_until_it_is_accepted() {
    let folder = Folder::new()
        .with("cases/hello.yaml", HELLO)
        .with("cases/other.yaml", HELLO);
    let run = "run cases --snapshots snaps";
    folder.run(run).expect(
        1,
        &[
            "There is no snapshot",
            "accept them: mockvisor run --update cases --snapshots snaps",
        ],
    );
    folder.run(&format!("{run} --update")).expect(0, &[]);
    insta::assert_snapshot!(
        folder
            .read("snaps/reference/hello.unstreamed.snap")
            .replace("---", "===")
    );
    folder.run(run).expect(0, &[]);

    folder.write("cases/hello.yaml", HELLO.replace("Hello.", "Howdy."));
    folder.run(run).expect(
        1,
        &[
            "-  text \"Hello.\"",
            "+  text \"Howdy.\"",
            "rerun: mockvisor run cases/hello.yaml",
        ],
    );
    std::fs::remove_file(folder.path("cases/hello.yaml")).unwrap();
    folder
        .run(run)
        .expect(1, &["hello.unstreamed.snap is stale"]);
    folder.run(&format!("{run} --update")).expect(0, &[]);
    assert!(
        !folder
            .path("snaps/reference/hello.unstreamed.snap")
            .exists()
    );
}

#[test]
fn updating_some_cases_leaves_the_snapshots_of_others() {
    let folder = Folder::new()
        .with("cases/one.yaml", HELLO)
        .with("cases/two.yaml", HELLO);
    for cases in ["pause-twice", "cases", "cases/one.yaml", "cases --only one"] {
        folder
            .run(&format!("run {cases} --snapshots snaps --update"))
            .expect(0, &[]);
    }
    folder
        .run("run cases/two.yaml pause-twice --snapshots snaps")
        .expect(0, &[]);
}

#[test]
fn a_snapshot_saved_with_crlf_and_a_bom_still_matches() {
    let folder = Folder::new().with("hello.yaml", HELLO);
    let file = "snaps/reference/hello.unstreamed.snap";
    folder
        .run("run hello.yaml --snapshots snaps --update")
        .expect(0, &[]);
    folder.write(
        file,
        format!("\u{feff}{}\r\n", folder.read(file).replace('\n', "\r\n")),
    );
    folder
        .run("run hello.yaml --snapshots snaps")
        .expect(0, &[]);
}

#[test]
fn a_run_killed_while_updating_leaves_each_snapshot_old_or_new() {
    let folder = Folder::new();
    let file = |number: usize| format!("snaps/reference/c{number}.unstreamed.snap");
    let version = |word: &str| {
        let steps = vec![format!("say: {word}"); 100].join(", ");
        (0..40).for_each(|number| {
            folder.write(
                &format!("cases/c{number}.yaml"),
                HELLO.replace("say: Hello.", &steps),
            )
        });
    };
    let mut whole = Vec::new();
    for word in ["New.", "Old."] {
        version(word);
        folder
            .run("run cases --snapshots snaps --update")
            .expect(0, &[]);
        whole.push(folder.read(&file(0)));
    }
    version("New.");
    let mut updating = folder
        .command("run cases --snapshots snaps --update")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("a snapshot is new", || {
        let seen: Vec<String> = (0..40).map(|number| folder.read(&file(number))).collect();
        assert!(seen.iter().all(|text| whole.contains(text)));
        seen.contains(&whole[0])
    });
    updating.kill().unwrap();
    updating.wait().unwrap();
    assert!((0..40).all(|number| whole.contains(&folder.read(&file(number)))));
}

#[test]
fn known_failures_are_written_excused_and_kept_current() {
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("idle.sh", adapter(IDLE))
        .with("known.txt", "# Ours.\n");
    let run = "run hello.yaml --known-failures known.txt";
    folder
        .run(&format!("{run} -- sh idle.sh"))
        .expect(1, &["request-sent (must)"]);
    folder
        .run(&format!("{run} --write-known-failures -- sh idle.sh"))
        .expect(0, &[]);
    assert_eq!(
        folder.read("known.txt"),
        "# Ours.\nhello.unstreamed request-sent:no-request\n"
    );
    folder
        .run(&format!("{run} -- sh idle.sh"))
        .expect(0, &["known: request-sent"]);

    folder
        .run(run)
        .expect(1, &["known-failure-current", "no longer fails"]);
    folder
        .run(&format!("{run} --write-known-failures"))
        .expect(0, &[]);
    assert_eq!(folder.read("known.txt"), "# Ours.\n");
}

#[test]
fn known_failures_may_be_patterns_saved_by_any_editor() {
    let known = "\u{feff}\r\n  hel*\trequest-sent  # It sends nothing.\r\n";
    let folder = Folder::new()
        .with("hello.yaml", HELLO)
        .with("idle.sh", adapter(IDLE))
        .with("known.txt", known);
    folder
        .run("run hello.yaml --known-failures known.txt -- sh idle.sh")
        .expect(0, &[]);
    folder.write("known.txt", "\nhello request-snet\n");
    folder
        .run("run hello.yaml --known-failures known.txt")
        .expect(2, &["known.txt:2", "Did you mean `request-sent`?"]);
}

#[test]
fn a_case_that_the_api_would_refuse_is_its_own_fault() {
    let case = "{client: {model: claude-opus-5, advisor: {model: claude-sonnet-5}}, otherwise: [say: Hi.]}";
    Folder::new()
        .with("bad.yaml", case)
        .run("run bad.yaml")
        .expect(1, &["error", "case-valid", "advisor-pair"]);
}

#[test]
fn a_run_with_no_case_cannot_pass() {
    let folder = Folder::new().with("idle.sh", adapter(IDLE));
    folder
        .run("run --only nothing-like-this")
        .expect(2, &["no case matches"]);
    folder
        .run("run --only 'tool-single*' -- sh idle.sh")
        .expect(2, &["lack of `stream`: 1", "lack of `tools`: 1"]);
    folder
        .run("run --client nobody")
        .expect(2, &["anthropic-python"]);
}

#[test]
fn junit_has_a_failure_with_its_details() {
    let folder = Folder::new()
        .with("hello.yaml", "otherwise: [say: Hello.]")
        .with("idle.sh", adapter(IDLE));
    folder
        .run("run hello.yaml --junit out/junit.xml -- sh idle.sh")
        .expect(1, &[]);
    let xml = folder.read("out/junit.xml");
    let parts = xml.split(" time=\"").enumerate();
    let without_times = parts.map(|(index, part)| match part.split_once('"') {
        Some((seconds, rest)) if index > 0 && seconds.parse::<f64>().is_ok() => {
            format!(" time=\"TIME\"{rest}")
        }
        _ => part.to_owned(),
    });
    insta::assert_snapshot!(without_times.collect::<String>());
}

#[test]
fn fuzzing_prints_its_seed_and_what_it_reached() {
    let folder = Folder::new();
    let table = |text: String| text.split(" cases in ").next().unwrap().to_owned();
    let first = folder
        .run("fuzz --cases 10")
        .expect(0, &["seed ", "pending call beside tools", "pause-resumed"])
        .text;
    let seed = first.lines().next().unwrap().to_owned();
    let features = |text: String| table(text).lines().take(8).collect::<String>();
    assert_eq!(
        features(folder.run(&format!("fuzz --cases 10 --{seed}")).text),
        features(first)
    );
    folder
        .run("fuzz --time 0")
        .expect(2, &["no case was played"]);
}
