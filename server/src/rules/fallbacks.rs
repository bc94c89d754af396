//! The models that may take over after a refusal: a request's `fallbacks`, and a retry with a credit token.

use mockvisor_script::models::{Model, Models};
use mockvisor_script::rule_catalog::RuleId;

use super::headers::Declared;
use super::{Context, Purpose, Review};
use crate::prompt::fallbacks::OVERRIDES;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::token::Token;

pub(super) fn check(request: &Request, declared: &Declared, context: Context, review: &mut Review) {
    credit(request, context, review);
    let (Some(setting), Some(model)) = (request.body.get("fallbacks"), request.model) else {
        return;
    };
    if context.purpose == Purpose::BatchItem {
        review.refuse_at(
            RuleId::Fallbacks,
            "fallbacks",
            "`fallbacks` is not supported in a batch.",
        );
    }
    if model.fallbacks.as_ref().is_some_and(Vec::is_empty) {
        let message = format_args!("'{}' does not support the `fallbacks` parameter.", model.id);
        return review.refuse(RuleId::ModelParameter, "fallbacks", message);
    }
    let has_only_lists = !declared.has("server-side-fallback-2026-07-01")
        && !declared.surely_has_other("server-side-fallback-", "server-side-fallback-2026-06-01");
    if setting.as_text().is_some() && has_only_lists {
        review.refuse_at(
            RuleId::BetaMissing,
            "fallbacks",
            "Input should be a valid array",
        );
    } else if setting.as_text().is_some() && model.default_fallback.is_none() {
        review.note(format!(
            "No default fallback is known for {}, so a refusal stays one.",
            model.id
        ));
    } else if !setting.items().is_empty() && model.fallbacks.is_none() {
        review.note(format!(
            "Which fallbacks {} allows is not known, so any passes.",
            model.id
        ));
    }
    let mut tried = vec![&model.id];
    for (index, entry) in setting.items().iter().enumerate() {
        let Some(name) = entry.text("model") else {
            continue;
        };
        let path = format_args!("fallbacks.{index}.model");
        match context
            .fake
            .models
            .get(name)
            .filter(|fallback| !fallback.retired)
        {
            Some(fallback) if tried.contains(&&fallback.id) => {
                let problem = format_args!(
                    "'{name}' must differ from the request's model and from the other fallbacks."
                );
                review.refuse_at(RuleId::Fallbacks, path, problem);
            }
            Some(fallback) if allows(model, fallback) => tried.push(&fallback.id),
            _ => {
                let message = format_args!(
                    "'{name}' is not a valid fallback target for '{0}'. See this model's allowed_fallback_models \
                     on GET /v1/models/{0}.",
                    model.id
                );
                review.refuse(RuleId::Fallbacks, path, message);
            }
        }
    }
}

/// What an entry overrides is judged as if the request went to its model. `attempt` is that review.
pub(crate) fn add_overrides(index: usize, entry: &Json, attempt: Review, review: &mut Review) {
    for mut violation in attempt.violations {
        let field = violation.path.split('.').next().unwrap_or_default();
        if OVERRIDES.contains(&field) && entry.get(field).is_some() {
            violation.path = format!("fallbacks.{index}.{}", violation.path);
            violation.message = format!("fallbacks.{index}: {}", violation.message);
            review.add(violation);
        }
    }
}

fn allows(model: &Model, fallback: &Model) -> bool {
    model
        .fallbacks
        .as_ref()
        .is_none_or(|names| names.iter().any(|name| fallback.is_called(name)))
}

/// Whether the request's model may go on from a refusal by this one.
pub(super) fn may_take_over(request: &Request, refused: &str, models: &Models) -> bool {
    let pair = models.get(refused).zip(request.model);
    pair.is_some_and(|(refused, model)| refused.id != model.id && allows(refused, model))
}

fn credit(request: &Request, context: Context, review: &mut Review) {
    let path = "fallback_credit_token";
    let Some(setting) = request.body.get(path) else {
        return;
    };
    if request.body.get("fallbacks").is_some() {
        return review.refuse_at(
            RuleId::FallbackCredit,
            path,
            "cannot be combined with `fallbacks`.",
        );
    }
    let Some(token) = &request.token else {
        if !context.trusts_token(request.body) {
            review.refuse_at(
                RuleId::FallbackCredit,
                path,
                "invalid or malformed. Send the token back as it came.",
            );
        }
        return;
    };
    if setting.text("mode") != Some("best_effort")
        && let Some(reason) = credit_fault(request, token, &context.fake.models, context.now_ms)
    {
        let problem = match reason {
            "expired" => "has expired".into(),
            "invalid_target_model" => format!(
                "is not valid for model '{}'",
                request.body.text("model").unwrap_or_default()
            ),
            _ => "request body does not match the refused request".into(),
        };
        review.refuse_at(
            RuleId::FallbackCredit,
            path,
            format_args!("{problem} ({reason})."),
        );
    }
}

/// Why a credit token cannot be redeemed, as `usage.fallback_credit` names it.
pub(crate) fn credit_fault(
    request: &Request,
    token: &Token,
    models: &Models,
    now_ms: Option<u64>,
) -> Option<&'static str> {
    if now_ms.is_some_and(|now_ms| now_ms >= token.expires_ms) {
        Some("expired")
    } else if !may_take_over(request, &token.model, models) {
        Some("invalid_target_model")
    } else {
        token.changed_field(request).map(|_| "body_mismatch")
    }
}
