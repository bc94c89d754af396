//! Why a request got its response. Few transcripts are read, so the facts are kept as numbers, and put into
//! words on demand.

use mockvisor_script::program::{Op, Program};
use mockvisor_script::text::{excerpt, redact_keys};
use mockvisor_script::unplayed::describe;
use mockvisor_script::{Script, When};

use super::entry::{Condition, Entries};
use super::place::{FoundBy, Place};
use crate::prompt::Prompt;
use crate::protocol::exchange::PlayedSteps;
use crate::protocol::explanation::{ExplainedStep, Explanation, ModelSaw, PassedOver};

const MOST_ENTRIES: usize = 50;
const MOST_STEPS: usize = 100;

pub(crate) struct Account {
    /// The script as it was then, since its file may be edited.
    script: Script,
    turn: usize,
    entry: Option<usize>,
    found_by: FoundBy,
    is_interrupted: bool,
    /// The other entries with a `when`, each with its first condition that did not hold.
    passed_over: Vec<(usize, Option<Condition>)>,
    model_saw: Option<Box<ModelSaw>>,
    /// Who gave the steps, and those that played, if they were not the script's.
    given: Option<Box<(&'static str, Vec<ExplainedStep>)>>,
}

impl Account {
    pub(super) fn of(entries: Entries, prompt: &Prompt, place: Place) -> Self {
        let conditional = &entries.script.0.conditional;
        let mut passed_over = Vec::new();
        if !conditional.is_empty() {
            let user_text = place.user_text(&entries.request.history);
            let others = conditional
                .iter()
                .filter(|index| Some(**index) != place.program);
            let unmet = others.map(|index| (*index, entries.unmet(*index, user_text)));
            passed_over.extend(unmet.take(MOST_ENTRIES));
        }
        Self {
            script: entries.script.clone(),
            turn: place.turn,
            entry: place.program,
            found_by: place.found_by,
            is_interrupted: place.interruption.is_some(),
            passed_over,
            model_saw: model_saw(prompt).map(Box::new),
            given: None,
        }
    }

    /// Rewrites the account of a response whose steps came from `giver`, so that it speaks of the sandbox's
    /// `script`. `declined` tells why that script's own entries did not answer.
    pub fn credit(
        &mut self,
        giver: &'static str,
        played: &[PlayedSteps],
        script: &Script,
        declined: Option<Account>,
    ) {
        let mut steps = self.explain(played).steps;
        steps.iter_mut().for_each(|step| step.path.clear());
        self.given = Some(Box::new((giver, steps)));
        self.script = script.clone();
        self.entry = None;
        self.passed_over = declined.map_or(Vec::new(), |account| account.passed_over);
    }

    pub fn explain(&self, played: &[PlayedSteps]) -> Explanation {
        let program = self.entry.map(|entry| &self.script.0.programs[entry]);
        let program = program.filter(|program| !program.unscripted);
        let passed_over = self.passed_over.iter().map(|(entry, unmet)| PassedOver {
            entry: self.entry_name(*entry),
            reason: match unmet.zip(self.script.file().turns[*entry].when.as_ref()) {
                Some((condition, when)) => why_unmet(condition, when),
                None => self.why_not_chosen(*entry).into(),
            },
        });
        let mut found_by = how_found(self.found_by).to_owned();
        if self.is_interrupted {
            found_by += " The user's words after a tool's result chose the entry.";
        }
        let (given_by, given_steps) = self.given.as_deref().cloned().unzip();
        Explanation {
            given_by: given_by.map(Into::into),
            script: self.script.0.name.clone(),
            turn: self.turn + 1,
            found_by,
            entry: program.and(self.entry).map(|entry| self.entry_name(entry)),
            steps: program.map_or(given_steps.unwrap_or_default(), |program| {
                steps(program, played)
            }),
            passed_over: passed_over.collect(),
            model_saw: self.model_saw.as_deref().cloned(),
        }
    }

