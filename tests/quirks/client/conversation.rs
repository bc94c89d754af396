//! The client's loop: history, tools, pauses, retries and the report.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::blocks::*;
use super::request::{ADVISOR_BETA, Request};
use super::stream::Assembly;
use super::{ClientResult, Failure, Habits, http};

pub enum Next {
    RunTools,
    Resume,
    Stop,
}

/// What a turn has gathered so far.
#[derive(Default)]
pub struct Turn {
    pub number: usize,
    pub replies: Vec<Value>,
    calls: Vec<Value>,
    failures: u64,
}

impl Turn {
    pub fn last(&self) -> &Value {
        self.replies.last().unwrap_or(&Value::Null)
    }

    pub fn stop_reason(&self) -> &str {
        text(&self.last()["stop_reason"])
    }

    pub fn last_has(&self, kind: &str) -> bool {
        content(self.last())
            .iter()
            .any(|block| block["type"] == kind)
    }

    pub fn count(&self, stop_reason: &str) -> usize {
        self.replies
            .iter()
            .filter(|reply| reply["stop_reason"] == stop_reason)
            .count()
    }

    pub fn next(&self) -> Next {
        match self.stop_reason() {
            "tool_use" => Next::RunTools,
            "pause_turn" => Next::Resume,
            _ => Next::Stop,
        }
    }

    /// Goes on as it should, but gives up where the condition holds.
    pub fn stop_if(&self, condition: bool) -> Next {
        if condition { Next::Stop } else { self.next() }
    }

    fn report(&self, end: &ClientResult<()>) -> Value {
        let usage: Vec<_> = self.replies.iter().map(|reply| &reply["usage"]).collect();
        let advice: Vec<_> = blocks(&self.replies)
            .filter(|b| is_advice(b))
            .map(|b| &b["content"])
            .collect();
        let all_iterations = || usage.iter().flat_map(|usage| iterations(usage));
        let executor = all_iterations().rfind(|entry| entry["type"] != "advisor_message");
        let mut report = json!({
            "outcome": "completed",
            "stop_reason": self.last()["stop_reason"],
            "text": joined_text(&self.replies),
            "tool_calls": self.calls,
            "advice": advice,
            "usage": usage,
            "stop_details": self.last()["stop_details"],
            "citations": blocks(&self.replies).flat_map(|b| list(&b["citations"])).collect::<Vec<_>>(),
            "context_tokens": executor.map(|entry| input_tokens(entry) + number(&entry["output_tokens"])),
            "billed": totals(all_iterations()),
        });
        if let Err(failure) = end {
            report["outcome"] = "error".into();
            report["error"] =
                json!({"status": failure.status, "type": failure.kind, "message": failure.message});
        }
        report
    }
}

fn iterations(usage: &Value) -> &[Value] {
    usage["iterations"]
        .as_array()
        .map_or(std::slice::from_ref(usage), Vec::as_slice)
}

pub fn input_tokens(usage: &Value) -> u64 {
    [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ]
    .iter()
    .map(|key| number(&usage[key]))
    .sum()
}

pub fn totals<'a>(entries: impl Iterator<Item = &'a Value>) -> Value {
    let (input, output) = entries.fold((0, 0), |(input, output), entry| {
        (
            input + input_tokens(entry),
            output + number(&entry["output_tokens"]),
        )
    });
    json!({"input_tokens": input, "output_tokens": output})
}

/// Thinking that led to nothing may be kept or dropped.
fn drop_last_thoughts(history: &mut Vec<Value>) {
    while let Some(last) = history
        .last_mut()
        .filter(|last| last["role"] == "assistant")
    {
        let Value::Array(blocks) = &mut last["content"] else {
            return;
        };
        while blocks
            .pop_if(|block| text(&block["type"]).ends_with("thinking"))
            .is_some()
        {}
        if !blocks.is_empty() {
            return;
        }
        history.pop();
    }
}

pub fn drop_unanswered_calls(history: &mut Vec<Value>) {
    let ids = [pending_calls(history), unanswered(history, "tool_use")].concat();
    drop_blocks(history, |block| ids.contains(&block["id"]));
}

pub fn drop_refused_blobs(history: &mut Vec<Value>, failure: &Failure) {
    if failure.status == Some(400) && failure.message.contains("Advisor tool result") {
        drop_pairs(history, is_redacted_advice);
    }
}

pub fn turn_boundary(history: &[Value], keep: usize) -> usize {
    let latest = history.len().saturating_sub(keep);
    history
        .iter()
        .take(latest + 1)
        .rposition(starts_turn)
        .unwrap_or_default()
}

/// What the server holds for us.
struct Thread {
    last_id: Value,
    fixed: Value,
    messages: Vec<Value>,
}

pub struct Conversation<'a> {
    habits: &'a Habits,
    case: &'a Value,
    history: Vec<Value>,
    thread: Option<Thread>,
    has_failed: bool,
}

