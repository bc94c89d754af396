# What the OpenAPI file lacks or gets wrong. Each row's `set` is merged into table.json at each path in
# `at`, where a null removes a key. node.rs says what the keys of a shape mean.
# "Probed" is a public probe of the live API, and "SDK" the types of the Python SDK 2.25.0.

betas:
  # Sent by the official SDKs, LangChain, LiteLLM, pydantic-ai, the AI SDK or the Agent SDK.
  known: [advanced-tool-use-2025-11-20, afk-mode-2026-01-31, ccr-byoc-2025-07-29, ccr-triggers-2026-01-30,
    claude-code-20250219, claude-code-side-query-2026-09-29, code-execution-2025-08-25,
    code-execution-web-tools-2026-02-09, cyber-verification-status-2026-10-26, effort-2025-11-24,
    environments-2025-11-01, fine-grained-tool-streaming-2025-05-14, max-tokens-3-5-sonnet-2024-07-15,
    mcp-servers-2025-12-04, messages-2023-12-15, mid-conversation-system-2026-04-07, oauth-2025-04-20,
    oidc-federation-2026-04-01, prompt-caching-scope-2026-01-05, redact-thinking-2026-02-12,
    search-results-2025-06-09, structured-output-2024-03-01, structured-outputs-2025-12-15,
    tool-examples-2025-10-29, tool-search-tool-2025-10-19, tools-2024-04-04, tools-2024-05-16,
    web-fetch-2025-09-10, web-search-2025-03-05]
  # The Agent SDK may send these, and nothing public says what they add. So unknown keys pass beside them.
  undescribed: [auto-mode-classifier-2026-07-16, context-hint-2026-04-09, dangerous-tool-use-2026-09-03,
    dangerous-tool-use-2026-10-15, dangerous-tool-use-classifier-tool-calls-2026-11-23,
    evaluate-safeguards-2026-11-21, evaluate-safeguards-tool-host-2026-12-17, program-use-case-ids-2026-09-17,
    request-tags-2026-08-21, subagent-review-2026-11-17, thinking-resumption-2026-07-17, timing-2026-09-09,
    tool-call-token-2026-12-09, tool-provenance-2026-10-26, web-search-results-only-2026-11-15]
  # Each admits what the other does. That is reported of the effort betas, and inferred for threads.
  includes:
    mid-conversation-effort-2026-08-01: mid-conversation-output-config-2026-07-01
    message-threads-2026-12-01: message-threads-2026-08-12
    per-turn-control-2026-07-01: mid-conversation-output-config-2026-07-01

