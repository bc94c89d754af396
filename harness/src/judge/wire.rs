//! Judges a transcript that no case goes with: an app's, which may hold many conversations.
//!
//! An app may shorten its history and ask the same thing twice, so less is certain here. Each request is
//! compared with the response that it goes on from, and what is merely likely to be wrong only warns.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use mockvisor_server::{Exchange, Transcript};

use super::blocks::{self, Kind, Sent, has_pending_call, id, is_blank, kind, text};
use super::catalog::{Level, PAUSE_RESUMED, STREAM_ERROR_SURFACED, TRUNCATION_SURFACED};
use super::finding::{Finding, Judgement};
use super::history::{self, Served, Terms};
use super::reply::{self, Next, Reply};
use super::{refusal, retry, settings};

pub fn judge(transcript: &Transcript) -> Vec<Finding> {
    // Earlier exchanges, by what the user side had said.
    let mut by_opening: HashMap<u64, Vec<&Exchange>> = HashMap::new();
    let mut paused: Vec<(u64, &Exchange)> = Vec::new();
    let mut findings: Vec<Finding> = Vec::new();
    for exchange in &transcript.exchanges {
        let mut sheet = Judgement::default();
        let rule = exchange
            .rule
            .as_deref()
            .filter(|rule| !refusal::is_scripted(rule) && *rule != "thread-not-found");
        let sent = if reply::is_message_request(&exchange) {
            blocks::history(exchange)
        } else {
            Vec::new()
        };
        let openings = openings(&sent);
        let key = openings.last().copied().unwrap_or_default();
        let (parent, differences) = closest_parent(exchange, &sent, &openings, &by_opening).unzip();
        let is_pending = parent.is_some_and(|parent| has_pending_call(reply::blocks(parent)));
        let _ = refusal::settle(
            exchange,
            differences.unwrap_or_default(),
            rule,
            is_pending,
            &mut sheet,
        );

        let earlier = by_opening.entry(key).or_default();
        if let Some(failed) = earlier
            .last()
            .filter(|last| Reply::of(last) == Reply::Failed && last.rule.is_none())
            && retry::is_repeat(failed, exchange)
        {
            let mut retries = Judgement::default();
            let _ = retry::retried(failed, exchange, &mut retries);
            sheet
                .findings
                .extend(retries.findings.into_iter().map(warning));
        }
        if !sent.is_empty() {
            earlier.push(exchange);
        }
        // Tests often play one conversation several times, so each resume stands for one pause.
        let resumed = parent.and_then(|parent| {
            paused.iter().position(|(opening, pause)| {
                openings.contains(opening) && reply::blocks(pause) == reply::blocks(parent)
            })
        });
        resumed.map(|index| paused.remove(index));
        if Reply::of(exchange) == Reply::Whole && Next::after(exchange) == Next::Resume {
            paused.push((key, exchange));
        }
        findings.extend(sheet.findings);
    }
    let unresumed = |(_, pause): (u64, &Exchange)| {
        Finding::new(&PAUSE_RESUMED, "The turn paused and was never resumed.").on(pause)
    };
    findings.extend(paused.into_iter().map(unresumed));
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        seen.insert((finding.check.clone(), finding.rule.clone(), finding.fails()))
    });
    findings
}

fn warning(finding: Finding) -> Finding {
    Finding {
        level: Level::Should,
        ..finding
    }
}

/// A hash of the user's side up to each of its blocks.
fn openings(sent: &[Sent]) -> Vec<u64> {
    let mut hasher = DefaultHasher::new();
    let user_side = sent.iter().filter(|sent| sent.from_user);
    user_side
        .map(|sent| {
            text(sent.block).unwrap_or(id(sent.block)).hash(&mut hasher);
            hasher.finish()
        })
        .collect()
}

/// The latest response that the request goes on from, and how it differs from that.
/// Of responses that fit equally, it gets the benefit of the one that it is most true to.
fn closest_parent<'a>(
    exchange: &Exchange,
    sent: &[Sent],
    openings: &[u64],
    by_opening: &HashMap<u64, Vec<&'a Exchange>>,
) -> Option<(&'a Exchange, Vec<Finding>)> {
    const MOST_TRIED: usize = 50;
    openings
        .iter()
        .enumerate()
        .rev()
        .find_map(|(position, opening)| {
            let start = sent
                .iter()
                .enumerate()
                .filter(|(_, sent)| sent.from_user)
                .nth(position)?
                .0
                + 1;
            let length = sent[start..]
                .iter()
                .take_while(|sent| !sent.from_user)
                .count();
            let (reply, rest) = sent[start..].split_at(length);
            let in_current_turn = rest
                .first()
                .is_none_or(|next| kind(next.block) == Kind::ClientResult);
            let candidates = by_opening
                .get(opening)?
                .iter()
                .rev()
                .take(MOST_TRIED)
                .filter(|one| leaves_trace(one, reply));
            let compared = candidates
                .map(|parent| (*parent, compare(parent, exchange, reply, in_current_turn)));
            compared.min_by_key(|(parent, findings)| {
                let depth = blocks::history(parent).len();
                (
                    std::cmp::Reverse(depth),
                    findings.iter().filter(|one| one.fails()).count(),
                    findings.len(),
                )
            })
        })
}

fn leaves_trace(parent: &Exchange, reply: &[Sent]) -> bool {
    reply::blocks(parent)
        .iter()
        .filter(|block| !is_blank(block))
        .any(|served| {
            reply.iter().any(|sent| match text(served) {
                Some(served) => text(sent.block).is_some_and(|sent| sent.contains(served.trim())),
                None => kind(sent.block) == kind(served) && id(sent.block) == id(served),
            })
        })
}

fn compare(
    parent: &Exchange,
    exchange: &Exchange,
    reply: &[Sent],
    in_current_turn: bool,
) -> Vec<Finding> {
    if let Reply::Broken(how) = Reply::of(parent) {
        let is_error_event = how == mockvisor_server::internal::step::Break::Error;
        let check = if is_error_event {
            &STREAM_ERROR_SURFACED
        } else {
            &TRUNCATION_SURFACED
        };
        let finding = Finding::new(
            check,
            format!(
                "Response {} broke off, and the history holds part of it.",
                parent.number
            ),
        );
        return vec![if in_current_turn {
            finding
        } else {
            warning(finding)
        }];
    }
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
    let served: Vec<Served> = all
        .map(|block| Served {
            block,
            in_current_turn,
            by: parent.number,
        })
        .collect();
    let offers_advisor = settings::advisor_in(exchange.request.full_body()).is_some();
    let terms = Terms {
        offers_advisor,
        allows_other_text: true,
        allows_other_blocks: true,
    };
    let findings = history::compare(&served, reply, terms, &mut Judgement::default());
    // Keeping less of a finished turn is an app's own choice, as long as the API takes it.
    let is_choice = |finding: &Finding| {
        !in_current_turn && exchange.rule.is_none() && finding.actual.as_deref() == Some("nothing")
    };
    findings
        .into_iter()
        .map(|finding| {
            if is_choice(&finding) {
                warning(finding)
            } else {
                finding
            }
        })
        .collect()
}
