//! What the command promises besides its findings.

use std::collections::BTreeSet;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{BINARY, Folder};

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<Trial> {
            vec![$(Trial::test(stringify!($test), || {
                $test(Folder::new());
                Ok(())
            })),*]
        }
    };
}

trials![
    a_two_turn_program_takes_at_most_150_runs_and_says_so_first,
    a_tool_gets_only_whole_values_of_its_scripted_input,
    a_call_is_made_up_only_where_it_is_allowed,
    a_saved_script_replays_its_finding_by_the_printed_command,
    a_known_failure_excuses_its_own_cause_alone,
    a_clean_run_that_fails_or_sends_nothing_gives_no_verdict,
    a_pattern_that_matches_nothing_is_named,
    findings_are_shown_though_they_cannot_be_saved,
    a_hang_is_found,
    a_silence_after_a_break_only_warns_if_an_outage_brings_it_too,
    an_answer_that_added_words_push_past_a_limit_only_warns,
    a_cut_call_need_not_come_back_as_it_was,
    the_error_is_shown_rather_than_its_stack,
    a_run_ends_with_all_its_children,
    a_mask_hides_what_would_pass_for_an_apology,
    a_failure_that_does_not_come_again_only_warns,
    a_bug_that_takes_two_variations_is_found_and_shrunk,
    the_docs_name_every_variation,
];

fn program() -> String {
    std::env::current_exe().unwrap().display().to_string()
}

fn a_two_turn_program_takes_at_most_150_runs_and_says_so_first(folder: Folder) {
    let turn =
        "steps: [say: Let me look., tool: {name: read, input: {path: a}}, say: It says «hello».]";
    folder.write("script.yaml", &format!("turns:\n- {turn}\n- {turn}"));
    let explored = folder.explore(&["script.yaml", "--jobs", "2"], "advised");
    let varied = explored.cases().len() - 1;
    explored.expect(0, &[]);
    assert!(
        explored
            .text
            .lines()
            .next()
            .unwrap()
            .contains(&format!("Runs to come: {varied},"))
    );
    assert!((100..=148).contains(&varied), "{varied}");
}

