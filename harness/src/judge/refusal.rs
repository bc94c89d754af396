//! Turns the fake's refusals into findings, so that the harness reports the very rules that answer 400.

use mockvisor_server::Exchange;

use super::blocks::{Kind, history, id, kind};
use super::catalog::{
    ADVISOR_BETA_SENT, CACHE_MARKS_LIMITED, Check, Level, NO_EMPTY_CONTENT, NOTHING_ADDED,
    PENDING_CALL_LEFT_ALONE, REQUEST_VALID, SERVER_BLOCKS_KEPT, SERVER_BLOCKS_UNCHANGED,
    THINKING_KEPT, TOOL_CALLS_KEPT, TOOL_RESULTS_SENT,
};
use super::finding::{Finding, Flow, Judgement};

/// Refusals that only a script can switch on.
pub(super) fn is_scripted(rule: &str) -> bool {
    matches!(rule, "rate-limit" | "platform-tool" | "platform-beta")
}

/// Whether the API itself would refuse the request, whatever the script.
pub(super) fn is_earned(exchange: &Exchange) -> bool {
    exchange
        .rule
        .as_deref()
        .is_some_and(|rule| !is_scripted(rule) && !rule.starts_with("script-"))
}

/// `is_pending`: the last response left a server call without its result.
fn check_for(rule: &str, exchange: &Exchange, is_pending: bool) -> &'static Check {
    let has_unanswered_call = || {
        let sent = history(exchange);
        let results: Vec<&str> = sent
            .iter()
            .filter(|sent| sent.from_user)
            .map(|sent| id(sent.block))
            .collect();
        sent.iter()
            .any(|sent| kind(sent.block) == Kind::ClientCall && !results.contains(&id(sent.block)))
    };
    match rule {
        "advisor-beta" | "advisor-beta-history" => &ADVISOR_BETA_SENT,
        "text-empty" | "content-empty" => &NO_EMPTY_CONTENT,
        "cache-marks" => &CACHE_MARKS_LIMITED,
        "server-result-missing" if is_pending => &PENDING_CALL_LEFT_ALONE,
        "server-result-missing" | "server-result-orphan" => &SERVER_BLOCKS_KEPT,
        "advisor-blob" => &SERVER_BLOCKS_UNCHANGED,
        "thinking-signature" | "thinking-edited" => &THINKING_KEPT,
        "tool-result-orphan" if !has_unanswered_call() => &TOOL_CALLS_KEPT,
        "tool-result-orphan" | "tool-result-missing" | "tool-result-repeated" => &TOOL_RESULTS_SENT,
        "tool-id-repeated" => &NOTHING_ADDED,
        _ => &REQUEST_VALID,
    }
}

pub(super) fn wording(exchange: &Exchange) -> &str {
    exchange.response.body["error"]["message"]
        .as_str()
        .unwrap_or_default()
}

pub(super) fn finding(check: &Check, exchange: &Exchange) -> Finding {
    let rule = exchange.rule.as_deref().unwrap_or_default();
    let refusal = exchange.refusal.as_ref();
    let mut message = format!(
        "The API refuses this request by the rule `{rule}`: {}",
        wording(exchange)
    );
    if let Some(refusal) = refusal.filter(|_| check.id == REQUEST_VALID.id) {
        message += &format!("\n  {}", refusal.fix);
    }
    let finding = Finding {
        rule: exchange.rule.clone(),
        ..Finding::new(check, message)
    };
    finding
        .on(exchange)
        .at(refusal.map_or("", |refusal| &refusal.path))
}

/// Reports one request. Of a fault and the refusal that it causes, only the fault is a finding.
///
/// `refused_by` is the rule, unless the refusal is none of the client's doing.
pub(super) fn settle(
    exchange: &Exchange,
    differences: Vec<Finding>,
    refused_by: Option<&str>,
    is_pending: bool,
    sheet: &mut Judgement,
) -> Flow {
    [&REQUEST_VALID, &NO_EMPTY_CONTENT]
        .into_iter()
        .for_each(|check| sheet.exercise(check));
    let (faults, losses): (Vec<_>, Vec<_>) = differences
        .into_iter()
        .partition(|one| one.level == Level::Must);
    match (faults.into_iter().next(), refused_by) {
        (Some(mut fault), rule) => {
            if let Some(rule) = rule.filter(|_| is_earned(exchange)) {
                fault.message += &format!(" The API refuses the request: {}", wording(exchange));
                fault.rule = Some(rule.into());
            }
            sheet.add(fault.on(exchange))
        }
        (None, Some(rule)) => sheet.add(finding(check_for(rule, exchange, is_pending), exchange)),
        (None, None) => losses
            .into_iter()
            .try_for_each(|loss| sheet.add(loss.on(exchange))),
    }
}
