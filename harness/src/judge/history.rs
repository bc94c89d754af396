//! Compares the assistant's side of a request's history with what was served, to find blocks that were lost, added or
//! moved. [`super::changes`] finds those that were changed, and [`super::texts`] compares text.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use mockvisor_script::api::block::BlockKind;
use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{
    Kind, Sent, block_kind, id, identity, is_abandoned, is_advisors, kind, text, type_name,
};
use super::catalog::{
    ADVICE_HISTORY_KEPT, COMPACTION_KEPT, Check, DETAILS_KEPT, EARLIER_THINKING_KEPT,
    FALLBACK_KEPT, LAYOUT_KEPT, NOTHING_ADDED, PENDING_CALL_LEFT_ALONE, SERVER_BLOCKS_KEPT,
    SERVER_BLOCKS_UNCHANGED, TEXT_KEPT, THINKING_KEPT, TOOL_CALLS_KEPT,
};
use super::finding::Finding;
use super::judgement::{Defect, Judgement, Symptom};
use super::reply;

/// A block that the history should hold.
pub(super) struct Served<'a> {
    pub block: Cow<'a, Value>,
    pub in_current_turn: bool,
    /// The number of the request that it answered, or 0 for a prefill.
    pub by: u64,
    /// A client may leave it out, because the vendor says so or the API would refuse it.
    pub is_optional: bool,
}

impl<'a> Served<'a> {
    pub fn new(block: &'a Value, response: &Exchange, in_current_turn: bool) -> Self {
        Self {
            block: Cow::Borrowed(block),
            in_current_turn,
            by: response.number,
            is_optional: is_abandoned(block, reply::blocks(response))
                || reply::is_last_thought(block, response),
        }
    }
}

/// What the comparison needs to know about the request.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub request: &'a Exchange,
    pub offers_advisor: bool,
    /// Text that was never served may stand in for something, such as an empty reply.
    pub allows_other_text: bool,
    /// There is no task, so the history may hold blocks from elsewhere.
    pub is_observed: bool,
}

pub(super) struct Comparison<'a> {
    pub served: Vec<&'a Served<'a>>,
    pub sent: Vec<Sent<'a>>,
    /// For each served block, the sent one that stands for it.
    pub partners: Vec<Option<usize>>,
    pub terms: Terms<'a>,
    pub symptoms: Vec<Symptom>,
    /// The responses of which the history holds a block.
    kept_responses: HashSet<u64>,
}

/// Every difference, faults and losses alike.
pub(super) fn compare(
    served: Vec<&Served>,
    history: &[Sent],
    terms: Terms,
    judgement: &mut Judgement,
) -> Vec<Symptom> {
    let sent: Vec<Sent> = history
        .iter()
        .filter(|sent| !sent.from_user)
        .copied()
        .collect();
    for served in &served {
        judgement.exercise(when_dropped(served, terms.offers_advisor));
        judgement.exercise(when_changed(&served.block));
    }
    if !served.is_empty() {
        for check in [&NOTHING_ADDED, &LAYOUT_KEPT, &DETAILS_KEPT] {
            judgement.exercise(check);
        }
    }
    let partners = pair_up(&served, &sent);
    let kept_responses = kept_responses(&served, &sent, &partners);
    let mut comparison = Comparison {
        served,
        sent,
        partners,
        terms,
        symptoms: Vec::new(),
        kept_responses,
    };
    comparison.dropped_and_changed();
    comparison.added();
    comparison.texts();
    comparison.citations(judgement);
    comparison.order();
    comparison.bounds();
    comparison.symptoms
}

/// Finds the sent block for each served one, by id or text. The rest are paired by type, in case an id or seal was changed.
fn pair_up(served: &[&Served], sent: &[Sent]) -> Vec<Option<usize>> {
    let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (index, sent) in sent.iter().enumerate() {
        free.entry(identity(sent.block))
            .or_default()
            .push_back(index);
    }
    let mut partners: Vec<_> = served
        .iter()
        .map(|served| free.get_mut(&identity(&served.block))?.pop_front())
        .collect();
    if partners.iter().all(Option::is_some) {
        return partners;
    }
    for served in served {
        free.remove(&identity(&served.block));
    }
    let mut rest: Vec<usize> = free.into_values().flatten().collect();
    rest.sort_unstable();
    let mut by_type: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for index in rest {
        by_type
            .entry(type_name(sent[index].block))
            .or_default()
            .push_back(index);
    }
    for (partner, served) in partners.iter_mut().zip(served) {
        if partner.is_none() && kind(&served.block) != Kind::Text {
            *partner = by_type
                .get_mut(type_name(&served.block))
                .and_then(VecDeque::pop_front);
        }
    }
    partners
}

