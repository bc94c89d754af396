//! What has been said in a conversation so far, and so what the next request should hold.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::Assignment;
use super::blocks::{
    self, Kind, Sent, has_pending_call, id, identity, is_blank, joined_text, kind, text,
};
use super::catalog::{PENDING_CALL_LEFT_ALONE, TOOL_RESULTS_SENT, USER_TEXT_KEPT};
use super::finding::Finding;
use super::history::{self, Served, Terms};
use super::judgement::{Defect, Judgement, Symptom};
use super::reply::{self, Next, Reply};
use crate::protocol::{TaskTool, TaskTurn};

/// Which part of a request's history the ledger speaks for.
#[derive(Default)]
enum Extent {
    #[default]
    Whole,
    /// From its first user text on. The client was free to drop or rewrite what came before.
    Latest,
    /// Only these blocks.
    Blocks(Range<usize>),
}

#[derive(Default)]
pub(super) struct Ledger<'a> {
    extent: Extent,
    served: Vec<Served<'a>>,
    user_texts: Vec<&'a str>,
    reminder: Option<&'a str>,
    had_empty_reply: bool,
    /// The last response left a server call pending.
    pub is_pending: bool,
}

impl<'a> Ledger<'a> {
    /// Any history will do.
    pub fn of_nothing() -> Self {
        Self {
            extent: Extent::Blocks(0..0),
            ..Self::default()
        }
    }

    /// All that is known without a task: the blocks of `sent` in `range` stand for the reply that `parent` ended.
    pub fn of_reply(parent: &'a Exchange, sent: &[Sent], range: Range<usize>) -> Self {
        if matches!(Reply::of(parent), Reply::Broken(_)) {
            return Self::of_nothing();
        }
        let after = &sent[range.end..];
        // A reminder may follow the results of a call. The turn is over once the assistant has spoken again.
        let in_current_turn = after
            .first()
            .is_none_or(|next| kind(next.block) == Kind::ClientResult)
            && after.iter().all(|sent| sent.from_user);
        // The parent's request may hold the start of this reply, from before a pause.
        let earlier = blocks::history(parent);
        let start = earlier
            .iter()
            .rposition(|sent| sent.from_user)
            .map_or(0, |last| last + 1);
        let all = earlier[start..]
            .iter()
            .map(|sent| sent.block)
            .chain(reply::blocks(parent));
        let served = |block| Served {
            block: Cow::Borrowed(block),
            in_current_turn,
            by: parent.number,
        };
        Self {
            extent: Extent::Blocks(range),
            served: all.map(served).collect(),
            is_pending: has_pending_call(reply::blocks(parent)),
            ..Self::default()
        }
    }

    pub fn begin_turn(&mut self, turn: &'a TaskTurn) {
        if turn.compact.is_some() {
            self.forget();
        }
        for served in &mut self.served {
            served.in_current_turn = false;
        }
        self.user_texts.push(&turn.user);
        if let Some(prefill) = &turn.prefill {
            let block = Cow::Owned(json!({ "type": "text", "text": prefill }));
            self.served.push(Served {
                block,
                in_current_turn: true,
                by: 0,
            });
        }
        self.reminder = turn.reminder.as_deref();
    }

    /// From here on, any history that the API accepts will do for what was said so far.
    pub fn forget(&mut self) {
        *self = Self {
            extent: Extent::Latest,
            is_pending: self.is_pending,
            ..Self::default()
        };
    }

    pub fn record(&mut self, exchange: &'a Exchange) {
        let blocks = reply::blocks(exchange);
        self.is_pending = has_pending_call(blocks);
        // The rest of a turn whose start is forgotten cannot be found in a history.
        if self.user_texts.is_empty() {
            return;
        }
        let served = |block| Served {
            block: Cow::Borrowed(block),
            in_current_turn: true,
            by: exchange.number,
        };
        self.served.extend(blocks.iter().map(served));
        self.had_empty_reply |= blocks
            .iter()
            .all(|block| is_blank(block) || kind(block) == Kind::Thinking);
        if Next::after(exchange) == Next::RunTools && !self.is_pending {
            self.user_texts.extend(self.reminder.take());
        }
    }

