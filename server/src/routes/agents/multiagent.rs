//! An agent's `multiagent` setting, which holds its advisor in one of two forms.

use serde_json::{Value, json};

use super::collection::Collection;
use super::definition::{Agent, SavedAgent, version_in};
use super::{fill, items, over, text};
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

/// Makes each mention of another agent name the version that is its latest now, unless it names one.
pub(super) fn pin_versions(
    sent: &mut Value,
    agents: &Collection<SavedAgent>,
) -> Result<(), ApiError> {
    for list in [
        "agents",
        "subagents/predefined_agents",
        "workflows/predefined_agents",
    ] {
        let entries = sent
            .pointer_mut(&format!("/multiagent/{list}"))
            .and_then(Value::as_array_mut);
        for entry in entries.into_iter().flatten() {
            if !matches!(text(&entry["type"]), "advisor" | "self") {
                *entry = find(entry, agents)?.reference();
            }
        }
    }
    Ok(())
}

fn find<'a>(entry: &Value, agents: &'a Collection<SavedAgent>) -> Result<&'a Agent, ApiError> {
    agents
        .get(entry.as_str().unwrap_or(text(&entry["id"])))?
        .at(version_in(entry))
}

/// The setting with its defaults, and each agent that it names as `show` gives it.
fn describe(
    owner: &Agent,
    agents: &Collection<SavedAgent>,
    show: impl Fn(&Agent) -> Value,
) -> Value {
    let named = |list: &Value| -> Vec<Value> {
        let resolve = |entry: &Value| match text(&entry["type"]) {
            "advisor" => None,
            "self" => Some(show(owner)),
            _ => find(entry, agents).ok().map(&show),
        };
        items(list).iter().filter_map(resolve).collect()
    };
    let member = |sent: &Value| {
        if sent["type"] == "disabled" {
            return json!({ "type": "disabled" });
        }
        let mut member = fill(
            json!({ "type": "enabled", "inline_agents": { "type": "enabled" } }),
            sent,
        );
        member["predefined_agents"] = named(&sent["predefined_agents"]).into();
        member
    };
    let setting = &owner.sent["multiagent"];
    let advisor_as =
        |kind: &str| advisor(owner).map(|model| json!({ "type": kind, "model": model }));
    match text(&setting["type"]) {
        ROSTER_FORM => {
            // The advisor is shown last, wherever it was sent.
            let mut roster = named(&setting["agents"]);
            roster.extend(advisor_as("advisor"));
            json!({ "type": ROSTER_FORM, "agents": roster })
        }
        MEMBERS_FORM => json!({
            "type": MEMBERS_FORM,
            "advisor": advisor_as("enabled").unwrap_or(json!({ "type": "disabled" })),
            "subagents": member(&setting["subagents"]),
            "workflows": member(&setting["workflows"]),
        }),
        _ => setting.clone(),
    }
}

impl Agent {
    /// As a session shows it, with the agents that it names spelled out.
    pub fn snapshot(&self, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = self.definition();
        shown["multiagent"] = describe(self, agents, Agent::definition);
        shown
    }

    /// All that an update can change.
    pub fn contents(&self, agents: &Collection<SavedAgent>) -> Value {
        let mut shown = self.definition();
        shown["multiagent"] = describe(self, agents, Agent::reference);
        shown["metadata"] = over(json!({}), &self.sent["metadata"]);
        shown
    }
}
