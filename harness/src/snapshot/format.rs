//! The formats in which snapshots have been written.

/// How a snapshot is written. Each format shows more than the one before it, or hides less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Format(pub u32);

impl Format {
    /// Ids, blobs and token counts stand as they were served.
    pub const FIRST: Self = Self(1);
    /// Uploads and the places of cache marks are shown, and only the fake's own ids are placeholders.
    pub const CURRENT: Self = Self(3);
}
