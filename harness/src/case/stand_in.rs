//! Picks another executor or form of thinking, for a client that does not take a case's defaults.

use mockvisor_script::models::{Model, Models, Pair};
use serde_json::{Map, Value, json};

use super::{Case, task};
use crate::protocol::Features;

pub(super) struct StandIn {
    pub model: String,
    pub thinking: Option<Map<String, Value>>,
    /// The API pairs the model with each of the case's advisors.
    pub takes_advisor: bool,
}

/// The `thinking` parameter that turns thinking on, in a form that both the client and the model take.
pub(crate) fn thinking_for(model: &Model, features: &Features) -> Option<Value> {
    let forms = [
        json!({ "type": "adaptive" }),
        json!({ "type": "enabled", "budget_tokens": 1024 }),
    ];
    forms.into_iter().find(|form| {
        let kind = form["type"].as_str().unwrap_or_default();
        model.takes_thinking(kind) && features.takes_thinking(kind)
    })
}

/// `None` if the client takes the case as it is, or if no other model fits. A case that names its model keeps it.
pub(super) fn pick(case: &Case, features: &Features) -> Option<StandIn> {
    let (client, turns) = (case.client(), &case.file().turns);
    let fits_as_it_is = features.knows_model(task::executor(case))
        && case
            .thinking_type()
            .is_none_or(|kind| features.takes_thinking(kind));
    let is_about_model = client.model.is_some()
        || client.expects_refusal
        || client.parameters.contains_key("output_config")
        || case.thinking_type() == Some("disabled")
        || turns.iter().any(|turn| turn.model.is_some());
    if fits_as_it_is || is_about_model {
        return None;
    }
    let models = Models::built_in();
    let mut names = features.models();
    if names.is_empty() {
        names.extend(models.iter().map(|model| model.id.as_str()));
    }
    let stand_ins = names.into_iter().filter_map(|name| {
        let model = models.get(name).filter(|model| can_play(model, case))?;
        let thinking = match client.thinking {
            Some(_) => thinking_for(model, features)?.as_object().cloned(),
            None => None,
        };
        let takes_advisor = advisors(case).all(|advisor| {
            models
                .get(advisor)
                .is_some_and(|advisor| models.pair(model, advisor) == Pair::Valid)
        });
        (takes_advisor || !case.needs_advisor()).then(|| StandIn {
            model: name.into(),
            thinking,
            takes_advisor,
        })
    });
    stand_ins.min_by_key(|stand_in| !stand_in.takes_advisor)
}

fn can_play(model: &Model, case: &Case) -> bool {
    let turns = &case.file().turns;
    let is_refused = |tool: &Value| {
        model
            .refuses_tools
            .iter()
            .any(|refused| tool["type"] == **refused)
    };
    let names_callers =
        advisor_settings(case).any(|setting| setting.contains_key("allowed_callers"));
    !model.retired
        && (model.programmatic_tool_calling || !names_callers)
        && case
            .client()
            .max_tokens
            .is_none_or(|limit| limit <= model.output)
        && (model.compaction || !case.compacts())
        && (model.forced_tool_choice || turns.iter().all(|turn| turn.tool_choice.is_none()))
        && (model.prefill || turns.iter().all(|turn| turn.prefill.is_none()))
        && !task::server_tools(case).iter().any(is_refused)
}

fn advisor_settings(case: &Case) -> impl Iterator<Item = &Map<String, Value>> {
    let of_turns = case.file().turns.iter().map(|turn| &turn.advisor);
    of_turns.chain([&case.client().advisor]).flatten().flatten()
}

/// The models that the case's advisor tools may name.
fn advisors(case: &Case) -> impl Iterator<Item = &str> {
    let named = advisor_settings(case).filter_map(|setting| setting.get("model")?.as_str());
    named.chain(task::offers_advisor(case).then_some(task::DEFAULT_ADVISOR))
}
