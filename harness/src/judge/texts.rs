//! Compares the assistant's text in a history with what was served. Clients merge and split text blocks, so text is
//! looked for in all of it, joined.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::blocks::{Kind, Sent, list, text};
use super::catalog::{CITATIONS_KEPT, DETAILS_KEPT, LAYOUT_KEPT, NOTHING_ADDED, TEXT_KEPT};

use super::finding::Finding;
use super::history::Comparison;
use super::judgement::{Defect, Judgement, Symptom};
use super::marks::is_masked_prose;

impl<'a> Comparison<'a> {
    pub(super) fn texts(&mut self) {
        let joined: String = self
            .sent
            .iter()
            .filter_map(|sent| text(sent.block))
            .collect();
        let mut offset = 0;
        let mut stray = None;
        for index in 0..self.served.len() {
            let Some(wanted) = text(&self.served[index].block).map(str::trim) else {
                continue;
            };
            let next = joined.len() - joined[offset..].trim_start().len();
            let start = if joined[next..].starts_with(wanted) {
                Some(0)
            } else {
                joined[next..].find(wanted)
            };
            let Some(start) = start else {
                return self.lost_text(index, next);
            };
            if start > 0 {
                stray.get_or_insert(next);
            }
            offset = next + start + wanted.len();
        }
        let rest = joined[offset..].trim_start();
        if !rest.is_empty() {
            stray.get_or_insert(joined.len() - rest.len());
        }
        if let Some(stray) = stray {
            self.stray_text(stray, &joined[stray..]);
        }
    }

    /// Citations may move when text is merged, so they are counted over the whole history.
    pub(super) fn citations(&mut self, judgement: &mut Judgement) {
        let cited = |block: &Value| list(&block["citations"]).len();
        let due: usize = self.served.iter().map(|served| cited(&served.block)).sum();
        if due == 0 {
            return;
        }
        judgement.exercise(&CITATIONS_KEPT);
        // Citations are lost along with their text or their search result, and that loss is already reported.
        let goes_with = [
            Defect::lost(Kind::Text),
            Defect::lost(Kind::ServerResult),
            Defect::MessageLost,
        ];
        let is_explained = self
            .symptoms
            .iter()
            .flat_map(|one| &one.defects)
            .any(|one| goes_with.contains(one));
        if is_explained
            || self
                .sent
                .iter()
                .map(|sent| cited(sent.block))
                .sum::<usize>()
                >= due
        {
            return;
        }
        let kept_of = |index: usize| {
            self.partners[index].map_or(0, |partner| cited(self.sent[partner].block))
        };
        let Some(index) = (0..self.served.len())
            .find(|index| kept_of(*index) < cited(&self.served[*index].block))
        else {
            return;
        };
        let served = self.served[index];
        let message = format!(
            "Text from response {} came back without all its citations.",
            served.by
        );
        let kept = self.partners[index].map_or(
            &Value::Null,
            |partner| &self.sent[partner].block["citations"],
        );
        let finding = Finding::new(&CITATIONS_KEPT, "missing", message)
            .at(self.place_of(index))
            .comparing(&served.block["citations"], kept);
        // A client that keeps one text for each message has no place for them, and `layout-kept` only warns of that.
        let finding = if self.partners[index].is_some() {
            finding
        } else {
            finding.warning()
        };
        self.symptoms.push(finding.caused_by(Defect::Citations));
    }

    /// The block that holds this offset of the joined text, and its own text.
    fn holder(&self, offset: usize) -> Option<(Sent<'a>, &'a str)> {
        let mut end = 0;
        let mut texts = self
            .sent
            .iter()
            .filter_map(|sent| Some((*sent, text(sent.block)?)));
        texts.find(|(_, text)| {
            end += text.len();
            end > offset
        })
    }

    fn is_masked(&self, text: &str) -> bool {
        self.terms.request.provenance.is_recorded && is_masked_prose(text)
    }

