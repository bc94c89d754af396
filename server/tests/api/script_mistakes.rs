//! Scripts that YAML, or the fake, would read otherwise than they were meant.

use mockvisor_script::models::Models;
use mockvisor_server::Script;

use crate::support::*;

fn warnings(script: &str) -> String {
    let script = Script::parse(script).unwrap_or_else(|error| panic!("{error}"));
    script.warnings(&Models::built_in()).collect()
}

#[test]
fn text_that_yaml_has_surely_dropped_is_an_error() {
    for (script, problem) in [
        (
            "turns:\n- when:\n    system_says: #ops\n  steps: []",
            "script:3:16: `#` starts a comment",
        ),
        (
            "turns:\n- steps: []\n  when:\n    user_says: # Title",
            "`user_says` has no value",
        ),
        (
            "otherwise:\n- say: !help lists commands",
            "script:2:8: YAML takes a word that starts with `!`",
        ),
        ("otherwise:\n- say: !!urgent news", "for a tag"),
        ("otherwise:\n- say: ! look out", "for a tag"),
        (
            "otherwise:\n- tool: {name: run, input: {words: [!ls ]}}",
            "for a tag",
        ),
        (
            "otherwise:\n- advisor: {advice: Stop, then think}",
            "a comma ends a value",
        ),
    ] {
        let error = Script::parse(script).expect_err(script).to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn what_may_be_a_slip_gets_a_warning_with_its_place() {
    for (script, problem) in [
        (
            "otherwise:\n- say: &more to come",
            "script:2:8: YAML takes `&more` for an anchor",
        ),
        (
            "otherwise:\n- tool: {name: run, input: {command: echo a, b}}",
            "script:2:46: a comma ends a value",
        ),
        (
            "otherwise:\n- say: é fixed #42 today",
            "the rest of this line is dropped",
        ),
        (
            "otherwise:\n- tool:\n    name: run\n    input:\n      color: #fff",
            "`color` has no value",
        ),
        (
            "turns: [{when: {model: hiaku}, steps: []}]",
            "script:1:24: `hiaku` fits no built-in model, so this applies only if a models file adds one. Did you mean `haiku`?",
        ),
        (
            "otherwise: [refusal: {model: claude-sonet-5}]",
            "Did you mean `claude-sonnet-5`?",
        ),
        (
            "{rate_limits: {haiku: {requests: 1}}, otherwise: []}",
            "Give the whole id",
        ),
        (
            "{priority: [claude-sonet-5], otherwise: []}",
            "Did you mean `claude-sonnet-5`?",
        ),
        (
            "otherwise: [tool: {name: run}, if: {tool: rum, then: [say: a]}]",
            "Did you mean `run`?",
        ),
        (
            r#"turns: [{when: {user_matches: "\bgo"}, steps: []}]"#,
            "is a backspace",
        ),
    ] {
        let warnings = warnings(script);
        assert!(warnings.contains(problem), "{script}: {warnings}");
    }
}

#[test]
fn yaml_that_means_what_it_says_loads_in_silence() {
    let script = "
client:
  advisor: # None here.
turns: #first
  - when: {model: haiku, system_says: null}
    steps: &unused
      - say: &hello Hello there  # A comment.
      - say: *hello
      - say: !!str 12
      - !say Tagged.
      - say: \"&quoted, !text #too\"
      - say: |
          #not a comment, &nor !this
      - tool: {name: run, input: {words: [a, b], none: null, url: a#b,}}
";
    assert_eq!(warnings(script), "");
}

#[tokio::test]
async fn a_warning_is_noted_on_each_exchange() {
    let api = Api::playing("otherwise:\n- say: &more to come").await;
    api.message(&greeting()).await;
    assert!(api.notes().contains("`&more`"), "{}", api.notes());
}

#[test]
fn compiled_patterns_count_towards_a_limit() {
    let script = |pattern: &dyn Fn(usize) -> String| {
        let turns = (0..60).map(|number| {
            format!(
                "- {{when: {{user_matches: '{}'}}, steps: []}}\n",
                pattern(number)
            )
        });
        Script::parse(&format!("turns:\n{}", turns.collect::<String>()))
    };
    let error = script(&|number| format!(r"\p{{L}}{{150}}{number}"))
        .unwrap_err()
        .to_string();
    assert!(error.contains("more than the limit of 64 MB"), "{error}");
    assert!(script(&|_| r"\p{L}{150}".into()).is_ok());
}
