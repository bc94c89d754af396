//! Arranges calls as turns: by each request's own history where that loses no answer, and otherwise by arrival.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use mockvisor_script::{ScriptFile, Turn, When};

use super::call::{Answer, Asked, Call, Opening, Reply};
use super::sequence::Sequence;

/// Choosing among entries by `when` costs the square of their number.
const MAX_CHOSEN_TURNS: usize = 1_000;

/// How much of a request is compared to sort calls into turns. The least that works gives the simplest script.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Distinction {
    UserText,
    /// Also the system prompt and the model.
    Agent,
    /// Also the words that began the conversation.
    Conversation,
}

/// The calls of one turn.
struct Draft<'a> {
    opening: Opening,
    sequence: Sequence<'a>,
    answered: HashMap<u64, &'a Reply>,
    /// The last request that got a whole response, and that response.
    latest: Option<(&'a Asked, &'a Reply)>,
    /// The history of a request that has only failed so far.
    failing: Option<u64>,
    call_ids: HashSet<&'a str>,
}

/// `None` if some calls differ in nothing that a script can match.
pub(super) fn by_history(calls: &[Call]) -> Option<ScriptFile> {
    [
        Distinction::UserText,
        Distinction::Agent,
        Distinction::Conversation,
    ]
    .into_iter()
    .find_map(|distinction| arrange(drafts(calls, distinction)?))
}

/// An entry for each response, with the failed attempts before it.
pub(super) fn by_arrival(calls: &[Call]) -> ScriptFile {
    let mut calls: Vec<&Call> = calls.iter().collect();
    calls.sort_by_key(|call| call.number);
    let mut sequences: Vec<Sequence> = Vec::new();
    for call in calls {
        match sequences.last_mut().filter(|last| !last.is_answered()) {
            Some(open) => open.add(&call.answer),
            None => sequences.push_mut(Sequence::default()).add(&call.answer),
        }
    }
    let turn = |sequence: Sequence| Turn {
        steps: sequence.finish(),
        ..Turn::default()
    };
    ScriptFile {
        in_order: true,
        turns: sequences.into_iter().map(turn).collect(),
        ..ScriptFile::default()
    }
}

fn drafts(calls: &[Call], distinction: Distinction) -> Option<Vec<Draft<'_>>> {
    let mut drafts: Vec<Draft> = Vec::new();
    let mut by_opening = HashMap::new();
    for call in calls {
        let mut opening = call.asked.opening.clone();
        if distinction < Distinction::Conversation {
            opening.first_text.clear();
        }
        if distinction < Distinction::Agent {
            opening.system_text.clear();
            opening.model.clear();
        }
        let index = *by_opening.entry(opening.clone()).or_insert(drafts.len());
        if index == drafts.len() {
            drafts.push(Draft::new(opening));
        }
        drafts[index].add(call)?;
    }
    Some(drafts)
}

/// The turns of a single conversation are matched by position. Any others get a `when` condition.
fn arrange(mut drafts: Vec<Draft>) -> Option<ScriptFile> {
    if drafts.len() == 1 {
        return Some(ScriptFile {
            otherwise: drafts.pop().map(|draft| draft.sequence.finish()),
            ..ScriptFile::default()
        });
    }
    let is_one_conversation = (1..)
        .zip(&drafts)
        .all(|(turn, draft)| draft.opening.turn == turn);
    let turns = if is_one_conversation {
        drafts
            .into_iter()
            .map(|draft| draft.into_turn(None))
            .collect()
    } else {
        chosen_turns(drafts)?
    };
    Some(ScriptFile {
        turns,
        ..ScriptFile::default()
    })
}

