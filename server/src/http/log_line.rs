//! What played or why it was refused, on one line.

use axum::http::request::Parts;
use mockvisor_script::credentials::public_url;
use mockvisor_script::text::{excerpt, printable};

use crate::protocol::cut::Cut;
use crate::protocol::message::Content;
use crate::routes::Answer;

pub(super) fn summary(
    request: &Parts,
    Answer {
        reply, annotations, ..
    }: &Answer,
) -> String {
    let target = request
        .uri
        .path_and_query()
        .map_or("", |target| target.as_str());
    let mut line = format!(
        "{} {} {}",
        request.method,
        excerpt(&public_url(target), 200),
        reply.head.status
    );
    if let Some(message) = &annotations.message {
        let blocks: Vec<String> = message
            .blocks
            .iter()
            .map(|block| describe(&block.content))
            .collect();
        line += &format!(
            " {} [{}] {}",
            message.model,
            excerpt(&blocks.join(", "), 300),
            message.stop_reason
        );
    }
    match (&annotations.violation, annotations.cut) {
        (Some(broken), _) => {
            line += &format!(
                " {}: {} Fix: {}",
                broken.rule.as_str(),
                excerpt(&broken.message, 600),
                broken.rule.facts().fix
            );
            line.extend(broken.way_out().map(|way_out| format!(" {way_out}")));
        }
        (None, Some(Cut { how, .. })) => {
            line += &format!(", cut by the script ({how:?})").to_lowercase()
        }
        (None, None) if reply.head.status >= 400 => line += " as scripted",
        (None, None) => {}
    }
    for note in &annotations.notes {
        line += &format!(" Note: {note}");
    }
    printable(&line).replace('\n', "\\n")
}

fn describe(content: &Content) -> String {
    match content {
        Content::Other(block) => match (
            block["name"].as_str(),
            block["content"]["error_code"].as_str(),
        ) {
            (Some(name), _) => format!("call {name}"),
            (_, Some(code)) => code.into(),
            _ => block["content"]["type"]
                .as_str()
                .or(block["type"].as_str())
                .unwrap_or_default()
                .into(),
        },
        Content::Text(_) => "text".into(),
    }
}
