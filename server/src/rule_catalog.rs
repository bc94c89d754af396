//! Every refusal, with its stable id and the evidence for it.

use std::fmt;

use self::Evidence::{Documented, Inferred, Own, Probed, Recorded, Reported};

/// How something is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// Seen in recorded traffic.
    Recorded,
    /// Seen by a public probe of the live API.
    Probed,
    /// In the vendor's documentation, API specification or SDKs.
    Documented,
    /// Quoted by others, in public issues or code.
    Reported,
    /// A guess by analogy.
    Inferred,
    /// Not the API's: the fake cannot answer.
    Own,
}

impl fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Recorded => "recorded",
            Probed => "probed",
            Documented => "documented",
            Reported => "reported",
            Inferred => "inferred",
            Own => "mockvisor's own",
        })
    }
}

/// What is known of one rule.
#[derive(Debug)]
pub struct Rule {
    /// Its stable id.
    pub id: &'static str,
    /// The HTTP status of its refusal.
    pub status: u16,
    /// For the refusal itself.
    pub evidence: Evidence,
    /// For the words of the message.
    pub wording: Evidence,
    /// What it refuses.
    pub refuses: &'static str,
    /// What the sender should do.
    pub fix: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal $status:literal $evidence:ident $wording:ident $refuses:literal $fix:literal;)*) => {
        /// Names a rule.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum RuleId {
            $(#[doc = $refuses] $name,)*
        }

        impl RuleId {
            /// Every rule, in the order of the catalog.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        /// In the order of [`RuleId`]'s variants.
        pub static RULES: &[Rule] = &[$(
            Rule { id: $id, status: $status, evidence: $evidence, wording: $wording, refuses: $refuses, fix: $fix }
        ),*];
    };
}

impl RuleId {
    /// The rule with this id.
    pub fn named(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.as_str() == id)
    }

    /// Its stable id.
    pub fn as_str(self) -> &'static str {
        self.facts().id
    }

    /// Whether a user can turn it into a note. That needs a request which the fake can still answer.
    pub fn can_be_allowed(self) -> bool {
        let is_about_the_request = self.facts().status == 400 && self.facts().evidence != Own;
        match self {
            Self::ModelUnknown | Self::ModelRetired | Self::AuthMissing | Self::AuthInvalid => true,
            Self::JsonSyntax | Self::BatchInvalid | Self::BatchNotEnded | Self::AgentsBeta => false,
            Self::ThreadContinued => false,
            Self::SessionAwaitsResults
            | Self::SessionResultOrphan
            | Self::SessionRunning
            | Self::ResourceArchived => false,
            Self::BrowserAccess | Self::FileNotFound | Self::PlatformRoute => true,
            Self::BodyEncoding | Self::FileUpload | Self::FileNotDownloadable => false,
            _ => is_about_the_request,
        }
    }

    /// Its row in the catalog.
    pub fn facts(self) -> &'static Rule {
        &RULES[self as usize]
    }
}

