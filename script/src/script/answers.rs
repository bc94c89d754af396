//! The texts that a script says, by which a history shows its turn even to a fake that has been restarted.

use std::collections::HashMap;

use super::Turn;
use super::program::{Op, Program};
use crate::digest::Digest;

/// A hash of texts that ignores whitespace, since clients trim blocks and join them in various ways.
pub fn fingerprint<'t>(texts: impl IntoIterator<Item = &'t str>) -> Digest {
    let mut bytes = Vec::new();
    for text in texts {
        bytes.extend_from_slice(text.as_bytes());
    }
    bytes.retain(|byte| !byte.is_ascii_whitespace());
    Digest::default().with(bytes)
}

/// The entries that can say one text.
#[derive(Debug, Default)]
pub struct Speakers {
    /// Those without a `when`, in order. The index of each is its turn.
    pub numbered: Vec<usize>,
    /// One of them has a `when`, and so can play in any turn.
    pub is_conditional: bool,
    /// One of them is `otherwise`.
    pub is_otherwise: bool,
}

/// Empty for a script in which every entry has a `when`, since the turn's number then chooses nothing.
pub(super) fn index(turns: &[Turn], programs: &[Program]) -> HashMap<Digest, Speakers> {
    let mut index: HashMap<Digest, Speakers> = HashMap::new();
    if turns.iter().all(|turn| turn.when.is_some()) {
        return index;
    }
    for (entry, program) in programs.iter().enumerate() {
        let mut responses = program.ops.rsplit(Op::is_client_call);
        let closing = fingerprint(responses.next().into_iter().flatten().filter_map(text_of));
        let single = program.ops.iter().filter_map(text_of);
        for text in single.map(|text| fingerprint([text])).chain([closing]) {
            let speakers = index.entry(text).or_default();
            match turns.get(entry) {
                None => speakers.is_otherwise = true,
                Some(turn) if turn.when.is_some() => speakers.is_conditional = true,
                Some(_) if speakers.numbered.last() == Some(&entry) => {}
                Some(_) => speakers.numbered.push(entry),
            }
        }
    }
    index.remove(&fingerprint([]));
    index
}

fn text_of(op: &Op) -> Option<&str> {
    match op {
        Op::Say(text) => Some(text),
        Op::Raw(block) => block["text"].as_str(),
        _ => None,
    }
}