    fn lost_text(&mut self, index: usize, offset: usize) {
        let served = self.served[index];
        let all_served: HashSet<&str> = self
            .served
            .iter()
            .filter_map(|served| text(&served.block))
            .collect();
        let instead = self
            .holder(offset)
            .filter(|(_, held)| !all_served.contains(held));
        let expected = json!(text(&served.block));
        let actual = json!(instead.map(|(_, held)| held));
        // A recorder's mask can explain a changed text, but not a missing one.
        if instead.is_some()
            && [&expected, &actual]
                .into_iter()
                .filter_map(Value::as_str)
                .any(|text| self.is_masked(text))
        {
            return;
        }
        let (path, cause, defects) = match instead {
            Some((sent, _)) => (
                sent.path(),
                "changed".into(),
                vec![Defect::altered(Kind::Text, &expected, &actual)],
            ),
            None => (
                self.place_of(index),
                self.name_loss(served, false),
                self.loss_of(served),
            ),
        };
        let message = format!(
            "Text from response {} is missing from the history, or changed.",
            served.by
        );
        let finding = Finding::new(&TEXT_KEPT, &cause, message)
            .at(path)
            .comparing(&expected, &actual);
        self.symptoms.push(Symptom {
            defects,
            ..finding.into()
        });
    }

    fn stray_text(&mut self, offset: usize, stray: &str) {
        // Text may stand in for blocks whose loss is already reported.
        let is_explained = self.terms.allows_other_text
            || self
                .symptoms
                .iter()
                .any(|one| !one.finding.is(&DETAILS_KEPT));
        let Some((sent, held)) = self.holder(offset).filter(|_| !is_explained) else {
            return;
        };
        // A retry that keeps what had arrived repeats the start of a served text, at least.
        const TELLING_CHARS: usize = 6;
        let start: String = stray.chars().take(TELLING_CHARS).collect();
        let mut served = self.served.iter().filter_map(|served| text(&served.block));
        let is_repeat = served.any(|text| text.contains(&start) || start.contains(text.trim()));
        let finding = |check, cause, message| {
            Finding::new(check, cause, message)
                .at(sent.path())
                .comparing(&Value::Null, &json!(held))
        };
        self.symptoms.push(if is_repeat {
            finding(
                &NOTHING_ADDED,
                "repeated",
                "The history holds the same text twice.",
            )
            .caused_by(Defect::Repeated)
        } else {
            finding(
                &LAYOUT_KEPT,
                "added-text",
                "The client added text of its own to the assistant's message.",
            )
            .into()
        });
    }

    /// Finds text that is all there, but no longer as a block of its own.
    pub(super) fn bounds(&mut self) {
        // A prefill and what follows it are one text to the model.
        let has_prefill = self.served.iter().any(|served| served.by == 0);
        let is_explained = self
            .symptoms
            .iter()
            .any(|one| one.finding.is(&TEXT_KEPT) || one.finding.is(&NOTHING_ADDED));
        if has_prefill || is_explained {
            return;
        }
        let last_sent = self.sent.last().and_then(|sent| text(sent.block));
        for (index, served) in self.served.iter().enumerate() {
            let Some(wanted) = text(&served.block).filter(|_| self.partners[index].is_none())
            else {
                continue;
            };
            // The API refuses whitespace at the very end of a request, so trimming it there is right.
            let is_trimmed_end =
                index + 1 == self.served.len() && Some(wanted.trim_end()) == last_sent;
            let is_masked = || {
                let mut texts = self
                    .sent
                    .iter()
                    .filter_map(|sent| text(sent.block))
                    .chain([wanted]);
                texts.any(|text| self.is_masked(text))
            };
            if !is_trimmed_end && !is_masked() {
                let message = format!(
                    "Text from response {} was merged, split or trimmed.",
                    served.by
                );
                let finding =
                    Finding::new(&LAYOUT_KEPT, "text-bounds", message).at(self.place_of(index));
                return self
                    .symptoms
                    .push(finding.caused_by(Defect::Altered(Kind::Text)));
            }
        }
    }
}