impl<'a> Conversation<'a> {
    pub fn play(habits: &'a Habits, case: &'a Value) -> Vec<Value> {
        let mut conversation = Self {
            habits,
            case,
            history: Vec::new(),
            thread: None,
            has_failed: false,
        };
        let mut reports = Vec::new();
        for (number, asked) in list(&case["turns"]).iter().enumerate() {
            let mut turn = Turn {
                number,
                ..Turn::default()
            };
            let end = conversation.play_turn(asked, &mut turn);
            let mut report = turn.report(&end);
            habits
                .on_report
                .iter()
                .for_each(|edit| edit(&mut report, &turn));
            reports.push(report);
            conversation.has_failed = end.is_err();
            match end {
                Ok(()) => {}
                Err(failure) if case["continue_after_error"] == true => {
                    (habits.recover)(&mut conversation.history, &failure)
                }
                Err(_) => break,
            }
        }
        reports
    }

    fn play_turn(&mut self, asked: &Value, turn: &mut Turn) -> ClientResult<()> {
        let habits = self.habits;
        let mut late_results = Vec::new();
        if habits.runs_left_over_calls.is_some() {
            late_results = self.run_tools(&self.history.last().cloned().unwrap_or_default(), turn);
        }
        if late_results.is_empty() {
            (habits.tidy)(&mut self.history);
            if habits.drops_last_thoughts {
                drop_last_thoughts(&mut self.history);
            }
        } else if habits.runs_left_over_calls == Some(true) {
            self.history
                .push(message("user", std::mem::take(&mut late_results)));
            // The fake may have no answer for this.
            let _ = self.send_with_retries(asked, turn);
        }
        if let Some(keep) = asked["compact"]["keep_last"].as_u64() {
            self.history
                .drain(..(habits.compact_from)(&self.history, keep as usize));
        }
        self.history.push(message(
            "user",
            [
                list(&asked["documents"]),
                &[text_block(text(&asked["user"]))],
                &late_results,
            ]
            .concat(),
        ));
        if let Some(prefill) = asked["prefill"].as_str() {
            self.history
                .push(message("assistant", vec![text_block(prefill)]));
        }

        let mut reminder = asked["reminder"].as_str();
        for _ in 0..number(&self.case["max_requests"]) {
            let reply = self.send_with_retries(asked, turn)?;
            let kept: Vec<_> = content(&reply)
                .iter()
                .filter(|b| (habits.worth_keeping)(b))
                .cloned()
                .collect();
            if !kept.is_empty() {
                self.history.push(message("assistant", kept));
            }
            turn.replies.push(reply);
            match (habits.next)(turn) {
                Next::Stop => break,
                Next::Resume => {}
                Next::RunTools => {
                    let mut results = self.run_tools(&turn.last().clone(), turn);
                    results.extend(
                        reminder
                            .take_if(|_| (habits.may_remind)(&self.history))
                            .map(text_block),
                    );
                    self.history.push(message("user", results));
                }
            }
        }
        Ok(())
    }

    fn run_tools(&self, reply: &Value, turn: &mut Turn) -> Vec<Value> {
        let calls: Vec<_> = content(reply)
            .iter()
            .filter(|b| b["type"] == "tool_use")
            .cloned()
            .collect();
        let run = |call: Value| {
            turn.calls
                .push(json!({"name": call["name"], "input": call["input"]}));
            let tool = list(&self.case["tools"])
                .iter()
                .find(|tool| tool["name"] == call["name"]);
            let content = tool.map(|tool| match tool.get("image") {
                Some(image) => json!([text_block(text(&tool["result"])), image]),
                None => tool["result"].clone(),
            });
            json!({"type": "tool_result", "tool_use_id": call["id"], "content": content})
        };
        calls.into_iter().map(run).collect()
    }

    fn send_with_retries(&mut self, asked: &Value, turn: &mut Turn) -> ClientResult<Value> {
        let habits = self.habits;
        let mut partial = Vec::new();
        let (mut attempt, mut follows_break) = (0, false);
        loop {
            let mut request = Request {
                follows_break,
                ..self.request(asked, turn, attempt)
            };
            habits.on_request.iter().for_each(|edit| edit(&mut request));
            (habits.validate)(&request)?;
            let mut assembly = Assembly::new();
            match self.send(&request, &mut assembly) {
                Ok(()) => {
                    let mut reply = assembly.message;
                    let mut messages = request.messages.clone();
                    messages.push(message("assistant", content(&reply).to_vec()));
                    self.thread = Some(Thread {
                        last_id: reply["id"].clone(),
                        fixed: request.fixed_for_a_thread(),
                        messages,
                    });
                    list_mut(&mut reply["content"]).splice(..0, partial);
                    (habits.on_reply)(&mut reply, &request)?;
                    return Ok(reply);
                }
                Err(failure)
                    if habits.drops_stale_thinking
                        && failure
                            .message
                            .contains("bound to a different conversation") =>
                {
                    drop_blocks(&mut self.history, |block| {
                        text(&block["type"]).ends_with("thinking")
                    });
                    continue;
                }
                Err(failure)
                    if self.thread.is_some() && failure.message.contains("previous_message_id") =>
                {
                    self.thread = None;
                    continue;
                }
                Err(failure) => {
                    let spent = (habits.retries_used)(&request, &failure)
                        >= number(&self.case["max_retries"]);
                    if spent || !(habits.retries)(&failure) {
                        return Err(failure);
                    }
                    if habits.keeps_partial {
                        partial.extend_from_slice(content(&assembly.message));
                    }
                    let so_far = joined_text(std::slice::from_ref(&assembly.message));
                    if habits.asks_for_the_rest
                        && !so_far.trim().is_empty()
                        && pending_calls(&self.history).is_empty()
                    {
                        self.history
                            .push(message("assistant", vec![text_block(&so_far)]));
                        let ask =
                            format!("You were cut off after this: {so_far}\nGo on from there.");
                        self.history.push(message("user", vec![text_block(&ask)]));
                    }
                    follows_break = failure.broken;
                    sleep((habits.backoff)(&failure));
                }
            }
            attempt += 1;
            turn.failures += 1;
        }
    }

