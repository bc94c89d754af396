//! The hash from which every id derives.

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A running hash. XXH3 is specified bit for bit, so ids are the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest(pub u128);

impl Digest {
    /// Adds bytes.
    #[inline]
    pub fn with(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128_with_seed(bytes.as_ref(), self.0 as u64) ^ (self.0 >> 64))
    }

    /// Adds a number.
    #[inline]
    pub fn with_number(self, number: impl Into<u128>) -> Self {
        self.with(number.into().to_le_bytes())
    }

    /// Adds items whose order means nothing.
    pub fn with_set(self, items: impl Iterator<Item = Digest>) -> Self {
        self.with_number(items.fold(0, |sum: u128, item| sum.wrapping_add(item.0)))
    }
}
