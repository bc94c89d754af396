//! The ids of code execution containers. Each holds the time of its making, so none is stored.

use super::ids::{self, Digest};

/// After so long, a container's id is an error.
pub(crate) const LIFETIME_MS: u64 = 30 * 24 * 60 * 60_000;

/// Like a UUID of version 7: 48 bits of time, then 48 from the digest, and 32 by which we know our own.
pub(crate) fn id(now_ms: u64, digest: Digest) -> String {
    let start = u128::from(now_ms) << 48 | digest.0 >> 80;
    ids::plain("container", start << 32 | u128::from(checksum(start)))
}

/// `None` for an id from elsewhere.
pub(crate) fn created_ms(id: &str) -> Option<u64> {
    let bits = ids::decode(id.strip_prefix("container_01")?)?;
    (bits as u32 == checksum(bits >> 32)).then_some((bits >> 80) as u64)
}

fn checksum(bits: u128) -> u32 {
    Digest::default().with_number(bits).0 as u32
}
