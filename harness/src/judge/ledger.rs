//! What has been said in a case's conversation so far, and so what the next request should hold.

use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{Kind, Sent, has_pending_call, id, is_blank, joined_text, kind, list, text};
use super::catalog::{PENDING_CALL_LEFT_ALONE, TOOL_RESULTS_SENT, USER_TEXT_KEPT};
use super::finding::{Finding, Judgement};
use super::history::{self, Served, Terms};
use crate::protocol::{Task, TaskTurn};

#[derive(Default)]
pub(super) struct Ledger<'a> {
    served: Vec<Served<'a>>,
    user_texts: Vec<&'a str>,
    reminder: Option<&'a str>,
    /// The client was free to drop or rewrite what came before the blocks that are listed.
    is_partial: bool,
    had_empty_reply: bool,
    /// The last response left a server call pending.
    pub is_pending: bool,
}

impl<'a> Ledger<'a> {
    pub fn begin_turn(&mut self, turn: &'a TaskTurn, prefill: Option<&'a Value>) {
        if turn.compact.is_some() {
            self.forget();
        }
        self.served
            .iter_mut()
            .for_each(|served| served.in_current_turn = false);
        self.user_texts.push(&turn.user);
        self.served.extend(prefill.map(|block| Served {
            block,
            in_current_turn: true,
            by: 0,
        }));
        self.reminder = turn.reminder.as_deref();
    }

    /// From here on, any history that the API accepts will do for the turns so far.
    pub fn forget(&mut self) {
        *self = Self {
            is_partial: true,
            is_pending: self.is_pending,
            ..Self::default()
        };
    }

    pub fn record(&mut self, exchange: &'a Exchange) {
        let message = &exchange.response.body;
        let blocks = list(&message["content"]);
        self.served.extend(blocks.iter().map(|block| Served {
            block,
            in_current_turn: true,
            by: exchange.number,
        }));
        self.had_empty_reply |= blocks
            .iter()
            .all(|block| is_blank(block) || kind(block) == Kind::Thinking);
        self.is_pending = has_pending_call(blocks);
        if message["stop_reason"] == "tool_use" && !self.is_pending {
            self.user_texts.extend(self.reminder.take());
        }
    }

    pub fn compare(
        &self,
        task: &Task,
        turn: &TaskTurn,
        sent: &[Sent],
        sheet: &mut Judgement,
    ) -> Vec<Finding> {
        let start = if self.is_partial {
            self.start_in(sent)
        } else {
            0
        };
        let sent = &sent[start..];
        let terms = Terms {
            offers_advisor: turn.advisor.is_some(),
            allows_other_text: self.had_empty_reply,
            allows_other_blocks: false,
        };
        // A client that keeps no history at all is best described by the user text that it lost.
        let mut findings = Vec::from_iter(self.user_texts(sent, sheet));
        findings.extend(history::compare(&self.served, sent, terms, sheet));
        findings.extend(self.tool_results(task, sent, sheet));
        findings
    }

    /// Where the part that is listed starts.
    fn start_in(&self, sent: &[Sent]) -> usize {
        let Some(first) = self.user_texts.first() else {
            return sent.len();
        };
        let repeats = self
            .user_texts
            .iter()
            .filter(|text| text.contains(first.trim()))
            .count();
        (0..sent.len())
            .rev()
            .filter(|index| says(&sent[*index], first))
            .nth(repeats - 1)
            .unwrap_or(0)
    }

    fn user_texts(&self, sent: &[Sent], sheet: &mut Judgement) -> Option<Finding> {
        sheet.exercise(&USER_TEXT_KEPT);
        let occurrences = |texts: &mut dyn Iterator<Item = &str>, wanted: &str| {
            texts
                .map(|text| text.matches(wanted.trim()).count())
                .sum::<usize>()
        };
        self.user_texts
            .iter()
            .filter(|wanted| !wanted.trim().is_empty())
            .find_map(|wanted| {
                let due = occurrences(&mut self.user_texts.iter().copied(), wanted);
                let copies = sent.iter().filter(|sent| sent.user_text() == Some(wanted));
                if occurrences(&mut sent.iter().filter_map(Sent::user_text), wanted) < due {
                    let finding = Finding::new(
                        &USER_TEXT_KEPT,
                        "A user message is missing from the history, or changed.",
                    );
                    return Some(
                        finding
                            .at("messages")
                            .comparing(&(*wanted).into(), &Value::Null),
                    );
                }
                let again = copies.clone().nth(due)?;
                Some(
                    Finding::new(&USER_TEXT_KEPT, "A user message is in the history twice.")
                        .at(again.path()),
                )
            })
    }

    /// Where the results stand is for the API's rules to say. This looks at what they hold.
    fn tool_results(&self, task: &Task, sent: &[Sent], sheet: &mut Judgement) -> Option<Finding> {
        if self.is_pending {
            sheet.exercise(&PENDING_CALL_LEFT_ALONE);
        }
        let results = sent
            .iter()
            .filter(|sent| sent.from_user && !id(sent.block).is_empty());
        results.into_iter().find_map(|result| {
            let call = self
                .served
                .iter()
                .find(|served| id(served.block) == id(result.block))?
                .block;
            if kind(call) == Kind::ServerCall {
                let finding = Finding::new(
                    &PENDING_CALL_LEFT_ALONE,
                    "The client answered a server call itself.",
                );
                return Some(
                    finding
                        .at(result.path())
                        .comparing(&Value::Null, result.block),
                );
            }
            let tool = task.tools.iter().find(|tool| call["name"] == *tool.name)?;
            let content = joined_text(&result.block["content"]);
            // Some frameworks send every result as JSON.
            let is_right = content.contains(tool.result.trim())
                || serde_json::from_str::<String>(&content)
                    .is_ok_and(|quoted| quoted == tool.result);
            (!is_right || result.block["is_error"] == true).then(|| {
                Finding::new(
                    &TOOL_RESULTS_SENT,
                    format!("The result sent for `{}` is not the tool's.", tool.name),
                )
                .at(result.path())
                .comparing(&tool.result.as_str().into(), result.block)
            })
        })
    }
}

pub(super) fn says(sent: &Sent, wanted: &str) -> bool {
    sent.from_user && text(sent.block).is_some_and(|text| text.contains(wanted.trim()))
}
