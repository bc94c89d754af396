//! Which requests may ask for citations, and which text may carry them.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use super::headers::Declared;
use super::media::Medium;
use crate::prompt::sources::is_citable;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;

pub(super) fn check(request: &Request, media: &[Medium], declared: &Declared, review: &mut Review) {
    for (kind, name) in [
        (BlockKind::Document, "document"),
        (BlockKind::SearchResult, "search_result"),
    ] {
        let mut sources = media.iter().filter(|medium| medium.kind == kind);
        if let Some(first) = sources.next()
            && let Some(other) =
                sources.find(|other| is_citable(other.json) != is_citable(first.json))
        {
            let message = format_args!(
                "Citations must be either enabled or disabled on all `{name}` blocks. A mixture of enabling and \
                 disabling is not supported at this time."
            );
            review.refuse(RuleId::CitationsMixed, &other.path, message);
        }
    }
    if request.output_schema().is_some()
        && let Some(source) = media.iter().find(|medium| is_citable(medium.json))
    {
        let message = "Citations cannot be enabled when output format is set. Disable them on every block, or leave out `output_config.format`.";
        review.refuse(
            RuleId::CitationsWithFormat,
            format_args!("{}.citations", source.path),
            message,
        );
    }
    sent_back(request, media, review);
    if declared.is_new_version() {
        user_text(request, review);
    }
}

/// The citations that come back in the history must still have something to point at.
fn sent_back(request: &Request, media: &[Medium], review: &mut Review) {
    let blocks = &request.history.blocks;
    let holds = |kind| blocks.iter().any(|block| block.kind == kind);
    let cited = blocks.iter().filter(|block| block.kind == BlockKind::Text);
    let cited = cited.flat_map(|block| {
        block
            .json
            .list("citations")
            .iter()
            .enumerate()
            .map(move |citation| (block, citation))
    });
    if cited.clone().next().is_none() {
        return;
    }
    // The API leaves results out behind a summary, and on request those that only code has read.
    let may_be_hidden = holds(BlockKind::Compaction) || holds(BlockKind::OtherServerResult);
    let has_pages = may_be_hidden
        || blocks.iter().any(|block| {
            block.kind == BlockKind::WebSearchToolResult && !block.json.list("content").is_empty()
        })
        || request
            .tools
            .iter()
            .any(|tool| tool.json.text("response_inclusion") == Some("excluded"));
    let has_sources = may_be_hidden || !media.is_empty() || holds(BlockKind::WebFetchToolResult);
    for (block, (index, citation)) in cited {
        let path = format_args!("{}.citations.{index}", block.path());
        match citation.text("encrypted_index") {
            Some("") => review.refuse_at(RuleId::SearchBlob, path, "Invalid `encrypted_index` in `text` block"),
            Some(_) if !has_pages => {
                review.refuse_at(RuleId::CitationSource, path, "Could not find search result for citation index");
            }
            None if !has_sources => review.note(format!(
                "`{path}` cites a source that the request does not hold. It passed, but the API may refuse that."
            )),
            _ => {}
        }
    }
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