rows:
  # Keys and types that the file lacks.
  - evidence: Documented. The file describes version 2026-10-21, which has no sampling parameters.
    at: [CreateMessageParams.keys]
    set:
      temperature: { type: number, only_in: "2023-06-01" }
      top_p: { type: number, only_in: "2023-06-01" }
      top_k: { type: integer, only_in: "2023-06-01" }
  - evidence: SDK. A tool with no `type` is a custom one.
    at: [ToolUnion, CountMessageTokensParams.keys.tools.items]
    set:
      default_tag: custom
      variants:
        advisor_20260301: { beta_rule: advisor-beta }
  - evidence: Reported. Claude Code sends it.
    at: [CacheControlEphemeral.keys]
    set: { scope: { type: string, betas: [prompt-caching-scope-2026-01-05] } }
  - evidence: Recorded. The API sends it, and takes it back.
    at: [CodeExecutionResultBlock.keys, EncryptedCodeExecutionResultBlock.keys, BashCodeExecutionResultBlock.keys]
    set: { abort_reason: { type: string, "null": true } }
  - evidence: SDK. After any streamed compaction it sends the key back, as null.
    at: [CompactionBlock.keys.encrypted_content]
    set: { betas: null }
  - evidence: SDK. A citation of an uploaded file is served with it, and sent back whole.
    at: [CharLocationCitation.keys, PageLocationCitation.keys]
    set: { file_id: { type: string } }
  - evidence: Probed. The API takes these two, and their keys are not published.
    at: [InputContentBlock.variants]
    set: { connector_text: { type: object }, mid_conv_system: { type: object } }
  - evidence: Probed. `auto` is another name for `adaptive`.
    at: [ThinkingConfigParam]
    set: { aliases: { auto: adaptive } }

  # What probes contradict.
  - evidence: Probed. A null stands for an absent value.
    at: [CreateMessageParams.keys.metadata, CreateMessageParams.keys.stop_sequences,
      ToolResultBlock.keys.content, SearchResultBlock.keys.citations]
    set: { "null": true }
  - evidence: Probed under version 2023-06-01. The file asks for no beta under the version that it describes.
    at: [CreateMessageParams.keys.speed, CountMessageTokensParams.keys.speed]
    set: { betas: [fast-mode-2026-02-01], needs_no_beta_in: "2026-10-21" }
  - evidence: Probed in 2026-10.
    at: [CreateMessageParams.keys.inference_geo]
    set: { values: [global, us], wrong_value: "must be one of ['global', 'us']" }
  - evidence: Probed.
    at: [Model]
    set: { min_length: 1 }
  - evidence: Documented.
    at: [CreateMessageParams.keys.messages, CountMessageTokensParams.keys.messages]
    set: { max_items: 100000 }
  - evidence: Probed in 2026-09.
    at: [FallbackConfigV2]
    set:
      open: null
      unknown_key: "'{key}' is not a supported field. Supported: model, max_tokens, output_config, speed, thinking."
  - evidence: Probed. Empty text has a rule of its own, with other words.
    at: [TextBlock.keys.text]
    set: { min_length: null }
  - evidence: Probed. The blocks that a role may hold have a rule of their own, with other words.
    at: [SystemInputMessage.keys.content]
    set: { any_of: null, ref: InputMessageContent }

  # The order of the errors, and their words.
  - evidence: Probed.
    at: [CreateMessageParams, CountMessageTokensParams]
    set:
      order: [model, tool_choice, tools, messages, system, thinking, output_config, cache_control, max_tokens,
        metadata, stop_sequences, temperature, service_tier, top_k, top_p, stream, container, inference_geo]
  - evidence: Reported.
    at: [ToolChoice]
    set: { order: [auto, any, tool, none] }
  - evidence: Probed.
    at: [InputMessageUnion]
    set:
      tag_in_path: false
      unknown_tag: 'messages: Unexpected role "{tag}". Allowed roles are "user", "assistant" or "system"'
  - evidence: Probed in 2026-11.
    at: [ToolResultBlock.keys.content]
    set: { wrong_type: "Found {found}, but `tool_result` content must either be a string or a list of content blocks." }
  - evidence: Probed.
    at: [CreateMessageParams.keys.max_tokens]
    set: { below_min: must be greater than or equal to 0 }
  - evidence: Probed in 2026-10.
    at: [Speed]
    set: { wrong_value: "Input should be 'fast' or 'standard', got '{found}'" }
  - evidence: Reported in 2026.
    at: [WebSearchResultLocationCitation.keys.url]
    set: { below_min: "Value should have at least 1 item after validation, not 0" }
  - evidence: Probed in 2026.
    at: [ContentBlockSource.keys.content]
    set:
      any_of:
        - type: string
        - { type: array, items: { tag: type, variants: { text: { ref: TextBlock }, image: { ref: ImageBlock } } } }
  # The content of a server tool's result is a union with no tag, whose members the API calls by their classes.
  - evidence: Reported in 2026.
    at: [CodeExecutionToolResultBlock.keys.content]
    set:
      tried_first: code_execution_tool_result_error
      variants: { code_execution_tool_result_error: { label: RequestCodeExecutionToolResultError } }
  - evidence: Reported in 2026.
    at: [WebFetchToolResultBlock.keys.content]
    set:
      tried_first: web_fetch_tool_result_error
      variants: { web_fetch_tool_result_error: { label: RequestWebFetchToolResultError } }
  - evidence: Reported in 2026.
    at: [ToolSearchToolResultBlock.keys.content]
    set:
      tried_first: tool_search_tool_result_error
      variants: { tool_search_tool_result_error: { label: RequestToolSearchToolResultError } }
  - evidence: Reported in 2026 of a string. The name in the brackets is inferred.
    at: [WebSearchToolResultBlock.keys.content]
    set:
      any_of:
        - ref: WebSearchToolResultError
        - { type: array, items: { ref: WebSearchResultBlock }, label: "list[RequestWebSearchResultBlock]" }
  - evidence: Probed.
    at: [CreateMessageParams.keys.output_format, CountMessageTokensParams.keys.output_format]
    set: { without_beta: This field is deprecated. Use 'output_config.format' instead. }
  - evidence: Documented.
    at: [CreateMessageParams.keys.compaction, CountMessageTokensParams.keys.compaction]
    set: { without_beta: "this parameter requires anthropic-beta: compact-2026-09-04" }

  # Faults that have a rule id of their own.
  - evidence: Mockvisor's own.
    at: [AdvisorTool_20260301]
    set: { rule: advisor-definition, keys: { max_tokens: { rule: advisor-max-tokens } } }
  - evidence: Mockvisor's own.
    at: [InputContentBlock.variants.advisor_tool_result]
    set: { beta_rule: advisor-beta-history }
  - evidence: Mockvisor's own. A call's name is the type of its tool.
    at: [ServerToolUseBlock.keys.name]
    set: { beta_rule: advisor-beta-history, names_a_type: true }
  - evidence: Mockvisor's own.
    at: [ThinkingConfigEnabled.keys.budget_tokens]
    set: { range_rule: thinking-budget }
  - evidence: Mockvisor's own.
    at: [InputSchema]
    set: { rule: tool-schema }
