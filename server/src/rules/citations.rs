//! Which requests may ask for citations, and which text may carry them.

use super::Review;
use super::headers::Declared;
use super::media::Medium;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rule_catalog::RuleId;

pub(super) fn check(request: &Request, media: &[Medium], declared: &Declared, review: &mut Review) {
    for (kind, name) in [
        (BlockKind::Document, "document"),
        (BlockKind::SearchResult, "search_result"),
    ] {
        let mut sources = media.iter().filter(|medium| medium.kind == kind);
        if let Some(first) = sources.next()
            && let Some(other) = sources.find(|other| is_citable(other) != is_citable(first))
        {
            let message = format_args!(
                "Citations must be either enabled or disabled on all `{name}` blocks. A mixture of enabling and \
                 disabling is not supported at this time."
            );
            review.refuse(RuleId::CitationsMixed, &other.path, message);
        }
    }
    if request.output_schema().is_some()
        && let Some(source) = media.iter().find(|medium| is_citable(medium))
    {
        let message = "Citations cannot be enabled when output format is set. Disable them on every block, or leave out `output_config.format`.";
        review.refuse(
            RuleId::CitationsWithFormat,
            format_args!("{}.citations", source.path),
            message,
        );
    }
    if declared.is_new_version() {
        user_text(request, review);
    }
}

fn is_citable(medium: &Medium) -> bool {
    medium
        .json
        .get("citations")
        .is_some_and(|citations| citations.is_true("enabled"))
}

fn user_text(request: &Request, review: &mut Review) {
    let history = &request.history;
    let cites = |json: &Json| !json.list("citations").is_empty();
    for message in history.messages.iter().filter(|message| message.from_user) {
        for block in history.blocks_of(message) {
            let holds_cited_text = block.kind == BlockKind::SearchResult
                && block.json.list("content").iter().any(cites);
            if cites(block.json) || holds_cited_text {
                review.refuse_at(
                    RuleId::CitationsInUserText,
                    block.path(),
                    "text in a user message cannot have `citations`.",
                );
            }
        }
    }
}