    /// Every way in which the request's history differs, faults and losses alike.
    pub fn compare(
        &self,
        exchange: &Exchange,
        sent: &[Sent],
        offers_advisor: bool,
        assignment: Option<Assignment>,
        judgement: &mut Judgement,
    ) -> Vec<Symptom> {
        let sent = match &self.extent {
            Extent::Whole => sent,
            Extent::Latest => &sent[self.start_in(sent)..],
            Extent::Blocks(range) => &sent[range.clone()],
        };
        let trims = assignment.is_some_and(|assignment| !assignment.features.has("whole_history"));
        let terms = Terms {
            request: exchange,
            offers_advisor,
            allows_other_text: self.had_empty_reply || trims || assignment.is_none(),
            is_observed: assignment.is_none(),
        };
        let mut served: Vec<&Served> = self
            .served
            .iter()
            .filter(|served| !is_blank(&served.block))
            .collect();
        let mut user_texts = &self.user_texts[..];
        let mut answered = &served.clone()[..];
        if trims {
            // It may leave out all but the latest response of a turn that is going on, or the question that opens one.
            let latest = served
                .last()
                .filter(|last| last.in_current_turn)
                .map(|last| last.by);
            let present: HashSet<_> = sent.iter().map(|sent| identity(sent.block)).collect();
            answered = &answered[answered.partition_point(|served| Some(served.by) != latest)..];
            served.retain(|served| {
                Some(served.by) == latest
                    || kind(&served.block) != Kind::Text
                        && present.contains(&identity(&served.block))
            });
            user_texts = &user_texts[user_texts
                .len()
                .saturating_sub(usize::from(latest.is_none()))..];
        }

        let mut symptoms = Vec::new();
        if assignment.is_some() {
            judgement.exercise(&USER_TEXT_KEPT);
            // A client that keeps no history at all is best described by the user text that it lost.
            symptoms.extend(lost_user_text(user_texts, sent));
            symptoms.extend(repeated_user_text(&self.user_texts, sent));
        }
        symptoms.extend(history::compare(served, sent, terms, judgement));
        if self.is_pending {
            judgement.exercise(&PENDING_CALL_LEFT_ALONE);
        }
        let tools = assignment.map_or(&[][..], |assignment| &assignment.task.tools);
        symptoms.extend(tool_results(answered, tools, sent));
        symptoms
    }

    /// How many faults the request's history has, and how many differences in all.
    pub fn count_differences(&self, exchange: &Exchange, sent: &[Sent]) -> (usize, usize) {
        let symptoms = self.compare(exchange, sent, true, None, &mut Judgement::default());
        (
            symptoms.iter().filter(|one| one.is_fault()).count(),
            symptoms.len(),
        )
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
        let mut mentions = (0..sent.len())
            .rev()
            .filter(|index| says(&sent[*index], first));
        mentions.nth(repeats - 1).unwrap_or(0)
    }
}

fn count_each<'t>(texts: impl Iterator<Item = &'t str>) -> HashMap<&'t str, usize> {
    let mut counts = HashMap::new();
    for text in texts {
        *counts.entry(text).or_default() += 1;
    }
    counts
}

/// A client may wrap or join the user's texts, so they are searched for within others.
fn occurrences<'t>(texts: impl Iterator<Item = &'t str>, wanted: &str) -> usize {
    texts.map(|text| text.matches(wanted.trim()).count()).sum()
}

