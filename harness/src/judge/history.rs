//! Compares the assistant's side of a request's history with what was served.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::blocks::{Kind, Sent, id, identity, is_advisors, is_blank, kind, text, type_name};
use super::catalog::{
    ADVICE_HISTORY_KEPT, Check, DETAILS_KEPT, EARLIER_THINKING_KEPT, LAYOUT_KEPT, NOTHING_ADDED,
    PENDING_CALL_LEFT_ALONE, SERVER_BLOCKS_KEPT, SERVER_BLOCKS_UNCHANGED, TEXT_KEPT, THINKING_KEPT,
    TOOL_CALLS_KEPT,
};
use super::difference::differences;
use super::finding::{Finding, Judgement};

/// A block that the history should hold.
#[derive(Clone, Copy)]
pub(super) struct Served<'a> {
    pub block: &'a Value,
    pub in_current_turn: bool,
    /// The number of the request that it answered, or 0 for a prefill.
    pub by: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub offers_advisor: bool,
    /// Text that was never served may stand in for something, such as an empty reply.
    pub allows_other_text: bool,
    /// The history may hold blocks from before those that are expected.
    pub allows_other_blocks: bool,
}

struct Comparison<'a> {
    served: Vec<Served<'a>>,
    sent: Vec<Sent<'a>>,
    /// For each served block, the sent one that stands for it.
    partners: Vec<Option<usize>>,
    terms: Terms,
    findings: Vec<Finding>,
}

/// Every difference, faults and losses alike.
pub(super) fn compare(
    served: &[Served],
    history: &[Sent],
    terms: Terms,
    sheet: &mut Judgement,
) -> Vec<Finding> {
    let served: Vec<Served> = served
        .iter()
        .filter(|served| !is_blank(served.block))
        .copied()
        .collect();
    let sent: Vec<Sent> = history
        .iter()
        .filter(|sent| !sent.from_user)
        .copied()
        .collect();
    for served in &served {
        let checks = [
            when_dropped(served, terms),
            when_changed(served.block),
            &NOTHING_ADDED,
            &LAYOUT_KEPT,
        ];
        checks
            .into_iter()
            .chain([&DETAILS_KEPT])
            .for_each(|check| sheet.exercise(check));
    }
    let mut comparison = Comparison {
        partners: pair_up(&served, &sent),
        served,
        sent,
        terms,
        findings: Vec::new(),
    };
    comparison.dropped_and_changed();
    comparison.added();
    comparison.texts();
    if comparison
        .findings
        .iter()
        .all(|finding| finding.is(&DETAILS_KEPT) || finding.is(&LAYOUT_KEPT))
    {
        comparison.order();
    }
    comparison.findings
}

/// By id or text first. What is left is paired by type, as a block whose id or seal was changed.
fn pair_up(served: &[Served], sent: &[Sent]) -> Vec<Option<usize>> {
    let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (index, sent) in sent.iter().enumerate() {
        free.entry(identity(sent.block))
            .or_default()
            .push_back(index);
    }
    let mut partners: Vec<_> = served
        .iter()
        .map(|served| free.get_mut(&identity(served.block))?.pop_front())
        .collect();
    let mut rest: Vec<usize> = free.into_values().flatten().collect();
    rest.sort_unstable();
    rest.retain(|index| {
        served
            .iter()
            .all(|served| identity(served.block) != identity(sent[*index].block))
    });
    for (partner, served) in partners.iter_mut().zip(served) {
        if partner.is_none() && kind(served.block) != Kind::Text {
            let alike = rest
                .iter()
                .position(|index| type_name(sent[*index].block) == type_name(served.block));
            *partner = alike.map(|position| rest.remove(position));
        }
    }
    partners
}

fn when_dropped(served: &Served, terms: Terms) -> &'static Check {
    match kind(served.block) {
        Kind::Text => &TEXT_KEPT,
        Kind::Thinking if served.in_current_turn => &THINKING_KEPT,
        Kind::Thinking => &EARLIER_THINKING_KEPT,
        Kind::ClientCall => &TOOL_CALLS_KEPT,
        _ if is_advisors(served.block) && !terms.offers_advisor => &ADVICE_HISTORY_KEPT,
        Kind::ServerCall | Kind::ServerResult => &SERVER_BLOCKS_KEPT,
        Kind::ClientResult | Kind::Unknown => &DETAILS_KEPT,
    }
}

