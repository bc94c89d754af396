//! The proptest strategies. In each choice the plainest option comes first, since shrinking moves that way.

use std::num::{NonZeroU64, NonZeroUsize};

use mockvisor_script::settings::Wire;
use mockvisor_script::step::{ADVISOR_ERRORS, Break, Spot};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use super::plan::{AdvisorPlan, Call, Ending, Extra, Move, Plan, TurnPlan};

const WORDS: [&str; 8] = [
    "Done.",
    "Check the tests.",
    "First,",
    "the pool",
    "is closed",
    "42",
    "Yes",
    "No.",
];
const AWKWARD: [&str; 26] = [
    " ",
    "   ",
    "\n",
    "\n\n",
    "\r\n",
    "\t",
    "é",
    "日本語",
    "🙂",
    "👩‍🔬",
    "\u{2028}",
    "\u{2029}",
    "\u{85}",
    "\u{a0}",
    "\u{feff}",
    "\u{1b}[0m",
    "\"",
    "\\",
    "\\n",
    "{\"a\":",
    "}",
    "data: [DONE]",
    "event: error",
    "null",
    "<b>&amp;",
    "%s",
];

/// Strings that a careless reader takes for other values.
const LOOKALIKES: [&str; 10] = [
    "None",
    "null",
    "true",
    "False",
    "1",
    "007",
    "1e3",
    "[1]",
    "{}",
    "2026-01-31",
];

fn rarely(chance: f64) -> impl Strategy<Value = bool> {
    proptest::bool::weighted(chance)
}

fn sometimes<T: Strategy>(chance: f64, strategy: T) -> impl Strategy<Value = Option<T::Value>> {
    proptest::option::weighted(chance, strategy)
}

/// Never blank.
fn words() -> BoxedStrategy<String> {
    let piece = || prop_oneof![select(&WORDS[..]), select(&AWKWARD[..])];
    let mixed = (vec(piece(), 0..4), select(&WORDS[..]), vec(piece(), 0..4));
    prop_oneof![
        60 => select(&WORDS[..]).prop_map(String::from),
        38 => mixed.prop_map(|(before, word, after)| [before.concat(), word.into(), after.concat()].concat()),
        2 => (select(&AWKWARD[..]), prop_oneof![4 => 20..400usize, 1 => 400..5000usize])
            .prop_map(|(awkward, times)| format!("A long line{awkward} ").repeat(times)),
    ]
    .boxed()
}

fn text() -> BoxedStrategy<String> {
    prop_oneof![30 => words(), 1 => Just(String::new()), 1 => select(&AWKWARD[..6]).prop_map(String::from)]
        .boxed()
}

fn input() -> impl Strategy<Value = Map<String, Value>> {
    let plain = [
        json!(1),
        json!(0),
        json!(-2.5),
        json!(1.5e-9),
        json!(9_007_199_254_740_993_u64),
        json!(true),
        json!(false),
        Value::Null,
        json!([]),
        json!({}),
    ];
    let leaf = || prop_oneof![5 => text().prop_map(Value::from), 2 => select(plain.to_vec()), 1 => select(&LOOKALIKES[..]).prop_map(Value::from)];
    let value = prop_oneof![
        6 => leaf(),
        1 => vec(leaf(), 1..4).prop_map(Value::from),
        1 => (leaf(), leaf()).prop_map(|(first, second)| json!({ "type": first, "inner": [{ "ключ": second }] })),
    ];
    vec(
        (select(&["path", "query", "options", "limit"][..]), value),
        0..3,
    )
    .prop_map(|entries| {
        entries
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    })
}

/// A tool's schema with one parameter, whose kind is wrapped in a few lists, objects and choices.
fn schema() -> impl Strategy<Value = Value> {
    let kinds = vec![
        json!({ "type": "integer", "minimum": 1, "description": "How many." }),
        json!({ "$ref": "#/$defs/Place" }),
        json!({ "type": "object" }),
        json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        json!({ "type": "object", "properties": { "title": { "type": "string" } }, "additionalProperties": true }),
        json!({ "type": "string", "enum": ["low", "high"] }),
    ];
    (select(kinds), vec(0..3u8, 0..3)).prop_map(|(kind, wrappers)| {
        let has_reference = kind.get("$ref").is_some();
        let parameter = wrappers.iter().fold(kind, |inner, wrapper| match wrapper {
            0 => json!({ "type": "array", "items": inner }),
            1 => json!({ "type": "object", "properties": { "inner": inner }, "required": ["inner"] }),
            _ => json!({ "anyOf": [inner, { "type": "boolean" }] }),
        });
        let mut schema = json!({ "type": "object", "properties": { "setting": parameter } });
        if has_reference {
            schema["$defs"] = json!({ "Place": { "type": "object", "properties": { "city": { "type": "string" } } } });
        }
        schema
    })
}

