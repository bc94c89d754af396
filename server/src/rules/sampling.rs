//! `temperature`, `top_p` and `top_k`: their ranges, then thinking's limits, then the model's.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use super::headers::Declared;
use crate::protocol::json::Json;
use crate::request::Request;

pub(super) fn check(request: &Request, declared: &Declared, review: &mut Review) {
    // There they are no keys at all, which the shape has reported.
    if declared.is_new_version() {
        return;
    }
    if let Some((rule, key, message)) = first_fault(request) {
        review.refuse(rule, key, message);
    }
}

fn first_fault(request: &Request) -> Option<(RuleId, &'static str, String)> {
    let [temperature, top_p, top_k] = ["temperature", "top_p", "top_k"]
        .map(|key| request.body.get(key).and_then(Json::as_number));
    temperature.or(top_p).or(top_k)?;
    let outside = |value: Option<f64>, least, most| {
        value.is_some_and(|value| !(least..=most).contains(&value))
    };
    let other_than = |value: Option<f64>, default| value.is_some_and(|value| value != default);
    let thinks = matches!(request.thinking_type(), Some("enabled" | "adaptive"));
    let takes_only_defaults = request.model.is_some_and(|model| !model.temperature);
    let takes_only_one = request
        .model
        .is_some_and(|model| !model.temperature_with_top_p);
    const WITH_THINKING: &str = "when thinking is enabled or in adaptive mode.";

    let (rule, key, message) = if outside(temperature, 0.0, 1.0) {
        (
            RuleId::TemperatureRange,
            "temperature",
            "temperature: range: 0..1".into(),
        )
    } else if outside(top_k, -1.0, 100_000_000.0) {
        (
            RuleId::TopKRange,
            "top_k",
            "top_k: range: -1..100,000,000".into(),
        )
    } else if top_p == Some(-1.0) {
        (
            RuleId::TopPRange,
            "top_p",
            "`top_p` cannot be set to -1 for this model.".into(),
        )
    } else if outside(top_p, 0.0, 1.0) {
        (RuleId::TopPRange, "top_p", "top_p: range: 0..1".into())
    } else if thinks && other_than(temperature, 1.0) {
        (
            RuleId::SamplingWithThinking,
            "temperature",
            format!("`temperature` may only be set to 1 {WITH_THINKING}"),
        )
    } else if thinks && other_than(top_k, -1.0) {
        (
            RuleId::SamplingWithThinking,
            "top_k",
            format!("`top_k` must be unset {WITH_THINKING}"),
        )
    } else if thinks && outside(top_p, 0.95, 1.0) {
        (
            RuleId::SamplingWithThinking,
            "top_p",
            format!("`top_p` must be greater than or equal to 0.95 or unset {WITH_THINKING}"),
        )
    } else if takes_only_one && temperature.is_some() && top_p.is_some() {
        let message = "`temperature` and `top_p` cannot both be specified for this model. Please use only one.";
        (RuleId::TemperatureWithTopP, "top_p", message.into())
    } else {
        let defaults = [
            ("temperature", temperature, 1.0),
            ("top_p", top_p, 0.99),
            ("top_k", top_k, -1.0),
        ];
        let (key, ..) = defaults
            .into_iter()
            .find(|(_, value, default)| takes_only_defaults && other_than(*value, *default))?;
        (
            RuleId::TemperatureDeprecated,
            key,
            format!("`{key}` is deprecated for this model."),
        )
    };
    Some((rule, key, message))
}
