//! Words that the user types after a tool's result, and that start another entry in the middle of a turn.

use super::entry::Entries;
use super::place::words_of;
use crate::protocol::ids::Stamp;
use crate::request::history::{History, Message};

#[derive(Clone, Copy)]
pub(super) struct Interruption {
    /// The index of the message with the words.
    pub message: usize,
    /// The entry that they chose.
    pub entry: usize,
    /// A call has been made since, whose id tells the place.
    pub has_called: bool,
}

/// The latest one in the history's last turn.
pub(super) fn latest(entries: Entries) -> Option<Interruption> {
    latest_before(entries, entries.request.history.messages.len())
}

/// Whether the message with this index interrupts its turn. The message must hold the results of the history's last
/// calls.
pub(super) fn is_at(entries: Entries, message: usize) -> bool {
    latest_before(entries, message + 1).is_some_and(|found| found.message == message)
}

/// Whether the history ends with new words after a result, which match the entry that is playing.
pub(super) fn matches_own_entry(entries: Entries, entry: usize, user_text: &str) -> bool {
    let history = &entries.request.history;
    let last = history.messages.last().filter(|last| last.from_user);
    let words = last.map_or("", |last| words_of(history, last));
    words != user_text && entries.listens_for(entry, words)
}

pub(super) fn last_id(history: &History, message: &Message) -> Option<Stamp> {
    let mut blocks = history.blocks_of(message).rev();
    blocks.find_map(|block| Stamp::read(block.id))
}

fn latest_before(entries: Entries, end: usize) -> Option<Interruption> {
    if entries.script.0.conditional.is_empty() {
        return None;
    }
    let history = &entries.request.history;
    let messages = &history.messages[..end];
    let start = messages
        .iter()
        .rposition(|message| history.starts_turn(message));
    let mut opening_words = start.map_or("", |start| words_of(history, &messages[start]));
    let calls = (start.unwrap_or(0)..end).filter(|index| !messages[*index].from_user);
    let mut calls = calls
        .filter_map(|index| Some((index, last_id(history, &messages[index])?)))
        .peekable();
    let mut found = None;
    while let Some((index, call)) = calls.next() {
        let next_entry = calls.peek().map(|(_, next)| next.program);
        if next_entry == Some(call.program) {
            continue;
        }
        let words = messages
            .get(index + 1)
            .map_or("", |results| words_of(history, results));
        // Words that only repeat what started the entry are a reminder.
        if words == opening_words {
            continue;
        }
        let mut others = entries.script.0.conditional.iter().copied();
        let chosen = match next_entry {
            // The request may have changed since, so only the entry that did play is tested.
            Some(next) => entries.listens_for(next, words).then_some(next),
            None => {
                others.find(|other| *other != call.program && entries.listens_for(*other, words))
            }
        };
        if let Some(entry) = chosen {
            opening_words = words;
            found = Some(Interruption {
                message: index + 1,
                entry,
                has_called: next_entry.is_some(),
            });
        }
    }
    found
}
