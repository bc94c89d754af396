//! `/v1/agents`: an agent as it was sent, and as the API shows it with its defaults filled in.

use serde_json::{Value, json};

use super::store::{Collection, not_found};
use super::{
    AgentsCall, archived, fill, items, listing, merge_metadata, multiagent, over, text, time,
};
use crate::framing::Reply;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::routes::{cursor, parse};
use crate::rule_catalog::RuleId;
use crate::rules;

/// An agent with all its versions.
pub(super) struct SavedAgent {
    /// Oldest first, and never empty.
    versions: Vec<Agent>,
    archived_ms: Option<u64>,
}

/// One version of an agent.
#[derive(Clone)]
pub(super) struct Agent {
    pub id: String,
    pub version: u64,
    pub sent: Value,
    /// The effort of its model unless it names one. That this is `high` is inferred.
    usual_effort: Option<&'static str>,
    saved_ms: u64,
}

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

/// The version that a reference to an agent asks for.
pub(super) fn version_in(reference: &Value) -> Option<u64> {
    reference["version"].as_f64().map(|version| version as u64)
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
    fn latest(&self) -> &Agent {
        self.versions.last().expect("an agent has a first version")
    }

    /// With no version, the latest.
    pub fn at(&self, version: Option<u64>) -> Result<&Agent, ApiError> {
        let Some(version) = version else {
            return Ok(self.latest());
        };
        let found = self.versions.iter().find(|agent| agent.version == version);
        found.ok_or_else(|| {
            not_found(
                "agent",
                &format!("{} at version {version}", self.latest().id),
            )
        })
    }

    fn describe(&self, agent: &Agent, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = agent.contents(agents);
        shown["created_at"] = time(self.versions[0].saved_ms).into();
        shown["updated_at"] = time(agent.saved_ms).into();
        shown["archived_at"] = self.archived_ms.map(time).into();
        shown
    }
}

impl Agent {
    /// Its fields after an update. What that leaves out stays, and a null clears what can be cleared.
    pub fn updated_by(&self, update: &Value) -> Value {
        let mut sent = self.sent.clone();
        for (key, value) in update.as_object().into_iter().flatten() {
            sent[key] = match key.as_str() {
                "metadata" => merge_metadata(&sent[key], value),
                "name" | "model" if value.is_null() => continue,
                "description" | "system" if value == "" => Value::Null,
                "model" if value.is_string() => over(
                    json!({ "id": value }),
                    &json!({ "effort": sent[key]["effort"] }),
                ),
                "model" if value.is_object() => {
                    over(json!({ "effort": sent[key]["effort"] }), value)
                }
                _ => value.clone(),
            };
        }
        sent
    }

    pub fn model(&self) -> &str {
        self.sent["model"]
            .as_str()
            .unwrap_or(text(&self.sent["model"]["id"]))
    }

    /// What an agent, a session and a thread all show of it.
    pub fn definition(&self) -> Value {
        let sent = &self.sent;
        let mut model = over(
            json!({ "id": self.model(), "speed": "standard" }),
            &sent["model"],
        );
        if let Some(level) = sent["model"]["effort"].as_str() {
            model["effort"] = json!({ "type": level });
        } else if let Some(level) = self.usual_effort.filter(|_| model["effort"].is_null()) {
            model["effort"] = json!({ "type": level });
        }
        let skill = |skill| over(json!({ "version": "latest" }), skill);
        let worked_out = json!({
            "id": self.id,
            "type": "agent",
            "version": self.version,
            "model": model,
            "tools": items(&sent["tools"]).iter().map(tool).collect::<Value>(),
            "skills": items(&sent["skills"]).iter().map(skill).collect::<Value>(),
        });
        let echoed = json!({
            "name": null, "description": null, "system": null, "mcp_servers": [],
            "execution_identity": { "type": "service_account" },
        });
        over(fill(echoed, sent), &worked_out)
    }

    /// As a session shows it, with the agents that it names spelled out.
    pub fn snapshot(&self, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = self.definition();
        shown["multiagent"] = multiagent::describe(self, agents, Agent::definition);
        shown
    }

    pub fn reference(&self) -> Value {
        json!({ "type": "agent", "id": self.id, "version": self.version })
    }

    /// All that an update can change.
    fn contents(&self, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = self.definition();
        shown["multiagent"] = multiagent::describe(self, agents, Agent::reference);
        shown["metadata"] = over(json!({}), &self.sent["metadata"]);
        shown
    }
}

fn tool(sent: &Value) -> Value {
    let kind = text(&sent["type"]);
    if !kind.contains("toolset") {
        return over(json!({ "type": "custom" }), sent);
    }
    let is_built_in = kind != "mcp_toolset";
    let policy = if is_built_in {
        "always_allow"
    } else {
        "always_ask"
    };
    let default = fill(
        json!({ "enabled": true, "permission_policy": { "type": policy } }),
        &sent["default_config"],
    );
    let config = |sent: &Value| {
        let mut config = default.clone();
        if is_built_in {
            config["type"] = sent["name"].clone();
        }
        if is_built_in && sent["name"] == "web_fetch" {
            config["url_sources"] = Value::Null;
        }
        over(config, sent)
    };
    let configs: Value = items(&sent["configs"]).iter().map(config).collect();
    over(
        sent.clone(),
        &json!({ "default_config": default, "configs": configs }),
    )
}
