//! What depends on the executor model: limits, sampling, thinking, roles and prefill.

use super::catalog::RuleId;
use super::{Context, Review};
use crate::models::Model;
use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::request::Request;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let Some(model) = request.model else {
        if let Some(name) = request.body.text("model") {
            review.refuse_at(RuleId::ModelUnknown, "model", name);
        }
        return;
    };
    if model.retired {
        review.note(format!(
            "{} is retired. The real API no longer serves it.",
            model.id
        ));
    }
    parameters(request, model, review);
    thinking(request, model, review);
    if !model.system_role {
        let messages = request.body.list("messages");
        if let Some(index) = messages
            .iter()
            .position(|message| message.text("role") == Some("system"))
        {
            let path = format_args!("messages.{index}.role");
            review.refuse(
                RuleId::SystemRole,
                path,
                "role 'system' is not supported on this model",
            );
        }
    }
    if !model.prefill
        && !(context.purpose == super::Purpose::TokenCount)
        && !context.paused
        && is_prefill(request)
    {
        let message = "This model does not support assistant message prefill. \
                       The conversation must end with a user message.";
        let last = request.body.list("messages").len() - 1;
        review.refuse(RuleId::Prefill, format_args!("messages.{last}"), message);
    }
}

/// A turn that stops on a server call, on its result or on a summary was paused, whoever served it.
fn is_prefill(request: &Request) -> bool {
    let history = &request.history;
    let stopped_midway = history.blocks.last().is_some_and(|block| {
        block.family == Family::ServerResult || block.type_name == "compaction"
    });
    history.ends_with_assistant
        && !stopped_midway
        && history.pending().is_empty()
        && ["resumption", "compaction", "fallback_credit_token"]
            .iter()
            .all(|key| request.body.get(key).is_none())
}

fn parameters(request: &Request, model: &Model, review: &mut Review) {
    let raised = [("output-128k", 128_000), ("output-300k", 300_000)];
    let raised = raised
        .iter()
        .filter(|(beta, _)| request.has_beta(beta))
        .map(|(_, limit)| *limit);
    let limit = raised.fold(model.output, u64::max);
    if let Some(asked) = request
        .body
        .count("max_tokens")
        .filter(|asked| *asked > limit)
    {
        review.refuse_at(
            RuleId::MaxTokensLimit,
            "max_tokens",
            over_output_limit(asked, limit, model),
        );
    }
    match request.body.get("temperature").and_then(Json::as_number) {
        Some(value) if !(0.0..=1.0).contains(&value) => {
            review.refuse_at(RuleId::TemperatureRange, "temperature", "range: 0..1");
        }
        Some(value) if !model.temperature && value != 1.0 => {
            review.refuse(
                RuleId::TemperatureDeprecated,
                "temperature",
                "`temperature` is deprecated for this model.",
            );
        }
        _ => {}
    }
    if let Some(top_p) = request.body.get("top_p").and_then(Json::as_number) {
        if !(0.0..=1.0).contains(&top_p) {
            review.refuse_at(RuleId::TopPRange, "top_p", "range: 0..1");
        } else if !model.temperature_with_top_p && request.body.get("temperature").is_some() {
            let message = "`temperature` and `top_p` cannot both be specified for this model. Please use only one.";
            review.refuse(RuleId::TemperatureWithTopP, "top_p", message);
        }
    }
    // A level that is new to us may be new to the model too, so only the known ones are judged.
    const LEVELS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
    if let Some(effort) = request
        .body
        .get("output_config")
        .and_then(|config| config.text("effort"))
        && let Some(levels) = &model.effort
        && LEVELS.contains(&effort)
        && !levels.iter().any(|level| level == effort)
    {
        let mut levels = levels.clone();
        levels.sort();
        let levels = levels.join(", ");
        let message = format_args!(
            "This model does not support effort level '{effort}'. Supported levels: {levels}."
        );
        review.refuse(RuleId::EffortLevel, "output_config.effort", message);
    }
}

pub(super) fn over_output_limit(asked: u64, limit: u64, model: &Model) -> String {
    format!(
        "{asked} > {limit}, which is the maximum allowed number of output tokens for {}",
        model.id
    )
}

fn thinking(request: &Request, model: &Model, review: &mut Review) {
    let Some(kind) = request.thinking_type() else {
        return;
    };
    if model.refuses_thinking.iter().any(|refused| refused == kind) {
        let message = match kind {
            "adaptive" => "adaptive thinking is not supported on this model".to_owned(),
            _ => format!(
                "\"thinking.type.{kind}\" is not supported for this model. Use \"thinking.type.adaptive\" and \
                 \"output_config.effort\" to control thinking behavior."
            ),
        };
        review.refuse(RuleId::ThinkingType, "thinking.type", message);
    }
    // With interleaved thinking the budget spans the whole turn, and may exceed one response.
    let budget = request
        .body
        .get("thinking")
        .and_then(|thinking| thinking.count("budget_tokens"));
    if let (Some(budget), Some(max_tokens)) = (budget, request.body.count("max_tokens"))
        && kind == "enabled"
        && (1..=budget).contains(&max_tokens)
        && !request.has_beta("interleaved-thinking")
    {
        let message = "`max_tokens` must be greater than `thinking.budget_tokens`.";
        review.refuse(RuleId::ThinkingBudget, "thinking.budget_tokens", message);
    }
}

pub(super) fn window(prompt: &crate::prompt::Prompt, context: Context, review: &mut Review) {
    let (request, model) = (prompt.request, prompt.model);
    // Counting is how a client finds out, and the server may shrink the prompt before the model reads it.
    if (context.purpose == super::Purpose::TokenCount)
        || ["compact", "clear_tool_uses"]
            .iter()
            .any(|edit| request.context_edit(edit).is_some())
    {
        return;
    }
    let window = if request.has_beta("context-1m") {
        model.context.max(1_000_000)
    } else {
        model.context
    };
    if prompt.tokens > window {
        let message = format_args!(
            "prompt is too long: {} tokens > {window} maximum",
            prompt.tokens
        );
        review.refuse(RuleId::ContextWindow, "messages", message);
    }
}
