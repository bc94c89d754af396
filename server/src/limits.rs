//! Every bound on what the fake takes in or keeps. `docs/limits.md` lists them for users.

use std::time::Duration;

pub(crate) use mockvisor_script::limits::{MAX_JSON_VALUES, MAX_SCRIPT_BYTES, MAX_WAIT_MS, MB};

/// The API's own limits.
pub const MAX_BODY_BYTES: usize = 128 * MB;
/// Sources disagree on whether the API takes a Messages request above this, so it gets a note.
pub const UNDISPUTED_BODY_BYTES: usize = 32 * MB;
pub const MAX_AGENTS_BODY_BYTES: usize = 32 * MB;
pub const MAX_FILE_BYTES: usize = 500 * MB;
/// A file of the largest size, with room for the form around it.
pub const MAX_UPLOAD_BODY_BYTES: usize = MAX_FILE_BYTES + 64 * 1024;
pub const MAX_BATCH_BODY_BYTES: usize = 256 * MB;

pub const MAX_BATCH_REQUESTS: usize = 100_000;

/// For the whole process. A compressed body that would go over it waits for its turn.
pub const MAX_UNPACKED_BYTES_AT_ONCE: usize = 128 * MB;

pub const MAX_SANDBOXES: usize = 10_000;
pub const MAX_SANDBOX_SCRIPT_BYTES: usize = 128 * MB;
pub const MAX_ALL_THREADS_BYTES: usize = 256 * MB;
pub const MAX_ALL_TRANSCRIPTS_BYTES: usize = 512 * MB;
/// The transcripts of deleted sandboxes, which only the inspector reads. The oldest makes way.
pub const MAX_CLOSED_SANDBOXES: usize = 1_000;
pub const MAX_CLOSED_TRANSCRIPTS_BYTES: usize = 64 * MB;

pub const MAX_ALL_FILES_BYTES: usize = 256 * MB;

// Per sandbox. The oldest entry makes way, except for batches and files, which are refused.
pub const MAX_TRANSCRIPT_EXCHANGES: usize = 2_000;
pub const MAX_TRANSCRIPT_BYTES: usize = 64 * MB;
pub const MAX_THREAD_BYTES: usize = 64 * MB;
pub const MAX_THREAD_IDS: usize = 50_000;
pub const MAX_CACHE_ENTRIES: usize = 50_000;
pub const MAX_FINGERPRINT_BYTES: usize = 16 * MB;
pub const MAX_TAKEOVERS: usize = 50_000;
pub const MAX_FAULT_COUNTERS: usize = 50_000;
/// The texts and user messages by which the fake recognises what it has served.
pub const MAX_REMEMBERED_ANSWERS: usize = 50_000;
pub const MAX_TURNS_OF_ONE_TEXT: usize = 256;
/// The latest answers, which are looked for in what may be a summary.
pub const MAX_QUOTABLE_ANSWERS: usize = 32;
pub const MAX_BATCHES: usize = 1_000;
pub const MAX_BATCH_RESULT_BYTES: usize = 256 * MB;

pub const MAX_GIVEN_STEPS_BYTES: usize = 64 * MB;

// Requests that wait for steps, per sandbox. One more is refused.
pub const MAX_WAITING_REQUESTS: usize = 1_000;
pub const MAX_WAITING_BYTES: usize = 128 * MB;
pub const WAIT_FOR_FUNCTION: Duration = Duration::from_secs(60);
pub const WAIT_FOR_PERSON: Duration = Duration::from_secs(60 * 60);
pub const MAX_POLL_MS: u64 = 60_000;

pub const MAX_FILES: usize = 10_000;
pub const MAX_FILE_CONTENT_BYTES: usize = 128 * MB;
/// Of a larger file, only the name, type and size are kept.
pub const MAX_KEPT_FILE_BYTES: usize = 32 * MB;

// Managed Agents, per sandbox. Nothing makes way: what is over a bound is refused.
pub const MAX_AGENTS: usize = 1_000;
pub const MAX_ENVIRONMENTS: usize = 1_000;
pub const MAX_SESSIONS: usize = 1_000;
pub const MAX_AGENTS_BYTES: usize = 64 * MB;
/// Checked when events are sent, so the turn that they start still plays to its end.
pub const MAX_SESSION_EVENTS: usize = 10_000;
/// How often a session asks the engine without the client sending anything.
pub const MAX_TURN_REQUESTS: usize = 200;

/// How long a peer may go without sending or reading a byte that is due.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(120);
