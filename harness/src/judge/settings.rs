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
    let other_thinking = other_form_of_thinking(task, body);
    let thinking = task.thinking.as_ref().filter(|_| other_thinking.is_none());
    findings.extend(other_thinking);
    let mut require = |holds: bool, path: &str, expected: &Value, actual: &Value| {
        if !holds {
            let finding = Finding::new(
                &REQUEST_SETTINGS,
                path,
                format!("`{path}` is not what the case asked for."),
            );
            findings.push(finding.at(path).comparing(expected, actual));
        }
    };

    // A client may resolve an alias to its dated id.
    let model = turn.model.as_ref().unwrap_or(&task.model);
    let date = body["model"]
        .as_str()
        .and_then(|sent| sent.strip_prefix(model.as_str()));
    let is_same_model = date.is_some_and(|date| date.is_empty() || date.starts_with("-20"));
    require(is_same_model, "model", &json!(model), &body["model"]);
    // Some frameworks count the thinking budget on top of the limit.
    let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or(0);
    let limits =
        [task.max_tokens, task.max_tokens.saturating_add(budget)].map(|limit| Some(limit as f64));
    require(
        limits.contains(&body["max_tokens"].as_f64()),
        "max_tokens",
        &json!(task.max_tokens),
        &body["max_tokens"],
    );
    let streams_as_asked = !task.stream || body["stream"] == true;
    require(
        streams_as_asked || progress.has_broken,
        "stream",
        &json!(true),
        &body["stream"],
    );
    if let Some(system) = &task.system {
        require(
            joined_text(&body["system"]).contains(system.trim()),
            "system",
            &json!(system),
            &body["system"],
        );
    }
    let stops = &body["stop_sequences"];
    require(
        list(stops).is_empty(),
        "stop_sequences",
        &Value::Null,
        stops,
    );
    let choice = turn.tool_choice.as_ref().filter(|_| !progress.has_answer);
    for (key, asked) in [
        ("thinking", thinking),
        ("tool_choice", choice),
        ("context_management", task.context_management.as_ref()),
        ("fallbacks", task.fallbacks.as_ref()),
    ] {
        if let Some(asked) = asked {
            require(includes(&body[key], asked), key, asked, &body[key]);
        }
    }
    for document in turn.documents.iter().filter(|_| !progress.has_answer) {
        let is_sent = history(exchange)
            .iter()
            .any(|sent| includes(sent.block, document));
        require(is_sent, "messages", document, &Value::Null);
    }
    let declared = |name: &Value| {
        list(&body["tools"])
            .iter()
            .find(|tool| tool["name"] == *name)
            .unwrap_or(&Value::Null)
    };
    for tool in &task.tools {
        let sent = declared(&json!(tool.name));
        let is_described = sent["description"]
            .as_str()
            .unwrap_or_default()
            .contains(tool.description.trim());
        let asked = json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema });
        require(!sent.is_null() && is_described, "tools", &asked, sent);
    }
    for tool in &task.server_tools {
        // Frameworks pick the version of a server tool themselves.
        let sent = declared(&tool["name"]);
        let keeps_option = |(key, value): (&String, &Value)| {
            // Who may call a tool by default depends on its version.
            let is_moot = key == "allowed_callers" && sent["type"] != tool["type"];
            is_moot || key == "type" || key == "cache_control" || includes(&sent[key], value)
        };
        require(
            sent["type"].as_str().is_some_and(|kind| kind != "custom")
                && tool.as_object().into_iter().flatten().all(keeps_option),
            "tools",
            tool,
            sent,
        );
    }
    findings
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
    // A framework that adds to every prompt has instructions of its own, which are no stray default.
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
        (None, Some((index, sent)))
            if sent["type"].as_str().is_some_and(|kind| kind != "custom") =>
        {
            Some(
                finding(
                    "unasked",
                    "The advisor tool is offered in a turn that has none.",
                )
                .at(format!("tools.{index}"))
                .comparing(&Value::Null, sent),
            )
        }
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
