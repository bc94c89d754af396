//! Generates combinations of variations, as a tree in which proptest finds smaller ones.

use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};

use super::trial::Trial;
use crate::fuzz::search::seeded_runner;

const MOST_PARTS: usize = 4;

/// The same seed and number give the same combination. `singles` is not empty.
pub(super) fn generate(singles: &[Trial], seed: u64, number: u64) -> impl ValueTree<Value = Trial> {
    // A list shrinks to its shortest length, so that is 1, and a lone variation is drawn again.
    let strategy = vec(0..singles.len(), 1..=MOST_PARTS).prop_map(|mut indexes| {
        // In the table's order, thinking comes before words, and words before a call.
        indexes.sort_unstable();
        let mut parts: Vec<&Trial> = Vec::new();
        for part in indexes.into_iter().map(|index| &singles[index]) {
            if parts.iter().all(|other| other.goes_with(part)) {
                parts.push(part);
            }
        }
        Trial::combine(&parts)
    });
    let mut runner = seeded_runner(seed, number);
    let mut draw = || {
        strategy
            .new_tree(&mut runner)
            .expect("the strategy rejects nothing")
    };
    let several = std::iter::repeat_with(&mut draw)
        .take(20)
        .find(|tree| tree.current().id.contains('+'));
    several.unwrap_or_else(draw)
}
