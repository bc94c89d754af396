//! Works out what to ask of the client from a case, filling in what the case leaves unsaid.

use mockvisor_script::Turn;
use mockvisor_script::api::ADVISOR_TYPE;
use mockvisor_script::step::Step;
use serde_json::{Map, Value, json};

use super::{Case, Run};
use crate::protocol::{Features, Task, TaskTool, TaskTurn};

pub(crate) const DEFAULT_EXECUTOR: &str = "claude-sonnet-5";
pub(super) const DEFAULT_ADVISOR: &str = "claude-opus-5";
const FALLBACK: &str = "claude-opus-5";
/// A black square of 8 by 8 pixels.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAIAQAAAADsdIMmAAAAC0lEQVR42mNgQAUAABAAAaoZ+IIAAAAASUVORK5CYII=";
const LEAST_MAX_REQUESTS: usize = 20;

pub(crate) fn of(run: &Run, features: &Features, base_url: String, api_key: String) -> Task {
    let (case, client) = (&run.case, run.case.client());
    let lone_turn = [Turn::default()];
    let turns = if case.file().turns.is_empty() {
        &lone_turn
    } else {
        &case.file().turns[..]
    };
    let system_parts = turns
        .iter()
        .filter_map(|turn| turn.when.as_ref()?.system_says.as_deref());
    Task {
        id: run.id.clone(),
        base_url,
        api_key: case.file().api_key.clone().unwrap_or(api_key),
        model: executor(case).into(),
        max_tokens: client.max_tokens.unwrap_or(4096),
        stream: run.stream,
        system: client
            .system
            .clone()
            .or(system_parts.map(String::from).next()),
        thinking: client.thinking.clone().map(Value::Object),
        max_retries: case.max_retries(),
        timeout_ms: case.timeout_ms(),
        max_requests: client.max_requests.map_or(
            LEAST_MAX_REQUESTS.max(case.steps().count() + 2),
            usize::from,
        ),
        tools: tools(case),
        turns: turns
            .iter()
            .enumerate()
            .map(|(index, entry)| turn(case, index, entry))
            .collect(),
        threads: features.has("threads").then_some(run.threads),
        server_tools: if features.has("server_tools") {
            server_tools(case)
        } else {
            Vec::new()
        },
        cache: client.cache,
        continue_after_error: client.continue_after_error,
        context_management: case
            .compacts()
            .then(|| json!({ "edits": [{ "type": "compact_20260112" }] })),
        fallbacks: case.falls_back().then(|| json!([{ "model": FALLBACK }])),
        parameters: client.parameters.clone(),
        betas: betas(case),
    }
}

pub(crate) fn executor(case: &Case) -> &str {
    // The default takes no `fallbacks`.
    let named = case.client().model.as_deref();
    named
        .or_else(|| case.refusing_model())
        .unwrap_or(DEFAULT_EXECUTOR)
}

fn betas(case: &Case) -> Vec<String> {
    let mut betas = Vec::new();
    if case.compacts() {
        betas.push("compact-2026-01-12".into());
    }
    if case.falls_back() {
        betas.push("server-side-fallback-2026-07-01".into());
    }
    if !case.mcp_toolsets().is_empty() {
        betas.push("mcp-client-2025-11-20".into());
    }
    betas
}

/// A document that holds whatever the turn cites.
pub(super) fn documents(entry: &Turn) -> Vec<Value> {
    let mut quotes = Vec::new();
    for step in entry.steps.iter().flat_map(Step::leaves) {
        if let Step::Cite(cite) = step {
            quotes.push(cite.quote.as_str());
        }
    }
    if quotes.is_empty() {
        return Vec::new();
    }
    let source = json!({ "type": "text", "media_type": "text/plain", "data": quotes.join("\n") });
    vec![
        json!({ "type": "document", "source": source, "title": "Notes", "citations": { "enabled": true } }),
    ]
}

/// Whether any turn has the advisor tool.
pub(super) fn offers_advisor(case: &Case) -> bool {
    let mut of_turns = case
        .file()
        .turns
        .iter()
        .filter_map(|turn| turn.advisor.as_ref());
    of_turns.any(Option::is_some)
        || case
            .client()
            .advisor
            .as_ref()
            .map_or_else(|| consults(case), Option::is_some)
}

fn consults(case: &Case) -> bool {
    case.steps()
        .filter_map(called)
        .any(|(_, name, _)| name == "advisor")
}

