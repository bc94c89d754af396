//! A small chat program with one tool. It reads a prompt from each line of stdin, and is correct unless it is given
//! the name of a bug. Other names give it another correct style.

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::wire::{self, Failure};

pub struct App {
    traits: Vec<String>,
    history: Vec<Value>,
}

pub fn main(traits: &str) -> ExitCode {
    let mut app = App {
        traits: traits.split(',').map(String::from).collect(),
        history: Vec::new(),
    };
    if app.is("noisy") {
        let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
        let letters = nanos
            .to_string()
            .bytes()
            .rev()
            .map(|digit| char::from(digit + 49))
            .collect::<String>();
        eprintln!("[{nanos}] started in scratch/{letters}");
    }
    for prompt in std::io::stdin().lines() {
        let start = app.history.len();
        app.history
            .push(json!({ "role": "user", "content": prompt.unwrap() }));
        let mut outcome = app.turn();
        if outcome.is_err() && app.is("restarts-turn") {
            app.history.truncate(start + 1);
            outcome = app.turn();
        }
        if app.is("prints-status") {
            let status = outcome
                .as_ref()
                .map_or_else(|failure| failure.status, |()| 200);
            println!("{}", json!({ "status": status }));
        }
        let Err(failure) = outcome else { continue };
        if app.is("exits") {
            return ExitCode::FAILURE;
        }
        if app.is("hangs") && failure.status == 401
            || app.is("hangs-on-a-break") && failure.status == 0
            || app.is("backs-off") && failure.is_transient()
        {
            std::thread::sleep(Duration::from_secs(600));
        }
        let has_reported = app.is("prints-status") && failure.status >= 400;
        if app.is("terse") {
            println!("!");
        } else if !app.is("swallows-errors") && !has_reported {
            println!("Sorry, that did not work: {}", failure.reason);
        }
        if app.is("drops-only-last") {
            app.history.pop();
        } else if app.is("keeps-what-it-showed") && !failure.partial.is_empty() {
            app.history
                .push(json!({ "role": "assistant", "content": failure.partial }));
        } else {
            app.history.truncate(start);
        }
    }
    ExitCode::SUCCESS
}

impl App {
    pub fn is(&self, name: &str) -> bool {
        self.traits.iter().any(|known| known == name)
    }

    fn turn(&mut self) -> Result<(), Failure> {
        loop {
            let reply = self.ask()?;
            let mut content = reply["content"].as_array().unwrap().clone();
            let stop = reply["stop_reason"].as_str().unwrap_or("end_turn");
            let has_call = content.iter().any(|block| block["type"] == "tool_use");
            let carries_on = match stop {
                "max_tokens" if has_call => {
                    self.is("runs-cut-calls") || self.is("declines-cut-calls")
                }
                "max_tokens" => self.is("ignores-max-tokens") || self.is("continues"),
                "refusal" => has_call && self.is("runs-refused-calls"),
                _ => !content.is_empty() || self.is("ignores-empty"),
            };
            if !carries_on {
                return Err(Failure::of(200, stop));
            }
            self.show(&content);
            let results = if stop == "max_tokens" && self.is("declines-cut-calls") {
                decline(&mut content)
            } else {
                self.results(&content)
            };
            content.retain(|block| block["text"] != "");
            for text in content.iter_mut().filter_map(|block| block.get_mut("text")) {
                if self.is("trims-text") {
                    *text = text.as_str().unwrap().trim().into();
                }
            }
            if self.is("drops-advice") {
                content.retain(|block| block["type"] != "advisor_tool_result");
            }
            if !content.is_empty() {
                self.history
                    .push(json!({ "role": "assistant", "content": content }));
            }
            if !results.is_empty() {
                self.history
                    .push(json!({ "role": "user", "content": results }));
            } else if stop == "max_tokens" && self.is("continues") {
                self.history
                    .push(json!({ "role": "user", "content": "More." }));
            } else if stop != "pause_turn" || self.is("stops-at-pause") {
                return Ok(());
            }
        }
    }

