//! Cache marks: how many there are, what they stand on, and the order of their lifetimes.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::json::Json;
use crate::request::Request;
use crate::state::cache::Ttl;

const MAX_CACHE_MARKS: usize = 4;

/// Something with a `cache_control`.
struct Marked<'a> {
    path: String,
    json: &'a Json<'a>,
    ttl: Ttl,
}

pub(super) fn check(request: &Request, review: &mut Review) {
    let mut marks = marks(request, review);
    for Marked { path, json, .. } in &marks {
        if json.get("text").is_some_and(Json::is_empty_text) {
            let tag = if path.starts_with("messages") {
                ".text"
            } else {
                ""
            };
            let message =
                format_args!("{path}{tag}: cache_control cannot be set for empty text blocks");
            review.refuse(RuleId::CacheMarkPlace, path, message);
        } else if json.is_true("defer_loading") {
            let name = json.text("name").unwrap_or_default();
            let message = format_args!(
                "Tool '{name}' cannot have both defer_loading=true and cache_control set. Tools with \
                 defer_loading cannot use prompt caching."
            );
            review.refuse(RuleId::CacheMarkPlace, path, message);
        }
    }

    // The top-level mark lands on the last block that is not thinking. It counts even if that has a mark of its own.
    if let Some(ttl) = request.body.get("cache_control").map(Ttl::of) {
        let mut blocks = request.history.blocks.iter();
        let target = blocks.rfind(|block| block.family != Family::Thinking);
        let own = target
            .and_then(|block| block.json.get("cache_control"))
            .map(Ttl::of);
        if let Some(own) = own.filter(|own| *own != ttl) {
            let message = format_args!(
                "Top-level cache_control has ttl='{}' but the target block already has cache_control with \
                 ttl='{}'. When both are specified on the same block, they must have matching TTLs.",
                spelled(ttl),
                spelled(own)
            );
            review.refuse(RuleId::CacheTtlOrder, "cache_control.ttl", message);
        }
        marks.push(Marked {
            path: String::new(),
            json: request.body,
            ttl: own.unwrap_or(ttl),
        });
    }
    if marks.len() > MAX_CACHE_MARKS {
        let message = format_args!(
            "A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {}.",
            marks.len()
        );
        review.refuse(RuleId::CacheMarks, "messages", message);
    }
    // Whether tools with no mark may come before a global one is disputed, so that passes.
    let is_global = |mark: &&Marked| {
        mark.json
            .get("cache_control")
            .and_then(|mark| mark.text("scope"))
            == Some("global")
    };
    if let Some(late) = marks.iter().skip_while(is_global).find(is_global) {
        let message = "`cache_control.scope: \"global\"` is only valid when every preceding block is also globally scoped. \
                       A block with `scope: \"global\"` was found after content with a narrower cache scope.";
        review.refuse(RuleId::CacheScope, &late.path, message);
    }
    let mut after_short = marks.iter().skip_while(|mark| mark.ttl == Ttl::OneHour);
    if let Some(Marked { path, .. }) = after_short.find(|mark| mark.ttl == Ttl::OneHour) {
        let dot = if path.is_empty() { "" } else { "." };
        let problem = "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block. Note \
                       that blocks are processed in the following order: `tools`, `system`, `messages`.";
        review.refuse_at(
            RuleId::CacheTtlOrder,
            format_args!("{path}{dot}cache_control.ttl"),
            problem,
        );
    }
}

fn spelled(ttl: Ttl) -> &'static str {
    match ttl {
        Ttl::FiveMinutes => "5m",
        Ttl::OneHour => "1h",
    }
}

/// In the order of the prompt.
fn marks<'a>(request: &Request<'a>, review: &mut Review) -> Vec<Marked<'a>> {
    let mut marks = Vec::new();
    let mut add = |json: &'a Json<'a>, path: &dyn Fn() -> String| {
        if let Some(mark) = json.get("cache_control") {
            marks.push(Marked {
                path: path(),
                json,
                ttl: Ttl::of(mark),
            });
        }
    };
    for key in ["tools", "system"] {
        for (index, json) in request.body.list(key).iter().enumerate() {
            add(json, &|| format!("{key}.{index}"));
        }
    }
    for block in &request.history.blocks {
        let (key, parts) = match (block.kind, block.json.get("source")) {
            (BlockKind::ToolResult, _) => ("content", block.json.list("content")),
            (BlockKind::Document, Some(source)) => ("source.content", source.list("content")),
            _ => ("", &[][..]),
        };
        // A mark on the last part stands for one on the block, if that has none of its own.
        if let Some(index) = parts
            .iter()
            .position(|part| part.get("cache_control").is_some())
        {
            let (path, name) = (block.path(), block.type_name);
            if index + 1 == parts.len() && block.json.get("cache_control").is_none() {
                add(&parts[index], &|| format!("{path}.{key}.{index}"));
            } else {
                let message = format_args!(
                    "{path}.{name}.{key}.{index}.cache_control: cache_control may not be specified within \
                     `{name}.{key}`. Instead, place it directly on `{name}`"
                );
                review.refuse(
                    RuleId::CacheMarkPlace,
                    format_args!("{path}.{key}.{index}.cache_control"),
                    message,
                );
            }
        }
        add(block.json, &|| block.path());
    }
    marks
}