    fn request(&self, asked: &Value, turn: &Turn, attempt: u64) -> Request {
        let case = self.case;
        let mut settings = json!({
            "model": asked["model"].as_str().unwrap_or(text(&case["model"])),
            "max_tokens": case["max_tokens"],
            "stream": case["stream"],
            "system": case["system"],
            "thinking": case["thinking"],
            "context_management": case["context_management"],
            "fallbacks": case["fallbacks"],
            "container": turn.last()["container"]["id"],
            "tool_choice": if turn.replies.is_empty() { &asked["tool_choice"] } else { &Value::Null },
        });
        settings
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        for (key, value) in case["parameters"].as_object().into_iter().flatten() {
            settings[key] = value.clone();
        }

        let mut tools = list(&case["tools"]).to_vec();
        for tool in &mut tools {
            remove(tool, "result");
            remove(tool, "image");
        }
        tools.extend_from_slice(list(&case["server_tools"]));
        tools.extend(
            asked["advisor"]
                .is_object()
                .then(|| asked["advisor"].clone()),
        );

        let mut messages = self.history.clone();
        if case["cache"] == true
            && let Some(latest) = messages
                .iter_mut()
                .rfind(|message| message["role"] == "user")
        {
            latest["content"][0]["cache_control"] = json!({"type": "ephemeral"});
        }
        let asked_betas = list(&case["betas"])
            .iter()
            .map(|beta| &*text(beta).to_owned().leak());
        let needs_beta = asked["advisor"].is_object() || blocks(&messages).any(is_advisor_block);
        Request {
            path: "/v1/messages",
            headers: vec![
                ("x-api-key", text(&case["api_key"]).into()),
                ("anthropic-version", "2023-06-01".into()),
            ],
            betas: needs_beta
                .then_some(ADVISOR_BETA)
                .into_iter()
                .chain(asked_betas)
                .collect(),
            settings,
            tools,
            messages,
            turn: turn.number,
            round: turn.replies.len(),
            attempt,
            failures: turn.failures,
            follows_break: false,
            follows_failed_turn: self.has_failed,
        }
    }

    /// Continues the thread if the request only adds to it, and otherwise starts a new one.
    fn threaded(&self, request: &Request) -> Request {
        let fixed = request.fixed_for_a_thread();
        let mut request = request.clone();
        request.betas.push("message-threads-2026-08-12");
        request.settings["thread"] = match &self.thread {
            Some(thread)
                if thread.fixed == fixed && request.messages.starts_with(&thread.messages) =>
            {
                request.tools.clear();
                remove(&mut request.settings, "system");
                request.messages.drain(..thread.messages.len());
                json!({"type": "continue", "previous_message_id": thread.last_id})
            }
            _ => json!({"type": "create"}),
        };
        request
    }

    fn send(&self, request: &Request, assembly: &mut Assembly) -> ClientResult<()> {
        let threaded = (self.case["threads"] == true).then(|| self.threaded(request));
        let request = threaded.as_ref().unwrap_or(request);
        let timeout = Duration::from_millis(number(&self.case["timeout_ms"]));
        let response = http::post(self.habits, text(&self.case["base_url"]), request, timeout)
            .map_err(Failure::broken)?;
        let body = (self.habits.decode)(&response.reads);
        if response.status != 200 {
            let header = |name: &str| response.headers.get(name);
            let wait = |name, per_second: f64| {
                Some(Duration::from_secs_f64(
                    header(name)?.parse::<f64>().ok()? / per_second,
                ))
            };
            return Err(Failure {
                status: Some(response.status),
                should_retry: header("x-should-retry").map(|value| value == "true"),
                retry_after: wait("retry-after", 1.0),
                retry_after_ms: wait("retry-after-ms", 1000.0),
                ..Failure::from_envelope(&serde_json::from_str(&body).unwrap_or_default())
            });
        }
        if request.is_streamed() {
            return assembly.read(self.habits, &body);
        }
        response.end.map_err(Failure::broken)?;
        assembly.message = serde_json::from_str(&body).map_err(Failure::broken)?;
        Ok(())
    }
}
