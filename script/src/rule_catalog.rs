//! Every refusal, with its stable id and the evidence for it.

mod rule;

use self::rule::Evidence::{Documented, Inferred, Own, Probed, Recorded, Reported};
pub use self::rule::{Evidence, Rule};

macro_rules! rules {
    ($($name:ident $id:literal $status:literal $evidence:ident $wording:ident $as_of:literal $refuses:literal $fix:literal;)*) => {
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
            Rule { id: $id, status: $status, evidence: $evidence, wording: $wording, as_of: $as_of, refuses: $refuses, fix: $fix }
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
    BodySize "body-size" 413 Documented Reported "2026-12"
        "A body over 128 MB, or over the limit of its route or platform, before or after it is unpacked."
        "Shorten the history, or upload large content as files.";
    BodyEncoding "body-encoding" 400 Documented Inferred "2026-12"
        "A `Content-Encoding` other than gzip, or a body that is not what its encoding says."
        "Send the body as it is, or as valid gzip.";
    BrowserAccess "browser-access" 401 Reported Reported "2026-09"
        "A request with an `Origin` that does not say that it comes from a browser on purpose."
        "Send `anthropic-dangerous-direct-browser-access: true`, as the SDK does with `dangerouslyAllowBrowser`.";
    AuthMissing "auth-missing" 401 Documented Reported "2026-12"
        "A request with no API key." "Send any key, as `x-api-key` or as a bearer token.";
    AuthInvalid "auth-invalid" 401 Recorded Recorded "2026-08"
        "A key other than the script's `api_key`." "Send the key that the script names.";
    VersionMissing "version-missing" 400 Documented Reported "2026-12"
        "A request with no `anthropic-version` header." "Send `anthropic-version: 2023-06-01` or later.";
    VersionInvalid "version-invalid" 400 Probed Probed "2026-10"
        "An `anthropic-version` that was never issued, or is withdrawn." "Send `2023-06-01` or `2026-10-21`.";
    BetaUnknown "beta-unknown" 400 Probed Probed "2026-10"
        "A beta that does not exist, unless its date is recent enough for it to be newer than the fake."
        "Correct its name, or leave it out.";
    BetaMissing "beta-missing" 400 Probed Probed "2026-12"
        "A key, type or value that needs a beta which the request does not name."
        "Add the beta to the `anthropic-beta` header.";
    BetaWithoutTool "beta-without-tool" 400 Probed Probed "2026-09"
        "The skills beta in a request with no tool that runs code."
        "Declare the code execution tool, or leave `skills-2025-10-02` out.";
    JsonSyntax "json-syntax" 400 Reported Reported "2026-05"
        "A body that is not JSON." "Send one JSON object in UTF-8.";
    FieldMissing "field-missing" 400 Probed Probed "2026-10"
        "A required field that is absent." "Add the field.";
    FieldInvalid "field-invalid" 400 Probed Probed "2026-12"
        "A known field of the wrong type, outside its range or pattern, or null where that is not allowed."
        "Send the value that the message asks for. Leave an absent value out, and do not send it as null.";
    FieldUnknown "field-unknown" 400 Probed Probed "2026-12"
        "A key that the API does not have at that place, even if its value is null." "Remove the key.";
    FieldRemoved "field-removed" 400 Probed Probed "2026-12"
        "`temperature`, `top_p` or `top_k` under version 2026-10-21."
        "Leave it out, or send `anthropic-version: 2023-06-01`.";
    TypeUnknown "type-unknown" 400 Probed Probed "2026-10"
        "A block, tool or setting of a `type` that the API does not have at that place."
        "Use one of the types in the message.";
    ModelUnknown "model-unknown" 404 Recorded Recorded "2026-10"
        "A model that does not exist." "Correct the id, or add the model with `--models FILE`.";
    ModelRetired "model-retired" 404 Probed Probed "2026-12"
        "A model that the API no longer serves." "Move to a current model.";
    ModelParameter "model-parameter" 400 Probed Reported "2026-10"
        "`inference_geo`, `speed: fast` or `fallbacks` on a model that lacks it." "Leave the parameter out.";
    MaxTokensLimit "max-tokens-limit" 400 Documented Reported "2026-12"
        "`max_tokens` above the model's output limit." "Lower `max_tokens`.";
    MaxTokensZero "max-tokens-zero" 400 Documented Inferred "2026-12"
        "`max_tokens: 0` with a stream, thinking `enabled`, an output format or a forced tool."
        "Leave those out of a request that only warms the cache.";
    StopSequences "stop-sequences" 400 Probed Probed "2026-10"
        "A blank stop sequence, or over 2,500 characters of them in all."
        "Remove the blank ones, and keep them short.";
    UserIdEmail "user-id-email" 400 Probed Probed "2026-10"
        "An email address in `metadata.user_id`." "Send an opaque id, such as a hash.";
    TaskBudget "task-budget" 400 Probed Reported "2026-09"
        "A task budget under 20,000 tokens or on a model before Opus 4.7, or its `remaining` beside a compaction edit."
        "Change `task_budget` as the message says, or leave it out.";
    DiagnosticsId "diagnostics-id" 400 Reported Reported "2026-06"
        "A `diagnostics.previous_message_id` that is no message's id."
        "Send the `id` of an earlier response, or null.";
    ContextWindow "context-window" 400 Recorded Recorded "2026-08"
        "A prompt estimated to be over the model's window." "Shorten or compact the history.";
    TemperatureRange "temperature-range" 400 Recorded Recorded "2026"
        "A temperature outside 0 to 1." "Use a temperature from 0 to 1.";
    TemperatureDeprecated "temperature-deprecated" 400 Probed Probed "2026-10"
        "A `temperature`, `top_p` or `top_k` other than its default, on 4.7 and later." "Leave it out.";
    TopPRange "top-p-range" 400 Recorded Recorded "2026-10"
        "A `top_p` outside 0 to 1." "Use a `top_p` from 0 to 1.";
    TopKRange "top-k-range" 400 Probed Probed "2026-10"
        "A `top_k` outside -1 to 100,000,000." "Use a `top_k` in that range.";
    SamplingWithThinking "sampling-with-thinking" 400 Probed Probed "2026-10"
        "With thinking set on: a temperature other than 1, a `top_k`, or a `top_p` under 0.95."
        "Leave them out while thinking is on.";
    TemperatureWithTopP "temperature-with-top-p" 400 Probed Probed "2026-05"
        "Both `temperature` and `top_p`, from Opus 4.1 to the 4.6 models." "Send only one of them.";
    EffortLevel "effort-level" 400 Recorded Recorded "2026-10"
        "An effort level that the model lacks." "Use one of the levels in the message, or leave `effort` out.";
    EffortWithoutThinking "effort-without-thinking" 400 Probed Probed "2026-12"
        "An effort above `high` while thinking is off, on the models that refuse that."
        "Lower the effort, or turn thinking on.";
    EffortChange "effort-change" 400 Documented Documented "2026-12"
        "An effort in a `system` message, on a model that lacks that, or that changes the level while thinking is off."
        "Set the effort in the top-level `output_config`.";
    SystemRole "system-role" 400 Reported Recorded "2026"
        "A `system` message on a model before Opus 4.8." "Use the top-level `system` parameter.";
    SystemPlacement "system-placement" 400 Probed Probed "2026-10"
        "A `system` message that is first, follows the assistant, or is followed by the user."
        "Put it after a user message, and last or before an assistant message.";
    TurnScopedMessage "turn-scoped-message" 400 Documented Documented "2026-12"
        "A `system` message with `clear_at` that holds more than text, or has a cache mark or an `output_config`."
        "Move those to a message of their own.";
    ToolChange "tool-change" 400 Documented Reported "2026-12"
        "A `tool_addition` or `tool_removal` that names an undeclared tool or MCP server, or takes the name of another kind of tool."
        "Keep every tool that the history adds or removes in `tools`.";
    BlockRole "block-role" 400 Probed Probed "2026-12"
        "A block in a message whose role cannot hold it, such as an image from the assistant."
        "Move the block to the role that the message names.";
    Prefill "prefill" 400 Recorded Recorded "2026-10"
        "A final assistant message that is no paused turn, on 4.6 and later."
        "End with a user message. Resend an assistant message last only after `pause_turn`.";
    PrefillWhitespace "prefill-whitespace" 400 Probed Probed "2026-10"
        "A prefill that ends in whitespace." "Trim its end.";
    PrefillSetting "prefill-setting" 400 Reported Reported "2026"
        "A prefill with an output format, or one that holds thinking while thinking is off."
        "End with a user message.";
    ThinkingType "thinking-type" 400 Documented Documented "2026-12"
        "A `thinking.type` that the model lacks." "Use `adaptive` from 4.6 on, and `enabled` before.";
    ThinkingBudget "thinking-budget" 400 Documented Reported "2026-12"
        "A thinking budget under 1024, or not under `max_tokens`." "Set a budget from 1024 to below `max_tokens`.";
    ThinkingForcedTool "thinking-forced-tool" 400 Recorded Recorded "2026-10"
        "A forced `tool_choice` with thinking `enabled`." "Use adaptive thinking, or `tool_choice: auto`.";
    ThinkingSignature "thinking-signature" 400 Documented Documented "2026-12"
        "A thinking block whose signature does not open."
        "Send the signature back unchanged. For a history from the real API, pass `--accept-foreign-blobs`.";
    ThinkingEdited "thinking-edited" 400 Probed Documented "2026-10"
        "A thinking block that one message holds twice or beside one from another answer, or a run of thinking in the latest assistant message that is joined, split, reordered or partly dropped."
        "Send each run of thinking blocks back whole, in order and in its place.";
    ThinkingPrefix "thinking-prefix" 400 Documented Documented "2026-12"
        "Thinking whose system prompt, tools or earlier messages have changed, on a model that checks that."
        "Only add to the history. Otherwise remove that block and all later thinking, or ask for `drop_block`.";
    ThinkingLast "thinking-last" 400 Probed Probed "2026-08"
        "A request whose last message is the assistant's and ends in thinking, as after a cut in mid-thought."
        "Add a user message after it, or leave that thinking out.";
    ForcedToolModel "forced-tool-model" 400 Documented Documented "2026-12"
        "`tool_choice` of `tool` or `any` on a model that lacks them." "Ask for the call in the prompt instead.";
    ForcedToolUnknown "forced-tool-unknown" 400 Reported Reported "2026"
        "A `tool_choice` that forces a tool which is not declared."
        "Declare the tool, or drop `tool_choice` with it.";
    ToolSchema "tool-schema" 400 Recorded Recorded "2026-05"
        "An `input_schema` that is not an object schema of draft 2020-12, has a union at its root, or has an odd property name."
        "Send a valid object schema, with unions inside its properties.";
    ToolExamples "tool-examples" 400 Documented Reported "2026-08"
        "An entry of `input_examples` that does not fit the tool's `input_schema`."
        "Correct the example or the schema.";
    ToolNames "tool-names" 400 Reported Reported "2026"
        "Two tools with one name." "Declare each tool once.";
    ToolsAllDeferred "tools-all-deferred" 400 Recorded Recorded "2026-10"
        "Tools that are all deferred, with nothing to load them."
        "Add a tool search tool, or load one tool at once.";
    ToolModel "tool-model" 400 Reported Reported "2026-08"
        "A tool type that the model lacks, or a tool that code may call on a model that cannot do that."
        "Use the tool's version for this model, or set `allowed_callers` to `direct` alone.";
    ToolsetEntry "toolset-entry" 400 Documented Inferred "2026-08"
        "A computer or browser toolset that has no member on, defers only some, shares its name, is forced, or goes with the old streaming beta."
        "Change the entry or the request as the message says.";
    ProgrammaticCalling "programmatic-calling" 400 Documented Reported "2026-08"
        "A tool that code may call, if it is strict, recursive or forced, or goes with `disable_parallel_tool_use` or an older code execution tool."
        "Set its `allowed_callers` to `direct` alone. The web tools from 2026 on are called by code unless you do.";
    WebDomains "web-domains" 400 Reported Reported "2026-08"
        "A web tool with both allowed and blocked domains, or with a list that is empty or has a repeat, a scheme or a wildcard in a host."
        "Send one list of plain domains, or none.";
    WebLocation "web-location" 400 Reported Reported "2026-11"
        "A `user_location` that names no place, or a country that search is known to lack."
        "Give the city and the time zone, and leave the country out.";
    McpServers "mcp-servers" 400 Reported Reported "2026-09"
        "MCP servers and toolsets that do not pair one to one, or a server that is not at an HTTPS URL."
        "Give each server its own name, an HTTPS URL and one `mcp_toolset`.";
    ContainerWithoutTool "container-without-tool" 400 Probed Reported "2026-10"
        "A `container`, skills or a `container_upload` with no tool that runs code."
        "Declare the code execution tool, or leave them out.";
    ContainerMissing "container-missing" 400 Probed Reported "2026-09"
        "A call that code made and still waits for, with no `container`."
        "Send the `container` id of the response that made the call.";
    CallerMissing "caller-missing" 400 Reported Reported "2026-10"
        "A call whose `caller` names a code execution call that the history lacks."
        "Keep that call and the calls that it made together.";
    StrictSchema "strict-schema" 400 Recorded Recorded "2026-11"
        "A strict tool or output schema that is no valid JSON Schema, or has an open object, a part with no type, a bad reference, or a keyword, format or pattern that cannot be enforced."
        "Close each object, give each part one type or an `anyOf` alone, and move other limits into descriptions.";
    StrictLimits "strict-limits" 400 Recorded Recorded "2026-09"
        "Over 20 strict tools, 24 optional parameters or 16 unions, or 16 unions in one object."
        "Mark fewer tools strict, or simplify their schemas.";
    CacheMarks "cache-marks" 400 Documented Reported "2026-12"
        "More than four cache breakpoints. The top-level one always counts." "Remove older `cache_control` marks as you add new ones.";
    CacheMarkPlace "cache-mark-place" 400 Probed Probed "2026-11"
        "A cache mark on empty text or a deferred tool, or inside a tool result or a document unless it is the only mark and on the last block."
        "Move the mark to the next block or tool that can hold it.";
    CacheTtlOrder "cache-ttl-order" 400 Probed Probed "2026-09"
        "A one-hour cache mark after a five-minute one, or two lifetimes on the last block."
        "Put the longer lifetimes first, in the order tools, system, messages.";
    CacheScope "cache-scope" 400 Reported Reported "2026"
        "A cache mark with `scope: global` after one without." "Put the global marks first.";
    MessagesEmpty "messages-empty" 400 Reported Reported "2026"
        "A request with no messages." "Send at least one message.";
    ContentEmpty "content-empty" 400 Probed Probed "2026-10"
        "A user turn or a `system` message with no content." "Leave it out of the history.";
    TextEmpty "text-empty" 400 Probed Probed "2026-10"
        "An empty text block." "Leave empty text blocks out of the history.";
    TextBlank "text-blank" 400 Probed Probed "2026-10"
        "A message or a system prompt with nothing but whitespace." "Leave it out.";
    MediaData "media-data" 400 Probed Probed "2026-10"
        "An image or PDF that is not base64, or whose bytes are not of its media type."
        "Send the file's own bytes and its true media type.";
    MediaLimit "media-limit" 400 Documented Reported "2026-12"
        "An image over 10 MB or 8,000 pixels (2,000 among more than 20), or too many images and pages."
        "Scale the images down, or send fewer.";
    ImageOversized "image-oversized" 400 Documented Documented "2026-08"
        "An image that the model would need scaled down, in a toolset's result or with `oversized_image: error`."
        "Scale it to the size in the message.";
    SourceEmpty "source-empty" 400 Probed Probed "2026-11"
        "A document with empty `content`, or a search result with empty text."
        "Leave it out.";
    MediaUrl "media-url" 400 Probed Probed "2026-10"
        "An image or document at a URL that is not HTTPS." "Use an HTTPS URL, or send the bytes as base64.";
    FileId "file-id" 400 Probed Probed "2026-10"
        "A file source whose id does not have the form of one." "Send the `id` that the upload returned.";
    CountTokensFile "count-tokens-file" 400 Reported Reported "2026"
        "A file source in a token count." "Count with the file's bytes in its place.";
    CountTokensServerTool "count-tokens-server-tool" 400 Reported Reported "2026-05"
        "A server tool other than the advisor and web search in a token count."
        "Count without it.";
    CitationsMixed "citations-mixed" 400 Reported Reported "2026-12"
        "Citations that are on for some documents or search results, and off for others."
        "Turn them on for all, or for none.";
    CitationsWithFormat "citations-with-format" 400 Documented Reported "2026-12"
        "Citations together with an output format." "Use one or the other.";
    CitationsInUserText "citations-in-user-text" 400 Documented Inferred "2026-12"
        "Text with citations in a user message, under version 2026-10-21." "Remove `citations` from the text.";
    CitationSource "citation-source" 400 Reported Reported "2026"
        "A citation of a web search, in a history that holds no search results."
        "Keep the `web_search_tool_result` blocks, or remove the citations with them.";
    SearchBlob "search-blob" 400 Documented Reported "2026-12"
        "A search result whose `encrypted_content` is changed or made up, or a citation whose `encrypted_index` is empty."
        "Send both back unchanged. For a made-up history, pass `--accept-foreign-blobs`.";
    ContextEdit "context-edit" 400 Probed Probed "2026-12"
        "`clear_thinking` that is not first or has no thinking to clear, or a compaction that triggers under 50,000 tokens or that the model lacks."
        "Change the edit as the message says.";
    CompactionWithoutEdit "compaction-without-edit" 400 Probed Probed "2026-09"
        "An unsigned compaction block in a request that has no compaction edit."
        "Keep sending the `compact_20260112` edit.";
    ToolResultOrphan "tool-result-orphan" 400 Recorded Recorded "2026"
        "A `tool_result` with no `tool_use` in the message before."
        "Keep a call and its result together, and send no result for a server call.";
    ToolResultMissing "tool-result-missing" 400 Recorded Recorded "2026-11"
        "A `tool_use` whose result does not open the next message, or that is followed by a server tool's result, by a `fallback`, or by text in a message with thinking."
        "Answer every call, put the results ahead of any other content, and keep a response's blocks in order. Drop the calls before a `fallback`.";
    ToolResultRepeated "tool-result-repeated" 400 Reported Reported "2026"
        "Two results for one call." "Send one result for each call.";
    ToolIdRepeated "tool-id-repeated" 400 Reported Reported "2026-10"
        "Two calls with one id in one message, or two server calls with one id in one turn."
        "Add each response to the history once.";
    ToolErrorContent "tool-error-content" 400 Reported Reported "2026-03"
        "A result with `is_error` that is empty, or holds more than text." "Say in text what went wrong.";
    ToolResultContent "tool-result-content" 400 Probed Probed "2026-11"
        "A result with search results beside other blocks, with more than text for code, or with more than text and images for a toolset."
        "Put the other blocks after the results, in the same message.";
    BrowserState "browser-state" 400 Documented Inferred "2026-11"
        "A `browser_state` block that is misplaced or contradicts itself, or a result about tabs that is not that block alone."
        "Send at most one, in a successful result of the browser toolset, with one active tab.";
    ToolResultStatus "tool-result-status" 400 Documented Inferred "2026-12"
        "A result's `status` beside `is_error`, or `running` without the wait tool or for a call from code or to a toolset."
        "Send one of the two keys, and declare the wait tool for calls that keep running.";
    ToolReference "tool-reference" 400 Probed Reported "2026-11"
        "A reference to a tool that is not declared, as in an earlier tool search's result, or one beside another kind of block."
        "Keep the tool declared, and give references a result of their own.";
    ToolsetName "toolset-name" 400 Probed Probed "2026-09"
        "A result whose `toolset_name` differs from its call's." "Copy `toolset_name` from the call.";
    ServerResultOrphan "server-result-orphan" 400 Reported Reported "2026-09"
        "An advisor or other server result with no call before it."
        "Restore the `server_tool_use` block, or remove its result too. Cut a history only between turns.";
    ServerResultMissing "server-result-missing" 400 Documented Reported "2026-11"
        "An advisor or other server call whose result is not where it is due."
        "Keep the result block, and each block's `caller`. While a call is pending, resume with nothing but tool results.";
    ServerToolRemoved "server-tool-removed" 400 Documented Inferred "2026-12"
        "A pending server call whose tool is no longer declared." "Keep the tool until the call has its result.";
    AdvisorBeta "advisor-beta" 400 Documented Inferred "2026-12"
        "The advisor tool without its beta header." "Send `anthropic-beta: advisor-tool-2026-03-01`.";
    AdvisorBetaHistory "advisor-beta-history" 400 Documented Reported "2026-12"
        "Advisor blocks in the history without the beta header."
        "Keep sending `advisor-tool-2026-03-01` after the tool is removed.";
    AdvisorDefinition "advisor-definition" 400 Documented Reported "2026-12"
        "An advisor tool with a missing, extra or invalid key."
        "Send `type`, `name` and `model`, and only the documented options.";
    AdvisorModel "advisor-model" 400 Reported Reported "2026"
        "An advisor model that does not exist." "Use a bare model id, with no gateway prefix.";
    AdvisorPair "advisor-pair" 400 Documented Reported "2026-12"
        "An advisor that may not advise this executor."
        "Pick an advisor at least as capable as the executor, and again whenever the executor changes.";
    AdvisorMaxTokens "advisor-max-tokens" 400 Documented Inferred "2026-12"
        "An advisor `max_tokens` under 1024 or over the advisor's output limit." "Set it within those bounds.";
    AdvisorBlob "advisor-blob" 400 Reported Reported "2026"
        "Redacted advice that does not open."
        "Send `encrypted_content` back unchanged. For a history from the real API, pass `--accept-foreign-blobs`.";
    PlatformTool "platform-tool" 400 Recorded Recorded "2026"
        "A tool that the cloud platform lacks, such as the advisor on Bedrock, Vertex or Foundry, or the advisor when the script says `refuse: advisor_tool`."
        "Leave the tool out on this platform.";
    PlatformRoute "platform-route" 404 Documented Inferred "2026-12"
        "Batches, files or the list of models on a cloud platform that lacks them." "Do without the route on this platform.";
    PlatformField "platform-field" 400 Documented Inferred "2026-12"
        "`model` or `stream` in the body of a Bedrock invocation, or a parameter or kind of source that the platform lacks."
        "Leave the key out. Send an image's or a document's bytes in place of its id or URL.";
    PlatformBeta "platform-beta" 400 Documented Documented "2026-12"
        "The advisor beta, when the script says `refuse: advisor_beta`." "Leave the beta out on this platform.";
    RateLimit "rate-limit" 429 Recorded Recorded "2026"
        "A request over the script's `rate_limits` for the executor." "Wait for `retry-after`, then retry.";
    ThreadNotFound "thread-not-found" 404 Documented Reported "2026-12"
        "A continuation from a response that is unknown, has expired, is still being sent, or was never stored."
        "Resend the whole history in a new thread.";
    ThreadContinued "thread-continued" 400 Documented Inferred "2026-12"
        "A second continuation from one response."
        "Continue from the latest response, or resend the whole history in a new thread.";
    ThreadFieldChanged "thread-field-changed" 400 Documented Inferred "2026-12"
        "A continuation that changes the model, the betas or another field that is fixed for the thread."
        "Send the values that the thread was created with, or create a new one.";
    ThreadUnsupported "thread-unsupported" 400 Documented Inferred "2026-12"
        "A thread with compaction, with an edit that clears anything, or with over four cache marks in one request."
        "Send the whole history without `thread`.";
    ThreadRequest "thread-request" 400 Documented Inferred "2026-12"
        "`thread` in a token count or a batch, or a continuation with `system`, `tools`, or a user message after a pause."
        "Send only the new messages, and none to resume a pause.";
    CompactionRequest "compaction-request" 400 Documented Inferred "2026-12"
        "A request for a summary with a setting that shapes a reply, with an unanswered call, or with nothing to summarize."
        "Leave the setting out, and answer every call first.";
    CompactionBlock "compaction-block" 400 Documented Inferred "2026-12"
        "An empty compaction block, or a signed one that is changed, not first, not alone, or beside a compaction edit."
        "Send the latest block back as it came, in place of the messages that it summarizes.";
    ResumptionModel "resumption-model" 400 Documented Inferred "2026-12"
        "`resumption` on a model before Opus 4.8." "Leave `resumption` out.";
    ResumptionToken "resumption-token" 400 Documented Inferred "2026-12"
        "A resumed request whose token is missing, invalid or expired, or that differs from the request which stopped."
        "Repeat the request, with the response's whole blocks as a last assistant message, and its token.";
    Fallbacks "fallbacks" 400 Documented Reported "2026-12"
        "`fallbacks` in a batch, or with a model that is repeated or may not take over."
        "List each model once, and only those that the request's model allows.";
    FallbackCredit "fallback-credit" 400 Documented Inferred "2026-12"
        "A `fallback_credit_token` that is invalid or expired, is for another request or model, or goes with `fallbacks`."
        "Within 5 minutes, repeat the refused request on a fallback model, with the token.";
    ContainerExpired "container-expired" 400 Documented Inferred "2026-12"
        "A container that is 30 days old." "Leave `container` out, to get a new one.";
    FileUpload "file-upload" 400 Documented Inferred "2026-12"
        "An upload that is no form, has no `file`, or has a filename or `expires_in_seconds` out of range."
        "Send `multipart/form-data` with the part that the message asks for.";
    FileNotFound "file-not-found" 404 Documented Documented "2026-12"
        "A file that was never uploaded to this sandbox, or is deleted or expired."
        "Upload the file to this sandbox first, and use the id that it gets.";
    FileKind "file-kind" 400 Documented Inferred "2026-12"
        "A `document` whose file is no PDF or plain text, or an `image` whose file is no image."
        "Use the block that fits the file, or a `container_upload`.";
    FileNotDownloadable "file-not-downloadable" 400 Documented Inferred "2026-12"
        "The content of an uploaded file." "Keep your own copy of what you upload.";
    BatchInvalid "batch-invalid" 400 Documented Inferred "2026-12"
        "A batch with no requests, over 100,000, a bad or repeated `custom_id`, or `max_tokens: 0`."
        "Correct the request that the message names.";
    BatchNoResults "batch-no-results" 404 Recorded Recorded "2026"
        "The results of a batch that has not ended." "Poll until `processing_status` is `ended`.";
    BatchNotEnded "batch-not-ended" 400 Documented Inferred "2026-12"
        "Deleting a batch that has not ended." "Cancel it, or wait for it to end.";
    AgentsBeta "agents-beta" 400 Documented Inferred "2026-12"
        "A Managed Agents request without its beta header." "Send `anthropic-beta: managed-agents-2026-04-01`.";
    AgentAdvisorPair "agent-advisor-pair" 400 Documented Inferred "2026-12"
        "An agent whose advisor may not advise its model." "Pick an advisor at least as capable as the agent's model.";
    AgentAdvisorOption "agent-advisor-option" 400 Documented Inferred "2026-12"
        "`max_uses`, `max_tokens` or `caching` on an agent's advisor."
        "Send only `type` and `model`. The options belong to the Messages API's tool.";
    AgentAdvisorRepeated "agent-advisor-repeated" 400 Documented Inferred "2026-12"
        "Two advisors in one roster." "List one.";
    AgentVersionStale "agent-version-stale" 409 Probed Inferred "2026-10"
        "An update of an agent that names a `version` other than its latest." "Read the agent again, and update that version.";
    ResourceArchived "resource-archived" 400 Documented Inferred "2026-12"
        "A change to an archived agent, environment or session, or a new session that names one." "Create a new one.";
    SessionRunning "session-running" 400 Probed Probed "2026-07"
        "Deleting or archiving a session, or changing its agent, while it runs." "Interrupt it, or wait until it is idle.";
    QueryUnknown "query-unknown" 400 Probed Inferred "2026-10"
        "A query parameter that a list of Managed Agents does not have." "Leave it out. These lists page by `page`, not by `after_id`.";
    EventRedacted "event-redacted" 400 Documented Inferred "2026-12"
        "A `redacted` block in an event that a client sends." "Leave it out. The session holds the advice itself.";
    SessionAwaitsResults "session-awaits-results" 400 Reported Inferred "2026-09"
        "A `user.message` while the session waits for a tool's result."
        "Send a `user.custom_tool_result` for each call, or a `user.interrupt`, first.";
    SessionResultOrphan "session-result-orphan" 400 Reported Inferred "2026"
        "A `user.custom_tool_result` for a call that the session did not make."
        "Use the `id` of the `agent.custom_tool_use` event.";
    EventNotFaked "event-not-faked" 400 Own Own ""
        "A session event other than a message, an interrupt or a custom tool's result." "Leave it out of this test.";
    NotFound "not-found" 404 Documented Inferred "2026-12"
        "An unknown route or object." "Check the path and the id.";
    ScriptNoAnswer "script-no-answer" 400 Own Own ""
        "A turn for which the script has no steps." "Add an entry to `turns`, or `otherwise`.";
    ScriptToolUndeclared "script-tool-undeclared" 400 Own Own ""
        "A script step that calls a tool which the request does not declare." "Declare the tool, or correct the step.";
    ScriptSchemaMismatch "script-schema-mismatch" 400 Own Own ""
        "Scripted input for a `strict` tool, or scripted structured output, that does not fit its schema."
        "Correct the step, or set `off_schema: true` if it is meant.";
    ScriptTemplate "script-template" 400 Own Own ""
        "A script's template that cannot be rendered for this request." "Correct the template, or guard it with an `if`.";
    SandboxUnknown "sandbox-unknown" 404 Own Own ""
        "A `/s/ID` path or `mock-ID` key that names no sandbox or script." "Correct the id, or create the sandbox.";
    Capacity "capacity" 400 Own Own ""
        "More than a sandbox can hold." "Delete what is no longer needed, or use another sandbox.";
}