fn when_changed(block: &Value) -> &'static Check {
    match kind(block) {
        Kind::Text => &TEXT_KEPT,
        Kind::Thinking => &THINKING_KEPT,
        Kind::ClientCall => &TOOL_CALLS_KEPT,
        Kind::ServerCall | Kind::ServerResult => &SERVER_BLOCKS_UNCHANGED,
        Kind::ClientResult | Kind::Unknown => &DETAILS_KEPT,
    }
}

impl Comparison<'_> {
    fn dropped_and_changed(&mut self) {
        for (index, served) in self.served.iter().enumerate() {
            let name = type_name(served.block);
            let Some(sent) = self.partners[index].map(|partner| self.sent[partner]) else {
                if kind(served.block) != Kind::Text {
                    self.findings.push(self.dropped(index));
                }
                continue;
            };
            let as_block = serde_json::json!({ "type": "text", "text": sent.block.as_str() });
            let actual = if sent.block.is_string() {
                &as_block
            } else {
                sent.block
            };
            for difference in differences(served.block, actual) {
                // A citation can be rebuilt in several valid ways.
                let is_detail =
                    difference.is_lost_detail() || difference.path.starts_with(".citations");
                let check = if is_detail {
                    &DETAILS_KEPT
                } else {
                    when_changed(served.block)
                };
                let message = format!(
                    "The `{name}` block from response {} came back changed.",
                    served.by
                );
                let finding = Finding::new(check, message).at(sent.path() + &difference.path);
                self.findings
                    .push(finding.comparing(difference.expected, difference.actual));
            }
        }
    }

    fn dropped(&self, index: usize) -> Finding {
        let served = self.served[index];
        let half_is_left = self
            .sent
            .iter()
            .any(|sent| id(sent.block) == id(served.block));
        let terms = Terms {
            offers_advisor: self.terms.offers_advisor || half_is_left,
            ..self.terms
        };
        let message = format!(
            "The `{}` block from response {} is missing from the history.",
            type_name(served.block),
            served.by
        );
        Finding::new(when_dropped(&served, terms), message)
            .at(self.place_of(index))
            .comparing(served.block, &Value::Null)
    }

    /// The message in which a missing block belongs, going by its neighbours.
    fn place_of(&self, index: usize) -> String {
        let others = (0..index).rev().chain(index..self.served.len());
        let mut neighbours = others.filter(|other| self.served[*other].by == self.served[index].by);
        match neighbours.find_map(|other| self.partners[other]) {
            Some(partner) => format!("messages.{}.content", self.sent[partner].message),
            None => "messages".into(),
        }
    }

    fn added(&mut self) {
        let mut is_extra = vec![true; self.sent.len()];
        self.partners
            .iter()
            .flatten()
            .for_each(|partner| is_extra[*partner] = false);
        let extras = self
            .sent
            .iter()
            .zip(is_extra)
            .filter(|(sent, extra)| *extra && kind(sent.block) != Kind::Text);
        for (sent, _) in extras {
            let name = type_name(sent.block);
            let related = || {
                self.served
                    .iter()
                    .filter(|served| id(served.block) == id(sent.block))
            };
            let finding = if related().any(|served| kind(served.block) == kind(sent.block)) {
                Finding::new(
                    &NOTHING_ADDED,
                    format!("The same `{name}` block is in the history twice."),
                )
            } else if related().any(|served| kind(served.block) == Kind::ServerCall) {
                Finding::new(
                    &PENDING_CALL_LEFT_ALONE,
                    "The client made up a result for a pending server call.",
                )
            } else if self.terms.allows_other_blocks {
                continue;
            } else {
                Finding::new(
                    &NOTHING_ADDED,
                    format!("This `{name}` block was never served."),
                )
            };
            self.findings
                .push(finding.at(sent.path()).comparing(&Value::Null, sent.block));
        }
    }

    /// Clients merge and split text blocks, so text is looked for in all of it, joined.
    fn texts(&mut self) {
        let sent: Vec<(&Sent, &str)> = self
            .sent
            .iter()
            .filter_map(|sent| Some((sent, text(sent.block)?)))
            .collect();
        let joined: String = sent.iter().map(|(_, text)| *text).collect();
        let holder = |offset: usize| {
            let mut end = 0;
            sent.iter().find(|(_, text)| {
                end += text.len();
                end > offset
            })
        };
        let mut offset = 0;
        let mut stray = None;
        for (index, served) in self.served.iter().enumerate() {
            let Some(wanted) = text(served.block) else {
                continue;
            };
            let next = joined.len() - joined[offset..].trim_start().len();
            let Some(start) = joined[next..].find(wanted.trim()).map(|start| next + start) else {
                let message = format!(
                    "Text from response {} is missing from the history, or changed.",
                    served.by
                );
                let instead = holder(next).filter(|(sent, _)| {
                    self.served
                        .iter()
                        .all(|one| text(one.block) != text(sent.block))
                });
                let finding = Finding::new(&TEXT_KEPT, message)
                    .at(instead.map_or_else(|| self.place_of(index), |(sent, _)| sent.path()))
                    .comparing(&wanted.into(), &instead.map(|(_, text)| *text).into());
                return self.findings.push(finding);
            };
            stray = stray.or((start > next).then_some(next));
            offset = start + wanted.trim().len();
        }
        let rest = joined[offset..].trim_start();
        let stray = stray.or((!rest.is_empty()).then_some(joined.len() - rest.len()));
        // Text may stand in for blocks whose loss is already reported.
        let is_explained =
            self.terms.allows_other_text || self.findings.iter().any(|one| !one.is(&DETAILS_KEPT));
        let Some((stray, (sent, held))) = stray
            .filter(|_| !is_explained)
            .and_then(|at| Some((at, holder(at)?)))
        else {
            return;
        };
        // A retry that keeps what had arrived repeats the start of a served text, at least.
        const TELLING_CHARS: usize = 6;
        let start: String = joined[stray..].chars().take(TELLING_CHARS).collect();
        let finding = if self
            .served
            .iter()
            .filter_map(|served| text(served.block))
            .any(|text| text.contains(&start) || start.contains(text.trim()))
        {
            Finding::new(&NOTHING_ADDED, "The history holds the same text twice.")
        } else {
            Finding::new(
                &LAYOUT_KEPT,
                "The client added text of its own to the assistant's message.",
            )
        };
        self.findings.push(
            finding
                .at(sent.path())
                .comparing(&Value::Null, &(*held).into()),
        );
    }

    fn order(&mut self) {
        let placed = || {
            self.served
                .iter()
                .zip(&self.partners)
                .filter_map(|(served, at)| Some((served, (*at)?)))
        };
        let not_text: Vec<_> = placed()
            .filter(|(served, _)| kind(served.block) != Kind::Text)
            .collect();
        let all: Vec<_> = placed().collect();
        let swaps = not_text
            .windows(2)
            .chain(all.windows(2))
            .filter(|pair| pair[0].1 > pair[1].1);
        let moves_thinking = |pair: &&[(&Served, usize)]| {
            let kinds = [kind(pair[0].0.block), kind(pair[1].0.block)];
            pair[0].0.in_current_turn
                && kinds.contains(&Kind::Thinking)
                && !kinds.contains(&Kind::Text)
        };
        if let Some(pair) = swaps.clone().find(moves_thinking).or(swaps.clone().next()) {
            let [first, second] = [pair[0].0, pair[1].0].map(|served| type_name(served.block));
            let check = if moves_thinking(&pair) {
                &THINKING_KEPT
            } else {
                &LAYOUT_KEPT
            };
            let message = format!(
                "The `{second}` block was moved ahead of the `{first}` block that it followed."
            );
            return self
                .findings
                .push(Finding::new(check, message).at(self.sent[pair[1].1].path()));
        }
        // A prefill and what follows it are one text to the model.
        if self.served.iter().any(|served| served.by == 0) {
            return;
        }
        // The API refuses whitespace at the very end of a request, so trimming it there is right.
        let is_trimmed_end = |index: usize| {
            let last = self.sent.last().and_then(|sent| text(sent.block));
            index + 1 == self.served.len()
                && text(self.served[index].block).map(str::trim_end) == last
        };
        if let Some(index) = (0..self.served.len()).find(|index| {
            self.partners[*index].is_none()
                && kind(self.served[*index].block) == Kind::Text
                && !is_trimmed_end(*index)
        }) {
            let message = format!(
                "Text from response {} was merged, split or trimmed.",
                self.served[index].by
            );
            self.findings
                .push(Finding::new(&LAYOUT_KEPT, message).at(self.place_of(index)));
        }
    }
}
