//! The bodies of Managed Agents requests: an agent and its advisor, an environment, a session, events.

use std::fmt::Display;

use mockvisor_script::models::Pair;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;

use super::Review;
use super::fields::{Fields, Type, is_object};

use crate::fake::Fake;
use crate::protocol::json::Json;
use crate::request::Request;

/// The two forms of `multiagent`.
pub(crate) const MEMBERS_FORM: &str = "multiagent_20261001";
pub(crate) const ROSTER_FORM: &str = "coordinator";

pub(crate) const MESSAGE: &str = "user.message";
pub(crate) const INTERRUPT: &str = "user.interrupt";
pub(crate) const TOOL_RESULT: &str = "user.custom_tool_result";

const MAX_LISTED_AGENTS: usize = 20;
const MAX_INITIAL_EVENTS: usize = 50;

pub(crate) fn agent(body: &Json, fake: &Fake) -> Review {
    let mut review = Review::default();
    let Some(mut fields) = resource(body, &mut review) else {
        return review;
    };
    fields.required("name", Type::Text);
    let executor = name_or_object(&mut fields, "model");
    fields.optional("system", Type::Text);
    for key in ["tools", "mcp_servers", "skills"] {
        fields.optional(key, Type::List);
    }
    let setting = fields.optional("multiagent", Type::Object);
    if let Some(name) = executor.filter(|name| fake.models.get(name).is_none()) {
        review.refuse_at(RuleId::ModelUnknown, "model", name);
    }
    if let Some(name) =
        executor.filter(|name| fake.models.get(name).is_some_and(|model| model.retired))
    {
        review.refuse_at(RuleId::ModelRetired, "model", name);
    }
    let request = Request::read(body, "", &fake.models, &fake.sealer);
    for (index, tool) in request
        .tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_custom())
    {
        super::shape::custom_tool(tool.json, index, &mut review);
    }
    super::tools::definitions(&request, &mut review);
    for tool in &request.tools {
        let policy = tool
            .json
            .get("permission_policy")
            .and_then(|policy| policy.text("type"));
        if !tool.is_custom() {
            review.note(format!(
                "`{}` is not faked. A script can call only custom tools.",
                excerpt(tool.kind, 80)
            ));
        } else if policy.is_some_and(|policy| policy != "always_allow") {
            review.note("Permission policies are not faked. Every call is allowed.".into());
        }
    }
    if let Some((path, entry)) = setting.and_then(|setting| multiagent(setting, &mut review)) {
        advisor(
            entry,
            &path,
            executor.unwrap_or_default(),
            fake,
            &mut review,
        );
    }
    review
}

pub(crate) fn environment(body: &Json) -> Review {
    let mut review = Review::default();
    if let Some(mut fields) = resource(body, &mut review) {
        fields.required("name", Type::Text);
        fields.optional("config", Type::Object);
    }
    review
}

pub(crate) fn session(body: &Json) -> Review {
    let mut review = Review::default();
    let Some(mut fields) = resource(body, &mut review) else {
        return review;
    };
    name_or_object(&mut fields, "agent");
    fields.required("environment_id", Type::Text);
    fields.optional("title", Type::Text);
    fields.optional("initial_events", Type::List);
    at_most(&mut fields, "initial_events", MAX_INITIAL_EVENTS);
    event_list(body, "initial_events", &[MESSAGE], &mut review);
    for key in ["resources", "vault_ids", "budget", "async_tools"] {
        if body.get(key).is_some() {
            review.note(format!("`{key}` is not faked, and has no effect."));
        }
    }
    review
}

/// What an update of an agent or an environment needs before it can be merged. The result is checked whole.
pub(crate) fn update(body: &Json) -> Review {
    let mut review = Review::default();
    if let Some(mut fields) = resource(body, &mut review)
        && body
            .get("version")
            .is_some_and(|version| version.as_integer().is_none_or(|version| version < 1))
    {
        fields.invalid("version", "Input should be an integer greater than 0");
    }
    review
}

pub(crate) fn session_update(body: &Json) -> Review {
    let mut review = Review::default();
    let Some(mut fields) = resource(body, &mut review) else {
        return review;
    };
    fields.optional("title", Type::Text);
    fields.optional("budget", Type::Object);
    if body.get("vault_ids").is_some() {
        fields.invalid("vault_ids", "Updating vaults is not supported");
    }
    for (key, _) in fields
        .optional("agent", Type::Object)
        .map_or(&[][..], Json::entries)
    {
        if !["tools", "mcp_servers"].contains(&&**key) {
            fields.invalid(
                &format!("agent.{key}"),
                "Only `tools` and `mcp_servers` can be updated",
            );
        }
    }
    review
}

pub(crate) fn events(body: &Json) -> Review {
    let mut review = Review::default();
    if let Some(mut fields) = resource(body, &mut review) {
        fields.required("events", Type::List);
        event_list(
            body,
            "events",
            &[MESSAGE, INTERRUPT, TOOL_RESULT],
            &mut review,
        );
    }
    review
}

/// Checks what the bodies have in common.
fn resource<'r, 'a>(body: &'a Json<'a>, review: &'r mut Review) -> Option<Fields<'r, 'a>> {
    is_object(body, &"body", review).then(|| {
        let mut fields = Fields::of(body, &"", "", review);
        fields.optional("description", Type::Text);
        fields.optional("metadata", Type::Object);
        fields
    })
}