rules! {
    BodySize "body-size" 413 Documented Reported
        "A body over 128 MB, or over the limit of its route or platform, before or after it is unpacked."
        "Shorten the history, or upload large content as files.";
    BodyEncoding "body-encoding" 400 Documented Inferred
        "A `Content-Encoding` other than gzip, or a body that is not what its encoding says."
        "Send the body as it is, or as valid gzip.";
    BrowserAccess "browser-access" 401 Reported Reported
        "A request with an `Origin` that does not say that it comes from a browser on purpose."
        "Send `anthropic-dangerous-direct-browser-access: true`, as the SDK does with `dangerouslyAllowBrowser`.";
    AuthMissing "auth-missing" 401 Documented Reported
        "A request with no API key." "Send any key, as `x-api-key` or as a bearer token.";
    AuthInvalid "auth-invalid" 401 Recorded Recorded
        "A key other than the script's `api_key`." "Send the key that the script names.";
    VersionMissing "version-missing" 400 Documented Reported
        "A request with no `anthropic-version` header." "Send `anthropic-version: 2023-06-01` or later.";
    VersionInvalid "version-invalid" 400 Probed Probed
        "An `anthropic-version` that was never issued, or is withdrawn." "Send `2023-06-01` or `2026-10-21`.";
    BetaUnknown "beta-unknown" 400 Probed Probed
        "A beta that does not exist, unless its date is recent enough for it to be newer than the fake."
        "Correct its name, or leave it out.";
    BetaMissing "beta-missing" 400 Probed Probed
        "A key, type or value that needs a beta which the request does not name."
        "Add the beta to the `anthropic-beta` header.";
    JsonSyntax "json-syntax" 400 Reported Reported
        "A body that is not JSON." "Send one JSON object in UTF-8.";
    FieldMissing "field-missing" 400 Probed Probed
        "A required field that is absent." "Add the field.";
    FieldInvalid "field-invalid" 400 Probed Probed
        "A known field of the wrong type, outside its range or pattern, or null where that is not allowed."
        "Send the value that the message asks for. Leave an absent value out, and do not send it as null.";
    FieldUnknown "field-unknown" 400 Probed Probed
        "A key that the API does not have at that place, even if its value is null." "Remove the key.";
    FieldRemoved "field-removed" 400 Probed Probed
        "`temperature`, `top_p` or `top_k` under version 2026-10-21."
        "Leave it out, or send `anthropic-version: 2023-06-01`.";
    TypeUnknown "type-unknown" 400 Probed Probed
        "A block, tool or setting of a `type` that the API does not have at that place."
        "Use one of the types in the message.";
    ModelUnknown "model-unknown" 404 Recorded Recorded
        "A model that does not exist." "Correct the id, or add the model with `--models FILE`.";
    ModelRetired "model-retired" 404 Probed Probed
        "A model that the API no longer serves." "Move to a current model.";
    ModelParameter "model-parameter" 400 Probed Reported
        "`inference_geo` or `speed: fast` on a model that lacks it." "Leave the parameter out.";
    MaxTokensLimit "max-tokens-limit" 400 Documented Reported
        "`max_tokens` above the model's output limit." "Lower `max_tokens`.";
    MaxTokensZero "max-tokens-zero" 400 Documented Inferred
        "`max_tokens: 0` with a stream, thinking `enabled`, an output format or a forced tool."
        "Leave those out of a request that only warms the cache.";
    StopSequences "stop-sequences" 400 Probed Probed
        "A blank stop sequence, or over 2,500 characters of them in all."
        "Remove the blank ones, and keep them short.";
    UserIdEmail "user-id-email" 400 Probed Probed
        "An email address in `metadata.user_id`." "Send an opaque id, such as a hash.";
    TaskBudget "task-budget" 400 Probed Reported
        "A task budget under 20,000 tokens." "Raise `task_budget.total`.";
    DiagnosticsId "diagnostics-id" 400 Reported Reported
        "A `diagnostics.previous_message_id` that is no message's id."
        "Send the `id` of an earlier response, or null.";
    ContextWindow "context-window" 400 Recorded Recorded
        "A prompt estimated to be over the model's window." "Shorten or compact the history.";
    TemperatureRange "temperature-range" 400 Recorded Recorded
        "A temperature outside 0 to 1." "Use a temperature from 0 to 1.";
    TemperatureDeprecated "temperature-deprecated" 400 Probed Probed
        "A `temperature`, `top_p` or `top_k` other than its default, on 4.7 and later." "Leave it out.";
    TopPRange "top-p-range" 400 Recorded Recorded
        "A `top_p` outside 0 to 1." "Use a `top_p` from 0 to 1.";
    TopKRange "top-k-range" 400 Probed Probed
        "A `top_k` outside -1 to 100,000,000." "Use a `top_k` in that range.";
    SamplingWithThinking "sampling-with-thinking" 400 Probed Probed
        "With thinking set on: a temperature other than 1, a `top_k`, or a `top_p` under 0.95."
        "Leave them out while thinking is on.";
    TemperatureWithTopP "temperature-with-top-p" 400 Probed Probed
        "Both `temperature` and `top_p`, from Opus 4.1 to the 4.6 models." "Send only one of them.";
    EffortLevel "effort-level" 400 Recorded Recorded
        "An effort level that the model lacks." "Use one of the levels in the message, or leave `effort` out.";
    EffortWithoutThinking "effort-without-thinking" 400 Probed Probed
        "An effort above `high` while thinking is off, on the models that refuse that."
        "Lower the effort, or turn thinking on.";
    SystemRole "system-role" 400 Reported Recorded
        "A `system` message on a model before Opus 4.8." "Use the top-level `system` parameter.";
    SystemPlacement "system-placement" 400 Probed Probed
        "A `system` message that is first, follows the assistant, or is followed by the user."
        "Put it after a user message, and last or before an assistant message.";
    BlockRole "block-role" 400 Probed Probed
        "A block in a message whose role cannot hold it, such as an image from the assistant."
        "Move the block to the role that the message names.";
    Prefill "prefill" 400 Recorded Recorded
        "A final assistant message that is no paused turn, on 4.6 and later."
        "End with a user message. Resend an assistant message last only after `pause_turn`.";
    PrefillWhitespace "prefill-whitespace" 400 Probed Probed
        "A prefill that ends in whitespace." "Trim its end.";
    ThinkingType "thinking-type" 400 Documented Documented
        "A `thinking.type` that the model lacks." "Use `adaptive` from 4.6 on, and `enabled` before.";
    ThinkingBudget "thinking-budget" 400 Documented Reported
        "A thinking budget under 1024, or not under `max_tokens`." "Set a budget from 1024 to below `max_tokens`.";
    ThinkingForcedTool "thinking-forced-tool" 400 Recorded Recorded
        "A forced `tool_choice` with thinking `enabled`." "Use adaptive thinking, or `tool_choice: auto`.";
    ThinkingSignature "thinking-signature" 400 Documented Documented
        "A thinking block whose signature does not open."
        "Send the signature back unchanged. For a history from the real API, pass `--accept-foreign-blobs`.";
        ThinkingEdited "thinking-edited" 400 Probed Documented
        "A thinking block that one message holds twice, or beside one from the answer to another request."
        "Send thinking blocks back as they came, each once.";
    ThinkingPrefix "thinking-prefix" 400 Documented Documented
        "Thinking whose system prompt, tools or earlier messages have changed, on a model that checks that."
        "Only add to the history. Otherwise remove that block and all later thinking, or ask for `drop_block`.";
    ForcedToolModel "forced-tool-model" 400 Documented Documented
        "`tool_choice` of `tool` or `any` on a model that lacks them." "Ask for the call in the prompt instead.";
    ForcedToolUnknown "forced-tool-unknown" 400 Reported Reported
        "A `tool_choice` that forces a tool which is not declared."
        "Declare the tool, or drop `tool_choice` with it.";
    ToolSchema "tool-schema" 400 Recorded Recorded
        "An `input_schema` that is not an object schema of draft 2020-12, has a union at its root, or has an odd property name."
        "Send a valid object schema, with unions inside its properties.";
    ToolNames "tool-names" 400 Reported Reported
        "Two tools with one name." "Declare each tool once.";
    ToolsAllDeferred "tools-all-deferred" 400 Recorded Recorded
        "Tools that are all deferred, with nothing to load them."
        "Add a tool search tool, or load one tool at once.";
    ToolModel "tool-model" 400 Reported Reported
        "A tool type that the model lacks, or a tool that code may call on a model that cannot do that."
        "Use the tool's version for this model, or set `allowed_callers` to `direct` alone.";
    WebDomains "web-domains" 400 Reported Reported
        "A web tool with an empty list of domains, or with both allowed and blocked ones."
        "Send one list that is not empty, or none.";
    McpServers "mcp-servers" 400 Reported Reported
        "MCP servers and toolsets that do not pair one to one, or a server that is not at an HTTPS URL."
        "Give each server its own name, an HTTPS URL and one `mcp_toolset`.";
    ContainerWithoutTool "container-without-tool" 400 Probed Reported
        "A `container` with no tool that runs code." "Declare the code execution tool, or leave `container` out.";
    ContainerMissing "container-missing" 400 Probed Reported
        "The result of a call that code made, with no `container`."
        "Send the `container` id of the response that made the call.";
    StrictSchema "strict-schema" 400 Recorded Recorded
        "A strict tool or output schema with an open object, a cycle, or a keyword that cannot be enforced."
        "Set `additionalProperties: false`, unroll recursion, and move other limits into descriptions.";
    StrictLimits "strict-limits" 400 Recorded Recorded
        "Over 20 strict tools, 24 optional parameters or 16 unions, or 16 unions in one object."
        "Mark fewer tools strict, or simplify their schemas.";
    CacheMarks "cache-marks" 400 Documented Reported
        "More than four cache breakpoints." "Remove older `cache_control` marks as you add new ones.";
    CacheMarkPlace "cache-mark-place" 400 Probed Probed
        "A cache mark on empty text, on a deferred tool, or inside a tool result before its last block."
        "Move the mark to the next block or tool that can hold it.";
    CacheTtlOrder "cache-ttl-order" 400 Probed Probed
        "A one-hour cache mark after a five-minute one, or two lifetimes on the last block."
        "Put the longer lifetimes first, in the order tools, system, messages.";
    MessagesEmpty "messages-empty" 400 Reported Reported
        "A request with no messages." "Send at least one message.";
    ContentEmpty "content-empty" 400 Probed Probed
        "A user turn or a `system` message with no content." "Leave it out of the history.";
    TextEmpty "text-empty" 400 Probed Probed
        "An empty text block." "Leave empty text blocks out of the history.";
    TextBlank "text-blank" 400 Probed Probed
        "A message or a system prompt with nothing but whitespace." "Leave it out.";
    MediaData "media-data" 400 Probed Probed
        "An image or PDF that is not base64, or whose bytes are not of its media type."
        "Send the file's own bytes and its true media type.";
    MediaLimit "media-limit" 400 Documented Reported
        "An image over 10 MB or 8,000 pixels (2,000 among more than 20), or too many images and pages."
        "Scale the images down, or send fewer.";
    MediaUrl "media-url" 400 Probed Probed
        "An image or document at a URL that is not HTTPS." "Use an HTTPS URL, or send the bytes as base64.";
    FileId "file-id" 400 Probed Probed
        "A file source whose id does not have the form of one." "Send the `id` that the upload returned.";
    CountTokensFile "count-tokens-file" 400 Reported Reported
        "A file source in a token count." "Count with the file's bytes in its place.";
    CountTokensServerTool "count-tokens-server-tool" 400 Reported Reported
        "A server tool other than the advisor in a token count." "Count without it.";
    CitationsMixed "citations-mixed" 400 Reported Reported
        "Citations that are on for some documents or search results, and off for others."
        "Turn them on for all, or for none.";
    CitationsWithFormat "citations-with-format" 400 Documented Reported
        "Citations together with an output format." "Use one or the other.";
    CitationsInUserText "citations-in-user-text" 400 Documented Inferred
        "Text with citations in a user message, under version 2026-10-21." "Remove `citations` from the text.";
    ContextEdit "context-edit" 400 Probed Probed
        "`clear_thinking` that is not first or has no thinking to clear, or a compaction that triggers under 50,000 tokens or that the model lacks."
        "Change the edit as the message says.";
    CompactionWithoutEdit "compaction-without-edit" 400 Probed Probed
        "An unsigned compaction block in a request that has no compaction edit."
        "Keep sending the `compact_20260112` edit.";
    ToolResultOrphan "tool-result-orphan" 400 Recorded Recorded
        "A `tool_result` with no `tool_use` in the message before."
        "Keep a call and its result together, and send no result for a server call.";
    ToolResultMissing "tool-result-missing" 400 Recorded Recorded
        "A `tool_use` whose result does not open the next message."
        "Answer every call, and put the results ahead of any other content.";
    ToolResultRepeated "tool-result-repeated" 400 Reported Reported
        "Two results for one call." "Send one result for each call.";
    ToolIdRepeated "tool-id-repeated" 400 Reported Reported
        "Two calls with one id in one message." "Add each response to the history once.";
    ToolErrorContent "tool-error-content" 400 Reported Reported
        "A result with `is_error` that is empty, or holds more than text." "Say in text what went wrong.";
    ToolResultStatus "tool-result-status" 400 Documented Inferred
        "A result's `status` beside `is_error`, or `running` without the wait tool."
        "Send one of the two keys, and declare the wait tool for calls that keep running.";
    ToolReference "tool-reference" 400 Probed Reported
        "A `tool_reference` to a tool that is not declared, or beside another kind of block."
        "Declare the tool, and give references a result of their own.";
    ToolsetName "toolset-name" 400 Probed Probed
        "A result whose `toolset_name` differs from its call's." "Copy `toolset_name` from the call.";
    ServerResultOrphan "server-result-orphan" 400 Reported Reported
        "An advisor or other server result with no call before it."
        "Restore the `server_tool_use` block, or remove its result too. Cut a history only between turns.";
    ServerResultMissing "server-result-missing" 400 Documented Inferred
        "An advisor or other server call with no result once its turn is closed."
        "Keep the result block. While a call is pending, resume with nothing but tool results.";
    ServerToolRemoved "server-tool-removed" 400 Documented Inferred
        "A pending server call whose tool is no longer declared." "Keep the tool until the call has its result.";
    AdvisorBeta "advisor-beta" 400 Documented Inferred
        "The advisor tool without its beta header." "Send `anthropic-beta: advisor-tool-2026-03-01`.";
    AdvisorBetaHistory "advisor-beta-history" 400 Documented Reported
        "Advisor blocks in the history without the beta header."
        "Keep sending `advisor-tool-2026-03-01` after the tool is removed.";
    AdvisorDefinition "advisor-definition" 400 Documented Reported
        "An advisor tool with a missing, extra or invalid key."
        "Send `type`, `name` and `model`, and only the documented options.";
    AdvisorModel "advisor-model" 400 Reported Reported
        "An advisor model that does not exist." "Use a bare model id, with no gateway prefix.";
    AdvisorPair "advisor-pair" 400 Documented Reported
        "An advisor that may not advise this executor."
        "Pick an advisor at least as capable as the executor, and again whenever the executor changes.";
    AdvisorMaxTokens "advisor-max-tokens" 400 Documented Inferred
        "An advisor `max_tokens` under 1024 or over the advisor's output limit." "Set it within those bounds.";
    AdvisorBlob "advisor-blob" 400 Reported Reported
        "Redacted advice that does not open."
        "Send `encrypted_content` back unchanged. For a history from the real API, pass `--accept-foreign-blobs`.";
    PlatformTool "platform-tool" 400 Recorded Recorded
        "The advisor tool on Bedrock, Vertex or Foundry, or when the script says `refuse: advisor_tool`."
        "Leave the tool out on this platform.";
    PlatformRoute "platform-route" 404 Documented Inferred
        "Batches, files or the list of models on a cloud platform that lacks them." "Do without the route on this platform.";
    PlatformField "platform-field" 400 Documented Inferred
        "`model` or `stream` in the body of a Bedrock invocation, or a file source on a platform that has no files."
        "Leave the key out, since the path says both. Send a file's bytes in place of its id.";
    PlatformBeta "platform-beta" 400 Documented Documented
        "The advisor beta, when the script says `refuse: advisor_beta`." "Leave the beta out on this platform.";
    RateLimit "rate-limit" 429 Recorded Recorded
        "A request over the script's `rate_limits` for the executor." "Wait for `retry-after`, then retry.";
        ThreadNotFound "thread-not-found" 404 Documented Reported
        "A continuation from a response that is unknown, has expired, is still being sent, or was never stored."
        "Resend the whole history in a new thread.";
    ThreadContinued "thread-continued" 400 Documented Inferred
        "A second continuation from one response."
        "Continue from the latest response, or resend the whole history in a new thread.";
    ThreadFieldChanged "thread-field-changed" 400 Documented Inferred
        "A continuation that changes the model, the betas or another field that is fixed for the thread."
        "Send the values that the thread was created with, or create a new one.";
    ThreadUnsupported "thread-unsupported" 400 Documented Inferred
        "A thread with compaction, with an edit that clears anything, or with over four cache marks in one request."
        "Send the whole history without `thread`.";
    ThreadRequest "thread-request" 400 Documented Inferred
        "`thread` in a token count or a batch, or a continuation with `system`, `tools`, or a user message after a pause."
        "Send only the new messages, and none to resume a pause.";
    CompactionRequest "compaction-request" 400 Documented Inferred
        "A request for a summary with a setting that shapes a reply, with an unanswered call, or with nothing to summarize."
        "Leave the setting out, and answer every call first.";
    CompactionBlock "compaction-block" 400 Documented Inferred
        "An empty compaction block, or a signed one that is changed, not first, not alone, or beside a compaction edit."
        "Send the latest block back as it came, in place of the messages that it summarizes.";
    ResumptionModel "resumption-model" 400 Documented Inferred
        "`resumption` on a model before Opus 4.8." "Leave `resumption` out.";
    ResumptionToken "resumption-token" 400 Documented Inferred
        "A resumed request whose token is missing, invalid or expired, or that differs from the request which stopped."
        "Repeat the request, with the response's whole blocks as a last assistant message, and its token.";
    Fallbacks "fallbacks" 400 Documented Inferred
        "`fallbacks` in a batch, or with a model that is repeated or may not take over."
        "List each model once, and only those that the request's model allows.";
    FallbackCredit "fallback-credit" 400 Documented Inferred
        "A `fallback_credit_token` that is invalid or expired, is for another request or model, or goes with `fallbacks`."
        "Within 5 minutes, repeat the refused request on a fallback model, with the token.";
    ContainerExpired "container-expired" 400 Documented Inferred
        "A container that is 30 days old." "Leave `container` out, to get a new one.";
    FileUpload "file-upload" 400 Documented Inferred
        "An upload that is no form, has no `file`, or has a filename or `expires_in_seconds` out of range."
        "Send `multipart/form-data` with the part that the message asks for.";
    FileNotFound "file-not-found" 404 Documented Documented
        "A file that was never uploaded to this sandbox, or is deleted or expired."
        "Upload the file to this sandbox first, and use the id that it gets.";
    FileKind "file-kind" 400 Documented Inferred
        "A `document` whose file is no PDF or plain text, or an `image` whose file is no image."
        "Use the block that fits the file, or a `container_upload`.";
    FileNotDownloadable "file-not-downloadable" 400 Documented Inferred
        "The content of an uploaded file." "Keep your own copy of what you upload.";
    BatchInvalid "batch-invalid" 400 Documented Inferred
        "A batch with no requests, over 100,000, a bad or repeated `custom_id`, or `max_tokens: 0`."
        "Correct the request that the message names.";
    BatchNoResults "batch-no-results" 404 Recorded Recorded
        "The results of a batch that has not ended." "Poll until `processing_status` is `ended`.";
    BatchNotEnded "batch-not-ended" 400 Documented Inferred
        "Deleting a batch that has not ended." "Cancel it, or wait for it to end.";
    AgentsBeta "agents-beta" 400 Documented Inferred
        "A Managed Agents request without its beta header." "Send `anthropic-beta: managed-agents-2026-04-01`.";
    AgentAdvisorPair "agent-advisor-pair" 400 Documented Inferred
        "An agent whose advisor may not advise its model." "Pick an advisor at least as capable as the agent's model.";
    AgentAdvisorOption "agent-advisor-option" 400 Documented Inferred
        "`max_uses`, `max_tokens` or `caching` on an agent's advisor."
        "Send only `type` and `model`. The options belong to the Messages API's tool.";
    AgentAdvisorRepeated "agent-advisor-repeated" 400 Documented Inferred
        "Two advisors in one roster." "List one.";
    AgentVersionStale "agent-version-stale" 409 Probed Inferred
        "An update of an agent that names a `version` other than its latest." "Read the agent again, and update that version.";
    ResourceArchived "resource-archived" 400 Documented Inferred
        "A change to an archived agent, environment or session, or a new session that names one." "Create a new one.";
    SessionRunning "session-running" 400 Probed Probed
        "Deleting or archiving a session, or changing its agent, while it runs." "Interrupt it, or wait until it is idle.";
    QueryUnknown "query-unknown" 400 Probed Inferred
        "A query parameter that a list of Managed Agents does not have." "Leave it out. These lists page by `page`, not by `after_id`.";
    EventRedacted "event-redacted" 400 Documented Inferred
        "A `redacted` block in an event that a client sends." "Leave it out. The session holds the advice itself.";
    SessionAwaitsResults "session-awaits-results" 400 Reported Inferred
        "A `user.message` while the session waits for a tool's result."
        "Send a `user.custom_tool_result` for each call, or a `user.interrupt`, first.";
    SessionResultOrphan "session-result-orphan" 400 Reported Inferred
        "A `user.custom_tool_result` for a call that the session did not make."
        "Use the `id` of the `agent.custom_tool_use` event.";
    EventNotFaked "event-not-faked" 400 Own Own
        "A session event other than a message, an interrupt or a custom tool's result." "Leave it out of this test.";
    NotFound "not-found" 404 Documented Inferred
        "An unknown route or object." "Check the path and the id.";
    ScriptNoAnswer "script-no-answer" 400 Own Own
        "A turn for which the script has no steps." "Add an entry to `turns`, or `otherwise`.";
    ScriptToolUndeclared "script-tool-undeclared" 400 Own Own
        "A script step that calls a tool which the request does not declare." "Declare the tool, or correct the step.";
    ScriptSchemaMismatch "script-schema-mismatch" 400 Own Own
        "Scripted input for a `strict` tool, or scripted structured output, that does not fit its schema."
        "Correct the step, or set `off_schema: true` if it is meant.";
    ScriptTemplate "script-template" 400 Own Own
        "A script's template that cannot be rendered for this request." "Correct the template, or guard it with an `if`.";
    SandboxUnknown "sandbox-unknown" 404 Own Own
        "A `/s/ID` path or `mock-ID` key that names no sandbox or script." "Correct the id, or create the sandbox.";
    Capacity "capacity" 400 Own Own
        "More than a sandbox can hold." "Delete what is no longer needed, or use another sandbox.";
}