    fn ask(&self) -> Result<Value, Failure> {
        let mut tools = vec![json!({ "name": "read", "input_schema": {
            "type": "object", "properties": { "path": { "type": "string" }, "lines": { "type": "integer" } }, "required": ["path"],
        } })];
        if self.is("advised") {
            tools.push(json!({ "type": "advisor_20260301", "name": "advisor", "model": "claude-opus-4-8", "max_uses": 2 }));
        }
        let body = json!({
            "model": "claude-sonnet-5", "max_tokens": 1000, "stream": !self.is("unstreamed"),
            "thinking": { "type": "adaptive", "display": "summarized" }, "tools": tools, "messages": self.history,
        });
        let mut attempts = 0;
        loop {
            attempts += 1;
            let outcome = wire::post(self, &body);
            let asks_again = match &outcome {
                Ok(reply) => reply["stop_reason"] == "refusal" && self.is("repeats-refusals"),
                Err(failure) if failure.is_transient() => {
                    self.is("retries") && attempts < 4 || self.is("retries-for-ever")
                }
                Err(_) => self.is("repeats-400s"),
            };
            if !asks_again {
                return outcome;
            }
        }
    }

    fn show(&self, content: &[Value]) {
        let texts = content.iter().filter_map(|block| block["text"].as_str());
        if self.is("boxed") {
            let characters = Vec::from_iter(texts.flat_map(str::chars));
            for line in characters.chunks(13) {
                println!("│\x1b[1m{}\x1b[0m│", String::from_iter(line));
            }
            return;
        }
        if self.is("limits-length") {
            println!("{:.42}", texts.collect::<String>());
            return;
        }
        if self.is("reads-first-block") && content[0]["type"] != "tool_use" {
            println!(
                "{}",
                content[0]["text"]
                    .as_str()
                    .expect("the first block is text")
            );
            return;
        }
        for advice in content
            .iter()
            .filter(|block| block["type"] == "advisor_tool_result" && self.is("expects-advice"))
        {
            println!(
                "advice: {}",
                advice["content"]["text"].as_str().expect("advice has text")
            );
        }
        let most = if self.is("shows-first-text") {
            1
        } else {
            usize::MAX
        };
        for text in content
            .iter()
            .filter_map(|block| block["text"].as_str())
            .take(most)
        {
            if self.is("interrupted") {
                // As if a slower response gave another thread the time to log.
                let is_late = content.len() > 1;
                let log = if is_late { "[log] saved\n" } else { "" };
                println!("{}", text.replace("ü", &format!("ü{log}")));
            } else if self.is("json") {
                let line = json!({ "answer": text, "error": null }).to_string();
                println!("{}", line.replace('ü', r"\u00fc"));
            } else if !self.is("live") {
                println!("{text}");
            }
        }
    }

    fn results(&self, content: &[Value]) -> Vec<Value> {
        let most = match (self.is("calls-come-first"), self.is("reads-two-blocks")) {
            (true, _) => 1,
            (_, true) => 2,
            _ => usize::MAX,
        };
        let calls = content
            .iter()
            .take(most)
            .filter(|block| block["type"] == "tool_use");
        let run = |call: &Value| {
            if let Ok(log) = std::env::var("CALL_LOG") {
                let earlier = std::fs::read_to_string(&log).unwrap_or_default();
                std::fs::write(log, format!("{earlier}{}\n", call["input"])).unwrap();
            }
            json!({ "type": "tool_result", "tool_use_id": call["id"], "content": "buy milk" })
        };
        calls.map(run).collect()
    }
}

/// Answers each call in words alone, with no `is_error`, and forgets the input that was cut.
fn decline(content: &mut [Value]) -> Vec<Value> {
    let calls = content
        .iter_mut()
        .filter(|block| block["type"] == "tool_use");
    let answer = |call: &mut Value| {
        call["input"] = json!({});
        json!({ "type": "tool_result", "tool_use_id": call["id"], "content": "1 validation error for read" })
    };
    calls.map(answer).collect()
}
