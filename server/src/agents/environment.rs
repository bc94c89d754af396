//! `/v1/environments`. A session needs one, but nothing ever runs in it.

use serde_json::{Value, json};

use super::{Visit, fill, over, time};
use crate::api::error::ApiError;
use crate::fake::lock;
use crate::rules;
use crate::wire::Reply;

pub(super) fn create(visit: &mut Visit) -> Result<Reply, ApiError> {
    let Visit { engine, call, .. } = *visit;
    let body = call.json()?;
    let sent = visit.accept(&body, rules::agents::environment(&body))?;
    let state = &mut *lock(engine.state);
    let id = state.agents.environments.next_id(engine)?;
    state.agents.make_room(call.bytes().len())?;
    let now = time(state.now_ms);
    let own = json!({
        "id": id, "type": "environment", "config": config(&sent["config"]),
        "created_at": now, "updated_at": now,
    });
    let echoed =
        json!({ "name": null, "description": null, "metadata": {}, "scope": "organization" });
    let mut shown = over(fill(echoed, &sent), &own);
    shown["archived_at"] = Value::Null;
    Ok(Reply::json(&state.agents.environments.put(id, shown)))
}

pub(super) fn get(visit: &mut Visit, id: &str) -> Result<Reply, ApiError> {
    Ok(Reply::json(
        &lock(visit.engine.state).agents.environments.get(id)?,
    ))
}

fn config(sent: &Value) -> Value {
    if sent["type"].as_str().is_some_and(|kind| kind != "cloud") {
        return sent.clone();
    }
    let networking = if sent["networking"]["type"] == "limited" {
        json!({ "type": "limited", "allow_mcp_servers": false, "allow_package_managers": false, "allowed_hosts": [] })
    } else {
        json!({ "type": "unrestricted" })
    };
    let packages = json!({ "type": "packages", "apt": [], "cargo": [], "gem": [], "go": [], "npm": [], "pip": [] });
    json!({
        "type": "cloud",
        "networking": over(networking, &sent["networking"]),
        "packages": over(packages, &sent["packages"]),
    })
}
