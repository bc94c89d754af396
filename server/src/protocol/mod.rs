//! The API's words as types. Nothing here knows of scripts, rules or state.
//!
//! A request body is parsed into a [`json`] tree. The answer is a [`message`] of [`block`]s, with a
//! [`stop_reason`] and [`usage`], and is delivered as [`event`]s, which a [`cut`] may break off.
//! An [`exchange`] is the record of both.

pub(crate) mod block;
pub(crate) mod container;
pub(crate) mod cut;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod exchange;
pub(crate) mod explanation;
pub(crate) mod ids;
pub(crate) mod json;
pub(crate) mod message;
pub(crate) mod redaction;
pub(crate) mod sse;
pub(crate) mod stop_reason;
pub(crate) mod time;
pub(crate) mod usage;

/// The value of `anthropic-beta` that admits the advisor tool.
pub const ADVISOR_BETA: &str = "advisor-tool-2026-03-01";
/// The `type` of the advisor tool.
pub const ADVISOR_TYPE: &str = "advisor_20260301";
/// The name of the advisor tool, and of its calls.
pub(crate) const ADVISOR: &str = "advisor";
pub(crate) const WEB_SEARCH: &str = "web_search";
