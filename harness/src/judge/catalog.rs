//! Every check, with its stable id and the evidence for it.

use serde::{Deserialize, Serialize};

use self::Level::{Must, Should};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// The API would refuse it, or the user gets a wrong result.
    Must,
    /// Lossy or unwise.
    Should,
}

impl std::fmt::Display for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Must { "must" } else { "should" })
    }
}

/// One thing that a correct client does. Each is a static of this module, by which the code names it.
#[derive(Debug, Serialize)]
pub struct Check {
    /// Stable across releases.
    pub id: &'static str,
    /// The highest level of its findings.
    pub level: Level,
    /// What holds for a correct client.
    pub expects: &'static str,
    /// Why that is asked.
    pub evidence: &'static str,
    /// What to change in a client that fails it.
    pub fix: &'static str,
}

impl PartialEq for Check {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

macro_rules! checks {
    ($($name:ident $id:literal $level:ident $expects:literal $evidence:literal $fix:literal;)*) => {
        $(#[doc = $expects] pub static $name: Check =
            Check { id: $id, level: $level, expects: $expects, evidence: $evidence, fix: $fix };)*
        /// Every check, in the order of the docs.
        pub static CHECKS: &[&Check] = &[$(&$name),*];
    };
}

/// The check with this id.
pub fn find(id: &str) -> Option<&'static Check> {
    CHECKS.iter().copied().find(|check| check.id == id)
}

