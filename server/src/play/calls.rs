//! Tool calls: which run at once, which stay pending, and how they end a response.
//! Every server tool goes through the same pausing and deferral here.

use mockvisor_script::program::{CallResult, Op, ServerCall};
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::step::SearchResult;
use mockvisor_script::text::did_you_mean;
use serde_json::{Map, Value, json};

use super::context::Context;
use super::ending::Truncation;
use super::player::Player;
use super::toolsets;
use crate::protocol::ids::{Digest, Stamp};
use crate::request::Request;
use crate::rules::Violation;

use crate::prompt::tokens;
use crate::protocol::block::{BlockKind, Family, kind_of, result_type};
use crate::protocol::fields::Fields;
use crate::protocol::json::WriteJson;
use crate::protocol::message::{Block, Content};
use crate::protocol::stop_reason::StopReason;
use crate::seal::Purpose;

/// How many server calls one request runs before the API pauses the turn. Batches allow more.
const SERVER_LOOP_LIMIT: usize = 10;

impl Player<'_> {
    /// Opens the response with the results that the history still lacks. True if it lacked any.
    pub(super) fn run_pending_calls(&mut self) -> bool {
        let pending = self.context.request.history.pending();
        for call in &pending {
            self.server_runs.show_counts();
            // Leave the call alone if a later `raw` block answers it, or shows that its code is still running.
            let refers_to_call = |op: &Op| matches!(op, Op::Raw(block) if block["tool_use_id"] == call.id || block["caller"]["tool_id"] == call.id);
            if self.cursor.program().ops[self.cursor.next()..]
                .iter()
                .any(refers_to_call)
            {
                continue;
            }
            // After a handoff, or with `in_order`, the call may be another entry's.
            let stamp = Stamp::read(call.id).filter(|stamp| {
                !stamp.forced
                    && (stamp.program == self.context.program
                        || stamp.turn == self.context.place.turn)
            });
            let programs = &self.context.script.0.programs;
            let rendered = self.context.rendered;
            let scripted = stamp.and_then(|stamp| {
                let written = programs.get(stamp.program)?.ops.get(stamp.step)?;
                Some(rendered.get(stamp.program, stamp.step, written))
            });
            match scripted {
                Some(Op::Server(scripted)) if scripted.name == call.name() => {
                    self.run_server_call(call.id, scripted)
                }
                _ if call.kind == BlockKind::McpToolUse => self.push_raw(&json!({
                    "type": "mcp_tool_result", "tool_use_id": call.id, "is_error": false,
                    "content": [{ "type": "text", "text": "ok" }],
                })),
                _ => self.run_server_call(call.id, &ServerCall::stock(call.name())),
            }
        }
        !pending.is_empty()
    }

    /// Plays calls that the model makes at once. `forced` ones are not the script's own.
    pub(super) fn play_calls(
        &mut self,
        steps: &[(usize, &Op)],
        forced: bool,
    ) -> Result<(), Violation> {
        let Context {
            request, in_batch, ..
        } = self.context;
        let one_at_a_time = request.takes_one_call_at_a_time();
        let mut server_calls = Vec::new();
        let mut awaits_client = false;
        for &(step, op) in steps {
            if awaits_client && one_at_a_time && !matches!(op, Op::Ping(_)) {
                self.note(
                    "Parallel tool use is off, so the other calls wait for the next request."
                        .into(),
                );
                self.cursor.put_back(step);
                break;
            }
            if !matches!(op, Op::Ping(_)) {
                self.cursor.begin(step);
            }
            match op {
                Op::Client(call) => {
                    // A toolset declares tools whose names we cannot see.
                    let declares = |name: &str| name == call.name || name.is_empty();
                    let mut tools = request.tools.iter();
                    if !tools.any(|tool| tool.runs_on_client() && declares(tool.name))
                        && !self.context.script.is_off_schema(self.context.program)
                    {
                        return Err(undeclared(request, &call.name));
                    }
                    let id = self.call_id("toolu", step, forced);
                    self.push_call("tool_use", &id, &call.name, &call.input);
                }
                Op::Server(call) => {
                    let id = self.call_id("srvtoolu", step, forced);
                    self.push_call("server_tool_use", &id, &call.name, &call.input);
                    server_calls.push((id, call));
                }
                Op::Raw(block) => self.push_raw(block),
                _ => self.play_step(step, op),
            }
            if self.ending.has_come() {
                return Ok(());
            }
            awaits_client |= op.is_client_call();
        }

        if awaits_client {
            self.ending.stop(StopReason::ToolUse);
            if !forced {
                self.play_trailing_steps();
            }
        } else if server_calls.iter().any(|(_, call)| call.pause) {
            self.ending.stop(StopReason::PauseTurn);
        } else if !server_calls.is_empty()
            && self.server_runs.total() >= SERVER_LOOP_LIMIT
            && !in_batch
        {
            self.note(format!(
                "The turn paused by itself after {SERVER_LOOP_LIMIT} server calls, as the API's does."
            ));
            self.ending.stop(StopReason::PauseTurn);
        } else {
            for (id, call) in &server_calls {
                self.run_server_call(id, call);
            }
        }
        Ok(())
    }

    fn play_trailing_steps(&mut self) {
        let program = self.cursor.program();
        let call_step = self.cursor.playing();
        while let Some(step) = program.trailing_op(self.cursor.next()) {
            let op = &program.ops[step];
            self.cursor.take(step);
            // This `stop` cut the call in the previous response. The call has now been played whole, so skip the
            // stop.
            if self.context.request.passed_stop() == Some(step) {
                continue;
            }
            self.play_step(step, op);
            if let Op::Stop(reason) = op
                && reason.is_out_of_room()
            {
                let whole_blocks = self.output.blocks().len().saturating_sub(1);
                let truncation = Truncation {
                    step: call_step,
                    whole_blocks,
                    stop_step: Some(step),
                };
                self.ending.stop_inside_a_block(reason.clone(), truncation);
                self.leave_last_call_half_written();
            }
        }
    }

    pub(super) fn call_id(&self, prefix: &str, step: usize, forced: bool) -> String {
        let stamp = Stamp {
            turn: self.context.place.turn,
            program: self.context.program,
            step,
            forced,
        };
        // Several calls may be added ahead of one step, and each needs an id of its own.
        let salt = match self.output.blocks().len() {
            earlier @ 1.. if forced => self.context.conversation.with_number(earlier as u64),
            _ => self.context.conversation,
        };
        stamp.id(prefix, salt)
    }

    pub(super) fn push_call(
        &mut self,
        kind: &str,
        id: &str,
        name: &str,
        input: &Map<String, Value>,
    ) {
        let mut block = Fields::new(kind)
            .with("id", id)
            .with("name", name)
            .with("input", input.clone());
        let needed =
            tokens::CALL + tokens::of_bytes(self.context.model, json_length(&block["input"]));
        let room = self.counter.room();
        self.counter.produce(needed);
        let is_client_call = block.kind() == BlockKind::ToolUse;
        if is_client_call {
            block.set("caller", json!({ "type": "direct" }));
            if let Some(toolset) = toolsets::holding(self.context.request, name) {
                block.set("toolset_name", toolset);
            }
        }
        if needed <= room {
            self.push(Content::Other(block));
            return;
        }
        self.run_out_of_tokens();
        if is_client_call && room > 0 {
            self.push(Content::Other(block));
            self.leave_last_call_half_written();
        }
    }

    /// The stream stops inside the first value, so no key of the input is complete.
    fn leave_last_call_half_written(&mut self) {
        let Some(block) = self.output.blocks_mut().last_mut() else {
            return;
        };
        let Content::Other(call) = &mut block.content else {
            return;
        };
        let Some(input) = call
            .get_mut("input")
            .and_then(Value::as_object_mut)
            .map(std::mem::take)
        else {
            return;
        };
        let written = input.iter().next().map_or(String::new(), |(key, value)| {
            let text = value.as_str().map_or(String::new(), |text| {
                let half = json!(text[..text.floor_char_boundary(text.len() / 2)]).to_string();
                half[..half.len() - 1].to_owned()
            });
            format!("{{{}: {text}", json!(key))
        });
        block.partial.get_or_insert(written);
    }

    /// A `raw` block plays as written. Its tokens are counted as for any other block of its type.
    fn push_raw(&mut self, block: &Value) {
        let kind = kind_of(block);
        if kind.family() == Family::Thinking {
            self.extend_run_of_thinking();
        }
        let size = |part: &Value| part.as_str().map_or_else(|| json_length(part), str::len);
        if kind.family() == Family::ServerResult {
            self.begin_server_run();
            if kind == BlockKind::AdvisorToolResult {
                self.bill_raw_advice(&block["content"]);
            }
            self.push_result(block.clone().into(), size(&block["content"]));
        } else {
            let produced = ["text", "thinking", "input"]
                .iter()
                .find_map(|key| block.get(key))
                .unwrap_or(block);
            self.counter
                .produce(tokens::of_bytes(self.context.model, size(produced)));
            self.push(Content::Other(block.clone().into()));
        }
    }

    fn begin_server_run(&mut self) {
        if self.counter.has_output() {
            self.counter.end_call();
        }
    }

    fn run_server_call(&mut self, id: &str, call: &ServerCall) {
        self.begin_server_run();
        let name = call.name.as_str();
        let earlier_uses = self.server_runs.start(name);
        let salt = Digest::default().with(id);

        let outcome = if self.is_past_max_uses(name, earlier_uses) {
            self.note(format!(
                "The call of `{name}` is past the tool's `max_uses`."
            ));
            Err("max_uses_exceeded")
        } else {
            let outcome = match &call.outcome {
                CallResult::Advice(scripted) => self
                    .consult(scripted, salt)
                    .map(|(content, said)| (content, Some(said))),
                CallResult::Pages(pages) => Ok((self.search_results(pages, salt), None)),
                CallResult::Content(content) => Ok((content.clone(), None)),
                CallResult::Error(code) => Err(code.as_str()),
            };
            self.output.wait(call.takes_ms);
            outcome
        };
        let kind = result_type(name);
        let (content, advice) = outcome.unwrap_or_else(|code| {
            (
                json!({ "type": format!("{kind}_error"), "error_code": code }),
                None,
            )
        });
        let bytes = advice
            .as_ref()
            .map_or_else(|| json_length(&content), |advice| advice.text.len());
        let mut block = Fields::new(kind)
            .with("tool_use_id", id)
            .with("content", content);
        if name.starts_with("web_") {
            block.set("caller", json!({ "type": "direct" }));
        }
        self.push_result(block, bytes).advice = advice;
    }

    fn push_result(&mut self, block: Fields, bytes: usize) -> &mut Block {
        self.server_runs.bill(&block);
        self.counter
            .read_result(tokens::of_result(self.context.model, bytes));
        self.push(Content::Other(block))
    }

    fn search_results(&self, pages: &[SearchResult], salt: Digest) -> Value {
        let result = |page: &SearchResult| {
            let sealed =
                self.context
                    .fake
                    .sealer
                    .seal(Purpose::Opaque, &page.title, salt.with(&page.url));
            json!({
                "type": "web_search_result", "title": page.title, "url": page.url,
                "encrypted_content": sealed, "page_age": null,
            })
        };
        pages.iter().map(result).collect()
    }
}

fn json_length(value: &Value) -> usize {
    value.to_json().len()
}

fn undeclared(request: &Request, name: &str) -> Violation {
    let client_tools = request.tools.iter().filter(|tool| tool.runs_on_client());
    let declared: Vec<&str> = client_tools.map(|tool| tool.name).collect();
    let message = format!(
        "mockvisor: the script calls the tool `{name}`, which the request does not declare. It declares: [{}].{} \
         If the call is meant, set `off_schema: true`.",
        declared.join(", "),
        did_you_mean(name, declared.iter().copied())
    );
    Violation::new(RuleId::ScriptToolUndeclared, "", message)
}