    fn entry_name(&self, entry: usize) -> String {
        if Some(entry) == self.script.otherwise() {
            "otherwise".into()
        } else {
            format!("turns.{entry}")
        }
    }

    fn why_not_chosen(&self, entry: usize) -> &'static str {
        let is_first_match =
            |played: usize| played < entry && self.script.file().turns[played].when.is_some();
        if self.entry.is_some_and(is_first_match) {
            "It matches, but so did an earlier entry."
        } else if self.found_by == FoundBy::Arrival {
            "It matches, but with `in_order` it has been used up."
        } else {
            "It matches, but another entry is in the middle of this turn."
        }
    }
}

fn how_found(found_by: FoundBy) -> &'static str {
    match found_by {
        FoundBy::Counting => "The turns were counted from the start of the history.",
        FoundBy::CallId => {
            "The id of the latest call in the history holds its place in the script."
        }
        FoundBy::Bookmark => "The compaction block holds the place in the script.",
        FoundBy::Token => "The request's token holds the place in the script.",
        FoundBy::Answer => "The history holds an answer that the fake recognised.",
        FoundBy::Quote => "The request quotes an earlier answer, as a summary does.",
        FoundBy::FailedRequest => "The request is a shorter form of one that has failed.",
        FoundBy::Arrival => "With `in_order`, each request gets the script's next response.",
    }
}

fn why_unmet(condition: Condition, when: &When) -> String {
    let (problem, wanted) = match condition {
        Condition::UserSays => (
            "`user_says`: the user's text does not contain",
            when.user_says.as_ref(),
        ),
        Condition::UserMatches => (
            "`user_matches`: the user's text does not match",
            when.user_matches.as_ref(),
        ),
        Condition::OpeningSays => (
            "`opening_says`: the first user message does not contain",
            when.opening_says.as_ref(),
        ),
        Condition::SystemSays => (
            "`system_says`: the system prompt does not contain",
            when.system_says.as_ref(),
        ),
        Condition::Model => ("`model`: the request's model is not", when.model.as_ref()),
        Condition::Tool(index) => ("`tools`: the request does not offer", when.tools.get(index)),
    };
    format!(
        "{problem} \"{}\".",
        excerpt(&redact_keys(wanted.map_or("", String::as_str)), 200)
    )
}

fn steps(program: &Program, played: &[PlayedSteps]) -> Vec<ExplainedStep> {
    let indexes = played
        .iter()
        .flat_map(|part| part.steps.clone().map(move |index| (part, index)));
    let steps = indexes.filter_map(|(part, index)| {
        let op = program
            .ops
            .get(index)
            .filter(|op| !matches!(op, Op::Jump(_) | Op::Wait(0)))?;
        Some(ExplainedStep {
            path: program.paths[index].clone(),
            step: describe(op),
            skipped: part.skipped.contains(&index),
        })
    });
    steps.take(MOST_STEPS).collect()
}

/// `None` if the model reads every block as it was sent.
fn model_saw(prompt: &Prompt) -> Option<ModelSaw> {
    let history = &prompt.request.history;
    if prompt.parts.len() == history.blocks.len() && prompt.applied_edits.is_empty() {
        return None;
    }
    let summary = history.summary_index();
    let mut saw = ModelSaw {
        from: summary
            .filter(|index| *index > 0)
            .map(|index| history.blocks[index].sent_at),
        ..ModelSaw::default()
    };
    let mut parts = prompt.parts.iter().peekable();
    for (index, block) in history.blocks.iter().enumerate().skip(summary.unwrap_or(0)) {
        match parts.next_if(|part| part.index == index) {
            Some(part) if part.is_cleared => saw.cleared.push(block.sent_at),
            Some(_) => {}
            None => saw.dropped.push(block.sent_at),
        }
    }
    (saw != ModelSaw::default()).then_some(saw)
}
