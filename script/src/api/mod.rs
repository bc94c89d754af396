//! The API's own terms, as far as a script can name them.

pub mod block;
pub mod cut;
pub mod stop_reason;

/// The value of `anthropic-beta` that admits the advisor tool.
pub const ADVISOR_BETA: &str = "advisor-tool-2026-03-01";
/// The `type` of the advisor tool.
pub const ADVISOR_TYPE: &str = "advisor_20260301";
/// The name of the advisor tool, and of its calls.
pub const ADVISOR: &str = "advisor";
/// The name of the web search tool, and of its calls.
pub const WEB_SEARCH: &str = "web_search";
