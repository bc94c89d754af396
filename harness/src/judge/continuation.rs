//! Tells how a request relates to the response before it: whether it goes on from it, and in what way.

use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{self, Kind, Sent, holds, id, identity, kind};
use super::{reply, retry};

/// Whether the later request goes on from the earlier one's response, rather than asking again.
pub(super) fn adds_to(earlier: &Exchange, later: &Exchange) -> bool {
    if reply::lacks_history(later) {
        return later.request.body["thread"]["previous_message_id"] == earlier.response.body["id"];
    }
    let before = blocks::history(earlier);
    let after = blocks::history(later);
    // A measure that grows with each response: one for each block, or the length of its text.
    let said = |history: &[Sent]| -> usize {
        let progress = history.iter().filter(|sent| sent.user_text().is_none());
        progress
            .map(|sent| blocks::text(sent.block).map_or(1, |text| text.trim().len()))
            .sum()
    };
    // A client that drops older blocks meanwhile may send no more than before.
    said(&after) > said(&before)
        || reply::blocks(earlier)
            .iter()
            .map(identity)
            .any(|served| holds(&after, served) && !holds(&before, served))
}

/// Whether `next` answers a call of the broken response, or leaves one for the server to answer.
pub(super) fn acts_on_call_of(broken: &Exchange, next: &Exchange) -> bool {
    let sent = blocks::history(next);
    let has = |wanted: Kind, call: &Value| holds(&sent, (wanted, id(call)));
    reply::blocks(broken).iter().any(|block| match kind(block) {
        Kind::ClientCall => has(Kind::ClientResult, block),
        Kind::ServerCall => has(Kind::ServerCall, block) && !has(Kind::ServerResult, block),
        _ => false,
    })
}

/// Whether `next` asks, in user text, for the rest of a response that lacks only its last event.
pub(super) fn is_continued(response: &Exchange, next: &Exchange) -> bool {
    let ends_in_user_text = blocks::history(next)
        .last()
        .is_some_and(|last| last.user_text().is_some());
    ends_in_user_text
        && !acts_on_call_of(response, next)
        && asks_for_the_rest(next)
        && !retry::is_repeat(response, next)
}

/// Whether the request ends in the text that came so far: as a prefill, or quoted by the user.
pub(super) fn asks_for_the_rest(request: &Exchange) -> bool {
    const QUOTED_CHARS: usize = 20;
    let sent = blocks::history(request);
    let Some(last) = sent.iter().rposition(|sent| !sent.from_user) else {
        return true;
    };
    let partial = blocks::text(sent[last].block).unwrap_or_default().trim();
    let end = partial.char_indices().rev().take(QUOTED_CHARS).last();
    let quotes_end = |sent: &Sent| {
        end.zip(sent.user_text())
            .is_some_and(|((start, _), text)| text.contains(&partial[start..]))
    };
    last + 1 == sent.len() || sent[last + 1..].iter().any(quotes_end)
}
