//! Without a task, works out which request follows up which exchange. Traffic may hold many conversations, side by
//! side, and the same one several times.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use mockvisor_script::step::Break;
use mockvisor_server::Exchange;

use super::blocks::{self, Kind, Sent, id, identity, is_blank, kind, text};
use super::judgement::Judgement;
use super::ledger::Ledger;
use super::refusal::Refusal;
use super::reply::{self, Reply};
use super::{Judge, retry};

/// Bounds the search for a request's parent: this many of the latest exchanges with the same user side are tried, and
/// this many that nothing has followed up.
const MOST_TRIED: usize = 50;

/// An exchange's place among the others, each named by its index.
struct Link<'a> {
    /// The latest response that the request holds, and where among its blocks.
    parent: Option<(usize, Range<usize>)>,
    /// The request that repeats this one, or goes on from its response.
    next: Option<usize>,
    /// How many blocks the request has.
    depth: usize,
    /// Its key among those that wait to be followed up.
    waits_under: Option<Ending<'a>>,
}

/// A hash of a request's user side, and the last block of its response.
type Ending<'a> = (u64, (Kind, &'a str));

struct Lineage<'a> {
    exchanges: &'a [Exchange],
    links: Vec<Link<'a>>,
    /// The exchanges so far, by all that the user's side had said.
    by_user_side: HashMap<u64, Vec<usize>>,
    /// The exchange that served each call or result. `None` if several did, as when a recorder made ids alike.
    by_block: HashMap<(Kind, &'a str), Option<usize>>,
    /// The exchanges that nothing has followed up, oldest first.
    waiting: HashMap<Ending<'a>, VecDeque<usize>>,
}

impl<'a> Judge<'a> {
    pub(super) fn conversations(&mut self, exchanges: &'a [Exchange]) {
        let mut lineage = Lineage {
            exchanges,
            links: Vec::new(),
            by_user_side: HashMap::new(),
            by_block: HashMap::new(),
            waiting: HashMap::new(),
        };
        for exchange in exchanges {
            lineage.add(exchange);
        }
        let mut whole = Judgement::default();
        let mut was_refused_after = vec![false; exchanges.len()];
        for (exchange, link) in exchanges.iter().zip(&lineage.links) {
            let sent = history(exchange);
            self.ledger = Ledger::of_nothing();
            if let Some((parent, range)) = &link.parent {
                // Once the API has refused a history, to change it is recovery.
                if !was_refused_after[*parent] {
                    self.ledger = Ledger::of_reply(&exchanges[*parent], &sent, range.clone());
                }
                was_refused_after[*parent] |=
                    exchange.response.status == 400 && self.is_blameless(exchange, &sent);
            }
            self.exchange(exchange, &sent, link.next.map(|next| &exchanges[next]));
            whole.merge(std::mem::take(&mut self.judgement));
        }
        self.judgement = whole;
    }

    /// Whether the request holds its parent's response as it was served.
    fn is_blameless(&self, exchange: &Exchange, sent: &[Sent]) -> bool {
        self.ledger.count_differences(exchange, sent) == (0, 0)
    }
}

impl<'a> Lineage<'a> {
    fn add(&mut self, exchange: &'a Exchange) {
        let index = self.links.len();
        let sent = history(exchange);
        let prefixes = user_side_prefixes(&sent);
        let parent = prefixes.iter().rev().find_map(|(hash, end)| {
            let range = assistant_side(&sent, *end);
            let parent = self.parent_by_user_side(*hash, range.clone(), exchange, &sent);
            parent
                .or_else(|| self.parent_by_id(&sent[range.clone()]))
                .zip(Some(range))
        });
        if let Some((parent, _)) = &parent
            && !is_shortened(&self.exchanges[*parent], exchange, &sent)
        {
            self.follow_up(*parent, index);
        }
        if let Some((hash, _)) = prefixes.last() {
            let alike = self.by_user_side.entry(*hash).or_default();
            if let Some(&last) = alike.last() {
                let earlier = &self.exchanges[last];
                let is_followed_up = match Refusal::of(earlier) {
                    // Tests often make one mistake several times, which is no retry.
                    Some(refusal) => refusal.is_mended_by(Some(exchange)),
                    None => {
                        Reply::of(earlier) == Reply::Failed
                            && retry::is_repeat(earlier, exchange)
                            && !is_new_call(exchange)
                    }
                };
                if is_followed_up {
                    self.links[last].next = Some(index);
                }
            }
            alike.push(index);
        }
        let last_block = reply::blocks(exchange)
            .iter()
            .rfind(|block| !is_blank(block));
        let waits_under = prefixes
            .last()
            .map(|(hash, _)| *hash)
            .zip(last_block.map(identity));
        if let Some(ending) = waits_under {
            self.waiting.entry(ending).or_default().push_back(index);
        }
        for block in reply::blocks(exchange) {
            if matches!(
                kind(block),
                Kind::ClientCall | Kind::ServerCall | Kind::ServerResult
            ) {
                let served_by = self.by_block.entry(identity(block)).or_insert(Some(index));
                served_by.take_if(|other| *other != index);
            }
        }
        self.links.push(Link {
            parent,
            next: None,
            depth: sent.len(),
            waits_under,
        });
    }

