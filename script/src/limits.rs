//! The bounds on scripts and other documents. `docs/limits.md` lists them for users.

/// A megabyte.
pub const MB: usize = 1024 * 1024;

/// A body of nothing but `[0,0,0...]` would otherwise take 16 times its size as a tree.
pub const MAX_JSON_VALUES: usize = 3_000_000;

/// For the text of a script or a models file.
pub const MAX_SCRIPT_BYTES: usize = 16 * MB;
/// An id has 16 bits each for its script entry and its step.
pub const MAX_SCRIPT_ITEMS: usize = 60_000;
/// What the regular expressions of one script compile to.
pub const MAX_PATTERN_BYTES: usize = 64 * MB;
/// For the templates of one response. A unit pays for one instruction, or for 64 bytes of data.
pub const MAX_TEMPLATE_FUEL: u64 = 1_000_000;
/// For one wait of a script.
pub const MAX_WAIT_MS: u64 = 24 * 60 * 60 * 1000;
