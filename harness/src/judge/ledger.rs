//! What has been said in a conversation so far, and so what the next request should hold.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::Assignment;
use super::blocks::{
    self, Kind, Sent, has_pending_call, holds, id, identity, is_blank, is_compaction, kind,
};
use super::catalog::{CONTAINER_KEPT, PENDING_CALL_LEFT_ALONE, SERVER_BLOCKS_KEPT, USER_TEXT_KEPT};
use super::finding::Finding;
use super::history::{self, Served, Terms};
use super::judgement::{Judgement, Symptom};
use super::reply::{self, Next, Reply};
use super::user_side::{lost_summary, lost_user_text, repeated_user_text, says, tool_results};
use crate::protocol::TaskTurn;

/// Which part of a request's history is compared with the ledger.
#[derive(Default)]
enum Extent<'a> {
    #[default]
    Whole,
    /// From the ledger's first user text on. The client was free to drop or rewrite what came before.
    Latest,
    /// From the latest compaction block on. This is the last user text that the block summarizes.
    Summary(&'a str),
    /// Only these blocks.
    Blocks(Range<usize>),
}

#[derive(Default)]
pub(super) struct Ledger<'a> {
    extent: Extent<'a>,
    served: Vec<Served<'a>>,
    user_texts: Vec<&'a str>,
    reminder: Option<&'a str>,
    had_empty_reply: bool,
    advisor: Option<&'a Value>,
    /// The thinking of responses up to this number was bound to something that the task has since changed.
    stale_up_to: u64,
    /// The container in which the last response left a call pending.
    container: Option<&'a str>,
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

    /// A ledger for traffic without a task. It expects only the reply of `parent`, at `range` in `sent`.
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
        // A call that must not run may be dropped, or be sent back with any input.
        let is_due = |block: &&Value| !reply::is_cut_off(block, parent);
        let all = earlier[start..]
            .iter()
            .map(|sent| sent.block)
            .chain(reply::blocks(parent).iter().filter(is_due));
        let served = |block| Served::new(block, parent, in_current_turn);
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
        if self.advisor != turn.advisor.as_ref() {
            self.excuse_thinking();
        }
        self.advisor = turn.advisor.as_ref();
        self.container = None;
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
                is_optional: false,
            });
        }
        self.reminder = turn.reminder.as_deref();
    }

    /// From here on, any history that the API accepts will do for what was said so far.
    pub fn forget(&mut self) {
        *self = Self {
            extent: Extent::Latest,
            is_pending: self.is_pending,
            advisor: self.advisor,
            ..Self::default()
        };
    }

    /// From here on, the thinking so far may be left out.
    pub fn excuse_thinking(&mut self) {
        self.stale_up_to = self.served.last().map_or(0, |last| last.by);
    }

    /// Whether the client has had cause to change what earlier thinking was bound to.
    pub fn allows_edits(&self) -> bool {
        self.stale_up_to > 0 || matches!(self.extent, Extent::Latest)
    }

    pub fn record(&mut self, exchange: &'a Exchange) {
        let mut blocks = reply::blocks(exchange);
        self.is_pending = has_pending_call(blocks);
        self.container = reply::waiting_container(exchange);
        if let Some(start) = blocks.iter().rposition(is_compaction) {
            self.extent = match (&self.extent, self.user_texts.last()) {
                (Extent::Summary(earlier), None) => Extent::Summary(earlier),
                (_, last) => Extent::Summary(last.unwrap_or(&"")),
            };
            self.served.clear();
            self.user_texts.clear();
            blocks = &blocks[start..];
        }
        // Without the turn's question, there is no telling where this response should stand in a history.
        if matches!(self.extent, Extent::Latest) && self.user_texts.is_empty() {
            return;
        }
        let served = |block| Served::new(block, exchange, true);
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
        let trims = assignment.is_some_and(|assignment| !assignment.features.has("whole_history"));
        let sent = match &self.extent {
            Extent::Whole => sent,
            Extent::Latest => &sent[self.start_in(sent)..],
            Extent::Summary(summarized) => {
                match sent.iter().rposition(|sent| is_compaction(sent.block)) {
                    Some(start) => &sent[start..],
                    None if trims => sent,
                    None => return vec![lost_summary(summarized, sent)],
                }
            }
            Extent::Blocks(range) => &sent[range.clone()],
        };
        let terms = Terms {
            request: exchange,
            offers_advisor,
            allows_other_text: self.had_empty_reply || trims || assignment.is_none(),
            is_observed: assignment.is_none(),
        };
        let mut served = self.due_blocks(sent);
        let mut user_texts = &self.user_texts[..];
        let mut answered = &served.clone()[..];
        if trims {
            // Such a client must keep only the turn's latest response, or its question if there is no response yet.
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
        // A client that has dropped the pending call has no use for its container.
        if !symptoms
            .iter()
            .any(|one| one.finding.is(&SERVER_BLOCKS_KEPT))
        {
            symptoms.extend(self.lost_container(exchange, judgement));
        }
        if self.is_pending {
            judgement.exercise(&PENDING_CALL_LEFT_ALONE);
        }
        let tools = assignment.map_or(&[][..], |assignment| &assignment.task.tools);
        symptoms.extend(tool_results(answered, tools, sent));
        symptoms
    }

    /// The served blocks that `sent` must hold. One that the client was free to drop counts only if it is there.
    fn due_blocks(&self, sent: &[Sent]) -> Vec<&Served<'a>> {
        let mut seals = HashSet::new();
        if self.stale_up_to > 0 {
            seals.extend(sent.iter().map(|sent| id(sent.block)));
        }
        let is_due = |served: &&Served| {
            let block = &*served.block;
            if (1..=self.stale_up_to).contains(&served.by) && kind(block) == Kind::Thinking {
                seals.contains(id(block))
            } else {
                !is_blank(block) && (!served.is_optional || holds(sent, identity(block)))
            }
        };
        self.served.iter().filter(is_due).collect()
    }

    fn lost_container(&self, exchange: &Exchange, judgement: &mut Judgement) -> Option<Symptom> {
        let body = &exchange.request.body;
        // Whether a thread holds its container is not documented.
        let due = self
            .container
            .filter(|_| body["thread"]["type"] != "continue")?;
        judgement.exercise(&CONTAINER_KEPT);
        let sent = &body["container"];
        (sent != due && sent["id"] != due).then(|| {
            let message =
                "A call is pending in a container, and the request does not name that container.";
            let finding = Finding::new(&CONTAINER_KEPT, "missing", message);
            finding.at("container").comparing(&json!(due), sent).into()
        })
    }

    /// How many faults the request's history has, and how many differences in all.
    pub fn count_differences(&self, exchange: &Exchange, sent: &[Sent]) -> (usize, usize) {
        let symptoms = self.compare(exchange, sent, true, None, &mut Judgement::default());
        (
            symptoms.iter().filter(|one| one.is_fault()).count(),
            symptoms.len(),
        )
    }

    /// The position in `sent` of the ledger's first user text. The same words may also stand earlier.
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
