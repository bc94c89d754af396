//! Saves what a sandbox played as a script.
//!
//! The importer arranges the turns so that each request finds its own, and keeps every block as it came. These
//! blocks came from steps, so they are written as steps again, which a person can read and edit.

use std::collections::{BTreeMap, HashMap, HashSet};

use mockvisor_script::ScriptFile;
use mockvisor_script::step::{Advisor, Step, Tool};
use mockvisor_server::{Script, Transcript};
use serde_json::{Map, Value};

use crate::import::{Importer, Order};
use crate::traffic::{Problem, Saved};

/// The keys of a response that the fake works out again.
const DERIVED_KEYS: [&str; 4] = ["id", "model", "context_management", "input_transformations"];

type Block = Map<String, Value>;

/// YAML that serves the transcript's responses. `played` is the sandbox's script, some of whose settings they rest on.
pub fn replaying_script(played: &Script, mut transcript: Transcript) -> Result<String, String> {
    // Requests that a rule refused need no step, since the rule will refuse them again.
    transcript.exchanges.retain(|one| one.rule.is_none());
    let imported = import(&transcript).map_err(|problem| match problem {
        Problem::NotTraffic(_) => "no message has been played yet.".into(),
        problem => problem.to_string(),
    })?;

    let responses = transcript.exchanges.into_iter().map(|one| one.response);
    let advice = responses.flat_map(|response| response.advice).collect();
    let mut file = ScriptFile {
        wire: played.file().wire,
        assume_tools: played.file().assume_tools.clone(),
        ..imported.file().clone()
    };
    // The importer takes the resume of a pause for a prefill, which a test must go on refusing.
    let is_wanted = |rule: &String| rule != "prefill" || played.file().allow_rules.contains(rule);
    file.allow_rules.retain(is_wanted);
    let lists = file.turns.iter_mut().map(|turn| &mut turn.steps);
    for steps in lists.chain(&mut file.otherwise) {
        *steps = as_written(std::mem::take(steps), &advice);
    }
    // A call of a tool that the request does not declare plays only as `raw`, or with this key.
    file.off_schema |=
        played.file().off_schema || played.file().turns.iter().any(|turn| turn.off_schema);
    Ok(Script::from_file(file).unwrap_or(imported).to_yaml())
}

fn import(transcript: &Transcript) -> Result<Script, Problem> {
    let mut importer = Importer::default();
    for (number, exchange) in (1..).zip(&transcript.exchanges) {
        let mut saved = Saved::served(exchange.clone()).map_err(Problem::Unreadable)?;
        saved.number = number;
        saved.place = format!("exchange {number}");
        importer.add(&saved).map_err(Problem::Unreadable)?;
    }
    Ok(importer.finish(Order::ByHistory)?.script)
}

fn as_written(mut steps: Vec<Step>, advice: &BTreeMap<String, String>) -> Vec<Step> {
    steps.retain_mut(|step| match step {
        Step::Usage(_) | Step::Ping(_) => false,
        Step::Extra(keys) => {
            keys.retain(|key, _| !DERIVED_KEYS.contains(&key.as_str()));
            !keys.is_empty()
        }
        _ => true,
    });
    let consultations = take_consultations(&mut steps, advice);
    let rewrite = |step: &mut Step| {
        if let Step::Raw(block) = step
            && let Some(written) = step_of(block, &consultations)
        {
            *step = written;
        }
    };
    for step in &mut steps {
        match step {
            // Only calls may stand in `together`.
            Step::Together(parts) => parts
                .iter_mut()
                .filter(|part| matches!(part, Step::Raw(block) if block.contains_key("id")))
                .for_each(rewrite),
            step => rewrite(step),
        }
    }
    steps
}

/// Takes out the result of each consultation whose call is here too, with the wait and the pause before it.
fn take_consultations(
    steps: &mut Vec<Step>,
    advice: &BTreeMap<String, String>,
) -> HashMap<String, Advisor> {
    let mut calls = HashSet::new();
    let mut consultations = HashMap::new();
    for step in std::mem::take(steps) {
        calls.extend(step.leaves().into_iter().filter_map(raw_id));
        let ended = consultation_of(&step, advice).filter(|(id, _)| calls.contains(id));
        let Some((id, mut advisor)) = ended else {
            steps.push(step);
            continue;
        };
        if let Some(Step::Wait(ms)) = steps.pop_if(|last| matches!(last, Step::Wait(_))) {
            advisor.takes_ms = ms;
        }
        // The resume may have failed before it brought the result.
        let failures = steps.iter().rev();
        let failures = failures.take_while(|step| matches!(step, Step::Fail(_) | Step::Cut(_)));
        let end = steps.len() - failures.count();
        if let [.., call, Step::Stop(reason)] = &steps[..end]
            && raw_id(call).as_ref() == Some(&id)
            && reason == "pause_turn"
        {
            advisor.pause = true;
            steps.remove(end - 1);
        }
        consultations.insert(id, advisor);
    }
    consultations
}

fn raw_id(step: &Step) -> Option<String> {
    let Step::Raw(block) = step else { return None };
    Some(text_at(block, "id")?.into())
}

/// If the step is the advisor's result: the id of its call, and how it went.
fn consultation_of(step: &Step, advice: &BTreeMap<String, String>) -> Option<(String, Advisor)> {
    let Step::Raw(block) = step else { return None };
    let id = text_at(block, "tool_use_id").filter(|_| block["type"] == "advisor_tool_result")?;
    let advisor = Advisor {
        advice: advice.get(id).cloned(),
        error: block.get("content")?["error_code"].as_str().map(Into::into),
        ..Advisor::default()
    };
    (advisor.advice.is_some() != advisor.error.is_some()).then(|| (id.into(), advisor))
}

/// `None` for a block that no step would give back as it is.
fn step_of(block: &Block, consultations: &HashMap<String, Advisor>) -> Option<Step> {
    let has_none = |key: &str| block.get(key).is_none_or(Value::is_null);
    let is_direct = has_none("caller") || block["caller"]["type"] == "direct";
    match text_at(block, "type")? {
        "text" if has_none("citations") => Some(Step::Say(text_at(block, "text")?.into())),
        "thinking" => Some(Step::Think(text_at(block, "thinking")?.into())),
        "tool_use" if is_direct => Some(Step::Tool(Tool {
            name: text_at(block, "name")?.into(),
            input: block.get("input")?.as_object()?.clone(),
        })),
        "server_tool_use" => consultations
            .get(text_at(block, "id")?)
            .cloned()
            .map(Step::Advisor),
        _ => None,
    }
}

fn text_at<'a>(block: &'a Block, key: &str) -> Option<&'a str> {
    block.get(key)?.as_str()
}
