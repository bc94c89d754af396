//! The commands for writing scripts.

use crate::support::{Folder, asking};

#[test]
fn init_writes_a_starter_that_runs_and_overwrites_nothing() {
    let folder = Folder::new();
    folder.run("init").expect(0, &[]);
    assert!(folder.json("mockvisor.schema.json")["properties"]["turns"].is_object());
    folder.run("run .").expect(0, &[": 3 pass"]);
    folder.write("mockvisor.yaml", "mine");
    folder.run("init").expect(2, &["already exists"]);
    assert_eq!(folder.read("mockvisor.yaml"), "mine");
}

#[test]
fn a_mistake_is_shown_with_its_line_and_a_suggestion() {
    let mistakes = [
        "turns:\n  - steps:\n      - advisor: { advise: Hi. }",
        "otherwise:\n  - say: Hi.\n  - advisor: { error: overload }",
        "otherwise:\n  - stop: pause_turn",
        "otherwise:\n  - say: Note: this needs quotes",
        "otherwise:\n  - say: Hi.\n    think: Hm.",
        "otherwise:\n  - fail: { status: soon }",
        "turns:\n  - when: { user_matches: '(' }\n    steps: []",
        "otherwise:\n  - advisor: Do it.",
        "wire: { delta_chars: 0 }\notherwise: []",
        "about: Nothing.",
    ];
    let explain = |text: &str| {
        Folder::new()
            .with("demo.yaml", text)
            .run("run demo.yaml")
            .expect(2, &[])
            .text
    };
    insta::assert_snapshot!(mistakes.map(explain).join("\n"));
}

#[test]
fn a_likely_slip_is_warned_of_and_the_script_still_runs() {
    Folder::new()
        .with("demo.yaml", "otherwise:\n  - say: &more to come")
        .run("run demo.yaml")
        .expect(0, &["warning: demo.yaml:2:10: YAML takes `&more`"]);
}

#[test]
fn leading_zeros_are_kept() {
    let folder = Folder::new();
    let server = folder.serve("");
    let sandbox = server.sandbox("otherwise: [raw: {type: place, zip: 02134}]");
    assert_eq!(
        server.post(&sandbox, &asking("Hello")).json()["content"][0]["zip"],
        "02134"
    );
}

#[test]
fn an_editors_lock_file_in_a_folder_is_passed_over() {
    let folder = Folder::new().with("scripts/one.yaml", "otherwise: [say: One.]");
    std::os::unix::fs::symlink("nowhere", folder.path("scripts/.#one.yaml")).unwrap();
    folder.run("run scripts").expect(0, &[": 2 pass"]);
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_eq!(
        folder
            .command("schema")
            .stdout(full)
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
}

#[test]
fn a_script_plays_the_same_however_it_was_saved() {
    let forms = [
        "otherwise:\n  - say: \"é 🙂\"\n",
        "\u{feff}# A comment.\r\n\r\n---\r\notherwise:\r\n  - say: é 🙂  # Another.\r\n",
        "{\n\t\"otherwise\": [\n\t\t{\"say\": \"\\u00e9 \\ud83d\\ude42\"}\n\t]\n}",
    ];
    let folder = Folder::new();
    let server = folder.serve("");
    let answers = forms.map(|form| server.post(&server.sandbox(form), &asking("Hello")).body);
    assert!(
        answers[0].contains("é 🙂") && answers.iter().all(|answer| *answer == answers[0]),
        "{answers:#?}"
    );
}

#[test]
fn two_scripts_may_not_share_a_name() {
    let folder = Folder::new()
        .with("a/demo.yaml", "otherwise: []")
        .with("b/demo.json", r#"{"otherwise": []}"#);
    folder.run("run a b").expect(2, &["both named `demo`"]);
}

#[test]
fn built_in_scripts_are_listed_and_shown() {
    let folder = Folder::new();
    folder
        .run("list")
        .expect(0, &["pause\n", "pause-twice", "The resume pauses again."]);
    folder.write(
        "copy.yaml",
        folder.run("show pause-twice.stream").expect(0, &[]).text,
    );
    folder.run("run copy.yaml").expect(0, &[]);
    folder
        .run("show pause-twise")
        .expect(2, &["Did you mean `pause-twice`?"]);
}

#[test]
fn a_saved_response_is_imported_and_played() {
    let folder = Folder::new();
    let original = folder.serve("advisor-redacted").post("", &asking("Hello"));
    folder.write("incident.json", &original.body);
    folder
        .run("import incident.json -o incident.yaml")
        .expect(0, &[]);
    assert_eq!(
        folder
            .serve("incident.yaml")
            .post("", &asking("Hello"))
            .json()["content"],
        original.json()["content"]
    );
}

#[test]
fn completions_know_the_commands() {
    Folder::new()
        .run("completions bash")
        .expect(0, &["--known-failures"]);
}