    fn follow_up(&mut self, parent: usize, next: usize) {
        self.links[parent].next.get_or_insert(next);
        let links = &self.links;
        if let Some(waiting) = links[parent]
            .waits_under
            .and_then(|key| self.waiting.get_mut(&key))
        {
            while waiting
                .pop_front_if(|oldest| links[*oldest].next.is_some())
                .is_some()
            {}
        }
    }

    /// For an app that has changed or dropped what the user's side said before, as a sliding window does.
    fn parent_by_id(&self, reply: &[Sent]) -> Option<usize> {
        let served_by = |sent: &Sent| *self.by_block.get(&identity(sent.block))?;
        reply.iter().filter_map(served_by).max()
    }

    /// Finds the exchange whose response stands at `range` in the request. If several fit, it prefers the one with
    /// the fewest differences, and then one that nothing has followed up.
    fn parent_by_user_side(
        &self,
        user_side: u64,
        range: Range<usize>,
        exchange: &Exchange,
        sent: &[Sent],
    ) -> Option<usize> {
        let latest = self
            .by_user_side
            .get(&user_side)?
            .iter()
            .rev()
            .take(MOST_TRIED);
        let reply = &sent[range.clone()];
        let oldest_waiting = |sent: &Sent| {
            self.waiting
                .get(&(user_side, identity(sent.block)))?
                .front()
                .copied()
        };
        let mut candidates: Vec<usize> = latest.copied().collect();
        for index in reply
            .iter()
            .rev()
            .take(MOST_TRIED)
            .filter_map(oldest_waiting)
        {
            if !candidates.contains(&index) {
                candidates.push(index);
            }
        }
        candidates.retain(|index| leaves_trace(&self.exchanges[*index], reply));
        if let [only] = candidates[..] {
            return Some(only);
        }
        candidates.into_iter().min_by_key(|index| {
            let parent = &self.exchanges[*index];
            let link = &self.links[*index];
            let is_broken = matches!(Reply::of(parent), Reply::Broken(_));
            let differences =
                Ledger::of_reply(parent, sent, range.clone()).count_differences(exchange, sent);
            (
                Reverse(link.depth),
                is_broken,
                differences,
                link.next.is_some(),
            )
        })
    }
}

/// Whether the vendor's SDK marks a recorded request as a first attempt. A test may well make the same call twice.
fn is_new_call(exchange: &Exchange) -> bool {
    let retries = exchange.request.headers.get("x-stainless-retry-count");
    exchange.provenance.is_recorded && retries.is_some_and(|count| count == "0")
}

/// The blocks from `start` up to the next of the user's.
fn assistant_side(sent: &[Sent], start: usize) -> Range<usize> {
    let blocks = sent[start..].iter().take_while(|sent| !sent.from_user);
    start..start + blocks.count()
}

fn history(exchange: &Exchange) -> Vec<Sent<'_>> {
    if reply::is_message_request(exchange) {
        blocks::history(exchange)
    } else {
        Vec::new()
    }
}

/// For each block of the user's side: a hash of that side up to it, and the position after it.
fn user_side_prefixes(sent: &[Sent]) -> Vec<(u64, usize)> {
    let mut hasher = DefaultHasher::new();
    let mut prefixes = Vec::new();
    for (index, sent) in sent.iter().enumerate().filter(|(_, sent)| sent.from_user) {
        text(sent.block).unwrap_or(id(sent.block)).hash(&mut hasher);
        prefixes.push((hasher.finish(), index + 1));
    }
    prefixes
}

fn leaves_trace(parent: &Exchange, reply: &[Sent]) -> bool {
    let is_broken = matches!(Reply::of(parent), Reply::Broken(_));
    let mut served = reply::blocks(parent)
        .iter()
        .filter(|block| !is_blank(block));
    served.any(|served| {
        reply
            .iter()
            .any(|sent| match (text(served), text(sent.block)) {
                (Some(served), Some(sent)) => {
                    sent.contains(served.trim()) || is_broken && served.starts_with(sent)
                }
                (Some(_), None) => false,
                (None, _) => kind(sent.block) == kind(served) && id(sent.block) == id(served),
            })
    })
}

/// Whether a stream only looks broken, because its recording stops early: the client got more of it than is there.
fn is_shortened(parent: &Exchange, child: &Exchange, sent: &[Sent]) -> bool {
    if !parent.provenance.is_recorded || Reply::of(parent) != Reply::Broken(Break::Close) {
        return false;
    }
    let recorded = reply::blocks(parent);
    let recorded_text: String = recorded.iter().filter_map(text).collect();
    let known = blocks::history(parent).len().min(sent.len());
    let mut reply = sent[known..].iter().take_while(|sent| !sent.from_user);
    let is_recorded = |sent: &Sent| match text(sent.block) {
        Some(held) => recorded_text.contains(held.trim()),
        None => recorded
            .iter()
            .any(|block| identity(block) == identity(sent.block)),
    };
    child.response.status == 200 && !reply.all(is_recorded)
}
