//! `/v1/agents`: an agent as it was sent, and as the API shows it with its defaults filled in.

use serde_json::{Value, json};

use super::store::{Collection, not_found};
use super::{AgentsCall, fill, items, multiagent, over, text, time};
use crate::framing::Reply;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::routes::parse;
use crate::rules;

/// Agents cannot be updated here, so none has a later one.
pub(super) const VERSION: u64 = 1;

pub(super) struct Agent {
    pub id: String,
    pub sent: Value,
    created_ms: u64,
}

pub(super) fn create(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let sent = request.accept(&body, rules::agents::agent(&body, request.context.fake))?;
    let AgentsCall {
        context,
        call,
        store,
    } = request;
    let id = store.agents.next_id(context)?;
    let agent = Agent {
        id: id.clone(),
        sent,
        created_ms: context.state.now_ms,
    };
    let reply = Reply::json(&agent.describe(&store.agents)?);
    store.make_room(call.body.len())?;
    store.agents.put(id, agent);
    Ok(reply)
}

pub(super) fn get(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let agents = &request.store.agents;
    let agent = agents.get(id)?;
    agent.has_version(request.call.parameter("version").as_deref())?;
    Ok(Reply::json(&agent.describe(agents)?))
}

/// The agent that a new session names, with that session's overrides.
pub(super) fn for_session(request: &mut AgentsCall, reference: &Value) -> Result<Agent, ApiError> {
    const OVERRIDABLE: [&str; 5] = ["model", "system", "tools", "mcp_servers", "skills"];
    let id = reference.as_str().unwrap_or(text(&reference["id"]));
    let saved = request.store.agents.get(id)?;
    saved.has_version(
        reference["version"]
            .as_f64()
            .map(|version| version.to_string())
            .as_deref(),
    )?;
    let mut sent = saved.sent.clone();
    let created_ms = saved.created_ms;
    if reference["type"] == "agent_with_overrides" {
        // Only `system` can be cleared by a null.
        let given = |key: &str| {
            reference
                .get(key)
                .filter(|value| key == "system" || !value.is_null())
        };
        for (key, value) in OVERRIDABLE
            .iter()
            .filter_map(|key| Some((key, given(key)?)))
        {
            sent[key] = value.clone();
        }
        let bytes = json::to_vec(&sent);
        let body = parse(&bytes)?;
        request.accept(&body, rules::agents::agent(&body, request.context.fake))?;
    }
    Ok(Agent {
        id: id.into(),
        sent,
        created_ms,
    })
}

impl Agent {
    fn has_version(&self, asked: Option<&str>) -> Result<(), ApiError> {
        match asked.filter(|asked| *asked != VERSION.to_string()) {
            Some(asked) => Err(not_found(
                "agent",
                &format!("{} at version {asked}", self.id),
            )),
            None => Ok(()),
        }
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
        }
        let skill = |skill| over(json!({ "version": "latest" }), skill);
        let worked_out = json!({
            "id": self.id,
            "type": "agent",
            "version": VERSION,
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
    pub fn snapshot(&self, agents: &Collection<Agent>) -> Result<Value, ApiError> {
        let mut shown = self.definition();
        shown["multiagent"] = multiagent::describe(self, agents, Agent::definition)?;
        Ok(shown)
    }

    fn describe(&self, agents: &Collection<Agent>) -> Result<Value, ApiError> {
        let reference =
            |agent: &Agent| json!({ "type": "agent", "id": agent.id, "version": VERSION });
        let mut shown = self.definition();
        shown["multiagent"] = multiagent::describe(self, agents, reference)?;
        shown["metadata"] = over(json!({}), &self.sent["metadata"]);
        shown["created_at"] = time(self.created_ms).into();
        shown["updated_at"] = time(self.created_ms).into();
        shown["archived_at"] = Value::Null;
        Ok(shown)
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
