//! Finds a quote in the request's documents and search results, and cites it from the text before.

use mockvisor_script::step::Cite;
use mockvisor_script::text::excerpt;
use serde_json::{Value, json};

use super::context::Context;
use super::player::Player;
use crate::prompt::sources;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::protocol::message::Content;
use crate::state::State;

impl Player<'_> {
    pub(super) fn cite(&mut self, cite: &Cite) {
        let Context { request, state, .. } = self.context;
        let citable = |type_name| {
            sources::of_type(request, type_name)
                .enumerate()
                .filter(|(_, source)| sources::is_citable(source))
        };
        let in_document = citable("document")
            .filter(|(index, _)| cite.document.is_none_or(|wanted| wanted == *index))
            .find_map(|(index, document)| in_document(cite, index, document, state));
        let citation = in_document.or_else(|| {
            let mut results =
                citable("search_result").filter(|_| cite.document.is_none() && cite.page.is_none());
            results.find_map(|(index, result)| in_search_result(&cite.quote, index, result))
        });
        let Some(citation) = citation else {
            self.cursor.skip(self.cursor.playing());
            return self.note(format!(
                "Skipped `cite`: no document or search result with citations enabled has {:?}. A PDF needs `page`.",
                excerpt(&cite.quote, 60)
            ));
        };
        // The `say` may have been skipped, or left out by a stop sequence.
        let Some(block) = self
            .output
            .blocks_mut()
            .last_mut()
            .filter(|block| block.content.kind() == BlockKind::Text)
        else {
            return;
        };
        match &mut block.content {
            Content::Text(text) => {
                block.content = Content::Other(
                    json!({ "citations": [citation], "type": "text", "text": text }).into(),
                )
            }
            Content::Other(text) => {
                if let Some(citations) = text.get_mut("citations").and_then(Value::as_array_mut) {
                    citations.push(citation);
                }
            }
        }
    }
}

/// What a document holds, as far as citing goes.
enum Body<'a> {
    Text(&'a str),
    Blocks(&'a [Json<'a>]),
    /// Its text is not read, so the script names the page.
    Pdf,
}

fn body<'a>(source: &'a Json<'a>, state: &'a State) -> Option<Body<'a>> {
    Some(match source.text("type")? {
        "text" => Body::Text(source.text("data")?),
        "content" => Body::Blocks(source.get("content")?.blocks()),
        "file" => {
            let file = state.files.get(source.text("file_id")?)?;
            if file.mime_type.starts_with("text/") {
                Body::Text(str::from_utf8(&file.content).ok()?)
            } else {
                Body::Pdf
            }
        }
        _ => Body::Pdf,
    })
}

fn in_document(cite: &Cite, index: usize, document: &Json, state: &State) -> Option<Value> {
    let source = document.get("source")?;
    let quote = cite.quote.as_str();
    let (kind, unit, cited_text, start, end) = match (body(source, state)?, cite.page) {
        (Body::Text(text), None) => {
            let start = text[..text.find(quote)?].chars().count();
            (
                "char_location",
                "char_index",
                quote.to_owned(),
                start,
                start + quote.chars().count(),
            )
        }
        (Body::Blocks(blocks), None) => {
            let (cited_text, start, end) = in_blocks(quote, blocks)?;
            (
                "content_block_location",
                "block_index",
                cited_text,
                start,
                end,
            )
        }
        (Body::Pdf, Some(page)) => {
            let page = usize::from(page.get());
            (
                "page_location",
                "page_number",
                quote.to_owned(),
                page,
                page + 1,
            )
        }
        _ => return None,
    };
    let mut citation = json!({
        "type": kind, "cited_text": cited_text, "document_index": index, "document_title": document.text("title"),
        format!("start_{unit}"): start, format!("end_{unit}"): end,
    });
    if let Some(file_id) = source.text("file_id") {
        citation["file_id"] = file_id.into();
    }
    Some(citation)
}

fn in_search_result(quote: &str, index: usize, result: &Json) -> Option<Value> {
    let (cited_text, start, end) = in_blocks(quote, result.list("content"))?;
    Some(json!({
        "type": "search_result_location", "cited_text": cited_text, "source": result.text("source"),
        "title": result.text("title"), "search_result_index": index, "start_block_index": start, "end_block_index": end,
    }))
}

/// A block is cited whole. Returns the text of those that the quote touches, the first's index, and the
/// index after the last.
fn in_blocks(quote: &str, blocks: &[Json]) -> Option<(String, usize, usize)> {
    let texts: Vec<&str> = blocks
        .iter()
        .map(|block| block.block_text().unwrap_or_default())
        .collect();
    let offset = texts.concat().find(quote)?;
    let block_at = |offset: usize| {
        let mut end = 0;
        texts.iter().position(|text| {
            end += text.len();
            offset < end
        })
    };
    let first = block_at(offset)?;
    let last = block_at(offset + quote.len() - 1)?;
    Some((texts[first..=last].concat(), first, last + 1))
}
