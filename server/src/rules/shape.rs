//! The request's schema: required fields, types and patterns, for the parts that we know.

use std::fmt::Display;

use super::catalog::RuleId;
use super::fields::{Fields, Type, is_identifier};
use super::{Context, Review};
use crate::limits::MAX_MESSAGES;
use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::request::history::Block;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    let body = request.body;
    if !matches!(body, Json::Object(_)) {
        return review.refuse(
            RuleId::FieldInvalid,
            "",
            "The request body must be a JSON object.",
        );
    }
    top_level(body, context, review);
    for (index, message) in body.list("messages").iter().enumerate() {
        if !is_object(message, &format_args!("messages.{index}"), review) {
            continue;
        }
        let path = format_args!("messages.{index}.");
        let mut fields = Fields::of(message, &path, "", review);
        let role = fields.required("role", Type::Text).and_then(Json::as_text);
        if role != Some("system") {
            fields.required("content", Type::Content);
            if role.is_some() {
                fields.one_of("role", &["user", "assistant"]);
            }
        }
    }
    let sent = body.list("messages");
    for block in &request.history.blocks {
        let is_string_content = || {
            sent[block.sent_at.0]
                .get("content")
                .is_some_and(|content| content.as_text().is_some())
        };
        if block.json.as_text().is_none() || !is_string_content() {
            content_block(block, review);
        }
    }
}

fn top_level(body: &Json, context: Context, review: &mut Review) {
    let mut fields = Fields::of(body, &"", "", review);
    fields.required("model", Type::Text);
    if fields
        .required("messages", Type::List)
        .is_some_and(|list| list.items().len() > MAX_MESSAGES)
    {
        fields.invalid(
            "messages",
            format_args!("List should have at most {MAX_MESSAGES} items"),
        );
    }
    if !(context.purpose == super::Purpose::TokenCount)
        && fields.required("max_tokens", Type::Integer).is_some()
    {
        fields.at_least("max_tokens", 0);
    }
    fields.optional("system", Type::Content);
    fields.optional("stream", Type::Bool);
    fields.optional("tools", Type::List);
    fields.optional("temperature", Type::Number);
    fields.optional("top_p", Type::Number);
    fields.optional("top_k", Type::Integer);
    fields.optional("metadata", Type::Object);
    fields.cache_setting("cache_control");
    let sequences = fields
        .optional("stop_sequences", Type::List)
        .map_or(&[][..], Json::items);
    if let Some(index) = sequences
        .iter()
        .position(|sequence| sequence.as_text().is_none())
    {
        fields.invalid(
            &format!("stop_sequences.{index}"),
            "Input should be a valid string",
        );
    }
    let (thinking, choice) = (
        fields.optional("thinking", Type::Object),
        fields.optional("tool_choice", Type::Object),
    );

    if let Some(thinking) = thinking
        && tag(thinking, &"thinking.", review) == Some("enabled")
    {
        let mut fields = Fields::of(thinking, &"thinking.", "enabled", review);
        if fields.required("budget_tokens", Type::Integer).is_some() {
            Fields {
                rule: Some(RuleId::ThinkingBudget),
                ..fields
            }
            .at_least("budget_tokens", 1024);
        }
    }
    if let Some(choice) = choice
        && tag(choice, &"tool_choice.", review) == Some("tool")
    {
        Fields::of(choice, &"tool_choice.", "tool", review).required("name", Type::Text);
    }
    for (index, block) in body.list("system").iter().enumerate() {
        let path = format_args!("system.{index}.");
        if is_object(block, &format_args!("system.{index}"), review)
            && tag(block, &path, review) == Some("text")
        {
            let mut fields = Fields::of(block, &path, "", review);
            fields.required("text", Type::Text);
            fields.cache_setting("cache_control");
        }
    }
}

fn tag<'a>(object: &'a Json<'a>, path: &dyn Display, review: &mut Review) -> Option<&'a str> {
    Fields::of(object, path, "", review)
        .required("type", Type::Text)?
        .as_text()
}

pub(super) fn is_object(value: &Json, path: &dyn Display, review: &mut Review) -> bool {
    Type::Object
        .mismatch(value)
        .inspect(|problem| review.refuse_at(RuleId::FieldInvalid, path, problem))
        .is_none()
}

fn content_block(block: &Block, review: &mut Review) {
    const CLIENT_ID: &str = "^[a-zA-Z0-9_-]+$";
    const SERVER_ID: &str = "^srvtoolu_[a-zA-Z0-9_]+$";
    let is_server_id = |id: &str| {
        id.strip_prefix("srvtoolu_")
            .is_some_and(|id| is_identifier(id) && !id.contains('-'))
    };

    let (message, position) = block.sent_at;
    let path = format_args!("messages.{message}.content.{position}.");
    if !is_object(
        block.json,
        &format_args!("messages.{message}.content.{position}"),
        review,
    ) {
        return;
    }
    if block.type_name.is_empty() {
        return Fields::of(block.json, &path, "", review).refuse(
            RuleId::FieldMissing,
            "type",
            "Field required",
        );
    }
    let mut fields = Fields::of(block.json, &path, block.type_name, review);
    fields.cache_setting("cache_control");
    match block.type_name {
        "text" => _ = fields.required("text", Type::Text),
        "image" | "document" => _ = fields.required("source", Type::Object),
        "redacted_thinking" => _ = fields.required("data", Type::Text),
        "thinking" => {
            fields.required("thinking", Type::Text);
            fields.required("signature", Type::Text);
        }
        "tool_use" => fields.matching("id", CLIENT_ID, is_identifier),
        "server_tool_use" => fields.matching("id", SERVER_ID, is_server_id),
        "tool_result" => {
            fields.matching("tool_use_id", CLIENT_ID, is_identifier);
            fields.optional("content", Type::Content);
            fields.optional("is_error", Type::Bool);
        }
        "advisor_tool_result" => {
            fields.required("tool_use_id", Type::Text);
            if let Some(content) = fields.required("content", Type::Object) {
                advice(content, &mut fields);
            }
        }
        "web_search_tool_result" | "web_fetch_tool_result" | "code_execution_tool_result" => {
            fields.required("tool_use_id", Type::Text);
            fields.required("content", Type::Any);
        }
        _ => {}
    }
    if matches!(block.family, Family::ClientCall | Family::ServerCall) {
        fields.required("name", Type::Text);
        fields.required("input", Type::Object);
    }
}

fn advice(content: &Json, fields: &mut Fields) {
    let key = match content.text("type") {
        None => "type",
        Some("advisor_result") => "text",
        Some("advisor_redacted_result") => "encrypted_content",
        Some("advisor_tool_result_error") => "error_code",
        Some(_) => return,
    };
    if content.text(key).is_none() {
        fields.refuse(
            RuleId::FieldMissing,
            &format!("content.{key}"),
            "Field required",
        );
    }
}
