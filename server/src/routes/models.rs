//! `GET /v1/models`.

use mockvisor_script::models::Model;
use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Value, json};

use super::Call;
use super::error::ApiError;
use super::page::page;
use crate::framing::Reply;
use crate::routes::Context;
use crate::rules::Violation;

/// Stands in where the date is unknown.
const UNDATED: &str = "2026-12-01";

pub(super) fn list(context: &Context, call: &Call) -> Result<Reply, ApiError> {
    let stages = call.parameters("lifecycle");
    if !stages
        .iter()
        .all(|stage| ["active", "deprecated", "retired"].contains(&&**stage))
    {
        return Err(ApiError::at(
            RuleId::FieldInvalid,
            "lifecycle",
            "Input should be 'active', 'deprecated' or 'retired'",
        ));
    }
    let is_wanted = |model: &&Model| {
        if stages.is_empty() {
            !model.retired
        } else {
            stages.iter().any(|stage| stage == lifecycle(model))
        }
    };
    let mut models: Vec<&Model> = context.fake.models.iter().filter(is_wanted).collect();
    models.sort_by_key(|model| released(model));
    models.reverse();
    page(
        call,
        &models,
        |model| &model.id,
        |model| describe(model, call),
    )
}

pub(super) fn get(context: &mut Context, call: &Call, name: &str) -> Result<Reply, ApiError> {
    let model = context
        .fake
        .models
        .get(name)
        .ok_or_else(|| ApiError::at(RuleId::ModelUnknown, "model", name))?;
    if model.retired {
        context.refuse(Violation::new(
            RuleId::ModelRetired,
            "model",
            format_args!("model: {name}"),
        ))?;
    }
    Ok(Reply::json(&describe(model, call)))
}

fn lifecycle(model: &Model) -> &'static str {
    if model.retired {
        "retired"
    } else if model.deprecated {
        "deprecated"
    } else {
        "active"
    }
}

fn released(model: &Model) -> &str {
    model.released.as_deref().unwrap_or(UNDATED)
}

fn describe(model: &Model, call: &Call) -> Value {
    let has = |supported: bool| json!({ "supported": supported });
    let effort = |level: &str| has(model.effort.iter().flatten().any(|known| known == level));
    let thinking = |kind: &str| has(model.takes_thinking(kind));
    let midnight = |date: &str| format!("{date}T00:00:00Z");
    let is_active = !model.retired && !model.deprecated;
    let deprecated_at = model.deprecated_at.as_deref().unwrap_or(UNDATED);
    let mut lines = ["haiku", "sonnet", "opus", "fable", "mythos"].into_iter();
    let mut description = json!({
        "type": "model",
        "id": model.id,
        "display_name": model.name.as_ref().unwrap_or(&model.id),
        "created_at": midnight(released(model)),
        "lifecycle": lifecycle(model),
        "line": lines.find(|line| model.id.contains(line)),
        "deprecated_at": (!is_active).then(|| midnight(deprecated_at)),
        "retires_at": model.retires_at.as_deref().filter(|_| !is_active).map(midnight),
        "max_input_tokens": model.context,
        "max_tokens": model.output,
        "capabilities": {
            "async_tools": has(true),
            "batch": has(true),
            "citations": has(true),
            "code_execution": has(true),
            "context_management": {
                "supported": true,
                "clear_tool_uses_20250919": has(true),
                "clear_thinking_20251015": has(true),
                "compact_20260112": has(model.compaction),
            },
            "effort": {
                "supported": model.effort.as_ref().is_some_and(|levels| !levels.is_empty()),
                "low": effort("low"),
                "medium": effort("medium"),
                "high": effort("high"),
                "xhigh": effort("xhigh"),
                "max": effort("max"),
            },
            "image_input": has(true),
            "pdf_input": has(true),
            "server_tools": { "supported": true, "code_execution": has(true), "web_search": has(true) },
            "structured_outputs": has(true),
            "thinking": {
                "supported": true,
                "types": {
                    "enabled": thinking("enabled"),
                    "adaptive": thinking("adaptive"),
                    "disabled": thinking("disabled"),
                    "between_tools": thinking("between_tools"),
                },
            },
        },
    });
    if call.betas().contains("server-side-fallback-") {
        description["allowed_fallback_models"] = json!(model.fallbacks);
    }
    description
}
