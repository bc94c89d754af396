//! An agent as it was sent, and as the API shows it with its defaults filled in.

use serde_json::{Value, json};

use super::collection::not_found;
use super::{fill, items, merge_metadata, over, text};
use crate::routes::error::ApiError;

/// An agent with all its versions.
pub(super) struct SavedAgent {
    /// Oldest first, and never empty.
    pub versions: Vec<Agent>,
    pub archived_ms: Option<u64>,
}

/// One version of an agent.
#[derive(Clone)]
pub(super) struct Agent {
    pub id: String,
    pub version: u64,
    pub sent: Value,
    /// The effort of its model unless it names one. That this is `high` is inferred.
    pub usual_effort: Option<&'static str>,
    pub saved_ms: u64,
}

/// The version that a reference to an agent asks for.
pub(super) fn version_in(reference: &Value) -> Option<u64> {
    reference["version"].as_f64().map(|version| version as u64)
}

impl SavedAgent {
    pub fn latest(&self) -> &Agent {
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

    pub fn reference(&self) -> Value {
        json!({ "type": "agent", "id": self.id, "version": self.version })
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
