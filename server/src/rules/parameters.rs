//! The top-level parameters that have no family of their own, and which models take them.

use std::sync::LazyLock;

use mockvisor_script::models::Model;
use mockvisor_script::rule_catalog::RuleId;
use regex::Regex;

use super::headers::Declared;
use super::{Context, Purpose, Review};
use crate::protocol::json::Json;
use crate::request::{Choice, Request};

const MAX_STOP_SEQUENCES_LENGTH: usize = 2500;
const MIN_TASK_BUDGET: u64 = 20_000;

pub(super) fn model(request: &Request, context: Context, review: &mut Review) {
    let Some(name) = request.body.text("model").filter(|name| !name.is_empty()) else {
        return;
    };
    match context.fake.models.get(name) {
        None => review.refuse_at(RuleId::ModelUnknown, "model", name),
        Some(model) if model.retired => review.refuse_at(RuleId::ModelRetired, "model", name),
        Some(model) if model.deprecated => {
            review.note(format!("The retirement of {} is announced.", model.id))
        }
        Some(_) => {}
    }
}

pub(super) fn check(request: &Request, declared: &Declared, context: Context, review: &mut Review) {
    let body = request.body;
    if let Some(model) = request.model {
        let limit = output_limit(model, declared, context.purpose);
        max_tokens(request, model, limit, review);
        if body.get("inference_geo").is_some() && model.inference_geo == "not_available" {
            let message = format_args!("'{}' does not support inference_geo.", model.id);
            review.refuse(RuleId::ModelParameter, "inference_geo", message);
        }
        if body.text("speed") == Some("fast") && !model.fast_mode {
            let message = format_args!(
                "'{}' does not support the `speed` parameter. This feature is only available on supported models.",
                model.id
            );
            review.refuse(RuleId::ModelParameter, "speed", message);
        }
    }
    if body
        .get("metadata")
        .and_then(|metadata| metadata.text("user_id"))
        .is_some_and(holds_email)
    {
        let problem = "user_id appears to contain an email address. Use a uuid, hash value, or other opaque identifier.";
        review.refuse_at(RuleId::UserIdEmail, "metadata.user_id", problem);
    }
    stop_sequences(body.list("stop_sequences"), review);
    task_budget(request, review);
    let previous = body
        .get("diagnostics")
        .and_then(|diagnostics| diagnostics.text("previous_message_id"));
    if previous.is_some_and(|id| !id.starts_with("msg_")) {
        let problem = "must be the `id` from a prior /v1/messages response (starts with `msg_`)";
        review.refuse_at(
            RuleId::DiagnosticsId,
            "diagnostics.previous_message_id",
            problem,
        );
    }
}

fn output_limit(model: &Model, declared: &Declared, purpose: Purpose) -> u64 {
    let is_extended = purpose == Purpose::BatchItem && model.extended_batch_output;
    if is_extended && declared.has("output-300k-2026-03-24") {
        model.output.max(300_000)
    } else if declared.has("output-128k-2025-02-19") {
        model.output.max(128_000)
    } else {
        model.output
    }
}

fn max_tokens(request: &Request, model: &Model, limit: u64, review: &mut Review) {
    let Some(asked) = request.body.get("max_tokens").and_then(Json::as_integer) else {
        return;
    };
    if asked > 0 && asked.unsigned_abs() > limit {
        review.refuse_at(
            RuleId::MaxTokensLimit,
            "max_tokens",
            over_output_limit(asked.unsigned_abs(), limit, model),
        );
    }
    if asked != 0 {
        return;
    }
    // Such a request only warms the cache, so nothing that needs output goes with it.
    let conflicts = [
        (request.body.is_true("stream"), "`stream: true`"),
        (
            request.thinking_type() == Some("enabled"),
            "thinking of type `enabled`",
        ),
        (request.output_schema().is_some(), "`output_config.format`"),
        (
            matches!(request.tool_choice(), Choice::Any | Choice::Tool(_)),
            "a `tool_choice` that forces tool use",
        ),
    ];
    if let Some((_, other)) = conflicts.iter().find(|(holds, _)| *holds) {
        review.refuse_at(
            RuleId::MaxTokensZero,
            "max_tokens",
            format_args!("0 cannot be used with {other}."),
        );
    }
}

pub(super) fn over_output_limit(asked: u64, limit: u64, model: &Model) -> String {
    format!(
        "{asked} > {limit}, which is the maximum allowed number of output tokens for {}",
        model.id
    )
}

fn holds_email(text: &str) -> bool {
    static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[A-Za-z0-9._%+-]@[A-Za-z0-9.-]+\.[A-Za-z]{2}").expect("the pattern is valid")
    });
    text.contains('@') && EMAIL.is_match(text)
}

fn stop_sequences(sequences: &[Json], review: &mut Review) {
    let texts = sequences.iter().filter_map(Json::as_text);
    if texts.clone().any(|text| text.trim().is_empty()) {
        review.refuse_at(
            RuleId::StopSequences,
            "stop_sequences",
            "each stop sequence must contain non-whitespace",
        );
    } else if texts.map(|text| text.chars().count()).sum::<usize>() > MAX_STOP_SEQUENCES_LENGTH {
        review.refuse_at(
            RuleId::StopSequences,
            "stop_sequences",
            "total length: 0..2,500",
        );
    }
}

fn task_budget(request: &Request, review: &mut Review) {
    let config = request.body.get("output_config");
    let Some(budget) = config.and_then(|config| config.get("task_budget")) else {
        return;
    };
    let (key, message) = if request.model.is_some_and(|model| !model.task_budget) {
        (
            "",
            "This model does not support user-configurable task budgets.",
        )
    } else if budget
        .count("total")
        .is_some_and(|total| total < MIN_TASK_BUDGET)
    {
        (
            ".total",
            "`task_budget.total` must be at least 20,000 tokens for this model.",
        )
    } else if budget.get("remaining").is_some() && request.context_edit("compact").is_some() {
        (
            ".remaining",
            "`task_budget.remaining` cannot be combined with a compaction edit.",
        )
    } else {
        return;
    };
    review.refuse(
        RuleId::TaskBudget,
        format_args!("output_config.task_budget{key}"),
        message,
    );
}
