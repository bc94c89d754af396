//! `GET /v1/models`.

use serde_json::{Value, json};

use super::Call;
use super::error::ApiError;
use super::page::page;
use crate::framing::Reply;
use crate::models::Model;
use crate::routes::Context;
use crate::rules::catalog::RuleId;

/// Stands in where the date is unknown, which is so for the newest models.
const UNDATED: &str = "2026-12-01";

pub(super) fn list(context: &Context, call: &Call) -> Result<Reply, ApiError> {
    let mut models: Vec<&Model> = context
        .fake
        .models
        .iter()
        .filter(|model| !model.retired)
        .collect();
    models.sort_by_key(|model| released(model));
    models.reverse();
    page(call, &models, |model| &model.id, |model| describe(model))
}

pub(super) fn get(context: &Context, name: &str) -> Result<Reply, ApiError> {
    let model = context
        .fake
        .models
        .get(name)
        .ok_or_else(|| ApiError::at(RuleId::ModelUnknown, "model", name))?;
    Ok(Reply::json(&describe(model)))
}

fn released(model: &Model) -> &str {
    model.released.as_deref().unwrap_or(UNDATED)
}

fn describe(model: &Model) -> Value {
    let has = |supported: bool| json!({ "supported": supported });
    let effort = |level: &str| has(model.effort.iter().flatten().any(|known| known == level));
    let thinking = |kind: &str| has(!model.refuses_thinking.iter().any(|refused| refused == kind));
    json!({
        "type": "model",
        "id": model.id,
        "display_name": model.name.as_ref().unwrap_or(&model.id),
        "created_at": format!("{}T00:00:00Z", released(model)),
        "lifecycle": if model.retired { "retired" } else { "active" },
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
                "compact_20260112": has(!model.prefill),
            },
            "effort": {
                "supported": model.effort.is_some(),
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
    })
}
