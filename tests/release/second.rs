//! What users stored with release 0b69083 still opens, and gives the same verdict. See `0b69083/README.md`.

use tempfile::TempDir;

use crate::{copy_of, run};

const PACK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/0b69083");
const BUILT_IN: &str = "run advisor-then-tool close-mid-text error-400 history-cache-marks pause-twice \
    stop-max-tokens --snapshots built-in";
const CLIENT: &str =
    "run cases --snapshots snapshots --known-failures known-failures.txt -- python3 client.py";
const MASKED: &str =
    r"exec reacting.yaml --snapshots programs --mask \d{4}-\d\d-\d\d -- python3 app.py";
const STOCK: &str = "exec --name stock --snapshots programs -- python3 app.py";

fn pack() -> TempDir {
    let pack = copy_of(PACK);
    std::fs::copy(
        format!("{}/client.py", crate::PACK),
        pack.path().join("client.py"),
    )
    .unwrap();
    pack
}

#[test]
fn the_snapshots_of_its_users_cases_match() {
    let pack = pack();
    for arguments in ["run cases --snapshots snapshots", CLIENT] {
        let text = run(pack.path(), arguments, 0);
        assert!(!text.contains("snapshot-matches"), "{text}");
    }
}

#[test]
fn the_snapshots_of_built_in_cases_and_stock_answers_at_most_warn() {
    let pack = pack();
    run(pack.path(), BUILT_IN, 0);
    run(pack.path(), &format!("{STOCK} Hello. ok"), 0);
    run(pack.path(), &format!("{STOCK} Goodbye. ok"), 1);
}

#[test]
fn the_masked_snapshot_of_a_program_matches_and_catches_a_change() {
    let pack = pack();
    let asking = |result: &str| {
        format!(
            "{MASKED} 'Ship 7 on 2027-01-01 for order_01HZX3J8K2M4N6P8Q0R2S4T6V8' {result} upload"
        )
        .replace(r"\d", r"\\d")
    };
    let text = run(pack.path(), &asking("ok"), 0);
    assert!(!text.contains("snapshot-matches"), "{text}");
    assert!(run(pack.path(), &asking("failed"), 1).contains("did not ship"));
}

#[test]
fn its_known_failures_stay_as_they_are() {
    let pack = pack();
    let read = || std::fs::read_to_string(pack.path().join("known-failures.txt")).unwrap();
    let before = read();
    let rewriting = CLIENT.replace(" -- ", " --write-known-failures -- ");
    assert!(run(pack.path(), &rewriting, 0).contains("known: pause-resumed"));
    assert_eq!(read(), before);
}

#[test]
fn its_report_opens_and_equals_a_new_one() {
    let pack = pack();
    let table = run(pack.path(), "report report.json --markdown", 0);
    assert!(table.contains("| `pause-resumed` | 1 known |"), "{table}");
    run(
        pack.path(),
        &CLIENT.replace(" -- ", " --json new.json -- "),
        0,
    );
    for order in ["report.json new.json", "new.json report.json"] {
        let text = run(pack.path(), &format!("diff {order}"), 0);
        assert_eq!(text, "causes: 0 new, 0 fixed\n");
    }
}

#[test]
fn its_recordings_and_transcript_give_the_same_verdict() {
    let pack = pack();
    assert!(run(pack.path(), "check recording.har", 0).contains("2 requests in 1 file: 1 pass"));
    for file in ["forgetful.har", "transcript.json"] {
        let text = run(pack.path(), &format!("check {file}"), 1);
        assert!(text.contains("server-blocks-kept (must)"), "{text}");
        run(pack.path(), &format!("import {file}"), 0);
    }
}

#[test]
fn its_imported_and_reacting_scripts_play() {
    let pack = pack();
    for (script, result, answer) in [
        ("imported", "ok", "Version 7 is live."),
        ("reacting", "ok", "Version 7 is live."),
        ("reacting", "failed", "Version 7 did not ship."),
    ] {
        let arguments =
            format!("exec {script}.yaml --play-all -- python3 app.py 'Ship 7' {result}");
        assert!(run(pack.path(), &arguments, 0).contains(answer));
    }
}
