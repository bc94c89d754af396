//! Replaces findings that blame the client with the gateway's change that caused them.
//!
//! The judge sees the fake's transcript and the client's report, so it blames the client for whatever a gateway does. A
//! gateway's own 500, for one, looks like a dropped response, a repeated request and a wrong error.

use mockvisor_server::Exchange;

use super::changes;
use super::tap::Passage;
use crate::judge::catalog::{FEATURE_USED, GATEWAY_REQUEST_KEPT, GATEWAY_RESPONSE_KEPT};
use crate::judge::{Finding, Judgement};

/// `judgement` is the judge's, and `passages` are the client's side of `exchanges`.
pub(super) fn assign(passages: &[Passage], exchanges: &[Exchange], judgement: &mut Judgement) {
    // Passages and exchanges do not pair up if the client speaks another vendor's API, or if the gateway retries.
    if passages.len() < exchanges.len() || !passages.iter().all(Passage::is_messages_api) {
        return;
    }
    let has_fault = judgement.findings.iter().any(Finding::fails);
    if let Some(finding) = own_answer(passages, exchanges, has_fault) {
        judgement.exercised.clear();
        judgement.exercise(&GATEWAY_REQUEST_KEPT);
        judgement.exercise(&GATEWAY_RESPONSE_KEPT);
        judgement.findings = vec![finding];
        return;
    }
    if passages.len() > exchanges.len() {
        return;
    }
    // The fake's side cannot show which features the client used.
    judgement
        .findings
        .retain(|finding| !finding.is(&FEATURE_USED));
    let has_fault = judgement.findings.iter().any(Finding::fails);
    let mut changed = Judgement::default();
    for (passage, exchange) in passages.iter().zip(exchanges) {
        changes::in_headers(passage, exchange, &mut changed);
        // A loss that the judge has warned of needs no second finding.
        if has_fault || judgement.findings.is_empty() {
            changes::in_bodies(passage, exchange, &mut changed);
        }
        // What the gateway does to later requests may only follow from this.
        if has_fault && changed.findings.iter().any(Finding::fails) {
            break;
        }
    }
    judgement.exercised.extend(changed.exercised);
    if !has_fault {
        return judgement.findings.extend(changed.findings);
    }
    changed.findings.retain(Finding::fails);
    match (&mut judgement.findings[..], changed.findings.first()) {
        (_, None) => {}
        // A single finding of the judge's describes the harm better, so the change only adds to its message.
        ([only], Some(change)) => only.message += &format!(" {}", change.message),
        _ => judgement.findings = changed.findings,
    }
}

/// A finding for the first request that got the gateway's own answer in place of the fake's, if that did harm.
fn own_answer(passages: &[Passage], exchanges: &[Exchange], has_fault: bool) -> Option<Finding> {
    // After a response that broke off, a gateway has cause to answer by itself.
    let is_passed_on = |passage: &Passage, exchange: &Exchange| {
        exchange.response.cut.is_some() || passage.status == Some(exchange.response.status)
    };
    let (index, passage) = passages.iter().enumerate().find(|(index, passage)| {
        !exchanges
            .get(*index)
            .is_some_and(|exchange| is_passed_on(passage, exchange))
    })?;
    if passages.len() > exchanges.len() {
        // A gateway may refuse by itself what the API would refuse too, and the judge then finds no fault.
        let is_harmful = has_fault || passage.status.is_some_and(|status| status >= 500);
        let message = format!(
            "The gateway did not forward the client's request {}. {}",
            index + 1,
            passage.answer()
        );
        return is_harmful.then(|| Finding::new(&GATEWAY_REQUEST_KEPT, "not-forwarded", message));
    }
    let exchange = &exchanges[index];
    let message = format!(
        "The gateway did not pass on a response of status {}. {}",
        exchange.response.status,
        passage.answer()
    );
    has_fault.then(|| {
        Finding::new(&GATEWAY_RESPONSE_KEPT, "status", message)
            .on(exchange)
            .at("response.status")
    })
}