/// The responses of which the history holds a block, or a text that was merged with others.
fn kept_responses(served: &[&Served], sent: &[Sent], partners: &[Option<usize>]) -> HashSet<u64> {
    let paired: HashSet<usize> = partners.iter().flatten().copied().collect();
    let unpaired = (0..sent.len()).filter(|index| !paired.contains(index));
    let merged: Vec<&str> = unpaired
        .filter_map(|index| text(sent[index].block))
        .collect();
    let is_merged = |served: &Served| {
        text(&served.block).is_some_and(|own| merged.iter().any(|text| text.contains(own.trim())))
    };
    let all = served.iter().zip(partners);
    all.filter(|(served, partner)| partner.is_some() || is_merged(served))
        .map(|(served, _)| served.by)
        .collect()
}

/// Without `needs_advice`, the loss of an advisor block only warns.
fn when_dropped(served: &Served, needs_advice: bool) -> &'static Check {
    match kind(&served.block) {
        Kind::Text => &TEXT_KEPT,
        Kind::Thinking if served.in_current_turn => &THINKING_KEPT,
        Kind::Thinking => &EARLIER_THINKING_KEPT,
        Kind::ClientCall => &TOOL_CALLS_KEPT,
        _ if !needs_advice && is_advisors(&served.block) => &ADVICE_HISTORY_KEPT,
        Kind::ServerCall | Kind::ServerResult => &SERVER_BLOCKS_KEPT,
        Kind::ClientResult | Kind::Other => when_changed(&served.block),
    }
}

pub(super) fn when_changed(block: &Value) -> &'static Check {
    match kind(block) {
        Kind::Text => &TEXT_KEPT,
        Kind::Thinking => &THINKING_KEPT,
        Kind::ClientCall => &TOOL_CALLS_KEPT,
        Kind::ServerCall | Kind::ServerResult => &SERVER_BLOCKS_UNCHANGED,
        Kind::ClientResult | Kind::Other => match block_kind(block) {
            BlockKind::Compaction => &COMPACTION_KEPT,
            BlockKind::Fallback => &FALLBACK_KEPT,
            _ => &DETAILS_KEPT,
        },
    }
}

