//! Generates combinations of variations, as a tree in which proptest finds smaller ones.

use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};

use super::trial::Trial;
use crate::fuzz::search::seeded_runner;

const MOST_PARTS: usize = 4;

/// The same seed and number give the same combination. `singles` is not empty.
pub(super) fn generate(singles: &[Trial], seed: u64, number: u64) -> impl ValueTree<Value = Trial> {
    // The list may have one item so that shrinking can get there. A first draw of one item is drawn again below.
    let strategy = vec(0..singles.len(), 1..=MOST_PARTS).prop_map(|mut indexes| {
        // In the table's order, thinking comes before everything else that is added.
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