/// A required id, given alone or as the `id` of an object.
fn name_or_object<'a>(fields: &mut Fields<'_, 'a>, key: &str) -> Option<&'a str> {
    let value = fields.required(key, Type::Any)?;
    let name = value.as_text().or(value.text("id"));
    if name.is_none() {
        fields.invalid(key, "Input should be a string, or an object with an `id`");
    }
    name
}

fn at_most(fields: &mut Fields, key: &str, most: usize) {
    if fields.object.list(key).len() > most {
        fields.invalid(key, format_args!("List should have at most {most} items"));
    }
}

/// The advisor's entry and its path, if there is one.
fn multiagent<'a>(setting: &'a Json<'a>, review: &mut Review) -> Option<(String, &'a Json<'a>)> {
    let mut fields = Fields::of(setting, &"multiagent.", "", review);
    match fields.required("type", Type::Text)?.as_text()? {
        MEMBERS_FORM => {
            for key in ["subagents", "workflows"] {
                if let Some(member) = fields.optional(key, Type::Object) {
                    let path = format_args!("multiagent.{key}.");
                    at_most(
                        &mut Fields::of(member, &path, "", fields.review),
                        "predefined_agents",
                        MAX_LISTED_AGENTS,
                    );
                }
            }
            let entry = fields.optional("advisor", Type::Object)?;
            let mut fields = Fields::of(entry, &"multiagent.advisor.", "", review);
            let kind = fields.required("type", Type::Text)?.as_text()?;
            fields.one_of("type", &["enabled", "disabled"]);
            (kind == "enabled").then(|| ("multiagent.advisor.".into(), entry))
        }
        ROSTER_FORM => {
            let roster = fields.required("agents", Type::List)?.items();
            at_most(&mut fields, "agents", MAX_LISTED_AGENTS);
            let mut advisors = roster
                .iter()
                .enumerate()
                .filter(|(_, entry)| entry.text("type") == Some("advisor"));
            let (index, entry) = advisors.next()?;
            if let Some((second, _)) = advisors.next() {
                fields.refuse(
                    RuleId::AgentAdvisorRepeated,
                    &format!("agents.{second}"),
                    "A roster has at most one advisor",
                );
            }
            Some((format!("multiagent.agents.{index}."), entry))
        }
        other => {
            let name = excerpt(other, 80);
            review.note(format!(
                "The `multiagent` type `{name}` is unknown to Mockvisor, so there is no advisor."
            ));
            None
        }
    }
}

fn advisor(entry: &Json, path: &dyn Display, executor: &str, fake: &Fake, review: &mut Review) {
    let mut fields = Fields::of(entry, path, "", review);
    for key in ["max_uses", "max_tokens", "caching"]
        .into_iter()
        .filter(|key| entry.get(key).is_some())
    {
        fields.refuse(
            RuleId::AgentAdvisorOption,
            key,
            "Extra inputs are not permitted",
        );
    }
    let Some(name) = fields.required("model", Type::Text).and_then(Json::as_text) else {
        return;
    };
    let Some(advisor) = fake.models.get(name) else {
        return fields.refuse(RuleId::AdvisorModel, "model", name);
    };
    match fake
        .models
        .get(executor)
        .map(|executor| fake.models.pair(executor, advisor))
    {
        Some(Pair::Invalid) => {
            let problem = format_args!(
                "'{name}' cannot be used as an advisor when the agent's model is '{executor}'."
            );
            fields.refuse(RuleId::AgentAdvisorPair, "model", problem);
        }
        Some(Pair::Unlisted) => review.note(super::advisor::unlisted_pair(name, executor)),
        Some(Pair::Valid) | None => {}
    }
}

fn event_list(body: &Json, key: &str, faked: &[&str], review: &mut Review) {
    for (index, event) in body.list(key).iter().enumerate() {
        if !is_object(event, &format_args!("{key}.{index}"), review) {
            continue;
        }
        let path = format_args!("{key}.{index}.");
        let mut fields = Fields::of(event, &path, "", review);
        match fields.required("type", Type::Text).and_then(Json::as_text) {
            None => {}
            Some(kind) if !faked.contains(&kind) => {
                let problem = format_args!(
                    "mockvisor: `{}` is not faked here. Send {}.",
                    excerpt(kind, 80),
                    faked.join(", ")
                );
                fields.refuse(RuleId::EventNotFaked, "type", problem);
            }
            Some(MESSAGE) => _ = fields.required("content", Type::List),
            Some(INTERRUPT) => _ = fields.optional("session_thread_id", Type::Text),
            Some(_) => {
                fields.required("custom_tool_use_id", Type::Text);
                fields.optional("content", Type::List);
                fields.optional("is_error", Type::Bool);
            }
        }
        for (position, block) in event.list("content").iter().enumerate() {
            content_block(block, &format_args!("{path}content.{position}"), review);
        }
    }
}

fn content_block(block: &Json, path: &dyn Display, review: &mut Review) {
    if !is_object(block, path, review) {
        return;
    }
    let path = format_args!("{path}.");
    let mut fields = Fields::of(block, &path, "", review);
    match fields.required("type", Type::Text).and_then(Json::as_text) {
        Some("text") => _ = fields.required("text", Type::Text),
        Some("image" | "document") => _ = fields.required("source", Type::Object),
        Some("redacted") => fields.refuse(
            RuleId::EventRedacted,
            "type",
            "Clients cannot send `redacted` blocks",
        ),
        _ => {}
    }
}
