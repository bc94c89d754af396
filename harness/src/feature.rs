//! The names of what a client can do, for the `supports` of [`cases`](crate::cases) and
//! [`Case::verdicts`](crate::Case::verdicts). `docs/adapters.md` says what each asks of a client.

macro_rules! features {
    ($($constant:ident $name:literal)*) => {
        $(#[doc = concat!("The feature `", $name, "`.")] pub const $constant: &str = $name;)*
        /// Every name that an adapter may list in `supports`.
        pub(crate) const FEATURES: [&str; [$($name),*].len()] = [$($name),*];
    };
}

features! {
    STREAM "stream"
    TOOLS "tools"
    THINKING "thinking"
    RETRIES "retries"
    TIMEOUT "timeout"
    ADVICE "advice"
    USAGE "usage"
    THREADS "threads"
    SERVER_TOOLS "server_tools"
    MODEL_PER_TURN "model_per_turn"
    TOOL_CHOICE "tool_choice"
    REMINDER "reminder"
    PREFILL "prefill"
    CONTINUE_AFTER_ERROR "continue_after_error"
    COMPACTION "compaction"
    CACHE_MARKS "cache_marks"
    CONTEXT_SIZE "context_size"
    BILLING "billing"
    CONTEXT_MANAGEMENT "context_management"
    FALLBACKS "fallbacks"
    DOCUMENTS "documents"
    CITATIONS "citations"
    STOP_DETAILS "stop_details"
    MAX_REQUESTS "max_requests"
    TOOL_IMAGES "tool_images"
    PARAMETERS "parameters"
    STOP_SEQUENCES "stop_sequences"
    EFFORT "effort"
    OUTPUT_FORMAT "output_format"
    SERIAL_CALLS "serial_calls"
    MCP_SERVERS "mcp_servers"
}

/// The client cannot offer the advisor tool.
pub const NO_ADVISOR: &str = "no_advisor";
/// The client always streams.
pub const NO_UNSTREAMED: &str = "no_unstreamed";
/// The client sends only the latest part of a conversation.
pub const NO_WHOLE_HISTORY: &str = "no_whole_history";
/// The client always sends a system prompt of its own.
pub const NO_EMPTY_SYSTEM: &str = "no_empty_system";
/// The client has no limit on the requests of a turn.
pub const NO_MAX_REQUESTS: &str = "no_max_requests";
/// The client cannot declare web search.
pub const NO_WEB_SEARCH: &str = "no_web_search";
/// The client cannot declare web fetch.
pub const NO_WEB_FETCH: &str = "no_web_fetch";
/// The client cannot declare code execution.
pub const NO_CODE_EXECUTION: &str = "no_code_execution";
