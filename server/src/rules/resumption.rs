//! Resumption, and the token that a resumed request must fit.

use mockvisor_script::rule_catalog::RuleId;

use super::fallbacks::may_take_over;
use super::{Context, Purpose, Review, Violation};
use crate::protocol::block::BlockKind;
use crate::request::Request;
use crate::request::token::{Token, TokenKind};

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let Some(model) = request.model.filter(|_| request.enables_resumption()) else {
        return;
    };
    if !model.resumption {
        return review.refuse_at(
            RuleId::ResumptionModel,
            "resumption",
            format_args!("'{}' does not support resumption.", model.id),
        );
    }
    if let Some((code, problem)) = token_fault(request, context) {
        let path = "resumption.token";
        review.add(
            Violation::new(
                RuleId::ResumptionToken,
                path,
                format_args!("{path}: {problem}"),
            )
            .with_code(code),
        );
    }
}

fn token_fault(request: &Request, context: Context) -> Option<(&'static str, String)> {
    let history = &request.history;
    if Token::sent(request.body).is_none() {
        // A response that stops on a summary has no token, and a request for one continues nothing.
        let follows_summary = history
            .blocks
            .last()
            .is_some_and(|block| block.kind == BlockKind::Compaction);
        let continues = history.ends_with_assistant
            && !follows_summary
            && request.body.get("compaction").is_none();
        let problem = "with `resumption` enabled, a final assistant message needs the token of the response that it holds.";
        return (continues && context.purpose != Purpose::TokenCount)
            .then(|| ("resumption_token_required", problem.into()));
    }
    let Some(token) = &request.token else {
        let problem = "the token is not valid. Send it back as it came.";
        return (!context.trusts_token(request.body))
            .then(|| ("resumption_token_invalid", problem.into()));
    };
    if context
        .now_ms
        .is_some_and(|now_ms| now_ms >= token.expires_ms)
    {
        // Which code an expired token gets is inferred.
        return Some((
            "resumption_token_unusable",
            "the token has expired. Start a new turn without it.".into(),
        ));
    }
    let mut changed = token.changed_field(request);
    if token.kind == TokenKind::Takeover
        && !may_take_over(request, &token.model, &context.fake.models)
    {
        changed = Some("model".into());
    }
    let problem = format!("`{}` is not what the token was issued for.", changed?);
    Some(("resumption_request_changed", problem))
}