fn lost_user_text(due: &[&str], sent: &[Sent]) -> Option<Symptom> {
    let held = || sent.iter().filter_map(Sent::user_text);
    let due_counts = count_each(due.iter().copied());
    let held_counts = count_each(held());
    let lost = due.iter().find(|wanted| {
        let is_whole = held_counts.get(*wanted) >= due_counts.get(*wanted);
        !is_whole
            && !wanted.trim().is_empty()
            && occurrences(held(), wanted) < occurrences(due.iter().copied(), wanted)
    })?;
    let ascii_start = lost.split_once(|character: char| !character.is_ascii());
    let defect = match ascii_start {
        Some((start, _)) if held().any(|text| text.starts_with(start)) => Defect::Encoding,
        _ => Defect::MessageLost,
    };
    let finding = Finding::new(
        &USER_TEXT_KEPT,
        "A user message is missing from the history, or changed.",
    );
    Some(
        finding
            .at("messages")
            .comparing(&(*lost).into(), &Value::Null)
            .caused_by(defect),
    )
}

fn repeated_user_text(due: &[&str], sent: &[Sent]) -> Option<Symptom> {
    let due_counts = count_each(due.iter().copied());
    let held_counts = count_each(sent.iter().filter_map(Sent::user_text));
    let mut too_often = due
        .iter()
        .filter(|wanted| held_counts.get(*wanted) > due_counts.get(*wanted));
    let again = too_often.find_map(|wanted| {
        let mut copies = sent.iter().filter(|sent| sent.user_text() == Some(wanted));
        copies.nth(occurrences(due.iter().copied(), wanted))
    })?;
    let finding = Finding::new(&USER_TEXT_KEPT, "A user message is in the history twice.");
    Some(finding.at(again.path()).caused_by(Defect::Repeated))
}

/// Where the results stand is for the API's rules to say. This looks at what they hold.
fn tool_results(served: &[&Served], tools: &[TaskTool], sent: &[Sent]) -> Vec<Symptom> {
    let blocks = served.iter().map(|served| &*served.block);
    let calls: HashMap<&str, &Value> = blocks
        .filter(|block| matches!(kind(block), Kind::ClientCall | Kind::ServerCall))
        .map(|block| (id(block), block))
        .collect();
    let mut symptoms = Vec::new();
    for result in sent.iter().filter(|sent| sent.from_user) {
        let Some(call) = calls.get(id(result.block)) else {
            continue;
        };
        if kind(call) == Kind::ServerCall {
            let finding = Finding::new(
                &PENDING_CALL_LEFT_ALONE,
                "The client answered a server call itself.",
            );
            symptoms.push(
                finding
                    .at(result.path())
                    .comparing(&Value::Null, result.block)
                    .into(),
            );
        } else if let Some(tool) = tools.iter().find(|tool| call["name"] == *tool.name) {
            symptoms.extend(tool_result(tool, result));
        }
    }
    symptoms
}

fn tool_result(tool: &TaskTool, result: &Sent) -> Option<Symptom> {
    let content = joined_text(&result.block["content"]);
    let is_error = result.block["is_error"] == true;
    let is_quoted =
        serde_json::from_str::<String>(&content).is_ok_and(|quoted| quoted == tool.result);
    if !is_error && !is_quoted && content.contains(&tool.result) {
        return None;
    }
    let finding = |how: &str| {
        Finding::new(
            &TOOL_RESULTS_SENT,
            format!("The result sent for `{}` {how}.", tool.name),
        )
    };
    let finding = if is_error || !is_quoted && !content.contains(tool.result.trim()) {
        finding("is not the tool's")
    } else if is_quoted {
        finding("is quoted as JSON, so the model reads its escapes").warning()
    } else if tool.result.trim().is_empty() {
        // The API refuses a text block that is blank.
        return None;
    } else {
        finding("has lost the whitespace around it").warning()
    };
    let expected = json!(tool.result);
    let defect = Defect::altered(Kind::ClientResult, &expected, &json!(content));
    Some(
        finding
            .at(result.path())
            .comparing(&expected, result.block)
            .caused_by(defect),
    )
}

pub(super) fn says(sent: &Sent, wanted: &str) -> bool {
    sent.from_user && text(sent.block).is_some_and(|text| text.contains(wanted.trim()))
}
