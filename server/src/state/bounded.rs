//! A map that forgets what was written longest ago once it is full.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

pub(crate) struct Bounded<K, V> {
    entries: HashMap<K, Entry<V>>,
    by_age: BTreeMap<u64, K>,
    writes: u64,
    weight: usize,
    capacity: usize,
}

struct Entry<V> {
    value: V,
    written: u64,
    weight: usize,
}

impl<K: Clone + Eq + Hash, V> Bounded<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: HashMap::new(),
            by_age: BTreeMap::new(),
            writes: 0,
            weight: 0,
            capacity,
        }
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// `weight` is in the unit of the capacity.
    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        self.remove(&key);
        self.writes += 1;
        self.weight += weight;
        self.by_age.insert(self.writes, key.clone());
        self.entries.insert(
            key,
            Entry {
                value,
                written: self.writes,
                weight,
            },
        );
        while self.weight > self.capacity
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.remove(&oldest);
        }
    }

    pub fn remove(&mut self, key: &K) {
        if let Some(entry) = self.entries.remove(key) {
            self.by_age.remove(&entry.written);
            self.weight -= entry.weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_written_longest_ago_makes_way() {
        let mut map = Bounded::new(10);
        map.insert("a", 1, 4);
        map.insert("b", 2, 4);
        map.insert("a", 3, 4);
        map.insert("c", 4, 4);
        assert_eq!(
            [map.get("a"), map.get("b"), map.get("c")],
            [Some(&3), None, Some(&4)]
        );
    }
}
