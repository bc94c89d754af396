//! An agent's `multiagent` setting, which holds its advisor in one of two forms.

use serde_json::{Value, json};

use super::agent::Agent;
use super::store::Collection;
use super::{fill, items, text};
use crate::routes::error::ApiError;
use crate::rules::agents::{MEMBERS_FORM, ROSTER_FORM};

/// The advisor's model, if the agent has one.
pub(super) fn advisor(agent: &Agent) -> Option<&str> {
    let setting = &agent.sent["multiagent"];
    let entry = match text(&setting["type"]) {
        ROSTER_FORM => items(&setting["agents"])
            .iter()
            .find(|entry| entry["type"] == "advisor"),
        MEMBERS_FORM => Some(&setting["advisor"]).filter(|advisor| advisor["type"] == "enabled"),
        _ => None,
    };
    entry?["model"].as_str()
}

/// The setting with its defaults, and each agent that it names as `show` gives it.
pub(super) fn describe(
    owner: &Agent,
    agents: &Collection<Agent>,
    show: impl Fn(&Agent) -> Value,
) -> Result<Value, ApiError> {
    let named = |list: &Value| {
        let entries = items(list)
            .iter()
            .filter(|entry| entry["type"] != "advisor");
        let resolve = |entry: &Value| match text(&entry["type"]) {
            "self" => Ok(show(owner)),
            _ => agents
                .get(entry.as_str().unwrap_or(text(&entry["id"])))
                .map(&show),
        };
        entries
            .map(resolve)
            .collect::<Result<Vec<Value>, ApiError>>()
    };
    let member = |sent: &Value| {
        if sent["type"] == "disabled" {
            return Ok(json!({ "type": "disabled" }));
        }
        let mut member = fill(
            json!({ "type": "enabled", "inline_agents": { "type": "enabled" } }),
            sent,
        );
        member["predefined_agents"] = named(&sent["predefined_agents"])?.into();
        Ok::<_, ApiError>(member)
    };
    let setting = &owner.sent["multiagent"];
    let advisor_as =
        |kind: &str| advisor(owner).map(|model| json!({ "type": kind, "model": model }));
    Ok(match text(&setting["type"]) {
        ROSTER_FORM => {
            // The advisor is shown last, wherever it was sent.
            let mut roster = named(&setting["agents"])?;
            roster.extend(advisor_as("advisor"));
            json!({ "type": ROSTER_FORM, "agents": roster })
        }
        MEMBERS_FORM => json!({
            "type": MEMBERS_FORM,
            "advisor": advisor_as("enabled").unwrap_or(json!({ "type": "disabled" })),
            "subagents": member(&setting["subagents"])?,
            "workflows": member(&setting["workflows"])?,
        }),
        _ => setting.clone(),
    })
}
