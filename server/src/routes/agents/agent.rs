//! The routes of `/v1/agents`.

use mockvisor_script::rule_catalog::RuleId;
use serde_json::Value;

use super::collection::Collection;
use super::definition::{Agent, SavedAgent, version_in};
use super::{AgentsCall, archived, listing, multiagent, text, time};
use crate::framing::Reply;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::routes::{cursor, parse};
use crate::rules;

pub(super) fn create(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let sent = request.accept(&body, rules::agents::update(&body))?;
    let id = request.store.agents.next_id(request.context)?;
    let agent = request.checked_agent(&id, 1, sent)?;
    request.store.make_room(request.call.body.len())?;
    let saved = SavedAgent {
        versions: vec![agent],
        archived_ms: None,
    };
    let reply = Reply::json(&saved.describe(saved.latest(), &request.store.agents));
    request.store.agents.put(id, saved);
    Ok(reply)
}

pub(super) fn get(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let agents = &request.store.agents;
    let saved = agents.get(id)?;
    let version = request
        .call
        .read("version", "an integer", |version| version.parse().ok())?;
    Ok(Reply::json(&saved.describe(saved.at(version)?, agents)))
}

pub(super) fn list(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let filter = request.filter(&["created_at", "include_archived"])?;
    let agents = &request.store.agents;
    let wanted = agents
        .numbered()
        .filter(|(_, saved)| filter.admits(saved.versions[0].saved_ms, saved.archived_ms));
    let page = cursor::page(request.call, listing::AGENTS, wanted)?;
    Ok(page.reply(
        page.items
            .iter()
            .map(|saved| saved.describe(saved.latest(), agents)),
    ))
}

pub(super) fn versions(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    request.filter(&[])?;
    let agents = &request.store.agents;
    let saved = agents.get(id)?;
    let page = cursor::page(request.call, listing::AGENTS, (1..).zip(&saved.versions))?;
    Ok(page.reply(page.items.iter().map(|agent| saved.describe(agent, agents))))
}

/// Adds a version, if anything changes.
pub(super) fn update(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let update = request.accept(&body, rules::agents::update(&body))?;
    let saved = request.store.agents.get(id)?;
    let latest = saved.latest().clone();
    if saved.archived_ms.is_some() {
        return Err(archived("agent", id));
    }
    if let Some(version) = update["version"]
        .as_u64()
        .filter(|version| *version != latest.version)
    {
        let problem = format_args!("The agent is at version {}, not {version}.", latest.version);
        return Err(ApiError::at(RuleId::AgentVersionStale, "version", problem));
    }
    let mut agent = request.checked_agent(id, latest.version, latest.updated_by(&update))?;
    let agents = &request.store.agents;
    if agent.contents(agents) != latest.contents(agents) {
        agent.version += 1;
        request.store.make_room(json::to_vec(&agent.sent).len())?;
        request.store.agents.get_mut(id)?.versions.push(agent);
    }
    get(request, id)
}

pub(super) fn archive(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let saved = request.store.agents.get_mut(id)?;
    saved
        .archived_ms
        .get_or_insert(request.context.state.now_ms);
    get(request, id)
}

/// The agent that a new session names, with that session's overrides.
pub(super) fn for_session(request: &mut AgentsCall, reference: &Value) -> Result<Agent, ApiError> {
    const OVERRIDABLE: [&str; 5] = ["model", "system", "tools", "mcp_servers", "skills"];
    let id = reference.as_str().unwrap_or(text(&reference["id"]));
    let saved = request.store.agents.get(id)?;
    if saved.archived_ms.is_some() {
        return Err(archived("agent", id));
    }
    let mut agent = saved.at(version_in(reference))?.clone();
    if reference["type"] != "agent_with_overrides" {
        return Ok(agent);
    }
    for key in OVERRIDABLE {
        // Only `system` can be cleared by a null.
        if let Some(value) = reference
            .get(key)
            .filter(|value| key == "system" || !value.is_null())
        {
            agent.sent[key] = value.clone();
        }
    }
    request.checked_agent(id, agent.version, agent.sent)
}

impl AgentsCall<'_, '_> {
    /// The agent that `sent` defines, unless it breaks a rule.
    pub(super) fn checked_agent(
        &mut self,
        id: &str,
        version: u64,
        mut sent: Value,
    ) -> Result<Agent, ApiError> {
        let fake = self.context.fake;
        let bytes = json::to_vec(&sent);
        self.context
            .pass(rules::agents::agent(&parse(&bytes)?, fake))?;
        multiagent::pin_versions(&mut sent, &self.store.agents)?;
        let mut agent = Agent {
            id: id.into(),
            version,
            sent,
            usual_effort: Some("high"),
            saved_ms: self.context.state.now_ms,
        };
        let levels = fake
            .models
            .get(agent.model())
            .and_then(|model| model.effort.as_ref());
        agent
            .usual_effort
            .take_if(|_| levels.is_some_and(Vec::is_empty));
        Ok(agent)
    }
}

impl SavedAgent {
    fn describe(&self, agent: &Agent, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = agent.contents(agents);
        shown["created_at"] = time(self.versions[0].saved_ms).into();
        shown["updated_at"] = time(agent.saved_ms).into();
        shown["archived_at"] = self.archived_ms.map(time).into();
        shown
    }
}
