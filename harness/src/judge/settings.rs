//! Compares everything in a request but its history with what the case asked for.

use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::blocks::{history, joined_text, list};
use super::catalog::{ADVISOR_TOOL_SENT, REQUEST_SETTINGS};
use super::difference::differences;
use super::finding::Finding;
use super::judgement::Judgement;
use super::{Assignment, schema};
use crate::protocol::{Task, TaskTurn};

/// What has happened in the turn before a request.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub has_answer: bool,
    /// A response broke off, after which some clients go on unstreamed.
    pub has_broken: bool,
}

pub(super) fn compare(
    assignment: Assignment,
    turn: &TaskTurn,
    progress: Progress,
    exchange: &Exchange,
    judgement: &mut Judgement,
) -> Vec<Finding> {
    judgement.exercise(&REQUEST_SETTINGS);
    judgement.exercise(&ADVISOR_TOOL_SENT);
    let body = exchange.request.full_body();
    let task = assignment.task;
    let mut findings = Vec::from_iter(advisor(turn, body));
    findings.extend(added_system(assignment, body));
    findings.extend(schemas(task, body));
    findings.extend(other_form_of_thinking(task, body));
    findings.extend(parameters(task, turn, progress, body));
    for document in turn.documents.iter().filter(|_| !progress.has_answer) {
        if !history(exchange)
            .iter()
            .any(|sent| includes(sent.block, document))
        {
            findings.push(mismatch("messages", document, &Value::Null));
        }
    }
    findings.extend(tools(task, body));
    findings
}

fn mismatch(key: &str, asked: &Value, sent: &Value) -> Finding {
    let message = format!("`{key}` is not what the case asked for.");
    Finding::new(&REQUEST_SETTINGS, key, message)
        .at(key)
        .comparing(asked, sent)
}

fn parameters(task: &Task, turn: &TaskTurn, progress: Progress, body: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut require = |key: &str, asked: &Value, holds: bool| {
        findings.extend((!holds).then(|| mismatch(key, asked, &body[key])));
    };
    // A client may resolve an alias to its dated id.
    let model = turn.model.as_ref().unwrap_or(&task.model);
    let date = body["model"]
        .as_str()
        .and_then(|sent| sent.strip_prefix(model.as_str()));
    let is_same_model = date.is_some_and(|date| date.is_empty() || date.starts_with("-20"));
    require("model", &json!(model), is_same_model);
    // Some frameworks count the thinking budget on top of the limit.
    let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or(0);
    let limits =
        [task.max_tokens, task.max_tokens.saturating_add(budget)].map(|limit| Some(limit as f64));
    let is_same_limit = limits.contains(&body["max_tokens"].as_f64());
    require("max_tokens", &json!(task.max_tokens), is_same_limit);
    if task.stream && !progress.has_broken {
        require("stream", &json!(true), body["stream"] == true);
    }
    if let Some(system) = &task.system {
        let is_sent = joined_text(&body["system"]).contains(system.trim());
        require("system", &json!(system), is_sent);
    }
    if !task.parameters.contains_key("stop_sequences") {
        let has_none = list(&body["stop_sequences"]).is_empty();
        require("stop_sequences", &Value::Null, has_none);
    }

    let has_other_thinking = other_form_of_thinking(task, body).is_some();
    let named = [
        (
            "thinking",
            task.thinking.as_ref().filter(|_| !has_other_thinking),
        ),
        (
            "tool_choice",
            turn.tool_choice.as_ref().filter(|_| !progress.has_answer),
        ),
        ("context_management", task.context_management.as_ref()),
        ("fallbacks", task.fallbacks.as_ref()),
    ];
    let further = task.parameters.iter().map(|(key, asked)| {
        let is_replaced = key == "tool_choice" && turn.tool_choice.is_some();
        (key.as_str(), Some(asked).filter(|_| !is_replaced))
    });
    for (key, asked) in named.into_iter().chain(further) {
        if let Some(asked) = asked {
            require(key, asked, includes(&body[key], asked));
        }
    }
    findings
}

