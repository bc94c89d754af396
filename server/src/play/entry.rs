//! Chooses the entry of the script that answers a request, also after a handoff between agents.

use mockvisor_script::models::Models;
use mockvisor_script::text::excerpt;
use mockvisor_script::{Script, When};

use super::place::words_of;
use crate::protocol::block::Family;
use crate::request::Request;

/// A script's entries, together with the request that they are matched against.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub script: &'a Script,
    pub request: &'a Request<'a>,
    pub models: &'a Models,
}

/// One condition of a `when`.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    UserSays,
    UserMatches,
    OpeningSays,
    SystemSays,
    Model,
    /// The tool at this index of `tools`.
    Tool(usize),
}

/// The entry that made the turn's latest call.
pub(super) struct Begun {
    pub entry: usize,
    /// It has no steps left.
    pub is_finished: bool,
    /// The user's words chose it in the middle of the turn.
    pub has_interrupted: bool,
}

impl<'a> Entries<'a> {
    /// The entry for a turn that has not begun.
    pub fn choose(self, user_text: &str, turn: usize) -> Option<usize> {
        let mut conditional = self.script.0.conditional.iter().copied();
        conditional
            .find(|index| self.matches(*index, user_text))
            .or(self.script.is_numbered(turn).then_some(turn))
            .or(self.script.otherwise())
    }

    /// The entry that takes the turn over, if the system prompt or the tools show that the app has handed it to
    /// another agent.
    ///
    /// A history does not say what the system prompt and tools were when the turn began. But if an entry matches
    /// now and ranks above the one that began the turn, it cannot have matched then, so they must have changed.
    pub fn after_handoff(self, user_text: &str, turn: usize, begun: Begun) -> Option<usize> {
        let when = self.when(begun.entry);
        let agent_has_left = when.is_some_and(|when| unmet_by_agent(when, self.request).is_some());
        let has_handed_over = || begun.is_finished && !offers_last_called_tool(self.request);
        let would_have_won =
            |index: usize| !begun.has_interrupted && (when.is_none() || index < begun.entry);

        let successor = self.script.0.conditional.iter().copied().find(|index| {
            *index != begun.entry
                && self.when(*index).is_some_and(When::names_an_agent)
                && self.matches(*index, user_text)
        });
        match successor {
            Some(index) if would_have_won(index) || agent_has_left || has_handed_over() => {
                Some(index)
            }
            None if agent_has_left && begun.is_finished => self.choose(user_text, turn),
            _ => None,
        }
    }

    pub fn when(self, index: usize) -> Option<&'a When> {
        self.script.file().turns.get(index)?.when.as_ref()
    }

    /// Whether the entry has a `when`, and every condition in it holds.
    pub fn matches(self, index: usize, user_text: &str) -> bool {
        self.when(index).is_some() && self.unmet(index, user_text).is_none()
    }

    /// Whether the entry has a condition on the user's words, and matches with these.
    pub fn listens_for(self, index: usize, words: &str) -> bool {
        !words.is_empty()
            && self.when(index).is_some_and(When::reads_the_user)
            && self.matches(index, words)
    }

    /// The first condition of the entry's `when` that does not hold.
    pub fn unmet(self, index: usize, user_text: &str) -> Option<Condition> {
        let when = self.when(index)?;
        let history = &self.request.history;
        let opening = || {
            let first = history.messages.iter().find(|message| message.from_user);
            first.map_or("", |first| words_of(history, first))
        };
        if let Some(part) = &when.user_says
            && !user_text.contains(part)
        {
            return Some(Condition::UserSays);
        }
        if let Some(part) = &when.opening_says
            && !opening().contains(part)
        {
            return Some(Condition::OpeningSays);
        }
        if let Some(name) = &when.model
            && !fits_model(name, self.request, self.models)
        {
            return Some(Condition::Model);
        }
        unmet_by_agent(when, self.request).or_else(|| {
            let pattern = self.script.0.patterns[index].as_ref()?;
            (!pattern.is_match(user_text)).then_some(Condition::UserMatches)
        })
    }
}

fn unmet_by_agent(when: &When, request: &Request) -> Option<Condition> {
    let mut system = request
        .system()
        .iter()
        .filter_map(|block| block.block_text());
    if let Some(part) = &when.system_says
        && !system.any(|text| text.contains(part))
    {
        return Some(Condition::SystemSays);
    }
    let missing = when.tools.iter().position(|name| !offers(request, name));
    missing.map(Condition::Tool)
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

/// The error message for a turn that the script has no entry for. It says what the script does answer.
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
