//! The documents and search results of a request, which an answer may cite.

use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;

/// Each block of this type, in the order in which citations number them: across all messages, and
/// inside tool results too.
pub(crate) fn of_type<'a>(
    request: &'a Request<'a>,
    type_name: &'a str,
) -> impl Iterator<Item = &'a Json<'a>> {
    candidates(request).filter(move |json| json.text("type") == Some(type_name))
}

pub(crate) fn is_citable(source: &Json) -> bool {
    source
        .get("citations")
        .is_some_and(|citations| citations.is_true("enabled"))
}

pub(super) fn any_is_citable(request: &Request) -> bool {
    candidates(request).any(is_citable)
}

fn candidates<'a>(request: &'a Request<'a>) -> impl Iterator<Item = &'a Json<'a>> {
    request
        .history
        .blocks
        .iter()
        .flat_map(|block| match block.kind {
            BlockKind::Document | BlockKind::SearchResult => std::slice::from_ref(block.json),
            BlockKind::ToolResult => block.json.list("content"),
            _ => &[],
        })
}