fn tools(task: &Task, body: &Value) -> Vec<Finding> {
    let declared = |name: &str| {
        let mut tools = list(&body["tools"]).iter();
        tools
            .find(|tool| tool["name"] == name)
            .unwrap_or(&Value::Null)
    };
    let mut findings = Vec::new();
    for tool in &task.tools {
        let sent = declared(&tool.name);
        let description = sent["description"].as_str().unwrap_or_default();
        if sent.is_null() || !description.contains(tool.description.trim()) {
            let asked = json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema });
            findings.push(mismatch("tools", &asked, sent));
        }
    }
    for tool in &task.server_tools {
        // A toolset has no name. Whether one is needed depends on the client's beta, so the API's rules decide.
        let Some(sent) = tool["name"].as_str().map(declared) else {
            continue;
        };
        let keeps_option = |(key, value): (&String, &Value)| match key.as_str() {
            // Frameworks pick the version of a server tool themselves, and the default callers depend on it.
            "type" | "cache_control" => true,
            "allowed_callers" if sent["type"] != tool["type"] => true,
            _ => includes(&sent[key], value),
        };
        if !is_server_tool(sent) || !tool.as_object().into_iter().flatten().all(keeps_option) {
            findings.push(mismatch("tools", tool, sent));
        }
    }
    findings
}

fn is_server_tool(tool: &Value) -> bool {
    tool["type"].as_str().is_some_and(|kind| kind != "custom")
}

fn added_system(assignment: Assignment, body: &Value) -> Option<Finding> {
    let is_added = assignment.task.system.is_none() && !joined_text(&body["system"]).is_empty();
    if !is_added || !assignment.features.has("empty_system") {
        return None;
    }
    let message = "The caller gave no system prompt, and the request has one. \
                   If that is by design, list `empty_system` in the greeting's `lacks`.";
    let finding = Finding::new(&REQUEST_SETTINGS, "system-added", message);
    let finding = finding
        .at("system")
        .comparing(&Value::Null, &body["system"]);
    // A framework that adds to every system prompt does so by design.
    Some(if assignment.habits.adds_to_system {
        finding.warning()
    } else {
        finding
    })
}

/// Some clients have only a switch for thinking, and pick its form themselves. The API says whether that form will do.
fn other_form_of_thinking(task: &Task, body: &Value) -> Option<Finding> {
    let (asked, sent) = (task.thinking.as_ref()?, &body["thinking"]);
    let is_on = |thinking: &Value| thinking["type"] == "adaptive" || thinking["type"] == "enabled";
    (is_on(asked) && is_on(sent) && asked["type"] != sent["type"]).then(|| {
        let message = "Thinking is on, in another form than the case asked for. \
                       If that is by design, give `thinking_types` in the adapter's greeting.";
        let finding = Finding::new(&REQUEST_SETTINGS, "thinking-type", message);
        finding.at("thinking").comparing(asked, sent).warning()
    })
}

fn schemas(task: &Task, body: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, sent) in list(&body["tools"]).iter().enumerate() {
        let asked = task.tools.iter().find(|tool| sent["name"] == *tool.name);
        if let Some(asked) = asked.filter(|asked| asked.input_schema != sent["input_schema"]) {
            let path = format!("tools.{index}.input_schema");
            findings.extend(schema::damage(
                &asked.input_schema,
                &sent["input_schema"],
                &path,
            ));
        }
    }
    findings
}

fn includes(sent: &Value, asked: &Value) -> bool {
    differences(asked, sent)
        .iter()
        .all(|difference| difference.expected.is_null())
}

pub(super) fn advisor_in(body: &Value) -> Option<(usize, &Value)> {
    let is_advisor = |tool: &Value| {
        tool["type"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("advisor"))
    };
    list(&body["tools"])
        .iter()
        .enumerate()
        .find(|(_, tool)| is_advisor(tool) || tool["name"] == "advisor")
}

fn advisor(turn: &TaskTurn, body: &Value) -> Option<Finding> {
    let finding = |cause: &str, message| Finding::new(&ADVISOR_TOOL_SENT, cause, message);
    match (&turn.advisor, advisor_in(body)) {
        (None, Some((index, sent))) if is_server_tool(sent) => Some(
            finding(
                "unasked",
                "The advisor tool is offered in a turn that has none.",
            )
            .at(format!("tools.{index}"))
            .comparing(&Value::Null, sent),
        ),
        (None, _) => None,
        (Some(asked), None) => Some(
            finding("missing", "The advisor tool is missing.")
                .at("tools")
                .comparing(asked, &Value::Null),
        ),
        (Some(asked), Some((index, sent))) => {
            let spells_out_default = |path: &str, actual: &Value| match path {
                ".defer_loading" | ".strict" => actual == false,
                ".allowed_callers" => *actual == json!(["direct"]),
                ".caching.ttl" => actual == "5m",
                _ => false,
            };
            let mut found = differences(asked, sent).into_iter();
            let first = found.find(|one| {
                !(one.expected.is_null() && spells_out_default(&one.path, one.actual))
            })?;
            let finding = finding(
                first.field(),
                "The advisor tool is not the one that the turn asked for.",
            );
            Some(
                finding
                    .at(format!("tools.{index}{}", first.path))
                    .comparing(first.expected, first.actual),
            )
        }
    }
}