/// A search, a fetch or code, with no pause.
fn server_call() -> impl Strategy<Value = Call> {
    prop_oneof![
        Just(Call::Search {
            query: "pools".into(),
            fails: false,
            pause: false
        }),
        any::<bool>().prop_map(|runs_code| Call::Server {
            runs_code,
            pause: false,
            is_slow: false
        }),
    ]
}

fn call() -> BoxedStrategy<Call> {
    prop_oneof![
        8 => (text(), rarely(0.3), rarely(0.15), rarely(0.2))
            .prop_map(|(text, pause, is_slow, is_wordy)| Call::Advice { text, pause, is_slow, is_wordy }),
        8 => (select(&["run", "read_file", "search-code"][..]), input()).prop_map(|(name, input)| Call::Tool { name, input }),
        3 => (select(&ADVISOR_ERRORS[..]), rarely(0.3)).prop_map(|(code, pause)| Call::AdvisorError { code, pause }),
        1 => (words(), rarely(0.3), rarely(0.3)).prop_map(|(query, fails, pause)| Call::Search { query, fails, pause }),
        1 => (rarely(0.5), rarely(0.3), rarely(0.15)).prop_map(|(runs_code, pause, is_slow)| Call::Server { runs_code, pause, is_slow }),
    ]
    .boxed()
}

fn step() -> impl Strategy<Value = Move> {
    const SPOTS: [Spot; 10] = [
        Spot::End,
        Spot::FirstEvent,
        Spot::Start,
        Spot::Middle,
        Spot::MidEvent,
        Spot::DeltaChange,
        Spot::BeforeStop,
        Spot::Wait,
        Spot::AfterDelta,
        Spot::Headers,
    ];
    const PING_SPOTS: [Spot; 7] = [
        Spot::End,
        Spot::Never,
        Spot::FirstEvent,
        Spot::Start,
        Spot::Middle,
        Spot::BeforeStop,
        Spot::AfterDelta,
    ];
    let times = || prop_oneof![6 => Just(1), 2 => Just(2), 1 => Just(4)];
    // A hang costs a whole timeout of real time.
    let how = prop_oneof![20 => Just(Break::Close), 20 => Just(Break::Error), 10 => Just(Break::Reset), 1 => Just(Break::Hang)];
    prop_oneof![
        20 => text().prop_map(Move::Say),
        30 => call().prop_map(Move::Call),
        10 => prop_oneof![3 => words(), 1 => Just(String::new())].prop_map(Move::Think),
        10 => vec(call(), 2..5).prop_map(Move::Together),
        5 => Just(Move::Pause),
        2 => server_call().prop_map(Move::BetweenThoughts),
        2 => server_call().prop_map(|call| Move::Together(vec![call, Call::Tool { name: "run", input: Map::new() }])),
        4 => (call(), 2..13usize).prop_map(|(call, times)| Move::Repeat(call, times)),
        6 => (select(&[529, 429, 500, 503][..]), times(), sometimes(0.1, any::<bool>()), rarely(0.1))
            .prop_map(|(status, times, should_retry, is_reworded)| Move::Fail { status, times, should_retry, is_reworded }),
        5 => prop_oneof![
            4 => select(&[10, 75_000][..]).prop_map(Move::Wait),
            4 => select(&PING_SPOTS[..]).prop_map(Move::Ping),
            2 => words().prop_map(Move::Branch),
            1 => Just(Move::Loop),
            3 => words().prop_map(Move::Cited),
            2 => (select(&[1200, 0][..]), select(&[30, 1][..])).prop_map(|(input, output)| Move::Usage(input, output)),
            2 => Just(Move::NewField),
            2 => words().prop_map(Move::RawText),
            1 => Just(Move::NewBlock),
        ],
        3 => (call(), select(&[529, 429, 500][..])).prop_map(|(call, status)| Move::FailedResume(call, status)),
        4 => (how, select(&SPOTS[..]), times(), rarely(0.3))
            .prop_map(|(how, at, times, is_internal)| Move::Cut { how, at, times, is_internal }),
    ]
}

