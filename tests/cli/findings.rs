//! From a finding to its fix: causes, `diff`, bug reports and rerun lines.

use serde_json::{Value, json};

use crate::support::{Folder, HELLO, IDLE, adapter, finish};

fn idle_in(cases: &[&str]) -> Folder {
    let folder = Folder::new().with("idle.sh", adapter(IDLE));
    for name in cases {
        folder.write(&format!("cases/{name}.yaml"), HELLO);
    }
    folder
}

/// A report whose runs each have a finding, written as `CHECK LEVEL`, or none.
fn report(runs: &[(&str, &str)]) -> String {
    let case = |(id, finding): &(&str, &str)| match finding.split_once(' ') {
        Some((check, level)) => json!({
            "id": id,
            "verdict": if level == "must" { "fail" } else { "warn" },
            "findings": [{ "check": check, "level": level, "message": "It is wrong." }],
        }),
        None => json!({ "id": id, "verdict": "pass", "findings": [] }),
    };
    let cases: Vec<Value> = runs.iter().map(case).collect();
    json!({ "format": 1, "client": { "name": "c", "version": "1" }, "cases": cases }).to_string()
}

#[test]
fn one_cause_is_explained_once_and_counted_once() {
    let folder = idle_in(&["a", "b", "c", "d", "e", "f"]);
    let outcome = folder.run("run cases --json r.json -- sh idle.sh").expect(
        1,
        &["same cause in 5 more runs: b.unstreamed, c.unstreamed, d.unstreamed and 2 more"],
    );
    assert_eq!(outcome.text.matches("request-sent (must)").count(), 1);
    folder
        .run("report r.json --markdown")
        .expect(0, &["| `request-sent` | **1 fail** |"]);
}

#[test]
fn the_smallest_run_explains_a_cause() {
    let bad = "client: {model: claude-opus-5, advisor: {model: claude-sonnet-5}, only: stream";
    let long = format!(
        "{bad}, system: {}}}\notherwise: [say: Hi.]",
        "word ".repeat(99)
    );
    Folder::new()
        .with("cases/a.yaml", long)
        .with("cases/b.yaml", format!("{bad}}}\notherwise: [say: Hi.]"))
        .run("run cases")
        .expect(
            1,
            &["rerun: mockvisor run cases/b.yaml", "1 more run: a.stream"],
        );
}

#[test]
fn diff_lists_what_is_new_and_fixed_and_fails_on_a_new_must() {
    let old = [
        ("a", "text-kept must"),
        ("b", "pause-resumed must"),
        ("c", "layout-kept should"),
        ("gone", "thinking-kept must"),
    ];
    let folder = Folder::new().with("old.json", report(&old));
    let diff = |new: &[(&str, &str)]| {
        folder.write("new.json", report(new));
        folder.run("diff old.json new.json")
    };
    diff(&old).expect(0, &["0 new, 0 fixed"]);
    diff(&[old[0], ("b", ""), old[2], ("d", "details-kept should")]).expect(
        0,
        &[
            "new: details-kept (should) in d",
            "fixed: pause-resumed (must) in b",
            "not run again: thinking-kept (must) in gone",
        ],
    );
    diff(&[("b", "text-kept must")]).expect(1, &["new: text-kept (must) in b"]);
    diff(&[("c", "layout-kept must")]).expect(1, &["new: layout-kept (must) in c"]);
    folder
        .run("diff old.json missing.json")
        .expect(2, &["missing.json"]);
}

#[test]
fn a_bug_report_holds_all_that_shows_the_finding_again() {
    let case = "{client: {advisor: {model: claude-sonnet-5}, model: claude-opus-5}, otherwise: [say: Hi.]}";
    let folder = Folder::new().with("cases/bad.yaml", case);
    folder
        .run("run cases --bug-report bugs")
        .expect(1, &["Wrote bugs/case-valid-bad."]);
    let mut reports = std::fs::read_dir(folder.path("bugs")).unwrap();
    let bug = reports.next().unwrap().unwrap().path();
    assert!(reports.next().is_none());
    let read = |name: &str| std::fs::read_to_string(bug.join(name)).unwrap();
    assert!(read("1-request.json").contains("claude-opus-5"));
    assert!(read("1-response.http").starts_with("HTTP/1.1 400\n"));

    let readme = read("README.md");
    let command = readme
        .lines()
        .find_map(|it| it.strip_prefix("    mockvisor "));
    finish(folder.command(command.unwrap()).current_dir(&bug)).expect(1, &["case-valid (must)"]);
}

#[test]
fn a_rerun_line_keeps_the_flags_that_matter() {
    let folder = idle_in(&["a"]).with("k.txt", "").with("m.yaml", "{}");
    let flags = "--known-failures k.txt --models m.yaml --jobs 1 --timeout 90 -- sh idle.sh";
    let rerun = format!("rerun: mockvisor run cases/a.yaml --only '*.unstreamed' {flags}");
    folder
        .run(&format!("run cases {flags}"))
        .expect(1, &[&rerun]);
}