fn chosen_turns(drafts: Vec<Draft>) -> Option<Vec<Turn>> {
    if drafts.len() > MAX_CHOSEN_TURNS || drafts.iter().any(|draft| draft.opening.turn == 0) {
        return None;
    }
    let openings: Vec<Opening> = drafts.iter().map(|draft| draft.opening.clone()).collect();
    let mut entries: Vec<(When, Draft)> = drafts
        .into_iter()
        .map(|draft| (condition(&draft.opening, &openings), draft))
        .collect();
    // The first match plays, so a condition must come before any that it implies.
    entries.sort_by_key(|(when, draft)| {
        Reverse((
            draft.opening.user_text.len(),
            when.opening_says.as_ref().map(String::len),
            when.system_says.is_some(),
            when.model.is_some(),
        ))
    });
    let first_match = |opening: &Opening| entries.iter().position(|(when, _)| holds(when, opening));
    let each_gets_its_own = (0..)
        .zip(&entries)
        .all(|(index, (_, draft))| first_match(&draft.opening) == Some(index));
    each_gets_its_own.then(|| {
        entries
            .into_iter()
            .map(|(when, draft)| draft.into_turn(Some(when)))
            .collect()
    })
}

/// The user's text, and as little more as tells it from other turns with that text.
fn condition(opening: &Opening, all: &[Opening]) -> When {
    let rivals = all
        .iter()
        .filter(|other| other.user_text == opening.user_text && *other != opening);
    let (rivals, other_conversations): (Vec<&Opening>, Vec<&Opening>) =
        rivals.partition(|rival| rival.first_text == opening.first_text);
    let (same_system, other_system): (Vec<&Opening>, Vec<&Opening>) = rivals
        .into_iter()
        .partition(|rival| rival.system_text == opening.system_text);
    let is_own = |line: &&str| {
        other_system
            .iter()
            .all(|rival| !rival.system_text.contains(line))
    };
    let own_line = opening.system_text.lines().map(str::trim).find(is_own);
    When {
        user_says: Some(opening.user_text.clone()),
        opening_says: (!other_conversations.is_empty()).then(|| opening.first_text.clone()),
        system_says: own_line
            .filter(|_| !other_system.is_empty())
            .map(Into::into),
        model: (!same_system.is_empty()).then(|| opening.model.clone()),
        ..When::default()
    }
}

fn holds(when: &When, opening: &Opening) -> bool {
    let contains =
        |text: &str, part: &Option<String>| part.as_ref().is_none_or(|part| text.contains(part));
    contains(&opening.user_text, &when.user_says)
        && contains(&opening.first_text, &when.opening_says)
        && contains(&opening.system_text, &when.system_says)
        && contains(&opening.model, &when.model)
}

impl<'a> Draft<'a> {
    fn new(opening: Opening) -> Self {
        Self {
            opening,
            sequence: Sequence::default(),
            answered: HashMap::new(),
            latest: None,
            failing: None,
            call_ids: HashSet::new(),
        }
    }

    /// `None` if the history would not lead the call to its answer.
    fn add(&mut self, call: &'a Call) -> Option<()> {
        let asked = &call.asked;
        let whole = match &call.answer {
            Answer::Reply(reply) if reply.message.broken.is_none() => Some(reply),
            _ => None,
        };
        if let Some(earlier) = self.answered.get(&asked.history) {
            return whole
                .filter(|reply| call.has_request && is_same(reply, earlier))
                .map(drop);
        }
        let goes_on = self.latest.is_none_or(|(before, reply)| {
            asked.length > before.length
                && matches!(
                    reply.message.stop_reason(),
                    "tool_use" | "pause_turn" | "compaction"
                )
        });
        if !goes_on || self.failing.is_some_and(|history| history != asked.history) {
            return None;
        }
        self.failing = Some(asked.history);
        if let Some(reply) = whole {
            // The place in a turn is found by these ids, and a recorder may have made them all alike.
            let mut ids = reply
                .message
                .blocks
                .iter()
                .filter_map(|block| block.get("id")?.as_str());
            ids.all(|id| self.call_ids.insert(id)).then_some(())?;
            self.answered.insert(asked.history, reply);
            self.latest = Some((asked, reply));
            self.failing = None;
        }
        self.sequence.add(&call.answer);
        Some(())
    }

    fn into_turn(self, when: Option<When>) -> Turn {
        Turn {
            when,
            steps: self.sequence.finish(),
            ..Turn::default()
        }
    }
}

fn is_same(one: &Reply, other: &Reply) -> bool {
    one.message.blocks == other.message.blocks && one.message.head == other.message.head
}