fn advisor() -> impl Strategy<Value = AdvisorPlan> {
    let max_tokens = sometimes(0.3, select(&[1024, 2048][..]));
    (
        0..64usize,
        sometimes(0.25, 1..4u64),
        max_tokens,
        sometimes(0.2, select(&["5m", "1h"][..])),
        rarely(0.05),
    )
        .prop_map(
            |(model, max_uses, max_tokens, caching, names_callers)| AdvisorPlan {
                model,
                max_uses,
                max_tokens,
                caching,
                names_callers,
            },
        )
}

fn turn() -> impl Strategy<Value = TurnPlan> {
    let ending = prop_oneof![
        40 => words().prop_map(Ending::Say),
        2 => Just(Ending::Nothing),
        2 => words().prop_map(Ending::OutOfTokens),
        3 => select(&["max_tokens", "refusal", "model_context_window_exceeded"][..]).prop_map(Ending::CutCall),
        1 => Just(Ending::Refusal),
        1 => Just(Ending::NewReason),
        2 => Just(Ending::ExplainedRefusal),
        2 => select(&[400, 401, 403, 404, 413][..]).prop_map(Ending::Error),
    ];
    let extra = prop_oneof![
        Just(Extra::Reminder),
        Just(Extra::ForcedAdvisor),
        Just(Extra::Prefill),
        Just(Extra::Summary),
        Just(Extra::Fallback),
        (1..6usize).prop_map(Extra::Compact)
    ];
    let advisor = sometimes(0.3, sometimes(0.6, advisor()));
    (
        vec(step(), 0..8),
        ending,
        sometimes(0.2, words()),
        advisor,
        sometimes(0.1, 0..64usize),
        sometimes(0.25, extra),
    )
        .prop_map(|(moves, ending, user, advisor, executor, extra)| TurnPlan {
            moves,
            ending,
            user,
            advisor,
            executor,
            extra,
        })
}

fn size(chance: f64, sizes: &'static [usize]) -> impl Strategy<Value = Option<NonZeroUsize>> {
    sometimes(chance, select(sizes)).prop_map(|size| size.and_then(NonZeroUsize::new))
}

prop_compose! {
    fn wire()(
        delta_chars in size(0.25, &[1000, 7, 3, 1]),
        write_bytes in size(0.06, &[997, 251, 61, 13]),
        split_characters in rarely(0.1),
        bare_signatures in rarely(0.3),
        unknown_events in rarely(0.04),
        unknown_deltas in rarely(0.02),
        // Each paced delta is a timer of its own, which costs real time.
        is_paced in rarely(0.01),
        // The real API never frames so, and a case with one of these can only warn.
        crlf in rarely(0.02),
        comments in rarely(0.02),
        no_space in rarely(0.02),
    ) -> Wire {
        Wire {
            tokens_per_second: NonZeroU64::new(80).filter(|_| is_paced),
            delta_chars, write_bytes, split_characters, bare_signatures, unknown_events, unknown_deltas,
            crlf, comments, no_space,
            gzip: false,
        }
    }
}

prop_compose! {
    pub(super) fn plan()(
        turns in vec(turn(), 1..5),
        (stream, threads) in (rarely(0.6), rarely(0.3)),
        executor in 0..64usize,
        advisor in advisor(),
        asks_to_think in rarely(0.5),
        (system, tool_result, schema) in (sometimes(0.2, words()), sometimes(0.3, text()), sometimes(0.25, schema())),
        (max_retries, max_requests) in (sometimes(0.3, 0..5u32), sometimes(0.1, 2..5usize)),
        (cache, continue_after_error) in (rarely(0.15), rarely(0.15)),
        (wire, has_stop_sequence) in (wire(), rarely(0.2)),
    ) -> Plan {
        Plan {
            turns, stream, threads, executor, advisor, asks_to_think, system, tool_result, schema,
            max_retries, max_requests, continue_after_error, cache, has_stop_sequence, wire,
        }
    }
}
