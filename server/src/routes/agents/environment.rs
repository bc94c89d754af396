//! `/v1/environments`. A session needs one, but nothing ever runs in it.

use serde_json::{Value, json};

use super::{AgentsCall, archived, fill, listing, merge_metadata, over, time};
use crate::framing::Reply;
use crate::protocol::json;
use crate::routes::error::ApiError;
use crate::routes::{cursor, parse};
use crate::rules;

#[derive(Clone)]
pub(super) struct Environment {
    id: String,
    sent: Value,
    created_ms: u64,
    updated_ms: u64,
    pub archived_ms: Option<u64>,
}

impl Environment {
    fn describe(&self) -> Value {
        let own = json!({
        "id": self.id, "type": "environment", "config": config(&self.sent["config"]),
                    "created_at": time(self.created_ms), "updated_at": time(self.updated_ms),
        });
        let echoed =
            json!({ "name": null, "description": null, "metadata": {}, "scope": "organization" });
        let mut shown = over(fill(echoed, &self.sent), &own);
        shown["archived_at"] = self.archived_ms.map(time).into();
        shown
    }
}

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
    let now_ms = context.state.now_ms;
    let environment = Environment {
        id: id.clone(),
        sent,
        created_ms: now_ms,
        updated_ms: now_ms,
        archived_ms: None,
    };
    store.environments.put(id.clone(), environment);
    get(request, &id)
}

pub(super) fn get(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    Ok(Reply::json(&request.store.environments.get(id)?.describe()))
}

pub(super) fn list(request: &mut AgentsCall) -> Result<Reply, ApiError> {
    let filter = request.filter(&["include_archived"])?;
    let all = request.store.environments.numbered();
    let wanted = all
        .filter(|(_, environment)| filter.admits(environment.created_ms, environment.archived_ms));
    let page = cursor::page(request.call, listing::RESOURCES, wanted)?;
    Ok(page.reply(page.items.iter().map(|environment| environment.describe())))
}

pub(super) fn update(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let body = request.call.json()?;
    let update = request.accept(&body, rules::agents::update(&body))?;
    let mut environment = request.store.environments.get(id)?.clone();
    if environment.archived_ms.is_some() {
        return Err(archived("environment", id));
    }
    let sent = &mut environment.sent;
    let mut metadata = merge_metadata(&sent["metadata"], &update["metadata"]);
    if let Some(entries) = metadata.as_object_mut() {
        entries.retain(|_, value| value != "");
    }
    // What a new `config` leaves out stays as it was, unless it is of another type.
    let config = match &update["config"] {
        Value::Object(_) if update["config"]["type"] != sent["config"]["type"] => {
            update["config"].clone()
        }
        new => over(sent["config"].clone(), new),
    };
    *sent = over(sent.take(), &update);
    sent["metadata"] = metadata;
    sent["config"] = config;
    if let Some(description) = update.get("description") {
        sent["description"] = description.clone();
    }
    let merged = json::to_vec(sent);
    request
        .context
        .pass(rules::agents::environment(&parse(&merged)?))?;
    request.store.make_room(request.call.body.len())?;
    environment.updated_ms = request.context.state.now_ms;
    *request.store.environments.get_mut(id)? = environment;
    get(request, id)
}

pub(super) fn archive(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    let environment = request.store.environments.get_mut(id)?;
    environment
        .archived_ms
        .get_or_insert(request.context.state.now_ms);
    get(request, id)
}

pub(super) fn delete(request: &mut AgentsCall, id: &str) -> Result<Reply, ApiError> {
    request.store.environments.remove(id)?;
    Ok(Reply::json(
        &json!({ "id": id, "environment_id": id, "type": "environment_deleted" }),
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