fn turn(case: &Case, index: usize, entry: &Turn) -> TaskTurn {
    let settings = entry
        .advisor
        .as_ref()
        .or(case.client().advisor.as_ref())
        .cloned();
    let advisor = settings
        .unwrap_or_else(|| consults(case).then(Map::new))
        .map(|settings| {
            let mut tool =
                json!({ "type": ADVISOR_TYPE, "name": "advisor", "model": DEFAULT_ADVISOR });
            for (key, value) in settings {
                tool[key] = value;
            }
            tool
        });
    let matching = || entry.when.as_ref()?.user_says.clone();
    TaskTurn {
        user: entry
            .user
            .clone()
            .or_else(matching)
            .unwrap_or_else(|| format!("Do task {}.", index + 1)),
        advisor,
        model: entry.model.clone(),
        tool_choice: entry.tool_choice.clone().map(Value::Object),
        reminder: entry.reminder.clone(),
        prefill: entry.prefill.clone(),
        documents: documents(entry),
        compact: entry.compact.map(|compact| json!(compact)),
    }
}

type Input<'a> = Option<&'a Map<String, Value>>;

/// Whether the client runs a step's call, and the call's name and input.
fn called(step: &Step) -> Option<(bool, &str, Input<'_>)> {
    match step {
        Step::Advisor(_) => Some((false, "advisor", None)),
        Step::Tool(call) => Some((true, &call.name, Some(&call.input))),
        Step::Raw(block) => {
            let input = block.get("input")?.as_object();
            Some((
                block.get("type")? == "tool_use",
                block.get("name")?.as_str()?,
                input,
            ))
        }
        _ => None,
    }
}

/// The tools that the case lists, then any others that its steps call.
pub(crate) fn tools(case: &Case) -> Vec<TaskTool> {
    let listed = &case.client().tools;
    let calls: Vec<_> = case
        .steps()
        .filter_map(called)
        .filter(|(on_client, ..)| *on_client)
        .collect();
    let mut tools: Vec<TaskTool> = Vec::new();
    for name in listed
        .iter()
        .map(|tool| tool.name.as_str())
        .chain(calls.iter().map(|(_, name, _)| *name))
    {
        if tools.iter().any(|tool| tool.name == name) {
            continue;
        }
        let given = listed
            .iter()
            .find(|tool| tool.name == name)
            .cloned()
            .unwrap_or_default();
        let inputs = calls
            .iter()
            .filter(|(_, other, _)| *other == name)
            .filter_map(|(.., input)| *input);
        tools.push(TaskTool {
            name: name.into(),
            description: given.description.unwrap_or_else(|| format!("Runs {name}.")),
            input_schema: given
                .input_schema
                .map_or_else(|| schema_for(inputs), Value::Object),
            result: given.result.unwrap_or_else(|| "ok".into()),
            image: given.image.then(image),
        });
    }
    tools
}

fn image() -> Value {
    json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": PNG } })
}

/// A schema that every one of these inputs fits, so that a client that validates calls accepts them all.
fn schema_for<'a>(inputs: impl Iterator<Item = &'a Map<String, Value>>) -> Value {
    let mut properties = Map::new();
    for (key, value) in inputs.flatten() {
        let is_text = value.is_string()
            && properties
                .get(key)
                .is_none_or(|seen| seen["type"] == "string");
        properties.insert(
            key.clone(),
            if is_text {
                json!({ "type": "string" })
            } else {
                json!({})
            },
        );
    }
    json!({ "type": "object", "properties": properties })
}

pub(super) fn server_tools(case: &Case) -> Vec<Value> {
    const KNOWN: [(&str, &str); 3] = [
        ("web_search", "web_search_20250305"),
        ("web_fetch", "web_fetch_20250910"),
        ("code_execution", "code_execution_20250825"),
    ];
    let mut tools: Vec<Value> = case
        .client()
        .server_tools
        .iter()
        .cloned()
        .map(Value::Object)
        .collect();
    for (name, kind) in KNOWN {
        let is_called = case.other_server_calls().any(|call| call.ends_with(name));
        if is_called && tools.iter().all(|tool| tool["name"] != name) {
            tools.push(json!({ "type": kind, "name": name }));
        }
    }
    if tools.iter().all(|tool| tool["type"] != "mcp_toolset") {
        tools.extend(case.mcp_toolsets());
    }
    tools
}
