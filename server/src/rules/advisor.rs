//! The advisor tool: its beta, its definition, and the pair that it makes with the executor.

use super::catalog::RuleId;
use super::fields::{Fields, Type};
use super::{Context, Review};
use crate::models::Pair;
use crate::protocol::ADVISOR;
use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::protocol::{ADVISOR_BETA, ADVISOR_TYPE};
use crate::request::{Request, Tool};
use crate::script::settings::Refuse;

const KEYS: [&str; 10] = [
    "type",
    "name",
    "model",
    "max_uses",
    "max_tokens",
    "caching",
    "cache_control",
    "allowed_callers",
    "defer_loading",
    "strict",
];
const OTHER_TOOL_TAGS: &str = "'bash_20250124', 'code_execution_20250825', 'custom', 'memory_20250818', \
                               'text_editor_20250728', 'web_fetch_20250910', 'web_search_20250305'";
const OTHER_CALL_NAMES: &str = "'web_search', 'web_fetch', 'code_execution', 'bash_code_execution', \
                                'text_editor_code_execution', 'tool_search_tool_regex' or 'tool_search_tool_bm25'";

fn advisors<'r, 'a>(request: &'r Request<'a>) -> impl Iterator<Item = (usize, &'r Tool<'a>)> {
    request
        .tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_advisor())
}

fn has_beta(request: &Request) -> bool {
    request.beta_names().any(|name| name == ADVISOR_BETA)
}

pub(super) fn platform(request: &Request, context: Context, review: &mut Review) {
    match context.script.file().refuse {
        Some(Refuse::AdvisorBeta) if has_beta(request) => {
            let message = format_args!(
                "Unexpected value(s) `{ADVISOR_BETA}` for the `anthropic-beta` header. Please consult our \
                 documentation at platform.claude.com/docs or try again without the header."
            );
            review.refuse(RuleId::PlatformBeta, "", message);
        }
        Some(Refuse::AdvisorTool) => {
            for (index, _) in advisors(request) {
                let message =
                    format_args!("tool type '{ADVISOR_TYPE}' is not supported for this model");
                review.refuse(RuleId::PlatformTool, format_args!("tools.{index}"), message);
            }
        }
        _ => {}
    }
}

pub(super) fn definition(request: &Request, review: &mut Review) {
    if !has_beta(request) {
        missing_beta(request, review);
    }
    for (index, tool) in advisors(request) {
        let path = format_args!("tools.{index}.");
        let mut fields = Fields::of(tool.json, &path, ADVISOR_TYPE, review);
        fields.rule = Some(RuleId::AdvisorDefinition);
        fields.required("model", Type::Text);
        if fields.required("name", Type::Text).is_some() {
            fields.one_of("name", &[ADVISOR]);
        }
        if fields
            .optional("max_uses", Type::Integer)
            .and_then(Json::as_integer)
            .is_some_and(|uses| uses < 1)
        {
            fields.invalid("max_uses", "Input should be greater than 0");
        }
        fields.cache_setting("caching");
        fields.cache_setting("cache_control");
        fields.optional("allowed_callers", Type::List);
        fields.optional("defer_loading", Type::Bool);
        fields.optional("strict", Type::Bool);
        for (key, _) in tool
            .json
            .entries()
            .iter()
            .filter(|(key, _)| !KEYS.contains(&key.as_ref()))
        {
            fields.invalid(key, "Extra inputs are not permitted");
        }
        Fields {
            rule: Some(RuleId::AdvisorMaxTokens),
            ..fields
        }
        .at_least("max_tokens", 1024);
    }
}

fn missing_beta(request: &Request, review: &mut Review) {
    if let Some((index, _)) = advisors(request).next() {
        let problem = format_args!(
            "Input tag '{ADVISOR_TYPE}' found using 'type' does not match any of the expected tags: {OTHER_TOOL_TAGS}"
        );
        return review.refuse_at(RuleId::AdvisorBeta, format_args!("tools.{index}"), problem);
    }
    let mut calls = request
        .history
        .blocks
        .iter()
        .filter(|block| block.family == Family::ServerCall);
    if let Some(call) =
        calls.find(|call| call.type_name == "server_tool_use" && call.name() == ADVISOR)
    {
        let path = call.path();
        let message =
            format_args!("{path}.server_tool_use.name: Input should be {OTHER_CALL_NAMES}");
        review.refuse(RuleId::AdvisorBetaHistory, &path, message);
    }
}

pub(super) fn models(request: &Request, context: Context, review: &mut Review) {
    let models = &context.fake.models;
    for (index, tool) in advisors(request) {
        let Some(name) = tool.json.text("model") else {
            continue;
        };
        let path = format_args!("tools.{index}.model");
        let Some(advisor) = models.get(name) else {
            review.refuse_at(RuleId::AdvisorModel, path, name);
            continue;
        };
        let executor = request.body.text("model").unwrap_or_default();
        match request.model.map(|executor| models.pair(executor, advisor)) {
            Some(Pair::Invalid) => {
                let problem = format_args!(
                    "'{name}' cannot be used as an advisor when the request model is '{executor}'."
                );
                review.refuse_at(RuleId::AdvisorPair, path, problem);
            }
            Some(Pair::Unlisted) => review.note(unlisted_pair(name, executor)),
            Some(Pair::Valid) | None => {}
        }
        if let Some(cap) = tool
            .json
            .count("max_tokens")
            .filter(|cap| *cap > advisor.output)
        {
            let problem = super::model::over_output_limit(cap, advisor.output, advisor);
            review.refuse_at(
                RuleId::AdvisorMaxTokens,
                format_args!("tools.{index}.max_tokens"),
                problem,
            );
        }
    }
}

pub(super) fn unlisted_pair(advisor: &str, executor: &str) -> String {
    format!(
        "The pair table does not cover {advisor} advising {executor}. The real API may refuse this pair."
    )
}
