//! Checks one step, and turns it into the op that plays it.

use serde_json::{Map, Value};

use super::program::{CallResult, Op, ServerCall};
use super::step::{ADVISOR_ERRORS, Advisor, Break, Cut, CutOptions, Fail, Spot, Step};
use crate::api::stop_reason::StopReason;
use crate::api::{ADVISOR, WEB_SEARCH};
use crate::limits::MAX_WAIT_MS;
use crate::text::did_you_mean;

/// Checks a step that holds no others.
pub(super) fn compile(step: &Step) -> Result<Op, String> {
    let server = |name: &str, input, outcome, takes_ms, pause| {
        let takes_ms = wait(takes_ms)?;
        Ok::<_, String>(Op::Server(ServerCall {
            name: name.into(),
            input,
            outcome,
            takes_ms,
            pause,
        }))
    };
    Ok(match step {
        Step::Say(text) => Op::Say(text.clone()),
        Step::Think(text) => Op::Think(text.clone()),
        Step::Cite(cite) if cite.quote.is_empty() => return Err("`quote` cannot be empty.".into()),
        Step::Cite(cite) => Op::Cite(cite.clone()),
        Step::Compact(compact) if compact.summary.is_empty() => {
            return Err("`summary` cannot be empty.".into());
        }
        Step::Compact(compact) => Op::Compact(compact.summary.clone()),
        Step::Refusal(refusal) => Op::Refusal(refusal.clone()),
        Step::Advisor(call) => server(
            ADVISOR,
            Map::new(),
            advisor_outcome(call)?,
            call.takes_ms,
            call.pause,
        )?,
        Step::WebSearch(call) => {
            let outcome = match &call.error {
                Some(_) if !call.results.is_empty() => return Err(one_of("results")),
                Some(code) => CallResult::Error(code.clone()),
                None => CallResult::Pages(call.results.clone()),
            };
            let input = Map::from_iter([("query".to_owned(), call.query.as_str().into())]);
            server(WEB_SEARCH, input, outcome, call.takes_ms, call.pause)?
        }
        Step::ServerTool(call) => {
            let outcome = match (&call.result, &call.error) {
                (Some(content), None) => CallResult::Content(content.clone()),
                (None, Some(code)) => CallResult::Error(code.clone()),
                _ => return Err(one_of("result")),
            };
            server(
                &call.name,
                call.input.clone(),
                outcome,
                call.takes_ms,
                call.pause,
            )?
        }
        Step::Tool(call) => Op::Client(call.clone()),
        Step::Together(_) => {
            return Err("`together` cannot be nested. List all the calls in one.".into());
        }
        Step::If(_) | Step::While(_) => {
            return Err("`together` holds only calls. Put the branch around it.".into());
        }
        Step::Usage(counts) => {
            counts.check()?;
            Op::Usage {
                counts: Box::new(counts.clone()),
                trails_a_call: false,
            }
        }
        Step::Fail(Fail { status, .. })
        | Step::Cut(Cut(CutOptions {
            status: Some(status),
            ..
        })) if !(400..600).contains(status) => {
            return Err(format!(
                "{status} is not an error status. Use one from 400 to 599."
            ));
        }
        Step::Fail(fail) => {
            wait(fail.retry_after_ms.unwrap_or(0)).map(|_| Op::Fail(fail.clone()))?
        }
        Step::Cut(cut) if cut.0.at == Spot::Never => {
            return Err("`never` is for pings. Remove the cut.".into());
        }
        Step::Cut(cut) if cut.0.at == Spot::Headers && cut.0.how != Break::Hang => {
            return Err("Only a `hang` can come before the headers. Use `at: first_event`.".into());
        }
        Step::Ping(Spot::Headers) => {
            return Err("No ping can come before the headers. Use `first_event`.".into());
        }
        Step::Cut(cut) if cut.0.status.is_some() && cut.0.how != Break::Error => {
            return Err("Only an `error` has a status. Remove it, or set `how: error`.".into());
        }
        Step::Cut(cut) => Op::Cut(cut.0),
        Step::Stop(reason) => Op::Stop(stop_reason(reason)?),
        Step::Raw(block) if !block.get("type").is_some_and(Value::is_string) => {
            return Err("a `raw` block needs a `type`.".into());
        }
        Step::Raw(block) => Op::Raw(Value::Object(block.clone())),
        Step::Wait(ms) => Op::Wait(wait(*ms)?),
        Step::Ping(spot) => Op::Ping(*spot),
        Step::Extra(keys) => Op::Extra(keys.clone()),
    })
}

fn one_of(success: &str) -> String {
    format!("give either `{success}` or `error`.")
}

fn wait(ms: u64) -> Result<u64, String> {
    if ms > MAX_WAIT_MS {
        Err(format!(
            "a wait is at most {MAX_WAIT_MS} ms, which is a day."
        ))
    } else {
        Ok(ms)
    }
}

fn advisor_outcome(call: &Advisor) -> Result<CallResult, String> {
    match (&call.advice, &call.error) {
        (Some(_), None) => Ok(CallResult::Advice(call.clone())),
        (None, Some(code)) if ADVISOR_ERRORS.contains(&code.as_str()) => {
            Ok(CallResult::Error(code.clone()))
        }
        (None, Some(code)) => Err(format!(
            "unknown advisor error `{code}`.{} The codes are {}.",
            did_you_mean(code, ADVISOR_ERRORS),
            ADVISOR_ERRORS.join(", ")
        )),
        _ => Err(one_of("advice")),
    }
}

/// The API gains stop reasons, so a new one passes. One that is nearly a known one is a slip.
fn stop_reason(reason: &str) -> Result<StopReason, String> {
    let meant = match reason {
        "pause" => StopReason::PauseTurn.as_str(),
        "length" => StopReason::MaxTokens.as_str(),
        other => other,
    };
    let hint = did_you_mean(meant, StopReason::NAMES.iter().copied());
    if StopReason::NAMES.contains(&reason) || hint.is_empty() {
        Ok(StopReason::of(reason))
    } else {
        Err(format!("unknown stop reason `{reason}`.{hint}"))
    }
}