fn a_tool_gets_only_whole_values_of_its_scripted_input(folder: Folder) {
    folder
        .explore(&["script.yaml"], "runs-cut-calls,ignores-early-close")
        .expect(1, &[]);
    let log = folder.read("calls.log");
    let whole = r#"{"path":"notes/today.txt","lines":20}"#;
    let expected = [whole, r#"{"path":"notes/today.txt"}"#, "{}"];
    assert_eq!(BTreeSet::from_iter(log.lines()), expected.into());
}

fn a_call_is_made_up_only_where_it_is_allowed(folder: Folder) {
    folder.explore(&[], "runs-refused-calls").expect(0, &[]);
    assert_eq!(folder.read("calls.log"), "");
    let allowed = folder.explore(
        &["--call", "read", "--only", "refusal"],
        "runs-refused-calls",
    );
    assert_eq!(allowed.failures(), ["cut-call-not-run:refusal"]);
    folder
        .explore(&["--call", "reed"], "exits")
        .expect(2, &["`reed`", "Did you mean `read`"]);
}

fn a_saved_script_replays_its_finding_by_the_printed_command(folder: Folder) {
    let arguments = ["script.yaml", "--only", "max_tokens", "--out", "my bugs"];
    let explored = folder.explore(&arguments, "ignores-max-tokens");
    explored.expect(
        1,
        &[
            "`max_tokens` cuts the text",
            "exited with 0",
            "Look at `stop_reason`",
        ],
    );
    let command = explored
        .text
        .lines()
        .find_map(|line| line.trim().strip_prefix("rerun: "))
        .unwrap();
    let saved = folder.read("my bugs/fault-surfaced-max_tokens.yaml");
    assert!(saved.contains(command), "{saved}");
    let line = format!("mockvisor() {{ \"$0\" \"$@\"; }}; {command}");
    let replayed = folder.run(Command::new("sh").args(["-c", &line, BINARY]));
    replayed.expect(1, &["Runs to come: 1,", "fault-surfaced"]);
    assert_eq!(folder.read("my bugs/fault-surfaced-max_tokens.yaml"), saved);
}

fn a_known_failure_excuses_its_own_cause_alone(folder: Folder) {
    folder.write("known.txt", "* fault-surfaced:max_tokens\n");
    let arguments = [
        "script.yaml",
        "--only",
        "{max_tokens,empty}",
        "--known-failures",
        "known.txt",
    ];
    folder
        .explore(&arguments, "ignores-max-tokens")
        .expect(0, &["known failures"]);
    let explored = folder.explore(&arguments, "ignores-max-tokens,ignores-empty");
    assert_eq!(explored.failures(), ["fault-surfaced:empty"]);
}

fn a_clean_run_that_fails_or_sends_nothing_gives_no_verdict(folder: Folder) {
    let failing = folder.explore_command(&[], &["sh", "-c", "echo no config >&2; exit 3"]);
    failing.expect(2, &["exited with 3", "no config"]);
    folder
        .explore_command(&[], &["true"])
        .expect(2, &["sent no request"]);
    folder
        .explore_command(&[], &["no-such-program"])
        .expect(2, &["`no-such-program`"]);
    folder.write("short.yaml", "turns: [steps: [say: Only one.]]");
    folder
        .explore(&["short.yaml"], "retries")
        .expect(2, &["no answer for turn 2"]);
}

fn a_pattern_that_matches_nothing_is_named(folder: Folder) {
    let explored = folder.explore(&["--only", "pings", "--only", "advisor*"], "exits");
    explored.expect(2, &["'advisor*' matches no variation"]);
}

fn findings_are_shown_though_they_cannot_be_saved(folder: Folder) {
    let arguments = ["--only", "pings", "--out", "prompts.txt/bugs"];
    let explored = folder.explore(&arguments, "trips-on-pings");
    explored.expect(2, &["ending-kept", "prompts.txt/bugs"]);
}

fn a_hang_is_found(folder: Folder) {
    let explored = folder.explore(&["script.yaml", "--only", "401-lasting@1"], "hangs");
    assert_eq!(explored.failures(), ["program-ends:http-error"]);
}

fn a_silence_after_a_break_only_warns_if_an_outage_brings_it_too(folder: Folder) {
    let arguments = [
        "script.yaml",
        "--only",
        "close-at-start@1",
        "--timeout",
        "10",
    ];
    let hanging = folder.explore(&arguments, "hangs-on-a-break");
    assert_eq!(hanging.failures(), ["program-ends:close"]);
    folder
        .explore(&arguments, "backs-off")
        .expect(0, &["may be a backoff"]);
}

fn an_answer_that_added_words_push_past_a_limit_only_warns(folder: Folder) {
    let arguments = ["script.yaml", "--only", "words-before-advisor@2"];
    let explored = folder.explore(&arguments, "advised,limits-length");
    explored.expect(0, &["text-reported", "buy milk"]);
}

fn the_error_is_shown_rather_than_its_stack(folder: Folder) {
    let crash = "echo TypeError: no text; seq -f '    at frame%g' 9; exit 1";
    let line = format!("{} --app trips-on-pings 2>&- || {{ {crash}; }}", program());
    let explored = folder.explore_command(&["--only", "pings"], &["sh", "-c", &line]);
    explored.expect(1, &["| TypeError: no text"]);
}

fn a_cut_call_need_not_come_back_as_it_was(folder: Folder) {
    let arguments = ["script.yaml", "--only", "max-tokens-in-call*"];
    let explored = folder.explore(&arguments, "declines-cut-calls");
    explored.expect(0, &[]);
    assert!(!explored.text.contains("warn"), "{}", explored.text);
}

fn a_run_ends_with_all_its_children(folder: Folder) {
    // Each child holds the lock for as long as it lives, so a later run can take it only if the earlier ones are gone.
    let start = "flock -w 30 lock true || exit 9; exec 7>lock; flock 7; sleep 600 & setsid sleep 600 & exec 7>&-";
    let line = format!("{start}; exec {} --app exits", program());
    folder
        .explore_command(&["--only", "pings"], &["sh", "-c", &line])
        .expect(0, &[]);
    folder
        .run(Command::new("flock").args(["-w", "30", "lock", "true"]))
        .expect(0, &[]);
}

fn a_mask_hides_what_would_pass_for_an_apology(folder: Folder) {
    let arguments = ["script.yaml", "--only", "529-lasting@3"];
    folder.explore(&arguments, "retries").expect(0, &[]);
    let masked = folder.explore(
        &[&arguments[..], &["--mask", "Sorry.*"]].concat(),
        "retries",
    );
    assert_eq!(masked.failures(), ["fault-surfaced:http-error"]);
}

fn a_failure_that_does_not_come_again_only_warns(folder: Folder) {
    let line = format!(
        "echo >>runs; {} --app exits; test $(wc -l <runs) != 3",
        program()
    );
    let explored = folder.explore_command(&["--only", "pings"], &["sh", "-c", &line]);
    explored.expect(0, &["did not happen in a second run"]);
}

fn a_bug_that_takes_two_variations_is_found_and_shrunk(folder: Folder) {
    let arguments = [
        "script.yaml",
        "--only",
        "{thinking,text-before-call,pings,deltas}",
    ];
    folder
        .explore(&arguments, "reads-two-blocks")
        .expect(0, &[]);
    let explored = folder.explore(
        &[&arguments[..], &["--seed", "1"]].concat(),
        "reads-two-blocks",
    );
    explored.expect(1, &["fail  thinking@1+", "Causes that fail: 1"]);
    let saved = folder.read("explore-failures/tool-results-sent-tool-result-missing.yaml");
    assert_eq!(saved.matches("response:").count(), 2, "{saved}");
}

fn the_docs_name_every_variation(_: Folder) {
    let table = include_str!("../../harness/src/explore/variations.yaml");
    let page = include_str!("../../docs/explore.md");
    let words: Vec<&str> = table.split([' ', ',', '\n']).collect();
    let names = words
        .windows(2)
        .filter(|pair| ["id:", "cause:"].contains(&pair[0]));
    let missing: Vec<&str> = names
        .map(|pair| pair[1])
        .filter(|name| !page.contains(&format!("`{name}`")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
