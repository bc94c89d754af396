//! The settings of thinking and effort that each model takes, and where thinking cannot stand.

use mockvisor_script::models::Model;
use mockvisor_script::rule_catalog::RuleId;

use super::headers::Declared;
use super::{Context, Review};
use crate::protocol::block::Family;
use crate::request::Request;

const USE_BETWEEN_TOOLS: &str = "To turn thinking off on this model, send \"thinking\": {\"type\": \"between_tools\"} \
    instead of {\"type\": \"disabled\"}. The model does not think before responding. The short updates it writes \
    between tool calls come back as thinking blocks.";
const USE_A_BUDGET: &str = "Thinking defaults to adaptive mode when not specified; use \"thinking.type.enabled\" \
    with \"budget_tokens\" for extended thinking.";
const USE_ADAPTIVE: &str =
    "Use \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior.";

pub(super) fn check(request: &Request, declared: &Declared, review: &mut Review) {
    let Some(model) = request.model else { return };
    if let Some(kind) = request
        .thinking_type()
        .filter(|kind| !model.takes_thinking(kind))
    {
        review.refuse(
            RuleId::ThinkingType,
            "thinking.type",
            unsupported_type(kind, model),
        );
    }
    budget(request, declared, review);
    effort(request, model, review);
}

fn unsupported_type(kind: &str, model: &Model) -> String {
    let unsupported = format!("\"thinking.type.{kind}\" is not supported for this model.");
    let advice = match kind {
        "adaptive" => return "adaptive thinking is not supported on this model".into(),
        "disabled" if model.takes_thinking("between_tools") => return USE_BETWEEN_TOOLS.into(),
        "between_tools" => return unsupported,
        "disabled" if model.takes_thinking("enabled") => USE_A_BUDGET,
        _ => USE_ADAPTIVE,
    };
    format!("{unsupported} {advice}")
}

/// With interleaved thinking the budget spans the whole turn, and may exceed one response.
fn budget(request: &Request, declared: &Declared, review: &mut Review) {
    let budget = request
        .body
        .get("thinking")
        .and_then(|thinking| thinking.count("budget_tokens"));
    if let (Some(budget), Some(max_tokens)) = (budget, request.body.count("max_tokens"))
        && request.thinking_type() == Some("enabled")
        && (1..=budget).contains(&max_tokens)
        && !declared.has("interleaved-thinking-2025-05-14")
    {
        let message = "`max_tokens` must be greater than `thinking.budget_tokens`.";
        review.refuse(RuleId::ThinkingBudget, "thinking.budget_tokens", message);
    }
}

fn effort(request: &Request, model: &Model, review: &mut Review) {
    // Any other is a fault of the shape.
    const LEVELS: [&str; 5] = ["high", "low", "max", "medium", "xhigh"];
    const PATH: &str = "output_config.effort";
    let effort = request
        .body
        .get("output_config")
        .and_then(|config| config.text("effort"));
    let Some(effort) = effort.filter(|effort| LEVELS.contains(effort)) else {
        return;
    };
    let takes = |level: &&str| {
        model
            .effort
            .as_ref()
            .is_none_or(|levels| levels.iter().any(|own| own == level))
    };
    let supported: Vec<&str> = LEVELS.into_iter().filter(takes).collect();
    let is_off = matches!(request.thinking_type(), Some("disabled" | "between_tools"));
    if supported.is_empty() {
        review.refuse(
            RuleId::EffortLevel,
            PATH,
            "This model does not support the effort parameter.",
        );
    } else if !supported.contains(&effort) {
        let supported = supported.join(", ");
        let message = format_args!(
            "This model does not support effort level '{effort}'. Supported levels: {supported}."
        );
        review.refuse(RuleId::EffortLevel, PATH, message);
    } else if is_off && matches!(effort, "xhigh" | "max") && !model.high_effort_without_thinking {
        let message = format_args!(
            "{PATH} '{effort}' is not supported when thinking is disabled on this model. Use effort 'high' \
             or below, or enable thinking."
        );
        review.refuse(RuleId::EffortWithoutThinking, PATH, message);
    }
}

/// A request cannot end in thinking, unless it continues a turn. Probes show that the same message passes once a user
/// message follows it, and that thinking after a client's call passes.
pub(super) fn last_blocks(request: &Request, context: Context, review: &mut Review) {
    let history = &request.history;
    let may_continue = context.paused
        || request.enables_resumption()
        || request.body.get("fallback_credit_token").is_some();
    let Some(message) = history
        .messages
        .last()
        .filter(|last| !last.from_user && !may_continue)
    else {
        return;
    };
    let mut blocks = history.blocks_of(message);
    if let Some(last) = blocks
        .next_back()
        .filter(|last| last.family == Family::Thinking)
        && blocks.all(|block| block.family != Family::ClientCall)
    {
        let words = format_args!(
            "messages.{}: The final block in an assistant message cannot be `{}`.",
            message.index, last.type_name
        );
        review.refuse(RuleId::ThinkingLast, last.path(), words);
    }
}
