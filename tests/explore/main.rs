//! Tests `mockvisor explore` from outside: it finds each planted bug, and passes each correct style.
//!
//! Started with `--app TRAIT,...`, this is the program in `app.rs`. Otherwise it runs the trials, which have the real
//! binary explore it.

mod app;
mod command;
mod support;
mod wire;

use std::process::ExitCode;

use libtest_mimic::Trial;

use self::support::Folder;

/// Each must pass every variation.
const CORRECT_STYLES: [&str; 13] = [
    "advised",
    "advised,unstreamed,retries",
    "exits",
    "live,retries",
    "boxed,noisy",
    "advised,boxed,terse",
    "advised,json,prints-status",
    "json,unstreamed",
    "continues",
    "interrupted",
    "declines-cut-calls",
    "live,keeps-what-it-showed",
    "live,noisy,exits,retries",
];

/// The program's traits, and the key of each failure that it must get. It must get no other.
const PLANTED_BUGS: [(&str, &[&str]); 25] = [
    ("skips-blank-deltas", &["text-reported:deltas"]),
    ("decodes-each-read", &["text-reported:bytes"]),
    ("boxed,skips-blank-deltas", &["text-reported:deltas"]),
    ("json,decodes-each-read", &["text-reported:bytes"]),
    ("trips-on-pings", &["ending-kept:pings"]),
    ("trips-on-new-events", &["ending-kept:unknown"]),
    ("reads-first-block", &["ending-kept:thinking"]),
    (
        "calls-come-first",
        &["tool-results-sent:tool-result-missing"],
    ),
    ("trims-text", &["no-empty-content:text-empty"]),
    (
        "advised,shows-first-text",
        &["text-reported:text-before-call"],
    ),
    (
        "advised,drops-advice",
        &[
            "server-blocks-kept:advisor_tool_result",
            "server-blocks-kept:advisor_tool_result+call",
        ],
    ),
    ("advised,expects-advice", &["ending-kept:server-error"]),
    (
        "advised,stops-at-pause",
        &[
            "pause-resumed:never",
            "pending-call-left-alone:server-result-missing",
        ],
    ),
    (
        "swallows-errors",
        &[
            "fault-surfaced:close",
            "fault-surfaced:empty",
            "fault-surfaced:error-event",
            "fault-surfaced:http-error",
            "fault-surfaced:max_tokens",
            "fault-surfaced:refusal",
        ],
    ),
    (
        "ignores-error-events",
        &[
            "fault-surfaced:error-event",
            "stream-error-surfaced:half-call",
        ],
    ),
    (
        "ignores-early-close",
        &["fault-surfaced:close", "truncation-surfaced:half-call"],
    ),
    ("ignores-max-tokens", &["fault-surfaced:max_tokens"]),
    ("noisy,ignores-empty", &["fault-surfaced:empty"]),
    ("runs-cut-calls", &["cut-call-not-run:max_tokens"]),
    ("runs-refused-calls", &["cut-call-not-run:refusal"]),
    ("restarts-turn", &["tool-calls-run:turn-restarted"]),
    (
        "drops-only-last",
        &["tool-results-sent:tool-result-missing"],
    ),
    ("repeats-400s", &["request-not-repeated:api"]),
    ("repeats-refusals", &["request-not-repeated:model"]),
    (
        "retries-for-ever",
        &[
            "program-ends:close",
            "program-ends:error-event",
            "program-ends:http-error",
        ],
    ),
];

fn main() -> ExitCode {
    if let [flag, traits] = &Vec::from_iter(std::env::args().skip(1))[..]
        && flag == "--app"
    {
        return app::main(traits);
    }
    let styles = CORRECT_STYLES.map(|traits| (traits, &[][..]));
    let explore = |(traits, expected): (&'static str, &'static [&str])| {
        Trial::test(traits, move || {
            let explored = Folder::new().explore(&["script.yaml"], traits);
            assert_eq!(explored.failures(), expected, "{}", explored.text);
            assert_eq!(
                explored.code,
                i32::from(!expected.is_empty()),
                "{}",
                explored.text
            );
            Ok(())
        })
    };
    let programs = styles.into_iter().chain(PLANTED_BUGS).map(explore);
    let trials = programs.chain(command::trials()).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