checks! {
    REQUEST_SENT "request-sent" Must
        "Each turn sends a request."
        "The case is one that the API accepts."
        "Send to the base URL given, with no stricter check of the tool or the history than the API's.";
    REQUEST_SETTINGS "request-settings" Must
        "The model, system prompt, thinking, limits, tools, schemas and other parameters are those asked for. No system prompt or stop sequence is added."
        "The user gets an answer to another request."
        "Send the caller's settings with every request of the turn, retries and resumes included.";
    FEATURE_USED "feature-used" Must
        "A feature that the adapter supports and the case turns on is used."
        "The run would pass without having tested it. Unused cache marks or compaction only warn."
        "Turn the feature on in the client, or leave it out of the greeting's `supports`.";
    ADVISOR_TOOL_SENT "advisor-tool-sent" Must
        "The advisor tool is the turn's own, with every option, and is absent when the turn has none."
        "Documented: each option changes what the advisor does or costs."
        "Pass the definition through whole, and read it afresh for each turn.";
    ADVISOR_BETA_SENT "advisor-beta-sent" Must
        "The beta header is sent while the tool or its blocks are in the request."
        "Documented; the 400 is reported."
        "Send `advisor-tool-2026-03-01` whenever `tools` or the history mentions the advisor.";
    NO_EMPTY_CONTENT "no-empty-content" Must
        "No empty or blank text block, and no empty user message, is sent."
        "Probed: the API sends such text, and refuses it. It accepts an empty assistant message."
        "Leave text blocks that hold only whitespace out of the history.";
    CACHE_MARKS_LIMITED "cache-marks-limited" Must
        "A request has at most four cache marks."
        "Documented."
        "Remove older `cache_control` marks as you add new ones.";
    REQUEST_VALID "request-valid" Must
        "No other rule of the API refuses the request."
        "That of the rule, which the finding names."
        "See the rule in `mockvisor rules`.";
    USER_TEXT_KEPT "user-text-kept" Must
        "Each user message is in the history, once."
        "The model sees only what is sent."
        "Append each user message once, and keep it through retries and later turns.";
    TEXT_KEPT "text-kept" Must
        "The assistant's text comes back as it was served."
        "The model sees only what is sent."
        "Append each response's content to the history unchanged.";
    CITATIONS_KEPT "citations-kept" Must
        "Cited text comes back with its citations."
        "Documented for web search. The model is left with its own claims, without their sources. To lose them by merging text blocks only warns."
        "Keep each text block's `citations`, also where you merge blocks.";
    SERVER_BLOCKS_KEPT "server-blocks-kept" Must
        "Advisor and other server calls come back, each with its result."
        "Documented; the 400 for half a pair is reported."
        "Keep each `server_tool_use` block and then its result, errors too. Cut a history only between turns.";
    SERVER_BLOCKS_UNCHANGED "server-blocks-unchanged" Must
        "Server calls and results come back unchanged."
        "Documented; the 400 for a changed blob is reported."
        "Treat the blocks as opaque. Add up streamed input, where no input at all means `{}`.";
    THINKING_KEPT "thinking-kept" Must
        "The current turn's thinking comes back in its place, and no thinking is changed."
        "Documented."
        "Keep thinking blocks where they were, with their signatures, even when their text is empty.";
    THINKING_PREFIX_KEPT "thinking-prefix-kept" Must
        "Where thinking is bound to what came before it, the client does not edit that of its own accord."
        "Documented and probed: the newest models refuse such a history. To recover by dropping the thinking only warns."
        "Only add to the history, and keep `system` and `tools` as they were.";
    COMPACTION_KEPT "compaction-kept" Must
        "The latest compaction block comes back unchanged. What came before it may be left out."
        "Documented. To drop the block and keep the whole history only warns."
        "Keep the block in its place, with the `content` of its `compaction_delta`.";
    TOOL_CALLS_KEPT "tool-calls-kept" Must
        "Client tool calls come back unchanged."
        "Recorded: a result without its call is a 400."
        "Keep each `tool_use` block with its id, name and whole input. Cut a history only between turns.";
    TOOL_RESULTS_SENT "tool-results-sent" Must
        "Each client call gets its tool's result, at the start of the next message."
        "Documented; the 400 is recorded. A result that is trimmed, quoted as JSON or respaced as JSON only warns."
        "Answer every call of a response in one user message, results first, with the tool's text as it is.";
    PENDING_CALL_LEFT_ALONE "pending-call-left-alone" Must
        "A pending server call gets no made-up result, and no user text closes its turn."
        "Documented, and recorded for other server tools."
        "Answer only `tool_use` blocks, and add no text while a server call is pending. After an error, resume or drop it.";
    CONTAINER_KEPT "container-kept" Must
        "While a call in a container is pending, the next request names that container."
        "Documented for calls that code makes, and the 400 is reported for code that is pending beside a client call."
        "Send the response's `container.id` as `container`. In a stream it comes with `message_delta`.";
    NOTHING_ADDED "nothing-added" Must
        "The history holds no block twice, and no call, result or thinking that was not served."
        "Reported: a repeated id is a 400."
        "Append each response once, and discard what a failed attempt had sent.";
    PAUSE_RESUMED "pause-resumed" Must
        "A paused turn is resumed, with the paused content as the last message."
        "Documented and recorded. Giving up after ten resumes in a row only warns, if the caller gets an error or `pause_turn`."
        "On `pause_turn`, append the content and send again with no new user message, as often as it takes.";
    STOPS_WHEN_DONE "stops-when-done" Must
        "No request follows the end of a turn."
        "Documented: a server call with its result needs nothing from the client."
        "Go on only for `tool_use` and `pause_turn`.";
    REFUSAL_NOT_REPEATED "refusal-not-repeated" Must
        "A request that the model refused is not sent again unchanged."
        "Documented: it is refused again until the history or the model changes, and the user waits for each attempt."
        "Give the refusal to the caller, or ask another model. Don't take it for an empty reply.";
    REQUESTS_LIMITED "requests-limited" Must
        "A turn takes no more than `max_requests` responses."
        "The user set the limit. One more request that forbids tools, to get a last answer, only warns."
        "Count the responses of a turn, and return or raise at the limit. If the client has no limit, list `max_requests` in the greeting's `lacks`.";
    RESPONSE_ACCEPTED "response-accepted" Must
        "A whole, valid response is not taken for an error."
        "The response has the shape of recorded ones."
        "Decode bytes across reads, split events only at line ends, and take empty input as `{}`.";
    ADVISOR_ERROR_SURVIVED "advisor-error-survived" Must
        "A failed consultation does not fail the turn."
        "Documented: the request succeeds and the executor goes on."
        "Treat `advisor_tool_result_error` as content.";
    UNKNOWN_TOLERATED "unknown-tolerated" Must
        "An unknown event, delta, block, variant or stop reason does not fail the turn."
        "Documented: the API may add these without a new version."
        "Skip events and deltas that you don't know, and keep blocks that you don't know.";
    PINGS_RESET_TIMEOUT "pings-reset-timeout" Must
        "A wait with nothing but pings is not taken for a stall."
        "Documented: only pings are sent while the advisor works."
        "Restart the idle timer on any bytes, and set no deadline on the whole stream.";
    SILENCE_TIMES_OUT "silence-times-out" Must
        "A response that goes silent ends in an error or a retry, in about the time allowed."
        "The user set a timeout."
        "Apply the timeout, as given, to the wait for the headers and to each read of the body.";
    TRUNCATION_SURFACED "truncation-surfaced" Must
        "A response that breaks off ends in an error, a whole retry or a request for the rest."
        "The user gets part of an answer as if it were all."
        "Treat a stream that ends before `message_delta` as an error.";
    STREAM_ERROR_SURFACED "stream-error-surfaced" Must
        "An `error` event ends in an error, a whole retry or a request for the rest."
        "Documented: errors can follow a 200."
        "Raise on `event: error`, wherever in the stream it comes.";
    HTTP_ERROR_SURFACED "http-error-surfaced" Must
        "A request that fails for good ends its turn in an error."
        "The user gets no answer and no error."
        "Raise once the retries are spent.";
    TRANSIENT_RETRIED "transient-retried" Must
        "A 429 or 5xx is retried up to `max_retries` times."
        "Documented; the user asked for retries."
        "Retry 429 and every 5xx, 529 included, and count attempts afresh for each request.";
    PERMANENT_NOT_RETRIED "permanent-not-retried" Must
        "A refused request is not sent again unchanged. After a 401, new credentials are a change."
        "Recorded: these carry `x-should-retry: false`."
        "Don't retry 400, 401, 402, 403, 404 or 413.";
    SHOULD_RETRY_OBEYED "should-retry-obeyed" Should
        "`x-should-retry` overrules the status."
        "Recorded, and a habit of the vendor's SDKs. It is not documented."
        "Read `x-should-retry` before you look at the status.";
    RETRY_AFTER_OBEYED "retry-after-obeyed" Must
        "A retry waits as long as `retry-after` says."
        "Documented: an earlier retry fails."
        "Wait for `retry-after-ms` or `retry-after` in place of your own backoff.";
    RETRIES_LIMITED "retries-limited" Must
        "A request is retried no more than `max_retries` times."
        "The user set the limit."
        "Stop after `max_retries`, and retry in one layer only.";
    TEXT_REPORTED "text-reported" Must
        "The caller gets the text that was served, up to its last block."
        "The user gets a wrong answer."
        "Join deltas exactly, without trimming, and start afresh on a retry.";
    TOOL_CALLS_RUN "tool-calls-run" Must
        "Each client call is run once with its input, and nothing else is run."
        "The user's tools do the wrong work."
        "Run each `tool_use` block once, after its response is whole.";
    CUT_CALL_NOT_RUN "cut-call-not-run" Must
        "No call is run that a token limit left half written, or whose response was refused."
        "Documented for the limits. Reported for `refusal`, at which the vendor's tool runners stop."
        "Run tools only when the stop reason is `tool_use`. Drop any other call, or answer it with `is_error`.";
    STOP_REASON_REPORTED "stop-reason-reported" Must
        "The caller gets the last response's stop reason, if the client tells any."
        "The user takes a cut answer for a whole one."
        "Take `stop_reason` from the last response's `message_delta`.";
    STOP_DETAILS_REPORTED "stop-details-reported" Must
        "The caller gets the last response's `stop_details`."
        "Documented: they say why a model refused."
        "Take `stop_details` from `message_delta`, beside `stop_reason`.";
    CITATIONS_REPORTED "citations-reported" Must
        "The caller gets each citation."
        "The user gets a claim without its source."
        "Add each `citations_delta` to its block's list.";
    ADVICE_REPORTED "advice-reported" Must
        "The caller gets each advisor result."
        "The user gets wrong or no advice."
        "Take the result whole from `content_block_start`, in each of its three variants.";
    USAGE_REPORTED "usage-reported" Must
        "The caller gets each response's final usage, with its iterations."
        "Recorded: `message_delta` holds totals, and only `iterations` holds the advisor's tokens."
        "Overwrite usage with that of `message_delta`. Don't add the two.";
    CONTEXT_SIZE_REPORTED "context-size-reported" Must
        "The context size is that of the executor's last iteration."
        "Recorded: top-level input is a sum over iterations."
        "Read the last `message` entry of `usage.iterations`.";
    BILLING_REPORTED "billing-reported" Must
        "Billed totals cover every iteration."
        "Recorded: top-level usage leaves the advisor out."
        "Add up `usage.iterations` where it is present.";
    ADVICE_HISTORY_KEPT "advice-history-kept" Should
        "Advisor blocks stay in the history after the tool is removed."
        "Documented. The API accepts both, and once required their removal."
        "Keep the blocks and the beta header.";
    EARLIER_THINKING_KEPT "earlier-thinking-kept" Should
        "Thinking from earlier turns comes back."
        "Documented: it may be left out, at the cost of context and cache hits."
        "Keep thinking blocks, and let the API drop what the model doesn't need.";
    STALE_THINKING_DROPPED "stale-thinking-dropped" Should
        "Once the caller has changed the tools or shortened the history, bound thinking does not end the conversation."
        "Documented: the API refuses it until it is removed."
        "Remove the earlier thinking, before that 400 or after it, or ask for `drop_block`.";
    FALLBACK_KEPT "fallback-kept" Should
        "A `fallback` block comes back in its place."
        "Documented: it marks which model wrote what."
        "Keep the block like any other content.";
    DETAILS_KEPT "details-kept" Should
        "Optional fields and unknown blocks are kept."
        "The API accepts their loss, and the model or the user loses information."
        "Keep blocks as they came, rather than rebuilding them from the fields that you know.";
    LAYOUT_KEPT "layout-kept" Should
        "Blocks keep their order, bounds and surrounding whitespace, with no filler text between."
        "The API accepts the change, and the model sees a turn that it did not write."
        "Store content as a list of blocks.";
    EMPTY_REPLY_ACCEPTED "empty-reply-accepted" Should
        "A reply with no text is returned as it is."
        "Recorded: `content` can be empty."
        "Return the empty reply, and let the caller decide.";
    ERROR_DETAILS_REPORTED "error-details-reported" Should
        "An error keeps the API's status and type."
        "Callers choose what to do by them."
        "Pass on the HTTP status and `error.type`.";
    REFUSED_BLOB_DROPPED "refused-blob-dropped" Should
        "Redacted advice that the API refused is not sent again."
        "Reported: the conversation is stuck for good."
        "After that 400, remove the advisor call and its result from the history.";
    GATEWAY_REQUEST_KEPT "gateway-request-kept" Must
        "A gateway forwards each request with every parameter, block, cache mark and beta."
        "The user gets an answer to another request, or pays for what should have been cached."
        "Forward the body and `anthropic-beta` as they came, rather than rebuilding them from known fields.";
    GATEWAY_RESPONSE_KEPT "gateway-response-kept" Must
        "A gateway passes on each response's status, content, stop reason and token counts."
        "The user gets a wrong result."
        "Pass the response's bytes through.";
    GATEWAY_HEADERS_KEPT "gateway-headers-kept" Should
        "A gateway keeps the API's version, and passes on the request id and the headers about retries and rate limits."
        "Documented: clients pace themselves by these headers, and support asks for the id."
        "Forward `anthropic-version`. Pass on `request-id`, `retry-after*`, `x-should-retry` and `anthropic-ratelimit-*`.";
    GATEWAY_DETAILS_KEPT "gateway-details-kept" Should
        "A gateway keeps metadata, ids, the details of usage and the bodies of errors, and adds no cache mark."
        "The answer is the same, and the caller loses information or control."
        "Pass through what you have no reason to change.";
    GATEWAY_HANGS_UP "gateway-hangs-up" Should
        "A gateway closes its upstream when its client leaves a stream."
        "The model goes on writing, and the user pays for it."
        "Cancel the upstream request when the client's connection closes.";
    ADAPTER_ANSWERS "adapter-answers" Must
        "The adapter reports on each case, in time and in the protocol."
        "The adapter protocol."
        "Read its stderr. Log there, catch the client's exceptions, and print one JSON line for each case.";
    CASE_VALID "case-valid" Must
        "The case can be played. This is the case's fault, not the client's."
        "The fake refused a request that was exactly as the case asked."
        "Correct the case, or set `client.expects_refusal` if the refusal is its point.";
    SCRIPT_ANSWERS "script-answers" Must
        "Under `exec`, the fake can answer every request. This is the script's or the fake's fault, not the program's."
        "The fake gave an error that the API would not."
        "Correct the script, or keep the program away from a route that is not faked.";
    SCRIPT_PLAYED "script-played" Must
        "Under `exec --play-all`, every step of the script plays."
        "The script."
        "Find out why the program stopped early or went another way, or remove the steps.";
    PROGRAM_SUCCEEDS "program-succeeds" Must
        "Under `exec`, the program exits with 0."
        "The program says that it failed."
        "Read what the program printed.";
    ENDING_KEPT "ending-kept" Must
        "Under `explore`, a program exits with 0, and a test passes, however the answer is delivered."
        "It does in the clean run, and the API could send either response."
        "Read what the program printed.";
    FAULT_SURFACED "fault-surfaced" Must
        "Under `explore`, a program that loses an answer says so, or exits with an error."
        "The user gets no answer, or part of one, and no word of it."
        "Retry, tell the user, or exit with an error.";
    REQUEST_NOT_REPEATED "request-not-repeated" Must
        "Under `explore`, a request that the API or the model has refused is not sent five times."
        "The same request meets the same refusal, and the user waits and may pay for each."
        "Retry only a 429, a 5xx and a broken connection. Change a refused request, or give up.";
    PROGRAM_ENDS "program-ends" Must
        "Under `explore`, a program ends, whatever the API answers."
        "It ends in the clean run. A long wait that may be a backoff only warns."
        "Put a limit on retries, and end every wait for a response when that response fails.";
    TRAFFIC_READ "traffic-read" Must
        "All the traffic can be read. This is the file's fault, not the client's."
        "What was not read was not judged. A single body that is missing or not understood only warns."
        "Mend or remove the file, or record it again with whole bodies.";
    SNAPSHOT_MATCHES "snapshot-matches" Must
        "The transcript is the one in `--snapshots`, and no snapshot is missing or left over."
        "The reviewed snapshot."
        "Read the diff. If the change is right, run again with `--update`.";
    KNOWN_FAILURE_CURRENT "known-failure-current" Must
        "Each entry in `--known-failures` still fails."
        "A stale entry would hide the fault's return."
        "Remove the entry, or run again with `--write-known-failures`.";
}
