//! The settings of thinking and effort that each model takes.

use super::Review;
use super::headers::Declared;
use crate::models::Model;
use crate::request::Request;
use crate::rule_catalog::RuleId;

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
    match kind {
"adaptive" => "adaptive thinking is not supported on this model".into(),
"between_tools" => unsupported,
"disabled" if model.takes_thinking("between_tools") => "To turn thinking off on this model, send \"thinking\": {\"type\": \"between_tools\"} instead of \
             {\"type\": \"disabled\"}. The model does not think before responding. The short updates it \
             writes between tool calls come back as thinking blocks.".into(),
_ => format!(
"{unsupported} Use \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior."
),
}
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
