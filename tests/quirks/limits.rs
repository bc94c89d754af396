//! Clients that are not like ours by design, or that fail in odd places. Each gets its one true finding, or none.

use std::fs;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::client::blocks::{drop_blocks, list, text, text_block};
use crate::client::{BASE_FEATURES, Failure, Quirk};
use crate::trials::run::Run;
use crate::trials::trial;

const OLD_MODELS: [&str; 2] = ["claude-haiku-4-5", "claude-sonnet-4-6"];

pub const QUIRKS: &[(&str, Quirk)] = &[
    ("has-no-request-limit", |h| {
        h.lacks.push("max_requests");
        h.on_case = |case| case["max_requests"] = 1000.into();
    }),
    ("knows-old-models-and-budgets", |h| {
        (h.models, h.thinking_types) = (OLD_MODELS.into(), vec!["enabled"]);
        h.validate = |r| {
            let is_known = OLD_MODELS.contains(&text(&r.settings["model"]))
                && r.settings["thinking"]["type"] != "adaptive";
            if is_known {
                Ok(())
            } else {
                Err(Failure::fatal("not supported"))
            }
        };
    }),
    ("says-that-it-has-instructions", |h| {
        h.lacks.push("empty_system")
    }),
    ("sets-only-the-effort", |h| {
        h.features.retain(|feature| *feature != "parameters");
        h.features.push("effort");
    }),
    ("runs-no-code", |h| {
        h.lacks.push("code_execution");
        h.sends(|r| r.tools.retain(|tool| tool["name"] != "code_execution"));
    }),
    ("drops-undeclared-searches", |h| {
        h.features = BASE_FEATURES.into();
        h.sends(|r| r.drop_type("web_search_tool_result"));
    }),
    ("keeps-only-merged-text", |h| {
        h.sends(|r| {
            r.edit_contents("assistant", |c| {
                *c = vec![text_block(
                    &c.iter().map(|b| text(&b["text"])).collect::<String>(),
                )]
            })
        })
    }),
    ("fails-before-its-second-turn", |h| {
        h.validate = |r| {
            if r.turn == 1 {
                Err(Failure::fatal("out of memory"))
            } else {
                Ok(())
            }
        };
    }),
    ("fails-before-its-first-turn", |h| {
        h.validate = |r| {
            if r.turn == 0 {
                Err(Failure::fatal("out of memory"))
            } else {
                Ok(())
            }
        };
    }),
    ("forgets-the-failed-question", |h| {
        h.recover = |history, _| {
            let question = list(&history.last().unwrap()["content"]).to_vec();
            drop_blocks(history, |block| question.contains(block))
        };
    }),
];

pub fn all() -> Vec<Trial> {
    vec![
        trial(
            "limits::a_greeting_can_state_what_a_client_does_without",
            stated_limits_give_no_finding,
        ),
        trial(
            "limits::a_turn_without_a_request_gets_one_finding",
            a_turn_without_a_request,
        ),
        trial("limits::an_undeclared_server_tool_only_warns", || {
            let (run, cases) = Run::cases(&["web-search"], "drops-undeclared-searches");
            run.assert_findings(&cases, &[("server-blocks-kept", "should")]);
            run.assert_exit(0);
        }),
        trial(
            "limits::a_message_whose_text_was_merged_is_not_called_lost",
            || {
                let (run, cases) =
                    Run::cases(&["--only=web-search.stream"], "keeps-only-merged-text");
                let cause = &cases[0]["findings"][0]["cause"];
                assert_eq!(cause, "web_search_tool_result+call", "{}", run.output);
            },
        ),
        trial(
            "limits::a_client_gets_only_the_parameters_that_it_names",
            || {
                let (_, cases) = Run::cases(
                    &["--only=effort.stream", "--only=output-format.stream"],
                    "sets-only-the-effort",
                );
                assert_eq!(
                    [&cases[0]["verdict"], &cases[1]["lacks"]],
                    ["pass", "output_format"]
                );
            },
        ),
        trial("limits::long_histories_need_no_pause", || {
            let (run, cases) = Run::cases(
                &["history-six-turns", "history-long", "history-after-error"],
                "never-resumes",
            );
            run.assert_findings(&cases, &[]);
        }),
    ]
}

fn stated_limits_give_no_finding() {
    let quirks = "has-no-request-limit,knows-old-models-and-budgets,runs-no-code,\
                  has-instructions-of-its-own,says-that-it-has-instructions";
    let (run, cases) = Run::cases(&["--only=*.unstreamed"], quirks);
    run.assert_findings(&cases, &[]);
    let lacks = |id: &str| {
        let case = cases
            .iter()
            .find(|case| case["id"] == format!("{id}.unstreamed"));
        case.unwrap()["lacks"].clone()
    };
    assert_eq!(lacks("tool-request-limit"), "max_requests");
    assert_eq!(lacks("code-execution"), "code_execution");
    assert_eq!(lacks("history-cached-prefix"), "models");
    assert_eq!(lacks("thinking-tool-loop"), Value::Null);
    assert_eq!(lacks("pause-advisor"), Value::Null);
    assert!(run.output.contains("skipped for lack of `max_requests`: 1"));
    assert!(!run.output.contains("tool-request-limit"), "{}", run.output);
    Run::new(&["fuzz", "--seed=1", "--cases=40"], quirks).assert_exit(0);
}

fn a_turn_without_a_request() {
    let case = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let turn = "{steps: [tool: {name: look}, say: Done.]}";
    let yaml =
        format!("{{client: {{continue_after_error: true}}, turns: [{turn}, {turn}, {turn}]}}");
    fs::write(&case, yaml).unwrap();
    for failing in ["first", "second"] {
        for more in ["none", "forgets-the-failed-question"] {
            let quirks = format!("fails-before-its-{failing}-turn,{more}");
            let (run, cases) = Run::cases(&[case.path().to_str().unwrap()], &quirks);
            run.assert_findings(&cases, &[("request-sent", "must")]);
        }
    }
}
