//! Makes the steps of a turn from its planned moves.

use mockvisor_script::step::{
    Advisor, Break, Cite, Cut, CutOptions, Fail, If, Refusal, SearchResult, ServerTool, Spot, Step,
    Tool, Usage, WebSearch, While,
};
use serde_json::{Map, json};

use super::build::{Builder, object};
use super::plan::{Call, Ending, Move};
use crate::case::is_transient;

/// The executor's output in one case stays under this, so that `max_tokens` cuts only where the plan says.
const OUTPUT_BYTES: usize = 45_000;
/// Long enough for pings.
const SLOW_MS: u64 = 75_000;

impl Builder<'_> {
    pub(super) fn add(&mut self, step: &Move, steps: &mut Vec<Step>) {
        match step {
            Move::Say(text) => steps.push(Step::Say(self.output(text))),
            Move::Think(text) if self.features.has("thinking") => {
                steps.push(Step::Think(self.output(text)))
            }
            Move::Call(call) => steps.extend(self.call(call)),
            Move::BetweenThoughts(call) => {
                let thought = Move::Think("What next?".into());
                for part in [&thought, &Move::Call(call.clone()), &thought] {
                    self.add(part, steps);
                }
            }
            Move::Repeat(call, times) => steps.extend((0..*times).filter_map(|_| self.call(call))),
            Move::Together(calls) => {
                let mut calls: Vec<Step> =
                    calls.iter().filter_map(|call| self.call(call)).collect();
                steps.extend(if calls.len() > 1 {
                    Some(Step::Together(calls))
                } else {
                    calls.pop()
                });
            }
            Move::Pause if steps.last().is_some_and(can_pause_after) => {
                steps.push(Step::Stop("pause_turn".into()))
            }
            &Move::Fail {
                status,
                times,
                should_retry,
                is_reworded,
            } => steps.push(Step::Fail(Fail {
                should_retry,
                message: is_reworded.then(|| "Try again later.".into()),
                ..fail(status, times)
            })),
            Move::Branch(text) if self.features.has("tools") => {
                let branch = If {
                    result_says: Some("ok".into()),
                    then: vec![Step::Say(self.output(text))],
                    otherwise: vec![Step::Say("That is odd.".into())],
                    ..If::default()
                };
                steps.extend([run_tool(), Step::If(branch)]);
            }
            Move::Loop if self.features.has("tools") => {
                let repeat = While {
                    result_is_error: Some(true),
                    steps: vec![run_tool()],
                    ..While::default()
                };
                steps.extend([run_tool(), Step::While(repeat)]);
            }
            &Move::Usage(input, output) => steps.push(Step::Usage(Usage {
                input_tokens: Some(input),
                output_tokens: Some(output),
                ..Usage::default()
            })),
            Move::Cited(text) => {
                steps.push(Step::Say(self.output(text)));
                if self.features.has("documents") {
                    steps.push(Step::Cite(Cite {
                        quote: "Close the channel first.".into(),
                        document: None,
                        page: None,
                    }));
                }
            }
            Move::Wait(ms) => steps.push(Step::Wait(*ms)),
            Move::Ping(spot) => steps.push(Step::Ping(*spot)),
            Move::NewField => steps
                .extend(object(json!({ "future_field": { "enabled": true } })).map(Step::Extra)),
            Move::RawText(text) => steps.extend(
                object(json!({ "type": "text", "text": self.output(text) })).map(Step::Raw),
            ),
            Move::NewBlock => steps.extend(
                object(json!({ "type": "future_block", "detail": { "level": 2 } })).map(Step::Raw),
            ),
            Move::FailedResume(call, status) => steps.extend(
                self.call(&call.paused())
                    .into_iter()
                    .chain([Step::Fail(fail(*status, 1))]),
            ),
            &Move::Cut {
                how,
                at,
                times,
                is_internal,
            } if how != Break::Hang || self.features.has("timeout") => {
                let times = if how == Break::Hang { 1 } else { times };
                let at = if at == Spot::Headers && how != Break::Hang {
                    Spot::FirstEvent
                } else {
                    at
                };
                let status = (is_internal && how == Break::Error).then_some(500);
                steps.push(Step::Cut(Cut(CutOptions {
                    how,
                    at,
                    times,
                    status,
                })));
            }
            Move::Think(_) | Move::Branch(_) | Move::Loop | Move::Pause | Move::Cut { .. } => {}
        }
    }

    fn call(&mut self, call: &Call) -> Option<Step> {
        self.output_bytes += 100;
        match call.clone() {
            Call::Search { .. } if !self.features.has("web_search") => None,
            Call::Server {
                runs_code: true, ..
            } if !self.features.has("code_execution") || !self.features.has("server_tools") => None,
            Call::Server {
                runs_code: false, ..
            } if !self.features.has("web_fetch") => None,
            // A client without the advisor meets as many pauses, from another tool.
            Call::Advice { pause: true, .. } if !self.features.has("advisor") => {
                self.call(&Call::Search {
                    query: "pools".into(),
                    fails: false,
                    pause: true,
                })
            }
            Call::Server {
                runs_code,
                pause,
                is_slow,
            } => {
                let mut call = if runs_code {
                    code_execution()
                } else {
                    failed_fetch()
                };
                call.pause = pause;
                call.takes_ms = if is_slow { SLOW_MS } else { 0 };
                Some(Step::ServerTool(call))
            }
            Call::Advice {
                text,
                pause,
                is_slow,
                is_wordy,
            } => self.advisor.map(|plan| {
                let output_tokens = plan.max_tokens.filter(|_| is_wordy).map(|cap| cap + 500);
                let takes_ms = if is_slow { SLOW_MS } else { 0 };
                Step::Advisor(Advisor {
                    advice: Some(text),
                    pause,
                    takes_ms,
                    output_tokens,
                    ..Advisor::default()
                })
            }),
            Call::AdvisorError { code, pause } => self.advisor.map(|_| {
                Step::Advisor(Advisor {
                    error: Some(code.into()),
                    pause,
                    ..Advisor::default()
                })
            }),
            Call::Tool { name, input } => self.features.has("tools").then(|| {
                let fits = self.spend(json!(input).to_string().len());
                Step::Tool(Tool {
                    name: name.into(),
                    input: if fits { input } else { Map::new() },
                })
            }),
            Call::Search {
                query,
                fails,
                pause,
            } => {
                let page = SearchResult {
                    title: "A page".into(),
                    url: "https://example.com/".into(),
                };
                let (results, error) = if fails {
                    (Vec::new(), Some("unavailable".into()))
                } else {
                    (vec![page], None)
                };
                let query = if self.spend(json!(query).to_string().len()) {
                    query
                } else {
                    "pools".into()
                };
                Some(Step::WebSearch(WebSearch {
                    query,
                    results,
                    error,
                    takes_ms: 0,
                    pause,
                }))
            }
        }
    }

    pub(super) fn end(&mut self, ending: &Ending, may_fail: bool, steps: &mut Vec<Step>) {
        let stop = |reason: &str| Step::Stop(reason.into());
        match ending {
            Ending::Say(text) => steps.push(Step::Say(self.output(text))),
            Ending::Nothing => {}
            Ending::ExplainedRefusal if may_fail => steps.push(Step::Refusal(Refusal {
                category: Some("cyber".into()),
                explanation: Some("It could do harm.".into()),
                model: None,
            })),
            Ending::NewReason if may_fail => {
                steps.extend([Step::Say("Done.".into()), stop("future_reason")])
            }
            Ending::OutOfTokens(text) => {
                steps.extend([Step::Say(self.output(text)), stop("max_tokens")])
            }
            Ending::CutCall(reason) if may_fail && self.features.has("tools") => {
                let input = object(json!({ "path": "build/output" })).unwrap_or_default();
                steps.extend([
                    Step::Tool(Tool {
                        name: "run".into(),
                        input,
                    }),
                    stop(reason),
                ]);
            }
            Ending::Refusal if may_fail => {
                steps.extend([Step::Say("I can't help".into()), stop("refusal")])
            }
            Ending::Error(status) if may_fail => {
                steps.extend([Step::Fail(fail(*status, 1)), Step::Say("Done.".into())])
            }
            Ending::ExplainedRefusal
            | Ending::NewReason
            | Ending::CutCall(_)
            | Ending::Refusal
            | Ending::Error(_) => steps.push(Step::Say("Done.".into())),
        }
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let fits = self.output_bytes + bytes <= OUTPUT_BYTES;
        self.output_bytes += if fits { bytes } else { 0 };
        fits
    }

    fn output(&mut self, text: &str) -> String {
        let room = OUTPUT_BYTES.saturating_sub(self.output_bytes).max(20);
        let kept = &text[..text.floor_char_boundary(room)];
        self.output_bytes += kept.len();
        kept.into()
    }
}

