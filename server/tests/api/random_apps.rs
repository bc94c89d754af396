//! Random scripts, played by parallel apps that window, summarise, interrupt and retry at random.
//!
//! Each app knows which response is due. It must get that one, unless the fake says that it cannot tell.
//! The fake may say so only where the history really leaves it open.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Debug)]
struct ScriptedTurn {
    calls: usize,
    consults: bool,
    pauses: bool,
    fails: bool,
    /// Its answer has the same text as that of other turns.
    is_bland: bool,
}

/// What an app does before it sends a request.
#[derive(Clone, Copy, Debug)]
enum Habit {
    Nothing,
    /// Keeps only so many messages.
    Window(usize),
    /// Keeps its first message and the last three.
    CutMiddle,
    /// Replaces all but so many messages with a summary, which the assistant acknowledges.
    Summarize(usize),
    /// Keeps only the start of the last answer, as when the user stops a stream.
    CutAnswer,
    Interrupt,
    Remind,
    /// Asks twice, as when the first response is lost.
    Repeat,
}

fn turns() -> impl Strategy<Value = Vec<ScriptedTurn>> {
    let rarely = || proptest::bool::weighted(0.25);
    let calls = prop_oneof![3 => Just(0), 1 => 1..3usize];
    let turn = (calls, rarely(), rarely(), rarely(), rarely()).prop_map(
        |(calls, consults, pauses, fails, is_bland)| ScriptedTurn {
            calls,
            consults,
            pauses,
            fails,
            is_bland,
        },
    );
    vec(turn, 2..7)
}

fn habit() -> impl Strategy<Value = Habit> {
    prop_oneof![
        3 => Just(Habit::Nothing),
        3 => (2..6usize).prop_map(Habit::Window),
        1 => Just(Habit::CutMiddle),
        2 => (1..5usize).prop_map(Habit::Summarize),
        1 => Just(Habit::CutAnswer),
        1 => Just(Habit::Interrupt),
        1 => Just(Habit::Remind),
        1 => Just(Habit::Repeat),
    ]
}

impl ScriptedTurn {
    /// Its steps, and the outline of each response.
    fn write(&self, number: usize) -> (Vec<Value>, Vec<String>) {
        let (mut steps, mut outlines) = (Vec::new(), Vec::new());
        for call in 0..self.calls {
            let words = format!("Call {number}.{call}");
            steps.extend([
                json!({ "say": words }),
                json!({ "tool": { "name": "run" } }),
            ]);
            outlines.push(format!("{words} | run() | tool_use"));
        }
        if self.pauses {
            steps.extend([
                json!({ "say": format!("Hold {number}.") }),
                json!({ "stop": "pause_turn" }),
            ]);
            outlines.push(format!("Hold {number}. | pause_turn"));
        }
        steps.extend(self.fails.then(|| json!({ "fail": { "status": 529 } })));
        steps.extend(
            self.consults
                .then(|| json!({ "advisor": { "advice": "Go." } })),
        );
        let advice = if self.consults {
            "advisor() | advisor_result | "
        } else {
            ""
        };
        let answer = if self.is_bland {
            "All done.".into()
        } else {
            format!("The answer is {number}.")
        };
        steps.push(json!({ "say": answer }));
        outlines.push(format!("{advice}{answer} | end_turn"));
        (steps, outlines)
    }
}

#[derive(Default)]
struct App {
    messages: Vec<Value>,
    turn: usize,
    response: usize,
    /// The fake has said that it cannot tell, and has guessed wrong.
    is_lost: bool,
}

fn has_results(message: &Value) -> bool {
    message["content"][0]["type"] == "tool_result"
}

impl App {
    /// Removes all but the last `kept` messages, or a few more, so that no call or pause loses its context.
    fn shorten(&mut self, kept: usize, replacement: &[Value]) {
        let mut start = self.messages.len().saturating_sub(kept);
        while start > 0
            && (self.messages[start]["role"] == "assistant" || has_results(&self.messages[start]))
        {
            start -= 1;
        }
        if start > 0 {
            self.messages.splice(..start, replacement.iter().cloned());
        }
    }

