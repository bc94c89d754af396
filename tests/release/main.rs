//! What users made with release c4d249e still works. See `pack/README.md`.

#![cfg(unix)]

mod program;
mod second;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use walkdir::WalkDir;

const PACK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/pack");
const STORED_RUNS: [&str; 6] = [
    "run cases --snapshots snapshots",
    "run advisor-caching advisor-truncated advisor-truncated-redacted close-mid-text error-400 \
     history-cache-marks pause-twice stop-max-tokens thinking-tool-loop web-search --snapshots built-in",
    "run house.yaml --models models.yaml --snapshots house",
    "run cases --snapshots snapshots --known-failures known-failures.txt -- python3 client.py",
    "exec chat.yaml --snapshots programs -- python3 client.py Plan. Test.",
    "exec --snapshots programs --name stock -- python3 client.py Hello.",
];

fn pack() -> TempDir {
    copy_of(PACK)
}

/// A copy, so that no test can change the pack.
fn copy_of(pack: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in WalkDir::new(pack).min_depth(1) {
        let entry = entry.unwrap();
        let target = copy.path().join(entry.path().strip_prefix(pack).unwrap());
        if entry.file_type().is_dir() {
            std::fs::create_dir(target).unwrap();
        } else {
            std::fs::copy(entry.path(), target).unwrap();
        }
    }
    copy
}

#[track_caller]
fn run(folder: &Path, arguments: &str, code: i32) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_mockvisor"))
        .args(shlex::split(arguments).unwrap())
        .current_dir(folder)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{arguments}:\n{text}");
    text
}

#[test]
fn its_scripts_play() {
    run(pack().path(), "run scripts", 0);
}

#[test]
fn its_snapshots_and_known_failures_hold() {
    let pack = pack();
    for arguments in STORED_RUNS {
        let text = run(pack.path(), arguments, 0);
        // A built-in case may be rewritten, and its old snapshot then warns.
        if !arguments.ends_with("built-in") {
            assert!(!text.contains("snapshot-matches"), "{text}");
        }
    }
}

#[test]
fn its_snapshots_still_catch_a_change() {
    let pack = pack();
    let path = pack.path().join("client.py");
    let client = std::fs::read_to_string(&path).unwrap();
    let changed = client.replace("**settings,", "**settings, 'metadata': {'user_id': 'u'},");
    std::fs::write(path, changed).unwrap();
    for arguments in &STORED_RUNS[3..] {
        assert!(run(pack.path(), arguments, 1).contains("+  metadata"));
    }
}

#[test]
fn its_report_opens_whole() {
    let pack = pack();
    let table = run(pack.path(), "report report.json --markdown", 0);
    assert!(table.contains("pack 1.0") && table.contains("pause-resumed"));
    run(pack.path(), "report report.json -o page.html", 0);
    let page = std::fs::read_to_string(pack.path().join("page.html")).unwrap();
    assert!(page.contains("paused.unstreamed") && page.contains("srvtoolu_01"));
}

#[test]
fn its_snapshots_outlive_other_ids_blobs_and_token_counts() {
    let pack = pack();
    let denser = "claude-sonnet-5: { bytes_per_token: 2.2, tool_prompt_tokens: 777 }\n\
        claude-opus-5: { bytes_per_token: 2.4 }\nclaude-opus-4-8: { bytes_per_token: 2.6 }\n";
    std::fs::write(pack.path().join("denser.yaml"), denser).unwrap();
    for arguments in [STORED_RUNS[0], STORED_RUNS[1], STORED_RUNS[3]] {
        let arguments = arguments.replacen("run", "run --models denser.yaml", 1);
        run(pack.path(), &arguments, 0);
    }
    let arguments = STORED_RUNS[4].replacen("exec", "exec --seed 9 --models denser.yaml", 1);
    run(pack.path(), &arguments, 0);
}

#[test]
fn an_update_rewrites_its_snapshots_with_placeholders() {
    let pack = pack();
    for (arguments, file) in [
        (STORED_RUNS[0], "snapshots/reference/review.stream.snap"),
        (STORED_RUNS[4], "programs/chat.snap"),
    ] {
        let updating = arguments.replace("--snapshots", "--update --snapshots");
        run(pack.path(), &updating, 0);
        let text = std::fs::read_to_string(pack.path().join(file)).unwrap();
        assert!(text.contains("<srvtoolu 1>") && text.contains("<blob 1>"));
        assert!(!text.contains("_01") && !text.contains(" out"), "{text}");
        run(pack.path(), arguments, 0);
    }
}