impl Comparison<'_> {
    fn dropped_and_changed(&mut self) {
        let sent_ids: HashSet<&str> = if self.partners.contains(&None) {
            self.sent.iter().map(|sent| id(sent.block)).collect()
        } else {
            HashSet::new()
        };
        let mut reported: Vec<(&Check, String)> = Vec::new();
        for index in 0..self.served.len() {
            let served = self.served[index];
            if let Some(partner) = self.partners[index] {
                self.changed(served, self.sent[partner]);
            } else if kind(&served.block) != Kind::Text {
                let half_is_left = sent_ids.contains(id(&served.block));
                let check = when_dropped(served, self.terms.offers_advisor || half_is_left);
                // A long history loses the same thing many times over.
                let key = (check, self.name_loss(served, half_is_left));
                if !reported.contains(&key) {
                    self.dropped(index, check, &key.1);
                    reported.push(key);
                }
            }
        }
    }

    /// The cause of a block's loss: its whole message, a server call with its result, or the block's own type.
    pub fn name_loss(&self, served: &Served, half_is_left: bool) -> String {
        if !self.kept_responses.contains(&served.by) {
            return "message".into();
        }
        let is_its_result = |other: &&&Served| {
            kind(&other.block) == Kind::ServerResult && id(&other.block) == id(&served.block)
        };
        let is_servers = matches!(kind(&served.block), Kind::ServerCall | Kind::ServerResult);
        // A result is in its call's response or the next, so the search is short however long the history is.
        let start = self.served.partition_point(|other| other.by < served.by);
        let mut results = self.served[start..].iter().filter(is_its_result);
        match (is_servers && !half_is_left)
            .then(|| results.next())
            .flatten()
        {
            Some(result) => format!("{}+call", type_name(&result.block)),
            None => type_name(&served.block).into(),
        }
    }

    /// The defects that a block's loss shows: its kind is lost, and perhaps its whole message.
    pub fn loss_of(&self, served: &Served) -> Vec<Defect> {
        let mut defects = vec![Defect::lost(kind(&served.block))];
        if !self.kept_responses.contains(&served.by) {
            defects.push(Defect::MessageLost);
        }
        defects
    }

    fn dropped(&mut self, index: usize, check: &'static Check, cause: &str) {
        let served = self.served[index];
        let block = &*served.block;
        let message = format!(
            "The `{}` block from response {} is missing from the history.",
            type_name(block),
            served.by
        );
        let finding = Finding::new(check, cause, message)
            .at(self.place_of(index))
            .comparing(block, &Value::Null);
        self.symptoms.push(Symptom {
            finding,
            defects: self.loss_of(served),
            is_sure_loss: served.in_current_turn
                && !matches!(kind(block), Kind::ClientCall | Kind::Other),
        });
    }

    /// The message in which a missing block belongs, going by its neighbours.
    pub fn place_of(&self, index: usize) -> String {
        let others = (0..index).rev().chain(index..self.served.len());
        let mut neighbours = others.filter(|other| self.served[*other].by == self.served[index].by);
        match neighbours.find_map(|other| self.partners[other]) {
            Some(partner) => format!("messages.{}.content", self.sent[partner].message),
            None => "messages".into(),
        }
    }

    fn added(&mut self) {
        let mut is_extra: Vec<bool> = self
            .sent
            .iter()
            .map(|sent| kind(sent.block) != Kind::Text)
            .collect();
        for partner in self.partners.iter().flatten() {
            is_extra[*partner] = false;
        }
        if !is_extra.contains(&true) {
            return;
        }
        let served: HashSet<_> = self
            .served
            .iter()
            .map(|served| identity(&served.block))
            .collect();
        // A block of another type may stand in for one whose loss is already reported.
        let losses: Vec<Defect> = self
            .symptoms
            .iter()
            .flat_map(|one| &one.defects)
            .copied()
            .filter(|one| matches!(one, Defect::Lost(_)))
            .collect();
        for (sent, _) in self
            .sent
            .iter()
            .zip(is_extra)
            .filter(|(_, is_extra)| *is_extra)
        {
            let name = type_name(sent.block);
            let finding = |check, cause: &str, message: String| {
                Finding::new(check, cause, message)
                    .at(sent.path())
                    .comparing(&Value::Null, sent.block)
            };
            if served.contains(&identity(sent.block)) {
                let message = format!("The same `{name}` block is in the history twice.");
                self.symptoms
                    .push(finding(&NOTHING_ADDED, "repeated", message).caused_by(Defect::Repeated));
            } else if kind(sent.block) == Kind::ServerResult
                && served.contains(&(Kind::ServerCall, id(sent.block)))
            {
                let message = "The client made up a result for a pending server call.".into();
                // Without a task, the result may be from a response that was not recorded.
                let mut symptom = finding(&PENDING_CALL_LEFT_ALONE, "made-up-result", message)
                    .caused_by(Defect::Repeated);
                // The true result then goes missing.
                symptom.defects.push(Defect::lost(Kind::ServerResult));
                symptom.is_sure_loss = self.served.last().is_some_and(|last| last.in_current_turn);
                self.symptoms.push(symptom);
            } else if !self.terms.is_observed {
                let mut symptom = finding(
                    &NOTHING_ADDED,
                    name,
                    format!("This `{name}` block was never served."),
                )
                .caused_by(Defect::Repeated);
                symptom.defects.extend(&losses);
                self.symptoms.push(symptom);
            }
        }
    }

    fn order(&mut self) {
        // Text that occurs twice may be paired with the wrong copy once a block is lost or added.
        if self.symptoms.iter().any(|one| {
            one.finding.is(&TEXT_KEPT)
                || one.defects.contains(&Defect::Repeated)
                || one.defects.contains(&Defect::MessageLost)
        }) {
            return;
        }
        let placed = self
            .served
            .iter()
            .zip(&self.partners)
            .filter_map(|(served, at)| Some((*served, (*at)?)));
        let all: Vec<(&Served, usize)> = placed.collect();
        if all.is_sorted_by_key(|(_, at)| *at) {
            return;
        }
        let not_text: Vec<_> = all
            .iter()
            .copied()
            .filter(|(served, _)| text(&served.block).is_none())
            .collect();
        let mut swaps = not_text
            .windows(2)
            .chain(all.windows(2))
            .filter(|pair| pair[0].1 > pair[1].1);
        let moves_thinking = |pair: &&[(&Served, usize)]| {
            let kinds = [kind(&pair[0].0.block), kind(&pair[1].0.block)];
            pair[0].0.in_current_turn
                && kinds.contains(&Kind::Thinking)
                && !kinds.contains(&Kind::Text)
        };
        let Some(pair) = swaps.clone().find(moves_thinking).or_else(|| swaps.next()) else {
            return;
        };
        let check = if moves_thinking(&pair) {
            &THINKING_KEPT
        } else {
            &LAYOUT_KEPT
        };
        let message = format!(
            "The `{}` block was moved ahead of the `{}` block that it followed.",
            type_name(&pair[1].0.block),
            type_name(&pair[0].0.block)
        );
        let finding = Finding::new(check, "order", message).at(self.sent[pair[1].1].path());
        self.symptoms.push(finding.caused_by(Defect::Moved));
    }
}
