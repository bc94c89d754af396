//! One consultation: the advisor's window, rate limit, cache and cap, and the form of its answer.

use mockvisor_script::models::Model;
use mockvisor_script::settings::MaxUses;
use mockvisor_script::step::Advisor;
use serde_json::{Value, json};

use super::context::Context;
use super::player::Player;
use crate::prompt::{cache_keys, tokens};
use crate::protocol::ADVISOR;
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::protocol::message::Advice;
use crate::protocol::stop_reason::StopReason;
use crate::protocol::usage::{Iteration, IterationKind, Tokens};
use crate::seal::Purpose;
use crate::state::cache::{Prefix, Ttl};

impl<'a> Player<'a> {
    /// The advisor's model and its tool definition. With `assume_tools` there is no definition, so the executor's
    /// model is used.
    fn advisor(&self) -> (&'a Model, &'a Json<'a>) {
        let Context {
            fake,
            request,
            model,
            ..
        } = self.context;
        let tool = request.advisor().map_or(&Json::Null, |tool| tool.json);
        (
            tool.text("model")
                .and_then(|name| fake.models.get(name))
                .unwrap_or(model),
            tool,
        )
    }

    /// Whether a server call is past its tool's `max_uses`, after `earlier` ones in this request.
    ///
    /// The specification counts the advisor's calls per request, and the newest page per turn.
    pub(super) fn is_past_max_uses(&mut self, name: &str, earlier: u64) -> bool {
        let Context {
            request, script, ..
        } = self.context;
        let Some(most) = request
            .server_tool(name)
            .and_then(|tool| tool.json.count("max_uses"))
        else {
            return false;
        };
        if earlier >= most || name != ADVISOR || earlier + self.consultations_in_turn() < most {
            return earlier >= most;
        }
        let is_per_turn = script.file().max_uses == MaxUses::PerTurn;
        if !is_per_turn {
            self.note(
                "This consultation is within `max_uses` for the request, but past it for the turn, which is how \
                 the vendor's newest page counts. To play that reading, set `max_uses: per_turn` in the script.".into(),
            );
        }
        is_per_turn
    }

    /// How many consultations the history has since the user last sent anything but tool results.
    fn consultations_in_turn(&self) -> u64 {
        let history = &self.context.request.history;
        let turn = history.messages.iter().rev().take_while(|message| {
            !message.from_user
                || history
                    .blocks_of(message)
                    .all(|block| block.family == Family::ClientResult)
        });
        let blocks = turn.flat_map(|message| history.blocks_of(message));
        blocks
            .filter(|block| block.kind == BlockKind::AdvisorToolResult)
            .count() as u64
    }

    /// The result's `content` and what it says, or an error code.
    pub(super) fn consult(
        &mut self,
        scripted: &Advisor,
        salt: Digest,
    ) -> Result<(Value, Advice), &'static str> {
        let (advisor, tool) = self.advisor();
        let input = self.counter.transcript() + tokens::ADVISOR_PROMPT;
        if input > advisor.context {
            self.note(format!(
                "The transcript of {input} tokens is over the window of {}.",
                advisor.id
            ));
            return Err("prompt_too_long");
        }
        let limit = self.context.script.rate_limit(advisor);
        let now_ms = self.context.state.now_ms + self.output.elapsed_ms();
        if let Err(exceeded) = self
            .effects
            .limiter
            .admit(&advisor.id, limit, input, now_ms)
        {
            self.note(exceeded.sentence(&advisor.id));
            return Err("too_many_requests");
        }

        let mut text = scripted.advice.clone().unwrap_or_default();
        let wanted = scripted
            .output_tokens
            .unwrap_or(tokens::of_bytes(advisor, text.len()));
        let cap = tool.count("max_tokens");
        let reached = Some(cap.unwrap_or(advisor.output)).filter(|limit| wanted > *limit);
        if let Some(limit) = reached {
            text.truncate(text.floor_char_boundary((text.len() as u64 * limit / wanted) as usize));
            // The API tells of the cut only where the tool has set the limit.
            if cap.is_some() {
                text.push_str(&format!(
                    "\n\n[Advisor output truncated at max_tokens={limit}.]"
                ));
                self.note("The advisor tool's `max_tokens` cut the advice.".into());
            } else {
                self.note(format!(
                    "The output limit of {} cut the advice.",
                    advisor.id
                ));
            }
        }
        let used = Tokens {
            output: reached.unwrap_or(wanted),
            ..self.split_advisor_prompt(input, now_ms)
        };
        self.effects
            .limiter
            .charge(&advisor.id, limit, used, now_ms);
        self.counter.add_call(Iteration {
            tokens: used,
            kind: IterationKind::Advisor,
            model: Some(advisor.id.clone()),
        });

        let mut content = if advisor.redacts_advice {
            let purpose = if scripted.unreadable {
                Purpose::Opaque
            } else {
                Purpose::Advice
            };
            let sealed = self.context.fake.sealer.seal(purpose, &text, salt);
            json!({ "type": "advisor_redacted_result", "encrypted_content": sealed })
        } else {
            json!({ "type": "advisor_result", "text": text })
        };
        if cap.is_some() {
            let reason = if reached.is_some() {
                StopReason::MaxTokens
            } else {
                StopReason::EndTurn
            };
            content["stop_reason"] = reason.as_str().into();
        }
        Ok((
            content,
            Advice {
                text,
                late: scripted.late,
            },
        ))
    }

    /// Divides the advisor's input into cached and uncached tokens. A call can read only what the previous call
    /// wrote, so one call without `caching` makes the next one miss.
    fn split_advisor_prompt(&mut self, input: u64, now_ms: u64) -> Tokens {
        let Context { prompt, state, .. } = self.context;
        let (advisor, tool) = self.advisor();
        let Some(ttl) = tool.get("caching").map(Ttl::of) else {
            return Tokens {
                input,
                ..Tokens::default()
            };
        };
        let digests = self.output.read(.., &self.context.fake.sealer, |output| {
            cache_keys::advisor_prefixes(prompt, output, advisor)
        });
        let previous = digests.previous.map(|digest| Prefix {
            digest,
            tokens: 0,
            mark: None,
        });
        let current = Prefix {
            digest: digests.current,
            tokens: input,
            mark: Some(ttl),
        };
        let prefixes: Vec<Prefix> = previous.into_iter().chain([current]).collect();
        state.cache.split(
            &prefixes,
            input,
            advisor.cache_minimum,
            now_ms,
            &mut self.effects.cache_writes,
        )
    }

    pub(super) fn bill_raw_advice(&mut self, content: &Value) {
        let (advisor, _) = self.advisor();
        if let Some(said) = content["text"]
            .as_str()
            .or(content["encrypted_content"].as_str())
        {
            let input = self.counter.transcript() + tokens::ADVISOR_PROMPT;
            let used = Tokens {
                input,
                output: tokens::of_bytes(advisor, said.len()),
                ..Tokens::default()
            };
            self.counter.add_call(Iteration {
                tokens: used,
                kind: IterationKind::Advisor,
                model: Some(advisor.id.clone()),
            });
        }
    }
}
