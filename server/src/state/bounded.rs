//! A map that forgets what was written longest ago once it is full.

use std::borrow::Borrow;
use std::hash::Hash;

use rpds::{HashTrieMapSync, RedBlackTreeMapSync};

/// Copies share their structure, so copying costs the same at any size.
#[derive(Clone)]
pub(crate) struct Bounded<K: Eq + Hash, V> {
    entries: HashTrieMapSync<K, Slot<V>>,
    by_age: RedBlackTreeMapSync<u64, K>,
    writes: u64,
    weight: usize,
    capacity: usize,
}

#[derive(Clone)]
struct Slot<V> {
    value: V,
    written: u64,
    weight: usize,
}

impl<K: Clone + Eq + Hash, V> Bounded<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: HashTrieMapSync::new_sync(),
            by_age: RedBlackTreeMapSync::new_sync(),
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
        self.by_age.insert_mut(self.writes, key.clone());
        self.entries.insert_mut(
            key,
            Slot {
                value,
                written: self.writes,
                weight,
            },
        );
        while self.weight > self.capacity {
            self.remove_oldest();
        }
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn oldest(&self) -> Option<&V> {
        self.get(self.by_age.first()?.1)
    }

    pub fn remove_oldest(&mut self) {
        if let Some(oldest) = self.by_age.first().map(|(_, key)| key.clone()) {
            self.remove(&oldest);
        }
    }

    pub fn remove(&mut self, key: &K) {
        if let Some(entry) = self.entries.get(key) {
            self.by_age.remove_mut(&entry.written);
            self.weight -= entry.weight;
            self.entries.remove_mut(key);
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
