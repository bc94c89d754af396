//! Shows the fake's notes once each, however many requests got them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_SHOWN: usize = 20;

/// A line for each note, the most frequent first.
pub fn grouped(notes: &BTreeMap<&str, usize>) -> String {
    let mut notes: Vec<(&&str, &usize)> = notes.iter().collect();
    notes.sort_by_key(|(_, count)| Reverse(**count));
    let mut text = String::new();
    for (note, count) in notes.iter().take(MOST_SHOWN) {
        let noun = if **count == 1 { "request" } else { "requests" };
        text += &format!("note ({count} {noun}): {}\n", note.replace('\n', "\\n"));
    }
    if notes.len() > MOST_SHOWN {
        text += &format!("Rarer notes, not shown: {}.\n", notes.len() - MOST_SHOWN);
    }
    text
}
