//! `/v1/environments`. A session needs one, but nothing ever runs in it.

use serde_json::{Value, json};

use super::{AgentsCall, fill, over, time};
use crate::framing::Reply;
use crate::routes::error::ApiError;
use crate::rules;

pub(super) fn create(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let sent = request.accept(&body, rules::agents::environment(&body))?;
    let AgentsCall {
        context,
        call,
        store,
    } = request;
    let id = store.environments.next_id(context)?;
    store.make_room(call.body.len())?;
    let now = time(context.state.now_ms);
    let own = json!({
        "id": id, "type": "environment", "config": config(&sent["config"]),
        "created_at": now, "updated_at": now,
    });
    let echoed =
        json!({ "name": null, "description": null, "metadata": {}, "scope": "organization" });
    let mut shown = over(fill(echoed, &sent), &own);
    shown["archived_at"] = Value::Null;
    Ok(Reply::json(&store.environments.put(id, shown)))
}

pub(super) fn get(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    Ok(Reply::json(&request.store.environments.get(id)?))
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