/// A pause must add something to the history that a client is bound to keep.
fn can_pause_after(step: &Step) -> bool {
    match step {
        // The API refuses a request that ends in whitespace.
        Step::Say(text) => !text.is_empty() && text.trim_end() == text,
        Step::ServerTool(call) => !call.pause,
        Step::Advisor(call) => !call.pause,
        Step::WebSearch(call) => !call.pause,
        _ => false,
    }
}

fn run_tool() -> Step {
    Step::Tool(Tool {
        name: "run".into(),
        input: Map::new(),
    })
}

fn code_execution() -> ServerTool {
    let result = json!({ "type": "bash_code_execution_result", "stdout": "42\n", "stderr": "", "return_code": 0, "content": [] });
    ServerTool {
        name: "bash_code_execution".into(),
        input: object(json!({ "command": "echo 42" })).unwrap_or_default(),
        result: Some(result),
        ..ServerTool::default()
    }
}

fn failed_fetch() -> ServerTool {
    ServerTool {
        name: "web_fetch".into(),
        input: object(json!({ "url": "https://example.com/gone" })).unwrap_or_default(),
        error: Some("url_not_accessible".into()),
        ..ServerTool::default()
    }
}

fn fail(status: u16, times: u32) -> Fail {
    // Waits are real, so only one status asks for one that is long enough to judge.
    let retry_after_ms = is_transient(status).then_some(if status == 503 { 150 } else { 1 });
    Fail {
        status,
        times,
        retry_after_ms,
        should_retry: None,
        error_code: None,
        message: None,
    }
}