    /// Returns whether it has interrupted the turn.
    fn follow(&mut self, habit: Habit) -> bool {
        let last = self.messages.len() - 1;
        match habit {
            Habit::Window(kept) => self.shorten(kept, &[]),
            Habit::CutMiddle => {
                let first = self.messages[0].clone();
                self.shorten(3, &[first]);
            }
            Habit::Summarize(kept) => {
                self.shorten(kept, &[user("We have talked."), assistant("I see.")])
            }
            Habit::CutAnswer if self.response == 0 && last > 0 => {
                self.messages[last - 1] = assistant("Th")
            }
            Habit::Interrupt | Habit::Remind if has_results(&self.messages[last]) => {
                let interrupts = matches!(habit, Habit::Interrupt);
                let words = text(if interrupts {
                    "Stop that."
                } else {
                    "Mind the time."
                });
                self.messages[last]["content"]
                    .as_array_mut()
                    .unwrap()
                    .push(words);
                return interrupts;
            }
            _ => {}
        }
        false
    }

    fn shows_its_turn(&self) -> bool {
        let mut messages = self.messages.iter().rev();
        let answer = messages.find(|message| message["role"] == "assistant");
        answer.is_none_or(|answer| {
            answer["content"].is_array() && !answer.to_string().contains("All done.")
        })
    }
}

/// Sends the request until it is served, as an SDK would, and returns the reply.
async fn ask(api: &mut Api, messages: &[Value]) -> Answer {
    let request = equipped().with(json!({ "messages": messages }));
    api.headers.insert("x-stainless-retry-count", "0");
    let answer = api.post(&request).await;
    if answer.status != 529 {
        return answer;
    }
    api.headers.insert("x-stainless-retry-count", "1");
    api.post(&request).await
}

async fn play(turns: &[ScriptedTurn], has_own_words: bool, moves: &[(usize, Habit)]) {
    let written: Vec<_> = turns
        .iter()
        .zip(0..)
        .map(|(turn, number)| turn.write(number))
        .collect();
    let mut entries: Vec<Value> = written
        .iter()
        .map(|(steps, _)| json!({ "steps": steps }))
        .collect();
    entries.extend([
        json!({ "steps": [{ "say": "Unreached." }] }),
        json!({ "when": { "user_says": "Stop" }, "steps": [{ "say": "Stopped." }] }),
    ]);
    let mut api = Api::playing(&json!({ "turns": entries, "otherwise": [] }).to_string()).await;
    let mut apps: [App; 3] = Default::default();
    for &(index, habit) in moves {
        let app = &mut apps[index];
        if app.is_lost || app.turn == turns.len() {
            continue;
        }
        if app.response == 0 {
            let words = if has_own_words {
                format!("Question {}", app.turn)
            } else {
                "Next".into()
            };
            app.messages.push(user(words));
        }
        let has_interrupted = app.follow(habit);
        if matches!(habit, Habit::Repeat) {
            ask(&mut api, &app.messages).await;
        }
        let answer = ask(&mut api, &app.messages).await;
        let due = if has_interrupted {
            "Stopped. | end_turn"
        } else {
            &written[app.turn].1[app.response]
        };
        if answer.status != 200 || outline(&answer.json()) != due {
            let context = format!(
                "{due} was due for {}, but got {}",
                json!(app.messages),
                answer.text
            );
            assert!(api.notes().contains("cannot tell"), "no note: {context}");
            assert!(!app.shows_its_turn(), "needless doubt: {context}");
            app.is_lost = true;
            continue;
        }
        let reply = answer.json();
        match app
            .messages
            .last_mut()
            .filter(|last| last["role"] == "assistant")
        {
            Some(paused) => paused["content"]
                .as_array_mut()
                .unwrap()
                .extend(reply["content"].as_array().unwrap().clone()),
            None => app.messages.push(assistant(reply["content"].clone())),
        }
        app.response += 1;
        if reply["stop_reason"] == "tool_use" {
            app.messages.push(results(&reply));
        } else if reply["stop_reason"] == "end_turn" {
            (app.turn, app.response) = (app.turn + 1, 0);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_app_gets_a_wrong_step_in_silence(
        turns in turns(),
        has_own_words: bool,
        moves in vec((0..3usize, habit()), 1..30),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(play(&turns, has_own_words, &moves));
    }
}
