//! Chooses the entry of the script that answers a request, also after a handoff between agents.

use crate::models::Models;
use crate::protocol::block::Family;
use crate::request::Request;
use crate::script::{Script, When};
use crate::text::excerpt;

/// The entry for a turn that has not begun.
pub(super) fn choose(
    script: &Script,
    request: &Request,
    models: &Models,
    turn: usize,
) -> Option<usize> {
    let matched = script
        .0
        .conditional
        .iter()
        .copied()
        .find(|index| matches(script, *index, request, models));
    let numbered = script
        .file()
        .turns
        .get(turn)
        .is_some_and(|entry| entry.when.is_none());
    matched.or(numbered.then_some(turn)).or(otherwise(script))
}

/// The entry that made the turn's latest call.
pub(super) struct Begun {
    pub entry: usize,
    /// It has no steps left.
    pub is_finished: bool,
}

/// The entry that takes the turn over, if the system prompt or the tools show that another agent has.
///
/// A history does not say what those were when the turn began. But an entry that would have been
/// chosen over the one that has begun cannot have matched then.
pub(super) fn after_handoff(
    script: &Script,
    request: &Request,
    models: &Models,
    turn: usize,
    begun: Begun,
) -> Option<usize> {
    let when_of = |index: usize| script.file().turns.get(index)?.when.as_ref();
    let when = when_of(begun.entry);
    let agent_has_left = when.is_some_and(|when| !fits_agent(when, request));
    let has_handed_over = || begun.is_finished && !offers_last_called_tool(request);

    let successor = script.0.conditional.iter().copied().find(|index| {
        *index != begun.entry
            && when_of(*index).is_some_and(When::names_an_agent)
            && matches(script, *index, request, models)
    });
    match successor {
        Some(index)
            if when.is_none() || index < begun.entry || agent_has_left || has_handed_over() =>
        {
            Some(index)
        }
        None if agent_has_left && begun.is_finished => choose(script, request, models, turn),
        _ => None,
    }
}

/// The index of the program for `otherwise`, if the script has one.
pub(super) fn otherwise(script: &Script) -> Option<usize> {
    let turns = script.file().turns.len();
    (script.0.programs.len() > turns).then_some(turns)
}

/// Whether the entry has a `when`, and every condition in it holds.
pub(super) fn matches(script: &Script, index: usize, request: &Request, models: &Models) -> bool {
    let Some(when) = &script.file().turns[index].when else {
        return false;
    };
    let user_text = || request.history.user_text();
    when.user_says
        .as_deref()
        .is_none_or(|part| user_text().contains(part))
        && when
            .model
            .as_deref()
            .is_none_or(|name| fits_model(name, request, models))
        && fits_agent(when, request)
        && script.0.patterns[index]
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(user_text()))
}

fn fits_agent(when: &When, request: &Request) -> bool {
    let in_system = |part: &str| {
        let mut texts = request
            .system()
            .iter()
            .filter_map(|block| block.block_text());
        texts.any(|text| text.contains(part))
    };
    when.system_says.as_deref().is_none_or(in_system)
        && when.tools.iter().all(|name| offers(request, name))
}

/// One model's id can be a part of another's, as Sonnet 5's is of Sonnet 5.5's.
fn fits_model(name: &str, request: &Request, models: &Models) -> bool {
    request.model.is_some_and(|model| match models.get(name) {
        Some(named) => named.id == model.id,
        None => model
            .aliases
            .iter()
            .chain([&model.id])
            .any(|known| known.contains(name)),
    })
}

fn offers(request: &Request, name: &str) -> bool {
    request.tools.iter().any(|tool| tool.name == name)
}

fn offers_last_called_tool(request: &Request) -> bool {
    let calls = request
        .history
        .turn_output()
        .filter(|block| block.family == Family::ClientCall);
    calls.last().is_none_or(|call| offers(request, call.name()))
}

/// Says what the script would have answered, for a turn that it does not.
pub(super) fn no_answer(script: &Script, request: &Request, turn: usize) -> String {
    const MOST_SHOWN: usize = 20;
    const FIX: &str = "Add an entry to `turns`, or `otherwise` steps.";
    let user_text = excerpt(request.history.user_text(), 200);
    if script.file().in_order {
        return format!(
            "mockvisor: the script has no response left for this request, in which the user says {user_text:?}. \
             With `in_order`, each entry plays once. {FIX}"
        );
    }
    let entries = script.file().turns.iter().enumerate().take(MOST_SHOWN);
    let expected: Vec<String> = entries
        .map(|(index, entry)| match &entry.when {
            Some(when) => format!(
                "any turn with {}",
                serde_json::to_string(when).unwrap_or_default()
            ),
            None => format!("turn {}", index + 1),
        })
        .collect();
    format!(
        "mockvisor: the script has no answer for turn {}, in which the user says {user_text:?}. It expected: {}. {FIX}",
        turn + 1,
        expected.join("; ")
    )
}
